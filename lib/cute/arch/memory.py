"""Atomics, loads and stores with an ordering, and raw shared memory."""

from __future__ import annotations

import _core
from _core import asm

from ..numeric import Boolean, Float32, Int32, Int64, Integer, Uint8, bytes_for, numeric_named, repack, typed
from ..pointer import Pointer
from ..vector import TensorSSA
from .barriers import in_block, mbarrier_address
from .indexes import HOPPER

_SPACES = {"gmem": ".global", "smem": ".shared", "dsmem": ".shared::cluster", "generic": ""}


def _qualifiers(ptr: object, sem: str | None, scope: str | None) -> tuple:
    """A pointer, or a bare address: 32 bits for shared memory, and 64 for any other."""
    if not isinstance(ptr, (Pointer, Integer)):
        raise TypeError(f"a pointer is needed here, not {type(ptr).__name__}; a tensor's is its .iterator")
    address = ptr._swizzled_address() if isinstance(ptr, Pointer) else ptr
    space = ptr.space if isinstance(ptr, Pointer) else "smem" if address.width == 32 else "generic"
    if space not in _SPACES:
        _core.fail("address-space", f"this instruction cannot reach {space}")
    if sem in ("weak", "volatile"):  # PTX gives these no scope
        return f".{sem}{_SPACES[space]}", address
    if sem not in (None, "relaxed", "acquire", "release", "acq_rel") or scope not in (
        None,
        "cta",
        "cluster",
        "gpu",
        "sys",
    ):
        raise ValueError(f"there is no ordering {sem!r} at scope {scope!r}")
    return (f".{sem or 'relaxed'}.{scope or 'gpu'}" if sem or scope else "") + _SPACES[space], address


def _element(ptr: object, val: object) -> object:
    return ptr.dtype(val) if isinstance(ptr, Pointer) else typed(val)


# Operation: the types that it has.
_WORDS = ("s32", "u32", "s64", "u64")
_TYPES = {"add": (*_WORDS, "f16", "bf16", "f32", "f64"), "exch": (*_WORDS, "f32", "f64")}


def _operation(name: str, dtype: type) -> str:
    if name not in ("add", "min", "max", "and", "or", "xor", "exch") or dtype.ptx not in _TYPES.get(name, _WORDS):
        raise TypeError(f"there is no atomic {name} for {dtype.__name__}")
    if dtype.ptx == "bf16" and not _core.target_has("bf16_arithmetic"):
        _core.fail("unsupported", f"an atomic add of BFloat16 needs sm_90 or later, and the target is {_core.target()}")
    if name == "add":
        return f"add.noftz.{dtype.ptx}" if dtype.width == 16 else f"add.{dtype.ptx.replace('s64', 'u64')}"
    return f"{name}.{dtype.ptx}" if name in ("min", "max") else f"{name}.b{dtype.width}"


def _atomic(operation: str) -> object:
    def atomic(ptr: Pointer, val: object, sem: str | None = None, scope: str | None = None) -> object:
        """Returns the old value."""
        (qualifiers, address), val = _qualifiers(ptr, sem, scope), _element(ptr, val)
        return asm(f"atom{qualifiers}.{_operation(operation, type(val))} $0, [$1], $2;", address, val, result=type(val))

    return atomic


atomic_add, atomic_min, atomic_max = _atomic("add"), _atomic("min"), _atomic("max")
"""An atomic addition, minimum or maximum."""
atomic_and, atomic_or, atomic_xor, atomic_exch = _atomic("and"), _atomic("or"), _atomic("xor"), _atomic("exch")
"""An atomic bitwise operation or exchange."""


def _atomic_extreme(if_positive: str, if_negative: str) -> object:
    def extreme(
        ptr: Pointer, val: Float32, sign_bit: bool | None = None, sem: str | None = None, scope: str | None = None
    ) -> Float32:
        """An atomic maximum or minimum of Float32, which returns the old value. Positive floats are ordered as their
        bits are, and negative ones in reverse. `sign_bit` promises val's sign, and saves a branch."""
        if isinstance(ptr, Pointer) and ptr.dtype is not Float32:
            raise TypeError(f"this atomic is for Float32, not {ptr.dtype.__name__}")
        (qualifiers, address), bits = _qualifiers(ptr, sem, scope), Float32(val).bitcast(Int32)
        if bits < 0 if sign_bit is None else sign_bit:
            return asm(f"atom{qualifiers}.{if_negative}.u32 $0, [$1], $2;", address, bits, result=Int32).bitcast(
                Float32
            )
        return asm(f"atom{qualifiers}.{if_positive}.s32 $0, [$1], $2;", address, bits, result=Int32).bitcast(Float32)

    return extreme


atomic_fmax, atomic_fmin = _atomic_extreme("max", "min"), _atomic_extreme("min", "max")


def atomic_max_float32(ptr: Pointer, value: Float32, positive_only: bool = True) -> Float32:
    """As atomic_fmax. With positive_only, `value` must not be negative."""
    return atomic_fmax(ptr, value, sign_bit=False if positive_only else None)


