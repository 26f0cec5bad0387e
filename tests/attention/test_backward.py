"""The backward pass, by the device's own kernels."""

from ctypes import byref, c_size_t

import numpy as np
import pytest
from environment import DEVICE
from libdirk import Handle

from .problems import Problem, draw, make_data
from .trial import Trial, check_backward

SEEDS, MOST_TOKENS = (range(12), 280) if DEVICE == "sim" else (range(32), 900)
GRADIENTS = ("d_q", "d_k", "d_v")
SHARED = Problem((130,), (390,), heads=2, head_size=128)  # every query's d_q has four shares


def have_same_bits(first, second):
    return all(np.array_equal(x, y) for name in GRADIENTS for x, y in zip(first[name], second[name]))


@pytest.mark.parametrize("seed", SEEDS)
def test_drawn_problems(monkeypatch, seed):
    monkeypatch.setenv("DIRK_SIM_SMS", str((2, 5, 132)[seed % 3]))  # with few, each block takes several tiles
    with Handle() as handle:
        check_backward(handle, draw(seed, MOST_TOKENS, backward=True))


@pytest.mark.parametrize("sizes", [(8, 8), (64, 64), (96, 96), (64, 128), (128, 40), (192, 128), (256, 256)])
def test_each_plan(handle, sizes):
    check_backward(handle, Problem((140,), (150,), head_size=sizes[0], value_size=sizes[1], causal=True))


@pytest.mark.parametrize("unordered", [False, True])
def test_many_tiles_share_each_query(handle, unordered):
    check_backward(handle, SHARED.but(unordered=unordered))


def test_blocks_of_queries_that_see_no_key(handle):
    results = check_backward(handle, Problem((300,), (40,), causal=True, align_ends=True))
    assert not results["d_q"][0][:, :260].any()


def test_more_packed_sequences_than_a_warp_has_lanes(handle):
    lengths = (*[7 * i % 11 for i in range(35)], 131)
    check_backward(handle, Problem(lengths, lengths[::-1], head_size=16))


def test_queries_are_split_when_there_are_few_tiles_of_keys(handle):
    check_backward(handle, Problem((400, 30), (150, 20), heads=3, head_size=72, cache="packed lengths", causal=True))


def test_one_long_sequence_among_many_short_ones(handle):
    lengths = (1, 2, 300, 0, 1, 3, 1, 1)
    check_backward(handle, Problem(lengths, lengths, heads=6, head_size=8, window_before=150, causal=True))


@pytest.mark.sim_only
def test_the_bits_depend_on_nothing_in_the_schedule(monkeypatch):
    """A single SM also shows that no tile waits for a later one."""
    results = []
    for seed, sms in ((1, 1), (2, 3), (3, 4)):
        monkeypatch.setenv("DIRK_SIM_SEED", str(seed))
        monkeypatch.setenv("DIRK_SIM_SMS", str(sms))
        with Handle() as handle:
            results.append(check_backward(handle, SHARED.but(heads=1)))
    assert have_same_bits(results[0], results[1]) and have_same_bits(results[0], results[2])


@pytest.mark.gpu
@pytest.mark.parametrize("causal", [False, True])
def test_the_same_call_gives_the_same_bits(handle, causal):
    problem = Problem((1024,), (1024,), heads=24, kv_heads=24, causal=causal)
    data = make_data(problem)
    with Trial(handle, problem, data) as trial:
        forward = trial.forward()
        assert have_same_bits(*[trial.backward(forward["out"], forward["lse"]) for _ in range(2)])


@pytest.mark.parametrize("share", [0.7, 0.1])
def test_a_small_workspace(handle, monkeypatch, share):
    """With most of it, the heads take turns. With little, d_q has a run of its own."""
    sizes, whole = [], handle.library.dirk_attention_backward_workspace_size

    def smaller(pointer, args, size):
        sizes.append(c_size_t())
        status = whole(pointer, args, byref(sizes[-1]))
        size._obj.value = int(sizes[-1].value * share)
        return status

    monkeypatch.setattr(handle.library, "dirk_attention_backward_workspace_size", smaller)
    check_backward(handle, Problem((70,), (140,), heads=3, kv_heads=3, sinks=True, bias="f32", d_lse=True))
    assert sizes[0].value > 0


@pytest.mark.parametrize("kind, magnitude", [("bf16", 1e5), ("bf16", 1e9), ("bf16", 1e30), ("f16", 8000)])
def test_large_scores_give_no_nan(handle, kind, magnitude):
    problem = Problem((70,), (140,), kind=kind, magnitude=magnitude, scale=1000 if kind == "f16" else 0)
    data = make_data(problem)
    data.d_out = [x * 2.0**-8 for x in data.d_out]
    with Trial(handle, problem, data) as trial:
        forward = trial.forward()
        results = trial.backward(forward["out"], forward["lse"])
    assert not any(np.isnan(results[name][0]).any() for name in GRADIENTS)
