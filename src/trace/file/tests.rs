use std::fs;

use proptest::prelude::*;
use ratatui::crossterm::event::KeyCode;

use super::frame::{self, Frame};
use super::{END_MAGIC, HEADER_BYTES, wire};
use crate::clock::SimTime;
use crate::observe::*;
use crate::testing::{Damage, for_any, seeded};
use crate::trace::browse::Browser;
use crate::trace::synthetic::{Run, clock, everything, record};
use crate::trace::{Filter, Problem, Recorder, Trace, TraceError, diff, each_lane, export, text};

fn read(trace: &Trace, filter: &Filter) -> Result<Vec<Event>, TraceError> {
    trace.records(filter).map(|record| Ok(record?.event)).collect()
}

fn reopen(bytes: &[u8]) -> Result<Trace, TraceError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Trace::open(file.path())
}

/// A launch that has one of every event inside it.
fn one_of_each() -> Vec<Event> {
    let time = SimTime::from_nanos(7);
    let (mask, half) =
        (0x0000_f0f1, std::array::from_fn(|lane| u32::from(0xf0f1 >> lane & 1 != 0) * (!0 - 3 * lane as u32)));
    let addresses = std::array::from_fn(|lane| if lane == 4 { u64::MAX } else { 0 });
    let effects = Effects {
        registers: vec![RegisterValue { register: 7, lanes: half }],
        stored: vec![RegisterValue { register: 255, lanes: [0; 32] }],
        predicates: vec![PredicateValue { predicate: 2, lanes: 0x11 }],
        accesses: vec![MemoryAccess {
            space: MemorySpace::Shared,
            operation: MemoryOperation::Atomic,
            bytes: 8,
            mask: 0x31,
            addresses,
        }],
        texels: Vec::new(),
        stack: Some(vec![StackEntry { kind: StackEntryKind::Diverged, pc: 0xffff_ff08, mask: 0xf00 }]),
        barrier: Some(BarrierArrival { barrier: 3, waits: true, threads: Some(64), live: !0 }),
    };
    let accesses = vec![X86Access { address: 0x7fff_0000, bytes: 8, write: true, value: 5 }];
    let registers = vec![("xmm0".into(), u128::MAX)];
    let mut events = Run { blocks: 1, ..Run::default() }.events();
    let inside = [
        Event::Warning("a".into()),
        Event::Fault("b\nc".into()),
        Event::X86Instruction(X86Instruction {
            thread: 9,
            address: 0x401000,
            bytes: vec![0x55],
            long_mode: true,
            registers,
            accesses,
            ..Default::default()
        }),
        Event::X86Instruction(X86Instruction {
            timing: Some(X86Timing { fetched: 1, renamed: 2, issued: 3, completed: 4, retired: 5, mispredicted: true }),
            ..X86Instruction::default()
        }),
        Event::Syscall(Syscall { time, thread: 9, text: "getpid() = 9".into() }),
        Event::StreamCommand(StreamCommand {
            card: None,
            stream: 2,
            work: Work::Upload,
            text: "é".into(),
            started: time,
            ended: Some(time),
        }),
        Event::Allocate(Allocation { space: 1, address: 512, bytes: 8, origin: Origin::Variable("table".into()) }),
        Event::Free(Free { space: 1, address: 512, by_program: true }),
        Event::Fill(Fill { space: 1, address: 512, bytes: 8, source: Some(64), staged: None }),
        Event::BarrierRelease(BarrierRelease { launch: 0, block: 0, barrier: 3 }),
        Event::GpuInstruction(GpuInstruction {
            pc: 0xffff_ff08,
            active: 0xffff,
            executed: mask,
            effects: Some(effects.into()),
            ..Default::default()
        }),
        Event::CacheAccess(CacheAccess {
            cycle: 1001,
            card: None,
            cache: CacheLevel::L2,
            unit: 3,
            address: 128,
            sectors: 5,
            write: false,
            hit: true,
            smx: None,
            warp: None,
            pc: None,
        }),
        Event::DramCommand(DramCommand {
            cycle: 1002,
            card: None,
            channel: 1,
            bank: 2,
            row: 3,
            operation: DramOperation::Activate,
            address: None,
            check_bits: false,
        }),
    ];
    events.splice(2..2, inside);
    events
}

