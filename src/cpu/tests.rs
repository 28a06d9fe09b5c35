//! Small loops, whose cycles follow from the settings by hand.

use super::counts::Class;
use super::*;
use crate::mem::{PAGE_SIZE, Permissions, Purpose, Spaces, Width};
use crate::x86::{Gpr, Level};

const CODE: u64 = 0x1000_0000;
const DATA: u64 = 0x2000_0000;
const TURNS: u64 = 2000;
const FIVE_STAGE: [&str; 14] = [
    "cpu.model=in-order",
    "cpu_core.width=1",
    "cpu_core.instructions=five-stage",
    "cpu_core.uop_cache=0",
    "cpu_core.uop_queue=1",
    "cpu_core.decoder_latency=0",
    "cpu_core.micro_fusion=false",
    "cpu_core.macro_fusion=false",
    "cpu_core.move_elimination=false",
    "cpu_core.store_forward_latency=2",
    "cpu_branch.mispredict_penalty=2",
    "cpu_branch.target_miss_penalty=1",
    "cpu_branch.taken_interval=1",
    "cpu_l1d.latency=2",
];

const ADD: &[u8] = &[0x01, 0xd8]; // add eax, ebx
const MULTIPLY: &[u8] = &[0x0f, 0xaf, 0xc0]; // imul eax, eax
const MULTIPLY_APART: &[u8] = &[0x6b, 0xd3, 3]; // imul edx, ebx, 3
const CHASE: &[u8] = &[0x48, 0x8b, 0x1b]; // mov rbx, [rbx]
const NOP: &[u8] = &[0x90];

/// A thread in a loop, on a CPU of its own.
struct Bench {
    timed: TimedCpu,
    spaces: Spaces,
    space: SpaceId,
    engine: Engine,
    cpu: Cpu,
    now: [u64; 2],
}

impl Bench {
    /// The body is followed by `dec rbp; jnz`. `rbx` points at a word that holds its own address.
    /// A function's name is its offset in the code.
    fn new(settings: &[&str], body: &[&[u8]]) -> Self {
        let mut config = Config::default();
        ["cpu.model=out-of-order"].iter().chain(settings).for_each(|setting| config.apply(setting).unwrap());
        let mut code = [&body.concat()[..], &[0x48, 0xff, 0xcd, 0x0f, 0x85]].concat();
        code.extend((-(code.len() as i32) - 4).to_le_bytes());
        let mut space = AddressSpace::new(Width::Bits64, 1 << 33).unwrap();
        let executable = Permissions::CPU_READ | Permissions::CPU_EXECUTE;
        for (start, pages, permissions, bytes) in
            [(CODE, 4, executable, &code[..]), (DATA, 1 << 16, Permissions::CPU_READ_WRITE, &DATA.to_le_bytes())]
        {
            space.map(start..start + pages * PAGE_SIZE, permissions, Purpose::Anonymous).unwrap();
            space.bytes_mut(start, bytes.len() as u64, Permissions::MAPPED).unwrap().copy_from_slice(bytes);
        }
        let (mut cpu, mut spaces) = (Cpu::new(Width::Bits64, Level::V3), Spaces::default());
        cpu.rip = CODE;
        [(Gpr::Rbx, DATA), (Gpr::Rsi, DATA), (Gpr::Rsp, DATA + PAGE_SIZE), (Gpr::Rax, 1)]
            .iter()
            .for_each(|&(to, value)| cpu.set(to, value));
        let timed = TimedCpu::new(&config, &CommonPolicies::default(), false).unwrap().unwrap();
        let engine = Engine::new(Width::Bits64, Level::V3, config.cpu.jit);
        Self { timed, space: spaces.insert(space), spaces, engine, cpu, now: [0; 2] }
    }

    fn run(
        &mut self,
        processor: usize,
        budget: u64,
        shares_core: bool,
        report: Option<&mut dyn FnMut(X86Instruction)>,
    ) {
        let turn = Turn { processor, space: self.space, thread: 1, start: self.now[processor], budget, shares_core };
        let (engine, cpu, space) = (&mut self.engine, &mut self.cpu, &mut self.spaces[self.space]);
        let starts_function = &mut |_: &AddressSpace, address, name: &str| name.parse() == Ok(address - CODE);
        let (ran, end) = self.timed.run(turn, Guest { engine, cpu, space, starts_function }, report);
        assert_eq!(ran, Ran { instructions: budget, stop: Stop::Budget });
        self.now[processor] = end;
    }

