//! The keys that follow a value back to where it came from.

use super::Browser;
use super::navigator::Position;
use super::origin::{self, Input, Location};
use super::threads::ThreadState;
use crate::observe::{Event, Kind, MemorySpace};
use crate::trace::ranges::parse_number;
use crate::trace::{Record, TraceError, each_lane, text, touch};
use crate::x86::REGISTER_NAMES;

/// Where the user was before a step back along a value.
pub struct Visit {
    cursor: Position,
    lane: usize,
    sought: Option<(Position, Input)>,
}

impl Browser<'_> {
    /// The chosen lane, or if that took no part in an instruction, the first that did.
    pub(super) fn lane_in(&self, record: &Record) -> usize {
        let lanes = record.instruction().map_or(0, |(it, _)| if it.executed != 0 { it.executed } else { it.active });
        if lanes >> self.lane & 1 != 0 { self.lane } else { each_lane(lanes).next().unwrap_or(self.lane) }
    }

    /// Chooses the next lane that took part, this many places round the warp at a time.
    pub(super) fn turn_lane(&mut self, step: usize) -> Result<(), TraceError> {
        let record = self.navigator.record(self.cursor)?;
        let (from, executed) = (self.lane_in(&record), record.instruction().map_or(0, |(it, _)| it.executed));
        self.lane = (1..=32).map(|n| (from + n * step) % 32).find(|lane| executed >> lane & 1 != 0).unwrap_or(from);
        self.sought = None;
        Ok(())
    }

    /// What the event under the cursor read.
    pub(super) fn inputs(&mut self) -> Result<Vec<Input>, TraceError> {
        let record = self.navigator.record(self.cursor)?;
        let sought = self.sought.as_ref().filter(|(position, _)| *position == self.cursor).map(|(_, input)| input);
        let (lane, location) = (self.lane_in(&record), sought.map(|input| input.location));
        Ok(match (record.instruction(), &record.event) {
            (Some(warp), _) => {
                let before = self.warps.before(&mut self.navigator, self.cursor, warp.0.warp)?;
                origin::warp_inputs(warp, lane, location, &before)
            }
            (None, Event::X86Instruction(instruction)) => {
                origin::x86_inputs(instruction, location, &ThreadState::before(&mut self.navigator, self.cursor)?)
            }
            (None, _) => origin::host_inputs(&record, sought),
        })
    }

    /// Goes to the writer of one of those, by its index, or else of the one that made the event's result.
    pub(super) fn follow_input(&mut self, index: Option<usize>) -> Result<(), TraceError> {
        let inputs = self.inputs()?;
        match (inputs.get(index.unwrap_or(0)), index) {
            (Some(input), _) if index.is_some() || !input.is_incidental => return self.go_to_writer(input.clone()),
            (None, Some(index)) if !inputs.is_empty() => {
                self.message = format!("This event has no input {}.", index + 1)
            }
            _ if self.navigator.record(self.cursor)?.instruction().is_some_and(|(it, _)| it.effects.is_none()) => {
                self.message = "This trace was recorded without the kind `lanes`.".into();
            }
            _ => self.message = "The value starts here: it is made of nothing that the trace can follow.".into(),
        }
        Ok(())
    }

    /// Goes to the writer of a register, an address or a variable that the user has typed.
    pub(super) fn follow_named(&mut self, typed: &str) -> Result<Option<()>, TraceError> {
        self.named(typed.trim())?.map(|input| self.go_to_writer(input)).transpose()
    }

    fn named(&mut self, typed: &str) -> Result<Option<Input>, TraceError> {
        let (record, name) = (self.navigator.record(self.cursor)?, typed.to_lowercase());
        let byte = |digits: &str| parse_number(digits, 16).ok().map(|address| (address, address));
        if let Some((instruction, launch)) = record.instruction() {
            let (warp, lane) = (instruction.warp, self.lane_in(&record));
            let numbered = |letter| name.strip_prefix(letter).and_then(|number| number.parse().ok());
            if let Some(register) = numbered('r') {
                let before = self.warps.before(&mut self.navigator, self.cursor, warp)?;
                return Ok(Some(Input::of_register(warp, lane, register, &before)));
            } else if let Some(predicate) = numbered('p') {
                return Ok(Some(Input::of_predicate(warp, lane, predicate)));
            }
            for space in [MemorySpace::Shared, MemorySpace::Local, MemorySpace::Global] {
                if let Some(bytes) = name.strip_prefix(&text::word(space)).and_then(byte) {
                    return Ok(Input::in_space(space, bytes, (warp, lane), launch));
                }
            }
        } else if let Event::X86Instruction(instruction) = &record.event {
            // `eax` is a part of `rax` in 64-bit code.
            let whole = name.strip_prefix('e').filter(|_| instruction.long_mode).map(|rest| format!("r{rest}"));
            if let Some(name) = REGISTER_NAMES.iter().find(|known| *known == whole.as_ref().unwrap_or(&name)) {
                let before = ThreadState::before(&mut self.navigator, self.cursor)?;
                return Ok(Some(Input::in_host_register(instruction.thread, name, (0, 15), &before)));
            }
        }
        let space = touch::space_of(&record.event).or(record.launch.map(|launch| launch.start.space));
        let objects = self.navigator.trace.objects()?;
        let variable = objects.iter().flat_map(|object| &object.variables).find(|variable| variable.is_called(typed));
        let bytes = variable.and_then(|variable| touch::span(variable.address, variable.bytes)).or_else(|| byte(&name));
        Ok(bytes.map(|bytes| Input::in_memory(space, bytes, None)))
    }

    fn go_to_writer(&mut self, input: Input) -> Result<(), TraceError> {
        let Some((position, written)) = origin::writer(&mut self.navigator, self.cursor, &input)? else {
            self.message = format!("Nothing earlier in the trace wrote {}{}.", input.name, self.gap(input.location));
            return Ok(());
        };
        let record = self.navigator.record(position)?;
        let value = input.value.map(|value| format!(" = {value:#x}")).unwrap_or_default();
        self.message = match (written.contradicts(&input), &record.event, input.location) {
            (Some(other), ..) => format!(
                "{}{value} was read, but its last writer in the trace is this, which wrote {other:#x}{}.",
                input.name,
                self.gap(input.location)
            ),
            (_, Event::LaunchStart(_), _) => format!("{}{value} came with this launch.", input.name),
            (.., Location::Taken { .. }) => format!("This call took {}{value} from the program.", input.name),
            (_, _, location) => format!("This wrote {}{value}{}.", input.name, self.gap(location)),
        };
        self.trail.push(Visit { cursor: self.cursor, lane: self.lane, sought: self.sought.take() });
        (self.lane, self.sought) = (written.lane.unwrap_or(self.lane), Some((position, input)));
        self.leap_to(position)
    }

    /// Names the writers of a location that the trace may lack, as the end of a sentence.
    fn gap(&self, location: Location) -> String {
        let trace = self.navigator.trace;
        let in_memory = matches!(location, Location::Memory { .. } | Location::Taken { .. });
        match trace.restrictions() {
            [] if in_memory && !trace.has(Kind::X86) => {
                "; host code is recorded only with --trace-kinds cuda,lanes,x86".into()
            }
            [] if in_memory && trace.version() == 1 => "; format 1 lacks what calls wrote".into(),
            [] => String::new(),
            flags => format!("; the trace has only what {} kept", flags.join(" and ")),
        }
    }

    /// Undoes the last step along a value.
    pub(super) fn go_back(&mut self) -> Result<(), TraceError> {
        let Some(Visit { cursor, lane, sought }) = self.trail.pop() else {
            self.message = "No value has been followed to here.".into();
            return Ok(());
        };
        (self.lane, self.sought) = (lane, sought);
        self.leap_to(cursor)
    }

    /// Moves to any event. If a warp is being followed, from now on that is the event's.
    fn leap_to(&mut self, position: Position) -> Result<(), TraceError> {
        self.cursor = position;
        let warp = self.current_warp()?.filter(|_| self.following.is_some());
        self.follow(warp);
        Ok(())
    }
}
