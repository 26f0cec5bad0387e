"""D = alpha * A * B + beta * C on Hopper, for 16-bit A and B. A is (M, K), B is (N, K), and D is (M, N).

A block stays resident and computes tile after tile. Its first warpgroup, the producer, fills a ring of shared-memory
stages with slices of A and B. Each other warpgroup, a consumer, multiplies 64 rows of every stage by wgmma and then
writes its part of D, while the producer is already loading the next tile.

The kernel is a loader, an MMA loop, a tile scheduler and a store. The loader and store here use TMA; those in
gemm_unaligned.py take what TMA cannot."""

from __future__ import annotations

import dirk
from dirk import Boolean, Float32, Int32, cute, pipeline, utils
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import cpasync, warpgroup
from dirk.pipeline import PipelineAsync, PipelineState, PipelineUserType
from dirk.utils import LayoutEnum
from dirk.utils import hopper_helpers as sm90
from dirk.utils.tile_scheduler import in_bands

from .edges import read_inside

WARPGROUP = 128  # threads
MMA_ROWS = 64
TILE_K = 64  # 128 bytes, one row of the widest swizzle
MOST_STAGES = 16


def threads(count: int) -> pipeline.CooperativeGroup:
    return pipeline.CooperativeGroup(pipeline.Agent.Thread, count)


def tile_of(stages: object) -> tuple:
    return cute.product_each(stages.shape[:2])


class TmaLoader:
    """One warp loads every stage. The blocks in a row of the cluster need the same slice of A, and those in a column
    the same slice of B, so each loads a part and multicasts it."""

    registers = 40

    def __init__(self, operands: tuple, layouts: list, cluster: tuple) -> None:
        self.cluster, self.maps, self.stage_bytes = cute.make_layout(cluster), [], 0
        for matrix, layout, sharers in zip(operands, layouts, cluster[::-1]):
            op = cpasync.CopyBulkTensorTileG2SMulticastOp() if sharers > 1 else cpasync.CopyBulkTensorTileG2SOp()
            self.maps.append(cpasync.make_tiled_tma_atom(op, matrix, layout, tile_of(layout), sharers))
            self.stage_bytes += cute.size(tile_of(layout)) * matrix.dtype.bytes

    def make_ring(self, barriers: cute.Pointer, stages: int, consumers: int) -> PipelineAsync:
        rows, columns = self.cluster.shape
        if arch.thread_idx()[0] == WARPGROUP:
            for atom, _ in self.maps:
                cpasync.prefetch_descriptor(atom)
        releases, blocks = threads(consumers * (rows + columns - 1)), cute.make_layout((1, rows, columns, 1))
        return pipeline.PipelineTmaAsync.create(stages, threads(1), releases, self.stage_bytes, barriers, blocks)

    def is_active(self, warp: Int32) -> Boolean:
        return warp == 0

    def releases(self, warp: Int32) -> Boolean:
        """One warp speaks for its warpgroup: when its wgmma has finished with a stage, all four have."""
        return warp % 4 == 0

    def start_tile(self, buffers: tuple, tile: tuple) -> list:
        place, copies = self.cluster.get_flat_coord(arch.block_idx_in_cluster()), []
        for (atom, matrix), buffer, index, along in zip(self.maps, buffers, tile, (1, 0)):
            slices = cute.local_tile(matrix, tile_of(buffer), (index, None))
            sharers = cute.make_layout(self.cluster.shape[along])
            to, source = cpasync.tma_partition(
                atom, place[along], sharers, *[cute.group_modes(x, 0, 2) for x in (buffer, slices)]
            )
            copies.append((atom, source, to, cute.make_layout_image_mask(self.cluster, place, along)))
        return copies

    def load(self, copies: list, step: Int32, stage: Int32, barrier: cute.Pointer) -> None:
        for atom, source, to, mask in copies:
            cute.copy(atom, source[None, step], to[None, stage], tma_bar_ptr=barrier, mcast_mask=mask)


