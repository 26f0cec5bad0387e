"""A tile of work and its steps, and the queue by which the producer hands tiles to the other warps."""

from __future__ import annotations

from dirk import Int32, Int64, cute, pipeline, utils
from dirk.cute import arch

from ...common import rings
from ..hopper.orders import divide
from ..masks import Window
from ..problem import Sequence
from .orders import Order
from .plan import TILE, Plan

FIELDS = ("index", "head", "tile", "first_query", "queries", "first_key", "keys", "key_room")
SLOTS = 2
NO_WORK = -1


class Work(Sequence):
    """A tile of one of an Order's heads, with the sequence that it belongs to."""

    def __init__(self, plan: Plan, order: Order, values: tuple) -> None:
        self.problem = problem = order.problem
        form = plan.form
        for name, value in zip(FIELDS, values):
            setattr(self, name, value)
        # What is the same for every sequence need take no register.
        self.query_batch = self.key_batch = 0
        if not form.has_query_starts:
            self.query_batch, self.first_query, self.queries = self.index, 0, problem.queries
        if not form.has_key_starts:
            self.key_batch, self.first_key, self.key_room = self.index, 0, problem.keys
        if not form.has_key_lengths:
            self.keys = self.key_room

        # The `owner` is the head of the tile's own tensors, and `head` also says which of its splits this is.
        self.splits, self.sharing_heads = order.splits, problem.group if plan.rows_are_keys else 1
        self.owner, split = divide(self.head, self.splits)
        self.first_row, self.window = self.tile * TILE, Window(self)
        blocks_of = self.window.query_blocks if plan.rows_are_keys else self.window.key_blocks
        blocks = blocks_of(self.first_row, TILE, plan.block)
        first, end = [divide(x - split + self.splits - 1, self.splits)[0] for x in (blocks.first, blocks.end)]
        has_rows = self.first_row < (self.keys if plan.rows_are_keys else self.queries)
        self.last_block = (end - 1) * self.splits + split
        self.steps = (end - first) * self.sharing_heads if has_rows else Int32(0)


class Step:
    """A block of columns, and the head of the queries. Steps go through the blocks from the last to the first, and for
    each through the heads that share the keys. So causal tiles all start at the same block, and keep pace."""

    def __init__(self, work: Work) -> None:
        self.first_head, self.splits = work.owner * work.sharing_heads, work.splits
        self.end_head = self.first_head + work.sharing_heads
        self.block, self.head = Int32(work.last_block), Int32(self.first_head)

    def advance(self) -> None:
        self.head += 1
        if self.head == self.end_head:
            self.block, self.head = self.block - self.splits, self.first_head


class WorkQueue:
    """The whole block makes it, and waits here."""

    def __init__(self, plan: Plan, order: Order, smem: utils.SmemAllocator, reading_warps: int) -> None:
        self.plan, self.order = plan, order
        self.slots = smem.allocate_array(Int32, SLOTS * len(FIELDS), 16)
        threads = [pipeline.CooperativeGroup(pipeline.Agent.Thread, n) for n in (1, reading_warps * arch.WARP_SIZE)]
        barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE * SLOTS)
        self.ring = pipeline.PipelineAsync.create(SLOTS, *threads, barriers)

    def _put(self, position: pipeline.PipelineState, values: list) -> None:
        self.ring.producer_acquire(position)
        with arch.elect_one():
            (self.slots + position.index * len(FIELDS)).write(range(len(FIELDS)), tuple(map(Int32, values)))
            self.ring.producer_commit(position)
        position.advance()

    def _take(self, position: pipeline.PipelineState) -> tuple:
        self.ring.consumer_wait(position)
        values = (self.slots + position.index * len(FIELDS)).read(range(len(FIELDS)))
        self.ring.consumer_release(position)
        position.advance()
        return tuple(map(arch.make_warp_uniform, values))

    def fill(self, do: object) -> None:
        """The producer's warp puts each of the block's tiles in the queue, and then calls do(work) for it."""
        position = rings.producer_position(SLOTS)

        def visit(sequence: Sequence, head: Int32, tile: Int32) -> None:
            values = [sequence.index, head, tile, *[getattr(sequence, name) for name in FIELDS[3:]]]
            self._put(position, values)
            do(Work(self.plan, self.order, values))

        self.order.each(visit)
        self._put(position, [NO_WORK] * len(FIELDS))

    @cute.jit
    def each(self, do: object) -> None:
        """Each reading warp calls do(work) for every tile in the queue."""
        position = rings.consumer_position(SLOTS)
        values = self._take(position)
        while values[0] != NO_WORK:
            do(Work(self.plan, self.order, values))
            values = self._take(position)
