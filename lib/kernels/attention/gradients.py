"""The arithmetic of the backward pass, which Hopper's kernel and the portable one share. For a query and a key,

    weight  = exp(score - lse)
    d_score = weight * (dot(d_out, v) - delta),  where delta = dot(d_out, out) - d_lse
    d_v    += weight * d_out,    d_k += scale * d_score * q,    d_q += scale * d_score * k

A kernel keeps a tile of rows, and walks along the blocks of columns that they see. Its rows are keys if it sums d_k or
d_v, and queries if it sums only d_q."""

from __future__ import annotations

from dirk import Boolean, Float32, Int32, cute
from dirk.cute import arch

from ..common.bounds import load_or_zero, unpack_words
from . import rows
from .masks import Window
from .problem import Sequence
from .scores import HIDDEN, LOG2_E, Scores, has_whole_scores
from .softmax import HUGE

ROW_LANES = 8  # that read one row of out


def delta_of(sequence: Sequence, head: Int32, query: Int32) -> Float32:
    """ROW_LANES neighbouring lanes share the query, which may be past the sequence's end."""
    problem, is_inside = sequence.problem, query < sequence.queries
    total = Float32(0)
    for first in range(0, problem.form.value_size, ROW_LANES * rows.VECTOR):
        element = first + arch.lane_idx() % ROW_LANES * rows.VECTOR
        is_wanted = is_inside & (element < problem.form.value_size)
        vectors = [
            unpack_words(load_or_zero(sequence.query_at(x, head, query, element).address, 16, is_wanted), 16, x.dtype)
            for x in (problem.out, problem.d_out)
        ]
        for out, d_out in zip(*vectors):
            total = cute.math.fma(Float32(out), Float32(d_out), total)
    total = arch.warp_reduction_sum(total, ROW_LANES)
    if problem.d_lse and is_inside:
        total -= sequence.query_at(problem.d_lse, head, query).load()
    return total


def offset_of(sequence: Sequence, head: Int32, query: Int32) -> Float32:
    """The log-sum-exp as `_weight` subtracts it. It is infinite for a query that sees no key or is past the
    sequence's end, whose weights are 0. A huge one is raised by more than its rounding error, which could otherwise
    make a weight overflow."""
    lse = sequence.query_at(sequence.problem.lse, head, min(query, sequence.queries - 1)).load()
    offset = lse if has_whole_scores(sequence.problem.form) else lse * LOG2_E
    offset = offset if abs(offset) < HUGE else cute.math.fma(abs(offset), Float32(2.0**-20), offset)
    return offset if (lse != HIDDEN) & (query < sequence.queries) else Float32(-HIDDEN)


def _weight(scores: Scores, logit: Float32, offset: Float32) -> Float32:
    is_whole = has_whole_scores(scores.form)
    return arch.exp2((logit - offset) * LOG2_E if is_whole else cute.math.fma(logit, scores.factor, -offset))


class RowWeights:
    """Recomputes the weights of a warp's rows. `group` is the first row and the size of a range that holds those, and
    whose warps all mask the same blocks."""

    def __init__(self, sequence: Sequence, rows_are_keys: bool, first_row: Int32, group: tuple, block: int) -> None:
        self.sequence, self.rows_are_keys, self.block = sequence, rows_are_keys, block
        self.window = Window(sequence)
        self.length = sequence.keys if rows_are_keys else sequence.queries
        self.rows = rows.own_rows(first_row)
        blocks = (self.window.query_blocks if rows_are_keys else self.window.key_blocks)(*group, block)
        self.first_whole = blocks.first_whole
        self.end_whole = blocks.end_whole if sum(group) <= self.length else 0

    def of_block(self, products: list, offsets: list, head: Int32, block: Int32) -> tuple:
        """Takes the lane's dot products of q and k, with an offset for each. Gives the weights, and the slopes
        , by which dot(d_out, v) - delta must be multiplied."""
        is_whole: Boolean = (block >= self.first_whole) & (block < self.end_whole)
        if is_whole:
            weights, slopes = self._compute(products, offsets, head, block, is_masked=False)
        else:
            weights, slopes = self._compute(products, offsets, head, block, is_masked=True)
        return weights, slopes or weights

    def _seen_by(self, row: Int32, first_column: Int32) -> tuple:
        first, end = (self.window.queries_of if self.rows_are_keys else self.window.keys_of)(row)
        return first - first_column, end - first_column if row < self.length else 0

    def _load_biases(self, head: Int32, first_column: Int32, count: int) -> list:
        """Those of a block that needs no mask are all inside the tensor."""
        bias, order = self.sequence.problem.bias, -1 if self.rows_are_keys else 1
        column_stride = bias.strides[2:][::order][1]
        starts = [bias.at(self.sequence.index, head, *(row, first_column)[::order]) for row in self.rows]
        return [(starts[rows.half_of(i)] + rows.column_of(i) * column_stride).load() for i in range(count)]

    def _compute(self, products: list, offsets: list, head: Int32, block: Int32, is_masked: bool) -> tuple:
        scores = Scores(self.sequence, head)
        first_column = block * self.block + rows.first_own_column()
        seen = [self._seen_by(row, first_column) for row in self.rows]
        biases = self._load_biases(head, first_column, len(products)) if scores.problem.bias and not is_masked else None
        weights, slopes = [], []
        for i, (product, offset) in enumerate(zip(products, offsets)):
            place = self.rows[rows.half_of(i)], first_column + rows.column_of(i)
            capped = scores.capped(product)
            query, key = place[::-1] if self.rows_are_keys else place
            weight = _weight(scores, scores.logit(capped, query, key, biases and biases[i]), offset)
            if is_masked:
                first, end = seen[rows.half_of(i)]
                weight = weight if (first <= rows.column_of(i)) & (rows.column_of(i) < end) else Float32(0)
            weights.append(weight)
            if scores.form.has_soft_cap:
                slopes.append(weight * cute.math.fma(-capped, capped, Float32(1)))
        return weights, slopes


def score_gradients(slopes: list, d_weights: list, deltas: list, dtype: type) -> list:
    """Packed as `dtype`. They lack the problem's scale, which is applied to the sums."""
    return rows.pack([slope * (x - delta) for slope, x, delta in zip(slopes, d_weights, deltas)], dtype)
