//! The keys of what joins the card to the host: PCIe and the driver.

use super::{GIB, KIB};
use crate::config::key::Kind::{Real, Size};
use crate::config::key::{Kind, declare_sections};

const MICROSECONDS: Kind = Real("microseconds", 0.0, 1e6);
const BANDWIDTH: Kind = Real("GB/s", 0.01, 100_000.0);

declare_sections! {
    /// The link between the host and the card.
    pcie: Pcie {
        /// Copies from pinned memory, and kernels' reads of host memory.
        to_device_bandwidth: f64 = BANDWIDTH,
        /// Copies to pinned memory, and kernels' writes to host memory.
        to_host_bandwidth: f64 = BANDWIDTH,
        /// The rate at which the driver stages pageable memory through its pinned buffer.
        staging_bandwidth: f64 = BANDWIDTH,
        /// The pieces in which it does so. It stages one while another crosses.
        staging_chunk: u64 = Size(4 * KIB, GIB),
        /// The time that a copy engine takes to start and finish a copy of any size.
        copy_latency_us: f64 = MICROSECONDS,
        /// The rate of pageable uploads of at most 64 KiB, which travel among the stream's commands.
        inline_bandwidth: f64 = BANDWIDTH,
        /// The time that the card takes to start and finish one of those.
        inline_latency_us: f64 = MICROSECONDS,
        /// The round trip of a kernel's read of host memory.
        read_latency_us: f64 = MICROSECONDS,
    }

    /// The CUDA driver and the card's front end.
    driver: Driver {
        /// Host time that a kernel launch takes.
        launch_call_us: f64 = MICROSECONDS,
        /// Host time that it takes to queue a copy or a fill.
        copy_call_us: f64 = MICROSECONDS,
        /// Host time that it takes to queue an event or a wait, or to allocate or free less than 1 MiB.
        call_us: f64 = MICROSECONDS,
        /// The least host time that it takes to allocate or free more, which needs pages of its own.
        allocation_us: f64 = MICROSECONDS,
        /// What such a call takes for each MiB, if that comes to more.
        allocation_mib_us: f64 = MICROSECONDS,
        /// Host time that it takes to make a context.
        context_us: f64 = MICROSECONDS,
        /// From a launch leaving its stream's queue until it reaches the GPU.
        launch_latency_us: f64 = MICROSECONDS,
        /// From a kernel's launch of another until the card takes it up. These waits overlap.
        device_launch_latency_us: f64 = MICROSECONDS,
        /// The time that the card then needs for each such launch, one after another.
        device_launch_us: f64 = MICROSECONDS,
        /// What it adds when the parent waits for its children.
        device_sync_us: f64 = MICROSECONDS,
        /// The page fault that starts a migration of managed memory to the host.
        managed_fault_us: f64 = MICROSECONDS,
    }
}