    /// The counts of so many turns of the loop, after as many to warm up.
    fn measure(&mut self, instructions: usize) -> CoreCounts {
        self.run(0, TURNS * (instructions as u64 + 2), false, None);
        let before = self.timed.counts()[0];
        self.run(0, TURNS * (instructions as u64 + 2), false, None);
        self.timed.counts()[0] - before
    }
}

/// For one turn, to a tenth. Each piece of the body is one instruction.
fn cycles(settings: &[&str], body: &[&[u8]]) -> f64 {
    let mut bench = Bench::new(settings, body);
    let slots = bench.measure(body.len()).slots() as f64;
    (slots / f64::from(bench.timed.config.cpu_core.width) / TURNS as f64 * 10.0).round() / 10.0
}

#[test]
fn a_loop_is_bound_by_its_latencies_its_ports_or_the_width() {
    assert_eq!(cycles(&[], &[ADD; 8]), 8.0);
    assert_eq!(cycles(&[], &[MULTIPLY; 4]), 12.0);
    assert_eq!(cycles(&[], &[MULTIPLY_APART; 4]), 4.0);
    assert_eq!(cycles(&[], &[CHASE; 4]), 16.0);
    assert_eq!(cycles(&[], &[NOP; 15]), 4.0);
    assert_eq!(cycles(&["cpu_core.width=2"], &[NOP; 15]), 8.0);
    assert_eq!(cycles(&["cpu_core.width=2", "cpu_core.macro_fusion=false"], &[NOP; 15]), 8.5);
    assert_eq!(cycles(&["cpu_core.overrides=IMUL | | p1 | 7"], &[MULTIPLY; 4]), 28.0);
    // divsd xmm0, xmm1 in a chain; vdivsd xmm0, xmm1, xmm1 apart, which only waits for the divider.
    assert_eq!(cycles(&[], &[&[0xf2, 0x0f, 0x5e, 0xc1]]), 20.0);
    assert_eq!(cycles(&[], &[&[0xc5, 0xf3, 0x5e, 0xc1]]), 14.0);
}

#[test]
fn the_busiest_port_is_spared_and_a_chain_of_carries_takes_a_cycle_for_each() {
    // pshufd xmm0, xmm1, 0 needs port 5, and vpaddd xmm2, xmm1, xmm1 can use port 1 too.
    let (shuffle, add): (&[u8], &[u8]) = (&[0x66, 0x0f, 0x70, 0xc1, 0], &[0xc5, 0xf1, 0xfe, 0xd1]);
    assert_eq!(cycles(&[], &[add, shuffle, add, shuffle, shuffle]), 3.0);
    // adc on eax, ecx, edx and edi
    assert_eq!(cycles(&[], &[&[0x11, 0xd8], &[0x11, 0xd9], &[0x11, 0xda], &[0x11, 0xdf]]), 4.0);
}

#[test]
fn taken_branches_are_two_cycles_apart_until_a_loop_is_replayed() {
    let jump: &[u8] = &[0xeb, 1, 0xcc]; // jmp over an int3
    assert_eq!(cycles(&[], &[jump; 3]), 8.0);
    assert_eq!(cycles(&["cpu_branch.taken_interval=1"], &[jump; 3]), 4.0);
    assert_eq!(cycles(&[], &[NOP]), 1.0);
    assert_eq!(cycles(&["cpu_core.turns_before_replay=1000000"], &[NOP]), 2.0);
}

#[test]
fn renaming_does_moves_and_breaks_chains() {
    let (there, back, zero): (&[u8], &[u8], &[u8]) = (&[0x89, 0xc2], &[0x89, 0xd0], &[0x31, 0xc0]);
    assert_eq!(cycles(&[], &[MULTIPLY, there, back]), 3.0);
    assert_eq!(cycles(&["cpu_core.move_elimination=false"], &[MULTIPLY, there, back]), 5.0);
    assert_eq!(cycles(&[], &[MULTIPLY, MULTIPLY, zero]), 2.0);
}

