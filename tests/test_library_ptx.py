"""The library's kernels assemble with no spills and no serialised wgmma. DIRK_ALL_VARIANTS=1 tries every variant that
dirk_gemm can choose; otherwise enough are tried to have each pair of settings together."""

import itertools
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from tools import built, needs_ptxas


def pairwise_sample(variants):
    pairs = [set(itertools.combinations(variant.split(), 2)) for variant in variants]
    missing, chosen = set().union(*pairs), []
    while missing:
        chosen.append(max(range(len(pairs)), key=lambda i: len(pairs[i] & missing)))
        missing -= pairs[chosen[-1]]
    return chosen


@pytest.fixture(scope="module")
def variants():
    found = subprocess.check_output([built("gemm_variants")], text=True).splitlines()
    assert len(found) >= 576
    numbers = range(len(found)) if os.environ.get("DIRK_ALL_VARIANTS") else pairwise_sample(found)
    return {number: found[number] for number in numbers}


def faults_among(items, fault_of):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "\n".join(filter(None, pool.map(fault_of, items)))


@needs_ptxas
def test_ptxas(dirk, variants, tmp_path):
    def fault_of(number):
        module, *settings = variants[number].split()
        path = tmp_path / f"{number}.ptx"
        script = f"from {module} import specialise\nspecialise({', '.join(settings)})\n"
        assert dirk("compile", "-", "-o", path, "--device=sim", input=script).stderr == ""
        command = ["ptxas", "-arch=sm_90a", "-v", path, "-o", path.with_suffix(".cubin")]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        is_clean = set(re.findall(r"(\d+) bytes (?:stack frame|spill)", log)) == {"0"} and "C75" not in log
        return None if is_clean else f"{variants[number]}\n{log}"

    assert faults_among(variants, fault_of) == ""


@pytest.mark.gpu
def test_the_drivers_jit(variants):
    def fault_of(numbers):
        # A kernel from the driver's disk cache may come without the JIT's log.
        environment = {**os.environ, "CUDA_CACHE_DISABLE": "1"}
        log = subprocess.check_output([built("gemm_variants"), *map(str, numbers)], env=environment, text=True)
        local_bytes = re.findall(r"(\d+) local bytes", log)
        return None if len(local_bytes) >= len(numbers) and set(local_bytes) == {"0"} and "C75" not in log else log

    workers = min(os.cpu_count(), 8, len(variants))
    assert faults_among([list(variants)[i::workers] for i in range(workers)], fault_of) == ""
