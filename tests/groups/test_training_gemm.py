"""The activation's input and gradient in the epilogue, and an A whose rows a_rows picks."""

from dataclasses import replace

import pytest
from gemm import COLUMN, ROW, Storage
from gemm.ranges import Ranges, check_ranges
from gemm.tilings import Tiling, plan_of
from gemm.training import Training, check_training
from libdirk import INVALID_ARGUMENT, UNSUPPORTED, CallFailed

ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "silu", "swiglu")
F32, F64, BIAS = Storage("f32"), Storage("f64"), {"column_bias": Storage("f32")}
ENDS = (0, 1, 140, 130, 200)


def tiling(m, n, cluster=(1, 1), **fields):
    return Tiling(
        tile_m=m, tile_n=n, cluster_m=cluster[0], cluster_n=cluster[1], **{"tile_k": 64, "splits": 1} | fields
    )


def check_with(handle, problem, forced):
    handle.force(forced)
    try:
        (check_ranges if isinstance(problem, Ranges) else check_training)(handle, problem)
    finally:
        handle.force(None)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients(hopper, activation):
    problem = Training((70, 48, 16), activation=activation, preactivation=F32, gradient=True, d=F32, scales="d")
    check_training(hopper, problem)


@pytest.mark.parametrize("activation", ["gelu", "swiglu"])
def test_gradients_in_f64(ampere, activation):
    doubles = dict.fromkeys(("a", "b", "c", "d", "preactivation"), F64)
    check_training(ampere, Training((20, 24, 8), activation=activation, gradient=True, **doubles))


KEPT = Training((200, 272, 136), activation="swiglu", preactivation=ROW, **BIAS)
GRADIENT = replace(KEPT, gradient=True, b=ROW, column_bias=None, row_scale=F32)
OTHERS = {
    "wider": replace(KEPT, shape=(70, 48, 40), activation="gelu", preactivation=F32, beta=0.5, residual=ROW),
    "odd halves": replace(KEPT, shape=(70, 46, 40)),
    "odd halves of a gradient": replace(GRADIENT, shape=(70, 20, 40)),
    "column-major batch": replace(GRADIENT, shape=(72, 24, 40), d=COLUMN, preactivation=COLUMN, batches=(2, 2)),
    "no activation": replace(KEPT, shape=(70, 48, 40), activation="identity", d=Storage("e4m3"), scales="d"),
    "general groups": replace(KEPT, shape=(30, 48, 40), batches=(2, 1), groups=((30, 22, 40), (7, 48, 9))),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_other_outputs(hopper, ampere, kind):
    for handle in (hopper, ampere):
        check_training(handle, OTHERS[kind])


@pytest.mark.parametrize(
    ("problem", "forced"),
    [
        (KEPT, tiling(128, 256, (2, 1))),
        (KEPT, tiling(64, 128, ping_pong=True)),
        (replace(KEPT, workspace=1.0), tiling(128, 128, splits=2)),
        (replace(KEPT, shape=(64, 64, 256)), tiling(64, 64, cluster_k=2)),
        (replace(KEPT, shape=(200, 64, 64), activation="relu"), tiling(64, 64, transposes=True)),
        (GRADIENT, tiling(128, 128, ping_pong=True)),
        (GRADIENT, tiling(128, 32, transposes=True)),
    ],
    ids=lambda x: str(x) if isinstance(x, Tiling) else "gradient" if x.gradient else "kept",
)
def test_tilings(hopper, problem, forced):
    check_with(hopper, problem, forced)


PICKED = Ranges((210, 272, 200), ends=ENDS, stored_rows=50)


@pytest.mark.parametrize(
    ("problem", "forced"),
    [
        (replace(PICKED, activation="swiglu", preactivation=ROW, **BIAS), tiling(128, 256, (2, 1))),
        (replace(PICKED, b=ROW), tiling(128, 192, ping_pong=True)),
        (PICKED, tiling(64, 128, ping_pong=True)),
        (PICKED, tiling(64, 16, transposes=True, tile_k=128)),
        (PICKED, tiling(128, 48, (1, 2), transposes=True)),
        (Training((70, 64, 520), stored_rows=200, workspace=1.0), tiling(64, 64, splits=2)),
    ],
    ids=lambda x: str(x) if isinstance(x, Tiling) else "",
)
def test_picked_rows_on_wgmma(hopper, problem, forced):
    check_with(hopper, problem, forced)


def test_picked_rows_by_default(hopper, ampere):
    def on_wgmma(args):
        assert plan_of(hopper, "gemm", args).has_wgmma

    problem = replace(PICKED, shape=(210, 48, 40), activation="swiglu", preactivation=ROW)
    check_ranges(hopper, problem, on_wgmma)
    check_ranges(ampere, problem)
    check_ranges(hopper, replace(problem, shape=(210, 48, 37), a=Storage(padding=1), workspace=1.0))
    check_training(hopper, Training((9, 16, 16), stored_rows=0))


def test_gradient_of_ranges(hopper):
    check_ranges(hopper, Ranges((210, 72, 40), b=ROW, ends=ENDS, activation="swiglu", preactivation=ROW, gradient=True))


def setting(**fields):
    return lambda args: [setattr(args, name, value) for name, value in fields.items()]


def over_d(args):
    args.preactivation.data = args.d.data


SMALL = Training((16, 16, 16), activation="relu", preactivation=ROW)


@pytest.mark.parametrize(
    ("problem", "change", "status", "message"),
    [
        (replace(SMALL, preactivation=None), setting(activation_gradient=1), INVALID_ARGUMENT, "a preactivation"),
        (replace(SMALL, activation="identity", gradient=True), None, INVALID_ARGUMENT, "must be an activation"),
        (replace(SMALL, activation="swiglu", gradient=True, residual=ROW), None, UNSUPPORTED, "a residual"),
        (SMALL, over_d, INVALID_ARGUMENT, "the preactivation"),
        (replace(SMALL, preactivation=F64), None, UNSUPPORTED, "the preactivation is f64"),
        (replace(SMALL, stored_rows=4, a=COLUMN), None, UNSUPPORTED, "A must be row-major"),
        (replace(SMALL, stored_rows=4), setting(a_stored_rows=-1), INVALID_ARGUMENT, "a_stored_rows is -1"),
        (SMALL, setting(a_stored_rows=4), INVALID_ARGUMENT, "a_rows is NULL"),
    ],
)
def test_refusals(hopper, problem, change, status, message):
    with pytest.raises(CallFailed, match=message) as failure:
        check_training(hopper, problem, change)
    assert failure.value.status == status
