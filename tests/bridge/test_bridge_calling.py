"""Calling what cute.compile gives: TVM-FFI's convention, tensors without memory, and functions in files."""

import ctypes
import enum
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple, Optional

import dirk as package
import pytest
import torch
from built import ON_SIMULATOR, TORCH_DEVICE, python
from dirk import Constexpr, Float32, Int32, cute
from dirk.cute import runtime
from environment import BUILD
from torch._subclasses.fake_tensor import FakeTensorMode

FFI = "--enable-tvm-ffi"


class Sign(enum.Enum):
    PLUS = 1
    MINUS = -1


class Extras(NamedTuple):
    bias: cute.Tensor | None = None
    scale: Optional[Float32] = None  # noqa: UP045
    sign: Constexpr[Sign] = Sign.PLUS


@cute.kernel
def affine_kernel(x, y, extras, shift):
    i = cute.arch.thread_idx()[0]
    value = x[i] * (1 if extras.scale is None else extras.scale) + (0 if extras.bias is None else extras.bias[i])
    y[i] = value * extras.sign.value + shift


@cute.jit
def affine(x, y, extras: Extras, stream, shift=0, unused=None):
    assert x.shape[0] <= 32, "too long"
    affine_kernel(x, y, extras, shift).launch(grid=1, block=x.shape[0], stream=stream)


def vector(*items):
    return torch.tensor(items, dtype=torch.float32, device=TORCH_DEVICE)


def compile_affine(has_extras=True, options=FFI):
    n = cute.sym_int()
    x, y, bias = [runtime.make_fake_compact_tensor(Float32, (n,)) for _ in range(3)]
    extras = Extras(bias, 1.0, Sign.MINUS) if has_extras else Extras(sign=Sign.MINUS)
    return cute.compile(affine, x, y, extras, runtime.make_fake_stream(use_tvm_ffi_env_stream=True), options=options)


def exported(function, folder):
    function.export_to_c(object_file_path=str(folder / "f.o"), function_name="func")
    return runtime.load_module(str(folder / "f.o"), enable_tvm_ffi=True)["func"]


@pytest.fixture(params=["compiled", "loaded"])
def through(request, tmp_path):
    return (lambda function: exported(function, tmp_path)) if request.param == "loaded" else (lambda function: function)


def test_a_call_leaves_out_the_current_stream_and_gives_none_for_constants(through):
    function, x, y, bias = through(compile_affine()), vector(1, 2, 3), vector(0, 0, 0), vector(10, 30, 20)
    function(x, y, Extras(bias, 2.0, None))
    assert y.tolist() == [-12, -34, -26]
    function(x, y, (bias, 3, Sign.MINUS), 100, None)
    assert y.tolist() == [87, 64, 71]
    function(x, y, shift=7, extras=Extras(bias, 0.0, None))
    assert y.tolist() == [-3, -23, -13]
    with pytest.raises(package.ArgumentError, match=r"constant .*MINUS.* as 'extras.sign'"):
        function(x, y, Extras(bias, 2.0, Sign.PLUS))
    with pytest.raises(package.ArgumentError, match=r"one sym_int as extent 0 of 'x' and extent 0 of 'extras.bias'"):
        function(x, y, Extras(bias[:2], 2.0, None))
    with pytest.raises(
        package.ArgumentError, match=r"(?s)test_bridge_calling.py:\d+:5: error: .*too long.*assert x.sh"
    ):
        function(*[vector(*range(33))] * 2, Extras(vector(*range(33)), 2.0, None))


def test_none_stands_for_a_constant_inside_a_constant(through):
    function, x, y = through(compile_affine(has_extras=False)), vector(1, 2, 3), vector(0, 0, 0)
    function(x, y, Extras(None, None, None))
    assert y.tolist() == [-1, -2, -3]
    for extras in (Extras(x, None, None), Extras(None, 2.0, None), Extras()):
        with pytest.raises(package.ArgumentError, match=r"as 'extras'"):
            function(x, y, extras)


def test_none_is_no_constant_outside_that_convention(monkeypatch):
    arguments = vector(1), vector(0), Extras(None, None, None)
    with pytest.raises(package.ArgumentError, match=r"as 'extras'"):
        compile_affine(has_extras=False, options="")(*arguments)
    monkeypatch.setenv("CUTE_DSL_ENABLE_TVM_FFI", "1")
    compile_affine(has_extras=False, options="")(*arguments)
    assert arguments[1].item() == -1


def test_numbers_and_pointers_are_run_time_values(through, capfd):
    @cute.jit
    def show(pointer, window: Int32 | int | None, sizes, scale, flag, tile: Constexpr):
        cute.printf("{} {} {} %.2f {} {}", pointer.toint(), window, sizes[0] * sizes[1], scale, Int32(flag), tile)

    pointer = runtime.make_ptr(Int32, 0, cute.AddressSpace.gmem, assumed_align=4)
    function = through(cute.compile[cute.EnableTVMFFI](show, pointer, 1, (1, 1), 1.0, False, 64))
    function(4096, 5, (2, 3), 0.25, True)
    function(ctypes.c_void_p(8), -1, [4, 5], 2, False)
    assert capfd.readouterr().out == "4096 5 6 0.25 1 64\n8 -1 20 2.00 0 64\n"
    with pytest.raises(package.ArgumentError, match=r"aligned to 4 bytes"):
        function(4097, 5, (2, 3), 0.25, True)


