//! The program break and mappings.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::stat::{fstat, makedev};
use smallvec::SmallVec;

use super::{Failure, Reply, done, require};
use crate::abi::linux::fs::{OpenFile, Status};
use crate::abi::linux::limits::SYSTEM_MEMORY;
use crate::abi::linux::loader::{LOWEST_ADDRESS, STACK_GUARD};
use crate::abi::linux::task::Task;
use crate::files::FileId;
use crate::mem::{
    AddressSpace, FULL_SPAN, Inheritance, PAGE_SIZE, Permissions, Purpose, Region, Sharing, Width, page_ceiling,
    page_floor,
};

/// x86-64's flag for a mapping in the first 2 GiB.
const MAP_32BIT: i32 = 0x40;

/// The whole pages of the `len` bytes from `start`, which must begin one.
pub fn pages(start: u64, len: u64) -> Result<Range<u64>, Errno> {
    require(start.is_multiple_of(PAGE_SIZE), Errno::EINVAL)?;
    Ok(start..start.checked_add(len).and_then(page_ceiling).ok_or(Errno::ENOMEM)?)
}

fn is_free(space: &AddressSpace, range: &Range<u64>) -> bool {
    range.start >= LOWEST_ADDRESS && range.end <= space.span() && space.regions_in(range.clone()).next().is_none()
}

/// The parts of `range` that are mapped, each with its purpose.
fn parts(space: &AddressSpace, range: &Range<u64>) -> SmallVec<[(Range<u64>, Purpose); 1]> {
    let clip = |region: &Region| {
        (region.range.start.max(range.start)..region.range.end.min(range.end), region.purpose.clone())
    };
    space.regions_in(range.clone()).map(clip).collect()
}

/// The card's memory is the CUDA driver's to map and unmap.
fn require_host_memory(space: &AddressSpace, range: &Range<u64>) -> Result<(), Errno> {
    require(space.regions_in(range.clone()).all(|region| region.purpose != Purpose::Device), Errno::EINVAL)
}

fn permissions(protection: i32) -> Permissions {
    let [read, write, execute] = [libc::PROT_READ, libc::PROT_WRITE, libc::PROT_EXEC].map(|bit| protection & bit != 0);
    Permissions::for_cpu(read, write, execute)
}

/// Returns the break as it is afterwards, which is how the call reports failure.
pub fn brk(task: &mut Task, end: u64) -> Reply {
    let (layout, space) = (&mut task.linux.images[task.space].layout, &mut task.spaces[task.space]);
    if (layout.heap.start..layout.stack.start - STACK_GUARD).contains(&end) {
        let [old, new] = [layout.heap.end, end].map(|end| end.next_multiple_of(PAGE_SIZE));
        let has_moved = match new.cmp(&old) {
            std::cmp::Ordering::Less => space.unmap(new..old).is_ok(),
            std::cmp::Ordering::Equal => true,
            std::cmp::Ordering::Greater => {
                is_free(space, &(old..new)) && space.map(old..new, Permissions::CPU_READ_WRITE, Purpose::Heap).is_ok()
            }
        };
        if has_moved {
            layout.heap.end = end;
        }
    }
    Ok(layout.heap.end)
}

/// i386's first `mmap`, which takes its arguments in memory.
pub fn old_mmap(task: &mut Task, arguments: u64) -> Reply {
    let [at, len, protection, flags, fd, offset] = task.words(arguments)?;
    mmap(task, at, len, protection as i32, flags as i32, (fd as i32, offset))
}

pub fn mmap(task: &mut Task, at: u64, len: u64, protection: i32, flags: i32, source: (i32, u64)) -> Reply {
    // A sanitizer gives up without asking for the addresses that it lacks.
    if task.image().layout.is_sanitized {
        explain_lack_of_addresses(task, FULL_SPAN - PAGE_SIZE);
    }
    task.retry_mapping(|task| map(task, at, len, protection, flags, source))
}

