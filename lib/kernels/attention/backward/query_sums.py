"""Adds up d_q, of which every tile of keys that a block of queries sees has a share.

The sum is in f32, in the block's slot of the workspace, where a counter says how many shares it has had. The first tile
stores its share there, and later ones add theirs by a bulk reduction. The last one fetches the sum instead, adds its
own share in registers, and writes d_q. So no kernel has to clear the workspace before, or to convert it afterwards.

In an ordered sum each tile waits for the one before it. Otherwise it waits only for the first, and the last for all.

Shares pass through two buffers in shared memory, which the steps use in turn. Each buffer has a warp that does the
waiting, so the consumers run on meanwhile."""

from __future__ import annotations

import dirk
from dirk import Boolean, Float32, Int32, Int64, cute, utils
from dirk.cute import Tensor, arch
from dirk.experimental.primitives import bulk

from ...common.calls import argument
from ...common.memory import pointer
from ...common.warpgroups import WARPGROUP_THREADS, consumer_of, warp_in_warpgroup
from .. import rows
from ..hopper.tiles import Stages
from ..problem import ALIGNMENT
from .plan import CONSUMERS, TILE, Plan
from .products import PANEL, Product, hidden_zero, transposed, values_of, view, write_rows
from .statistics import Statistics, load_bytes
from .work import Step, Work, WorkQueue

BUFFERS = 2
THREADS = CONSUMERS * WARPGROUP_THREADS
VECTOR = 4
POLL_NANOSECONDS = 32


def _buffer_of(count: Int32) -> tuple:
    """The buffers that a block's step of this number uses, and the phase of their mbarriers."""
    return count % BUFFERS, count // BUFFERS % 2


def _turn_of(work: Work, step: Step, block: int) -> tuple:
    """How many tiles add their share before this one, and whether it is the last."""
    tiles = work.window.key_blocks(step.block * block, block, TILE)
    return work.tile - tiles.first, work.tile == tiles.end - 1


class QuerySums:
    """The buffers, and the warps that serve them. Make it in the host function."""

    def __init__(self, plan: Plan, statistics: Statistics) -> None:
        self.plan, self.statistics = plan, statistics
        self.size = plan.block * cute.round_up(plan.form.head_size, PANEL)
        self.sums = pointer(Float32, argument(Int64, "sums", ALIGNMENT))
        self.d_scores = Stages(statistics.problem.q.dtype, TILE, plan.block, BUFFERS)

    def allocate(self, smem: utils.SmemAllocator) -> None:
        """The whole block calls this, before something that makes it wait."""
        self.d_scores.allocate(smem)
        self.buffers = smem.allocate_array(Float32, BUFFERS * self.size, 128)
        self.is_written = smem.allocate_array(Int64, BUFFERS)  # both consumers have written their d_scores
        self.is_ready = smem.allocate_array(Int64, BUFFERS)  # a buffer is free, or holds the sum for the last tile
        self.is_used = smem.allocate_array(Int64, BUFFERS)  # the consumers have filled it, or read the sum
        if arch.thread_idx()[0] < BUFFERS:
            for barriers, arrivals in ((self.is_written, THREADS), (self.is_ready, 1), (self.is_used, THREADS)):
                arch.mbarrier_init(barriers + arch.thread_idx()[0], arrivals)

    def serve(self, queue: WorkQueue, buffer: Int32) -> None:
        """A buffer's warp runs this."""
        count = Int32(0)

        def serve_tile(work: Work) -> None:
            nonlocal count
            with arch.elect_one():
                step = Step(work)
                for number in dirk.range(count, count + work.steps, unroll=1):
                    if _buffer_of(number)[0] == buffer:
                        self._serve_step(work, step, buffer, _buffer_of(number)[1])
                    step.advance()
            count += work.steps

        queue.each(serve_tile)

    def _serve_step(self, work: Work, step: Step, buffer: Int32, phase: Int32) -> None:
        slot = self.statistics.slot(work, step.head, step.block)
        counter, total = self.statistics.shares + slot, self.sums + Int64(slot) * self.size
        shared, size = self.buffers + buffer * self.size, self.size * Float32.bytes
        turn, is_last = _turn_of(work, step, self.plan.block)
        fetches: Boolean = is_last & (turn > 0)

        if not fetches:
            arch.mbarrier_arrive(self.is_ready + buffer)
        if turn > 0:
            wanted = turn if self.plan.is_ordered or is_last else 1
            while arch.load(counter, Int32, "acquire", "gpu") < wanted:
                arch.nanosleep(POLL_NANOSECONDS)
            arch.fence_proxy("async.global")
        if fetches:
            arch.mbarrier_arrive_and_expect_tx(self.is_ready + buffer, size)
            load_bytes(shared, total, size, self.is_ready + buffer)

        arch.mbarrier_wait(self.is_used + buffer, phase)
        if not is_last:
            if turn == 0:
                bulk.cp_async_bulk_global_shared_cta(total, shared, size)
            else:
                add, f32 = bulk.CpReduceOp.ADD, bulk.CpReduceType.F32
                bulk.cp_reduce_async_bulk_global_shared_cta(total, shared, size, add, f32)
            arch.cp_async_bulk_commit_group()
            arch.cp_async_bulk_wait_group(0)
            arch.fence_proxy("async.global")
            arch.red(counter, 1, "add", sem="release", scope="gpu")


