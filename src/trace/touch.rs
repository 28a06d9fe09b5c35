//! The bytes of the guest's memory that an event reads or writes.

use super::{Launch, each_lane};
use crate::observe::*;

/// The first and the last of some bytes.
pub type Span = (u64, u64);

/// What is done with some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
}

pub fn span(address: u64, bytes: u64) -> Option<Span> {
    Some((address, address.saturating_add(bytes.checked_sub(1)?)))
}

/// The word of constant memory at the address that a load gives for it.
pub fn constant_at(address: u64) -> Option<Constant> {
    Some(Constant { bank: (address >> 16).try_into().ok()?, offset: address as u16 })
}

/// The lanes of an access that reach global memory, each with its bytes. `__constant__` variables lie there too.
pub fn lanes(access: &MemoryAccess, launch: &Launch) -> impl Iterator<Item = (usize, Span)> {
    let mask = if matches!(access.space, MemorySpace::Global | MemorySpace::Constant) { access.mask } else { 0 };
    each_lane(mask).filter_map(|lane| {
        let address = match access.space {
            MemorySpace::Constant => launch.address_of(constant_at(access.addresses[lane])?)?,
            _ => access.addresses[lane],
        };
        Some((lane, span(address, access.bytes.into())?))
    })
}

/// The words of `__constant__` variables that an instruction has as operands, with their values.
pub fn operands(instruction: &GpuInstruction, launch: &Launch) -> impl Iterator<Item = (Span, u32)> {
    let has_any = launch.start.constant_memory.is_some() && instruction.executed != 0;
    let constants = has_any.then(|| launch.constants(instruction.pc)).into_iter().flatten();
    constants.filter_map(|(constant, value)| Some((span(launch.address_of(constant)?, 4)?, value)))
}

/// The accesses of an x86 instruction or a call.
pub fn host_accesses(event: &Event) -> &[X86Access] {
    match event {
        Event::X86Instruction(X86Instruction { accesses, .. }) | Event::CallAccess(CallAccess { accesses, .. }) => {
            accesses
        }
        _ => &[],
    }
}

/// The address space in which an event of the host's touches memory.
pub fn space_of(event: &Event) -> Option<u32> {
    match *event {
        Event::X86Instruction(X86Instruction { space, .. })
        | Event::CallAccess(CallAccess { space, .. })
        | Event::Fill(Fill { space, .. }) => Some(space),
        _ => None,
    }
}

/// If an instruction makes a system call, the register that gets the result. Its event does not list that one.
pub fn result_of_call(instruction: &X86Instruction) -> Option<&'static str> {
    let is_call = matches!(instruction.bytes[..], [0x0f, 0x05] | [0xcd, 0x80]);
    is_call.then_some(if instruction.long_mode { "rax" } else { "eax" })
}

/// Calls `visit` with each run of bytes that `event` touches.
pub fn each(event: &Event, launch: Option<&Launch>, mut visit: impl FnMut(Use, Span)) {
    let mut visit_bytes = |used, address, bytes| span(address, bytes).into_iter().for_each(|span| visit(used, span));
    match (event, launch) {
        (&Event::Fill(Fill { address, bytes, source, .. }), _) => {
            source.into_iter().for_each(|source| visit_bytes(Use::Read, source, bytes));
            visit_bytes(Use::Write, address, bytes);
        }
        (Event::GpuInstruction(instruction), Some(launch)) => {
            operands(instruction, launch).for_each(|(span, _)| visit(Use::Read, span));
            let Some(effects) = &instruction.effects else { return };
            for access in effects.accesses.iter().chain(&effects.texels) {
                let uses: &[Use] = match access.operation {
                    MemoryOperation::Load => &[Use::Read],
                    MemoryOperation::Store => &[Use::Write],
                    MemoryOperation::Atomic => &[Use::Read, Use::Write],
                };
                each_run(lanes(access, launch).map(|(_, span)| span), |run| uses.iter().for_each(|&it| visit(it, run)));
            }
        }
        _ => {
            for &X86Access { address, bytes, write, .. } in host_accesses(event) {
                visit_bytes(if write { Use::Write } else { Use::Read }, address, bytes.into());
            }
        }
    }
}

/// Joins each span to the one before, if it starts inside that or right behind it.
fn each_run(mut spans: impl Iterator<Item = Span>, mut visit: impl FnMut(Span)) {
    let Some(mut run) = spans.next() else { return };
    for (first, last) in spans {
        if (run.0..=run.1.saturating_add(1)).contains(&first) {
            run.1 = run.1.max(last);
        } else {
            visit(std::mem::replace(&mut run, (first, last)));
        }
    }
    visit(run);
}

/// A few spans that cover all that were added, and as little else as is easy.
#[derive(Clone, Debug, Default)]
pub struct Cover {
    /// In order, and apart.
    pub spans: Vec<Span>,
}

impl Cover {
    const MOST_SPANS: usize = 16;
    /// Spans that are nearer than this become one, which keeps a stream of accesses cheap to add.
    const GRAIN: u64 = 4096;

    pub fn overlaps(&self, (first, last): Span) -> bool {
        self.spans.iter().any(|span| span.0 <= last && first <= span.1)
    }

    pub fn add(&mut self, (first, last): Span) {
        let start = self.spans.partition_point(|span| span.1 < first);
        if self.spans.get(start).is_some_and(|span| span.0 <= first && last <= span.1) {
            return;
        }
        let (first, last) = (first & !(Self::GRAIN - 1), last | (Self::GRAIN - 1));
        let start = self.spans.partition_point(|span| span.1 < first.saturating_sub(1));
        let end = self.spans.partition_point(|span| span.0 <= last.saturating_add(1));
        let joined =
            self.spans.drain(start..end).fold((first, last), |all, span| (all.0.min(span.0), all.1.max(span.1)));
        self.spans.insert(start, joined);
        if self.spans.len() > Self::MOST_SPANS
            && let Some(nearest) = (1..self.spans.len()).min_by_key(|&at| self.spans[at].0 - self.spans[at - 1].1)
        {
            self.spans[nearest - 1].1 = self.spans.remove(nearest).1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::for_any;

    #[test]
    fn a_cover_stays_small_and_holds_all_that_was_added() {
        let address = prop_oneof![0..1_u64 << 20, any::<u64>(), u64::MAX - 9000..];
        for_any(200, prop::collection::vec((address, 1..20_000_u64), 1..80), |added| {
            let (mut cover, spans) = (Cover::default(), added.iter().map(|&(at, bytes)| span(at, bytes).unwrap()));
            spans.clone().for_each(|span| cover.add(span));
            assert!(cover.spans.len() <= Cover::MOST_SPANS && cover.spans.is_sorted_by(|a, b| a.1 < b.0));
            assert!(spans.clone().all(|span| cover.spans.iter().any(|it| it.0 <= span.0 && span.1 <= it.1)));
        });
    }
}
