//! What the interpreter saw each instruction do just before it was compiled, and what has gone wrong with that since.
//!
//! Compiled code tests every guess that it takes from here, so the profile decides only how fast that is.

use rustc_hash::FxHashMap;

use crate::gpu::kepler::exec::{FAR_BYTES, Grid};
use crate::gpu::kepler::ir::{Addends, Addition, Input, Operation, Space, passing};
use crate::gpu::kepler::state::{
    ALL_LANES, Mask, Pc, PredicateSource, Row, Uniform, Warp, each_lane, first_lane, lanes_where,
};

/// A guess that has held so many times in a row is trusted, whatever came before.
const CONVINCING_STREAK: u32 = 8;
/// How often an instruction's guess may be replaced by another, before it goes without.
const MOST_CORRECTIONS: u8 = 2;
/// A table in which lanes lie further apart than this is too large for the host's nearer caches.
const CACHED_BYTES: u32 = 4 << 20;

/// How many of the active lanes execute an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turnout {
    None,
    Some,
    All,
}

impl Turnout {
    pub const EACH: [Self; 3] = [Self::None, Self::Some, Self::All];
}

/// How carefully an instruction is compiled. Arithmetic guesses nothing unless it is `Hopeful`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caution {
    #[default]
    Hopeful,
    /// An access has a test of its own, which leaves out inactive lanes where it can.
    Exact,
    /// An access takes each lane's address as it comes.
    Scattered,
    /// An access calls its handler.
    Interpreted,
}

/// Why a guard fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An instruction has a turnout that the profile had not seen.
    Unexpected,
    /// A pattern of addresses or a factor is not what the profile says.
    Guess,
    /// A sum wraps between two lanes, or an address is outside its window.
    Range,
    /// A lane of a scattered access is outside the window of the first.
    Scatter,
    /// Double-precision arithmetic gives a NaN.
    Nan,
}

#[derive(Clone, Copy, Default)]
pub struct Guess<T> {
    value: Option<T>,
    streak: u32,
    samples: u32,
}

impl<T: Copy> Guess<T> {
    fn note(&mut self, fits: impl FnOnce(&T) -> bool, other: impl FnOnce() -> Option<T>) {
        self.samples = self.samples.saturating_add(1);
        match self.value.as_ref().is_some_and(fits) {
            true => self.streak = self.streak.saturating_add(1),
            false => (self.value, self.streak) = (other(), 1),
        }
    }

    pub fn trusted(&self) -> Option<T> {
        self.value.filter(|_| self.streak >= CONVINCING_STREAK.min(self.samples - self.samples / 4))
    }
}

/// One instruction.
#[derive(Clone, Default)]
pub struct Site {
    /// How often it had each [`Turnout`].
    pub turnouts: [u64; 3],
    lanes: u64,
    pub caution: Caution,
    /// Of an access: each lane's address, less that of the first.
    pub pattern: Guess<Row>,
    /// Of an access to global memory: how often its addresses rose from lane to lane, less how often they did not.
    rising: i32,
    /// The same for how often they were spread over more than the host's nearer caches hold.
    spread: i32,
    /// Of a product: the first lane's.
    pub factors: [Guess<u32>; 2],
    corrections: u8,
    /// How often its guards have made it change.
    pub revision: u32,
}

impl Site {
    /// Whether it mostly has so few lanes that a loop over them is quicker than a gather.
    pub fn is_sparse(&self) -> bool {
        self.lanes < 8 * (self.turnouts[Turnout::Some as usize] + self.turnouts[Turnout::All as usize])
    }

    /// Whether its lanes mostly lie in order and close together, so that later warps will go on where they end.
    pub fn is_streaming(&self) -> bool {
        self.rising > 0
    }

    /// Whether its lanes are likely to wait for the host's DRAM.
    pub fn is_far_flung(&self) -> bool {
        self.spread > 0
    }
}

#[derive(Default)]
pub struct Profile {
    sites: FxHashMap<Pc, Box<Site>>,
    /// Whether double-precision arithmetic often gives NaNs.
    pub has_nans: bool,
}

impl Profile {
    /// `None` if it has not been seen to run.
    pub fn site(&self, pc: Pc) -> Option<&Site> {
        self.sites.get(&pc).map(|site| &**site)
    }

