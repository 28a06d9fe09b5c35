//! Carries events from the layers that emit them to the observers that want them.

use std::any::Any;
use std::collections::VecDeque;
use std::io;

use rustc_hash::FxHashMap;

use super::{Event, Evidence, GpuInstruction, Kind, Kinds, RegisterValue, Timing, WarpId};

/// Watches a run. It is given events in an order that is the same for any number of host threads.
pub trait Observer: Any {
    /// The kinds that it wants now. It is asked again after each event that it sees, so it may want warp instructions
    /// for some launches only. Every kind that is wanted slows the run. In timing mode, a launch that is already running
    /// when instructions come to be wanted shows each warp's only from within its next 32 on.
    fn kinds(&self) -> Kinds;

    /// An SMX whose warp instructions are enough for it, asked with `kinds`. The others then run at full speed, unless
    /// another observer wants theirs, in which case this one is shown them too.
    fn only_smx(&self) -> Option<u16> {
        None
    }

    /// The functions whose own x86 instructions are enough for it, by name; none means all. Other code then runs at
    /// full speed, unless another observer wants it. The names must not change, and it must want `Kind::Symbols`.
    fn only_functions(&self) -> &[String] {
        &[]
    }

    /// Whether it looks at the arguments and constants in a launch's start. It is no part of the supported interface.
    #[doc(hidden)]
    fn wants_operands(&self) -> bool {
        true
    }

    /// Sees one event of a wanted kind.
    fn observe(&mut self, event: &Event);

    /// Counters of its own for the statistics, asked for once when the run has ended.
    fn counters(&self) -> Vec<Counter> {
        Vec::new()
    }

    /// Called once after the last event, however the run ended. An error fails the run, so it should name its file.
    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A number that an [`Observer`] adds to the statistics.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Counter {
    /// The launch that it describes, or none for the whole run.
    pub launch: Option<u64>,
    /// Its key.
    pub name: String,
    /// Its value.
    pub value: f64,
}

impl Counter {
    /// A counter of one launch.
    pub fn of_launch(launch: u64, name: impl Into<String>, value: f64) -> Self {
        Self { launch: Some(launch), name: name.into(), value }
    }

    /// A counter of the whole run.
    pub fn of_run(name: impl Into<String>, value: f64) -> Self {
        Self { launch: None, name: name.into(), value }
    }
}

/// Takes events: [`Observers`] itself, or an SMX's [`EventBuffer`].
pub trait EventSink {
    /// Whether events of this kind are worth building.
    fn wants(&self, kind: Kind) -> bool;

    /// Takes an event.
    fn emit(&mut self, event: Event);
}

/// The end of an instruction whose `completed` cycle was not known when it issued.
#[derive(Clone, Debug, Default)]
pub struct Completion {
    /// The instruction's warp.
    pub warp: WarpId,
    /// Its `pc`.
    pub pc: u32,
    /// The cycle in which it issued.
    pub issued: u64,
    /// The cycle in which its result was ready.
    pub completed: u64,
    /// The registers that it loaded, if `Kind::Lanes` is wanted. They replace those that it was emitted with.
    pub registers: Vec<RegisterValue>,
}

/// Tells an instruction in flight from all others: its warp, its issue cycle and its PC.
type InFlight = (WarpId, u64, u32);

/// All the observers of a run.
///
/// A load's result and latency are unknown when it issues. So that observers see whole instructions, in the order of
/// issue, it and all later events are held back here until its [`Completion`] arrives.
#[derive(Default)]
pub struct Observers {
    observers: Vec<(Kinds, Box<dyn Observer>)>,
    wanted: Kinds,
    held: VecDeque<Event>,
    /// How many events have left `held`, which makes a position in it stable.
    released: usize,
    in_flight: FxHashMap<InFlight, usize>,
    /// The card that is running, if the machine has several.
    card: Option<u8>,
}

impl Observers {
    /// Adds an observer, which sees each event after those added before it.
    pub fn add(&mut self, observer: Box<dyn Observer>) {
        self.wanted = self.wanted | observer.kinds();
        self.observers.push((observer.kinds(), observer));
    }

