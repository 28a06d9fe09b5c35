use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::clock::SimTime;
use crate::observe::*;
use crate::trace::synthetic::{Run, clock, everything, record};
use crate::trace::{Filter, Problem, Recorder, Trace, TraceError};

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
        }),
        Event::Syscall(Syscall { time, thread: 9, text: "getpid() = 9".into() }),
        Event::StreamCommand(StreamCommand {
            stream: 2,
            work: Work::Upload,
            text: "é".into(),
            started: time,
            ended: Some(time),
        }),
        Event::Allocate(Allocation { space: 1, address: 512, bytes: 8, origin: Origin::Variable("table".into()) }),
        Event::Free(Free { space: 1, address: 512, by_program: true }),
        Event::Fill(Fill { space: 1, address: 512, bytes: 8, source: Some(64) }),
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
            cache: CacheLevel::L2,
            unit: 3,
            address: 128,
            sectors: 5,
            write: false,
            hit: true,
        }),
        Event::DramCommand(DramCommand {
            cycle: 1002,
            channel: 1,
            bank: 2,
            row: 3,
            operation: DramOperation::Activate,
        }),
    ];
    events.splice(2..2, inside);
    events
}

#[test]
fn every_event_comes_back_with_its_source() {
    let events = one_of_each();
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
    assert_eq!(but_launch_starts(read(&trace, &everything()).unwrap()), but_launch_starts(one_of_each()));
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
        let read_chunks = (0..trace.chunk_count()).filter(|&chunk| trace.may_match(chunk, &filter)).count();
        assert!(read_chunks < trace.chunk_count(), "{read_chunks} of {}", trace.chunk_count());
    }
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
    assert!(counts[0] > 0 && counts.is_sorted_by(|a, b| a < b) && counts[9] == events.len(), "{counts:?}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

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

    /// Checksums hide the decoder from the test above, so this one damages a chunk's contents and then uses the result.
    #[test]
    fn any_chunk_decodes_and_prints(flips in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6)) {
        let events = one_of_each();
        let Event::LaunchStart(start) = &events[0] else { unreachable!() };
        let mut encoder = super::chunk::Encoder::default();
        encoder.define(start, 0);
        events.iter().for_each(|event| encoder.push(event, Some(0)));
        for (place, byte) in flips {
            *place.get_mut(&mut encoder.bytes) = byte;
        }
        let kernels = [(0, (start.kernel.clone(), Default::default()))].into_iter().collect();
        let records = super::chunk::decode(&encoder.bytes, 0, &kernels);
        prop_assert!(records.len() <= encoder.bytes.len());
        let mut text = crate::trace::text::TextWriter::new(Vec::new(), true);
        for record in &records {
            text.write(&record.event, record.launch.as_deref()).unwrap();
        }
        let (_file, trace) = record(&records.into_iter().map(|record| record.event).collect::<Vec<_>>());
        let folder = tempfile::tempdir().unwrap();
        for (name, &format) in clap::ValueEnum::value_variants().iter().enumerate() {
            let output = folder.path().join(name.to_string());
            let outcome = crate::trace::export::export(&trace, &everything(), format, &output);
            let lacks = matches!(outcome, Err(TraceError::File { problem: Problem::Lacks(_), .. }));
            prop_assert!(outcome.is_ok() || lacks, "{:?}", outcome);
        }
    }
}
