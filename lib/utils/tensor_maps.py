"""Pointing a TMA atom at one tensor after another."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from dirk import Int64, cute
from dirk.cute import arch
from dirk.cute.nvgpu import cpasync


class TensorMapUpdateMode(Enum):
    """Where a map is edited. TMA always reads it from global memory."""

    GMEM = 0
    SMEM = 1


@dataclass(frozen=True)
class TensorMapManager:
    """Keeps a kernel's own copies of tensor maps, and points them at other tensors. Any warps may call a method that
    takes `warp_id`, and that one does the work."""

    tensormap_update_mode: TensorMapUpdateMode
    bytes_per_tensormap: int

    def get_tensormap_ptr(
        self, ptr: cute.Pointer, address_space: cute.AddressSpace = cute.AddressSpace.gmem
    ) -> cute.Pointer:
        """The pointer as one to a tensor map, which is aligned to the map's size."""
        return cute.make_ptr(Int64, ptr.address, address_space, self.bytes_per_tensormap)

    def init_tensormap_from_atom(self, copy_atom: cute.CopyAtom, dst_ptr: cute.Pointer, warp_id: int) -> None:
        """Copies a TMA atom's tensor map to `dst_ptr`."""
        if arch.make_warp_uniform(arch.warp_idx()) == warp_id:
            with arch.elect_one():
                cpasync.copy_tensormap(copy_atom, dst_ptr)
            arch.sync_warp()

    def fence_tensormap_initialization(self) -> None:
        """Orders the copying of the maps before their first update."""
        arch.fence_acq_rel_cta()

    def fence_tensormap_update(self, tensormap_ptr: cute.Pointer) -> None:
        """Acquires an updated map, before TMA uses it."""
        cpasync.fence_tma_desc_acquire(tensormap_ptr)

    def update_tensormap(
        self,
        tensor_gmem: tuple,
        tma_copy_atom: tuple,
        tensormap_gmem_ptr: tuple,
        warp_id: int,
        tensormap_smem_ptr: tuple,
    ) -> None:
        """Points each map at its tensor and publishes it, once the warp's pending stores have read their sources."""
        in_shared = self.tensormap_update_mode is TensorMapUpdateMode.SMEM
        edited = tensormap_smem_ptr if in_shared else tensormap_gmem_ptr
        if arch.make_warp_uniform(arch.warp_idx()) != warp_id:
            return
        with arch.elect_one():
            # Stores in flight are still using the old maps.
            arch.cp_async_bulk_commit_group()
            arch.cp_async_bulk_wait_group(0, read=True)
            for atom, tensor, pointer in zip(tma_copy_atom, tensor_gmem, edited):
                cpasync.update_tma_descriptor(atom, tensor, pointer)
        arch.sync_warp()
        if in_shared:
            for target, source in zip(tensormap_gmem_ptr, edited):
                cpasync.cp_fence_tma_desc_release(target, source)
        else:
            cpasync.fence_tma_desc_release()
