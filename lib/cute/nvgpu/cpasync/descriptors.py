"""A kernel's own copies of tensor maps, in global or shared memory, which it points at other tensors."""

from __future__ import annotations

import _core
from _core import asm

from ...arch.memory import unbounded
from ...numeric import Int32, Uint32
from ...pointer import Pointer
from ...tensor import Tensor
from ...tuples import flatten_to_tuple
from .tma import TmaAtom, pitch_of

_BYTES = 128
# Before PTX 8.5, tensormap.replace counted strides in units of 16 bytes.
_NEEDS = {"needs": "tensormap_replace", "ptx": 85}


def _place(map_pointer: Pointer) -> int:
    """Kernels keep maps in the padding after a struct's field, so the field's bounds do not apply."""
    return unbounded(map_pointer.address) if map_pointer.space == "smem" else map_pointer.address


def copy_tensormap(tma_atom: TmaAtom, tensormap_ptr: Pointer) -> None:
    """Copies the 128 bytes of a TMA atom's tensor map to global or shared memory."""
    words = Pointer(Uint32, _core.assume(_place(tensormap_ptr), 16), tensormap_ptr.space)
    for first in range(0, _BYTES // 4, 4):
        text = f"ld.v4.b32 {{$0, $1, $2, $3}}, [$4+{4 * first}];"
        words.write(range(first, first + 4), asm(text, tma_atom.tensor_map, result=(Uint32,) * 4, effects="reads"))


def update_tma_descriptor(tma_atom: TmaAtom, gmem_tensor: Tensor, tma_desc_ptr: Pointer) -> None:
    """Points a copy of a tensor map at another tensor, which has the modes and type of the atom's own."""
    extents, strides = flatten_to_tuple(gmem_tensor.shape), flatten_to_tuple(gmem_tensor.stride)
    if max(tma_atom.leaves) >= len(extents) or gmem_tensor.dtype.width != tma_atom.value_type.width:
        _core.fail("layout", f"{gmem_tensor} is not like the tensor that this TMA atom was made for")
    if len(tma_atom.leaves) > tma_atom.rank:
        _core.fail("limit", f"a map can be pointed only at a tensor of at most {tma_atom.rank} modes")
    space = {"smem": ".shared::cta", "gmem": ".global", "generic": ""}[tma_desc_ptr.space]

    def replace(field: str, *operands: object) -> None:
        text = f"tensormap.replace.tile.{field}{space}.b1024.b{operands[-1].width} [$0], $1;"
        asm(text, _place(tma_desc_ptr), operands, **_NEEDS)

    row = _core.ceil_div(extents[tma_atom.leaves[0]] * tma_atom.merged, tma_atom.packing)
    replace("global_address", gmem_tensor._start.address)
    for axis, leaf in enumerate(tma_atom.leaves):
        replace("global_dim", axis, Int32(extents[leaf] if axis else row))
        if axis:
            replace("global_stride", axis - 1, pitch_of(strides[leaf], gmem_tensor.dtype))


def fence_tma_desc_release() -> None:
    """Releases this thread's changes to tensor maps in global memory to TMA."""
    asm("fence.proxy.tensormap::generic.release.gpu;", **_NEEDS)


def fence_tma_desc_acquire(tma_desc_ptr: Pointer) -> None:
    """Acquires a tensor map that was changed and released, before TMA uses it."""
    asm(f"fence.proxy.tensormap::generic.acquire.gpu [$0], {_BYTES};", tma_desc_ptr.address, **_NEEDS)


def cp_fence_tma_desc_release(tma_desc_global_ptr: Pointer, tma_desc_shared_ptr: Pointer) -> None:
    """The whole warp publishes a map that was edited in shared memory."""
    name = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
    asm(f"{name} [$0], [$1], {_BYTES};", tma_desc_global_ptr.address, _place(tma_desc_shared_ptr), **_NEEDS)