    /// Asks each observer what it wants, for one whose wishes do not follow from the events.
    pub fn ask_again(&mut self) {
        self.observers.iter_mut().for_each(|(kinds, observer)| *kinds = observer.kinds());
        self.wanted = self.observers.iter().fold(Kinds::NONE, |all, (kinds, _)| all | *kinds);
    }

    /// Whether events of this kind are worth building.
    #[inline]
    pub fn wants(&self, kind: Kind) -> bool {
        self.wanted.contains(kind)
    }

    /// Whether a launch's start needs its arguments and constants.
    pub fn wants_operands(&self) -> bool {
        self.observers.iter().any(|(kinds, observer)| kinds.contains(Kind::Launch) && observer.wants_operands())
    }

    /// Says whose caches and DRAM the next events come from, which those parts do not know themselves.
    pub fn enter_card(&mut self, card: Option<u8>) {
        self.card = card;
    }

    /// Hands an event to the observers that want it.
    pub fn emit(&mut self, mut event: Event) {
        match &event {
            Event::CacheAccess(_) | Event::DramCommand(_) => event = event.on_card(self.card),
            // What observers want of a launch may depend on its start, so that cannot wait.
            Event::LaunchStart(_) => return self.deliver(&event),
            Event::LaunchEnd(end) => self.in_flight.retain(|(warp, ..), _| warp.launch != end.launch),
            _ => {}
        }
        if let Some(key) = awaited(&event) {
            self.in_flight.insert(key, self.released + self.held.len());
        } else if self.held.is_empty() {
            return self.deliver(&event);
        }
        self.held.push_back(event);
        self.release();
    }

    /// Builds and emits an event, if its kind is wanted.
    #[inline]
    pub fn emit_with(&mut self, kind: Kind, event: impl FnOnce() -> Event) {
        if self.wants(kind) {
            self.emit(event());
        }
    }

    /// Builds and emits evidence, if an observer wants it.
    #[inline]
    pub fn emit_evidence(&mut self, evidence: impl FnOnce() -> Evidence) {
        self.emit_with(Kind::Evidence, || evidence().into());
    }

    /// Whether some observer wants x86 instructions wherever they are.
    pub fn wants_every_function(&self) -> bool {
        let mut observers = self.observers.iter();
        observers.any(|(kinds, observer)| kinds.contains(Kind::X86) && observer.only_functions().is_empty())
    }

    /// The names of the functions that the others want.
    pub fn chosen_functions(&self) -> Vec<&str> {
        self.observers.iter().flat_map(|(_, observer)| observer.only_functions()).map(String::as_str).collect()
    }

    /// Whether an event that is emitted now has to wait for a load.
    pub fn is_holding_back(&self) -> bool {
        !self.held.is_empty()
    }

    /// Tells the user something, in one sentence with no prefix.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.emit(Event::Warning(message.into()));
    }

    /// Finishes an instruction that was emitted with no `completed` cycle.
    pub fn complete(&mut self, completion: Completion) {
        let Some(position) = self.in_flight.remove(&(completion.warp, completion.issued, completion.pc)) else {
            return;
        };
        if let Event::GpuInstruction(GpuInstruction { timing: Some(timing), effects, .. }) =
            &mut self.held[position - self.released]
        {
            timing.completed = Some(completion.completed);
            if let Some(effects) = effects.as_mut().filter(|_| !completion.registers.is_empty()) {
                effects.registers = completion.registers;
            }
        }
        self.release();
    }

