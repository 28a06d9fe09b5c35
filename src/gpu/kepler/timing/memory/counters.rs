//! What the memory system counts for each launch. Traffic is in 32-byte sectors, as in nvprof's events.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryCounters {
    /// Sectors read from the L2, indexed by `Source as usize`.
    pub l2_reads: [u64; 4],
    /// Those of `l2_reads` that were in the cache, or already on their way to it.
    pub l2_read_hits: [u64; 4],
    /// Sectors written to the L2.
    pub l2_writes: u64,
    /// Sectors on which the L2 performed atomic operations.
    pub l2_atomics: u64,
    /// Sectors of data read from DRAM.
    pub dram_reads: u64,
    /// Sectors of data that this launch pushed out to DRAM, whichever launch wrote them.
    pub dram_writes: u64,
    /// Sectors of ECC check bits moved, in either direction.
    pub dram_ecc: u64,
    /// DRAM requests, of one line each, that found their row open.
    pub dram_row_hits: u64,
    /// DRAM requests that had to activate their row.
    pub dram_row_misses: u64,
    /// Requests translated.
    pub tlb_accesses: u64,
    /// Those that missed in their SMX's TLB.
    pub tlb_l1_misses: u64,
    /// Those that also missed in the shared TLB, and walked the page table.
    pub tlb_l2_misses: u64,
    /// Sectors read from the host's memory.
    pub host_reads: u64,
    /// Sectors written to the host's memory.
    pub host_writes: u64,
}