    /// Notes what `warp` is about to do at `pc`.
    pub fn watch(&mut self, grid: &Grid, warp: &Warp, pc: Pc) {
        let (site, statement) = (self.sites.entry(pc).or_default(), grid.program().statement(pc));
        let passes = statement.condition.map_or(Some(ALL_LANES), |condition| passing(condition, warp.flags));
        let lanes = warp.active & PredicateSource::from(statement.guard).lanes(warp) & passes.unwrap_or(0);
        let turnout = match statement.operation {
            _ if lanes == warp.active => Turnout::All,
            Operation::Branch { only_together: true, .. } => Turnout::None,
            _ if lanes == 0 => Turnout::None,
            _ => Turnout::Some,
        };
        site.turnouts[turnout as usize] += 1;
        site.lanes += u64::from(lanes.count_ones());
        let (addresses, data_type) = match &statement.operation {
            _ if lanes == 0 => return,
            Operation::Memory(access) => {
                let addresses = warp.register(access.address.base);
                if access.space == Space::Generic && !lanes.is_power_of_two() {
                    let vote = |count: i32, holds: bool| count.saturating_add(if holds { 1 } else { -1 });
                    site.rising = vote(site.rising, rise_closely(addresses, lanes));
                    site.spread = vote(site.spread, are_far_flung(addresses, lanes));
                }
                (addresses, access.data_type)
            }
            Operation::LoadConstant(load) => (warp.register(load.index), load.data_type),
            Operation::Add(Addition {
                addends: Addends::Product(inputs) | Addends::UpperProduct { inputs, .. },
                ..
            }) => {
                for (guess, &input) in site.factors.iter_mut().zip(inputs) {
                    let factor = match input {
                        Input::Register(register) => warp.register(register)[first_lane(lanes)],
                        Input::Immediate(word) => word,
                        Input::Constant { bank, offset } => grid.uniform(Uniform::Constant { bank, offset }),
                    };
                    guess.note(|&known| known == factor, || Some(factor));
                }
                return;
            }
            _ => return,
        };
        site.pattern
            .note(|pattern| fits(pattern, addresses, lanes), || pattern_of(addresses, lanes, data_type.bytes()));
    }

    /// Makes the instruction at `pc` compile to code that does not fail for this `cause`.
    pub fn blame(&mut self, pc: Pc, cause: Cause) {
        let site = self.sites.entry(pc).or_default();
        let streak = site.factors.iter().map(|it| it.streak).min().unwrap_or(0).max(site.pattern.streak);
        site.revision += 1;
        match cause {
            // The interpreter is watched after each failure, so the first time the profile knows better already.
            Cause::Unexpected if site.revision == 1 => {}
            Cause::Unexpected => site.turnouts.iter_mut().for_each(|count| *count += 1),
            Cause::Scatter => site.caution = Caution::Interpreted,
            // Perhaps another launch has matrices of another width.
            Cause::Guess if streak >= CONVINCING_STREAK && site.corrections < MOST_CORRECTIONS => site.corrections += 1,
            Cause::Guess => site.caution = site.caution.max(Caution::Scattered),
            Cause::Range => {
                site.caution = match site.caution {
                    Caution::Hopeful => Caution::Exact,
                    Caution::Exact => Caution::Scattered,
                    Caution::Scattered | Caution::Interpreted => Caution::Interpreted,
                }
            }
            Cause::Nan => self.has_nans = true,
        }
    }
}

fn rise_closely(addresses: &Row, lanes: Mask) -> bool {
    let span = addresses[lanes.ilog2() as usize].wrapping_sub(addresses[first_lane(lanes)]);
    span <= FAR_BYTES && each_lane(lanes).is_sorted_by_key(|lane| addresses[lane])
}

fn are_far_flung(addresses: &Row, lanes: Mask) -> bool {
    let distances = || each_lane(lanes).map(|lane| addresses[lane].wrapping_sub(addresses[first_lane(lanes)]) as i32);
    distances().max().zip(distances().min()).is_some_and(|(most, least)| most.abs_diff(least) > CACHED_BYTES)
}

fn fits(pattern: &Row, addresses: &Row, lanes: Mask) -> bool {
    let first_address = |lane: usize| addresses[lane].wrapping_sub(pattern[lane]);
    lanes & lanes_where(|lane| first_address(lane) != first_address(first_lane(lanes))) == 0
}

/// The pattern of `addresses`. Where lanes are missing, it takes them to lie in rows of a matrix like the others.
fn pattern_of(addresses: &Row, lanes: Mask, bytes: u32) -> Option<Row> {
    if lanes == ALL_LANES {
        return Some(Row::from_fn(|lane| addresses[lane].wrapping_sub(addresses[0])));
    }
    let neighbours = || each_lane(lanes).zip(each_lane(lanes).skip(1));
    let distance = |(a, b): (usize, usize)| i64::from(addresses[b].wrapping_sub(addresses[a]) as i32);
    let in_rows_of = |width: usize| {
        let (row, column) = (|lane: usize| (lane / width) as i64, |lane: usize| (lane % width) as i64);
        let across = neighbours().find(|&(a, b)| row(a) == row(b));
        let step = across.map_or(bytes.into(), |(a, b)| distance((a, b)) / (column(b) - column(a)));
        let pitch = |(a, b)| (distance((a, b)) - step * (column(b) - column(a))) / (row(b) - row(a));
        let pitch = neighbours().find(|&(a, b)| row(a) != row(b)).map_or(step * width as i64, pitch);
        Row::from_fn(|lane| (row(lane) * pitch + column(lane) * step) as u32)
    };
    [32, 16, 8, 4].into_iter().map(in_rows_of).find(|pattern| fits(pattern, addresses, lanes))
}
