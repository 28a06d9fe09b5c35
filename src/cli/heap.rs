//! An allocator that keeps some memory back, so that a run which uses up the rest can still save its results.
//!
//! When an allocation first fails, it frees one reserve, so that the run can stop normally. If that is not enough, Rust
//! aborts, and the SIGABRT handler frees a second reserve to save what it can.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::hint::black_box;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicUsize};
use std::time::Duration;

use nix::unistd::gettid;

use crate::mem::{Allowance, HUGE_PAGE};

/// The first reserve is the address space that is free as a run starts, divided by this, up to a limit.
const RESERVE_DIVISOR: u64 = 8;
const MOST_RESERVE_BYTES: u64 = 128 << 20;
/// Statistics are written as a stream, which needs little.
const RESCUE_BYTES: usize = 2 << 20;
const HUGE_BYTES: usize = 16 << 20;

/// Saves what can be saved of a run, and gives what the user should be told.
pub(super) type Rescue = Box<dyn FnOnce() -> String + Send>;

/// The system's allocator, with reserves for the end of a run. Without it, running out of memory loses the statistics.
///
/// ```no_run
/// #[global_allocator]
/// static HEAP: m2s_rs::Heap = m2s_rs::Heap::new();
///
/// fn main() -> std::process::ExitCode {
///     m2s_rs::CommandLine::default().heap(&HEAP).run()
/// }
/// ```
#[derive(Default)]
pub struct Heap {
    for_stopping: Reserve,
    for_rescue: Reserve,
    /// Whether the first reserve has been drawn on.
    has_run_out: AtomicBool,
    /// Whether a request has failed for good.
    has_refused: AtomicBool,
    rescue: Mutex<Option<Rescue>>,
    /// The thread that is running the rescue, or 0.
    rescuer: AtomicI32,
}

/// A mapping that is never touched: it counts against `ulimit -v` and `ulimit -d`, but takes no real memory.
#[derive(Default)]
struct Reserve {
    start: AtomicPtr<c_void>,
    bytes: AtomicUsize,
}

impl Reserve {
    const fn new() -> Self {
        Self { start: AtomicPtr::new(null_mut()), bytes: AtomicUsize::new(0) }
    }

    /// Only the first call counts, so the mapping's size never changes.
    fn hold(&self, bytes: usize) {
        if bytes == 0 || self.bytes.compare_exchange(0, bytes, SeqCst, SeqCst).is_err() {
            return;
        }
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping, at an address of the kernel's choice, overlaps nothing.
        let start = unsafe { libc::mmap(null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start != libc::MAP_FAILED {
            self.start.store(start, SeqCst);
        }
    }

    fn release(&self) {
        let start = self.start.swap(null_mut(), SeqCst);
        if !start.is_null() {
            // SAFETY: `hold` mapped just these bytes, nothing points into them, and the swap lets one thread in.
            unsafe { libc::munmap(start, self.bytes.load(SeqCst)) };
        }
    }
}

impl Heap {
    /// A heap that holds nothing back until a run starts.
    pub const fn new() -> Self {
        Self {
            for_stopping: Reserve::new(),
            for_rescue: Reserve::new(),
            has_run_out: AtomicBool::new(false),
            has_refused: AtomicBool::new(false),
            rescue: Mutex::new(None),
            rescuer: AtomicI32::new(0),
        }
    }

    /// Sets the reserves aside.
    pub(super) fn hold_back(&self) {
        self.for_rescue.hold(RESCUE_BYTES);
        self.for_stopping.hold((Allowance::left() / RESERVE_DIVISOR).min(MOST_RESERVE_BYTES) as usize);
    }

    /// Asks for the next few megabytes in huge pages. Otherwise faults on fresh pages take a tenth of a short run.
    pub(super) fn prefer_huge_pages(&self) {
        if Allowance::now().is_some() {
            return;
        }
        // Once glibc has freed a large block, it takes smaller ones from its heap, and leaves their room there afterwards.
        drop(black_box(Vec::<u8>::with_capacity(HUGE_BYTES + HUGE_PAGE)));
        let mut block = Vec::<u8>::with_capacity(HUGE_BYTES);
        let start = block.as_mut_ptr().map_addr(|start| start.next_multiple_of(HUGE_PAGE));
        // SAFETY: the range lies in the block, and this advice changes no contents.
        unsafe { libc::madvise(start.cast(), HUGE_BYTES - HUGE_PAGE, libc::MADV_HUGEPAGE) };
        // What lies before the first huge page stays taken, and untouched.
        block.shrink_to(start.addr() - block.as_ptr().addr());
        std::mem::forget(block);
    }

    /// Says what to do if the process must abort for want of memory.
    pub(super) fn on_abort(&self, rescue: Rescue) {
        _ = self.rescue.lock().map(|mut slot| *slot = Some(rescue));
    }

    /// Gives the reserves back, once the run is over.
    pub(super) fn release(&self) {
        _ = self.rescue.lock().map(|mut slot| *slot = None);
        self.for_stopping.release();
        self.for_rescue.release();
    }

    /// Whether the first reserve has been freed, so that the run must stop.
    pub(super) fn has_run_out(&self) -> bool {
        self.has_run_out.load(Relaxed)
    }

    /// Runs the rescue, if the process is aborting after a refusal. It does not return on a second thread.
    pub(super) fn rescue(&self) -> Option<String> {
        if !self.has_refused.load(SeqCst) {
            return None;
        }
        if self.rescuer.compare_exchange(0, gettid().as_raw(), SeqCst, SeqCst).is_err() {
            self.leave_memory_to_rescuer();
            return None;
        }
        let rescue = self.rescue.try_lock().ok()?.take()?;
        self.for_stopping.release();
        self.for_rescue.release();
        Some(rescue())
    }

    /// Blocks every thread but the rescuer for ever. The process exits when the rescue is done.
    #[cold]
    fn leave_memory_to_rescuer(&self) {
        while self.rescuer.load(SeqCst) != gettid().as_raw() {
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// Makes an allocation that needs `bytes` more than are in use.
    #[inline]
    fn attempt(&self, bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
        if self.rescuer.load(Relaxed) != 0 {
            self.leave_memory_to_rescuer();
        }
        let memory = allocate();
        if memory.is_null() { self.retry(bytes, &allocate) } else { memory }
    }

    #[cold]
    fn retry(&self, bytes: usize, allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
        // A request larger than the reserve just fails, since its caller may handle that.
        if bytes <= self.for_stopping.bytes.load(SeqCst) {
            self.has_run_out.store(true, Relaxed);
            self.for_stopping.release();
            // Another thread may be part of the way through releasing it.
            for _ in 0..100 {
                match allocate() {
                    memory if memory.is_null() => std::thread::yield_now(),
                    memory => return memory,
                }
            }
        }
        self.has_refused.store(true, SeqCst);
        null_mut()
    }
}

// SAFETY: each method passes its arguments to `System`, and does so again only after a failure, which changes nothing.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract, which is the same.
        self.attempt(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.attempt(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above; `memory` came from `System`, and stays valid when the call fails.
        self.attempt(size.saturating_sub(layout.size()), || unsafe { System.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: `memory` came from `System`, with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}
