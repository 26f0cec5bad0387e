"""The order in which blocks take tiles. They draw numbered tickets from one counter.

So a ticket is only ever held by a block that is running. A tile of keys waits only for earlier tiles of its own head,
and those have lower tickets. So the kernel cannot deadlock, however few SMs it gets.

Tickets go through the heads a section at a time: the longest tile of each of its heads, then the next of each, and so
on. A section is small enough to share its loads in L2. It is large enough that a tile starts well behind the one that
it must follow, and the last is larger still, so that its short tiles fill the time that its long ones take."""

from __future__ import annotations

import dirk
from dirk import Int32, cute
from dirk.cute import arch

from ...common.calls import argument
from ..hopper.orders import divide
from ..problem import Problem, Sequence
from .plan import TILE, Plan


class Order:
    """Make it in the host function. If the plan splits the queries, each split of a KV head counts as a head."""

    def __init__(self, plan: Plan, problem: Problem, counter: cute.Pointer) -> None:
        self.problem, self.counter, self.rows_are_keys = problem, counter, plan.rows_are_keys
        self.is_packed = plan.form.has_key_starts if plan.rows_are_keys else plan.form.has_query_starts
        self.splits = argument(Int32, "splits") if plan.splits_queries else 1
        self.heads = problem.kv_heads * self.splits if plan.rows_are_keys else problem.heads
        self.section_tiles = argument(Int32, "section_tiles")
        self.last_section_tiles = argument(Int32, "last_section_tiles")
        self.most_tiles = cute.ceil_div(problem.keys if plan.rows_are_keys else problem.queries, TILE)
        self.most_tickets = problem.sequences * self.heads * self.most_tiles

    def _draw(self) -> Int32:
        ticket = Int32(0)
        if arch.lane_idx() == 0:
            ticket = arch.atomic_add(self.counter, 1, "relaxed", "gpu")
        return arch.shuffle_sync(ticket, 0)

    def _place_of(self, ticket: Int32, heads: Int32, tiles: Int32) -> tuple:
        """The head and the tile, among so many. The last section also takes the heads that are left over."""
        section_heads = divide(self.section_tiles + tiles - 1, tiles)[0]
        last_heads = divide(self.last_section_tiles + tiles - 1, tiles)[0]
        last_section = divide(max(heads - last_heads, 0), section_heads)[0]
        section = min(divide(ticket, section_heads * tiles)[0], last_section)
        first = section * section_heads
        rank, member = divide(ticket - first * tiles, heads - first if section == last_section else section_heads)
        return first + member, rank if self.rows_are_keys else tiles - 1 - rank

    def each(self, visit: object) -> None:
        """A whole warp calls this, which calls visit(sequence, head, tile) for each of the block's tiles."""
        (self._each_packed if self.is_packed else self._each_plain)(visit)

    @cute.jit
    def _each_plain(self, visit: object) -> None:
        ticket = self._draw()
        while ticket < self.most_tickets:
            head, tile = self._place_of(ticket, self.problem.sequences * self.heads, self.most_tiles)
            index, head = divide(head, self.heads)
            visit(Sequence(self.problem, index), head, tile)
            ticket = self._draw()

    @cute.jit
    def _each_packed(self, visit: object) -> None:
        """Only the device knows each sequence's tiles. Each 32 sequences go from the longest to the shortest."""
        problem, lane = self.problem, arch.lane_idx()
        ticket, passed = self._draw(), Int32(0)
        for first in dirk.range(0, problem.sequences, arch.WARP_SIZE, unroll=1):
            count = min(problem.sequences - first, arch.WARP_SIZE)
            own = Sequence(problem, first + min(lane, count - 1))
            own_tiles = cute.ceil_div(own.key_room if self.rows_are_keys else own.queries, TILE)
            rank = own_tiles * arch.WARP_SIZE + lane if lane < count else -1
            for _ in dirk.range(count, unroll=1):
                tiles, longest = divide(arch.warp_redux_sync(rank, "max"), arch.WARP_SIZE)
                rank = -1 if lane == longest else rank
                while ticket < passed + tiles * self.heads:
                    visit(Sequence(problem, first + longest), *self._place_of(ticket - passed, self.heads, tiles))
                    ticket = self._draw()
                passed += tiles * self.heads
