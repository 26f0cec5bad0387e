"""Dao-AILab/quack, unedited, from the checkout that QUACK_DIR names. docs/quack.md says what runs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from environment import BUILD, DEVICE, ROOT

QUACK = os.environ.get("QUACK_DIR")
HERE = Path(__file__).parent
pytestmark = pytest.mark.skipif(not QUACK, reason="needs a checkout of quack in QUACK_DIR")

# quack's own tests that are not for Blackwell, several GPUs, JAX, or the insides of NVIDIA's compiler.
OWN_TESTS = """
    cross_entropy epi_ops epilogue_iface fast_math gemm_epilogue gemm_functional gemm_split_k gemm_symmetric
    gemm_transform gemm_w4 layernorm linear linear_cross_entropy linear_varlen_k linear_varlen_m mlp
    namedtuple_tvm_ffi rmsnorm rotary rounding softmax topk torch_library_op
"""
OWN_FILES = [
    *[f"test_{name}.py" for name in OWN_TESTS.split()],
    *["dsl/test_cute_tensor.py", "dsl/test_cute_tensor_indexing.py", "sync/test_barrier.py"],
    "transform/test_hadamard.py",
]

# docs/quack.md says why.
LEFT_OUT = """
    input_validation sub_byte_fake_tensor_alignment ignores_extern_library_state
    torch_compile_single_op torch_compile_reduce_sinks a_transform_torch_compile a_transform_dropout_torch_compile
"""


def run_pytest(device, folder, cache, *arguments):
    """In a process of its own, since quack patches the library and opens one device."""
    launcher = [ROOT / "tests/package/as_if_cuda.py"] if device.startswith("sim") else ["-m", "dirk"]
    paths = os.pathsep.join(map(str, [BUILD / "python", QUACK, HERE, ROOT / "tests/package"]))
    settings = {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1", "DIRK_DEVICE": device, "QUACK_CACHE_DIR": cache}
    settings["DIRK_SIM_SUPPRESSIONS"] = HERE / "suppressions.txt"
    command = [sys.executable, *launcher, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    environment = {**os.environ, **{name: str(value) for name, value in settings.items()}}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("driver", "device"),
    [
        ("rows", DEVICE),
        ("rows", "sim:a100"),
        ("gemm", DEVICE),
        ("epilogues", DEVICE),
        ("blackwell", "sim:b200"),
        ("blackwell", "sim:rtx5090"),
    ],
)
def test_drivers(driver, device, tmp_path):
    assembling = ["--assemble"] if shutil.which("ptxas") else []
    run_pytest(
        device, HERE, tmp_path, "-c", os.devnull, "--noconftest", "-p", "checks", *assembling, f"drive_{driver}.py"
    )


@pytest.mark.gpu
@pytest.mark.parametrize("file", OWN_FILES)
def test_a_sample_of_quacks_own_tests(file, tmp_path):
    chosen = " and ".join(f"not {name}" for name in LEFT_OUT.split())
    sample = "-p", "sample_cases", "--sample=1", "--sample-seed=0", "--sample-only=use_compile=False", "-k", chosen
    run_pytest(DEVICE, QUACK, tmp_path, *sample, f"tests/{file}")
