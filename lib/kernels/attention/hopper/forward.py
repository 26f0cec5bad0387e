"""Attention's forward pass on Hopper.

The kernel is persistent and warp-specialised, like the GEMM. A thread block computes one tile of queries after another.
In its first warpgroup, one warp chooses the tiles and loads their queries, and another loads blocks of keys and values
into rings of stages. Each other warpgroup, a consumer, has 64 of the tile's queries.

    orders.py     which tiles a thread block computes
    work.py       a tile, and the queue that hands it to every warp
    tiles.py      the stages, and how TMA fills them
    consumer.py   the main loop
    products.py   its two products, Q K' and P V
    weights.py    the softmax between them, and the results
    widen.py      what FP8 values go through first"""

from __future__ import annotations

import dirk
from dirk import Float16, Int32, Int64, Uint64, cute, pipeline, utils
from dirk.cute import arch

from ...common import rings
from ...common.calls import compile_call
from ...common.warpgroups import WARPGROUP_WARPS, WarpRoles, consumer_of
from ...common.wgmma import MMA_M
from ..problem import Problem, Sequence
from .consumer import Consumer
from .orders import order_class
from .plan import Plan
from .products import Products
from .tiles import Stages, TileLoader
from .widen import WIDENING_THREADS, widen_block
from .work import SLOTS, Work, WorkQueue, make_work


