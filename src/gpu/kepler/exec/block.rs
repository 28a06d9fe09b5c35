//! Starting a block of a grid, running its warps, and reporting their faults.

use super::context::{Context, GlobalMemory};
use super::grid::Grid;
use super::memory::access::Access;
use crate::gpu::kepler::state::{
    ALL_LANES, Barriers, Block, BlockState, Clock, Dim3, FaultKind, FaultedState, KernelFault, Pc, Placement, Released,
    Row, STACK_TOP, SharedMemory, Trap, WARP_SIZE, Warp, WarpState, each_lane,
};

impl Block {
    /// A block with room for one of `grid`, to be [started](Self::start).
    pub fn new(grid: &Grid) -> Self {
        let layout = &grid.program().layout;
        let warp = |index| Warp::new(index as usize, layout, grid.stack_bytes());
        let state = BlockState {
            number: 0,
            position: Dim3::default(),
            smx: 0,
            shared: SharedMemory::new(grid.launch.shared_bytes()),
            barriers: Barriers::default(),
            clock: Clock::default(),
            shared_is_read_only: false,
            has_run: false,
            trap: None,
        };
        Self { warps: (0..grid.launch.block_warps()).map(warp).collect(), state }
    }

    /// The block with that number, started with nothing that an earlier block has left. So what it does cannot depend on
    /// which `spare` it was made from, which must [suit](Self::suits) the grid.
    #[inline]
    pub fn fresh(spare: Option<Box<Self>>, grid: &Grid, number: u64, placement: Placement) -> Box<Self> {
        let mut block = spare.unwrap_or_else(|| Box::new(Self::new(grid)));
        block.start_afresh(grid, number, placement, |_| {});
        block
    }

    /// The same in place. `prepare` is shown each warp once that is ready.
    #[inline(always)]
    pub fn start_afresh(&mut self, grid: &Grid, number: u64, placement: Placement, mut prepare: impl FnMut(&mut Warp)) {
        if !self.state.shared.bytes.is_empty() {
            self.state.shared.bytes.fill(0);
        }
        self.start_with(
            grid,
            number,
            placement,
            #[inline(always)]
            |warp| {
                warp.local.clear();
                warp.active_before_quads = 0;
                prepare(warp);
            },
        );
    }

    /// As good as a new one, for a grid that it [suits](Self::suits).
    pub fn wiped(mut self) -> Self {
        self.state.shared.bytes.fill(0);
        for warp in &mut self.warps {
            warp.rows.fill(Row::ZERO);
            warp.local.clear();
            warp.active_before_quads = 0;
        }
        self
    }

    /// Whether a block that was made for a grid of the same program has the shape of one of `grid`.
    pub fn suits(&self, grid: &Grid) -> bool {
        self.warps.len() == grid.launch.block_warps() as usize
            && self.state.shared.is_sized_for(grid.launch.shared_bytes())
            && self.warps[0].local.bottom() == STACK_TOP - grid.stack_bytes()
    }

    /// Makes this the block of `grid` with that number, at its first instruction.
    pub fn start(&mut self, grid: &Grid, number: u64, placement: Placement) {
        self.start_with(grid, number, placement, |_| {});
    }

    #[inline(always)]
    fn start_with(&mut self, grid: &Grid, number: u64, placement: Placement, mut prepare: impl FnMut(&mut Warp)) {
        let (entry, threads) = (grid.program().entry(), grid.launch.block_threads() as usize);
        // A block that has not run yet holds only zeros.
        let unset = if std::mem::replace(&mut self.state.has_run, true) { grid.program().read_unset() } else { &[] };
        for warp in &mut self.warps {
            unset.iter().for_each(|&row| warp.rows[row] = Row::ZERO);
            let absent = ((warp.index + 1) * WARP_SIZE).saturating_sub(threads);
            warp.start(entry, ALL_LANES >> absent);
            prepare(warp);
        }
        self.state.number = number;
        self.state.position = grid.launch.grid.position(number);
        self.state.shared.unlock_all();
        self.state.shared_is_read_only = false;
        self.state.barriers.reset(self.warps.len() as u32);
        self.place(placement);
    }

    /// One of its warps, ready to execute.
    #[inline(always)]
    pub fn context<'a>(
        &'a mut self,
        warp: usize,
        grid: &'a Grid,
        global: GlobalMemory<'a>,
        access: &'a mut Access,
    ) -> Context<'a> {
        let (warp, uniforms) = (&mut self.warps[warp], &*grid.uniforms);
        assert!(grid.fits(warp), "a block runs only the grid that it was made for");
        Context { warp, block: &mut self.state, grid, uniforms, global, access }
    }

    /// After `warp` has stopped, wakes those that barriers have let through, and finds out when none ever will be.
    #[inline(always)]
    pub fn release_barriers(&mut self, warp: usize, grid: &Grid) -> Result<Released, Box<KernelFault>> {
        let released = self.state.barriers.take_released();
        for waiting in each_lane(released.warps) {
            self.warps[waiting].state = WarpState::Ready;
        }
        if self.state.barriers.hold_every_warp() { Err(self.deadlock(warp, grid)) } else { Ok(released) }
    }

    /// The fault that `warp` has raised at `pc`.
    #[cold]
    pub fn take_fault(&mut self, grid: &Grid, warp: usize, pc: Pc) -> Box<KernelFault> {
        let Trap { lane, kind } = self.state.trap.take().map_or(Trap { lane: 0, kind: FaultKind::Trap }, |trap| *trap);
        self.fault(grid, warp, Some(lane), pc, kind)
    }

    #[cold]
    fn deadlock(&self, last: usize, grid: &Grid) -> Box<KernelFault> {
        let barriers = &self.state.barriers;
        let describe = |warp: &Warp| match barriers.in_use().find(|(_, barrier)| barrier.waiting >> warp.index & 1 != 0)
        {
            Some((number, barrier)) => format!(
                "warp {} waits at barrier {number}, which has {} of the {} warps that it needs; {}",
                warp.index,
                barrier.arrived,
                barriers.expected(barrier),
                grid.describe(warp.barrier_pc),
            ),
            None => format!("warp {} has exited", warp.index),
        };
        let kind = FaultKind::Deadlock(self.warps.iter().map(describe).collect());
        self.fault(grid, last, None, self.warps[last].barrier_pc, kind)
    }

    /// Writes the registers of a deferred load or atomic, once all its global lanes have been performed.
    #[inline]
    pub fn complete(&mut self, warp: usize, access: &Access) {
        access.write_back(access.global, &mut self.warps[warp]);
    }

    /// The report of a fault that a warp of this block, and perhaps one `lane` of it, caused at `pc`.
    #[cold]
    pub fn fault(&self, grid: &Grid, warp: usize, lane: Option<usize>, pc: Pc, kind: FaultKind) -> Box<KernelFault> {
        Box::new(KernelFault {
            kind,
            kernel: grid.launch.kernel.name().to_owned(),
            block: self.position(),
            thread: lane.map(|lane| grid.launch.block.position((warp * WARP_SIZE + lane) as u64)),
            place: grid.describe(pc),
            state: grid.inspector.as_ref().map(|_| FaultedState { block: self.clone(), warp, lane, pc }),
        })
    }
}
