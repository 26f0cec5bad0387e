"""Tensors of the types that no register holds. A compiled function is given their bytes."""

import math
import sys
from typing import Any

from ._errors import ArgumentError, UnsupportedError

Numbers = tuple[int, ...]
Leaves = tuple[tuple[int, int], ...]  # of a spec: each is a value, and what a run-time one is a multiple of

WIDTHS = {"s4": 4, "e2m1": 4, "e2m3": 6, "e3m2": 6, "ue8m0": 8}


def passed_as(ptx: str) -> str:
    """The type that the extension checks a tensor for."""
    return "u8" if ptx in WIDTHS else "f32" if ptx == "tf32" else ptx


def holds_pairs(tensor: Any) -> bool:
    """Whether it is one of PyTorch's whose elements are each two FP4 numbers."""
    pair = getattr(sys.modules.get("torch"), "float4_e2m1fn_x2", None)
    return pair is not None and getattr(tensor, "dtype", None) is pair


def as_bytes(tensor: Any) -> Any:
    """What the extension takes for a tensor of one of these types, or of bytes that hold them."""
    return tensor.view(sys.modules["torch"].uint8) if holds_pairs(tensor) else (tensor, "u8")


def _contiguous_mode(stride: Numbers) -> int:
    if 1 not in stride:
        raise ArgumentError(f"a tensor of numbers under a byte needs a mode whose stride is 1, and these are {stride}")
    return max(i for i, step in enumerate(stride) if step == 1)


def in_elements(shape: Numbers, stride: Numbers) -> tuple[Numbers, Numbers]:
    """From a layout in bytes."""
    mode = _contiguous_mode(stride)
    return tuple(x * (1 + (i == mode)) for i, x in enumerate(shape)), tuple(
        x * (1 + (i != mode)) for i, x in enumerate(stride)
    )


def whole_bytes(width: int) -> tuple[int, int]:
    """The fewest elements that fill whole bytes, and those bytes."""
    return 8 // math.gcd(width, 8), width // math.gcd(width, 8)


def _as_bytes(width: int, value: int, multiple: int) -> tuple[int, int]:
    group, group_bytes = whole_bytes(width)
    if multiple:
        return value * group_bytes, multiple // math.gcd(multiple, group) * group_bytes
    if value % group:
        fault = "odd" if group == 2 else f"no multiple of {group}"
        raise ArgumentError(
            f"a tensor of {width}-bit numbers must have whole bytes in each row, and {value} is {fault}"
        )
    return value // group * group_bytes, 0


def in_bytes(width: int, extents: Leaves, strides: Leaves) -> tuple[Leaves, Leaves]:
    """From a spec's layout in elements."""
    mode = _contiguous_mode(tuple(0 if multiple else value for value, multiple in strides))
    return tuple(_as_bytes(width, *x) if i == mode else x for i, x in enumerate(extents)), tuple(
        x if i == mode or extents[i] == (1, 0) else _as_bytes(width, *x) for i, x in enumerate(strides)
    )


def bytes_under(tensor: Any, width: int, shape: Numbers, stride: Numbers) -> Any:
    """The bytes that numbers of this width and this layout take, from the start of the tensor."""
    if not hasattr(tensor, "as_strided"):
        raise UnsupportedError(f"only PyTorch's tensors can be read as {width}-bit numbers")
    layout = in_bytes(width, *[tuple((x, 0) for x in numbers) for numbers in (shape, stride)])
    return tensor.view(sys.modules["torch"].uint8).as_strided(*[[x for x, _ in leaves] for leaves in layout])
