"""The loaders for a B of packed weights, which are decoded on their way into the stages. Each has a Loader's `fetch`
and `deposit`."""

from __future__ import annotations

import _core
import dirk
from dirk import Int32, Uint32, cute
from dirk.cute import Tensor, arch

from ...common.bounds import WORD, load_or_zero
from ...packed.layout import BLOCK_K, LINE_NUMBERS, STEP_K, STEPS, STRIP_ROWS, PackedMatrix, weight_of
from ..matrices import Matrix
from .stages import Stages


class DecodingLoader:
    """A k-tile is one block deep. The warps take its strips in turn. `stages` is (k, row, stage)."""

    is_async = False

    def __init__(self, matrix: PackedMatrix, first_row: Int32, stages: Tensor, threads: int) -> None:
        assert cute.size(stages, 0) == BLOCK_K, f"with packed weights, the tile's k must be {BLOCK_K}"
        self.matrix = matrix
        self.packing = matrix.packing
        self.decoder = self.packing.decoder(stages.dtype)
        self.stages = stages
        self.rows = cute.size(stages, 1)
        self.in_flight = []

        # The ups of a gated product may start within a strip. Then a tile touches one strip more.
        self.first_strip, self.skipped_rows = divmod(matrix.first_row + first_row, STRIP_ROWS)
        self.is_aligned = self.rows % STRIP_ROWS == 0 and isinstance(matrix.first_row, int)
        strips = cute.ceil_div(self.rows, STRIP_ROWS) + (not self.is_aligned)
        warps = threads // arch.WARP_SIZE
        warp = arch.thread_idx()[0] // arch.WARP_SIZE
        self.own_strips = [
            (first + warp, first + warps <= strips or first + warp < strips) for first in range(0, strips, warps)
        ]

    def fetch(self, k_tile: Int32, stage: Int32, portion: int, portions: int) -> None:
        if portion > 0:
            return
        packing = self.packing
        lane = arch.lane_idx()
        block = Int32(self.matrix.first_k // BLOCK_K) + k_tile
        group_k = packing.form.group_k
        groups = [Int32(Uint32(block * BLOCK_K + k) // group_k) for k in range(0, BLOCK_K, group_k)]
        for own_strip, is_in_tile in self.own_strips:
            strip = self.first_strip + own_strip
            exists = (strip < packing.strips) & (block < packing.blocks) & is_in_tile
            codes = packing.codes(self.matrix.address, strip, block, lane)
            words = [
                load_or_zero((codes + i * arch.WARP_SIZE).address, WORD, exists)[0]
                for i in range(packing.encoding.bits)
            ]
            entries = []
            for group in groups:
                start = packing.entries(self.matrix.address, strip, group, lane)
                lines = range(packing.encoding.entry_bytes)
                entries.append([load_or_zero((start + line * LINE_NUMBERS).address, 2, exists)[0] for line in lines])
            self.in_flight.append((own_strip, is_in_tile, words, entries))

    def deposit(self, stage: Int32) -> None:
        for own_strip, is_in_tile, words, entries in self.in_flight:
            groups = [self.decoder.group(_as_words(numbers)) for numbers in entries]
            pairs = []
            for step in range(STEPS):
                pairs += self.decoder.fragment(words, step, groups[step * STEP_K // self.packing.form.group_k])
            for own_row in range(2):
                row = own_strip * STRIP_ROWS + weight_of(arch.lane_idx(), own_row, 0)[0]
                row = row if self.is_aligned else row - self.skipped_rows
                if is_in_tile if self.is_aligned else (row >= 0) & (row < self.rows):
                    for pair in range(own_row, len(pairs), 2):
                        k = weight_of(arch.lane_idx(), pair, 0)[1]
                        destination = cute.domain_offset((k, row, stage), self.stages).iterator
                        destination.write((0, 1), _core.repack((pairs[pair],), self.stages.dtype))
        self.in_flight = []


def _as_words(numbers: list) -> list:
    """Joins a lane's 16-bit numbers from the lines of one entry."""
    return [low | high << 16 for low, high in zip(numbers[::2], numbers[1::2])] or numbers


class ReorderingLoader:
    """Takes A's columns in the order of the weights, element by element. It is slow, and serves only a call with no
    workspace for a reordered copy. `stages` is (row, k, stage)."""

    is_async = False

    def __init__(self, matrix: Matrix, weights: PackedMatrix, first_row: Int32, stages: Tensor, threads: int) -> None:
        self.matrix = matrix
        self.weights = weights
        self.first_row = first_row
        self.stages = stages
        self.threads = threads

    def fetch(self, k_tile: Int32, stage: Int32, portion: int, portions: int) -> None:
        self.k_tile = k_tile

    def deposit(self, stage: Int32) -> None:
        packing = self.weights.packing
        rows_at_once = self.threads // BLOCK_K
        first, k = divmod(arch.thread_idx()[0], BLOCK_K)
        column = Int32(-1)
        if self.k_tile < packing.blocks:
            column = packing.order(self.weights.address).read((self.k_tile * BLOCK_K + k,))[0]
        for row in dirk.range(first, cute.size(self.stages, 0), rows_at_once, unroll=4):
            value = self.stages.dtype(0)
            if (column >= 0) & (self.first_row + row < self.matrix.shape[0]):
                value = self.matrix.planes()[0][self.first_row + row, column]
            self.stages[row, k, stage] = value


def loaders_for(side: int, operands: tuple, first_row: Int32, stages: Stages, threads: int) -> list:
    """Those of one side. `operands` has a list of matrices for each."""
    (activations,), weights = operands
    if side == 0:
        return [ReorderingLoader(activations, weights[0], first_row, stages.tensor[None, None, 0, None], threads)]
    return [
        DecodingLoader(half, first_row, stages.as_lines(i, len(weights), 0), threads) for i, half in enumerate(weights)
    ]
