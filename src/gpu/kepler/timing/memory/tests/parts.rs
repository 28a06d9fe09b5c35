//! The tag array with each policy, the address map and the wheel.

use std::collections::BTreeSet;

use super::super::wheel::Wheel;
use super::*;

fn cache(lines: usize, ways: usize, replacement: &str, indexing: &str) -> TagArray<()> {
    TagArray::new(lines, ways, CacheRules::find(&Policies::default(), ("", replacement), ("", indexing)).unwrap())
}

/// The lines evicted by a run of accesses.
fn evictions(cache: &mut TagArray<()>, lines: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let evict = |line| if cache.access(line).is_some() { None } else { cache.insert(line, ()) };
    lines.into_iter().filter_map(evict).map(|(line, ())| line).collect()
}

#[test]
fn each_replacement_policy_picks_its_own_victims() {
    let victims = |policy| evictions(&mut cache(3, 3, policy, "linear"), [1, 2, 3, 1, 4, 5, 6]);
    assert_eq!(victims("lru"), [2, 3, 1]);
    assert_eq!(victims("fifo"), [1, 2, 3]);
    assert_eq!(victims("srrip"), [2, 3, 4], "the line that was hit outlasts the scan");
}

#[test]
fn random_replacement_keeps_part_of_a_loop_that_lru_loses() {
    let misses = |policy| evictions(&mut cache(96, 96, policy, "linear"), (0..100).cycle().take(1000)).len();
    assert_eq!(misses("lru"), 1000 - 96);
    assert!(misses("random") < 200);
}

#[test]
fn xor_indexing_spreads_a_stride_that_linear_indexing_keeps_in_one_set() {
    let evicted = |indexing| evictions(&mut cache(32, 2, "lru", indexing), (0..32).map(|n| n * 16)).len();
    assert_eq!((evicted("linear"), evicted("xor")), (30, 0));
}

#[test]
fn an_invalidated_way_is_filled_before_anything_is_evicted() {
    let mut cache = cache(2, 2, "lru", "linear");
    evictions(&mut cache, [1, 2]);
    assert_eq!(cache.invalidate(2), Some(()));
    assert_eq!(evictions(&mut cache, [3, 4]), [1]);
}

#[test]
fn the_address_map_is_one_to_one_and_even() {
    let map = AddressMap::new(&config(&["dram.channels=10", "l2.slices_per_channel=3", "dram.banks=7"]));
    let (mut cells, mut lines_in_slice) = (BTreeSet::new(), [0; 30]);
    for line in 0..12_000 {
        let at = map.locate(line * LINE_BYTES);
        let cell = map.cell(at.slice, at.line);
        assert!(cells.insert((at.channel, cell.bank, cell.row, cell.column)));
        lines_in_slice[at.channel * 3 + at.slice] += 1;
    }
    assert_eq!(lines_in_slice, [400; 30]);
}

#[test]
fn the_wheel_keeps_the_order_of_near_and_distant_events() {
    let mut wheel = Wheel::new();
    for (time, rank) in [(9000, 3), (3, 1), (1 << 40, 6), (9000, 4), (8000, 2)] {
        wheel.push(time, rank);
    }
    assert_eq!(wheel.pop_before(3), None);
    assert_eq!([wheel.pop_before(9000), wheel.pop_before(9000)], [Some((3, 1)), Some((8000, 2))]);
    wheel.push(9000, 5);
    let rest: Vec<_> = std::iter::from_fn(|| wheel.pop_before(u64::MAX)).map(|(_, rank)| rank).collect();
    assert_eq!(rest, [3, 4, 5, 6]);
}
