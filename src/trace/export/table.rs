//! JSON lines and CSV. The rows of one are taken from the objects of the other, so the two agree.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::Records;
use crate::clock::SimTime;
use crate::observe::statistics::spreadsheet_text;
use crate::observe::*;
use crate::trace::operands::split_guard;
use crate::trace::source::Source;
use crate::trace::text::{self, word};
use crate::trace::{Launch, Record, TraceError};

/// Each is a key of [`object`]. A column for each stall reason follows them, and then [`LAST_COLUMNS`].
const COLUMNS: [&str; 23] = [
    "kind",
    "cycle",
    "time_us",
    "end_us",
    "thread",
    "stream",
    "launch",
    "kernel",
    "smx",
    "block",
    "warp",
    "pc",
    "mask",
    "executed",
    "guard",
    "instruction",
    "file",
    "line",
    "source",
    "completed",
    "address",
    "name",
    "text",
];
const LAST_COLUMNS: [&str; 5] = ["channel", "bank", "row", "check_bits", "card"];

pub fn json_lines(records: impl Records, output: &mut dyn Write) -> Result<(), TraceError> {
    let mut line = Vec::new();
    for record in records {
        let record = record?;
        let mut object = object(&record);
        if let Some((GpuInstruction { effects: Some(effects), executed, pc, .. }, launch)) = record.instruction() {
            extend(&mut object, lanes(effects, *executed));
            let constants =
                launch.constants(*pc).map(|(constant, value)| (text::constant_name(constant), value.into()));
            extend(&mut object, json!({"constants": Some(Map::from_iter(constants)).filter(|all| !all.is_empty())}));
        }
        line.clear();
        serde_json::to_writer(&mut line, &object).map_err(io::Error::from)?;
        line.push(b'\n');
        output.write_all(&line)?;
    }
    Ok(())
}

pub fn csv(records: impl Records, output: &mut dyn Write) -> Result<(), TraceError> {
    let mut csv = csv::Writer::from_writer(output);
    // The library's own conversion would hide a closed pipe.
    let unwrap_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let waits = Stall::ALL.map(|stall| format!("waited_{}", stall.name()));
    let titles = COLUMNS.into_iter().chain(waits.iter().map(String::as_str)).chain(LAST_COLUMNS);
    csv.write_record(titles).map_err(unwrap_io)?;
    for record in records {
        let record = record?;
        let mut object = object(&record);
        if record.instruction().is_none() {
            object.insert("text".into(), text::describe(&record.event).trim().into());
        }
        let cell = |value: Option<&Value>| match value {
            Some(Value::String(text)) => spreadsheet_text(text).into_owned(),
            Some(Value::Number(number)) => number.to_string(),
            Some(Value::Bool(value)) => value.to_string(),
            _ => String::new(),
        };
        let waits = Stall::ALL.map(|stall| object.get("waited").and_then(|waited| waited.get(stall.name())));
        let field = |column: &str| object.get(column);
        let values = COLUMNS.map(field).into_iter().chain(waits).chain(LAST_COLUMNS.map(field));
        csv.write_record(values.map(cell)).map_err(unwrap_io)?;
    }
    Ok(csv.flush()?)
}

/// Adds the fields that have a value.
fn extend(object: &mut Map<String, Value>, fields: Value) {
    if let Value::Object(fields) = fields {
        object.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
    }
}

/// An event's fields, but for lanes' values.
fn object(record: &Record) -> Map<String, Value> {
    let mut object = Map::new();
    let fields = match record.instruction() {
        Some((instruction, launch)) => gpu_instruction(instruction, launch),
        None => other_event(&record.event),
    };
    extend(&mut object, fields);
    extend(&mut object, json!({"card": record.event.card()}));
    if let Some(Launch { start, .. }) = record.launch.as_deref() {
        extend(&mut object, json!({"launch": start.launch, "kernel": start.kernel.name, "card": start.card}));
    }
    object
}

