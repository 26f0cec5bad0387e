"""How a consumer reads, writes and multiplies tiles in shared memory."""

from __future__ import annotations

import _core
from dirk import Float32, Int32, Uint32, cute
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import OperandMajorMode, warpgroup

from ...common.mma_sync import load_matrices
from ...common.wgmma import MMA_M, make_accumulators
from .. import rows
from ..hopper.tiles import Stages

PANEL = 64  # the elements of a row that lie together
MMA_K = 16


def view(stages: Stages, height: int, width: int, first_row: Int32 = 0, first_panel: Int32 = 0) -> Tensor:
    """A part of every stage, as (row, element, stage)."""
    start = stages.tensor.iterator + (first_panel * stages.rows + first_row) * PANEL
    shape = height, (PANEL, width // PANEL), stages.count
    strides = PANEL, (1, stages.rows * PANEL), stages.rows * stages.width
    return cute.make_tensor(start, cute.make_layout(shape, strides))


def transposed(tile: Tensor) -> Tensor:
    return cute.make_tensor(tile.iterator, cute.select(tile.layout, (1, 0, 2)))


def hidden_zero(counter: Int32) -> Int32:
    """The stage of an operand that has only one, made from a loop's counter, which is not negative. If ptxas knew that
    it is 0, it would work out all the descriptors before the loop, and spill them."""
    return counter >> 31


def values_of(accumulators: Tensor) -> list:
    return list(accumulators.load().values)


def _matrix_addresses(stages: Stages, stage: Int32, first_row: Int32, elements: range) -> list:
    """What the lane gives to ldmatrix or stmatrix, for a warp's rows from each of these elements on."""
    lane = arch.lane_idx()
    row, vector = first_row + lane % rows.WARP_ROWS, lane // rows.WARP_ROWS
    # The swizzle is an exclusive or, so all of a panel's addresses follow from one register.
    return [stages.vector_address(stage, x // PANEL, row, vector) ^ x % PANEL * stages.dtype.bytes for x in elements]


def read_rows(stages: Stages, first_row: Int32, size: int) -> list:
    """A warp's packed rows of the first stage."""
    words = []
    for address in _matrix_addresses(stages, 0, first_row, range(0, size, MMA_K)):
        words += load_matrices(address)
    return words


def write_rows(stages: Stages, stage: Int32, first_row: Int32, first_element: int, words: list) -> None:
    """Stores a warp's packed rows."""
    elements = range(first_element, first_element + 4 * len(words), MMA_K)
    for i, address in enumerate(_matrix_addresses(stages, stage, first_row, elements)):
        text = "stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0], {$1};"
        _core.asm(text, address, tuple(words[4 * i : 4 * i + 4]), arch="sm_90", ptx=78)


def _mma(a: Tensor | None, b: Tensor, columns: int) -> cute.TiledMma:
    source = warpgroup.OperandSource.RMEM if a is None else warpgroup.OperandSource.SMEM
    majors = [
        OperandMajorMode.MN if x is not None and x.layout.stride[1] == PANEL else OperandMajorMode.K for x in (a, b)
    ]
    return cute.make_tiled_mma(warpgroup.MmaF16BF16Op(b.dtype, Float32, (MMA_M, columns, MMA_K), source, *majors))


class Product:
    """A consumer's 64 rows of A B'. Each operand is a view of (row or column, k, stage), or A is None for one in
    registers. `columns` and `depth` leave out the views' padding."""

    def __init__(self, a: Tensor | None, b: Tensor, columns: int | None = None, depth: int | None = None) -> None:
        self.dtype, self.columns = b.dtype, columns or cute.size(b, 0)
        self.k_blocks = cute.ceil_div(depth or cute.size(b, 1), MMA_K)
        self.mma, padded = _mma(a, b, self.columns), _mma(a, b, cute.size(b, 0))
        self.a = None if a is None else padded.make_fragment_A(padded.get_slice(0).partition_A(a))
        self.b = padded.make_fragment_B(padded.get_slice(0).partition_B(b))

    def make_accumulators(self) -> Tensor:
        return make_accumulators(self.mma, MMA_M, self.columns)

    def make_zeros(self) -> Tensor:
        sums = self.make_accumulators()
        sums.fill(0)
        return sums

    def fragment_of(self, words: list) -> Tensor:
        """Packed rows as A."""
        a = cute.make_rmem_tensor((8, 1, self.k_blocks), self.dtype)
        cute.recast_ptr(a.iterator, dtype=Uint32).write(range(len(words)), words)
        return a

    def start(self, a: Tensor | Int32, b_stage: Int32, sums: Tensor | None = None) -> Tensor:
        """Starts one group of wgmmas, and gives their accumulators: the `sums`, to which they add, or else new ones.
        `a` is a stage, or a fragment."""
        accumulators = self.make_accumulators() if sums is None else sums
        a = a if self.a is None else self.a[None, None, None, a]
        b = self.b[None, None, None, b_stage]
        warpgroup.fence()
        for k_block in range(self.k_blocks):
            self.mma.set(warpgroup.Field.ACCUMULATE, k_block > 0 or sums is not None)
            cute.gemm(self.mma, accumulators, a[None, None, k_block], b[None, None, k_block], accumulators)
        warpgroup.commit_group()
        return accumulators

    def start_adding(self, sums: Tensor, words: list, b_stage: Int32) -> None:
        self.start(self.fragment_of(words), b_stage, sums)
