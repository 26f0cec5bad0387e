"""A row of a unit, which is one query of one head, and the softmax that it has over some of its keys."""

from __future__ import annotations

from dirk import Boolean, Float32, Int32, Uint32, cute
from dirk.cute import arch

from ..problem import HeadTensor
from ..rows import by_row, column_of, first_own_column
from ..scores import HIDDEN, Scores
from ..softmax import LOWEST, QUAD, RowSoftmax
from .schedule import Unit, quotient

VECTOR = 4  # f32 that one access moves


def own_columns(count: int) -> list:
    """Those of a lane's first `count` accumulators in a row, counted from its first."""
    return by_row([column_of(value) for value in range(2 * count)])[0]


class Row:
    """The heads of one query are neighbours. A row past the unit's last stands for that one, but is not `is_valid`."""

    def __init__(self, unit: Unit, index: Int32) -> None:
        group = unit.sequence.problem.group
        self.unit, self.index = unit, index
        self.is_valid = index < unit.rows
        number = unit.row_tile.first_row + min(index, unit.rows - 1)
        self.query = quotient(number, group)
        self.head = unit.kv_head * group + number - self.query * group
        self.scores = Scores(unit.sequence, self.head)

    def at(self, tensor: HeadTensor, element: Int32 = 0) -> cute.Pointer:
        return self.unit.sequence.query_at(tensor, self.head, self.query, element)

    def logits(self, products: list, first_key: Int32, branches: bool = False) -> list:
        """`products` are a lane's accumulators of this row, whose first column is `first_key`. If it `branches` round
        the mask, which pays only where these instructions are the bottleneck, the whole warp must call it."""
        first, end = self.unit.window.keys_of(self.query)
        keys = [first_key + first_own_column() + column for column in own_columns(len(products))]
        logits = [self.scores.logit(self.scores.capped(x), self.query, key) for x, key in zip(products, keys)]
        if not branches or arch.vote_any_sync((first_key < first) | (first_key + QUAD * len(products) > end)):
            seen = Uint32(max(end - first, 0))
            logits = [x if Uint32(key - first) < seen else Float32(HIDDEN) for x, key in zip(logits, keys)]
        return logits


def state_of(softmax: RowSoftmax) -> list:
    """All that a Total needs of a softmax, as one vector. If it `branches` round
    the mask, which pays only where these instructions are the bottleneck, the whole warp must call it."""
    return [softmax.maximum, softmax.power, softmax.sum_across_lanes(softmax.sum), Float32(0)]


def state_or_empty(state: list, is_present: Boolean) -> list:
    return [x if is_present else Float32(empty) for x, empty in zip(state, (HIDDEN, HIDDEN, 0, 0))]


class Total(RowSoftmax):
    """Adds up the parts of a row: their states, and `count` of their accumulators. One lane holds all of it. A part
    with no key changes no bit."""

    def __init__(self, row: Row, count: int) -> None:
        super().__init__(row.scores)
        self.values = [Float32(0)] * count

    def sum_across_lanes(self, value: Float32) -> Float32:
        return value

    def add(self, parts: list) -> None:
        """Each part is a pair of its state and its accumulators."""
        states, vectors = zip((state_of(self), self.values), *parts)
        maxima, powers, sums, _ = zip(*states)
        self.maximum, self.power = max(maxima), max(powers)
        if self.is_whole:
            weights = [arch.exp2((x - max(self.maximum, LOWEST)) * self.factor) for x in maxima]
        else:
            weights = [arch.exp2(x - max(self.power, LOWEST)) for x in powers]

        def weighted_sum(terms: tuple) -> Float32:
            total = Float32(0)
            for weight, term in zip(weights, terms):
                total = cute.math.fma(weight, term, total)
            return total

        self.sum = weighted_sum(sums)
        self.values = [weighted_sum(terms) for terms in zip(*vectors)]