fn gpu_instruction(instruction: &GpuInstruction, launch: &Launch) -> Value {
    let GpuInstruction { warp, pc, active, executed, timing, .. } = instruction;
    // The guard has a field of its own, because a spreadsheet takes text that starts with @ for a formula.
    let (guard, text) = split_guard(launch.disassembly(*pc));
    let line = launch.line(*pc);
    let waited = timing
        .map(|timing| Map::from_iter(text::waits(&timing).map(|(reason, cycles)| (reason.to_owned(), cycles.into()))));
    json!({
        "kind": "gpu", "cycle": timing.map(|timing| timing.issued), "smx": timing.map(|timing| timing.smx),
        "block": warp.block, "warp": warp.warp, "pc": pc, "mask": active, "executed": executed,
        "guard": guard, "instruction": text,
        "file": line.map(|line| launch.source().path(line)), "line": line.map(|line| line.line),
        "source": line.and_then(|line| launch.source.get(&line)).map(|text| text.trim()),
        "completed": timing.and_then(|timing| timing.completed), "waited": waited,
    })
}

/// Lanes that take no part are null.
fn lanes(effects: &Effects, executed: u32) -> Value {
    let under = |mask: u32, values: [u64; 32]| {
        Value::from_iter((0..32).map(|lane| (mask >> lane & 1 != 0).then_some(values[lane])))
    };
    let registers = |values: &[RegisterValue]| {
        let named = values
            .iter()
            .map(|value| (text::register_name(value.register), under(executed, value.lanes.map(u64::from))));
        (!values.is_empty()).then(|| Map::from_iter(named))
    };
    let predicates =
        effects.predicates.iter().map(|value| (format!("P{}", value.predicate), (value.lanes & executed).into()));
    let access = |MemoryAccess { space, operation, bytes, mask, addresses }: &MemoryAccess| {
        let addresses = under(*mask, *addresses);
        json!({"space": word(space), "operation": word(operation), "bytes": bytes, "addresses": addresses})
    };
    let accesses = |all: &[MemoryAccess]| (!all.is_empty()).then(|| Value::from_iter(all.iter().map(access)));
    let entry = |entry: &StackEntry| json!({"kind": word(entry.kind), "pc": entry.pc, "mask": entry.mask});
    json!({
        "registers": registers(&effects.registers),
        "stored": registers(&effects.stored),
        "predicates": (!effects.predicates.is_empty()).then(|| Map::from_iter(predicates)),
        "accesses": accesses(&effects.accesses),
        "texels": accesses(&effects.texels),
        "stack": effects.stack.as_ref().map(|stack| Value::from_iter(stack.iter().map(entry))),
        "barrier": effects.barrier.map(|arrival| arrival.barrier),
    })
}

