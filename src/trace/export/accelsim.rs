//! Accel-Sim's SASS traces: `kernelslist.g`, and a `kernel-N.traceg` for each launch.
//!
//! The format lists a block's instructions warp by warp, so they wait until the block ends. Long warps wait on disk.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::rc::Rc;

use crate::mem::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::observe::*;
use crate::trace::text::{mnemonic, printable};
use crate::trace::{Filter, Launch, Trace, TraceError, each_lane};

/// The opcodes of Accel-Sim's Kepler table, less those of surfaces. Any other aborts its reader.
const KNOWN_OPCODES: &str = "\
    FFMA FFMA32I FADD FADD32I FCMP FMUL FMUL32I FMNMX FSWZ FSET FSETP FCHK RRO MUFU DFMA DADD DMUL DMNMX DSET DSETP \
    IMAD IMADSP IMUL IMUL32I IADD IADD32I ISUB ISCADD ISCADD32I ISAD IMNMX BFE BFI SHR SHL SHF LOP LOP32I FLO ISET \
    ISETP ICMP POPC F2F F2I I2F I2I MOV MOV32I SEL PRMT SHFL P2R R2P CSET CSETP PSET PSETP TEX TLD TLD4 TXQ LDC LD \
    LDG LDL LDS LDSLK ST STL STS STSCUL ATOM RED CCTL CCTLL MEMBAR BRA BRX JMP JMX \
    CAL JCAL RET BRK CONT SSY PBK PCNT PRET BPT EXIT NOP S2R B2R BAR VOTE";
/// These need an access width even when no lane takes part.
const MEMORY_OPCODES: [&str; 9] = ["LD", "LDG", "LDL", "LDS", "ST", "STL", "STS", "ATOM", "RED"];
/// The most source registers that the reader takes.
const MAX_SOURCES: usize = 4;
/// A warp's text moves to the scratch file in pieces of this size.
const SPILL_BYTES: usize = 16 << 10;

#[derive(Default)]
struct Warp {
    count: u64,
    /// The offset and length of each piece in the scratch file, which come before `text`.
    spilled: Vec<(u64, usize)>,
    text: String,
    /// Whether its latest instruction is `EXIT`.
    exits: bool,
}

/// A launch's file, and the blocks that have not ended.
struct Kernel {
    launch: Rc<Launch>,
    output: BufWriter<File>,
    blocks: BTreeMap<u64, BTreeMap<u8, Warp>>,
    /// How many blocks have been written with each of their warps running to its exit.
    whole_blocks: u64,
}

/// Returns a warning for each launch of which the trace or the filter leaves only a part.
pub fn write(trace: &Trace, filter: &Filter, folder: &Path) -> Result<Vec<String>, TraceError> {
    if !trace.has(Kind::Lanes) {
        return Err(trace.lacks("GPU instructions with addresses; record the kinds gpu and lanes"));
    }
    fs::create_dir_all(folder)?;
    let mut scratch = tempfile::tempfile_in(folder)?;
    let (mut list, mut kernels, mut device) = (String::new(), BTreeMap::<u64, Kernel>::new(), DeviceRanges::default());
    let mut warnings = Vec::new();
    for record in trace.records(filter) {
        let record = record?;
        match (&record.event, &record.launch) {
            (Event::GpuInstruction(instruction), Some(launch)) => {
                let kernel = match kernels.entry(instruction.warp.launch) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry.insert(Kernel::create(launch, folder, &mut list)?),
                };
                kernel.add(instruction, &mut scratch)?;
            }
            (Event::BlockEnd(end), _) => {
                kernels.get_mut(&end.launch).map_or(Ok(()), |kernel| kernel.end_block(end.block, &scratch))?;
            }
            (Event::LaunchEnd(end), _) => {
                warnings.extend(kernels.remove(&end.launch).map_or(Ok(None), |kernel| kernel.end(&scratch))?);
            }
            (event, _) => list.extend(device.upload(event)),
        }
    }
    for kernel in kernels.into_values() {
        warnings.extend(kernel.end(&scratch)?);
    }
    fs::write(folder.join("kernelslist.g"), list)?;
    Ok(warnings)
}

/// The sizes of the allocations in device memory, by address.
#[derive(Default)]
struct DeviceRanges(BTreeMap<u64, u64>);

