//! Where the front end goes after a branch: the predictor of directions, and the three that give targets.

use crate::config::Config;
use crate::cpu::counts::Count;
use crate::cpu::decode::{BranchKind, Ending};
use crate::uarch::branch::{Branch, BranchPredictor};

const TARGET_WAYS: usize = 4;
/// The two tables of indirect targets see the latest 3 and the latest 16 taken branches, with four bits for each.
const PATH_MASKS: [u64; 2] = [0xfff, u64::MAX];

/// How a prediction turns out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Right,
    /// The branch is taken, as predicted, but only the decoder can say where to.
    LateTarget,
    /// Only executing the branch shows the mistake, which has this count.
    Wrong(Count),
}

/// The addresses that calls will return to. When it overflows, the oldest is lost.
#[derive(Clone)]
pub struct ReturnStack {
    addresses: Vec<u64>,
    top: usize,
}

impl ReturnStack {
    pub fn new(config: &Config) -> Self {
        Self { addresses: vec![0; config.cpu_branch.return_stack as usize], top: 0 }
    }

    #[inline]
    fn push(&mut self, address: u64) {
        self.top = if self.top + 1 < self.addresses.len() { self.top + 1 } else { 0 };
        self.addresses.get_mut(self.top).into_iter().for_each(|entry| *entry = address);
    }

    #[inline]
    fn pop(&mut self) -> Option<u64> {
        let address = *self.addresses.get(self.top)?;
        self.top = self.top.checked_sub(1).unwrap_or(self.addresses.len() - 1);
        Some(address)
    }
}

#[derive(Clone, Copy, Default)]
struct TargetSet {
    /// The low halves of the branches' addresses, the newest first.
    tags: [u32; TARGET_WAYS],
    targets: [u64; TARGET_WAYS],
}

/// The predictors that the threads of a core share.
pub struct BranchUnit {
    directions: Box<dyn BranchPredictor>,
    /// The branch target buffer: where each branch went when it was last taken.
    target_sets: Vec<TargetSet>,
    /// For indirect branches that have gone to several places: a tag and a target, by the path that led there.
    by_path: [Vec<(u64, u64)>; 2],
    path: u64,
    is_perfect: bool,
}

impl BranchUnit {
    pub fn new(config: &Config, directions: Box<dyn BranchPredictor>) -> Self {
        let settings = &config.cpu_branch;
        Self {
            directions,
            target_sets: vec![TargetSet::default(); (settings.target_buffer as usize).div_ceil(TARGET_WAYS)],
            by_path: [(); 2].map(|()| vec![(0, 0); settings.indirect_targets.div_ceil(2) as usize]),
            path: 0,
            is_perfect: settings.perfect,
        }
    }

    /// Predicts a branch that went to `to`, and learns from it.
    #[inline(always)]
    pub fn judge(&mut self, branch: &Ending, to: u64, returns: &mut ReturnStack) -> Verdict {
        let verdict = if branch.kind == BranchKind::Conditional {
            let taken = to != branch.next;
            let prediction = self.directions.predict_and_update(Branch::new(branch.address, branch.target), taken);
            let verdict = if taken { self.judge_direct(branch, to) } else { Verdict::Right };
            if prediction == taken { verdict } else { Verdict::Wrong(Count::DirectionMisses) }
        } else {
            self.judge_unconditional(branch, to, returns)
        };
        if self.is_perfect { Verdict::Right } else { verdict }
    }

    #[inline(always)]
    fn judge_unconditional(&mut self, branch: &Ending, to: u64, returns: &mut ReturnStack) -> Verdict {
        if matches!(branch.kind, BranchKind::Call | BranchKind::IndirectCall) {
            returns.push(branch.next);
        }
        let unless = |is_right, count| if is_right { Verdict::Right } else { Verdict::Wrong(count) };
        match branch.kind {
            BranchKind::Conditional | BranchKind::Jump | BranchKind::Call => self.judge_direct(branch, to),
            BranchKind::IndirectJump | BranchKind::IndirectCall => {
                unless(self.foresees(branch, to), Count::IndirectMisses)
            }
            BranchKind::Return => {
                unless(returns.pop().map_or_else(|| self.foresees(branch, to), |top| top == to), Count::ReturnMisses)
            }
        }
    }

    #[inline(always)]
    fn judge_direct(&mut self, branch: &Ending, to: u64) -> Verdict {
        if self.take(branch, to) == to { Verdict::Right } else { Verdict::LateTarget }
    }

    /// Notes a taken branch, and returns the target that the buffer had for it, or 0.
    #[inline(always)]
    fn take(&mut self, branch: &Ending, to: u64) -> u64 {
        self.path = self.path << 4 ^ mix(to) >> 56;
        let position = scale(mix(branch.address), self.target_sets.len());
        let Some(set) = self.target_sets.get_mut(position) else { return 0 };
        let tag = branch.address as u32;
        // A search that stopped early would be a branch that the host cannot predict.
        let matches = set.tags.iter().rfold(0_u32, |matches, &other| matches << 1 | u32::from(other == tag));
        if matches == 0 {
            set.tags.rotate_right(1);
            set.targets.rotate_right(1);
            (set.tags[0], set.targets[0]) = (tag, to);
            return 0;
        }
        let way = matches.trailing_zeros() as usize;
        std::mem::replace(&mut set.targets[way], to)
    }

    /// Whether the target of an indirect branch is predicted. The longest path that knows the branch decides, and a
    /// mistake makes an entry for the next longer one.
    fn foresees(&mut self, branch: &Ending, to: u64) -> bool {
        let tags = PATH_MASKS.map(|mask| mix(self.path & mask ^ mix(branch.address)));
        let mut prediction = self.take(branch, to);
        let mut next_table = (prediction != 0).then_some(0);
        for (table, tag) in tags.into_iter().enumerate() {
            if let Some(entry) = self.entry(table, tag).filter(|entry| entry.0 == tag) {
                (prediction, next_table) = (std::mem::replace(&mut entry.1, to), Some(table + 1));
            }
        }
        if let Some(table) = next_table.filter(|&table| prediction != to && table < tags.len()) {
            self.entry(table, tags[table]).into_iter().for_each(|entry| *entry = (tags[table], to));
        }
        prediction == to
    }

    fn entry(&mut self, table: usize, tag: u64) -> Option<&mut (u64, u64)> {
        let position = scale(tag, self.by_path[table].len());
        self.by_path[table].get_mut(position)
    }
}

/// Makes the high bits depend on all the others.
#[inline(always)]
fn mix(value: u64) -> u64 {
    value.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A position below `len`, from the high bits of a hash.
#[inline(always)]
fn scale(hash: u64, len: usize) -> usize {
    (((hash >> 32) * len as u64) >> 32) as usize
}
