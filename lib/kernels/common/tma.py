"""Loads tiles of a batch of matrices into shared-memory stages by TMA.

The blocks in a row of a cluster need the same tile of A, and those in a column the same tile of B. So each block loads
a slice of the tile, and multicasts it to the others."""

from __future__ import annotations

from dirk import Int32, Int64, cute, utils
from dirk.cute import Tensor
from dirk.cute.nvgpu import cpasync
from dirk.utils import hopper_helpers as sm90

EVICT_FIRST = 0x12F0000000000000  # the L2 policy for data that is read once, as createpolicy encodes it
STRIDE_UNIT = 16  # bytes, which must divide every stride of a tensor map


class MatrixBatch:
    """A batch of matrices as one tensor, which is how a tensor map describes it: (row, column, *levels of the batch).

    A level whose stride is 0 repeats one matrix. It gets the extent 1, and any stride that a tensor map allows."""

    def __init__(self, first: Tensor, extents: tuple, strides: list) -> None:
        self.strides = strides
        self.tensor = first
        for extent, stride in zip(extents, strides):
            level = cute.make_layout(extent if stride != 0 else 1, stride if stride != 0 else STRIDE_UNIT)
            self.tensor = cute.make_tensor(first.iterator, cute.append(self.tensor.layout, level))

    def select(self, tensor: Tensor, batch_index: tuple) -> Tensor:
        """One matrix of a tensor that is shaped like the batch."""
        levels = [i if stride != 0 else 0 for i, stride in zip(batch_index, self.strides)]
        return tensor[(None, None, *levels)]

    def tensor_map(self, batch_index: tuple) -> cute.Pointer | None:
        """The matrix's own tensor map in global memory, if it has one."""
        return None

    def acquire(self, batch_index: tuple) -> None:
        """A warp calls this before it first uses that map."""


