"""Ranges of k in 8-bit operands. wgmma takes those only if they are k-major, so a range may begin and end anywhere in
a line, where TMA can neither start a box nor clip one. Instead the k-tiles are those of the whole matrices, which also
keeps each within one block of scales. In a range's first and last k-tile, the consumers clear other ranges' terms.

They clear both operands, because another range's NaN would survive a product with zero."""

from __future__ import annotations

import dirk
from dirk import Int32, Uint32, cute, pipeline
from dirk.cute import Tensor, arch
from dirk.pipeline import PipelineAsync, PipelineState

from ...common.bounds import WORD
from ...common.memory import shared_words
from ...common.warpgroups import CONSUMERS_BARRIER, WARPGROUP_THREADS
from ..groups import byte_mask
from ..problem import Range
from .plan import Plan
from .schedulers import Work

LINE = 128  # terms of a k-tile
VECTOR = 16  # terms that a thread clears at a time
VECTOR_WORDS = range(VECTOR // WORD)
LINE_VECTORS = LINE // VECTOR


class EdgesFirst(Work):
    """The last k-tile comes before the others, so both edges are ready before the MMA loop starts, whichever it is."""

    def __init__(self, tile: tuple, whole_k: Int32) -> None:
        """An empty range still has a D. It multiplies one k-tile of the zeros that lie beyond the matrices."""
        terms: Range = tile[2]
        beyond = cute.round_up(whole_k, LINE)
        self.first, self.end = (terms.first, terms.first + terms.size) if terms.size > 0 else (beyond, beyond + LINE)
        self.end = beyond if self.end == whole_k else self.end  # TMA clips there
        super().__init__(tile, (self.first // LINE, cute.ceil_div(self.end, LINE)))

    def k_tile_at(self, step: Int32) -> Int32:
        return (self.end_k_tile if step == self.first_k_tile else step) - 1

    def clear_edges(self, plan: Plan, ring: PipelineAsync, stages: list, position: PipelineState) -> None:
        """All the consumers call it before the main loop. It leaves `position` as it is."""
        assert plan.tile[2] == LINE and not plan.ping_pong, "it takes k-tiles of one line, which all consumers share"
        if (self.first | self.end) % LINE != 0:
            threads = plan.consumers * WARPGROUP_THREADS
            ahead = position.clone()
            for step in dirk.range(self.first_k_tile, min(self.first_k_tile + 2, self.end_k_tile), unroll=1):
                origin = self.k_tile_at(step) * LINE
                ring.consumer_wait(ahead)
                _keep_terms(stages[:2], ahead.index, self.first - origin, self.end - origin, threads)
                ahead.advance()
            arch.fence_view_async_shared()  # between those stores and wgmma's reads
            pipeline.NamedBarrier(CONSUMERS_BARRIER, threads).arrive_and_wait()


def _keep_terms(operands: list[Tensor], stage: Int32, first: Int32, end: Int32, threads: int) -> None:
    """Clears a stage's terms but for those from `first` to before `end`."""
    thread = arch.thread_idx()[0] - WARPGROUP_THREADS
    starts = []
    for buffers in operands:
        words = shared_words(buffers)
        starts.append((words + stage * (cute.size(buffers, 0) * LINE // WORD), cute.size(buffers, 0)))

    # Whole vectors need no reading. Through the swizzle, a thread has the same terms of all its rows.
    own = (thread ^ thread // LINE_VECTORS) % LINE_VECTORS * VECTOR
    if (own + VECTOR <= first) | (own >= end):
        for start, rows in starts:
            for done in dirk.range_constexpr(0, rows * LINE_VECTORS, threads):
                if done + threads <= rows * LINE_VECTORS or done + thread < rows * LINE_VECTORS:
                    (start + (done + thread) * len(VECTOR_WORDS)).write(VECTOR_WORDS, [Uint32(0)] * len(VECTOR_WORDS))

    # A vector that an end cuts is masked by one thread for each row.
    for edge in (first, end):
        if (edge % VECTOR != 0) & (edge > 0) & (edge < LINE):
            cut = edge // VECTOR
            masks = [byte_mask(first - cut * VECTOR - WORD * i, end - cut * VECTOR - WORD * i) for i in VECTOR_WORDS]
            for start, rows in starts:
                for row in dirk.range(thread, rows, threads, unroll=1):
                    at = start + (row * LINE_VECTORS + (cut ^ row % LINE_VECTORS)) * len(VECTOR_WORDS)
                    at.write(VECTOR_WORDS, [x & mask for x, mask in zip(at.read(VECTOR_WORDS), masks)])
