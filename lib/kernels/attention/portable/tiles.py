"""Tokens in shared memory, and their products with a warp's 16 rows."""

from __future__ import annotations

import dirk
from dirk import Float16, Float32, Int32, Uint32, cute, utils
from dirk.cute import arch

from ...common.bounds import copy_or_zero, load_or_zero, unpack_words
from ...common.conversions import convert_vector
from ...common.mma_sync import MMA_K, load_matrices, multiply
from ..problem import ALIGNMENT, HeadTensor
from ..rows import VECTOR, WARP_ROWS

WARPS = 4
THREADS = WARPS * arch.WARP_SIZE
TILE = WARPS * WARP_ROWS


def place_of_block(tiles: Int32, heads: Int32) -> tuple:
    """The block's tile, head and sequence."""
    index = Uint32(arch.block_idx()[0])
    return tuple(
        map(Int32, (index % Uint32(tiles), index // Uint32(tiles) % Uint32(heads), index // Uint32(tiles * heads)))
    )


def finish_loads() -> None:
    """The whole block waits until every tile that it has started to load is there."""
    arch.cp_async_commit_group()
    arch.cp_async_wait_group(0)
    arch.sync_threads()


class SharedTile:
    """`height` tokens of a tensor, with zeros up to a multiple of 16 elements. FP8 is widened to f16."""

    def __init__(self, tensor: HeadTensor, height: int, size: int) -> None:
        self.tensor, self.height, self.size = tensor, height, size
        self.dtype = tensor.dtype if tensor.dtype.bytes == 2 else Float16
        self.width = cute.ceil_div(size, MMA_K) * MMA_K
        self.pitch = self.width + VECTOR  # so that the eight rows of an ldmatrix lie in different banks
        self.memory = utils.SmemAllocator().allocate_array(self.dtype, height * self.pitch, ALIGNMENT)

    def load(self, at: object, head: Int32, first: Int32, end: Int32) -> None:
        """The whole block starts to load the tokens from `first` on, with zeros from `end` on. `at` is a sequence's
        query_at or key_at."""
        vectors = self.width // VECTOR
        for index in dirk.range(arch.thread_idx()[0], self.height * vectors, THREADS):
            row, element = index // vectors, index % vectors * VECTOR
            source = at(self.tensor, head, first + row, element).address
            is_inside = (first + row < end) & (element < self.size)
            target = self.memory + (row * self.pitch + element)
            if self.tensor.dtype is self.dtype:
                copy_or_zero(target.address, source, ALIGNMENT, is_inside)
            else:
                narrow = unpack_words(load_or_zero(source, VECTOR, is_inside), VECTOR, self.tensor.dtype)
                wide = convert_vector(cute.TensorSSA(narrow, VECTOR, self.tensor.dtype), Float16)
                target.write(range(VECTOR), wide.values)

    def _square(self, row: Int32, element: int, transposes: bool = False) -> tuple:
        """16 x 16 elements as four words: the upper left quarter, the lower left, the upper right, the lower right."""
        lane = arch.lane_idx()
        own = self.memory + ((row + lane % MMA_K) * self.pitch + lane // MMA_K * VECTOR + element)
        return load_matrices(own.address, transposes=transposes)

    def _multiply(self, sums: list, column: int, a: tuple, b_left: tuple, b_right: tuple) -> None:
        """Adds to 16 columns of the sums."""
        for first, b in ((column // 2, b_left), (column // 2 + 4, b_right)):
            sums[first : first + 4] = multiply(a, b, sums[first : first + 4], self.dtype)

    def dots_with(self, other: SharedTile) -> list:
        """The dot products of the warp's rows of this tile with every token of the other."""
        sums = [Float32(0)] * (other.height // 2)
        for element in range(0, self.width, MMA_K):
            a = self._square(arch.warp_idx() * WARP_ROWS, element)
            for token in range(0, other.height, MMA_K):
                b = other._square(token, element)
                self._multiply(sums, token, a, b[0::2], b[1::2])
        return sums

    def zeros(self) -> list:
        """The sums that `add_weighted` starts from."""
        return [Float32(0)] * (self.width // 2)

    def add_weighted(self, sums: list, weights: list) -> list:
        """Adds this tile's tokens to the warp's rows, by packed weights."""
        sums = list(sums)
        for token in range(0, self.height, MMA_K):
            for element in range(0, self.width, MMA_K):
                b = self._square(token, element, transposes=True)
                self._multiply(sums, element, tuple(weights[token // 4 : token // 4 + 4]), b[:2], b[2:])
        return sums
