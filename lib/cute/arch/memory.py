"""Atomics, loads and stores with an ordering, and raw shared memory."""

from __future__ import annotations

import _core
from _core import asm

from ..numeric import Int32, typed
from ..pointer import Pointer

_SPACES = {"gmem": ".global", "smem": ".shared", "generic": ""}


def _qualifiers(ptr: object, sem: str | None, scope: str | None) -> tuple:
    """A pointer, or a bare address: 32 bits for shared memory, and 64 for any other."""
    address = ptr.toint() if isinstance(ptr, Pointer) else ptr
    space = ptr.space if isinstance(ptr, Pointer) else "smem" if address.width == 32 else "generic"
    if space not in _SPACES:
        _core.fail("address-space", f"this instruction cannot reach {space}")
    if sem not in (None, "relaxed", "acquire", "release", "acq_rel") or scope not in (
        None,
        "cta",
        "cluster",
        "gpu",
        "sys",
    ):
        raise ValueError(f"there is no ordering {sem!r} at scope {scope!r}")
    return (f".{sem or 'relaxed'}.{scope or 'gpu'}" if sem or scope else "") + _SPACES[space], address


def _atomic(operation: str) -> object:
    def atomic(ptr: Pointer, val: object, sem: str | None = None, scope: str | None = None) -> object:
        """Returns the old value."""
        val = ptr.dtype(val) if isinstance(ptr, Pointer) else typed(val)
        (qualifiers, address), dtype = _qualifiers(ptr, sem, scope), type(val)
        if dtype.width < (16 if dtype.is_float else 32) or (dtype.is_float and operation not in ("add", "exch")):
            raise TypeError(f"there is no atomic {operation} for {dtype.__name__}")
        suffix = dtype.ptx if operation in ("add", "min", "max") else f"b{dtype.width}"
        if operation == "add":
            suffix = f"noftz.{suffix}" if dtype.width == 16 else suffix.replace("s64", "u64")
        return asm(f"atom{qualifiers}.{operation}.{suffix} $0, [$1], $2;", address, val, result=dtype)

    return atomic


atomic_add, atomic_min, atomic_max = _atomic("add"), _atomic("min"), _atomic("max")
atomic_and, atomic_or, atomic_xor, atomic_exch = _atomic("and"), _atomic("or"), _atomic("xor"), _atomic("exch")


def atomic_cas(ptr: Pointer, cmp: object, val: object, sem: str | None = None, scope: str | None = None) -> object:
    dtype = ptr.dtype if isinstance(ptr, Pointer) else type(typed(val))
    qualifiers, address = _qualifiers(ptr, sem, scope)
    return asm(f"atom{qualifiers}.cas.b{dtype.width} $0, [$1], $2, $3;", address, dtype(cmp), dtype(val), result=dtype)


def _suffix(dtype: type) -> str:
    return f"b{dtype.width}" if dtype.width > 8 else "s8" if dtype.ptx == "s8" else "u8"


def load(ptr: Pointer, dtype: type, sem: str | None = None, scope: str | None = None) -> object:
    qualifiers, address = _qualifiers(ptr, sem, scope)
    return asm(f"ld{qualifiers}.{_suffix(dtype)} $0, [$1];", address, result=dtype)


def store(ptr: Pointer, val: object, sem: str | None = None, scope: str | None = None) -> None:
    val = ptr.dtype(val) if isinstance(ptr, Pointer) else typed(val)
    qualifiers, address = _qualifiers(ptr, sem, scope)
    asm(f"st{qualifiers}.{_suffix(type(val))} [$0], $1;", address, val)


def alloc_smem(element_type: type, size_in_elems: int, alignment: int | None = None) -> Pointer:
    address = _core.allocate_shared(size_in_elems * element_type.bytes, alignment or element_type.bytes, None)
    return Pointer(element_type, address, "smem")


def get_dyn_smem(element_type: type, alignment: int | None = None) -> Pointer:
    """Where the allocations end. The launch's `smem` must cover them and whatever is used from here on."""
    start = alloc_smem(element_type, 0, alignment)
    unbounded = asm("mov.u32 $0, $1;", start.address, result=Int32, effects="none")
    return start.at(_core.like(unbounded, start.address))