class StagedStore:
    """A consumer writes its rows piece by piece, from registers to a swizzled buffer, which a subclass's `drain` moves
    to D. It fills one of two buffers while the other drains."""

    def __init__(self, d: Tensor, tile_columns: int) -> None:
        widths = [size // d.dtype.bytes for size in (128, 64, 32)]
        self.d, self.piece = d, (MMA_ROWS, max([width for width in widths if tile_columns % width == 0]))
        self.order = LayoutEnum.from_tensor(d)
        self.layout = sm90.make_smem_layout_epi(d.dtype, self.order, self.piece, 2)
        self.bytes_per_consumer = cute.size_in_bytes(d.dtype, self.layout)

    def start(self, memory: cute.Pointer, mma: cute.TiledMma, consumer: Int32, warp: Int32) -> None:
        pointer = cute.recast_ptr(memory + consumer * self.bytes_per_consumer, self.layout.inner, self.d.dtype)
        self.buffers, self.buffer = cute.make_tensor(pointer, self.layout.outer), 0
        atom, stmatrix = [sm90.get_smem_store_op(self.order, dtype, Float32) for dtype in (self.d.dtype, dirk.Float16)]
        self.fill = cute.make_tiled_copy_S(atom, cute.make_tiled_copy_C_atom(stmatrix, mma))
        self.slots = self.fill.get_slice(arch.thread_idx()[0] % WARPGROUP).partition_D(self.buffers)
        self.barrier, self.leads = pipeline.NamedBarrier(1 + consumer, WARPGROUP), warp % 4 == 0

    def store(self, values: cute.TensorSSA, where: tuple) -> None:
        """`where` counts in pieces of D."""
        slots = self.slots[None, None, None, self.buffer]
        fragment = cute.make_rmem_tensor(slots.shape, self.d.dtype)
        fragment.store(values.to(self.d.dtype))
        cute.copy(self.fill, fragment, slots)
        self.drain(self.buffers[None, None, self.buffer], where)
        self.buffer ^= 1

    def finish(self) -> None:
        pass


class TmaStore(StagedStore):
    """The last stores of a tile overlap the next tile's MMAs."""

    def __init__(self, d: Tensor, tile_columns: int) -> None:
        super().__init__(d, tile_columns)
        self.atom, self.map = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileS2GOp(), d, self.layout, self.piece)

    def drain(self, buffer: Tensor, where: tuple) -> None:
        arch.fence_view_async_shared()
        self.finish()  # before the barrier, so that after it the other buffer is free
        self.barrier.arrive_and_wait()
        if self.leads:
            whole = [cute.group_modes(x, 0, 2) for x in (buffer, cute.local_tile(self.map, self.piece, where))]
            cute.copy(self.atom, *cpasync.tma_partition(self.atom, 0, cute.make_layout(1), *whole))
            arch.cp_async_bulk_commit_group()

    def finish(self) -> None:
        if self.leads:
            arch.cp_async_bulk_wait_group(0, read=True)


class Scheduler:
    """Deals work out to resident clusters. Tiles are numbered down bands of a few rows, so that those in flight
    together form a near square and share their slices of A and B in L2.

    With several splits, a turn covers only part of K, and the splits' partial sums go one below the other in D."""

    BAND_ROWS = 2048  # of D

    def __init__(self, shape: tuple, tile: tuple, cluster: tuple, splits: Int32, resident_clusters: Int32) -> None:
        self.cluster, self.splits, self.band = cluster, splits, self.BAND_ROWS // (tile[0] * cluster[0])
        self.rows, self.columns, steps = cute.ceil_div(shape, (tile[0] * cluster[0], tile[1] * cluster[1], TILE_K))
        self.steps = max(steps, 1)  # with k = 0, one step of zeros clears the accumulators
        self.steps_per_split, self.count = cute.ceil_div(self.steps, splits), self.rows * self.columns * splits
        self.is_split = not isinstance(splits, int) or splits > 1
        self.grid = (cluster[0] * min(self.count, resident_clusters), cluster[1], 1)

    def turns(self) -> object:
        first, step = arch.block_idx()[0] // self.cluster[0], arch.grid_dim()[0] // self.cluster[0]
        return dirk.range(first, self.count, step, unroll=1)

    def work(self, turn: Int32) -> tuple:
        """The block's tile of A and B, its tile of D, and its first and last + 1 steps along K."""
        number, split = cute.idx2crd(turn, (self.rows * self.columns, self.splits)) if self.is_split else (turn, 0)
        row, column = in_bands(number, self.columns, self.rows, self.band)
        x, y, _ = arch.block_idx()
        row, column = row * self.cluster[0] + x % self.cluster[0], column * self.cluster[1] + y
        first = split * self.steps_per_split
        return (
            (row, column),
            (row + split * self.rows * self.cluster[0], column),
            first,
            min(first + self.steps_per_split, self.steps),
        )


