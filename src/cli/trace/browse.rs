//! `m2s-rs trace browse`: gives the browser a terminal.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use crate::cli::failure::{Failure, Outcome};
use crate::trace::browse::Browser;
use crate::trace::{Filter, Trace};

pub fn browse(trace: &Trace, filter: Filter) -> Outcome {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        return Err(Failure::new("`trace browse` needs a terminal; `trace show` prints the same events as text"));
    }
    let typed_ahead = RefCell::default();
    let mut browser = Browser::new(trace, filter)?;
    browser.cancel_when(|| wants_to_cancel(&mut typed_ahead.borrow_mut()).unwrap_or(true));
    let outcome = ratatui::try_init().and_then(|mut terminal| {
        while !browser.is_done() {
            // Keys that are already waiting come first, so that holding one down never builds a backlog.
            let waiting = typed_ahead.borrow_mut().pop_front();
            if waiting.is_none() && !event::poll(Duration::ZERO)? {
                terminal.draw(|frame| browser.draw(frame))?;
            }
            if let Some(key) = if waiting.is_some() { waiting } else { read_key()? } {
                browser.press(key);
            }
        }
        Ok(0)
    });
    ratatui::try_restore()?;
    io::stdout().flush()?;
    Ok(outcome?)
}

/// Waits for the terminal's next event, which may be a key.
fn read_key() -> io::Result<Option<KeyEvent>> {
    Ok(event::read()?.as_key_event().filter(|key| key.kind != KeyEventKind::Release))
}

/// Whether Esc or Ctrl-C has been pressed. Other keys are kept for later.
fn wants_to_cancel(typed_ahead: &mut VecDeque<KeyEvent>) -> io::Result<bool> {
    while event::poll(Duration::ZERO)? {
        typed_ahead.extend(read_key()?);
    }
    let cancels =
        typed_ahead.iter().any(|key| key.code == KeyCode::Esc || key.modifiers.contains(KeyModifiers::CONTROL));
    typed_ahead.retain(|_| !cancels);
    Ok(cancels)
}
