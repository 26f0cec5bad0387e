"""Loads, stores, atomics and fences, with their orderings and scopes spelt out."""

from __future__ import annotations

from enum import Enum

from _core import asm
from dirk import Int32, Uint32, Vector
from dirk.cute import Pointer, arch
from dirk.cute.numeric import numeric_named, typed

from .operands import global_address, place, word

_TENSOR_MAPS = {"needs": "tensormap_replace", "ptx": 83}


class MemOrder(Enum):
    WEAK = "weak"
    VOLATILE = "volatile"
    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    ACQ_REL = "acq_rel"


class MemScope(Enum):
    CTA = "cta"
    CLUSTER = "cluster"
    GPU = "gpu"
    SYS = "sys"


class SharedSpace(Enum):
    shared_cta = "cta"
    shared_cluster = "cluster"


class Proxy(Enum):
    ALIAS = "alias"
    ASYNC = "async"
    ASYNC_GLOBAL = "async.global"
    ASYNC_SHARED = "async.shared"
    GENERIC = "generic"
    TENSORMAP = "tensormap"


class AtomicOp(Enum):
    ADD = FADD = "add"
    AND = "and"
    OR = "or"
    XOR = "xor"
    MIN = "min"
    MAX = "max"
    EXCH = "exch"
    CAS = "cas"
    INC = "inc"
    DEC = "dec"


ReductionOp = AtomicOp


class ReductionType(Enum):
    F16 = "f16"
    BF16 = "bf16"
    F32 = "f32"
    F64 = "f64"
    B32 = "b32"
    B64 = "b64"
    S32 = "s32"
    S64 = "s64"
    U32 = "u32"
    U64 = "u64"


class GridDepAction(Enum):
    WAIT = "wait"
    LAUNCH_DEPENDENTS = "launch_dependents"


def _typed_place(ptr: object, dtype: type, space: SharedSpace | None) -> object:
    """A bare address of 32 bits does not say by itself whether it is in another block."""
    ptr = place(ptr)
    if word(space, SharedSpace) == "cluster":
        return Pointer(dtype, Int32(getattr(ptr, "address", ptr)), "dsmem")
    return Pointer(ptr, dtype=dtype) if isinstance(ptr, Pointer) and ptr.dtype.width != dtype.width else ptr


def atomicrmw(
    op: AtomicOp,
    ptr: object,
    a: object,
    b: object = None,
    mem_order: MemOrder | None = None,
    syncscope: MemScope | None = None,
    space: SharedSpace | None = None,
) -> object:
    """Gives the old value. CAS stores `b` where it finds `a`. INC counts up and wraps to 0 after `a`, and DEC counts
    down and wraps to `a`."""
    name, sem, scope = word(op, AtomicOp), word(mem_order, MemOrder), word(syncscope, MemScope)
    if (b is None) == (name == "cas"):
        raise ValueError("a compare-and-swap takes b, and no other atomic does")
    ptr = _typed_place(ptr, type(a) if hasattr(a, "ptx") else getattr(ptr, "dtype", type(typed(a))), space)
    if name not in ("inc", "dec"):
        return getattr(arch, f"atomic_{name}")(ptr, *([a] if b is None else [a, b]), sem=sem, scope=scope)
    a, (qualifiers, address) = typed(a), arch.memory._qualifiers(ptr, sem, scope)
    return asm(f"atom{qualifiers}.{name}.u32 $0, [$1], $2;", address, a.bitcast(Uint32), result=type(a))


def red(
    op: ReductionOp,
    type_: ReductionType,
    a: object,
    b: object,
    mem_order: MemOrder | None = None,
    mem_scope: MemScope | None = None,
    shared_space: SharedSpace | None = None,
) -> None:
    """An atomic without a result, of the value `b` at the address `a`."""
    dtype = numeric_named(word(type_, ReductionType))
    ptr = _typed_place(a, dtype, shared_space)
    arch.red(ptr, b, word(op, ReductionOp), dtype, word(mem_order, MemOrder), word(mem_scope, MemScope))


def load_ext(
    addr: object,
    dtype: type | None = None,
    count: int | None = None,
    order: MemOrder | None = None,
    scope: MemScope | None = None,
) -> object:
    """Loads a number, or a vector of `count`, in one instruction."""
    dtype = dtype or addr.dtype
    loaded = arch.load(
        place(addr), dtype if count is None else (count, dtype), word(order, MemOrder), word(scope, MemScope)
    )
    return loaded if count is None else Vector(loaded)


def store_ext(value: object, addr: object, order: MemOrder | None = None, scope: MemScope | None = None) -> None:
    """Stores a number or a vector in one instruction."""
    arch.store(place(addr), value, word(order, MemOrder), word(scope, MemScope))


def griddepcontrol(kind: GridDepAction) -> None:
    """Waits for the stream's previous kernel, or lets the next one start."""
    getattr(arch, f"griddepcontrol_{word(kind, GridDepAction)}")()


def fence_proxy(kind: Proxy, space: SharedSpace | None = None) -> None:
    """Orders this thread's ordinary accesses before those that TMA and wgmma make next."""
    arch.fence_proxy(word(kind, Proxy), word(space, SharedSpace))


def _proxies(from_proxy: Proxy, to_proxy: Proxy) -> str:
    if (word(from_proxy, Proxy), word(to_proxy, Proxy)) != ("generic", "tensormap"):
        raise ValueError("a fence in one direction goes from the generic proxy to that of tensor maps")
    return "fence.proxy.tensormap::generic"


def fence_proxy_release(scope: MemScope, from_proxy: Proxy = Proxy.GENERIC, to_proxy: Proxy = Proxy.TENSORMAP) -> None:
    """Releases this thread's changes to tensor maps."""
    asm(f"{_proxies(from_proxy, to_proxy)}.release.{word(scope, MemScope)};", **_TENSOR_MAPS)


def fence_proxy_acquire(
    scope: MemScope, addr: object, size: int, from_proxy: Proxy = Proxy.GENERIC, to_proxy: Proxy = Proxy.TENSORMAP
) -> None:
    """Acquires a tensor map that was changed and released."""
    text = f"{_proxies(from_proxy, to_proxy)}.acquire.{word(scope, MemScope)} [$0], {int(size)};"
    asm(text, global_address(addr), **_TENSOR_MAPS)


def fence_sync_restrict(order: MemOrder) -> None:
    """A cheap fence for the cluster, which releases this block's shared memory or acquires the whole cluster's."""
    spaces, name = {"release": "cta", "acquire": "cluster"}, word(order, MemOrder)
    if name not in spaces:
        raise ValueError(f"this fence acquires or releases, and cannot be {order}")
    asm(f"fence.{name}.sync_restrict::shared::{spaces[name]}.cluster;", arch="sm_90", ptx=86)


def mapa(addr: object, rank: Int32) -> Pointer:
    """The same place in the shared memory of another block of the cluster."""
    addr = place(addr)
    return arch.map_dsmem_ptr(addr if isinstance(addr, Pointer) else Pointer(Uint32, addr, "smem"), rank)
