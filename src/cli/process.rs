//! The simulator's own process, which must end with a message and a status even when the host's limits stop it.

#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::Arc;

use nix::sys::signal::Signal;
use signal_hook::low_level;

use super::Heap;
use crate::machine::out_of_memory;
use crate::mem::Allowance;

/// Installs signal handlers: a fatal failure exits with a message and `status`, and any other becomes an I/O error.
pub fn prepare(status: u8, heap: Option<&'static Heap>) -> io::Result<()> {
    // With a handler, a write past `ulimit -f` fails as on a full disk.
    signal_hook::flag::register(Signal::SIGXFSZ as i32, Arc::default())?;
    // Rust aborts when it gets no memory.
    let no_memory = match Allowance::now() {
        Some(_) => {
            share_one_heap();
            out_of_memory()
        }
        None => "the simulator has aborted, as it does when it runs out of memory".into(),
    };
    exit_on(Signal::SIGABRT, &no_memory, status, heap)?;
    exit_on(Signal::SIGBUS, "a file that the program has mapped was cut short, or its disk is full", status, None)
}

/// Whether the simulator's parent has it ignore `signal`, as `nohup` does.
pub fn ignores(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::uninit();
    // SAFETY: with no new action the call only fills in the old one, which is read only if it did.
    unsafe {
        libc::sigaction(signal as i32, std::ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Changes this process's environment, for the tools that it starts. It must not have started a thread yet.
pub fn set_variables<'a>(variables: impl IntoIterator<Item = (&'a str, &'a Path)>) {
    for (name, value) in variables {
        // SAFETY: no other thread is there to read the environment.
        unsafe { std::env::set_var(name, value) };
    }
}

/// Makes each alarm come again a second later, for a wait that began just after it, or that it only woke.
pub fn repeat_alarms() -> io::Result<()> {
    // SAFETY: a signal handler may call `alarm`.
    unsafe { low_level::register(Signal::SIGALRM as i32, || _ = nix::unistd::alarm::set(1)) }.map(drop)
}

fn exit_on(signal: Signal, cause: &str, status: u8, heap: Option<&'static Heap>) -> io::Result<()> {
    let (line, stderr) = (format!("m2s-rs: error: {cause}\n"), io::stderr());
    let handler = move || {
        let _ = nix::unistd::write(&stderr, line.as_bytes());
        if let Some(report) = heap.and_then(Heap::rescue) {
            let _ = nix::unistd::write(&stderr, report.as_bytes());
        }
        low_level::exit(status.into())
    };
    // SAFETY: a signal handler may call `write` and `_exit`. Only the rescue allocates, and it runs only once the
    // allocator has returned a refusal, on which Rust calls `abort` from outside `malloc`. The handler never returns.
    unsafe { low_level::register(signal as i32, handler) }.map(drop)
}

/// glibc would reserve 64 MiB of addresses for the heap of each thread.
fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes only numbers, and locks the heap while it changes the setting.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
