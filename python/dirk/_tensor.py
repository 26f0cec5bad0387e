"""A framework's tensor, with what a compiled function is to know of it."""

import ctypes
import functools
import math
import sys
from typing import Any

from . import _narrow, _native
from ._bridge.proxies import evaluate, host
from ._bridge.recipes import Expressible
from ._bridge.script import Script
from ._devices import CPU
from ._errors import ArgumentError, UnsupportedError

Numbers = tuple[int, ...]
Multiples = tuple[int | None, ...] | None
Spec = tuple[Any, ...]


@functools.cache
def numeric(ptx: str) -> Any:
    if ptx.startswith("cf"):
        raise UnsupportedError("the kernel language has no complex numbers; pass a view of them as real ones")
    return host("numeric", ptx)


@functools.lru_cache(maxsize=4096)
def _marks(shape: Numbers, stride: Numbers, multiples: Multiples, method: str, *args: object) -> Multiples:
    marked: Multiples = host("marks", shape, stride, multiples, method, args)
    return marked


def inspect(tensor: Any) -> tuple[str, int | None, int, Numbers, Numbers]:
    """As _native.inspect. One of PyTorch's that has no memory is nowhere, and its storage starts at address 0."""
    if _narrow.holds_pairs(tensor):
        _, place, address, shape, stride = inspect(_narrow.as_bytes(tensor))
        return "e2m1", place, address, *_narrow.in_elements(shape, stride)
    if type(tensor).__name__ != "FakeTensor" and getattr(tensor, "is_meta", False) is not True:
        return _native.inspect(tensor)
    address = tensor.storage_offset() * tensor.element_size()
    return _torch_element(tensor.dtype), None, address, tuple(map(int, tensor.shape)), tuple(map(int, tensor.stride()))


@functools.cache
def _torch_element(dtype: Any) -> str:
    torch = sys.modules["torch"]
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return _native.inspect(torch.empty(0, dtype=dtype, device="cpu"))[0]


def tensor_spec(ptx: str, alignment: int, shape: Numbers, stride: Numbers, multiples: Multiples) -> Spec:
    """Each extent and stride is (its value, 0), or for a run-time one (an example, what it is a multiple of).
    Only a tensor that needs 64-bit indexes shows its size in its examples, which are rounded up to share a compile."""
    numbers = shape + stride
    span = 1 + sum([(extent - 1) * abs(step) for extent, step in zip(shape, stride, strict=True)])
    is_large = 0 not in shape and max(math.prod(shape), span) >= 2**31
    examples = [2 ** abs(x).bit_length() - 1 if is_large else 1 for x in numbers]
    leaves = zip(numbers, examples, multiples or [0] * len(numbers), strict=True)
    pairs = tuple([(example, m) if m else (x, 0) for x, example, m in leaves])
    return "tensor", ptx, alignment, pairs[: len(shape)], pairs[len(shape) :]


@functools.lru_cache(maxsize=4096)
def dynamic_spec(ptx: str, shape: Numbers, stride: Numbers) -> Spec:
    """Of a tensor that is passed as it is: aligned to an element, and dynamic but for its stride of 1."""
    pattern = tuple([min(x, 2) for x in shape]), tuple([1 if x == 1 else 2 for x in stride])
    return tensor_spec(ptx, numeric(ptx).bytes, shape, stride, _marks(*pattern, None, "mark_layout_dynamic"))


def _as_on_a_gpu(source: Any, place: int | None, address: int) -> int:
    """An address that is as aligned as this would be on a GPU, where PyTorch aligns a storage to 512 bytes. On the CPU
    it has only 64, and the simulator gives the memory an address of its own."""
    if place != CPU or not hasattr(source, "storage_offset"):
        return address
    offset = int(source.storage_offset() * source.element_size())
    return offset if (address - offset) % 64 == 0 else address


