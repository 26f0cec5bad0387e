"""Clocks, masks of lanes, and the other special registers that few kernels read."""

from __future__ import annotations

from _core import asm

from ..numeric import Int32, Int64, typed


def special_register(name: str, dtype: type = Int32) -> Int32:
    """The register that PTX calls `%name`, read afresh each time."""
    return asm(f"mov.u{dtype.width} $0, %{name};", result=dtype)


def _reader(name: str, dtype: type = Int32) -> object:
    return lambda: special_register(name, dtype)


clock, clock64 = _reader("clock"), _reader("clock64", Int64)
"""The SM's count of cycles, in 32 or 64 bits."""
globaltimer, globaltimer_lo = _reader("globaltimer", Int64), _reader("globaltimer_lo")
"""The GPU's time in nanoseconds, or its low 32 bits."""
smid, nsmid, physical_warp_id = map(_reader, ("smid", "nsmid", "warpid"))
"""The number of this SM, a bound on those numbers, or the warp's slot in its SM."""
lanemask_eq, lanemask_lt, lanemask_le, lanemask_gt, lanemask_ge = [
    _reader(f"lanemask_{relation}") for relation in ("eq", "lt", "le", "gt", "ge")
]
"""A word with a bit set for each lane whose number stands in this relation to the thread's own."""


def activemask() -> Int32:
    """A word with a bit set for each lane that runs this instruction with the thread."""
    return asm("activemask.b32 $0;", result=Int32)


def match_sync(mask: Int32, value: object, kind: str = "any") -> Int32:
    """The lanes of the mask that hold the same 32 or 64 bits as this one. With "all", it is 0 unless they all do."""
    value = typed(value)
    if kind not in ("any", "all") or value.width not in (32, 64):
        raise TypeError(f"match.sync has no {kind!r} of {type(value).__name__}")
    return asm(f"match.{kind}.sync.b{value.width} $0, $1, $2;", value, Int32(mask), result=Int32, arch="sm_70")


def exit() -> None:
    """Ends the thread."""
    asm("exit;")
