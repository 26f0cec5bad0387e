"""Calls that repeat under enable(), whose launches are replayed with other addresses."""

import dirk as package
import dirk.torch as ours
import pytest
import torch
from built import TORCH_DEVICE
from dirk.torch import _dispatch
from torch.nn import functional


@pytest.fixture(autouse=True)
def plans_run(monkeypatch):
    """Gains an item for each call that runs a plan in Python."""
    torch.manual_seed(0)
    _dispatch._has_scopes = False  # An earlier test's converted model would keep the old kernels registered.
    ours.disable()
    _dispatch._memory_of.cache_clear()
    runs, run_plan = [], _dispatch._Memory.run_plan
    monkeypatch.setattr(_dispatch._Memory, "run_plan", lambda *args: runs.append(1) or run_plan(*args))
    ours.counts(reset=True)
    yield runs
    ours.disable()


def whole(*shape, dtype=torch.bfloat16):
    return torch.randint(-2, 3, shape, device=TORCH_DEVICE).to(dtype)


def last(x):
    return x.contiguous(memory_format=torch.channels_last)


def with_gradients(function):
    def work(*leaves):
        leaves = [each.detach().requires_grad_() for each in leaves]
        result = function(*leaves)
        return result, torch.autograd.grad(result, leaves, result.detach().sign())

    return work


def check(function, *inputs, **tolerances):
    with ours.enable(force=True):
        got = function(*inputs)
    torch.testing.assert_close(got, function(*inputs), **tolerances)


CALLS = {
    "linear": (with_gradients(functional.linear), lambda: (whole(9, 16), whole(24, 16), whole(24))),
    "a workspace": (torch.mm, lambda: (whole(70, 67), whole(67, 65))),
    "a long k": (torch.mm, lambda: (whole(8, 4096, dtype=torch.float32), whole(4096, 8, dtype=torch.float32))),
    "a term": (torch.baddbmm, lambda: (whole(5, 8), whole(2, 5, 8), whole(2, 8, 8))),
    "out": (lambda a, b: torch.mm(a, b, out=a.new_empty(8, 5).T), lambda: (whole(5, 8), whole(8, 8))),
    "in place": (lambda c, a, b: c.clone().addmm_(a, b), lambda: (whole(5, 8), whole(5, 8), whole(8, 8))),
    "NCHW": (with_gradients(torch.conv2d), lambda: (whole(2, 8, 5, 6), whole(16, 8, 3, 2), whole(16))),
    "both layouts": (with_gradients(torch.conv2d), lambda: (last(whole(2, 8, 5, 6)), whole(16, 8, 3, 2))),
    "NHWC": (with_gradients(torch.conv2d), lambda: (last(whole(2, 8, 5, 6)), last(whole(16, 8, 3, 2)), whole(16))),
}


@pytest.mark.parametrize(("function", "draw"), CALLS.values(), ids=CALLS)
def test_a_second_call_runs_no_plan(function, draw, plans_run):
    first, second = draw(), draw()
    check(function, *first, atol=0.5, rtol=0.01)
    assert plans_run
    plans_run.clear()
    check(function, *second, atol=0.5, rtol=0.01)
    assert not plans_run and not any(count.passed for count in ours.counts().values())


@pytest.mark.parametrize("has_mask", [False, True])
def test_attention(has_mask, plans_run):
    def attend(qkv):
        return functional.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4), mask)

    for _ in range(2):
        plans_run.clear()
        qkv, mask = whole(1, 16, 3, 2, 64) / 4, whole(16, 16) if has_mask else None
        runs = []
        for switch in (ours.disable, lambda: ours.enable(force=True)):
            with switch():
                leaf = qkv.detach().requires_grad_()
                runs.append((out := attend(leaf), *torch.autograd.grad(out, leaf, qkv[:, :, 0].transpose(1, 2))))
        torch.testing.assert_close(*runs, atol=0.02, rtol=0.02)
    assert not plans_run and ours.counts()["scaled_dot_product_attention_backward"].taken == 2


def test_operands_that_were_one_tensor_may_be_two():
    a, b = whole(8, 8), whole(8, 8)
    for operands in ((a, a), (a, b), (b, b), (b, a)):
        check(torch.mm, *operands)


def test_out_may_be_the_term_or_not():
    def add(c, a, is_in_place):
        c = c.clone()
        return torch.addmm(c, a, a, out=c if is_in_place else torch.empty_like(c)), c

    for is_in_place in (True, False, True, False):
        check(add, whole(8, 8), whole(8, 8), is_in_place)


def test_an_address_may_lose_its_alignment():
    memory, b = whole(64 * 64 + 8), whole(64, 64)
    for start in (0, 8, 1, 4, 1):
        check(torch.mm, memory[start : start + 64 * 64].view(64, 64), b)


def test_an_overlap_is_seen_in_a_later_call():
    memory, b = whole(1024, 8), whole(8, 8)
    with ours.enable(force=True):
        torch.mm(memory[:32], b, out=memory[512:544])
        torch.mm(memory[:32], b, out=memory[16:48])
    count = ours.counts()["mm"]
    assert (count.taken, count.passed) == (1, 1) and "overlap" in str(count.reasons)


def test_a_plan_that_copies_runs_each_time(plans_run):
    for _ in range(2):
        check(torch.mm, whole(10, 16)[::2, ::2], whole(8, 8))
        check(lambda a, b: torch.mm(a, b, out=a.new_empty(0)), whole(5, 8), whole(8, 8))
    assert len(plans_run) == 4


@pytest.mark.sim_only
def test_another_card_gets_its_own_kernels(plans_run):
    a, b = whole(8, 8), whole(8, 8)
    check(torch.mm, a, b)
    with package.simulate("sim:a100"):
        check(torch.mm, b, a)
    assert len(plans_run) == 2


@pytest.mark.gpu
def test_a_replay_follows_the_current_stream():
    a, b, stream = whole(64, 64), whole(64, 64), torch.cuda.Stream()
    with ours.enable(force=True):
        wanted = (2 * a) @ b
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(20_000_000)
            got = a.mul_(2) @ b
    torch.cuda.synchronize()
    assert torch.equal(got, wanted)
