"""Takes a warpgroup's results from registers to global memory through shared memory, one subtile at a time.

Each consumer has two swizzled buffers or more. Its threads fill one, by stmatrix where the type allows, while the
others are still being written out."""

from __future__ import annotations

from dirk import Float16, Float32, Int32, TFloat32, cute, pipeline
from dirk.cute import Tensor, arch
from dirk.cute.nvgpu import cpasync
from dirk.utils import LayoutEnum
from dirk.utils import hopper_helpers as sm90

from .tma import MatrixBatch
from .warpgroups import WARPGROUP_THREADS, thread_in_warpgroup, warp_in_warpgroup


class SubtileBuffers:
    """One consumer's buffers. `subtile` is (rows, columns), and `order` is that of the matrix in memory."""

    def __init__(self, dtype: type, order: LayoutEnum, subtile: tuple, count: int) -> None:
        self.dtype = dtype
        self.order = order
        self.subtile = subtile
        self.layout = sm90.make_smem_layout_epi(dtype, order, subtile, count)
        self.bytes_per_consumer = cute.size_in_bytes(dtype, self.layout)

    def start(
        self,
        memory: cute.Pointer,
        mma: cute.TiledMma,
        consumer: Int32,
        warp: Int32,
        thread: object = thread_in_warpgroup,
    ) -> None:
        """`memory` holds the buffers of all the consumers, and is aligned to 1024 bytes. thread() gives the calling
        thread's number in its consumer."""
        start = cute.recast_ptr(memory + consumer * self.bytes_per_consumer, self.layout.inner, self.dtype)
        self.tensor = cute.make_tensor(start, self.layout.outer)
        # Whichever instruction stores this type, the threads hold their values as they do for stmatrix.
        atom = sm90.get_smem_store_op(self.order, self.dtype, Float32)
        stmatrix = sm90.get_smem_store_op(self.order, Float16, Float32)
        self.tiled_copy = cute.make_tiled_copy_S(atom, cute.make_tiled_copy_C_atom(stmatrix, mma))
        self.destinations = self.tiled_copy.get_slice(thread()).partition_D(self.tensor)
        self.barrier = pipeline.NamedBarrier(1 + consumer, WARPGROUP_THREADS)  # barrier 0 is the whole block's
        self.is_first_warp = warp_in_warpgroup(warp) == 0

    def make_fragment(self) -> Tensor:
        """Registers for a thread's values of one subtile."""
        return cute.make_rmem_tensor(self.destinations.shape[:3], self.dtype)

    def fill(self, index: Int32, fragment: Tensor) -> None:
        cute.copy(self.tiled_copy, fragment, self.destinations[None, None, None, index])

    def buffer(self, index: Int32) -> Tensor:
        return self.tensor[None, None, index]

    def sync(self) -> None:
        """Waits until every thread of the warpgroup has filled its share of the buffer."""
        self.barrier.arrive_and_wait()


class TmaDestination:
    """Writes a consumer's buffers to a batch of matrices by TMA, which clips them at the edges. Make it in the host
    function."""

    def __init__(self, buffers: SubtileBuffers, batch: MatrixBatch) -> None:
        self.buffers = buffers
        self.batch = batch
        map_dtype = Float32 if buffers.dtype is TFloat32 else None  # the values are rounded already
        self.atom, self.coordinates = cpasync.make_tiled_tma_atom(
            cpasync.CopyBulkTensorTileS2GOp(), batch.tensor, buffers.layout, buffers.subtile, 1, map_dtype
        )

    def wait_until_read(self) -> None:
        """The first warp, which issues the stores, waits until TMA has read their buffers."""
        if self.buffers.is_first_warp:
            arch.cp_async_bulk_wait_group(0, read=True)

    def sync(self, frees_others: bool) -> None:
        """The whole warpgroup calls this after filling a buffer. TMA may then read it."""
        arch.fence_view_async_shared()
        if frees_others:
            self.wait_until_read()
        self.buffers.sync()

    def issue(self, buffer: Tensor, where: tuple, batch_index: tuple) -> None:
        """The first warp calls this after `sync`. `where` counts subtiles."""
        matrix = self.batch.select(self.coordinates, batch_index)
        subtile = cute.local_tile(matrix, self.buffers.subtile, where)
        source, destination = cpasync.tma_partition(
            self.atom, 0, cute.make_layout(1), cute.group_modes(buffer, 0, 2), cute.group_modes(subtile, 0, 2)
        )
        cute.copy(self.atom, source, destination, tma_desc_ptr=self.batch.tensor_map(batch_index))
        arch.cp_async_bulk_commit_group()
