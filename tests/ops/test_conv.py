"""dirk_conv against PyTorch. DIRK_CONV_DRAWS sets how many problems are drawn for each architecture."""

import math
import os
from dataclasses import replace
from random import Random
from unittest import mock

import numpy as np
import pytest
from conv import Axis, Conv, ConvHandle, check
from conv.draw import LAYERS, draw_conv, draw_layer
from conv.problem import ROLES
from conv.reference import convolved
from conv.trial import Trial
from gemm import Storage
from gemm.memory import Memory
from gemm.tilings import Tiling, plan_of

DRAWS = int(os.environ.get("DIRK_CONV_DRAWS", "10"))
F16, F32 = Storage("f16", padding=None), Storage("f32", padding=None)
SAME, IMAGE = Axis(6, 3, 1, 1), (Axis(9, 3, 1, 1), Axis(14, 3, 1, 1))
EPILOGUE = {"beta": 1, "column_bias": F32, "row_scale": F32, "residual": F16, "function": "indexed"}
LIGHT_EPILOGUE = {"beta": 1, "column_bias": F32, "function": "indexed"}
KINDS = ("fprop", "dgrad", "wgrad")


def halves(kind, sizes, axes, **options):
    return Conv(
        **{"a": F16, "b": F16, "c": F16, "d": F32, "workspace": 1, **options}, kind=kind, sizes=sizes, axes=axes
    )


@pytest.fixture(scope="module")
def hopper():
    """On the simulator it has few SMs, so that small problems fill it, and blocks take several tiles."""
    with mock.patch.dict(os.environ, DIRK_SIM_SMS="4"), ConvHandle("sm_90a") as handle:
        yield handle


@pytest.mark.parametrize("arch", ["sm_50", "sm_61", "sm_70", "sm_75", "sm_80", "sm_89", *["sm_90a"] * 4])
def test_drawn_problems(arch, request):
    with ConvHandle(arch) as handle:
        for number in range(DRAWS):
            problem = draw_conv(Random(f"{request.node.name} {number}"), int(arch[3:5]))
            print(problem)
            check(handle, problem)


@pytest.mark.parametrize("layer", LAYERS)
def test_drawn_layers(hopper, layer):
    """Those that have a kernel or a route of their own. Every other one runs with a tiling that is drawn too."""
    for number in range(DRAWS):
        problem = draw_layer(Random(f"{layer} {number}"), layer)
        print(number, problem)
        check(hopper, problem, number if number % 2 else None)


@pytest.mark.parametrize("arch", ["sm_50", "sm_75", "sm_80"])
def test_drawn_layers_on_older_gpus(arch):
    with ConvHandle(arch) as handle:
        for number in range(DRAWS // 2):
            problem = draw_layer(Random(f"{arch} {number}"), LAYERS[number % len(LAYERS)])
            print(number, problem)
            check(handle, problem)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("sizes", "axes", "options"),
    [
        ((2, 72, 40), (Axis(9, 3, 2, 0, 2), Axis(11, 2, 0, 3, 1, 2)), {"flips": True, **EPILOGUE}),
        ((2, 64, 128), (Axis(4, 2, 1, 0, 2), SAME, Axis(7, 3, 0, 1, 3)), {"group_count": 2, "function": "indexed"}),
        ((3, 16, 24), (Axis(50, 37, 20, 3),), {"d": Storage("f16", padding=8, gap=8)}),
        ((2, 3, 16), (Axis(16, 7, 3, 3, 2), Axis(18, 7, 3, 3, 2)), {"beta": 1}),
        ((1, 3, 16), (SAME,) * 3, {"a": Storage("f16", "column"), "d": Storage("f32", "column")}),
        ((2, 32, 64), (Axis(8, 1, stride=2), Axis(7, 1, stride=2)), {"column_bias": F32}),
    ],
    ids=["odd", "groups", "long", "rgb", "channels-first", "shortcut"],
)
def test_tma_takes_it(hopper, kind, sizes, axes, options):
    assert check(hopper, halves(kind, sizes, axes, **options)).has_wgmma


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "tiling",
    [
        Tiling(128, 128, 64, 2, 1, 1),
        Tiling(64, 128, 64, 1, 2, 1, ping_pong=True, transposes=True),
        Tiling(64, 64, 128, 1, 1, 2),
        Tiling(128, 64, 64, 1, 1, 1, stream_k=True),
        Tiling(128, 64, 64, 1, 2, 1, cluster_k=2),
        Tiling(64, 64, 32, splits=3, warps_m=2, warps_n=2, stages=3),
    ],
    ids=repr,
)
def test_tiling(hopper, kind, tiling):
    def give_room(trial):
        trial.args.workspace, trial.args.workspace_bytes = trial.memory.allocate(8 << 20), 8 << 20

    axes = (Axis(17, 3, 1, 1, 2), Axis(13, 3, 1, 1))
    check(hopper, halves(kind, (3, 96, 80), axes, whole=True, beta=1), tiling, give_room)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("taps", [1, 2])
