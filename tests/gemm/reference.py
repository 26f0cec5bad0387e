"""What a product must be, in f64, and a bound on how far any order of the arithmetic that it allows can stray."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple

import numpy as np
from numerics import FORMATS, FP8, rounded

FP8_SUM_BITS = 13  # that Hopper's tensor cores keep of each term of an FP8 sum
FP8_RUN = 256  # terms that they may sum before an f32 sum takes over, unless the math is fast_accum
ACTIVATION_ROUNDINGS = 8  # of its argument's size: room for the hardware's ex2 and rcp, and none for its tanh


def size(values):
    """Bounds each part of a complex number, and of a product of them."""
    return np.abs(values.real) + np.abs(values.imag) if np.iscomplexobj(values) else np.abs(values)


def sum_bits(problem):
    """Whole numbers below two to this power are summed exactly."""
    if problem.accumulator == "f16":
        return FORMATS["f16"].precision
    return FP8_SUM_BITS if problem.a.kind in FP8 else FORMATS["f64" if problem.is_double else "f32"].precision


def relative_sum_error(problem, k):
    """Each addition loses at most a last place of the sum of the terms' sizes, since tensor cores truncate."""
    terms = k * (2 if problem.is_complex else 1) * (3 if problem.math in ("3xtf32", "gaussian") else 1)
    error = (terms + 1) * 2.0 ** (-52 if problem.is_double else -23)  # in f64, half of that is NumPy's own
    if problem.accumulator == "f16":
        error += (terms + 1) * 2.0**-11
    if problem.a.kind in FP8:
        run = k if problem.math == "fast_accum" else min(k, FP8_RUN)
        error += (run + 2 * math.ceil(run / 32)) * 2.0**-FP8_SUM_BITS  # an instruction also cuts its old and new sums
    if problem.math == "3xtf32":
        error += 3 * 2.0**-20  # the product of the low parts, and what each of those leaves out
    return math.expm1(error)


def product(problem, a, b, times=np.matmul, k=None):
    """times is any product whose elements each sum at most k terms."""
    a, b = (np.conj(matrix) if storage.conjugate else matrix for matrix, storage in ((a, problem.a), (b, problem.b)))
    if problem.math == "xor_popc":
        return a @ (1 - b) + (1 - a) @ b, 0.0
    if problem.is_integer:
        return times(a, b), 0.0
    k, size_a, size_b, error = a.shape[1] if k is None else k, size(a), size(b), 0.0
    if problem.math in ("tf32", "f16", "bf16"):  # a card without such tensor cores does not round
        lost_a, lost_b = (size(rounded(matrix, problem.math) - matrix) for matrix in (a, b))
        error = times(lost_a, size_b + lost_b) + times(size_a, lost_b)
        size_a, size_b = size_a + lost_a, size_b + lost_b
    sizes = times(size_a, size_b)
    summing = relative_sum_error(problem, k) * sizes
    if problem.accumulator == "f16":
        summing += 2 * k * 2.0**-25  # subnormal sums
    if problem.whole:
        summing[sizes < 2 ** sum_bits(problem)] = 0
    return times(a, b), error + summing


ERF_STEP = 1 / 256
ERF_TABLE = np.array([math.erf(i * ERF_STEP) for i in range(6 * 256 + 1)])


def erf(x):
    """The table's entry below x, and Gauss's quadrature from there."""
    steps = np.minimum(np.abs(x), 6) / ERF_STEP
    start, half = np.floor(steps) * ERF_STEP, steps % 1 * ERF_STEP / 2
    nodes, weights = np.polynomial.legendre.leggauss(3)
    rest = half * sum(weight * np.exp(-((start + half * (1 + node)) ** 2)) for node, weight in zip(nodes, weights))
    return np.copysign(ERF_TABLE[steps.astype(int)] + 2 / math.sqrt(math.pi) * rest, x)


SMOOTH_ACTIVATIONS = {
    "gelu": lambda x: x / 2 * (1 + erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))),
    "silu": lambda x: x / 2 * (1 + np.tanh(x / 2)),
}
STEEPEST_ACTIVATION = 1.13


