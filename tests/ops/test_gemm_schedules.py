"""The ways in which the Hopper kernel shares a GEMM out, and what dirk_gemm does with a workspace."""

import itertools
import os
import re

import numpy as np
import pytest
from gemm import COLUMN, ROW, Problem, Storage, check
from gemm.plans import hopper_script
from gemm.tilings import Tiling, TilingHandle, plan_of
from libdirk import ACTIVATIONS, LAYOUTS, MATHS, TYPES, GemmArgs, Matrix, Vector
from profiler import console_rows

SMS = 6  # so that small problems take several waves on the simulator
SCALE = 1 if os.environ.get("DIRK_DEVICE", "sim") == "sim" else 5


@pytest.fixture(scope="module")
def handle():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIRK_SIM_SMS", str(SMS))
        with TilingHandle() as opened:
            yield opened


def typed(a, b, d, **others):
    return {"a": Storage(a), "b": Storage(b, "column"), "d": Storage(d), "c": Storage(d), **others}


KINDS = {
    "bf16": {"beta": -0.5},
    "n-major": {"a": COLUMN, "b": ROW, "d": COLUMN, "column_bias": Storage("f32")},
    "unaligned d": {"d": Storage("f32", padding=1, shift=1), "row_scale": Storage("f16")},
    "batched": {"batches": (2, 2), "b": Storage(layout="column", broadcast=(0,)), "d": Storage("e4m3", "column")},
    "swiglu": {"activation": "swiglu", "column_bias": Storage("bf16"), "residual": ROW},
    "fp8": typed("e4m3", "e5m2", "bf16", scales="ab"),
    "s8": typed("s8", "u8", "s32"),
    "mixed": typed("bf16", "s8", "bf16"),
    "3xtf32": typed("f32", "f32", "f32", math="3xtf32"),
    "sparse": {"sparse": True},
    "sparse fp8": typed("e4m3", "e4m3", "bf16", sparse=True),
}
SHAPES = [(392, 544, 200), (72, 96, 2100), (264, 288, 1100)]  # several waves; one tile; a last wave to stream


def traits(tiling):
    schedule = "stream" if tiling.stream_k else "turns" if tiling.ping_pong else tiling.splits > 1
    schedule = "layers" if tiling.cluster_k else schedule
    sizes = [("m", tiling.tile_m), ("cluster", tiling.cluster_m, tiling.cluster_n), ("t", tiling.transposes)]
    return {("n", tiling.tile_n), ("depth", tiling.cluster_k), *itertools.product([schedule], sizes)}


def covering(tilings, missing):
    """A few that between them have every trait that is still missing."""
    while tilings and traits(best := max(tilings, key=lambda tiling: len(traits(tiling) & missing))) & missing:
        missing -= traits(best)
        yield best


def tilings_of(handle, problem):
    found = []

    class Listed(Exception):
        pass

    def look(args):
        args.workspace, args.workspace_bytes = 1 << 40, 1 << 30
        found.extend(handle.tilings(args)[1])
        raise Listed

    with pytest.raises(Listed):
        check(handle, problem, look)
    return found


def check_with(handle, problem, tiling):
    handle.force(tiling)
    try:
        return check(handle, problem)
    except AssertionError as error:
        raise AssertionError(f"{problem.shape} with {tiling}: {error}") from error
    finally:
        handle.force(None)


@pytest.mark.parametrize("kind", KINDS)
def test_tilings(handle, kind):
    """Every trait for bf16, and a share of them for each other kind of problem."""
    problems = [Problem((m * SCALE, n * SCALE, k), workspace=1.0, **KINDS[kind]) for m, n, k in SHAPES]
    offered, tried = [tilings_of(handle, problem) for problem in problems], 0
    missing = {trait for tilings in offered for tiling in tilings for trait in traits(tiling)}
    stride = 1 if kind == "bf16" or SCALE > 1 or "DIRK_ALL_VARIANTS" in os.environ else 4
    for problem, tilings in zip(problems, offered):
        for tiling in list(covering(tilings, missing))[::stride]:
            check_with(handle, problem, tiling)
            tried += 1
    assert tried >= 3


