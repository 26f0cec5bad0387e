"""What cute.experimental has for tensors before Blackwell."""

from __future__ import annotations

import _core
from dirk import cute, utils


def allocate(
    dtype: type, address_space: cute.AddressSpace, layout: object, alignment: int = 1, swizzle: object = None
) -> cute.Tensor:
    """A new tensor in shared memory or in registers. A composed layout's swizzle counts bytes here."""
    if isinstance(layout, cute.ComposedLayout):
        layout, swizzle = layout.outer, layout.inner
    if address_space is cute.AddressSpace.smem:
        return utils.SmemAllocator().allocate_tensor(dtype, layout, alignment, swizzle)
    if address_space is not cute.AddressSpace.rmem or swizzle is not None:
        _core.fail("address-space", f"Dirk allocates in smem, or without a swizzle in rmem; not in {address_space}")
    return cute.make_rmem_tensor(layout, dtype)
