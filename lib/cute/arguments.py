"""How a script's values cross into a compiled function. Each kind of argument is made from an example. `receive` gives
the value inside the function; `send` adds a later call's numbers to a list, or says that the value does not fit."""

from __future__ import annotations

import _core

from .control import Constexpr
from .numeric import Int32, Int64, Numeric, Uint64, whole_bytes
from .pointer import Pointer
from .tensor import Tensor, make_tensor
from .tuples import flatten_to_tuple, is_tuple, repeat_like, unflatten

_WIDEST_ACCESS = 16
_LARGE = 2**31


class Constant:
    def __init__(self, value: object) -> None:
        self.value = value

    def receive(self, name: str) -> object:
        return self.value

    def send(self, value: object, numbers: list) -> bool:
        return value is self.value or value == self.value

    def __repr__(self) -> str:
        return f"the constant {self.value!r}"


class Number:
    def __init__(self, dtype: type, multiple: int = 1, is_extent: bool = False) -> None:
        self.dtype, self.multiple, self.is_extent = dtype, multiple, is_extent

    def receive(self, name: str, points_to: str | None = None) -> Numeric:
        number = _core.parameter(self.dtype, name, self.multiple, self.is_extent, points_to)
        if self.is_extent:
            return _core.assume(number, self.multiple, 0)
        return _core.assume(number, self.multiple) if self.multiple > 1 else number

    def send(self, value: object, numbers: list) -> bool:
        if not isinstance(value, (int, float, Numeric)):
            return False
        numbers.append(value)
        if self.dtype.is_float:
            return True
        return (
            self.dtype(value).value == (value.value if isinstance(value, Numeric) else value)
            and value % self.multiple == 0
        )

    def __repr__(self) -> str:
        return self.dtype.__name__ + (f" in multiples of {self.multiple}" if self.multiple > 1 else "")


class Stream(Number):
    def __init__(self) -> None:
        super().__init__(Uint64)


class CurrentStream(Stream):
    """The example of a stream that a call leaves out. It then stands for stream 0, which is the current one."""

    def send(self, value: object, numbers: list) -> bool:
        return super().send(0 if isinstance(value, CurrentStream) else value, numbers)


class Address:
    def __init__(self, pointer: Pointer, alignment: int | None = None) -> None:
        self.pointer, self.number = pointer, Number(Int64, alignment or min(pointer.alignment, _WIDEST_ACCESS))

    def receive(self, name: str, layout: str = "") -> Pointer:
        points_to = f"{self.pointer.dtype.__name__}, aligned to {self.number.multiple} bytes{layout}"
        return self.pointer.at(self.number.receive(name, points_to))

    def send(self, value: object, numbers: list) -> bool:
        return (
            isinstance(value, Pointer)
            and value.dtype is self.pointer.dtype
            and value.alignment > 0
            and self.number.send(value.address, numbers)
        )

    def __repr__(self) -> str:
        return f"{self.pointer} aligned to {self.number.multiple}"


class Items:
    def __init__(self, kind: type, items: list) -> None:
        self.kind, self.items = kind, items

    def receive(self, name: str) -> object:
        return self.kind([item.receive(f"{name}_{i}") for i, item in enumerate(self.items)])

    def send(self, value: object, numbers: list) -> bool:
        return (
            is_tuple(value)
            and len(value) == len(self.items)
            and all([item.send(x, numbers) for item, x in zip(self.items, value)])
        )

    def __repr__(self) -> str:
        return repr(self.kind(self.items))


class Record:
    """A named tuple, a dataclass or a native_struct, whose fields are arguments."""

    def __init__(self, kind: type, fields: dict) -> None:
        self.kind, self.fields = kind, fields

    def receive(self, name: str) -> object:
        values = {field: item.receive(f"{name}_{field}") for field, item in self.fields.items()}
        if issubclass(self.kind, tuple):
            return self.kind(**values)
        record = object.__new__(self.kind)
        vars(record).update(values)
        return record

    def send(self, value: object, numbers: list) -> bool:
        return type(value) is self.kind and all(
            [item.send(getattr(value, field), numbers) for field, item in self.fields.items()]
        )

    def __repr__(self) -> str:
        return f"{self.kind.__name__} with {self.fields}"


