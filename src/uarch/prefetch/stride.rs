//! `stride`: when one thread's load instruction has moved by the same number of lines twice running, fetches the lines
//! that it will reach next. The table has an entry for each thread and PC, since threads walk different data.

use bytemuck::Zeroable;

use super::{DEGREE, DemandAccess, Prefetcher};
use crate::config::{AnySetting, Setting, Settings};
use crate::uarch::Requester;

const ENTRIES: Setting<u32> =
    Setting::whole("prefetch_table", 4096, 1..=1 << 20, "entries", "The size of the direct-mapped table of strides.");
pub const SETTINGS: &[&dyn AnySetting] = &[&DEGREE, &ENTRIES];

/// All zeros while it is unused, so that a large table takes the host's memory only as it fills.
#[derive(Clone, Copy, Zeroable)]
struct Entry {
    is_used: bool,
    /// The core, the thread and the PC.
    owner: (u16, u16, u64),
    last_line: u64,
    /// In lines; 0 until the instruction has moved once.
    stride: i64,
}

pub struct Stride {
    table: Vec<Entry>,
    degree: i64,
}

impl Stride {
    pub fn new(settings: &Settings) -> Self {
        Self { table: bytemuck::zeroed_vec(settings.get(&ENTRIES) as usize), degree: settings.get(&DEGREE).into() }
    }

    fn index(&self, Requester { core, thread, pc }: Requester) -> usize {
        let key = pc ^ u64::from(thread) << 24 ^ u64::from(core) << 32;
        ((key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32 % self.table.len() as u32) as usize
    }
}

impl Prefetcher for Stride {
    fn observe(&mut self, access: &DemandAccess, prefetches: &mut Vec<u64>) {
        let Some(requester) = access.requester.filter(|_| !access.write) else { return };
        let (index, owner) = (self.index(requester), (requester.core, requester.thread, requester.pc));
        let entry = &mut self.table[index];
        if !entry.is_used || entry.owner != owner {
            *entry = Entry { is_used: true, owner, last_line: access.line, stride: 0 };
            return;
        }
        let stride = access.line.wrapping_sub(entry.last_line) as i64;
        // Several loads from one line say nothing about the next line.
        if stride == 0 {
            return;
        }
        if stride == entry.stride {
            let ahead = |steps: i64| access.line.checked_add_signed(stride.checked_mul(steps)?);
            for line in (1..self.degree + 1).filter_map(ahead) {
                prefetches.push(line);
            }
        }
        (entry.last_line, entry.stride) = (access.line, stride);
    }
}
