//! The blocks that have been lifted from one address space.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ir::Block;
use super::{Fault, lift};
use crate::mem::AddressSpace;

/// A block, and what the interpreter has seen of it.
#[derive(Clone)]
pub struct Cached {
    pub block: Arc<Block>,
    pub runs: u32,
}

#[derive(Clone, Default)]
pub struct Blocks {
    by_start: FxHashMap<u64, Cached>,
    /// The starts of the blocks that have bytes in each page.
    by_page: FxHashMap<u64, Vec<u64>>,
}

impl Blocks {
    /// The block that starts at `start`, lifted now if need be.
    #[inline]
    pub fn at(&mut self, space: &mut AddressSpace, start: u64) -> Result<&mut Cached, Fault> {
        use std::collections::hash_map::Entry;
        match self.by_start.entry(start) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => Ok(entry.insert(translate(&mut self.by_page, space, start)?)),
        }
    }

    /// Drops the blocks of a page whose bytes or permissions have changed.
    pub fn forget_page(&mut self, page: u64) {
        for start in self.by_page.remove(&page).unwrap_or_default() {
            self.by_start.remove(&start);
        }
    }
}

#[cold]
fn translate(by_page: &mut FxHashMap<u64, Vec<u64>>, space: &mut AddressSpace, start: u64) -> Result<Cached, Fault> {
    let block = lift::block(space, start)?;
    for page in block.pages() {
        space.mark_translated(page);
        by_page.entry(page).or_default().push(start);
    }
    Ok(Cached { block: Arc::new(block), runs: 0 })
}
