//! Runs compiled code. This folder has the compiler's only `unsafe`.
//!
//! It trusts the rest of the compiler to make code that stays within what [`Processor::run`] lends it: the frame, the
//! waiting warps, the rows that the program's layout names, and the windows, which the code tests before each access.

#![allow(unsafe_code)]

mod frame;
mod routines;
mod straight;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use frame::HostWindow;
pub use frame::{
    Frame, LEFT, NOTES, Routine, SEAT_TOKENS, SPILL_SLOTS, Seat, SeatToken, WindowSlot, homes, token_code,
};
use memmap2::{Mmap, MmapOptions};

use super::host::{MachineCode, Unit};
use super::version::VersionId;
use crate::gpu::kepler::exec::{Access, GlobalMemory, Grid, Program};
use crate::gpu::kepler::state::{Block, Dim3, Flow, Pc, Placement, Warp, WarpMask, each_lane, first_lane};
use crate::mem::{AddressSpace, Epoch, NEAR_REACH};

/// How far the window of a gather reaches beyond the access that asked for it. Its offsets are signed.
const WIDE_REACH: u64 = 1000 << 20;
/// The addresses of a constant bank wrap here.
const BANK_BYTES: usize = 1 << 16;

/// Where the code of each version starts, for one program and one shape of block. Code is never freed before the table
/// is, because another thread may be running it.
pub struct CodeTable {
    entries: Box<[AtomicUsize]>,
    code: Mutex<Vec<Mmap>>,
    program: Arc<Program>,
    block: Dim3,
    unit: Unit,
    /// Whether its entries are [`Run`]s, which are called, rather than code for rounds, which is jumped to.
    is_straight: bool,
}

impl CodeTable {
    pub fn new(grid: &Grid, unit: Unit, versions: usize, is_straight: bool) -> Self {
        assert!(
            Unit::of(grid.card.simd) == Some(unit) && versions >= VersionId::plain(grid.program().len(), false).index()
        );
        let entries = (0..versions).map(|_| AtomicUsize::new(routines::address(Routine::Cold as usize))).collect();
        let (program, block) = (Arc::clone(grid.program()), grid.launch.block);
        Self { entries, code: Mutex::default(), program, block, unit, is_straight }
    }

    #[inline]
    pub fn suits(&self, grid: &Grid) -> bool {
        Arc::ptr_eq(&self.program, grid.program()) && self.block == grid.launch.block
    }

    #[inline]
    pub fn has(&self, id: VersionId) -> bool {
        self.entries[id.index()].load(Ordering::Acquire) != routines::address(Routine::Cold as usize)
    }

    /// Each piece of code gets pages of its own, so that none is ever writable while it can run.
    ///
    /// `length` is the number of instructions in a straight run, and 0 for other code.
    pub fn install(&self, id: VersionId, code: &MachineCode, length: u8) -> io::Result<()> {
        let mut pages = MmapOptions::new().len(code.bytes().len()).populate().map_anon()?;
        pages.copy_from_slice(code.bytes());
        let pages = pages.make_exec()?;
        let entry = pages[code.entry()..].as_ptr().expose_provenance();
        self.code.lock().unwrap_or_else(PoisonError::into_inner).push(pages);
        self.entries[id.index()].store(straight::entry(entry, length), Ordering::Release);
        Ok(())
    }
}

/// All that compiled code may read and change.
pub struct Scene<'a> {
    pub block: &'a mut Block,
    pub grid: &'a Grid,
    pub space: &'a mut AddressSpace,
    pub access: &'a mut Access,
    /// For each `Pc` and one more: the warps and the idle lanes of the runs that began there, less those that ended.
    pub changes: &'a mut [[u64; 2]],
}

/// A block whose whole run was one call of compiled code.
pub struct Ended<'a> {
    pub block: &'a Block,
    pub warp_instructions: u64,
    /// The sum over those of the lanes that were inactive.
    pub idle_lanes: u64,
    pub space: &'a AddressSpace,
}

/// The block of the same grid that starts in its place.
pub struct Successor {
    pub number: u64,
    pub placement: Placement<'static>,
    pub cycle: u64,
}

