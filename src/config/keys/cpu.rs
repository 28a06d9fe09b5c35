//! The keys of the host's processor.

use super::{BYTES_PER_CYCLE, GIB, KIB, MEGAHERTZ, MIB, WAYS};
use crate::config::key::Kind::{Choice, Flag, OptionalText, Policy, PowerOfTwoSize, Real, Size, Text, Whole};
use crate::config::key::{Field, Kind, Value, declare_sections};

const CPU_LATENCY: Kind = Whole("cycles", 1, 10_000);
const CPU_DELAY: Kind = Whole("cycles", 0, 10_000);
const HOST_DRAM_DELAY: Kind = Whole("DRAM cycles", 0, 10_000);

/// How the CPU's time is found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CpuModel {
    /// Every instruction takes the same time.
    #[default]
    Fixed,
    InOrder,
    OutOfOrder,
}

impl CpuModel {
    const ALL: [Self; 3] = [Self::Fixed, Self::InOrder, Self::OutOfOrder];
    const NAMES: [&str; 3] = ["fixed", "in-order", "out-of-order"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl Field for CpuModel {
    fn to_value(&self) -> Value {
        Value::Text(self.name().to_owned())
    }

    fn from_value(value: Value) -> Option<Self> {
        Self::ALL.into_iter().find(|model| model.to_value() == value)
    }
}

declare_sections! {
    /// The host's processor. The sections that begin with `cpu_` matter unless the model is fixed, and their cycles are
    /// those of `cpu.clock_mhz`.
    cpu: Cpu {
        /// Whether every instruction takes the same time, or goes through a pipeline and caches.
        model: CpuModel = Choice(&CpuModel::NAMES),
        /// The rate of each processor in the fixed model, and outside the part that `cpu_timing` chooses.
        mips: f64 = Real("million instructions per second", 1.0, 1e6),
        /// The clock of the cores and their caches in the other models.
        clock_mhz: f64 = MEGAHERTZ,
        /// Processors that the guest sees. Each runs one thread at a time.
        count: u32 = Whole("processors", 1, 1024),
        /// With 2, a core with its pipeline and caches is two processors, as with Intel's Hyper-Threading.
        threads_per_core: u32 = Whole("processors", 1, 2),
        /// The line size of all its caches.
        line: u32 = PowerOfTwoSize(16, 256),
        /// The most that a processor runs before the others, and the GPU, catch up with it.
        quantum: u64 = Whole("instructions", 100, 1_000_000_000),
        /// An x86-64 guest's address space spans two to this power.
        address_bits: u32 = Whole("bits", 32, 47),
        /// The seed of getrandom, /dev/urandom and the rest of the guest's randomness.
        random_seed: u64 = Whole("any", 0, u32::MAX as u64),
        /// The instruction set: 3 for x86-64-v3 (AVX2 and FMA) with AES, or 2 for x86-64-v2 (up to SSE4.2).
        level: u32 = Whole("level of x86-64", 2, 3),
        /// Whether hot x86 code is compiled. It changes the simulator's speed and nothing else.
        jit: bool = Flag,
        /// Whether that code is kept in the user's cache, which makes later runs start sooner and changes nothing else.
        jit_cache: bool = Flag,
    }

    /// The pipeline of one core. An in-order core has the same front end and queues, and issues in program order.
    cpu_core: CpuCore {
        /// What can be decoded, renamed and retired in a cycle. A fused pair counts once.
        width: u32 = Whole("micro-operations", 1, 8),
        /// The ports and latencies of instructions: haswell or five-stage.
        instructions: String = Text,
        /// Lines in the form of that table, separated by `;`, which take precedence over its own.
        overrides: String = OptionalText,
        /// The code that the decoders are given in a cycle.
        fetch_bytes: u32 = Whole("bytes", 1, 256),
        /// What it costs to go from the micro-operation cache, or a misprediction, to the decoders.
        decoder_latency: u32 = CPU_DELAY,
        /// What a prefix that shortens an immediate costs the decoders.
        length_prefix_stall: u32 = CPU_DELAY,
        /// The cache of decoded code; 0 turns it off.
        uop_cache: u32 = Whole("micro-operations", 0, 1 << 20),
        /// The queue before the renamer, by which the front end can run ahead and which replays small loops.
        uop_queue: u32 = Whole("micro-operations", 1, 1000),
        /// How often in a row a small loop's branch must be the only one taken, before the queue replays the loop.
        turns_before_replay: u32 = Whole("turns", 0, 1 << 20),
        /// Micro-operations between renaming and retirement.
        reorder_buffer: u32 = Whole("micro-operations", 1, 1000),
        /// Micro-operations that wait to issue.
        scheduler: u32 = Whole("micro-operations", 2, 1000),
        /// Loads between renaming and retirement.
        load_queue: u32 = Whole("loads", 1, 500),
        /// Stores between renaming and the cache.
        store_queue: u32 = Whole("stores", 1, 250),
        /// From a store's issue to the use of its data by way of a load.
        store_forward_latency: u32 = CPU_LATENCY,
        /// The same when the store has only a part of what the load reads.
        blocked_load_latency: u32 = CPU_LATENCY,
        /// Whether a load shares its slot with the operation that uses it.
        micro_fusion: bool = Flag,
        /// Whether a comparison or the like, and the conditional branch after it, become one micro-operation.
        macro_fusion: bool = Flag,
        /// Whether renaming alone does moves between registers and zeroings, with no port and no latency.
        move_elimination: bool = Flag,
        /// Whether results go straight to the instructions that need them. If not, they come two cycles later.
        forwarding: bool = Flag,
        /// Whether a load that misses stops an in-order core. If not, only the use of its value does.
        blocking_loads: bool = Flag,
    }

    /// Branch prediction in one core.
    cpu_branch: CpuBranch {
        /// Predicts directions: not-taken, taken, static, bimodal, gshare, tournament, perceptron or tage.
        predictor: String = Policy,
        /// Whether every direction and target is foreseen, whatever the predictors say.
        perfect: bool = Flag,
        /// The branch target buffer, which has four ways; 0 turns it off.
        target_buffer: u32 = Whole("branches", 0, 1 << 20),
        /// Return addresses of one thread. With 0, a return is predicted like any indirect jump.
        return_stack: u32 = Whole("addresses", 0, 1 << 16),
        /// Targets of indirect branches by the path that led there. With 0, the last target is predicted.
        indirect_targets: u32 = Whole("targets", 0, 1 << 20),
        /// From the end of a mispredicted branch to the issue of the instruction that really follows it.
        mispredict_penalty: u32 = CPU_LATENCY,
        /// What the front end loses on a taken branch that the target buffer lacks.
        target_miss_penalty: u32 = CPU_DELAY,
        /// The least time from one taken branch to the next, except in a loop that is being replayed.
        taken_interval: u32 = Whole("cycles", 1, 100),
    }

    /// Which instructions go through the pipeline. Those outside a chosen function or range run at `cpu.mips`.
    cpu_timing: CpuTiming {
        /// Only the calls of this function are timed, with all that they call. If it is empty, all code is.
        function: String = OptionalText,
        /// So many instructions of the run, over all threads, come before the first that is timed.
        skip: u64 = Whole("instructions", 0, 1_000_000_000_000_000),
        /// The length of the range that is timed from there; 0 is all the rest.
        instructions: u64 = Whole("instructions", 0, 1_000_000_000_000_000),
        /// Whether what comes before the range, or between the calls, goes through the caches and predictors.
        warm: bool = Flag,
        /// In sampled mode, the length of a sample.
        sample: u64 = Whole("instructions", 1000, 1_000_000_000),
        /// The most that lies between two samples, in the mean. While samples agree, it is up to eight times this.
        longest_gap: u64 = Whole("instructions", 1000, 1 << 36),
        /// The most instructions before a sample that go through the caches and predictors.
        most_warming: u64 = Whole("instructions", 0, 1 << 40),
    }

    /// The instruction cache of one core. A hit is part of the pipeline.
    cpu_l1i: CpuL1i {
        /// Capacity, rounded down to whole sets.
        size: u64 = Size(256, 16 * MIB),
        /// Associativity.
        ways: u32 = WAYS,
        /// Chooses the line to evict: lru, fifo, random, srrip or drrip.
        replacement: String = Policy,
        /// Maps a line to a set: linear or xor.
        indexing: String = Policy,
    }

    /// The write-back data cache of one core.
    cpu_l1d: CpuL1d {
        /// Capacity, rounded down to whole sets.
        size: u64 = Size(256, 16 * MIB),
        /// Associativity.
        ways: u32 = WAYS,
        /// From a load that hits to an instruction that uses its value.
        latency: u32 = CPU_LATENCY,
        /// From the arrival of a missing line until other loads than the one that missed get their data.
        fill_latency: u32 = CPU_DELAY,
        /// Misses that can be under way at once.
        fill_buffers: u32 = Whole("misses", 1, 256),
        /// Chooses the line to evict: lru, fifo, random, srrip or drrip.
        replacement: String = Policy,
        /// Maps a line to a set: linear or xor.
        indexing: String = Policy,
        /// Chooses lines to fetch before they are asked for: none, next-line, stride or stream.
        prefetcher: String = Policy,
        /// A prefetch this far or further from the load that causes it is dropped.
        prefetch_reach: u64 = Size(32, 4 * KIB),
    }

    /// The write-back second-level cache of one core, for code and data. It need not hold what the L1s hold.
    cpu_l2: CpuL2 {
        /// Capacity, rounded down to whole sets; 0 turns it off.
        size: u64 = Size(0, 64 * MIB),
        /// Associativity.
        ways: u32 = WAYS,
        /// What a hit adds to a first-level miss.
        latency: u32 = CPU_DELAY,
        /// The rate that it sustains to and from the L1s.
        bandwidth: f64 = BYTES_PER_CYCLE,
        /// Misses and prefetches that can be under way at once.
        miss_buffers: u32 = Whole("misses", 1, 256),
        /// Chooses the line to evict: lru, fifo, random, srrip or drrip.
        replacement: String = Policy,
        /// Maps a line to a set: linear or xor.
        indexing: String = Policy,
        /// Chooses lines to fetch before they are asked for: none, next-line, stride or stream.
        prefetcher: String = Policy,
    }

    /// The write-back cache that all cores share. It holds all that they hold, and keeps them coherent by MESI.
    cpu_l3: CpuL3 {
        /// Capacity, rounded down to whole sets; 0 turns it off, and every miss then asks every other core.
        size: u64 = Size(0, 256 * MIB),
        /// Associativity.
        ways: u32 = WAYS,
        /// What a hit adds to a second-level miss.
        latency: u32 = CPU_DELAY,
        /// The rate that it sustains to one core.
        bandwidth: f64 = BYTES_PER_CYCLE,
        /// What it adds when other cores must be asked for a line, or told to drop it.
        snoop_latency: u32 = CPU_DELAY,
        /// What it adds to that when one of them has modified the line, and sends it.
        transfer_latency: u32 = CPU_DELAY,
        /// Chooses the line to evict: lru, fifo, random, srrip or drrip.
        replacement: String = Policy,
        /// Maps a line to a set: linear or xor.
        indexing: String = Policy,
    }

    /// Address translation in one core: a first-level TLB each for data and code, a second level, and page walks.
    cpu_tlb: CpuTlb {
        /// Without it, translation takes no time and caches are indexed by virtual addresses.
        enabled: bool = Flag,
        /// What one entry maps.
        page_size: u64 = PowerOfTwoSize(4 * KIB, GIB),
        /// Pages are scattered over physical memory, but those of so many bytes never meet in a cache with ways that large.
        color_span: u64 = PowerOfTwoSize(4 * KIB, GIB),
        /// Entries of the first level for data.
        data_entries: u32 = Whole("entries", 1, 4096),
        /// Entries of the first level for code.
        code_entries: u32 = Whole("entries", 1, 4096),
        /// Associativity of both.
        ways: u32 = Whole("entries per set", 1, 256),
        /// Entries of the second level; 0 turns it off.
        l2_entries: u32 = Whole("entries", 0, 65536),
        /// Its associativity.
        l2_ways: u32 = Whole("entries per set", 1, 256),
        /// What a first-level miss adds.
        l2_latency: u32 = CPU_DELAY,
        /// What a second-level miss adds to that, besides the walk's loads, which go through the data caches.
        walk_latency: u32 = CPU_DELAY,
        /// Walks that proceed at once.
        walkers: u32 = Whole("walks", 1, 64),
        /// Entries of the page directory that a core remembers. A walk that finds its own has one load, and else two.
        directory_entries: u32 = Whole("entries", 0, 1024),
    }

    /// The host's DDR3. A channel is 8 bytes wide and uses both edges of the clock.
    cpu_dram: CpuDram {
        /// The clock of the bus: 800 for DDR3-1600.
        clock_mhz: f64 = MEGAHERTZ,
        /// Independent channels.
        channels: u32 = Whole("channels", 1, 32),
        /// Banks in each channel, over all its ranks.
        banks: u32 = Whole("banks", 1, 128),
        /// The size of a bank's row.
        row_size: u32 = PowerOfTwoSize(256, 64 * KIB),
        /// The time that a read spends on its way through the chip and the controller, beyond the rules below.
        latency_ns: f64 = Real("nanoseconds", 0.0, 10_000.0),
        /// From a read command to its data.
        t_cl: u32 = HOST_DRAM_DELAY,
        /// From activating a row to reading or writing it.
        t_rcd: u32 = HOST_DRAM_DELAY,
        /// From a precharge to the bank's next activation.
        t_rp: u32 = HOST_DRAM_DELAY,
        /// From an activation to the bank's precharge.
        t_ras: u32 = HOST_DRAM_DELAY,
        /// The length of a refresh.
        t_rfc: u32 = HOST_DRAM_DELAY,
        /// The time between refreshes; 0 turns them off.
        t_refi: u32 = Whole("DRAM cycles", 0, 1_000_000),
        /// How long a row stays open after its last use.
        row_timeout: u32 = Whole("DRAM cycles", 0, 1_000_000),
        /// What a line that is written back among reads adds to its burst: its share of turning the bus round.
        turnaround: f64 = Real("DRAM cycles", 0.0, 1000.0),
    }
}
