"""What the threads of a warp or warpgroup do together."""

from __future__ import annotations

import _core
from _core import asm

from ..numeric import Boolean, Int32, typed
from ..tuples import may_pass_32_bits
from ..vector import elementwise
from .indexes import HOPPER, WARP_SIZE

FULL_MASK = 0xFFFFFFFF


def make_warp_uniform(value: Int32) -> Int32:
    """Lane 0's value. ptxas then keeps what derives from it in uniform registers."""
    if may_pass_32_bits(value):
        return value if _core.is_static(value) else _core.like(shuffle_sync(value, 0), value)
    if _core.is_static(value):
        return Int32(value)
    value = value if isinstance(value, Int32) else Int32(value)  # an index stays one
    return _core.like(asm("shfl.sync.idx.b32 $0, $1, 0, 31, -1;", value, result=Int32), value)


class elect_one:
    """`with elect_one():` runs in one lane of the warp, always the same. The whole warp must reach it."""

    def __init__(self) -> None:
        """Like any function of the library, it takes loc= and ip=."""

    def __condition__(self) -> Boolean:
        return asm("elect.sync _|$0, -1;", result=Boolean, **HOPPER)


def _shuffle(mode: str, default_clamp: int) -> object:
    def shuffle(value: object, offset: int, mask: int = FULL_MASK, mask_and_clamp: int = default_clamp) -> object:
        def exchange(number: object) -> object:
            number = typed(number)
            dtype, text = type(number), f"shfl.sync.{mode}.b32 $0, $1, $2, $3, $4;"
            padded = (Int32(number),) if dtype is Boolean else (number,) * max(32 // dtype.width, 1)
            words = [
                asm(text, word, Int32(offset), Int32(mask_and_clamp), Int32(mask), result=Int32)
                for word in _core.repack(padded, Int32)
            ]
            return Boolean(words[0]) if dtype is Boolean else _core.repack(words, dtype)[0]

        return elementwise(exchange, value)

    return shuffle


shuffle_sync = shuffle_sync_op = _shuffle("idx", WARP_SIZE - 1)
"""The value that the lane numbered `offset` holds."""
shuffle_sync_bfly = _shuffle("bfly", WARP_SIZE - 1)
"""The value that the lane holds whose number is this one's XOR `offset`."""
shuffle_sync_down = _shuffle("down", WARP_SIZE - 1)
"""The value that the lane `offset` above this one holds, or this lane's if there is none."""
shuffle_sync_up = _shuffle("up", 0)
"""The value that the lane `offset` below this one holds, or this lane's if there is none."""


def _vote(mode: str, result: type) -> object:
    return lambda pred, mask=FULL_MASK: asm(f"vote.sync.{mode} $0, $1, $2;", Boolean(pred), Int32(mask), result=result)


vote_ballot_sync = _vote("ballot.b32", Int32)
"""A word with a bit set for each lane whose predicate is true."""
vote_any_sync, vote_all_sync, vote_uni_sync = [_vote(f"{mode}.pred", Boolean) for mode in ("any", "all", "uni")]
"""Whether the predicate is true in any lane, true in all of them, or the same in all of them."""


def warp_reduction(val: object, op: object, threads_in_group: int = WARP_SIZE) -> object:
    """Folds `op` over each group of neighbouring lanes, whose size is a power of two. Every lane gets the result."""
    if threads_in_group not in (1, 2, 4, 8, 16, 32):
        raise ValueError(f"threads_in_group must be a power of two up to 32, not {threads_in_group}")
    for step in reversed(range(threads_in_group.bit_length() - 1)):
        val = op(val, shuffle_sync_bfly(val, 1 << step))
    return val


def warp_reduction_sum(val: object, threads_in_group: int = WARP_SIZE) -> object:
    """The sum over each group of neighbouring lanes, in every lane."""
    return warp_reduction(val, lambda a, b: a + b, threads_in_group)


def warp_reduction_max(val: object, threads_in_group: int = WARP_SIZE) -> object:
    """The maximum over each group of neighbouring lanes, in every lane."""
    return warp_reduction(val, lambda a, b: elementwise(max, a, b), threads_in_group)


def warp_redux_sync(
    value: Int32, kind: str, mask_and_clamp: int = FULL_MASK, abs: bool | None = None, nan: bool | None = None
) -> Int32:
    """Reduces 32-bit integers over the warp in one instruction: "add", "min", "max", "umin", "umax", "and", "or" or
    "xor". sm_100 also has "fmin" and "fmax" of Float32, which with `abs` take magnitudes, and with `nan`
    give NaN if any lane has it."""
    value = typed(value)
    if kind in ("umin", "umax") and value.ptx in ("s32", "u32"):
        text = f"redux.sync.{kind[1:]}.u32 $0, $1, $2;"
        return asm(text, value, Int32(mask_and_clamp), result=type(value), arch="sm_80")
    if kind in ("fmin", "fmax") and value.ptx == "f32":
        text = f"redux.sync.{kind[1:]}{'.abs' if abs else ''}{'.NaN' if nan else ''}.f32 $0, $1, $2;"
        return asm(text, value, Int32(mask_and_clamp), result=type(value), needs="redux_f32", ptx=86)
    if abs or nan:
        raise TypeError(f"abs and nan are for 'fmin' and 'fmax' of Float32, not {kind!r} of {type(value).__name__}")
    if kind not in ("add", "min", "max", "and", "or", "xor") or value.ptx not in ("s32", "u32"):
        raise TypeError(f"redux.sync has no {kind!r} of {type(value).__name__}")
    text = f"redux.sync.{kind}.{value.ptx if kind in ('add', 'min', 'max') else 'b32'} $0, $1, $2;"
    return asm(text, value, Int32(mask_and_clamp), result=type(value), arch="sm_80")


def _set_registers(direction: str, count: int) -> None:
    if count % 8 or not 24 <= count <= 256:
        _core.fail("limit", f"a thread's registers must be a multiple of 8 from 24 to 256, not {count}")
    asm(f"setmaxnreg.{direction}.sync.aligned.u32 $0;", int(count), needs="setmaxnreg", ptx=80)


def setmaxregister_increase(reg_count: int) -> None:
    """Raises the registers of each thread of the warpgroup to this count, waiting until others have freed them."""
    _set_registers("inc", reg_count)


def setmaxregister_decrease(reg_count: int) -> None:
    """Lowers the registers of each thread of the warpgroup to this count, so that others can take them."""
    _set_registers("dec", reg_count)


warpgroup_reg_alloc, warpgroup_reg_dealloc = setmaxregister_increase, setmaxregister_decrease
