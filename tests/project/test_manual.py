"""The manual's examples do what it says, and its links lead somewhere."""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
from ctypes import c_float, c_void_p

import numpy as np
import pytest
from environment import BUILD, ROOT
from libdirk import Handle
from numerics import assert_product

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "bench/README.md", *sorted(ROOT.glob("docs/*.md"))]
PATH = f"{BUILD}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # with the command and this Python


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert found, f"{page} has no {language}"
    return found


def shell(commands, folder):
    variables = {**os.environ, "PATH": PATH}
    return subprocess.check_output(["bash", "-ec", commands], cwd=folder, env=variables, text=True, timeout=120)


@pytest.mark.parametrize("page", ["language.md", "tutorial.md"])
def test_a_script_prints_what_it_says(dirk, page):
    source = "".join(blocks(page, "python"))
    promised = re.findall(r"# prints (.*)", source)
    assert promised and dirk("run", "-", input=source).stdout.splitlines() == promised


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("text", "replacement", "kind"),
    [
        ("if i < cute.size(total):", "if True:", "bounds"),
        ("arch.sync_threads()  # before", "#", "race"),
        ("ring.consumer_release(position)", "pass", "deadlock"),
        ("warpgroup.wait_group(0)", "pass", "race"),
    ],
)
def test_the_tutorials_mistakes(dirk, text, replacement, kind):
    source = "".join(blocks("tutorial.md", "python")).replace(text, replacement)
    assert dirk("run", "-", input=source, status=1).stderr.splitlines()[0].endswith(f"[{kind}]")


def commands_of(page):
    return [shlex.split(line, comments=True) for line in "".join(blocks(page, "sh")).splitlines()]


@pytest.mark.parametrize("page", ["coming-from.md", "profiler.md", "layouts.md", "norm.md", "fp8.md"])
def test_commands_that_need_only_the_checkout(dirk, tmp_path, page):
    for folder in ("bench", "examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    for program, *words in commands_of(page):
        assert program == "dirk"
        dirk(*words, cwd=tmp_path)


def test_the_reducers_commands(dirk, tmp_path):
    """Dirk has no known crash, so the first finds nothing to keep. The other compiler is a stand-in."""
    race = (ROOT / "tests/cases/lang/bad/shared_race.py").read_text()
    (tmp_path / "kernel.py").write_text(race)
    (tmp_path / "big.mlir").write_text("test.hay\ntest.needle\n")
    (tmp_path / "job.py").write_text("import os\nhay = 1\nos.abort()\n")
    (tmp_path / "mlir-opt").write_text('#!/bin/sh\ngrep -q needle "$2" && kill -SEGV $$\n')
    (tmp_path / "mlir-opt").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{PATH}", "DIRK_DEVICE": "sim"}
    crash, *others = [words for words in commands_of("reporting.md") if words[1] == "reduce"]
    assert "does not crash" in dirk(*crash[1:], cwd=tmp_path, env=variables, status=1).stderr
    for words, kept in zip(others, ("cells[", "needle", "abort"), strict=True):
        dirk(*words[1:], cwd=tmp_path, env=variables)
        original, small = [(tmp_path / words[i]).read_text() for i in (2, 4)]
        assert kept in small and len(small) < len(original)


def test_the_simulators_commands(dirk, tmp_path):
    """What nvcc makes of saxpy is stored, with other kernels."""
    (tmp_path / "saxpy.ptx").symlink_to(ROOT / "tests/sim/kernels.ptx")
    x, y = np.random.default_rng(0).integers(-99, 99, (2, 1000)).astype("f4")
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    _, words = commands_of("simulator.md")
    dirk(*words[1:], "--kernel=saxpy", cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "y.npy"), 2.5 * x + y)


def test_the_readmes_commands(tmp_path):
    for folder, target in (("examples", ROOT / "examples"), ("build", BUILD)):
        (tmp_path / folder).symlink_to(target)
    shell("\n".join(re.findall(r"^(?:build/dirk|python3 -c) .*", (ROOT / "README.md").read_text(), re.M)), tmp_path)
    a, b, d, t = [np.load(tmp_path / f"{name}.npy") for name in "ABDT"]
    assert_product(d, "f32", a, b)
    assert np.array_equal(t, a.T)


def test_the_tutorials_commands(tmp_path):
    (tmp_path / "tutorial.py").write_text("".join(blocks("tutorial.md", "python")))
    assert "mma.sync.aligned.m16n8k16" in shell("".join(blocks("tutorial.md", "sh")), tmp_path)


def test_the_command_lines_examples(tmp_path):
    (tmp_path / "add.py").symlink_to(ROOT / "examples/vector_add.py")
    for name in ("A", "B", "C", "X", "W", "A1", "B1", "A2", "B2", "S", "b"):
        np.save(tmp_path / name, np.ones(8 if name in "Sb" else (8, 8), "f4"))
    np.save(tmp_path / "sizes", np.array([[4, 4, 4]], "i4"))
    commands = "".join(blocks("cli.md", "sh")).splitlines()
    shell("\n".join(line for line in commands if "cubin" not in line or shutil.which("ptxas")), tmp_path)


