//! Checks of memory against the [limits](crate::x86::jit::limits), and how most accesses do without one.
//!
//! A check covers the accesses that follow near the same pointer. Where the code may guess, it covers as many bytes as
//! it can at no cost, in the hope of later accesses. A check that fails for nothing does no harm, since the interpreter
//! takes over. An access at a fixed address is checked when it is compiled.

use std::ops::Range;

use iced_x86::{ConditionCode, MemoryOperand, Register};
use serde::{Deserialize, Serialize};

use super::{Emitter, Reason, in_frame, in_table, sum};
use crate::mem::{AddressSpace, PAGE_SHIFT, PAGE_SIZE, page_floor};
use crate::x86::ir::Slot;
use crate::x86::jit::limits::{self, FOLD, Paging, REACH, covers};
use crate::x86::jit::native::assembler::{Section, Transfer, put};
use crate::x86::jit::native::frame::{Frame, LIMITS};
use crate::x86::jit::native::pointers::{Access, Address, Origin};
use crate::x86::jit::native::registers::{A, B, BUDGET, low, low32};
use crate::x86::jit::native::steps::{Form, Step};

/// The widest range that is checked at once.
const MAX_SPAN: i64 = 2048;
/// How far below `rsp` a guess reaches.
const PUSHES: i64 = 64;
const MAX_CHECKED: usize = 12;
const LIMIT_BYTES: u32 = size_of::<u64>() as u32;

/// What is known about the bytes at some offsets from an origin.
#[derive(Clone)]
pub struct Checked {
    origin: Origin,
    bytes: Range<i64>,
    quality: Quality,
}

#[derive(Clone, Copy)]
enum Quality {
    Accessible {
        writable: bool,
        addend: Addend,
    },
    /// They start at a multiple of their number.
    Aligned,
}

/// Where [translating](Paging::Translated) code keeps the distance from checked bytes to their place in the host's
/// memory. Without translation, both hold the host address of guest address 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addend {
    OfStack,
    OfOthers,
}

impl Addend {
    pub fn in_frame(self) -> MemoryOperand {
        in_frame(std::mem::offset_of!(Frame, addends) + self as usize * size_of::<u64>())
    }
}

/// How an access that may be made finds its bytes.
#[derive(Clone, Copy)]
pub enum Route {
    /// In the fixed page at this position.
    Fixed(u16),
    Checked(Addend),
}

/// An access further on in the node.
pub struct Upcoming {
    origin: Origin,
    bytes: Range<i64>,
    writes: bool,
}

/// A page that code accesses with no check.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixedPage {
    pub page: u64,
    writes: bool,
    is_linear: bool,
}

impl FixedPage {
    /// `None` if the page is not as the code needs it.
    pub fn host_address(self, space: &mut AddressSpace) -> Option<u64> {
        let is_allowed = limits::allows(space.permissions(self.page), self.writes);
        let host = is_allowed.then(|| space.host_page(self.page))??;
        (space.is_linear(self.page) == self.is_linear).then_some(host.addr() as u64)
    }
}

