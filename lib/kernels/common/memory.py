"""Pointers to global and shared memory, and the units in which the caches work."""

from __future__ import annotations

from dirk import Int64, Uint32, cute

SECTOR = 32  # bytes
CACHE_LINE = 128


def pointer(dtype: type, address: Int64) -> cute.Pointer:
    return cute.make_ptr(dtype, address, cute.AddressSpace.gmem)


def shared_words(buffers: cute.Tensor) -> cute.Pointer:
    """The words of a stage's buffers, without their swizzle. They are aligned for vectors."""
    return cute.make_ptr(Uint32, buffers.iterator.address, cute.AddressSpace.smem, 16)
