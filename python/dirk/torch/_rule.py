"""Which calls on a GPU stay with PyTorch. Each function gives the reason, or None for a call that Dirk should take.

The rule looks only at sizes and types, never at a clock, so a program's results repeat. It follows the kernels'
measurements in docs/performance.md.
"""

import functools
import math

import torch

_MEASURED_CAPABILITIES = ((9, 0),)
_FEW_QUERIES = 8  # up to this many, the rule takes a call for a step of decoding
# Passing a call on costs the host about 15 µs more than taking it, which is more than Dirk can lose on a small one.
_SMALL_PRODUCT = 1 << 22  # multiplications
_SMALL_NARROW_PRODUCT = 1 << 26  # likewise, and so are the next three
_SMALL_UNALIGNED_PRODUCT = 1 << 28
_SMALL_FLOAT32_PRODUCT, _SMALL_SHORT_FLOAT32_PRODUCT = 1 << 29, 1 << 27
_SMALL_ATTENTION = 1 << 24  # scores
_TMA_ALIGNMENT = 16  # bytes


@functools.cache
def against_gpu(index: int) -> str | None:
    is_measured = torch.version.hip is None and torch.cuda.get_device_capability(index) in _MEASURED_CAPABILITIES
    return None if is_measured else "Dirk has not been measured on this GPU"


def _has_aligned_rows(x: torch.Tensor, alignment: int = _TMA_ALIGNMENT) -> bool:
    return 1 in x.stride()[-2:] and not any(step * x.itemsize % alignment for step in x.stride() if step != 1)


def _is_dear_to_copy(x: torch.Tensor, k: int) -> bool:
    """Dirk copies rows that TMA cannot load. cuBLAS reads them in place, and is slow only if they are long and odd."""
    return not _has_aligned_rows(x) and (k < 64 or _has_aligned_rows(x, 4))


def against_product(a: torch.Tensor, b: torch.Tensor, is_tf32: bool) -> str | None:
    (m, k), n, dtype = a.shape[-2:], b.shape[-1], a.dtype
    work, narrow = a.numel() * n, min(m, n)
    if work < _SMALL_PRODUCT:
        return None
    if dtype == torch.float64 or dtype.is_complex:
        return "cuBLAS is as fast in float64 and complex types"
    if dtype == torch.float32 and not is_tf32:
        if narrow >= 1024:
            return "cuBLAS is faster for large float32 matrices"
        if 16 <= narrow < 128 and work > (_SMALL_SHORT_FLOAT32_PRODUCT if k < 64 else _SMALL_FLOAT32_PRODUCT):
            return "cuBLAS is faster for float32 matrices with 16 to 127 rows or columns"
    elif narrow <= 64 and work > _SMALL_UNALIGNED_PRODUCT and (_is_dear_to_copy(a, k) or _is_dear_to_copy(b, k)):
        return "for so narrow a result, copying rows that are not aligned would cost too much"
    if narrow < 16 and k < (512 if dtype.itemsize == 2 else 1024) and work >= _SMALL_NARROW_PRODUCT:
        return "cuBLAS is faster for a narrow result with a short k"
    return None


def against_convolution(dtype: torch.dtype) -> str | None:
    return "Dirk's convolutions have not been measured in float64" if dtype == torch.float64 else None


def against_attention(q: torch.Tensor, keys: int, bias: torch.Tensor | None, is_backward: bool) -> str | None:
    sequences, heads, queries, _ = q.shape
    tiles = sequences * heads * math.ceil(queries / 128)
    if queries > _FEW_QUERIES and tiles < 64 and keys >= max(2048, 4 * queries):
        return "so few queries leave SMs idle, and PyTorch can split their keys"
    if sequences * heads * queries * keys <= _SMALL_ATTENTION:
        return None
    if is_backward and (bias is not None or tiles < 256):
        return "Dirk's backward pass is not known to be as fast on long sequences with a mask, or with few heads"
    if bias is not None and queries > _FEW_QUERIES and not (bias.stride(-1) == 1 and _has_aligned_rows(bias)):
        return "Dirk is fast on long sequences with a mask only if its rows are aligned"
    return None
