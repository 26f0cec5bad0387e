"""@cute.jit and @cute.kernel inside CPython."""

import copy
import dataclasses
import importlib
import linecache
import math
import operator
import os
import re
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dirk as package
import numpy as np
import pytest
import torch
from built import TORCH_DEVICE, python
from dirk import Constexpr, Float32, Int32, cute, pipeline, utils
from dirk.cute import runtime
from dirk.cute.runtime import from_dlpack

SCALE = 3
TABLE = {"offsets": [1, 2]}


def ramp(*shape, dtype=torch.float32):
    return torch.arange(1, math.prod(shape) + 1, device=TORCH_DEVICE).to(dtype).reshape(shape)


@cute.kernel
def map_kernel(function: Constexpr, x: cute.Tensor, y: cute.Tensor):
    i = cute.arch.block_idx()[0] * 32 + cute.arch.thread_idx()[0]
    if i < cute.size(x):
        y[i] = y.element_type(function(x[i]))


@cute.jit
def apply(function: Constexpr, x: cute.Tensor, y: cute.Tensor):
    print("compiled")
    map_kernel(function, x, y).launch(grid=cute.ceil_div(cute.size(x), 32), block=32)


def mapped(function):
    """What the compiled function makes of 1, 2 and 3."""
    y = torch.zeros(3, device=TORCH_DEVICE)
    apply(function, ramp(3), y)
    return y.tolist()


@pytest.fixture
def compiles(capsys):
    """How many since the last ask."""
    return lambda: capsys.readouterr().out.count("compiled")


def test_sizes_and_strides_are_run_time_values(compiles):
    def double(v):
        return 2 * v

    for x in (ramp(5, 7), ramp(40, 3), ramp(9, 12)[:, 2:9]):
        y = torch.zeros(x.shape, device=TORCH_DEVICE)
        apply(double, x, y)
        assert torch.equal(y, 2 * x)
    assert compiles() == 1
    for x in (ramp(5, 7).t(), ramp(5, 7, dtype=torch.bfloat16), ramp(4), ramp(0), ramp(1)[0]):
        y = torch.zeros(x.shape, device=TORCH_DEVICE)
        apply(double, x, y)
        assert torch.equal(y, 2 * x.float())
    assert compiles() == 4


def test_a_changed_constant_compiles_again_and_nothing_else_does(compiles, monkeypatch):
    settings = types.SimpleNamespace(gain=1, unused=0)
    shift = 0

    def function(v, last=100):
        return v * SCALE * settings.gain + shift + TABLE["offsets"][1] + last

    assert (mapped(function), mapped(function), compiles()) == ([105, 108, 111], [105, 108, 111], 1)
    settings.unused = 1
    assert (mapped(function), compiles()) == ([105, 108, 111], 0)
    monkeypatch.setitem(globals(), "SCALE", 4)
    assert (mapped(function), compiles()) == ([106, 110, 114], 1)
    shift = 10
    assert (mapped(function), compiles()) == ([116, 120, 124], 1)
    settings.gain = 2
    assert (mapped(function), compiles()) == ([120, 128, 136], 1)
    monkeypatch.setitem(TABLE, "offsets", [1, 2])
    assert (mapped(function), compiles()) == ([120, 128, 136], 0)
    TABLE["offsets"][1] = 3
    assert (mapped(function), compiles()) == ([121, 129, 137], 1)
    function.__defaults__ = (200,)
    assert (mapped(function), compiles()) == ([221, 229, 237], 1)
    function.__defaults__, shift, settings.gain, TABLE["offsets"][1] = (100,), 0, 1, 2
    assert (mapped(function), compiles()) == ([106, 110, 114], 0)


def test_an_equal_function_made_anew_does_not_compile(compiles):
    assert [mapped(lambda v, n=n: v * n + 0.25)[0] for n in (2, 2, 3, 2)] == [2.25, 2.25, 3.25, 2.25]
    assert compiles() == 2


def test_constants_that_python_calls_equal_stay_apart():
    @cute.jit
    def show(x):
        return repr(x)

    values = [1, 1.0, True, 0.0, -0.0, (1,), (1.0,), [1], math.inf, "1", None, 2**63, "é\n'\"{}"]
    assert [show(x) for x in values] == list(map(repr, values))


def counter():
    total = 1

    def add(v):
        nonlocal total
        total = total + v
        return total

    return add


def test_a_function_may_assign_to_its_closure():
    assert mapped(counter()) == [2, 3, 4]


