"""Single instructions: indexes, barriers and fences."""

from __future__ import annotations

import _core
from _core import asm

from .numeric import Boolean, Int32
from .pointer import Pointer

WARP_SIZE = 32
FULL_MASK = 0xFFFFFFFF

_CLUSTERS = {"arch": "sm_90", "ptx": 80}
_LARGEST_BLOCK, _LARGEST_GRID, _LARGEST_CLUSTER = (1024, 1024, 64), (2**31 - 1, 65535, 65535), (16, 16, 16)


def _register(name: str, low: int, high: int, **needs: object) -> Int32:
    if low == high:
        return Int32(low)
    return _core.assume(asm(f"mov.u32 $0, %{name};", result=Int32, effects="none", **needs), 1, low, high)


def _indexes(name: str, limits: tuple, **needs: object) -> tuple:
    return tuple([_register(f"{name}.{axis}", 0, limit - 1, **needs) for axis, limit in zip("xyz", limits)])


def _counts(name: str, limits: tuple, **needs: object) -> tuple:
    return tuple([_register(f"{name}.{axis}", 1, limit, **needs) for axis, limit in zip("xyz", limits)])


def thread_idx() -> tuple:
    return _indexes("tid", _core.block_shape() or _LARGEST_BLOCK)


def block_dim() -> tuple:
    return tuple(map(Int32, _core.block_shape() or _counts("ntid", _LARGEST_BLOCK)))


def block_idx() -> tuple:
    return _indexes("ctaid", _LARGEST_GRID)


def grid_dim() -> tuple:
    return _counts("nctaid", _LARGEST_GRID)


def cluster_idx() -> tuple:
    return _indexes("clusterid", _LARGEST_GRID, **_CLUSTERS)


def cluster_dim() -> tuple:
    """The number of clusters along each axis of the grid."""
    return _counts("nclusterid", _LARGEST_GRID, **_CLUSTERS)


def block_in_cluster_idx() -> tuple:
    return _indexes("cluster_ctaid", _LARGEST_CLUSTER, **_CLUSTERS)


def block_in_cluster_dim() -> tuple:
    return _counts("cluster_nctaid", _LARGEST_CLUSTER, **_CLUSTERS)


def block_idx_in_cluster() -> Int32:
    return _register("cluster_ctarank", 0, 15, **_CLUSTERS)


def lane_idx() -> Int32:
    return _register("laneid", 0, WARP_SIZE - 1)


def warp_idx() -> Int32:
    (x, y, z), (width, height, _) = thread_idx(), block_dim()
    return (x + width * (y + height * z)) // WARP_SIZE


def make_warp_uniform(value: Int32) -> Int32:
    """Lane 0's value. ptxas then keeps what derives from it in uniform registers."""
    if _core.is_static(value):
        return Int32(value)
    return _core.like(asm("shfl.sync.idx.b32 $0, $1, 0, 31, -1;", Int32(value), result=Int32), Int32(value))


class elect_one:
    """`with elect_one():` runs in one lane of the warp, always the same. The whole warp must reach it."""

    def __condition__(self) -> Boolean:
        return asm("elect.sync _|$0, -1;", result=Boolean, **_CLUSTERS)


def _barrier(instruction: str, barrier_id: int | None, threads: int | None) -> None:
    if threads is None:
        asm(f"{instruction} $0;", 0 if barrier_id is None else barrier_id)
    else:
        asm(f"{instruction} $0, $1;", 0 if barrier_id is None else barrier_id, threads)


def barrier(barrier_id: int | None = None, number_of_threads: int | None = None) -> None:
    _barrier("bar.sync", barrier_id, number_of_threads)


def barrier_arrive(barrier_id: int | None = None, number_of_threads: int | None = None) -> None:
    _barrier("bar.arrive", barrier_id, number_of_threads)


def sync_threads() -> None:
    asm("bar.sync 0;")


def sync_warp(mask: int = FULL_MASK) -> None:
    asm("bar.warp.sync $0;", mask)


def cluster_arrive(aligned: bool = False) -> None:
    asm(f"barrier.cluster.arrive{'.aligned' if aligned else ''};", **_CLUSTERS)


def cluster_arrive_relaxed(aligned: bool = False) -> None:
    asm(f"barrier.cluster.arrive.relaxed{'.aligned' if aligned else ''};", **_CLUSTERS)


def cluster_wait() -> None:
    asm("barrier.cluster.wait;", **_CLUSTERS)


def _shared(pointer: Pointer) -> Int32:
    if getattr(pointer, "space", None) != "smem":
        _core.fail("address-space", f"an mbarrier is a pointer to shared memory, not {pointer}")
    return pointer.address


