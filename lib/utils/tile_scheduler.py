"""Deals tiles out to clusters that stay resident."""

from __future__ import annotations

from dirk import Boolean, Int32, cute


def in_bands(index: Int32, length: Int32, count: Int32, band: int) -> tuple:
    """Walks `count` lines of `length` tiles, across bands of `band` lines, so that tiles with near numbers form a near
    square. Returns (line, position along it)."""
    inside, number = cute.idx2crd(index, (band * length, cute.ceil_div(count, band)))
    first = Int32(number) * band
    line, position = cute.idx2crd(inside, (min(band, count - first) if band > 1 else 1, length))
    return first + line, position


def _tile_count(count: int) -> int:
    """Tiles are numbered in 32 bits, however large the tensors are."""
    return count if isinstance(count, int) else Int32(count)


class WorkTileInfo:
    """The (m, n, l) of a block's tile, and whether there is such a tile."""

    def __init__(self, tile_idx: tuple, is_valid_tile: Boolean) -> None:
        self.tile_idx, self.is_valid_tile = tile_idx, is_valid_tile


class PersistentTileSchedulerParams:
    """The tiles of a problem, and the order in which clusters take them."""

    def __init__(
        self,
        problem_shape_ntile_mnl: tuple,
        cluster_shape_mnk: tuple,
        swizzle_size: int = 1,
        raster_along_m: bool = True,
    ) -> None:
        if cute.size(tuple(cluster_shape_mnk[2:])) != 1:
            raise ValueError(f"this scheduler does not split K among a cluster's blocks, as {cluster_shape_mnk} asks")
        self.problem_shape_ntile_mnl, self.cluster_shape_mn = problem_shape_ntile_mnl, tuple(cluster_shape_mnk[:2])
        self.swizzle_size, self.raster_along_m = swizzle_size, raster_along_m
        self.problem_layout_ncluster_mnl = cute.make_layout(
            cute.ceil_div(cute.product_each(problem_shape_ntile_mnl), self.cluster_shape_mn)
        )

    def __extract_mlir_values__(self) -> list:
        """Programs wrap this. Dirk never calls it."""
        return [self]

    def get_grid_shape(self, max_active_clusters: Int32) -> tuple:
        """The grid to launch, which has at most `max_active_clusters` clusters along z."""
        clusters = cute.size(self.problem_layout_ncluster_mnl)
        assert clusters < 2**31 - 2**16, "the scheduler numbers its tiles in 32 bits, and this problem has too many"
        return (*self.cluster_shape_mn, min(_tile_count(clusters), max_active_clusters))


class StaticPersistentTileScheduler:
    """Gives each of n resident clusters every nth tile."""

    def __init__(self, params: PersistentTileSchedulerParams, block_idx: tuple, grid_dim: tuple) -> None:
        self.params, self.num_tiles_executed = params, Int32(0)
        self.index, self.step = Int32(block_idx[2]), Int32(grid_dim[2])
        self.place = [index % extent for index, extent in zip(block_idx, params.cluster_shape_mn)]

    @staticmethod
    def create(
        params: PersistentTileSchedulerParams, block_idx: tuple, grid_dim: tuple
    ) -> StaticPersistentTileScheduler:
        """The scheduler of the block at `block_idx`, at its first tile."""
        return StaticPersistentTileScheduler(params, block_idx, grid_dim)

    @staticmethod
    def get_grid_shape(params: PersistentTileSchedulerParams, max_active_clusters: Int32) -> tuple:
        """The grid to launch, which has at most `max_active_clusters` clusters along z."""
        return params.get_grid_shape(max_active_clusters)

    def get_current_work(self) -> WorkTileInfo:
        """The block's current tile, which is not valid once the tiles have run out."""
        params = self.params
        rows, columns, batches = map(_tile_count, params.problem_layout_ncluster_mnl.shape)
        index, batch = cute.idx2crd(self.index, (rows * columns, batches))
        if params.raster_along_m:
            column, row = in_bands(index, rows, columns, params.swizzle_size)
        else:
            row, column = in_bands(index, columns, rows, params.swizzle_size)
        tile = [
            Int32(Int32(at) * extent + place)
            for at, extent, place in zip((row, column), params.cluster_shape_mn, self.place)
        ]
        return WorkTileInfo((*tile, Int32(batch)), self.index < rows * columns * batches)

    initial_work_tile_info = get_current_work

    def advance_to_next_work(self, advance_count: int = 1) -> None:
        """Moves on by `advance_count` of this cluster's tiles."""
        self.index += self.step * advance_count
        self.num_tiles_executed += 1
