"""MLIR's classes of types and values, as far as programs use them to call the dialects."""

from __future__ import annotations

from collections import namedtuple

from dirk import BFloat16, Boolean, Float16, Float32, Float64, Numeric, dtype

Value = Numeric


class Location:
    """For annotations."""


class InsertionPoint:
    """For annotations."""


class IntegerType:
    @staticmethod
    def get_signless(width: int) -> type:
        return Boolean if width == 1 else dtype(f"Int{width}")

    get_signed = get_signless

    @staticmethod
    def get_unsigned(width: int) -> type:
        return dtype(f"Uint{width}")


def _float_type(numeric: type) -> type:
    return type(f"{numeric.__name__}Type", (), {"get": staticmethod(lambda: numeric)})


F16Type, BF16Type, F32Type, F64Type = map(_float_type, (Float16, BFloat16, Float32, Float64))


class IntegerAttr:
    """An attribute is the constant itself."""

    @staticmethod
    def get(type: type, value: object) -> Numeric:
        return type(value)


FloatAttr = IntegerAttr
_MapPointer = namedtuple("_MapPointer", "alignment")


class VectorType(namedtuple("VectorType", "count element_type")):
    """VectorType(vector.type) is that type, with its parts by name."""

    def __new__(cls, cast_from_type: tuple) -> VectorType:
        return tuple.__new__(cls, cast_from_type)

    shape = property(lambda self: [self.count])

    @staticmethod
    def get(shape: list, element_type: type) -> VectorType:
        if len(shape) != 1:
            raise ValueError(f"a vector has one dimension, not {len(shape)}")
        return VectorType((shape[0], element_type))


_FLOATS = {"f16": "Float16", "bf16": "BFloat16", "f32": "Float32", "f64": "Float64"}


class Type:
    @staticmethod
    def parse(asm: str) -> object:
        """Reads a scalar type, a vector, a pointer, or an LLVM struct of scalars and vectors."""
        text = asm.replace(" ", "")
        if text.startswith("!llvm.struct<(") and text.endswith(")>"):
            return [Type.parse(field) for field in text.removeprefix("!llvm.struct<(").removesuffix(")>").split(",")]
        if text.startswith("vector<") and text.endswith(">"):
            count, _, element = text.removeprefix("vector<").removesuffix(">").partition("x")
            return VectorType((int(count), Type.parse(element)))
        if text.startswith("!cute.ptr<!cute_nvgpu.tma_descriptor_tiled,generic"):
            return _MapPointer(64)
        if text.startswith("!llvm.ptr"):
            return dtype("Int32" if text.removeprefix("!llvm.ptr") in ("<3>", "<6>", "<7>") else "Int64")
        if text in _FLOATS:
            return dtype(_FLOATS[text])
        if text.startswith("i") and text[1:].isdigit():
            return IntegerType.get_signless(int(text[1:]))
        raise ValueError(f"Dirk has no type {asm!r}")
