//! The metrics of instructions, stalls and units.

use super::{Group, Metric, elapsed_cycles, issue_slots, l2_sectors, level, percent, ratio, sector_rate};
use crate::observe::Stall;
use crate::observe::counters::{Counters, Lookup, Mix, Pipe, Route, Unit};

const SINGLE_FLOPS: &[Mix] = &[Mix::Fp32Add, Mix::Fp32Multiply, Mix::Fp32Fma, Mix::Fp32Fma];
const DOUBLE_FLOPS: &[Mix] = &[Mix::Fp64Add, Mix::Fp64Multiply, Mix::Fp64Fma, Mix::Fp64Fma];
const MEMORY_PIPES: &[Pipe] = &[Pipe::LoadStore, Pipe::Texture];
const CONTROL_PIPES: &[Pipe] = &[Pipe::Branch, Pipe::Barrier, Pipe::Scheduler];

pub const GROUPS: &[Group] = table! {
    "In both modes", needs_timing: false {
        inst_executed, "instructions", "Warp instructions, without replays or control words.",
            |c| c.instructions as f64;
        warps_launched, "warps", "Warps that ran.", |c| c.smx.warps as f64;
        inst_per_warp, "instructions", "Warp instructions for each warp.", |c| ratio(c.instructions, c.smx.warps);
        warp_execution_efficiency, "%", "Mean active lanes of an instruction, out of 32.",
            |c| percent(c.thread_instructions, 32 * c.instructions);
    }

    "Issue and occupancy", needs_timing: true {
        active_cycles, "cycles", "Cycles in which an SMX held a block of the launch, summed over the SMXs.",
            |c| c.smx.active_cycles as f64;
        sm_efficiency, "%", "Share of the launch's time in which an SMX was active, as a mean over all SMXs.",
            |c| percent(c.smx.active_cycles, elapsed_cycles(c));
        sm_efficiency_instance, "%", "The same. nvprof lists it for each SMX, and this is their mean.",
            |c| percent(c.smx.active_cycles, elapsed_cycles(c));
        inst_issued, "instructions", "Warp instructions and their replays.", |c| c.issued() as f64;
        ipc, "per cycle", "Instructions executed in an active cycle of one SMX.",
            |c| ratio(c.instructions, c.smx.active_cycles);
        ipc_instance, "per cycle", "The same. nvprof lists it for each SMX, and this is their mean.",
            |c| ratio(c.instructions, c.smx.active_cycles);
        issued_ipc, "per cycle", "Instructions issued in an active cycle of one SMX.",
            |c| ratio(c.issued(), c.smx.active_cycles);
        issue_slots, "slots", "Cycles in which a scheduler issued one instruction or two, with replays.",
            |c| issue_slots(c) as f64;
        issue_slot_utilization, "%", "Share of the schedulers' active cycles in which they issued.",
            |c| percent(issue_slots(c), (c.smx.active_cycles * u64::from(c.peaks.schedulers)).max(issue_slots(c)));
        dual_issue_rate, "%", "Share of issued instructions that were one of a pair.",
            |c| percent(2 * c.code.pairs, c.issued());
        achieved_occupancy, "0 to 1", "Mean warps on an SMX in its active cycles, over its limit.",
            |c| ratio(c.smx.warp_cycles, c.smx.active_cycles * u64::from(c.peaks.warps));
        theoretical_occupancy, "0 to 1", "Warps of this launch that fit on an SMX, over its limit.",
            |c| f64::from(c.block_limits.least() * c.block_warps) / f64::from(c.peaks.warps);
        occupancy_limit_warps, "blocks", "Blocks that an SMX's warp slots allow.", |c| c.block_limits.warps.into();
        occupancy_limit_blocks, "blocks", "Blocks that its block slots allow.", |c| c.block_limits.blocks.into();
        occupancy_limit_registers, "blocks", "Blocks that its registers allow.",
            |c| c.block_limits.registers.map_or(f64::NAN, f64::from);
        occupancy_limit_shared, "blocks", "Blocks that its shared memory allows, if they use any.",
            |c| c.block_limits.shared.map_or(f64::NAN, f64::from);
        eligible_warps_per_cycle, "warps", "Mean warps that could issue in an active cycle, chosen or not.",
            |c| eligible_warps(c);
        inst_replay_overhead, "per instruction", "Replays for each instruction executed.",
            |c| ratio(c.issued() - c.instructions, c.instructions);
        register_bank_conflicts, "instructions", "Instructions with two or more sources in one register bank.",
            |c| c.register_conflicts as f64;
    }

    "Stalls", needs_timing: true {
        warp_cycles, "cycles", "Cycles from start to exit, summed over the warps: `issue_cycles` plus `stall_cycles`.",
            |c| c.smx.warp_cycles as f64;
        issue_cycles, "cycles", "Warp cycles in which the model issued from the warp, without replays.", |c| c.issue_cycles as f64;
        stall_cycles, "cycles", "Warp cycles in which it did not. The shares below add up to 100.",
            |c| c.stalls.iter().sum::<u64>() as f64;
        stall_inst_fetch, "%", "The next instruction was being fetched, after a miss or a taken branch.",
            |c| stalled(c, Stall::InstFetch);
        stall_exec_dependency, "%", "Arithmetic had not produced an operand, or the control word said to wait.",
            |c| stalled(c, Stall::ExecDependency);
        stall_memory_dependency, "%", "A load, an atomic or a texture fetch had not returned.",
            |c| stalled(c, Stall::MemoryDependency);
        stall_constant_memory_dependency, "%", "A constant operand had missed in the constant cache.",
            |c| stalled(c, Stall::ConstantMemoryDependency);
        stall_sync, "%", "The warp was at a barrier.", |c| stalled(c, Stall::Sync);
        stall_pipe_busy, "%", "The instruction's unit was occupied.", |c| stalled(c, Stall::PipeBusy);
        stall_memory_throttle, "%", "The queue to the L2 was full, or the warp's last access was being replayed.",
            |c| stalled(c, Stall::MemoryThrottle);
        stall_texture, "%", "The texture unit was occupied, or had too many requests under way.", |c| stalled(c, Stall::Texture);
        stall_not_selected, "%", "The warp was ready, and its scheduler or its unit served another.",
            |c| stalled(c, Stall::NotSelected);
        stall_other, "%", "The warp waited for a fence, for a service such as `printf`, or to exit after a store.",
            |c| stalled(c, Stall::Other);
    }

    "Divergence", needs_timing: true {
        branch, "instructions", "Jumps, and conditional breaks, returns, exits and `.S`, taken or not.", |c| c.branches as f64;
        divergent_branch, "instructions", "Branches that split their warp.", |c| c.smx.divergent_branches as f64;
        branch_efficiency, "%", "Share of branches that did not split their warp.",
            |c| percent(c.branches.saturating_sub(c.smx.divergent_branches), c.branches);
        warp_nonpred_execution_efficiency, "%", "Mean lanes of an instruction that were active and not predicated off.",
            |c| percent(c.thread_mix.iter().sum(), 32 * c.instructions);
        active_lanes_1_4, "instructions", "Warp instructions with 1 to 4 active lanes.", |c| c.smx.lane_histogram[0] as f64;
        active_lanes_5_8, "instructions", "With 5 to 8.", |c| c.smx.lane_histogram[1] as f64;
        active_lanes_9_12, "instructions", "With 9 to 12.", |c| c.smx.lane_histogram[2] as f64;
        active_lanes_13_16, "instructions", "With 13 to 16.", |c| c.smx.lane_histogram[3] as f64;
        active_lanes_17_20, "instructions", "With 17 to 20.", |c| c.smx.lane_histogram[4] as f64;
        active_lanes_21_24, "instructions", "With 21 to 24.", |c| c.smx.lane_histogram[5] as f64;
        active_lanes_25_28, "instructions", "With 25 to 28.", |c| c.smx.lane_histogram[6] as f64;
        active_lanes_29_32, "instructions", "With 29 to 32.", |c| c.smx.lane_histogram[7] as f64;
    }

    "Instruction mix", needs_timing: true {
        inst_fp_32, "thread instructions", "Single-precision instructions of threads not predicated off.",
            |c| threads(c, &[Mix::Fp32Add, Mix::Fp32Multiply, Mix::Fp32Fma, Mix::Fp32Special, Mix::Fp32Other]);
        inst_fp_64, "thread instructions", "Double-precision instructions.",
            |c| threads(c, &[Mix::Fp64Add, Mix::Fp64Multiply, Mix::Fp64Fma, Mix::Fp64Other]);
        inst_integer, "thread instructions", "Integer instructions.", |c| threads(c, &[Mix::Integer]);
        inst_bit_convert, "thread instructions", "Conversions.", |c| threads(c, &[Mix::Conversion]);
        inst_control, "thread instructions", "Jumps, calls, returns and exits. `SSY`, `PBK` and the like are in none of these.", |c| threads(c, &[Mix::Control]);
        inst_compute_ld_st, "thread instructions", "Loads, stores, atomics and texture fetches.",
            |c| threads(c, &[Mix::LoadStore, Mix::Texture]);
        inst_inter_thread_communication, "thread instructions", "Shuffles and votes.",
            |c| threads(c, &[Mix::InterThread]);
        inst_misc, "thread instructions", "Moves, barriers and all others.", |c| threads(c, &[Mix::Other]);
        ldst_executed, "instructions", "Warp instructions of the load/store and texture units, but for `LDC`.",
            |c| executed(c, MEMORY_PIPES) as f64;
        ldst_issued, "instructions", "Those and their replays.", |c| issued(c, MEMORY_PIPES) as f64;
        cf_executed, "instructions", "Warp instructions of control flow, with pushes, `NOP.S`, barriers, waits and `LDC`.",
            |c| executed(c, CONTROL_PIPES).saturating_sub(c.code.padding) as f64;
        cf_issued, "instructions", "Those, their replays, and plain `NOP`s.", |c| issued(c, CONTROL_PIPES) as f64;
        flop_count_sp, "operations", "Single-precision adds, multiplies and twice the fused multiply-adds.",
            |c| threads(c, SINGLE_FLOPS);
        flop_count_sp_add, "operations", "Single-precision adds.", |c| threads(c, &[Mix::Fp32Add]);
        flop_count_sp_mul, "operations", "Single-precision multiplies.", |c| threads(c, &[Mix::Fp32Multiply]);
        flop_count_sp_fma, "operations", "Single-precision fused multiply-adds.", |c| threads(c, &[Mix::Fp32Fma]);
        flop_count_sp_special, "operations", "Special functions.", |c| threads(c, &[Mix::Fp32Special]);
        flop_count_dp, "operations", "Double-precision adds, multiplies and twice the fused multiply-adds.",
            |c| threads(c, DOUBLE_FLOPS);
        flop_count_dp_add, "operations", "Double-precision adds.", |c| threads(c, &[Mix::Fp64Add]);
        flop_count_dp_mul, "operations", "Double-precision multiplies.", |c| threads(c, &[Mix::Fp64Multiply]);
        flop_count_dp_fma, "operations", "Double-precision fused multiply-adds.", |c| threads(c, &[Mix::Fp64Fma]);
        flop_sp_efficiency, "%", "`flop_count_sp` over the card's peak in the launch's time.",
            |c| flop_efficiency(c, SINGLE_FLOPS, c.peaks.fp32_rate);
        flop_dp_efficiency, "%", "The same for `flop_count_dp`.", |c| flop_efficiency(c, DOUBLE_FLOPS, c.peaks.fp64_rate);
    }

    "Utilisation", needs_timing: true {
        alu_fu_utilization, "level 0 to 10", "Load on the busiest kind of arithmetic unit, or arithmetic instructions for each scheduler if that is more.",
            |c| {
                let all = ratio(executed(c, &[Pipe::Arithmetic]), c.smx.active_cycles * u64::from(c.peaks.schedulers));
                busy(c, &[Unit::Cores, Unit::Shift, Unit::Multiply, Unit::Special, Unit::Fp64]).max(level(all))
            };
        single_precision_fu_utilization, "level 0 to 10", "Load on the CUDA cores.", |c| busy(c, &[Unit::Cores]);
        double_precision_fu_utilization, "level 0 to 10", "Load on the FP64 units.", |c| busy(c, &[Unit::Fp64]);
        special_fu_utilization, "level 0 to 10", "Load on the special-function units.", |c| busy(c, &[Unit::Special]);
        ldst_fu_utilization, "level 0 to 10", "Issues to the load/store unit, which can take one a cycle.",
            |c| level(issue_rate(c, Pipe::LoadStore));
        cf_fu_utilization, "level 0 to 10", "Issues of jumps, of barriers, or of other control flow, whichever is busiest.",
            |c| {
                let branches = issue_rate(c, Pipe::Branch) / f64::from(c.peaks.schedulers);
                level(branches.max(issue_rate(c, Pipe::Barrier)).max(issue_rate(c, Pipe::Scheduler)))
            };
        tex_fu_utilization, "level 0 to 10", "Load on the texture units.", |c| level(texture_load(c, c.smx.active_cycles));
        tex_utilization, "level 0 to 10", "Load on the texture caches over the launch.",
            |c| level(texture_load(c, elapsed_cycles(c)));
        l1_shared_utilization, "level 0 to 10", "Load on the L1 and shared memory over the launch.",
            |c| level(l1_shared_load(c));
        l2_utilization, "level 0 to 10", "Load on the L2 over the launch.",
            |c| level(sector_rate(c, l2_sectors(c).0 + l2_sectors(c).1) / c.peaks.l2_bytes_per_second);
        dram_utilization, "level 0 to 10", "Load on DRAM over the launch, with that of ECC.",
            |c| level(sector_rate(c, c.memory.all_dram_reads() + c.memory.all_dram_writes()) / c.peaks.dram_bytes_per_second);
        sysmem_utilization, "level 0 to 10", "Reads and writes of host memory, against one direction of PCIe.",
            |c| level(sector_rate(c, c.memory.sysmem_transactions()) / c.peaks.sysmem_read_bytes_per_second);
        sysmem_read_utilization, "level 0 to 10", "The reads alone.",
            |c| level(sector_rate(c, c.memory.sysmem_read_transactions) / c.peaks.sysmem_read_bytes_per_second);
        sysmem_write_utilization, "level 0 to 10", "The writes alone.",
            |c| level(sector_rate(c, c.memory.sysmem_write_transactions) / c.peaks.sysmem_write_bytes_per_second);
    }
};

