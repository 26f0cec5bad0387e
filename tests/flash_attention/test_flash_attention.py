"""FlashAttention-4, unedited. FLASH_ATTN_DIR names a checkout of it, and QUACK_DIR one of quack, which it imports.

It needs einops and apache-tvm-ffi. It picks its kernels once, so each kind has a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from environment import BUILD, DEVICE, ROOT

FLASH_ATTENTION = Path(os.environ.get("FLASH_ATTN_DIR", "/nonexistent")).resolve()
QUACK = Path(os.environ.get("QUACK_DIR", "/nonexistent")).resolve()
pytestmark = pytest.mark.skipif(
    not (FLASH_ATTENTION / "flash_attn/cute").is_dir() or not (QUACK / "quack").is_dir(),
    reason="needs FLASH_ATTN_DIR and QUACK_DIR",
)

# The sample of FlashAttention's own tests: this many cases of each function, drawn with this seed.
SAMPLE, SEED = 1, 0
# These test NVIDIA's implementation: a private attribute, and an error where Dirk makes a choice.
LEFT_OUT = "not test_metadata_groups_layouts_exactly_like_cute and not test_ambiguous_leading_dimension_is_rejected"


@pytest.fixture
def run_pytest(tmp_path):
    """The package above flash_attn/cute imports FlashAttention-2's extension, so it is left out, as in the wheel."""
    (tmp_path / "flash_attn").mkdir()
    (tmp_path / "flash_attn/cute").symlink_to(FLASH_ATTENTION / "flash_attn/cute")
    path = os.pathsep.join(map(str, [BUILD / "python", tmp_path, QUACK, ROOT / "tests/package"]))

    def run(*words, **variables):
        start = [ROOT / "tests/package/as_if_cuda.py"] if DEVICE == "sim" else ["-m", "dirk"]
        command = [sys.executable, *start, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", *words]
        env = {**os.environ, "PYTHONPATH": path, **variables}
        assert subprocess.run(command, cwd=tmp_path, env=env, check=False).returncode == 0

    return run


@pytest.mark.parametrize(
    ("card", "kernels"),
    [("sim", 90), ("sim:a100", 80), pytest.param("sim:a100", 120, marks=pytest.mark.sim_only), ("sim:b200", 100)],
    ids=["sm90", "sm80 forward", "sm80 backward", "sm100 forward"],
)
def test_each_feature(run_pytest, card, kernels):
    if DEVICE != "sim":
        import torch

        if torch.cuda.get_device_capability()[0] != kernels // 10:
            pytest.skip("this GPU has other kernels")
    driver, device = Path(__file__).with_name("drive_attention.py"), card if DEVICE == "sim" else DEVICE
    run_pytest("--noconftest", driver, DIRK_DEVICE=device, FLASH_ATTENTION_ARCH=str(kernels))


@pytest.mark.gpu
@pytest.mark.parametrize("file", sorted(FLASH_ATTENTION.glob("tests/cute/test_*.py")), ids=lambda path: path.stem)
def test_a_sample_of_its_own_tests(run_pytest, file):
    run_pytest("-p", "sample_cases", f"--sample={SAMPLE}", f"--sample-seed={SEED}", "-k", LEFT_OUT, file)