def test_a_cluster_may_be_deeper_than_k_has_steps(hopper, kind, taps):
    problem = halves(kind, (1, 48, 40), (Axis(5, 1, 0, 0, 2), Axis(7, taps, 1, 1)), whole=True)
    check(hopper, problem, Tiling(64, 64, 64, 1, 1, 1, cluster_k=4))


@pytest.mark.parametrize(
    ("kind", "channels", "width", "tile", "options"),
    [
        ("fprop", (64, 56), Axis(33, 3, 1, 1), "64x256x192", LIGHT_EPILOGUE),
        ("fprop", (32, 24), Axis(40, 2, 0, 3, 1, 5), "256x32x64", {"flips": True, "d": F16}),
        ("fprop", (64, 72), Axis(33, 3, 1, 1), "128x128x96", {"d": F16, "column_bias": F32}),
        ("dgrad", (40, 96), Axis(33, 3, 0, 0), "64x256x96", {"d": F16}),
        ("dgrad", (3, 64), Axis(66, 7, 3, 3, 2), "256x16x256", {"d": F16, "flips": True}),
        ("wgrad", (128, 48), Axis(33, 3, 1, 1), "64x192x128", LIGHT_EPILOGUE),
        ("wgrad", (32, 72), Axis(52, 3, 2, 2, 1, 2), "128x96x64", {}),
    ],
)
def test_taps_slide(hopper, kind, channels, width, tile, options):
    problem = halves(kind, (2, *channels), (Axis(17, 2, 1, 0), width), whole=True, **options)
    assert repr(check(hopper, problem).tiling).startswith(tile) or os.environ["DIRK_DEVICE"] != "sim"


