"""What all tests share. DIRK_DEVICE chooses where they run (default: sim), and DIRK_BUILD the build folder."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("DIRK_BUILD") or ROOT / "build").resolve()
DEVICE = os.environ["DIRK_DEVICE"] = os.environ.get("DIRK_DEVICE") or "sim"

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and DEVICE == "sim":
        pytest.skip("needs DIRK_DEVICE=gpu")
    if item.get_closest_marker("sim_only") and DEVICE != "sim":
        pytest.skip("needs the simulator")


@pytest.fixture(scope="session")
def dirk():
    """Runs the command, checks its exit status (unless status=None), and returns the CompletedProcess.

    env adds to the environment. Other keywords, such as input, cwd and text=False, go to subprocess.run.
    """

    def run(*words, status=0, env=None, **keywords):
        keywords = {"text": True, "timeout": 120, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords}
        command = [BUILD / "dirk", *map(str, words)]
        result = subprocess.run(command, env={**os.environ, **(env or {})}, check=False, **keywords)
        assert status in (None, result.returncode), f"exit status {result.returncode}\n{result.stderr}"
        return result

    return run


@pytest.fixture(scope="session")
def faulty_driver(tmp_path_factory):
    """The environment in which dirk finds a driver that crashes; see crash/faulty_driver.c."""
    folder = tmp_path_factory.mktemp("driver")
    sources = [ROOT / "tests/crash/faulty_driver.c", ROOT / "tests/crash/idle_driver.c"]
    includes = [f"-I{ROOT}/src", f"-I{ROOT}/include"]
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-pthread", *includes, *sources, "-o", folder / "libcuda.so.1"], check=True
    )
    return {"LD_LIBRARY_PATH": str(folder), "DIRK_DEVICE": "gpu", "DIRK_CUBLASLT": str(folder / "absent")}
