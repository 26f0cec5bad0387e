"""The stand-ins for cuBLAS and cuBLASLt. On a GPU, 5,000 drawn calls also go to NVIDIA's own libraries."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from environment import BUILD, DEVICE, ROOT

HERE = Path(__file__).parent
TOOLKIT = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parent.parent
REAL = next(TOOLKIT.glob("lib*/libcublas.so.13"), None)
needs_real = pytest.mark.skipif(not REAL, reason="needs cuBLAS 13, in the toolkit of nvcc")
SIMULATED_DRAWS = {
    "gemm": 24,
    "gemv": 12,
    "update": 16,
    "structured": 12,
    "solve": 10,
    "elementwise": 12,
    "light_matmul": 24,
    "grouped": 4,
}
GPU_DRAWS = {family: count * 5000 // sum(SIMULATED_DRAWS.values()) + 1 for family, count in SIMULATED_DRAWS.items()}


def run(script, *words, device=DEVICE, **variables):
    """With no device, the script runs without `dirk exec`."""
    command = [BUILD / "dirk", "exec", f"--device={device}", "--"] if device else []
    environment = {**os.environ, "PYTHONPATH": str(HERE.parent), "DIRK_CUBLAS": "none", **variables}
    result = subprocess.run(
        [*command, sys.executable, HERE / script, *map(str, words)],
        env=environment,
        capture_output=True,
        text=True,
        timeout=3600,
        check=False,
    )
    assert result.returncode == 0, result.stdout[-200:] + result.stderr
    return result


def statuses_in(result):
    """NVIDIA's library prints a line of its own for a bad argument."""
    return [line.split()[-1] for line in result.stdout.splitlines() if "illegal value" not in line]


@pytest.mark.parametrize("family", SIMULATED_DRAWS)
def test_drawn_calls_give_numpys_results(family):
    count = (SIMULATED_DRAWS if DEVICE == "sim" else GPU_DRAWS)[family]
    statuses = statuses_in(run("cublas_draws.py", family, 0, count))
    assert len(statuses) == count and set(statuses) <= {"0", "7"}


@pytest.mark.gpu
@needs_real
@pytest.mark.parametrize("family", GPU_DRAWS)
def test_nvidias_library_passes_the_same_draws(family):
    """The script holds both to one status and one result. NVIDIA's asks more of alignment, so it lacks a few calls,
    and its kernels fault on fewer still."""
    statuses = statuses_in(
        run("cublas_draws.py", family, 0, GPU_DRAWS[family], device=None, LD_LIBRARY_PATH=str(REAL.parent))
    )
    assert statuses.count("0") > len(statuses) // 3 and statuses.count("fault") <= len(statuses) // 100


@pytest.mark.parametrize(
    "cases",
    [
        "copies unchecked_mistakes precision unread_matrices graph",
        "fp8",
        "vectors_of_factors orders planes_and_pointers",
    ],
)
def test_cases(cases):
    run("cublas_cases.py", *cases.split())


BESIDE = {
    "torch": """
import torch
a, b = torch.randn(2, 512, 512, device="cuda")
triangles = a.view(256, 32, 32).tril() / 32 + torch.eye(32, device="cuda")
calls = [
    (lambda a, b: a @ b.T, a.half(), b.half()),
    (lambda a, b: torch.addmm(b[0], a, b), a.half(), b.half()),
    (torch.mm, a.double(), b.double()),
    (lambda a, b: torch.linalg.solve_triangular(a, b, upper=False), triangles, b.view(256, 32, 32)),
    (torch.linalg.solve, a.double(), b.double()),
]
for function, x, y in calls:
    wanted = function(x.double().cpu(), y.double().cpu())
    assert (function(x, y).cpu() - wanted).norm() < 1e-3 * wanted.norm()
""",
    "cupy": """
import cupy, numpy
a, b = numpy.random.default_rng(0).standard_normal((2, 512, 512), "f4")
assert numpy.allclose((cupy.array(a) @ cupy.array(b).T).get(), a @ b.T, atol=1e-3)
assert numpy.allclose((cupy.array(a, "f8") @ cupy.array(b, "f8")).get(), a.astype("f8") @ b)
""",
}


@pytest.mark.gpu
@pytest.mark.parametrize("framework", BESIDE)
def test_a_framework_runs_beside_its_own_cublas(framework, tmp_path):
    pytest.importorskip(framework)
    (tmp_path / "program.py").write_text(BESIDE[framework])
    log = run(tmp_path / "program.py", DIRK_CUBLAS="search", DIRK_CUBLAS_LOG="1").stderr
    assert re.search(r": [1-9]\d* taken", log) and re.search(r" [1-9]\d* passed on", log) and "warning" not in log, log


@pytest.mark.parametrize("major", ["12", "13"])
def test_settings_and_what_is_not_covered(major):
    lines = run("cublas_cases.py", "settings", CUDA_MAJOR=major, DIRK_CUBLAS_LOG="1").stderr.splitlines()
    assert len([line for line in lines if "cublasSdot_v2 is not supported" in line]) == 1
    assert "dirk: cublasSdot_v2: 0 taken, 0 passed on, 3 refused" in lines


