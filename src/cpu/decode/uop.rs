//! Micro-operations: all that the pipeline knows of an instruction.

/// A value that micro-operations wait for: an architectural register, a group of flags, or a temporary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

impl Register {
    /// Fills an unused place among the sources. It is always ready.
    pub const NO_SOURCE: Self = Self(0);
    /// Fills an unused place among the results. Nothing reads it.
    pub const NO_RESULT: Self = Self(1);
    /// The carry is renamed apart from the other flags, so `inc` does not wait for it.
    pub const CARRY: Self = Self(2);
    pub const FLAGS: Self = Self(3);
    pub const X87_STATUS: Self = Self(4);
    /// What an instruction has loaded, and what it has computed.
    pub const LOADED: Self = Self(5);
    pub const LOADED_TOO: Self = Self(6);
    pub const COMPUTED: Self = Self(7);
    /// Stands for several sources, when a micro-operation has too many.
    pub const JOINED: Self = Self(8);

    pub const fn general(number: usize) -> Self {
        Self(16 + number as u8)
    }

    pub const fn vector(number: usize) -> Self {
        Self(32 + number as u8)
    }

    pub const fn mmx(number: usize) -> Self {
        Self(48 + number as u8)
    }

    /// Counted from the top of the stack.
    pub const fn x87(number: usize) -> Self {
        Self(56 + number as u8)
    }
}

/// A set of up to eight execution ports. A lower bit is a port that is preferred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ports(u8);

impl Ports {
    pub const NONE: Self = Self(0);

    pub fn new(bits: u8) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub fn bits(self) -> u8 {
        self.0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// The set in each of eight bytes, since the scheduler looks at eight cycles at once.
    #[inline(always)]
    pub fn repeated(self) -> u64 {
        u64::from(self.0) * (u64::MAX / 0xff)
    }
}

/// What a micro-operation does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A plain tag is quicker to dispatch on.
#[repr(u8)]
pub enum Kind {
    /// Takes a port for a cycle, and has its results after its latency.
    Compute,
    /// Is done by renaming alone, with no port and no latency: a move, a zeroing or a `nop`.
    Rename,
    /// The sources make the address. The latency is on top of the cache's.
    Load,
    /// The first two sources make the address, and the third is the data. Each half takes a port.
    Store,
    Rare(Rare),
}

/// The kinds that are kept out of the pipeline's inner loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rare {
    /// Like [`Kind::Compute`], and holds the divider for [`Uop::hold`] cycles.
    Divide,
    /// Waits for earlier stores, and takes its line for writing.
    LockedLoad,
    /// A store that passes the caches by.
    StreamingStore,
    Prefetch,
    Flush,
    /// Later loads wait until earlier stores have reached the cache, and then for the latency.
    Fence,
    /// Nothing later is renamed until all that is earlier has retired, and the latency has passed.
    Serialize,
    /// Renames the x87's registers, as a push, a pop or `fxch` with its first source does.
    Push,
    Pop,
    Exchange,
    /// The accesses of a string instruction with `rep`. Its probes are its pointers, and then its count.
    Repeat(Repeat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    Move,
    Store,
    Load,
    Scan,
    Compare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uop {
    pub kind: Kind,
    pub ports: Ports,
    /// 1 if it takes a place in the renamer and the reorder buffer, or 0 if it is fused with the next.
    pub slots: u8,
    pub latency: u16,
    /// For a division, how long it holds the divider. For a load, the part of its latency that forwarding has too.
    pub hold: u16,
    pub sources: [Register; 3],
    pub results: [Register; 3],
    /// The position of its instruction in the block, and that of the instruction's first byte.
    pub instruction: u8,
    pub first_byte: u16,
    /// An access has `bytes` bytes, at `offset` from the value of this probe of the block.
    pub probe: u8,
    pub offset: i8,
    pub bytes: u8,
}

impl Uop {
    /// One with a slot, and with no sources, results or access.
    pub fn new(kind: Kind, ports: Ports, latency: u16) -> Self {
        let (sources, results) = ([Register::NO_SOURCE; 3], [Register::NO_RESULT; 3]);
        Self {
            kind,
            ports,
            slots: 1,
            latency,
            hold: 0,
            sources,
            results,
            instruction: 0,
            first_byte: 0,
            probe: 0,
            offset: 0,
            bytes: 0,
        }
    }

    /// One that only tells the model something, and takes no room in the pipeline.
    pub fn marker(kind: Kind, latency: u16) -> Self {
        Self { slots: 0, ..Self::new(kind, Ports::NONE, latency) }
    }

    /// Fills in up to three sources and three results.
    pub fn with(mut self, sources: &[Register], results: &[Register]) -> Self {
        self.sources[..sources.len()].copy_from_slice(sources);
        self.results[..results.len()].copy_from_slice(results);
        self
    }
}
