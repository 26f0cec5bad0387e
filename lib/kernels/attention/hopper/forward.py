"""Attention's forward pass on Hopper.

The kernel is persistent and warp-specialised, like the GEMM. A thread block computes one tile of queries after another.
In its first warpgroup, one warp chooses the tiles and loads their queries, and another loads blocks of keys and values
into rings of stages. Each other warpgroup, a consumer, has 64 of the tile's queries.

    orders.py     which tiles a thread block computes
    work.py       a tile, and the queue that hands it to every warp
    tiles.py      the stages, and how TMA fills them
    feed.py       the loading of K and V
    consumer.py   the main loop
    products.py   its two products, Q K' and P V
    weights.py    the softmax between them, and the results
    bias.py       how a bias gets there
    widen.py      what FP8 values go through first"""

from __future__ import annotations

import dirk
from dirk import Int32, Uint64, cute, pipeline, utils
from dirk.cute import arch

from ...common import rings
from ...common.calls import compile_call
from ...common.warpgroups import WARPGROUP_WARPS, WarpRoles
from ...common.wgmma import MMA_M
from ..problem import Problem, Sequence
from .consumer import Consumer
from .feed import KeyFeed
from .orders import order_class
from .plan import Plan
from .products import Products
from .tiles import Stages, TileLoader
from .work import SLOTS, WorkQueue, make_work


class Forward:
    def __init__(self, plan: Plan, resident_blocks: Int32) -> None:
        """Runs on the host."""
        form = plan.form
        self.plan, self.problem = plan, Problem(form)
        problem = self.problem
        self.roles = WarpRoles(plan.consumers, plan.producer_registers, plan.consumer_registers)
        self.tile_queries = plan.consumers * MMA_M
        self.order = order_class(problem)(problem, self.tile_queries, resident_blocks)
        self.q = Stages(problem.q.dtype, MMA_M, form.head_size, plan.consumers * plan.q_stages)
        self.q_loader = TileLoader(problem.q, form.head_size, self.q, form.has_query_starts)
        self.feed = KeyFeed(problem, plan)

    def launch(self, stream: Uint64) -> None:
        grid, block = self.order.workers, self.roles.block_threads
        self.attention().launch(grid, block, stream=stream, min_blocks_per_mp=1, use_pdl=True)

    @cute.kernel
    def attention(self) -> None:
        warp = arch.make_warp_uniform(arch.warp_idx())
        self.allocate(utils.SmemAllocator())

        # The stream's next kernel may begin its own set-up now. This one has overlapped the previous one likewise.
        arch.griddepcontrol_launch_dependents()

        if self.roles.is_producer(warp):
            self.roles.become_producer()
            if warp == 0:
                self.schedule()
            elif warp == 1:
                self.feed.load(self.queue)
            elif self.feed.widening_warps:
                self.feed.widen(self.queue)
        else:
            self.roles.become_consumer()
            products = Products(self.plan, self.q, self.feed.k, self.feed.v)
            Consumer(products, self.queue, self.q_ring, self.feed, warp).run()

    def allocate(self, smem: utils.SmemAllocator) -> None:
        """The whole block waits here, until all its mbarriers are ready."""
        self.q.allocate(smem)
        self.feed.allocate(smem)
        reading_warps = 1 + self.feed.widening_warps + self.plan.consumers * WARPGROUP_WARPS
        self.queue = WorkQueue(self.problem, smem, reading_warps * arch.WARP_SIZE)
        self.q_ring = self.q.make_ring(smem, WARPGROUP_WARPS)
        self.feed.make_rings(smem)
        pipeline.pipeline_init_arrive()
        pipeline.pipeline_init_wait()

    def schedule(self) -> None:
        """One warp puts the block's tiles in the queue, and loads their queries."""
        plan = self.plan
        position, q_position = rings.producer_position(SLOTS), rings.producer_position(self.q.count)

        def start_tile(sequence: Sequence, head: Int32, tile: Int32) -> None:
            start = tile * self.tile_queries
            self.queue.put(position, make_work(sequence, head, start, self.tile_queries, plan.block_keys))
            place = sequence.query_batch, head, sequence.first_query, sequence.queries
            for consumer in range(plan.consumers * (plan.q_stages == 1)):  # whose stage is free only at the last moment
                self.q_loader.prefetch(place, start + consumer * MMA_M)
            for consumer in dirk.range(plan.consumers, unroll=1):
                self.q_ring.producer_acquire(q_position)
                self.q_loader.load(
                    place, start + consumer * MMA_M, q_position.index, self.q_ring.producer_get_barrier(q_position)
                )
                q_position.advance()

        self.q_loader.prefetch_map()
        arch.griddepcontrol_wait()
        self.order.each(arch.block_idx()[0], start_tile)
        self.queue.put(position, None)


def specialise(plan: Plan) -> object:
    return compile_call("attention", lambda resident_blocks, stream: Forward(plan, resident_blocks).launch(stream))
