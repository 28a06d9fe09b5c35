//! A kernel's code, compiled into handlers.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use super::compiler::Compiler;
use super::context::Context;
use super::handler::Handler;
use super::ops;
use crate::gpu::kepler::cubin::ModuleImage;
use crate::gpu::kepler::ir::{Code, FlagReaders, Liveness, Place, SideEffects, Statement, Uses};
use crate::gpu::kepler::isa::Instruction;
use crate::gpu::kepler::state::{Dim3, Flow, Pc, PredicateSource, RegisterLayout, Row, VectorUnit};

/// What the inner loop needs of an instruction.
pub struct Op {
    pub handler: Handler,
    pub guard: PredicateSource,
    pub side_effects: SideEffects,
    /// If it has `.S`, the handler of the rest.
    without_sync: Option<Handler>,
}

impl Op {
    fn new(compiler: &Compiler) -> Self {
        let (handler, side_effects) = (ops::compile(compiler), compiler.code.side_effects(compiler.pc));
        let without_sync = compiler.statement.then_sync.then(|| ops::operation(compiler));
        Self { handler, guard: compiler.statement.guard.into(), side_effects, without_sync }
    }

    /// Executes it in the active lanes that pass its guard.
    #[inline(always)]
    pub fn run(&self, context: &mut Context) -> Flow {
        self.handler.run(context, context.warp.active & context.test(self.guard))
    }

    /// The same, for a caller that does its `.S` itself.
    #[inline(always)]
    pub fn run_without_sync(&self, context: &mut Context) -> Flow {
        self.without_sync.as_ref().unwrap_or(&self.handler).run(context, context.warp.active & context.test(self.guard))
    }
}

/// The code of one kernel, ready to run.
pub struct Program {
    id: u64,
    entry: Pc,
    entry_address: u32,
    pub code: Code,
    pub has_grid_barrier: bool,
    pub ops: Vec<Op>,
    pub(super) layout: RegisterLayout,
    liveness: OnceLock<Liveness>,
    read_unset: OnceLock<Vec<usize>>,
    uses: OnceLock<Vec<Uses>>,
    /// The shape of its first launch's blocks, which most later ones have too, and their warps' `threadIdx`.
    pub(super) first_thread_ids: OnceLock<(Dim3, Arc<[[Row; 3]]>)>,
}

impl Program {
    /// Compiles the kernel that starts at `entry_address`.
    pub fn new(id: u64, image: &ModuleImage, entry_address: u32, simd: VectorUnit) -> Self {
        let code = Code::new(image, entry_address);
        #[allow(unsafe_code)]
        // SAFETY: its sources and targets go only into this program's handlers. Those run only on a `Context` of a grid
        // of this program, and `Block::context`, which alone makes one, asserts that the layout fits.
        let layout = RefCell::new(unsafe { RegisterLayout::new() });
        let flag_readers = &FlagReaders::new(&code);
        let compile =
            |(pc, statement)| Op::new(&Compiler { statement, pc, code: &code, flag_readers, simd, layout: &layout });
        let ops = code.statements().enumerate().map(compile).collect();
        let entry = code.find(entry_address).unwrap_or(code.lines.len() - 1);
        let has_grid_barrier = code.has_grid_barrier();
        let (liveness, read_unset, uses, first_thread_ids) = Default::default();
        Self {
            id,
            entry,
            entry_address,
            code,
            has_grid_barrier,
            ops,
            layout: layout.into_inner(),
            liveness,
            read_unset,
            uses,
            first_thread_ids,
        }
    }

    /// The operands of the instruction at `pc`, for those who ask at each step.
    pub fn uses(&self, pc: Pc) -> &Uses {
        &self.uses.get_or_init(|| self.code.statements().map(Statement::uses).collect())[pc]
    }

    pub fn layout(&self) -> &RegisterLayout {
        &self.layout
    }

    /// Keeps every register right, even those that the kernel never reads, for a test to look at.
    #[cfg(test)]
    pub fn keep_dead_registers(&self) {
        self.liveness.get_or_init(|| Liveness::of_everything(&self.code));
    }

    pub fn liveness(&self) -> &Liveness {
        self.liveness.get_or_init(|| Liveness::new(&self.code, self.entry))
    }

    /// The rows of the registers that a thread may read before it has written them.
    #[inline]
    pub(super) fn read_unset(&self) -> &[usize] {
        self.read_unset.get_or_init(|| {
            let row = |place| if let Place::Register(register) = place { self.layout.row_of(register) } else { None };
            self.liveness()[self.entry].before.iter().filter_map(row).collect()
        })
    }

    /// A number that no other program of this GPU has.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// One more than the last `Pc`.
    pub fn len(&self) -> usize {
        self.ops.len()
    }

    #[inline]
    pub fn entry(&self) -> Pc {
        self.entry
    }

    /// The instruction, unless there is no valid one there.
    #[inline]
    pub fn instruction(&self, pc: Pc) -> Option<&Instruction> {
        self.code.lines[pc].instruction.as_ref()
    }

    /// The address in the module's code.
    #[inline]
    pub fn code_address(&self, pc: Pc) -> u32 {
        self.code.lines[pc].address
    }

    /// Bytes from the kernel's start, as listings and traces give it. It wraps for a function that lies before.
    #[inline]
    pub fn offset(&self, pc: Pc) -> u32 {
        self.code_address(pc).wrapping_sub(self.entry_address)
    }

    pub fn statement(&self, pc: Pc) -> &Statement {
        &self.code.lines[pc].statement
    }
}
