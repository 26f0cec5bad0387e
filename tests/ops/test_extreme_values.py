"""Huge and infinite inputs give what the definition gives: they reach no other element, and do not turn into NaN.

The references add up the definition's terms one by one, in f64, and leave out the terms that it does not have."""

import itertools
import os
from ctypes import byref
from dataclasses import replace
from unittest import mock

import conv
import gemm
import level3
import numpy as np
import pytest
from conv import Axis, Conv, ConvHandle
from environment import DEVICE
from gemm import Problem, Storage
from gemm.memory import Memory
from gemm.tilings import Tiling, TilingHandle, plan_of
from level3 import Case
from libdirk import Handle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of infinities

ARCHS = ("sm_80", "sm_90a")
LARGEST = {"f32": float(np.finfo(np.float32).max), "f64": float(np.finfo(np.float64).max)}


def times(x, y, is_real=False):
    """Where `is_real` holds, x has no imaginary part, which is not the same as one of 0."""
    if not np.iscomplexobj(y):
        return x * y
    product = np.empty(np.broadcast(x, y).shape, complex)
    product.real = x.real * y.real - np.where(is_real, 0, x.imag * y.imag)
    product.imag = x.real * y.imag + np.where(is_real, 0, x.imag * y.real)
    return product


def matmul(a, b, is_term=True, is_real=False):
    """The masks are shaped like a."""
    is_term, is_real = (np.broadcast_to(mask, a.shape)[:, :, None] for mask in (is_term, is_real))
    return np.where(is_term, times(a[:, :, None], b[None], is_real), 0).sum(axis=1)


def assert_matches(got, wanted):
    """The data are small multiples of a power of two, so only a sum with a huge term is rounded."""
    assert 0 < np.isfinite(wanted).mean() < 1
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(wanted), rtol=2.0**-20, atol=0, equal_nan=True)


def small_numbers(random, shape, is_complex=False):
    """Never 0, so that an infinity stays one. The parts differ in size, so that those of a product do not cancel."""
    real, imaginary = random.choice([-3, -2, -1, 1, 2, 3], (2, *shape)) / 16
    return real + 1j * imaginary / 4 if is_complex else real


def run_gemm(handle, problem, values, monkeypatch):
    """Returns what the operands hold, and D."""
    monkeypatch.setattr(gemm.trial, "draw_values", lambda _, name, *__: values[name].copy())
    trial = gemm.Trial(handle, problem, Memory(handle))
    trial.run()
    (d,) = trial.operands["d"].fetch(may_change=True)
    trial.memory.release()
    return trial.given(0), d


