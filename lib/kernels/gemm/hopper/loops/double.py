"""The MMA loop for f64, which wgmma lacks. Each warp reads its fragments from the stages, and multiplies 16 rows of
each MMA row by all the tile's columns with mma.sync. Its accumulators then lie as wgmma's would."""

from __future__ import annotations

import dirk
from dirk import Float16, Float32, Float64, Int32, cute
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import warp
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS, warp_in_warpgroup
from dirk.kernels.common.wgmma import MMA_M, values_per_thread
from dirk.kernels.gemm.portable.multipliers import in_registers, serpentine
from dirk.kernels.gemm.problem import Problem
from dirk.pipeline import PipelineAsync, PipelineState

from ..plan import Plan
from ..tile import Tile
from . import MmaLoop

WARP_ROWS = 16
QUADS = 8  # of lanes. Each has one of 8 neighbouring rows of A or B
LINE = 16  # the elements along k in a row of the swizzle
MMA_VALUES = 4  # the accumulators that a thread has of one instruction


class DoubleLoop(MmaLoop):
    releasing_warps = WARPGROUP_WARPS  # each reads the stage by itself

    def __init__(self, problem: Problem, plan: Plan, tile: Tile, stage_operands: object) -> None:
        assert tile.k % LINE == 0, f"{LINE} must divide the tile's k, {tile.k}"
        self.plan = plan
        self.tile = tile
        self.operands = stage_operands(problem, plan)
        self.instruction = cute.make_tiled_mma(warp.MmaSyncOp(Float64, Float64, (WARP_ROWS, QUADS, plan.mma_k)))
        any_op = warp.MmaF16BF16Op(Float16, Float32, (WARP_ROWS, QUADS, 16))  # only its accumulators matter
        self.mma = cute.make_tiled_mma(any_op, (WARPGROUP_WARPS, 1, 1), (MMA_M, 2 * QUADS, 16))
        self.widened_dtype = Float64
        self.accumulator_registers = 2 * tile.share_mma_rows * values_per_thread(tile.n)

    def start(self, ring: PipelineAsync, stages: list, share: Int32, warp: Int32) -> Tensor:
        self.ring = ring
        self.stages = stages
        self.quad, lane = divmod(arch.lane_idx(), 4)
        self.first_row = share * self.tile.share_rows + warp_in_warpgroup(warp) * WARP_ROWS + self.quad
        # The order of k is free, as long as A and B agree. With the pairs 0, 2, 5 and 7 of a line, or the other four,
        # a quad's reads have no bank conflicts whether the stage is k-major or not.
        self.first_pair = 2 * lane + lane // 2
        return cute.make_rmem_tensor((values_per_thread(self.tile.n), self.tile.share_mma_rows, 1), Float64)

    def multiply(self, accumulators: Tensor, position: PipelineState, k_tiles: Int32, meanwhile: object) -> None:
        values, mma_rows, _ = accumulators.shape
        layout = cute.make_layout((MMA_VALUES, mma_rows, self.tile.n // QUADS), (1, values, MMA_VALUES))
        by_instruction = cute.make_tensor(accumulators.iterator, layout)
        accumulators.fill(0)
        for _ in dirk.range(k_tiles, unroll=1):
            self.ring.consumer_wait(position)  # the producer has filled this stage
            for half_line in range(2 * self.tile.k // LINE):
                pair = half_line // 2 * LINE // 2 + (self.first_pair ^ half_line % 2)
                self.multiply_pairs(by_instruction, pair, position.index)
            arch.fence_view_async_shared()  # between these reads and TMA's next write
            arch.sync_warp()
            self.ring.consumer_release(position)
            meanwhile()
            position.advance()

    def read_pair(self, side: int, row: Int32, pair: Int32, stage: Int32) -> tuple:
        """Two neighbours along k."""
        return cute.local_tile(self.stages[side][None, None, stage], (1, 2), (row, pair))[0, None].load().values

    def multiply_pairs(self, accumulators: Tensor, pair: Int32, stage: Int32) -> None:
        """Adds the 8 terms of which each lane of a quad has a pair."""
        _, rows, columns = accumulators.shape
        a = [
            [self.read_pair(0, self.first_row + i * MMA_M + below, pair, stage) for below in (0, QUADS)]
            for i in range(rows)
        ]
        b = [self.read_pair(1, self.quad + j * QUADS, pair, stage) for j in range(columns)]
        per_lane = self.plan.mma_k // 4
        for first in range(0, 2, per_lane):
            terms = range(first, first + per_lane)
            a_fragments = [_fragment([row[k] for k in terms for row in two_rows]) for two_rows in a]
            b_fragments = [_fragment([column[k] for k in terms]) for column in b]
            for i, j in serpentine(rows, columns):
                total = accumulators[None, i, j]
                self.instruction.op.issue(self.instruction, total, a_fragments[i], b_fragments[j], total)


def _fragment(values: list) -> Tensor:
    return in_registers(cute.TensorSSA(values, len(values), Float64))
