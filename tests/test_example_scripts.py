"""The scripts in examples/, and those in the language's manual."""

import re

import numpy as np
import pytest
from conftest import ROOT
from numerics import assert_product


def test_vector_add(dirk):
    wanted = "".join(f"{n} {[float(i + i * i) for i in range(n - 3, n)]}\n" for n in (5, 1000))
    assert dirk("run", ROOT / "examples/vector_add.py").stdout == wanted


@pytest.mark.parametrize("order", "CF")
def test_hopper_gemm(dirk, tmp_path, order):
    a, b = [np.random.default_rng(rows).standard_normal((rows, 200)).astype("f2") for rows in (100, 72)]
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b.copy(order))
    assert dirk("run", ROOT / "examples/hopper_gemm.py", "a.npy", "b.npy", "d.npy", cwd=tmp_path).stderr == ""
    assert_product(np.load(tmp_path / "d.npy"), "f32", a, b.T)


def test_the_manual_prints_what_it_says(dirk):
    source = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/language.md").read_text(), re.S))
    promised = re.findall(r"# prints (.*)", source)
    assert promised and dirk("run", "-", input=source).stdout.splitlines() == promised
