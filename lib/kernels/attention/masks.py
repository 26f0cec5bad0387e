"""Which keys a query sees, by the sequence's length and the window. Causal attention is a window that ends at the
query's own key. Every range here is a pair (first, end), which leaves the end out and may be empty."""

from __future__ import annotations

from dirk import Int32, Uint32

from .problem import Sequence


class Window:
    """The band of one sequence's scores that counts. Both ends of a query's keys rise with the query."""

    def __init__(self, sequence: Sequence) -> None:
        problem = sequence.problem
        self.queries, self.keys = sequence.queries, sequence.keys
        own = sequence.keys - sequence.queries if problem.form.aligns_ends else 0  # the key of query 0
        # Query i sees the keys from i + lower up to i + upper.
        self.lower = own - problem.window_before + 1 if problem.form.limits_before else None
        self.upper = own + problem.window_after if problem.form.limits_after else None

    def keys_of(self, query: Int32) -> tuple:
        """The keys that a query sees."""
        first = 0 if self.lower is None else max(query + self.lower, 0)
        return first, self.keys if self.upper is None else min(query + self.upper, self.keys)

    def queries_of(self, key: Int32) -> tuple:
        """The queries that would see a key. The caller knows whether the sequence has that key."""
        first = 0 if self.upper is None else max(key - self.upper + 1, 0)
        return first, self.queries if self.lower is None else min(key - self.lower + 1, self.queries)

    def key_blocks(self, first_query: Int32, queries: int, block: int) -> Blocks:
        """The blocks of `block` keys for a tile of `queries`. Its queries past the sequence's end do not count."""
        last = min(first_query + queries, self.queries) - 1
        return Blocks(self.keys_of(first_query), self.keys_of(last), block)

    def query_blocks(self, first_key: Int32, keys: int, block: int) -> Blocks:
        """The blocks of `block` queries for a tile of `keys`. Its keys past the sequence's end do not count."""
        last = min(first_key + keys, self.keys) - 1
        return Blocks(self.queries_of(first_key), self.queries_of(last), block)


class Blocks:
    """A tile must visit the blocks from `first` up to `end`. Those from `first_whole` up to `end_whole` need no mask.
    The four are in rising order: first, first_whole, end_whole, end."""

    def __init__(self, of_first: tuple, of_last: tuple, block: int) -> None:
        def down(index: Int32) -> Int32:
            return Int32(Uint32(max(index, 0)) // block)

        self.first = down(of_first[0])
        self.end = down(of_last[1] + block - 1) if of_last[1] > of_first[0] else self.first
        self.first_whole = min(max(down(of_last[0] + block - 1), self.first), self.end)
        self.end_whole = min(max(down(of_first[1]), self.first_whole), self.end)