#[test]
fn a_store_forwards_to_a_load_that_it_covers() {
    let (load, store, store_half): (&[u8], &[u8], &[u8]) = (&[0x48, 0x8b, 0x06], &[0x48, 0x89, 0x06], &[0x89, 0x06]);
    assert_eq!(cycles(&[], &[load, store]), 5.0);
    assert_eq!(cycles(&[], &[load, store_half]), 15.0);
    assert_eq!(Bench::new(&[], &[load, store]).measure(2)[Count::ForwardedLoads], TURNS);
    assert_eq!(Bench::new(&[], &[load, store_half]).measure(2)[Count::BlockedLoads], TURNS);
}

#[test]
fn misses_overlap_as_far_as_the_window_reaches() {
    // mov edx, [rsi]; add rsi, 4160
    let mut body: Vec<&[u8]> = vec![&[0x8b, 0x16], &[0x48, 0x81, 0xc6, 0x40, 0x10, 0, 0]];
    body.extend([NOP; 40]);
    let with = |setting| cycles(&["cpu_tlb.enabled=false", "cpu.model=out-of-order", setting], &body);
    let (wide, narrow) = (with("cpu_core.reorder_buffer=192"), with("cpu_core.reorder_buffer=32"));
    assert!(narrow > 120.0 && narrow > 3.0 * wide, "{narrow} and {wide}");
    let counts = Bench::new(&[], &body).measure(body.len());
    assert!(counts[Count::Slots(Cause::Dram)] > counts.slots() / 2, "{counts:?}");
}

#[test]
fn a_misprediction_costs_its_penalty() {
    // imul eax, eax, 0x19660d; add eax, 12345; js over a nop.
    let body: [&[u8]; 4] = [&[0x69, 0xc0, 0x0d, 0x66, 0x19, 0], &[0x05, 0x39, 0x30, 0, 0], &[0x78, 1], NOP];
    let [usual, dear, perfect] = ["mispredict_penalty=15", "mispredict_penalty=25", "perfect=true"]
        .map(|setting| Bench::new(&[&format!("cpu_branch.{setting}")], &body).measure(body.len()));
    let misses = usual[Count::DirectionMisses];
    assert!((0.45..0.55).contains(&(misses as f64 / TURNS as f64 / 1.09)), "{misses}");
    assert!((dear.slots() - usual.slots()).abs_diff(4 * 10 * misses) <= 80);
    assert_eq!((perfect.branch_misses(), perfect[Count::Slots(Cause::Branch)]), (0, 0));
}

#[test]
fn returns_from_two_places_need_the_return_stack_or_the_path() {
    // jmp over; ret; over: call the ret twice
    let body: [&[u8]; 5] = [&[0xeb, 1], &[0xc3], &[0xe8, 0xfa, 0xff, 0xff, 0xff], &[0xe8, 0xf5, 0xff, 0xff, 0xff], &[]];
    let misses = |settings: &[&str]| Bench::new(settings, &body).measure(body.len())[Count::ReturnMisses];
    assert_eq!(misses(&[]), 0);
    assert_eq!(misses(&["cpu_branch.return_stack=0"]), 0);
    assert_eq!(misses(&["cpu_branch.return_stack=0", "cpu_branch.indirect_targets=0"]), 2 * TURNS);
}

#[test]
fn the_five_stage_pipeline_has_the_textbooks_stalls() {
    let with = |setting: &str, body: &[&[u8]]| cycles(&[&FIVE_STAGE[..], &[setting]].concat(), body);
    let forwarding = "cpu_core.forwarding=true";
    assert_eq!(with(forwarding, &[ADD; 4]), 6.0);
    assert_eq!(with(forwarding, &[CHASE, ADD, NOP]), 6.0, "a load's user waits one cycle");
    assert_eq!(with(forwarding, &[CHASE, NOP, ADD]), 5.0);
    assert_eq!(with("cpu_branch.predictor=not-taken", &[ADD; 4]), 8.0);
    assert_eq!(with("cpu_core.forwarding=false", &[ADD; 4]), 14.0, "three additions and the branch wait two cycles");
}