def test_a_kernel_may_keep_run_time_values_in_pythons_collections():
    scratch, table = [1.0], {}

    def remember(v):
        table["last"] = v
        if v > 1:
            scratch[0] = v
        return scratch[0] + table["last"]

    assert mapped(remember) == mapped(remember) == [2, 4, 6]
    assert (scratch, table) == ([1.0], {})


def test_a_collection_that_run_time_branches_leave_unknown_is_no_error():
    longer, retyped = [], [1]

    @cute.jit
    def sometimes_change(n: package.Int32):
        if n > 1:
            longer.append(1)
            retyped[0] = "one"
        return 7

    assert (sometimes_change(2), longer, retyped) == (7, [], [1])


def test_annotations_that_name_an_enclosing_functions_variables():
    def make(kind):
        def inner(n: kind):
            return type(n).__name__

        @cute.jit
        def outer(n: kind):
            return type(n).__name__, cute.jit(inner)(1)

        return outer

    assert make(Float32)(1) == ("Float32", "Float32")
    assert make(package.Int8)(1) == ("Int8", "Int8")


@cute.struct
class Storage:
    flag: Int32
    values: cute.struct.Align[cute.struct.MemRange[Float32, 32], 128]


class Reverser:
    def __init__(self, gain):
        self.gain, self.calls = gain, 0
        self.layout = cute.make_layout((4, 8), stride=(8, 1))
        self.barrier = pipeline.NamedBarrier(barrier_id=1, num_threads=32)

    @cute.jit
    def __call__(self, x: cute.Tensor, shift: Float32 = 0.0):
        print("compiled")
        self.gain, self.kind = self.gain * 2, x.element_type
        self.kernel(x, shift).launch(block=cute.size(self.layout))

    @cute.kernel
    def kernel(self, x, shift):
        i = cute.arch.thread_idx()[0]
        shared = utils.SmemAllocator().allocate(Storage).values.get_tensor(cute.make_layout(32))
        shared[self.layout(i)] = x[i]
        self.barrier.arrive_and_wait()
        x[i] = shared[31 - i] * self.gain + shift


def test_an_object_built_by_python_is_read_and_changed_by_compiled_code(compiles):
    reverser = Reverser(5)
    for shift in (0.5, 2):
        x = ramp(32)
        reverser.calls += 1
        reverser(x, shift)
        assert torch.equal(x, ramp(8, 4).t().flatten().flip(0) * 10 + shift)
    assert (reverser.gain, reverser.kind, compiles()) == (10, Float32, 1)
    other = Reverser(5)
    cute.compile(other, x, 1.0)
    assert (other.gain, compiles()) == (10, 0)


def test_captured_tensors_are_read_at_each_launch(compiles):
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(ramp(2))

        def weigh(self, v):
            return v * self.weight[1]

    layer = Layer()
    assert mapped(layer.weigh) == [2, 4, 6]
    layer.weight.data.mul_(2)
    assert mapped(layer.weigh) == [4, 8, 12]
    layer.weight = torch.nn.Parameter(ramp(3) * 5)
    assert (mapped(layer.weigh), compiles()) == ([10, 20, 30], 1)


@dataclasses.dataclass
class Terms:
    tensors: list
    factor: Float32
    last: int


@cute.kernel
def sum_kernel(terms, y):
    i = cute.arch.thread_idx()[0]
    y[i] = sum([x[i] for x in terms.tensors]) * terms.factor + terms.last


@cute.jit
def add_up(terms, y, threads: Constexpr[int], *, stream=None):
    sum_kernel(terms, y).launch(block=threads, stream=stream)