def test_the_epilogue_example(dirk, tmp_path):
    (tmp_path / "capped.py").write_text("".join(blocks("gemm.md", "python")))
    np.save(tmp_path / "A.npy", np.ones((8, 8), "f4"))
    dirk("gemm", "A.npy", "A.npy", "--epilogue=capped.py", "-o", "D.npy", cwd=tmp_path)
    assert np.allclose(np.load(tmp_path / "D.npy"), np.where(np.tri(8), 50 * np.tanh(8 / 50), -1e30))


def test_the_chart_has_the_published_figures():
    drawn = subprocess.check_output([sys.executable, ROOT / "bench/chart.py"], text=True)
    assert "deviation" not in drawn, "a table of TFLOP/s was taken for one of ratios"
    assert ">ragged<" in drawn and drawn == (ROOT / "docs/speed.svg").read_text()


def compiled_c(source, folder):
    flags = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ldirk", "-shared", "-fPIC", "-Wall", "-Werror"]
    subprocess.run(["cc", "-xc", "-", *flags, "-o", folder / "page.so"], input=source, text=True, check=True)
    return ctypes.CDLL(str(folder / "page.so"))


def test_the_port_of_a_cublas_call(tmp_path):
    hgemm = compiled_c(*blocks("coming-from.md", "c"), tmp_path).hgemm
    m, n, k = 24, 40, 56
    a, b = [
        np.random.default_rng(rows).standard_normal((rows, columns)).astype("f2") for rows, columns in ((m, k), (k, n))
    ]
    with Handle() as handle:
        places = [handle.malloc(2 * size) for size in (m * k, k * n, m * n)]
        handle.upload(places[0], a)  # which cuBLAS sees as its transpose
        handle.upload(places[1], b.T.copy())
        x, y, z = map(c_void_p, places)
        handle.check(hgemm(handle.pointer, None, 1, 0, m, n, k, c_float(1), x, k, y, k, c_float(0), z, m))
        assert_product(handle.download(places[2], m * n, np.float16).reshape(n, m).T, "f16", a, b)


def test_the_convolution_example(tmp_path):
    layer = compiled_c(*blocks("conv.md", "c"), tmp_path).layer
    random = np.random.default_rng(0)
    x, w, bias = (random.integers(-2, 3, shape).astype("f2") for shape in ((2, 6, 5, 64), (128, 3, 3, 64), 128))
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    y = np.maximum(np.einsum("npqcrs,krsc->npqk", patches[:, ::2, ::2], w, dtype="f8") + bias, 0)
    with Handle() as handle:
        places = [handle.malloc(2 * array.size) for array in (x, w, bias, y)]
        for place, array in zip(places, (x, w, bias)):
            handle.upload(place, array)
        handle.check(layer(handle.pointer, None, 2, 6, 5, *map(c_void_p, places)))
        assert np.array_equal(handle.download(places[3], y.size, np.float16), y.ravel())


FRAGMENT = """
#include <dirk/attention.h>
#include <dirk/blas.h>
#include <dirk/norm.h>
#include <dirk/sparse.h>
#include <stdio.h>
#pragma GCC diagnostic ignored "-Wunused-variable"
static dirk_status worst;
static dirk_status keep(dirk_status status) { return worst = status ? status : worst; }
#define dirk_create(options, made) (*(made) = given, keep(DIRK_OK))
#define dirk_gemm(...) keep(dirk_gemm(__VA_ARGS__))
#define dirk_attention(...) keep(dirk_attention(__VA_ARGS__))
#define dirk_blas(...) keep(dirk_blas(__VA_ARGS__))
#define dirk_rms_norm(...) keep(dirk_rms_norm(__VA_ARGS__))
#define dirk_sparse_compress(...) keep(dirk_sparse_compress(__VA_ARGS__))
#define dirk_gemm_prepare(handle, args, range, ...) keep(dirk_gemm_prepare(handle, args, NULL, __VA_ARGS__))

int run(dirk_handle *given, void *a, void *b, void *d) {
    dirk_handle *handle = given, *dirk = given;
    int m = 16, n = 16, k = 32, tokens = 2, lda = 32, ldb = 32, ldd = 32;
    void *stream = NULL, *weights = a, *gram = d;
    dirk_gemm_args gemm = {sizeof gemm, 1, 0, m, n, k, {a, DIRK_F16}, {b, DIRK_F16}, .d = {d, DIRK_F16}}, args = gemm;
    { %s }
    dirk_gemm(handle, &args, stream);
    return keep(dirk_synchronize(handle, stream));
}
"""


@pytest.mark.parametrize(
    "page", ["../README.md", "c-api.md", "gemm.md", "blas.md", "sparse.md", "norm.md", "attention.md", "fp8.md"]
)
def test_the_fragments_of_c(page, tmp_path):
    """They share the test's handle, and prepare one size."""
    for number, fragment in enumerate(blocks(page, "c")):
        (tmp_path / str(number)).mkdir()
        run = compiled_c(FRAGMENT % re.sub("#include.*", "", fragment), tmp_path / str(number)).run
        with Handle() as handle:
            places = [handle.malloc(1 << 14) for _ in range(3)]
            for place in places:
                handle.upload(place, np.zeros(1 << 14, "u1"))
            handle.check(run(handle.pointer, *map(c_void_p, places)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", x).lower().replace(" ", "-") for x in re.findall(r"^#+ (.*)", prose(page), re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
