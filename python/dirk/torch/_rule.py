"""Which calls on a GPU stay with PyTorch. Each function gives the reason, or None for a call that Dirk should take.

The rule looks only at sizes and types, never at a clock, so a program's results repeat. It follows the kernels'
measurements in docs/performance.md.
"""

import functools
from collections.abc import Sequence

import torch

_MEASURED_CAPABILITIES = ((9, 0),)
_SIXTEEN_BITS = (torch.float16, torch.bfloat16)
# Below this many multiplications a call takes the host longer than the GPU, and passing it on only adds to that.
_HOST_BOUND = 1 << 22


@functools.cache
def against_gpu(index: int) -> str | None:
    is_measured = torch.version.hip is None and torch.cuda.get_device_capability(index) in _MEASURED_CAPABILITIES
    return None if is_measured else "Dirk has not been measured on this GPU"


def against_product(batch: int, m: int, n: int, k: int, dtype: torch.dtype, is_tf32: bool) -> str | None:
    work, narrow = batch * m * n * k, min(m, n)
    if work < _HOST_BOUND:
        return None
    if dtype == torch.float64 or dtype.is_complex:
        return "cuBLAS is as fast in float64 and complex types"
    if dtype == torch.float32 and not is_tf32 and (narrow < 8 or narrow >= 1024):
        return "cuBLAS is faster for float32 vectors and large float32 matrices"
    if k < 64 or (narrow < 16 and k < 1024):
        return "cuBLAS is faster for a short k"
    return None


def against_convolution(dtype: torch.dtype, is_channels_last: bool, stride: Sequence[int], groups: int) -> str | None:
    if dtype not in _SIXTEEN_BITS:
        return "Dirk's convolutions have been measured only in 16 bits"
    if not is_channels_last:
        return "cuDNN is faster unless the channels are last"
    if groups > 1:
        return "cuDNN is faster for groups"
    return "cuDNN is faster for a stride over 2" if max(stride) > 2 else None


def against_attention(queries: int, keys: int, head_size: int, has_bias: bool, is_backward: bool) -> str | None:
    return "PyTorch's attention is faster with a mask or a bias" if has_bias else None