@pytest.mark.sim_only
def test_the_loaders_variables_alone_will_do():
    run("cublas_cases.py", "precision", device=None, LD_LIBRARY_PATH=f"{BUILD}/cublas:{BUILD}/standins", DIRK_CUBLAS="")


def test_on_a_gpu_only_cublas_is_replaced(dirk):
    preloaded = dirk("exec", "--device=gpu", "--", "sh", "-c", "echo $LD_PRELOAD; exit 4", status=4).stdout
    assert "libcublas.so.13" in preloaded and "libcuda" not in preloaded
    assert "CUDA_VISIBLE_DEVICES=1" in dirk("exec", "--device=1", "--", "true", status=2).stderr


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mock")
    for name, flags in (("libcublasLt.so.13", ["-DLIGHT"]), ("libcublas.so.13", ["-l:libcublasLt.so.13"])):
        (folder / "names").write_text(f"{name} {{ global: cublas*; }};")
        linking = f"-Wl,-Bsymbolic,-z,now,-soname,{name},--version-script=names"
        subprocess.run(
            ["cc", "-shared", "-fPIC", HERE / "mock_cublas.c", linking, "-L.", *flags, "-o", name],
            cwd=folder,
            check=True,
        )
    return str(folder)


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("device", "forces", "taken"),
    [("sim", "0", ["f16 64", "bias"]), ("sim:a100", "0", []), ("sim:a100", "1", ["f16 64", "f16 8", "f64 64", "bias"])],
)
def test_beside_another_cublas(mock, device, forces, taken):
    where = {"DIRK_CUBLAS": mock} if forces == "1" else {"DIRK_CUBLAS": "search", "LD_LIBRARY_PATH": mock}
    result = run(
        "cublas_cases.py", "beside_the_mock", device=device, DIRK_CUBLAS_FORCE=forces, DIRK_CUBLAS_LOG="1", **where
    )
    lines = result.stdout.splitlines()
    assert [line.removesuffix(" taken") for line in lines if line.endswith("taken")] == taken
    assert "bad 99" in lines and lines[-2:] == ["14 7.0", "1.5 3.0"]
    count = len(set(taken) - {"bias"})
    assert f"dirk: cublasGemmEx: {count} taken, {4 - count} passed on, 0 refused" in result.stderr
    assert "dirk: cublasSasum: 0 taken, 1 passed on" in result.stderr and "warning" not in result.stderr


@pytest.mark.sim_only
def test_a_folder_without_cublas_is_named(tmp_path):
    assert f"DIRK_CUBLAS is '{tmp_path}'" in run("cublas_cases.py", "copies", DIRK_CUBLAS=str(tmp_path)).stderr


@needs_real
def test_descriptors_answer_as_nvidias_do():
    """These functions of the real libraries need no GPU."""
    alone, beside = (
        run("cublas_cases.py", "descriptors", DIRK_CUBLAS=where).stdout for where in ("none", str(REAL.parent))
    )
    undocumented = "MatmulDesc 16 "
    assert alone.splitlines() == [line for line in beside.splitlines() if not line.startswith(undocumented)]


@needs_real
@pytest.mark.sim_only
def test_a_matmul_with_nvidias_descriptors_is_taken():
    run("cublas_cases.py", "with_a_handle_that_is_never_read", DIRK_CUBLAS=str(REAL.parent))


def exported_by(library):
    return set(re.findall(r" T (\S+)", subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)))


@needs_real
@pytest.mark.parametrize("name", ["libcublas.so.13", "libcublasLt.so.13"])
def test_every_documented_name_is_exported_with_its_version(name):
    declared = set(re.findall(r"\bcublas\w+", "".join(path.read_text() for path in TOOLKIT.glob("include/cublas*.h"))))
    own, real = exported_by(BUILD / "cublas" / name), exported_by(REAL.parent / name)
    assert {symbol for symbol in real if symbol.split("@")[0] in declared} <= own


@needs_real
def test_constants_are_the_toolkits():
    text = "".join((ROOT / "src/standins" / name).read_text() for name in ("blas/abi.h", "cublaslt/descriptors.h"))
    toolkit = (TOOLKIT / "include/cublasLt.h").read_text()
    checks = []
    for name, value in re.findall(r"\b([A-Z][A-Z0-9_]+) = (-?\d+)", text):
        prefix = "CUDA_" if name[1] == "_" else "CUBLASLT_" if f"CUBLASLT_{name} " in toolkit else "CUBLAS_"
        checks.append(f'_Static_assert({prefix}{name} == {value}, "{name}");')
    source = "#include <cublasLt.h>\n" + "\n".join(checks)
    assert len(checks) > 80
    subprocess.run(["cc", "-fsyntax-only", f"-I{TOOLKIT}/include", "-xc", "-"], input=source, text=True, check=True)
