"""Depthwise convolution in any type and with any filter. It takes what direct.py cannot, and the catalogue's names.
Each channel is a product of its own, with one column. A thread computes a few neighbouring channels side by side.

A has a row for each pixel, and a column for each channel of each filter tap. B has a column for each channel, and a
row for each of the k terms. The terms are the taps, and D's rows are the pixels. In a weight gradient it is the other
way round."""

from __future__ import annotations

from dataclasses import dataclass

import _core
import dirk
from dirk import Float16, Float32, Int32, Numeric, Uint64, cute

from ..common.calls import compile_call
from ..common.conversions import convert
from ..gemm.form import Form
from ..gemm.matrices import Matrix
from ..gemm.problem import Problem
from ..gemm.thread_tiles import BlockTiles, ThreadTiles, row_partition


@dataclass(frozen=True)
class Plan:
    form: Form
    thread_tile: tuple[int, int]  # the rows and channels of D that one thread computes
    block_tile: tuple[int, int]  # likewise of a block; with zeros, the threads take their tiles in one long row
    unrolled_terms: int  # of the loop over k
    sums_pixels: bool  # it is a weight gradient


def _fma(x: Numeric, y: Numeric, z: Numeric) -> Numeric:
    if type(z) is Float16:
        return _core.asm("fma.rn.f16 $0, $1, $2, $3;", x, y, z, result=Float16, effects="none", arch="sm_60")
    return cute.math.fma(x, y, z)


def _compute_thread_tile(problem: Problem, plan: Plan, number: Int32, first_row: Int32, first_channel: Int32) -> None:
    rows, vector = plan.thread_tile
    product = problem.at(number)
    batch_index = problem.index_of(number)
    k = Int32(problem.k)
    channels = cute.assume(problem.n, vector)
    pixels, taps = (k, problem.m) if plan.sums_pixels else (problem.m, k)
    a = problem.a.at(number, batch_index, (pixels, taps * channels))
    b = problem.b.at(number, batch_index, (k, channels))
    has_gaps = a.view and a.view.has_gaps

    # Only a kernel that was asked for by name, and so has a block tile, accumulates in f16.
    is_widened = problem.accumulator is Float16 and not plan.block_tile[0]
    dtype = Float32 if is_widened else problem.accumulator

    def load(matrix: Matrix, row: Int32, column: Int32) -> list:
        fragment = matrix.fetch(row_partition(row, column, vector))[0]
        return [convert(x, dtype) for x in fragment.load().values]

    accumulators = [[dtype(0)] * vector] * rows
    for term in dirk.range(k, unroll=plan.unrolled_terms):
        pixels_and_taps = [(term, first_row + i) if plan.sums_pixels else (first_row + i, term) for i in range(rows)]
        a_rows = [load(a, pixel, tap * channels + first_channel) for pixel, tap in pixels_and_taps]
        b_row = load(b, term, first_channel)
        added = [list(map(_fma, a_row, b_row, old)) for a_row, old in zip(a_rows, accumulators)]
        for i, (pixel, tap) in enumerate(pixels_and_taps):
            # In a data gradient, a tap that meets no pixel is no term. Its zero times an infinite weight would be NaN.
            is_term = a.locate((pixel, tap * channels + first_channel))[1] if has_gaps else True
            accumulators[i] = [new if is_term else old for new, old in zip(added[i], accumulators[i])]

    for i, row in enumerate(accumulators):
        partition = row_partition(first_row + i, first_channel, vector)
        values = cute.TensorSSA(row, vector, dtype)
        if dtype is Float16:
            values = values.to(Float32)
        product.d.write(partition, product.epilogue([values], partition))


def specialise(plan: Plan) -> object:
    def launch(resident_clusters: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)

        def work(number: Int32, row: Int32, column: Int32) -> None:
            _compute_thread_tile(problem, plan, number, row, column)

        if plan.block_tile[0]:
            BlockTiles(problem, plan.thread_tile, plan.block_tile).launch(work, stream)
        else:
            ThreadTiles(problem, plan.thread_tile).launch(work, stream)

    return compile_call("depthwise", launch)
