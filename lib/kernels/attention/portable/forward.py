"""The portable forward pass."""

from __future__ import annotations

from dataclasses import dataclass

import dirk
from dirk import Float32, Int32, Uint64, cute
from dirk.cute import arch

from ...common.calls import compile_call
from .. import rows
from ..form import Form
from ..masks import Window
from ..problem import Problem, Sequence
from ..scores import HIDDEN, Scores
from ..softmax import RowSoftmax
from .tiles import THREADS, TILE, SharedTile, finish_loads, place_of_block


@dataclass(frozen=True)
class Plan:
    form: Form
    block: int  # the keys of one step


def masked_logits(products: list, scores: Scores, window: Window, queries: tuple, first_key: Int32) -> list:
    logits = []
    for i, product in enumerate(products):
        query, key = queries[rows.half_of(i)], first_key + rows.first_own_column() + rows.column_of(i)
        first, end = window.keys_of(query)
        logit = scores.logit(scores.capped(product), query, key)
        logits.append(logit if (key >= first) & (key < end) else Float32(HIDDEN))
    return logits


@cute.kernel
def portable_attention(plan: Plan, problem: Problem, tiles: Int32) -> None:
    form = plan.form
    tile, head, index = place_of_block(tiles, problem.heads)
    first_query = (tiles - 1 - tile) * TILE  # causal tiles start with the longest
    sequence = Sequence(problem, index)
    if first_query >= sequence.queries:
        return
    q = SharedTile(problem.q, TILE, form.head_size)
    k = SharedTile(problem.k, plan.block, form.head_size)
    v = SharedTile(problem.v, plan.block, form.value_size)
    window, scores, kv_head = Window(sequence), Scores(sequence, head), problem.kv_head_of(head)
    queries = rows.own_rows(first_query + arch.warp_idx() * rows.WARP_ROWS)
    softmaxes, out = [RowSoftmax(scores) for _ in queries], v.zeros()

    # Each of k and v loads while the other is multiplied.
    blocks = window.key_blocks(first_query, TILE, plan.block)
    if blocks.first < blocks.end:
        q.load(sequence.query_at, head, first_query, sequence.queries)
        k.load(sequence.key_at, kv_head, blocks.first * plan.block, sequence.keys)
    for block in dirk.range(blocks.first, blocks.end, unroll=1):
        finish_loads()
        v.load(sequence.key_at, kv_head, block * plan.block, sequence.keys)
        logits = masked_logits(q.dots_with(k), scores, window, queries, block * plan.block)
        weights, corrections = zip(*[softmax.update(row) for softmax, row in zip(softmaxes, rows.by_row(logits))])
        finish_loads()
        if block + 1 < blocks.end:
            k.load(sequence.key_at, kv_head, (block + 1) * plan.block, sequence.keys)
        out = [x * corrections[rows.half_of(i)] for i, x in enumerate(out)]
        out = v.add_weighted(out, rows.pack(rows.interleaved(weights), v.dtype))

    multipliers, lses = zip(*[softmax.finish(scores.sink()) for softmax in softmaxes])
    out = [x * (multipliers[rows.half_of(i)] * scores.value_scale) for i, x in enumerate(out)]
    are_inside = [query < sequence.queries for query in queries]
    rows.store_rows(out, [sequence.query_at(problem.out, head, x) for x in queries], are_inside, form.value_size)
    for query, lse, is_inside in zip(queries, lses, are_inside):
        if problem.lse and is_inside & (rows.first_own_column() == 0):
            sequence.query_at(problem.lse, head, query).store(lse)


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        tiles = cute.ceil_div(problem.queries, TILE)
        blocks = tiles * problem.heads * problem.sequences
        portable_attention(plan, problem, tiles).launch(blocks, THREADS, stream=stream)

    return compile_call("portable_attention", launch)
