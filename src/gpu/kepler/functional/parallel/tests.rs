//! Kernels that share memory in every way give the result of one thread on any number.

use std::ops::Range;
use std::sync::Arc;

use super::Tuning;
use crate::clock::SimTime;
use crate::config::Config;
use crate::gpu::kepler::cubin::{self, Function, ModuleImage};
use crate::gpu::kepler::engine::{Engine, Executed, Surroundings, Work};
use crate::gpu::kepler::exec::{Card, Grid};
use crate::gpu::kepler::functional::FunctionalEngine;
use crate::gpu::kepler::isa::assemble_function;
use crate::gpu::kepler::launch::{Launch, LaunchId};
use crate::gpu::kepler::racing::racing_programs;
use crate::gpu::kepler::services::Services;
use crate::gpu::kepler::state::VectorUnit;
use crate::mem::{AddressSpace, Permissions, Purpose, Spaces, Width};
use crate::observe::{Event, Kind, Kinds, Observer, Observers};

const MEMORY: Range<u64> = 0x1_0000..0x5_0000;
/// Larger than the host's caches are taken to be.
const TABLE: Range<u64> = 0x100_0000..0x200_0000;
const EAGER: Tuning = Tuning {
    least_chunk: 1,
    first_chunk: 512,
    longest_chunk: 2048,
    measurement: 1,
    tracked_accesses: 1 << 20,
    insists: true,
};
/// R0 is the thread's number in its block, R1 the block's, R2 the thread's in the grid, and R3 its word of memory.
const START: &str =
    "S2R R0, SR_TID.X; S2R R1, SR_CTAID.X; IMAD R2, R1, c[0x0][0x28], R0; SHL R3, R2, 0x2; IADD32I R3, R3, 0x10000";

#[derive(Debug, PartialEq)]
struct Outcome {
    /// Whenever the engine stopped at a time that it was given, and at the end.
    memory: Vec<Vec<u8>>,
    end: SimTime,
    executed: Executed,
    by_instruction: Vec<(u32, u64, u64)>,
    fault: Option<String>,
}

#[derive(Clone, Copy)]
struct Shape {
    blocks: u32,
    threads: u32,
    /// The time after which the caller looks at memory, again and again.
    slice: SimTime,
    max_instructions: Option<u64>,
    jit_threshold: Option<u32>,
}

const SHAPE: Shape = Shape {
    blocks: 300,
    threads: 100,
    slice: SimTime::from_nanos(1 << 30),
    max_instructions: None,
    jit_threshold: Some(4),
};

/// The outcome, and the number of turns that other threads than the caller's contributed to it.
fn run(source: &str, shape: Shape, threads: usize) -> (Outcome, usize) {
    let (mut config, mut spaces) = (Config::default(), Spaces::default());
    // So slow a card that a slice of time can hold several batches and yet end before the launch does.
    config.gpu.functional_ipc = 0.005;
    let mut space = AddressSpace::new(Width::Bits64, 1 << 33).unwrap();
    for range in [MEMORY, TABLE] {
        space.map(range, Permissions::GPU_READ_WRITE, Purpose::Device).unwrap();
    }
    let words: Vec<u32> = (0..1 << 15).map(|word: u32| word.wrapping_mul(2_654_435_761) >> 16).collect();
    space.write(MEMORY.start, bytemuck::cast_slice(&words), Permissions::MAPPED).unwrap();
    let code = assemble_function(&format!("{source};EXIT").replace(';', "\n"));
    let image = ModuleImage {
        functions: vec![Function { name: "test".into(), start: 0, end: 8 * code.len() as u32 }],
        kernels: vec![cubin::Kernel { name: "test".into(), shared_bytes: 1024, registers: 16, ..Default::default() }],
        code,
        ..ModuleImage::default()
    };
    let id = spaces.insert(space);
    let launch = Launch { grid: [shape.blocks, 1, 1].into(), ..Launch::plain(image, shape.threads, id, MEMORY) };
    let card = Card {
        smx_count: config.gpu.sm_count,
        clock: config.core_clock(),
        simd: VectorUnit::widest(),
        jit_threshold: shape.jit_threshold,
    };
    let grid = Arc::new(Grid::new(LaunchId(0), launch, card, &spaces[id]));

    let mut engine = FunctionalEngine::new(&config, shape.max_instructions, threads);
    engine.threads.tuning = EAGER;
    engine.submit(Work { grid, blocks: 0..shape.blocks.into(), start: SimTime::ZERO });
    let (observers, services) = (&mut Observers::default(), &mut Services::new(&config));
    observers.add(Box::new(WantsProfile));
    let contents = |spaces: &Spaces| {
        spaces[id].lend(MEMORY.start, MEMORY.end - MEMORY.start, Permissions::MAPPED).unwrap().to_vec()
    };
    let (mut until, mut memory) = (shape.slice, Vec::new());
    let finished = loop {
        let (reached, finished) =
            engine.run(until, 1, &mut Surroundings { spaces: &mut spaces, observers, services, now: SimTime::ZERO });
        let is_at_limit = shape.max_instructions.is_some_and(|most| engine.executed.warp_instructions >= most);
        if let Some(finished) = finished.or_else(|| is_at_limit.then(|| engine.abort(LaunchId(0))).flatten()) {
            break finished;
        } else if reached == until {
            memory.push(contents(&spaces));
            until += shape.slice;
        }
    };
    memory.push(contents(&spaces));
    let outcome = Outcome {
        memory,
        end: finished.end,
        executed: finished.executed,
        by_instruction: finished.instructions.iter().map(|it| (it.pc, it.executed, it.threads)).collect(),
        fault: finished.fault.map(|fault| fault.to_string()),
    };
    assert_eq!(outcome.by_instruction.iter().map(|it| it.1).sum::<u64>(), engine.executed.warp_instructions);
    (outcome, engine.threads.turns_of_helpers)
}

