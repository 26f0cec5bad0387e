"""The few operations of the CuTe DSL's own dialect that kernels call themselves."""

from __future__ import annotations

import _core
from dirk import cute
from dirk.cute.nvgpu import cpasync


def atom_make_non_exec_tiled_tma_load(
    gmem_tensor: cute.Tensor, smem_layout: object, cta_v_map: cute.Layout, op: cute.CopyOp, num_multicast: int = 1
) -> tuple:
    """As cpasync.make_tiled_tma_atom. `cta_v_map` takes the box to the tensor's coordinates."""
    return tuple(cpasync.make_tiled_tma_atom(op, gmem_tensor, smem_layout, cta_v_map, num_multicast))


def atom_make_exec_tma(atom: cute.CopyAtom) -> cute.CopyAtom:
    """A TMA atom is ready to run as it is."""
    return atom


def get_tma_desc_addr(res: object, atom: cute.CopyAtom) -> cute.Pointer:
    """Where a TMA atom's tensor map lies."""
    address = _core.assume(cute.arch.memory.address_of_map(atom.tensor_map), res.alignment)
    return cute.Pointer(cute.Uint8, address, "generic")


class MmaAtomSM80Type:
    @staticmethod
    def get(shape: tuple, a_type: type, b_type: type, c_type: type) -> cute.MmaOp:
        """The operation that a program's own MmaOp stands for."""
        return cute.nvgpu.warp.MmaSyncOp(a_type, c_type, tuple(shape), b_type)


MmaAtomSM89Type = MmaAtomSM80Type