@pytest.mark.parametrize("kind", KINDS)
def test_depthwise_with_more_taps_than_the_direct_kernel_unrolls(hopper, kind):
    axes = (Axis(5, 1, 1, 1, 2), Axis(80, 70, 1, 1))
    assert check(hopper, halves(kind, (3, 24, 24), axes, group_count=24, whole=True, **EPILOGUE)).is_depthwise


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("layout", "sizes", "axes", "options"),
    [
        ("row", (2, 6, 6), (Axis(7, 13, 6, 6), Axis(15, 11, 5, 4)), {"beta": 1, "column_bias": F32, "flips": True}),
        ("column", (1, 3, 6), (Axis(9, 15, 14, 13, 1, 2), Axis(16, 9, 4, 4, 2)), {}),
        ("row", (1, 6, 3), (Axis(3, 5, 2, 2), Axis(4, 5, 1, 2), Axis(6, 5, 2, 2)), {}),
    ],
    ids=["last", "dilated", "deep"],
)
def test_the_direct_kernel_loops_over_the_rows_of_a_large_filter(hopper, kind, layout, sizes, axes, options):
    storages = dict.fromkeys("abc", Storage("f16", layout, None)) | {"d": Storage("f32", layout, None)}
    problem = halves(kind, sizes, axes, group_count=min(sizes[1:]), whole=True, **storages, **options)
    assert check(hopper, problem).is_direct
    for seed in range(DRAWS // 10):
        check(hopper, problem, seed + 1)


@pytest.mark.parametrize("kind", ["dgrad", "wgrad"])
@pytest.mark.parametrize(("sizes", "taps"), [((4, 136, 72), 1), ((3, 40, 264), 1), ((2, 24, 40), 3)], ids=str)
def test_tf32_that_is_not_k_major_stays_on_wgmma(hopper, kind, sizes, taps):
    axes = (Axis(9, taps, taps // 2, taps // 2), Axis(11, taps, taps // 2, taps // 2))
    problem = halves(kind, sizes, axes, a=F32, b=F32, math="tf32", whole=True)
    plan = check(hopper, problem)
    assert plan.has_wgmma and not plan.repacks
    for seed in range(DRAWS // 5):
        check(hopper, problem, seed + 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("layout", ["row", "column"])
@pytest.mark.parametrize(("sizes", "taps"), [((2, 72, 136), 1), ((2, 24, 40), 3)], ids=str)
def test_three_products_stay_on_wgmma(hopper, kind, layout, sizes, taps):
    """The data are not whole numbers, so the low parts count."""
    axes = (Axis(8, taps, taps // 2, taps // 2), Axis(12, taps, taps // 2, taps // 2))
    storages = dict.fromkeys("abcd", Storage("f32", layout, None))
    problem = halves(kind, sizes, axes, **storages, math="3xtf32")
    assert check(hopper, problem).has_wgmma
    for seed in range(DRAWS // 10):
        check(hopper, problem, seed + 1)


@pytest.mark.parametrize("kind", KINDS)
def test_f32_takes_three_products_for_long_sums_and_loses_no_accuracy(hopper, kind):
    def run(arithmetic, channels, images):
        problem = halves(kind, (images, channels, channels), (Axis(side, 3, 1, 1),) * 2, a=F32, b=F32, math=arithmetic)
        trial = Trial(hopper, problem, Memory(hopper))
        hopper.conv(trial.args)
        exact = convolved(problem, trial.constants["a"], trial.constants["b"])
        error = np.linalg.norm(trial.tensors["d"].fetch("d", True).ravel() - exact.ravel())
        has_wgmma = plan_of(hopper, "conv", trial.args).has_wgmma
        trial.memory.release()
        return has_wgmma, error

    side, images = (12, 4) if os.environ["DIRK_DEVICE"] == "sim" else (48, 8)
    (by_default, error), (by_fma, fma_error) = run("default", 48, images), run("fma", 48, images)
    assert by_default and not by_fma and error < fma_error
    assert kind == "wgrad" or not run("default", 12, images)[0]


@pytest.mark.parametrize(
    ("channels", "axes", "options"),
    [
        ((64, 3), (Axis(30, 7, 3, 3),), {"beta": 1, "column_bias": F32}),
        ((72, 1), (Axis(9, 3, 3, 1, 1, 2), Axis(20, 4, 3, 0)), dict.fromkeys("ab", Storage("f16", "column", None))),
        ((40, 4), (Axis(4, 2, 1, 0), SAME, SAME), {"a": F32, "b": F32, "math": "tf32", "flips": True}),
    ],
    ids=["long", "channels-first", "deep"],
)
def test_a_data_gradient_with_few_filters_loads_windows(hopper, channels, axes, options):
    image = halves("dgrad", (1, *channels), axes, whole=True, **options)
    images = (4 if os.environ["DIRK_DEVICE"] == "sim" else 144) * 2**20 // math.prod(image.shape)
    plan = check(hopper, replace(image, sizes=(images, *channels)))
    assert plan.has_wgmma and plan.launches == 2


@pytest.mark.parametrize(("arch", "groups"), [("sm_80", 1), ("sm_90a", 8)])
def test_many_splits(arch, groups):
    with ConvHandle(arch) as handle:
        check(
            handle, halves("wgrad", (3, 8, 8), (Axis(7000 if groups == 1 else 800, 2),), group_count=groups, whole=True)
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "axes",
    [(Axis(3, 3, 1 << 26, 1 << 26, 1 << 26), SAME), (Axis(3, 2, 17, 0, 1, 17), SAME, Axis(2, 1))],
    ids=["wide offsets", "corners"],
)
def test_beyond_tma(hopper, kind, axes):
    """PyTorch is given the same sums with less padding."""

    def enlarge(trial):
        trial.args.axes[0].pad_before, trial.args.axes[0].pad_after, trial.args.axes[0].stride = axes[0][2:5]

    small = Axis(3, 3, 4, 4, 4) if axes[0].stride > 1 else axes[0]
    check(hopper, halves(kind, (2, 32, 32), (small, *axes[1:])), change=enlarge)


def test_the_gaps_of_a_long_stride_are_filled_as_runs(hopper):
    """In place, so that a pixel that is filled twice shows."""
    axes = (Axis(21, 2, 1, 0, 9, 4), Axis(47, 2, 0, 0, 20))
    check(hopper, halves("dgrad", (2, 8, 8), axes, c=None, beta=-0.5, column_bias=F32))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("channels", "groups"), [((32, 32), 1), ((8, 8), 8), ((4, 12), 4)], ids=str)
def test_offsets_beyond_32_bits(hopper, kind, channels, groups):
    """By TMA, depthwise, and with a channel multiplier."""
    spread = "ab" if kind == "wgrad" else "ad"
    check(hopper, halves(kind, (2, *channels), (SAME, SAME), d=F16, group_count=groups, spread=spread))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sizes", [(0, 8, 8), (2, 0, 8), (2, 8, 0)])
def test_empty_tensors(hopper, kind, sizes):
    check(hopper, halves(kind, sizes, IMAGE, beta=1, workspace=0))


@pytest.mark.parametrize(("channels", "alpha"), [(0, 1), (8, 0)])
def test_swiglu_of_the_bias_alone(hopper, channels, alpha):
    options = {"alpha": alpha, "column_bias": F32, "activation": "swiglu", "d": Storage("f32", padding=1, gap=3)}
    check(hopper, halves("fprop", (2, channels, 24), IMAGE, **options))


@pytest.mark.parametrize(("channels", "groups"), [(3, 1), (40, 1), (48, 2), (8, 8)])
def test_nan_reaches_only_the_outputs_that_see_it(hopper, channels, groups):
    problem = halves("fprop", (2, channels, 16 if groups < 8 else 8), (SAME, Axis(20, 7, 3, 3, 2)), group_count=groups)
    trial = Trial(hopper, problem, Memory(hopper))
    x = trial.constants["a"].copy()
    x[1, 0, 8, -1] = np.nan
    trial.tensors["a"].fill(x)
    hopper.conv(trial.args)
    seen = np.zeros(problem.tensor_shape("y"), bool)
    seen[1, :2, 3:6, -problem.sizes[2] // groups :] = True
    assert np.array_equal(np.isnan(trial.tensors["d"].fetch("y", True)), seen)
    trial.memory.release()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("images", "height", "options"),
    [
        (7, Axis(12, 3, 1, 1), {"beta": 1, "row_scale": F32, "residual": F32, "column_bias": F32}),
        (1, Axis(150, 3, 5, 2, 2, 2), {"flips": True, "beta": 1, "residual": Storage("f32", "column")}),
        (2, Axis(81, 4, 1, 2, 2), {}),
    ],
    ids=["images", "dilated bands", "strided bands"],
)
def test_copies_that_lack_room_are_made_piece_by_piece(hopper, kind, images, height, options):
    def give_less_room(trial):
        inputs = [math.prod(problem.tensor_shape(name)) for name in ROLES[kind][:2] if name != "w"]
        trial.args.workspace_bytes = 2 * sum(inputs)
        trial.args.workspace = trial.memory.allocate(trial.args.workspace_bytes)

    storages = dict.fromkeys("abc", Storage("f16", "column", None)) | {"d": Storage("f32", "column", None)}
    width = Axis(192 if os.environ["DIRK_DEVICE"] == "sim" else 2560, 1)
    problem = halves(kind, (images, 32, 32), (height, width), whole=True, workspace=0, **storages, **options)
    plan = check(hopper, problem, change=give_less_room)
    assert plan.has_wgmma and plan.launches >= 4


def test_any_share_of_the_workspace_will_do(hopper):
    for share in (0, 0.3, 0.9):
        check(hopper, replace(halves("wgrad", (4, 3, 20), IMAGE, whole=True), workspace=share, workspace_shift=1))
