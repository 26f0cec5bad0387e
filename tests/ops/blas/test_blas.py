"""dirk_blas. DIRK_BLAS_CASES sets how many random problems each target gets."""

import os
from ctypes import byref
from dataclasses import replace
from random import Random

import pytest
from gemm.tilings import Tiling, TilingHandle, launch, plan_of
from level3 import ROUTINES, BlasArgs, Case, check, workspace_size
from libdirk import COMPILE_ERROR, INVALID_ARGUMENT, LAYOUTS, MATHS, OK, TYPES, UNSUPPORTED, Handle, Matrix

MODES = {
    "f32": ("default", "tf32", "3xtf32", "f16", "bf16"),
    "f64": ("default", "fma"),
    "cf32": ("default", "tf32", "3xtf32"),
    "cf64": ("default", "gaussian", "fma"),
}
CUTLASS_MODES = {
    "sm_80": "f32:tf32 f32:3xtf32 cf32:tf32 cf32:3xtf32 f64:default cf64:default cf64:gaussian",
    "sm_90a": "f64:default cf64:default cf64:gaussian",
}
PRODUCTS = [routine for routine in ROUTINES if routine != "trsm"]  # which has tests of its own
FAMILIES = [
    (arch, routine, *mode.split(":"))
    for arch, modes in CUTLASS_MODES.items()
    for mode in modes.split()
    for routine in PRODUCTS
    if mode.startswith("c") or not routine.startswith("he")
]


@pytest.fixture(scope="module")
def tuned():
    with TilingHandle() as handle:
        yield handle


def random_case(random, routine, kind, shape, **fixed):
    def flag():
        return random.random() < 0.5

    def scalar(may_be_complex):
        return complex(random.uniform(-2, 2), random.uniform(-2, 2) * (may_be_complex and kind.startswith("c")))

    chosen = {
        "layouts": "".join(random.choices("rc", k=4)),
        "upper": flag(),
        "right": flag(),
        "unit": flag() and routine == "trmm",
        "conjugates": random.choice(["", "a", "b", "ab"]),
        "alpha": scalar(routine != "herk"),
        "beta": scalar(routine not in ("herk", "her2k")) * flag(),
        "padding": random.choice([0, 1, 4]),
    }
    return Case(routine, kind, shape, **{**chosen, **fixed})


def check_with(handle, case, tiling):
    return check(handle, case, lambda args: launch(handle, "blas", args, tiling))


@pytest.mark.parametrize("family", FAMILIES, ids=" ".join)
def test_family(family):
    arch, routine, kind, math = family
    with Handle(arch) as handle:
        check(handle, random_case(Random(str(family)), routine, kind, (71, 41), math=math))


@pytest.mark.parametrize("arch", ["sm_50", "sm_75", "sm_80", "sm_90a"])
def test_random_problems(arch):
    random, sizes = Random(arch), (0, 1, 2, 15, 16, 33, 64, 65, 100)
    with Handle(arch) as handle:
        for _ in range(int(os.environ.get("DIRK_BLAS_CASES", "10"))):
            routine, kind = random.choice(PRODUCTS), random.choice(list(MODES))
            case = random_case(
                random, routine, kind, tuple(random.choices(sizes, k=2)), math=random.choice(MODES[kind])
            )
            d_is = random.choice(["", "c", "b" * (routine == "trmm")])
            broadcasts = random.choice(["", "a", "b", "c"]).replace(d_is, "")
            case = replace(case, d_is=d_is, broadcasts=broadcasts, batches=random.choice([1, 1, 3]))
            check(handle, replace(case, workspace=random.random() < 0.6, alpha=case.alpha * (random.random() < 0.9)))


@pytest.mark.parametrize("routine", ["syrk", "syr2k", "symm", "trmm"])
@pytest.mark.parametrize("math", ["3xtf32", "tf32"])
def test_f32_takes_the_hopper_kernel(tuned, routine, math):
    case = random_case(Random(routine + math), routine, "f32", (150, 70), math=math, workspace=True)
    for upper in (False, True):
        assert plan_of(tuned, "blas", check(tuned, replace(case, upper=upper))).has_wgmma