@pytest.mark.parametrize(("splits", "kind"), [(11, "s8"), (20, "swiglu"), (37, "batched"), (133, "bf16")])
def test_warps_share_the_sum_of_many_splits(handle, splits, kind):
    tiling = Tiling(64, 32, 128 if kind == "s8" else 64, 1, 1, splits)
    check_with(handle, Problem((21, 40, splits * tiling.tile_k - 16), workspace=1.0, **KINDS[kind]), tiling)


@pytest.mark.parametrize(("k", "kind"), [(8, "bf16"), (72, "sparse"), (136, "n-major"), (328, "bf16")])
def test_a_cluster_may_be_deeper_than_k_has_steps(handle, k, kind):
    check_with(handle, Problem((72, 40, k), **KINDS[kind]), Tiling(64, 64, 64, 1, 1, 1, cluster_k=4))


@pytest.mark.parametrize(("kind", "k", "depth"), [("fp8", 16, 32), ("fp8", 48, 64), ("s8", 32, 32)])
def test_a_short_k_has_shallow_tiles(handle, kind, k, depth):
    problem = Problem((264 * SCALE, 160 * SCALE, k), **KINDS[kind])
    shallow = [tiling for tiling in tilings_of(handle, problem) if tiling.tile_k == depth]
    for tiling in shallow[0], shallow[len(shallow) // 2], shallow[-1]:
        check_with(handle, problem, tiling)


SOURCES = {
    "c": {"beta": -0.5, "column_bias": Storage("bf16")},
    "batched c of f32": {"beta": 2.0, "c": Storage("f32", "column"), "d": Storage("f32", "column"), "batches": (2, 1)},
    "residual": {"residual": ROW, "row_bias": Storage("bf16"), "activation": "relu"},
    "c and residual": {"beta": 1.5, "residual": ROW},
    "s8": {**typed("s8", "s8", "s32"), "beta": 1.0},
}
RINGED = [
    Tiling(128, 64, 128, 2, 1, 1),
    Tiling(128, 128, 128, 1, 1, 1, ping_pong=True),
    Tiling(192, 128, 128, 1, 2, 1, transposes=True),
    Tiling(64, 16, 128, 1, 1, 1),
    Tiling(128, 176, 128, 2, 1, 1, transposes=True),
]


@pytest.mark.parametrize(("turn", "kind"), list(enumerate(SOURCES)))
def test_tma_brings_a_source_that_is_like_d(handle, turn, kind):
    """Each block has several tiles, so the rings go round."""
    for tiling in RINGED if SCALE > 1 else (RINGED * 2)[turn : turn + 2]:
        tiling = Tiling.from_buffer_copy(tiling)
        tiling.tile_k //= 1 if kind == "s8" else 2
        check_with(handle, Problem((648 * min(SCALE, 3), 328 * min(SCALE, 3), 48), **SOURCES[kind]), tiling)


def test_a_cluster_acquires_its_exchanged_sums_at_its_own_scope(dirk, tmp_path):
    """st.async releases at the cluster's scope. The simulator does not tell scopes apart, so this reads the PTX."""
    script = hopper_script(cluster=(1, 1, 2), reduction="cluster", store="none", stages=2)
    dirk("compile", "-", "-o", tmp_path / "gemm.ptx", "--device=sim", input=script)
    after_sending = (tmp_path / "gemm.ptx").read_text().rpartition("st.async")[2]
    assert "mbarrier.try_wait.parity.acquire.cluster" in after_sending


def test_every_schedule_is_on_offer(handle):
    tilings = [tiling for m, n, k in SHAPES for tiling in tilings_of(handle, Problem((m * SCALE, n * SCALE, k)))]
    for name in ("stream_k", "ping_pong", "transposes", "cluster_k"):
        assert any(getattr(tiling, name) for tiling in tilings)
    assert any(tiling.splits > 1 for tiling in tilings)


@pytest.mark.parametrize("layouts", list(itertools.product(["row", "column"], repeat=2)), ids=str)
@pytest.mark.parametrize("types", ["f16 f16", "e4m3 e4m3", "s8 bf16", "f16 u8", "tf32 tf32", "f32 f32"])
def test_every_problem_has_a_tiling(handle, layouts, types):
    a, b = (Matrix(1 << 32, TYPES[kind], LAYOUTS[layout]) for kind, layout in zip(types.split(), layouts))
    sizes, flags = [3, 16, 34, 130, 4096], [False, True]
    sparsities = flags if types in ("f16 f16", "e4m3 e4m3") and layouts[0] == "row" else [False]
    for m, n, d, is_gated, is_heavy, is_sparse in itertools.product(
        sizes, sizes, ("f16", "f32"), flags, flags, sparsities
    ):
        args = GemmArgs(m=m, n=16 * n, k=640, a=a, b=b, d=Matrix(1 << 33, TYPES[d]), a_metadata=is_sparse << 36)
        args.workspace, args.workspace_bytes, args.math = 1 << 40, 1 << 30, MATHS["3xtf32"] * (types == "f32 f32")
        args.epilogue.activation = ACTIVATIONS["swiglu" if is_gated else "gelu"]
        if is_heavy:
            args.beta, args.c = 1, Matrix(1 << 34, TYPES["f32"], LAYOUTS["column"])
            args.epilogue.residual = args.c
            for name in ("row_scale", "column_scale", "row_bias", "column_bias"):
                setattr(args.epilogue, name, Vector(1 << 35, TYPES["f32"]))
        assert handle.all_tilings(args)
        args.n = 2 * n
        assert handle.all_tilings(args)


@pytest.mark.parametrize("b", [ROW, Storage("s8")], ids=["bf16", "s8"])
def test_swiglu_with_many_terms_and_a_row_major_b(handle, b):
    terms = {"c": COLUMN, "beta": 1, "row_bias": Storage("f32"), "column_bias": Storage("f32"), "residual": COLUMN}
    check(handle, Problem((70, 160, 72), b=b, activation="swiglu", workspace=1.0, **terms))


@pytest.mark.parametrize(
    ("shape", "part"),
    [
        ((40, 56, 4000), "x[2-8]_0_"),
        ((70, 90, 333), "_align1_warpspecialized"),
        ((3, 9000, 256), "_swapped"),
        ((70, 91, 256), "_cooperative(?!_epi_tma)"),
    ],
)
def test_these_shapes_reach_each_schedule(dirk, shape, part):
    sizes = [f"--{name}={size}" for name, size in zip("mnk", shape)]
    assert re.search(part, dirk("profile", *sizes, "--A=bf16:row", "--B=bf16:column").stdout)


def test_a_long_k_on_many_sms_is_split_through_the_workspace(dirk):
    flags = "--m=40", "--n=56", "--k=60000", "--A=bf16:row", "--B=bf16:column"
    (row,) = console_rows(dirk("profile", *flags, env={"DIRK_SIM_SMS": "132"}))
    assert "_splitk" in row["Operation"] and row["Disposition"] == "passed"


@pytest.mark.parametrize(
    ("shape", "field", "least"), [(SHAPES[1], "splits", 3), (SHAPES[1], "cluster_k", 3), (SHAPES[2], "stream_k", 1)]
)
def test_shared_k_gives_the_same_bits_every_time(handle, monkeypatch, shape, field, least):
    """Each seed of the simulator runs the blocks in another order."""
    m, n, k = shape
    problem = Problem((m * SCALE, n * SCALE, k), d=Storage("f32"), beta=-1.5, workspace=1.0)
    tiling = next(x for x in tilings_of(handle, problem) if getattr(x, field) >= least)
    results = []
    for seed, forced in enumerate([tiling, tiling, Tiling(*tiling.values()[:5], 1)]):
        monkeypatch.setenv("DIRK_SIM_SEED", str(seed))
        with TilingHandle() as fresh:
            results.append(check_with(fresh, problem, forced)[0])
    assert np.array_equal(results[0], results[1])
    assert not np.array_equal(results[0], results[2])


@pytest.mark.parametrize("layout", ["row", "column"])
@pytest.mark.parametrize("kind", ["bf16", "e4m3", "tf32"])
@pytest.mark.parametrize("name", "ab")
def test_a_factor_is_repacked(handle, name, kind, layout):
    odd = Storage(kind, layout, padding=1, shift=1)
    problem = Problem((139, 267, 283), **{**typed(kind, kind, "f32"), name: odd}, workspace=1.0, batches=(2, 1))
    sizes = []
    check(handle, problem, lambda args: sizes.append(handle.workspace_size(args)))
    assert sizes[0] > 2 * 139 * 283


@pytest.mark.parametrize("shape", [(1, 72, 64), (40, 1, 72), (24, 40, 48)], ids=str)
@pytest.mark.parametrize("layout", ["row", "column"])
@pytest.mark.parametrize("batching", ["strided", "heads"])
@pytest.mark.parametrize("shared", "ab")
def test_products_that_share_a_factor(handle, shape, layout, batching, shared):
    own = Storage(layout=layout, batching=batching, padding=None)
    matrices = {"a": own, "b": own, "c": own, "d": own, shared: Storage(broadcast=(0,))}
    vectors = {"row_bias": Storage("f32", broadcast=(0,) * (shared == "a"))}
    for others in ({}, vectors):
        check(handle, Problem(shape, **matrices, **others, beta=2, batches=(3, 2), workspace=1.0))


def test_the_queries_of_a_group_become_rows(handle):
    args = GemmArgs(m=1, n=4096, k=128, batches=(4, 8))
    for name, layout, strides in (("a", 0, (128, 512)), ("b", 1, (0, 4096 * 128)), ("d", 0, (4096, 4 * 4096))):
        setattr(args, name, Matrix(1 << 32, TYPES["bf16"], layout))
        getattr(args, f"{name}_options").batch_strides[:] = strides
    assert np.frombuffer(handle.tilings(args)[0], np.int64, 4).tolist() == [4, 4096, 128, 8]


@pytest.mark.parametrize(("share", "shift"), [(1, 1), (1, 255), (0.999, 0), (0.5, 16), (0.01, 0), (0, 0)])
def test_any_workspace_will_do(handle, share, shift):
    odd = Storage(padding=1)
    check(handle, Problem((33, 70, 5001), odd, odd, beta=1, workspace=share, workspace_shift=shift))


@pytest.mark.parametrize("layout", [ROW, COLUMN], ids=["row", "column"])
def test_many_short_tiles_prefetch_c_and_the_residual(handle, layout):
    check(handle, Problem((600 * SCALE, 520 * SCALE, 40), beta=0.5, c=layout, residual=Storage("f32", padding=3)))


@pytest.mark.sim_only
def test_a_costly_epilogue_is_hidden_by_ping_pong(monkeypatch):
    """GPT-2's MLP. With the product transposed, a thread needs two values of the bias, and not dozens."""
    monkeypatch.setenv("DIRK_SIM_SMS", "132")
    a, b, d = (Matrix(1 << 32, TYPES["bf16"], LAYOUTS[layout]) for layout in ("row", "column", "row"))
    args = GemmArgs(m=8192, n=3072, k=768, a=a, b=b, d=d)
    args.epilogue.column_bias, args.epilogue.activation = Vector(1 << 33, TYPES["bf16"]), ACTIVATIONS["gelu_tanh"]
    with TilingHandle() as hopper:
        tiling = plan_of(hopper, "gemm", args).tiling
    assert tiling.ping_pong and tiling.transposes
