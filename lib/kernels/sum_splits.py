"""Ends a GEMM that split K: adds the partial sums in a fixed order, and applies the epilogue."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, Int64, Uint64, cute
from dirk.cute import arch

from .edges import write_inside
from .gemm import Epilogue
from .matrices import matrix, pointer

THREADS = 128
RUN = 4  # neighbours in a row, which one thread loads as a vector
BATCH = 8  # splits whose loads are in flight together


@cute.kernel
def sum_splits(partials: cute.Tensor, d: cute.Tensor, epilogue: Epilogue) -> None:
    """partials is (M, N, split), with its rows padded to whole runs."""
    arch.griddepcontrol_launch_dependents()
    rows, runs = cute.ceil_div(d.shape, (1, RUN))
    run, row = cute.idx2crd(arch.block_idx()[0] * THREADS + arch.thread_idx()[0], (runs, rows))

    def mine(whole: cute.Tensor) -> cute.Tensor:
        return cute.local_tile(whole, (1, RUN), (row, run))

    arch.griddepcontrol_wait()
    if row < rows:
        total, splits = cute.full((1, RUN), 0, Float32), partials.shape[2]
        for first in dirk.range(0, splits, BATCH, unroll=1):
            batch = [mine(partials)[None, None, min(first + i, splits - 1)].load() for i in range(BATCH)]
            for i, values in enumerate(batch):
                total = cute.where(first + i < splits, total + values, total)
        write_inside(d, mine, epilogue(total, mine).to(d.dtype))


def specialise(source: str, output: str, c_is_row_major: bool) -> object:
    @cute.jit
    def launch(
        partials: Int64,
        ld: Int64,
        split_stride: Int64,
        splits: Int32,
        c: Int64,
        ldc: Int64,
        d: Int64,
        ldd: Int64,
        m: Int32,
        n: Int32,
        alpha: Float32,
        beta: Float32,
        stream: Uint64,
    ) -> None:
        strides = (cute.assume(ld, RUN), 1, cute.assume(split_stride, RUN))
        sum_splits(
            cute.make_tensor(pointer("f32", cute.assume(partials, 16)), cute.make_layout((m, n, splits), strides)),
            matrix(output, True, d, ldd, (m, n)),
            Epilogue(alpha, beta, matrix(source, c_is_row_major, c, ldc, (m, n))),
        ).launch(cute.ceil_div(m * cute.ceil_div(n, RUN), THREADS), THREADS, stream=stream, use_pdl=True)

    return cute.compile(launch, *[0] * 13)