def atomic_cas(ptr: Pointer, cmp: object, val: object, sem: str | None = None, scope: str | None = None) -> object:
    """Atomically stores `val` if memory holds `cmp`, and returns the old value."""
    dtype = ptr.dtype if isinstance(ptr, Pointer) else type(typed(val))
    qualifiers, address = _qualifiers(ptr, sem, scope)
    return asm(f"atom{qualifiers}.cas.b{dtype.width} $0, [$1], $2, $3;", address, dtype(cmp), dtype(val), result=dtype)


def _suffix(dtype: type) -> str:
    return f"b{dtype.width}" if dtype.width > 8 else "s8" if dtype.ptx == "s8" else "u8"


def _cache(cop: str | None, choices: tuple) -> str:
    if cop is not None and cop not in choices:
        raise ValueError(f"cop is one of {choices}, not {cop!r}")
    return f".{cop}" if cop else ""


def _vector(values: tuple) -> str:
    if len(values) not in (1, 2, 4):
        _core.fail("layout", f"one instruction moves 1, 2 or 4 words, not {len(values)}")
    return f".v{len(values)}" if len(values) > 1 else ""


def _hints(level1_eviction_priority: str | None, level_prefetch_size: str | None = None) -> None:
    if level1_eviction_priority not in (
        None,
        "evict_normal",
        "evict_first",
        "evict_last",
        "evict_no_allocate",
        "evict_unchanged",
    ):
        raise ValueError(f"there is no priority of eviction {level1_eviction_priority!r}")
    if level_prefetch_size not in (None, "size_64b", "size_128b", "size_256b"):
        raise ValueError(f"there is no size of prefetch {level_prefetch_size!r}")


def _in_shared_space(ptr: object, dtype: type, ss: str | None) -> object:
    if ss not in (None, "cta", "cluster"):
        raise ValueError(f"a shared space is 'cta' or 'cluster', not {ss!r}")
    return Pointer(dtype, Int32(getattr(ptr, "address", ptr)), "dsmem") if ss == "cluster" else ptr


def _word_for(count: int, dtype: type) -> type:
    """What a vector's instruction moves. Its elements stay whole, so that each is atomic."""
    return dtype if dtype.width >= 32 else numeric_named(f"b{min(count * dtype.width, 32)}")


