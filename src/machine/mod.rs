//! The whole simulated computer: it owns all state, and keeps CPU and GPU on one clock.
//!
//! Time advances with the CPU. After each quantum, and so before each CUDA call, the GPU catches up with the
//! CPU. When every thread waits, the GPU runs ahead to the next event that wakes one.

mod copies;
mod ending;
mod results;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::time::Instant;

pub use ending::{Ending, Interruption, Limit, SIMULATOR_ERROR, STATUS_LIMIT, STATUS_SIGNAL, out_of_memory};
pub use results::{PartialResults, Results};

use crate::abi::cuda::{self, Cuda, PtxCompiler};
use crate::abi::linux::{self, Budget, DeviceCall, Idle, LONG_TURN, Linux, Outcome, Program, SpawnError, ThreadId};
use crate::clock::SimTime;
use crate::config::Config;
use crate::cpu::TimedCpu;
use crate::files::Outputs;
use crate::gpu::kepler::asm::Replacements;
use crate::gpu::{Cards, LaunchProgress};
use crate::mem::Spaces;
use crate::observe::statistics::Mode;
use crate::observe::{Alert, Observer, Observers};

/// How far a run has come.
#[derive(Clone, Copy)]
pub struct Progress<'a> {
    pub now: SimTime,
    pub x86_instructions: u64,
    pub warp_instructions: u64,
    /// False when the guest may be about to make a system call, and so to use the terminal.
    pub computing: bool,
    machine: &'a Machine,
}

impl Progress<'_> {
    pub fn mode(&self) -> Mode {
        self.machine.gpu.mode()
    }

    /// The oldest launch that is running and has a time, and how many wait in streams. They take a moment to find.
    pub fn launches(&self) -> Option<(LaunchProgress, u64)> {
        Some((self.machine.gpu.launch_progress()?, self.machine.cuda.waiting_launches()))
    }
}

/// Is shown the progress of a run many times a second, and may stop it.
pub type Monitor<'a> = &'a mut dyn FnMut(Progress) -> Option<Interruption>;

/// What a machine is built from.
pub struct Parts {
    pub config: Config,
    pub linux: linux::Settings,
    /// `None` in the fixed model.
    pub cpu: Option<TimedCpu>,
    pub gpu: Cards,
    pub ptx_compiler: Box<dyn PtxCompiler>,
    pub replacements: Replacements,
    pub observers: Observers,
    pub max_x86_instructions: Option<u64>,
}

pub struct Machine {
    config: Config,
    spaces: Spaces,
    linux: Linux,
    cuda: Cuda,
    gpu: Cards,
    observers: Observers,
    /// The time of the processor that is furthest behind. The GPU is never ahead of it.
    now: SimTime,
    x86_instructions: u64,
    /// Their number at the latest CUDA call, for a [`PartialResults`].
    x86_instructions_at_call: Arc<AtomicU64>,
    max_x86_instructions: u64,
    /// Whether the guest is far from its next system call.
    computing: bool,
    started: Instant,
}

impl Machine {
    pub fn new(parts: Parts) -> Self {
        let mut linux = Linux::new(parts.linux);
        if let Some(cpu) = parts.cpu {
            linux.time_with(cpu, &parts.config);
        }
        Self {
            spaces: Spaces::default(),
            linux,
            cuda: Cuda::new(&parts.config, parts.ptx_compiler, parts.replacements),
            gpu: parts.gpu,
            observers: parts.observers,
            config: parts.config,
            now: SimTime::ZERO,
            x86_instructions: 0,
            x86_instructions_at_call: Arc::default(),
            max_x86_instructions: parts.max_x86_instructions.unwrap_or(u64::MAX),
            computing: false,
            started: Instant::now(),
        }
    }

    /// Loads a program as a new process. The first one's exit status is the run's.
    pub fn spawn(&mut self, program: &Program) -> Result<(), SpawnError> {
        self.linux.spawn(&mut self.spaces, program).map(drop)
    }

    /// Adds an observer, before the run.
    pub fn add_observer(&mut self, observer: Box<dyn Observer>) {
        self.observers.add(observer);
    }

    /// Makes these outputs move aside when a program uses a file in their place.
    pub fn keep_apart_from(&mut self, outputs: Outputs) {
        self.linux.keep_apart_from(outputs);
    }

    /// Holds the first process until gdb connects to `listener`.
    pub fn await_debugger(&mut self, listener: TcpListener) {
        if let Some(inspector) = self.linux.await_debugger(listener, &mut self.observers) {
            self.gpu.iter_mut().for_each(|card| card.inspect_with(Arc::clone(&inspector)));
        }
    }

    /// Where the checker can send findings for gdb to stop at, if there is a gdb.
    pub fn debugger_alerts(&self) -> Option<Sender<Alert>> {
        self.linux.debugger_alerts()
    }

    /// Runs until every process has ended, or something stops the run.
    pub fn run(&mut self, monitor: Monitor) -> Ending {
        self.config.idle_settings().into_iter().for_each(|warning| self.observers.warn(warning));
        loop {
            if let Err(ending) = self.step(monitor) {
                return ending;
            }
        }
    }

