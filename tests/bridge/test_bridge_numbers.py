"""What a compiled function makes of arguments that change, and of functions with awkward names."""

import ctypes

import dirk
import pytest
import torch
from built import TORCH_DEVICE
from dirk import cute
from dirk.cute.runtime import from_dlpack, make_fake_compact_tensor


@cute.kernel
def fill_kernel(x, count, value):
    if cute.arch.thread_idx()[0] < count:
        x[cute.arch.thread_idx()[0]] = value


@cute.jit
def fill(count: int, x, y, value=1.0):
    fill_kernel(x, count, value).launch(block=32)
    fill_kernel(y, 1, value).launch(block=32)


def zeros(count):
    return torch.zeros(count, device=TORCH_DEVICE)


def test_a_python_number_that_changes_becomes_a_run_time_value():
    like, x = make_fake_compact_tensor(dirk.Float32, (cute.sym_int(),)), zeros(4)
    compiled = cute.compile(fill, 4, like, like, 1.0)
    for count, value in ((4, 1.0), (3, 1.0), (2, 2.5), (1, -3.0)):
        compiled(count, x, zeros(4), value)
    assert x.tolist() == [-3, 2.5, 1, 1]
    assert len(compiled._general) == 2
    with pytest.raises(dirk.ArgumentError, match="one sym_int as extent 0 of 'x' and extent 0 of 'y'"):
        compiled(2, x, zeros(5), 2.5)


def test_a_number_that_must_be_a_constant_may_not_change():
    @cute.jit
    def first(x, count):
        fill_kernel(x, len(dirk.range_constexpr(count)), 1.0).launch(block=32)

    with pytest.raises(dirk.ArgumentError, match="the constant 2 as 'count'"):
        cute.compile(first, zeros(4), 2)(zeros(4), 3)


def _v1(x):
    return x + 1


def _v2(x):
    return _v1(x) * 2


@cute.jit
def _host(x):
    fill_kernel(x, 2, _v2(_v1(1.0))).launch(block=32)


def test_functions_may_have_the_names_that_the_bridge_uses():
    _host(x := zeros(3))
    assert x.tolist() == [6, 6, 0]


def test_a_view_moves_to_the_address_that_is_stored_in_it():
    first, second = zeros(4), zeros(4)
    view = from_dlpack(first)
    compiled = cute.compile(fill, 2, view, view)
    ctypes.cast(view.__c_pointers__()[0], ctypes.POINTER(ctypes.c_int64))[0] = second.data_ptr()
    compiled(2, view, view)
    assert (first.tolist(), second.tolist()) == ([0, 0, 0, 0], [1, 1, 0, 0])
