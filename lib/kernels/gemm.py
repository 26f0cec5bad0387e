"""D = alpha * A * B + beta * C on Hopper, for 16-bit A and B. A is (M, K), B is (N, K), and D is row-major.

A block stays resident and computes tile after tile. Its first warpgroup, the producer, fills a ring of shared-memory
stages with slices of A and B. Each other warpgroup, a consumer, multiplies 64 rows of every stage by wgmma and then
writes its part of D, while the producer is already loading the next tile.

The kernel is a loader, an MMA loop, a tile scheduler and a store. The loader and store here use TMA; those in
gemm_unaligned.py take what TMA cannot."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, cute, pipeline, utils
from dirk.cute import arch
from dirk.cute.nvgpu import cpasync, warpgroup
from dirk.utils import hopper_helpers as sm90
from dirk.utils.tile_scheduler import in_bands

WARPGROUP = 128  # threads
MMA_ROWS = 64
TILE_K = 64  # 128 bytes, one row of the widest swizzle
BARRIER_BYTES = 128


def threads(count: int) -> pipeline.CooperativeGroup:
    return pipeline.CooperativeGroup(pipeline.Agent.Thread, count)


def make_tma_atom(op: object, matrix: cute.Tensor, stages: cute.ComposedLayout, sharers: int = 1) -> tuple:
    stage = cute.slice_(stages, (None, None, 0))
    return cpasync.make_tiled_tma_atom(op, matrix, stage, cute.product_each(stage.shape), num_multicast=sharers)


class TmaLoader:
    """One warp loads every stage. The blocks in a row of the cluster need the same slice of A, and those in a column
    the same slice of B, so each loads a part and multicasts it."""

    registers = 40

    def __init__(self, operands: tuple, layouts: tuple, cluster: tuple) -> None:
        self.cluster = cute.make_layout(cluster)
        self.stage_bytes = sum(
            [cute.size_in_bytes(x.dtype, cute.slice_(s, (None, None, 0))) for x, s in zip(operands, layouts)]
        )
        self.maps = []
        for matrix, layout, sharers in zip(operands, layouts, cluster[::-1]):
            op = cpasync.CopyBulkTensorTileG2SMulticastOp() if sharers > 1 else cpasync.CopyBulkTensorTileG2SOp()
            self.maps.append(make_tma_atom(op, matrix, layout, sharers))

    def make_pipeline(self, barriers: cute.Pointer, stages: int, consumers: int) -> pipeline.PipelineAsync:
        rows, columns = self.cluster.shape
        if arch.thread_idx()[0] == 0:
            for atom, _ in self.maps:
                cpasync.prefetch_descriptor(atom)
        releases = consumers * (rows + columns - 1)
        return pipeline.PipelineTmaAsync.create(
            stages, threads(1), threads(releases), self.stage_bytes, barriers, cute.make_layout((1, rows, columns, 1))
        )

    def is_active(self, warp: Int32) -> dirk.Boolean:
        return warp == 0

    def releases(self, warp: Int32) -> dirk.Boolean:
        """One warp speaks for its warpgroup: when its wgmma has finished with a stage, all four have."""
        return warp % 4 == 0

    def start_tile(self, buffers: tuple, tile: tuple) -> list:
        place = self.cluster.get_flat_coord(arch.block_idx_in_cluster())
        copies = []
        for (atom, matrix), buffer, index, along in zip(self.maps, buffers, tile, (1, 0)):
            slices = cute.local_tile(matrix, cute.product_each(buffer.shape[:2]), (index, None))
            sharers = cute.make_layout(self.cluster.shape[along])
            to, source = cpasync.tma_partition(
                atom, place[along], sharers, cute.group_modes(buffer, 0, 2), cute.group_modes(slices, 0, 2)
            )
            copies.append((atom, source, to, cute.make_layout_image_mask(self.cluster, place, along)))
        return copies

    def load(self, copies: list, step: Int32, stage: Int32, barrier: cute.Pointer) -> None:
        for atom, source, to, mask in copies:
            cute.copy(atom, source[None, step], to[None, stage], tma_bar_ptr=barrier, mcast_mask=mask)


class TmaStore:
    """A consumer writes its rows piece by piece: registers to a swizzled buffer, and TMA from there. With two buffers
    it fills one while the other drains, and the last stores overlap the next tile's MMAs."""

    BUFFERS = 2

    def __init__(self, d: cute.Tensor) -> None:
        self.dtype, self.piece = d.dtype, (MMA_ROWS, 128 * 8 // d.dtype.width)
        self.layout = sm90.make_smem_layout_epi(d.dtype, utils.LayoutEnum.ROW_MAJOR, self.piece, self.BUFFERS)
        self.atom, self.d = make_tma_atom(cpasync.CopyBulkTensorTileS2GOp(), d, self.layout)
        self.bytes_per_consumer = cute.size_in_bytes(d.dtype, self.layout)

    def start(self, memory: cute.Pointer, mma: cute.TiledMma, consumer: Int32, warp: Int32) -> None:
        pointer = cute.recast_ptr(memory, self.layout.inner, self.dtype)
        self.buffers = cute.make_tensor(pointer + consumer * cute.cosize(self.layout), self.layout.outer)
        self.fill = cute.make_tiled_copy_C_atom(
            sm90.sm90_get_smem_store_op(utils.LayoutEnum.ROW_MAJOR, self.dtype, Float32), mma
        )
        self.slots = self.fill.get_slice(arch.thread_idx()[0] % WARPGROUP).partition_D(self.buffers)
        self.barrier = pipeline.NamedBarrier(1 + consumer, WARPGROUP)
        self.stores = pipeline.PipelineTmaStore.create(self.BUFFERS)
        self.issues = warp % 4 == 0

    def store(self, values: cute.TensorSSA, where: tuple, number: int) -> None:
        """Writes the piece at `where` among D's pieces, which is the `number`th of its tile."""
        buffer = number % self.BUFFERS
        slots = self.slots[None, None, None, buffer]
        fragment = cute.make_rmem_tensor(slots.shape, self.dtype)
        fragment.store(values.to(self.dtype))
        if self.issues:
            self.stores.producer_acquire()
        self.barrier.arrive_and_wait()
        cute.copy(self.fill, fragment, slots)
        arch.fence_view_async_shared()
        self.barrier.arrive_and_wait()
        if self.issues:
            piece = cute.group_modes(cute.local_tile(self.d, self.piece, where), 0, 2)
            source, to = cpasync.tma_partition(
                self.atom, 0, cute.make_layout(1), cute.group_modes(self.buffers, 0, 2), piece
            )
            cute.copy(self.atom, source[None, buffer], to[(None,)])
            self.stores.producer_commit()

    def finish(self) -> None:
        if self.issues:
            self.stores.producer_tail()


class BandScheduler:
    """Deals the tiles of D out to resident clusters. Tiles are numbered down bands of a few rows, so that those in
    flight together form a near square and share their slices of A and B in L2."""

    BAND_ROWS = 2048  # of D

    def __init__(self, shape: tuple, tile: tuple, cluster: tuple, resident_clusters: Int32) -> None:
        self.cluster, self.band = cluster, self.BAND_ROWS // (tile[0] * cluster[0])
        self.rows, self.columns = cute.ceil_div(shape, (tile[0] * cluster[0], tile[1] * cluster[1]))
        self.count = self.rows * self.columns
        self.grid = (cluster[0] * min(self.count, resident_clusters), cluster[1], 1)

    def turns(self) -> object:
        first, step = arch.block_idx()[0] // self.cluster[0], arch.grid_dim()[0] // self.cluster[0]
        return dirk.range(first, self.count, step, unroll=1)

    def tile(self, turn: Int32) -> tuple:
        row, column = in_bands(turn, self.columns, self.rows, self.band)
        x, y, _ = arch.block_idx()
        return row * self.cluster[0] + x % self.cluster[0], column * self.cluster[1] + y


class Gemm:
    def __init__(
        self, tile: tuple = (128, 256), cluster: tuple = (2, 1), loader: type = TmaLoader, store: type = TmaStore
    ) -> None:
        self.tile, self.cluster, self.make_loader, self.make_store = (*tile, TILE_K), cluster, loader, store
        self.consumers = tile[0] // MMA_ROWS

    @cute.jit
    def __call__(
        self,
        a: cute.Tensor,
        b: cute.Tensor,
        c: cute.Tensor | None,
        d: cute.Tensor,
        alpha: Float32,
        beta: Float32,
        resident_clusters: Int32,
        stream: object = None,
    ) -> None:
        """Without c, beta is ignored. resident_clusters is how many clusters the GPU holds at once."""
        order_a, order_b = utils.LayoutEnum.from_tensor(a), utils.LayoutEnum.from_tensor(b)
        mma = sm90.make_trivial_tiled_mma(
            a.dtype,
            b.dtype,
            order_a.mma_major_mode(),
            order_b.mma_major_mode(),
            Float32,
            (1, 1, 1),
            (MMA_ROWS, self.tile[1]),
        )
        store = self.make_store(d)

        stage_bytes = (self.tile[0] + self.tile[1]) * TILE_K * a.dtype.width // 8
        stages = min(
            (utils.get_smem_capacity_in_bytes() - BARRIER_BYTES - self.consumers * store.bytes_per_consumer)
            // stage_bytes,
            BARRIER_BYTES // 16,
        )
        layouts = (
            sm90.make_smem_layout_a(order_a, self.tile, a.dtype, stages),
            sm90.make_smem_layout_b(order_b, self.tile, b.dtype, stages),
        )
        loader = self.make_loader((a, b), layouts, self.cluster)

        scheduler = BandScheduler(d.shape, self.tile, self.cluster, resident_clusters)
        steps = max(cute.ceil_div(a.shape[1], TILE_K), 1)  # with k = 0, one step of zeros clears the accumulators
        self.gemm(loader, layouts, mma, scheduler, steps, store, c, alpha, beta).launch(
            grid=scheduler.grid,
            block=WARPGROUP * (1 + self.consumers),
            cluster=self.cluster,
            stream=stream,
            min_blocks_per_mp=1,
            use_pdl=True,
        )

    @cute.kernel
    def gemm(
        self,
        loader: TmaLoader,
        layouts: tuple,
        mma: cute.TiledMma,
        scheduler: BandScheduler,
        steps: Int32,
        store: TmaStore,
        c: cute.Tensor | None,
        alpha: Float32,
        beta: Float32,
    ) -> None:
        smem, stages = utils.SmemAllocator(), cute.size(layouts[0], 2)
        stages_a = smem.allocate_tensor(mma.op.a_dtype, layouts[0].outer, 1024, layouts[0].inner)
        stages_b = smem.allocate_tensor(mma.op.b_dtype, layouts[1].outer, 1024, layouts[1].inner)
        store_buffers = smem.allocate(self.consumers * store.bytes_per_consumer, 1024)
        barriers = smem.allocate_array(dirk.Int64, 2 * stages)
        ring = loader.make_pipeline(barriers, stages, self.consumers)

        # So far this overlapped the stream's previous kernel, and the next one may now start to do the same.
        arch.griddepcontrol_launch_dependents()
        arch.griddepcontrol_wait()

        warp = arch.make_warp_uniform(arch.warp_idx())
        if warp < 4:
            arch.setmaxregister_decrease(loader.registers)
            if loader.is_active(warp):
                self.produce(loader, ring, (stages_a, stages_b), scheduler, steps)
        else:
            arch.setmaxregister_increase(min((504 - loader.registers) // self.consumers // 8 * 8, 240))
            consumer = warp // 4 - 1
            store.start(store_buffers, mma, consumer, warp)
            thread = mma.get_slice(arch.thread_idx()[0] % WARPGROUP)
            a = mma.make_fragment_A(thread.partition_A(cute.local_tile(stages_a, (MMA_ROWS, TILE_K), (consumer, 0))))
            b = mma.make_fragment_B(thread.partition_B(stages_b))
            accumulators = mma.make_fragment_C(mma.partition_shape_C((MMA_ROWS, self.tile[1])))
            position = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, stages)
            for turn in scheduler.turns():
                row, column = scheduler.tile(turn)
                self.multiply(mma, accumulators, a, b, ring, position, steps, loader.releases(warp))
                self.write(accumulators, thread, store, c, alpha, beta, (row * self.consumers + consumer, column))
            store.finish()

    def produce(
        self, loader: TmaLoader, ring: pipeline.PipelineAsync, buffers: tuple, scheduler: BandScheduler, steps: Int32
    ) -> None:
        position = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, ring.num_stages)
        for turn in scheduler.turns():
            copies = loader.start_tile(buffers, scheduler.tile(turn))
            for step in dirk.range(steps, unroll=1):
                ring.producer_acquire(position)
                loader.load(copies, step, position.index, ring.producer_get_barrier(position))
                ring.producer_commit(position)
                position.advance()
        ring.producer_tail(position)

    def multiply(
        self,
        mma: cute.TiledMma,
        accumulators: cute.Tensor,
        a: cute.Tensor,
        b: cute.Tensor,
        ring: pipeline.PipelineAsync,
        position: pipeline.PipelineState,
        steps: Int32,
        releases: dirk.Boolean,
    ) -> None:
        """One step's MMAs stay in flight while the next are issued, so a stage is released one step late."""
        previous = position.clone()
        for step in dirk.range(steps, unroll=1):
            ring.consumer_wait(position)
            warpgroup.fence()
            for k in range(cute.size(a, 2)):
                mma.set(warpgroup.Field.ACCUMULATE, k > 0 or step > 0)
                cute.gemm(
                    mma, accumulators, a[None, None, k, position.index], b[None, None, k, position.index], accumulators
                )
            warpgroup.commit_group()
            warpgroup.wait_group(1)
            if releases & (step > 0):
                ring.consumer_release(previous)
            previous = position.clone()
            position.advance()
        warpgroup.wait_group(0)
        if releases:
            ring.consumer_release(previous)

    def write(
        self,
        accumulators: cute.Tensor,
        thread: cute.ThrMma,
        store: TmaStore,
        c: cute.Tensor | None,
        alpha: Float32,
        beta: Float32,
        where: tuple,
    ) -> None:
        """`where` counts in parts of 64 rows by a tile's columns. A thread's values run through such a part from left
        to right, so each piece of it is one run of them."""
        part, count = (MMA_ROWS, self.tile[1]), self.tile[1] // store.piece[1]

        def pieces(partition: cute.Tensor) -> cute.Tensor:
            return cute.composition(partition, cute.make_layout((cute.size(partition) // count, count)))

        def mine(matrix: cute.Tensor) -> cute.Tensor:
            return pieces(thread.partition_C(cute.local_tile(matrix, part, where)))

        for number in range(count):
            values = pieces(accumulators)[None, number].load() * alpha
            if c is not None:
                values += (
                    read_inside(
                        mine(c)[None, number], mine(cute.make_identity_tensor(c.shape))[None, number], c.shape
                    ).to(Float32)
                    * beta
                )
            store.store(values, (where[0], where[1] * count + number), number)


def inside(coordinates: cute.Tensor, shape: tuple) -> cute.Tensor:
    flags = cute.make_rmem_tensor(coordinates.shape, dirk.Boolean)
    flags.store(
        cute.TensorSSA([cute.elem_less(x, shape) for x in coordinates.load().values], flags.shape, dirk.Boolean)
    )
    return flags


def read_inside(source: cute.Tensor, coordinates: cute.Tensor, shape: tuple) -> cute.TensorSSA:
    """The elements whose coordinates lie inside the matrix, and zeros for the rest."""
    fragment = cute.make_rmem_tensor(source.shape, source.dtype)
    fragment.fill(0)
    cute.copy(
        cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), source.dtype),
        source,
        fragment,
        pred=inside(coordinates, shape),
    )
    return fragment.load()