fn other_event(event: &Event) -> Value {
    let block = |kind, at: &BlockEvent| json!({"kind": kind, "cycle": at.cycle, "smx": at.smx, "block": at.block});
    match event {
        Event::Warning(text) => json!({"kind": "warning", "text": text}),
        Event::Fault(text) => json!({"kind": "fault", "text": text}),
        Event::X86Instruction(instruction) => x86_instruction(instruction),
        Event::Syscall(Syscall { time, thread, text }) => {
            json!({"kind": "syscall", "time_us": time.micros(), "thread": thread, "text": text})
        }
        Event::CudaCall(CudaCall { started, ended, thread, name, arguments, result }) => json!({
            "kind": "cuda", "time_us": started.micros(), "end_us": ended.micros(), "thread": thread,
            "name": name, "arguments": arguments, "result": result,
        }),
        Event::CallAccess(CallAccess { time, thread, call, accesses, .. }) => json!({
            "kind": "buffers", "time_us": time.micros(), "thread": thread, "name": call,
            "accesses": host_accesses(accesses),
        }),
        Event::Annotation(range @ Annotation { started, ended, thread, depth, .. }) => json!({
            "kind": if ended.is_some() { "range" } else { "mark" }, "time_us": started.micros(),
            "end_us": ended.map(|end| end.micros()), "thread": thread, "depth": depth, "name": range.title(),
        }),
        Event::StreamCommand(StreamCommand { stream, work, text, started, ended, .. }) => json!({
            "kind": if ended.is_some() { "stream_end" } else { "stream_start" }, "time_us": started.micros(),
            "end_us": ended.map(|end| end.micros()), "stream": stream, "name": work.name(), "text": text,
        }),
        Event::Allocate(Allocation { address, bytes, origin, .. }) => {
            json!({"kind": "allocate", "address": address, "bytes": bytes, "name": origin.describe()})
        }
        Event::Free(Free { address, .. }) => json!({"kind": "free", "address": address}),
        Event::Fill(Fill { address, bytes, source, .. }) => {
            json!({"kind": "fill", "address": address, "bytes": bytes, "from": source})
        }
        Event::LaunchStart(start) => json!({
            "kind": "launch_start", "cycle": start.cycle, "time_us": start.time.micros(), "stream": start.stream,
            "grid": start.grid, "threads": start.block, "registers": start.registers,
            "shared_bytes": start.shared_bytes, "arguments": text::arguments(start),
        }),
        Event::LaunchEnd(end) => json!({
            "kind": "launch_end", "cycle": end.cycle, "time_us": end.time.micros(),
            "text": end.estimated.then_some("estimated"),
        }),
        Event::BlockStart(event) => block("block_start", event),
        Event::BlockEnd(event) => block("block_end", event),
        Event::BarrierRelease(release) => {
            json!({"kind": "barrier", "block": release.block, "barrier": release.barrier})
        }
        Event::GpuInstruction(_) => json!({"kind": "gpu"}),
        Event::CacheAccess(CacheAccess { cycle, cache, unit, address, sectors, write, hit, smx, warp, pc, .. }) => {
            json!({
                "kind": "cache", "cycle": cycle, "name": word(cache), "unit": unit, "address": address, "sectors": sectors,
                "write": write, "hit": hit, "smx": smx, "slot": warp, "pc": pc,
            })
        }
        Event::DramCommand(DramCommand { cycle, channel, bank, row, operation, address, check_bits, .. }) => json!({
            "kind": "dram", "cycle": cycle, "name": word(operation), "channel": channel, "bank": bank, "row": row,
            "address": address, "check_bits": address.map(|_| check_bits),
        }),
        Event::Evidence(_) => Value::Null,
    }
}

/// Values are hexadecimal strings, since they have up to 128 bits.
fn host_accesses(accesses: &[X86Access]) -> Value {
    Value::from_iter(accesses.iter().map(|X86Access { address, bytes, write, value }| {
        json!({"address": address, "bytes": bytes, "write": write, "value": format!("{value:#x}")})
    }))
}

fn x86_instruction(instruction: &X86Instruction) -> Value {
    let registers = instruction.registers.iter().map(|(name, value)| (name.to_string(), format!("{value:#x}").into()));
    let line = Source::of(instruction);
    let mut row = json!({
        "kind": "x86", "thread": instruction.thread, "pc": instruction.address,
        "instruction": text::x86_disassembly(instruction),
        "registers": Map::from_iter(registers), "accesses": host_accesses(&instruction.accesses),
        "time_us": instruction.time.map(SimTime::micros),
        "name": instruction.function().map(|function| &function.name),
        "file": line.map(|(source, line)| source.path(line)), "line": line.map(|(_, line)| line.line),
        "source": line.and_then(|(source, line)| source.text.get(&line)).map(|text| text.trim()),
    });
    if let Some(X86Timing { fetched, renamed, issued, completed, retired, mispredicted }) = instruction.timing {
        row["timing"] = json!({
            "fetched": fetched, "renamed": renamed, "issued": issued, "completed": completed, "retired": retired,
            "mispredicted": mispredicted,
        });
    }
    row
}