/// Fills in what format 1 had no place for.
fn with_later_fields(mut events: Vec<Event>) -> Vec<Event> {
    let (time, constant) = (Some(SimTime::from_nanos(5)), Constant { bank: 0, offset: 0x140 });
    let (line, symbols) = (
        SourceLine { file: 0, line: 3 },
        vec![Symbol { address: 0x401000, bytes: 9, name: "f".into(), aliases: vec!["g".into()] }],
    );
    let object = ObjectFile {
        name: "a.out".into(),
        bias: 0x400000,
        functions: symbols.clone(),
        variables: symbols,
        files: vec!["f.c".into()],
        lines: vec![(0x401000, Some(line)), (0x401009, None)],
        source: [(line, "{".into())].into(),
    };
    let registers = vec![("rsp".into(), 0x7fff_0008), ("unheard of".into(), 1)];
    let state = X86State { registers, stack_address: 0x7fff_0000, stack: vec![7; 24] };
    for event in &mut events {
        match event {
            Event::X86Instruction(x86) if x86.timing.is_none() => {
                (x86.space, x86.time, x86.object, x86.before) =
                    (1, time, Some(object.clone().into()), Some(state.clone().into()));
            }
            Event::X86Instruction(x86) => x86.since_state = 77,
            Event::Fill(fill) => fill.staged = time,
            Event::LaunchStart(start) => {
                std::sync::Arc::make_mut(&mut start.kernel).instructions[0].constants = vec![constant];
                start.arguments = vec![KernelArgument { offset: 0x140, bytes: vec![1, 0, 0, 0], source: Some(64) }];
                (start.passed, start.constants, start.constant_memory) = (time, vec![(constant, 1)], Some(4096));
            }
            Event::GpuInstruction(GpuInstruction { effects: Some(effects), .. }) => {
                effects.texels = effects.accesses.clone()
            }
            _ => {}
        }
    }
    let accesses = vec![X86Access { address: 64, bytes: 4, write: false, value: 1 }];
    events.insert(1, Event::CallAccess(CallAccess { call: "read".into(), accesses, ..Default::default() }));
    events
}

#[test]
fn every_event_comes_back_with_its_source() {
    let mut events = with_later_fields(one_of_each());
    let (operation, address) = (DramOperation::Read, Some(0x40));
    let burst =
        DramCommand { cycle: 1003, card: None, channel: 1, bank: 2, row: 3, operation, address, check_bits: true };
    events.insert(2, Event::DramCommand(burst));
    for event in &mut events {
        if let Event::CacheAccess(access) = event {
            (access.smx, access.warp, access.pc) = (Some(12), Some(63), Some(0x1a8));
        }
    }
    let (_file, trace) = record(&events);
    assert_eq!(read(&trace, &everything()).unwrap(), events);
    assert_eq!((trace.clock(), trace.is_cut_off()), (clock(), false));
    let launch = trace.record(0).unwrap().unwrap().launch.unwrap();
    assert!(launch.quote(8).unwrap().starts_with("synthetic.rs:1  //! A made-up run"));
}

/// The file holds `one_of_each` as the first version of the format stored it. It must never be regenerated.
#[test]
fn the_first_version_of_the_format_stays_readable() {
    let trace = reopen(include_bytes!("version1.trace")).unwrap();
    let but_launch_starts = |events: Vec<Event>| {
        events.into_iter().filter(|event| !matches!(event, Event::LaunchStart(_))).collect::<Vec<_>>()
    };
    let mut stored = one_of_each();
    // That version had no timed CPU.
    stored.retain(|event| !matches!(event, Event::X86Instruction(X86Instruction { timing: Some(_), .. })));
    assert_eq!(but_launch_starts(read(&trace, &everything()).unwrap()), but_launch_starts(stored));
    assert_eq!(trace.record(0).unwrap().unwrap().launch.unwrap().disassembly(0x10), "LD.E R2, [R0]");
}

#[test]
fn the_index_passes_over_chunks_but_never_over_a_match() {
    let events = Run { launches: 6, blocks: 50, rounds: 12, lanes: true }.events();
    let (_file, trace) = record(&events);
    let set = |text: &str| text.parse().ok();
    let gpu = Filter::of(Kind::Gpu);
    let filters = [
        (Filter { launches: set("4"), ..gpu.clone() }, 3700),
        (Filter { cycles: set("1001-1010"), smxs: set("1"), ..gpu.clone() }, 4),
        (
            Filter {
                kernels: vec!["odd".into()],
                launches: set("-2"),
                blocks: set("7"),
                warps: set("1"),
                pcs: set("16"),
                ..gpu
            },
            12,
        ),
    ];
    for (filter, expected) in filters {
        assert_eq!(read(&trace, &filter).unwrap().len(), expected);
        let read_chunks = (0..trace.chunk_count()).filter(|&chunk| trace.chunk_test(&filter)(chunk)).count();
        assert!(read_chunks < trace.chunk_count(), "{read_chunks} of {}", trace.chunk_count());
    }
}