def extreme_factors(problem):
    (m, n, k), random = problem.shape, np.random.default_rng(1)
    shapes = {"a": (m, k), "b": (k, n), "d": problem.extents("d", problem.shape)}
    values = {name: small_numbers(random, shape, problem.is_complex) for name, shape in shapes.items()}
    largest = LARGEST[problem.a.kind.removeprefix("c")]
    a, b = values["a"], values["b"]
    a[0, 0], a[m - 1, k - 1] = -largest * (1 + 1j if problem.is_complex else 1), np.inf
    a[9, 3], a[20, 1], a[20, k - 2] = np.nan, np.inf, -np.inf
    b[k // 2, n - 1], b[5, 2] = largest, -np.inf
    a[0, k // 2] = -b[0, n - 1]  # so that two huge terms do not cancel
    return values


def floats(kind, math, shape=(70, 44, 72), **others):
    matrix = Storage(kind)
    return Problem(shape, **{"a": matrix, "b": Storage(kind, "column"), "c": None, "d": matrix, "math": math, **others})


def check_gemm(handle, problem, monkeypatch):
    given, d = run_gemm(handle, problem, extreme_factors(problem), monkeypatch)
    a, b = (given[name].conj() if getattr(problem, name).conjugate else given[name] for name in "ab")
    wanted = matmul(a, b, a != 0)  # only a sparse A has zeros
    if problem.activation == "swiglu":  # which is linear in the ups, so that their values show
        gates, ups = np.hsplit(wanted, 2)
        wanted = (gates / (1 + np.exp(-gates)) * ups).astype(np.float32)
        np.testing.assert_allclose(d, wanted, rtol=1e-5, equal_nan=True)
    else:
        assert_matches(d, wanted)


PRODUCTS = [
    *[floats("f32", math, workspace=1) for math in ("3xtf32", "tf32", "f16", "bf16")],
    floats("f32", "3xtf32", (40, 150, 72), workspace=1),
    floats("f32", "bf16", (24, 150, 72), a=Storage("f32", "column", padding=1), b=Storage("f32"), workspace=1),
    floats("f32", "tf32", sparse=True),
    floats("f32", "3xtf32", activation="swiglu", workspace=1),
    floats("cf32", "3xtf32", a=Storage("cf32", conjugate=True)),
    floats("cf32", "tf32"),
    floats("cf64", "gaussian", b=Storage("cf64", conjugate=True)),
]


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("problem", PRODUCTS, ids=repr)
def test_rounded_and_split_operands(arch, problem, monkeypatch):
    with Handle(arch) as handle:
        check_gemm(handle, problem, monkeypatch)


@pytest.mark.parametrize(
    "tiling",
    [
        Tiling(64, 32, 32, 1, 1, 3),
        Tiling(64, 32, 32, 1, 1, 1, cluster_k=2),
        Tiling(256, 128, 32, 1, 1, 1, transposes=True),
        Tiling(128, 64, 32, 2, 1, 1, ping_pong=True),
    ],
    ids=repr,
)
def test_hoppers_schedules(tiling, monkeypatch):
    with TilingHandle() as handle:
        handle.force(tiling)
        try:
            check_gemm(handle, floats("f32", "tf32", (140, 76, 200), workspace=1), monkeypatch)
        finally:
            handle.force(None)


@pytest.mark.parametrize("on_device", [(), ("alpha", "beta")])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (2, -0.5)])
def test_a_real_scalar_scales_each_part_by_itself(handle, alpha, beta, on_device, monkeypatch):
    problem, random = (
        floats("cf32", "default", (5, 6, 4), alpha=alpha, beta=beta, on_device=on_device),
        np.random.default_rng(2),
    )
    values = {name: small_numbers(random, problem.extents(name, problem.shape), True) for name in "abd"}
    values["d"][1, 2], values["d"][3, 4] = complex(np.inf, 1), complex(2, -np.inf)
    values["a"][0, 0], values["b"][0, 0] = 2.0**100, complex(2.0**100, 2.0**-100)  # only the real part overflows
    values["a"][0, 1:], values["a"][1:, 0] = 0, 0
    given, d = run_gemm(handle, problem, values, monkeypatch)
    product = matmul(given["a"], given["b"]).astype(np.complex64)
    assert_matches(d, times(complex(alpha), product, True) + times(complex(beta), given["c"], True))


def blas_reference(case, a, b, c):
    """Of matrices as they are meant, with a full A."""
    is_hermitian = case.routine.startswith("he")
    if case.is_update:
        mirror = (lambda x: x.T.conj()) if is_hermitian else np.transpose
        d = matmul(a, mirror(b)) + matmul(b, mirror(a)) if "2" in case.routine else matmul(a, mirror(a))
    else:
        is_term = level3.triangle_of(case, len(a)) | (case.routine != "trmm")
        is_real = np.eye(len(a), dtype=bool) & (case.unit or is_hermitian)
        d = matmul(a.T, b.T, is_term.T, is_real).T if case.right else matmul(a, b, is_term, is_real)
    d = d + c if case.beta else d
    if case.is_update and is_hermitian:
        np.fill_diagonal(d.imag, 0)
    return d


