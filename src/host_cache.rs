//! Hints to the caches of the host that runs the simulator. They change its speed and nothing that is simulated.

#![allow(unsafe_code)]

/// The bytes in a line of the host's caches.
pub const HOST_LINE: usize = 64;

/// The bytes in a huge page of the host.
pub const HUGE_PAGE: usize = 2 << 20;

/// Asks the host to start loading the line of its cache at `address`, whether or not there is any memory there.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it is only a hint, which never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The same for all of `place`.
#[inline(always)]
pub fn prefetch_all<T: ?Sized>(place: &T) {
    let start = std::ptr::from_ref(place).addr();
    for line in 0..size_of_val(place).div_ceil(HOST_LINE) {
        prefetch(start + line * HOST_LINE);
    }
}

/// Makes room for `more` items, in huge pages if the vector is large. They fault once for 512 small ones.
#[inline]
pub fn reserve_in_huge_pages<T>(items: &mut Vec<T>, more: usize) {
    if items.capacity() - items.len() < more {
        items.reserve(more);
        prefer_huge_pages(items.as_ptr().addr(), items.capacity() * size_of::<T>());
    }
}

#[cold]
fn prefer_huge_pages(address: usize, bytes: usize) {
    if bytes >= 2 * HUGE_PAGE {
        // SAFETY: the first call has no preconditions, and the advice changes no byte.
        unsafe {
            let before = address % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(std::ptr::without_provenance_mut(address - before), before + bytes, libc::MADV_HUGEPAGE);
        }
    }
}
