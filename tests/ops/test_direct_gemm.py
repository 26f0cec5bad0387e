"""The portable GEMM's tilings that have no stages, for a D that is narrow or tiny."""

import random

import pytest
from built import ON_SIMULATOR
from gemm import Problem, Storage, check
from gemm.tilings import Tiling, TilingHandle, plan_of, with_args
from libdirk import UNSUPPORTED, CallFailed

SEEDS = range(24 if ON_SIMULATOR else 96)


@pytest.fixture(scope="module")
def handle():
    with TilingHandle() as opened:
        yield opened


def drawn(seed):
    choose = random.Random(seed)
    kind = choose.choice(["f32", "f32", "f64", "f16", "bf16"])
    result = "f64" if kind == "f64" else choose.choice([kind, "f32"])
    is_aligned = choose.random() < 0.6

    def stored(kind):
        return Storage(kind, choose.choice(["row", "column"]), shift=0 if is_aligned else choose.randrange(3))

    step = 8 if is_aligned else 1
    sizes = [choose.choice([1, 2, 3, 4, 7, 8, 9, 16]), choose.choice([3, 20, 70, 150]) // step * step or 3]
    choose.shuffle(sizes)
    shape = (*sizes, choose.choice([8, 45, 300, 1100]) // step * step)
    vector = Storage("f32")
    epilogue = choose.choice(
        [
            {},
            {"beta": -0.5, "c": stored(result), "alpha": 2},
            {"row_bias": vector, "column_scale": vector, "activation": "relu"},
            {"function": "indexed", "residual": stored(result), "batches": (2, 1)},
        ]
    )
    fields = {"c": Storage(result), "d": stored(result), "math": "fma", "workspace": 1.0, "seed": seed, **epilogue}
    return Problem(shape, stored(kind), stored(kind), **fields)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_tiling_of_any_problem(handle, seed):
    problem = drawn(seed)
    handle.force(None)
    offered = [x for x in with_args(handle, problem, handle.all_tilings) if x.stages == 1]
    for tiling in random.Random(seed).sample(offered, min(len(offered), 3)):
        handle.force(tiling)
        check(handle, problem)


@pytest.mark.parametrize("shape", [(1, 4, 624), (1, 4096, 4096), (4096, 2, 1024)])
def test_a_matrix_times_a_vector_gets_it(handle, shape):
    kind = Storage("f32")
    args = with_args(handle, Problem((1, 1, 1), kind, Storage("f32", "column"), kind, kind), lambda args: args)
    args.m, args.n, args.k = shape
    args.a.ld = args.b.ld = args.d.ld = 0
    assert plan_of(handle, "gemm", args).tiling.stages == 1


@pytest.mark.parametrize(
    ("kind", "tile", "words"),
    [("cf32", (64, 2, 8), "two stages or more, unless"), ("f32", (60, 2, 8), "a thread takes 4")],
)
def test_a_tiling_that_it_lacks_is_refused(handle, kind, tile, words):
    handle.force(Tiling(*tile, warps_m=2, warps_n=1, stages=1))
    with pytest.raises(CallFailed, match=words) as failure:
        check(handle, Problem((64, 2, 64), Storage(kind), Storage(kind), Storage(kind), Storage(kind)))
    assert failure.value.status == UNSUPPORTED
