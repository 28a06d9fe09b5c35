//! The renamer's choice of ports. It is made long before a micro-operation is ready, so one may wait for its port while
//! another that could serve it is idle.
//!
//! A real renamer takes the port with the fewest micro-operations waiting. This one takes the port that it chose least
//! recently, which spreads them much the same and needs no count of who has left. The ports can be in few orders, so
//! every choice is worked out beforehand.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cpu::decode::Ports;

/// The eight ports, each as its bit. The one that was chosen least recently comes first.
type Order = [u8; 8];

#[derive(Clone, Copy)]
struct Choice {
    port: Ports,
    next_order: u16,
}

#[derive(Clone)]
pub struct PortOrder {
    /// For each set of ports, by the number of the order.
    choices: [Arc<[Choice]>; 256],
    order: u16,
}

impl PortOrder {
    /// One that can choose within any of `sets`.
    pub fn new(sets: impl Iterator<Item = Ports>) -> Self {
        // Ports that no chain of sets joins never compete, so each group of them has an order of its own.
        let mut groups: Vec<u8> = (0..8).map(|port| 1 << port).collect();
        for set in sets.map(Ports::bits).filter(|&set| set != 0) {
            let joined = groups.extract_if(.., |group| *group & set != 0).fold(0, |all, group| all | group);
            groups.push(joined);
        }
        let group_of = |set: u8| groups.iter().position(|group| set & !group == 0);
        let mut first: Order = std::array::from_fn(|port| 1 << port);
        first.sort_by_key(|&port| group_of(port));

        let (mut orders, mut numbers) = (vec![first], FxHashMap::from_iter([(first, 0)]));
        let (mut choices, mut done) = ([const { Vec::new() }; 256], 0);
        while let Some(&order) = orders.get(done) {
            for (set, group) in (1..=u8::MAX).filter_map(|set| Some((set, groups[group_of(set)?]))) {
                let (port, next) = choose(order, set, group);
                let next_order = *numbers.entry(next).or_insert_with(|| {
                    orders.push(next);
                    (orders.len() - 1) as u16
                });
                choices[usize::from(set)].push(Choice { port: Ports::new(port), next_order });
            }
            done += 1;
        }
        Self { choices: choices.map(Arc::from), order: 0 }
    }

    /// One of `ports`, which must not be empty.
    #[inline(always)]
    pub fn choose(&mut self, ports: Ports) -> Ports {
        let choice = &self.choices[usize::from(ports.bits())][usize::from(self.order)];
        self.order = choice.next_order;
        choice.port
    }
}

/// The first port of a set, and the order with that port behind the rest of its group.
fn choose(mut order: Order, set: u8, group: u8) -> (u8, Order) {
    let chosen = order.iter().position(|port| port & set != 0).expect("the set is not empty");
    let last = order.iter().rposition(|port| port & group != 0).expect("the group holds the set");
    order[chosen..=last].rotate_left(1);
    (order[last], order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_take_turns_and_one_that_others_need_is_spared() {
        let mut order = PortOrder::new([0b011, 0b1_1000, 0b110].into_iter().map(Ports::new));
        let chosen = [0b111, 0b111, 0b111, 0b001, 0b111, 0b010, 0b011].map(|ports| order.choose(Ports::new(ports)));
        assert_eq!(chosen, [0b001, 0b010, 0b100, 0b001, 0b010, 0b010, 0b001].map(Ports::new));
    }
}
