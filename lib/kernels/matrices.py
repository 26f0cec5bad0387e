"""The library's entry points take plain numbers, and make their tensors here."""

from __future__ import annotations

from dirk import BFloat16, Float16, Float32, Int64, cute

TYPES = {"f16": Float16, "bf16": BFloat16, "f32": Float32}


def pointer(type_name: str, address: Int64) -> cute.Pointer:
    return cute.make_ptr(TYPES[type_name], address, cute.AddressSpace.gmem)


def matrix(type_name: str, is_row_major: bool, address: Int64, ld: Int64, shape: tuple) -> cute.Tensor | None:
    if type_name == "void":
        return None
    return cute.make_tensor(pointer(type_name, address), cute.make_layout(shape, (ld, 1) if is_row_major else (1, ld)))
