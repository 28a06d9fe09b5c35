//! Which unit executes each opcode, how fast, and how the profiler counts it.

use super::smx::Ticks;
use crate::config::Config;
use crate::gpu::kepler::isa::{DataType, Instruction, Opcode};
use crate::observe::counters::{Mix, Unit};

/// Instructions that have one unit, one rate and one latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Fp32,
    Integer,
    Shift,
    Multiply,
    Special,
    Convert,
    /// A conversion from or to 64 bits, which is no faster than FP64 arithmetic.
    ConvertWide,
    Fp64,
    Shuffle,
    /// Shared or constant memory, which never has to queue for the L2.
    OnChip,
    /// Global, local or generic addresses.
    OffChip,
    Texture,
    /// Handled by the scheduler itself.
    Control,
}

/// The class of `instruction`, and its place in the instruction mix.
pub fn classify(instruction: &Instruction) -> (Class, Mix) {
    use Opcode::*;
    match instruction.opcode {
        Fadd | Fadd32i | Fswz => (Class::Fp32, Mix::Fp32Add),
        Fmul | Fmul32i => (Class::Fp32, Mix::Fp32Multiply),
        Ffma | Ffma32i => (Class::Fp32, Mix::Fp32Fma),
        Fmnmx | Fset | Fsetp | Fcmp => (Class::Integer, Mix::Fp32Other),
        Fchk | Fcco | Rro => (Class::Multiply, Mix::Fp32Other),
        Mufu => (Class::Special, Mix::Fp32Special),

        Dadd => (Class::Fp64, Mix::Fp64Add),
        Dmul => (Class::Fp64, Mix::Fp64Multiply),
        Dfma => (Class::Fp64, Mix::Fp64Fma),
        Dmnmx | Dset | Dsetp | Dchk => (Class::Fp64, Mix::Fp64Other),

        Iadd | Iadd32i | Imnmx | Iset | Isetp | Icmp | Lop | Lop32i => (Class::Integer, Mix::Integer),
        Vabsdiff2 | Vabsdiff4 => (Class::Integer, Mix::Integer),
        Shl | Shr | Shf | Iscadd | Iscadd32i => (Class::Shift, Mix::Integer),
        Imul | Imul32i | Imad | Imad32i | Imadsp | Isad | Bfe | Bfi | Flo | Popc => (Class::Multiply, Mix::Integer),
        Vadd | Vabsdiff | Vmnmx | Vshl | Vshr | Vset | Vsetp | Vmad => (Class::Multiply, Mix::Integer),
        Vadd2 | Vadd4 | Vmnmx2 | Vmnmx4 | Vset2 | Vset4 | Vsel2 | Vsel4 => (Class::Multiply, Mix::Integer),
        Suclamp | Subfm | Sueau => (Class::Multiply, Mix::Integer),

        F2f | F2i | I2f | I2i => (conversion(instruction), Mix::Conversion),
        Mov | Mov32i => (Class::Fp32, Mix::Other),
        Sel | Pset | Psetp | Cset | Csetp | P2r | R2p | Lepc => (Class::Integer, Mix::Other),
        Prmt => (Class::Shift, Mix::Other),
        S2r | B2r | R2b => (Class::Special, Mix::Other),
        Vote | VoteVtg => (Class::Integer, Mix::InterThread),
        Shfl => (Class::Shuffle, Mix::InterThread),

        Lds | Sts | Ldslk | Stscul | Ldc => (Class::OnChip, Mix::LoadStore),
        Ld | St | Ldl | Stl | Atom | Red | Suldga | Sustga => (Class::OffChip, Mix::LoadStore),
        Ldg => (Class::Texture, Mix::LoadStore),
        Tex | Tld | Tld4 | Txd | Txq | Tmml | Txa => (Class::Texture, Mix::Texture),

        Bra | Brx | Jmp | Jmx | Cal | Jcal | Ret | Brk | Cont | Longjmp | Exit | Kil => (Class::Control, Mix::Control),
        Pret | Ssy | Pbk | Pcnt | Plongjmp | Bpt | Rtt => (Class::Control, Mix::Control),
        _ => (Class::Control, Mix::Other),
    }
}

fn conversion(instruction: &Instruction) -> Class {
    let [to, from] = [0, 1].map(|n| instruction.nth_modifier::<DataType>(n).bytes());
    match (to, from) {
        (8, _) | (_, 8) => Class::ConvertWide,
        (4, 1 | 2) if instruction.opcode == Opcode::I2i => Class::Integer,
        _ => Class::Convert,
    }
}

/// How many of an SMX's schedulers share one unit of this kind.
pub fn sharers(unit: Unit, config: &Config) -> u32 {
    match unit {
        // Each scheduler has 32 cores of its own and each pair another 32, so that a pair can keep 96 busy.
        Unit::Cores if config.smx.schedulers.is_multiple_of(2) => 2,
        Unit::LoadStore => config.smx.schedulers,
        _ => 1,
    }
}

/// What an instruction of some class costs.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub unit: Option<Unit>,
    /// How long it occupies the unit. An access to memory pays for each transaction instead.
    pub interval: Ticks,
    /// The cycles until its result can be used, unless that depends on an address.
    pub latency: u32,
}

impl Class {
    pub fn cost(self, config: &Config) -> Cost {
        let units = &config.units;
        let (unit, rate, latency) = match self {
            Self::Fp32 => (Unit::Cores, units.fp32_rate, units.fp32_latency),
            Self::Integer => (Unit::Cores, units.integer_rate, units.integer_latency),
            Self::Shift => (Unit::Shift, units.shift_rate, units.shift_latency),
            Self::Multiply => (Unit::Multiply, units.multiply_rate, units.multiply_latency),
            Self::Special => (Unit::Special, units.special_rate, units.special_latency),
            Self::Convert => (Unit::Special, units.convert_rate, units.convert_latency),
            Self::ConvertWide => (Unit::Fp64, units.convert_rate.min(units.fp64_rate), units.convert_latency),
            Self::Fp64 => (Unit::Fp64, units.fp64_rate, units.fp64_latency),
            Self::Shuffle | Self::OnChip | Self::OffChip => (Unit::LoadStore, 32, config.lsu.shared_latency),
            Self::Texture => (Unit::Texture, config.texture.rate, config.texture.latency),
            Self::Control => return Cost { unit: None, interval: Ticks(0), latency: 1 },
        };
        let lanes_of_one_unit = f64::from(rate * sharers(unit, config)) / f64::from(config.smx.schedulers);
        Cost { unit: Some(unit), interval: Ticks::from_cycles(32.0 / lanes_of_one_unit), latency }
    }
}
