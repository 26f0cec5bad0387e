"""The CuTe DSL's helpers for making test tensors with PyTorch."""

import dataclasses
import enum
import math
import sys
from collections.abc import Sequence
from typing import Any

import torch

from .. import _narrow, cute
from .._alias import CUstream
from .._devices import is_simulated
from .._errors import wrong_type
from .._tensor import Tensor
from ..cute.runtime import from_dlpack as from_dlpack

_TYPES = {
    "pred": "bool", "s8": "int8", "s16": "int16", "s32": "int32", "s64": "int64",
    "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
    "f16": "float16", "bf16": "bfloat16", "f32": "float32", "tf32": "float32", "f64": "float64",
    "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2", "ue8m0": "float8_e8m0fnu", "e2m1": "float4_e2m1fn_x2",
}  # fmt: skip


def dtype(numeric: Any) -> torch.dtype:
    """PyTorch's type for Float16 and the like."""
    found: torch.dtype = getattr(torch, _TYPES[numeric.ptx])
    return found


def _is_fp8(kind: torch.dtype) -> bool:
    return kind.is_floating_point and kind.itemsize == 1


def _stream(handle: int) -> Any:
    return getattr(sys.modules.get("cuda.bindings.driver"), "CUstream", CUstream)(handle)


def get_leading_dim(tensor: torch.Tensor) -> int | None:
    """The dimension whose stride is 1, preferring one whose extent is not 1."""
    found: int | None = cute.leading_dim(tuple(tensor.shape), tensor.stride())
    return found


def current_stream() -> Any:
    return _stream(0 if is_simulated() else torch.cuda.current_stream().cuda_stream)


def default_stream() -> Any:
    return _stream(0)


class TensorInitType(enum.Enum):
    SKIP, SCALAR, RANDOM, GAUSSIAN = range(4)


@dataclasses.dataclass
class ScalarInitConfig:
    value: float = 0.0


@dataclasses.dataclass
class RandomInitConfig:
    """Whole numbers from min_val up to, and without, max_val."""

    min_val: int = -2
    max_val: int = 2


@dataclasses.dataclass
class GaussianInitConfig:
    mean: float = 0.0
    std: float = 1.0
    scale: float = 1.0


_CONFIGS = {
    TensorInitType.SCALAR: ScalarInitConfig,
    TensorInitType.RANDOM: RandomInitConfig,
    TensorInitType.GAUSSIAN: GaussianInitConfig,
}


def create_and_permute_torch_tensor(
    shape: Sequence[int],
    dtype: torch.dtype,
    permute_order: Sequence[int] | None = None,
    init_type: TensorInitType = TensorInitType.RANDOM,
    init_config: Any = None,
    device: torch.device | str | None = None,
) -> torch.Tensor:
    if init_type is not TensorInitType.SKIP and not isinstance(init_config, _CONFIGS[init_type] | None):
        raise wrong_type(init_config, "init_config", f"a {_CONFIGS[init_type].__name__} for {init_type}")
    values = torch.zeros(tuple(shape), device=device)
    if init_type is TensorInitType.SCALAR:
        values.fill_((init_config or ScalarInitConfig()).value)
    elif init_type is TensorInitType.RANDOM:
        bounds = init_config or (RandomInitConfig() if dtype.is_signed else RandomInitConfig(0, 4))
        values.random_(bounds.min_val, bounds.max_val)
    elif init_type is TensorInitType.GAUSSIAN:
        bell = init_config or GaussianInitConfig()
        values.normal_(bell.mean, bell.std).mul_(bell.scale)
    return values.to(dtype).permute(*(permute_order or range(len(shape))))


def matrix(
    batches: int, mode0: int, mode1: int, is_mode0_major: bool, cutlass_dtype: Any, *args: Any, **kwargs: Any
) -> torch.Tensor:
    """Of shape (mode0, mode1, batches). The other arguments are init_type, init_config and device.

    For FP8 and FP4, PyTorch has little arithmetic, so the default whole numbers come as int8."""
    shape, order = ((batches, mode1, mode0), (2, 1, 0)) if is_mode0_major else ((batches, mode0, mode1), (1, 2, 0))
    is_whole = (args[0] if args else kwargs.get("init_type", TensorInitType.RANDOM)) is TensorInitType.RANDOM
    kind = torch.int8 if is_whole and _is_fp8(dtype(cutlass_dtype)) else dtype(cutlass_dtype)
    return create_and_permute_torch_tensor(shape, kind, order, *args, **kwargs)


def typed_view(tensor: Tensor) -> torch.Tensor:
    source: torch.Tensor = tensor._source
    return source.view(dtype(tensor.element_type))


_PACKED_FLOATS = {"e2m1": (2, 1), "e2m3": (2, 3), "e3m2": (3, 2)}  # the bits of their exponents and fractions


