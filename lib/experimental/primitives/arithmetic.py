"""Instructions on registers."""

from __future__ import annotations

from enum import Enum

from _core import asm
from dirk import Int32, Uint32
from dirk.cute import arch
from dirk.cute.numeric import typed

from .operands import word

inline_ptx = inline_ptx_hl = arch.inline_ptx
add_packed_f32x2, sub_packed_f32x2 = arch.add_packed_f32x2, arch.sub_packed_f32x2
mul_packed_f32x2, fma_packed_f32x2 = arch.mul_packed_f32x2, arch.fma_packed_f32x2


def mov_b32(value: object, target_type: type = Int32) -> object:
    """The same 32 bits as another type."""
    return typed(value).bitcast(target_type)


class FPRoundingMode(Enum):
    RN = "rn"
    RZ = "rz"
    RM = "rm"
    RP = "rp"


class PermuteMode(Enum):
    """How prmt reads its selector. DEFAULT has a nibble for each byte of the result."""

    DEFAULT = ""
    F4E = ".f4e"
    B4E = ".b4e"
    RC8 = ".rc8"
    ECL = ".ecl"
    ECR = ".ecr"
    RC16 = ".rc16"


def prmt(lo: Int32, selector: Int32, mode: PermuteMode = PermuteMode.DEFAULT, hi: Int32 | None = None) -> Int32:
    """Picks four of the eight bytes of `hi` and `lo`."""
    operands = Int32(lo), Int32(0 if hi is None else hi), Int32(selector)
    return asm(f"prmt.b32{mode.value} $0, $1, $2, $3;", *operands, result=Int32, effects="none")


def convert_and_pack_integer(
    a: Int32, b: Int32, convert_type: type, is_signed: bool = False, c: Int32 | None = None
) -> Uint32:
    """Saturates a and b to a narrower integer, and packs a above b. Under 16 bits, c's low bits fill the rest."""
    if (c is None) != (convert_type.width == 16):
        raise ValueError("c fills what a and b leave of the result, so it is given for types under 16 bits alone")
    name = f"cvt.pack.sat.{'s' if is_signed else 'u'}{convert_type.width}.s32{'' if c is None else '.b32'}"
    operands = [Int32(each) for each in (a, b, c) if each is not None]
    return asm(f"{name} $0, $1;", operands, result=Uint32, effects="none", arch="sm_75")


class ReductionKind(Enum):
    """FMAX and FMIN are Blackwell's."""

    ADD = "add"
    AND = "and"
    OR = "or"
    XOR = "xor"
    MAX = "max"
    MIN = "min"
    UMAX = "umax"
    UMIN = "umin"
    FMAX = "fmax"
    FMIN = "fmin"


def redux_sync(
    val: Int32, kind: ReductionKind, mask_and_clamp: Int32, abs: bool | None = None, nan: bool | None = None
) -> Int32:
    """Reduces a 32-bit integer over the lanes of the mask, which all get the result."""
    val, name = typed(val), word(kind, ReductionKind)
    reading = {"max": Int32, "min": Int32, "umax": Uint32, "umin": Uint32}.get(name, type(val))
    return arch.warp_redux_sync(val.bitcast(reading), name.removeprefix("u"), mask_and_clamp, abs, nan).bitcast(
        type(val)
    )
