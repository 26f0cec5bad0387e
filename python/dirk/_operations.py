"""The library's operations, on any DLPack tensors. docs/python.md is the manual."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeVar

from . import _native
from ._errors import ArgumentError, wrong_type
from ._frameworks import stream_number


class Tensor(Protocol):
    def __dlpack__(self) -> Any: ...


T = TypeVar("T", bound=Tensor)
Activation = Literal["identity", "relu", "gelu", "gelu_tanh", "silu", "swiglu"]
Side = Literal["left", "right"]
Steps = int | Sequence[int]
Padding = int | Sequence[int | tuple[int, int]]


def gemm(
    a: T,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: complex = 1.0,
    beta: complex | None = None,
    bias: Tensor | None = None,
    row_bias: Tensor | None = None,
    activation: Activation | None = None,
    residual: Tensor | None = None,
    a_scale: Tensor | None = None,
    b_scale: Tensor | None = None,
    d_scale: Tensor | None = None,
    epilogue: str | None = None,
    math: str | None = None,
    dtype: Any = None,
    out: T | None = None,
    stream: Any = None,
) -> T:
    """d_scale * (activation(alpha * a_scale * b_scale * (a @ b) + beta * c + bias + row_bias) + residual).

    Leading dimensions are batches, and broadcast. beta is 1 if c is given. epilogue is source text in the kernel
    language that defines epilogue(x), which follows the activation.
    """
    if stream is not None:
        stream = stream_number(stream)
    result: T = _native.gemm(
        a, b, c, residual, bias, row_bias, a_scale, b_scale, d_scale,
        out, dtype, alpha, beta, activation, math, epilogue, stream,
    )  # fmt: skip
    return result


def each_axis(name: str, given: Any, rank: int) -> Sequence[Any]:
    if isinstance(given, str | bytes):
        raise wrong_type(given, name, "a number, or one for each axis")
    steps = tuple(given) if isinstance(given, Sequence) else (given,)
    steps = steps * rank if len(steps) == 1 else steps
    if len(steps) != rank:
        raise ArgumentError(f"{name} must be a number, or one for each of the {rank} axes, not {given!r}")
    return steps


def paddings(given: Any, rank: int) -> list[tuple[int, int]]:
    pads = [pad if isinstance(pad, Sequence) else (pad, pad) for pad in each_axis("padding", given, rank)]
    if any(isinstance(pad, str | bytes) or len(pad) != 2 for pad in pads):
        raise ArgumentError(f"an axis's padding must be a number or (before, after), and padding is {given!r}")
    return [(before, after) for before, after in pads]


def _convolve(
    kind: int,
    first: Any,
    second: Tensor,
    shape: Sequence[int],
    geometry: tuple[Steps, Padding, Steps, int],
    bias: Tensor | None,
    activation: Activation | None,
    c: Tensor | None = None,
    alpha: complex = 1.0,
    beta: complex | None = None,
    math: str | None = None,
    dtype: Any = None,
    out: Tensor | None = None,
    stream: Any = None,
) -> Any:
    stride, padding, dilation, groups = geometry
    rank = max(len(_native.inspect(first)[3]) - 2, 0)
    pads = paddings(padding, rank)
    steps = zip(pads, each_axis("stride", stride, rank), each_axis("dilation", dilation, rank), strict=True)
    axes = tuple([(*pad, step, gap) for pad, step, gap in steps])
    stream = None if stream is None else stream_number(stream)
    scalars = alpha, beta, activation, math, stream
    return _native.conv(kind, first, second, tuple(shape), axes, groups, bias, c, out, dtype, *scalars)


def conv(
    x: T,
    w: Tensor,
    bias: Tensor | None = None,
    stride: Steps = 1,
    padding: Padding = 0,
    dilation: Steps = 1,
    groups: int = 1,
    *,
    activation: Activation | None = None,
    **options: Any,
) -> T:
    """activation(alpha * convolution + beta * c + bias) in one to three dimensions, with PyTorch's shapes.

    An axis's padding may be (before, after). The options are c, alpha, beta, math, dtype, out and stream, as in gemm.
    """
    y: T = _convolve(0, x, w, (), (stride, padding, dilation, groups), bias, activation, **options)
    return y


def conv_data_gradient(
    dy: T,
    w: Tensor,
    x_shape: Sequence[int],
    stride: Steps = 1,
    padding: Padding = 0,
    dilation: Steps = 1,
    groups: int = 1,
    *,
    bias: Tensor | None = None,
    activation: Activation | None = None,
    **options: Any,
) -> T:
    """The gradient of conv's x, which is also the transposed convolution of dy. The options are conv's."""
    dx: T = _convolve(1, dy, w, x_shape, (stride, padding, dilation, groups), bias, activation, **options)
    return dx


def conv_weight_gradient(
    dy: T,
    x: Tensor,
    w_shape: Sequence[int],
    stride: Steps = 1,
    padding: Padding = 0,
    dilation: Steps = 1,
    groups: int = 1,
    **options: Any,
) -> T:
    """The gradient of conv's w. The options are conv's."""
    dw: T = _convolve(2, dy, x, w_shape, (stride, padding, dilation, groups), None, None, **options)
    return dw


def _blas(
    routine: int,
    a: T,
    b: Tensor | None,
    c: Tensor | None,
    upper: bool,
    side: Side = "left",
    unit_diagonal: bool = False,
    /,
    *,
    alpha: complex = 1.0,
    beta: complex | None = None,
    math: str | None = None,
    out: Tensor | None = None,
    stream: Any = None,
) -> T:
    stream = None if stream is None else stream_number(stream)
    result: T = _native.blas(routine, a, b, c, out, alpha, beta, side, upper, unit_diagonal, math, stream)
    return result


def syrk(a: T, c: Tensor | None = None, *, upper: bool = False, **options: Any) -> T:
    """One triangle of alpha * a @ a.T + beta * c. The other is zero in a new result, and left alone in `out`.

    Here and in the other level-3 routines, the options are alpha, beta, math, out and stream, as in gemm.
    """
    return _blas(1, a, None, c, upper, **options)


def herk(a: T, c: Tensor | None = None, *, upper: bool = False, **options: Any) -> T:
    """One triangle of alpha * a @ a.H + beta * c, for real alpha and beta."""
    return _blas(2, a, None, c, upper, **options)


def syr2k(a: T, b: Tensor, c: Tensor | None = None, *, upper: bool = False, **options: Any) -> T:
    """One triangle of alpha * (a @ b.T + b @ a.T) + beta * c."""
    return _blas(3, a, b, c, upper, **options)


def her2k(a: T, b: Tensor, c: Tensor | None = None, *, upper: bool = False, **options: Any) -> T:
    """One triangle of alpha * a @ b.H + conj(alpha) * b @ a.H + beta * c, for a real beta."""
    return _blas(4, a, b, c, upper, **options)


def symm(a: T, b: Tensor, c: Tensor | None = None, *, side: Side = "left", upper: bool = False, **options: Any) -> T:
    """alpha * a @ b + beta * c, or on the right b @ a, where one triangle gives the symmetric a."""
    return _blas(5, a, b, c, upper, side, **options)


def hemm(a: T, b: Tensor, c: Tensor | None = None, *, side: Side = "left", upper: bool = False, **options: Any) -> T:
    """symm for a Hermitian a."""
    return _blas(6, a, b, c, upper, side, **options)


def trmm(
    a: T,
    b: Tensor,
    c: Tensor | None = None,
    *,
    side: Side = "left",
    upper: bool = False,
    unit_diagonal: bool = False,
    **options: Any,
) -> T:
    """symm for a triangular a. `out` may be b."""
    return _blas(7, a, b, c, upper, side, unit_diagonal, **options)
