"""Barriers, fences, and waiting for asynchronous copies."""

from __future__ import annotations

import _core
from _core import asm

from ..numeric import Boolean, Int32
from ..pointer import Pointer
from .indexes import HOPPER
from .warp import FULL_MASK


def _barrier(instruction: str, barrier_id: int | None, threads: int | None) -> None:
    if isinstance(barrier_id, int) and not 0 <= barrier_id < 16:
        _core.fail("limit", f"a block's barriers are numbered 0 to 15, not {barrier_id}")
    if isinstance(threads, int) and (threads % 32 or not 0 < threads <= 1024):
        _core.fail("limit", f"a barrier is for a multiple of 32 threads up to 1024, not {threads}")
    if threads is None and instruction == "bar.arrive":
        _core.fail("signature", "barrier_arrive needs number_of_threads")
    if threads is None:
        asm(f"{instruction} $0;", 0 if barrier_id is None else barrier_id)
    else:
        asm(f"{instruction} $0, $1;", 0 if barrier_id is None else barrier_id, threads)


def barrier(barrier_id: int | None = None, number_of_threads: int | None = None) -> None:
    """Waits at one of the block's 16 barriers for `number_of_threads` threads, or for the whole block."""
    _barrier("bar.sync", barrier_id, number_of_threads)


def barrier_arrive(barrier_id: int | None = None, number_of_threads: int | None = None) -> None:
    """Arrives at one of the block's 16 barriers, and does not wait."""
    _barrier("bar.arrive", barrier_id, number_of_threads)


def sync_threads() -> None:
    """Waits for every thread of the block, whose earlier writes can then be seen."""
    asm("bar.sync 0;")


def sync_warp(mask: int = FULL_MASK) -> None:
    """Waits for the lanes in the mask, whose earlier writes can then be seen."""
    asm("bar.warp.sync $0;", mask)


def nanosleep(sleep_time: int) -> None:
    """Suspends the thread for up to twice this many nanoseconds. It orders nothing."""
    asm("nanosleep.u32 $0;", Int32(sleep_time), arch="sm_70")


def cluster_arrive(aligned: bool = False) -> None:
    """Arrives at the cluster's barrier, and releases this thread's earlier writes."""
    asm(f"barrier.cluster.arrive{'.aligned' if aligned else ''};", **HOPPER)


def cluster_arrive_relaxed(aligned: bool = False) -> None:
    """Arrives at the cluster's barrier, and orders no memory."""
    asm(f"barrier.cluster.arrive.relaxed{'.aligned' if aligned else ''};", **HOPPER)


def cluster_wait() -> None:
    """Waits until every thread of the cluster has arrived at its barrier."""
    asm("barrier.cluster.wait;", **HOPPER)


def mbarrier_address(pointer: Pointer) -> Int32:
    """The pointer's address, after a check that an mbarrier can lie there."""
    if getattr(pointer, "space", None) != "smem":
        _core.fail("address-space", f"an mbarrier is a pointer to shared memory, not {pointer}")
    if pointer.alignment < 8:
        _core.fail("alignment", f"an mbarrier must be aligned to 8 bytes, not {pointer.alignment}; make it an Int64")
    return pointer.address


def in_block(address: Int32, rank: int) -> Int32:
    """The address of the same shared memory in the cluster's block of this rank."""
    return asm("mapa.shared::cluster.u32 $0, $1, $2;", address, Int32(rank), result=Int32, effects="none", **HOPPER)


def mbarrier_init(mbar_ptr: Pointer, cnt: int) -> None:
    """Sets up an mbarrier whose phases each end after `cnt` arrivals. One thread calls it."""
    asm("mbarrier.init.shared.b64 [$0], $1;", mbarrier_address(mbar_ptr), Int32(cnt), arch="sm_80")


def mbarrier_init_fence() -> None:
    """Releases this thread's calls of mbarrier_init to the cluster. A barrier must follow it."""
    asm("fence.mbarrier_init.release.cluster;", **HOPPER)


def _signal(operation: str, pointer: Pointer, peer: int | None, count: int) -> None:
    """A remote arrival has no .release.cluster, which would cost a fence across the whole GPU."""
    if peer is None:
        is_mapped = getattr(pointer, "space", None) == "dsmem"
        space, address = ("cluster", pointer.address) if is_mapped else ("cta", mbarrier_address(pointer))
    else:
        space, address = "cluster", in_block(mbarrier_address(pointer), peer)
    state, amount = "_, " if operation.startswith("arrive") else "", "" if count is None else ", $1"
    asm(
        f"mbarrier.{operation}.shared::{space}.b64 {state}[$0]{amount};",
        address,
        Int32(0 if count is None else count),
        **HOPPER,
    )


def mbarrier_arrive(mbar_ptr: Pointer, peer_cta_rank_in_cluster: int | None = None, arrive_count: int = 1) -> None:
    """Arrives on an mbarrier, in this block or in the one of the given rank."""
    count = None if isinstance(arrive_count, int) and arrive_count == 1 else arrive_count
    if peer_cta_rank_in_cluster is None and count is None and getattr(mbar_ptr, "space", None) != "dsmem":
        asm("mbarrier.arrive.shared.b64 _, [$0];", mbarrier_address(mbar_ptr), arch="sm_80", ptx=71)
    else:
        _signal("arrive", mbar_ptr, peer_cta_rank_in_cluster, count)


