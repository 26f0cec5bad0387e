"""dirk_gemm with a scale for each block of A and B."""

from dataclasses import replace

import pytest
from built import ON_SIMULATOR
from gemm import Problem, Scaling, Storage, check
from gemm.draw import SCALES, Draw, drawn
from gemm.tilings import TilingHandle, with_args
from libdirk import INVALID_ARGUMENT, SCALES_PACKED, TYPES, UNSUPPORTED, CallFailed, Handle
from numerics import FP8

A, B = Storage("e4m3"), Storage("e4m3", "column")
BY_LINE, BY_BLOCK = Scaling(), Scaling(128)


def scaled(shape, a_scales=BY_LINE, b_scales=BY_BLOCK, **others):
    return Problem(shape, **{"a": A, "b": B, "d": Storage("f32"), **others}, a_scales=a_scales, b_scales=b_scales)


PROBLEMS = {
    "partial blocks": scaled((70, 150, 300)),
    "one row": scaled((1, 260, 272), Scaling(order="lines"), Scaling(128, order="depth"), d=Storage("bf16")),
    "lines of both": scaled(
        (40, 72, 272), Scaling(order="spaced"), Scaling(order="lines"), b=Storage("e5m2", "column")
    ),
    "blocks of A": scaled((150, 24, 256), BY_BLOCK, BY_LINE, whole=True),
    "only A": scaled((20, 40, 160), Scaling(order="repeated"), None, scales="b"),
    "only B": scaled((20, 140, 400), None, Scaling(48, 256), row_scale=Storage("f32"), beta=0.5),
    "tiles": scaled((140, 24, 176), Scaling(1, 32, "bf16", "tiled"), Scaling(1, 64, "f16", "tiled")),
    "SwiGLU": scaled((24, 256, 160), activation="swiglu"),
    "SwiGLU with a block in both halves": scaled((24, 144, 160), activation="swiglu"),
    "batch": scaled((20, 40, 144), b_scales=Scaling(16, is_shared=True), batches=(2, 2)),
    "split k": scaled((8, 16, 2100), workspace=1.0),
    "copied": scaled((20, 33, 131), a=Storage("e4m3", "column"), b=Storage("e4m3", shift=1), workspace=1.0),
    "groups": scaled(
        (30, 140, 260), Scaling(has_pointers=True), batches=(3, 1), groups=((30, 9, 260), (0, 4, 4), (5, 140, 100))
    ),
}


@pytest.fixture(scope="module", params=["sm_89", "sm_90a"])
def handle(request):
    with Handle(request.param) as opened:
        yield opened


@pytest.mark.parametrize("name", PROBLEMS)
def test_products(handle, name):
    check(handle, PROBLEMS[name])


def may_be_scaled(setup):
    return setup.a.kind in FP8 and setup.math == "default" and not setup.sparse


def draw_scaling(draw, problem):
    """Most are what Hopper's kernel takes."""
    orders = ["packed", "lines", "lines", "depth", "spaced", "repeated"]
    scaling = Scaling(draw.choice([1, 1, 64, 128, 128, 256]), draw.choice([128, 128, 256]), order=draw.choice(orders))
    if draw.chance(0.15):
        scaling = Scaling(draw.choice([1, 7, 48]), draw.choice([32, 96]), draw.choice(["f32", "bf16"]), scaling.order)
    return replace(scaling, is_shared=problem.groups is None and draw.chance(0.3))


@pytest.mark.parametrize("seed", range(16 if ON_SIMULATOR else 64))
def test_any_tiling_of_any_problem(seed):
    arch, (problem,) = drawn("scales", seed, 1, SCALES["small"], ("sm_90a", "sm_89"), may_be_scaled)
    draw = Draw(seed)
    sides = draw.choice(["ab"] * 6 + ["a", "b"])
    problem = replace(problem, **{f"{side}_scales": draw_scaling(draw, problem) for side in sides})
    with TilingHandle(arch=arch) as handle:
        check(handle, problem)
        problem = replace(problem, workspace=1.0)
        offered = with_args(handle, problem, handle.all_tilings)
        for tiling in draw.sample(offered, min(len(offered), 2)):
            handle.force(tiling)
            check(handle, problem)


def setting(path, value):
    def change(args):
        *parents, last = path.split(".")
        for parent in parents:
            args = getattr(args, parent)
        setattr(args, last, value(args) if callable(value) else value)

    return change


def with_block(rows, columns):
    return setting("b_scales.block", lambda scales: type(scales.block)(rows, columns))


def scales_in_d(args):
    args.a_scales.data = args.d.data


REFUSALS = [
    (setting("a_scales.data", None), INVALID_ARGUMENT, "a_scales has a type, but its data is NULL"),
    (setting("a_scales.data", lambda scales: scales.data + 2), INVALID_ARGUMENT, "not aligned to its 4-byte"),
    (setting("a_scales.type", 0), INVALID_ARGUMENT, "no dirk_type"),
    (setting("a_scales.type", TYPES["s32"]), UNSUPPORTED, "a_scales is s32; it must be f32"),
    (setting("a_scales.layout", 7), INVALID_ARGUMENT, "no dirk_scales_layout"),
    (setting("a_scales.layout", SCALES_PACKED), INVALID_ARGUMENT, "must be DIRK_SCALES_STRIDED"),
    (setting("a_scales.strides", lambda scales: type(scales.strides)(-1, 1)), INVALID_ARGUMENT, "a stride of -1"),
    (setting("b_scales.flags", 2), INVALID_ARGUMENT, "flags are 2"),
    (with_block(0, 0), INVALID_ARGUMENT, "b_scales's block is 0 x 0"),
    (with_block(100, 128), UNSUPPORTED, "100 along k; for e4m3 that must be a multiple of 32"),
    (setting("math", 6), UNSUPPORTED, "with block scales it must be default"),
    (scales_in_d, INVALID_ARGUMENT, "a_scales"),
]


@pytest.mark.parametrize(("change", "status", "words"), REFUSALS)
def test_refusals(handle, change, status, words):
    with pytest.raises(CallFailed, match=words) as failure:
        check(handle, scaled((8, 16, 256), Scaling(order="lines")), change)
    assert failure.value.status == status


def test_other_types_are_refused(handle):
    with pytest.raises(CallFailed, match="a_scales is set, but A is bf16"):
        check(handle, Problem((8, 16, 256), a_scales=BY_LINE))