#[test]
fn a_search_by_address_reads_only_the_chunks_that_touch_it() {
    let (_file, trace) = record(&Run { blocks: 4000, ..Run::default() }.events());
    for (addresses, loads) in
        [("0x70010002", 1), ("0x7000007f-0x70000080", 2), ("0x70000000-0x7001ffff", 1024), ("0x6fffffff", 0)]
    {
        let filter = Filter { addresses: addresses.parse().ok(), ..everything() };
        assert_eq!(read(&trace, &filter).unwrap().len(), loads, "{addresses}");
        let read_chunks = (0..trace.chunk_count()).filter(|&chunk| trace.chunk_test(&filter)(chunk)).count();
        assert!(read_chunks <= loads.min(2) && trace.chunk_count() > 6, "{read_chunks} of {}", trace.chunk_count());
    }
}

#[test]
fn the_sieve_has_every_lane_s_value_however_the_lanes_step() {
    let step = prop_oneof![-70..70_i32, (-70..70_i32, 0..20_u32).prop_map(|(step, shift)| step << shift), any::<i32>()];
    let row = (any::<u32>(), step, prop_oneof![Just(u32::MAX), any::<u32>()]);
    for_any(20, prop::collection::vec(row, 30), |rows| {
        let (mut events, mut words) = (Run::default().events()[..1].to_vec(), Vec::new());
        for (start, step, executed) in rows {
            let lanes = std::array::from_fn(|lane| start.wrapping_add_signed(step.wrapping_mul(lane as i32)));
            let effects = Effects { registers: vec![RegisterValue { register: 0, lanes }], ..Default::default() };
            events.push(Event::GpuInstruction(GpuInstruction {
                executed,
                effects: Some(effects.into()),
                ..Default::default()
            }));
            words.extend(each_lane(executed).map(|lane| lanes[lane]));
        }
        let (_file, trace) = record(&events);
        assert!(words.into_iter().all(|word| trace.may_have_value(0, word)));
    });
}

#[test]
fn lanes_come_back_whether_they_are_near_each_other_or_far_apart() {
    let mask = prop_oneof![Just(u32::MAX), any::<u32>()];
    for_any(10, prop::collection::vec((any::<[u64; 32]>(), 0..64_u32, mask), 40), |rows| {
        let mut events = Run::default().events()[..1].to_vec();
        for (bits, shift, mask) in rows {
            let addresses = std::array::from_fn(|lane| if mask >> lane & 1 != 0 { bits[lane] >> shift } else { 0 });
            let (space, operation) = (MemorySpace::Global, MemoryOperation::Load);
            let effects = Effects {
                registers: vec![RegisterValue { register: 0, lanes: addresses.map(|it| it as u32) }],
                accesses: vec![MemoryAccess { space, operation, bytes: 1, mask, addresses }],
                ..Default::default()
            };
            let instruction = GpuInstruction { executed: mask, effects: Some(effects.into()), ..Default::default() };
            events.push(Event::GpuInstruction(instruction));
        }
        assert_eq!(read(&record(&events).1, &everything()).unwrap(), events);
    });
}

#[test]
fn a_run_of_numbers_has_the_bytes_of_each() {
    for_any(50, prop::collection::vec((any::<i64>(), 0..64).prop_map(|(bits, shift)| bits >> shift), 64), |values| {
        let mut run = Vec::new();
        wire::put_signed_run(values.iter().copied(), &mut run);
        assert_eq!(run, Vec::from_iter(values.iter().flat_map(wire::to_bytes)));
    });
}

#[test]
fn an_instruction_without_lanes_takes_under_sixteen_bytes() {
    let events = Run { blocks: 100, rounds: 20, lanes: false, ..Run::default() }.events();
    assert!(fs::metadata(record(&events).0.path()).unwrap().len() < 16 * 200 * 61);
}

#[test]
fn a_recorder_wants_no_instructions_of_other_launches() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut recorder =
        Recorder::create(file.path(), clock(), Filter { launches: "1".parse().ok(), ..everything() }).unwrap();
    for event in (Run { launches: 3, ..Run::default() }).events() {
        recorder.observe(&event);
        if let Event::LaunchStart(start) = event {
            assert_eq!(recorder.kinds().contains(Kind::Gpu), start.launch == 1);
        }
    }
}

#[test]
fn other_files_and_later_versions_are_refused_by_name() {
    let problem = |bytes: &[u8]| match reopen(bytes) {
        Err(TraceError::File { problem, .. }) => problem,
        _ => panic!("accepted"),
    };
    assert!(matches!(problem(b""), Problem::NotATrace));
    assert!(matches!(problem(b"{\"format\": 1, \"mode\": \"timing\"}"), Problem::NotATrace));
    assert!(matches!(problem(b"M2STRACE\x09\0\0\0\0\0\0\0\0\0\0\0"), Problem::Version(9)));
}