impl Emitter<'_> {
    /// Notes where the accesses of the next instructions lie.
    pub(super) fn look_ahead(&mut self, steps: &[Step]) {
        let mut pointers = self.state.pointers.clone();
        self.upcoming.clear();
        for step in steps {
            for access in step.accesses() {
                let (origin, start) = pointers.locate(access.address);
                let bytes = start..start.wrapping_add(access.len.into());
                self.upcoming.push(Upcoming { origin, bytes, writes: access.writes });
            }
            pointers.follow(step.ops, self.layout.pointer);
        }
        self.upcoming.reverse();
    }

    /// Checks early the accesses that come between an instruction and the readers of its flags, which spares saving
    /// those.
    pub(super) fn check_before_flags_are_set(&mut self, step: &Step, rest: &[Step]) {
        if step.flags.overwrites.is_empty() || !step.live_before.is_empty() && step.operand.is_none() {
            return;
        }
        // A return saves the flags in any case, and a translated check would undo an earlier one.
        let translates = self.layout.paging == Paging::Translated;
        let between =
            rest.iter().take_while(|step| !step.live_before.is_empty() && step.form != Form::Return && !translates);
        let positions = (0..self.upcoming.len() - step.accesses().count()).rev();
        for (access, position) in between.flat_map(Step::accesses).zip(positions) {
            let (origin, now) = self.state.pointers.locate(access.address);
            let later = &self.upcoming[position];
            if origin == later.origin {
                let offset = access.address.offset.wrapping_add(later.bytes.start.wrapping_sub(now));
                self.ensure(&Access { address: access.address.with_offset(offset), ..*access });
            }
        }
    }

    /// Hands the instruction back unless an access may be made. Uses both scratch registers, unless that is known.
    pub(super) fn ensure(&mut self, access: &Access) -> Route {
        if let Some(position) = self.fixed(access) {
            return Route::Fixed(position);
        }
        let (origin, start) = self.state.pointers.locate(access.address);
        let own = start..start.wrapping_add(access.len.into());
        if access.is_aligned {
            self.ensure_alignment(access, origin, &own);
        }
        if let Some(addend) = self.known(origin, &own, access.writes) {
            return Route::Checked(addend);
        }
        // From here on, offsets count from the registers of the address.
        let moved = start.wrapping_sub(access.address.offset);
        let shifted = |bytes: Range<i64>, by: i64| bytes.start.wrapping_add(by)..bytes.end.wrapping_add(by);
        let (mut bytes, mut writable) =
            (access.address.offset..access.address.offset.wrapping_add(access.len.into()), access.writes);
        if !access.address.is_fixed() {
            (bytes, writable) = self.neighbourhood(origin, own, access.writes);
            bytes = shifted(bytes, -moved);
            if self.emitted.guesses {
                (bytes, writable) = guess(access.address, bytes, writable);
            }
        }
        let addend = if access.address.is_in_stack() { Addend::OfStack } else { Addend::OfOthers };
        self.check(
            access.address.with_offset(bytes.start),
            bytes.end.wrapping_sub(bytes.start),
            None,
            writable,
            addend,
        );
        self.remember(Checked {
            origin,
            bytes: shifted(bytes, moved),
            quality: Quality::Accessible { writable, addend },
        });
        Route::Checked(addend)
    }

    /// Whether [`ensure`](Self::ensure) would emit nothing for an access that needs no alignment.
    pub(super) fn is_ensured(&self, access: &Access) -> bool {
        let (origin, start) = self.state.pointers.locate(access.address);
        self.known(origin, &(start..start + i64::from(access.len)), access.writes).is_some()
    }

    /// Notes an access that all ways to this place have ensured.
    pub(super) fn assume(&mut self, access: &Access) {
        let (origin, start) = self.state.pointers.locate(access.address);
        let quality = Quality::Accessible { writable: access.writes, addend: Addend::OfStack };
        self.remember(Checked { origin, bytes: start..start + i64::from(access.len), quality });
    }

    /// Hands the instruction back unless `len` bytes are accessible, and `count` times the size of an element more.
    pub(super) fn check(
        &mut self,
        first: Address,
        len: i64,
        count: Option<(Register, u32)>,
        writable: bool,
        addend: Addend,
    ) {
        self.spill_flags();
        let register = self.address_in_register(first);
        self.page_number(register);
        let limit = in_table(LIMITS + self.layout.limits(writable), LIMIT_BYTES);
        let beyond = len - REACH;
        let (mut last, mut base) = (register, (register != A).then_some(first.base));
        if beyond != 0 || self.layout.paging != Paging::Direct {
            put!(self.code, Lea_r64_m, A, sum(register, beyond));
            last = A;
        }
        if let Some((index, scale)) = count {
            put!(self.code, Lea_r64_m, A, MemoryOperand::with_base_index_scale(last, index, scale));
            (last, base) = (A, Some(first.base));
        }
        let refused = Reason::Refused { base, offset: if base.is_some() { 0 } else { -beyond as i16 } };
        if self.layout.paging == Paging::Direct {
            put!(self.code, Cmp_r64_rm64, last, limit);
            let way_out = self.way_out(refused);
            self.code.go(Transfer::If(ConditionCode::ae), way_out);
            return;
        }
        let way_out = self.in_section(Section::Cold, |this| {
            put!(this.code, Add_r64_rm64, A, limit);
            this.leave(refused);
        });
        put!(self.code, Sub_r64_rm64, A, limit);
        self.code.go(Transfer::If(ConditionCode::ae), way_out);
        put!(self.code, Cmp_rm64_imm32, A, -limits::NEAR as i32);
        self.code.go(Transfer::If(ConditionCode::l), way_out);
        if self.layout.paging == Paging::Translated {
            put!(self.code, Mov_r64_rm64, B, in_table(LIMITS + self.layout.addends(), LIMIT_BYTES));
            put!(self.code, Mov_rm64_r64, addend.in_frame(), B);
            self.state
                .checked
                .retain(|known| !matches!(known.quality, Quality::Accessible { addend: old, .. } if old == addend));
        }
    }

    /// Puts the position of an address's limits into `B`.
    fn page_number(&mut self, address: Register) {
        let shift = PAGE_SHIFT as i32;
        if self.layout.paging != Paging::Direct {
            put!(self.code, Mov_r64_rm64, B, address);
            put!(self.code, Shr_rm64_imm8, B, 32);
            put!(self.code, Imul_r32_rm32_imm32, low32(B), low32(B), (FOLD * PAGE_SIZE) as u32);
            put!(self.code, Add_r32_rm32, low32(B), low32(address));
            put!(self.code, Shr_rm32_imm8, low32(B), shift);
        } else if is_x86_feature_detected!("bmi1") {
            put!(self.code, VEX_Bextr_r64_rm64_r64, B, address, BUDGET);
        } else {
            put!(self.code, Mov_r64_rm64, B, address);
            put!(self.code, Shr_rm64_imm8, B, shift);
            put!(self.code, And_rm32_imm32, low32(B), self.layout.pages as u32 - 1);
        }
    }

    /// For an access at a fixed address in one page that allows it, the position of that among the fixed pages.
    fn fixed(&mut self, access: &Access) -> Option<u16> {
        let (address, len) = (access.address.offset as u64, u64::from(access.len));
        let is_plain = address % PAGE_SIZE + len <= PAGE_SIZE && (!access.is_aligned || address.is_multiple_of(len));
        let page = (access.address.is_fixed() && is_plain).then(|| page_floor(address))?;
        let fixed = FixedPage { page, writes: access.writes, is_linear: self.space.is_linear(page) };
        let pages = &mut self.emitted.fixed_pages;
        let position = pages.iter().position(|&known| known == fixed).unwrap_or(pages.len());
        if position == pages.len() {
            fixed.host_address(self.space)?;
            pages.push(fixed);
        }
        Some(position as u16)
    }

    fn known(&self, origin: Origin, bytes: &Range<i64>, writes: bool) -> Option<Addend> {
        self.state.checked.iter().find_map(|known| match known.quality {
            Quality::Accessible { writable, addend } if known.origin == origin && writable >= writes => {
                (covers(&known.bytes, bytes) && !bytes.is_empty()).then_some(addend)
            }
            _ => None,
        })
    }

    fn remember(&mut self, checked: Checked) {
        if self.state.checked.len() == MAX_CHECKED {
            self.state.checked.remove(0);
        }
        self.state.checked.push(checked);
    }

    fn ensure_alignment(&mut self, access: &Access, origin: Origin, bytes: &Range<i64>) {
        let len = i64::from(access.len);
        let implies = |known: &Checked| {
            matches!(known.quality, Quality::Aligned)
                && known.origin == origin
                && known.bytes.end.wrapping_sub(known.bytes.start) >= len
                && bytes.start.wrapping_sub(known.bytes.start) % len == 0
        };
        if !self.state.checked.iter().any(implies) {
            self.spill_flags();
            let register = self.address_in_register(access.address.with_offset(access.address.offset % len));
            put!(self.code, Test_rm8_imm8, low(register, 1), len as i32 - 1);
            self.hand_back_if(ConditionCode::ne);
            self.remember(Checked { origin, bytes: bytes.clone(), quality: Quality::Aligned });
        }
    }

    /// A range around `own` that holds other accesses of the node, and whether all of it is to be writable.
    fn neighbourhood(&self, origin: Origin, own: Range<i64>, writes: bool) -> (Range<i64>, bool) {
        let (mut read, mut written) = (own.clone(), writes.then(|| own.clone()));
        for other in self.upcoming.iter().rev().filter(|other| other.origin == origin) {
            let range = if other.writes { written.get_or_insert(other.bytes.clone()) } else { &mut read };
            let both = range.start.min(other.bytes.start)..range.end.max(other.bytes.end);
            if both.end - both.start <= MAX_SPAN {
                *range = both;
            }
        }
        // A guess takes the reads close to a write along.
        let slack = if self.emitted.guesses { REACH / 2 } else { 0 };
        match written {
            Some(written) if covers(&(written.start - slack..written.end + slack), &own) => {
                (written.start.min(own.start)..written.end.max(own.end), true)
            }
            _ => (read, false),
        }
    }
}

/// Widens a range of offsets from an address's registers to the [`REACH`] of the cheapest check.
fn guess(address: Address, bytes: Range<i64>, writable: bool) -> (Range<i64>, bool) {
    let likely = match address.base {
        Slot::RSP if bytes.start >= 0 => 0,
        Slot::RSP => -PUSHES,
        _ if address.is_in_stack() => 16 - REACH,
        _ => 0,
    };
    let start = if covers(&(likely..likely + REACH), &bytes) { likely } else { bytes.start };
    (start..bytes.end.max(start + REACH), writable || address.is_in_stack())
}
