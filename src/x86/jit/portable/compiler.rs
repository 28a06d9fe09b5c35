//! Drives Cranelift, and builds the two fixed routines.

use std::mem::offset_of;

use cranelift_codegen::Context;
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Type, Value};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::{Callback, Frame, Translation, emit};
use crate::x86::jit::limits::Layout;
use crate::x86::jit::region::Region;

pub struct Compiler {
    isa: OwnedTargetIsa,
    layout: Layout,
    context: Context,
    builder_context: FunctionBuilderContext,
}

impl Compiler {
    pub fn new(layout: Layout) -> Option<Self> {
        let mut flags = settings::builder();
        for (name, value) in [
            // The emitter leaves little for the optimiser, and time spent compiling is time lost.
            ("opt_level", "none"),
            ("enable_verifier", if cfg!(test) { "true" } else { "false" }),
            // The pinned register holds the frame. An ordinary value would be live across every call, and so be
            // spilled.
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
        ] {
            flags.set(name, value).ok()?;
        }
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        Some(Self { isa, layout, context: Context::new(), builder_context: FunctionBuilderContext::new() })
    }

    pub fn host_features(&self) -> String {
        self.isa.isa_flags().iter().map(|flag| format!("{flag} ")).collect()
    }

    pub fn region(&mut self, region: &Region) -> Option<Translation> {
        let (layout, mut ops) = (self.layout, Vec::new());
        let code = self.function(region_signature(), |builder, parameters| {
            ops = emit::region(builder, parameters, region, layout);
        })?;
        // The code has one symbol, and its addends are the positions of operations.
        let relocations = self.context.compiled_code()?.buffer.relocs().iter();
        let pointers = relocations.map(|it| (it.kind == Reloc::Abs8).then_some((it.offset, it.addend as u32)));
        let entries = region.nodes.iter().filter(|node| node.is_entry).map(|node| node.block.start).collect();
        Some(Translation { code, entries, ops, pointers: pointers.collect::<Option<_>>()? })
    }

    /// A region that goes on to whichever region serves the address, or returns it.
    pub fn dispatcher(&mut self) -> Option<Vec<u8>> {
        self.function(region_signature(), |builder, parameters| {
            let (budget, address, frame) = (parameters[0], parameters[1], builder.ins().get_pinned_reg(I64));
            let code = call_host(builder, Callback::LookUp, &[frame, address], Some(I64))[0];
            let (found, missing) = (builder.create_block(), builder.create_block());
            builder.ins().brif(code, found, &[], missing, &[]);
            builder.switch_to_block(found);
            let signature = builder.import_signature(region_signature());
            builder.ins().return_call_indirect(signature, code, parameters);
            builder.switch_to_block(missing);
            builder.ins().return_(&[address, budget]);
        })
    }

    /// The way from Rust into a region. It takes the frame, the budget and the region's code, enters that at the
    /// frame's `rip`, stores the new `rip`, and returns the new budget.
    pub fn gate(&mut self) -> Option<Vec<u8>> {
        self.function(signature(self.isa.default_call_conv(), [I64; 3], [I64]), |builder, parameters| {
            let &[frame, budget, code] = parameters else { unreachable!("the gate has three parameters") };
            let (signature, callers) =
                (builder.import_signature(region_signature()), builder.ins().get_pinned_reg(I64));
            builder.ins().set_pinned_reg(frame);
            let rip = builder.ins().load(I64, MemFlagsData::trusted(), frame, offset_of!(Frame, cpu.rip) as i32);
            let call = builder.ins().call_indirect(signature, code, &[budget, rip]);
            let (rip, budget) = (builder.inst_results(call)[0], builder.inst_results(call)[1]);
            builder.ins().store(MemFlagsData::trusted(), rip, frame, offset_of!(Frame, cpu.rip) as i32);
            builder.ins().set_pinned_reg(callers);
            builder.ins().return_(&[budget]);
        })
    }

    /// `None` if the host lacks an instruction that the code needs; the interpreter then runs it.
    fn function(
        &mut self,
        signature: Signature,
        build: impl FnOnce(&mut FunctionBuilder, &[Value]),
    ) -> Option<Vec<u8>> {
        self.context.clear();
        self.context.func.signature = signature;
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        let parameters = builder.block_params(entry).to_vec();
        build(&mut builder, &parameters);
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());

        let compiled = self.context.compile(&*self.isa, &mut ControlPlane::default());
        debug_assert!(compiled.is_ok(), "{:?}", compiled.as_ref().err());
        compiled.ok().map(|code| code.code_buffer().to_vec())
    }
}

/// From the budget and the guest address to start at, to the next address and the new budget.
pub fn region_signature() -> Signature {
    signature(CallConv::Tail, [I64; 2], [I64; 2])
}

/// Calls one of the runtime's functions. The first argument is the frame.
pub fn call_host<'a>(
    builder: &'a mut FunctionBuilder,
    callback: Callback,
    arguments: &[Value],
    result: Option<Type>,
) -> &'a [Value] {
    let signature = builder.import_signature(signature(CallConv::SystemV, arguments.iter().map(|_| I64), result));
    let offset = offset_of!(Frame, callbacks) + callback as usize * size_of::<usize>();
    let function = builder.ins().load(I64, MemFlagsData::trusted(), arguments[0], offset as i32);
    let call = builder.ins().call_indirect(signature, function, arguments);
    builder.inst_results(call)
}

fn signature(
    call_conv: CallConv,
    parameters: impl IntoIterator<Item = Type>,
    results: impl IntoIterator<Item = Type>,
) -> Signature {
    let (params, returns) = (parameters.into_iter().map(AbiParam::new), results.into_iter().map(AbiParam::new));
    Signature { params: params.collect(), returns: returns.collect(), call_conv }
}