    /// Runs one quantum or one system call, and attends to what comes of it.
    fn step(&mut self, monitor: Monitor) -> Result<(), Ending> {
        let budget = self.config.cpu.quantum.min(self.max_x86_instructions - self.x86_instructions);
        if budget == 0 {
            return Err(Ending::Limit(Limit::X86Instructions(self.max_x86_instructions)));
        }
        if let Some(quota) = self.linux.memory_over_quota(&self.spaces, || self.cuda.held_bytes()) {
            return Err(Ending::Limit(Limit::Quota(quota)));
        }
        let allows_long_turn = self.cuda.is_idle()
            && !self.cuda.is_watching_memory()
            && self.max_x86_instructions - self.x86_instructions >= LONG_TURN;
        let allowed = Budget { instructions: budget, allows_long_turn };
        let step = self.linux.step(&mut self.spaces, self.now, allowed, &mut self.observers);
        self.x86_instructions += step.instructions;
        (self.now, self.computing) = (step.next, step.is_computing);
        if self.cuda.is_watching_memory() {
            self.cuda.look_at_memory(&self.spaces, self.now);
        }
        let is_held = matches!(step.outcome, Outcome::Ran) && self.linux.debugger_holds_kernels();
        // Catching up could wake a thread and so make `Idle` untrue, or do work for a process that is gone.
        if !is_held && !matches!(step.outcome, Outcome::Idle(_) | Outcome::Released { .. } | Outcome::Finished(_)) {
            while !self.cuda.is_idle() && self.run_devices(self.now, monitor)?.reached < self.now {}
        }
        self.check(monitor)?;

        match step.outcome {
            Outcome::Ran => {}
            Outcome::DeviceCall(call) => self.call_driver(call),
            Outcome::DeviceFault { space, address, .. } => {
                let (cuda, mut env) = self.driver();
                let migration = cuda.host_touched(space, address, &mut env);
                self.linux.delay(migration);
            }
            Outcome::Idle(idle) => self.wait(idle, monitor)?,
            Outcome::Forked { parent_space, child_space, .. } => self.cuda.process_forked(parent_space, child_space),
            Outcome::Released { space, .. } => {
                let (cuda, mut env) = self.driver();
                cuda.process_ended(space, &mut env);
            }
            Outcome::OverQuota(quota) => return Err(Ending::Limit(Limit::Quota(quota))),
            Outcome::Finished(exit) => return Err(Ending::Program(exit)),
        }
        Ok(())
    }

    fn call_driver(&mut self, call: DeviceCall) {
        self.x86_instructions_at_call.store(self.x86_instructions, Ordering::Relaxed);
        let Self { linux, cuda, spaces, gpu, observers, now, .. } = self;
        let request = cuda::Call {
            caller: cuda::Caller { space: call.space, process: call.process.0, thread: call.thread.0 },
            door: call.file.map_or(cuda::Door::SystemCall, |file| cuda::Door::Descriptor(file.0.into())),
            code: call.code,
            words: call.words,
            locate: &|path| linux.locate(call.process, path),
        };
        if let cuda::Reply::Done(value) = cuda.call(request, &mut cuda::Env { spaces, gpu, observers, now: *now }) {
            linux.complete_call(call.thread, value, cuda.take_printed(call.thread.0));
        }
    }

    /// Moves time on to whatever wakes a thread next.
    fn wait(&mut self, idle: Idle, monitor: Monitor) -> Result<(), Ending> {
        if !self.cuda.is_idle() {
            self.computing = true;
            let reached = self.run_devices(idle.until.unwrap_or(SimTime::MAX), monitor)?.reached;
            self.now = self.now.max(reached);
            return Ok(());
        }
        if idle.on_host && self.linux.wait_for_host(idle.until.map(|until| until - self.now)) {
            return Ok(());
        }
        let until = idle.until.ok_or_else(|| Ending::Deadlock(self.linux.describe_threads(&self.spaces)))?;
        self.now = self.now.max(until);
        Ok(())
    }

    /// Runs streams, copies and kernels towards `until`, and resumes the threads that they wake.
    fn run_devices(&mut self, until: SimTime, monitor: Monitor) -> Result<cuda::Progress, Ending> {
        self.linux.before_kernels_run(&mut self.observers);
        let (cuda, mut env) = self.driver();
        let progress = cuda.advance(until, &mut env);
        self.linux.after_kernels_ran(|| self.gpu.iter().any(|card| !card.is_idle()));
        progress.host_copies.iter().for_each(|copy| self.copy_in_host_memory(copy));
        for &(thread, value) in &progress.woken {
            self.linux.complete_call(ThreadId(thread), value, self.cuda.take_printed(thread));
        }
        self.check(monitor).inspect_err(|_| self.now = self.now.max(progress.reached))?;
        Ok(progress)
    }

    /// Ends the run if the GPU has hit a limit or the monitor says so.
    fn check(&self, monitor: Monitor) -> Result<(), Ending> {
        if let Some(limit) = self.gpu.limit() {
            return Err(Ending::Limit(Limit::Gpu(limit)));
        }
        let progress = Progress {
            now: self.now,
            x86_instructions: self.x86_instructions,
            warp_instructions: self.gpu.executed().warp_instructions,
            computing: self.computing,
            machine: self,
        };
        monitor(progress).map_or(Ok(()), |interruption| Err(Ending::Interrupted(interruption)))
    }

    /// The CUDA driver, with the parts that it borrows.
    fn driver(&mut self) -> (&mut Cuda, cuda::Env<'_>) {
        let Self { cuda, spaces, gpu, observers, now, .. } = self;
        (cuda, cuda::Env { spaces, gpu, observers, now: *now })
    }
}
