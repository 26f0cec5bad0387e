"""Shared-memory allocation, and the orientation of matrices."""

from __future__ import annotations

from enum import Enum

import _core
from dirk import cute
from dirk.cute.numeric import bytes_of
from dirk.cute.nvgpu import OperandMajorMode
from dirk.cute.tuples import flatten_to_tuple, is_constant


def get_smem_capacity_in_bytes(compute_capability: str | None = None) -> int:
    return _core.shared_capacity(compute_capability or _core.target())


class SmemAllocator:
    """Hands out a kernel's dynamic shared memory in order. The launch reserves the total."""

    def allocate(self, size_or_type: object, byte_alignment: int = 1) -> object:
        if isinstance(size_or_type, cute.struct):
            _core.allocate_shared(0, max(byte_alignment, size_or_type.alignment), None)
            return size_or_type.place(lambda name, offset, field: self._bytes(field.size, field.alignment, name))
        if hasattr(size_or_type, "ptx"):
            return self.allocate_array(size_or_type, 1, byte_alignment)
        return self._bytes(size_or_type, byte_alignment)

    def _bytes(self, size: int, alignment: int, name: str | None = None) -> cute.Pointer:
        return cute.Pointer(cute.Int8, _core.allocate_shared(size, alignment, name), "smem")

    def allocate_array(self, element_type: type, num_elems: int = 1, byte_alignment: int = 1) -> cute.Pointer:
        step = bytes_of(element_type)
        return cute.recast_ptr(self._bytes(num_elems * step, max(step, byte_alignment)), dtype=element_type)

    def allocate_tensor(
        self, element_type: type, layout: object, byte_alignment: int = 1, swizzle: cute.Swizzle | None = None
    ) -> cute.Tensor:
        pointer = self.allocate_array(element_type, cute.cosize(layout), byte_alignment)
        return cute.make_tensor(cute.recast_ptr(pointer, swizzle), layout)


class LayoutEnum(Enum):
    """Of an operand shaped (M, K), (N, K) or (M, N): ROW_MAJOR when the second mode is contiguous."""

    ROW_MAJOR = "row_major"
    COL_MAJOR = "col_major"

    @staticmethod
    def from_tensor(tensor: cute.Tensor) -> LayoutEnum:
        for mode, order in ((1, LayoutEnum.ROW_MAJOR), (0, LayoutEnum.COL_MAJOR)):
            if any([is_constant(stride, 1) for stride in flatten_to_tuple(tensor.stride[mode])]):
                return order
        _core.fail("layout", f"neither of the first two modes of {tensor.layout} has stride 1")

    def _is_row_major(self) -> bool:
        return self is LayoutEnum.ROW_MAJOR

    def _is_column_major(self) -> bool:
        return self is LayoutEnum.COL_MAJOR

    def mma_major_mode(self) -> OperandMajorMode:
        return OperandMajorMode.K if self._is_row_major() else OperandMajorMode.MN

    sm90_mma_major_mode = mma_major_mode
    is_k_major_a = is_k_major_b = is_n_major_c = _is_row_major
    is_m_major_a = is_n_major_b = is_m_major_c = _is_column_major
