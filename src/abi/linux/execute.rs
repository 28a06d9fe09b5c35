//! Runs a thread's code: plainly, on the timed CPU, or with its instructions reported to observers.

use super::debug::CodeMap;
use super::task::Task;
use super::timed::Context;
use crate::observe::{Event, Kind, X86Access, X86Instruction};
use crate::x86::{Ran, Stop, reads_timestamp, show_timestamp};

impl Task<'_> {
    /// Runs guest code, and notes its accesses to memory if asked to.
    pub fn execute(&mut self, budget: u64, mut accesses: Option<&mut Vec<X86Access>>) -> Ran {
        self.follow_other_processes();
        let is_traced = self.observers.wants(Kind::X86) || accesses.is_some();
        if self.observers.wants(Kind::Symbols) {
            self.map_code();
        }
        let image = &mut self.linux.images[self.space];
        let (engine, code_map) = (&mut image.engine, image.code_map.as_ref());
        if self.linux.debugger.is_some() {
            engine.observe_faults();
        }
        engine.trace_only_fenced(is_traced && accesses.is_none() && !self.observers.wants_every_function());
        let (cpu, space) = (&mut self.linux.threads[self.tid].cpu, &mut self.spaces[self.space]);
        let (now, clock) = (self.linux.now, self.linux.settings.clock);
        // An `rdtsc` ends the run, and its result is the time then.
        let mut reading = None;
        let mut report = |mut instruction: X86Instruction| {
            (instruction.thread, instruction.space) = (self.tid.0, self.space.number());
            instruction.time = instruction.time.or(instruction.timing.map(|timing| clock.time_of(timing.retired)));
            instruction.object = code_map.and_then(|map| map.object_at(instruction.address)).cloned();
            accesses.iter_mut().for_each(|accesses| accesses.extend_from_slice(&instruction.accesses));
            if reads_timestamp(&instruction) {
                reading = Some(instruction);
            } else {
                self.observers.emit_with(Kind::X86, || Event::X86Instruction(instruction));
            }
        };
        let mut ran = Ran { instructions: 0, stop: Stop::Budget };
        if let Some(timed) = &mut self.linux.timed {
            let context = Context { id: self.space, thread: self.tid, engine, cpu, space };
            ran = timed.run(&self.linux.processors, context, budget, is_traced.then_some(&mut report));
        } else if !is_traced {
            return engine.run(cpu, space, budget);
        } else {
            while ran.instructions < budget && ran.stop == Stop::Budget {
                let mut times = (ran.instructions + 1..).map(|count| now + clock.time_of(count));
                let mut with_time = |instruction| report(X86Instruction { time: times.next(), ..instruction });
                let part = engine.run_traced(cpu, space, budget - ran.instructions, None, &mut with_time);
                ran = Ran { instructions: ran.instructions + part.instructions, ..part };
            }
        }
        if let Some(mut instruction) = reading {
            let end = self.linux.timed.as_ref().map_or(now + clock.time_of(ran.instructions), |timed| timed.time());
            show_timestamp(&mut instruction, clock.ticks_at(end));
            self.observers.emit_with(Kind::X86, || Event::X86Instruction(instruction));
        }
        ran
    }

    /// Finds the space's symbols, and the functions that observers have chosen, if it has new code.
    fn map_code(&mut self) {
        if self.image().code_map.is_none() {
            let mut files = std::mem::take(&mut self.linux.object_files);
            let map = CodeMap::new(&self.spaces[self.space], &mut files, &|path| self.linux.may_show(path));
            self.linux.object_files = files;
            let image = &mut self.linux.images[self.space];
            image.engine.fence(map.functions_called(&self.observers.chosen_functions()));
            image.code_map = Some(map);
        }
    }
}
