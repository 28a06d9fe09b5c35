//! The keys of the card's energy.

use super::MEGAHERTZ;
use crate::config::key::Kind::Real;
use crate::config::key::{Kind, declare_sections};

const PICOJOULES: Kind = Real("picojoules", 0.0, 1e6);
const WATTS: Kind = Real("watts", 0.0, 1000.0);
const VOLTAGE: Kind = Real("share of the reference voltage", 0.1, 10.0);

declare_sections! {
    /// What the card's work costs, which changes no timing. Energies on the chip are those at `energy.reference_mhz`, and
    /// go with the square of the voltage.
    energy: Energy {
        /// The core clock at which the voltage is 1.
        reference_mhz: f64 = MEGAHERTZ,
        /// The share by which the voltage changes for each share by which `gpu.clock_mhz` does. With 0 it is fixed.
        voltage_slope: f64 = Real("ratio", 0.0, 10.0),
        /// The voltage does not fall below this.
        lowest_voltage: f64 = VOLTAGE,
        /// Nor does it rise above this.
        highest_voltage: f64 = VOLTAGE,
        /// The power of an idle card that does not follow any clock, for each SMX.
        smx_idle_w: f64 = WATTS,
        /// The power of an idle DRAM channel with its controller. It follows `dram.clock_mhz`.
        channel_idle_w: f64 = WATTS,
        /// The memory clock at which a channel draws that.
        dram_reference_mhz: f64 = MEGAHERTZ,
        /// A cycle of one SMX, idle or not.
        smx_clock_pj: f64 = PICOJOULES,
        /// What a cycle adds while the SMX holds a block.
        smx_active_pj: f64 = PICOJOULES,
        /// Fetching, decoding and issuing a warp instruction or a replay.
        issue_pj: f64 = PICOJOULES,
        /// One thread's read or write of a register.
        register_pj: f64 = PICOJOULES,
        /// One thread's FP32 instruction, without its registers.
        fp32_pj: f64 = PICOJOULES,
        /// One thread's integer instruction or move.
        integer_pj: f64 = PICOJOULES,
        /// One thread's FP64 instruction.
        fp64_pj: f64 = PICOJOULES,
        /// One thread's special function or conversion.
        special_pj: f64 = PICOJOULES,
        /// One transaction through the load/store unit and the array of the L1 and shared memory.
        l1_pj: f64 = PICOJOULES,
        /// One sector through a texture unit and its cache.
        texture_pj: f64 = PICOJOULES,
        /// One sector across the crossbar.
        crossbar_pj: f64 = PICOJOULES,
        /// One sector read or written in the L2, or in an L3.
        l2_pj: f64 = PICOJOULES,
        /// One sector of data or check bits to or from DRAM. It follows no voltage.
        dram_pj: f64 = PICOJOULES,
        /// Opening and closing a row of DRAM.
        dram_row_pj: f64 = PICOJOULES,
    }
}
