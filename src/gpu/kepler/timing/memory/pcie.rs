//! PCIe: kernels' accesses to the host's memory, and the time that copies and migrations take.

use super::port::{Port, Span};
use super::request::{Request, RequestKind, SECTOR_BYTES, sector_count};
use crate::clock::SimTime;
use crate::config::Config;
use crate::observe::counters::MemoryCounters;

/// The link as kernels use it. The L2 keeps no line of the host's, so every access crosses.
pub(super) struct HostLink {
    to_device: Port,
    to_host: Port,
    to_device_sector: Span,
    to_host_sector: Span,
    round_trip: u64,
}

impl HostLink {
    pub fn new(config: &Config) -> Self {
        let sector_time = |gb_per_second: f64| Span::of_sector(gb_per_second * 1e3 / config.gpu.clock_mhz);
        Self {
            to_device: Port::default(),
            to_host: Port::default(),
            to_device_sector: sector_time(config.pcie.to_device_bandwidth),
            to_host_sector: sector_time(config.pcie.to_host_bandwidth),
            round_trip: (config.pcie.read_latency_us * config.gpu.clock_mhz) as u64,
        }
    }

    /// The cycle at which a request that reaches the link `now` can be answered.
    pub fn access(&mut self, request: &Request, now: u64, counters: &mut MemoryCounters) -> u64 {
        let sectors = sector_count(request.sectors);
        let mut done = now;
        if !matches!(request.kind, RequestKind::Write { .. }) {
            counters.host_reads += u64::from(sectors);
            done = self.to_device.book(now, self.to_device_sector.times(sectors)) + self.round_trip;
        }
        // Writes are posted: they are done once the link has taken them.
        if request.kind != RequestKind::Read {
            counters.host_writes += u64::from(sectors);
            done = done.max(self.to_host.book(now, self.to_host_sector.times(sectors)));
        }
        done
    }
}

/// What a copy engine does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyKind {
    ToDevice,
    ToHost,
    OnDevice,
    Fill,
}

/// The times of copies. Rates are in bytes per microsecond.
#[derive(Clone, Copy, Debug)]
pub struct Transfers {
    to_device: f64,
    to_host: f64,
    staging: f64,
    dram: f64,
    latency_us: f64,
    fault_us: f64,
}

impl Transfers {
    pub fn new(config: &Config) -> Self {
        let check_bits = if config.dram.ecc { SECTOR_BYTES as f64 / f64::from(config.dram.ecc_block) } else { 0.0 };
        Self {
            to_device: config.pcie.to_device_bandwidth * 1e3,
            to_host: config.pcie.to_host_bandwidth * 1e3,
            staging: config.pcie.staging_bandwidth * 1e3,
            dram: config.peak_dram_bandwidth() / 1e6 * config.dram.copy_efficiency / (1.0 + check_bits),
            latency_us: config.pcie.copy_latency_us,
            fault_us: config.driver.managed_fault_us,
        }
    }

    /// How long a copy holds its engine. Host memory that is not `pinned` is first staged through a pinned buffer.
    pub fn copy_time(&self, kind: CopyKind, pinned: bool, bytes: u64) -> SimTime {
        let staging = if pinned { 0.0 } else { 1.0 / self.staging };
        let micros_per_byte = match kind {
            CopyKind::ToDevice => 1.0 / self.to_device.min(self.dram) + staging,
            CopyKind::ToHost => 1.0 / self.to_host.min(self.dram) + staging,
            CopyKind::OnDevice => 2.0 / self.dram,
            CopyKind::Fill => 1.0 / self.dram,
        };
        SimTime::from_micros(self.latency_us + bytes as f64 * micros_per_byte)
    }

    /// How long managed memory takes to move: to the device before a launch, or back when the host faults on it.
    pub fn migration_time(&self, kind: CopyKind, bytes: u64) -> SimTime {
        let fault_us = if kind == CopyKind::ToHost { self.fault_us } else { 0.0 };
        SimTime::from_micros(fault_us) + self.copy_time(kind, true, bytes)
    }
}