struct WantsProfile;

impl Observer for WantsProfile {
    fn kinds(&self) -> Kinds {
        Kind::Profile.into()
    }

    fn observe(&mut self, _: &Event) {}
}

/// Checks that two and three threads give the outcome of one. Gives that, and the fewest turns that helpers contributed.
#[track_caller]
fn agreed(source: &str, shape: Shape) -> (Outcome, usize) {
    let (alone, _) = run(source, shape, 1);
    let helped = [2, 3].map(|threads| {
        let (outcome, turns) = run(source, shape, threads);
        assert_eq!(
            (outcome.end, outcome.executed, &outcome.fault),
            (alone.end, alone.executed, &alone.fault),
            "{source}"
        );
        assert!(outcome == alone, "memory or the profile differs on {threads} threads: {source}");
        turns
    });
    (alone, helped[0].min(helped[1]))
}

#[test]
fn blocks_that_do_not_depend_on_each_other_are_shared_out() {
    let bodies = [
        // In place, with pages that straddle the blocks.
        "LD R4, [R3]; IMAD R4, R4, R4, R2; ST [R3], R4",
        "SHL R5, R2, 0x3; LD.64 R6, [R5+0x10000]; IADD R7, R7, R6; ST.64 [R5+0x10000], R6",
        // Neighbours' words of another array.
        "LD R4, [R3]; LD R5, [R3+0x400]; IADD R4, R4, R5; ST [R3+0x20000], R4",
        // Bytes of one word belong to different blocks, and every block writes to every page.
        "IMAD R5, R0, 0x200, R1; LD R4, [R3]; ST.U8 [R5+0x30000], R4; LD.U8 R4, [R5+0x30000]; ST.U8 [R5+0x40000], R4",
        // The last block to store wins, and floats are added in order.
        "LD R4, [R3]; I2F.F32.U32 R4, R4; RED.ADD.F32.FTZ.RN [0x40000], R4; RED.MAX [0x40008], R2; ST [0x40004], R2",
        // What is read before it is written does not depend on the block before.
        "SHL R5, R0, 0x2; LDS R4, [R5]; STS [R5], R2; MOV R6, c[0x0][0x44]; LDL R7, [R6+-0x4]; STL [R6+-0x4], R2
         IADD R4, R4, R7; IADD R4, R4, R8; MOV R8, R2; ST [R3], R4",
    ];
    for body in bodies {
        let (outcome, helped) = agreed(&format!("{START}; {body}"), SHAPE);
        assert!(outcome.fault.is_none() && helped > 50, "{helped} turns of {body}");
    }
}

#[test]
fn blocks_that_race_keep_their_order() {
    let bodies = [
        // Each adds to the words of the block before.
        "LD R4, [R3]; IADD R4, R4, R2; ST [R3+0x190], R4",
        // Each reads those of one that is far ahead.
        "LD R4, [R3+0x4000]; IADD R4, R4, R2; ST [R3], R4",
        // Tickets from one counter, and a counter without atomics.
        "ATOM.ADD R4, [0x40000], R0; ST [R3], R4",
        "LD R4, [0x40000]; IMAD R4, R4, 0x3, R1; ST [0x40000], R4; ST [R3], R4",
        // A sum that is read while it grows.
        "RED.ADD [0x40000], R2; LD R4, [0x40000]; ST [R3], R4",
        // Scattered by the data itself.
        "LD R4, [R3]; LOP32I.AND R5, R4, 0xfffc; LD R6, [R5+0x10000]; IADD R6, R6, R2; ST [R5+0x10000], R6",
        // Each waits for the next of its eight, which starts later.
        "LOP32I.AND R5, R1, 0x7; ISETP.EQ.AND P0, PT, R5, 0x7, PT; SHL R6, R1, 0x2; @P0 BRA go; wait:
         LD.CV R4, [R6+0x40004]; ISETP.EQ.AND P0, PT, R4, RZ, PT; @P0 BRA wait; go:; IADD32I R4, R4, 0x1; ST [R6+0x40000], R4",
        // The clock and the place on the card.
        "S2R R4, SR_CLOCKLO; S2R R5, SR_VIRTID; IADD R4, R4, R5; ST [R3], R4",
    ];
    for body in bodies {
        assert_eq!(agreed(&format!("{START}; {body}"), Shape { blocks: 160, ..SHAPE }).0.fault, None, "{body}");
    }
    for source in racing_programs(MEMORY.start).filter(|source| !source.contains("CLOCK")).take(12) {
        agreed(&source, Shape { blocks: 24, threads: 128, ..SHAPE });
    }
}

