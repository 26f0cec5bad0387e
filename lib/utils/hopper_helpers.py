"""The usual choices of MMA, shared-memory layout and store for a Hopper GEMM."""

from __future__ import annotations

import _core
from dirk import cute
from dirk.cute.nvgpu import CopyUniversalOp, OperandMajorMode, warp, warpgroup
from dirk.utils import LayoutEnum


def make_trivial_tiled_mma(
    a_dtype: type,
    b_dtype: type,
    a_leading_mode: OperandMajorMode,
    b_leading_mode: OperandMajorMode,
    acc_dtype: type,
    atom_layout_mnk: tuple,
    tiler_mn: tuple,
    a_source: warpgroup.OperandSource = warpgroup.OperandSource.SMEM,
) -> cute.TiledMma:
    if a_dtype is not b_dtype:
        raise TypeError(f"wgmma needs A and B of one type, not {a_dtype.__name__} and {b_dtype.__name__}")
    op = warpgroup.MmaF16BF16Op(a_dtype, acc_dtype, (*tiler_mn, 16), a_source, a_leading_mode, b_leading_mode)
    return cute.make_tiled_mma(op, atom_layout_mnk)


def get_smem_layout_atom(layout: LayoutEnum, element_type: type, major_mode_size: int) -> warpgroup.SmemLayoutAtomKind:
    """The widest swizzle whose rows divide the contiguous extent."""
    for row_bytes in (128, 64, 32, 16):
        if major_mode_size * element_type.width % (8 * row_bytes) == 0:
            return warpgroup.SmemLayoutAtomKind((layout is LayoutEnum.ROW_MAJOR, row_bytes))
    _core.fail("layout", f"{major_mode_size} contiguous {element_type.__name__} are no multiple of 16 bytes")


def _staged(layout: LayoutEnum, tile: tuple, dtype: type, stages: int) -> cute.ComposedLayout:
    """Atoms stack along the strided mode first, so that one TMA box covers as many as it can."""
    is_row_major = layout is LayoutEnum.ROW_MAJOR
    atom = warpgroup.make_smem_layout_atom(get_smem_layout_atom(layout, dtype, cute.size(tile[is_row_major])), dtype)
    return cute.tile_to_shape(atom, (*tile, stages), (0, 1, 2) if is_row_major else (1, 0, 2))


def make_smem_layout_a(
    a_layout: LayoutEnum, mma_tiler_mnk: tuple, a_dtype: type, num_stages: int
) -> cute.ComposedLayout:
    return _staged(a_layout, (mma_tiler_mnk[0], mma_tiler_mnk[2]), a_dtype, num_stages)


def make_smem_layout_b(
    b_layout: LayoutEnum, mma_tiler_mnk: tuple, b_dtype: type, num_stages: int
) -> cute.ComposedLayout:
    return _staged(b_layout, (mma_tiler_mnk[1], mma_tiler_mnk[2]), b_dtype, num_stages)


def make_smem_layout_epi(
    epi_dtype: type, epi_layout: LayoutEnum, epi_tile: tuple, epi_stage: int
) -> cute.ComposedLayout:
    return _staged(epi_layout, tuple(epi_tile), epi_dtype, epi_stage)


def sm90_get_smem_store_op(layout_d: LayoutEnum, elem_ty_d: type, elem_ty_acc: type) -> cute.CopyAtom:
    if elem_ty_d.width == 16:
        return cute.make_copy_atom(warp.StMatrix8x8x16bOp(layout_d.is_m_major_c(), 4), elem_ty_d)
    return cute.make_copy_atom(
        CopyUniversalOp(), elem_ty_d, num_bits_per_copy=elem_ty_d.width * (2 if layout_d.is_n_major_c() else 1)
    )
