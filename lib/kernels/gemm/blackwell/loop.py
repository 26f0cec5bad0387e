"""What Blackwell's two MMA loops have in common."""

from __future__ import annotations

from dirk import Float4E2M1FN, Float16, Float32, Uint8, cute
from dirk.cute import Tensor
from dirk.cute.nvgpu import warp
from dirk.kernels.common.warpgroups import WARPGROUP_WARPS
from dirk.kernels.common.wgmma import MMA_M, values_per_thread
from dirk.kernels.gemm import blackwell

from ..hopper.loops import MmaLoop
from ..hopper.plan import Plan
from ..hopper.tile import Tile
from ..problem import Problem

STEP_N = 16  # the columns that one ldmatrix of B, or one stmatrix of D, covers


def by_warpgroup(op: object) -> cute.TiledMma:
    """Four warps, one below the other. They hold the accumulators of 64 rows as wgmma does."""
    return cute.make_tiled_mma(op, (WARPGROUP_WARPS, 1, 1), (MMA_M, STEP_N, op.shape_mnk[2]))


class BlackwellLoop(MmaLoop):
    """Packed FP4 comes as Uint8, and then the plan and the problem count k in bytes. A block-scaled product has two
    more operands in each stage, which are its `scales`."""

    def __init__(self, problem: Problem, plan: Plan, tile: Tile, stage_operands: object) -> None:
        assert tile.n % STEP_N == 0, f"{STEP_N} must divide the tile's n, {tile.n}"
        assert tile.k % plan.mma_k == 0, f"the instruction's k, {plan.mma_k}, must divide the tile's, {tile.k}"
        self.plan = plan
        self.tile = tile
        a, b = stage_operands(problem, plan)
        self.dtypes = [Float4E2M1FN if operand.dtype is Uint8 else operand.dtype for operand in (a, b)]
        per_byte = a.dtype.width // self.dtypes[0].width
        self.scales = [
            blackwell.scales.StagedScales(problem, operand.side, operand.tile, per_byte)
            for operand in (a, b)
            if any(problem.scales)
        ]
        self.operands = [a, b, *self.scales]
        self.k_blocks = tile.k // plan.mma_k
        self.mma = by_warpgroup(warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))  # only its accumulators matter
        self.widened_dtype = Float32
        self.accumulator_registers = tile.share_mma_rows * values_per_thread(tile.n)

    def make_accumulators(self) -> Tensor:
        return cute.make_rmem_tensor((values_per_thread(self.tile.n), self.tile.share_mma_rows, 1), Float32)

    def as_elements(self, stages: list) -> list:
        """The stages of A and B, in the instruction's types."""
        return [cute.recast_tensor(buffers, dtype) for buffers, dtype in zip(stages, self.dtypes)]
