"""Single arithmetic instructions."""

from __future__ import annotations

import _core
from _core import asm

from ..numeric import Float32, Int32, Int64, Uint64, dtype, typed

_LOG2_E = 1.4426950408889634


def _extreme(name: str, plain: object) -> object:
    def extreme(a: Float32, b: Float32, nan: bool = False, abs: bool = False, ftz: bool = False) -> Float32:
        """With nan, a NaN wins. With abs, magnitudes are compared, and the sign is the product of both signs."""
        if not (nan or abs or ftz):
            return plain(Float32(a), Float32(b))
        text = f"{name}{'.ftz' * ftz}{'.NaN' * nan}{'.xorsign.abs' * abs}.f32 $0, $1, $2;"
        needs = {"arch": "sm_86", "ptx": 72} if abs else {"arch": "sm_80" if nan else "sm_70"}
        return asm(text, Float32(a), Float32(b), result=Float32, effects="none", **needs)

    return extreme


fmax = _extreme("max", max)
"""The larger of two Float32."""
fmin = _extreme("min", min)
"""The smaller of two Float32."""


def mul_hi(a: Int32, b: Int32) -> Int32:
    """The upper half of the product of two integers."""
    both = type(typed(a) * b)
    return asm(f"mul.hi.{both.ptx} $0, $1, $2;", both(a), both(b), result=both, effects="none")


def mul_wide(a: Int32, b: Int32) -> Int64:
    """The whole product of two integers of 16 or 32 bits, in a type that is twice as wide."""
    narrow = type(typed(a) * b)
    if narrow.is_float or narrow.width not in (16, 32):
        raise TypeError(f"mul_wide takes integers of 16 or 32 bits, not {narrow.__name__}")
    wide = dtype(f"{'Int' if narrow.signed else 'Uint'}{2 * narrow.width}")
    return wide(narrow(a)) * wide(narrow(b))


def rcp_approx(a: Float32) -> Float32:
    """1 / a, by the hardware's approximation."""
    return asm("rcp.approx.ftz.f32 $0, $1;", Float32(a), result=Float32, effects="none")


def exp2(a: Float32) -> Float32:
    """2 to the power of a Float32, by the hardware's approximation."""
    return asm("ex2.approx.ftz.f32 $0, $1;", Float32(a), result=Float32, effects="none")


def _needs_no_instruction(value: Int32) -> bool:
    """The host has no PTX, and a constant should stay one."""
    return _core.stage() != "kernel" or _core.is_static(value)


def _unsigned(value: Int32) -> Uint64:
    return Uint64(dtype(f"Uint{value.width}")(value))


def popc(value: Int32) -> Int32:
    """Counts the bits that are set."""
    value = typed(value)
    if _needs_no_instruction(value):
        counts = _unsigned(value)
        for step, mask in ((1, 0x5555555555555555), (2, 0x3333333333333333), (4, 0x0F0F0F0F0F0F0F0F)):
            counts = (counts & mask) + (counts >> step & mask)
        return type(value)(counts * 0x0101010101010101 >> 56)
    return type(value)(asm(f"popc.b{value.width} $0, $1;", value, result=Int32, effects="none"))


def clz(value: Int32) -> Int32:
    """Counts the leading zeros."""
    value = typed(value)
    if _needs_no_instruction(value):
        filled = _unsigned(value)
        for step in (1, 2, 4, 8, 16, 32):
            filled |= filled >> step
        return type(value)(value.width - popc(filled))
    return type(value)(asm(f"clz.b{value.width} $0, $1;", value, result=Int32, effects="none"))


def brev(value: Int32) -> Int32:
    """Reverses the bits of an integer of 32 or 64."""
    value = typed(value)
    return asm(f"brev.b{value.width} $0, $1;", value, result=type(value), effects="none")


def bfind(value: Int32) -> Int32:
    """The position of the highest bit that is not a sign bit, or -1 if there is none."""
    value = typed(value)
    return asm(f"bfind.{value.ptx} $0, $1;", value, result=Int32, effects="none")


def log2_of_pow2_int(value: Int32) -> Int32:
    """The exponent of a power of two."""
    return 31 - clz(Int32(value))


def prmt(src: Int32, src_reg_shifted: Int32, prmt_indices: Int32) -> Int32:
    """Picks four of the eight bytes, one for each low nibble of the indices."""
    src = typed(src)
    return asm(
        "prmt.b32 $0, $1, $2, $3;", src, Int32(src_reg_shifted), Int32(prmt_indices), result=type(src), effects="none"
    )


def lop3(a: Int32, b: Int32, c: Int32, lut: int) -> Int32:
    """Any bitwise function of three words. `lut` is that function of 0xF0, 0xCC and 0xAA."""
    if not isinstance(lut, int) or not 0 <= lut <= 0xFF:
        raise ValueError(f"lop3's table is a compile-time number from 0 to 255, not {lut}")
    a = typed(a)
    if a.is_float or a.width != 32:
        raise TypeError(f"lop3 takes integers of 32 bits, not {type(a).__name__}")
    return asm("lop3.b32 $0, $1, $2, $3, $4;", a, Int32(b), Int32(c), lut, result=type(a), effects="none")


def _pairwise(operation: str) -> object:
    """Blackwell does a pair in one instruction; here it is two."""

    def apply(src_a: tuple, src_b: tuple, src_c: tuple | None = None, rnd: str = "rn", ftz: bool = False) -> tuple:
        if (src_c is None) == (operation == "fma"):
            raise TypeError(f"{operation} takes {'three' if operation == 'fma' else 'two'} pairs")
        pairs, rnd = [pair for pair in (src_a, src_b, src_c) if pair is not None], getattr(rnd, "value", rnd or "rn")
        if rnd not in ("rn", "rz", "rm", "rp"):
            raise ValueError(f"there is no rounding {rnd!r}")
        text = f"{operation}.{rnd}{'.ftz' if ftz else ''}.f32 $0, $1;"
        return tuple(
            [asm(text, [Float32(x) for x in operands], result=Float32, effects="none") for operands in zip(*pairs)]
        )

    return apply


add_packed_f32x2, sub_packed_f32x2, mul_packed_f32x2, fma_packed_f32x2 = map(_pairwise, ("add", "sub", "mul", "fma"))
"""The sums, differences, products or fused multiply-adds of pairs of Float32, as a pair."""


def calc_packed_f32x2_op(src_a: tuple, src_b: tuple, src_c: tuple | None, calc_func: object, **modes: object) -> tuple:
    """Applies one of the dialect's packed operations to pairs of Float32."""
    return calc_func(src_a, src_b, src_c, **modes)


def exp_packed_f32x2(pair: tuple) -> tuple:
    """e to the power of each of two Float32, by the hardware's approximation."""
    return tuple(map(exp2, mul_packed_f32x2(pair, (_LOG2_E, _LOG2_E))))
