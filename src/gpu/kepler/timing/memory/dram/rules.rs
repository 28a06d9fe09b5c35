//! GDDR5's timing rules as a table, and the one routine that enforces any such table.

use crate::config::Config;

/// Command cycles for which one 32-byte burst holds the data bus.
pub const BURST: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Activate,
    Precharge,
    Read,
    Write,
}

/// Which later commands a rule holds back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Those to the same bank.
    Bank,
    /// Those to any bank.
    Channel,
}

/// Each row: within a scope, after one command, another must wait so many command cycles. Refresh and the window of
/// four activations are not pairs of commands, so the device applies those itself.
fn table(config: &Config) -> [(Scope, Command, Command, u32); 11] {
    use Command::{Activate, Precharge, Read, Write};
    use Scope::{Bank, Channel};
    let dram = &config.dram;
    let burst = BURST as u32;
    [
        (Bank, Activate, Read, dram.t_rcd),
        (Bank, Activate, Write, dram.t_rcd),
        (Bank, Activate, Precharge, dram.t_ras),
        (Bank, Precharge, Activate, dram.t_rp),
        (Bank, Read, Precharge, dram.t_rtp),
        (Bank, Write, Precharge, dram.t_wl + burst + dram.t_wr),
        (Channel, Activate, Activate, dram.t_rrd),
        (Channel, Read, Read, burst),
        (Channel, Write, Write, burst),
        (Channel, Read, Write, (dram.t_cl + burst + dram.t_rtw).saturating_sub(dram.t_wl)),
        (Channel, Write, Read, dram.t_wl + burst + dram.t_wtr),
    ]
}

/// The rules of one scope, by earlier and then later command.
#[derive(Clone, Copy, Debug)]
pub struct Rules([[i64; 4]; 4]);

impl Rules {
    pub fn new(config: &Config, scope: Scope) -> Self {
        // Where there is no rule, the wait ends before time began.
        let mut delays = [[i64::MIN; 4]; 4];
        for (_, earlier, later, delay) in table(config).into_iter().filter(|rule| rule.0 == scope) {
            delays[earlier as usize][later as usize] = delay.into();
        }
        Self(delays)
    }
}

/// The first cycle at which a bank or a channel accepts each command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Earliest([i64; 4]);

impl Earliest {
    #[inline]
    pub fn of(&self, command: Command) -> u64 {
        self.0[command as usize] as u64
    }

    /// Applies the rules that follow from `command` at `cycle`.
    #[inline]
    pub fn issued(&mut self, command: Command, cycle: u64, rules: &Rules) {
        for (earliest, delay) in self.0.iter_mut().zip(rules.0[command as usize]) {
            *earliest = (*earliest).max(cycle as i64 + delay);
        }
    }

    pub fn hold(&mut self, command: Command, until: u64) {
        self.0[command as usize] = self.0[command as usize].max(until as i64);
    }
}
