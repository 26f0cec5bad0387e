"""Where a thread is."""

from __future__ import annotations

import _core
from _core import asm

from ..numeric import Int32

WARP_SIZE = 32

HOPPER = {"arch": "sm_90", "ptx": 80}
_LARGEST_BLOCK, _LARGEST_GRID, _LARGEST_CLUSTER = (1024, 1024, 64), (2**31 - 1, 65535, 65535), (16, 16, 16)


def _register(name: str, low: int, high: int, **needs: object) -> Int32:
    value = Int32(low) if low == high else asm(f"mov.u32 $0, %{name};", result=Int32, effects="none", **needs)
    return _core.index(_core.assume(value, 1, low, high))


def _indexes(name: str, limits: tuple, **needs: object) -> tuple:
    return tuple([_register(f"{name}.{axis}", 0, limit - 1, **needs) for axis, limit in zip("xyz", limits)])


def _counts(name: str, limits: tuple, **needs: object) -> tuple:
    return tuple([_register(f"{name}.{axis}", 1, limit, **needs) for axis, limit in zip("xyz", limits)])


def _in_grid(triple: tuple, is_count: bool) -> tuple:
    """The launch's grid bounds x, which often proves that a block's index times its tile fits in 32 bits."""
    return (_core.in_grid(triple[0], is_count), *triple[1:])


def thread_idx() -> tuple:
    """The thread's (x, y, z) in its block."""
    return _indexes("tid", _core.block_shape() or _LARGEST_BLOCK)


def block_dim() -> tuple:
    """The number of threads along each axis of the block."""
    return tuple([_core.index(Int32(extent)) for extent in _core.block_shape() or _counts("ntid", _LARGEST_BLOCK)])


def block_idx() -> tuple:
    """The block's (x, y, z) in the grid."""
    return _in_grid(_indexes("ctaid", _LARGEST_GRID), False)


def grid_dim() -> tuple:
    """The number of blocks along each axis of the grid."""
    # A persistent kernel steps by the grid's size, which would take 64 bits if y and z were not known.
    return _in_grid(_counts("nctaid", (_LARGEST_GRID[0], 1, 1) if _core.grid_is_line() else _LARGEST_GRID), True)


def cluster_idx() -> tuple:
    """The cluster's (x, y, z) in the grid."""
    return _in_grid(_indexes("clusterid", _LARGEST_GRID, **HOPPER), False)


def cluster_dim() -> tuple:
    """The number of clusters along each axis of the grid."""
    return _in_grid(_counts("nclusterid", _LARGEST_GRID, **HOPPER), True)


def block_in_cluster_idx() -> tuple:
    """The block's (x, y, z) in its cluster."""
    return _indexes("cluster_ctaid", _LARGEST_CLUSTER, **HOPPER)


def block_in_cluster_dim() -> tuple:
    """The number of blocks along each axis of the cluster."""
    return _counts("cluster_nctaid", _LARGEST_CLUSTER, **HOPPER)


def block_idx_in_cluster() -> Int32:
    """The block's rank in its cluster, as one number."""
    return _register("cluster_ctarank", 0, 15, **HOPPER)


def lane_idx() -> Int32:
    """The thread's number in its warp, from 0 to 31."""
    return _register("laneid", 0, WARP_SIZE - 1)


def warp_idx() -> Int32:
    """The warp's number in its block."""
    (x, y, z), (width, height, _) = thread_idx(), block_dim()
    return (x + width * (y + height * z)) // WARP_SIZE


def cluster_size() -> Int32:
    """The number of blocks in the cluster."""
    return _register("cluster_nctarank", 1, 16, **HOPPER)


def get_dyn_smem_size() -> Int32:
    """The bytes of shared memory that the launch reserved for each block."""
    return _register("dynamic_smem_size", 0, 1 << 20)


dynamic_smem_size = get_dyn_smem_size
