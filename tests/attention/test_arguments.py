"""What the C API refuses, and what it compiles ahead."""

from ctypes import byref, c_int64, c_size_t

import pytest
from libdirk import (
    ATTENTION_CAUSAL,
    INVALID_ARGUMENT,
    TYPES,
    UNSUPPORTED,
    AttentionArgs,
    AttentionRange,
    AttentionTensor,
    CallFailed,
    Handle,
    Sizes,
)

from .problems import Problem
from .trial import Trial, check_forward

ADDRESS = 1 << 44  # No call here gets as far as using it.


def tensor(number, kind="f16", strides=(0, 0, 0, 0), shift=0):
    return AttentionTensor(ADDRESS + (number << 30) + shift, TYPES[kind], (c_int64 * 4)(*strides))


def arguments(**changes):
    sizes = {"sequences": 2, "heads": 4, "queries": 16, "keys": 32, "head_size": 64}
    return AttentionArgs(**(sizes | {name: tensor(i) for i, name in enumerate(("q", "k", "v", "out"))} | changes))


@pytest.mark.parametrize(
    ("changes", "status", "message"),
    [
        ({"queries": -1}, INVALID_ARGUMENT, "queries is -1"),
        ({"keys": 1 << 40}, UNSUPPORTED, "the limit is"),
        ({"kv_heads": 3}, INVALID_ARGUMENT, "cannot share evenly"),
        ({"head_size": 0}, INVALID_ARGUMENT, "must be positive"),
        ({"head_size": 60}, UNSUPPORTED, "a multiple of 8 up to 256"),
        ({"head_size": 264}, UNSUPPORTED, "a multiple of 8 up to 256"),
        ({"head_size": 576, "value_size": 512}, UNSUPPORTED, "the first 512 elements of k"),
        ({"flags": 64}, INVALID_ARGUMENT, "unknown"),
        ({"flags": ATTENTION_CAUSAL, "window_after": 5}, INVALID_ARGUMENT, "a causal query sees no key after"),
        ({"window_before": -1}, INVALID_ARGUMENT, "window_before is -1"),
        ({"scale": float("nan")}, INVALID_ARGUMENT, "must be finite"),
        ({"soft_cap": -1}, INVALID_ARGUMENT, "must be positive"),
        ({"function_data": ADDRESS}, INVALID_ARGUMENT, "no function"),
        ({"packed_keys": 64}, INVALID_ARGUMENT, "needs key_starts"),
        ({"queries": 0, "packed_queries": 9, "query_starts": ADDRESS}, INVALID_ARGUMENT, "the most that any"),
        ({"key_lengths": ADDRESS + 2}, INVALID_ARGUMENT, "aligned to one int32_t"),
        ({"page_size": 16}, INVALID_ARGUMENT, "need a page_table"),
        ({"page_table": ADDRESS, "page_size": 24, "pages": 9}, UNSUPPORTED, "multiple of 16"),
        ({"q": tensor(0, "f32")}, UNSUPPORTED, "q is f32"),
        ({"v": tensor(2, "bf16")}, UNSUPPORTED, "must both have q's type"),
        ({"out": tensor(3, "bf16")}, UNSUPPORTED, "out is bf16"),
        ({"lse": tensor(4, "f16")}, UNSUPPORTED, "must be f32"),
        ({"bias": tensor(4, "s32")}, UNSUPPORTED, "the bias is s32"),
        ({"k": AttentionTensor(None, TYPES["f16"])}, INVALID_ARGUMENT, "the data of k is NULL"),
        ({"k": tensor(1, shift=1)}, INVALID_ARGUMENT, "not aligned to one f16"),
        ({"k": tensor(1, strides=(1 << 62, 0, 64, 1))}, UNSUPPORTED, "k spans 2^40 bytes"),
        ({"out": tensor(0)}, INVALID_ARGUMENT, "overlap"),
        ({"out": tensor(3, strides=(0, 1024, 64, 1))}, INVALID_ARGUMENT, "overlap"),
    ],
)
def test_refusals(handle, changes, status, message):
    assert handle.library.dirk_attention(handle.pointer, arguments(**changes), None) == status
    assert message in handle.last_error()


@pytest.mark.parametrize("empty", ["sequences", "heads", "queries"])
def test_an_empty_problem_does_nothing(handle, empty):
    handle.check(handle.library.dirk_attention(handle.pointer, arguments(**{empty: 0}), None))
    handle.synchronize()


def test_the_workspace_size_is_what_the_copies_need(handle):
    """It allows for a workspace that is not aligned, and for nothing more."""
    ask, size, room = handle.library.dirk_attention_workspace_size, c_size_t(7), 256
    handle.check(ask(handle.pointer, arguments(queries=512), byref(size)))
    assert size.value == 0
    assert ask(handle.pointer, arguments(), None) == INVALID_ARGUMENT
    with Trial(handle, Problem((150,), (150,), layout="awkward")) as trial:
        trial.forward()
        handle.check(ask(handle.pointer, trial.args, byref(size)))
        assert size.value >= 4 * 150 * trial.args.head_size * 2  # for q, k, v and out
        trial.args.workspace_bytes = size.value - 2 * room
        assert handle.library.dirk_attention(handle.pointer, trial.args, None) == UNSUPPORTED
        assert "the workspace has no room" in handle.last_error()


def test_a_copy_needs_a_workspace(handle):
    with pytest.raises(CallFailed, match="q needs a copy, for which the workspace has no room"):
        check_forward(handle, Problem((20,), (20,), layout="awkward"), workspace=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [("def other(x):\n    return x", "must define a function named score"), ("def score(x):\n    pass", "a number")],
)
def test_a_faulty_function_is_named(handle, text, message):
    with Trial(handle, Problem((20,), (20,))) as trial, pytest.raises(CallFailed, match=message):
        trial.args.function = text.encode()
        trial.forward()


def test_a_range_is_prepared_without_tensors():
    absent = {name: AttentionTensor(None, TYPES["bf16"]) for name in ("q", "k", "v", "out")}
    sizes, kernels = AttentionRange(queries=Sizes(16, 4096, 16), keys=Sizes(512, 4096, 512)), c_size_t()
    with Handle() as fresh:
        prepare = fresh.library.dirk_attention_prepare
        fresh.check(prepare(fresh.pointer, arguments(**absent), sizes, None, byref(kernels)))
        assert kernels.value == 6  # the forward pass's tilings, and the decoding kernels that take few queries
        finer = AttentionRange(queries=Sizes(16, 4096, 8), keys=Sizes(512, 4096, 256))
        fresh.check(prepare(fresh.pointer, arguments(**absent), finer, None, byref(kernels)))
        assert kernels.value == 6
        sizes.keys = Sizes(9, 3)
        assert prepare(fresh.pointer, arguments(**absent), sizes, None, None) == INVALID_ARGUMENT
        assert "the range's keys goes from 9 to 3" in fresh.last_error()
