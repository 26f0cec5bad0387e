"""Single instructions."""

from __future__ import annotations

from _core import asm
from dirk import Boolean, Int32
from dirk.cute import arch

fmax, fmin = [lambda *operands, function=function: function(*operands[-2:]) for function in (arch.fmax, arch.fmin)]


def elect_sync() -> Boolean:
    return arch.elect_one().__condition__()


def mbarrier_try_wait_parity_timelimit(addr: Int32, phase: Int32, ticks: Int32) -> Boolean:
    text = "mbarrier.try_wait.parity.shared.b64 $0, [$1], $2, $3;"
    return asm(text, Int32(addr), Int32(phase), Int32(ticks), result=Boolean, arch="sm_90")
