"""Brings C, or the residual, to the epilogue by TMA, where it is laid out like D.

Loads by the consumers' own threads can be only a subtile ahead, which is too little to keep DRAM busy. So each consumer
has a ring of subtiles, and one of the producer's idle warps fills it as far ahead as the ring allows."""

from __future__ import annotations

from dirk import Int32, Int64, cute, utils
from dirk.cute import Tensor, arch
from dirk.kernels.common import rings, wgmma
from dirk.kernels.common.tma import StagedOperand, TmaSource
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS
from dirk.kernels.gemm.problem import Problem

from ..batches import batch_for_tma
from ..plan import Plan
from ..schedulers import Scheduler
from ..tile import Tile


class SourceRing:
    def __init__(self, problem: Problem, plan: Plan, tile: Tile) -> None:
        self.problem = problem
        self.plan = plan
        self.tile = tile
        self.name = "c" if plan.form.c else "residual"
        batch = batch_for_tma(problem, problem.operands[self.name], problem.matrices_of(0)[self.name], (self.name, 0))
        self.operand = StagedOperand([batch], (wgmma.MMA_M, plan.subtile_n), 0)
        self.source = TmaSource(self.operand, 0, cute.make_layout((1, 1, 1)), None)
        self.stages = plan.consumers * plan.source_stages  # of all the rings together
        self.shared_bytes = self.stages * (self.operand.stage_bytes + rings.BARRIERS_PER_STAGE * Int64.bytes)

    def allocate(self, smem: utils.SmemAllocator) -> None:
        """By every thread, before the block first synchronises."""
        self.buffers = self.operand.allocate(smem, self.stages)
        self.full = smem.allocate_array(Int64, self.stages)
        self.empty = smem.allocate_array(Int64, self.stages)
        stage = arch.thread_idx()[0] - arch.WARP_SIZE  # the first warp has the main ring's mbarriers to initialise
        if 0 <= stage < self.stages:
            arch.mbarrier_init(self.full + stage, 1)
            arch.mbarrier_init(self.empty + stage, WARPGROUP_WARPS)

    def produce(self, scheduler: Scheduler, order: rings.Cooperative, consumer: Int32, subtiles: list) -> None:
        """By one warp for each consumer. `subtiles` has the MMA row and column of each, in the order of their use."""
        position = rings.producer_position(self.plan.source_stages)
        across = self.tile.d_columns // self.plan.subtile_n
        arch.griddepcontrol_wait()
        for turn in scheduler.turns(order.first_tile_of(consumer), order.tiles_in_flight):
            work = scheduler.work(turn)
            first_mma_row = self.tile.first_mma_row(work, order.share_of(consumer))
            batch_index = self.problem.index_of(work.batch)
            for mma_row, column in subtiles:
                stage = consumer * self.plan.source_stages + position.index
                copies = self.source.copies_for(self.buffers, first_mma_row + mma_row, batch_index, (0, 0, 0))
                arch.mbarrier_wait(self.empty + stage, position.phase)
                with arch.elect_one():
                    arch.mbarrier_arrive_and_expect_tx(self.full + stage, self.operand.stage_bytes)
                copies.issue(work.column * across + column, stage, self.full + stage)
                position.advance()

    def start(self, consumer: Int32) -> None:
        """By each consumer, before its first tile."""
        self.first_stage = consumer * self.plan.source_stages
        self.position = rings.consumer_position(self.plan.source_stages)

    def take(self) -> Tensor:
        """The thread's elements of the next subtile."""
        stage = self.first_stage + self.position.index
        arch.mbarrier_wait(self.full + stage, self.position.phase)
        partition = wgmma.subtile_partition(self.plan.subtile_n, (0, 0), self.tile.thread())
        elements = partition(self.buffers[None, None, stage])
        fragment = cute.make_rmem_tensor(elements.shape, elements.dtype)
        fragment.store(elements.load())
        rings.hand_over(self.empty, stage)
        self.position.advance()
        return fragment
