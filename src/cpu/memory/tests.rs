use proptest::prelude::*;

use super::*;
use crate::mem::{AddressSpace, Spaces, Width};

const BASE: u64 = 1 << 30;
const NO_PREFETCH: &str = "cpu_l1d.prefetcher=none cpu_l2.prefetcher=none";
/// Caches of a few lines, with nothing else in the way.
const SMALL: &str = "cpu_tlb.enabled=false cpu_l1d.size=256 cpu_l1d.ways=2 cpu_l2.size=512 cpu_l2.ways=2 \
    cpu_l3.size=2KiB cpu_l3.ways=4 cpu_l3.replacement=lru cpu_l1d.prefetcher=none cpu_l2.prefetcher=none";

/// Makes each access when the one before it is over.
struct Bench {
    memory: MemorySystem,
    space: SpaceId,
    cycle: u64,
}

impl Bench {
    fn new(settings: &str) -> Self {
        let mut config = Config::default();
        settings.split_whitespace().for_each(|setting| config.apply(setting).unwrap());
        let space = Spaces::default().insert(AddressSpace::new(Width::Bits32, 1 << 20).unwrap());
        Self { memory: MemorySystem::new(&config, &CommonPolicies::default()).unwrap(), space, cycle: 1000 }
    }

    fn at(&self, core: usize, offset: u64) -> Access {
        Access { core, space: self.space, address: BASE + offset, bytes: 8, pc: 0x1000, cycle: self.cycle }
    }

    fn wait(&mut self, reply: Reply) -> (u64, Source) {
        (reply.ready - std::mem::replace(&mut self.cycle, reply.ready), reply.source)
    }

    fn load(&mut self, core: usize, offset: u64) -> (u64, Source) {
        let reply = self.memory.load(self.at(core, offset));
        self.wait(reply)
    }

    fn store(&mut self, core: usize, offset: u64) -> (u64, Source) {
        let reply = self.memory.store(self.at(core, offset));
        self.wait(reply)
    }

    /// The mean latency of the second pass over so many bytes, by a loop of 256 loads as in `validation/cpu`.
    fn chase(&mut self, bytes: u64, stride: u64) -> f64 {
        let mut load = |step| {
            let reply = self.memory.load(Access { pc: 0x1000 + step % 256 * 3, ..self.at(0, step * stride) });
            self.wait(reply).0
        };
        let mut pass = || (0..bytes / stride).map(&mut load).sum::<u64>();
        pass();
        pass() as f64 / (bytes / stride) as f64
    }

    fn counts(&self, core: usize) -> MemoryCounts {
        self.memory.counts().nth(core).unwrap()
    }
}

/// The figures are InstLatx64's, of a Xeon E3-1245 v3.
#[test]
fn a_chase_takes_what_it_does_on_a_haswell() {
    for (kib, stride, measured) in [
        (32, 64, 4.0),
        (256, 512, 12.0),
        (1024, 64, 12.0),
        (1024, 1024, 38.0),
        (2048, 4096, 44.0),
        (131_072, 4096, 243.0),
    ] {
        let cycles = Bench::new("").chase(kib << 10, stride);
        assert!((cycles / measured - 1.0).abs() < 0.1, "{kib} KiB by {stride}: {cycles}");
    }
}

#[test]
fn independent_misses_overlap_as_far_as_there_are_fill_buffers() {
    let last_ready = |buffers: u32| {
        let mut bench = Bench::new(&format!("{NO_PREFETCH} cpu_tlb.enabled=false cpu_l1d.fill_buffers={buffers}"));
        (0..40).map(|line| bench.memory.load(bench.at(0, 64 * line)).ready).max().unwrap() - bench.cycle
    };
    assert!(last_ready(1) > 40 * 150 && last_ready(10) < last_ready(1) / 6, "{}", last_ready(10));
}

#[test]
fn a_second_access_to_a_missing_line_waits_for_it_and_is_no_miss() {
    let mut bench = Bench::new(SMALL);
    let [first, second] = [0, 8].map(|offset| bench.memory.load(bench.at(0, offset)));
    assert!(second.ready >= first.ready && second.source == Source::Dram);
    assert_eq!((bench.counts(0).l1_loads, bench.counts(0).dram_reads), (Lookups { total: 2, misses: 1 }, 1));
}

#[test]
fn an_access_across_two_lines_gets_both_and_counts_once() {
    let mut bench = Bench::new(SMALL);
    bench.load(0, 60);
    assert_eq!((bench.counts(0).l1_loads, bench.counts(0).dram_reads), (Lookups { total: 1, misses: 1 }, 2));
}

