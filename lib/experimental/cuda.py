"""Tensor maps that a host function makes field by field, as with CUDA's driver, for the TMA primitives."""

from __future__ import annotations

from enum import Enum

import _core
from dirk import Int64, Pointer, Uint8, cute
from dirk.cute.nvgpu.cpasync.tma import MAP_TYPES
from dirk.cute.tuples import flatten_to_tuple

_STRIDE_UNIT = 16


class TensorMapSwizzle(Enum):
    """The bytes of a row of shared memory within which 16-byte pieces are swizzled."""

    none = 0
    s32b = 1
    s64b = 2
    s128b = 3


class TensorMapL2Promotion(Enum):
    """A hint of how much L2 should fetch at once."""

    none = 0
    l2_64b = 1
    l2_128b = 2
    l2_256b = 3


class TensorMapInterleave(Enum):
    """Dirk makes only maps that are not interleaved."""

    none = 0
    interleave_16b = 1
    interleave_32b = 2


class TensorMapFloatOOBFill(Enum):
    """Dirk makes only maps that fill with zeros."""

    none = 0
    nan_request_zero_fma = 1


class TensorMapDataFormat(Enum):
    """How the map reads its elements. B4X16_P64 and B6X16_P32 are Blackwell's, and pad them to bytes."""

    DEFAULT = 0
    BYTE = 1
    F32_FTZ = 2
    TF32_FTZ = 3
    B4X16 = 4
    B4X16_P64 = 5
    B6X16_P32 = 6


# By format: the driver's number for the type, and the bits of an element in global and in shared memory.
_FORMATS = {"BYTE": (0, 8, 8), "F32_FTZ": (10, 32, 32), "TF32_FTZ": (12, 32, 32), "B4X16": (0, 4, 4),
            "B4X16_P64": (14, 4, 8), "B6X16_P32": (15, 6, 8)}  # fmt: skip


class TensorMap:
    """A tensor map, which a host function passes to a kernel."""

    def __init__(self, handle: object, box_dims: tuple, bits: tuple) -> None:
        self._handle, self.box_dims, self._bits = handle, box_dims, bits

    def get_ptr(self) -> Pointer:
        """Where the map lies, for a TMA instruction."""
        return Pointer(Uint8, _core.assume(cute.arch.memory.address_of_map(self._handle), 64), "generic")

    def global_tx_bytes(self) -> int:
        """The bytes that a load of one box counts on its mbarrier."""
        return cute.size(self.box_dims) * self._bits[0] // 8

    def shared_storage_bytes(self) -> int:
        """The bytes that one box takes in shared memory."""
        return cute.size(self.box_dims) * self._bits[1] // 8


def create_tensor_map_tiled(
    global_address: object,
    dtype: type,
    global_dims: list,
    global_strides: list,
    box_dims: list,
    interleave: TensorMapInterleave | None = None,
    swizzle: TensorMapSwizzle | None = None,
    l2_promotion: TensorMapL2Promotion | None = None,
    oob_fill: TensorMapFloatOOBFill | None = None,
    tma_format: TensorMapDataFormat | None = None,
) -> TensorMap:
    """Dimensions go from the contiguous one outwards. The strides are those of the others, in units of 16 bytes."""
    for option in (interleave, oob_fill):
        if option is not None and option.value:
            raise NotImplementedError(f"Dirk makes no tensor map with {option}")
    if tma_format in (None, TensorMapDataFormat.DEFAULT):
        map_type, *bits = MAP_TYPES[dtype.ptx], dtype.width, dtype.width
    else:
        map_type, *bits = _FORMATS[tma_format.name]
    sizes, box = list(global_dims), list(box_dims)
    if bits[1] < 8:  # the map counts pairs
        sizes[0], box[0] = sizes[0] // 2, box[0] // 2
    pitches = [Int64(stride) * _STRIDE_UNIT for stride in global_strides]
    swizzle_bytes = _STRIDE_UNIT << swizzle.value if swizzle is not None and swizzle.value else 0
    address = getattr(global_address, "address", global_address)
    return TensorMap(_core.tensor_map(map_type, address, sizes, pitches, box, swizzle_bytes), tuple(box_dims), bits)


def create_tensor_map_tiled_from_view(
    tensor: cute.Tensor, box_dims: tuple, stride_order: tuple | None = None, **options: object
) -> TensorMap:
    """A map of a whole tensor. `box_dims` follows its modes, and `stride_order` lists those from the contiguous one
    outwards. The other options are those of create_tensor_map_tiled."""
    extents, strides = flatten_to_tuple(tensor.shape), flatten_to_tuple(tensor.stride)
    if stride_order is None:
        if sum([not _core.is_static(stride) for stride in strides]) > 1:
            _core.fail("layout", f"the order of the strides of {tensor.layout} is not known; give stride_order")
        ranks = [(stride if _core.is_static(stride) else 1 << 62, -mode) for mode, stride in enumerate(strides)]
        stride_order = [-mode for _, mode in sorted(ranks)]
    if sorted(stride_order) != list(range(len(extents))) or len(box_dims) != len(extents):
        _core.fail("layout", f"the box {box_dims} and the order {stride_order} must each cover {tensor.shape}")
    sizes, (first, *others), box = [cute.select(each, stride_order) for each in (extents, strides, box_dims)]
    assert (first == 1) | (sizes[0] == 1), "a tensor map's first dimension must be contiguous"
    bits = [Int64(stride) * tensor.dtype.width for stride in others]
    for extent, each in zip(sizes[1:], bits):
        assert (each % (8 * _STRIDE_UNIT) == 0) | (extent == 1), "a tensor map's strides must be multiples of 16 bytes"
    steps = [each // (8 * _STRIDE_UNIT) for each in bits]
    return create_tensor_map_tiled(tensor.iterator, tensor.dtype, sizes, steps, box, **options)