/// Counts a block that has ended and names the next, or else does neither. Going back to the engine between two short
/// blocks would take longer than they do.
pub type Successors<'a> = dyn FnMut(Ended) -> Option<Successor> + 'a;

/// What one host thread needs to run compiled code.
pub struct Processor {
    pub frame: Box<Frame>,
    /// The windows hold for this epoch, and those on constant banks only for this program.
    epoch: Epoch,
    program: Option<Arc<Program>>,
}

/// What the functions that compiled code calls work on.
struct Visit<'a, 'b> {
    scene: &'a mut Scene<'b>,
    epoch: &'a mut Epoch,
}

impl Processor {
    pub fn new() -> Self {
        let mut frame = bytemuck::zeroed_box::<Frame>();
        frame.routines = std::array::from_fn(routines::address);
        (frame.execute, frame.refill) = (execute as *const () as usize, refill as *const () as usize);
        Self { frame, epoch: Epoch::default(), program: None }
    }

    /// Runs the frame's waiting warps from the versions in their seats, until one has no code or the rounds end. If the
    /// block has `successors`, all its warps must be at their start.
    #[inline]
    pub fn run(&mut self, table: &CodeTable, scene: &mut Scene, mut successors: Option<&mut Successors>) {
        let (frame, grid, program) = (&mut *self.frame, scene.grid, scene.grid.program());
        assert!(table.suits(grid) && !table.is_straight && scene.changes.len() > program.len());
        assert!(frame.waiting != 0 && (frame.whole == 0 || frame.whole == frame.waiting));
        frame.keep_windows_valid(&mut self.epoch, scene.space);
        if !self.program.as_ref().is_some_and(|known| Arc::ptr_eq(known, program)) {
            self.program = Some(Arc::clone(program));
            frame.windows[..=WindowSlot::Bank(u8::MAX).index()].fill(HostWindow::default());
        }
        for index in each_lane(frame.waiting) {
            let (seat, warp) = (&mut frame.seats[index], &mut scene.block.warps[index]);
            assert!(grid.fits(warp) && (seat.version as usize) < table.entries.len());
            assert!(seat.depth as usize <= size_of_val(&seat.tokens));
            seat.thread_ids = grid.thread_ids[index].as_ptr().expose_provenance();
            seat.point_to(warp);
        }
        frame.windows[WindowSlot::Bank(0).index()] = HostWindow::on_bank(grid.bank(0, scene.space).contents());
        frame.is_avx512 = (table.unit == Unit::Avx512).into();
        frame.entries = table.entries.as_ptr().expose_provenance();
        frame.changes = scene.changes.as_mut_ptr().expose_provenance();
        frame.uniforms = grid.uniform_rows().as_ptr().expose_provenance();
        let all = frame.waiting;
        loop {
            let shared = &mut *scene.block.state.shared.bytes;
            frame.windows[WindowSlot::Shared.index()] = HostWindow::on(shared.as_mut_ptr(), shared.len());
            let mut visit = Visit { scene, epoch: &mut self.epoch };
            frame.scene = (&raw mut visit).expose_provenance();
            // SAFETY: all the addresses have been taken from what is borrowed for this call, and checked against the
            // program that the table's code was made for. The table's unit is one that this host has.
            unsafe { routines::routines(frame) }
            let (Scene { block, space, .. }, true) = (&mut *scene, frame.exited == all) else { return };
            let ended = Ended { block, warp_instructions: frame.executed, idle_lanes: frame.idle_lanes, space };
            let Some(Successor { number, placement, cycle }) = successors.as_mut().and_then(|next| next(ended)) else {
                return;
            };
            block.start_afresh(
                grid,
                number,
                placement,
                #[inline(always)]
                |warp| {
                    let seat = &mut frame.seats[warp.index];
                    (warp.cycle, seat.version, seat.depth) = (cycle, VersionId::of(warp).0, 0);
                    seat.point_to(warp);
                },
            );
            frame.begin(block, all, frame.turn);
        }
    }
}

