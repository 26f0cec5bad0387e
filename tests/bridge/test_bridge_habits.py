"""Habits of programs that were written for NVIDIA's compiler: numbers that change, awkward names, and versions."""

import ctypes
import importlib.util
import re
import sys

import dirk
import pytest
import torch
from built import TORCH_DEVICE, python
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


def test_a_kernel_inside_pytorchs_package_is_compiled_from_its_source(tmp_path, monkeypatch):
    path = tmp_path / "inside.py"
    path.write_text("from dirk import cute\n@cute.jit\ndef first(x):\n    x[0] = 5\n")
    spec = importlib.util.spec_from_file_location("torch._inside", path)
    monkeypatch.setitem(sys.modules, spec.name, importlib.util.module_from_spec(spec))
    spec.loader.exec_module(sys.modules[spec.name])
    sys.modules[spec.name].first(x := torch.zeros(2, device="cpu"))
    assert x.tolist() == [5, 0]


def test_a_tensor_on_the_cpu_is_as_aligned_as_it_would_be_on_a_gpu():
    tensors = [zeros(100) for _ in range(8)]
    assert [from_dlpack(each, assumed_align=256).shape for each in tensors] == [(100,)] * 8
    with pytest.raises(dirk.ArgumentError, match="not aligned to 256 bytes"):
        from_dlpack(tensors[0][32:], assumed_align=256)


def test_the_alias_gives_the_version_of_the_dsl_that_dirk_follows(tmp_path):
    (tmp_path / "ask.py").write_text(
        "import cutlass, importlib.metadata\nfrom cutlass._mlir.dialects import nvvm\n"
        "print(cutlass.__version__, importlib.metadata.version('nvidia_cutlass_dsl'), nvvm.Tcgen05WaitKind.LOAD)\n"
        "print(cutlass.cute.experimental.compile is cutlass.cute.compile)"
    )
    version = f"4.7.0+dirk.{dirk._native.version}"
    assert python("-m", "dirk", tmp_path / "ask.py").stdout.split() == [
        version,
        version,
        "Tcgen05WaitKind.LOAD",
        "True",
    ]


def test_a_kernel_is_named_as_the_program_asks():
    @cute.kernel
    def idle():
        pass

    @cute.jit
    def start(prefix: dirk.Constexpr):
        idle(_name_prefix=prefix).launch(grid=1, block=1)

    def name(prefix=None):
        return re.search(r"\.entry (\w+)", cute.compile(start, prefix).__ptx__)[1]

    assert (name(), name("rows=4")) == ("dirk_idle", "dirk_rows_4_idle")
    idle.set_name_prefix("mine", remove_cutlass_symbol=True, keep_mangled_name=False)
    assert name() == "dirk_mine"
    idle.set_name_prefix("")
    assert name() == "dirk_idle"
