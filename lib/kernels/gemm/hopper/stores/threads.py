"""Stores in which the threads write D themselves, without TMA."""

from __future__ import annotations

import dirk
from dirk import Int32, cute
from dirk.cute import Tensor
from dirk.kernels.common.bounds import write_inside
from dirk.kernels.common.warpgroups import WARPGROUP_THREADS
from dirk.kernels.common.wgmma import MMA_M
from dirk.kernels.gemm.matrices import Matrix

from . import Store
from .buffered import BufferedStore

MOST_UNROLLED_PASSES = 4  # of a scatter over a subtile


class ThreadStore(BufferedStore):
    """For a D of any address, stride and extent, or one triangle of it. The threads read a subtile back line by line,
    so that each warp's stores are contiguous."""

    def start_share(self, d: Matrix, corner: tuple, batch: Int32) -> None:
        super().start_share(d, corner, batch)
        self.d = d.planes()[0]
        self.triangle = d.triangle

    def drain(self, buffer: Tensor, where: tuple, output: int) -> None:
        self.buffers.sync()
        # The addresses of a whole subtile would not fit beside the accumulators, so it goes in two halves.
        rows = MMA_M // 2
        columns = self.plan.subtile_n
        if self.is_row_major:
            threads = cute.make_layout((WARPGROUP_THREADS // columns, columns), (columns, 1))
        else:
            threads = cute.make_layout((rows, WARPGROUP_THREADS // rows))

        def partition(matrix: Tensor, at: tuple) -> Tensor:
            return cute.local_partition(cute.local_tile(matrix, (rows, columns), at), threads, self.tile.thread())

        def write_half(half: Int32) -> None:
            values = partition(buffer, (half, 0)).load()
            write_inside(self.d, lambda d: partition(d, (where[0] * 2 + half, where[1])), values, self.triangle)

        for half in dirk.range(2, unroll=1):
            write_half(half)


class ScatterStore(BufferedStore):
    """For a D that is scattered over a tensor, as a convolution's may be. The threads read a subtile back line by line,
    in vectors as long as D's alignment allows."""

    def _as_row_and_column(self, along: Int32, line: Int32) -> tuple:
        return (line, along) if self.is_row_major else (along, line)

    def drain(self, buffer: Tensor, where: tuple, output: int) -> None:
        self.buffers.sync()
        d = self.problem.matrices_of(self.batch)["d"]
        lines, line_length = self.subtile if self.is_row_major else self.subtile[::-1]
        aligned_elements = max(self.problem.d.alignment // self.buffers.dtype.bytes, 1)
        vector = min(aligned_elements, line_length * lines // WARPGROUP_THREADS)
        vector_shape = self._as_row_and_column(vector, 1)
        lines_per_pass = WARPGROUP_THREADS * vector // line_length
        vector_in_line, line_in_pass = cute.idx2crd(self.tile.thread(), (line_length // vector, lines_per_pass))

        def write_pass(first_line: Int32) -> None:
            # Both coordinates count vectors.
            in_subtile = self._as_row_and_column(vector_in_line, first_line + line_in_pass)
            in_d = tuple([where[i] * (self.subtile[i] // vector_shape[i]) + in_subtile[i] for i in range(2)])
            values = cute.local_tile(buffer, vector_shape, in_subtile).load()
            d.write(lambda matrix: cute.local_tile(matrix, vector_shape, in_d), [values])

        if lines <= MOST_UNROLLED_PASSES * lines_per_pass:
            passes = range(0, lines, lines_per_pass)
        else:
            passes = dirk.range(0, lines, lines_per_pass, unroll=1)
        for first_line in passes:
            write_pass(first_line)


class RegisterStore(Store):
    """Each thread writes its own results straight from its registers, which leaves all the shared memory for stages."""

    def start_share(self, d: Matrix, corner: tuple, batch: Int32) -> None:
        self.d = d.planes()[0]

    def write_subtile(self, number: int, values: cute.TensorSSA, partition: object) -> None:
        write_inside(self.d, partition, values)