def _magnitudes(ptx: str, device: torch.device) -> torch.Tensor:
    """Of each code without a sign."""
    exponent_bits, fraction_bits = _PACKED_FLOATS[ptx]
    codes = torch.arange(2 ** (exponent_bits + fraction_bits), device=device)
    exponents, fractions = codes >> fraction_bits, codes % 2**fraction_bits / 2**fraction_bits
    return ((exponents > 0) + fractions) * torch.exp2(exponents.clamp(min=1) + 1 - 2 ** (exponent_bits - 1))


def _regrouped(items: torch.Tensor, old_bits: int, new_bits: int) -> torch.Tensor:
    """The same bits, lowest first, as items of another width."""
    group_bits = math.lcm(old_bits, new_bits)
    old, new = [
        torch.arange(0, group_bits, bits, device=items.device, dtype=torch.int32) for bits in (old_bits, new_bits)
    ]
    groups = (items.view(-1, len(old)).int() << old).sum(1, keepdim=True, dtype=torch.int32)
    return (groups >> new & 2**new_bits - 1).to(torch.uint8).flatten()


def _codes(tensor: Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The bytes under a tensor of FP4 or FP6, a copy with a byte for each code, and that in the tensor's layout."""
    source, shape, strides = tensor._source, tuple(tensor.shape), tuple(tensor.stride)
    count = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    group, group_bytes = _narrow.whole_bytes(tensor.element_type.width)
    packed = source.view(torch.uint8).as_strided((-(-count // group) * group_bytes,), (1,))
    codes = _regrouped(packed, 8, tensor.element_type.width)
    return packed, codes, codes.as_strided(shape, strides)


def _write_packed(values: torch.Tensor, tensor: Tensor) -> None:
    """Rounds to nearest, with ties to the even code, and saturates."""
    packed, flat, codes = _codes(tensor)
    magnitudes = _magnitudes(tensor.element_type.ptx, values.device)
    sizes, ties = values.float().abs().contiguous(), (magnitudes[1:] + magnitudes[:-1]) / 2
    down, up = torch.bucketize(sizes, ties), torch.bucketize(sizes, ties, right=True)
    codes.copy_(torch.where(down % 2 == 0, down, up) + len(magnitudes) * values.float().signbit())
    packed.copy_(_regrouped(flat, tensor.element_type.width, 8))


def values_of(tensor: Tensor) -> torch.Tensor:
    if tensor.element_type.ptx not in _PACKED_FLOATS:
        return typed_view(tensor)
    codes = _codes(tensor)[2]
    magnitudes = _magnitudes(tensor.element_type.ptx, codes.device)
    return torch.cat((magnitudes, -magnitudes))[codes.long()]


def convert_cute_tensor(
    f32_torch_tensor: torch.Tensor, cute_tensor: Tensor, dtype: Any, is_dynamic_layout: bool = True
) -> Tensor:
    """Fills cute_tensor with the values, as dtype. FP8, FP6 and FP4 saturate. is_dynamic_layout is a hint."""
    cute_tensor.element_type = dtype
    if dtype.ptx in _PACKED_FLOATS:
        _write_packed(f32_torch_tensor, cute_tensor)
        return cute_tensor
    target, values = typed_view(cute_tensor), f32_torch_tensor
    if _is_fp8(target.dtype):
        values = values.float().clamp(torch.finfo(target.dtype).min, torch.finfo(target.dtype).max)
    target.copy_(values.to(target.dtype))
    return cute_tensor


def _on_device(like: torch.Tensor, kind: torch.dtype) -> torch.Tensor:
    """Programs count on CUDA's alignment, and PyTorch aligns the CPU's memory to only 64 bytes."""
    if not is_simulated():
        return torch.empty_like(like, dtype=kind, device="cuda")
    alignment, outline = 256, torch.empty_like(like, dtype=kind, device="meta")
    memory = torch.empty(outline.numel() + alignment, dtype=kind, device="cpu")
    return memory.as_strided(outline.shape, outline.stride(), -memory.data_ptr() % alignment // kind.itemsize)


def cute_tensor_like(
    data_ref: torch.Tensor, cutlass_dtype: Any, is_dynamic_layout: bool, assumed_align: int | None = None
) -> tuple[Tensor, torch.Tensor]:
    """A copy on the device, as both kinds of tensor. PyTorch's holds those of 8 bits or fewer as bytes."""
    kind = torch.int8 if cutlass_dtype.ptx in _PACKED_FLOATS or _is_fp8(dtype(cutlass_dtype)) else dtype(cutlass_dtype)
    storage = _on_device(data_ref, kind)
    view = convert_cute_tensor(data_ref, Tensor(storage, assumed_align), cutlass_dtype)
    return view.mark_layout_dynamic() if is_dynamic_layout else view, storage
