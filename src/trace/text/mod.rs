//! Events as aligned text, for `--trace -`, `--log`, `--strace`, `trace show`, `trace diff` and the browser.

mod arguments;
mod host;

use std::io::{self, Write};

pub use arguments::{arguments, constant_meaning, constant_name};
pub use host::*;

use super::{Launch, Ranges, each_lane, even_step, touch};
use crate::observe::*;

/// The titles of the columns of an [`instruction_line`].
pub const COLUMNS: &str = "     cycle smx launch   block warp     mask   pc  \
                           instruction                                   took  \
                           waited                  source";

/// Writes events as lines.
pub struct TextWriter<W> {
    output: W,
    lanes: bool,
    watched: Option<Ranges>,
    /// The latest launch to have had its heading.
    headed: Option<u64>,
}

impl<W: Write> TextWriter<W> {
    /// With `lanes`, each instruction is followed by its lanes' results and addresses.
    pub fn new(output: W, lanes: bool) -> Self {
        Self { output, lanes, watched: None, headed: None }
    }

    /// Follows each instruction with the threads that touched these `addresses`.
    pub fn watching(self, addresses: Option<Ranges>) -> Self {
        Self { watched: addresses, ..self }
    }

    pub fn write(&mut self, event: &Event, launch: Option<&Launch>) -> io::Result<()> {
        if let (Event::GpuInstruction(instruction), Some(launch)) = (event, launch) {
            if self.headed < Some(launch.start.launch) {
                self.headed = Some(launch.start.launch);
                self.line(COLUMNS)?;
            }
            self.line(&instruction_line(instruction, launch))?;
            let mut lines = if self.lanes { effect_lines(instruction, launch) } else { Vec::new() };
            lines.extend(self.watched.iter().flat_map(|addresses| touching_lines(instruction, launch, addresses)));
            return lines.iter().try_for_each(|line| self.line(&format!("{:14}{line}", "")));
        }
        if let (Event::CallAccess(call), Some(watched)) = (event, &self.watched) {
            let span = |access: &X86Access| touch::span(access.address, access.bytes.into());
            return self
                .line(&call_line(call, |it| span(it).is_some_and(|(first, last)| watched.overlaps(first, last))));
        }
        describe(event).lines().try_for_each(|line| self.line(line))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    fn line(&mut self, line: &str) -> io::Result<()> {
        writeln!(self.output, "{}", printable(line.trim_end()))
    }
}

/// Names come from the user's files, so control characters must not reach the terminal.
pub fn printable(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains(char::is_control) { text.replace(char::is_control, "\u{fffd}").into() } else { text.into() }
}

/// One line for a warp instruction, under [`COLUMNS`].
pub fn instruction_line(instruction: &GpuInstruction, launch: &Launch) -> String {
    let GpuInstruction { warp: WarpId { launch: number, block, warp }, pc, active, timing, .. } = *instruction;
    let took = timing.and_then(|timing| timing.completed?.checked_sub(timing.issued));
    format!(
        "{:>10} {:>3} {number:>6} {block:>7} {warp:>4} {active:08x} {pc:04x}  {:<45} {:>4}  {:<23} {}",
        or_dash(timing.map(|timing| timing.issued)),
        or_dash(timing.map(|timing| timing.smx)),
        launch.disassembly(pc),
        or_dash(took),
        timing
            .and_then(|timing| chief_wait(&timing))
            .map_or(String::new(), |(n, stall)| format!("{n} {}", stall.name())),
        launch.quote(pc).unwrap_or_default(),
    )
}

/// The name of each reason for which an instruction waited, with its cycles.
pub fn waits(timing: &Timing) -> impl Iterator<Item = (&'static str, u32)> {
    Stall::ALL.map(Stall::name).into_iter().zip(timing.waited).filter(|&(_, cycles)| cycles > 0)
}

/// All the cycles that an instruction waited, and the reason for most of them.
pub fn chief_wait(timing: &Timing) -> Option<(u64, Stall)> {
    let cycles: u64 = timing.waited.iter().map(|&cycles| u64::from(cycles)).sum();
    let chief = Stall::ALL.into_iter().rev().max_by_key(|&stall| timing.waited[stall as usize])?;
    (cycles > 0).then_some((cycles, chief))
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// What an instruction did, a line or a few for each constant, register and access.
fn effect_lines(instruction: &GpuInstruction, launch: &Launch) -> Vec<String> {
    let constants = launch.constants(instruction.pc).map(|(constant, value)| {
        format!(
            "{:<18}{value:08x}  {}",
            constant_name(constant),
            constant_meaning(constant, launch).unwrap_or_default()
        )
    });
    let (mut lines, executed) = (Vec::from_iter(constants), instruction.executed);
    let Some(effects) = &instruction.effects else { return lines };
    for (verb, values) in [("", &effects.registers), ("stored ", &effects.stored)] {
        for value in values {
            let title = format!("{verb}{}", register_name(value.register));
            lines.extend(lane_lines(&title, executed, &value.lanes.map(u64::from), 8));
        }
    }
    for PredicateValue { predicate, lanes } in &effects.predicates {
        lines.push(format!("{:<18}true in lanes {:08x}", format!("P{predicate}"), lanes & executed));
    }
    for access in &effects.accesses {
        let title = format!("{} {}.{}", word(access.space), word(access.operation), access.bytes);
        let digits = if access.space == MemorySpace::Global { 8 } else { 4 };
        lines.extend(lane_lines(&title, access.mask, &access.addresses, digits));
    }
    for texels in &effects.texels {
        lines.extend(lane_lines(&format!("texel.{}", texels.bytes), texels.mask, &texels.addresses, 8));
    }
    if let Some(stack) = &effects.stack {
        let entries: Vec<_> = stack.iter().map(stack_entry).collect();
        lines.push(format!("{:<18}[{}]", "stack", entries.join(", ")));
    }
    lines
}

/// What each thread that touched `addresses` did there.
fn touching_lines(instruction: &GpuInstruction, launch: &Launch, addresses: &Ranges) -> Vec<String> {
    let Some(effects) = instruction.effects.as_deref() else { return Vec::new() };
    let triple = |[x, y, z]: [u64; 3]| format!("({x},{y},{z})");
    let (block, mut lines) = (triple(launch.block_coordinates(instruction.warp.block)), Vec::new());
    for ((first, _), value) in
        touch::operands(instruction, launch).filter(|&(span, _)| addresses.overlaps(span.0, span.1))
    {
        lines.push(format!("warp {} of block {block} reads [{first:#x}:4] -> {value:#x}", instruction.warp.warp));
    }
    let accesses = effects.accesses.iter().map(|access| match access.operation {
        MemoryOperation::Load => (access, "loads", &effects.registers[..]),
        MemoryOperation::Store => (access, "stores", &effects.stored[..]),
        MemoryOperation::Atomic => (access, "updates", &effects.registers[..]),
    });
    // A fetch's results are filtered or converted, so they are not what the texel holds.
    for (access, verb, values) in accesses.chain(effects.texels.iter().map(|access| (access, "fetches", &[][..]))) {
        let mask = u32::MAX >> (32 - 8 * u32::from(access.bytes).clamp(1, 4));
        for (lane, (first, _)) in
            touch::lanes(access, launch).filter(|&(_, (first, last))| addresses.overlaps(first, last))
        {
            let thread = triple(launch.thread_coordinates(instruction.warp.warp, lane));
            let words = String::from_iter(values.iter().map(|value| format!(" {:#x}", value.lanes[lane] & mask)));
            let arrow = match access.operation {
                _ if words.is_empty() => "",
                MemoryOperation::Store => "<-",
                _ => "->",
            };
            let bytes = access.bytes;
            lines.push(format!("thread {thread} of block {block} {verb} [{first:#x}:{bytes}] {arrow}{words}"));
        }
    }
    lines
}

/// An entry of the divergence stack: what pushed it, its PC and its mask.
pub fn stack_entry(entry: &StackEntry) -> String {
    format!("{} {:04x} {:08x}", word(entry.kind), entry.pc, entry.mask)
}

/// The dotted opcode of a disassembled instruction, which follows any guard.
pub fn mnemonic(disassembly: &str) -> &str {
    disassembly.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default()
}

/// A general register's name.
pub fn register_name(register: u8) -> String {
    if register == u8::MAX { "RZ".to_owned() } else { format!("R{register}") }
}

/// One line if the values step evenly from lane to lane, else a table.
fn lane_lines(title: &str, mask: u32, values: &[u64; 32], digits: usize) -> Vec<String> {
    let Some(first) = each_lane(mask).next() else { return Vec::new() };
    let lanes = if mask == u32::MAX { String::new() } else { format!("  (lanes {mask:08x})") };
    let row = |row: usize| {
        let cell = |lane: usize| match mask >> lane & 1 {
            0 => format!("{:>digits$}", "."),
            _ => format!("{:0digits$x}", values[lane]),
        };
        let cells: Vec<_> = (row * 8..row * 8 + 8).map(cell).collect();
        format!("{:<18}{}", if row == 0 { title } else { "" }, cells.join(" "))
    };
    match even_step(mask, values) {
        Some(0) => vec![format!("{title:<18}{:0digits$x}{lanes}", values[first])],
        Some(step) => vec![format!("{title:<18}{:0digits$x}, then {step:+} a lane{lanes}", values[first])],
        None => (0..4).map(row).collect(),
    }
}

/// The name of an enumeration's variant, in lower case.
pub fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// A launch's kernel, shape and arguments.
pub fn describe_launch(start: &LaunchStart) -> String {
    let size = |[x, y, z]: [u32; 3]| format!("{x}x{y}x{z}");
    let LaunchStart { launch, registers, shared_bytes, stream, .. } = start;
    let card = start.card.map(|card| format!("card {card}, ")).unwrap_or_default();
    let (name, grid, block) = (&start.kernel.name, size(start.grid), size(start.block));
    let arguments =
        Some(arguments(start)).filter(|all| !all.is_empty()).map(|all| format!(" with ({})", all.join(", ")));
    let arguments = arguments.unwrap_or_default();
    format!(
        "launch {launch}: {name}{arguments}, grid {grid}, block {block}, {registers} registers, \
         {shared_bytes} shared bytes, {card}stream {stream}"
    )
}

/// Any event as text. A warp instruction is better served by [`instruction_line`], which knows its launch.
pub fn describe(event: &Event) -> String {
    let card = event.card().map(|card| format!("card {card} ")).unwrap_or_default();
    let on_smx = |cycle: Option<u64>, smx: Option<u16>| format!("{:>10} {:>3}", or_dash(cycle), or_dash(smx));
    match event {
        Event::Warning(text) => format!("warning: {text}"),
        Event::Fault(text) => format!("fault: {text}"),
        Event::X86Instruction(instruction) => x86_line(instruction),
        Event::Syscall(Syscall { thread, text, .. }) => format!("[pid {thread:>5}] {text}"),
        Event::CudaCall(CudaCall { started, thread, name, arguments, result, .. }) => {
            format!("{started:>16}  thread {thread}  {name}({arguments}) = {result}")
        }
        Event::CallAccess(call) => call_line(call, |_| true),
        Event::Annotation(range @ Annotation { started, ended, thread, .. }) => match ended {
            None => format!("{started:>16}  thread {thread}  marks {:?}", range.title()),
            Some(end) => {
                format!("{end:>16}  thread {thread}  ends range {:?} after {}", range.title(), *end - *started)
            }
        },
        Event::StreamCommand(StreamCommand { stream, work, text, started, ended, .. }) => match ended {
            None => format!("{started:>16}  {card}stream {stream}  starts {} {text}", work.name()),
            Some(end) => {
                format!("{end:>16}  {card}stream {stream}  ends {} {text} after {}", work.name(), *end - *started)
            }
        },
        Event::Allocate(Allocation { address, bytes, origin, .. }) => {
            format!("{:18}allocate {bytes} bytes at {address:#x}: {}", "", origin.describe())
        }
        Event::Free(Free { address, .. }) => format!("{:18}free {address:#x}", ""),
        Event::Fill(Fill { address, bytes, source, .. }) => match source {
            Some(source) => format!("{:18}copy {bytes} bytes to {address:#x} from {source:#x}", ""),
            None => format!("{:18}set {bytes} bytes at {address:#x}", ""),
        },
        Event::LaunchStart(start) => format!("{:>16}  {}", start.time, describe_launch(start)),
        Event::LaunchEnd(end) => {
            format!("{:>16}  launch {} ends{}", end.time, end.launch, if end.estimated { " (estimated)" } else { "" })
        }
        Event::BlockStart(BlockEvent { launch, block, smx, cycle }) => {
            format!("{} {launch:>6} {block:>7}  block starts", on_smx(*cycle, *smx))
        }
        Event::BlockEnd(BlockEvent { launch, block, smx, cycle }) => {
            format!("{} {launch:>6} {block:>7}  block ends", on_smx(*cycle, *smx))
        }
        Event::BarrierRelease(BarrierRelease { launch, block, barrier }) => {
            format!("{:14} {launch:>6} {block:>7}  barrier {barrier} releases", "")
        }
        Event::GpuInstruction(GpuInstruction { warp, pc, .. }) => format!("{warp:?} at {pc:04x}"),
        Event::CacheAccess(CacheAccess { cycle, cache, unit, address, sectors, write, hit, smx, warp, pc, .. }) => {
            let asker =
                smx.zip(*warp).zip(*pc).map(|((smx, slot), pc)| format!(", for smx {smx} slot {slot} at {pc:04x}"));
            format!(
                "{cycle:>10}  {card}{} cache {unit}: {} {address:#x} sectors {sectors:04b} {}{}",
                word(cache),
                if *write { "write" } else { "read" },
                if *hit { "hit" } else { "miss" },
                asker.unwrap_or_default()
            )
        }
        Event::DramCommand(DramCommand { cycle, channel, bank, row, operation, address, check_bits, .. }) => {
            let what = if *check_bits { "check bits of" } else { "data at" };
            let moved = address.map(|address| format!(", {what} {address:#x}")).unwrap_or_default();
            format!("{cycle:>10}  {card}dram channel {channel}: {} bank {bank} row {row}{moved}", word(operation))
        }
        Event::Evidence(_) => String::new(),
    }
}
