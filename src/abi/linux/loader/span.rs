//! How much of the host's address space a guest gets, when `ulimit -v` leaves too little for its whole span.

use std::io;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::mem::{AddressSpace, PAGE_SIZE, Width};

/// The least span in which a program can start, and the least room that a forked one gets to grow into.
const LEAST_SPAN: u64 = 48 << 20;
const LEAST_ROOM: u64 = 16 << 20;

/// A space for a new program. It takes at most half of what is left, for the sake of the simulator and other guests.
pub fn reserve(width: Width, wanted: u64) -> io::Result<AddressSpace> {
    reserve_between(width, LEAST_SPAN, wanted.min(available() / 2))
}

/// A space for a copy of `parent`. Most children soon exec, so it gets a smaller share.
pub fn reserve_for_fork(parent: &AddressSpace) -> io::Result<AddressSpace> {
    let least = parent.span().min(parent.inherited_end() + LEAST_ROOM);
    reserve_between(parent.width(), least, parent.span().min(available() / 4))
}

fn reserve_between(width: Width, least: u64, mut span: u64) -> io::Result<AddressSpace> {
    loop {
        match AddressSpace::new(width, span.max(least)) {
            Err(_) if span > least => span /= 2,
            Err(error) => {
                return Err(io::Error::new(
                    error.kind(),
                    format!("it needs {} MiB more than `ulimit -v` leaves", least >> 20),
                ));
            }
            reserved => return reserved,
        }
    }
}

/// The bytes of address space that the simulator may still take.
fn available() -> u64 {
    let limit = getrlimit(Resource::RLIMIT_AS).map_or(RLIM_INFINITY, |(soft, _)| soft);
    let pages_in_use = || std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').next()?.parse::<u64>().ok();
    if limit == RLIM_INFINITY { limit } else { limit.saturating_sub(pages_in_use().unwrap_or(0) * PAGE_SIZE) }
}