    /// Emits what the SMXs buffered during a quantum, by cycle and then in the order given, and tells each buffer
    /// what is wanted in the next.
    pub fn merge<'a>(&mut self, buffers: impl IntoIterator<Item = &'a mut EventBuffer>) {
        let mut buffers: Vec<_> = buffers.into_iter().collect();
        let mut events: Vec<_> = buffers.iter_mut().flat_map(|buffer| buffer.events.drain(..)).collect();
        events.sort_by_key(|(cycle, _)| *cycle);
        for (_, event) in events {
            self.emit(event);
        }
        for completion in buffers.iter_mut().flat_map(|buffer| buffer.completions.drain(..)) {
            self.complete(completion);
        }
        for buffer in buffers {
            buffer.follow(self);
        }
    }

    /// The kinds that are wanted of one SMX.
    fn wanted_of(&self, smx: u16) -> Kinds {
        let wants_it = |(kinds, observer): &(Kinds, Box<dyn Observer>)| {
            kinds.contains(Kind::Gpu) && observer.only_smx().is_none_or(|only| only == smx)
        };
        let is_spared = self.wants(Kind::Gpu) && !self.observers.iter().any(wants_it);
        if is_spared { self.wanted.without(Kind::Gpu) } else { self.wanted }
    }

    /// Ends the stream. Every observer is finished, even if another fails; these are the errors.
    pub fn finish(&mut self) -> Vec<io::Error> {
        self.in_flight.clear();
        self.release();
        self.observers.iter_mut().filter_map(|(_, observer)| observer.finish().err()).collect()
    }

    /// The counters of all the observers.
    pub fn counters(&self) -> Vec<Counter> {
        self.observers.iter().flat_map(|(_, observer)| observer.counters()).collect()
    }

    /// The first observer of type `T`, to read what it gathered.
    pub fn find<T: Observer>(&mut self) -> Option<&mut T> {
        self.observers.iter_mut().find_map(|(_, observer)| (observer.as_mut() as &mut dyn Any).downcast_mut())
    }

    /// Delivers the held events up to the first that is still in flight.
    fn release(&mut self) {
        while let Some(event) =
            self.held.pop_front_if(|event| awaited(event).is_none_or(|key| !self.in_flight.contains_key(&key)))
        {
            self.released += 1;
            self.deliver(&event);
        }
    }

    fn deliver(&mut self, event: &Event) {
        let kind = event.kind();
        self.wanted = Kinds::NONE;
        for (kinds, observer) in &mut self.observers {
            if kinds.contains(kind) {
                observer.observe(event);
                *kinds = observer.kinds();
            }
            self.wanted = self.wanted | *kinds;
        }
    }
}

/// The key of an instruction that has not completed.
fn awaited(event: &Event) -> Option<InFlight> {
    match event {
        Event::GpuInstruction(GpuInstruction {
            warp,
            pc,
            timing: Some(Timing { issued, completed: None, .. }),
            ..
        }) => Some((*warp, *issued, *pc)),
        _ => None,
    }
}

impl EventSink for Observers {
    #[inline]
    fn wants(&self, kind: Kind) -> bool {
        Observers::wants(self, kind)
    }

    fn emit(&mut self, event: Event) {
        Observers::emit(self, event);
    }
}

/// The events of one SMX, which may run on another host thread, until [`Observers::merge`] collects them.
#[derive(Debug, Default)]
pub struct EventBuffer {
    smx: Option<u16>,
    wanted: Kinds,
    /// The latest cycle of any event so far. Events sort by it, so that those of one SMX never change places.
    cycle: u64,
    events: Vec<(u64, Event)>,
    completions: Vec<Completion>,
}

impl EventBuffer {
    pub fn of_smx(smx: u16) -> Self {
        Self { smx: Some(smx), ..Self::default() }
    }

    /// Wants what `observers` want now.
    #[inline]
    pub fn follow(&mut self, observers: &Observers) {
        self.wanted = self.smx.map_or(observers.wanted, |smx| observers.wanted_of(smx));
    }

    /// Whether there is nothing to merge.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.completions.is_empty()
    }

    /// Finishes an instruction that was emitted with no `completed` cycle.
    pub fn complete(&mut self, completion: Completion) {
        self.completions.push(completion);
    }
}

