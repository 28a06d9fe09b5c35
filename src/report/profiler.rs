//! The observer that gathers a run's [`Profile`]. It is on whenever statistics are saved, so it asks for little.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::observe::profile::{Counts, Issue, KernelProfile, LaunchDetail, LaunchProfile, Profile, Span, Window};
use crate::observe::*;
use crate::trace::Ranges;
use crate::trace::text::chief_wait;

/// Calls and transfers beyond this many are only counted.
const MAX_SPANS: usize = 60_000;
/// Ranges have room of their own, since those that say most end last.
const MAX_RANGES: usize = 20_000;
/// Launches keep their own counts until they hold this many rows between them. As many rows again are for launches
/// that are unlike any before.
const MAX_DETAIL_ROWS: usize = 60_000;
/// At most this many launches have a window of warps, and a window has at most so many issues.
const MAX_WINDOWS: usize = 6;
const MAX_WINDOW_ISSUES: usize = 100_000;
const DEFAULT_WINDOW_CYCLES: u64 = 3000;

/// Which launches and cycles the chart of warps is to show.
#[derive(Clone, Debug, Default)]
pub struct WindowChoice {
    /// By default, each kernel's first.
    pub launches: Option<Ranges>,
    /// The first and the last cycle, counted from the launch's start. By default, the first in which warps run.
    pub cycles: Option<(u64, u64)>,
}

/// A launch's kernel, and the order of magnitude of its instructions, conflicts, transactions and stall cycles.
#[derive(PartialEq, Eq, Hash)]
struct Behaviour(usize, [Option<u32>; 4]);

impl Behaviour {
    fn of(kernel: usize, counts: &[Counts]) -> Self {
        let columns: [fn(&Counts) -> u64; 4] = [|row| row.1, |row| row.2, |row| row.3, |row| row.4.iter().sum()];
        Self(kernel, columns.map(|column| counts.iter().map(column).sum::<u64>().checked_ilog2()))
    }
}

/// A window that is being filled.
struct OpenWindow {
    start_cycle: u64,
    /// The SMX of the first instruction in the window.
    smx: Option<u16>,
    /// Chosen by the user, or else at the first instruction.
    cycles: Option<(u64, u64)>,
    warps: BTreeMap<WarpId, Vec<Issue>>,
    issues: usize,
}

/// Builds a [`Profile`].
#[derive(Default)]
pub struct Profiler {
    profile: Profile,
    choice: WindowChoice,
    /// Indices into the profile's kernels. `excerpts` keeps the listings alive, so their addresses are not reused.
    kernels: FxHashMap<*const Listing, usize>,
    excerpts: Excerpts,
    detail_rows: usize,
    /// Those of the launches whose counts were kept.
    behaviours: FxHashSet<Behaviour>,
    windows: usize,
    open_windows: BTreeMap<u64, OpenWindow>,
}

impl Profiler {
    pub fn new(choice: WindowChoice) -> Self {
        Self { choice, ..Self::default() }
    }

    /// Takes what has been gathered.
    pub fn take_profile(&mut self) -> Profile {
        while let Some(&launch) = self.open_windows.keys().next() {
            self.close_window(launch);
        }
        std::mem::take(&mut self.profile)
    }

    fn add_span(&mut self, span: Span, list: fn(&mut Profile) -> &mut Vec<Span>) {
        if self.profile.calls.len() + self.profile.transfers.len() < MAX_SPANS {
            list(&mut self.profile).push(span);
        } else {
            self.profile.omitted_spans += 1;
        }
    }

    fn launch(&mut self, number: u64) -> &mut LaunchProfile {
        let launches = &mut self.profile.launches;
        if launches.len() <= number as usize {
            // Grows in small steps, so that the heap's reserve can cover one when memory runs out.
            if launches.len() == launches.capacity() {
                launches.reserve_exact(launches.len() / 16 + 16);
            }
            launches.resize_with(number as usize + 1, LaunchProfile::default);
        }
        &mut launches[number as usize]
    }

    fn start_launch(&mut self, start: &LaunchStart) {
        let known = self.profile.kernels.len();
        let kernel = *self.kernels.entry(Arc::as_ptr(&start.kernel)).or_insert(known);
        if kernel == known {
            let source = self.excerpts.of(&start.kernel).iter().map(|(line, text)| (*line, text.clone())).collect();
            let Listing { name, files, instructions, .. } = Listing::clone(&start.kernel);
            let code = instructions.into_iter().map(|listed| (listed.pc, listed.text, listed.source)).collect();
            self.profile.kernels.push(KernelProfile { name, files, source, code, counts: Vec::new() });
        }
        let (stream, time) = (start.stream, start.time);
        *self.launch(start.launch) = LaunchProfile { kernel, stream, start: time, end: time, ..Default::default() };

        let chosen = self.choice.launches.as_ref().map_or(kernel == known, |launches| launches.contains(start.launch));
        if let Some(start_cycle) = start.cycle.filter(|_| chosen && self.windows < MAX_WINDOWS) {
            let cycles = self.choice.cycles;
            let window = OpenWindow { start_cycle, smx: None, cycles, warps: BTreeMap::new(), issues: 0 };
            self.open_windows.insert(start.launch, window);
            self.windows += 1;
        }
    }

