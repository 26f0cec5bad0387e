"""Starting a program: python -m dirk, and the alias cutlass."""

import pytest
from built import python
from environment import ROOT

SCRIPT = """\
import sys
import cuda.bindings.driver as cuda
import cutlass
import cutlass.cute as cute
import cutlass.utils.hopper_helpers
from cutlass import testing
from cutlass.cute.nvgpu import cpasync
from cutlass._mlir.dialects import llvm, arith
from cutlass._mlir.ir import Value
from neighbour import GREETING

@cute.kernel
def kernel(n):
    cute.printf(GREETING + " {}", n)

@cute.jit
def greet(n: cutlass.Int32, stream: cuda.CUstream = cuda.CUstream(cuda.CUstream_flags.CU_STREAM_DEFAULT)):
    kernel(n).launch(stream=stream)

if __name__ == "__main__":
    print(cutlass.__name__, sys.argv[1:], "torch" in sys.modules or "numpy" in sys.modules)
    greet(5)
    arguments = testing.JitArguments(6, cuda.CUstream(0))
    testing.benchmark(greet, kernel_arguments=arguments, warmup_iterations=0, iterations=1)
    sys.exit(7)
"""


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_python_m_dirk(tmp_path, start, newline):
    (tmp_path / "a script.py").write_bytes((start + SCRIPT.rstrip().replace("\n", newline)).encode())
    (tmp_path / "neighbour.py").write_text("GREETING = 'hello'")
    output = python("-m", "dirk", tmp_path / "a script.py", "--flag", status=7).stdout
    assert sorted(output.splitlines()) == ["dirk ['--flag'] False", "hello 5", "hello 6"]


STARTS_CHILDREN = """
import multiprocessing, subprocess, sys

def name_of_cute():
    import cutlass.cute
    return cutlass.cute.__name__

if __name__ == "__main__":
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(name_of_cute), flush=True)
    subprocess.run([sys.executable, "-c", "from cutlass import cute; print(cute.__name__)"], check=True)
"""


def test_the_children_of_python_m_dirk_have_the_alias(tmp_path):
    (tmp_path / "parent.py").write_text(STARTS_CHILDREN)
    assert python("-m", "dirk", tmp_path / "parent.py").stdout.split() == ["dirk.cute"] * 3


@pytest.mark.sim_only
def test_without_a_gpu_the_error_offers_the_simulator():
    variables = {"DIRK_DEVICE": None, "CUDA_VISIBLE_DEVICES": ""}
    assert "dirk.simulate()" in python(ROOT / "examples/vector_add.py", env=variables, status=1).stderr


def test_cutlass_is_dirk_only_when_asked(tmp_path):
    (tmp_path / "cutlass.py").write_text("OWNER = 'NVIDIA'")
    assert python("-c", "import dirk, cutlass; print(cutlass.OWNER)", cwd=tmp_path).stdout == "NVIDIA\n"
    asked = (
        "import dirk; dirk.alias_cutlass(); dirk.alias_cutlass(); import cutlass.cute; print(cutlass.cute is dirk.cute)"
    )
    assert python("-c", asked, cwd=tmp_path).stdout == "True\n"
    late = python("-c", "import cutlass, dirk; dirk.alias_cutlass()", cwd=tmp_path, status=1)
    assert "has been imported as cutlass already" in late.stderr
    assert "there is no file 'missing.py'" in python("-m", "dirk", "missing.py", status=2).stderr
