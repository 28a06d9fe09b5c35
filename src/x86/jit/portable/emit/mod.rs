//! Turns a region's operations into Cranelift's.
//!
//! Guest registers are read from host registers, but every write also goes through to the frame before the next
//! place where the code might leave. So leaving needs almost no code, and that keeps compiling cheap.

mod control;
mod flags;
mod float;
mod memory;
mod scalar;
mod state;
mod vector;

use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use cranelift_frontend::FunctionBuilder;
use rustc_hash::FxHashMap;

use super::Callback;
use super::compiler::call_host;
use super::flow::{self, Arrival};
use crate::x86::ir::{Block, Op, Special};
use crate::x86::jit::limits::Layout;
use crate::x86::jit::region::Region;
use state::State;

/// Emits the body of a function with the signature of a region. Returns the operations that it gives to callbacks, each
/// by the address of its block and its position there.
pub fn region(
    builder: &mut FunctionBuilder,
    parameters: &[clif::Value],
    region: &Region,
    layout: Layout,
) -> Vec<(u64, u16)> {
    let &[budget, address] = parameters else { unreachable!("a region has two parameters") };
    let mut emitter = Emitter {
        builder,
        region,
        arrivals: &flow::analyse(region),
        layout,
        passed_ops: Vec::new(),
        state: State::new(budget),
        place: Place { block: &region.nodes[0].block, instruction: 0, op: 0 },
        side_exit: None,
        targets: control::Targets::default(),
        origins: FxHashMap::default(),
        low_lanes: FxHashMap::default(),
    };
    emitter.region(address);
    emitter.passed_ops
}

/// The operation that is being emitted.
#[derive(Clone, Copy)]
struct Place<'a> {
    block: &'a Block<'a>,
    instruction: usize,
    op: usize,
}

struct Emitter<'a, 'f> {
    builder: &'a mut FunctionBuilder<'f>,
    region: &'a Region<'a>,
    arrivals: &'a [Arrival],
    layout: Layout,
    passed_ops: Vec<(u64, u16)>,
    state: State,
    place: Place<'a>,
    /// The code that hands the current instruction back, once something has needed it.
    side_exit: Option<clif::Block>,
    targets: control::Targets,
    /// Values that are known to be another value plus a constant.
    origins: FxHashMap<clif::Value, (clif::Value, i64)>,
    /// The scalars that vectors are known to start with.
    low_lanes: FxHashMap<clif::Value, clif::Value>,
}

impl<'a> Emitter<'a, '_> {
    /// Emits the first `count` instructions of a block.
    fn instructions(&mut self, block: &'a Block, count: usize) {
        for instruction in 0..count {
            self.begin_instruction(block, instruction);
            for op in block.first_op_of(instruction)..block.first_op_of(instruction + 1) {
                self.place.op = op;
                self.op(&block.ops[op]);
            }
            self.state.spent += 1;
        }
    }

    fn begin_instruction(&mut self, block: &'a Block, instruction: usize) {
        self.place = Place { block, instruction, op: block.first_op_of(instruction) };
        self.side_exit = None;
        self.state.drop_temporaries();
    }

    fn op(&mut self, op: &'a Op) {
        let emitted = self.scalar(op) || self.flags(op) || self.access(op) || self.vector(op) || self.float(op);
        if !emitted {
            self.delegate(op);
        }
    }

    /// Has the interpreter execute an operation.
    fn delegate(&mut self, op: &'a Op) {
        let callback = match op {
            Op::X87(_) => Callback::TryX87Op,
            Op::Special(Special::Repeat(_)) => Callback::TryRepeat,
            _ => Callback::TryOp,
        };
        self.write_back_all();
        self.state.forget_registers();
        let done = self.call_with_op(callback);
        let failed = self.builder.ins().icmp_imm_u(clif::condcodes::IntCC::Equal, done, 0);
        self.hand_back_if(failed);
    }

    /// Calls a function of the runtime with the frame and the current operation, and returns its answer.
    fn call_with_op(&mut self, callback: Callback) -> clif::Value {
        let symbol = self.builder.create_global_value(clif::GlobalValueData::Symbol {
            name: clif::ExternalName::testcase("ops"),
            offset: (self.passed_ops.len() as i64).into(),
            colocated: false,
            tls: false,
        });
        self.passed_ops.push((self.place.block.start, self.place.op as u16));
        let op = self.builder.ins().symbol_value(I64, symbol);
        self.call_runtime(callback, Some(op), Some(I8))[0]
    }

    /// Calls one with the frame, and perhaps another argument.
    fn call_runtime(
        &mut self,
        callback: Callback,
        argument: Option<clif::Value>,
        result: Option<clif::Type>,
    ) -> &[clif::Value] {
        let arguments: Vec<_> = std::iter::once(self.frame()).chain(argument).collect();
        self.state.forget_bases();
        call_host(self.builder, callback, &arguments, result)
    }
}
