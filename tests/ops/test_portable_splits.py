"""Split-K on the portable GEMM, which the library chooses for a small D and a long k."""

import numpy as np
import pytest
from gemm import Problem, Storage, Trial, check
from gemm.memory import Memory
from gemm.tilings import plan_of
from libdirk import Handle, load
from tools import built


def opened(arch):
    return Handle(arch, library=load(built("tilings", "libtilings.so")))


def product(kind, shape, layouts=("row", "column"), result=None, **more):
    a, b = (Storage(kind, layout) for layout in layouts)
    d = Storage(result or kind)
    return Problem(shape, a, b, **{"c": d, "d": d, "workspace": 1.0, **more})


def splits_of(handle, problem):
    memory = Memory(handle)
    try:
        return plan_of(handle, "gemm", Trial(handle, problem, memory).args).tiling.splits
    finally:
        memory.release()


PROBLEMS = {
    "f32": ("sm_90a", product("f32", (20, 36, 3001), beta=-0.5)),
    "f32, n-major": ("sm_90a", product("f32", (33, 7, 2000), ("column", "row"), column_bias=Storage("f32"))),
    "f32, narrow": ("sm_90a", product("f32", (190, 13, 1500), ("row", "row"), activation="relu")),
    "a team of 32 adds up": ("sm_90a", product("f32", (3, 5, 9000), alpha=2)),
    "f64, in place": ("sm_90a", product("f64", (9, 70, 2222), c=None, beta=2)),
    "f64, batched": ("sm_90a", product("f64", (40, 70, 1999), batches=(3, 1), beta=1)),
    "cf32": ("sm_90a", product("cf32", (10, 9, 1100), alpha=1 - 2j, beta=0.5j)),
    "cf64, Gaussian": ("sm_90a", product("cf64", (10, 9, 1100), math="gaussian")),
    "f16 on Ampere": ("sm_80", product("f16", (17, 40, 6008), residual=Storage("f16"))),
    "f16 on Volta": ("sm_70", product("f16", (70, 12, 6001), ("column", "column"))),
    "3xTF32 on Ampere": ("sm_80", product("f32", (17, 40, 3000), math="3xtf32")),
    "s8 by dp4a": ("sm_61", product("s8", (70, 9, 12002), result="s32")),
    "s8 by FMA": ("sm_50", product("s8", (5, 9, 3003), result="s8", alpha=1e-4)),
    "u8 that overflows s32": ("sm_80", product("u8", (3, 4, 200000), result="f32")),
    "s4": ("sm_80", product("s4", (70, 8, 20032), result="s32")),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_long_k_is_split(name):
    arch, problem = PROBLEMS[name]
    with opened(arch) as handle:
        assert splits_of(handle, problem) > 1
        check(handle, problem)


@pytest.mark.parametrize("share", [0.0, 0.1, 0.5])
def test_the_splits_fit_the_workspace(share):
    with opened("sm_90a") as handle:
        most = splits_of(handle, product("f32", (20, 36, 5000)))
        problem = product("f32", (20, 36, 5000), workspace=share)
        assert splits_of(handle, problem) <= max(most * share, 1)
        check(handle, problem)


def test_a_product_with_tiles_for_every_sm_is_not_split(monkeypatch):
    monkeypatch.setenv("DIRK_SIM_SMS", "2")
    with Handle("sm_90a", "sim", library=load(built("tilings", "libtilings.so"))) as handle:
        assert splits_of(handle, product("f32", (256, 256, 600))) == 1


@pytest.mark.sim_only
def test_the_bits_do_not_depend_on_the_order_of_the_blocks(monkeypatch):
    results = []
    for seed in "12":
        monkeypatch.setenv("DIRK_SIM_SEED", seed)
        with opened("sm_90a") as handle:
            results.append(check(handle, product("f32", (6, 10, 7000)))[0])
    assert np.array_equal(*results)
