//! The registers that `S2R` reads, and their names.

use std::fmt;

/// The number of a register that `S2R` reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpecialRegister(pub u8);

/// Runs of consecutive registers: the first one's number, then their names.
const NAMES: &[(u8, &str)] = &[
    (0, "SR_LANEID SR_CLOCK SR_VIRTCFG SR_VIRTID SR_PM0 SR_PM1 SR_PM2 SR_PM3 SR_PM4 SR_PM5 SR_PM6 SR_PM7"),
    (16, "SR_PRIM_TYPE SR_INVOCATION_ID SR_Y_DIRECTION SR_THREAD_KILL SM_SHADER_TYPE"),
    (24, "SR_MACHINE_ID_0 SR_MACHINE_ID_1 SR_MACHINE_ID_2 SR_MACHINE_ID_3 SR_AFFINITY"),
    (32, "SR_TID SR_TID.X SR_TID.Y SR_TID.Z SR_CTA_PARAM SR_CTAID.X SR_CTAID.Y SR_CTAID.Z SR_NTID"),
    (41, "SR_CirQueueIncrMinusOne SR_NLATC"),
    (48, "SR_SWINLO SR_SWINSZ SR_SMEMSZ SR_SMEMBANKS SR_LWINLO SR_LWINSZ SR_LMEMLOSZ SR_LMEMHIOFF"),
    (56, "SR_EQMASK SR_LTMASK SR_LEMASK SR_GTMASK SR_GEMASK SR_REGALLOC SR_CTXADDR"),
    (64, "SR_GLOBALERRORSTATUS"),
    (66, "SR_WARPERRORSTATUS SR_WARPERRORSTATUSCLEAR"),
    (80, "SR_CLOCKLO SR_CLOCKHI SR_GLOBALTIMERLO SR_GLOBALTIMERHI"),
    (96, "SR_HWTASKID SR_CIRCULARQUEUEENTRYINDEX SR_CIRCULARQUEUEENTRYADDRESSLOW SR_CIRCULARQUEUEENTRYADDRESSHIGH"),
];

impl SpecialRegister {
    /// The name, such as `SR_TID.X`, if it has one.
    pub fn name(self) -> Option<&'static str> {
        NAMES.iter().find_map(|&(first, names)| names.split(' ').nth(self.0.checked_sub(first)?.into()))
    }
}

impl fmt::Display for SpecialRegister {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "SR{}", self.0),
        }
    }
}