class Forward:
    def __init__(self, plan: Plan, resident_clusters: Int32) -> None:
        """Runs on the host."""
        form = plan.form
        self.plan, self.problem = plan, Problem(form)
        problem = self.problem
        self.roles = WarpRoles(plan.consumers, plan.producer_registers, plan.consumer_registers)
        self.cluster = plan.cluster_heads * plan.cluster_tiles
        self.tile_queries = plan.consumers * MMA_M
        self.span = self.tile_queries * plan.cluster_tiles
        self.order = order_class(problem)(problem, self.span, plan.cluster_heads, resident_clusters)

        self.widens = problem.v.dtype.bytes == 1
        self.q = Stages(problem.q.dtype, MMA_M, form.head_size, plan.consumers)
        self.k = Stages(problem.k.dtype, plan.block_keys, form.head_size, plan.stages)
        self.loaded_v = Stages(problem.v.dtype, plan.block_keys, form.value_size, plan.stages)
        self.v = Stages(Float16, plan.block_keys, form.value_size, plan.stages) if self.widens else self.loaded_v
        has_ragged_keys = form.has_key_starts or form.has_key_lengths
        self.q_loader = TileLoader(problem.q, form.head_size, self.q, form.has_query_starts)
        self.k_loader = TileLoader(problem.k, form.head_size, self.k, has_ragged_keys, self.cluster)
        self.v_loader = TileLoader(problem.v, form.value_size, self.loaded_v, has_ragged_keys, self.cluster)

    def launch(self, stream: Uint64) -> None:
        grid, block = self.order.clusters * self.cluster, self.roles.block_threads
        self.attention().launch(grid, block, (self.cluster, 1, 1), stream=stream, min_blocks_per_mp=1, use_pdl=True)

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
                self.load_keys()
            elif self.widens:
                self.widen_values()
        else:
            self.roles.become_consumer()
            products = Products(self.plan, self.q, self.k, self.v, consumer_of(warp))
            Consumer(products, self.queue, (self.q_ring, self.k_ring, self.v_ring), warp).run()

    def allocate(self, smem: utils.SmemAllocator) -> None:
        """The whole cluster waits here, until all its mbarriers are ready."""

        def tma_ring(stages: Stages, releasing_warps: int, sharers: int) -> pipeline.PipelineAsync:
            barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE * stages.count)
            groups = [pipeline.CooperativeGroup(pipeline.Agent.Thread, n) for n in (1, releasing_warps * sharers)]
            blocks = cute.make_layout((1, sharers, 1, 1))
            return pipeline.PipelineTmaAsync.create(
                stages.count, *groups, stages.stage_bytes, barriers, blocks, defer_sync=True
            )

        for stages in (self.q, self.k, self.v, *[self.loaded_v] * self.widens):
            stages.allocate(smem)
        consumer_warps = self.plan.consumers * WARPGROUP_WARPS
        widening_warps = self.widens * WIDENING_THREADS // arch.WARP_SIZE
        self.queue = WorkQueue(self.problem, smem, (1 + widening_warps + consumer_warps) * arch.WARP_SIZE)
        self.q_ring = tma_ring(self.q, WARPGROUP_WARPS, 1)
        self.k_ring = tma_ring(self.k, consumer_warps, self.cluster)
        self.v_ring = self.loaded_v_ring = tma_ring(self.loaded_v, widening_warps or consumer_warps, self.cluster)
        if self.widens:
            barriers = smem.allocate_array(Int64, rings.BARRIERS_PER_STAGE * self.v.count)
            groups = [pipeline.CooperativeGroup(pipeline.Agent.Warp, n) for n in (widening_warps, consumer_warps)]
            self.v_ring = pipeline.PipelineAsync.create(self.v.count, *groups, barriers, defer_sync=True)
        pipeline.pipeline_init_arrive(self.cluster, is_relaxed=True)
        pipeline.pipeline_init_wait(self.cluster)

    def schedule(self) -> None:
        """One warp puts the block's tiles in the queue, and loads their queries."""
        plan = self.plan
        position, q_position = rings.producer_position(SLOTS), rings.producer_position(plan.consumers)
        rank = arch.block_idx_in_cluster() if self.cluster > 1 else 0

        def start_tile(sequence: Sequence, column: Int32, tile: Int32) -> None:
            head = column * plan.cluster_heads + rank % plan.cluster_heads
            start = tile * self.span + rank % plan.cluster_tiles * self.tile_queries
            self.queue.put(position, make_work(sequence, head, start, (tile * self.span, self.span), plan.block_keys))
            place = sequence.query_batch, head, sequence.first_query, sequence.queries
            for consumer in range(0 if plan.holds_q else plan.consumers):  # the buffer is free only at the last moment
                self.q_loader.prefetch(place, start + consumer * MMA_M)
            for consumer in dirk.range(plan.consumers, unroll=1):
                self.q_ring.producer_acquire(q_position)
                self.q_loader.load(
                    place, start + consumer * MMA_M, consumer, self.q_ring.producer_get_barrier(q_position)
                )
                q_position.advance()

        self.q_loader.prefetch_map()
        arch.griddepcontrol_wait()
        self.order.each(arch.block_idx()[0] // self.cluster, start_tile)
        self.queue.put(position, None)

    @cute.jit
    def each_block(self, visit: object) -> None:
        """Calls visit(work, block) for every block of keys of every tile, in the order of the consumers."""
        position = rings.consumer_position(SLOTS)
        work = self.queue.wait(position)
        while work.exists():
            self.queue.release(position)
            for done in dirk.range(work.end_block - work.first_block, unroll=1):
                visit(work, work.end_block - 1 - done)
            work = self.queue.wait(position)

    def load_keys(self) -> None:
        """One warp loads K and V, as far ahead of the consumers as the rings allow."""
        position = rings.producer_position(self.plan.stages)

        def load(work: Work, block: Int32) -> None:
            place = work.key_batch, work.kv_head, work.first_key, work.keys
            for ring, loader in ((self.k_ring, self.k_loader), (self.loaded_v_ring, self.v_loader)):
                ring.producer_acquire(position)
                loader.load(place, block * self.plan.block_keys, position.index, ring.producer_get_barrier(position))
            position.advance()

        self.k_loader.prefetch_map()
        self.v_loader.prefetch_map()
        arch.griddepcontrol_wait()
        self.each_block(load)
        if self.cluster > 1:  # the other block still arrives on this one's mbarriers
            self.k_ring.producer_tail(position.clone())
            self.loaded_v_ring.producer_tail(position)

    def widen_values(self) -> None:
        source, target = rings.consumer_position(self.plan.stages), rings.producer_position(self.plan.stages)

        def widen(work: Work, block: Int32) -> None:
            self.loaded_v_ring.consumer_wait(source)
            self.v_ring.producer_acquire(target)
            widen_block(self.loaded_v, source.index, self.v, target.index, arch.thread_idx()[0] % WIDENING_THREADS)
            self.v_ring.producer_commit(target)
            arch.sync_warp()
            self.loaded_v_ring.consumer_release(source)
            source.advance()
            target.advance()

        self.each_block(widen)


def specialise(plan: Plan) -> object:
    return compile_call("attention", lambda resident_clusters, stream: Forward(plan, resident_clusters).launch(stream))
