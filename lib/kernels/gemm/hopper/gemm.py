"""The GEMM on Hopper: D = epilogue(A B'), where A is (M, K), B is (N, K), and D is (M, N).

The kernel is persistent and warp-specialised. A block computes one tile of D after another. Its first warpgroup, the
producer, loads k-tiles of A and B into a ring of stages in shared memory. Each other warpgroup, a consumer, multiplies
them by wgmma and writes D, while the producer is already loading the next tile.

    A, B -- loader --> ring of stages -- MMA loop --> accumulators -- reduction --> epilogue -- store --> D

What differs between types and shapes is in five parts. C chooses them, and every size, in a Plan (plan.py).

    schedulers/   which tiles, and which of their k-tiles, a block computes
    loaders/      how a k-tile gets into a stage
    loops/        how the stages are multiplied into the accumulators
    reductions/   how blocks that split a tile's k add up their accumulators
    stores/       how a finished tile gets through the epilogue to D"""

from __future__ import annotations

import dirk
from dirk import Int32, Int64, Uint64, cute, utils
from dirk.cute import Tensor, arch
from dirk.kernels import gemm
from dirk.pipeline import PipelineAsync

from ...common import rings
from ...common.calls import compile_call
from ...common.warpgroups import WARPGROUP_THREADS, WarpRoles, consumer_of
from ..problem import Problem
from . import parts
from .plan import Plan
from .schedulers import Work
from .tile import Tile