#[test]
fn a_cut_trace_is_read_up_to_the_cut() {
    let events = Run { blocks: 30, rounds: 40, ..Run::default() }.events();
    let bytes = fs::read(record(&events).0).unwrap();
    let mut counts = Vec::new();
    for tenths in 1..=10 {
        let trace = reopen(&bytes[..bytes.len() * tenths / 10 - 1]).unwrap();
        let recovered = read(&trace, &everything()).unwrap();
        assert!(trace.is_cut_off() && events.starts_with(&recovered));
        counts.push(recovered.len());
    }
    assert!(
        counts[0] > 0 && counts.is_sorted_by(|a, b| a < b || *a == events.len()) && counts[9] == events.len(),
        "{counts:?}"
    );
}

proptest! {
    #![proptest_config(seeded(256))]

    /// Damage is an error or a declared cut. It never changes an event, except in a frame that is cut as well.
    #[test]
    fn damage_never_passes_for_data(flips in prop::collection::vec((any::<prop::sample::Index>(), 1..=255u8), 1..4)) {
        let events = one_of_each();
        let mut bytes = fs::read(record(&events).0).unwrap();
        for (place, bits) in flips {
            *place.get_mut(&mut bytes) ^= bits;
        }
        if let Ok(trace) = reopen(&bytes)
            && let Ok(recovered) = read(&trace, &everything())
        {
            prop_assert!(recovered == events || (trace.is_cut_off() && events.starts_with(&recovered)));
        }
    }
}

/// The tag, head and body of each frame, up to the index.
fn frames_of(file: &fs::File) -> Vec<(u8, [Vec<u8>; 2])> {
    let at = |offset| Frame::at(file, file.metadata().unwrap().len(), offset).unwrap();
    let frames = std::iter::successors(at(HEADER_BYTES), |frame| at(frame.end()));
    frames.map(|frame| (frame.tag, [frame.head().unwrap(), frame.body().unwrap()])).collect()
}

/// Does all that the `trace` commands can do. Each may refuse the file, and none may blame its output.
fn use_in_every_way(trace: &Trace, sound: &Trace, folder: &std::path::Path) {
    let blames_the_file = |error: Option<TraceError>| assert!(!matches!(error, Some(TraceError::Output(_))));
    let mut text = text::TextWriter::new(std::io::sink(), true);
    for record in trace.records(&everything()).flatten() {
        text.write(&record.event, record.launch.as_deref()).unwrap();
    }
    if let Ok(diff::Comparison::Different(records)) = diff::compare([trace, sound], &everything(), false) {
        diff::explain([trace, sound], &records, &mut std::io::sink()).unwrap();
    }
    for &format in clap::ValueEnum::value_variants() {
        let output = if format == export::Format::Accelsim { folder } else { "/dev/null".as_ref() };
        blames_the_file(export::export(trace, &everything(), format, output).err());
    }
    if let Ok(mut browser) = Browser::new(trace, everything()) {
        let mut terminal = ratatui::Terminal::new(ratatui::backend::TestBackend::new(40, 16)).unwrap();
        for keys in ["", "lv", "jfG", "oou2", "fgjjjo", "gjjjjjjj"] {
            keys.chars().for_each(|key| browser.press(KeyCode::Char(key).into()));
            terminal.draw(|frame| browser.draw(frame)).unwrap();
        }
    }
}

/// Checksums hide the decoders from the test above, so this one damages what a frame holds and seals it again.
#[test]
fn a_trace_with_any_contents_is_refused_or_can_be_used() {
    let ((file, sound), folder) = (record(&with_later_fields(one_of_each())), tempfile::tempdir().unwrap());
    let (header, frames) = (fs::read(&file).unwrap()[..HEADER_BYTES as usize].to_vec(), frames_of(file.as_file()));
    assert_eq!(
        Vec::from_iter(frames.iter().map(|(tag, _)| *tag)),
        [frame::KERNEL, frame::OBJECT, frame::CHUNK, frame::SIEVE, frame::INDEX]
    );
    let parts = prop::sample::select(&[(0, 1), (1, 1), (2, 0), (2, 1), (2, 1), (2, 1), (3, 0), (4, 1)][..]);
    for_any(256, (parts, Damage::binary()), |((damaged, part), damage)| {
        let (mut frames, mut bytes, mut last_offset) = (frames.clone(), header.clone(), 0);
        frames[damaged].1[part] = damage.done_to(&frames[damaged].1[part]);
        for (tag, [head, body]) in &frames {
            last_offset = bytes.len() as u64;
            bytes.extend(frame::encode(*tag, head, body).unwrap());
        }
        // Damage to another frame moves those after it, so the reader must find them by walking.
        if damaged == 4 {
            bytes.extend([last_offset.to_le_bytes(), *END_MAGIC].concat());
        }
        if let Ok(trace) = reopen(&bytes) {
            use_in_every_way(&trace, &sound, folder.path());
        }
    });
}