fn map(task: &mut Task, at: u64, len: u64, protection: i32, flags: i32, (fd, offset): (i32, u64)) -> Reply {
    let (is_shared, permissions) = (flags & libc::MAP_SHARED != 0, permissions(protection));
    require(len > 0 && flags & (libc::MAP_SHARED | libc::MAP_PRIVATE) != 0, Errno::EINVAL)?;
    require(offset.is_multiple_of(PAGE_SIZE), Errno::EINVAL)?;
    let file = (flags & libc::MAP_ANONYMOUS == 0).then(|| task.file(fd)).transpose()?;
    // A mapping of `/dev/zero` is anonymous too.
    let file = file.filter(|file| !file.status().is_ok_and(|status| status.special == makedev(1, 5)));
    let is_promised =
        file.is_none() && permissions.contains(Permissions::CPU_WRITE) && flags & libc::MAP_NORESERVE == 0;
    require(!is_promised || len <= SYSTEM_MEMORY, Errno::ENOMEM)?;
    let range = choose_range(task, at, len, flags).inspect_err(|_| {
        match flags & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) {
            0 if is_promised => explain_lack_of_room(task),
            0 => {}
            _ => explain_lack_of_addresses(task, at.saturating_add(len)),
        }
    })?;
    match file {
        Some(file) => map_file(task, &file, range.clone(), permissions, offset, flags)?,
        None if is_shared => {
            let (memory, identity) = shared_memory(range.end - range.start)?;
            task.memory().map_file(range.clone(), permissions, (&memory, "/dev/zero (deleted)"), 0, Sharing::Shared)?;
            task.linux.mapped_files.add(identity, Sharing::Shared);
            task.linux.add_memory_file(identity, range.end - range.start);
        }
        None => task.memory().map(range.clone(), permissions, Purpose::Anonymous)?,
    }
    task.image().policies.clear(range.clone());
    task.image().code_map.take_if(|_| permissions.contains(Permissions::CPU_EXECUTE));
    if permissions.contains(Permissions::CPU_READ) {
        task.accesses.write(range.start, len);
    }
    Ok(range.start)
}

/// A file of `len` zeros in the host's memory.
pub fn shared_memory(len: u64) -> Result<(File, FileId), Failure> {
    let file = File::from(memfd_create("shared", MFdFlags::MFD_CLOEXEC)?);
    file.set_len(len)?;
    let identity = Status::from(fstat(&file)?).identity();
    Ok((file, identity))
}

/// Tells the user when memory has run out that a native run would have had.
fn explain_lack_of_room(task: &mut Task) {
    let span = task.memory().span();
    if span < if task.width == Width::Bits32 { 1 << 32 } else { SYSTEM_MEMORY } {
        let size = span >> 20;
        task.warn_once(format!("the program has outgrown its {size} MiB of addresses; raise cpu.address_bits"));
    }
}

/// Tells the user when a mapping that ends at `end` is refused only because the space was configured smaller.
fn explain_lack_of_addresses(task: &mut Task, end: u64) {
    if task.width == Width::Bits64 && task.memory().span() < end && end < FULL_SPAN {
        task.warn_once("the program needs addresses that it does not have; set cpu.address_bits to 47".into());
    }
}

/// Where a new mapping goes, by the hint and the `MAP_*` flags.
pub fn choose_range(task: &mut Task, at: u64, len: u64, flags: i32) -> Result<Range<u64>, Errno> {
    let (layout, space) = (&task.linux.images[task.space].layout, &task.spaces[task.space]);
    if flags & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) != 0 {
        let range = pages(at, len)?;
        require(at >= LOWEST_ADDRESS, Errno::EPERM)?;
        space.validate(&range).map_err(|_| Errno::ENOMEM)?;
        require(flags & libc::MAP_FIXED_NOREPLACE == 0 || is_free(space, &range), Errno::EEXIST)?;
        require_host_memory(space, &range)?;
        return Ok(range);
    }
    let len = pages(0, len)?.end;
    let start = match pages(page_floor(at), len) {
        Ok(hint) if is_free(space, &hint) => Some(hint.start),
        _ if flags & MAP_32BIT != 0 => space.find_free(LOWEST_ADDRESS..1 << 31, len, PAGE_SIZE),
        _ => layout.place(space, len, 0),
    };
    pages(start.ok_or(Errno::ENOMEM)?, len)
}

