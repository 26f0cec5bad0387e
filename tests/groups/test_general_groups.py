"""Hopper's kernel for groups, pointer arrays and lds, for which a kernel makes each product's tensor maps."""

import os
from dataclasses import replace

import pytest
from gemm import Problem, Storage, check
from gemm.tilings import Tiling, TilingHandle, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st

ON_GPU = os.environ.get("DIRK_DEVICE", "sim") != "sim"


@pytest.fixture(scope="module")
def handle():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIRK_SIM_SMS", "4")  # so that each block has several tiles
        with TilingHandle() as opened:
            yield opened


def tiling(m, n, cluster=(1, 1), depth=64, **fields):
    return Tiling(tile_m=m, tile_n=n, tile_k=depth, cluster_m=cluster[0], cluster_n=cluster[1], splits=1, **fields)


def check_with(handle, problem, forced):
    def takes_maps(args):
        assert args.workspace_bytes >= 512 * len(problem.shapes)

    handle.force(forced)
    try:
        check(handle, replace(problem, workspace=1.0), takes_maps)
    finally:
        handle.force(None)


def apart(layouts=("row", "column", "row"), **fields):
    matrices = {name: Storage(layout=layout, batching="pointers", **fields) for name, layout in zip("abd", layouts)}
    return {"c": None, **matrices}


# Among those that TMA takes, one is empty, one has no terms, and one has rows of D that end within 16 bytes.
GROUPS = ((150, 136, 200), (1, 8, 8), (0, 16, 16), (40, 24, 0), (33, 21, 72), (70, 264, 64))
GROUPED = Problem((150, 264, 200), batches=(3, 2), groups=GROUPS, **apart(lds=True))
BATCH = Problem((72, 144, 72), batches=(5, 1), **apart())


@pytest.mark.parametrize(
    ("problem", "forced"),
    [
        (replace(GROUPED, beta=0.5), tiling(128, 256, (2, 1))),
        (replace(GROUPED, **apart(("column", "row", "column"), padding=None)), tiling(64, 64, (1, 2), transposes=True)),
        (replace(BATCH, activation="swiglu", column_bias=Storage("f32")), tiling(64, 128, ping_pong=True)),
        (replace(BATCH, a=Storage("e4m3"), b=Storage("e4m3", "column", lds=True)), tiling(64, 64, depth=128)),
        (replace(BATCH, batches=(1, 1)), tiling(64, 64)),
        (replace(BATCH, b=Storage(layout="column", batching="pointers", shift=1)), tiling(64, 64)),
    ],
    ids=["groups", "packed groups", "swiglu", "fp8", "one", "none aligned"],
)
def test_tilings(handle, problem, forced):
    check_with(handle, problem, forced)


@settings(max_examples=100 if ON_GPU else 6)
@given(st.lists(st.tuples(*[st.integers(0, 9).map(lambda x: 8 * x) | st.integers(0, 72)] * 3), min_size=2, max_size=40))
def test_any_sizes(handle, groups):
    problem = Problem((72, 72, 72), batches=(len(groups), 1), groups=tuple(groups), **apart(padding=None))
    check_with(handle, problem, tiling(64, 64))


def test_large_groups_take_wgmma_if_they_have_a_workspace(handle):
    def large(args):
        args.m = args.n = args.k = 1024
        assert not plan_of(handle, "gemm", args).has_wgmma
        args.workspace, args.workspace_bytes = 1 << 40, 1 << 20
        plan = plan_of(handle, "gemm", args)
        assert plan.has_wgmma and plan.launches == 3
        raise StopIteration

    with pytest.raises(StopIteration):
        check(handle, GROUPED, large)
