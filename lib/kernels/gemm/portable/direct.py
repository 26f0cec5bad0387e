"""The GEMM for a D that is narrow or tiny, such as a matrix times a vector: D = epilogue(A B'), where B has few rows.

No element of A is needed by two threads, so nothing is staged. Each thread loads a few rows of A and of B straight into
registers, and multiplies them by FMA. Several threads share those rows' k, and add up their sums at the end in a fixed
order. How many share it is a run-time value, so a new size compiles nothing."""

from __future__ import annotations

from dataclasses import dataclass

import dirk
from _core import target_has
from dirk import Int32, Int64, Uint64, cute, utils
from dirk.cute import Tensor, TensorSSA, arch

from ...common.bounds import load_or_zero, unpack_words
from ...common.calls import argument, compile_call
from ...common.conversions import convert
from ...common.launches import follow_previous_kernel
from ..form import Form
from ..matrices import Matrix, lines_are_rows
from ..problem import Problem, Product

RESIDENT_THREADS = 512  # of an SM. Unless it is told so, ptxas saves registers by waiting for the first loads
LANE_BITS = 5  # of a thread's number


@dataclass(frozen=True)
class Plan:
    """A, B, m and n are the kernel's: if it transposes, its A is the form's B."""

    form: Form
    transposes: bool
    threads: int  # of a block: a power of two from a warp on
    thread_tile: tuple[int, int, int]  # the rows of A and of B that a thread multiplies, and its neighbours along k
    runs: int  # of such neighbours, that a thread loads at once
    vectors: tuple[int, int]  # the elements in one load from A, and from B


def load_tile(matrix: Matrix, corner: tuple, shape: tuple, vector: int, dtype: type) -> dict:
    """A rectangle's elements by their row and column in it, with zeros beyond the matrix. The loads are predicated, so
    all of them are in flight together."""
    element = matrix.element.dtype
    step = (0, 1) if lines_are_rows(matrix.layout) else (1, 0)
    start = cute.domain_offset(corner, matrix.planes()[0])
    values = {}
    for i in range(0, shape[0], vector if step[0] else 1):
        for j in range(0, shape[1], vector if step[1] else 1):
            is_inside = (i < matrix.shape[0] - corner[0]) & (j < matrix.shape[1] - corner[1])
            address = cute.domain_offset((i, j), start).iterator.toint()
            words = load_or_zero(Int64(address), vector * element.bytes, is_inside)
            for at, x in enumerate(unpack_words(words, vector * element.bytes, element)):
                values[i + at * step[0], j + at * step[1]] = convert(x, dtype)
    return values


class Direct:
    """A thread's number has `row_bits` that say which rows it has, and `k_bits` that say which of their k. The lower
    ones are those along which A is contiguous."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.problem = problem
        self.plan = plan
        self.rows, self.columns, self.run = plan.thread_tile
        self.row_bits = argument(Int32, "row_bits")
        self.k_bits = argument(Int32, "k_bits")
        self.is_k_major = lines_are_rows(problem.a.layout) != plan.transposes
        self.first_k_bit = 0 if self.is_k_major else self.row_bits
        self.tiles = cute.ceil_div((problem.m, problem.n), (self.rows << self.row_bits, self.columns))

    def launch(self, stream: Uint64) -> None:
        grid = (self.tiles[0] * self.problem.count, self.tiles[1])
        threads = self.plan.threads
        resident = RESIDENT_THREADS // threads
        overlaps = target_has("dependent_launch")
        self.direct_gemm().launch(grid, threads, stream=stream, min_blocks_per_mp=resident, use_pdl=overlaps)

    @cute.kernel
    def direct_gemm(self) -> None:
        thread = arch.thread_idx()[0]
        own_k = thread >> self.first_k_bit & (Int32(1) << self.k_bits) - 1
        own_rows = thread >> self.k_bits if self.is_k_major else thread & (Int32(1) << self.row_bits) - 1
        block, column, _ = arch.block_idx()
        tile_row, number = (
            cute.idx2crd(block, (self.tiles[0], self.problem.count)) if self.problem.is_batched else (block, 0)
        )
        where = ((tile_row << self.row_bits) + own_rows, column)  # in thread tiles
        follow_previous_kernel()

        product = self.problem.at(number)
        partition = self.partition_at(where, product.d)
        sums = self.add_across_warps(self.add_across_lanes(self.multiply(product, where, own_k)))
        if own_k == 0:
            values = TensorSSA(sums, partition(product.d.planes()[0]).shape, self.problem.accumulator)
            product.d.write(partition, product.epilogue([values], partition))

    def partition_at(self, where: tuple, d: Matrix) -> object:
        """The function that takes a matrix to the thread's tile, in the order of D's memory."""
        modes = (1, 0) if lines_are_rows(d.layout) else (0, 1)

        def partition(matrix: Tensor) -> Tensor:
            tile = cute.local_tile(matrix, (self.rows, self.columns), where)
            return cute.make_tensor(tile.iterator, cute.select(tile.layout, modes))

        return partition

    def multiply(self, product: Product, where: tuple, own_k: Int32) -> list:
        """The thread's part of the sums of its tile, in the order of D's memory."""
        dtype = self.problem.accumulator
        places = [(i, j) for i in range(self.rows) for j in range(self.columns)]
        if not lines_are_rows(product.d.layout):
            places = [(i, j) for j in range(self.columns) for i in range(self.rows)]
        sums = [dtype(0)] * len(places)
        run_stride = self.run << self.k_bits
        for first in dirk.range(own_k * self.run, Int32(product.k), self.plan.runs * run_stride, unroll=1):
            loaded = [self.load_run(product, where, first + run * run_stride) for run in range(self.plan.runs)]
            for a, b in loaded:
                for k in range(self.run):
                    sums = [cute.math.fma(a[i, k], b[j, k], total) for (i, j), total in zip(places, sums)]
        return sums

    def load_run(self, product: Product, where: tuple, k: Int32) -> list:
        sides = zip((product.a, product.b), where, (self.rows, self.columns), self.plan.vectors)
        dtype = self.problem.accumulator
        return [load_tile(x, (at * rows, k), (rows, self.run), vector, dtype) for x, at, rows, vector in sides]

    def add_across_lanes(self, sums: list) -> list:
        for bit in dirk.range(self.first_k_bit, min(self.first_k_bit + self.k_bits, LANE_BITS), unroll=1):
            sums = [x + arch.shuffle_sync_bfly(x, Int32(1) << bit) for x in sums]
        return sums

    def add_across_warps(self, sums: list) -> list:
        """Only the first of the threads that share some rows gets their totals."""
        layout = cute.make_layout((self.plan.threads, len(sums)))
        shared = utils.SmemAllocator().allocate_tensor(self.problem.accumulator, layout)
        thread = arch.thread_idx()[0]
        end = Int32(1) << (self.first_k_bit + self.k_bits)
        step = Int32(1) << max(self.first_k_bit, LANE_BITS)
        if step < end:
            for i, x in enumerate(sums):
                shared[thread, i] = x
            arch.sync_threads()
            if (thread & end - 1) >> self.first_k_bit == 0:
                for other in dirk.range(thread + step, (thread | end - 1) + 1, step, unroll=1):
                    sums = [x + shared[other, i] for i, x in enumerate(sums)]
        return sums


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        Direct(Problem(plan.form, plan.transposes), plan).launch(stream)

    return compile_call("gemm", launch)
