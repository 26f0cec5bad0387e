"""Matrix products."""

from typing import Any, Literal

from .. import _native
from . import Activation, T, Tensor
from .pack import Packed

_gemm = _native.operations["gemm"]


def gemm(
    a: T,
    b: Tensor | Packed,
    c: Tensor | None = None,
    *,
    alpha: complex = 1.0,
    beta: complex | None = None,
    bias: Tensor | None = None,
    row_bias: Tensor | None = None,
    activation: Activation | None = None,
    preactivation: Tensor | None = None,
    gradient_at: Tensor | None = None,
    a_rows: Tensor | None = None,
    residual: Tensor | None = None,
    a_scale: Tensor | None = None,
    b_scale: Tensor | None = None,
    d_scale: Tensor | None = None,
    amax: Tensor | None = None,
    scale_block: int | None = None,
    scale_layout: Literal["strided", "tiled"] | None = None,
    epilogue: str | None = None,
    math: str | None = None,
    batch_invariant: bool = False,
    dtype: Any = None,
    out: T | None = None,
    stream: Any = None,
) -> T:
    """d_scale * (activation(alpha * a_scale * b_scale * (a @ b) + beta * c + bias + row_bias) + residual).

    Leading dimensions are batches, and broadcast. beta is 1 if c is given. epilogue is source text in the kernel
    language that defines epilogue(x), which follows the activation.

    preactivation receives the activation's input. Given back as gradient_at, it makes the result the gradient of that
    input, where the product is the gradient of the activation's output. With a_rows, a[a_rows] takes a's place.

    With FP8 or FP4 operands, a_scale and b_scale may have a scale for each block: scale_block of k, which is 128 by
    default, by one row or column or by scale_block of them. Their shapes say which. amax is one float32, which receives
    the result's largest magnitude before d_scale.

    With batch_invariant, a row of the result has the same bits whatever other rows there are.
    """
    result: T = _gemm(
        stream, a, b, c, residual, bias, row_bias, a_scale, b_scale, d_scale, amax,
        out, dtype, alpha, beta, activation, math, epilogue, scale_block, scale_layout, batch_invariant,
        preactivation, gradient_at, a_rows,
    )  # fmt: skip
    return result
