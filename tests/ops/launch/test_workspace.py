"""The workspace that a call borrows when it brings none. device/test_contexts.py has the driver's side."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from gemm import Problem, Storage, Trial, check
from gemm.memory import Memory
from libdirk import Handle

REORDERED = Problem((40, 56, 8000), Storage(padding=1), d=Storage("f32"))  # a workspace changes the order of its sums
COPIED = Problem((70, 90, 333), Storage(padding=1), Storage(layout="column", shift=1))


@pytest.fixture(scope="module")
def lender():
    with Handle(workspace_bytes=0) as opened:
        yield opened


def test_a_default_handle_lends_what_the_caller_could_bring(lender, handle):
    brought, without = (check(handle, replace(REORDERED, workspace=share))[0] for share in (1, 0))
    assert np.array_equal(check(lender, REORDERED)[0], brought)
    assert not np.array_equal(brought, without)


def test_a_limit_is_kept(handle):
    with Handle(workspace_bytes=4096) as limited:
        assert np.array_equal(check(limited, REORDERED)[0], check(handle, REORDERED)[0])


def test_threads_share_a_stream(lender):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda seed: check(lender, replace(COPIED, seed=seed)), range(12)))
    assert len(results) == 12


@pytest.mark.sim_only
def test_streams_that_run_side_by_side_do_not_race(lender):
    """There are more streams than the simulator keeps blocks for."""
    small = replace(COPIED, shape=(20, 24, 65))
    trials = [Trial(lender, replace(small, seed=seed), Memory(lender)) for seed in range(40)]
    for number, trial in enumerate(trials):
        lender.gemm(trial.args, 16 + number % 20)
    lender.synchronize()
    for trial in trials:
        trial.verify()
