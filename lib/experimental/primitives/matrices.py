"""The tensor cores' instructions for a warp, on words of registers."""

from __future__ import annotations

from enum import Enum

import _core
from _core import asm
from dirk import Int32, Vector
from dirk.cute.numeric import numeric_named, repack
from dirk.cute.nvgpu import warp

from .operands import shared_address, word


class MMALayout(Enum):
    ROW = "row"
    COL = "col"


class MMAType(Enum):
    F16 = "f16"
    BF16 = "bf16"
    TF32 = "tf32"
    F64 = "f64"
    S8 = "s8"
    U8 = "u8"
    E4M3 = "e4m3"
    E5M2 = "e5m2"


class LoadShape(Enum):
    """M16N16 is Blackwell's, for bytes."""

    M8N8 = "m8n8"
    M16N16 = "m16n16"


class LoadSrcFormat(Enum):
    B16 = "b16"
    B8 = "b8"


class StoreShape(Enum):
    """M16N8 is Blackwell's, for bytes."""

    M8N8 = "m8n8"
    M16N8 = "m16n8"


def _needs(shape: str, arch: str) -> dict:
    return {"arch": arch} if shape == "m8n8" else {"needs": "fp4", "ptx": 86}


def _words(values: object) -> tuple:
    parts = values if isinstance(values, (tuple, list)) else [values]
    return repack([each for part in parts for each in getattr(part, "values", (part,))], Int32)


def ldmatrix(
    ptr: object, num: int, layout: MMALayout, shape: LoadShape = LoadShape.M8N8, src_format: LoadSrcFormat | None = None
) -> object:
    """Loads `num` words for each lane: one Int32, or a vector of 2 or 4. COL transposes each matrix."""
    shape = word(shape, LoadShape)
    count, element = (num, "b16") if shape == "m8n8" else (num // 2, "b8")
    if word(src_format, LoadSrcFormat) not in (None, element) or num not in (1, 2, 4) or not count:
        raise ValueError(f"ldmatrix of shape {shape} loads 1, 2 or 4 words of {element}, not {num} of {src_format}")
    name = f"ldmatrix.sync.aligned.{shape}.x{count}{'.trans' * (word(layout, MMALayout) == 'col')}.shared.{element}"
    results = ", ".join([f"${i}" for i in range(num)])
    words = asm(
        f"{name} {{{results}}}, [${num}];", shared_address(ptr), result=(Int32,) * num, **_needs(shape, "sm_75")
    )
    return words[0] if num == 1 else Vector.from_elements(words, Int32)


def stmatrix(ptr: object, sources: object, layout: MMALayout, shape: StoreShape = StoreShape.M8N8) -> None:
    """Stores 1, 2 or 4 words from each lane. COL transposes each matrix."""
    words, shape = _words(sources), word(shape, StoreShape)
    name = f"stmatrix.sync.aligned.{shape}.x{len(words)}{'.trans' * (word(layout, MMALayout) == 'col')}.shared"
    asm(f"{name}.b{16 if shape == 'm8n8' else 8} [$0], {{$1}};", shared_address(ptr), words, **_needs(shape, "sm_90"))


def mma_sync(
    res: list,
    shape: tuple,
    layout_a: MMALayout,
    layout_b: MMALayout,
    operand_a: list,
    operand_b: list,
    operand_c: list,
    multiplicand_a_ptx_type: MMAType = MMAType.F16,
    multiplicand_b_ptx_type: MMAType | None = None,
) -> tuple:
    """One mma.sync. `res` lists the types of the accumulators, which come back as a tuple."""
    if (word(layout_a, MMALayout), word(layout_b, MMALayout)) != ("row", "col"):
        raise ValueError("mma.sync takes A by rows and B by columns")
    a, b = [
        numeric_named(word(each or multiplicand_a_ptx_type, MMAType))
        for each in (multiplicand_a_ptx_type, multiplicand_b_ptx_type)
    ]
    accumulator = res[0][1] if isinstance(res[0], tuple) else res[0]
    op = warp.MmaSyncOp(a, accumulator, shape, b)
    operands = [each if a.width == 64 else _words(each) for each in (operand_a, operand_b, operand_c)]
    for name, dtype, given in zip("ABC", (a, b, accumulator), operands):
        if len(given) * given[0].width != op.fragment_size(name) * dtype.width:
            _core.fail(
                "layout", f"operand {name} of this MMA is {op.fragment_size(name)} {dtype.__name__} in each lane"
            )
    count, held = len(res), type(operands[2][0])
    results = ", ".join([f"${i}" for i in range(count)])
    text = f"{op.spelling} {{{results}}}, {{${count}}}, {{${count + 1}}}, {{${count + 2}}};"
    totals = asm(text, *operands, result=(held,) * count, arch=op.arch, ptx=op.version)
    parts = [repack((each,), accumulator) for each in totals]
    return tuple([each[0] if len(each) == 1 else Vector.from_elements(each, accumulator) for each in parts])