#[test]
fn in_order_a_waiting_instruction_holds_up_the_rest() {
    let other: &[u8] = &[0x0f, 0xaf, 0xd2]; // imul edx, edx
    let (apart, mixed) = ([MULTIPLY, MULTIPLY, other, other], [MULTIPLY, other, MULTIPLY, other]);
    assert_eq!([apart, mixed].map(|body| cycles(&[], &body)), [6.0, 6.0]);
    assert_eq!([apart, mixed].map(|body| cycles(&["cpu.model=in-order"], &body)), [8.0, 6.0]);
}

#[test]
fn two_threads_of_a_core_share_its_ports_and_hide_each_others_latency() {
    let shared = |body: &[&[u8]]| {
        let mut bench = Bench::new(&["cpu.count=2", "cpu.threads_per_core=2"], body);
        while bench.timed.counts().first().is_none_or(|counts| counts[Count::Instructions] < 6 * 10 * TURNS) {
            bench.run(usize::from(bench.now[1] < bench.now[0]), 120, true, None);
        }
        let turns = bench.timed.counts().iter().map(|counts| counts[Count::Instructions] / 6).sum::<u64>();
        (bench.now[0] as f64 / turns as f64).round()
    };
    assert_eq!((shared(&[MULTIPLY; 4]), shared(&[MULTIPLY_APART; 4])), (6.0, 4.0));
}

/// A bit of everything: a branch on a random bit, a miss, a store, a division and a string instruction.
const MIXED: [&[u8]; 12] = [
    &[0x69, 0xc0, 0x0d, 0x66, 0x19, 0], // imul eax, eax, 0x19660d
    &[0x05, 0x39, 0x30, 0, 0],          // add eax, 12345
    &[0x78, 4],                         // js over the next
    &[0xf2, 0x0f, 0x5e, 0xc1],          // divsd xmm0, xmm1
    &[0x89, 0xc2],                      // mov edx, eax
    &[0xc1, 0xea, 10],                  // shr edx, 10
    &[0x48, 0x8d, 0x3c, 0x13],          // lea rdi, [rbx + rdx]
    &[0x01, 0x07],                      // add [rdi], eax
    &[0x0f, 0xb6, 0xcc],                // movzx ecx, ah
    &[0xf3, 0xaa],                      // rep stosb
    &[0x50],                            // push rax
    &[0x58],                            // pop rax
];

#[test]
fn the_cycles_and_the_profile_add_up_however_the_code_is_run() {
    for model in [&[][..], &FIVE_STAGE] {
        let ways =
            [("cpu.jit=true", false), ("cpu.jit=false", false), ("cpu.jit=true", true)].map(|(jit, is_traced)| {
                let (mut bench, mut timings) = (Bench::new(&[model, &[jit]].concat(), &MIXED), Vec::new());
                let mut report = |instruction: X86Instruction| timings.push(instruction.timing.unwrap());
                for budget in [1, 5000, 7, 20_000] {
                    bench.run(0, budget, false, if is_traced { Some(&mut report) } else { None });
                }
                assert_eq!(timings.len(), if is_traced { 25_008 } else { 0 });
                assert!(timings.is_sorted_by_key(|it| it.fetched) && timings.is_sorted_by_key(|it| it.retired));
                assert!(
                    timings.iter().all(|it| [it.fetched, it.renamed, it.issued, it.completed, it.retired].is_sorted())
                );
                let (counts, profile) = (bench.timed.counts()[0], bench.timed.take_profile(bench.space));
                assert_eq!(counts.slots().div_ceil(bench.timed.config.cpu_core.width.into()), bench.now[0]);
                let slots = Cause::ALL.map(Count::Slots).into_iter();
                for count in slots.chain(Class::ALL.map(Count::Mix)).chain([Count::MicroOps, Count::DirectionMisses]) {
                    assert_eq!(
                        profile.iter().map(|(_, counts)| counts[count]).sum::<u64>(),
                        counts[count],
                        "{count:?}"
                    );
                }
                (counts, profile)
            });
        assert!(ways[0] == ways[1] && ways[0] == ways[2]);
    }
}

