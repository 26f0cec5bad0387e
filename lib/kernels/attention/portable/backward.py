"""The portable backward pass. ../gradients.py has its arithmetic.

It runs once with the keys as rows, for d_k and d_v (twice if they do not fit the registers together), and once with
the queries as rows, for d_q. So each row has one warp that sums it, and the same call always gives the same bits."""

from __future__ import annotations

from dataclasses import dataclass

import dirk
from dirk import Float32, Int32, Uint64, cute, utils
from dirk.cute import arch

from ...common.calls import compile_call
from .. import rows
from ..form import Form
from ..gradients import ROW_LANES, RowWeights, delta_of, offset_of, score_gradients
from ..masks import Window
from ..problem import Problem, Sequence
from .tiles import THREADS, TILE, SharedTile, finish_loads, place_of_block


@dataclass(frozen=True)
class Plan:
    form: Form
    block: int  # the columns of one step
    sums_d_k: bool
    sums_d_v: bool  # a run that sums neither sums d_q


class Backward:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.problem = problem = Problem(plan.form)
        self.rows_are_keys = plan.sums_d_k or plan.sums_d_v
        self.needs_d_scores = plan.sums_d_k or not plan.sums_d_v
        self.heads = problem.kv_heads if self.rows_are_keys else problem.heads
        self.tiles = cute.ceil_div(problem.keys if self.rows_are_keys else problem.queries, TILE)

    def launch(self, stream: Uint64) -> None:
        blocks = self.tiles * self.heads * self.problem.sequences
        self.portable_attention_backward().launch(blocks, THREADS, stream=stream)

    @cute.kernel
    def portable_attention_backward(self) -> None:
        plan, problem, form = self.plan, self.problem, self.plan.form
        tile, head, index = place_of_block(self.tiles, self.heads)
        self.sequence = sequence = Sequence(problem, index)
        self.allocate(TILE if not self.rows_are_keys else plan.block, TILE if self.rows_are_keys else plan.block)
        load_rows, load_columns = (self.load_keys, self.load_queries)[:: 1 if self.rows_are_keys else -1]
        kept, streamed = (self.keys, self.queries)[:: 1 if self.rows_are_keys else -1]
        first_row, window = tile * TILE, Window(sequence)
        row_weights = RowWeights(
            sequence, self.rows_are_keys, first_row + arch.warp_idx() * rows.WARP_ROWS, (first_row, TILE), plan.block
        )
        blocks = (window.query_blocks if self.rows_are_keys else window.key_blocks)(first_row, TILE, plan.block)
        d_head, d_v = streamed[0].zeros(), streamed[1].zeros()  # the first is d_k or d_q

        if (blocks.first < blocks.end) & (first_row < row_weights.length):
            load_rows(head, first_row)
            group = problem.group if self.rows_are_keys else 1
            for query_head in dirk.range(head * group, (head + 1) * group, unroll=1):
                for block in dirk.range(blocks.first, blocks.end, unroll=1):
                    load_columns(query_head if self.rows_are_keys else problem.kv_head_of(head), block * plan.block)
                    finish_loads()
                    products = kept[0].dots_with(streamed[0])
                    weights, slopes = row_weights.of_block(products, self.by_value(self.offsets), query_head, block)
                    if plan.sums_d_v:
                        d_v = streamed[1].add_weighted(d_v, rows.pack(weights, problem.q.dtype))
                    if self.needs_d_scores:
                        d_weights = kept[1].dots_with(streamed[1])
                        d_scores = score_gradients(slopes, d_weights, self.by_value(self.deltas), problem.q.dtype)
                        d_head = streamed[0].add_weighted(d_head, d_scores)
                    arch.sync_threads()  # before the next block takes this one's place

        at = sequence.key_at if self.rows_are_keys else sequence.query_at
        are_inside = [row < (sequence.key_room if self.rows_are_keys else sequence.queries) for row in row_weights.rows]
        if plan.sums_d_v:
            rows.store_rows(d_v, [at(problem.d_v, head, row) for row in row_weights.rows], are_inside, form.value_size)
        if self.needs_d_scores:
            starts = [at(problem.d_k if self.rows_are_keys else problem.d_q, head, row) for row in row_weights.rows]
            rows.store_rows([x * problem.scale for x in d_head], starts, are_inside, form.head_size)

    def allocate(self, queries: int, keys: int) -> None:
        problem, sizes = self.problem, (self.plan.form.head_size, self.plan.form.value_size)
        self.queries = [SharedTile(x, queries, size) for x, size in zip((problem.q, problem.d_out), sizes)]
        self.keys = [SharedTile(x, keys, size) for x, size in zip((problem.k, problem.v), sizes)]
        self.offsets, self.deltas = [utils.SmemAllocator().allocate_array(Float32, queries, 8) for _ in range(2)]

    def load_keys(self, kv_head: Int32, first: Int32) -> None:
        for tile in self.keys:
            tile.load(self.sequence.key_at, kv_head, first, self.sequence.keys)

    def load_queries(self, head: Int32, first: Int32) -> None:
        """With their offsets and deltas."""
        sequence, thread = self.sequence, arch.thread_idx()[0]
        for tile in self.queries:
            tile.load(sequence.query_at, head, first, sequence.queries)
        for row in dirk.range(thread // ROW_LANES, self.queries[0].height, THREADS // ROW_LANES):
            offset, delta = offset_of(sequence, head, first + row), delta_of(sequence, head, first + row)
            if thread % ROW_LANES == 0:
                (self.offsets + row).store(offset)
                (self.deltas + row).store(delta)

    def by_value(self, of_queries: cute.Pointer) -> list:
        """A query's number for each of the lane's products."""
        values = range(self.plan.block // 2)
        if self.rows_are_keys:
            return (of_queries + rows.first_own_column()).read([rows.column_of(i) for i in values])
        own = [(of_queries + row).load() for row in rows.own_rows(arch.warp_idx() * rows.WARP_ROWS)]
        return [own[rows.half_of(i)] for i in values]


def specialise(plan: Plan) -> object:
    return compile_call("portable_attention_backward", lambda resident_blocks, stream: Backward(plan).launch(stream))
