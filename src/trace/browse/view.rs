//! Draws the browser: the list of events above, and below it the current warp's source, state and registers.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Clear, Paragraph, Wrap};

use super::navigator::Direction;
use super::warps::WarpState;
use super::{Browser, Numbers, list_line};
use crate::observe::{GpuInstruction, SourceLine, Stall};
use crate::trace::text::{self, printable};
use crate::trace::{Launch, Record, TraceError};

const KEYS: [(&str, &str); 14] = [
    ("↓ ↑  j k", "next or previous event"),
    ("→ ←  l h", "next or previous instruction of this warp"),
    ("PgDn PgUp", "a page on or back (also space and b)"),
    ("Home End", "first or last event (also g and G)"),
    ("f", "follow this warp, or stop following"),
    ("w", "follow another warp"),
    ("c", "jump to a cycle"),
    ("p", "jump to the next execution of a PC"),
    ("/  n  N", "search; next match; previous match"),
    ("v", "registers as hexadecimal, integers or floats"),
    ("[  ]", "scroll the registers"),
    ("R", "replay a long warp from its start"),
    ("?", "this help"),
    ("q", "quit"),
];
const HINTS: &str = "↑↓ step  ←→ in warp  f follow  c cycle  p pc  / search  v values  ? help  q quit";
const LABEL_WIDTH: usize = 8;

impl Browser<'_> {
    /// Draws the whole screen.
    pub fn draw(&mut self, frame: &mut Frame) {
        let [title, list, middle, registers, status] =
            Layout::vertical([Length(1), Fill(4), Fill(3), Fill(4), Length(1)]).areas(frame.area());
        if let Err(error) = self.draw_panes(frame, [title, list, middle, registers]) {
            self.message = error.to_string();
        }
        let line = match &self.prompt {
            Some((question, answer)) => Line::from(format!("Type {}: {answer}█", question.wants())),
            None if self.message.is_empty() => Line::from(HINTS).dim(),
            None => Line::from(printable(&self.message)).yellow(),
        };
        frame.render_widget(line, status);
        if self.help {
            let area = frame.area().centered(Length(62), Length(KEYS.len() as u16 + 2));
            let lines = KEYS.map(|(keys, meaning)| Line::from(vec![format!(" {keys:<12}").bold(), meaning.into()]));
            frame.render_widget(Clear, area);
            frame.render_widget(Paragraph::new(lines.to_vec()).block(Block::bordered().title(" Keys ")), area);
        }
    }

    fn draw_panes(&mut self, frame: &mut Frame, [title, list, middle, registers]: [Rect; 4]) -> Result<(), TraceError> {
        let record = self.navigator.record(self.cursor)?;
        frame.render_widget(Paragraph::new(self.title(&record)).reversed(), title);
        let Some((instruction, launch)) = record.instruction() else {
            let detail = Paragraph::new(list_line(&record)).wrap(Wrap { trim: true }).block(pane("Event"));
            frame.render_widget(detail, middle.union(registers));
            return self.draw_list(frame, list);
        };
        let state = self.warps.after(&mut self.navigator, self.cursor, instruction.warp)?;
        let [source, warp] = Layout::horizontal([Percentage(55), Fill(1)]).spacing(1).areas(middle);
        frame.render_widget(source_pane(instruction.pc, launch, source.height.saturating_sub(1).into()), source);
        frame.render_widget(warp_pane(instruction, launch, &state), warp);
        frame.render_widget(self.register_pane(instruction, launch, &state, registers.width.into()), registers);
        self.draw_list(frame, list)
    }

    fn title(&self, record: &Record) -> String {
        let mut title = format!(" {}  event {}", self.navigator.trace.path().display(), record.number);
        if let Some(warp) = self.following {
            title += &format!("  following block {} warp {}", warp.block, warp.warp);
        }
        if let Some(launch) = &record.launch {
            title += &format!("  {}", text::describe_launch(&launch.start));
        }
        printable(&title).into_owned()
    }

    /// The cursor stays in the middle, except near either end.
    fn draw_list(&mut self, frame: &mut Frame, area: Rect) -> Result<(), TraceError> {
        self.page = usize::from(area.height).saturating_sub(1).max(1);
        let mut walk = |direction, count| self.navigator.walk(self.cursor, direction, &self.filter, count);
        let mut after = walk(Direction::Forward, self.page - 1)?;
        let before = walk(Direction::Backward, self.page - 1 - after.len().min(self.page / 2))?;
        after.truncate(self.page - 1 - before.len());
        let mut lines = vec![Line::from(text::COLUMNS).dim()];
        for position in before.into_iter().rev().chain([self.cursor]).chain(after) {
            let record = self.navigator.record(position)?;
            let (marker, style) = match (position == self.cursor, record.instruction()) {
                (true, _) => (">", Style::new().reversed()),
                (false, Some(_)) => (" ", Style::new()),
                (false, None) => (" ", Style::new().cyan()),
            };
            let line = list_line(&record);
            lines.push(Line::styled(format!("{marker}{}", line.strip_prefix(' ').unwrap_or(&line)), style));
        }
        frame.render_widget(Paragraph::new(lines), area);
        Ok(())
    }

    fn register_pane(
        &mut self,
        instruction: &GpuInstruction,
        launch: &Launch,
        state: &WarpState,
        width: usize,
    ) -> Paragraph<'static> {
        let note = if state.incomplete { "; R replays what came earlier" } else { "" };
        let block = pane(&format!("Lanes after this instruction ({}{note})", text::word(self.numbers)));
        let Some(effects) = &instruction.effects else {
            return Paragraph::new("This trace was recorded without the kind `lanes`.").block(block);
        };
        let (reads, writes) =
            launch.start.kernel.at(instruction.pc).map_or((&[][..], &[][..]), |i| (&i.reads, &i.writes));
        let mut registers: Vec<_> = state.registers.iter().collect();
        let mut rows = Vec::new();
        match &mut self.first_register {
            Some(first) => {
                *first = (*first).min(registers.len().saturating_sub(1));
                registers.drain(..*first);
            }
            None => {
                registers.sort_by_key(|(register, _)| (!writes.contains(register), !reads.contains(register)));
                for access in &effects.accesses {
                    let cell =
                        |lane: usize| (access.mask >> lane & 1 != 0).then(|| format!("{:x}", access.addresses[lane]));
                    rows.push((text::word(access.space), Color::Magenta, std::array::from_fn(cell)));
                }
            }
        }
        for (&register, lanes) in registers {
            let colour = if writes.contains(&register) { Color::Yellow } else { Color::Reset };
            rows.push((text::register_name(register), colour, lanes.map(|value| Some(self.numbers.format(value?)))));
        }
        Paragraph::new(lane_table(&rows, instruction.executed, width)).block(block)
    }
}

