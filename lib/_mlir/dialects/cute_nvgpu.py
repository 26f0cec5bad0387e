"""The one operation of the CuTe DSL's own dialect that kernels call themselves, to load a page of a paged cache."""

from __future__ import annotations

from dirk import cute
from dirk.cute.nvgpu import cpasync


def atom_make_non_exec_tiled_tma_load(
    gmem_tensor: cute.Tensor, smem_layout: object, cta_v_map: cute.Layout, op: cute.CopyOp, num_multicast: int = 1
) -> tuple:
    """As cpasync.make_tiled_tma_atom. `cta_v_map` takes the box to the tensor's coordinates."""
    return tuple(cpasync.make_tiled_tma_atom(op, gmem_tensor, smem_layout, cta_v_map, num_multicast))
