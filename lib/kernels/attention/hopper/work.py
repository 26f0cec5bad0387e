"""A tile of work, and the queue in shared memory by which one warp hands it to all the others."""

from __future__ import annotations

import dirk
from dirk import Boolean, Int32, Int64, cute, pipeline, utils
from dirk.cute import arch

from ...common import rings
from ..masks import Window
from ..problem import Problem, Sequence

FIELDS = (
    *("first_block", "end_block", "tile_start", "queries"),
    *("index", "head", "first_query", "keys"),
    *("kv_head", "first_key"),
)
SLOTS, SLOT_WORDS = 4, 12


class Work(Sequence):
    """The queries from `tile_start` on, of one head of a sequence. They visit the blocks of keys from `first_block` up
    to `end_block`."""

    def __init__(self, problem: Problem, values: tuple) -> None:
        form = problem.form
        self.problem = problem
        for name, value in zip(FIELDS, values):
            setattr(self, name, value)
        self.query_batch = 0 if form.has_query_starts else self.index
        self.key_batch = 0 if form.has_key_starts else self.index
        # What is the same for every sequence need take no register.
        if not form.has_query_starts:
            self.first_query, self.queries = 0, problem.queries
        if not form.has_key_starts and not form.has_key_lengths:
            self.first_key, self.keys = 0, problem.keys

    def exists(self) -> Boolean:
        return self.end_block > 0

    def narrow_to(self, first_row: Int32, rows: int, block_keys: int, most_skipped: int) -> None:
        """For a consumer, which has only some rows of the tile. It leaves out the last `skipped` blocks, of which
        they see nothing."""
        first_query = self.tile_start + first_row
        self.own_blocks = Window(self).key_blocks(first_query, rows, block_keys)
        self.skipped = 0
        if self.problem.form.limits_after:
            end = max(self.own_blocks.end if first_query < self.queries else 0, self.first_block + 1)
            self.skipped = arch.make_warp_uniform(min(max(self.end_block - end, 0), most_skipped))
            self.end_block -= self.skipped

    def needs_mask(self, block: Int32) -> Boolean:
        is_early = self.problem.form.limits_before and block < self.own_blocks.first_whole
        return is_early | (block >= self.own_blocks.end_whole)

    def values(self) -> list:
        return [Int32(getattr(self, name)) for name in FIELDS]


def make_work(sequence: Sequence, head: Int32, tile_start: Int32, tile_queries: int, block_keys: int) -> Work:
    """Even a tile that sees no key visits one block, so that every tile takes the same path."""
    blocks = Window(sequence).key_blocks(tile_start, tile_queries, block_keys)
    own = {"first_block": blocks.first, "end_block": max(blocks.end, blocks.first + 1), "tile_start": tile_start}
    own |= {"head": head, "kv_head": sequence.problem.kv_head_of(head)}
    return Work(sequence.problem, [own[name] if name in own else getattr(sequence, name) for name in FIELDS])


class WorkQueue:
    """The whole block makes it, and then synchronises. One warp writes it, and `readers` threads read every item."""

    def __init__(self, problem: Problem, smem: utils.SmemAllocator, readers: int) -> None:
        self.problem = problem
        self.slots = smem.allocate_array(Int32, SLOTS * SLOT_WORDS, 16)
        groups = [pipeline.CooperativeGroup(pipeline.Agent.Thread, count) for count in (1, readers)]
        barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE * SLOTS)
        self.ring = pipeline.PipelineAsync.create(SLOTS, *groups, barriers, defer_sync=True)

    def _slot(self, position: pipeline.PipelineState) -> cute.Pointer:
        return self.slots + position.index * SLOT_WORDS

    def put(self, position: pipeline.PipelineState, work: Work | None) -> None:
        """None ends the queue."""
        self.ring.producer_acquire(position)
        with arch.elect_one():
            self._slot(position).write(range(len(FIELDS)), work.values() if work else [Int32(0)] * len(FIELDS))
            self.ring.producer_commit(position)
        position.advance()

    def wait(self, position: pipeline.PipelineState) -> Work:
        self.ring.consumer_wait(position)
        work = self.read(position)
        for name in ("first_block", "end_block"):  # so that the loops, and the rings' positions, are uniform
            setattr(work, name, arch.make_warp_uniform(getattr(work, name)))
        return work

    def read(self, position: pipeline.PipelineState) -> Work:
        """Reading an item again is cheaper than holding it in registers."""
        return Work(self.problem, self._slot(position).read(range(len(FIELDS))))

    def release(self, position: pipeline.PipelineState) -> None:
        self.ring.consumer_release(position)
        position.advance()

    @cute.jit
    def each_block(self, visit: object) -> None:
        """Reads the whole queue, and calls visit(work, block) for each block of keys, in the order of the consumers."""
        position = rings.consumer_position(SLOTS)
        work = self.wait(position)
        while work.exists():
            self.release(position)
            for done in dirk.range(work.end_block - work.first_block, unroll=1):
                visit(work, work.end_block - 1 - done)
            work = self.wait(position)