def _leaf(example: int, multiple: int | None, is_extent: bool) -> Constant | Number:
    if multiple is None:
        return Constant(example)
    return Number(Int32 if is_extent and example < _LARGE else Int64, multiple, is_extent)


class _InBytes:
    """An extent or a stride of a tensor of numbers under a byte, which crosses as a count of bytes."""

    def __init__(self, leaf: Number, dtype: type) -> None:
        self.group, self.group_bytes = whole_bytes(dtype)
        groups = leaf.multiple // min(leaf.multiple & -leaf.multiple, self.group)
        self.number = Number(leaf.dtype, groups * self.group_bytes, leaf.is_extent)

    def receive(self, name: str) -> Numeric:
        return self.number.receive(name) // self.group_bytes * self.group

    def send(self, value: object, numbers: list) -> bool:
        return value % self.group == 0 and self.number.send(value // self.group * self.group_bytes, numbers)

    def __repr__(self) -> str:
        return f"twice {self.number}" if self.group == 2 else f"4/3 of {self.number}"


def _in_bytes(leaves: list, rank: int, dtype: type) -> list:
    """The contiguous mode's extent counts bytes, and so do the other modes' strides."""
    contiguous = [i for i in range(rank) if isinstance(leaves[rank + i], Constant) and leaves[rank + i].value == 1]
    if not contiguous:
        _core.fail("layout", f"a tensor of {dtype.width}-bit numbers needs a mode whose stride is 1")
    are_scaled = [i == contiguous[-1] for i in range(rank)] + [i != contiguous[-1] for i in range(rank)]
    return [
        _InBytes(x, dtype) if is_scaled and isinstance(x, Number) else x for x, is_scaled in zip(leaves, are_scaled)
    ]


def _is_large(extents: tuple, strides: tuple) -> bool:
    """Whether an index or an offset in a tensor may pass 32 bits. No term is larger than it need be to tell."""
    size, span = 1, 1
    for extent, stride in zip(extents, strides):
        extent, stride = [min(abs(x if isinstance(x, int) else Int64(x)), _LARGE) for x in (extent, stride)]
        size = min(size * extent, _LARGE)
        span = min(span + (extent - 1) * stride, _LARGE)
    return (size == _LARGE) | ((span == _LARGE) & (size > 0))


class Array:
    """A tensor. For each extent and then stride, its `multiples` has None, or what a run-time one is a multiple of."""

    def __init__(self, tensor: Tensor, alignment: int | None = None) -> None:
        modes = tensor._plain.shape, tensor._plain.stride
        self.address, self.profile = Address(tensor._start, alignment), repeat_like(0, modes)
        leaves = flatten_to_tuple(modes)
        multiples = getattr(tensor, "multiples", [None] * len(leaves))
        self.symbols = getattr(tensor, "symbols", ())
        rank = len(leaves) // 2
        self.is_large = _is_large(leaves[:rank], leaves[rank:])
        leaves = [_leaf(leaves[i], multiples[i], i < rank) for i in range(2 * rank)]
        self.leaves = Items(tuple, leaves if tensor.dtype.width >= 8 else _in_bytes(leaves, rank, tensor.dtype))

    def receive(self, name: str) -> Tensor:
        leaves = self.leaves.items
        rank = len(leaves) // 2
        names = [f"{name}_{part}{i}" for part in ("shape", "stride") for i in range(rank)]
        shown = [str(leaf.value) if isinstance(leaf, Constant) else x for leaf, x in zip(leaves, names)]
        pointer = self.address.receive(name, f", with layout ({', '.join(shown[:rank])}):({', '.join(shown[rank:])})")
        received = tuple([leaf.receive(x) for leaf, x in zip(leaves, names)])
        _core.sized_tensor(name, self.is_large, _is_large(received[:rank], received[rank:]))
        return make_tensor(pointer, _core.make_layout(*unflatten(received, self.profile)))

    def send(self, value: object, numbers: list) -> bool:
        if not isinstance(value, Tensor) or not self.address.send(value._start, numbers):
            return False
        return self.leaves.send(flatten_to_tuple((value._plain.shape, value._plain.stride)), numbers)

    def __repr__(self) -> str:
        return f"a tensor at {self.address} whose extents and strides are {self.leaves}"


def described_array(dtype: type, alignment: int, extents: tuple, strides: tuple) -> Array:
    """For a tensor that is not at hand. Each extent and stride is (value, multiple), and a multiple of 0 is static."""
    layout = _core.make_layout(tuple([value for value, _ in extents]), tuple([value for value, _ in strides]))
    tensor = Tensor(Pointer(dtype, Int64(0), "gmem"), layout)
    tensor.multiples = [multiple or None for _, multiple in extents + strides]
    return Array(tensor, alignment)


def shared_symbols(tensors: list) -> list:
    """From each tensor's `symbols`, the places of each sym_int that has several. A place is (tensor, leaf)."""
    places = {}
    for i, symbols in enumerate(tensors):
        for leaf, symbol in enumerate(symbols):
            if symbol is not None:
                places.setdefault(id(symbol), []).append((i, leaf))
    return [group for group in places.values() if len(group) > 1]


def _tensors_in(argument: object, value: object, name: str) -> list:
    """(name, Array, received tensor) for each tensor in an argument."""
    if isinstance(argument, Items):
        parts = [(item, value[i], f"{name}[{i}]") for i, item in enumerate(argument.items)]
    elif isinstance(argument, Record):
        parts = [(item, getattr(value, field), f"{name}.{field}") for field, item in argument.fields.items()]
    else:
        return [(name, argument, value)] if isinstance(argument, Array) else []
    return [found for part in parts for found in _tensors_in(*part)]


def check_symbols(arguments: dict, received: list) -> None:
    """Makes the host function stop if a sym_int has two values. The stride of a mode with one element is arbitrary."""
    tensors = [found for name, value in zip(arguments, received) for found in _tensors_in(arguments[name], value, name)]
    for group in shared_symbols([array.symbols for _, array, _ in tensors]):
        earlier = []
        for i, leaf in group:
            name, _, tensor = tensors[i]
            is_stride, mode = divmod(leaf, len(tensor.shape))
            title = f"{'stride' if is_stride else 'extent'} {mode} of '{name}'"
            number = (tensor.stride if is_stride else tensor.shape)[mode]
            is_free = tensor.shape[mode] <= 1 if is_stride else False
            for other_title, other, other_is_free in earlier:
                assert (number == other) | is_free | other_is_free, (
                    f"{other_title} and {title} were compiled as one sym_int, and they differ"
                )
            earlier.append((title, number, is_free))


def argument_for(value: object, annotation: type | None = None) -> object:
    """Typed numbers, and those that an annotation types, are run-time values; Python's own are constants."""
    if isinstance(value, (Array, Constant, Stream)):
        return value.address if annotation is Pointer and isinstance(value, Array) else value
    if annotation is Constexpr:
        return Constant(value)
    if isinstance(value, (int, float, Numeric)) and hasattr(annotation, "ptx"):
        return Number(annotation)
    if isinstance(value, Numeric):
        return Number(type(value))
    if isinstance(value, Pointer):
        return Address(value)
    if isinstance(value, Tensor) and isinstance(value._start, Pointer):
        return Array(value)
    if type(value) in (tuple, list):
        items = [argument_for(item) for item in value]
        if not all([isinstance(item, Constant) for item in items]):
            return Items(type(value), items)
    if any([hasattr(type(value), mark) for mark in ("_fields", "__dataclass_fields__")]):
        given = value._asdict() if is_tuple(value) else vars(value)
        fields = {name: argument_for(item) for name, item in given.items()}
        if not all([isinstance(item, Constant) for item in fields.values()]):
            return Record(type(value), fields)
    return Constant(value)
