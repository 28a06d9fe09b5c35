//! What `/` looks for: a number among values and addresses, or text in code and calls.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::observe::*;
use crate::trace::source::Source;
use crate::trace::touch::{self, Span, Use};
use crate::trace::{Filter, Launch, Record, Trace, each_lane, text};

pub enum Query {
    /// The ways to read what was typed.
    Numbers(Vec<u64>),
    Text(Text),
}

/// Where in an event a query matched.
#[derive(Default)]
pub struct Hit {
    pub lane: Option<usize>,
    pub what: String,
}

impl Query {
    /// Quotes make text of a number.
    pub fn new(typed: &str) -> Self {
        match numbers(typed.trim()) {
            numbers if numbers.is_empty() => {
                Self::Text(Text { text: typed.trim_matches('"').to_lowercase(), ..Text::default() })
            }
            numbers => Self::Numbers(numbers),
        }
    }

    /// False if the index shows that nothing in this chunk matches.
    pub fn may_match(&self, trace: &Trace, chunk: usize, filter: &Filter) -> bool {
        match self {
            Self::Numbers(numbers) => numbers.iter().any(|&number| {
                let [low, high] = [number as u32, (number >> 32) as u32];
                (high == 0 || trace.may_have_value(chunk, high)) && trace.may_have_value(chunk, low)
                    || [Use::Read, Use::Write].into_iter().any(|used| trace.may_touch(chunk, used, (number, number)))
            }),
            Self::Text(text) => text.may_match(trace, chunk, filter),
        }
    }

    pub fn find(&self, record: &Record) -> Option<Hit> {
        match self {
            Self::Text(text) => text.matches(record).then(Hit::default),
            Self::Numbers(numbers) => numbers.iter().find_map(|&number| match record.instruction() {
                Some((instruction, launch)) => in_lanes(instruction, launch, number),
                None => on_host(&record.event, number),
            }),
        }
    }
}

/// Digits alone are decimal, unless they look like the hexadecimal that the screen shows.
fn numbers(typed: &str) -> Vec<u64> {
    let (digits, lower) = (typed.chars().filter(char::is_ascii_digit).count(), typed.to_ascii_lowercase());
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    if let Some(digits) = lower.strip_prefix("0x") {
        return Vec::from_iter(hexadecimal(digits));
    }
    let is_padded = typed.len() > 1 && typed.starts_with('0');
    match (typed.parse::<u64>(), typed.parse::<i64>(), hexadecimal(&lower), typed.parse::<f64>()) {
        (Ok(_), _, Some(padded), _) if is_padded => vec![padded],
        (Ok(decimal), _, Some(hexadecimal), _) if typed.len() >= 8 => vec![decimal, hexadecimal],
        (Ok(decimal), ..) => vec![decimal],
        (_, Ok(signed), ..) => {
            i32::try_from(signed).map(|it| u64::from(it as u32)).into_iter().chain([signed as u64]).collect()
        }
        // `f2f` and `fadd` are opcodes.
        (_, _, Some(hexadecimal), _) if digits > 1 || typed.len() >= 6 => vec![hexadecimal],
        (.., Ok(float)) if digits > 0 => vec![(float as f32).to_bits().into(), float.to_bits()],
        _ => Vec::new(),
    }
}

fn in_lanes(instruction: &GpuInstruction, launch: &Launch, number: u64) -> Option<Hit> {
    let effects = instruction.effects.as_deref()?;
    let hit = |lane, what: String| Hit { lane: Some(lane), what: format!("Lane {lane}: {what}") };
    let words = if number > u32::MAX.into() { 2 } else { 1 };
    for registers in [&effects.registers, &effects.stored].into_iter().flat_map(|all| all.chunks_exact(words)) {
        let value = |lane: usize| registers.iter().rev().fold(0, |all, word| all << 32 | u64::from(word.lanes[lane]));
        if let Some(lane) = each_lane(instruction.executed).find(|&lane| value(lane) == number) {
            return Some(hit(lane, format!("{} is {number:#x}.", text::register_name(registers[0].register))));
        }
    }
    effects.accesses.iter().chain(&effects.texels).find_map(|access| {
        let in_global = touch::lanes(access, launch).find(|&(_, span)| holds(span, number)).map(|(lane, _)| lane);
        let lane = in_global.or_else(|| each_lane(access.mask).find(|&lane| access.addresses[lane] == number))?;
        Some(hit(lane, format!("{} {} at {number:#x}.", text::word(access.space), text::word(access.operation))))
    })
}

