"""What editors, help() and the reference say of the library, which python/interface reads from its source."""

import ast
import importlib
import inspect
import pydoc
import re

import dirk as package
import pytest
from built import EXAMPLES, python
from dirk import cute, pipeline
from environment import BUILD, ROOT

REFERENCE = ROOT / "docs/reference.md"
MISTAKES = """
from dirk import Constexpr, Float32, cute, pipeline

@cute.kernel
def kernel(x: cute.Tensor, count: Constexpr[int]) -> None:
    total = Float32(0) + 1
    total.to(Float32)
    print(range(cute.arch.lane_idx()), (2 * Float32(1)).to(Float32), -x.load() * Float32.zero)
    cute.arch.thread_index()  # attr-defined
    cute.make_layout(4, strides=1)  # call-arg
    cute.local_tile(x, (2,), (0,)).lode()  # attr-defined
    cute.arch.shuffle_sync_bfly(total)  # call-arg
    pipeline.make_pipeline_state(pipeline.Agent.Thread, count)  # arg-type
    count.upper()  # attr-defined

kernel(None, 1).launch(grid=1, blocks=32)  # call-arg
"""


def test_every_public_name_has_a_docstring_and_the_reference_is_current(tmp_path):
    python("-B", ROOT / "python/interface", f"--reference={tmp_path}/page.md")
    assert (tmp_path / "page.md").read_text() == REFERENCE.read_text(), "run `make reference`"


def test_the_reference_names_only_what_exists():
    for module, section in re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", REFERENCE.read_text(), re.M | re.S):
        names = set(re.findall(r"^- `(\w+)", section, re.M)) - {"empty", "zeros", "from_list"}
        names -= {"load", "save"} if module == "dirk.cute.runtime" else set()  # all five are for `dirk run`
        assert names and not [name for name in names if not hasattr(importlib.import_module(module), name)]


@pytest.mark.parametrize("module", ["", "cute", "cute/arch", "cute/nvgpu", "pipeline", "utils"])
def test_a_stub_has_every_deferred_and_imported_name(module):
    stub = ast.parse((BUILD / "python/dirk-stubs" / module / "__init__.pyi").read_text())
    words = set(re.findall(r"\w+", ast.unparse(stub)))
    for star in re.findall(r"^from dirk\.(cute\.arch\.\w+) import \*", ast.unparse(stub), re.M):
        words |= set(re.findall(r"\w+", (BUILD / "python/dirk-stubs" / f"{star.replace('.', '/')}.pyi").read_text()))
    names = importlib.import_module(".".join(["dirk", *filter(None, module.split("/"))])).__all__
    assert set(names) - words <= {"annotations", "asm", "kernels", "pytest_plugin", "tuple"}


def test_mypy_takes_correct_kernels_and_finds_mistakes(tmp_path):
    tutorial = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S))
    (tmp_path / "tutorial.py").write_text(tutorial)
    (tmp_path / "mistakes.py").write_text(MISTAKES)
    skipped = "[mypy-torch.*,triton.*,numpy.*]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\ncheck_untyped_defs = True\n{skipped}")
    files = "tutorial.py", "mistakes.py", EXAMPLES / "softmax.py", ROOT / "examples/transpose.py"
    report = python("-m", "mypy", "--cache-dir=/dev/null", *files, cwd=tmp_path, status=1).stdout
    lines = enumerate(MISTAKES.splitlines(), 1)
    wanted = [(f"mistakes.py:{number}", line.partition("# ")[2]) for number, line in lines if "#" in line]
    assert re.findall(r"^(\S+): error: .*\[(\S+)\]$", report, re.M) == wanted, report


def parameters(function):
    return [(name, each.default) for name, each in inspect.signature(function).parameters.items()]


def test_proxies_have_signatures():
    none = inspect.Parameter.empty
    assert parameters(cute.make_layout) == [("shape", none), ("stride", None)]
    assert parameters(cute.zipped_divide) == [("target", none), ("tiler", none)]
    assert parameters(cute.exp)[1] == ("fastmath", False)
    assert parameters(package.Float32) == [("value", none)]
    assert parameters(pipeline.NamedBarrier) == [("barrier_id", none), ("num_threads", none)]
    assert parameters(cute.Layout.with_shape) == [("self", none), ("shape", none)]
    assert parameters(cute.make_layout(4).with_shape) == [("shape", none)]
    assert parameters(pipeline.PipelineCpAsync.create)[0] == parameters(pipeline.PipelineTmaAsync.create)[0]
    assert str(inspect.signature(cute.arch.sync_warp)) == "(mask: int = FULL_MASK) -> None"


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        (lambda: cute.coalesce, "with the fewest modes"),
        (lambda: cute.rsqrt, "The reciprocal of the square root."),
        (lambda: cute.Tensor.fill, "fill(self, value: object) -> None"),
        (lambda: pipeline.PipelineTmaAsync, "consumer_wait(state: PipelineState"),
        (lambda: cute.nvgpu.warpgroup, "wait_group(group: int) -> None"),
    ],
)
def test_help(subject, text):
    assert text in pydoc.render_doc(subject(), renderer=pydoc.plaintext)


def test_importing_the_package_reads_no_descriptions():
    python("-c", "import dirk.cute; assert not dirk._bridge.descriptions._lines.cache_info().misses")