class RangedMatrix(MatrixBatch):
    """Stands for a MatrixBatch whose matrices are ranges of the lines of one matrix, which only the device knows.

    TMA clips a box only at the extents of its tensor map. So the map has a fixed extent of LINES lines, and a range is
    addressed as the last lines of that. Two further modes put it in its place: one steps on to the range's end, and the
    other steps LINES lines back. A stride cannot be negative, so that one goes forwards until the address wraps."""

    LINES = 2**30
    WRAPPING_STRIDE = 2**36  # bytes, of which LINES make a multiple of 2^64

    def __init__(self, whole: Tensor, mode: int) -> None:
        self.mode = mode
        ld = Int64(whole.stride[mode])
        shape = [self.LINES if i == mode else whole.shape[i] for i in range(2)] + [self.LINES + 1] * 2
        strides = (*whole.stride, self.WRAPPING_STRIDE * 8 // whole.dtype.width - ld, ld)
        self.tensor = cute.make_tensor(whole.iterator, cute.make_layout(tuple(shape), strides))

    def select(self, tensor: Tensor, batch_index: object) -> Tensor:
        """`batch_index` has the `first` line and the `size` of a range."""
        matrix = tensor[None, None, self.LINES, batch_index.first + batch_index.size]
        skipped = self.LINES - batch_index.size
        return cute.domain_offset((0, skipped) if self.mode else (skipped, 0), matrix)


class StagedOperand:
    """An operand's buffer in every stage, which holds a `tile` of (rows, k), swizzled for wgmma.

    `sources` are MatrixBatches, each of which fills an equal section of the rows. Usually there is one. `side` is 0 if
    the rows lie along the cluster's m, as A's do, and 1 if along its n. With a `dtype`, both TMA and the buffer treat
    the elements as that type."""

    def __init__(self, sources: list, tile: tuple, side: int, dtype: type | None = None) -> None:
        self.sources = sources
        self.tile = tile
        self.side = side
        self.dtype = dtype or sources[0].tensor.dtype
        self.order = utils.LayoutEnum.from_tensor(sources[0].tensor)
        self.section = (tile[0] // len(sources), tile[1])
        self.stage_bytes = cute.size(tile) * self.dtype.bytes

    def copy_for(self, k_tile: Int32) -> Int32:
        """Which of the tiles along its sources' k a k-tile needs."""
        return k_tile

    def layout(self, tile: tuple, stages: int) -> cute.ComposedLayout:
        return sm90.make_smem_layout_a(self.order, (tile[0], None, tile[1]), self.dtype, stages)

    def allocate(self, smem: utils.SmemAllocator, stages: int) -> Tensor:
        """The buffers, as (row, k, stage)."""
        layout = self.layout(self.tile, stages)
        swizzle_period = 8 * 16 << layout.inner.num_bits  # bytes
        buffers = smem.allocate_tensor(self.dtype, layout.outer, swizzle_period, layout.inner)
        return buffers


class TmaSource:
    """The tensor map of one of an operand's sources. Make it in the host function."""

    def __init__(self, operand: StagedOperand, section: int, cluster: cute.Layout, cache_policy: int | None) -> None:
        self.operand = operand
        self.section = section
        self.cluster = cluster
        self.cache_policy = cache_policy
        self.batch = operand.sources[section]
        self.multicast_mode = 1 - operand.side
        self.multicast = cluster.shape[self.multicast_mode]
        op = cpasync.CopyBulkTensorTileG2SMulticastOp() if self.multicast > 1 else cpasync.CopyBulkTensorTileG2SOp()
        layout = operand.layout(operand.section, 1)
        self.atom, self.coordinates = cpasync.make_tiled_tma_atom(
            op, self.batch.tensor, layout, operand.section, self.multicast, operand.dtype
        )

    def prefetch_descriptor(self) -> None:
        cpasync.prefetch_descriptor(self.atom)

    def copies_for(self, buffers: Tensor, row_tile: Int32, batch_index: tuple, block: tuple) -> TmaCopies:
        """The copies of one row of tiles into the operand's `buffers`, for the block at `block` in its cluster."""
        matrix = self.batch.select(self.coordinates, batch_index)
        k_tiles = cute.local_tile(matrix, self.operand.section, (row_tile, None))
        stages = cute.local_tile(buffers, self.operand.section, (self.section, 0))
        destination, source = cpasync.tma_partition(
            self.atom,
            block[self.multicast_mode],
            cute.make_layout(self.multicast),
            cute.group_modes(stages, 0, 2),
            cute.group_modes(k_tiles, 0, 2),
        )
        receivers = cute.make_layout_image_mask(self.cluster, block, self.multicast_mode)
        self.batch.acquire(batch_index)
        tensor_map = self.batch.tensor_map(batch_index)
        return TmaCopies(
            self.atom, source, destination, receivers, self.cache_policy, self.operand.copy_for, tensor_map
        )


class TmaCopies:
    """Copies any k-tile of one row of tiles into any stage. A whole warp calls its methods."""

    def __init__(
        self,
        atom: cute.CopyAtom,
        source: Tensor,
        destination: Tensor,
        receivers: Int32,
        cache_policy: int | None,
        copy_for: object,
        tensor_map: cute.Pointer | None = None,
    ) -> None:
        self.tensor_map = tensor_map
        self.copy_for = copy_for
        self.atom = atom
        self.source = source
        self.destination = destination
        self.receivers = receivers
        self.cache_policy = cache_policy

    def prefetch(self, k_tile: Int32) -> None:
        """Brings the k-tile into L2 only."""
        self.atom.prefetch(self.source[None, self.copy_for(k_tile)], self.cache_policy)

    def issue(self, k_tile: Int32, stage: Int32, barrier: cute.Pointer) -> None:
        """Starts the copy, whose bytes `barrier` will count."""
        cute.copy(
            self.atom,
            self.source[None, self.copy_for(k_tile)],
            self.destination[None, stage],
            tma_bar_ptr=barrier,
            mcast_mask=self.receivers,
            cache_policy=self.cache_policy,
            tma_desc_ptr=self.tensor_map,
        )
