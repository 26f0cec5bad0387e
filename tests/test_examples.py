"""The script in examples/, as the README uses it."""

from pathlib import Path

import numpy as np
import pytest

TRANSPOSE = Path(__file__).parent.parent / "examples/transpose.py"
MATRIX = np.random.default_rng(0).standard_normal((64, 96)).astype(np.float32)


def test_transpose(dirk, tmp_path):
    np.save(tmp_path / "a.npy", MATRIX)
    assert dirk("run", TRANSPOSE, "a.npy", "b.npy", cwd=tmp_path).stderr == ""
    assert np.array_equal(np.load(tmp_path / "b.npy"), MATRIX.T)


@pytest.mark.sim_only
def test_transpose_without_its_barrier(dirk, tmp_path):
    np.save(tmp_path / "a.npy", MATRIX)
    source = TRANSPOSE.read_text().replace("    cute.arch.sync_threads()\n", "")
    report = dirk("run", "-", "a.npy", "b.npy", input=source, cwd=tmp_path, status=1).stderr
    line = source[: source.index("tile[x, y]")].count("\n") + 1
    assert report.startswith(f"<stdin>:{line}:") and ("[uninitialized]" in report or "[race]" in report)
