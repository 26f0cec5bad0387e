"""The block scales of A or B in the ring's stages. C has brought them into Blackwell's tiles of 128 lines by 4 scales
(see tile_scales.py), and TMA copies those as they are.

A word is the 4 scales that a line has in one tile."""

from __future__ import annotations

from dirk import Int32, Uint32, Uint64, cute, utils
from dirk.cute import Tensor
from dirk.kernels.common.memory import pointer
from dirk.kernels.common.tma import STRIDE_UNIT, MatrixBatch, StagedOperand

from ..problem import Problem
from ..scales import TILE, TILE_DEPTH, TILE_LINES

TILE_BYTES = cute.size(TILE)
UNIT = Uint64  # what TMA takes the tiles to consist of, so that one box holds a stage's


class StagedScales(StagedOperand):
    """A stage holds `down` x `along` tiles, in row-major order. `tile` is the operand's, and `per_byte` says how many
    of its elements lie in each byte along k."""

    def __init__(self, problem: Problem, side: int, tile: tuple, per_byte: int) -> None:
        scales = problem.scales[side]
        self.scale_dtype = scales.dtype
        self.depth = scales.form.depth
        self.down, self.along = cute.ceil_div(tile, (TILE_LINES, TILE_DEPTH * self.depth // per_byte))
        covered = (self.down * TILE_LINES, self.along * TILE_DEPTH * self.depth // per_byte)
        assert tile == covered, f"a k-tile of {tile} bytes must have whole tiles of scales, as {covered} has"

        def in_units(stride: Int32) -> Int32:
            return cute.assume(stride // UNIT.bytes, STRIDE_UNIT // UNIT.bytes)

        lines = (problem.m, problem.n)[side]
        shape = (cute.ceil_div(lines, TILE_LINES), scales.strides[0] // UNIT.bytes)
        start = pointer(UNIT, cute.assume(scales.address, STRIDE_UNIT))
        first = cute.make_tensor(start, cute.make_layout(shape, (in_units(scales.strides[0]), 1)))
        batch_strides = [in_units(stride) for stride in scales.batch_strides if problem.is_batched]
        source = MatrixBatch(first, problem.batches, batch_strides)
        super().__init__([source], (self.down, self.along * TILE_BYTES // UNIT.bytes), side)

    def layout(self, tile: tuple, stages: int) -> cute.Layout:
        return cute.make_ordered_layout((*tile, stages), (1, 0, 2))

    def allocate(self, smem: utils.SmemAllocator, stages: int) -> Tensor:
        return smem.allocate_tensor(UNIT, self.layout(self.tile, stages), 128)

    def words_in(self, buffers: Tensor, stage: Int32) -> Tensor:
        """One stage, as (line, word along k)."""
        start = cute.recast_ptr(buffers[None, None, stage].iterator, dtype=Uint32)
        layout = cute.make_layout(((32, 4, self.down), self.along), ((4, 1, TILE_LINES * self.along), TILE_LINES))
        return cute.make_tensor(start, layout)
