"""Splits a compiled function's arguments into a spec, which it is compiled for, and leaves, which it is launched
with. The rules are those of docs/language.md."""

import ctypes
import dataclasses
import functools
import types
import typing
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from . import _narrow
from ._bridge.guards import fields_of
from ._bridge.kinds import PLAIN, annotations_of, event_number, is_event, is_stream, is_tensor, plain_number
from ._bridge.proxies import Class, Value, host
from ._bridge.script import Script
from ._frameworks import stream_number
from ._tensor import Spec, Tensor, dynamic_spec, inspect, tensor_spec

CONSTEXPR, STREAM = "constexpr", "stream"
NATURAL = "natural"  # the hint for a number whose own value chooses its run-time type


class CurrentStream:
    """The example of a stream that a call leaves out. Stream 0 is the framework's current one."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, 0


def hint_for(annotation: Any) -> str | None:
    """CONSTEXPR, STREAM, a numeric type's name in PTX, or None. A union has the hint that its members agree on."""
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        hints = {hint_for(each) for each in typing.get_args(annotation)} - {None}
        return hints.pop() if len(hints) == 1 else None
    name = getattr(annotation, "__name__", None) if isinstance(annotation, type) else None
    if isinstance(annotation, Class):
        return CONSTEXPR if name == "Constexpr" else getattr(annotation, "ptx", None)
    return STREAM if name in ("CUstream", "cudaStream_t", "Stream") else None


class Constant:
    """Compares plain values by type and value, and others by identity."""

    __slots__ = ("key", "value")

    def __init__(self, value: object) -> None:
        self.value, self.key = value, self._key(value)

    @staticmethod
    def _key(value: Any) -> object:
        kind = type(value)
        if kind is tuple:
            return tuple(map(Constant._key, value))
        return (kind, value.hex() if kind is float else value) if kind in PLAIN else id(value)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self.key == other.key


def _record_fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(type(value)) or hasattr(type(value), "__c_pointers__"):  # the CuTe DSL's JitArgument
        return {name: reader() for name, reader in fields_of(value).items()}
    return None


@functools.lru_cache(maxsize=256)
def _field_hints(kind: type, types_numbers: bool) -> dict[str, str]:
    annotations = {name: each for cls in reversed(kind.__mro__) for name, each in annotations_of(cls).items()}
    hints = {name: hint_for(each) for name, each in annotations.items()}
    return {name: hint for name, hint in hints.items() if hint and (types_numbers or hint is CONSTEXPR)}


def _natural_type(number: float) -> str:
    if isinstance(number, bool):
        return "pred"
    return "f32" if isinstance(number, float) else "s32" if -(2**31) <= number < 2**31 else "s64"


def outline(value: Any) -> Any:
    """What another process can know of a constant."""
    fields = _record_fields(value)
    if fields is None and type(value) not in (tuple, list):
        return repr(plain_number(value))
    return tuple(map(outline, value if fields is None else fields.values()))


class Outlined(NamedTuple):
    """Takes the place of a Constant in a function that was loaded from a file."""

    value: Any


def _fits_outline(expected: Any, value: Any) -> bool:
    if value is None or not isinstance(expected, tuple):
        return value is None or expected == outline(value)
    items = _items(value)
    return items is not None and len(items) == len(expected) and all(map(_fits_outline, expected, items))


def _fits_constant(expected: Any, value: Any) -> bool:
    """In TVM-FFI's convention, None stands for a constant at any depth."""
    if value is None or value is expected:
        return True
    wanted, items = _items(expected), _items(value)
    if wanted is None or items is None or not (isinstance(value, tuple | list) or type(value) is type(expected)):
        return not is_tensor(value) and (expected == value) is True
    return len(items) == len(wanted) and all(map(_fits_constant, wanted, items))


def _items(value: Any) -> Sequence[Any] | None:
    if isinstance(value, tuple | list):
        return value
    fields = _record_fields(value)
    return None if fields is None else list(fields.values())


def bare_address(value: Any) -> int | None:
    if hasattr(type(value), "__tvm_ffi_opaque_ptr__"):
        return int(value.__tvm_ffi_opaque_ptr__())
    return (value.value or 0) if isinstance(value, ctypes.c_void_p) else value if type(value) is int else None


def _library_argument(value: Value) -> Any:
    if "_argument" not in vars(value) or value._recipe.edits:
        vars(value)["_argument"] = host("as_argument", value)
    return vars(value)["_argument"]


