//! The one device, and its attributes.

use super::allocation;
use super::prelude::*;
use crate::abi::cuda::memory::ALIGNMENT;
use crate::config::Config;
use crate::gpu::kepler::timing::occupancy::shared_splits;
use crate::mem::Width;

// What compute capability 3.5 allows, whatever the card.
pub const MAX_BLOCK_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const MAX_BLOCK_REGISTERS: u32 = 65536;
pub const MAX_PITCH: u64 = i32::MAX as u64;
pub const TEXTURE_PITCH_ALIGNMENT: u64 = 32;
pub const MAX_TEXTURE_SIDE: u64 = 65536;
pub const MAX_TEXTURE_3D_SIDE: u64 = 4096;
/// For mipmapped, layered and cubemap textures, and for gathers.
pub const MAX_SPECIAL_TEXTURE_SIDE: u64 = 16384;
pub const MAX_TEXTURE_LAYERS: u64 = 2048;
pub const MAX_LINEAR_TEXELS: u64 = 1 << 27;
pub const MAX_PITCHED_TEXTURE_SIDE: u64 = 65000;
pub const MAX_TEXTURE_PITCH: u64 = 1_048_544;

const PCI_BUS: u64 = 1;
const LAST_ATTRIBUTE: u32 = 124;

pub fn check(device: i32) -> Result<()> {
    Error::InvalidDevice.unless(device == 0)
}

/// The most shared memory that a block can have.
pub fn max_shared_bytes(config: &Config) -> u32 {
    shared_splits(config)[2]
}

/// The value of a `cudaDeviceAttr`. guest-lib/include/m2s/attributes.h has their names.
fn value_of(config: &Config, width: Width, attribute: u32) -> Option<i32> {
    let index = |first: u32| (attribute - first) as usize;
    let value: u64 = match attribute {
        1 => MAX_BLOCK_THREADS.into(),
        2..=4 => MAX_BLOCK[index(2)].into(),
        5..=7 => MAX_GRID[index(5)].into(),
        8 | 81 | 97 => max_shared_bytes(config).into(),
        9 => 65536, // constant memory
        10 => 32,   // the warp
        11 => MAX_PITCH,
        12 => MAX_BLOCK_REGISTERS.into(),
        13 => (config.gpu.clock_mhz * 1e3).round() as u64,
        14 | 30 => ALIGNMENT, // of textures and surfaces
        16 => config.gpu.sm_count.into(),
        21..=23 => MAX_TEXTURE_SIDE,
        24..=26 => MAX_TEXTURE_3D_SIDE,
        27 | 28 | 42 | 45 | 46 | 49 | 52 | 53 | 73 | 74 | 77 => MAX_SPECIAL_TEXTURE_SIDE,
        29 | 43 | 47 | 48 | 60 | 62 | 65 => MAX_TEXTURE_LAYERS,
        32 => config.dram.ecc.into(),
        33 => PCI_BUS,
        36 => (config.dram.clock_mhz * 1e3).round() as u64,
        37 => u64::from(config.dram.channels) * 32,
        38 => config.l2.size,
        39 => u64::from(config.smx.max_warps) * 32,
        40 => config.gpu.copy_engines.into(),
        41 | 83 => (width == Width::Bits64).into(), // unified addressing and managed memory
        51 => TEXTURE_PITCH_ALIGNMENT,
        54 | 68 => MAX_TEXTURE_LAYERS / 6 * 6, // of cubemaps
        55 | 56 | 58 | 61 | 63 => 65536,       // the width of surfaces
        57 | 59 | 64 | 66 | 67 => 32768,       // their height, and the side of cubemap ones
        69 => MAX_LINEAR_TEXELS,
        70 | 71 => MAX_PITCHED_TEXTURE_SIDE,
        72 => MAX_TEXTURE_PITCH,
        75 => 3, // the compute capability
        76 => 5,
        79 => config.l1.cache_global.into(),
        80 => config.l1.enabled.into(),
        82 => config.smx.registers.into(),
        87 => (config.units.fp32_rate / config.units.fp64_rate).into(),
        106 => config.smx.max_blocks.into(),
        // Overlap, mapping, concurrent kernels, gathers, stream priorities, and registered memory.
        15 | 19 | 31 | 44 | 78 | 91 | 99 => 1,
        // What Kepler lacks.
        17..=LAST_ATTRIBUTE => 0,
        _ => return None,
    };
    Some(value.try_into().unwrap_or(i32::MAX))
}

pub fn count(session: &mut Session, count: Out<i32>) -> Result<()> {
    count.set(session, 1)
}

pub fn get(session: &mut Session, ordinal: i32, device: Maybe<i32>) -> Result<()> {
    check(ordinal)?;
    device.set(session, ordinal)
}

pub fn attribute(session: &mut Session, device: i32, attribute: u32, value: Out<i32>) -> Result<()> {
    check(device)?;
    value.set(session, value_of(&session.shared.config, session.width(), attribute).ok_or(Error::InvalidValue)?)
}

pub fn attributes(
    session: &mut Session,
    device: i32,
    values: Address,
    count: u32,
    memory_bytes: Maybe<u64>,
) -> Result<()> {
    check(device)?;
    require(count <= LAST_ATTRIBUTE + 1)?;
    let value = |attribute| value_of(&session.shared.config, session.width(), attribute).unwrap_or(0);
    session.write_list(values, &(0..count).map(value).collect::<Vec<_>>())?;
    let (_, total) = allocation::free_and_total(session);
    memory_bytes.set(session, total)
}

pub fn name(session: &mut Session, device: i32, name: Address, capacity: i32) -> Result<()> {
    check(device)?;
    session.write_text(name, capacity.max(0) as u64, &session.shared.config.gpu.name.clone())
}

pub fn bus_id(session: &mut Session, device: i32, id: Address, capacity: i32) -> Result<()> {
    check(device)?;
    session.write_text(id, capacity.max(0) as u64, &format!("0000:{PCI_BUS:02x}:00.0"))
}

/// The id is `[domain:]bus:device[.function]`, in hexadecimal.
pub fn find_by_bus_id(session: &mut Session, id: Text, device: Out<i32>) -> Result<()> {
    let id = session.text(id)?;
    let numbers = id.split('.').next().unwrap_or_default().split(':').map(|part| u64::from_str_radix(part, 16).ok());
    let numbers = numbers.collect::<Option<Vec<_>>>().ok_or(Error::InvalidValue)?;
    Error::InvalidDevice.unless(matches!(numbers[..], [0, PCI_BUS, 0] | [PCI_BUS, 0]))?;
    device.set(session, 0)
}

pub fn switch_profiler(session: &mut Session, on: bool) -> Result<()> {
    session.process.profiling = on;
    Ok(())
}
