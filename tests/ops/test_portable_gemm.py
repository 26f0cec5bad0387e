"""The portable GEMM, where drawn problems do not reach: tilings that are not chosen, many groups, accuracy, and the
conversions that old GPUs lack."""

import numpy as np
import pytest
from gemm import Problem, Storage, check
from gemm.tilings import Tiling, launch
from libdirk import LAYOUTS, MATHS, TYPES, CallFailed, GemmArgs, Handle, Matrix, load
from numerics import FP8_VALUES, from_bits, rounded
from tools import built


class ForcedHandle(Handle):
    def __init__(self, arch, tile, warps, stages):
        super().__init__(arch, library=load(built("tilings", "libtilings.so")))
        self.tiling = Tiling(*tile, warps_m=warps[0], warps_n=warps[1], stages=stages)

    def gemm(self, args, stream=None):
        self.check(launch(self, "gemm", args, self.tiling))


def product(kind, layouts, shape, **more):
    a, b = (Storage(kind, layout) for layout in layouts)
    return Problem(shape, a, b, d=Storage({"s8": "s32", "f16": "f32"}.get(kind, kind)), **more)


@pytest.mark.parametrize("layouts", [("row", "column"), ("column", "row")])
@pytest.mark.parametrize(
    ("arch", "kind", "tile", "warps", "stages"),
    [
        ("sm_50", "f32", (24, 80, 4), (3, 1), 2),
        ("sm_61", "s8", (96, 48, 64), (2, 3), 3),
        ("sm_70", "f16", (48, 160, 16), (1, 2), 2),
        ("sm_80", "f16", (96, 192, 64), (3, 2), 4),
        ("sm_80", "f16", (16, 16, 128), (1, 1), 7),
        ("sm_80", "s8", (256, 32, 128), (8, 1), 2),
        ("sm_80", "f64", (40, 24, 8), (1, 3), 5),
        ("sm_90", "cf32", (36, 72, 6), (1, 3), 3),
    ],
)
def test_any_tiling(arch, kind, tile, warps, stages, layouts):
    with ForcedHandle(arch, tile, warps, stages) as handle:
        for shape in ((272, 208, 400), (101, 99, 67)):
            check(handle, product(kind, layouts, shape))


@pytest.mark.parametrize(
    ("tile", "warps", "stages", "words"),
    [
        ((48, 64, 32), (2, 2), 2, "must be a multiple of 32 x 32"),
        ((64, 64, 8), (2, 2), 2, "multiple of 16"),
        ((64, 64, 48), (2, 2), 2, "power of two"),
        ((64, 64, 32), (2, 2), 1, "two stages"),
        ((64, 64, 32), (2, 2), 30, "shared memory"),
    ],
)
def test_an_impossible_tiling_is_explained(tile, warps, stages, words):
    with ForcedHandle("sm_80", tile, warps, stages) as handle, pytest.raises(CallFailed, match=words):
        check(handle, product("f16", ("row", "column"), (64, 64, 64)))


@pytest.mark.parametrize("count", [32, 33, 150])
def test_many_groups_most_of_them_empty(monkeypatch, count):
    monkeypatch.setenv("DIRK_SIM_SMS", "1")
    shapes = {1: (150, 136, 16), 30: (5, 9, 0), 31: (3, 264, 7), 100: (130, 8, 8), count - 1: (9, 17, 24)}
    groups = tuple(shapes.get(i, (i % 2 * 8, (i + 1) % 2 * 8, 8)) for i in range(count))
    with Handle("sm_80") as handle:
        check(handle, product("f16", ("row", "column"), (150, 264, 24), groups=groups, batches=(count, 1)))


def multiplied(handle, a, b, kind="f32", math="default", **fields):
    """The bits of a times b's transpose, for a and b of f32."""
    (m, k), n = a.shape, len(b)
    addresses = [handle.malloc(size) for size in (a.nbytes, b.nbytes, 4 * m * n)]
    handle.upload(addresses[0], a)
    handle.upload(addresses[1], b)
    kinds, layouts = ("f32", "f32", kind), ("row", "column", "row")
    a, b, d = (Matrix(x, TYPES[name], LAYOUTS[layout]) for x, name, layout in zip(addresses, kinds, layouts))
    handle.gemm(GemmArgs(m=m, n=n, k=k, a=a, b=b, d=d, math=MATHS[math], **fields))
    item = {"bf16": np.uint16, "e4m3": np.uint8, "e5m2": np.uint8}.get(kind, np.uint32)
    return from_bits(handle.download(addresses[2], m * n, item), kind).reshape(m, n)


@pytest.mark.parametrize("mean", [0, 1])
def test_three_tf32_products_are_as_good_as_fma(mean):
    """With a mean, sums that were truncated would drift."""
    a, b = np.random.default_rng(0).normal(mean, 1, (2, 32, 4096)).astype(np.float32)
    exact = a.astype(np.float64) @ b.T.astype(np.float64)
    with Handle("sm_80") as handle:
        split = np.abs(multiplied(handle, a, b, math="3xtf32") - exact).max()
        plain = np.abs(multiplied(handle, a, b, math="fma", batch_invariant=True) - exact).max()  # one chain along k
    assert split <= 4 * plain


def test_three_tf32_products_keep_infinities():
    a = np.array([[np.inf, 1], [-np.inf, 1], [np.nan, 1], [np.inf, -np.inf]], np.float32)
    b = np.array([[1, 1], [1 + 2**-12, 2], [1 - 2**-13, 3], [0, 1]], np.float32)
    with Handle("sm_80") as handle, np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(multiplied(handle, a, b, math="3xtf32"), (a[:, None] * b).sum(axis=2))


@pytest.mark.parametrize("arch", ["sm_50", "sm_89"])
@pytest.mark.parametrize("kind", ["bf16", "tf32", "e4m3", "e5m2"])
def test_every_gpu_rounds_alike(arch, kind):
    """At each tie of the type's binade round 1, or of all of FP8, and on either side of it."""
    step = {"bf16": 2.0**-7, "tf32": 2.0**-10}.get(kind)
    held = np.arange(1, 2 + step, step) if step else FP8_VALUES[kind][:128]
    ties = ((held[1:] + held[:-1]) / 2).astype(np.float32)
    ends = np.array([0, 1e-42, 1e-10, 7e4, np.finfo(np.float32).max, np.inf, np.nan], np.float32)
    values = np.concatenate([ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, np.float32(np.inf)), ends])
    values = np.concatenate([values, -values])[:, None]
    with Handle(arch) as handle, np.errstate(invalid="ignore"):
        found = multiplied(handle, values, np.ones((1, 1), np.float32), kind)
        np.testing.assert_array_equal(found, rounded(values, kind))
