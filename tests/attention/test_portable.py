"""The portable kernels, compiled for sm_80 whatever the device is."""

import numpy as np
import pytest
from environment import DEVICE
from libdirk import Handle

from .problems import Problem, draw, make_data
from .trial import check_backward, check_forward

SEEDS, MOST_TOKENS = (range(12), 130) if DEVICE == "sim" else (range(24), 700)


@pytest.fixture(scope="module")
def ampere():
    with Handle("sm_80") as opened:
        yield opened


@pytest.mark.parametrize("seed", SEEDS)
def test_drawn_forward(ampere, seed):
    check_forward(ampere, draw(seed, MOST_TOKENS))


@pytest.mark.parametrize("seed", SEEDS)
def test_drawn_backward(ampere, seed):
    check_backward(ampere, draw(seed, MOST_TOKENS, backward=True))


def test_fp8_is_widened(ampere):
    check_forward(ampere, Problem((70,), (90,), heads=2, head_size=40, kind="e4m3", causal=True))


@pytest.mark.sim_only
@pytest.mark.parametrize("sizes", [(128, 128), (256, 128), (256, 256)])
def test_fits_the_smallest_shared_memory(sizes):
    problem = Problem((20,), (20,), head_size=sizes[0], value_size=sizes[1])
    with Handle(device="sim:rtx4090") as ada:
        check_forward(ada, problem)
        check_backward(ada, problem)


@pytest.mark.parametrize("queries, keys", [(0, 20), (20, 0), (0, 0)])
def test_without_queries_or_keys_the_gradients_are_zero(handle, queries, keys):
    results = check_backward(handle, Problem((queries,), (keys,), sinks=True))
    assert not any(results[name][0].any() for name in ("d_q", "d_k", "d_v"))


def test_hopper_needs_no_workspace(handle):
    check_backward(handle, Problem((70, 9), (80, 30), heads=2, causal=True, sinks=True), workspace=False)


def test_a_row_has_the_same_bits_in_any_batch(ampere):
    batch = Problem((100, 30), (150, 40), causal=True, window_before=70, batch_invariant=True)
    data = make_data(batch)
    together = check_forward(ampere, batch, data)["out"][0]
    data.q, data.k, data.v = [data.q[0][:, :75]], data.k[:1], data.v[:1]
    alone = check_forward(ampere, batch.but(queries=(75,), keys=(150,), cache="plain", packs_queries=False), data)
    assert np.array_equal(alone["out"][0], together[:, :75])