impl DeviceRanges {
    /// Follows the allocations, and gives the line for a copy from the host to the device.
    fn upload(&mut self, event: &Event) -> Option<String> {
        let holds =
            |address: u64| self.0.range(..=address).next_back().is_some_and(|(start, bytes)| address - start < *bytes);
        match *event {
            Event::Allocate(Allocation { address, bytes, ref origin, .. }) if *origin != Origin::Host => {
                self.0.insert(address, bytes);
            }
            Event::Free(Free { address, .. }) => drop(self.0.remove(&address)),
            Event::Fill(Fill { address, bytes, source: Some(source), .. }) if holds(address) && !holds(source) => {
                return Some(format!("MemcpyHtoD,{address:#018x},{bytes}\n"));
            }
            _ => {}
        }
        None
    }
}

impl Kernel {
    /// Starts the launch's file, and names it in `list`.
    fn create(launch: &Rc<Launch>, folder: &Path, list: &mut String) -> io::Result<Self> {
        let (start, id) = (&launch.start, launch.start.launch.saturating_add(1));
        let name = format!("kernel-{id}.traceg");
        let mut output = BufWriter::new(File::create(folder.join(&name))?);
        *list += &(name + "\n");
        let size = |[x, y, z]: [u32; 3]| format!("({x},{y},{z})");
        let header = [
            ("kernel name", printable(&start.kernel.symbol).into_owned()),
            ("kernel id", id.to_string()),
            ("grid dim", size(start.grid)),
            ("block dim", size(start.block)),
            ("shmem", start.shared_bytes.to_string()),
            ("nregs", start.registers.to_string()),
            ("binary version", "35".into()),
            ("cuda stream id", start.stream.to_string()),
            ("shmem base_addr", format!("{:#018x}", SHARED_WINDOW.start)),
            ("local mem base_addr", format!("{:#018x}", LOCAL_WINDOW.start)),
            ("nvbit version", "none (m2s-rs)".into()),
            ("accelsim tracer version", "3".into()),
        ];
        header.iter().try_for_each(|(key, value)| writeln!(output, "-{key} = {value}"))?;
        writeln!(
            output,
            "\n#traces format = PC mask dest_num [reg_dests] opcode src_num [reg_srcs] mem_width [mode addresses]"
        )?;
        Ok(Self { launch: Rc::clone(launch), output, blocks: BTreeMap::new(), whole_blocks: 0 })
    }

    fn add(&mut self, instruction: &GpuInstruction, scratch: &mut File) -> io::Result<()> {
        let warp = self.blocks.entry(instruction.warp.block).or_default().entry(instruction.warp.warp).or_default();
        warp.count += 1;
        warp.exits = mnemonic(self.launch.disassembly(instruction.pc)) == "EXIT";
        // Writing to a string cannot fail.
        let _ = write_line(instruction, &self.launch, &mut warp.text);
        if warp.text.len() >= SPILL_BYTES {
            warp.spilled.push((scratch.stream_position()?, warp.text.len()));
            scratch.write_all(warp.text.as_bytes())?;
            warp.text.clear();
        }
        Ok(())
    }

    fn end_block(&mut self, block: u64, scratch: &File) -> io::Result<()> {
        let Some(warps) = self.blocks.remove(&block) else { return Ok(()) };
        let is_whole = warps.len() as u64 == volume(self.launch.start.block).div_ceil(32);
        self.whole_blocks += u64::from(is_whole && warps.values().all(|warp| warp.exits));
        let [x, y, z] = self.launch.block_coordinates(block);
        writeln!(self.output, "\n#BEGIN_TB\n\nthread block = {x},{y},{z}")?;
        for (index, warp) in warps {
            writeln!(self.output, "\nwarp = {index}\ninsts = {}", warp.count)?;
            for (offset, length) in warp.spilled {
                let mut piece = vec![0; length];
                scratch.read_exact_at(&mut piece, offset)?;
                self.output.write_all(&piece)?;
            }
            self.output.write_all(warp.text.as_bytes())?;
        }
        writeln!(self.output, "\n#END_TB")
    }

    /// Finishes the file, and gives a warning if it lacks a part of the launch.
    fn end(mut self, scratch: &File) -> io::Result<Option<String>> {
        while let Some(&block) = self.blocks.keys().next() {
            self.end_block(block, scratch)?;
        }
        self.output.flush()?;
        let (launch, whole, blocks) = (self.launch.start.launch, self.whole_blocks, volume(self.launch.start.grid));
        Ok((whole < blocks).then(|| {
            format!("the export has only {whole} of launch {launch}'s {blocks} blocks whole, and Accel-Sim expects all")
        }))
    }
}