fn map_file(
    task: &mut Task,
    file: &OpenFile,
    range: Range<u64>,
    permissions: Permissions,
    offset: u64,
    flags: i32,
) -> Result<(), Failure> {
    let (status, is_shared) = (file.status()?, flags & libc::MAP_SHARED != 0);
    require(!file.flags.get().contains(OFlag::O_PATH), Errno::EBADF)?;
    require(status.kind() == libc::S_IFREG, Errno::ENODEV)?;
    require(offset.checked_add(range.end - range.start).is_some_and(|end| end <= i64::MAX as u64), Errno::EOVERFLOW)?;
    let sharing = match file.access_mode() {
        OFlag::O_RDWR if is_shared => Sharing::Shared,
        OFlag::O_RDONLY if is_shared && !permissions.contains(Permissions::CPU_WRITE) => Sharing::ReadOnly,
        OFlag::O_RDWR | OFlag::O_RDONLY if !is_shared => Sharing::Private,
        _ => return Err(Errno::EACCES.into()),
    };
    // A backtrace reads the code of private mappings from the host's path.
    let path = if is_shared { task.namespace().path_of(file) } else { file.path() };
    let (path, start, space) = (path?, range.start, &mut task.spaces[task.space]);
    let source = (file.host_file()?, &*path.to_string_lossy());
    // The dynamic loader passes this flag, which once kept a library from being written while it was in use.
    if sharing == Sharing::Private && (flags & libc::MAP_DENYWRITE != 0 || !can_link(source.0)) {
        space.load_file(
            range,
            permissions,
            source,
            offset,
            &mut task.linux.mapped_files.copies_for(status.identity()),
        )?;
    } else {
        space.map_file(range, permissions, source, offset, sharing)?;
    }
    task.linux.mapped_files.add(status.identity(), sharing);
    if flags & libc::MAP_DENYWRITE != 0
        && let Err(reason) =
            task.linux.images[task.space].layout.library_mapped(space, (source.0, &path), offset, start)
    {
        task.warn_once(format!("{}: {reason}", path.display()));
    }
    Ok(())
}

/// A file that the host maps keeps a host descriptor open, and enough must remain for the guests' own files.
fn can_link(file: &File) -> bool {
    let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft);
    (file.as_raw_fd() as u64) < limit / 2
}

pub fn munmap(task: &mut Task, at: u64, len: u64) -> Reply {
    require(len > 0, Errno::EINVAL)?;
    let range = pages(at, len).map_err(|_| Errno::EINVAL)?;
    let parts = parts(task.memory(), &range);
    require(parts.iter().all(|(_, purpose)| *purpose != Purpose::Device), Errno::EINVAL)?;
    for (part, _) in parts.into_iter().filter(|(_, purpose)| *purpose != Purpose::Window) {
        task.memory().unmap(part)?;
    }
    task.image().layout.redirects.forget(&range);
    Ok(0)
}

pub fn mprotect(task: &mut Task, at: u64, len: u64, protection: i32) -> Reply {
    let (mut range, permissions) = (pages(at, len)?, permissions(protection));
    if protection & libc::PROT_GROWSDOWN != 0 {
        range.start = task.memory().region_at(at).ok_or(Errno::ENOMEM)?.range.start;
    }
    check_mapped(task, at, len)?;
    require_host_memory(task.memory(), &range)?;
    task.image().code_map.take_if(|_| permissions.contains(Permissions::CPU_EXECUTE));
    for (part, purpose) in parts(task.memory(), &range) {
        if let Purpose::File(view) = &purpose {
            require(view.sharing != Sharing::ReadOnly || !permissions.contains(Permissions::CPU_WRITE), Errno::EACCES)?;
            task.memory().protect_file(part, permissions)?;
        } else {
            task.memory().protect(part, Permissions::CPU_ALL, permissions)?;
        }
    }
    Ok(0)
}

