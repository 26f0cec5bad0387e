"""What all tests share."""

import os
import shutil
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
from environment import BUILD, DEVICE, ROOT
from hypothesis import HealthCheck, settings
from libdirk import Handle

sys.path.insert(0, str(BUILD / "python"))  # the package dirk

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


@pytest.fixture(scope="module")
def handle():
    with Handle() as opened:
        yield opened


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


@pytest.fixture(scope="session")
def comma_locale(tmp_path_factory):
    """A line of Python after which the C library writes one half as 0,5."""
    if not shutil.which("localedef"):
        pytest.skip("needs localedef")
    folder = tmp_path_factory.mktemp("locales")
    (folder / "ascii").write_text("CHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n")
    (folder / "numbers").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n')
    # Its status is 1, for the categories that are left out.
    subprocess.run(["localedef", "-c", "-f", "./ascii", "-i", "./numbers", "./comma"], cwd=folder, capture_output=True)
    return f"import locale, os; os.putenv('LOCPATH', '{folder}'); locale.setlocale(locale.LC_NUMERIC, 'comma')\n"


IMPORTS = """\
import dirk
from dirk import BFloat16, Boolean, Float8E4M3FN, Float8E5M2, Float16, Float32, Float64, TFloat32
from dirk import Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, cute, pipeline, utils
from dirk.cute import arch, nvgpu, runtime
from dirk.cute.nvgpu import cpasync, warp, warpgroup
from prelude import *
"""


@pytest.fixture
def run(dirk, tmp_path):
    """Runs a piece of the language, after IMPORTS.

    Each keyword becomes a global of the script: an array a tensor, of the type named in `types` if it is there.
    The result has the arrays as the script left them, and its `stdout` and `stderr`.
    """

    def run(source, types=(), status=0, warnings=0, flags=(), env=None, **given):
        shutil.copy(ROOT / "tests/data/prelude.py", tmp_path)
        arrays = [name for name, value in given.items() if isinstance(value, np.ndarray)]
        lines = [f"{name} = {value!r}" for name, value in given.items() if name not in arrays]
        for name in arrays:
            np.save(tmp_path / f"{name}.npy", given[name])
            lines.append(f"{name} = runtime.load('{name}.npy', {dict(types).get(name)})")
        lines += [textwrap.dedent(source), *[f"runtime.save('{name}.npy', {name})" for name in arrays]]
        (tmp_path / "script.py").write_text(IMPORTS + "\n".join(lines) + "\n")
        result = dirk("run", *flags, "script.py", cwd=tmp_path, status=status, env=env)
        assert status or result.stderr.count(": warning: ") == warnings, result.stderr
        saved = {name: np.load(tmp_path / f"{name}.npy") for name in arrays}
        return SimpleNamespace(stdout=result.stdout, stderr=result.stderr, **saved)

    return run
