"""The end of cuBLASLt's epilogues that have an auxiliary matrix, or that report their greatest magnitude."""

from __future__ import annotations

from dataclasses import dataclass

from dirk import Boolean, Float32, Float64, Int8, Int32, Numeric, cute
from dirk.cute import arch

from .view import View, visit

GELU_SLOPE, GELU_CUBIC = 0.7978845608028654, 0.044715  # GELU is x (1 + tanh(slope (x + cubic x^3))) / 2
FIRST = (0, 0, 0)


@dataclass(frozen=True)
class Scaled:
    """A matrix that is stored times `scale`. `maximum` receives the greatest magnitude before that. Any may be None."""

    matrix: View | None
    scale: View | None
    maximum: View | None

    def store(self, place: tuple, is_inside: Boolean, x: Numeric) -> None:
        if is_inside:
            self.matrix.store(place, [x * self.scale.load(FIRST, x.dtype)[0] if self.scale else x])
        if self.maximum:  # magnitudes are ordered as their bits are, with NaN the greatest
            bits = arch.warp_reduction_max(abs(x).bitcast(Int32) if is_inside else Int32(0))
            if arch.lane_idx() == 0:
                arch.atomic_max(cute.recast_ptr(self.maximum.pointer_to(*FIRST), dtype=Int32), bits)


def _gelu_share(x: Numeric) -> Numeric:
    """GELU(x) / x. This form keeps its precision where it is near 0."""
    return 1 / (1 + cute.math.exp(-2 * GELU_SLOPE * x * (1 + GELU_CUBIC * x * x)))


def _gelu_derivative(x: Numeric) -> Numeric:
    share = _gelu_share(x)
    return share + share * (1 - share) * x * (2 * GELU_SLOPE * (1 + 3 * GELU_CUBIC * x * x))


def _mask_byte(mask: View, place: tuple) -> cute.Tensor:
    """Eight rows share a byte, from its lowest bit."""
    row, column, batch = place
    return cute.make_tensor(mask.pointer_to(row // 8, column, batch), cute.make_layout(1))


def _backward(activation: str, x: Numeric, aux: View, place: tuple) -> Numeric:
    if activation == "gelu":
        return x * _gelu_derivative(aux.load(place, x.dtype)[0])
    return x if Int32(_mask_byte(aux, place)[0]) >> Int32(place[0] % 8) & 1 else x.dtype(0)


def _forward(activation: str, x: Numeric, aux: Scaled, place: tuple, is_inside: Boolean) -> Numeric:
    if activation == "gelu":
        if aux.matrix:
            aux.store(place, is_inside, x)
        return x * _gelu_share(x)
    if activation == "identity":
        return x
    if aux.matrix:
        bits = arch.vote_ballot_sync(is_inside and x >= 0) >> arch.lane_idx()  # cuBLASLt sets the bit of a zero
        if is_inside and place[0] % 8 == 0:
            _mask_byte(aux.matrix, place)[0] = Int8(bits)
    return x.dtype(0) if x < 0 else x


def finish(shape: tuple, activation: str, is_backward: bool, product: View, d: Scaled, aux: Scaled) -> None:
    """D = activation(product), or backwards, the product times the activation's derivative at the auxiliary matrix."""
    dtype = Float64 if product.type_name == "f64" else Float32

    def apply(place: tuple, is_inside: Boolean) -> None:
        x = dtype(0)
        if is_inside:
            x = product.load(place, dtype)[0]
            if is_backward:
                x = _backward(activation, x, aux.matrix, place)
        d.store(place, is_inside, x if is_backward else _forward(activation, x, aux, place, is_inside))

    visit(shape, apply)
