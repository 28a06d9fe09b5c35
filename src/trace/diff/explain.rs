//! A difference as text.

use std::io::{self, Write};

use super::digest::{Meaning, results};
use super::first_stack_pointer;
use crate::observe::{Effects, Event, GpuInstruction, WarpId, X86Instruction};
use crate::trace::{Record, Trace, each_lane, text};

const ONLY_ONE: &str = "only one trace has this instruction";

/// Writes a difference for people: where it is, what differs, and then the instruction in each trace.
pub fn explain(traces: [&Trace; 2], records: &[Option<Record>; 2], output: &mut dyn Write) -> io::Result<()> {
    let on_host = about_threads(traces, records.each_ref().map(x86));
    let whose = if on_host.is_some() { "thread" } else { "warp" };
    let Some((place, what)) = on_host.or_else(|| about_warps(records)) else { return Ok(()) };
    writeln!(
        output,
        "first difference: {}\n{}",
        text::printable(place.trim_end_matches(", ")),
        text::printable(&what)
    )?;
    for (trace, record) in traces.iter().zip(records) {
        writeln!(output, "\n{}:", trace.path().display())?;
        match record {
            Some(record) => text::TextWriter::new(&mut *output, true).write(&record.event, record.launch.as_deref())?,
            None => writeln!(output, "  the {whose} has no more instructions")?,
        }
    }
    Ok(())
}

fn about_warps(records: &[Option<Record>; 2]) -> Option<(String, String)> {
    let [a, b] = records.each_ref().map(|record| record.as_ref().and_then(Record::instruction));
    let (GpuInstruction { warp: WarpId { launch, block, warp }, .. }, context) = a.or(b)?;
    let what = match (a, b) {
        (Some((a, in_a)), Some((b, in_b))) if a.pc == b.pc && in_a.disassembly(a.pc) != in_b.disassembly(b.pc) => {
            "the code differs".to_owned()
        }
        (Some((a, _)), Some((b, _))) => what_differs(a, b),
        _ => ONLY_ONE.to_owned(),
    };
    Some((format!("launch {launch} ({}), block {block}, warp {warp}", context.start.kernel.name), what))
}

fn what_differs(a: &GpuInstruction, b: &GpuInstruction) -> String {
    if a.pc != b.pc {
        format!("the paths differ: pc {:04x} against {:04x}", a.pc, b.pc)
    } else if a.active != b.active {
        format!("the paths differ: lanes {:08x} are active against {:08x}", a.active, b.active)
    } else if a.executed != b.executed {
        format!("the paths differ: the guard is true in lanes {:08x} against {:08x}", a.executed, b.executed)
    } else {
        let detail = a.effects.as_ref().zip(b.effects.as_ref()).and_then(|(x, y)| first_value(x, y, a.executed));
        format!("the values differ{}", detail.map_or(String::new(), |detail| format!(": {detail}")))
    }
}

/// The first register or address that differs, in its lowest lane that does.
fn first_value(a: &Effects, b: &Effects, executed: u32) -> Option<String> {
    let addresses =
        a.accesses.iter().zip(&b.accesses).map(|(x, y)| ("the address".to_owned(), x.addresses, y.addresses));
    let registers = a.registers.iter().chain(&a.stored).zip(b.registers.iter().chain(&b.stored));
    let registers =
        registers.map(|(x, y)| (text::register_name(x.register), x.lanes.map(u64::from), y.lanes.map(u64::from)));
    let bits = |mask: u32| std::array::from_fn(|lane| u64::from(mask >> lane & 1));
    let predicates = a
        .predicates
        .iter()
        .zip(&b.predicates)
        .map(|(x, y)| (format!("P{}", x.predicate), bits(x.lanes), bits(y.lanes)));
    addresses.chain(registers).chain(predicates).find_map(|(name, x, y)| {
        let lane = each_lane(executed).find(|&lane| x[lane] != y[lane])?;
        Some(format!("{name} in lane {lane} is {:#x} against {:#x}", x[lane], y[lane]))
    })
}

fn x86(record: &Option<Record>) -> Option<&X86Instruction> {
    if let Event::X86Instruction(instruction) = &record.as_ref()?.event { Some(instruction) } else { None }
}

fn about_threads(traces: [&Trace; 2], [a, b]: [Option<&X86Instruction>; 2]) -> Option<(String, String)> {
    let place = format!("thread {}, {}", a.or(b)?.thread, text::x86_place(a.or(b)?));
    let (Some(a), Some(b)) = (a, b) else { return Some((place, ONLY_ONE.into())) };
    let stacks = traces.map(|trace| first_stack_pointer(trace).ok().flatten());
    let agree = |x, y| Meaning::of(x, a.object.as_deref(), stacks[0]) == Meaning::of(y, b.object.as_deref(), stacks[1]);
    let what = if !agree(a.address.into(), b.address.into()) {
        let named = |it: &X86Instruction| format!("{:x} {}", it.address, text::x86_place(it));
        format!("the paths differ: {} against {}", named(a).trim_end(), named(b).trim_end())
    } else {
        match results(a).zip(results(b)).find(|&(x, y)| x != y && !(x.0 == y.0 && agree(x.1, y.1))) {
            Some(((name, x), (other, y))) if name == other => {
                format!("the values differ: {name} is {x:#x} against {y:#x}")
            }
            _ => "the code differs".into(),
        }
    };
    Some((place, what))
}
