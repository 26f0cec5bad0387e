"""The decoding kernel: few queries, paged and FP8 caches, and MLA."""

from types import SimpleNamespace

import numpy as np
import pytest
from environment import DEVICE
from libdirk import Handle

from .problems import Problem, draw, make_data
from .trial import Trial, check_forward

STEP = Problem((1, 1, 1), (200, 0, 77), heads=8, kv_heads=2, head_size=128, cache="paged", causal=True, align_ends=True)
LATENT = STEP.but(queries=(1, 1), keys=(150, 33), heads=16, kv_heads=1, head_size=576, value_size=512)
NARROW = STEP.but(heads=2, head_size=32, value_size=32)
CASES = {
    "step": STEP,
    "sixteen rows": STEP.but(queries=(4, 4, 4), kind="f16", cache_kind="f16", page_size=48),
    "thirty-two rows": STEP.but(queries=(7, 8, 0), sinks=True),
    "wgmma": STEP.but(queries=(8, 8, 8), heads=14),
    "fp8": STEP.but(cache_kind="e4m3"),
    "mla": LATENT,
    "mla wgmma": LATENT.but(heads=72),
    "mla fp8": LATENT.but(cache_kind="e4m3"),
    "prefill": STEP.but(queries=(50, 1, 40), keys=(130, 70, 40)),
    "unpaged, with more queries": NARROW.but(queries=(20,), keys=(1100,), kv_heads=1, cache="plain"),
    "nearly even": NARROW.but(queries=(1,) * 60, keys=(130, 140, 250) * 20),
    "many parts": NARROW.but(queries=(1,), keys=(9000,), kv_heads=1),
    "many sequences": NARROW.but(queries=(1,) * 170, keys=tuple(i * i % 23 for i in range(170)), kv_heads=1),
    "huge scores": STEP.but(magnitude=1e9),
    "q beyond f16 over fp8": STEP.but(cache_kind="e4m3", magnitude=2.0**60, scale=2.0**-63),
    "q below f16 over fp8": STEP.but(cache_kind="e4m3", magnitude=2.0**-60, scale=2.0**57),
}


@pytest.mark.parametrize("name", CASES)
def test_usual_cases(handle, name):
    check_forward(handle, CASES[name])


def draw_step(seed, **fixed):
    """A problem with few queries, in any kind of cache."""
    random = np.random.default_rng([seed, 2])

    def pick(*choices):
        return choices[random.integers(len(choices))]

    drawn = draw(seed, cache="lengths")
    sequences, cache = pick(1, 2, 3, 5), pick("paged", "paged", "paged", "plain", "lengths", "packed lengths")
    keys = tuple(pick(*drawn.keys, int(random.integers(600))) for _ in range(sequences))
    queries = tuple(pick(1, 1, 2, 3, 8, 0, 21 if cache == "paged" else 5) for _ in range(sequences))
    changes = {
        "queries": pick(queries, (max(queries[0], 1),) * sequences),
        "keys": keys[:1] * sequences if cache == "plain" else keys,
        "packs_queries": False,
        "heads": drawn.kv_heads * pick(1, 2, 4, 7, 8),
        "cache": cache,
        "cache_kind": pick(drawn.kind, drawn.kind, "e4m3"),
        "page_size": pick(16, 16, 32, 48, 256),
        "align_ends": pick(True, True, True, False),
        "batch_invariant": cache == "paged" and drawn.batch_invariant,
    }
    if seed % 8 == 7:
        changes |= {"head_size": 576, "value_size": 512, "layout": "tokens first", "keys": changes["keys"][:2]}
        changes["queries"] = changes["queries"][:2]
    return drawn.but(**(changes | fixed))


@pytest.fixture(scope="module")
def small_card():
    """With few SMs, a block takes several units one after another."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIRK_SIM_SMS", "3")
        with Handle(device="sim") as handle:
            yield handle


@pytest.mark.parametrize("seed", range(12 if DEVICE == "sim" else 200))
def test_drawn_problems(handle, seed):
    check_forward(handle, draw_step(seed))


@pytest.mark.sim_only
@pytest.mark.parametrize("seed", range(16, 28))
def test_drawn_problems_on_few_sms(small_card, seed):
    problem = draw_step(seed)
    check_forward(small_card, problem, workspace=seed % 4 != 0 or problem.layout == "awkward")


@pytest.mark.sim_only
@pytest.mark.parametrize(("card", "seed"), [("a100", 32), ("a100", 33), ("rtx4090", 34), ("rtx4090", 39), ("b200", 35)])
def test_other_cards(card, seed):
    with Handle(device=f"sim:{card}") as handle:
        check_forward(handle, draw_step(seed, cache="paged"))


@pytest.mark.parametrize("window", [0, 1500])
def test_a_batch_invariant_row_has_the_same_bits_in_any_call(handle, small_card, window):
    batch = NARROW.but(queries=(1, 12, 3), keys=(1030, 2100, 40), window_before=window, batch_invariant=True)
    data = make_data(batch)
    wanted = {name: rows[1][:, -1] for name, rows in check_forward(handle, batch, data).items()}
    alone = batch.but(queries=(1,), keys=(2100,), packs_queries=False, page_size=64)
    own = SimpleNamespace(**vars(data) | {"q": [data.q[1][:, -1:]], "k": data.k[1:2], "v": data.v[1:2]})
    calls = [(handle, True), (handle, False), (small_card, True)]
    for card, workspace in calls[: 3 if DEVICE == "sim" else 2]:  # the simulator's exp2 differs from a GPU's
        for name, rows in check_forward(card, alone, own, workspace=workspace).items():
            np.testing.assert_array_equal(rows[0][:, -1], wanted[name])


def test_the_same_call_gives_the_same_bits(handle):
    first, second = (check_forward(handle, NARROW.but(keys=(900, 3, 500)))["out"] for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_keys_before_the_window_may_be_anything(handle):
    """An engine frees their pages."""
    problem = NARROW.but(queries=(2,), keys=(300,), window_before=100)
    data = make_data(problem)
    wanted = check_forward(handle, problem, data)["out"]
    data.k[0][:, :199] = data.v[0][:, :199] = np.nan
    with Trial(handle, problem, data) as trial:
        handle.upload(trial.args.page_table, np.full(199 // problem.page_size, -1, np.int32))
        np.testing.assert_array_equal(trial.forward()["out"], wanted)


@pytest.mark.parametrize("queries", [1, 40])
def test_bad_lengths_and_pages_stay_inside_the_cache(handle, queries):
    """Each tensor has an allocation of its own, whose bounds the simulator checks."""
    problem = NARROW.but(queries=(queries,) * 4, keys=(100, 100, 100, 100))
    with Trial(handle, problem) as trial:
        wanted = trial.forward()["out"]
        handle.upload(trial.args.key_lengths, np.int32([-(2**31), 2**31 - 1, 100, 100]))
        bad_pages = np.int32([-1, trial.args.pages, 2**31 - 1, -(2**31)])
        handle.upload(trial.args.page_table + 2 * 4 * trial.args.page_table_stride, bad_pages)
        got = trial.forward()["out"]
    assert not got[0].any()
    np.testing.assert_allclose(got[3], wanted[3], atol=2.0**-7)