fn volume(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

fn write_line(instruction: &GpuInstruction, launch: &Launch, line: &mut String) -> std::fmt::Result {
    let accesses = instruction.effects.as_ref().map_or(&[][..], |effects| &effects.accesses);
    let opcode = opcode(launch.disassembly(instruction.pc), accesses.first());
    let is_memory = MEMORY_OPCODES.contains(&opcode.split('.').next().unwrap_or_default());
    let (destination, sources) = launch.start.kernel.at(instruction.pc).map(operands).unwrap_or_default();
    let list = |registers: &[u8]| {
        let names = registers.iter().map(|register| format!(" R{register}"));
        format!("{}{}", registers.len(), String::from_iter(names))
    };
    // A lane that is outside its surface, or has not got its lock, executes the instruction and accesses nothing.
    let mask =
        if is_memory { accesses.iter().fold(0, |mask, access| mask | access.mask) } else { instruction.executed };
    write!(line, "{:04x} {mask:08x} {} {opcode} {}", instruction.pc, list(destination.as_slice()), list(&sources))?;
    if is_memory {
        write!(line, " {} 0", accesses.first().map_or(4, |access| access.bytes))?;
        for lane in each_lane(mask) {
            let access = accesses.iter().find(|access| access.mask >> lane & 1 != 0);
            let window = |space| match space {
                MemorySpace::Shared => SHARED_WINDOW.start,
                MemorySpace::Local => LOCAL_WINDOW.start,
                _ => 0,
            };
            write!(
                line,
                " {:#x}",
                access.map_or(0, |access| window(access.space).wrapping_add(access.addresses[lane]))
            )?;
        }
        writeln!(line)
    } else {
        writeln!(line, " 0")
    }
}

/// The destination register and the source registers. As in Accel-Sim's own tracer, a wide operand is named by its first
/// register alone, which leaves room for every operand.
pub(super) fn operands(instruction: &ListedInstruction) -> (Option<u8>, Vec<u8>) {
    // Some modifiers look like registers.
    let (_, operands) = instruction.text.split_once(mnemonic(&instruction.text)).unwrap_or_default();
    let words = operands.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let mut named: Vec<u8> = words.filter_map(|word| word.strip_prefix('R')?.parse().ok()).collect();
    let destination = instruction.writes.first().copied();
    if named.first().copied() == destination && destination.is_some() {
        named.remove(0);
    }
    named.retain(|register| instruction.reads.contains(register));
    named.truncate(MAX_SOURCES);
    (destination, named)
}

/// The dotted opcode of a disassembled instruction that made `access`, in the terms of Accel-Sim's table.
pub(super) fn opcode(disassembly: &str, access: Option<&MemoryAccess>) -> String {
    let mut parts = mnemonic(disassembly).split('.');
    let bits = access.map_or(32, |access| 8 * u32::from(access.bytes));
    let name = match (parts.next().unwrap_or_default(), access.map(|access| access.space)) {
        // The table calls all five opcodes of surfaces loads or stores, but the reader gives them no memory space.
        ("SULDGA", _) => return format!("LD.SULDGA.{bits}"),
        ("SUSTGA", _) => return format!("ST.SUSTGA.{bits}"),
        (address @ ("SUCLAMP" | "SUBFM" | "SUEAU"), _) => return format!("IADD.{address}"),
        // There, LD and ST always mean global memory, and the locked pair has no space at all.
        ("LD", Some(MemorySpace::Shared)) | ("LDSLK", _) => "LDS",
        ("ST", Some(MemorySpace::Shared)) | ("STSCUL", _) => "STS",
        ("LD", Some(MemorySpace::Local)) => "LDL",
        ("ST", Some(MemorySpace::Local)) => "STL",
        (known, _) if KNOWN_OPCODES.split(' ').any(|name| name == known) => known,
        ("IMAD32I", _) => "IMAD",
        ("TXD" | "TMML", _) => "TEX",
        (video, _) if video.starts_with('V') => "IMAD",
        _ => "NOP",
    };
    // The reader takes the size from the first part that is a number, or U and a number.
    let unsigned = |part| match part {
        "S8" => "U8",
        "S16" => "U16",
        "S64" if access.is_some() => "U64",
        other => other,
    };
    [name].into_iter().chain(parts.map(unsigned)).collect::<Vec<_>>().join(".")
}
