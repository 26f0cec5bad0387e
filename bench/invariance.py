"""What batch_invariant costs on layers of Llama 3 8B, Qwen3 and DeepSeek-V3. Needs a GPU, PyTorch and the package."""

import itertools
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dirk
import torch
from experts import race

ROWS = (1, 16, 64, 256, 1024)
LAYERS = ((6144, 4096), (4096, 4096), (14336, 4096), (4096, 14336), (2048, 4096), (2112, 7168))  # n and k
POOL_ELEMENTS = 1 << 27  # a graph's launches go through these weights, so that L2 does not keep them


def main() -> None:
    pool = torch.randn(POOL_ELEMENTS, device="cuda", dtype=torch.bfloat16)
    cases = {}
    for (n, k), m in itertools.product(LAYERS, ROWS):
        weights = pool[: len(pool) // (n * k) * n * k].view(-1, n, k)
        a, d = torch.randn(m, k, device="cuda", dtype=pool.dtype), pool.new_empty(m, n)
        cases[m, n, k] = [
            [partial(dirk.gemm, a, w.T, out=d, batch_invariant=mode) for w in weights] for mode in (False, True)
        ]
    firsts = [launches[0] for sides in cases.values() for launches in sides]
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda call: dirk.prepare(call.func, *call.args, **call.keywords), firsts))
    ratios = []
    for (m, n, k), sides in cases.items():
        (usual, invariant), _ = race(sides)
        ratios.append(invariant / usual)
        print(f"{m:5}{n:6}{k:6}{usual:8.1f} us; invariant{invariant:8.1f} us{ratios[-1]:7.3f}", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"{torch.cuda.get_device_name()}: geometric mean {mean:.3f}, most {max(ratios):.3f}")


if __name__ == "__main__":
    with torch.cuda.stream(torch.cuda.Stream()):
        main()
