"""Groups of matrix products, each of which has its own sizes."""

from collections.abc import Sequence
from typing import Any, overload

from .. import _native
from .._errors import ArgumentError, ArgumentTypeError
from . import Activation, T, Tensor
from .pack import Packed

_gemm = _native.operations["gemm"]
_grouped_gemm = _native.operations["grouped_gemm"]
_listed_gemm = _native.operations["listed_gemm"]
_LISTS = (list, tuple)


def _as_tuples(count: int, **given: Any) -> list[Any]:
    """None stays, and so does a scale that is one tensor."""
    for name, value in given.items():
        if isinstance(value, _LISTS):
            if len(value) != count:
                raise ArgumentError(f"a has {count} matrices, and {name} has {len(value)}")
        elif name == "b" or not (value is None or name.endswith("scale")):
            raise ArgumentTypeError(f"a is a list, so {name} must be one too, not {type(value).__name__}")
    return [tuple(value) if isinstance(value, _LISTS) else value for value in given.values()]


@overload
def grouped_gemm(a: T, b: Tensor | Packed, ends: Tensor | None = None, c: Any = None, **keywords: Any) -> T: ...
@overload
def grouped_gemm(a: Sequence[T], b: Sequence[Tensor], **keywords: Any) -> list[T]: ...
def grouped_gemm(  # type: ignore[misc]
    a: Any,
    b: Any,
    ends: Tensor | None = None,
    c: Tensor | Sequence[Tensor] | None = None,
    *,
    sizes: Tensor | None = None,
    alpha: complex = 1.0,
    beta: complex | None = None,
    bias: Tensor | None = None,
    row_bias: Tensor | None = None,
    activation: Activation | None = None,
    preactivation: Tensor | None = None,
    gradient_at: Tensor | None = None,
    a_rows: Tensor | None = None,
    residual: Tensor | None = None,
    a_scale: Tensor | Sequence[Tensor] | None = None,
    b_scale: Tensor | Sequence[Tensor] | None = None,
    d_scale: Tensor | None = None,
    amax: Tensor | None = None,
    scale_block: int | None = None,
    epilogue: str | None = None,
    math: str | None = None,
    batch_invariant: bool = False,
    dtype: Any = None,
    out: Tensor | Sequence[Tensor] | None = None,
    stream: Any = None,
) -> Any:
    """Several products that differ in their sizes, which come from ends, from sizes, or from lists of matrices.

    With ends there is a product for each range r = ends[g - 1]:ends[g], as torch.nn.functional.grouped_mm has them.
    a (rows, k) and b (groups, k, n) give out[r] = a[r] @ b[g].
    a (m, k) and b (k, n) give out[g] = a[:, r] @ b[r], which is the gradient of the weights.
    a (groups, m, k) and b (k, columns) give out[:, r] = a[g] @ b[:, r].

    With sizes, a and b are batches, and m, n, k = sizes[g] gives out[g, :m, :n] = a[g, :m, :k] @ b[g, :k, :n].

    ends and sizes are int32, and are read only on the device. What lies outside the groups is not written.

    If a and b are lists of matrices, the result is the list of their products. c, out and block scales are then lists.

    The keywords are dirk.gemm's. With ends, a bias or a scale along an axis that is not cut may have a row for each
    group. Block scales have as many dimensions as their operand.
    """
    if isinstance(a, _LISTS):
        others = {"ends": ends, "sizes": sizes, "row_bias": row_bias, "residual": residual, "d_scale": d_scale}
        others |= {"amax": amax, "preactivation": preactivation, "gradient_at": gradient_at, "a_rows": a_rows}
        if given := [name for name, value in others.items() if value is not None]:
            raise ArgumentError(f"lists of matrices do not go with {given[0]}")
        lists = _as_tuples(len(a), a=a, b=b, c=c, out=out, a_scale=a_scale, b_scale=b_scale)
        options = bias, dtype, alpha, beta, activation, math, epilogue, scale_block, batch_invariant
        results = _listed_gemm(stream, *lists, *options) if a else ()
        return [results] if len(a) == 1 else list(results)
    if (ends is None) == (sizes is None):
        raise ArgumentError("give either ends or sizes, unless a and b are lists")
    if sizes is not None:
        return _gemm(
            stream, a, b, c, residual, bias, row_bias, a_scale, b_scale, d_scale, amax,
            out, dtype, alpha, beta, activation, math, epilogue, scale_block, None, batch_invariant,
            preactivation, gradient_at, a_rows, sizes,
        )  # fmt: skip
    return _grouped_gemm(
        stream, a, b, ends, c, residual, bias, row_bias, a_scale, b_scale, d_scale, amax,
        out, dtype, alpha, beta, activation, math, epilogue, scale_block, batch_invariant,
        preactivation, gradient_at, a_rows,
    )  # fmt: skip