def check_blas(handle, case):
    random, is_complex = np.random.default_rng(3), case.kind.startswith("c")
    meant = {name: small_numbers(random, shape, is_complex) for name, shape in case.shapes.items()}
    a, b, c = (meant[name] for name in "abc")
    b[3, 0], b[-1, -2], b[17, 18], c[8, 8], c[9, 7], c[7, 9] = np.inf, -np.inf, np.nan, np.inf, np.inf, -np.inf
    if case.is_update:
        a[5, 1] = np.inf
        written = level3.triangle_of(case, len(c))
    else:
        written, inside = np.ones(case.shape, bool), level3.triangle_of(case, len(a))
        a[(11, 12) if case.upper else (12, 11)] = np.inf
        if case.unit or case.routine == "hemm":
            np.fill_diagonal(a, 1 if case.unit else a.diagonal().real)
        a = np.where(inside, a, a.T.conj() if case.routine == "hemm" else a.T)
        meant["a"] = np.where(inside & ~(np.eye(len(a), dtype=bool) & case.unit), a, np.nan)

    memory, dtype = Memory(handle), level3.DTYPES[case.kind]
    stored = {name: level3.Stored(memory, case, name, x.astype(dtype)[None]) for name, x in meant.items()}
    d = stored["d"] = stored[case.d_is or "d"]
    args = level3.arguments(case, stored)
    if case.workspace:
        args.workspace_bytes = level3.workspace_size(handle, args)
        args.workspace = memory.allocate(args.workspace_bytes)
    handle.check(handle.library.dirk_blas(handle.pointer, byref(args), None))
    handle.synchronize()
    got = d.view(d.download())[0]
    memory.release()
    assert_matches(got[written], blas_reference(case, a, b, c)[written])


SIZE = (70, 40)
ROUTINES = [
    Case("trmm", "f64", SIZE),
    Case("trmm", "f32", SIZE, "rcrc", upper=True, right=True, d_is="b"),
    Case("trmm", "cf32", SIZE, unit=True, beta=1),
    *[
        Case("trmm", "f32", SIZE, math=math, right=math == "tf32", workspace=True)
        for math in ("tf32", "3xtf32", "bf16")
    ],
    Case("symm", "f32", SIZE, upper=True),
    Case("symm", "f32", SIZE, math="f16", right=True, workspace=True),
    Case("hemm", "cf64", SIZE, "rccr", right=True, beta=1),
    Case("hemm", "cf64", SIZE, math="gaussian", upper=True),
    Case("syrk", "f32", SIZE, math="3xtf32", workspace=True),
    Case("herk", "cf32", SIZE, beta=1),
    Case("syr2k", "cf32", SIZE, "rccc", upper=True),
    Case("her2k", "cf64", SIZE, math="gaussian", beta=1),
]


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("case", ROUTINES, ids=lambda case: f"{case.routine}-{case.kind}-{case.math}")
def test_level_3(arch, case):
    with Handle(arch) as handle:
        check_blas(handle, case)


@pytest.mark.parametrize("case", ROUTINES[:3], ids=lambda case: case.kind)
def test_trmm_without_tensor_cores(case):
    with Handle("sm_61") as handle:
        check_blas(handle, replace(case, right=not case.right))


def conv_reference(problem, a, b):
    """Tap by tap, in two dimensions. x is padded with zeros, which are terms like any other."""
    roles, groups = conv.problem.ROLES[problem.kind], problem.group_count
    tensors = dict(zip(roles, (a, b, np.zeros(problem.tensor_shape(roles[2])))))
    x = np.pad(tensors["x"], [(0, 0), *[(axis.pad_before, axis.pad_after) for axis in problem.axes], (0, 0)])
    x, y = (tensor.reshape(*tensor.shape[:3], groups, 1, -1) for tensor in (x, tensors["y"]))
    w, y = tensors["w"].reshape(groups, -1, *tensors["w"].shape[1:]), y.swapaxes(-1, -2)
    for taps in itertools.product(*[range(axis.filter) for axis in problem.axes]):
        met = [slice(tap * axis.dilation, None, axis.stride) for tap, axis in zip(taps, problem.axes)]
        pixels, weights = x[:, met[0], met[1]][:, : y.shape[1], : y.shape[2]], w[:, :, taps[0], taps[1]]
        if problem.kind == "fprop":
            y += (pixels * weights).sum(axis=-1, keepdims=True)
        elif problem.kind == "dgrad":
            pixels += (y * weights).sum(axis=-2, keepdims=True)
        else:
            weights += (y * pixels).sum(axis=(0, 1, 2))
    height, width = (slice(axis.pad_before, axis.pad_before + axis.input) for axis in problem.axes)
    return {"x": x[:, height, width], "w": w, "y": y}[roles[2]].reshape(problem.tensor_shape(roles[2]))


