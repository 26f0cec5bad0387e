"""Takes a consumer's dot products with one block of keys to the weights that multiply the values."""

from __future__ import annotations

import _core
from dirk import Boolean, Float32, Int32, Uint32, cute
from dirk.cute import Tensor, arch

from ..masks import Window
from ..scores import HIDDEN, Scores
from ..softmax import QUAD, RowSoftmax, reduce_as_tree
from .work import Work

ROW_STEP = 8  # from a thread's first row to its second
MOST_SUM = 2.0**14
SLACK = 2.0


def by_row(values: tuple) -> list:
    """A thread's accumulators alternate between its two rows, two columns at a time."""
    return [[x for i, x in enumerate(values) if i // 2 % 2 == row] for row in range(2)]


def interleaved(rows: list) -> list:
    """The inverse of by_row."""
    return [rows[i // 2 % 2][i // 4 * 2 + i % 2] for i in range(2 * len(rows[0]))]


def column_of(value: int) -> int:
    """Of a row's value, counted from the thread's first."""
    return value // 2 * 2 * QUAD + value % 2


def polynomial_exp2(x: Float32) -> Float32:
    x = min(max(x, Float32(-127)), Float32(64))
    shifted = x + 12582912.0
    f = x - (shifted - 12582912.0)
    p = cute.math.fma(
        cute.math.fma(cute.math.fma(f, Float32(0.05517), Float32(0.24261)), f, Float32(0.69326)), f, Float32(1)
    )
    return Uint32(p.bitcast(Uint32) + (shifted.bitcast(Uint32) << 23)).bitcast(Float32)


class Weigher:
    """The softmax of a thread's two rows of one tile. The first is the tile's `row`."""

    def __init__(self, work: Work, row: Int32, plan: object, dtype: type) -> None:
        self.work, self.block_keys, self.dtype, self.plan = work, plan.block_keys, dtype, plan
        self.query = work.tile_start + row
        self.scores = Scores(work, work.head)
        self.rows = [RowSoftmax(self.scores), RowSoftmax(self.scores)]

    def logits(self, products: Tensor, block: Int32) -> list:
        """Those of each row."""
        scores, work = self.scores, self.work
        first_key = block * self.block_keys + arch.lane_idx() % QUAD * 2
        queries = [self.query, self.query + ROW_STEP]
        rows = [
            [scores.logit(scores.capped(x), query, first_key + column_of(i)) for i, x in enumerate(row)]
            for query, row in zip(queries, by_row(products.load().values))
        ]
        is_whole = block < work.end_whole
        if scores.form.limits_before:
            is_whole &= block >= work.first_whole
        products.store(cute.TensorSSA(interleaved(rows), products.shape, Float32))
        if not is_whole:
            rows = [self._masked(row, Window(work).keys_of(query), first_key) for query, row in zip(queries, rows)]
            products.store(cute.TensorSSA(interleaved(rows), products.shape, Float32))
        return by_row(products.load().values)

    def _masked(self, row: list, seen: tuple, first_key: Int32) -> list:
        first, end = seen[0] - first_key, seen[1] - first_key
        if self.scores.form.limits_before:
            row = [x if first <= column_of(i) else Float32(HIDDEN) for i, x in enumerate(row)]
        return [x if end > column_of(i) else Float32(HIDDEN) for i, x in enumerate(row)]

    def _packed(self, weights: list) -> tuple:
        values = interleaved(weights)
        return _core.repack(cute.TensorSSA(values, len(values), Float32).to(self.dtype).values, Uint32)

    def weigh_first(self, logits: list) -> tuple:
        return self._packed([row.update(values)[0] for row, values in zip(self.rows, logits)])

    def weigh(self, logits: list) -> tuple:
        """Gives the weights, whether any row's earlier ones need a correction, and the corrections."""
        if self.plan.softmax < 2 or self.rows[0].is_whole:
            slack = SLACK if self.plan.softmax else None
            weights, corrections = zip(*[row.update(values, slack=slack) for row, values in zip(self.rows, logits)])
            needs = arch.vote_any_sync((corrections[0] != 1) | (corrections[1] != 1)) if slack else True
            return weights, needs, corrections
        weights = [row.weights(values) for row, values in zip(self.rows, logits)]
        for row, values, own in zip(self.rows, logits, weights):
            for i in range(len(own)):
                if self.plan.emulated and i % self.plan.emulated == 0:
                    own[i] = polynomial_exp2(cute.math.fma(values[i], row.own_factor, -row.power))
        sums = [reduce_as_tree(each, lambda a, b: a + b) for each in weights]
        words, corrections = self._packed(weights), (Float32(1), Float32(1))
        needs = arch.vote_any_sync(max(sums[0], sums[1]) > MOST_SUM)
        if needs:
            keeps = [row.max_across_lanes(total) <= MOST_SUM for row, total in zip(self.rows, sums)]
            weights, corrections = zip(*[row.update(x, keeps=keep) for row, x, keep in zip(self.rows, logits, keeps)])
            words = self._packed(weights)
        else:
            for row, total in zip(self.rows, sums):
                row.sum += total
        return words, needs, corrections
