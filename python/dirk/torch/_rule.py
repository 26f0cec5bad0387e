"""Which calls on a GPU stay with PyTorch. Each function gives the reason, or None for a call that Dirk should take.

The rule looks only at sizes and types, never at a clock, so a program's results repeat. It follows the kernels'
measurements in docs/performance.md.
"""

import functools
import math
from collections.abc import Sequence

import torch

_MEASURED_CAPABILITIES = ((9, 0),)
_FEW_QUERIES = 8  # up to this many, the rule takes a call for a step of decoding
_WORTH_WINOGRAD = 1 << 30  # multiplications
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
    if dtype == torch.float32 and not is_tf32 and narrow >= 1024:
        return "cuBLAS is faster for large float32 matrices"
    if k < 64 or (narrow < 16 and k < (512 if dtype.itemsize == 2 else 1024)):
        return "cuBLAS is faster for a short k"
    return None


def against_convolution(
    dtype: torch.dtype, is_tf32: bool, w_shape: Sequence[int], stride: Sequence[int], pixels: int
) -> str | None:
    """`pixels` are those of all the images that the filters read."""
    if dtype == torch.float64:
        return "Dirk's convolutions have not been measured in float64"
    filters, channels, *taps = w_shape
    suits_winograd = taps[-2:] in ([3, 3], [5, 5]) and max(stride) == 1 and min(filters, channels) >= 64
    if dtype == torch.float32 and not is_tf32 and suits_winograd and pixels * math.prod(w_shape) >= _WORTH_WINOGRAD:
        return "cuDNN takes fewer multiplications for large float32 layers, by Winograd's method"
    return None


def against_attention(q: torch.Tensor, keys: int, bias: torch.Tensor | None, is_backward: bool) -> str | None:
    sequences, heads, queries, size = q.shape
    if bias is not None:
        is_aligned = bias.stride(-1) == 1 and not any(step * bias.itemsize % 16 for step in bias.stride()[:-1])
        if is_backward or queries <= _FEW_QUERIES or not is_aligned:
            return "Dirk is fast with a mask only in the forward pass of a prompt, and if its rows are aligned"
    tiles = sequences * heads * math.ceil(queries / 128)
    if is_backward and (min(queries, keys) < 192 or tiles < 256 or not (64 <= size <= 128 or size == 256)):
        return "Dirk's backward pass has not been measured on such short sequences, few heads or head sizes"
    if queries > _FEW_QUERIES and tiles < 64 and keys >= max(2048, 4 * queries):
        return "so few queries leave SMs idle, and PyTorch can split their keys"
    return None
