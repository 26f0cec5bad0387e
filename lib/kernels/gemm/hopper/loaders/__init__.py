"""A loader runs in the producer's warpgroup, and copies k-tiles from global memory into the ring of stages."""

from __future__ import annotations

from dirk import Boolean, Float32, Int32, TFloat32, cute, utils
from dirk.kernels.common.tma import StagedOperand
from dirk.kernels.gemm.matrices import Matrix
from dirk.kernels.gemm.problem import Problem
from dirk.pipeline import PipelineAsync, PipelineState

from ..batches import batch_for_tma, first_matrices
from ..plan import Plan
from ..schedulers import Work

__deferred__ = {"cp_async": "", "im2col": "", "indexed": "", "scaled": "", "tma": ""}


class Loader:
    """The interface. The kernel calls the methods in the order in which they are listed.

    A loader must call griddepcontrol_wait before it first reads global memory."""

    # On the host.

    @classmethod
    def stage_operands(cls, problem: Problem, plan: Plan) -> list:
        """How A and B will lie in a stage. The MMA loop chooses its instruction to suit."""
        matrices = first_matrices(problem)
        return [cls.stage_operand(problem, plan, matrices[name], side) for side, name in enumerate("ab")]

    def __init__(self, problem: Problem, plan: Plan, operands: list) -> None:
        """`operands` are all that a stage holds: A, B, and any that the MMA loop has added."""
        assert plan.stages >= 2, f"there must be two stages or more, not {plan.stages}"
        self.problem = problem
        self.plan = plan
        self.operands = operands
        self.stage_bytes = sum([operand.stage_bytes for operand in operands])
        self.shared_bytes = plan.stages * self.stage_bytes

    # By every thread of the block.

    def allocate(self, smem: utils.SmemAllocator) -> list:
        """The stages: for each operand, a tensor of (row, k, stage)."""
        return [operand.allocate(smem, self.plan.stages) for operand in self.operands]

    def make_ring(self, barriers: cute.Pointer, releasing_warps: int) -> PipelineAsync:
        """Initialises the stages' mbarriers, and waits for every block that will use them. In each block,
        `releasing_warps` warps will release each stage."""
        raise NotImplementedError

    def is_loading_warp(self, warp: Int32) -> Boolean:
        """Whether this warp of the producer's warpgroup takes part."""
        raise NotImplementedError

    # By the warps that take part.

    def start(self, ring: PipelineAsync, stages: list) -> None:
        """Once, before the first tile."""
        self.ring = ring
        self.stages = stages

    def start_tile(self, work: Work, position: PipelineState) -> object:
        """Before each tile. It works out what all the tile's k-tiles have in common, and returns that for `load`."""
        raise NotImplementedError

    def load(self, copies: object, k_tile: Int32, position: PipelineState) -> None:
        """For each k-tile, in order. It starts the copies into the stage at `position`, which is empty."""
        raise NotImplementedError

    def commit_landed(self, position: PipelineState) -> None:
        """After each k-tile, once `position` has advanced. If the copies do not signal their stage's mbarrier
        themselves, this hands the stages that have been filled to the consumers."""

    def finish(self, position: PipelineState) -> None:
        """Once, after the last tile."""

    # For subclasses to override.

    @classmethod
    def stage_operand(cls, problem: Problem, plan: Plan, matrix: Matrix, side: int) -> StagedOperand:
        """`side` is 0 for A and 1 for B. A gated B has two sources: its gates and its ups."""
        halves = matrix.halves(0) if side == 1 and problem.is_gated else [matrix]
        sources = [
            batch_for_tma(problem, (problem.a, problem.b)[side], half, ("ab"[side], i)) for i, half in enumerate(halves)
        ]
        return StagedOperand(sources, (plan.tile[side], plan.tile[2]), side, staged_dtype(problem, matrix))


def staged_dtype(problem: Problem, matrix: Matrix) -> type:
    """TMA rounds f32 to nearest if its tensor map says TF32, whereas wgmma merely ignores the low bits."""
    dtype = matrix.element.dtype
    if dtype.width != 32:
        return dtype
    return TFloat32 if dtype is Float32 and problem.math == "tf32" else Float32