def load(
    ptr: Pointer,
    dtype: type,
    sem: str | None = None,
    scope: str | None = None,
    cop: str | None = None,
    ss: str | None = None,
    level1_eviction_priority: str | None = None,
    level_prefetch_size: str | None = None,
) -> object:
    """Loads a number, or a vector of up to 16 bytes, with PTX's memory order `sem`, its `scope` and its cache operator
    `cop`. With ss="cluster", a bare address may be in another block."""
    if dtype is Boolean:
        return Boolean(load(ptr, Uint8, sem, scope, cop, ss))
    _hints(level1_eviction_priority, level_prefetch_size)
    count, element = dtype if isinstance(dtype, tuple) else (1, dtype)
    word = _word_for(count, element)
    words = (word,) * (count * element.width // word.width)
    qualifiers, address = _qualifiers(_in_shared_space(ptr, element, ss), sem, scope)
    name = f"ld{qualifiers}{_cache(cop, ('ca', 'cg', 'cs', 'lu', 'cv'))}{_vector(words)}.{_suffix(word)}"
    results = ", ".join([f"${i}" for i in range(len(words))])
    text = f"{name} {results if len(words) == 1 else '{' + results + '}'}, [${len(words)}];"
    values = repack(asm(text, address, result=words), element)
    return TensorSSA(values, count, element) if isinstance(dtype, tuple) else values[0]


def store(
    ptr: Pointer,
    val: object,
    sem: str | None = None,
    scope: str | None = None,
    cop: str | None = None,
    ss: str | None = None,
    level1_eviction_priority: str | None = None,
) -> None:
    """Stores a number, or a vector of up to 16 bytes. The keywords are those of load."""
    _hints(level1_eviction_priority)
    values = val.values if isinstance(val, TensorSSA) else (_element(ptr, val),)
    values = [Uint8(value) if isinstance(value, Boolean) else value for value in values]
    values = repack(values, _word_for(len(values), type(values[0])))
    qualifiers, address = _qualifiers(_in_shared_space(ptr, type(values[0]), ss), sem, scope)
    text = f"st{qualifiers}{_cache(cop, ('wb', 'cg', 'cs', 'wt'))}{_vector(values)}.{_suffix(type(values[0]))}"
    asm(f"{text} [$0], {'{$1}' if len(values) > 1 else '$1'};", address, values)


def prefetch(addr: Pointer, cache_level: str | None = None, tensormap: bool = False) -> None:
    """Starts to fetch a line of global memory into "L1" or by default "L2", or else a tensor map."""
    if cache_level not in ((None,) if tensormap else (None, "L1", "L2")):
        raise ValueError(f"a prefetch is of a tensor map, or into 'L1' or 'L2', not {cache_level!r}")
    address = Int64(getattr(addr, "address", addr))
    if tensormap:
        asm("prefetch.tensormap [$0];", address, **HOPPER)
    else:
        asm(f"prefetch.{cache_level or 'L2'} [$0];", address)


def address_of_map(tensor_map: object) -> Int64:
    """The generic address of a tensor map that the host made."""
    return asm("mov.u64 $0, $1;", tensor_map, result=Int64, effects="none")


def convert_shared_address(address: Integer) -> Integer:
    """The generic address of 64 bits for a shared one of 32, or the reverse."""
    verb, result = ("cvta.shared", Int64) if address.width == 32 else ("cvta.to.shared", Int32)
    return result(asm(f"{verb}.u64 $0, $1;", Int64(address), result=Int64, effects="none"))


def red(
    ptr: Pointer, val: object, op: str, dtype: object = None, sem: str | None = None, scope: str | None = None
) -> None:
    """An atomic without a result. A vector of 2 or 4 Float32 adds to global memory.
    dtype, a type or PTX's name for one, is what the operation computes in. By default it is the pointer's."""
    values = val.values if isinstance(val, TensorSSA) else (_element(ptr, val),)
    if dtype is not None:
        dtype = numeric_named(dtype) if isinstance(dtype, str) else dtype
        if isinstance(ptr, Pointer) and dtype.width != ptr.dtype.width:
            raise TypeError(f"a red of {dtype.__name__} does not fit a pointer to {ptr.dtype.__name__}")
        values = tuple(map(dtype, val.values if isinstance(val, TensorSSA) else (val,)))
    (qualifiers, address), suffix = _qualifiers(ptr, sem, scope), _operation(op, type(values[0]))
    if len(values) == 1:
        return asm(f"red{qualifiers}.{suffix} [$0], $1;", address, values)
    if suffix != "add.f32" or ".shared" in qualifiers:
        raise TypeError("a vector's red adds Float32 to global memory")
    return asm(f"red{qualifiers}.add{_vector(values)}.f32 [$0], {{$1}};", address, values, arch="sm_90", ptx=81)


class _Remote(Pointer):
    """Into the shared memory of another block of the cluster."""

    is_wide = False

    def at(self, address: int) -> Pointer:
        return _Remote(self.dtype, address, self.space, self.swizzle)

    def read(self, offsets: tuple) -> tuple:
        return tuple([load(self + offset, self.dtype) for offset in offsets])

    def write(self, offsets: tuple, values: tuple) -> None:
        for offset, value in zip(offsets, values):
            store(self + offset, value)


def map_dsmem_ptr(smem_ptr: Pointer, cta_rank_in_cluster: int) -> Pointer:
    """A pointer to the same shared memory in another block of the cluster. That block must not exit while it is
    used."""
    if getattr(smem_ptr, "space", None) != "smem" or smem_ptr.anchor is not None:
        _core.fail("address-space", f"only a plain or fully aligned pointer to smem can be mapped, not {smem_ptr}")
    address = in_block(smem_ptr.address, cta_rank_in_cluster)
    return _Remote(smem_ptr.dtype, _core.assume(address, smem_ptr.alignment), "dsmem", smem_ptr.swizzle)


mapa = map_dsmem_ptr


def store_async_dsmem(smem_ptr: Pointer, value: object, mbar_ptr: Pointer, peer_cta_rank: int) -> None:
    """Stores 1, 2 or 4 words in another block's shared memory, and counts their bytes on that block's mbarrier. Both
    pointers name the places in this block."""
    words = repack(
        [typed(each) for each in (value if isinstance(value, (tuple, list, TensorSSA)) else (value,))], Int32
    )
    target, barrier = map_dsmem_ptr(smem_ptr, peer_cta_rank), in_block(mbarrier_address(mbar_ptr), peer_cta_rank)
    name = f"st.async.weak.shared::cluster.mbarrier::complete_tx::bytes{_vector(words)}.b32"
    text = f"{name} [$0], {'{$1}' if len(words) > 1 else '$1'}, [$2];"
    asm(text, target._swizzled_address(), words, barrier, arch="sm_90", ptx=81)


def alloc_smem(element_type: type, size_in_elems: int, alignment: int | None = None) -> Pointer:
    """Allocates shared memory for so many elements, and returns a pointer to it."""
    address = _core.allocate_shared(bytes_for(size_in_elems, element_type), alignment or element_type.bytes, None)
    return Pointer(element_type, address, "smem")


def unbounded(address: Int32) -> Int32:
    """The same shared address, which the simulator no longer holds to the allocation that it came from."""
    return _core.like(asm("mov.u32 $0, $1;", address, result=Int32, effects="none"), address)


def get_dyn_smem(element_type: type, alignment: int | None = None) -> Pointer:
    """A pointer to the shared memory after the allocations. The launch's `smem` must cover them and whatever is used
    from here on."""
    start = alloc_smem(element_type, 0, alignment)
    return start.at(unbounded(start.address))
