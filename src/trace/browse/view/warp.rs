//! The panes of a warp instruction: its warp's state, and its lanes' registers.

use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::pane;
use crate::observe::GpuInstruction;
use crate::trace::browse::Browser;
use crate::trace::browse::warps::WarpState;
use crate::trace::{Launch, text};

const LABEL_WIDTH: usize = 8;

impl Browser<'_> {
    pub(super) fn lane_pane(
        &mut self,
        instruction: &GpuInstruction,
        launch: &Launch,
        state: &WarpState,
        lane: usize,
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
        Paragraph::new(lane_table(&rows, instruction.executed, lane, width)).block(block)
    }
}

/// Each row's 32 cells, folded to fit the width, or one if they agree. Lanes that did not execute are dim, and the
/// `chosen` one is underlined.
fn lane_table(
    rows: &[(String, Color, [Option<String>; 32])],
    executed: u32,
    chosen: usize,
    width: usize,
) -> Vec<Line<'static>> {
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
                let cell = if lane == chosen { cell.underlined() } else { cell };
                if executed >> lane & 1 != 0 { cell.fg(*colour) } else { cell.dim() }
            });
            lines.push(Line::from_iter(label.into_iter().chain(cells)));
        }
    }
    lines
}

pub fn warp_pane(instruction: &GpuInstruction, launch: &Launch, state: &WarpState) -> Paragraph<'static> {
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
        let waits: Vec<_> = text::waits(timing).map(|(reason, cycles)| format!("{cycles} {reason}")).collect();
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