class Shares:
    """A consumer's side. It multiplies half of each share: half of the block's queries, or else of their elements.

    No mbarrier says that a buffer of d_scores is free again. A consumer writes it only once the other has published
    the next step's, which that does only after it has multiplied this one's."""

    def __init__(self, sums: QuerySums, keys: Stages, warp: Int32) -> None:
        self.sums, self.plan, self.problem = sums, sums.plan, sums.statistics.problem
        query_panel, element_panel = (consumer_of(warp), 0) if self.plan.block > PANEL else (0, consumer_of(warp))
        a, b = view(sums.d_scores, TILE, PANEL, 0, query_panel), view(keys, TILE, PANEL, 0, element_panel)
        self.product = Product(transposed(a), transposed(b))
        self.first_query = query_panel * PANEL + warp_in_warpgroup(warp) * rows.WARP_ROWS
        self.first_element = element_panel * PANEL
        self.count = Int32(0)  # of the steps whose d_scores are published

    def write_d_scores(self, first_key: Int32, first_query: int, words: list) -> None:
        write_rows(self.sums.d_scores, _buffer_of(self.count)[0], first_key, first_query, words)

    def publish_d_scores(self) -> None:
        """A proxy fence must come before."""
        arch.mbarrier_arrive(self.sums.is_written + _buffer_of(self.count)[0])
        self.count += 1

    def start(self) -> Tensor:
        """Starts to multiply the d_scores that were last published."""
        buffer, phase = _buffer_of(self.count - 1)
        arch.mbarrier_wait(self.sums.is_written + buffer, phase)
        return self.product.start(buffer, hidden_zero(self.count))

    def hand_over(self, work: Work, step: Step, share: Tensor) -> None:
        """Takes the finished product. The sum is kept in the threads' own order, which spares the banks."""
        (buffer, phase), values = _buffer_of(self.count - 1), values_of(share)
        own = self.sums.buffers + (buffer * self.sums.size + arch.thread_idx()[0] % THREADS * VECTOR)
        places = [first * THREADS + i for first in range(0, len(values), VECTOR) for i in range(VECTOR)]
        turn, is_last = _turn_of(work, step, self.plan.block)
        arch.mbarrier_wait(self.sums.is_ready + buffer, phase)
        if is_last:
            if turn > 0:
                values = [x + y for x, y in zip(own.read(places), values)]
            self._hand_back(buffer)
            queries = rows.own_rows(step.block * self.plan.block + self.first_query)
            starts = [work.query_at(self.problem.d_q, step.head, query, self.first_element) for query in queries]
            are_inside, scaled = [query < work.queries for query in queries], [x * self.problem.scale for x in values]
            rows.store_rows(scaled, starts, are_inside, self.plan.form.head_size - self.first_element)
        else:
            own.write(places, values)
            self._hand_back(buffer)

    def _hand_back(self, buffer: Int32) -> None:
        arch.fence_view_async_shared()
        arch.mbarrier_arrive(self.sums.is_used + buffer)
