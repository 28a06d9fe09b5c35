//! The keys of the card, and of all that lies within an SMX.

use super::{DELAY, GIB, KIB, LATENCY, MEGAHERTZ, MIB, WAYS};
use crate::config::key::Kind::{Flag, Policy, PowerOfTwoSize, Real, Size, Text, Whole};
use crate::config::key::{Kind, declare_sections};

const UNIT_RATE: Kind = Whole("threads per cycle", 1, 1024);
const SMALL_CACHE: Kind = Size(0, MIB);

declare_sections! {
    /// The card. Cycles, here and below, are those of `gpu.clock_mhz` unless they are called DRAM cycles.
    gpu: Gpu {
        /// The name that programs see.
        name: String = Text,
        /// How many such cards the machine has, each with a PCIe link of its own.
        count: u32 = Whole("cards", 1, 8),
        /// Streaming multiprocessors (SMXs).
        sm_count: u32 = Whole("SMXs", 1, 256),
        /// The clock of the SMXs, the crossbar and the L2.
        clock_mhz: f64 = MEGAHERTZ,
        /// Device memory that programs see, after ECC and the driver have taken their share.
        memory: u64 = Size(64 * MIB, 64 * GIB),
        /// With two, copies to and from the host overlap.
        copy_engines: u32 = Whole("engines", 1, 2),
        /// Warp instructions per cycle and SMX from which functional mode estimates a kernel's time.
        functional_ipc: f64 = Real("instructions per cycle", 0.01, 64.0),
        /// Any value but 0 changes who goes first among equals. Runs with several show how far chance moves a result.
        arbitration_seed: u64 = Whole("any", 0, u32::MAX as u64),
        /// Whether idle cycles and needless scoreboard look-ups are skipped. It changes only the simulator's speed.
        skip_idle: bool = Flag,
        /// The host's vector unit to compute with: auto (the widest), portable, avx2 or avx512. It changes only speed.
        vector_unit: String = Text,
        /// Whether hot kernels are compiled to host code. It changes the simulator's speed and nothing else.
        jit: bool = Flag,
        /// How often a piece of a kernel runs before it is compiled; in a large launch, fewer. It changes only speed.
        jit_threshold: u32 = Whole("runs", 1, 1 << 20),
    }

    /// One streaming multiprocessor: what it holds and how it issues.
    smx: Smx {
        /// Resident warps.
        max_warps: u32 = Whole("warps", 32, 64),
        /// Resident blocks.
        max_blocks: u32 = Whole("blocks", 1, 64),
        /// 32-bit registers, split evenly among the schedulers.
        registers: u32 = Whole("registers", 65536, 1 << 20),
        /// Registers are allocated to a warp in multiples of this.
        register_unit: u32 = Whole("registers", 1, 256),
        /// The storage that shared memory and the L1 divide. Shared memory takes a quarter, a half or three quarters.
        storage: u32 = Size(64 * KIB, MIB),
        /// Shared memory is allocated to a block in multiples of this.
        shared_unit: u32 = PowerOfTwoSize(1, 16 * KIB),
        /// Warp schedulers.
        schedulers: u32 = Whole("schedulers", 1, 8),
        /// Whether two instructions that the compiler paired issue in one cycle.
        dual_issue: bool = Flag,
        /// Whether warps ignore the pauses in the compiler's control words, so that only the scoreboard holds them
        /// back. Without it, a unit's latency below the real card's gains nothing.
        scoreboard_only: bool = Flag,
        /// Chooses the warp that issues: gto, lrr, two-level or ccws.
        warp_scheduler: String = Policy,
        /// Issue time lost, on average, when two sources are in one register bank.
        bank_conflict_2way: f64 = Real("cycles", 0.0, 64.0),
        /// Issue time lost, on average, when three sources are in one register bank.
        bank_conflict_3way: f64 = Real("cycles", 0.0, 64.0),
        /// What a taken branch adds to refill the warp's instruction buffer.
        branch_latency: u32 = DELAY,
        /// The tokens of a warp's divergence stack that stay in the SMX. Deeper ones go to memory, four at a time.
        stack_entries: u32 = Whole("tokens", 4, 1024),
        /// What it costs to move four tokens out, or back in.
        stack_spill_latency: u32 = DELAY,
        /// From the last warp's arrival at a barrier until the warps go on.
        barrier_latency: u32 = DELAY,
        /// A call of printf, malloc or free in a kernel.
        service_latency: u32 = DELAY,
    }

    /// The arithmetic units of one SMX. A latency runs from issue to the issue of a dependent instruction.
    units: Units {
        /// Rate of FP32 add, multiply and FMA, and of moves, on the CUDA cores.
        fp32_rate: u32 = UNIT_RATE,
        /// Latency of FP32 add, multiply and FMA, and of moves.
        fp32_latency: u32 = LATENCY,
        /// Rate of integer add, compare and logic, on the same cores.
        integer_rate: u32 = UNIT_RATE,
        /// Latency of integer add, compare and logic.
        integer_latency: u32 = LATENCY,
        /// Rate of shifts.
        shift_rate: u32 = UNIT_RATE,
        /// Latency of shifts.
        shift_latency: u32 = LATENCY,
        /// Rate of integer multiply, bit counts, bit fields and video instructions.
        multiply_rate: u32 = UNIT_RATE,
        /// Latency of integer multiply, bit counts, bit fields and video instructions.
        multiply_latency: u32 = LATENCY,
        /// Rate of the special-function units.
        special_rate: u32 = UNIT_RATE,
        /// Latency of the special-function units.
        special_latency: u32 = LATENCY,
        /// Latency of reading `threadIdx` or `blockIdx`.
        position_latency: u32 = LATENCY,
        /// Rate of type conversions, on the special-function units.
        convert_rate: u32 = UNIT_RATE,
        /// Latency of type conversions.
        convert_latency: u32 = LATENCY,
        /// Rate of FP64 add, multiply and FMA.
        fp64_rate: u32 = UNIT_RATE,
        /// Latency of FP64 add, multiply and FMA.
        fp64_latency: u32 = LATENCY,
        /// How long an instruction of the FP64 unit holds its scheduler, which issues it half a warp at a time.
        fp64_issue_cycles: f64 = Real("cycles", 1.0, 64.0),
    }

    /// The load/store unit of one SMX, with its shared memory.
    lsu: Lsu {
        /// A shuffle, or a shared load without bank conflicts.
        shared_latency: u32 = LATENCY,
        /// Shared-memory banks, each 8 bytes wide.
        shared_banks: u32 = Whole("banks", 1, 64),
        /// How long a transaction holds the unit, unless one of the next three applies.
        pass_cycles: f64 = Real("cycles", 0.01, 1000.0),
        /// The same for shared memory in words of 8 or 16 bytes.
        wide_pass_cycles: f64 = Real("cycles", 0.01, 1000.0),
        /// The same for a global or local load, whose line comes back through the L1's array even if it is not kept.
        load_pass_cycles: f64 = Real("cycles", 0.01, 1000.0),
        /// The same for a global or local store.
        store_pass_cycles: f64 = Real("cycles", 0.01, 1000.0),
        /// What a shared access adds to the time of its transactions.
        shared_cycles: f64 = Real("cycles", 0.0, 1000.0),
        /// What it adds to that if it has more than one.
        shared_replay_cycles: f64 = Real("cycles", 0.0, 1000.0),
        /// What a global or local load adds if its addresses cause replays: the access behind it has issued in vain.
        load_replay_cycles: f64 = Real("cycles", 0.0, 1000.0),
        /// What such a load adds when it has to ask the L2, to write the first sector of the reply into that array.
        fill_cycles: f64 = Real("cycles", 0.0, 1000.0),
        /// What each further sector of the reply adds.
        fill_sector_cycles: f64 = Real("cycles", 0.0, 1000.0),
        /// The time that it takes to find that an instruction's addresses need replays.
        replay_delay: u32 = DELAY,
        /// The same for a shared access with bank conflicts.
        shared_replay_delay: u32 = DELAY,
        /// The time between successive replays of one instruction.
        replay_latency: u32 = DELAY,
        /// The same for a global or local load or store, which is replayed for each further line.
        line_replay_latency: u32 = DELAY,
        /// From a global atomic's last transaction until its warp goes on.
        atomic_latency: u32 = DELAY,
        /// How long a warp stays after its last instruction, if one of its stores is still on its way.
        drain_latency: u32 = DELAY,
        /// The part of a global access spent inside the SMX, both ways together.
        latency: u32 = LATENCY,
        /// Chooses the lanes of a global access that may share a transaction: kepler, half-warp, whole-line or none.
        coalescer: String = Policy,
        /// The miss queue: requests that one SMX may have in flight. These are the crossbar's credits.
        max_requests: u32 = Whole("requests", 1, 4096),
    }

    /// The L1 data cache of one SMX, with 128-byte lines.
    l1: L1 {
        /// Without it, local memory goes straight to the L2.
        enabled: bool = Flag,
        /// Capacity, whatever shared memory takes. With 0 it is what shared memory leaves of `smx.storage`.
        size: u32 = Size(0, 16 * MIB),
        /// Whether it holds global loads as well as local memory, as a GK110B can.
        cache_global: bool = Flag,
        /// Associativity.
        ways: u32 = WAYS,
        /// A hit.
        latency: u32 = LATENCY,
        /// Chooses the line to evict: lru, fifo, random, srrip or drrip.
        replacement: String = Policy,
        /// Maps a line to a set: linear or xor.
        indexing: String = Policy,
        /// Chooses the misses that take no line: none or range.
        bypass: String = Policy,
        /// Chooses lines to fetch before they are asked for: none, next-line, stride or stream.
        prefetcher: String = Policy,
    }

    /// The texture and read-only caches, one for each warp scheduler.
    texture: Texture {
        /// Capacity of each; 0 turns them off.
        size: u32 = SMALL_CACHE,
        /// Line size.
        line: u32 = PowerOfTwoSize(32, 128),
        /// Neighbouring lines within so many bytes share a tag. Each is fetched on its own, but they take their room and
        /// are evicted together.
        tag_span: u32 = PowerOfTwoSize(32, 128),
        /// Associativity, in lines.
        ways: u32 = WAYS,
        /// A hit.
        latency: u32 = LATENCY,
        /// The part of a miss spent inside the SMX, both ways together.
        miss_latency: u32 = LATENCY,
        /// Threads that an SMX's texture units serve together.
        rate: u32 = UNIT_RATE,
        /// Chooses the line to evict: lru, fifo, random, srrip or drrip.
        replacement: String = Policy,
        /// Maps a line to a set: linear or xor.
        indexing: String = Policy,
    }

    /// The first-level constant cache of one SMX.
    constant_l1: ConstantL1 {
        /// Capacity; 0 turns it off.
        size: u32 = SMALL_CACHE,
        /// Line size.
        line: u32 = PowerOfTwoSize(32, 256),
        /// Associativity.
        ways: u32 = WAYS,
        /// A constant load that hits.
        latency: u32 = LATENCY,
    }

    /// The first-level instruction cache of one SMX. A hit costs nothing.
    instruction_l1: InstructionL1 {
        /// Capacity; 0 turns it off.
        size: u32 = SMALL_CACHE,
        /// Line size.
        line: u32 = PowerOfTwoSize(64, 256),
        /// Associativity.
        ways: u32 = WAYS,
    }

    /// The cache of one SMX behind its first-level constant and instruction caches.
    l15: L15 {
        /// Capacity; 0 turns it off.
        size: u32 = SMALL_CACHE,
        /// Line size.
        line: u32 = PowerOfTwoSize(64, 256),
        /// Associativity.
        ways: u32 = WAYS,
        /// What a hit adds to a first-level miss.
        latency: u32 = LATENCY,
    }

    /// The unit that places blocks on SMXs.
    dispatch: Dispatch {
        /// Chooses the SMX for a block: round-robin, least-loaded or fill-first.
        block_scheduler: String = Policy,
        /// How long the unit takes to hand out a block. It serves all SMXs, one block after another.
        block_cycles: f64 = Real("cycles", 0.0, 1e6),
        /// What each of the block's warps adds to that.
        warp_cycles: f64 = Real("cycles", 0.0, 1e4),
        /// From a free slot to the new block's first instruction.
        block_latency: u32 = LATENCY,
        /// The time between the starts of successive warps on one SMX.
        warp_interval: u32 = DELAY,
        /// Kernels that run at once.
        max_grids: u32 = Whole("grids", 1, 128),
        /// From a launch reaching the GPU to its first block being placed. It counts in the kernel's time.
        kernel_latency: u32 = DELAY,
    }
}