HOPPER_TILINGS = [
    ("syrk", Tiling(64, 48, 32, 1, 1, 1)),
    ("syrk", Tiling(64, 32, 32, 2, 1, 1, transposes=True)),
    ("syrk", Tiling(64, 64, 32, 1, 1, 1, ping_pong=True)),
    ("syrk", Tiling(64, 64, 32, 1, 1, 1, stream_k=True)),
    ("syrk", Tiling(64, 64, 32, 1, 2, 2)),
    ("syrk", Tiling(64, 48, 32, 2, 1, 1, cluster_k=2)),
    ("trmm", Tiling(64, 48, 32, 1, 1, 1)),
    ("trmm", Tiling(64, 16, 32, 1, 2, 1, transposes=True)),
    ("trmm", Tiling(64, 32, 32, 2, 1, 1)),
]


@pytest.mark.parametrize(("routine", "tiling"), HOPPER_TILINGS, ids=str)
def test_hopper_tilings_over_several_waves(monkeypatch, routine, tiling):
    monkeypatch.setenv("DIRK_SIM_SMS", "4")
    case = Case(routine, "f32", (200, 100), math="tf32", beta=0.5, batches=2, workspace=True)
    with TilingHandle() as handle:
        for upper in (False, True):
            for right in {False, routine == "trmm"}:
                check_with(handle, replace(case, upper=upper, right=right), tiling)


@pytest.mark.parametrize("tiling", [Tiling(64, 64, 32, 1, 1, 1, ping_pong=True), Tiling(64, 64, 32, 1, 1, 2)], ids=str)
def test_trmm_refuses_tilings_that_need_equal_steps(tuned, tiling):
    with pytest.raises(AssertionError, match="with a triangular operand") as refusal:
        check_with(tuned, Case("trmm", "f32", (128, 64), math="tf32", workspace=True), tiling)
    assert refusal.value.status == COMPILE_ERROR


@pytest.mark.parametrize("tile", [(16, 64, 1, 4), (64, 96, 2, 4), (128, 64, 4, 2)], ids=str)
@pytest.mark.parametrize(("routine", "right"), [("syrk", False), ("trmm", False), ("trmm", True)])
def test_portable_tiles_that_are_not_square(tuned, tile, routine, right):
    tiling = Tiling(*tile[:2], warps_m=tile[2], warps_n=tile[3])
    for upper in (False, True):
        check_with(tuned, Case(routine, "f64", (20, 210) if right else (210, 20), upper=upper, right=right), tiling)


@pytest.mark.parametrize("order", [32 * count - 3 for count in (1, 2, 3, 4, 5, 18, 19)])
def test_every_count_of_tiles_covers_the_triangle_once(tuned, order):
    """D is C, so a tile taken twice would be wrong too."""
    check_with(tuned, Case("syrk", "f64", (order, 1), beta=2.0, d_is="c"), Tiling(32, 32, warps_m=2, warps_n=2))


@pytest.mark.parametrize("workspace", [False, True])
@pytest.mark.parametrize(("kind", "math"), [("f32", "3xtf32"), ("cf64", "default")])
def test_trmm_in_place(tuned, kind, math, workspace):
    for upper, right in ((False, False), (True, False), (False, True), (True, True)):
        case = Case("trmm", kind, (70, 74), upper=upper, right=right, math=math, d_is="b", workspace=workspace)
        check(tuned, case)


@pytest.mark.parametrize("routine", ["syr2k", "her2k"])
def test_alike_factors_share_one_launch(tuned, routine):
    case = Case(routine, "cf64", (70, 21), alpha=0.5, conjugates="ab", batches=2, broadcasts="b")
    assert plan_of(tuned, "blas", check(tuned, case)).launches == 1


@pytest.mark.parametrize("math", ["default", "gaussian"])
@pytest.mark.parametrize(("right", "conjugates"), [(False, ""), (False, "ab"), (True, "a"), (True, "b")])
def test_hemm_conjugates_the_mirror_image(tuned, math, right, conjugates):
    check(tuned, Case("hemm", "cf64", (40, 37), right=right, conjugates=conjugates, math=math))


def unlaunched(routine="syrk", kind="f64", **fields):
    matrices = {name: Matrix(i << 32, TYPES[kind], LAYOUTS["column"]) for i, name in enumerate("abcd", 1)}
    return BlasArgs(**{"routine": ROUTINES.get(routine, routine), "m": 8, "n": 6, "k": 4, **matrices, **fields})


