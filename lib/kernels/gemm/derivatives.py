"""The activations' gradients. Each function takes the gradient of the activation's output, and its input x."""

from __future__ import annotations

from dirk import Float32, Numeric, cute

from .epilogue import GELU_CUBIC, GELU_LINEAR, LOG2_E, TAIL_END, normal_tail, over_one_plus_exp2

NORMAL_PEAK = 0.3989422804014327  # 1 / sqrt(2 pi)
FLAT_BEYOND = 1e3  # the derivatives are 0 or 1 long before this, and x cubed does not overflow


def _relu(gradient: Numeric, x: Numeric) -> Numeric:
    return x.dtype(0) if x <= 0 else gradient


def _bounded(x: Numeric) -> Numeric:
    """It keeps NaN."""
    return cute.math.copysign(x.dtype(FLAT_BEYOND), x) if abs(x) > FLAT_BEYOND else x


def _gelu(gradient: Numeric, x: Numeric) -> Numeric:
    """The derivative is Phi(x) + x phi(x)."""
    is_single = x.dtype is Float32
    tail = normal_tail(min(abs(x), TAIL_END)) if is_single else 0.5 * (1 - cute.math.erf(abs(x) * 0.7071067811865476))
    density = NORMAL_PEAK * cute.math.exp2(x * x * (-0.5 * LOG2_E), fastmath=is_single)
    return gradient * ((tail if x < 0 else 1 - tail) + x * density)


def _sigmoid(u: Numeric) -> Numeric:
    return over_one_plus_exp2(u.dtype(1), u * -LOG2_E)


def _gelu_tanh(gradient: Numeric, x: Numeric) -> Numeric:
    x = _bounded(x)
    sigmoid = _sigmoid(x * (x * x * GELU_CUBIC + GELU_LINEAR))
    return gradient * sigmoid * (1 + (1 - sigmoid) * x * (x * x * (3 * GELU_CUBIC) + GELU_LINEAR))


def _silu(gradient: Numeric, x: Numeric) -> Numeric:
    sigmoid = _sigmoid(x)
    return gradient * sigmoid * (1 + (1 - sigmoid) * x)


def _of_gate(gradient: Numeric, gate: Numeric, up: Numeric) -> Numeric:
    return _silu(gradient * up, gate)


def _of_up(gradient: Numeric, gate: Numeric, up: Numeric) -> Numeric:
    return gradient * gate * _sigmoid(gate)


# A function for each half of the activation's input.
GRADIENTS = {"relu": [_relu], "gelu": [_gelu], "gelu_tanh": [_gelu_tanh], "silu": [_silu], "swiglu": [_of_gate, _of_up]}