#[test]
fn a_function_is_timed_with_what_it_calls_and_a_range_to_the_instruction() {
    // The loop calls the function at 6, which calls the one at 2. A turn has nine instructions.
    let call = |back: u8| [0xe8, back.wrapping_neg(), 0xff, 0xff, 0xff];
    let body: [&[u8]; 7] = [&[0xeb, 10], MULTIPLY, &[0xc3], &call(9), &[0xc3], &call(11), ADD];
    let timed = |settings: &[&str]| {
        let mut bench = Bench::new(settings, &body);
        (0..1000).for_each(|_| bench.run(0, 99, false, None));
        assert_eq!(bench.timed.complaint().is_some(), bench.timed.counts()[0].slots() == 0);
        (bench.timed.counts()[0][Count::Instructions], bench.now[0])
    };
    assert_eq!(timed(&["cpu_timing.function=2"]).0, 22_000);
    assert_eq!(timed(&["cpu_timing.function=6", "cpu_timing.warm=false"]).0, 44_000);
    assert_eq!(timed(&["cpu_timing.skip=5", "cpu_timing.instructions=20001"]).0, 20_001);
    assert_eq!(timed(&["cpu_timing.function=6", "cpu_timing.skip=9000"]).0, 40_000);
    assert_eq!(timed(&["cpu_timing.function=none", "cpu.mips=1700"]), (0, 2 * 99_000), "the rest has the fixed rate");
}

#[test]
fn samples_estimate_the_cycles_the_counts_and_the_profile() {
    let [(full, full_end), (sampled, end)] = [false, true].map(|is_sampled| {
        let mut bench = Bench::new(&["cpu_timing.sample=3000", "cpu_timing.most_warming=5000"], &MIXED[..4]);
        bench.timed = TimedCpu::new(&bench.timed.config, &CommonPolicies::default(), is_sampled).unwrap().unwrap();
        (0..10).for_each(|_| bench.run(0, 100_000, false, None));
        assert_eq!(bench.timed.is_estimated(), is_sampled);
        let counts = bench.timed.counts()[0];
        let slots: u64 = bench.timed.take_profile(bench.space).iter().map(|(_, counts)| counts.slots()).sum();
        assert!(slots.abs_diff(counts.slots()) < 1000 && counts.slots().abs_diff(4 * bench.now[0]) < 1000);

        bench.timed.begin_phase();
        bench.run(0, 100_000, false, None);
        assert_eq!((bench.timed.counts()[0] - counts)[Count::TimedInstructions], 100_000, "a phase starts in full");
        (counts, bench.now[0])
    });
    assert_eq!(sampled[Count::Instructions], 1_000_000);
    assert!(sampled[Count::TimedInstructions] < 500_000);
    assert!(end.abs_diff(full_end) < full_end / 100, "{end} and {full_end}");
    assert!(sampled.branch_misses().abs_diff(full.branch_misses()) < full.branch_misses() / 50);
}

#[test]
fn gaps_grow_while_samples_agree_and_end_when_other_code_runs() {
    // A loop of ecx cheap turns, and right behind it a dear one.
    let body: [&[u8]; 5] = [&[0xff, 0xc9, 0x75, 0xfc], MULTIPLY, MULTIPLY, MULTIPLY, &[0xeb, 0xf5]];
    let (cheap_turns, dear_turns) = (2_000_000, 100_000);
    let mut bench = Bench::new(&["cpu_timing.sample=1000", "cpu_timing.most_warming=0"], &body);
    bench.timed = TimedCpu::new(&bench.timed.config, &CommonPolicies::default(), true).unwrap().unwrap();
    bench.cpu.set(Gpr::Rcx, cheap_turns);
    bench.run(0, 2 * cheap_turns, false, None);
    // With gaps of the usual length there would be over 200 samples.
    assert!(bench.timed.counts()[0][Count::TimedInstructions] < 64_000 + 60 * 1000);
    bench.run(0, 4 * dear_turns, false, None);
    let cycles = cheap_turns + 9 * dear_turns;
    assert!(bench.now[0].abs_diff(cycles) < cycles / 14, "{} and {cycles}", bench.now[0]);
}

#[test]
fn a_wrong_line_of_the_table_is_named() {
    for (overrides, problem) in [
        ("imull | | p1 | 3", "no instruction is called `imull`"),
        ("imul | | p9 | 3", "`p9` is no set of ports"),
        ("imul | wide | p1 | 3", "`wide` is none of"),
        ("imul 3", "a row is"),
        ("ports = 0", "cannot be set"),
    ] {
        let error = decode::Table::new("haswell", overrides).unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains(overrides), "{error}");
    }
}
