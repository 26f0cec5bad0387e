"""Dirk's fused SwiGLU beside cuBLASLt followed by PyTorch's SiLU and product. Needs a GPU, PyTorch and the package."""

import statistics
import sys
from collections.abc import Callable
from functools import partial

import dirk
import torch

M, N, K = 4096, 28672, 4096  # Llama-3-8B's gate and up projections; the matrices are far larger than the L2 cache
LAUNCHES, ROUNDS = 16, 7


def separate(library: str, x: torch.Tensor, weights: torch.Tensor, d: torch.Tensor) -> None:
    torch.backends.cuda.preferred_blas_library(library)
    gate, up = (x @ weights.T).chunk(2, dim=1)
    torch.mul(torch.nn.functional.silu(gate), up, out=d)


def capture(launch: Callable[[], object]) -> torch.cuda.CUDAGraph:
    launch()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(LAUNCHES):
            launch()
    return graph


def race(graphs: dict[str, torch.cuda.CUDAGraph]) -> dict[str, float]:
    """The median microseconds of one launch. Each round has another side go first, and the first round warms up."""
    names = list(graphs)
    spans = {name: [] for name in names}
    for turn in range(ROUNDS + 1):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            start.record()
            graphs[name].replay()
            end.record()
            spans[name].append((start, end))
    torch.cuda.synchronize()
    return {name: statistics.median(a.elapsed_time(b) for a, b in spans[name][1:]) * 1e3 / LAUNCHES for name in names}


def verify(name: str, graph: torch.cuda.CUDAGraph, d: torch.Tensor, exact: torch.Tensor, roundings: float) -> None:
    d.fill_(torch.nan)
    graph.replay()
    wrong = ~((d - exact).abs() <= roundings * 2**-8 * exact.abs() + 2e-4)
    if wrong.any():
        sys.exit(f"{name}: {int(wrong.sum())} elements are wrong, the first at {wrong.nonzero()[0].tolist()}")


def main() -> None:
    torch.manual_seed(0)
    x = torch.randn(M, K, device="cuda").bfloat16()
    weights = (torch.randn(N, K, device="cuda") / K**0.5).bfloat16()
    d = x.new_empty(M, N // 2)
    gate, up = (x.double() @ weights.double().T).chunk(2, dim=1)
    exact = torch.nn.functional.silu(gate) * up
    graphs = {library: capture(partial(separate, library, x, weights, d)) for library in ("cublaslt", "cublas")}
    graphs["dirk"] = capture(partial(dirk.gemm, x, weights.T, activation="swiglu", out=d))
    times = race(graphs)
    for name, graph in graphs.items():
        # The peer rounds four times, and SiLU magnifies a negative gate's error by up to its size.
        verify(name, graph, d, exact, 1 if name == "dirk" else 10)
    own, peer = times["dirk"], min(times["cublaslt"], times["cublas"])
    print(f"SwiGLU, bf16, {M} x {N} x {K}, on {torch.cuda.get_device_name()}: passed")
    print(f"Dirk {own:.1f} us; cuBLASLt, SiLU and product {peer:.1f} us; ratio {peer / own:.3f}")


if __name__ == "__main__":
    main()
