//! The keys of the card's memory system, from the crossbar on.

use super::{BYTES_PER_CYCLE, DELAY, GIB, KIB, LATENCY, MEGAHERTZ, MIB, WAYS};
use crate::config::key::Kind::{Flag, Policy, PowerOfTwoSize, Real, Size, Whole};
use crate::config::key::{Kind, declare_sections};

const DRAM_DELAY: Kind = Whole("DRAM command cycles", 0, 1_000_000);

declare_sections! {
    /// The crossbar between the SMXs and the L2. Each SMX has a port in each direction.
    crossbar: Crossbar {
        /// One crossing, in either direction.
        latency: u32 = LATENCY,
        /// The width of the port towards the L2. A request without data takes as long as one 32-byte sector.
        request_bandwidth: f64 = BYTES_PER_CYCLE,
        /// The width of the port towards the SMX.
        reply_bandwidth: f64 = BYTES_PER_CYCLE,
        /// What a reply with data carries besides that data.
        reply_header: u32 = Size(0, KIB),
    }

    /// Address translation: a first-level TLB in each SMX, and one second-level TLB for all.
    tlb: Tlb {
        /// What one entry maps.
        page_size: u64 = PowerOfTwoSize(4 * KIB, GIB),
        /// Entries in each first-level TLB.
        l1_entries: u32 = Whole("entries", 1, 1024),
        /// Entries in the second-level TLB.
        l2_entries: u32 = Whole("entries", 1, 4096),
        /// What a first-level miss adds.
        l2_latency: u32 = DELAY,
        /// What a second-level miss adds to that, to walk the page table.
        walk_latency: u32 = DELAY,
        /// Walks that proceed at once.
        walkers: u32 = Whole("walks", 1, 1024),
    }

    /// The write-back L2 cache: 128-byte lines of four 32-byte sectors, in slices that belong to the DRAM channels.
    l2: L2 {
        /// Capacity of all slices together, rounded down to whole sets; 0 turns the cache off.
        size: u64 = Size(0, 256 * MIB),
        /// Associativity.
        ways: u32 = WAYS,
        /// Slices in front of each DRAM channel.
        slices_per_channel: u32 = Whole("slices", 1, 16),
        /// The time that a hit spends in a slice.
        latency: u32 = LATENCY,
        /// The width of one slice.
        slice_bandwidth: f64 = BYTES_PER_CYCLE,
        /// What a write of less than a sector adds to the slice's busy time, to read the rest and merge it.
        partial_write_cycles: f64 = Real("cycles", 0.0, 1000.0),
        /// The share of its lines that may be dirty. Beyond it, the oldest is written to DRAM and stays as a clean line.
        dirty_share: f64 = Real("share of lines", 0.0, 1.0),
        /// The share that stays dirty while kernels run, in case it is written again. Beyond it, lines are written
        /// when DRAM has time. An idle card writes them all.
        lazy_share: f64 = Real("share of lines", 0.0, 1.0),
        /// How long a slice's atomic unit takes to apply one operation to each word of a sector.
        atomic_cycles: f64 = Real("cycles", 0.01, 1000.0),
        /// Whether addresses are hashed over channels, slices and DRAM banks, so that no stride camps on one.
        hash: bool = Flag,
        /// Chooses the line to evict: lru, fifo, random, srrip or drrip.
        replacement: String = Policy,
        /// Maps a line to a set of its slice: linear or xor.
        indexing: String = Policy,
        /// Chooses the misses that go to DRAM without taking a line: none or range.
        bypass: String = Policy,
        /// Chooses the lines to fetch before they are asked for: none, next-line, stride or stream.
        prefetcher: String = Policy,
    }

    /// A further level between the L2 and each DRAM channel. No real Kepler has one.
    l3: L3 {
        /// What it is: none or write-back.
        model: String = Policy,
        /// Chooses the line to evict: lru, fifo, random, srrip or drrip.
        replacement: String = Policy,
        /// Maps a line to a set: linear or xor.
        indexing: String = Policy,
    }

    /// GDDR5. Commands run at half of `dram.clock_mhz`, and a 32-byte burst takes two command cycles.
    dram: Dram {
        /// The memory clock as NVIDIA's tools report it. Each pin moves two bits a cycle.
        clock_mhz: f64 = MEGAHERTZ,
        /// Independent 32-bit channels.
        channels: u32 = Whole("channels", 1, 128),
        /// Banks in each channel.
        banks: u32 = Whole("banks", 1, 64),
        /// The size of a bank's row.
        row_size: u32 = PowerOfTwoSize(128, 64 * KIB),
        /// Consecutive bytes that go to one channel.
        interleave: u32 = PowerOfTwoSize(128, MIB),
        /// The time that a read spends in the controller and the pins, beyond the timing rules below.
        latency: u32 = DELAY,
        /// The width of each channel's link to its slices, which runs on the core clock. Both directions share it.
        link_bandwidth: f64 = BYTES_PER_CYCLE,
        /// The fastest `dram.clock_mhz` that the link is built for. For faster memory it is widened in proportion.
        link_rated_mhz: f64 = MEGAHERTZ,
        /// How far a channel can work ahead of that link.
        link_buffer: u32 = Size(0, MIB),
        /// Chooses the next request: fr-fcfs or fcfs.
        scheduler: String = Policy,
        /// L2 misses that can wait in each channel. When it is full, the channel's slices stall.
        read_queue: u32 = Whole("lines", 1, 1024),
        /// Write-backs that can wait in each channel. When it is full, the channel's slices stall.
        write_queue: u32 = Whole("lines", 1, 1024),
        /// Writes that a channel collects before it turns the bus round, if its queue holds so many.
        write_batch: u32 = Whole("lines", 1, 1024),
        /// Whether check bits are read and written along with the data, over the same bus.
        ecc: bool = Flag,
        /// The data that one 32-byte burst of check bits covers.
        ecc_block: u32 = PowerOfTwoSize(128, 64 * KIB),
        /// A request shares such a burst with one of so many that joined its queue last, if that still waits.
        ecc_window: u32 = Whole("lines", 0, 1024),
        /// From a read command to its data.
        t_cl: u32 = DRAM_DELAY,
        /// From a write command to its data.
        t_wl: u32 = DRAM_DELAY,
        /// From activating a row to reading or writing it.
        t_rcd: u32 = DRAM_DELAY,
        /// From a precharge to the bank's next activation.
        t_rp: u32 = DRAM_DELAY,
        /// From an activation to the bank's precharge.
        t_ras: u32 = DRAM_DELAY,
        /// Between activations in one channel.
        t_rrd: u32 = DRAM_DELAY,
        /// The window in which a channel may activate four rows.
        t_faw: u32 = DRAM_DELAY,
        /// From a read to the bank's precharge.
        t_rtp: u32 = DRAM_DELAY,
        /// From the end of written data to the bank's precharge.
        t_wr: u32 = DRAM_DELAY,
        /// From the end of written data to a read command.
        t_wtr: u32 = DRAM_DELAY,
        /// The idle bus between read data and written data.
        t_rtw: u32 = DRAM_DELAY,
        /// The length of a refresh.
        t_rfc: u32 = DRAM_DELAY,
        /// The time between refreshes; 0 turns them off.
        t_refi: u32 = DRAM_DELAY,
        /// The share of peak bandwidth that a copy or fill within the card reaches, before the cost of ECC.
        copy_efficiency: f64 = Real("share of peak", 0.01, 1.0),
    }
}