def test_compile_takes_nested_arguments_and_checks_later_ones():
    y = ramp(4)
    compiled = cute.compile(add_up, Terms([ramp(4), from_dlpack(ramp(4))], Float32(1), 7), y, 4)
    assert ".entry dirk_sum_kernel" in compiled.ptx
    terms = Terms([ramp(5) * 10, ramp(4)], 2.0, 7)
    for arguments, keywords in [((terms, y), {}), ((terms, y, 4), {}), ((terms,), {"y": y, "threads": 4})]:
        y.zero_()
        compiled(*arguments, **keywords)
        assert y.tolist() == [29, 51, 73, 95]
    for arguments, message in [
        ((terms, y, 5), "the constant 4 as 'threads'"),
        ((terms,), r"the arguments \(terms, y\)"),
        ((Terms(terms.tensors, 2.0, 8), y), "a Terms of 3 as 'terms'"),
        ((Terms([y, ramp(5)], 2.0, 7), y), r"'terms.tensors\[1\]' of add_up has an extent of 5"),
        ((terms, y.double()), "'y' of add_up has elements of f64, and was compiled for f32"),
        ((terms, ramp(8)[::2]), "has a stride of 2 in dimension 0"),
    ]:
        with pytest.raises(package.ArgumentError, match=message):
            compiled(*arguments)
    with pytest.raises(TypeError, match="y must be a tensor that supports DLPack, not list"):
        compiled(terms, [1.0])
    with pytest.raises(TypeError, match="missing a required argument: 'threads'"):
        add_up(terms, y)
    with pytest.raises(TypeError, match=r"only a function marked @cute\.jit"):
        cute.compile(print)


def test_a_typed_default_stays_a_run_time_value():
    @cute.jit
    def store(y, tens: Int32 = 1, function: Constexpr = abs, ones: Int32 = 2):
        map_kernel(lambda v: function(10 * tens + ones), y, y).launch(block=32)

    y = ramp(1)
    compiled = cute.compile(store, y, ones=3)
    for arguments, keywords, wanted in [((), {}, 13), ((4,), {}, 43), ((5, 6), {}, 56), ((), {"ones": 7}, 17)]:
        compiled(y, *arguments, **keywords)
        assert y.item() == wanted


def test_numbers_must_fit_their_type():
    @cute.jit
    def store(y, n: Int32):
        map_kernel(lambda v: n, y, y).launch(block=32)

    y = ramp(1, dtype=torch.int32)
    for n in (-5, np.int16(6), Int32(7), True):
        store(y, n)
        assert y.item() == int(n)
    for n, message in ((2**31, "does not fit in s32"), (1.5, "must be an integer")):
        with pytest.raises(package.ArgumentError, match=message):
            store(y, n)


def test_marks_and_fake_tensors():
    @cute.jit
    def layout_of(x):
        return str(x.layout), x.iterator.alignment, x.element_type

    x = ramp(4, 8)
    assert layout_of(x) == ("(?,?):(?,1)", 4, Float32)
    assert layout_of(from_dlpack(x, assumed_align=16)) == ("(4,8):(8,1)", 16, Float32)
    assert layout_of(from_dlpack(x.t()).mark_layout_dynamic())[0] == "(?,?):(1,?)"
    assert layout_of(from_dlpack(x).mark_compact_shape_dynamic(1, divisibility=4))[0] == "(4,?{div=4}):(?{div=4},1)"
    view = from_dlpack(x)
    assert (view.shape, str(view.layout), view[1, 2], view.leading_dim) == ((4, 8), "(4,8):(8,1)", 11, 1)
    assert isinstance(view, cute.Tensor) and cute.size(view) == 32
    view.element_type = Int32
    assert layout_of(view)[2] is Int32
    with pytest.raises(package.ArgumentError, match="not aligned to 16 bytes"):
        from_dlpack(x[:, 1:], assumed_align=16)

    fake = runtime.make_fake_compact_tensor(Float32, (cute.sym_int(divisibility=2),))
    compiled, y = cute.compile(apply, operator.neg, fake, fake), ramp(6)
    compiled(ramp(6), y)
    assert torch.equal(y, -ramp(6))
    with pytest.raises(package.ArgumentError, match="multiples of 2"):
        compiled(ramp(5), ramp(5))


