//! The list of host instructions, as it is built.

use iced_x86::Register;
use rustc_hash::FxHashMap;

use super::exit::Exit;
use super::form::{Action, Class, Escape, Home, Instruction, Op, Operand, Test, Unit, Value};

/// Few lists have more instructions. Only what is used of the room costs anything, and growing would copy it.
const USUAL_ROOM: usize = 4096;

pub(super) struct ValueInfo {
    pub class: Class,
    /// Where it lies when the code starts. Otherwise an instruction gives it.
    pub home: Option<Home>,
    rank: u32,
}

pub struct Graph {
    pub unit: Unit,
    pub(super) instructions: Vec<Instruction>,
    pub(super) values: Vec<ValueInfo>,
    pub(super) exits: Vec<Exit>,
    /// The constants, which lie before the code.
    pub(super) pool: Vec<u32>,
    pooled: FxHashMap<[u32; 16], Value>,
    pooled_words: FxHashMap<u32, Value>,
    /// The position of each pure instruction so far, by its [`Op::fingerprint`].
    computed: FxHashMap<u64, usize>,
    /// What each home that has been used holds now.
    contents: FxHashMap<(Home, Class), Value>,
    latest_rank: u32,
    /// The rank of the last instruction that no save may pass, and whether instructions now go as early as they can.
    fence: u32,
    pub hoists: bool,
}

impl Graph {
    pub fn new(unit: Unit) -> Self {
        let (values, exits, pool, pooled, pooled_words, contents) = Default::default();
        let (instructions, computed) =
            (Vec::with_capacity(USUAL_ROOM), FxHashMap::with_capacity_and_hasher(USUAL_ROOM / 8, <_>::default()));
        let (latest_rank, fence, hoists) = (0, 0, false);
        Self {
            unit,
            instructions,
            values,
            exits,
            pool,
            pooled,
            pooled_words,
            computed,
            contents,
            latest_rank,
            fence,
            hoists,
        }
    }

    fn value(&mut self, class: Class, home: Option<Home>, rank: u32) -> Value {
        self.values.push(ValueInfo { class, home, rank });
        Value(self.values.len() as u32 - 1)
    }

    fn push(&mut self, action: Action, op: Op, class: Option<Class>) -> Option<Value> {
        let mut rank = self.fence;
        if self.hoists {
            op.for_each_input(|input| rank = rank.max(self.values[input.index()].rank));
        } else {
            self.latest_rank += 1;
            rank = self.latest_rank;
            if action.shows_state() || matches!(action, Action::Save { .. }) {
                self.fence = rank;
            }
        }
        let result = class.map(|class| self.value(class, None, rank));
        self.instructions.push(Instruction { action, op, result, rank });
        result
    }

    /// Keeps what is hoisted from now on behind all that there is.
    pub fn fence(&mut self) {
        self.fence = self.latest_rank;
    }

    pub fn perform(&mut self, action: Action, op: Op) {
        self.push(action, op, None);
    }

    pub fn produce(&mut self, action: Action, op: Op, class: Class) -> Value {
        self.push(action, op, Some(class)).expect("it was given a class")
    }

    /// The same for an action that is pure, and so is needed only once.
    pub fn produce_once(&mut self, action: Action, op: Op, class: Class) -> Value {
        let position = *self.computed.entry(op.fingerprint()).or_insert(self.instructions.len());
        let known = self.instructions.get(position).filter(|known| known.action == action && known.op == op);
        known.and_then(|known| known.result).unwrap_or_else(|| self.produce(action, op, class))
    }

    pub fn compute(&mut self, op: Op, class: Class) -> Value {
        self.produce_once(Action::Compute, op, class)
    }

    pub fn load(&mut self, op: Op, class: Class) -> Value {
        self.produce(Action::Load, op, class)
    }

    pub fn store(&mut self, op: Op) {
        self.perform(Action::Store, op);
    }

    /// The vector whose word `n` is `word(n)`.
    pub fn constant_vector(&mut self, word: impl Fn(usize) -> u32) -> Value {
        let lanes = self.unit.lanes();
        let words = std::array::from_fn(|lane| if lane < lanes { word(lane) } else { 0 });
        if let Some(&known) = self.pooled.get(&words) {
            return known;
        }
        self.pool.resize(self.pool.len().next_multiple_of(lanes), 0);
        let value = self.value(Class::Vector, Some(Home::new(Register::RIP, 4 * self.pool.len())), 0);
        self.pool.extend(&words[..lanes]);
        self.pooled.insert(words, value);
        value
    }

    pub fn constant_word(&mut self, word: u32) -> Value {
        if let Some(&known) = self.pooled_words.get(&word) {
            return known;
        }
        let value = self.value(Class::Word, Some(Home::new(Register::RIP, 4 * self.pool.len())), 0);
        self.pool.push(word);
        self.pooled_words.insert(word, value);
        value
    }

    /// What `home` holds. A home that is written must always be read with one class.
    pub fn content(&mut self, home: Home, class: Class) -> Value {
        if let Some(&known) = self.contents.get(&(home, class)) {
            return known;
        }
        let value = self.value(class, Some(home), 0);
        self.contents.insert((home, class), value);
        value
    }

    pub fn save(&mut self, home: Home, value: Value) {
        let old = self.contents.insert((home, self.values[value.index()].class), value);
        if old != Some(value) {
            self.perform(Action::Save { home, old }, Op::of(&[Operand::register(value)]));
        }
    }

    /// Performs an action that writes these homes itself.
    pub fn overwrite(&mut self, homes: &[(Home, Class)], action: Action) {
        for key @ &(home, _) in homes {
            if let old @ Some(_) = self.contents.get(key).copied() {
                self.perform(Action::Save { home, old }, Op::of(&[]));
            }
        }
        self.perform(action, Op::of(&[]));
        for &(home, class) in homes {
            let value = self.produce(Action::Define(home), Op::of(&[]), class);
            self.contents.insert((home, class), value);
        }
        // A save that came before those definitions would not know that it destroys one.
        self.fence();
    }

    pub fn add_exit(&mut self, exit: Exit) -> u32 {
        self.exits.push(exit);
        self.exits.len() as u32 - 1
    }

    pub fn escape_if(&mut self, test: Test, escape: Escape) {
        self.perform(Action::EscapeIf(test.condition, escape), Op::new(test.code, &test.operands));
    }

    /// The number by which [`action_mut`](Self::action_mut) finds the next instruction.
    pub fn position(&self) -> usize {
        self.instructions.len()
    }

    pub fn action_mut(&mut self, position: usize) -> &mut Action {
        &mut self.instructions[position].action
    }
}