pub fn mremap(task: &mut Task, at: u64, len: u64, new_len: u64, flags: i32, to: u64) -> Reply {
    let (may_move, is_fixed) = (flags & libc::MREMAP_MAYMOVE != 0, flags & libc::MREMAP_FIXED != 0);
    require(flags & !(libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) == 0 && (may_move || !is_fixed), Errno::EINVAL)?;
    require(len > 0 && new_len > 0, Errno::EINVAL)?;
    let (mut old, in_place) = (pages(at, len)?, pages(at, new_len)?);
    let region = task.memory().region_at(at).filter(|region| old.end.min(in_place.end) <= region.range.end);
    match region.map(|region| &region.purpose) {
        None | Some(Purpose::Device | Purpose::Window) => return Err(Errno::EFAULT.into()),
        Some(Purpose::File(view)) if !view.is_linked() && in_place.end > old.end => {
            return Err(task.unsupported("growing the mapping of a program or a library", Errno::ENOMEM));
        }
        Some(Purpose::Anonymous) => require(new_len <= SYSTEM_MEMORY.max(len), Errno::ENOMEM)?,
        Some(_) => {}
    }
    if in_place.end < old.end {
        munmap(task, in_place.end, old.end - in_place.end)?;
        old.end = in_place.end;
    }
    let new_len = in_place.end - at;
    let target = if is_fixed {
        let target = choose_range(task, to, new_len, libc::MAP_FIXED)?;
        require(target.end <= old.start || old.end <= target.start, Errno::EINVAL)?;
        target
    } else if in_place == old {
        return Ok(at);
    } else if is_free(task.memory(), &(old.end..in_place.end)) {
        task.memory().extend(old.end..in_place.end)?;
        return Ok(at);
    } else {
        // A mapping that has grown is likely to grow again, so room is left after it where possible.
        let (layout, space) = (&task.linux.images[task.space].layout, &task.spaces[task.space]);
        let start = layout.place(space, new_len, new_len).or_else(|| layout.place(space, new_len, 0));
        pages(start.filter(|_| may_move).ok_or(Errno::ENOMEM)?, new_len)?
    };
    task.memory().relocate(old, target.clone())?;
    Ok(target.start)
}

/// Advice that changes nothing that a program sees is ignored.
pub fn madvise(task: &mut Task, at: u64, len: u64, advice: i32) -> Reply {
    const LAST_HINT: i32 = libc::MADV_DONTNEED_LOCKED + 1;
    require(matches!(advice, 0..=libc::MADV_DONTNEED | libc::MADV_FREE..=LAST_HINT), Errno::EINVAL)?;
    check_mapped(task, at, len)?;
    for (part, purpose) in parts(task.memory(), &pages(at, len)?) {
        let sharing = purpose.linked_file().map(|view| view.sharing);
        match (advice, &purpose) {
            (_, Purpose::Device | Purpose::Window | Purpose::Kernel(_)) => {}
            (libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED, _) if sharing == Some(Sharing::Private) => {
                task.memory().revert_to_file(part)?;
            }
            (libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED, Purpose::File(_)) => {}
            (libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED, _) => task.memory().discard(part)?,
            (libc::MADV_REMOVE, _) if sharing == Some(Sharing::Shared) => {
                let file = task.memory().punch_hole(part)?;
                task.note_write(file);
            }
            (libc::MADV_REMOVE, Purpose::File(_)) => return Err(Errno::EACCES.into()),
            (libc::MADV_REMOVE, _) | (libc::MADV_WIPEONFORK, Purpose::File(_)) => return Err(Errno::EINVAL.into()),
            (libc::MADV_WIPEONFORK, _) => task.memory().set_inheritance(part, Inheritance::Zeros),
            (libc::MADV_DONTFORK, _) => task.memory().set_inheritance(part, Inheritance::Nothing),
            (libc::MADV_KEEPONFORK | libc::MADV_DOFORK, _) => task.memory().set_inheritance(part, Inheritance::Copy),
            _ => {}
        }
    }
    Ok(0)
}

pub fn msync(task: &mut Task, at: u64, len: u64, flags: i32) -> Reply {
    check_mapped(task, at, len)?;
    if flags & libc::MS_SYNC == 0 { Ok(0) } else { done(task.memory().flush_files(pages(at, len)?)) }
}

/// Reports every page as resident, since the real answer would differ from run to run.
pub fn mincore(task: &mut Task, at: u64, len: u64, result: u64) -> Reply {
    check_mapped(task, at, len)?;
    task.memory().bytes_mut(result, len.div_ceil(PAGE_SIZE), Permissions::CPU_WRITE)?.fill(1);
    task.accesses.write(result, len.div_ceil(PAGE_SIZE));
    Ok(0)
}

pub fn check_mapped(task: &mut Task, at: u64, len: u64) -> Reply {
    let range = pages(at, len)?;
    done(require(task.memory().is_mapped(range), Errno::ENOMEM))
}
