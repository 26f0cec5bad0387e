"""Groups of 8-bit products, with and without block scales: ranges of k, and general groups on wgmma."""

from dataclasses import replace

import numpy as np
import pytest
from built import ON_SIMULATOR
from gemm import Problem, Scaling, Storage, check
from gemm.memory import Memory
from gemm.ranges import Ranges, RangesTrial, check_ranges
from gemm.tilings import Tiling, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st
from libdirk import INVALID_ARGUMENT, CallFailed, Handle

A, B, F32 = Storage("e4m3"), Storage("e4m3", "column"), Storage("f32")
SCALE = 1 if ON_SIMULATOR else 12  # so that a block has several tiles there too
BY_LINE, BY_BLOCK = Scaling(order="lines"), Scaling(128)
# Ranges that are empty, within one block, in two, a whole block, in three, and up to the matrix's end.
ENDS = (0, 5, 21, 150, 256, 384, 384, 390, 650, 2**31 - 1)


@pytest.fixture(scope="module")
def ada():
    with Handle("sm_89") as opened:
        yield opened


def terms(shape=(24, 40, 688), ends=ENDS, **fields):
    usual = {"a": A, "b": B, "d": F32, "a_scales": BY_LINE, "b_scales": BY_LINE}
    return Ranges(shape, ends=tuple(ends), axis="k", **{**usual, **fields})


def tiling(m, n, cluster=(1, 1), **fields):
    return Tiling(tile_m=m, tile_n=n, tile_k=128, cluster_m=cluster[0], cluster_n=cluster[1], splits=1, **fields)


@pytest.fixture
def forcing(hopper):
    yield hopper
    hopper.force(None)


UNSCALED = {"a_scales": None, "b_scales": None}
KINDS = {
    "scales for lines": terms(),
    "deep blocks": terms((24, 140, 688), a_scales=Scaling(1, 256), b_scales=BY_BLOCK, d=Storage("bf16")),
    "accumulated": terms(a=Storage("e5m2"), b_scales=None, c=None, beta=1.0),
    "copied": terms((24, 40, 661), a=Storage("e4m3", "column"), b=Storage("e4m3"), workspace=1.0),
    "no scales": terms(**UNSCALED),
    "integers": terms(a=Storage("s8"), b=Storage("u8", "column"), d=Storage("s32"), **UNSCALED),
}


@pytest.mark.parametrize("kind", KINDS)
def test_ranges_of_k_on_wgmma(hopper, kind):
    def look(args):
        assert plan_of(hopper, "gemm", args).has_wgmma

    check_ranges(hopper, KINDS[kind], look)


@pytest.mark.parametrize("kind", ["scales for lines", "deep blocks", "copied", "integers"])
def test_ranges_of_k_on_the_portable_kernel(ada, kind):
    check_ranges(ada, KINDS[kind])


def test_short_blocks_of_two_depths(hopper):
    check_ranges(hopper, terms(a_scales=Scaling(1, 96, "bf16"), b_scales=Scaling(7, 64)))


@pytest.mark.parametrize(
    "forced", [tiling(128, 256, (2, 1)), tiling(192, 128), tiling(64, 16, (1, 2), transposes=True)], ids=str
)
def test_tilings_for_ranges_of_k(forcing, forced):
    forcing.force(forced)
    check_ranges(forcing, terms((136 * SCALE, 72 * SCALE, 528), (3, 3, 140, 520), d=Storage("bf16")))


@settings(max_examples=5 if ON_SIMULATOR else 60)
@given(st.lists(st.integers(-2, 530) | st.integers(0, 16).map(lambda x: 32 * x), min_size=1, max_size=6))
def test_any_ranges_of_k(hopper, ada, ends):
    for handle in (hopper, ada):
        check_ranges(handle, terms((24, 40, 528), sorted(ends[1:]) + ends[:1]))


def test_a_range_never_sees_the_terms_beside_it(hopper, ada):
    for handle in (hopper, ada):
        memory = Memory(handle)
        trial = RangesTrial(handle, terms(ends=(70, 200, 200)), memory)
        for name in "ab":
            operand = trial.operands[name]
            trial.problem.part(name, operand.values[0], slice(200, None))[:] = np.nan
            operand.fill(operand.values)
        trial.run()
        trial.verify()
        memory.release()


def test_the_scales_of_ranges_are_one_matrix(hopper):
    def with_a_stride(args):
        args.b_scales.batch_strides[0] = 4096

    with pytest.raises(CallFailed, match="cuts b_scales into ranges") as failure:
        check_ranges(hopper, terms(), with_a_stride)
    assert failure.value.status == INVALID_ARGUMENT


@pytest.mark.parametrize("a_scales", [BY_LINE, Scaling()], ids=["strided", "packed"])
def test_general_groups_with_scales_on_wgmma(forcing, a_scales):
    """TMA cannot take the last group's D."""
    groups = ((70, 136, 272), (1, 8, 16), (0, 16, 16), (40, 24, 0), (33, 21, 144))
    problem = Problem((70, 136, 272), A, B, d=F32, batches=(5, 1), groups=groups, workspace=1.0)

    def look(args):
        assert args.workspace_bytes >= 512 * len(groups)

    forcing.force(tiling(64, 64))
    check(forcing, replace(problem, a_scales=a_scales, b_scales=BY_BLOCK), look)


@pytest.mark.parametrize("forced", [tiling(128, 256, (2, 1)), tiling(256, 128), tiling(128, 192)], ids=str)
def test_a_short_product_buffers_whole_tiles(forcing, forced):
    forcing.force(forced)
    check(forcing, Problem((520 * min(SCALE, 5), 392 * min(SCALE, 5), 144), A, B, a_scales=BY_LINE, b_scales=BY_BLOCK))


def test_general_groups_of_integers_on_wgmma(forcing):
    groups = ((70, 136, 272), (1, 8, 16), (40, 24, 0), (33, 21, 144))
    operands = {"a": Storage("s8"), "b": Storage("s8", "column"), "d": Storage("s32")}
    forcing.force(tiling(64, 64))
    check(forcing, Problem((70, 136, 272), **operands, batches=(4, 1), groups=groups, workspace=1.0))