class Leaves:
    def __init__(self, is_ffi: bool = False) -> None:
        self._is_ffi = is_ffi  # TVM-FFI's convention
        self.values: list[Any] = []
        self.place: int | None = None  # of the tensors
        self.stream: object = None  # the first that is not the default one

    def split(self, value: Any, hint: str | None = None) -> Spec:
        kind: type = type(value)
        if hint is CONSTEXPR:
            return "constant", Constant(value)
        if kind is Tensor:
            self.place = value._place
            self.values.append(value._leaf)
            return value._spec()  # type: ignore[no-any-return]
        if kind in PLAIN:
            return self._number(value, hint) if hint and kind in (bool, int, float) else ("constant", Constant(value))
        if isinstance(value, Value):
            return self._library_value(value, hint)
        if is_tensor(value):
            ptx, self.place, _, shape, stride = inspect(value)
            self.values.append(_narrow.as_bytes(value) if ptx in _narrow.WIDTHS else value)
            return dynamic_spec(ptx, shape, stride)
        if is_stream(value):
            return self._number(value, STREAM)
        if is_event(value):
            return self._number(event_number(value), "u64")
        if plain_number(value) is not value:
            return self.split(plain_number(value), hint)
        fields = _record_fields(value)
        items = fields.values() if fields is not None else value if kind in (tuple, list) else ()
        if fields is None:
            specs = tuple([self.split(item, hint if hint is NATURAL else None) for item in items])
        else:
            specs = tuple(map(self.split, items, map(_field_hints(kind, self._is_ffi).get, fields)))
        if all(spec[0] == "constant" for spec in specs):
            return "constant", Constant(value)
        return ("items", kind, specs) if fields is None else ("record", kind, specs, tuple(fields))

    def _number(self, value: Any, ptx: str) -> Spec:
        if ptx is not STREAM:
            self.values.append(value)
            return "number", _natural_type(value) if ptx is NATURAL else ptx
        self.values.append(stream_number(value))
        if self.values[-1] and self.stream is None:
            self.stream = value
        return "number", "u64", STREAM

    def _library_value(self, value: Value, hint: str | None) -> Spec:
        if value._number is not None:
            own = type(value).ptx  # type: ignore[attr-defined]
            return self._number(value._number, hint if hint and hint is not NATURAL else own)
        match _library_argument(value):
            case ("pointer", ptx, alignment, space, address):
                self.values.append(address)
                return "pointer", ptx, min(alignment, vars(value).get("_assumed_align", alignment)), space
            case ("tensor", *details):
                self.values.append(value)
                return tensor_spec(*details)
        return "constant", Constant(value)

    def gather(self, spec: Spec, value: Any) -> bool:
        """Takes the leaves of a later call's value, if it can fit the spec. The launch checks tensors and numbers."""
        kind = spec[0]
        if kind == "tensor":
            if type(value) is Tensor:
                value = value._leaf
            elif spec[1] in _narrow.WIDTHS and is_tensor(value) and inspect(value)[0] in (spec[1], "u8", "s8"):
                value = _narrow.as_bytes(value)
            self.values.append(value)
            return True
        if kind == "number":
            number = value if type(value) in PLAIN else plain_number(value)
            number = number._number if isinstance(number, Value) else number
            if is_stream(number) or (STREAM in spec and isinstance(number, int)):
                self._number(number, STREAM)
                return True
            if not isinstance(number, int | float) and is_event(number):
                number = event_number(number)
            self.values.append(number)
            return isinstance(number, int | float)
        if kind == "pointer":
            return self._gather_pointer(spec, value)
        if kind == "constant":
            expected = spec[1].value
            if type(spec[1]) is Outlined:
                return _fits_outline(expected, value) if self._is_ffi else expected == outline(value)
            if self._is_ffi and _fits_constant(expected, value):
                return True
            return spec[1] == Constant(value) or (not is_tensor(value) and (expected == value) is True)
        items = _items(value)
        if items is None or len(items) != len(spec[2]):
            return False
        if kind == "items":
            fits = isinstance(value, tuple | list)
        elif type(value) is spec[1] or not self._is_ffi:  # a loaded function has only the class's name
            fits = spec[1] in (type(value), type(value).__name__)
        else:
            fields = _record_fields(value)
            fits = fields is None or tuple(fields) == spec[3]
        return fits and all(map(self.gather, spec[2], items))

    def _gather_pointer(self, spec: Spec, value: Any) -> bool:
        address = bare_address(value)
        if address is not None:
            self.values.append(address)
            return bool(address % spec[2] == 0)
        found = self.split(value)
        # A generic pointer that the host made is to global memory.
        is_same_space = found[3:] == spec[3:] or (found[3:], spec[3:]) == (("generic",), ("gmem",))
        return found[:2] == spec[:2] and is_same_space and self.values[-1] % spec[2] == 0


def express(script: Script, spec: Spec) -> str:
    """The argument of lib/cute/arguments.py that receives the leaves."""
    if spec[0] == "constant":
        return f"_host.argument('constant', {script.express(spec[1].value)})"
    if spec[0] not in ("items", "record"):
        return f"_host.argument{spec!r}"
    parts = [express(script, each) for each in spec[2]]
    if spec[0] == "items":
        return f"_host.argument('items', {script.express(spec[1])}, [{', '.join(parts)}])"
    fields = ", ".join(f"{name!a}: {part}" for name, part in zip(spec[3], parts, strict=True))
    return f"_host.argument('record', {script.express(spec[1])}, {{{fields}}})"


def formals(name: str, spec: Spec) -> Iterator[tuple[Any, ...]]:
    """What the extension checks each leaf against."""
    if spec[0] == "tensor":
        layout = _narrow.in_bytes(width, *spec[3:]) if (width := _narrow.WIDTHS.get(spec[1], 8)) < 8 else spec[3:]
        yield name, _narrow.passed_as(spec[1]), spec[2], *layout
    elif spec[0] in ("number", "pointer"):
        yield name, "s64" if spec[0] == "pointer" else spec[1]
    elif spec[0] != "constant":
        for i, each in enumerate(spec[2]):
            yield from formals(f"{name}.{spec[3][i]}" if spec[0] == "record" else f"{name}[{i}]", each)
