//! Code that is kept for other processes and later runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::state::*;
use crate::mem::{FileCopies, PAGE_SIZE, Permissions, Purpose, Width};
use crate::x86::blocks::Blocks;
use crate::x86::jit::{Jit, Options, Paging};
use crate::x86::{CodeCache, Engine, Fault, Gpr, Level, Ran, Stop};

const CALLS: u32 = 150;
const TURNS: u32 = 10;

/// A loop that adds up at `DATA` what a function in the next page returns.
fn program(answer: u8) -> File {
    let mut code = Vec::new();
    for _ in 0..CALLS {
        let distance = PAGE_SIZE as u32 - (code.len() as u32 + 5);
        code.extend([&[0xe8], &distance.to_le_bytes()[..]].concat()); // call function
        code.extend([&[0x01, 0x04, 0x25], &(DATA as u32).to_le_bytes()[..]].concat()); // add [DATA], eax
        code.extend([0xd9, 0xe8, 0xdd, 0xd8]); // fld1; fstp st0
    }
    let distance = -(code.len() as i32 + 8);
    code.extend([&[0xff, 0xc9, 0x0f, 0x85], &distance.to_le_bytes()[..]].concat()); // dec ecx; jnz top
    code.resize(PAGE_SIZE as usize, INT3);
    code.extend([0xb8, answer, 0, 0, 0, 0xc3]); // function: mov eax, answer; ret
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&code).unwrap();
    file
}

fn process(answer: u8, options: Options, cache: &CodeCache) -> Guest {
    let engine = Engine::with_options(Width::Bits64, Level::V3, Some(2), options).with_cache(cache.clone());
    let mut guest = Guest { engine, ..Guest::new(Width::Bits64, None) };
    let (pages, access) = (CODE..CODE + 2 * PAGE_SIZE, Permissions::CPU_READ | Permissions::CPU_EXECUTE);
    guest.space.load_file(pages, access, (&program(answer), "program"), 0, &mut FileCopies::default()).unwrap();
    guest.cpu.rip = CODE;
    guest.cpu.set(Gpr::Rsp, DATA + PAGE_SIZE);
    guest.cpu.set(Gpr::Rcx, TURNS.into());
    guest
}

fn assert_runs(answer: u8, options: Options, cache: &CodeCache) {
    let mut guest = process(answer, options, cache);
    let instructions = u64::from(TURNS * (6 * CALLS + 2) + 1);
    assert_eq!(guest.run(100_000), Ran { instructions, stop: Stop::Breakpoint });
    assert_eq!(guest.space.load(DATA, Permissions::CPU_READ), Ok(TURNS * CALLS * u32::from(answer)));
}

/// Whether the cache has code that a process would use.
fn serves(mut guest: Guest, options: Options, cache: &CodeCache) -> bool {
    let mut jit = Jit::new(&guest.cpu, &mut guest.space, options, Some(cache.clone())).unwrap();
    let mut blocks = Blocks::new(Width::Bits64, Level::V3);
    (CODE..CODE + PAGE_SIZE).any(|address| jit.reuse(&mut blocks, &mut guest.space, address))
}

/// Runs the program with a cache in `folder`, and returns the cache of the next run.
fn after_a_run(options: Options, folder: &Path) -> CodeCache {
    let cache = CodeCache::in_folder(folder.into());
    assert_runs(3, options, &cache);
    cache.save();
    CodeCache::in_folder(folder.into())
}

#[test]
fn a_later_run_uses_the_code_unless_a_page_that_it_was_made_from_has_changed() {
    for options in ways_to_compile() {
        let folder = tempfile::tempdir().unwrap();
        let cache = after_a_run(options, folder.path());
        assert!(serves(process(3, options, &cache), options, &cache), "{options:?}");
        assert_runs(3, options, &cache);
        assert!(!serves(process(4, options, &cache), options, &cache), "{options:?}");
        assert_runs(4, options, &cache);
        assert!(serves(process(4, options, &cache), options, &cache), "{options:?}");
    }
}

#[test]
fn code_that_was_compiled_in_another_way_is_not_used() {
    for options in compilers() {
        let (cache, folded) = (CodeCache::default(), Options { paging: Paging::Folded, ..options });
        assert_runs(3, options, &cache);
        assert!(!serves(process(3, folded, &cache), folded, &cache));
    }
}

#[test]
fn kept_code_faults_where_its_data_is_no_longer_writable() {
    for options in compilers() {
        let cache = CodeCache::default();
        assert_runs(3, options, &cache);
        let mut guest = process(3, options, &cache);
        guest.run(u64::from(TURNS * CALLS * 3));
        guest.space.map(2 * DATA..2 * DATA + PAGE_SIZE, Permissions::CPU_READ_WRITE, Purpose::Anonymous).unwrap();
        guest.space.protect(DATA..DATA + PAGE_SIZE, Permissions::CPU_WRITE, Permissions::empty()).unwrap();
        guest.cpu.rip = CODE;
        guest.cpu.set(Gpr::Rsp, 2 * DATA + PAGE_SIZE);
        assert!(matches!(guest.run(1000), Ran { instructions: 3, stop: Stop::Fault(Fault::Page(_)) }));
    }
}

#[test]
fn a_damaged_file_is_ignored_and_replaced() {
    let (folder, options) = (tempfile::tempdir().unwrap(), Options::default());
    after_a_run(options, folder.path());
    let path = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&path).unwrap();
    for offset in (0..whole.len() - 64).step_by(whole.len() / 8).chain((whole.len() - 40..whole.len()).step_by(3)) {
        let mut changed = whole.clone();
        changed[offset] ^= 0x10;
        for damaged in [&changed[..], &whole[..offset]] {
            fs::write(&path, damaged).unwrap();
            let cache = CodeCache::in_folder(folder.path().into());
            assert!(!serves(process(3, options, &cache), options, &cache), "at {offset} of {}", whole.len());
        }
    }
    let cache = after_a_run(options, folder.path());
    assert!(serves(process(3, options, &cache), options, &cache));
}