def activate(name, x, error, rounding):
    if name == "swiglu":
        (gate, value), (gate_error, value_error) = np.hsplit(x, 2), np.hsplit(error, 2)
        gate, gate_error = activate("silu", gate, gate_error, rounding)
        bound = (np.abs(gate) + gate_error) * (np.abs(value) + value_error)
        return gate * value, gate_error * (np.abs(value) + value_error) + np.abs(gate) * value_error + rounding * bound
    if name in SMOOTH_ACTIVATIONS:
        own = ACTIVATION_ROUNDINGS * rounding * (np.abs(x) + error)
        return SMOOTH_ACTIVATIONS[name](x), STEEPEST_ACTIVATION * error + own
    return np.maximum(x, 0) if name == "relu" else x, error


class Function(NamedTuple):
    """A user's epilogue. It rounds at most once, and its slope is at most 1."""

    source: str
    compute: Callable


FUNCTIONS = {
    "affine": Function("def epilogue(x):\n    return x * 0.5 + 3\n", lambda x, **_: x * 0.5 + 3),
    "leaky": Function(
        "def epilogue(x):\n    if x < 0:\n        return x * 0.25\n    return x\n",
        lambda x, **_: np.where(x < 0, x * 0.25, x),
    ),
    "indexed": Function(
        "def epilogue(x, batch, column, row):\n    return x + ((row + 3 * column + 5 * batch) % 7 - 3)\n",
        lambda x, row, column, batch, **_: x + ((row + 3 * column + 5 * batch) % 7 - 3),
    ),
    "lookup": Function(
        "from dirk import Float32, cute\n\n"
        "def epilogue(x, column, data):\n"
        "    table = cute.make_ptr(Float32, data, cute.AddressSpace.gmem)\n"
        "    return x - cute.make_tensor(table + column, cute.make_layout(1))[0]\n",
        lambda x, column, table, **_: x - table[column],
    ),
}


def is_power_of_two(values):
    return not np.iscomplexobj(values) and bool(np.all(np.abs(np.frexp(values)[0]) == 0.5))


def expected(problem, batch, given, origin=(0, 0), **multiplying):
    """D before its last rounding, and the error that each element may have. given has the operands by name."""
    in_f64 = problem.is_double or (problem.is_integer and problem.d.kind == "s32")
    rounding = 2.0 ** (-52 if in_f64 else -23)  # a whole last place, which leaves room for NumPy's own

    factors = [given[name] for name in ("alpha", "a_scale", "b_scale", "column_scale") if name in given]
    factors += [given["row_scale"].T] if "row_scale" in given else []
    scale = math.prod(factors)
    sums, error = product(problem, given["a"], given["b"], **multiplying)
    terms = [scale * sums]
    terms += [given["beta"] * given["c"]] if "c" in given else []
    terms += [given["row_bias"].T] if "row_bias" in given else []
    terms += [given["column_bias"]] if "column_bias" in given else []
    error = size(scale) * error
    sizes = size(scale) * size(sums) + error + sum(map(size, terms[1:]))
    own = (len(factors) + len(terms) + 2 * problem.is_complex) * rounding * sizes
    if problem.whole and all(map(is_power_of_two, factors)) and not problem.is_complex:
        # Nothing rounds where the terms are sixteenths that all fit, so a tie in the last rounding is checked too.
        is_exact = (error == 0) & (np.abs(sums) * rounding < 1) & (sizes * 16 * rounding < 1)
        for term in (*terms, given["beta"]):
            is_exact &= term * 16 == np.rint(term * 16)
        own[is_exact] = 0

    x, error = activate(problem.activation, sum(terms), error + own, rounding)
    if problem.function:
        row, column = np.ogrid[tuple(slice(first, first + extent) for first, extent in zip(origin, x.shape))]
        x = FUNCTIONS[problem.function].compute(x, row=row, column=column, batch=batch, table=given["table"])
        error = error + rounding * (np.abs(x) + error)
    if "residual" in given:
        error = error + rounding * (size(x) + size(given["residual"]) + error)
        x = x + given["residual"]
    if "d_scale" in given:
        x = x * given["d_scale"]
        error = error * abs(given["d_scale"]) * (1 + rounding) + rounding * size(x)
    return x, error