#[test]
fn a_fault_stops_the_launch_where_it_would_on_one_thread() {
    for block in [70, 131, 200] {
        let source = format!("{START}; ST [R3], R2; ISETP.GE.AND P0, PT, R1, {block:#x}, PT; @P0 LD R4, [RZ]");
        let (outcome, helped) = agreed(&source, SHAPE);
        assert!(outcome.fault.unwrap().contains(&format!("block ({block}, 0, 0)")) && helped > 0);
    }
}

#[test]
fn blocks_that_take_several_turns_are_shared_out() {
    // A loop that reads volatile memory ends a turn each time round. More blocks than slots go round 1 to 4 times.
    let body = "LOP32I.AND R5, R1, 0x3; again:; LD.CV R4, [R3]; IMAD R4, R4, 0x5, R5; ST [R3], R4; IADD32I R5, R5, -0x1
                ISETP.GE.AND P0, PT, R5, RZ, PT; @P0 BRA again";
    let (outcome, helped) = agreed(&format!("{START}; {body}"), Shape { blocks: 400, threads: 128, ..SHAPE });
    assert!(outcome.fault.is_none() && helped > 200, "{helped}");
}

#[test]
fn nothing_is_seen_before_its_time() {
    let body = "MOV32I R5, 0x18; again:; IMAD R4, R4, R2, R5; IADD32I R5, R5, -0x1; ISETP.NE.AND P0, PT, R5, RZ, PT
                @P0 BRA again; ST [R3], R4";
    let (source, shape) = (format!("{START}; {body}"), Shape { blocks: 1500, threads: 32, ..SHAPE });
    let (outcome, helped) = agreed(&source, Shape { slice: SimTime::from_nanos(400_000), ..shape });
    assert!(outcome.memory.len() > 5 && outcome.memory[2] != outcome.memory[3] && helped > 0);
    let (outcome, helped) = agreed(&source, Shape { max_instructions: Some(50_000), ..shape });
    assert!((50_000..50_200).contains(&outcome.executed.warp_instructions) && helped > 0);
}

#[test]
fn blocks_that_follow_each_other_in_compiled_code_do_what_interpreted_ones_do() {
    let bodies = [
        // Each finds its shared memory, stack and registers empty, and is told its own time and place.
        "SHL R5, R0, 0x2; LDS R4, [R5]; STS [R5], R2; MOV R6, c[0x0][0x44]; LDL R7, [R6+-0x4]; STL [R6+-0x4], R2
         IADD R4, R4, R7; IADD R4, R4, R8; MOV R8, R2; ST [R3], R4",
        "S2R R4, SR_CLOCKLO; S2R R5, SR_VIRTID; IADD R4, R4, R5; ST [R3], R4",
        // Some take several rounds or turns, and a late one faults.
        "LOP32I.AND R5, R1, 0x7; ISETP.NE.AND P0, PT, R5, RZ, PT; ST [R3], R2; @P0 EXIT; BAR.SYNC 0x0; ST [R3], R1",
        "LOP32I.AND R5, R1, 0x7; again:; LD.CV R4, [R3]; IADD R4, R4, R5; ST [R3], R4; IADD32I R5, R5, -0x1
         ISETP.GE.AND P0, PT, R5, 0x5, PT; @P0 BRA again",
        "ST [R3], R2; ISETP.EQ.AND P0, PT, R1, 0xc8, PT; @P0 LD R4, [RZ]",
    ];
    let sliced = Shape { slice: SimTime::from_nanos(100_000), ..SHAPE };
    for (body, shape) in bodies.into_iter().flat_map(|body| [(body, SHAPE), (body, sliced)]) {
        let source = format!("{START}; {body}");
        assert!(run(&source, shape, 1) == run(&source, Shape { jit_threshold: None, ..shape }, 1), "{body}");
    }
}

#[test]
fn prefetching_by_index_changes_nothing_and_stops_at_the_end_of_memory() {
    // The last thread's index is in the last word.
    let source = format!(
        "{START}; LD R4, [R3]; ST [R3+0x22b40], R4; LD R4, [R3+0x22b40]; SHL R5, R4, 0x8; IADD32I R5, R5, 0x1000000
         LD R6, [R5]; IADD R6, R6, R2; ST [R5], R6; ST [R3], R6"
    );
    let (outcome, _) = agreed(&source, SHAPE);
    assert!(outcome.fault.is_none() && outcome == run(&source, Shape { jit_threshold: None, ..SHAPE }, 1).0);
}