fn stalled(c: &Counters, reason: Stall) -> f64 {
    percent(c.stalls[reason as usize], c.stalls.iter().sum())
}

fn threads(c: &Counters, kinds: &[Mix]) -> f64 {
    kinds.iter().map(|&kind| c.thread_mix[kind]).sum::<u64>() as f64
}

fn busy(c: &Counters, units: &[Unit]) -> f64 {
    let shares =
        units.iter().map(|&unit| ratio(c.unit_ticks[unit], c.peaks.unit_ticks[unit]) / c.smx.active_cycles as f64);
    level(shares.fold(f64::NAN, f64::max))
}

fn executed(c: &Counters, pipes: &[Pipe]) -> u64 {
    pipes.iter().map(|&pipe| c.code.executed[pipe]).sum()
}

fn issued(c: &Counters, pipes: &[Pipe]) -> u64 {
    pipes.iter().map(|&pipe| c.code.executed[pipe] + c.code.replayed[pipe]).sum()
}

/// What was issued to `pipe` in an active cycle.
fn issue_rate(c: &Counters, pipe: Pipe) -> f64 {
    ratio(issued(c, &[pipe]), c.smx.active_cycles)
}

/// The model queues a warp once for each instruction. On the card one that is dropped and issued again queues again,
/// and waits as long. The further transactions of an access do not, since it holds their unit already.
fn eligible_warps(c: &Counters) -> f64 {
    let wait_for_each_turn = ratio(c.stalls[Stall::NotSelected as usize], c.issue_cycles);
    let turns = issue_slots(c).saturating_sub(c.smx.replays);
    let eligible_cycles = issue_slots(c) as f64 + turns as f64 * wait_for_each_turn;
    ratio((eligible_cycles.round() as u64).min(c.smx.warp_cycles), c.smx.active_cycles)
}

/// The share of the texture units' peak over so many `cycles`. Each takes a group of four lanes at a time.
fn texture_load(c: &Counters, cycles: u64) -> f64 {
    ratio(4 * c.smx.texture_transactions, cycles * u64::from(c.peaks.texture_rate))
}

/// The share of the peak that `operations` are, on units that serve `rate` threads a cycle. An FMA is two.
fn flop_efficiency(c: &Counters, operations: &[Mix], rate: u32) -> f64 {
    100.0 * threads(c, operations) / (2.0 * f64::from(rate) * elapsed_cycles(c) as f64)
}

/// The load on the array of the L1 and shared memory. Its peak is 256 bytes a cycle.
fn l1_shared_load(c: &Counters) -> f64 {
    let passes = c.smx.traffic[Route::SharedLoad].transactions + c.smx.traffic[Route::SharedStore].transactions;
    let lines = c.smx.lookups[Lookup::L1Global].hits + c.smx.lookups[Lookup::L1LocalLoad].hits;
    let sectors = c.memory.l2_l1_reads.total() + c.memory.l2_writes;
    ratio(8 * passes + 4 * lines + sectors, 8 * elapsed_cycles(c))
}
