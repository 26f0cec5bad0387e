"""Shared-memory allocation."""

from __future__ import annotations

from enum import Enum

import _core
from dirk import cute
from dirk.cute.numeric import bytes_for, bytes_of


def get_smem_capacity_in_bytes(compute_capability: str | None = None) -> int:
    """The most shared memory that a block can have on the program's own device, or on an architecture such as
    "sm_90"."""
    return _core.shared_capacity(compute_capability)


class SmemPartition(Enum):
    """A hint of what an allocation is for. RESERVED marks a small one, such as a barrier, but all are made in the order
    of the calls."""

    USER = 0
    RESERVED = 1


class SmemAllocator:
    """Hands out a kernel's dynamic shared memory in order. The launch reserves the total."""

    def __init__(self) -> None:
        """All of a kernel's allocators draw on the same memory."""

    def allocate(self, size_or_type: object, byte_alignment: int = 1, partition: SmemPartition | None = None) -> object:
        """Allocates a number of bytes or a numeric type, which gives a pointer, or a cute.struct, which gives an
        instance."""
        if not isinstance(size_or_type, int) and isinstance(size_or_type, cute.struct):  # which loads its module
            if size_or_type.overlaps:
                return size_or_type(
                    self._bytes(size_or_type.size_in_bytes(), max(byte_alignment, size_or_type.alignment))
                )
            _core.allocate_shared(0, max(byte_alignment, size_or_type.alignment), None)
            return size_or_type.place(lambda name, offset, field: self._bytes(field.size, field.alignment, name))
        if hasattr(size_or_type, "ptx"):
            return self.allocate_array(size_or_type, 1, byte_alignment)
        return self._bytes(size_or_type, byte_alignment)

    capacity_in_bytes = staticmethod(get_smem_capacity_in_bytes)

    def _bytes(self, size: int, alignment: int, name: str | None = None) -> cute.Pointer:
        return cute.Pointer(cute.Int8, _core.allocate_shared(size, alignment, name), "smem")

    def allocate_array(
        self, element_type: type, num_elems: int = 1, byte_alignment: int = 1, partition: SmemPartition | None = None
    ) -> cute.Pointer:
        """Allocates so many elements, and returns a pointer to them."""
        size, alignment = bytes_for(num_elems, element_type), max(bytes_of(element_type), byte_alignment)
        return cute.recast_ptr(self._bytes(size, alignment), dtype=element_type)

    def allocate_tensor(
        self,
        element_type: type,
        layout: object,
        byte_alignment: int = 1,
        swizzle: cute.Swizzle | None = None,
        partition: SmemPartition | None = None,
    ) -> cute.Tensor:
        """Allocates a tensor of this layout. `swizzle` goes on its pointer."""
        pointer = self.allocate_array(element_type, cute.cosize(layout), byte_alignment)
        return cute.make_tensor(cute.recast_ptr(pointer, swizzle), layout)