def mbarrier_arrive_and_expect_tx(mbar_ptr: Pointer, bytes: int, peer_cta_rank_in_cluster: int | None = None) -> None:
    """Arrives on an mbarrier, whose phase then also waits for this many bytes to be copied."""
    _signal("arrive.expect_tx", mbar_ptr, peer_cta_rank_in_cluster, bytes)


def mbarrier_expect_tx(mbar_ptr: Pointer, bytes: int, peer_cta_rank_in_cluster: int | None = None) -> None:
    """Makes an mbarrier's phase also wait for this many bytes to be copied, without arriving."""
    _signal("expect_tx", mbar_ptr, peer_cta_rank_in_cluster, bytes)


def mbarrier_try_wait(mbar_ptr: Pointer, phase: int) -> Boolean:
    """Whether the phase of this parity has ended. On Hopper it may sleep a while before it gives up."""
    verb, version = ("try", 78) if _core.target_has("tma") else ("test", 71)
    text = f"mbarrier.{verb}_wait.parity.shared.b64 $0, [$1], $2;"
    return asm(text, mbarrier_address(mbar_ptr), Int32(phase), result=Boolean, arch="sm_80", ptx=version)


def mbarrier_test_wait(mbar_ptr: Pointer, phase: int) -> Boolean:
    """As mbarrier_try_wait, but it always answers at once."""
    text = "mbarrier.test_wait.parity.shared.b64 $0, [$1], $2;"
    return asm(text, mbarrier_address(mbar_ptr), Int32(phase), result=Boolean, arch="sm_80", ptx=71)


@_core.staged
def mbarrier_wait(mbar_ptr: Pointer, phase: int) -> None:
    """Waits until the phase of this parity has ended."""
    while not mbarrier_try_wait(mbar_ptr, phase):
        pass


@_core.staged
def mbarrier_wait_cluster(mbar_ptr: Pointer, phase: int) -> None:
    """As mbarrier_wait, but it acquires the writes of every block in the cluster, not only of this one."""
    text = "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 $0, [$1], $2;"
    while not asm(text, mbarrier_address(mbar_ptr), Int32(phase), result=Boolean, arch="sm_90", ptx=80):
        pass


def fence_proxy(kind: object, space: object = None) -> None:
    """Orders this thread's ordinary accesses before those that TMA and wgmma make next."""
    kind, space = getattr(kind, "value", kind), getattr(space, "value", space)
    if kind not in ("alias", "async", "async.global", "async.shared") or space not in (None, "cta", "cluster"):
        raise ValueError(f"there is no proxy fence of kind {kind!r} in space {space!r}")
    asm(f"fence.proxy.{kind}{'::' + (space or 'cta') if kind == 'async.shared' else ''};", **HOPPER)


def fence_view_async_shared() -> None:
    """Orders this thread's accesses to shared memory before those that TMA and wgmma make next."""
    fence_proxy("async.shared")


def cp_async_bulk_commit_group() -> None:
    """Makes a group of the bulk and TMA stores that this thread has started since the last."""
    asm("cp.async.bulk.commit_group;", **HOPPER)


def cp_async_bulk_wait_group(group: int, read: bool = False) -> None:
    """Waits until at most `group` of this thread's groups of bulk stores are pending. With `read`, only until the
    sources may be reused."""
    asm(f"cp.async.bulk.wait_group{'.read' if read else ''} {int(group)};", **HOPPER)


def cp_async_commit_group() -> None:
    """Makes a group of the cp.async copies that this thread has started since the last."""
    asm("cp.async.commit_group;", arch="sm_80")


def cp_async_wait_group(n: int) -> None:
    """Waits until at most n of this thread's groups of cp.async copies are pending."""
    asm(f"cp.async.wait_group {int(n)};", arch="sm_80")


def cp_async_mbarrier_arrive_noinc(mbar_ptr: Pointer) -> None:
    """Arrives on the mbarrier once this thread's earlier cp.async copies have landed."""
    asm("cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", mbarrier_address(mbar_ptr), arch="sm_80")


def mbarrier_conditional_try_wait(cond: Boolean, mbar_ptr: Pointer, phase: int) -> Boolean:
    """mbarrier_try_wait if the condition holds, and otherwise True."""
    return mbarrier_try_wait(mbar_ptr, phase) if cond else True


def _fence(scope: str, **needs: object) -> object:
    return lambda: asm(f"fence.acq_rel.{scope};", **needs)


fence_acq_rel_cta, fence_acq_rel_gpu, fence_acq_rel_sys = [
    _fence(scope, arch="sm_70") for scope in ("cta", "gpu", "sys")
]
"""An acquire and release fence for the block, the GPU or the whole system."""
fence_acq_rel_cluster = _fence("cluster", **HOPPER)
"""An acquire and release fence for the cluster."""


class ProxyKind:
    """The kinds that fence_proxy takes."""

    alias, async_, async_global, async_shared = "alias", "async", "async.global", "async.shared"


class SharedSpace:
    """The spaces that fence_proxy takes."""

    shared_cta, shared_cluster = "cta", "cluster"


def griddepcontrol_wait() -> None:
    """In a kernel launched with use_pdl, waits until the stream's previous kernel has ended and its writes can be
    seen."""
    asm("griddepcontrol.wait;", **HOPPER)


def griddepcontrol_launch_dependents() -> None:
    """Lets the next kernel start early, if it is launched with use_pdl, once every block has called this."""
    asm("griddepcontrol.launch_dependents;", **HOPPER)