impl Numbers {
    fn format(self, bits: u32) -> String {
        match (self, f32::from_bits(bits)) {
            (Self::Hexadecimal, _) => format!("{bits:08x}"),
            (Self::Integer, _) => (bits as i32).to_string(),
            (Self::Float, float) if format!("{float:?}").len() <= 10 => format!("{float:?}"),
            (Self::Float, float) => format!("{float:.3e}"),
        }
    }
}

fn pane(title: &str) -> Block<'static> {
    Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(format!("─ {} ", printable(title)).bold())
}

/// Each row's 32 cells, folded to fit the width, or one if they agree. Lanes that did not execute are dim.
fn lane_table(rows: &[(String, Color, [Option<String>; 32])], executed: u32, width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for (name, colour, cells) in rows {
        let cell_width = cells.iter().flatten().map(String::len).max().unwrap_or(0).max(2) + 1;
        let fits = |columns: &usize| LABEL_WIDTH + 3 + columns * cell_width <= width;
        let columns = [32, 16, 8].into_iter().find(fits).unwrap_or(4);
        let label = |name: &str, lanes: String| [format!("{name:<LABEL_WIDTH$}").bold().fg(*colour), lanes.dim()];
        if let Some(value) = cells[0].as_ref().filter(|_| cells.iter().all(|cell| *cell == cells[0])) {
            lines.push(Line::from_iter(label(name, "all ".into()).into_iter().chain([value.clone().fg(*colour)])));
            continue;
        }
        for first in (0..32).step_by(columns) {
            let label = label(if first == 0 { name } else { "" }, format!("{first:>2}:"));
            let cells = (first..first + columns).map(|lane| {
                let cell = Span::from(format!("{:>cell_width$}", cells[lane].as_deref().unwrap_or("·")));
                if executed >> lane & 1 != 0 { cell.fg(*colour) } else { cell.dim() }
            });
            lines.push(Line::from_iter(label.into_iter().chain(cells)));
        }
    }
    lines
}

fn source_pane(pc: u32, launch: &Launch, height: usize) -> Paragraph<'static> {
    let Some(current) = launch.line(pc).filter(|line| launch.source.contains_key(line)) else {
        let place = launch
            .place(pc)
            .map_or("Build with -lineinfo to see the source.".into(), |place| format!("{place} was not found."));
        return Paragraph::new(printable(&place).into_owned()).block(pane("Source"));
    };
    let first = SourceLine { line: current.line.saturating_sub(height as u32 / 2), ..current };
    let lines = launch.source.range(first..).take_while(|(line, _)| line.file == current.file).take(height).map(
        |(line, text)| {
            let shown =
                Line::from(format!("{}{:>4} {}", if *line == current { ">" } else { " " }, line.line, printable(text)));
            if *line == current { shown.yellow().bold() } else { shown }
        },
    );
    Paragraph::new(Vec::from_iter(lines)).block(pane(&launch.place(pc).unwrap_or_default()))
}

fn warp_pane(instruction: &GpuInstruction, launch: &Launch, state: &WarpState) -> Paragraph<'static> {
    let mut lines = Vec::new();
    let mut row =
        |label: &str, text: String| lines.push(Line::from(vec![format!("{label:<LABEL_WIDTH$}").dim(), text.into()]));
    let lane = |lane: u32| match (instruction.active >> lane & 1, instruction.executed >> lane & 1) {
        (_, 1) => '█',
        (1, _) => '░',
        _ => '·',
    };
    row("lanes", (0..32).map(lane).collect());
    if let Some(timing) = &instruction.timing {
        let waits = Stall::ALL.into_iter().zip(timing.waited).filter(|(_, cycles)| *cycles > 0);
        let waits: Vec<_> = waits.map(|(stall, cycles)| format!("{cycles} {}", stall.name())).collect();
        row("waited", if waits.is_empty() { "0".into() } else { waits.join(", ") });
    }
    if state.stack.is_empty() {
        row("stack", "empty".into());
    }
    for (depth, entry) in state.stack.iter().rev().enumerate() {
        row(if depth == 0 { "stack" } else { "" }, text::stack_entry(entry));
    }
    for (predicate, lanes) in &state.predicates {
        row(&format!("P{predicate}"), (0..32).map(|lane| if lanes >> lane & 1 != 0 { '1' } else { '0' }).collect());
    }
    let [x, y, z] = launch.block_coordinates(instruction.warp.block);
    Paragraph::new(lines).block(pane(&format!("Block ({x},{y},{z}) warp {}", instruction.warp.warp)))
}