def test_the_library_answers_in_python():
    layout = cute.composition(cute.make_layout((6, 2), stride=(8, 2)), cute.make_layout((4, 3), stride=(3, 1)))
    assert (str(layout), layout.shape, layout(5), cute.size(layout, mode=[0])) == (
        "((2,2),3):((24,2),8)",
        ((2, 2), 3),
        32,
        4,
    )
    assert isinstance(layout, cute.Layout) and layout == cute.make_layout(layout.shape, stride=layout.stride)
    assert package.dtype("Float16") is cute.Float16 and issubclass(Float32, package.Numeric) and Float32.width == 32
    assert (Int32(7) // -2 == -4, type(1 + Float32(1)), f"{Float32(0.5):.2f}") == (True, Float32, "0.50")
    assert utils.LayoutEnum["ROW_MAJOR"] is utils.LayoutEnum.ROW_MAJOR in list(utils.LayoutEnum)
    assert cute.transform_leaf(lambda n: n * SCALE, (1, (2, 3))) == (3, (6, 9))
    assert package.dsl_user_op(ramp) is ramp and Storage.size_in_bytes() == 256 and "make_layout" in dir(cute)
    assert utils.HardwareInfo().get_device_multiprocessor_count() > 0
    with pytest.raises(AttributeError, match="did you mean 'make_layout'"):
        _ = cute.make_layuot
    with pytest.raises(TypeError, match="there is no type 'Half'"):
        package.dtype("Half")
    with pytest.raises(package.CompileError, match=r"\[layout\]"):
        cute.make_layout((1, 2), stride=(1, 2, 3))
    assert layout(5) == 32


def test_a_library_object_that_python_changes_stays_changed():
    @cute.jit
    def index_of(state):
        return int(state.index)

    state = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, 3)
    assert index_of(state) == 0
    state.advance()
    assert index_of(state) == state.index == 1
    twin = copy.deepcopy(state)
    twin.advance()
    assert (index_of(state), index_of(twin)) == (1, 2)


def test_python_may_derive_from_the_librarys_classes():
    class Wider(pipeline.NamedBarrier):
        def doubled(self):
            return 2 * self.num_threads

    barrier = Wider(1, 64)
    assert mapped(lambda v: v + barrier.doubled() + Wider(2, 32).doubled()) == [193, 194, 195]


def place_of(text):
    """FILE:LINE:COLUMN of the text's first appearance in this file."""
    line, found = next((i, line) for i, line in enumerate(linecache.getlines(__file__), 1) if text in line)
    return f"{__file__}:{line}:{found.index(text) + 1}"


def test_errors_name_the_users_line():
    def misspelt(v):
        return v + SCAEL  # noqa: F821

    with pytest.raises(package.CompileError) as caught:
        mapped(misspelt)
    assert str(caught.value).startswith(f"{place_of('SCAEL')}: error: name 'SCAEL' is not defined")
    assert f"{place_of('function(x[i])')}: note: called from here" in str(caught.value)
    assert "<python>" not in str(caught.value)
    with pytest.raises(package.CompileError) as caught:
        mapped(lambda v: np.exp2(v))
    assert str(caught.value).startswith(f"{place_of('exp2(v)')}: error: ")
    assert "not known at compile time" in str(caught.value)
    with pytest.raises(package.ArgumentError, match="is a kernel"):
        map_kernel(abs, ramp(1), ramp(1))


def test_a_forgotten_launch_is_a_warning():
    @cute.jit
    def forgetful(x):
        map_kernel(round, x, x)

    line = re.escape(place_of("map_kernel(round").rsplit(":", 1)[0])
    with pytest.warns(package.CompileWarning, match=rf"^{line}:\d+: warning: .*'map_kernel'.* add \.launch\("):
        forgetful(ramp(1))


@pytest.mark.sim_only
def test_the_simulator_checks_kernels_on_numpys_arrays():
    x, y = np.arange(40, dtype="f4")[::-1], np.zeros(40, "f4")
    apply(operator.neg, x, y)
    assert np.array_equal(y, -x)
    with pytest.raises(
        package.KernelError,
        match=re.escape(place_of("y[i] = y.el").rsplit(":", 1)[0]) + r".* that holds 'y' .*\[bounds\]",
    ):
        apply(operator.neg, x, y[:20])
    with package.simulate(None), pytest.raises(package.DeviceError, match="ask for the simulator"):
        apply(operator.neg, x, y)
    x.flags.writeable = False
    apply(abs, x, y)
    with pytest.raises(package.ArgumentError, match="y is read-only, and the call writes it"):
        apply(operator.neg, y, x)
    assert np.array_equal(y, x)


def test_threads_share_one_compile(compiles):
    start = threading.Barrier(4)

    def work(n):
        start.wait()
        return mapped(lambda v: v * 17), str(cute.make_layout(n))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(2, 6))) == [([17, 34, 51], f"{n}:1") for n in range(2, 6)]
    assert compiles() == 1


