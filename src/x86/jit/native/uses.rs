//! Chooses which of the guest's `r8` to `r15` get the host registers that they share.

use super::registers::Homes;
use super::steps::Step;
use crate::x86::ir::{Op, Slot};

/// What it would cost some code to find each guest register in the frame.
#[derive(Default)]
pub struct Uses([u64; Homes::CANDIDATES.end as usize]);

impl Uses {
    /// Adds instructions that run so many times.
    pub fn add(&mut self, steps: &[Step], runs: u32) {
        for step in steps {
            let named = (0..step.instruction.op_count()).map(|operand| step.instruction.op_register(operand));
            let in_address = step.operand.iter().flat_map(|access| access.address.slots());
            // A write costs a store as well, and the next read must wait for it.
            let written = step.ops.iter().filter_map(Op::destination).flat_map(|slot| [slot; 2]);
            for slot in named.map(Slot::holding).chain(in_address).chain(written) {
                self.0.get_mut(slot.index()).into_iter().for_each(|uses| *uses += u64::from(runs));
            }
        }
    }

    /// Swaps the registers that are used most for those of `homes` that are used least, while that gains enough.
    pub fn best_homes(&self, mut homes: Homes, least_gain: u64) -> Homes {
        let uses = |slot: &Slot| self.0[slot.index()];
        loop {
            let most_used = Homes::CANDIDATES.map(Slot).filter(|slot| !homes.0.contains(slot)).max_by_key(uses);
            match (most_used, homes.0.iter_mut().min_by_key(|slot| uses(slot))) {
                (Some(new), Some(old)) if uses(&new) > uses(old) + least_gain => *old = new,
                _ => return homes,
            }
        }
    }
}