    fn end_launch(&mut self, end: &LaunchEnd) {
        self.close_window(end.launch);
        let ran = end.instructions.iter().filter(|counts| counts.executed > 0 || counts.stalls != [0; _]);
        let mut counts = Vec::with_capacity(end.instructions.len());
        counts.extend(ran.map(|c| Counts(c.pc, c.executed, c.conflicts, c.transactions, c.stalls)));
        counts.sort_unstable_by_key(|row| row.0);

        let kernel = self.launch(end.launch).kernel;
        let Some(KernelProfile { counts: totals, .. }) = self.profile.kernels.get_mut(kernel) else { return };
        let first_of_kernel = totals.is_empty();
        accumulate(totals, &counts);
        self.launch(end.launch).end = end.time;
        let is_new = self.detail_rows < 2 * MAX_DETAIL_ROWS && self.behaviours.insert(Behaviour::of(kernel, &counts));
        let has_window = self.launch(end.launch).window.is_some();
        if first_of_kernel || is_new || has_window || self.detail_rows < MAX_DETAIL_ROWS {
            let (bin_cycles, progress) = (end.progress.bin_cycles(), end.progress.bins().to_vec());
            self.detail_rows += counts.len() + progress.len();
            self.launch(end.launch).detail = Some(Box::new(LaunchDetail { counts, bin_cycles, progress }));
        }
    }

    fn note_issue(&mut self, instruction: &GpuInstruction) {
        let launch = instruction.warp.launch;
        let (Some(window), Some(timing)) = (self.open_windows.get_mut(&launch), &instruction.timing) else { return };
        let cycle = timing.issued.saturating_sub(window.start_cycle);
        let (waited, stall) = chief_wait(timing).unwrap_or((0, Stall::Other));
        let (first, last) = window.cycles.get_or_insert((cycle.saturating_sub(waited), cycle + DEFAULT_WINDOW_CYCLES));
        if cycle > *last {
            self.close_window(launch);
        } else if cycle >= *first && *window.smx.get_or_insert(timing.smx) == timing.smx {
            window.warps.entry(instruction.warp).or_default().push(Issue(cycle, instruction.pc, waited, stall as u8));
            window.issues += 1;
            if window.issues == MAX_WINDOW_ISSUES {
                *last = cycle;
            }
        }
    }

    fn close_window(&mut self, launch: u64) {
        let Some(OpenWindow { smx: Some(smx), cycles: Some(cycles), warps, .. }) = self.open_windows.remove(&launch)
        else {
            return;
        };
        let warps = warps.into_iter().map(|(id, issues)| (id.block, id.warp, issues)).collect();
        self.launch(launch).window = Some(Box::new(Window { smx, cycles, warps }));
    }
}

/// Adds each row to the one with its PC. Both lists are sorted.
fn accumulate(totals: &mut Vec<Counts>, rows: &[Counts]) {
    let mut index = 0;
    for row in rows {
        index += totals[index..].iter().take_while(|total| total.0 < row.0).count();
        match totals.get_mut(index).filter(|total| total.0 == row.0) {
            None => totals.insert(index, row.clone()),
            Some(Counts(_, executed, conflicts, transactions, stalls)) => {
                (*executed, *conflicts, *transactions) = (*executed + row.1, *conflicts + row.2, *transactions + row.3);
                stalls.iter_mut().zip(row.4).for_each(|(total, cycles)| *total += cycles);
            }
        }
    }
}

impl Observer for Profiler {
    fn kinds(&self) -> Kinds {
        let always = Kind::Cuda | Kind::Stream | Kind::Launch | Kind::Profile;
        if self.open_windows.is_empty() { always } else { always | Kind::Gpu }
    }

    fn only_smx(&self) -> Option<u16> {
        let mut smxs = self.open_windows.values().map(|window| window.smx);
        let first = smxs.next()?;
        first.filter(|_| smxs.all(|smx| smx == first))
    }

    fn wants_operands(&self) -> bool {
        false
    }

    fn observe(&mut self, event: &Event) {
        match event {
            Event::CudaCall(CudaCall { thread, name, started, ended, .. }) => {
                self.add_span(Span((*thread).into(), name.to_string(), *started, *ended), |profile| &mut profile.calls);
            }
            Event::Annotation(range) if self.profile.ranges.len() < MAX_RANGES => {
                let end = range.ended.unwrap_or(range.started);
                self.profile.ranges.push(Span(range.thread.into(), range.title(), range.started, end));
            }
            Event::Annotation(_) => self.profile.omitted_spans += 1,
            Event::StreamCommand(StreamCommand { card, stream, work, text, started, ended: Some(ended) })
                if !matches!(work, Work::Kernel | Work::Other) =>
            {
                let span = Span(*stream, format!("{} {text}", work.name()), *started, *ended);
                self.add_span(span, |profile| &mut profile.transfers);
                let Profile { transfers, transfer_cards, .. } = &mut self.profile;
                transfer_cards.extend(card.filter(|_| transfer_cards.len() < transfers.len()));
            }
            Event::LaunchStart(start) => self.start_launch(start),
            Event::LaunchEnd(end) => self.end_launch(end),
            Event::GpuInstruction(instruction) => self.note_issue(instruction),
            _ => {}
        }
    }
}