fn on_host(event: &Event, number: u64) -> Option<Hit> {
    // A vector holds several numbers.
    let has = |value: u128, is_vector: bool| {
        let bits = if number > u32::MAX.into() { 64 } else { 32 };
        let mut parts = (0..128).step_by(bits).map(|shift| value >> shift).take_while(|&rest| rest != 0);
        value == number.into() || is_vector && parts.any(|rest| rest as u64 & u64::MAX >> (64 - bits) == number)
    };
    let hit = |what| Hit { lane: None, what };
    if let Event::X86Instruction(instruction) = event
        && let Some((name, _)) =
            instruction.registers.iter().find(|(name, it)| name != "flags" && has(*it, name.contains("mm")))
    {
        return Some(hit(format!("{name} holds {number:#x}.")));
    }
    if let Some(access) = touch::host_accesses(event).iter().find(|access| has(access.value, access.bytes > 8)) {
        return Some(hit(format!("{} holds {number:#x}.", text::x86_location(access, None))));
    }
    let mut used = None;
    touch::each(event, None, |how, span| used = used.or(holds(span, number).then_some(how)));
    used.map(|used| hit(format!("A {} at {number:#x}.", text::word(used))))
}

fn holds((first, last): Span, address: u64) -> bool {
    (first..=last).contains(&address)
}

/// Text in lower case, and the instructions that have been found to have it or not.
#[derive(Default)]
pub struct Text {
    text: String,
    /// The PCs that match in each kernel. The trace keeps listings and objects alive, so their addresses name them.
    kernels: RefCell<FxHashMap<*const Listing, Vec<Span>>>,
    host: RefCell<FxHashMap<(*const ObjectFile, u64), bool>>,
}

impl Text {
    fn is_in(&self, text: &str) -> bool {
        text.to_lowercase().contains(&self.text)
    }

    fn with_pcs<T>(&self, kernel: &Arc<Listing>, source: &Excerpt, then: impl FnOnce(&[Span]) -> T) -> T {
        let matches = |instruction: &&ListedInstruction| {
            let quote = instruction.source.map(|line| Source { files: &kernel.files, text: source }.quote(line));
            self.is_in(&format!("{:04x}  {}", instruction.pc, instruction.text))
                || quote.is_some_and(|it| self.is_in(&it))
        };
        let find = || kernel.instructions.iter().filter(matches).map(|it| (it.pc.into(), it.pc.into())).collect();
        then(self.kernels.borrow_mut().entry(Arc::as_ptr(kernel)).or_insert_with(find))
    }

    fn may_match(&self, trace: &Trace, chunk: usize, filter: &Filter) -> bool {
        let may_run = |pcs: &[Span]| trace.may_run(chunk, pcs);
        trace.kinds_in(chunk, filter).any(|kind| {
            kind != Kind::Gpu
                || Stall::ALL.iter().any(|stall| stall.name().contains(&self.text))
                || trace.has_kernel(chunk, |(kernel, source)| self.with_pcs(kernel, source, may_run))
        })
    }

    fn matches(&self, record: &Record) -> bool {
        match (record.instruction(), &record.event) {
            (Some((instruction, launch)), _) => {
                let (pc, wait) = (u64::from(instruction.pc), instruction.timing.as_ref().and_then(text::chief_wait));
                self.with_pcs(&launch.start.kernel, &launch.source, |pcs| pcs.binary_search(&(pc, pc)).is_ok())
                    || wait.is_some_and(|(_, stall)| stall.name().contains(&self.text))
            }
            (None, Event::X86Instruction(x86)) => {
                let parts = || [text::x86_place(x86), text::x86_code(x86), text::x86_quote(x86).unwrap_or_default()];
                let matches = || parts().iter().any(|part| self.is_in(part));
                // Code from no file may be rewritten.
                let Some(object) = &x86.object else { return matches() };
                *self.host.borrow_mut().entry((Arc::as_ptr(object), x86.address)).or_insert_with(matches)
            }
            (None, event) => self.is_in(&text::describe(event)),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_read_as_the_screen_shows_them() {
        let cases: [(&str, &[u64]); 8] = [
            ("100", &[100]),
            ("0X100", &[0x100]),
            ("00000100", &[0x100]),
            ("16c100", &[0x16c100]),
            ("40000000", &[40_000_000, 0x4000_0000]),
            ("-2", &[0xffff_fffe, u64::MAX - 1]),
            ("1.5", &[0x3fc0_0000, 0x3ff8 << 48]),
            ("ffffffff", &[0xffff_ffff]),
        ];
        cases.into_iter().for_each(|(typed, expected)| assert_eq!(super::numbers(typed), expected, "{typed}"));
        ["fadd", "f2f", "inf", "\"100\"", "R2", ""]
            .into_iter()
            .for_each(|it| assert!(super::numbers(it).is_empty(), "{it}"));
    }
}