class Tensor(Expressible):
    """What from_dlpack gives. A compiled function is specialised to its layout, unless that is marked dynamic."""

    __stands_for__ = ("Tensor", "DeviceTensor")

    def __init__(self, source: Any, alignment: int | None) -> None:
        self._source = self._leaf = source
        self._ptx, self._place, self._address, self.shape, self.stride = inspect(source)
        if self._ptx in _narrow.WIDTHS:
            self._leaf = _narrow.as_bytes(source)
        self._alignment: int = max(alignment or 0, numeric(self._ptx).bytes)
        self._multiples: Multiples = None
        self._known: Spec | None = None
        if self._alignment & (self._alignment - 1):
            raise ArgumentError(f"assumed_align must be a power of two, not {alignment}")
        if self._address % self._alignment and _as_on_a_gpu(source, self._place, self._address) % self._alignment:
            raise ArgumentError(f"this tensor is at {self._address:#x}, which is not aligned to {alignment} bytes")

    def _spec(self) -> Spec:
        self._known = self._known or tensor_spec(self._ptx, self._alignment, self.shape, self.stride, self._multiples)
        return self._known

    def _express(self, script: Script) -> str:
        if script.captures_tensors:
            script.guard(self._spec)
            return script.tensor(self)
        return f"_host.tensor({self._ptx!r}, {self._address}, {self.shape}, {self.stride})"

    def _mark(self, method: str, *args: object) -> "Tensor":
        self._multiples, self._known = _marks(self.shape, self.stride, self._multiples, method, *args), None
        return self

    def mark_layout_dynamic(self, leading_dim: int | None = None, divisibility: int = 1) -> "Tensor":
        """Every extent and stride becomes a run-time value, except the stride of 1 of the leading dimension."""
        return self._mark("mark_layout_dynamic", leading_dim, divisibility)

    def mark_compact_shape_dynamic(
        self, mode: int, stride_order: Numbers | None = None, divisibility: int = 1
    ) -> "Tensor":
        """One extent becomes a run-time multiple of `divisibility`, and so do the strides that it is a factor of."""
        return self._mark("mark_compact_shape_dynamic", mode, stride_order and tuple(stride_order), divisibility)

    @property
    def element_type(self) -> Any:
        """May be set to another type of the same width. Bytes may also become narrower numbers, from their start."""
        return numeric(self._ptx)

    @element_type.setter
    def element_type(self, dtype: Any) -> None:
        if dtype.ptx == self._ptx:
            return
        if dtype.bytes != self.element_type.bytes or (_narrow.holds_pairs(self._source) and dtype.width != 4):
            raise ArgumentError(f"a tensor of {self.element_type} cannot be read as {dtype}, whose width differs")
        self._ptx, self._known = dtype.ptx, None
        if dtype.width < 8:
            self._leaf = _narrow.bytes_under(self._source, dtype.width, self.shape, self.stride)
        else:
            self._leaf = self._source, _narrow.passed_as(dtype.ptx)

    dtype = element_type

    def data_ptr(self) -> int:
        return self._address

    def __c_pointers__(self) -> list[ctypes.c_void_p]:
        """Where the tensor's address is kept. A program that stores another address there moves the view."""
        if "_cell" not in vars(self):
            if not hasattr(self._source, "untyped_storage") or self._leaf is not self._source:
                raise UnsupportedError("only a view of one of PyTorch's tensors, as its own type, can be moved")
            self._cell = ctypes.c_int64(self._address)
            del self._leaf  # so that each launch asks __getattr__ for it
        return [ctypes.c_void_p(ctypes.addressof(self._cell))]

    def _at_stored_address(self) -> Any:
        if self._cell.value != self._address:
            like, torch = self._source, sys.modules["torch"]
            span = 1 + sum([(extent - 1) * step for extent, step in zip(like.shape, like.stride(), strict=True)])
            storage = torch._C._construct_storage_from_data_pointer(self._cell.value, like.device, span * like.itemsize)
            self._source, self._address = (
                like.new_empty(0).set_(storage, 0, like.shape, like.stride()),
                self._cell.value,
            )
        return self._source

    def __getattr__(self, name: str) -> Any:
        if name == "_leaf" and "_cell" in vars(self):
            return self._at_stored_address()
        if name.startswith("_"):
            raise AttributeError(name)
        return evaluate("{}({}, {})", getattr, self, name)

    def __getitem__(self, coord: Any) -> Any:
        return self._elements()[self._index(coord)].item()

    def __setitem__(self, coord: Any, value: Any) -> None:
        self._elements()[self._index(coord)] = value

    def _elements(self) -> Any:
        """The framework's tensor, with this view's element type."""
        if (width := _narrow.WIDTHS.get(self._ptx, 8)) < 8:
            raise UnsupportedError(f"outside compiled code, a tensor of {width}-bit numbers cannot be indexed")
        if self._leaf is self._source or self._leaf[1] == _native.inspect(self._source)[0]:
            return self._source
        if "torch" not in sys.modules or not isinstance(self._source, sys.modules["torch"].Tensor):
            raise UnsupportedError("outside compiled code, only PyTorch's tensors can be indexed as another type")
        from .torch._cutlass import typed_view

        return typed_view(self)

    def _index(self, coord: Any) -> Numbers:
        index: Numbers = evaluate("_host.member('dirk.cute', 'idx2crd')({}, {})", coord, self.shape)
        return index

    def __repr__(self) -> str:
        return str(evaluate("{}({})", repr, self))