@pytest.mark.parametrize("routine", ["syrk", "syr2k", "symm", "trmm"])
@pytest.mark.parametrize("side", [0, 1])
def test_the_benchmarks_f32_problems_fit_its_workspace(tuned, routine, side):
    args = unlaunched(routine, "f32", m=4096, n=4096, k=4096, side=side, math=MATHS["3xtf32"])
    args.workspace, args.workspace_bytes = 9 << 32, 128 << 20
    assert plan_of(tuned, "blas", args).has_wgmma and workspace_size(tuned, args) > 128 << 20


def f64_at(address, layout="column", ld=0):
    return Matrix(address, TYPES["f64"], LAYOUTS[layout], ld)


REFUSALS = [
    (unlaunched(0), INVALID_ARGUMENT, "the routine is 0"),
    (unlaunched(side=2), INVALID_ARGUMENT, "the side is 2"),
    (unlaunched(fill=-1), INVALID_ARGUMENT, "the fill is -1"),
    (unlaunched("trmm", diagonal=2), INVALID_ARGUMENT, "the diagonal is 2"),
    (unlaunched("symm", diagonal=1), INVALID_ARGUMENT, "DIRK_UNIT is for trmm and trsm, not symm"),
    (unlaunched(size=8), INVALID_ARGUMENT, "set it to sizeof(dirk_blas_args)"),
    (unlaunched(k=-1), INVALID_ARGUMENT, "syrk's n and k are 6 and -1"),
    (unlaunched("symm", m=-1), INVALID_ARGUMENT, "symm's m and n are -1 and 6"),
    (unlaunched("trmm", n=1 << 40), UNSUPPORTED, "at most 2^29"),
    (unlaunched(math=99), INVALID_ARGUMENT, "math is 99"),
    (unlaunched(math=MATHS["tf32"]), UNSUPPORTED, "for f64 times f64 it must be default or fma"),
    (unlaunched(b_flags=1), INVALID_ARGUMENT, "0 or DIRK_CONJUGATE"),
    (unlaunched(a_flags=1), UNSUPPORTED, "DIRK_POINTER_ARRAY is for trsm"),
    (unlaunched(reserved=1), UNSUPPORTED, "does not know"),
    (unlaunched(workspace_bytes=8), INVALID_ARGUMENT, "the workspace is NULL"),
    (unlaunched(batches=-1), INVALID_ARGUMENT, "batches is -1"),
    (unlaunched(batches=2), INVALID_ARGUMENT, "d_stride is 0"),
    (unlaunched(alpha_imaginary=1), UNSUPPORTED, "A is real"),
    (unlaunched("herk", "cf32", alpha_imaginary=1), INVALID_ARGUMENT, "herk's alpha must be real"),
    (unlaunched("her2k", "cf32", beta_imaginary=1), INVALID_ARGUMENT, "her2k's beta must be real"),
    (unlaunched(kind="f16"), UNSUPPORTED, "A is f16; level-3 BLAS takes f32, f64, cf32 or cf64"),
    (unlaunched("symm", "f32", b=f64_at(64)), UNSUPPORTED, "A is f32 and B is f64"),
    (unlaunched(a=f64_at(64, "row_interleaved")), UNSUPPORTED, "A is interleaved"),
    (unlaunched("symm", side=1, a=f64_at(64, ld=5)), INVALID_ARGUMENT, "A is 6 x 6 and column-major, so its ld"),
    (unlaunched("syr2k", b=f64_at(None)), INVALID_ARGUMENT, "B is 6 x 4, but its data is NULL"),
    (unlaunched(d=f64_at(1 << 32)), INVALID_ARGUMENT, "D overlaps A"),
    (unlaunched("symm", d=f64_at(2 << 32)), INVALID_ARGUMENT, "D overlaps B, which is still being read"),
    (unlaunched("trmm", d=f64_at(2 << 32, "row")), INVALID_ARGUMENT, "the same elements in the same order"),
    (unlaunched(n=0, a=f64_at(None), d=f64_at(None)), OK, ""),
]


@pytest.mark.parametrize(("args", "status", "words"), REFUSALS, ids=[words for *_, words in REFUSALS])
def test_refusals(tuned, args, status, words):
    assert tuned.library.dirk_blas(tuned.pointer, byref(args), None) == status
    assert words in tuned.last_error()
