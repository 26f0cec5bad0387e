"""@cute.struct: a plan of memory, usually shared memory."""

from __future__ import annotations

import _core

from .layout import Swizzle
from .numeric import bytes_for, bytes_of
from .pointer import Pointer, recast_ptr
from .tensor import Tensor, tensor_in_place
from .tuples import round_up


class _Field:
    def __init__(self, size: int, alignment: int, view: object) -> None:
        """view makes the field's value from a pointer to it."""
        self.size, self.alignment, self.view = size, alignment, view


class _Range:
    def __init__(self, pointer: Pointer, count: int) -> None:
        self.pointer, self.count = pointer, count

    size = property(lambda self: self.count)
    size_in_bytes = property(lambda self: bytes_for(self.count, self.pointer.dtype))

    def data_ptr(self) -> Pointer:
        return self.pointer

    def _element(self, index: int) -> Pointer:
        if isinstance(index, int) and not 0 <= index < self.count:
            raise IndexError(f"index {index} is outside a MemRange of {self.count}")
        return self.pointer + index

    def __getitem__(self, index: int) -> object:
        return self._element(index).load()

    def __setitem__(self, index: int, value: object) -> None:
        self._element(index).store(value)

    def get_tensor(self, layout: object, swizzle: Swizzle | None = None, dtype: type | None = None) -> Tensor:
        return tensor_in_place(recast_ptr(self.pointer, swizzle, dtype), layout)


def _field_of(annotation: object) -> _Field:
    if isinstance(annotation, _Field):
        return annotation
    if isinstance(annotation, struct):
        return _Field(annotation.size_in_bytes(), annotation.alignment, annotation)
    if not hasattr(annotation, "ptx"):
        raise TypeError(f"a field is a numeric type, a MemRange, an Align or a struct, not {annotation}")
    return _Field(bytes_of(annotation), bytes_of(annotation), lambda pointer: recast_ptr(pointer, dtype=annotation))


def _assign(instance: object, name: str, value: object) -> None:
    field = vars(instance).get(name)
    if isinstance(field, Pointer) and not isinstance(value, Pointer):
        field.store(value)
    else:
        object.__setattr__(instance, name, value)


class struct:
    """Lays the annotated fields of a class out in order. A scalar field's value is a pointer to it, and assigning a
    number to the field stores that."""

    overlaps = False  # whether every field starts at the same byte

    class MemRange:
        """`MemRange[dtype, count]` is a field that is an array. Its value has data_ptr() and get_tensor(layout)."""

        def __class_getitem__(cls, parameters: tuple) -> _Field:
            dtype, count = parameters
            return _Field(
                bytes_for(count, dtype),
                bytes_of(dtype),
                lambda pointer: _Range(recast_ptr(pointer, dtype=dtype), count),
            )

    class Align:
        """`Align[field, bytes]` is a field that starts at a multiple of so many bytes."""

        def __class_getitem__(cls, parameters: tuple) -> _Field:
            field = _field_of(parameters[0])
            return _Field(field.size, max(field.alignment, parameters[1]), field.view)

    def __init__(self, cls: type) -> None:
        self.cls, self.fields, self.alignment, end = cls, [], 1, 0
        for name, annotation in _core.annotations(cls):
            field = _field_of(annotation)
            start = 0 if self.overlaps else round_up(end, field.alignment)
            self.fields.append((name, start, field))
            self.alignment, end = max(self.alignment, field.alignment), max(end, start + field.size)
        self.end = end
        self._placed = type(cls.__name__, (cls,), {"__setattr__": _assign})

    def size_in_bytes(self) -> int:
        """The bytes that an instance takes, with its padding."""
        return round_up(self.end, self.alignment)

    __sizeof__ = size_in_bytes

    def __alignof__(self) -> int:
        return self.alignment

    def place(self, locate: object) -> object:
        """An instance whose fields lie where locate(name, offset, field) says."""
        instance = object.__new__(self._placed)
        for name, offset, field in self.fields:
            setattr(instance, name, field.view(locate(name, offset, field)))
        return instance

    def __call__(self, base: Pointer) -> object:
        return self.place(lambda name, offset, field: base.at(base.address + offset))


class union(struct):
    """As struct, but every field starts at the same byte."""

    overlaps = True


def native_struct(cls: type | None = None, zero_init: bool = True, packed: bool = False) -> object:
    """A record of typed numbers in registers. Any object can be that here, so this only supplies the constructor."""
    if cls is None:
        return native_struct
    fields = dict(_core.annotations(cls))

    def __init__(self: object, *args: object, **kwargs: object) -> None:
        given = {**dict(zip(fields, args)), **kwargs}
        if len(given) != len(args) + len(kwargs) or any([name not in fields for name in given]):
            _core.fail("signature", f"the fields of {cls.__name__} are {', '.join(fields)}")
        for name, dtype in fields.items():
            setattr(self, name, dtype(given.get(name, 0)) if hasattr(dtype, "ptx") else given.get(name))

    cls.__init__, cls._fields = __init__, tuple(fields)
    return cls