impl EventSink for EventBuffer {
    #[inline]
    fn wants(&self, kind: Kind) -> bool {
        self.wanted.contains(kind)
    }

    fn emit(&mut self, event: Event) {
        if let Event::GpuInstruction(GpuInstruction { timing: Some(timing), .. }) = &event {
            self.cycle = self.cycle.max(timing.issued);
        }
        self.events.push((self.cycle, event));
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Effects, LaunchEnd};
    use super::*;

    /// Keeps warp instructions until it has `limit` of them.
    struct Keeper {
        seen: Vec<GpuInstruction>,
        limit: usize,
    }

    impl Observer for Keeper {
        fn kinds(&self) -> Kinds {
            if self.seen.len() < self.limit { Kind::Gpu.into() } else { Kinds::NONE }
        }

        fn observe(&mut self, event: &Event) {
            let Event::GpuInstruction(instruction) = event else { panic!("{event:?} was not wanted") };
            self.seen.push(instruction.clone());
        }

        fn finish(&mut self) -> io::Result<()> {
            Err(io::Error::other(self.limit.to_string()))
        }
    }

    fn keeping(limits: &[usize]) -> Observers {
        let mut observers = Observers::default();
        limits.iter().for_each(|&limit| observers.add(Box::new(Keeper { seen: Vec::new(), limit })));
        observers
    }

    fn instruction(smx: u16, issued: u64, completed: Option<u64>) -> Event {
        let timing = Some(Timing { smx, issued, completed, ..Default::default() });
        Event::GpuInstruction(GpuInstruction { timing, effects: Some(Box::<Effects>::default()), ..Default::default() })
    }

    fn seen(observers: &mut Observers) -> Vec<(u16, u64, Option<u64>)> {
        let timings = observers.find::<Keeper>().unwrap().seen.iter().filter_map(|instruction| instruction.timing);
        timings.map(|timing| (timing.smx, timing.issued, timing.completed)).collect()
    }

    #[test]
    fn a_load_holds_later_events_back_until_it_completes_or_its_launch_ends() {
        let mut observers = keeping(&[9]);
        for (issued, completed) in [(1, None), (2, Some(11)), (3, None)] {
            observers.emit(instruction(0, issued, completed));
        }
        assert_eq!(seen(&mut observers), []);
        let registers = vec![RegisterValue { register: 4, lanes: [7; 32] }];
        observers.complete(Completion {
            issued: 1,
            completed: 300,
            registers: registers.clone(),
            ..Default::default()
        });
        assert_eq!(seen(&mut observers), [(0, 1, Some(300)), (0, 2, Some(11))]);
        assert_eq!(observers.find::<Keeper>().unwrap().seen[0].effects.as_ref().unwrap().registers, registers);
        observers.emit(Event::LaunchEnd(Box::<LaunchEnd>::default()));
        assert_eq!(seen(&mut observers)[2], (0, 3, None));
    }

    #[test]
    fn buffers_merge_by_cycle_then_smx_and_stop_when_nothing_is_wanted() {
        let (mut observers, mut buffers) = (keeping(&[4]), [EventBuffer::default(), EventBuffer::default()]);
        for (smx, issued) in [(1, 5), (1, 7), (0, 7), (0, 8)] {
            buffers[smx].follow(&observers);
            assert!(buffers[smx].wants(Kind::Gpu));
            buffers[smx].emit(instruction(smx as u16, issued, Some(20)));
        }
        observers.merge(&mut buffers);
        assert_eq!(seen(&mut observers), [(1, 5), (0, 7), (1, 7), (0, 8)].map(|(smx, issued)| (smx, issued, Some(20))));
        assert!(!observers.wants(Kind::Gpu) && !buffers[1].wants(Kind::Gpu));
    }

    #[test]
    fn every_observer_is_finished_though_one_fails() {
        assert_eq!(Vec::from_iter(keeping(&[1, 2]).finish().iter().map(ToString::to_string)), ["1", "2"]);
    }
}