impl Frame {
    /// Makes it ready for the `waiting` warps of `block`, of which the first has so many instructions `left` of its turn.
    #[inline]
    pub fn begin(&mut self, block: &Block, waiting: WarpMask, left: i64) {
        self.whole = if block.state.barriers.would_open_for(waiting) { waiting } else { 0 };
        (self.waiting, self.left, self.block_id) = (waiting, left, block.position().into());
        (self.arrived, self.exited, self.polled, self.guard, self.executed, self.idle_lanes) = (0, 0, 0, 0, 0, 0);
    }

    #[inline]
    fn keep_windows_valid(&mut self, epoch: &mut Epoch, space: &AddressSpace) {
        if !epoch.is(space.epoch()) {
            *epoch = space.epoch().clone();
            self.forget_windows();
        }
    }

    /// Empties those that are filled when an access misses them.
    pub fn forget_windows(&mut self) {
        self.windows[WindowSlot::Bank(1).index()..].fill(HostWindow::default());
    }
}

impl Seat {
    #[inline]
    fn point_to(&mut self, warp: &mut Warp) {
        let local = warp.local.rows_mut();
        (self.local, self.local_rows) = (local.as_mut_ptr().expose_provenance(), local.len() as u32);
        self.rows = warp.rows.as_mut_ptr().expose_provenance();
        self.warp = std::ptr::from_mut(warp).expose_provenance();
    }
}

impl HostWindow {
    #[inline]
    fn on(bytes: *const u8, len: usize) -> Self {
        Self { start: 0, len: len as u64, host_offset: bytes.expose_provenance() as u64 }
    }

    /// It holds whole values of any size, so a gather need only test where each begins.
    #[inline]
    fn on_bank(bytes: &[u8]) -> Self {
        Self::on(bytes.as_ptr(), bytes.len().min(BANK_BYTES) / 16 * 16)
    }
}

/// # Safety
///
/// Only compiled code may call this, with its frame, while `Processor::run` waits for it.
unsafe fn visit_of<'a>(frame: &Frame) -> &'a mut Visit<'a, 'a> {
    // SAFETY: `run` has put the address there, and uses neither the visit nor what that borrows meanwhile.
    unsafe { &mut *std::ptr::with_exposed_provenance_mut(frame.scene) }
}

/// Runs the handler of the instruction at `pc` on the warp whose turn it is, and tells whether that faulted.
unsafe extern "C" fn execute(frame: &mut Frame, pc: Pc) -> bool {
    // SAFETY: only compiled code has this function's address.
    let Visit { scene, epoch } = unsafe { visit_of(frame) };
    let warp = first_lane(frame.waiting);
    let mut context = scene.block.context(warp, scene.grid, GlobalMemory::Direct(scene.space), scene.access);
    let flow = scene.grid.program().ops[pc].run_without_sync(&mut context);
    frame.seats[warp].point_to(context.warp);
    frame.keep_windows_valid(epoch, scene.space);
    flow == Flow::Fault
}

/// Looks for a window that holds `bytes` at `address`, and tells whether the slot now has one.
unsafe extern "C" fn refill(frame: &mut Frame, slot: u16, address: u64, bytes: u32) -> bool {
    // SAFETY: only the routine has this function's address.
    let Visit { scene: Scene { grid, space, .. }, epoch } = unsafe { visit_of(frame) };
    let (slot, Some(end)) = (WindowSlot::from_code(slot), address.checked_add(bytes.into())) else { return false };
    let window = match slot {
        WindowSlot::Shared => return false,
        WindowSlot::Bank(bank) => HostWindow::on_bank(grid.bank(bank.into(), space).contents()),
        WindowSlot::Global { writes, is_wide, .. } => {
            let Some(found) = space.window(address..end, writes, if is_wide { WIDE_REACH } else { NEAR_REACH }) else {
                return false;
            };
            let (start, len) = (found.addresses.start, found.addresses.end - found.addresses.start);
            HostWindow { start, len, host_offset: found.host_offset }
        }
    };
    frame.keep_windows_valid(epoch, space);
    frame.windows[slot.index()] = window;
    window.start <= address && end <= window.start + window.len
}
