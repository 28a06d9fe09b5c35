//! Branches, calls and the operations on the divergence stack.

use crate::gpu::kepler::exec::compiler::Compiler;
use crate::gpu::kepler::exec::context::Context;
use crate::gpu::kepler::exec::handler::Handler;
use crate::gpu::kepler::ir::{Destination, Input, Line, Operation, Special};
use crate::gpu::kepler::isa::Register;
use crate::gpu::kepler::state::{FaultKind, Flow, Mask, Pc, ServiceCall, Source, TokenKind, first_lane, lanes_where};

/// A [`Destination`], looked up in the program's code.
#[derive(Clone, Copy)]
enum JumpTarget {
    Known(Pc),
    /// A code address in a register or a constant, plus a base.
    Computed(Source, u32),
}

impl JumpTarget {
    fn of(compiler: &Compiler, destination: Destination) -> Self {
        let computed = |input, base| Self::Computed(compiler.source(input), base);
        match destination {
            Destination::Fixed(address) => {
                compiler.code.find(address).map_or_else(|| computed(Input::Immediate(address), 0), Self::Known)
            }
            Destination::Computed { input, base, .. } => computed(input, base),
        }
    }

    /// Where the first of `lanes` goes, and all of them that go there too. An address with no instruction is an `Err`.
    fn resolve(self, context: &Context, lanes: Mask) -> (Result<Pc, u32>, Mask) {
        match self {
            Self::Known(pc) => (Ok(pc), lanes),
            Self::Computed(source, base) => {
                let values = context.read(source);
                let value = values[first_lane(lanes)];
                let address = base.wrapping_add(value);
                (
                    context.grid.program().code.find(address).ok_or(address),
                    lanes & lanes_where(|lane| values[lane] == value),
                )
            }
        }
    }
}

/// Sends `lanes`, which have a token to return to, to an address that has no instruction: a service, or nowhere.
#[cold]
fn leave_the_program(context: &mut Context, address: u32, lanes: Mask, pc: Pc) -> Flow {
    if context.grid.launch.kernel.module().image().service_at(address).is_none() {
        return context.raise(first_lane(lanes), FaultKind::InvalidPc { target: address });
    }
    context.wait_for(TokenKind::Return, lanes, pc + 1);
    context.call_host(ServiceCall { address, lanes, pc })
}

/// BRA, JMP, BRX and JMX.
pub fn branch(compiler: &Compiler, destination: Destination, only_together: bool) -> Handler {
    let (destination, pc) = (JumpTarget::of(compiler, destination), compiler.pc);
    if let JumpTarget::Known(target) = destination {
        let flow = if compiler.code.polls(pc) { Flow::Poll } else { Flow::Jump };
        return Handler::new(move |context, lanes| {
            if only_together && lanes != context.warp.active {
                return Flow::Next;
            }
            context.branch(lanes, target, pc + 1);
            flow
        });
    }
    Handler::new(move |context, lanes| {
        if only_together && lanes != context.warp.active {
            return Flow::Next;
        }
        // Lanes with other destinations come back to this instruction.
        let (target, together) = destination.resolve(context, lanes);
        context.branch(lanes, pc, pc + 1);
        context.branch(together, target.unwrap_or(pc), pc);
        target.map_or_else(|address| leave_the_program(context, address, together, pc), |_| Flow::Jump)
    })
}

/// CAL and JCAL.
pub fn call(compiler: &Compiler, destination: Destination) -> Handler {
    let (destination, pc) = (JumpTarget::of(compiler, destination), compiler.pc);
    Handler::new(move |context, lanes| {
        if context.warp.stack.is_full() {
            return context.raise(first_lane(lanes), FaultKind::CallStackOverflow);
        }
        context.warp.stack.push(TokenKind::Return, context.warp.active, pc + 1);
        let (target, _) = destination.resolve(context, lanes);
        (context.warp.pc, context.warp.active) = (target.unwrap_or(pc), lanes);
        target.map_or_else(|address| leave_the_program(context, address, lanes, pc), |_| Flow::Jump)
    })
}

/// SSY, PBK, PCNT, PRET and PLONGJMP.
pub fn push(compiler: &Compiler, kind: TokenKind, destination: Destination) -> Handler {
    let destination = JumpTarget::of(compiler, destination);
    Handler::new(move |context, lanes| match destination.resolve(context, lanes).0 {
        _ if context.warp.stack.is_full() => context.raise(first_lane(lanes), FaultKind::CallStackOverflow),
        Err(target) => context.raise(first_lane(lanes), FaultKind::InvalidPc { target }),
        Ok(target) => {
            context.warp.stack.push(kind, context.warp.active, target);
            Flow::Next
        }
    })
}

/// BRK, CONT, RET and LONGJMP.
pub fn wait_for(compiler: &Compiler, kind: TokenKind) -> Handler {
    let next = compiler.pc + 1;
    Handler::new(move |context, lanes| context.wait_for(kind, lanes, next))
}

pub fn exit(compiler: &Compiler) -> Handler {
    let next = compiler.pc + 1;
    Handler::new(move |context, lanes| context.exit(lanes, next))
}

pub fn trap(compiler: &Compiler) -> Handler {
    // Code built with -G checks its own stack pointer, just before the trap.
    let reads_stack_end =
        |line: &Line| matches!(line.statement.operation, Operation::ReadSpecial { register: Special::StackBottom, .. });
    let checks_stack = compiler.code.lines[compiler.pc.saturating_sub(3)..compiler.pc].iter().any(reads_stack_end);
    Handler::new(move |context, lanes| {
        let (lane, size) = (first_lane(lanes), context.grid.stack_bytes());
        let address = context.warp.register(Register::STACK_POINTER)[lane].into();
        context.raise(lane, if checks_stack { FaultKind::StackOverflow { address, size } } else { FaultKind::Trap })
    })
}