@pytest.mark.parametrize("mode", [FakeTensorMode, lambda: torch.device("meta")])
def test_a_tensor_without_memory_is_an_example_and_no_argument(mode):
    with mode():
        fake = torch.empty(8)[4:7]
        function = cute.compile(affine, runtime.from_dlpack(fake, assumed_align=16), fake, Extras(), 0)
        with pytest.raises(package.ArgumentError, match=r"not aligned to 32"):
            runtime.from_dlpack(fake, assumed_align=32)
    x, y = vector(4, 2, 3), vector(0, 0, 0)
    function(x, y, Extras(), 0)
    assert y.tolist() == [4, 2, 3]
    with pytest.raises(RuntimeError, match=r"has no memory|on meta"):
        function(x, fake, Extras(), 0)


def test_another_process_loads_a_library_that_was_linked_from_exported_files(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("there is no linker")
    compile_affine().export_to_c(file_path=tmp_path, file_name="a", function_prefix="with_extras")
    compile_affine(has_extras=False).export_to_c(tmp_path / "b.o", function_name="negate")
    link = subprocess.run(["cc", "-shared", "-o", "both.so", "a.o", "b.o"], cwd=tmp_path, capture_output=True)
    assert (link.returncode, link.stderr) == (0, b"")
    script = (
        "import numpy as np; from dirk import cute; module = cute.runtime.load_module('both.so')\n"
        "x, y = np.array([1, 5], 'f4'), np.zeros(2, 'f4')\n"
        "module.negate(x, y, None); print(y); module.with_extras(x, y, (x, 2, None)); print(y)"
    )
    if ON_SIMULATOR:
        assert python("-c", script, cwd=tmp_path).stdout == "[-1. -5.]\n[ -3. -15.]\n"


WITHOUT_A_GPU = """
import sys
import numpy as np
from test_bridge_calling import compile_affine
function = compile_affine(has_extras=False)
function.export_to_c(sys.argv[1], "negate")
print(function.__ptx__)
function(np.zeros(2, "f4"), np.zeros(2, "f4"), None)
"""


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a", "sm_61"])
def test_a_process_without_a_gpu_exports_for_the_named_architecture(tmp_path, arch):
    paths = f"{BUILD / 'python'}:{Path(__file__).parent}:{Path(__file__).parent.parent}"
    variables = {"DIRK_DEVICE": None, "CUDA_VISIBLE_DEVICES": "", "CUTE_DSL_ARCH": arch, "PYTHONPATH": paths}
    result = python("-c", WITHOUT_A_GPU, tmp_path / "f.o", env=variables, status=1)
    if arch == "sm_61":
        assert "CUTE_DSL_ARCH must be one of sm_75" in result.stderr
        return
    assert f".target {arch}" in result.stdout and "can only be exported" in result.stderr
    if arch == "sm_90a":
        y = vector(0, 0)
        runtime.load_module(tmp_path / "f.o").negate(vector(1, 5), y, None)
        assert y.tolist() == [-1, -5]


def test_a_damaged_or_foreign_file_is_refused(tmp_path, monkeypatch):
    path, function = tmp_path / "f.o", compile_affine()
    function.export_to_c(path, "func")
    whole = path.read_bytes()
    assert [each.name for each in tmp_path.iterdir()] == ["f.o"]
    flipped = whole[:-40] + bytes([whole[-40] ^ 1]) + whole[-39:]
    for contents in (b"", whole[:100], whole[:380], whole[:-1], flipped, Path(package._native.__file__).read_bytes()):
        path.write_bytes(contents)
        with pytest.raises(package.ArgumentError, match=r"cut short or damaged|has no function that Dirk exported"):
            runtime.load_module(path)
    with monkeypatch.context() as patch:
        patch.setattr(package._native, "version", "0.0.1")
        patch.setattr(package._native, "image_stamp", lambda: 1)
        function.export_to_c(path, "func")
    with pytest.raises(package.UnsupportedError, match=r"from version 0.0.1 of Dirk"):
        runtime.load_module(path)
    path.write_bytes(whole)
    with package.simulate("sim:t4"), pytest.raises(package.UnsupportedError, match=r"this device is sm_75"):
        runtime.load_module(path)


def test_a_function_that_holds_a_tensor_is_not_exported(tmp_path):
    bias = vector(1, 2)

    @cute.jit
    def add_bias(x):
        affine(x, x, Extras(bias), 0)

    with pytest.raises(package.UnsupportedError, match=r"a tensor that is not an argument"):
        cute.compile(add_bias, bias).export_to_c(tmp_path / "f.o", "f")
    assert not list(tmp_path.iterdir())
