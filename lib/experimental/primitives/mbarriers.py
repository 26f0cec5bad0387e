"""An mbarrier's operations, with their orderings and scopes spelt out."""

from __future__ import annotations

from enum import Enum

import _core
from _core import asm
from dirk import Boolean, Int32, Int64
from dirk.cute import arch
from dirk.cute.arch.indexes import HOPPER

from .operands import place, shared_address, word
from .synchronisation import MemOrder, MemScope


class MBarrierScope(Enum):
    CTA = "cta"
    CLUSTER = "cluster"


class MBarrierWait(Enum):
    """TEST answers at once, and TRY may sleep a while first."""

    TEST = "test"
    TRY = "try"


def _scope(scope: object) -> str:
    return word(scope.value if isinstance(scope, MemScope) else scope or "cta", MBarrierScope)


def _is_remote(addr: object) -> bool:
    return getattr(place(addr), "space", None) == "dsmem"


def mbarrier_init(addr: object, count: Int32) -> None:
    """Sets up an mbarrier whose phases each end after `count` arrivals."""
    asm("mbarrier.init.shared.b64 [$0], $1;", shared_address(addr), Int32(count), arch="sm_80")


def mbarrier_inval(addr: object) -> None:
    """Ends an mbarrier's life, so that its memory may be used for something else."""
    asm("mbarrier.inval.shared.b64 [$0];", shared_address(addr), arch="sm_80")


def _arrive(operation: str, addr: object, amount: Int32, scope: object, relaxed: bool) -> Int64 | None:
    name = f"mbarrier.{operation}.{'relaxed' if relaxed else 'release'}.{_scope(scope)}"
    operands, needs = (shared_address(addr), Int32(amount)), {"arch": "sm_90", "ptx": 86 if relaxed else 80}
    if _is_remote(addr):
        return asm(f"{name}.shared::cluster.b64 _, [$0], $1;", *operands, **needs)
    return asm(f"{name}.shared::cta.b64 $0, [$1], $2;", *operands, result=Int64, **needs)


def mbarrier_arrive(
    addr: object, count: Int32 | None = None, scope: MemScope | None = None, relaxed: bool = False
) -> Int64 | None:
    """Arrives `count` times, in the block that mapa named or in this one, where it gives the state before."""
    if count is None and scope is None and not relaxed and not _is_remote(addr):  # the form that Ampere has too
        return asm("mbarrier.arrive.shared.b64 $0, [$1];", shared_address(addr), result=Int64, arch="sm_80")
    return _arrive("arrive", addr, 1 if count is None else count, scope, relaxed)


def mbarrier_arrive_drop(
    addr: object, count: Int32 = 1, scope: MemScope | None = None, relaxed: bool = False
) -> Int64 | None:
    """As mbarrier_arrive, and later phases expect so many arrivals fewer."""
    return _arrive("arrive_drop", addr, count, scope, relaxed)


def mbarrier_arrive_expect_tx(
    addr: object, txcount: Int32, scope: MemScope | None = None, relaxed: bool = False
) -> Int64 | None:
    """Arrives, and makes the phase also wait for this many bytes."""
    return _arrive("arrive.expect_tx", addr, txcount, scope, relaxed)


def _count_bytes(operation: str) -> object:
    def count(addr: object, txcount: Int32, scope: MemScope | None = None) -> None:
        name = f"mbarrier.{operation}.relaxed.{_scope(scope)}.shared::{'cluster' if _is_remote(addr) else 'cta'}.b64"
        asm(f"{name} [$0], $1;", shared_address(addr), Int32(txcount), **HOPPER)

    return count


mbarrier_expect_tx, mbarrier_complete_tx = _count_bytes("expect_tx"), _count_bytes("complete_tx")
"""Adds to the bytes that the phase waits for, or takes from them."""


def _has_ended(verb: str, addr: object, phase: object, scope: object, order: object, limit: Int32 | None) -> Boolean:
    """The phase is a parity, or the 64 bits of state that an arrival gave."""
    parity, order = ".parity" * (phase.width == 32), word(order or "acquire", MemOrder)
    if not _core.target_has("tma") and (_scope(scope), order) == ("cta", "acquire"):  # Ampere can only test
        text = f"mbarrier.test_wait{parity}.shared.b64 $0, [$1], $2;"
        return asm(text, shared_address(addr), phase, result=Boolean, arch="sm_80", ptx=71)
    text = f"mbarrier.{verb}_wait{parity}.{order}.{_scope(scope)}.shared::cta.b64 $0, [$1], $2;"
    operands = [phase] if limit is None else [phase, Int32(limit)]
    return asm(text, shared_address(addr), operands, result=Boolean, arch="sm_90", ptx=86 if order == "relaxed" else 80)


def mbarrier_wait_parity(
    addr: object,
    phase: Int32,
    kind: MBarrierWait = MBarrierWait.TRY,
    scope: MBarrierScope | None = None,
    order: MemOrder | None = None,
) -> Boolean:
    """Whether the phase of this parity has ended."""
    return _has_ended(word(kind, MBarrierWait), addr, Int32(phase), scope, order, None)


def mbarrier_try_wait_parity(
    addr: object,
    phase: Int32,
    time_limit: Int32 | None = None,
    scope: MBarrierScope | None = None,
    order: MemOrder | None = None,
) -> Boolean:
    """Whether the phase of this parity has ended. It may first sleep for `time_limit` nanoseconds."""
    return _has_ended("try", addr, Int32(phase), scope, order, time_limit)


def mbarrier_try_wait_timelimit(
    addr: object, state: Int64, time_limit: Int32, scope: MBarrierScope | None = None, order: MemOrder | None = None
) -> Boolean:
    """Whether the phase has ended in which an arrival gave this state."""
    return _has_ended("try", addr, Int64(state), scope, order, time_limit)


def mbarrier_test_wait(addr: object, state: Int64) -> Boolean:
    """The same, and it answers at once."""
    return _has_ended("test", addr, Int64(state), None, None, None)


fence_mbarrier_init = arch.mbarrier_init_fence
