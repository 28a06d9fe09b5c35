//! What copies to and from the card do to the host's caches and DRAM. Their own time is PCIe's, and is not changed.

use std::ops::Range;

use super::{Access, MemorySystem};
use crate::mem::SpaceId;

impl MemorySystem {
    /// A copy engine writes these addresses, so no cache may keep them.
    pub fn device_wrote(&mut self, space: SpaceId, addresses: Range<u64>) {
        for address in self.pages.lines_of(addresses.start, addresses.end - addresses.start) {
            self.drop_everywhere(self.pages.line(space, address));
        }
    }

    /// The driver, on this core, reads or writes these addresses as it stages a copy. Its last lines stay in the caches.
    pub fn driver_copied(&mut self, core: usize, space: SpaceId, addresses: Range<u64>, write: bool) {
        let lasting = 2 * (self.config.cpu_l1d.size + self.config.cpu_l2.size + self.config.cpu_l3.size);
        let start = addresses.start.max(addresses.end.saturating_sub(lasting));
        self.without_time(core, |memory| {
            for address in memory.pages.lines_of(start, addresses.end - start) {
                memory.touch(Access { core, space, address, bytes: 1, pc: 0, cycle: 0 }, write);
            }
        });
    }

    /// A copy engine takes DRAM's time for so many bytes during these cycles. Each engine runs its copies in order.
    pub fn device_copies(&mut self, engine: usize, cycles: Range<u64>, bytes: u64) {
        self.dram.add_copy(engine, cycles, bytes);
    }
}
