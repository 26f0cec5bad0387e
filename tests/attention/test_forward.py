"""The forward pass through the C API, on the kernel that the device chooses, against f64."""

import numpy as np
import pytest
from environment import DEVICE
from libdirk import Handle

from .problems import Problem, draw, make_data
from .trial import Trial, check_forward

ON_GPU = DEVICE == "gpu"


@pytest.fixture(scope="module")
def small():
    """On the simulator, a card of six SMs, so that small problems give each block several tiles."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIRK_SIM_SMS", "6")
        with Handle() as opened:
            yield opened


@pytest.mark.parametrize("seed", range(48 if ON_GPU else 14))
def test_drawn_problems(small, seed):
    check_forward(small, draw(seed, 900 if ON_GPU else 280))


@pytest.mark.parametrize("sizes", [(8, 8), (72, 72), (192, 128), (256, 256)], ids=str)
def test_head_sizes(small, sizes):
    check_forward(small, Problem((70,), (200,), head_size=sizes[0], value_size=sizes[1], causal=True, align_ends=True))


@pytest.mark.parametrize(("page_size", "kind"), [(16, "bf16"), (48, "e4m3"), (256, "f16")])
def test_prompts_over_a_paged_cache(small, page_size, kind):
    options = {"cache": "paged", "page_size": page_size, "causal": True, "align_ends": True, "layout": "tokens first"}
    check_forward(small, Problem((150, 1, 70), (290, 130, 0), 2, 1, 128, kind=kind, **options))


@pytest.mark.parametrize(
    ("kind", "repeats"), [("bf16", (1,)), ("u8", ()), ("f32", (0,)), ("f16", (1, 2)), ("u8", (2,))]
)
def test_a_bias_whose_rows_are_aligned(small, kind, repeats):
    """TMA loads these."""
    options = {"bias": kind, "bias_repeats": repeats, "causal": kind != "f16"}
    check_forward(small, Problem((200, 200), (208, 208), 2, 1, 24, **options))


def test_fp8_with_scales_over_a_ragged_batch(small):
    check_forward(small, Problem((130, 20), (290, 77), 2, 1, 128, kind="e4m3", cache="packed lengths"))


@pytest.mark.parametrize(("sequences", "heads", "queries"), [(1, 1, 1100), (5, 3, 260), (2, 2, 520), (19, 1, 9)])
def test_every_tile_of_a_causal_batch_is_computed(small, sequences, heads, queries):
    lengths = (queries,) * sequences
    check_forward(small, Problem(lengths, lengths, heads, heads, 16, causal=True, window_before=70))


def test_more_sequences_and_heads_than_the_order_takes_at_once(small):
    lengths = tuple(np.random.default_rng(0).choice([0, 0, 0, 11, 20], 37).tolist())
    check_forward(small, Problem(lengths, lengths[::-1], 1, 1, 16))
    check_forward(small, Problem((140, 9), (30, 50), 19, 19, 16))


@pytest.mark.parametrize(("kind", "magnitude"), [("bf16", 30), ("bf16", 1e9), ("bf16", 1e30), ("f16", 1e4)])
def test_large_scores(small, kind, magnitude):
    """The reference's bound is wide here, since the scores' own rounding matters. But one key wins outright."""
    problem = Problem((40,), (400,), kind=kind, magnitude=magnitude)
    data = make_data(problem)
    results = check_forward(small, problem, data)
    if magnitude > 1000:
        winners = (data.q[0] @ data.k[0].mT).argmax(-1)[0]
        np.testing.assert_allclose(results["out"][0][0], data.v[0][0, winners], rtol=2**-10)


def test_scores_that_rise_or_fall_along_the_keys(small):
    for kind in ("bf16", "f16"):
        problem = Problem((40,), (700,), kind=kind)
        data = make_data(problem)
        data.q[0][..., 0] = np.arange(-20, 20) / 4
        data.k[0][..., 0] = np.arange(700) // 4
        check_forward(small, problem, data)


def test_a_bias_of_the_lowest_number_hides_a_key_unless_all_have_it(small):
    problem = Problem((20,), (150,), bias="f32", lse=False)
    data = make_data(problem)
    data.bias = np.maximum(data.bias, np.finfo("f4").min)
    data.bias[:, :, 3] = np.finfo("f4").min
    out = check_forward(small, problem, data)["out"][0]
    np.testing.assert_allclose(out[0, 3], data.v[0][0].mean(0), rtol=2**-8, atol=1e-6)


def test_no_keys_give_zeros(small):
    results = check_forward(small, Problem((20, 20), (0, 0)))
    assert not np.any(results["out"])


def test_a_batch_invariant_row_has_the_same_bits_wherever_it_is(small):
    whole = Problem((30, 300), (50, 300), 2, 1, causal=True, align_ends=True, batch_invariant=True, magnitude=6)
    data = make_data(whole)
    wanted = check_forward(small, whole, data)
    for first, end in [(0, 300), (101, 290), (299, 300)]:
        alone = whole.but(queries=(end - first,), keys=(end,), packs_queries=False, cache="plain")
        part = make_data(alone)
        part.q, part.k, part.v = [data.q[1][:, first:end]], [data.k[1][:, :end]], [data.v[1][:, :end]]
        with Trial(small, alone, part) as trial:
            got = trial.forward()
        for name in ("out", "lse"):
            assert np.array_equal(got[name][0], wanted[name][1][:, first:end]), (name, first, end)


def test_lengths_that_are_out_of_range_are_clamped(small):
    problem = Problem((20, 20), (40, 0), cache="lengths")
    wanted = check_forward(small, problem)
    with Trial(small, problem) as trial:
        trial.args.keys, trial.args.key_lengths = 40, trial.memory.hold([2**31 - 1, -5], "i4")
        assert np.array_equal(trial.forward()["out"], wanted["out"])