def check_conv(handle, problem):
    """Returns the library's plan."""
    trial, random = conv.trial.Trial(handle, problem, Memory(handle)), np.random.default_rng(4)
    a, b = (small_numbers(random, trial.constants[name].shape) for name in "ab")
    a[0, 2, 3, 1] = np.inf
    b[0, 0, 0, 0], b[-1, -1, -1, -1], b[1, 1, -2, 2 % b.shape[-1]] = np.inf, -np.inf, np.inf
    trial.tensors["a"].fill(a)
    trial.tensors["b"].fill(b)
    handle.conv(trial.args)
    handle.synchronize()
    got, plan = trial.tensors["d"].fetch("the result", True), plan_of(handle, "conv", trial.args)
    trial.memory.release()
    assert_matches(got, conv_reference(problem, a, b))
    return plan


def convolution(kind, channels, axes, element="f16", **others):
    operand, result = Storage(element, padding=None), Storage("f32", padding=None)
    return Conv(
        a=operand, b=operand, c=None, d=result, workspace=1, kind=kind, sizes=(2, *channels), axes=axes, **others
    )


SAME, STRIDED = (Axis(6, 3, 1, 1), Axis(9, 3, 1, 1)), (Axis(9, 3, 1, 0, 2), Axis(14, 4, 0, 2, 3, 2))
HALVED = (Axis(9, 3, 1, 1, 2), Axis(10, 3, 1, 1, 2))
GEOMETRIES = {
    "padded": {"channels": (24, 16), "axes": SAME},
    "strided": {"channels": (16, 32), "axes": STRIDED},
    "rgb": {"channels": (3, 16), "axes": SAME},
    "groups": {"channels": (32, 32), "axes": SAME, "group_count": 2},
    "depthwise": {"channels": (8, 8), "axes": SAME, "group_count": 8},
    "small groups": {"channels": (32, 32), "axes": HALVED, "group_count": 8},
    "small groups in tf32": {"channels": (16, 16), "axes": SAME, "group_count": 4, "element": "f32", "math": "tf32"},
    "groups that share boxes": {"channels": (80, 80), "axes": SAME, "group_count": 2},
    "multiplier": {"channels": (6, 12), "axes": STRIDED, "group_count": 6},
    "halved": {"channels": (16, 32), "axes": HALVED},
    "halved in f32": {"channels": (8, 8), "axes": HALVED, "element": "f32"},
    "halved in tf32": {"channels": (32, 8), "axes": HALVED, "element": "f32", "math": "tf32"},
    "3xtf32": {"channels": (8, 8), "axes": STRIDED, "element": "f32", "math": "3xtf32"},
    "padded in 3xtf32": {"channels": (24, 40), "axes": SAME, "element": "f32", "math": "3xtf32"},
}


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("kind", ["fprop", "dgrad", "wgrad"])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_convolution(arch, kind, geometry):
    with ConvHandle(arch) as handle:
        check_conv(handle, convolution(kind, **GEOMETRIES[geometry]))


@pytest.mark.parametrize("options", [{}, {"element": "f32", "math": "tf32"}], ids=["f16", "tf32"])
def test_windows_on_a_few_filters(options):
    """A window's pixels beyond y, and its room for further taps, are no terms."""
    axes = (Axis(30 if DEVICE == "sim" else 1000, 3, 1, 1), Axis(33, 5, 1, 3))
    with mock.patch.dict(os.environ, DIRK_SIM_SMS="4"), ConvHandle("sm_90a") as handle:
        assert check_conv(handle, convolution("dgrad", (40, 3), axes, **options)).has_wgmma


@pytest.mark.parametrize(
    ("kind", "channels", "width", "tile"),
    [
        ("dgrad", (40, 96), Axis(33, 3, 0, 0), "64x256x96"),
        ("wgrad", (128, 48), Axis(33, 3, 1, 1), "64x192x128"),
        ("wgrad", (32, 72), Axis(52, 3, 2, 2, 1, 2), "128x96x64"),
    ],
)
def test_taps_that_slide(kind, channels, width, tile):
    """They need a few hundred pixels for each SM."""
    height = Axis(17 if DEVICE == "sim" else 600, 2, 1, 0)
    with mock.patch.dict(os.environ, DIRK_SIM_SMS="4"), ConvHandle("sm_90a") as handle:
        assert repr(check_conv(handle, convolution(kind, channels, (height, width))).tiling).startswith(tile)
