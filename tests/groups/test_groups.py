"""Groups that are ranges of m, n or k, whose ends only the device knows."""

import os

import numpy as np
import pytest
from gemm import COLUMN, ROW, Storage
from gemm.memory import Memory
from gemm.ranges import Ranges, RangesTrial, check_ranges
from gemm.tilings import Tiling, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st
from libdirk import INVALID_ARGUMENT, UNSUPPORTED, CallFailed

ON_GPU = os.environ.get("DIRK_DEVICE", "sim") != "sim"
LAYOUTS = {"m": {}, "n": {"d": COLUMN}, "k": {"a": COLUMN, "b": ROW}}  # that TMA takes as they are
ENDS = (0, 1, 1, 150, 141, 217, -5, 290)  # empty groups, one row, several tiles, ends that fall, and a rest


def ranges(axis, ends=ENDS, extent=300, others=(72, 136), **fields):
    shape = list(others)
    shape.insert("mnk".index(axis), extent)
    return Ranges(tuple(shape), ends=tuple(ends), axis=axis, **{**LAYOUTS[axis], **fields})


def check_on_wgmma(handle, problem):
    def look(args):
        assert plan_of(handle, "gemm", args).has_wgmma

    return check_ranges(handle, problem, look)


def tiling(m, n, cluster=(1, 1), **fields):
    return Tiling(tile_m=m, tile_n=n, tile_k=64, cluster_m=cluster[0], cluster_n=cluster[1], splits=1, **fields)


@pytest.mark.parametrize(
    ("axis", "forced"),
    [
        ("m", tiling(128, 256, (2, 1))),
        ("m", tiling(64, 128, (1, 2), ping_pong=True)),
        ("m", tiling(64, 16, transposes=True)),
        ("m", tiling(128, 256, (2, 1), transposes=True)),
        ("n", tiling(128, 64, (1, 2))),
        ("k", tiling(128, 128, (2, 1))),
        ("k", tiling(64, 64, (1, 2), transposes=True)),
    ],
    ids=str,
)
def test_tilings(hopper, axis, forced):
    hopper.force(forced)
    try:
        check_ranges(hopper, ranges(axis))
    finally:
        hopper.force(None)


KINDS = {
    "input gradient": ranges("m", b=ROW),
    "swiglu": ranges("m", others=(96, 72), activation="swiglu", column_bias=Storage("f32"), row_scale=Storage("f32")),
    "in place": ranges("m", c=None, beta=0.5, residual=ROW, function="indexed"),
    "fp8": ranges("m", a=Storage("e4m3"), b=Storage("e4m3", "column"), column_scale=Storage("f32")),
    "copied a": ranges("m", a=COLUMN, d=COLUMN, workspace=1.0),
    "rounded": ranges("m", a=Storage("f32"), b=Storage("f32", "column"), math="bf16", workspace=1.0),
    "row-major columns": ranges("n", d=ROW, column_bias=Storage("bf16"), function="indexed"),
    "accumulated": ranges("k", c=None, d=Storage("f32"), beta=1.0),
    "copied terms": ranges("k", a=ROW, b=COLUMN, workspace=1.0),
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_on_wgmma(hopper, kind):
    check_on_wgmma(hopper, KINDS[kind])


@pytest.mark.parametrize("kind", ["swiglu", "in place", "copied a", "row-major columns", "accumulated", "copied terms"])
def test_kinds_on_the_portable_kernel(ampere, kind):
    check_ranges(ampere, KINDS[kind])


@pytest.mark.parametrize(("axis", "kind"), [("m", "f64"), ("k", "f32"), ("n", "cf32")])
def test_types_that_wgmma_cannot_cut(hopper, axis, kind):
    d = Storage(kind)
    check_ranges(hopper, ranges(axis, (3, 3, 40), 45, (20, 24), a=Storage(kind), b=Storage(kind), c=d, d=d))


@settings(max_examples=150 if ON_GPU else 12)
@given(st.data())
def test_any_ends(hopper, ampere, data):
    extent, count = data.draw(st.integers(1, 200)), data.draw(st.sampled_from([1, 2, 5, 32, 33, 70]))
    wild = st.sampled_from([-(2**31), 2**31 - 1]) | st.integers(-3, extent + 9)
    ends = sorted(data.draw(st.lists(st.integers(0, extent), min_size=count, max_size=count)))
    for place in data.draw(st.lists(st.integers(0, count - 1), max_size=2)):
        ends[place] = data.draw(wild)
    problem = ranges(data.draw(st.sampled_from("mk")), ends, extent, (24, 40))
    check_ranges(data.draw(st.sampled_from([hopper, ampere])), problem)


@pytest.mark.parametrize("axis", "mk")
def test_a_group_never_sees_its_neighbours_values(hopper, axis):
    """Masking one operand alone would multiply the other's infinities by zero."""
    memory = Memory(hopper)
    trial = RangesTrial(hopper, ranges(axis, (10, 30), 50, (64, 64)), memory)
    for name in "ab" if axis == "k" else "a":
        operand = trial.operands[name]
        trial.problem.part(name, operand.values[0], slice(30, None))[:] = np.inf
        operand.fill(operand.values)
    trial.run()
    trial.verify()
    memory.release()


def test_long_ranges_of_k_go_first(hopper, ampere):
    sizes = [1] * 33 + [9, 0, 90, 2, 20, 1, 41]  # of every rank, beyond the first 32 groups
    for handle in (hopper, ampere):
        check_ranges(handle, ranges("k", np.cumsum(sizes).tolist(), sum(sizes), (24, 40)))


def test_no_terms_leave_the_epilogue(hopper):
    check_ranges(hopper, ranges("k", (0, 0), 0, (24, 40), beta=2.0))
    check_ranges(hopper, ranges("m", (3, 9), 12, (24, 40), alpha=0.0, beta=2.0))


def setting(**fields):
    return lambda args: [setattr(args, name, value) for name, value in fields.items()]


def with_a_stride(args):
    args.a_options.batch_strides[0] = 4096


def with_ends_in_d(args):
    args.group_ends = args.d.data


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (setting(group_axis=3), INVALID_ARGUMENT, "group_axis is 3"),
        (setting(group_axis=2, group_ends=None), INVALID_ARGUMENT, "group_ends is NULL"),
        (setting(group_sizes=256), INVALID_ARGUMENT, "no group_sizes"),
        (setting(group_ends=258), INVALID_ARGUMENT, "group_ends .* is not aligned"),
        (setting(a_metadata=256), UNSUPPORTED, "sparse A"),
        (with_a_stride, INVALID_ARGUMENT, "cuts A into ranges, so it is one matrix"),
        (with_ends_in_d, INVALID_ARGUMENT, "group_ends"),
    ],
)
def test_refusals(hopper, change, status, message):
    with pytest.raises(CallFailed, match=message) as failure:
        check_ranges(hopper, ranges("m", (3, 9), 12, (24, 40)), change)
    assert failure.value.status == status


def test_no_groups_write_nothing(hopper):
    def no_groups(args):
        args.batches[0] = 0
        hopper.upload(args.group_ends, np.int32([12]))

    check_ranges(hopper, ranges("m", (0,), 12, (24, 40)), no_groups)
