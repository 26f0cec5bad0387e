"""Attention's forward pass on Hopper."""

from __future__ import annotations

import dirk
from dirk import Boolean, Float16, Int32, Int64, Uint64, cute, pipeline, utils
from dirk.cute import arch
from dirk.cute.nvgpu import warpgroup

from ...common import rings
from ...common.calls import compile_call
from ...common.warpgroups import WARPGROUP_THREADS, WARPGROUP_WARPS, WarpRoles, consumer_of, warp_in_warpgroup
from ...common.wgmma import MMA_M
from ..problem import Problem, Sequence
from ..softmax import QUAD
from .orders import order_class
from .plan import Plan
from .products import Products
from .store import store_tile
from .tiles import Stages, TileLoader
from .weights import Weigher, by_row, interleaved
from .widen import WIDENING_THREADS, widen_block
from .work import SLOTS, Work, WorkQueue, make_work

WARP_ROWS = 16
NARROW_STAGES = 2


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
            Consumer(self, warp).run()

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


class Turns:
    """The consumers issue their wgmmas in turn, so that each one's softmax runs under another's products."""

    def __init__(self, consumer: Int32, consumers: int, is_on: bool) -> None:
        self.is_on, self.consumer = is_on, consumer
        self.own = pipeline.NamedBarrier(1 + consumer, 2 * WARPGROUP_THREADS)
        self.next = pipeline.NamedBarrier(1 + (consumer + 1) % consumers, 2 * WARPGROUP_THREADS)
        if consumer == consumers - 1:
            self.end()

    def begin(self) -> None:
        if self.is_on:
            self.own.arrive_and_wait()

    def end(self) -> None:
        if self.is_on:
            self.next.arrive()

    def finish(self) -> None:
        """The last turn was passed on too."""
        if self.consumer == 0:
            self.begin()


class Consumer:
    """A warpgroup, which computes 64 queries of each tile."""

    def __init__(self, kernel: Forward, warp: Int32) -> None:
        plan, consumer = kernel.plan, consumer_of(warp)
        self.kernel, self.plan, self.warp = kernel, plan, warp_in_warpgroup(warp)
        self.row = consumer * MMA_M + self.warp * WARP_ROWS + arch.lane_idx() // QUAD
        self.products = Products(plan, kernel.q, kernel.k, kernel.v, consumer)
        self.turns = Turns(consumer, plan.consumers, plan.takes_turns)
        self.q_position = pipeline.PipelineState(plan.consumers, Int32(0), consumer, Int32(0))
        self.k_position = rings.consumer_position(plan.stages)
        self.v_position = rings.consumer_position(plan.stages)

    @cute.jit
    def run(self) -> None:
        queue, products, plan = self.kernel.queue, self.products, self.plan
        position = rings.consumer_position(SLOTS)
        arch.griddepcontrol_wait()
        work = queue.wait(position)
        if work.exists():
            self.take_queries()
            self.multiply(scores=True)
        while work.exists():
            weigher = Weigher(work, self.row, plan, self.kernel.v.dtype)
            last = work.end_block - 1
            if not plan.holds_q and last == work.first_block:
                self.release_queries()
            products.set_weights(weigher.weigh_first(weigher.logits(products.scores, last)))

            for done in dirk.range(last - work.first_block, unroll=1):
                block = last - 1 - done
                self.issue(True, done > 0)
                self.wait_for_scores(1)
                if not plan.holds_q and block == work.first_block:
                    self.release_queries()
                if not plan.overlaps:
                    self.wait_for_values()
                weights, needs_correction, corrections = weigher.weigh(weigher.logits(products.scores, block))
                if len(weights) == 2:
                    products.scores.store(cute.TensorSSA(interleaved(weights), products.scores.shape, dirk.Float32))
                if plan.overlaps:
                    self.kernel.v_ring.consumer_wait(self.v_position)
                    self.wait_for_values()
                products.set_weights(
                    weigher._packed(by_row(products.scores.load().values)) if len(weights) == 2 else weights
                )
                if needs_correction:
                    products.correct(corrections)

            accumulates, following = last > work.first_block, position.clone()
            following.advance()
            work = queue.wait(following)
            if work.exists():
                self.take_queries()
                self.multiply(True, accumulates)
            else:
                self.multiply(False, accumulates)
            store_tile(queue.read(position), weigher, products.out)
            queue.release(position)
        self.turns.finish()

    def take_queries(self) -> None:
        self.kernel.q_ring.consumer_wait(self.q_position)
        if self.plan.holds_q:
            self.products.read_q(self.warp)
            self.release_queries()

    def release_queries(self) -> None:
        self.kernel.q_ring.consumer_release(self.q_position)
        self.q_position.phase ^= 1

    def issue(self, scores: bool, accumulates: Boolean | None) -> None:
        if scores:
            self.kernel.k_ring.consumer_wait(self.k_position)
        if accumulates is not None:
            self.kernel.v_ring.consumer_wait(self.v_position)
        self.turns.begin()
        if scores:
            self.products.issue_scores(self.k_position.index)
        if accumulates is not None:
            self.products.issue_values(self.v_position.index, accumulates)
        self.turns.end()

    def wait_for_scores(self, later_groups: int) -> None:
        warpgroup.wait_group(later_groups)
        self.kernel.k_ring.consumer_release(self.k_position)
        self.k_position.advance()

    def wait_for_values(self) -> None:
        warpgroup.wait_group(0)
        self.kernel.v_ring.consumer_release(self.v_position)
        self.v_position.advance()

    def multiply(self, scores: bool, accumulates: Boolean | None = None) -> None:
        self.issue(scores, accumulates)
        if scores:
            self.wait_for_scores(int(accumulates is not None))
        if accumulates is not None:
            self.wait_for_values()


def specialise(plan: Plan) -> object:
    return compile_call("attention", lambda resident_clusters, stream: Forward(plan, resident_clusters).launch(stream))