class Gemm:
    def __init__(self, problem: Problem, plan: Plan) -> None:
        """Runs on the host, where the parts make their tensor maps and count the tiles."""
        self.problem = problem
        self.plan = plan
        self.tile = Tile(plan, problem.is_gated)
        self.roles = WarpRoles(plan.consumers, plan.producer_registers, plan.consumer_registers)
        self.order = rings.PingPong() if plan.ping_pong else rings.Cooperative()

        # The loader says how A and B will lie in a stage, and the loop chooses its instruction to suit.
        loader_class = parts.loader_class(plan)
        self.loop = parts.loop_class(plan)(problem, plan, self.tile, loader_class.stage_operands)
        self.scheduler = parts.scheduler_class(plan)(problem, plan, self.tile)
        self.store = parts.store_class(plan)(problem, plan, self.tile)
        self.reduction = parts.reduction_class(plan)(
            problem, plan, self.tile, self.scheduler, self.store, self.loop.widened_dtype
        )
        self.loader = loader_class(problem, plan, self.loop.operands)
        self.check_plan()

    def check_plan(self) -> None:
        """The parts have checked that the plan's sizes divide each other. This checks what they need in all."""
        registers = self.loop.accumulator_registers
        assert registers < self.roles.consumer_registers, f"the accumulators alone take {registers} registers"
        needed = self.loader.shared_bytes + self.store.shared_bytes + self.reduction.shared_bytes
        planned = self.plan.buffer_bytes
        assert needed <= planned, f"the buffers take {needed} bytes of shared memory, but the plan has {planned}"

    def launch(self, resident_clusters: Int32, stream: Uint64) -> None:
        grid = self.scheduler.grid(resident_clusters)
        block = self.roles.block_threads
        self.gemm().launch(grid, block, self.plan.cluster, stream=stream, min_blocks_per_mp=1, use_pdl=True)
        self.reduction.launch_after(stream)

    @cute.kernel
    def gemm(self) -> None:
        # Once ptxas knows that a warp's lanes agree on this, what follows from it can stay in uniform registers.
        warp = arch.make_warp_uniform(arch.warp_idx())

        # The buffers that need the most alignment come first, so that no shared memory is lost to padding.
        smem = utils.SmemAllocator()
        stages = self.loader.allocate(smem)
        self.store.allocate(smem)
        self.reduction.allocate(smem)
        self.loop.allocate(smem, stages, warp)
        ring_barriers = rings.BARRIERS_PER_STAGE * self.plan.stages
        barriers = smem.allocate_array(Int64, ring_barriers + rings.ORDER_BARRIERS)

        # Making the ring waits for the whole cluster. After that, every mbarrier of every block is ready for use.
        self.order.initialise(barriers + ring_barriers, warp)
        ring = self.loader.make_ring(barriers, self.loop.count_releases())

        # The stream's next kernel may begin its own set-up now. This kernel has overlapped the previous one in the
        # same way, so each role must call griddepcontrol_wait before it first touches global memory.
        arch.griddepcontrol_launch_dependents()

        if self.roles.is_producer(warp):
            self.roles.become_producer()
            if self.loader.is_loading_warp(warp):
                self.produce(ring, stages)
            self.loop.assist(ring, stages, self.scheduler, warp)
            if self.store.source_ring and 1 <= warp <= self.plan.consumers:
                self.store.source_ring.produce(self.scheduler, self.order, warp - 1, self.store.subtile_order)
        else:
            self.roles.become_consumer()
            self.consume(ring, stages, self.tile.renumber(warp))

    def produce(self, ring: PipelineAsync, stages: list) -> None:
        """Loads every k-tile of every tile of this block, as far ahead of the consumers as the ring allows."""
        position = rings.producer_position(self.plan.stages)
        self.loader.start(ring, stages)
        for turn in self.scheduler.turns():
            if not self.scheduler.has_work(turn):
                break
            work = self.scheduler.work(turn)
            copies = self.loader.start_tile(work, position)
            for step in dirk.range(work.first_k_tile, work.end_k_tile, unroll=1):
                ring.producer_acquire(position)  # the consumers have finished with what this stage held
                self.loader.load(copies, work.k_tile_at(step), position)
                position.advance()
                self.loader.commit_landed(position)
        self.loader.finish(position)

    def consume(self, ring: PipelineAsync, stages: list, warp: Int32) -> None:
        """Computes and writes this consumer's share of the rows of each of its tiles."""
        consumer = consumer_of(warp)
        share = self.order.share_of(consumer)
        position = rings.consumer_position(self.plan.stages)
        accumulators = self.loop.start(ring, stages, share, warp)
        self.store.start(self.loop.mma, consumer, warp)
        self.order.start(consumer, position, self.scheduler.k_tiles)

        # The stream's previous kernel may still be writing what the epilogue reads, or reading what it writes.
        arch.griddepcontrol_wait()

        for turn in self.scheduler.turns(self.order.first_tile_of(consumer), self.order.tiles_in_flight):
            if not self.scheduler.has_work(turn):
                break
            work = self.scheduler.work(turn)
            product = self.problem.at(work.batch)

            # What the epilogue reads can travel to L2 while the main loop runs, so that it waits less.
            if self.plan.prefetches_sources:
                corner = self.tile.corner_of(work, share)
                product.epilogue.prefetch(corner, self.tile.share_shape, WARPGROUP_THREADS, self.store.staged)

            if self.problem.has_whole_operands:
                work.clear_edges(self.plan, ring, stages, position)

            # The main loop. While the tensor cores work, the threads are free to store the previous tile.
            self.order.begin_mmas()
            self.loop.multiply(accumulators, position, work.end_k_tile - work.first_k_tile, self.store.write_deferred)

            # In ping-pong, the other consumer starts before these MMAs have drained, so the tensor cores never idle.
            self.order.end_mmas(position, self.scheduler.k_tiles)
            self.loop.finish()

            # Some loops take shortcuts that hold only for finite numbers of ordinary size.
            if self.problem.takes_shortcuts(uses_tensor_cores=True):
                self.recompute_non_finite(accumulators, work, share)

            # A whole tile goes straight to the store. If blocks have split its k, they first add up their results.
            self.reduction.finish_tile(accumulators, product, work, share)

        # Shared memory must outlive the stores that read it.
        self.store.finish()

    def recompute_non_finite(self, accumulators: Tensor, work: Work, share: Int32) -> None:
        """It covers only this block's k-tiles, so it also serves where blocks split a tile's k."""
        first_mma_row = self.tile.first_mma_row(work, share)
        first_k = Int32(work.first_k_tile * self.tile.k)
        end_k = min(work.end_k_tile * self.tile.k, Int32(self.problem.shape_of(work.batch)[2]))

        def element_of(accumulator: Int32) -> tuple:
            return self.tile.element_of(accumulator, first_mma_row, work.column)

        gemm.recompute.replace_non_finite(self.problem, work.batch, [accumulators], element_of, (first_k, end_k))


def specialise(plan: Plan) -> object:
    def launch(resident_clusters: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form, plan.transposes)
        Gemm(problem, plan).launch(resident_clusters, stream)

    return compile_call("gemm", launch)
