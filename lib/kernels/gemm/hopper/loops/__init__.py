"""An MMA loop runs in each consumer. It multiplies a tile's k-tiles, as they arrive in the stages, into the
accumulators of the consumer's share of the tile."""

from __future__ import annotations

from dirk import Float16, Float32, Int32, TFloat32, cute, utils
from dirk.cute import Tensor
from dirk.cute.nvgpu import OperandMajorMode, warpgroup
from dirk.kernels.common import wgmma
from dirk.kernels.common.tma import StagedOperand
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS, thread_in_warpgroup, warp_in_warpgroup
from dirk.kernels.gemm.problem import Problem
from dirk.pipeline import PipelineAsync, PipelineState

from ..plan import Plan
from ..schedulers import Scheduler
from ..tile import Tile

__deferred__ = {
    "converting": "",
    "decoding": "",
    "narrow": "",
    "plain": "",
    "promoting": "",
    "scaling": "",
    "sparse": "",
    "splitting": "",
    "transposing": "",
}


class MmaLoop:
    """The interface. The host makes the loop, and reads these attributes:

        operands               all that the loader must put in a stage: A, B, and then any others
        mma                    the TiledMma, whose layout the accumulators have
        widened_dtype          the accumulators' type once they leave the loop, which has 32 bits
        accumulator_registers  how many registers of each thread they take
        releasing_warps        how many of a consumer's warps release each stage

    Each consumer calls `start` once, and then `multiply` and `finish` for each tile. A subclass defines `multiply`."""

    releasing_warps = 1  # when one warp's wgmma has finished with a stage, those of its whole warpgroup have
    a_source = warpgroup.OperandSource.SMEM

    def __init__(self, problem: Problem, plan: Plan, tile: Tile, stage_operands: object) -> None:
        """`stage_operands` is the loader's method of that name."""
        assert tile.n % plan.mma_n == 0, f"wgmma's n, {plan.mma_n}, must divide the tile's, {tile.n}"
        assert tile.k % plan.mma_k == 0, f"wgmma's k, {plan.mma_k}, must divide the tile's, {tile.k}"
        self.plan = plan
        self.tile = tile
        a, b = stage_operands(problem, plan)
        self.operands = self.choose_operands(problem, a, b)
        self.mma = cute.make_tiled_mma(self.make_instruction(a, b))
        dtype = self.mma.op.acc_dtype
        self.widened_dtype = Float32 if dtype.is_float else Int32
        self.accumulator_registers = tile.share_mma_rows * wgmma.values_per_thread(tile.n) * dtype.width // 32

    def allocate(self, smem: utils.SmemAllocator, stages: list, warp: Int32) -> None:
        """By every thread, before the block first synchronises, so it may initialise mbarriers. It may also add
        buffers of its own to the `stages`."""

    def count_releases(self) -> int:
        """How many times a block releases each stage."""
        return self.tile.consumers * self.releasing_warps

    def assist(self, ring: PipelineAsync, stages: list, scheduler: Scheduler, warp: Int32) -> None:
        """By every warp of the producer's warpgroup, once. A loop may give work to those that load nothing."""

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        """Returns the accumulators, as (value, MMA row, 1). `stages` has a tensor for each of the `operands`, and
        `share` says which rows of each tile are this consumer's."""
        self.ring = ring
        self.stages = stages
        self.thread_mma = self.mma.get_slice(thread_in_warpgroup())
        self.is_releasing_warp = self.releasing_warps == WARPGROUP_WARPS or warp_in_warpgroup(warp) == 0
        own_rows = cute.local_tile(stages[0], (self.tile.share_rows, cute.size(stages[0], 1)), (share, 0))
        # Both are (value, MMA row or column, k-block, stage). A fragment in shared memory is a wgmma descriptor.
        self.a = self.thread_mma.partition_A(own_rows)
        if self.a_source is warpgroup.OperandSource.SMEM:
            self.a = self.mma.make_fragment_A(self.a)
        self.b = self.mma.make_fragment_B(self.thread_mma.partition_B(stages[1]))
        return wgmma.make_accumulators(self.mma, self.tile.share_rows, self.tile.n)

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        """Replaces the accumulators with the product of the next `k_tiles` stages, at least one, and advances
        `position` past them. It calls meanwhile() once for each k-tile. MMAs may still be running when it returns."""
        raise NotImplementedError

    def finish(self) -> None:
        """Waits until the accumulators can be read, and releases any stage that `multiply` has kept."""

    # The rest is for subclasses to use or to override.

    def choose_operands(self, problem: Problem, a: StagedOperand, b: StagedOperand) -> list:
        return [a, b]

    def make_instruction(self, a: StagedOperand, b: StagedOperand) -> object:
        return warpgroup.WarpgroupMmaOp(*self.instruction_arguments(a, b))

    def instruction_arguments(self, a: StagedOperand, b: StagedOperand) -> tuple:
        if self.a_source is warpgroup.OperandSource.RMEM:  # the threads convert A to B's type
            a_dtype = b.dtype
            a_major = OperandMajorMode.K
        else:
            a_dtype = a.dtype
            a_major = a.order.mma_major_mode()
        operand_dtypes = [TFloat32 if dtype.width == 32 else dtype for dtype in (a_dtype, b.dtype)]
        if b.dtype.is_integer:
            accumulator_dtype = Int32
        else:
            accumulator_dtype = Float16 if self.plan.accumulates_in_f16 else Float32
        shape = (wgmma.MMA_M, self.plan.mma_n, self.plan.mma_k)
        return (*operand_dtypes, accumulator_dtype, shape, self.a_source, a_major, b.order.mma_major_mode())

    def release(self, position: PipelineState) -> None:
        """Tells the producer that this consumer has finished with a stage."""
        if self.is_releasing_warp:
            self.ring.consumer_release(position)


def at_stage(fragments: Tensor, stage: Int32) -> Tensor:
    """One stage of a loop's `a` or `b`."""
    return fragments[None, None, None, stage]
