//! Joins regions: direct jumps and calls are redirected to their targets' code, and indirect ones find it in a table.

use super::arena::Arena;
use super::assembler::{Assembler, Section, Transfer};
use super::emit;
use super::frame::{TARGET_MASK, TARGET_SCALE, Target};
use crate::x86::address_map::AddressMap;

/// The code of a guest address, as offsets in the arena.
#[derive(Clone, Copy)]
struct Entry {
    jump: u32,
    call: Option<u32>,
    is_in_table: bool,
}

/// A direct jump or call, by where it ends and where it leads while its target has no code.
#[derive(Clone, Copy)]
pub struct Link {
    pub end: u32,
    pub unlinked: u32,
    pub is_call: bool,
}

/// What is known of a guest address.
#[derive(Clone, Copy, Default)]
struct Destination {
    entry: Option<Entry>,
    /// The position of the latest link to it.
    last_link: Option<u32>,
}

pub struct Links {
    pub arena: Arena,
    destinations: AddressMap<Destination>,
    /// Each with the position of the one before it to the same target.
    links: Vec<(Link, Option<u32>)>,
    /// A [door](emit::door) and a jump, for an entry that is called and has none of its own.
    door: Assembler,
}

impl Links {
    pub fn new(arena: Arena, table: &mut [[Target; 2]]) -> Self {
        let mut door = Assembler::new();
        door.section = Section::Warm;
        let start = door.here();
        emit::door(&mut door);
        door.go(Transfer::Jump, start);
        // Zeroed memory would pass for the code of address 0.
        table[set_of(0)] = [vacant(0); 2];
        Self { arena, destinations: AddressMap::default(), links: Vec::new(), door }
    }

    /// The host address to jump to for a guest address.
    #[inline]
    pub fn code_at(&self, address: u64) -> Option<u64> {
        self.destinations.get(address)?.entry.map(|entry| self.arena.address_of(entry.jump))
    }

    /// Tells whether the address had no code before. If it had, it keeps that, which grew from a hotter block.
    pub fn add_entry(&mut self, address: u64, jump: u32, call: Option<u32>) -> bool {
        let position = self.position_of(address);
        let destination = self.destination(position);
        if destination.entry.is_some() {
            return false;
        }
        destination.entry = Some(Entry { jump, call, is_in_table: false });
        self.for_each_link(position, |this, link| this.connect(position, link));
        true
    }

    pub fn remove_entry(&mut self, address: u64, table: &mut [[Target; 2]]) {
        let position = self.position_of(address);
        if self.destination(position).entry.take().is_some_and(|entry| entry.is_in_table) {
            table[set_of(address)].iter_mut().filter(|way| way.guest == address).for_each(|way| *way = vacant(address));
        }
        self.for_each_link(position, |this, link| this.arena.redirect(link.end, link.unlinked));
    }

    pub fn add_link(&mut self, target: u64, link: Link) {
        let (position, latest) = (self.position_of(target), self.links.len() as u32);
        let before = self.destination(position).last_link.replace(latest);
        self.links.push((link, before));
        self.connect(position, link);
    }

    pub fn remove_link(&mut self, target: u64, end: u32) {
        let position = self.position_of(target);
        let mut next = self.destination(position).last_link.take();
        while let Some(at) = next {
            let (link, before) = self.links[at as usize];
            if link.end != end {
                self.links[at as usize].1 = self.destination(position).last_link.replace(at);
            }
            next = before;
        }
    }

    /// Puts an address into the table of indirect targets, if it has code.
    pub fn publish(&mut self, address: u64, table: &mut [[Target; 2]]) {
        let Some(position) = self.destinations.position_of(address) else { return };
        let (Some(call), Some(entry)) = (self.door_of(position), &mut self.destination(position).entry) else { return };
        entry.is_in_table = true;
        let [jump, call] = [entry.jump, call].map(|offset| self.arena.address_of(offset));
        let set = &mut table[set_of(address)];
        *set = [Target { guest: address, jump, call, padding: 0 }, set[0]];
    }

    /// That of an address among the destinations, which it joins if need be.
    fn position_of(&mut self, address: u64) -> u32 {
        self.destinations
            .position_of(address)
            .unwrap_or_else(|| self.destinations.insert(address, Destination::default()))
    }

    fn destination(&mut self, position: u32) -> &mut Destination {
        self.destinations.at_mut(position).expect("no destination is ever removed")
    }

    fn for_each_link(&mut self, position: u32, visit: impl Fn(&mut Self, Link)) {
        let mut next = self.destination(position).last_link;
        while let Some((link, before)) = next.map(|at| self.links[at as usize]) {
            visit(self, link);
            next = before;
        }
    }

    fn connect(&mut self, position: u32, link: Link) {
        let code = if link.is_call {
            self.door_of(position)
        } else {
            self.destination(position).entry.map(|entry| entry.jump)
        };
        if let Some(code) = code {
            self.arena.redirect(link.end, code);
        }
    }

    /// Where to call for a destination that has code, unless the arena is full.
    fn door_of(&mut self, position: u32) -> Option<u32> {
        let entry = self.destinations.at_mut(position)?.entry.as_mut()?;
        if entry.call.is_none() {
            let start = self.arena.add(&self.door.finish())?[Section::Warm as usize];
            self.arena.redirect(start + self.door.sections()[Section::Warm as usize].len() as u32, entry.jump);
            entry.call = Some(start);
        }
        entry.call
    }
}

fn set_of(address: u64) -> usize {
    (address as u32 & TARGET_MASK) as usize * TARGET_SCALE as usize / size_of::<[Target; 2]>()
}

/// An entry that no address of the same set as `address` matches.
fn vacant(address: u64) -> Target {
    Target { guest: !address, jump: 0, call: 0, padding: 0 }
}