class Epilogue:
    """alpha * accumulators + beta * c. Without c, beta is ignored."""

    def __init__(self, alpha: Float32 = 1.0, beta: Float32 = 0.0, c: Tensor | None = None) -> None:
        self.alpha, self.beta, self.c = alpha, beta, c

    def __call__(self, sums: cute.TensorSSA, mine: object) -> cute.TensorSSA:
        """mine(matrix) gives the elements of a matrix like D that the sums stand for."""
        values = sums * self.alpha
        return values if self.c is None else values + read_inside(self.c, mine).to(Float32) * self.beta


class Gemm:
    def __init__(
        self, tile: tuple = (128, 256), cluster: tuple = (2, 1), loader: type = TmaLoader, store: type = TmaStore
    ) -> None:
        self.tile, self.cluster, self.make_loader, self.make_store = (*tile, TILE_K), cluster, loader, store
        self.consumers = tile[0] // MMA_ROWS

    @cute.jit
    def __call__(
        self,
        a: Tensor,
        b: Tensor,
        d: Tensor,
        epilogue: Epilogue,
        resident_clusters: Int32,
        splits: int = 1,
        stream: object = None,
    ) -> None:
        """resident_clusters is how many clusters the GPU holds at once. No split may be left without a step."""
        order_a, order_b, self.dtype = LayoutEnum.from_tensor(a), LayoutEnum.from_tensor(b), a.dtype
        majors, self.part = (order_a.mma_major_mode(), order_b.mma_major_mode()), (MMA_ROWS, self.tile[1])
        self.mma = sm90.make_trivial_tiled_mma(a.dtype, b.dtype, *majors, Float32, (1, 1, 1), self.part)
        self.epilogue, self.store = epilogue, self.make_store(d, self.tile[1])

        # A stage needs two barriers besides its slices.
        room = utils.get_smem_capacity_in_bytes() - self.consumers * self.store.bytes_per_consumer
        self.stages = min(room // ((self.tile[0] + self.tile[1]) * TILE_K * a.dtype.bytes + 16), MOST_STAGES)
        self.layout_a = sm90.make_smem_layout_a(order_a, self.tile, a.dtype, self.stages)
        self.layout_b = sm90.make_smem_layout_b(order_b, self.tile, b.dtype, self.stages)
        self.loader = self.make_loader((a, b), (self.layout_a, self.layout_b), self.cluster)
        self.scheduler = Scheduler((a.shape[0], *b.shape), self.tile, self.cluster, splits, resident_clusters)

        grid, block = self.scheduler.grid, WARPGROUP * (1 + self.consumers)
        self.gemm().launch(grid, block, self.cluster, stream=stream, min_blocks_per_mp=1, use_pdl=True)

    @cute.kernel
    def gemm(self) -> None:
        smem = utils.SmemAllocator()
        stages_a = smem.allocate_tensor(self.dtype, self.layout_a.outer, 1024, self.layout_a.inner)
        stages_b = smem.allocate_tensor(self.dtype, self.layout_b.outer, 1024, self.layout_b.inner)
        store_buffers = smem.allocate(self.consumers * self.store.bytes_per_consumer, 1024)
        barriers = smem.allocate_array(dirk.Int64, 2 * self.stages)
        warp = arch.make_warp_uniform(arch.warp_idx())
        ring = self.loader.make_ring(barriers, self.stages, self.consumers)

        # So far this overlapped the stream's previous kernel, and the next one may now start to do the same.
        arch.griddepcontrol_launch_dependents()
        arch.griddepcontrol_wait()

        if warp < 4:
            if self.consumers > 1:
                arch.setmaxregister_decrease(self.loader.registers)
            if self.loader.is_active(warp):
                self.produce(ring, (stages_a, stages_b))
        else:
            if self.consumers > 1:  # the three warpgroups start with 168 registers each
                arch.setmaxregister_increase((3 * 168 - self.loader.registers) // 2 // 8 * 8)
            self.consume(ring, stages_a, stages_b, store_buffers, warp)

    def produce(self, ring: PipelineAsync, buffers: tuple) -> None:
        position = pipeline.make_pipeline_state(PipelineUserType.Producer, self.stages)
        for turn in self.scheduler.turns():
            tile, _, first, end = self.scheduler.work(turn)
            copies = self.loader.start_tile(buffers, tile)
            for step in dirk.range(first, end, unroll=1):
                ring.producer_acquire(position)
                self.loader.load(copies, step, position.index, ring.producer_get_barrier(position))
                ring.producer_commit(position)
                position.advance()
        ring.producer_tail(position)

    def consume(
        self, ring: PipelineAsync, stages_a: Tensor, stages_b: Tensor, buffers: cute.Pointer, warp: Int32
    ) -> None:
        consumer, mma = warp // 4 - 1, self.mma
        self.store.start(buffers, mma, consumer, warp)
        self.thread, self.releases = mma.get_slice(arch.thread_idx()[0] % WARPGROUP), self.loader.releases(warp)
        self.a = mma.make_fragment_A(
            self.thread.partition_A(cute.local_tile(stages_a, (MMA_ROWS, TILE_K), (consumer, 0)))
        )
        self.b = mma.make_fragment_B(self.thread.partition_B(stages_b))
        accumulators = mma.make_fragment_C(mma.partition_shape_C(self.part))
        position = pipeline.make_pipeline_state(PipelineUserType.Consumer, self.stages)
        for turn in self.scheduler.turns():
            _, (row, column), first, end = self.scheduler.work(turn)
            where = (row * self.consumers + consumer, column)
            self.multiply(accumulators, ring, position, end - first)
            for number in range(self.tile[1] // self.store.piece[1]):
                self.write(accumulators, where, number)
        self.store.finish()

    def multiply(self, accumulators: Tensor, ring: PipelineAsync, position: PipelineState, steps: Int32) -> None:
        """One step's MMAs stay in flight while the next are issued, so a stage is released one step late."""
        previous = position.clone()
        for step in dirk.range(steps, unroll=1):
            ring.consumer_wait(position)
            warpgroup.fence()
            for k in range(cute.size(self.a, 2)):
                self.mma.set(warpgroup.Field.ACCUMULATE, k > 0 or step > 0)
                at = (None, None, k, position.index)
                cute.gemm(self.mma, accumulators, self.a[at], self.b[at], accumulators)
            warpgroup.commit_group()
            warpgroup.wait_group(1)
            if self.releases & (step > 0):
                ring.consumer_release(previous)
            previous = position.clone()
            position.advance()
        warpgroup.wait_group(0)
        if self.releases:
            ring.consumer_release(previous)

    def write(self, accumulators: Tensor, where: tuple, number: int) -> None:
        """One piece of the consumer's part of a tile. A thread's values run through the part from left to right, so a
        piece is one run of them."""
        count = self.tile[1] // self.store.piece[1]

        def piece(partition: Tensor) -> Tensor:
            return cute.composition(partition, cute.make_layout((cute.size(partition) // count, count)))[None, number]

        def mine(matrix: Tensor) -> Tensor:
            return piece(self.thread.partition_C(cute.local_tile(matrix, self.part, where)))

        self.store.store(self.epilogue(piece(accumulators).load(), mine), (where[0], where[1] * count + number))
