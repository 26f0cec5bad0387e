"""Takes a consumer's dot products with each block of keys to the weights that multiply the values.

A softmax subtracts a row's maximum only to keep the weights in range, and any number near it would do. So a row keeps
the maximum of its first block for as long as its weights fit their type, which their sum shows. Nearly every block then
costs only a multiply-add, an exp2 and an addition for each weight. It needs no correction of the accumulators, and no
shuffle, which is slow while wgmma keeps shared memory busy.

That has one drawback. A weight that rules its row is no longer exactly 1, and the error of rounding it to 16 bits would
go straight into the result. So where such a weight may be, the row is divided by the sum of the rounded weights."""

from __future__ import annotations

from dirk import BFloat16, Boolean, Float16, Float32, Int32, cute
from dirk.cute import Tensor, arch

from ..masks import Window
from ..rows import by_row, column_of, first_own_column, half_of, interleaved, own_rows, pack, store_rows
from ..scores import HIDDEN, Scores
from ..softmax import QUAD, RowSoftmax, add_up
from .products import Products
from .work import Work

MOST_SUM = {Float16: 2.0**15, BFloat16: 2.0**32}  # of a lane's weights in one block
RULING_RATIO = 8.0  # of that sum to all the earlier ones, beyond which one weight may rule the row


def _store(tensor: Tensor, rows: list) -> None:
    """ptxas keeps wgmma's accumulators in place, so values that are stored there cost no further registers."""
    tensor.store(cute.TensorSSA(interleaved(rows), tensor.shape, Float32))


def _any(conditions: list) -> Boolean:
    return arch.vote_any_sync(conditions[0] | conditions[1])


class Weigher:
    """The softmax of a thread's two rows of one tile, whose warp has the queries from `first_query` on.

    A row's bits never depend on another row, though a whole warp takes each branch."""

    def __init__(self, work: Work, first_query: Int32, products: Products) -> None:
        self.work, self.products, self.dtype = work, products, products.weights.dtype
        self.queries = own_rows(first_query)
        self.columns = by_row([column_of(i) for i in range(products.block_keys // 2)])[0]  # from the lane's first
        self.scores = Scores(work, work.head)
        self.rows = [RowSoftmax(self.scores), RowSoftmax(self.scores)]
        self.excess = [Float32(0), Float32(0)]  # of this lane's rounded weights over its exact ones, where it counts

    def weigh_first(self, logits: list) -> None:
        self._set_weights([row.update(each)[0] for row, each in zip(self.rows, logits)])

    def weigh(self, logits: list) -> None:
        """For each later block. The accumulators must be free to correct."""
        most = MOST_SUM[self.dtype]
        sums = self._try(logits)
        may_rule = [total > min(RULING_RATIO * max(row.sum, 1.0), most) for row, total in zip(self.rows, sums)]
        if _any(may_rule):
            excess = [-total for total in sums]
            for i, rounded in enumerate(self.products.weights.load().values):
                excess[half_of(i)] += Float32(rounded)
            for half in range(2):
                self.excess[half] += excess[half] if may_rule[half] & (sums[half] <= most) else 0.0
            if _any([total > most for total in sums]):
                self._raise_maximums(logits, [row.max_across_lanes(x) > most for row, x in zip(self.rows, sums)])
                sums = self._try(logits)
        for row, total in zip(self.rows, sums):
            row.sum += total

    def _try(self, logits: list) -> list:
        """Sets the weights by the maximums as they stand, and gives this lane's sums."""
        weights = [row.weights(each) for row, each in zip(self.rows, logits)]
        self._set_weights(weights)
        return [add_up(each) for each in weights]

    def _set_weights(self, weights: list) -> None:
        self.products.set_weights(pack(interleaved(weights), self.dtype))

    def _raise_maximums(self, logits: list, is_wanted: list) -> None:
        corrections = []
        for half, row in enumerate(self.rows):
            maximum = row.maximum_with(logits[half])
            corrections.append(row.raise_to(maximum if is_wanted[half] else row.maximum))
            row.sum *= corrections[half]
            self.excess[half] *= corrections[half]
        self.products.correct(corrections)

    def logits(self, block: Int32, biases: list | None = None) -> list:
        """Those of each row, from the products with this block of keys. `biases` are laid out likewise, if the caller
        has loaded them."""
        scores, work, products = self.scores, self.work, self.products.scores
        first_key = block * self.products.block_keys + first_own_column()
        rows = by_row(products.load().values)
        for half, (query, row) in enumerate(zip(self.queries, rows)):
            for i, column in enumerate(self.columns):
                row[i] = scores.logit(scores.capped(row[i]), query, first_key + column, biases and biases[half][i])
        _store(products, rows)
        if work.needs_mask(block):
            window = Window(work)
            _store(products, [self._masked(row, window.keys_of(i), first_key) for i, row in zip(self.queries, rows)])
        return by_row(products.load().values)

    def _masked(self, row: list, seen: tuple, first_key: Int32) -> list:
        first, end = seen[0] - first_key, seen[1] - first_key
        if self.scores.form.limits_before:
            row = [x if first <= column else Float32(HIDDEN) for x, column in zip(row, self.columns)]
        return [x if end > column else Float32(HIDDEN) for x, column in zip(row, self.columns)]

    def store(self, work: Work) -> None:
        """Writes out and lse straight from the registers, which leaves all the shared memory to the keys."""
        problem, sink, multipliers = work.problem, self.scores.sink(), []
        are_inside = [query < work.queries for query in self.queries]
        for row, excess, query, is_inside in zip(self.rows, self.excess, self.queries, are_inside):
            multiplier, lse = row.finish(sink, excess)
            multipliers.append(multiplier * self.scores.value_scale)
            if problem.lse and is_inside & (arch.lane_idx() % QUAD == 0):
                work.query_at(problem.lse, work.head, query).store(lse)
        values = [x * multipliers[half_of(i)] for i, x in enumerate(self.products.out.load().values)]
        starts = [work.query_at(problem.out, work.head, query) for query in self.queries]
        store_rows(values, starts, are_inside, problem.form.value_size)
