"""The scales of a block-scaled A or B in global memory. A line is a row of A or a column of the caller's B, so the two
are alike here: a block is `lines` lines by `depth` of k. src/ops/gemm/scales.c binds the arguments."""

from __future__ import annotations

from dirk import Float32, Int32, Int64, Uint32, cute

from ..common.calls import argument
from ..common.conversions import convert
from ..common.elements import ELEMENTS
from ..common.memory import pointer
from .form import ScalesForm

# Blackwell's tile of scales, from (line, block along k) to an offset.
TILE_LINES = 128
TILE_DEPTH = 4
TILE = cute.make_layout(((32, 4), TILE_DEPTH), ((16, 4), 1))


class Scales:
    """The scales of one matrix of `shape`, which is (lines, k). It may begin at `corner` of the matrix that the scales
    cover, as a group's rows or a split of k do."""

    def __init__(self, form: ScalesForm, start: cute.Pointer, strides: tuple, shape: tuple, corner: tuple) -> None:
        self.form = form
        self.start = start
        self.strides = strides
        self.shape = shape
        self.corner = corner

    def block_of(self, line: Int32) -> Uint32:
        """Its number across k. A line beyond the edge counts as the last."""
        return Uint32(self.corner[0] + min(line, self.shape[0] - 1)) // self.form.lines

    def line_offset(self, line: Int32) -> Int64:
        """Add it to a `depth_offset` and to `start`."""
        block = self.block_of(line)
        if self.form.is_tiled:
            return Int64(block // TILE_LINES) * self.strides[0] + TILE((Int32(block % TILE_LINES), 0))
        return Int64(block) * self.strides[0]

    def depth_offset(self, k: Int64) -> Int64:
        """`k` counts elements, and must lie inside the matrix."""
        block = (self.corner[1] + k) // self.form.depth
        if self.form.is_tiled:
            return Int64(block // TILE_DEPTH) * self.strides[1] + block % TILE_DEPTH
        return Int64(block) * self.strides[1]

    def pointer_to(self, line: Int32, k: Int64) -> cute.Pointer:
        """To the scale of one element."""
        return self.start + self.line_offset(line) + self.depth_offset(k)

    def read(self, line: Int32, k: Int64) -> Float32:
        return convert(self.pointer_to(line, k).read((0,))[0], Float32)


class ScalesOperand:
    """The scales of a batch of matrices. Make it in the host function."""

    def __init__(self, name: str, form: ScalesForm) -> None:
        self.form = form
        self.dtype = ELEMENTS[form.type].dtype
        self.address = argument(Int64, f"{name}_data", self.dtype.bytes)
        self.strides = (argument(Int64, f"{name}_line_stride"), argument(Int64, f"{name}_depth_stride"))
        self.batch_strides = [argument(Int64, f"{name}_stride{level}") for level in range(2)]

    def at(self, batch_index: tuple, shape: tuple, corner: tuple = (0, 0)) -> Scales:
        offset = sum([stride * i for stride, i in zip(self.batch_strides, batch_index)])
        if self.form.is_indirect:
            start = pointer(self.dtype, (pointer(Int64, self.address) + offset).read((0,))[0])
        else:
            start = pointer(self.dtype, self.address) + offset
        strides = self.strides
        if self.form.is_packed:
            depth = self.form.depth * (TILE_DEPTH if self.form.is_tiled else 1)
            strides = (cute.ceil_div(Int64(shape[1]), depth) * strides[1], strides[1])
        return Scales(self.form, start, strides, shape, corner)
