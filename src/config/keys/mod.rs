//! Every key, declared once in a file of this folder: its meaning, type, unit and valid range.
//!
//! To add a key, declare it in its section and give it a value and a source in `configs/k20c.toml`. A setting that only
//! one policy reads is declared beside that policy instead, as a `Setting`.

mod card;
pub(super) mod cpu;
mod energy;
mod link;
mod memory;

use super::key::Kind::{Real, Whole};
use super::key::{Kind, declare_config};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

const LATENCY: Kind = Whole("cycles", 1, 1_000_000);
const DELAY: Kind = Whole("cycles", 0, 1_000_000);
const MEGAHERTZ: Kind = Real("MHz", 10.0, 100_000.0);
const BYTES_PER_CYCLE: Kind = Real("bytes per cycle", 1.0, 4096.0);
const WAYS: Kind = Whole("lines per set", 1, 256);

declare_config! {
    gpu: card::Gpu,
    smx: card::Smx,
    units: card::Units,
    lsu: card::Lsu,
    l1: card::L1,
    texture: card::Texture,
    constant_l1: card::ConstantL1,
    instruction_l1: card::InstructionL1,
    l15: card::L15,
    dispatch: card::Dispatch,
    crossbar: memory::Crossbar,
    tlb: memory::Tlb,
    l2: memory::L2,
    l3: memory::L3,
    dram: memory::Dram,
    energy: energy::Energy,
    pcie: link::Pcie,
    driver: link::Driver,
    cpu: cpu::Cpu,
    cpu_core: cpu::CpuCore,
    cpu_branch: cpu::CpuBranch,
    cpu_timing: cpu::CpuTiming,
    cpu_l1i: cpu::CpuL1i,
    cpu_l1d: cpu::CpuL1d,
    cpu_l2: cpu::CpuL2,
    cpu_l3: cpu::CpuL3,
    cpu_tlb: cpu::CpuTlb,
    cpu_dram: cpu::CpuDram,
}
