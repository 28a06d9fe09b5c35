//! Copies of whole regions, for `fork` and `mremap`. Only touched pages are copied, so untouched ones stay free.

use std::io;
use std::ops::Range;

use super::space::pages;
use super::{AddressSpace, PAGE_SIZE, Permissions, Purpose, Region, Sharing};

/// A region moves in pieces of this size, so that it never takes twice its memory.
const PIECE: u64 = 4 << 20;

impl AddressSpace {
    /// One past the last address that [`fork`](Self::fork) copies.
    pub fn inherited_end(&self) -> u64 {
        self.inherited().last().map_or(0, |region| region.range.end)
    }

    /// Fills the empty space `child` with a copy of this one. Shared mappings stay shared; the GPU has no part in it.
    pub fn fork(&self, child: &mut Self) -> io::Result<()> {
        for region in self.inherited() {
            child.install(region.clone(), Permissions::empty())?;
            for (copy, entry) in child.table[pages(&region.range)].iter_mut().zip(&self.table[pages(&region.range)]) {
                *copy = entry & !(Permissions::GPU_READ_WRITE | Permissions::TRANSLATED).bits();
            }
            for run in self.own_pages(region) {
                child.memory.populate(run.clone());
                child.memory[run.clone()].copy_from_slice(&self.memory[run]);
            }
        }
        Ok(())
    }

    /// Moves `from`, which lies in one region, to the free range `to`, which is at least as long.
    pub fn relocate(&mut self, from: Range<u64>, to: Range<u64>) -> io::Result<()> {
        let source = self.region_at(from.start).ok_or(io::ErrorKind::InvalidInput)?.part(from.clone());
        self.install(Region { range: to.clone(), purpose: source.purpose.clone() }, self.cpu_permissions(from.start))?;
        for start in from.clone().step_by(PIECE as usize) {
            let piece = start..from.end.min(start + PIECE);
            for run in self.own_pages(&source.part(piece.clone())) {
                let target = run.start - from.start as usize + to.start as usize;
                self.memory.copy_within(run, target);
            }
            self.unmap(piece).map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// Adds the free range `more` to the region that ends where it starts.
    pub fn extend(&mut self, more: Range<u64>) -> io::Result<()> {
        let last = more.start.wrapping_sub(PAGE_SIZE);
        let region = self.region_at(last).ok_or(io::ErrorKind::InvalidInput)?.part(more);
        self.install(region, self.cpu_permissions(last))
    }

    fn cpu_permissions(&self, address: u64) -> Permissions {
        self.permissions(address) & Permissions::CPU_ALL
    }

    fn inherited(&self) -> impl Iterator<Item = &Region> {
        self.regions().filter(|region| !matches!(region.purpose, Purpose::Device | Purpose::Window))
    }

    /// The runs of bytes that differ from what a fresh mapping of the region would hold, or may.
    fn own_pages(&self, region: &Region) -> Vec<Range<usize>> {
        let Range { start, end } = region.range;
        match &region.purpose {
            Purpose::File(view) if view.sharing != Sharing::Private => Vec::new(),
            Purpose::File(view) => self.memory.touched(start as usize..view.end_in(&region.range) as usize),
            _ => self.memory.touched(start as usize..end as usize),
        }
    }
}
