//! Applies a filter to a run as it goes.

use std::rc::Rc;

use super::filter::DEVICE_KINDS;
use super::{Filter, Launch, Launches};
use crate::observe::{Event, Kind, Kinds};

/// Launches and host functions that its filter does not want run at full speed.
pub struct Selector {
    filter: Filter,
    /// Whether the filter chooses by more than the kind of an event.
    is_restricted: bool,
    launches: Launches,
    wanted: Kinds,
    /// The kinds of the events that have been offered, and of those that were kept.
    seen: Kinds,
    kept: Kinds,
    /// Those of the filter's functions that have yet to run.
    awaited: Vec<String>,
}

impl Selector {
    pub fn new(filter: Filter) -> Self {
        let (launches, wanted, seen, kept) = Default::default();
        let (awaited, is_restricted) = (filter.functions.clone(), !filter.flags().is_empty());
        let mut selector = Self { awaited, is_restricted, filter, launches, wanted, seen, kept };
        selector.update_wanted();
        selector
    }

    /// The kinds that [`Self::select`] needs to see now.
    pub fn kinds(&self) -> Kinds {
        self.wanted
    }

    /// The host functions whose instructions it needs; none means all.
    pub fn functions(&self) -> &[String] {
        &self.filter.functions
    }

    /// Calls `keep` with the event's launch, if the filter accepts the event.
    pub fn select(&mut self, event: &Event, keep: impl FnOnce(Option<&Rc<Launch>>)) {
        let (launch, kind) = (self.launches.follow(event), event.kind());
        if kind == Kind::Launch {
            self.update_wanted();
        }
        self.seen = self.seen | kind;
        if let Event::X86Instruction(instruction) = event
            && !self.awaited.is_empty()
            && let Some(function) = instruction.function()
        {
            self.awaited.retain(|name| !function.is_called(name));
        }
        if self.filter.kinds.contains(kind) && (!self.is_restricted || self.filter.accepts(event, launch.as_deref())) {
            self.kept = self.kept | kind;
            keep(launch.as_ref());
        }
    }

    /// After the run: why the trace lacks what the user is likely to have wanted, if it does.
    pub fn complaint(&self) -> Option<String> {
        let (filter, kept) = (&self.filter, self.kept);
        let any_of = |set: Kinds, kinds: &[Kind]| kinds.iter().any(|&kind| set.contains(kind));
        if filter.kinds.contains(Kind::X86) && !self.awaited.is_empty() {
            return Some(format!(
                "no function called `{}` ran; --trace-function needs one that is not inlined and has a symbol",
                self.awaited.join("` or `")
            ));
        }
        let (instructions, timed) = ([Kind::Gpu, Kind::X86], [Kind::Cache, Kind::Dram]);
        let complaint = if any_of(kept, &instructions) || any_of(kept, &timed) {
            return None;
        } else if any_of(filter.kinds, &DEVICE_KINDS)
            && !self.seen.contains(Kind::Launch)
            && !filter.kinds.contains(Kind::X86)
        {
            "the program launched no kernel, so the trace has no instructions; `--trace-kinds x86` records the host's"
        } else if any_of(filter.kinds, &instructions) {
            let is_touched =
                filter.addresses.is_some() && any_of(kept, &[Kind::Memory, Kind::SyscallBuffers, Kind::CudaBuffers]);
            (!is_touched).then_some("no instruction matched the trace's filters")?
        } else if any_of(filter.kinds, &timed) {
            "the trace has no cache or DRAM events: only launches that are timed, and that its filters keep, have them"
        } else {
            return None;
        };
        Some(complaint.into())
    }

    fn update_wanted(&mut self) {
        let filter = &self.filter;
        let idle =
            filter.chooses_launches() && !self.launches.running().any(|launch| filter.accepts_launch(&launch.start));
        self.wanted = filter.kinds;
        if DEVICE_KINDS.iter().any(|&kind| filter.kinds.contains(kind)) {
            self.wanted = self.wanted | Kind::Launch;
        }
        if filter.addresses.is_some() && filter.kinds.contains(Kind::Gpu) {
            self.wanted = self.wanted | Kind::Lanes;
        }
        if filter.kinds.contains(Kind::X86) {
            self.wanted = self.wanted | Kind::Symbols;
        }
        if idle {
            self.wanted = DEVICE_KINDS.into_iter().fold(self.wanted, Kinds::without);
        }
    }
}