def test_a_notebooks_cells(monkeypatch):
    """IPython leaves a cell's text in linecache, under a name that is no file."""
    space = {"cute": cute, "__name__": "__main__"}
    cells = ["f = lambda v: g(v) + 1", "def g(v):\n\treturn v * 2", "def g(v):\n\treturn v * 3  # é"]
    results = []
    for i, cell in enumerate(cells):
        monkeypatch.setitem(linecache.cache, f"<cell {i}>", (len(cell), None, (cell + "\n").splitlines(True), ""))
        exec(compile(cell, f"<cell {i}>", "exec"), space)
        results += [mapped(space["f"])] if i else []
    assert results == [[3, 5, 7], [4, 7, 10]]
    exec("@cute.jit\ndef lost(): pass", space)
    with pytest.raises(package.CompileError, match="the source of lost is not in <string>"):
        space["lost"]()


def test_a_file_counts_as_it_was_imported(tmp_path, monkeypatch):
    def write(gain):
        (tmp_path / "plain_module.py").write_text(f"def helper(v): return v * {gain}")
        marked = "from dirk import cute\n@cute.jit\ndef staged(v): return v + helper(v)\n"
        (tmp_path / "marked_module.py").write_text(f"{marked}def helper(v): return v * {gain}")

    monkeypatch.syspath_prepend(tmp_path)
    write(2)
    plain, marked = map(importlib.import_module, ("plain_module", "marked_module"))
    assert mapped(plain.helper)[0] == 2
    write(30)
    assert (mapped(lambda v: plain.helper(v))[0], mapped(marked.staged)[0]) == (2, 3)
    plain, marked = map(importlib.reload, (plain, marked))
    assert (mapped(plain.helper)[0], mapped(marked.staged)[0]) == (30, 31)


def test_a_dump_replays_without_python(dirk, tmp_path, monkeypatch):
    monkeypatch.setenv("DIRK_DUMP", str(tmp_path / "dumps"))
    compiled = cute.compile(Reverser(123), ramp(32), 1.0)
    (dump,) = (tmp_path / "dumps").iterdir()
    ptx = dirk("compile", dump, "--emit=ptx").stdout

    def instructions(text):
        return [line for line in text.splitlines() if not re.search(r"\.loc|\.file|//|\.b8|^compiled", line)]

    assert instructions(ptx) == instructions(compiled.ptx)

    dump.unlink()
    with pytest.raises(package.CompileError, match="cannot unpack"):
        mapped(lambda v: [a for a, b in [(counter()(v), TABLE, Storage)]])
    (dump,) = (tmp_path / "dumps").iterdir()
    assert "cannot unpack" in dirk("check", dump, status=1).stderr
    dirk("reduce", dump, "-o", tmp_path / "small.py", "--match=cannot unpack 3")
    assert "cannot unpack" in dirk("check", tmp_path / "small.py", status=1).stderr
    assert len((tmp_path / "small.py").read_text()) < len(dump.read_text()) / 3


PRINTS_FRACTIONS = """
import numpy as np, dirk
from dirk import Float32, cute

@cute.kernel
def kernel(x: Float32):
    cute.printf("kernel %.2f {}", x * 1.5, x)

@cute.jit
def show(x: Float32):
    print("compiler", 2.5, f"{0.25:.2e}", float("1.75"), round(1.26, 1))
    cute.printf("host %.2f {}", x * 2.5, x)
    kernel(x).launch(block=1)

dirk.simulate()
compiled = cute.compile(show, 0.5)
compiled(0.5)
print(compiled.ptx)
try:
    dirk.herk(np.ones((2, 2), "c8"), alpha=0.5j)
except dirk.ArgumentError as error:
    print(error)
"""


def test_the_locale_changes_nothing(tmp_path, comma_locale):
    outputs = []
    for first_line in ("\n", comma_locale):
        (tmp_path / "show.py").write_text(first_line + PRINTS_FRACTIONS)
        outputs.append(python(tmp_path / "show.py", env={"DIRK_DEVICE": "sim"}).stdout)
    assert outputs[0] == outputs[1]
    assert all(text in outputs[0] for text in ("host 1.25 0.5", "kernel 0.75 0.5", "2.50e-01", "is 0.5"))


def test_the_capacity_of_shared_memory_is_the_cards():
    script = (
        "from dirk import utils; print(utils.get_smem_capacity_in_bytes(), utils.SmemAllocator.capacity_in_bytes())"
    )
    environment = {**os.environ, "DIRK_DEVICE": "sim:rtx4090", "PYTHONPATH": str(Path(package.__file__).parents[1])}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "101376 101376\n"


