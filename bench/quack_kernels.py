"""quack, compiled by Dirk: its GEMM beside cuBLAS, and its softmax and RMSNorm beside a copy. Needs a Hopper GPU.

    python3 -m dirk bench/quack_kernels.py

with quack on the path, as docs/quack.md describes."""

import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from quack.gemm import gemm
from quack.rmsnorm import rmsnorm
from quack.softmax import softmax
from swiglu import capture, race

PRODUCTS = [(4096, 4096, 4096), (8192, 8192, 8192), (4096, 14336, 4096), (4096, 4096, 14336)]
ROWS = [(131072, 1024), (32768, 4096), (8192, 16384), (2048, 65536)]  # each is far larger than the L2 cache

Call = Callable[[], torch.Tensor]
Work = Iterator[tuple[tuple[int, ...], Call, Call, torch.Tensor]]  # the sizes, quack, its peer and the exact result


def gaussian(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def multiply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """With tiles of 128 x 256 and clusters of 2 x 1, since quack's tuner would compile dozens of kernels."""
    d = a.new_empty(len(a), b.shape[1])
    gemm(a[None], b.T[None], d[None], None, None, 128, 256, 2, 1)
    return d


def products() -> Work:
    for m, n, k in PRODUCTS:
        a, b = gaussian(m, k), gaussian(n, k).T
        yield (m, n, k), partial(multiply, a, b), partial(torch.mm, a, b), a.double() @ b.double()


def softmaxes() -> Work:
    for shape in ROWS:
        x = gaussian(*shape)
        yield shape, partial(softmax, x), x.clone, x.double().softmax(-1)


def norms() -> Work:
    for shape in ROWS:
        x, weight = gaussian(*shape), gaussian(shape[1])
        yield shape, partial(rmsnorm, x, weight), x.clone, F.rms_norm(x.double(), shape[1:], weight.double(), 1e-6)


def main() -> None:
    torch.manual_seed(0)
    print(f"bf16 on {torch.cuda.get_device_name()}: the microseconds of quack and of its peer, and their ratio")
    for kind in (products, softmaxes, norms):
        ratios = []
        for sizes, own, peer, exact in kind():
            error = (own() - exact).norm() / exact.norm()
            if not error < 2**-8:
                sys.exit(f"{kind.__name__} {sizes}: the relative error is {error:.2g}")
            times = race({"own": capture(own), "peer": capture(peer)})
            ratios.append(times["peer"] / times["own"])
            print(kind.__name__, *sizes, f"{times['own']:.1f}", f"{times['peer']:.1f}", f"{ratios[-1]:.3f}", sep="\t")
        print(f"{kind.__name__}: geometric mean {statistics.geometric_mean(ratios):.3f}, least {min(ratios):.3f}")


if __name__ == "__main__":
    main()
