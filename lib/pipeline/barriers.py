"""Barriers among part of a block, and the one that follows a pipeline's set-up."""

from __future__ import annotations

from dataclasses import dataclass

import _core
from dirk import cute
from dirk.cute import arch

from .state import Agent


@dataclass(frozen=True)
class NamedBarrier:
    """One of a block's 16 barriers, at which `num_threads` threads meet."""

    barrier_id: int
    num_threads: int

    def arrive(self) -> None:
        """Arrives, and does not wait."""
        arch.barrier_arrive(self.barrier_id, self.num_threads)

    def wait(self) -> None:
        """The same as arrive_and_wait, since the hardware cannot wait at such a barrier without arriving."""
        self.arrive_and_wait()

    def arrive_and_wait(self) -> None:
        """Arrives, and waits for the other threads."""
        arch.barrier(self.barrier_id, self.num_threads)

    sync = arrive_and_wait

    def arrive_unaligned(self) -> None:
        """As arrive, for a warp whose lanes may come by different paths."""
        arrive_unaligned(self.barrier_id, self.num_threads)

    def wait_unaligned(self) -> None:
        """As arrive_and_wait, for a warp whose lanes may come by different paths."""
        wait_unaligned(self.barrier_id, self.num_threads)


def sync(barrier_id: int = 0) -> None:
    """Waits at a barrier for the whole block."""
    arch.barrier(barrier_id)


def arrive(barrier_id: int, num_threads: int) -> None:
    """Arrives at a barrier for so many threads, and does not wait."""
    arch.barrier_arrive(barrier_id, num_threads)


def arrive_and_wait(barrier_id: int, num_threads: int) -> None:
    """Arrives at a barrier for so many threads, and waits for them."""
    arch.barrier(barrier_id, num_threads)


def arrive_unaligned(barrier_id: int, num_threads: int) -> None:
    """As arrive, for a warp whose lanes may come by different paths."""
    arch.barriers._barrier("barrier.arrive", barrier_id, num_threads)


def wait_unaligned(barrier_id: int, num_threads: int) -> None:
    """As arrive_and_wait, for a warp whose lanes may come by different paths."""
    arch.barriers._barrier("barrier.sync", barrier_id, num_threads)


def agent_sync(group: Agent, is_relaxed: bool = False) -> None:
    """Waits for every thread of the block or of the cluster."""
    if group is Agent.ThreadBlockCluster:
        (arch.cluster_arrive_relaxed if is_relaxed else arch.cluster_arrive)()
        arch.cluster_wait()
    elif group is Agent.ThreadBlock:
        arch.sync_threads()
    else:
        raise ValueError(f"agent_sync synchronises a ThreadBlock or a ThreadBlockCluster, not {group}")


def _is_clustered(shape: object) -> bool:
    return shape is not None and cute.size(shape) > 1


def _arrive(cluster: object, is_relaxed: bool) -> None:
    if _core.target_has("tma"):  # so that TMA, and other blocks, see the barriers
        arch.mbarrier_init_fence()
    if _is_clustered(cluster):
        (arch.cluster_arrive_relaxed if is_relaxed else arch.cluster_arrive)()


def _wait(cluster: object) -> None:
    (arch.cluster_wait if _is_clustered(cluster) else arch.sync_threads)()


class _Program:
    arrives = False  # whether it has called pipeline_init_arrive


def pipeline_init_arrive(cluster_shape_mn: object = None, is_relaxed: bool = False) -> None:
    """Publishes the mbarriers of pipelines that were created with defer_sync. pipeline_init_wait must follow."""
    _Program.arrives = True
    _arrive(cluster_shape_mn, is_relaxed)


def pipeline_init_wait(cta_layout_vmnk: object = None, cluster_shape_mn: object = None) -> None:
    """Waits until the mbarriers of every block in the cluster may be used. A program from before pipeline_init_arrive
    gives the cluster's layout first, and then this also arrives."""
    if isinstance(cta_layout_vmnk, cute.Layout) and not _Program.arrives:
        publish_barriers(cta_layout_vmnk)
    else:
        _wait(cluster_shape_mn if cta_layout_vmnk is None else cta_layout_vmnk)


def publish_barriers(cluster: object) -> None:
    _arrive(cluster, is_relaxed=True)
    _wait(cluster)