def test_an_option_that_would_change_the_program_is_refused():
    cute.compile(apply, abs, ramp(4), ramp(4), options="--opt-level 2 --enable-tvm-ffi")
    cute.compile[cute.OptLevel(2), cute.KeepPTX](apply, abs, ramp(4), ramp(4))
    with pytest.raises(TypeError, match="not an option of"):
        cute.compile["--ptxas-options=-fmad=false"]
    with pytest.raises(ValueError, match="cannot give it -fmad"):
        cute.compile(apply, abs, ramp(4), ramp(4), options="--ptxas-options=-fmad=false")


def test_a_large_tensor_gets_a_specialisation_with_64_bit_sizes(capfd):
    @cute.jit
    def show(x: cute.Tensor):
        cute.printf(x.shape[0] * x.shape[1])

    small, large, long = [ramp(1, 1).expand(*shape) for shape in ((3, 5), (65536, 65537), (2**33, 2))]
    for x in (small, large, long, small):
        show(x)
    assert capfd.readouterr().out.split() == [str(x.numel()) for x in (small, large, long, small)]
    with pytest.raises(package.Error, match="compiled for 32-bit sizes"):
        cute.compile(show, small)(large)


def test_one_sym_int_is_one_number():
    @cute.jit
    def main(factor: Float32, x, pair):
        pass

    rows, pitch = cute.sym_int(), cute.sym_int64()
    x, y = [runtime.make_fake_tensor(Float32, (rows, cute.sym_int()), (pitch, 1)) for _ in "xy"]
    compiled = cute.compile(main, 1.0, x, (3, y))
    compiled(1.0, ramp(4, 8), (3, from_dlpack(ramp(4, 8)[:, :5])))
    compiled(1.0, ramp(1, 8), (3, ramp(1, 5)))
    with pytest.raises(package.ArgumentError, match=r"extent 0 of 'x' and extent 0 of 'pair\[1\]'.* 4 and 6"):
        compiled(1.0, ramp(4, 8), (3, ramp(6, 8)))
    with pytest.raises(package.ArgumentError, match=r"stride 0 of 'x' .* 8 and 5"):
        compiled(1.0, ramp(4, 8), (3, ramp(4, 5)))
    with pytest.raises(package.ArgumentError):
        compiled(1.0, ramp(4, 8), (3, ramp(4)))


def test_a_patch_to_the_library_holds_while_it_is_in_place(monkeypatch):
    @cute.kernel
    def kernel(x):
        x.fill(4.0)
        x[1] = cute.arch.rcp_approx(x[1])
        x[2] = getattr(x, "extra", -1.0)

    @cute.jit
    def main(x):
        kernel(x).launch(grid=1, block=1)

    def result():
        x = ramp(3)
        main(from_dlpack(x))
        return x.tolist()

    assert result() == [4, 0.25, -1]
    fill, reciprocal = cute.Tensor.fill, cute.arch.rcp_approx
    monkeypatch.setattr(cute.Tensor, "fill", lambda self, value: fill(self, 2 * value))
    assert result() == [8, 0.125, -1]
    monkeypatch.setattr(cute.arch, "rcp_approx", lambda a: reciprocal(a) + 7)
    monkeypatch.setattr(cute.Tensor, "extra", property(lambda self: self[0] + 1), raising=False)
    assert result() == [8, 7.125, 9]
    monkeypatch.undo()
    assert result() == [4, 0.25, -1]


def test_a_structs_fields_may_be_computed():
    def plan(count):
        fields = {"flag": Int32, **{f"sums{i}": cute.struct.MemRange[Float32, 64] for i in range(count)}}
        return type("Storage", (), {"__annotations__": fields})

    class Declared:
        flag: Int32
        sums: cute.struct.MemRange[Float32, 8]

    made_in_python = plan(3)

    @cute.jit
    def sizes():
        class Assigned:
            pass

        Assigned.__annotations__ = {"a": Int32, "b": Float32}
        pair = dataclasses.dataclass(type("Pair", (), {"__annotations__": {"a": int, "b": int}}))(5, 6)
        return [cute.struct(cls).size_in_bytes() for cls in (plan(2), made_in_python, Declared, Assigned)], pair.b

    assert sizes() == ([516, 772, 36, 8], 6)
    assert cute.struct(plan(1)).size_in_bytes() == 260


def test_a_compiled_function_has_its_ptx_under_the_cute_dsls_name():
    compiled = cute.compile[cute.KeepPTX](apply, operator.neg, ramp(4), ramp(4))
    assert ".entry dirk_map_kernel" in compiled.__ptx__
