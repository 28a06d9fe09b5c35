//! One x86 thread's way through its core, as the body of a Kanata log.
//!
//! An instruction is in stage `F` from its fetch, `D` from its decoding or renaming, `X` from its issue, and `C` from
//! its completion until it retires. Instructions are fetched in order, so all that lies before a fetch can be written.

use std::collections::BTreeMap;
use std::io::{self, Write};

use iced_x86::{InstructionInfoFactory, OpAccess, Register};
use rustc_hash::FxHashMap;

use super::Records;
use super::kanata::advance;
use crate::observe::{Event, X86Instruction, X86Timing};
use crate::trace::text::x86_disassembly;
use crate::trace::{TraceError, decode_x86};

/// Stands for the flags.
const FLAGS: Register = Register::None;

#[derive(Default)]
struct Log {
    /// The lines that have yet to be written, by cycle.
    pending: BTreeMap<u64, String>,
    cycle: Option<u64>,
    /// The id of the last instruction to write each register, and the cycle in which it retires.
    producers: FxHashMap<Register, (u64, u64)>,
    instructions: u64,
}

/// Draws the first thread that has timed instructions, and returns their number.
pub fn write(records: impl Records, output: &mut dyn Write) -> Result<u64, TraceError> {
    let (mut log, mut thread, mut factory) = (Log::default(), None, InstructionInfoFactory::new());
    for record in records {
        let record = record?;
        if let Event::X86Instruction(instruction @ X86Instruction { timing: Some(timing), .. }) = &record.event
            && *thread.get_or_insert(instruction.thread) == instruction.thread
        {
            log.add(record.number, instruction, timing, &mut factory);
            log.write_until(timing.fetched, output)?;
        }
    }
    log.write_until(u64::MAX, output)?;
    Ok(log.instructions)
}

impl Log {
    fn add(
        &mut self,
        number: u64,
        executed: &X86Instruction,
        timing: &X86Timing,
        factory: &mut InstructionInfoFactory,
    ) {
        let (id, X86Instruction { thread, address, .. }) = (self.instructions, executed);
        self.instructions += 1;
        let note = if timing.mispredicted { " (mispredicted)" } else { "" };
        let introduction =
            format!("I\t{id}\t{number}\t{thread}\nL\t{id}\t0\t{address:x}: {}{note}\n", x86_disassembly(executed));
        let stage = |name| format!("S\t{id}\t0\t{name}\n");
        let arrows: String =
            self.sources(id, executed, timing, factory).iter().map(|from| format!("W\t{id}\t{from}\t0\n")).collect();
        let mut cycle = 0;
        for (due, lines) in [
            (timing.fetched, introduction + &stage('F')),
            (timing.renamed, stage('D') + &arrows),
            (timing.issued, stage('X')),
            (timing.completed, if timing.retired > timing.completed { stage('C') } else { String::new() }),
            (timing.retired, format!("R\t{id}\t{id}\t0\n")),
        ] {
            cycle = due.max(cycle);
            *self.pending.entry(cycle).or_default() += &lines;
        }
    }

    /// The instructions whose results one reads, and that have not retired when it is renamed.
    fn sources(
        &mut self,
        id: u64,
        executed: &X86Instruction,
        timing: &X86Timing,
        factory: &mut InstructionInfoFactory,
    ) -> Vec<u64> {
        use OpAccess::*;
        let instruction = decode_x86(executed);
        let used = factory.info(&instruction).used_registers();
        let all_but = |others: [OpAccess; 2]| {
            used.iter().filter(move |used| !others.contains(&used.access())).map(|used| used.register().full_register())
        };
        let read = all_but([Write, CondWrite]).chain((instruction.rflags_read() != 0).then_some(FLAGS));
        let producers = read.filter_map(|register| self.producers.get(&register));
        let mut sources: Vec<_> =
            producers.filter(|&&(_, retired)| retired > timing.renamed).map(|&(id, _)| id).collect();
        sources.sort_unstable();
        sources.dedup();
        let written = all_but([Read, CondRead]).chain((instruction.rflags_modified() != 0).then_some(FLAGS));
        self.producers.extend(written.map(|register| (register, (id, timing.retired))));
        sources
    }

    fn write_until(&mut self, last: u64, output: &mut dyn Write) -> io::Result<()> {
        while let Some(entry) = self.pending.first_entry().filter(|entry| *entry.key() <= last) {
            let (cycle, lines) = entry.remove_entry();
            advance(output, &mut self.cycle, cycle)?;
            output.write_all(lines.as_bytes())?;
        }
        Ok(())
    }
}