def _peer(pointer: Pointer, rank: int) -> Int32:
    return asm(
        "mapa.shared::cluster.u32 $0, $1, $2;", _shared(pointer), Int32(rank), result=Int32, effects="none", **_CLUSTERS
    )


def mbarrier_init(mbar_ptr: Pointer, cnt: int) -> None:
    asm("mbarrier.init.shared.b64 [$0], $1;", _shared(mbar_ptr), Int32(cnt), arch="sm_80")


def mbarrier_init_fence() -> None:
    asm("fence.mbarrier_init.release.cluster;", **_CLUSTERS)


def _signal(operation: str, pointer: Pointer, peer: int | None, count: int) -> None:
    """A remote arrival has no .release.cluster, which would cost a fence across the whole GPU."""
    space, address = ("cta", _shared(pointer)) if peer is None else ("cluster", _peer(pointer, peer))
    state, amount = "_, " if operation.startswith("arrive") else "", "" if count is None else ", $1"
    asm(
        f"mbarrier.{operation}.shared::{space}.b64 {state}[$0]{amount};",
        address,
        Int32(0 if count is None else count),
        **_CLUSTERS,
    )


def mbarrier_arrive(mbar_ptr: Pointer, peer_cta_rank_in_cluster: int | None = None) -> None:
    _signal("arrive", mbar_ptr, peer_cta_rank_in_cluster, None)


def mbarrier_arrive_and_expect_tx(mbar_ptr: Pointer, bytes: int, peer_cta_rank_in_cluster: int | None = None) -> None:
    _signal("arrive.expect_tx", mbar_ptr, peer_cta_rank_in_cluster, bytes)


def mbarrier_expect_tx(mbar_ptr: Pointer, bytes: int, peer_cta_rank_in_cluster: int | None = None) -> None:
    _signal("expect_tx", mbar_ptr, peer_cta_rank_in_cluster, bytes)


def mbarrier_try_wait(mbar_ptr: Pointer, phase: int) -> Boolean:
    return asm(
        "mbarrier.try_wait.parity.shared::cta.b64 $0, [$1], $2;",
        _shared(mbar_ptr),
        Int32(phase),
        result=Boolean,
        **_CLUSTERS,
    )


@_core.staged
def mbarrier_wait(mbar_ptr: Pointer, phase: int) -> None:
    """Until the phase of this parity has ended."""
    while not mbarrier_try_wait(mbar_ptr, phase):
        pass


def fence_proxy(kind: object, space: object = None) -> None:
    """Orders this thread's ordinary accesses before those that TMA and wgmma make next."""
    kind, space = getattr(kind, "value", kind), getattr(space, "value", space)
    if kind not in ("alias", "async", "async.global", "async.shared") or space not in (None, "cta", "cluster"):
        raise ValueError(f"there is no proxy fence of kind {kind!r} in space {space!r}")
    asm(f"fence.proxy.{kind}{'::' + (space or 'cta') if kind == 'async.shared' else ''};", **_CLUSTERS)


def fence_view_async_shared() -> None:
    fence_proxy("async.shared")


def cp_async_bulk_commit_group() -> None:
    asm("cp.async.bulk.commit_group;", **_CLUSTERS)


def cp_async_bulk_wait_group(group: int, read: bool = False) -> None:
    """With `read`, only until the sources may be reused."""
    asm(f"cp.async.bulk.wait_group{'.read' if read else ''} {int(group)};", **_CLUSTERS)


def _set_registers(direction: str, count: int) -> None:
    if count % 8 or not 24 <= count <= 256:
        _core.fail("limit", f"a thread's registers must be a multiple of 8 from 24 to 256, not {count}")
    asm(f"setmaxnreg.{direction}.sync.aligned.u32 {int(count)};", arch="sm_90a", ptx=80)


def setmaxregister_increase(reg_count: int) -> None:
    _set_registers("inc", reg_count)


def setmaxregister_decrease(reg_count: int) -> None:
    _set_registers("dec", reg_count)


warpgroup_reg_alloc, warpgroup_reg_dealloc = setmaxregister_increase, setmaxregister_decrease


def griddepcontrol_wait() -> None:
    """In a kernel launched with use_pdl: until the stream's previous kernel has ended, and its writes can be seen."""
    asm("griddepcontrol.wait;", **_CLUSTERS)


def griddepcontrol_launch_dependents() -> None:
    asm("griddepcontrol.launch_dependents;", **_CLUSTERS)
