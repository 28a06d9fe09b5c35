//! Instructions on quads of four lanes. The compiler uses them for 3D and cube fetches with gradients: it spreads one
//! thread's coordinates over its quad, so that the texture unit finds the gradients as differences between lanes.

use crate::gpu::kepler::exec::compiler::Compiler;
use crate::gpu::kepler::exec::handler::Handler;
use crate::gpu::kepler::isa::Register;
use crate::gpu::kepler::state::{Flow, Row, first_lane, lanes_where};

/// `SAM`: makes all the lanes of a quad active if one is.
pub fn enter(compiler: &Compiler) -> Handler {
    let (next, stack_pointer) = (compiler.pc + 1, compiler.target(Register::STACK_POINTER));
    Handler::new(move |context, _| {
        let (active, warp) = (context.warp.active, &mut *context.warp);
        (warp.pc, warp.active_before_quads) = (next, active);
        warp.active = lanes_where(|lane| active >> (lane & !3) & 0xf != 0);
        // A lane without a thread has no stack pointer, and unoptimised code spills.
        let stack_pointers = *context.read(stack_pointer.source());
        let idle = context.warp.active & !context.warp.live;
        context.write(stack_pointer, idle, &Row::splat(stack_pointers[first_lane(active)]));
        Flow::Jump
    })
}

/// `RAM`: undoes `SAM`.
pub fn leave(compiler: &Compiler) -> Handler {
    let next = compiler.pc + 1;
    Handler::new(move |context, _| {
        let warp = &mut *context.warp;
        warp.pc = next;
        if let before @ 1.. = std::mem::take(&mut warp.active_before_quads) {
            warp.active = before;
        }
        Flow::Jump
    })
}