#[test]
fn a_line_goes_through_the_states_of_mesi() {
    for settings in [SMALL.to_owned(), format!("{SMALL} cpu_l2.size=0 cpu_l3.size=0")] {
        let mut bench = Bench::new(&settings);
        bench.load(0, 0);
        bench.cycle += 100;
        assert_eq!(bench.store(0, 0), (0, Source::L1), "an exclusive line is written without a word");
        assert_eq!(bench.load(1, 8).1, Source::OtherCore);
        assert_eq!(bench.load(0, 0), (4, Source::L1), "the former owner keeps a copy");
        assert!(bench.store(1, 8).0 > 0);
        assert_eq!(bench.load(0, 0).1, Source::OtherCore);
        let MemoryCounts { transfers, invalidations, upgrades, .. } = bench.counts(1);
        assert_eq!([transfers, invalidations, upgrades], [1, 1, 1], "{settings}");
    }
}

#[test]
fn a_line_that_leaves_the_l3_leaves_the_cores_and_is_written_back() {
    let mut bench = Bench::new(SMALL);
    bench.store(0, 0);
    (1..=4).for_each(|way| _ = bench.load(1, 512 * way));
    assert_eq!((bench.counts(1).dram_writes, bench.load(0, 0).1), (1, Source::Dram));
}

#[test]
fn cores_that_take_turns_share_the_bandwidth_of_dram() {
    let mut bench = Bench::new("cpu_tlb.enabled=false");
    let (lines, mut times) = (4096, [0; 4]);
    for turn in (0..lines).step_by(128) {
        for (core, time) in times.iter_mut().enumerate() {
            bench.cycle = *time;
            let first = (core as u64) << 24;
            *time = (turn..turn + 128)
                .map(|line| bench.memory.load(bench.at(core, first + 64 * line)).ready)
                .max()
                .unwrap();
        }
    }
    let gigabytes_per_second = (4 * lines * 64) as f64 / (times.into_iter().max().unwrap() as f64 / 3.4);
    assert!((23.0..25.7).contains(&gigabytes_per_second), "{gigabytes_per_second}");
}

#[test]
fn warming_fills_the_caches_and_counts_nothing() {
    let mut bench = Bench::new("");
    let stores = Vec::from_iter((0..256).map(|line| bench.at(0, 64 * line)));
    bench.memory.without_time(0, |memory| stores.into_iter().for_each(|store| memory.touch(store, true)));
    assert_eq!(bench.counts(0), MemoryCounts::default());
    assert_eq!([bench.load(0, 0), bench.store(0, 64)], [(4, Source::L1), (0, Source::L1)]);
}

#[test]
fn a_download_leaves_its_lines_in_dram_or_with_the_driver() {
    let mut bench = Bench::new(NO_PREFETCH);
    bench.load(0, 0);
    bench.memory.device_wrote(bench.space, BASE..BASE + 64);
    bench.memory.driver_copied(0, bench.space, BASE + 64..BASE + 128, true);
    assert_eq!([bench.load(0, 0).1, bench.load(0, 64).1], [Source::Dram, Source::L1]);
}

#[test]
fn non_temporal_stores_write_whole_lines_and_read_none() {
    let mut bench = Bench::new(SMALL);
    (0..64).for_each(|word| _ = bench.memory.stream_store(bench.at(0, 8 * word)));
    assert_eq!((bench.counts(0).dram_writes, bench.counts(0).dram_reads), (8, 0));
}

proptest! {
    #![proptest_config(crate::testing::seeded(16))]

    #[test]
    fn no_core_hits_on_a_line_that_another_has_written_since(
        more in prop::sample::select(&["", "cpu_l2.size=0", "cpu_l3.size=0", "cpu_l1d.replacement=random"][..]),
        steps in prop::collection::vec((prop::sample::select(&[0, 1, 33][..]), 0..12u64, any::<bool>()), 300),
    ) {
        let mut bench = Bench::new(&format!("{SMALL} {more}"));
        // For each line, the cores that have its latest value.
        let mut current = vec![Vec::new(); 12];
        for (core, line, write) in steps {
            let (_, source) = if write { bench.store(core, 256 * line) } else { bench.load(core, 256 * line) };
            let holders = &mut current[line as usize];
            prop_assert!(source > Source::L2 || holders.contains(&core));
            holders.retain(|_| !write);
            holders.push(core);
        }
    }
}
