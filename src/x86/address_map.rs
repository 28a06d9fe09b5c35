//! A map from the addresses of instructions, which keeps neighbours together.
//!
//! Cold code is not in the host's caches, and in a hash map each look-up would miss twice. Here one line of the index serves
//! 256 bytes of code, and the values lie in the order in which they came.

use rustc_hash::FxHashMap;

use crate::host_cache::reserve_in_huge_pages;
use crate::mem::{PAGE_SIZE, page_floor};

/// The addresses in so many bytes share a chain.
const CHAIN_BYTES: u64 = 16;
const CHAINS_PER_PAGE: usize = (PAGE_SIZE / CHAIN_BYTES) as usize;
/// The end of a chain. No slot has this position.
const END: u32 = u32::MAX;

struct Slot<V> {
    address: u64,
    next: u32,
    value: Option<V>,
}

/// Each value has a *position*, a small number that it keeps until it is removed.
pub struct AddressMap<V> {
    /// For each page, where its chains are in `chains`.
    pages: FxHashMap<u64, u32>,
    /// The position of the first slot of each chain.
    chains: Vec<u32>,
    slots: Vec<Slot<V>>,
    vacant: Vec<u32>,
}

impl<V> Default for AddressMap<V> {
    fn default() -> Self {
        let (pages, chains, slots, vacant) = Default::default();
        Self { pages, chains, slots, vacant }
    }
}

impl<V> AddressMap<V> {
    #[inline]
    pub fn position_of(&self, address: u64) -> Option<u32> {
        self.chain(self.chain_of(address)?).find(|&position| self.slots[position as usize].address == address)
    }

    /// The address and the value at a position.
    #[inline]
    pub fn at(&self, position: u32) -> Option<(u64, &V)> {
        let slot = self.slots.get(position as usize)?;
        Some((slot.address, slot.value.as_ref()?))
    }

    #[inline]
    pub fn at_mut(&mut self, position: u32) -> Option<&mut V> {
        self.slots.get_mut(position as usize)?.value.as_mut()
    }

    #[cfg(any(test, target_arch = "x86_64"))]
    #[inline]
    pub fn get(&self, address: u64) -> Option<&V> {
        Some(self.at(self.position_of(address)?)?.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &V)> {
        self.slots.iter().filter_map(|slot| Some((slot.address, slot.value.as_ref()?)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.slots.iter_mut().filter_map(|slot| slot.value.as_mut())
    }

    /// Adds an address that is not there yet, and returns its position.
    pub fn insert(&mut self, address: u64, value: V) -> u32 {
        let chain = self.chain_of(address).unwrap_or_else(|| {
            self.pages.insert(page_floor(address), self.chains.len() as u32);
            self.chains.extend_from_slice(&[END; CHAINS_PER_PAGE]);
            self.chain_of(address).expect("its page has chains now")
        });
        let slot = Slot { address, next: self.chains[chain], value: Some(value) };
        reserve_in_huge_pages(&mut self.slots, 1);
        let position = self.vacant.pop().unwrap_or(self.slots.len() as u32);
        match self.slots.get_mut(position as usize) {
            Some(vacant) => *vacant = slot,
            None => self.slots.push(slot),
        }
        self.chains[chain] = position;
        position
    }

    /// Removes the addresses from `first` to the end of its page that `is_removed` chooses, given each one's position and value.
    pub fn remove_from(&mut self, first: u64, mut is_removed: impl FnMut(u64, u32, &V) -> bool) {
        let Some(first_chain) = self.chain_of(first) else { return };
        for chain in first_chain..(first_chain + 1).next_multiple_of(CHAINS_PER_PAGE) {
            let mut position = std::mem::replace(&mut self.chains[chain], END);
            while let Some(slot) = self.slots.get_mut(position as usize) {
                let next = slot.next;
                match slot.value.take_if(|value| slot.address >= first && is_removed(slot.address, position, value)) {
                    Some(_) => self.vacant.push(position),
                    None => slot.next = std::mem::replace(&mut self.chains[chain], position),
                }
                position = next;
            }
        }
    }

    #[inline]
    fn chain_of(&self, address: u64) -> Option<usize> {
        Some(*self.pages.get(&page_floor(address))? as usize + (address % PAGE_SIZE / CHAIN_BYTES) as usize)
    }

    #[inline]
    fn chain(&self, chain: usize) -> impl Iterator<Item = u32> {
        let mut next = self.chains[chain];
        std::iter::from_fn(move || self.slots.get(next as usize).map(|slot| std::mem::replace(&mut next, slot.next)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]

        #[test]
        fn it_holds_what_a_plain_map_does(steps in prop::collection::vec((4000..4200u64, 0..8u8), 200)) {
            let (mut map, mut plain) = (AddressMap::default(), BTreeMap::new());
            for (address, value) in steps {
                if value == 0 {
                    map.remove_from(address, |_, _, value| value % 2 == 0);
                    let rest_of_page = address..page_floor(address) + PAGE_SIZE;
                    plain.retain(|other, value| !rest_of_page.contains(other) || *value % 2 != 0);
                } else if map.get(address).is_none() {
                    let position = map.insert(address, value);
                    prop_assert_eq!(map.at(position), Some((address, &value)));
                    plain.insert(address, value);
                }
                prop_assert!((4000..4200).all(|address| map.get(address) == plain.get(&address)));
            }
        }
    }
}
