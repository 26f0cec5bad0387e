"""Groups of matrix products, whose sizes are on the device."""

from typing import Any

from .. import _native
from . import Activation, T, Tensor
from .pack import Packed

_grouped_gemm = _native.operations["grouped_gemm"]


def grouped_gemm(
    a: T,
    b: Tensor | Packed,
    ends: Tensor,
    c: Tensor | None = None,
    *,
    alpha: complex = 1.0,
    beta: complex | None = None,
    bias: Tensor | None = None,
    activation: Activation | None = None,
    preactivation: Tensor | None = None,
    gradient_at: Tensor | None = None,
    a_rows: Tensor | None = None,
    a_scale: Tensor | None = None,
    b_scale: Tensor | None = None,
    scale_block: int | None = None,
    epilogue: str | None = None,
    math: str | None = None,
    batch_invariant: bool = False,
    dtype: Any = None,
    out: T | None = None,
    stream: Any = None,
) -> T:
    """A product for each range r = ends[g - 1]:ends[g], as torch.nn.functional.grouped_mm has them.

    a (rows, k) and b (groups, k, n) give out[r] = a[r] @ b[g].
    a (m, k) and b (k, n) give out[g] = a[:, r] @ b[r], which is the gradient of the weights.
    a (groups, m, k) and b (k, columns) give out[:, r] = a[g] @ b[:, r].

    ends is int32, and is read only on the device. Rows or columns after the last end are not written. The keywords are
    dirk.gemm's, and a bias or a scale along an axis that is not cut may have a row for each group. Block scales have
    as many dimensions as their operand.
    """
    result: T = _grouped_gemm(
        stream, a, b, ends, c, bias, a_scale, b_scale,
        out, dtype, alpha, beta, activation, math, epilogue, scale_block, batch_invariant,
        preactivation, gradient_at, a_rows,
    )  # fmt: skip
    return result
