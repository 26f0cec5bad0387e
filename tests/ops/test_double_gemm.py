"""f64 on Hopper's kernel, which TMA feeds."""

import itertools

import pytest
from gemm import Problem, Storage, check
from gemm.tilings import Tiling, TilingHandle, plan_of
from libdirk import TYPES, GemmArgs, Matrix

ROW, COLUMN = Storage("f64"), Storage("f64", "column")
TILINGS = [
    Tiling(m, n, 16, *cluster, 1)
    for m, n, *cluster in ((256, 64, 1, 1), (256, 64, 1, 2), (128, 128, 1, 1), (128, 128, 2, 1), (128, 64, 1, 1))
]
VARIETIES = [
    {"a": ROW, "b": COLUMN},
    {"a": COLUMN, "b": ROW, "d": COLUMN, "beta": -0.5, "alpha": 2},
    {"a": ROW, "b": ROW, "d": Storage("f32"), "c": Storage("f32"), "column_bias": ROW, "activation": "relu"},
    {"a": COLUMN, "b": COLUMN, "d": Storage("f64", shift=1), "batches": (2, 1)},
    {"a": Storage("f64", shift=1), "b": COLUMN, "c": None, "beta": 1, "workspace": 1.0},
]


@pytest.fixture(scope="module")
def handle():
    with TilingHandle() as opened:
        yield opened


@pytest.mark.parametrize(("tiling", "variety"), list(zip(TILINGS * 2, itertools.chain(VARIETIES, VARIETIES[::-1]))))
def test_products(handle, tiling, variety):
    handle.force(tiling)
    check(handle, Problem((270, 138, 90), **{"c": ROW, "d": ROW, **variety}))


@pytest.mark.parametrize(("size", "is_by_tma"), [(4096, True), (256, False)])
def test_only_large_products_get_it(handle, size, is_by_tma):
    a, b, d = (Matrix(i << 32, TYPES["f64"]) for i in (1, 2, 3))
    assert plan_of(handle, "gemm", GemmArgs(m=size, n=size, k=size, a=a, b=b, d=d)).is_specialised == is_by_tma


def test_it_can_be_named(dirk):
    name = "dirk_sm90_tensorop_d16x8x4gemm_f64_f64_f64_f64_f64_128x64x16_1x1x1_0_tnt_align2_warpspecialized_cooperative"
    assert "Disposition: Passed" in dirk("profile", f"--kernels={name}", "--m=130", "--n=70", "--k=40").stdout


@pytest.mark.parametrize(
    "words", ["rank_k --n=896 --k=128", "symm --m=256 --n=250 --side_mode=right", "trmm --m=250 --n=256"]
)
def test_level_3_gets_it(dirk, words):
    """Two SMs are few enough for these to fill."""
    operation, *sizes = words.split()
    output = dirk("profile", f"--operation={operation}", *sizes, "--A=f64", "--device=sim", env={"DIRK_SIM_SMS": "2"})
    assert "Disposition: Passed" in output.stdout and "warpspecialized" in output.stdout
