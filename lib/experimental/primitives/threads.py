"""What the threads of a warp, a block or a cluster do together."""

from __future__ import annotations

from enum import Enum

from _core import asm
from dirk import Boolean, Int32, cute
from dirk.cute import arch
from dirk.cute.arch.indexes import HOPPER

from .operands import word


class Shfl(Enum):
    """Which lane a shuffle reads."""

    IDX = "idx"
    BFLY = "bfly"
    UP = "up"
    DOWN = "down"


class VoteSync(Enum):
    ALL = "all"
    ANY = "any"
    BALLOT = "ballot"
    UNI = "uni"


class MatchSync(Enum):
    ALL = "all"
    ANY = "any"


class BarrierReduction(Enum):
    AND = "and"
    OR = "or"
    POPC = "popc"


class SetMaxRegisterAction(Enum):
    INCREASE = "increase"
    DECREASE = "decrease"


def shfl_sync(
    thread_mask: Int32,
    val: object,
    offset: Int32,
    mask_and_clamp: Int32,
    kind: Shfl,
    return_value_and_is_valid: bool = False,
) -> object:
    """Another lane's value, and if it is asked for, whether that lane was in range."""
    mode = word(kind, Shfl)
    value = getattr(arch, "shuffle_sync" + f"_{mode}" * (mode != "idx"))(val, offset, thread_mask, mask_and_clamp)
    if not return_value_and_is_valid:
        return value
    operands = Int32(0), Int32(offset), Int32(mask_and_clamp), Int32(thread_mask)
    return value, asm(f"shfl.sync.{mode}.b32 $0|$1, $2;", operands, result=(Int32, Boolean))[1]


def vote_sync(mask: Int32, pred: Boolean, kind: VoteSync) -> object:
    """A vote among the lanes of the mask."""
    return getattr(arch, f"vote_{word(kind, VoteSync)}_sync")(pred, mask)


def match_sync(thread_mask: Int32, val: object, kind: MatchSync) -> Int32:
    """The lanes that hold the same value as this one. With ALL, it is 0 unless they all do."""
    return arch.match_sync(thread_mask, val, word(kind, MatchSync))


def elect_sync(membermask: Int32 = arch.FULL_MASK) -> Boolean:
    """True in one lane of the mask, always the same."""
    return asm("elect.sync _|$0, $1;", Int32(membermask), result=Boolean, **HOPPER)


def _at_barrier(barrier_id: Int32, thread_count: Int32 | None) -> list:
    return [Int32(each) for each in (barrier_id, thread_count) if each is not None]


def barrier_cta_sync(barrier_id: Int32 = 0, thread_count: Int32 | None = None, aligned: bool = False) -> None:
    """Waits at one of the block's barriers. Unless it is aligned, a warp's lanes may come to it by different paths."""
    asm(f"barrier.sync{'.aligned' * aligned} $0;", _at_barrier(barrier_id, thread_count))


def barrier_cta_arrive(barrier_id: Int32, thread_count: Int32, aligned: bool = False) -> None:
    """Arrives at one of the block's barriers, and does not wait."""
    asm(f"barrier.arrive{'.aligned' * aligned} $0;", _at_barrier(barrier_id, thread_count))


def barrier_cta_red(
    pred: Boolean, barrier_id: Int32, kind: BarrierReduction, thread_count: Int32 | None = None
) -> object:
    """Waits at a barrier, and gives the AND or the OR of the threads' predicates, or the count of the true ones."""
    name = word(kind, BarrierReduction)
    suffix, result = ("u32", Int32) if name == "popc" else ("pred", Boolean)
    return asm(
        f"barrier.red.{name}.{suffix} $0, $1, $2;", _at_barrier(barrier_id, thread_count), Boolean(pred), result=result
    )


def barrier_cta_sync_aligned(barrier_id: Int32 = 0, thread_count: Int32 | None = None) -> None:
    barrier_cta_sync(barrier_id, thread_count, aligned=True)


def barrier_cta_arrive_aligned(barrier_id: Int32, thread_count: Int32) -> None:
    barrier_cta_arrive(barrier_id, thread_count, aligned=True)


def barrier_cluster_arrive_aligned() -> None:
    arch.cluster_arrive(aligned=True)


def barrier_cluster_arrive_relaxed_aligned() -> None:
    arch.cluster_arrive_relaxed(aligned=True)


def barrier_cluster_wait_aligned() -> None:
    asm("barrier.cluster.wait.aligned;", **HOPPER)


def setmaxregister(reg_count: int, action: SetMaxRegisterAction) -> None:
    """Raises or lowers the registers of each thread of the warpgroup."""
    getattr(arch, f"setmaxregister_{word(action, SetMaxRegisterAction)}")(reg_count)


barrier_cluster_arrive, barrier_cluster_arrive_relaxed = arch.cluster_arrive, arch.cluster_arrive_relaxed
barrier_cluster_wait, bar_warp_sync, cluster_ctarank = arch.cluster_wait, arch.sync_warp, arch.block_idx_in_cluster
exit, nanosleep, print_runtime = arch.exit, arch.nanosleep, cute.printf
