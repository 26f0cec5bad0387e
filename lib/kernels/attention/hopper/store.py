"""Writes a consumer's rows of out and lse straight from its registers, which leaves shared memory to the keys."""

from __future__ import annotations

import _core
from dirk import Float32, Int32, Uint32, cute
from dirk.cute import Tensor, arch

from ..problem import ALIGNMENT
from ..softmax import QUAD
from .weights import ROW_STEP, Weigher, by_row
from .work import Work

VECTOR = 8  # elements, which a quad holds between its lanes


def _transposed(words: list, lane: Int32) -> list:
    """Word i of a quad's lane j becomes word j of lane i, so that each lane has 16 contiguous bytes."""
    for step in (1, 2):
        is_upper = lane & step != 0
        for low in (0, 3 - step):
            received = arch.shuffle_sync_bfly(words[low] if is_upper else words[low + step], step)
            words[low] = received if is_upper else words[low]
            words[low + step] = words[low + step] if is_upper else received
    return words


def store_tile(work: Work, weigher: Weigher, accumulators: Tensor) -> None:
    problem, lane, scores = work.problem, arch.lane_idx() % QUAD, weigher.scores
    vectors, sink = problem.form.value_size // VECTOR, scores.sink()
    for number, (softmax, values) in enumerate(zip(weigher.rows, by_row(accumulators.load().values))):
        query = weigher.query + number * ROW_STEP
        multiplier, lse = softmax.finish(sink)
        scaled = cute.TensorSSA(values, len(values), Float32) * (multiplier * scores.value_scale)
        words = [*_core.repack(scaled.to(problem.out.dtype).values, Uint32), *[Uint32(0)] * (-vectors % QUAD)]
        address = work.query_at(problem.out, work.head, query, lane * VECTOR).address
        target = cute.make_ptr(Uint32, address, cute.AddressSpace.gmem, ALIGNMENT)
        for first in range(0, vectors, QUAD):
            vector = _transposed(words[first : first + QUAD], lane)
            if (query < work.queries) & (first + QUAD <= vectors or first + lane < vectors):
                target.write(range(first * QUAD, (first + 1) * QUAD), vector)
        if problem.lse and (query < work.queries) & (lane == 0):
            work.query_at(problem.lse, work.head, query).store(lse)
