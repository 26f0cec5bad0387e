"""What a tensor's layout counts from: an address, or a coordinate."""

from __future__ import annotations

from enum import Enum

import _core
import dirk
from dirk import cute

from .layout import Swizzle
from .numeric import Int32, Int64, Integer, bytes_of, expect
from .swizzles import period
from .tuples import add


class AddressSpace(Enum):
    """The memory that a pointer points into: any, global, shared, registers, or another block's shared."""

    generic = 0
    gmem = 1
    smem = 3
    rmem = 5
    tmem = 6
    dsmem = 7


class PointerType:
    """What is known of a pointer at compile time."""

    def __init__(self, pointer: Pointer) -> None:
        self.value_type, self.address_space, self.alignment = pointer.dtype, pointer.memspace, pointer.alignment
        self.is_swizzled, self.swizzle_type = pointer.swizzle is not None, pointer.swizzle or Swizzle(0, 4, 3)


class Pointer:
    """A typed address in bytes. A swizzle acts on the address itself, as the hardware's does; with an anchor, on its
    distance from there."""

    __printf__ = True  # printf shows more of it than its text does
    part = 0  # in tensor memory, whose addresses count words: the element of the word that it points to
    half = 0  # for a type under a byte: which of the elements that share the bytes at its address it points to

    def __init__(
        self,
        base: type | Pointer | Integer,
        address: int | None = None,
        space: str | AddressSpace | None = None,
        swizzle: Swizzle | None = None,
        anchor: int | None = None,
        dtype: type | None = None,
    ) -> None:
        """`Pointer(other, dtype=, space=)` is the place of another pointer, or of a bare address. Otherwise `base` is
        the type of the elements."""
        if address is None:
            if not isinstance(base, Pointer):
                base = make_ptr(dtype, base, space or (AddressSpace.smem if base.width == 32 else AddressSpace.generic))
            other = base if space is None else base.tospace(space)
            base, address, space, swizzle, anchor = (
                dtype or other.dtype,
                other.address,
                other.space,
                other.swizzle,
                other.anchor,
            )
        self.dtype, self.address, self.space, self.swizzle, self.anchor = base, address, space, swizzle, anchor

    value_type = property(lambda self: self.dtype)
    type = property(PointerType)
    memspace = property(lambda self: AddressSpace[self.space])
    is_wide = property(lambda self: self.space != "smem" and self.space != "rmem" and self.space != "tmem")

    @property
    def alignment(self) -> int:
        """The bytes that the element's place is known to be aligned to. A swizzle may move it within a row."""
        known, swizzle = self._address_alignment, self.swizzle
        may_move = swizzle is not None and swizzle.num_bits and known < period(swizzle)
        return min(known, max(1 << swizzle.num_base, self.dtype.bytes)) if may_move else known

    @property
    def _address_alignment(self) -> int:
        """The most that is known, in bytes. It is 0 if the pointer may be to the middle of a byte."""
        if self.dtype.width < 8 and _core.divisor(self.half) != 0:
            return 0
        multiple = _core.divisor(self.address) or 1024
        return max(multiple & -multiple, self.dtype.bytes)

    def at(self, address: int) -> Pointer:
        """A pointer like this one, at another address."""
        return Pointer(self.dtype, address, self.space, self.swizzle, self.anchor)

    def __add__(self, offset: int) -> Pointer:
        if not isinstance(offset, (int, Integer)):
            raise TypeError(f"a pointer moves by a whole number of elements, not by {type(offset).__name__}")
        if self.space == "tmem":
            return self._in_tensor_memory(Int32(offset) + self.part)
        if self.dtype.width >= 8:
            return self.at(self.address + type(self.address)(offset) * self.dtype.bytes)
        place, (group, group_bytes) = type(self.address)(offset) + self.half, cute.numeric.whole_bytes(self.dtype)
        moved = self.at(self.address + place // group * group_bytes)
        moved.half = 0 if _core.divisor(place) % group == 0 else Int32(place % group)
        return moved

    __radd__ = __add__

    def _in_tensor_memory(self, elements: Int32) -> Pointer:
        per_word = 32 // self.dtype.width
        moved = self.at(self.address + (elements >> per_word.bit_length() - 1))
        moved.part = 0 if _core.divisor(elements) % per_word == 0 else elements & per_word - 1
        return moved

    def __sub__(self, offset: int) -> Pointer:
        return self + -offset

    def align(self, min_align: int) -> Pointer:
        """Rounds the address up to a multiple of so many bytes."""
        return self if self._address_alignment >= min_align else self.at((self.address + (min_align - 1)) & -min_align)

    @property
    def ptr(self) -> Pointer:
        """Itself, since a struct's scalar field is a pointer already."""
        return self

    def raw_ptr(self) -> Pointer:
        """Itself, since a tensor's pointer has the methods of cutlass.Pointer."""
        return self

    def tospace(self, space: AddressSpace) -> Pointer:
        """The same place as a generic pointer, or a generic one's place in global or shared memory."""
        return dirk.base_dsl.accesses.in_space(self, space.name)

    def load(
        self,
        count: int | None = None,
        alignment: int | None = None,
        is_volatile: bool = False,
        is_invariant: bool = False,
    ) -> object:
        """The element that it points to, or a vector of `count`. `alignment` is a promise, in bytes."""
        return dirk.base_dsl.accesses.load(self, count, alignment, is_volatile)

    def store(self, value: object, alignment: int | None = None, is_volatile: bool = False) -> None:
        """Writes the element that it points to, or a vector from there on."""
        dirk.base_dsl.accesses.store(self, value, alignment, is_volatile)

    def masked_load(self, mask: object, pass_thru: object = None, alignment: int | None = None) -> object:
        """A vector of the elements whose flags are set, with `pass_thru` or zero in place of the others."""
        return dirk.base_dsl.accesses.masked_load(self, mask, pass_thru, alignment)

    def masked_store(self, value: object, mask: object, alignment: int | None = None) -> None:
        """Writes the elements of a vector whose flags are set."""
        dirk.base_dsl.accesses.masked_store(self, value, mask, alignment)

    def apply_swizzle(self, swizzle: Swizzle) -> Pointer:
        """A pointer to where a swizzle of the address puts this element."""
        return self.at(_core.assume(swizzle(self.address), min(self.alignment, 1 << swizzle.num_base)))

    def load_swizzled(self, swizzle: Swizzle, alignment: int | None = None, count: int | None = None) -> object:
        """As load, from where a swizzle of the address puts each element."""
        return Pointer(self.dtype, self.address, self.space, swizzle).load(count, alignment)

    def store_swizzled(self, value: object, swizzle: Swizzle, alignment: int | None = None) -> None:
        """As store, to where a swizzle of the address puts each element."""
        Pointer(self.dtype, self.address, self.space, swizzle).store(value, alignment)

    def __getitem__(self, offset: int) -> object:
        return (self + offset).read((0,))[0]

    def __setitem__(self, offset: int, value: object) -> None:
        (self + offset).write((0,), (self.dtype(value),))

    def toint(self, dtype: type | None = None) -> int:
        """The plain address. A swizzle moves only the accesses, so make_ptr and recast_ptr can rebuild the pointer."""
        return self.address if dtype is None else dtype(self.address)

    def _swizzled_address(self) -> int:
        """Where the element lies that this points to."""
        if self.swizzle is None:
            return self.address
        return (
            self.swizzle(self.address)
            if self.anchor is None
            else self.anchor + self.swizzle(self.address - self.anchor)
        )

    to_llvm_ptr = ir_value = toint
    llvm_ptr, max_alignment = property(toint), alignment

    def _access(self) -> tuple:
        if self.space == "tmem":
            _core.fail("address-space", "tensor memory is read and written only by the copies of tcgen05")
        swizzle = self.swizzle and self.swizzle.parameters
        return self.space, self.dtype, self.address, swizzle if self.anchor is None else (*swizzle, self.anchor)

    def read(self, offsets: tuple) -> tuple:
        """The elements at these offsets. Contiguous runs move as vectors, as far as their alignment is known."""
        return cute.narrow.read(self, offsets) if self.dtype.is_coded else _core.load(*self._access(), offsets)

    def write(self, offsets: tuple, values: tuple) -> None:
        """Stores the values at these offsets."""
        if self.dtype.is_coded:
            cute.narrow.write(self, offsets, values)
        else:
            _core.store(*self._access(), offsets, values)

    def registers(self, offsets: tuple) -> tuple:
        """Operands that an instruction updates in place."""
        return _core.places(*self._access(), offsets)

    def __repr__(self) -> str:
        return f"ptr<{self.dtype.ptx}, {self.space}{f', {self.swizzle}' if self.swizzle else ''}>"


class Coordinates:
    """The iterator of a tensor whose elements are their own coordinates."""

    dtype, space = Int32, "generic"

    def __init__(self, origin: object, is_wide: bool = False) -> None:
        """Without `is_wide`, every coordinate is known to fit in 32 bits."""
        self.origin, self.is_wide = origin, is_wide

    def __add__(self, offset: object) -> Coordinates:
        return Coordinates(add(self.origin, offset, self.is_wide), self.is_wide)

    def read(self, offsets: tuple) -> tuple:
        return tuple([add(self.origin, offset, self.is_wide) for offset in offsets])

    def __repr__(self) -> str:
        return str(self.origin)


class Gathered:
    """The iterator of a tensor whose layout ends in a function: an element lies at pointer + inner(offset)."""

    def __init__(self, pointer: Pointer, inner: object, origin: object) -> None:
        self.pointer, self.inner, self.origin = pointer, inner, origin

    def __getattr__(self, name: str) -> object:
        return getattr(self.pointer, name)

    def __add__(self, offset: object) -> Gathered:
        return Gathered(self.pointer, self.inner, add(self.origin, offset))

    def read(self, offsets: tuple) -> tuple:
        return self.pointer.read([self.inner(add(self.origin, offset)) for offset in offsets])

    def write(self, offsets: tuple, values: tuple) -> None:
        self.pointer.write([self.inner(add(self.origin, offset)) for offset in offsets], values)


def get_divisibility(number: int) -> int:
    """The largest number that an integer is known to be a multiple of."""
    return _core.divisor(number)


def make_ptr(
    dtype: type, value: int, mem_space: AddressSpace = AddressSpace.generic, assumed_align: int | None = None
) -> Pointer:
    """A pointer to `dtype` at an address, which is promised to be a multiple of `assumed_align` bytes."""
    expect(mem_space, AddressSpace, "mem_space", "a cute.AddressSpace")
    value = getattr(value, "address", value)
    address = (Int32 if mem_space.name in ("smem", "rmem", "tmem") else Int64)(value)
    if mem_space is AddressSpace.tmem:  # whose addresses are not in bytes
        return Pointer(dtype, address, "tmem")
    address = _core.promise(address, assumed_align or 1, "the address")
    return Pointer(dtype, _core.assume(address, bytes_of(dtype)), mem_space.name)


def recast_ptr(ptr: Pointer, swizzle_: Swizzle | None = None, dtype: type | None = None) -> Pointer:
    """The same address with another element type or swizzle. Without `swizzle_`, the result has none."""
    expect(ptr, Pointer, "what is recast", "a pointer")
    if not ptr.alignment:
        _core.fail("alignment", "this pointer may be to the middle of a byte, so it cannot be recast")
    if swizzle_ is None:
        return Pointer(dtype or ptr.dtype, ptr.address, ptr.space)
    expect(swizzle_, Swizzle, "swizzle", "a Swizzle, such as a composed layout's .inner")
    # TMA and wgmma also swizzle the address itself, so a tensor may start at any row of the pattern.
    row = 1 << (swizzle_.num_bits + swizzle_.num_base)
    if swizzle_.num_bits and ptr._address_alignment < row:
        _core.fail(
            "alignment",
            f"{swizzle_} needs an address aligned to {row} bytes, and this one is aligned to {ptr._address_alignment}",
        )
    return Pointer(dtype or ptr.dtype, ptr.address, ptr.space, swizzle_)
