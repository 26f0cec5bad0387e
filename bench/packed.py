"""The products with packed weights of packed.tsv, with bf16 activations. Needs a GPU, PyTorch and the package.

    packed.py dense     dirk.gemm beside PyTorch's product with dense bf16 weights
    packed.py humming   dirk.gemm beside the package humming-kernels, for GPTQ up to 256 rows
    packed.py experts   dirk.grouped_gemm with MXFP4 weights beside PyTorch's grouped_mm in bf16, on experts.tsv

Further words select the problems that have all of them, as in `dense llama3-8b 16`. The word `unseen` takes
them from unseen/packed.tsv, on which nothing was tuned."""

import functools
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import dirk
import experts
import torch
from experts import Launch, race
from torch import Tensor

GROUP = 128
ROTATED_BYTES = 200 << 20  # a graph's launches go through this many bytes of weights, so that L2 does not keep them
GRAPH_MULTIPLICATIONS = 1e12  # a long product is repeated until it has done these
FEWEST_SHORT_LAUNCHES = 16
SPACED_BELOW = 100  # microseconds
LARGE = 50e6  # weights
# The weights and the bytes of a block, where its f16 scales are, and a size for them.
GGUF = {
    "q4_0": (32, 18, 0, 2e-3),
    "q8_0": (32, 34, 0, 1e-4),
    "q4_k": (256, 144, 0, 5e-5),
    "q6_k": (256, 210, 208, 1e-5),
}


class Problem(NamedTuple):
    set: str
    weights: str
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.set:10}{self.weights:6}{self.m:6}{self.n:6}{self.k:6}"

    def launches(self, operands: Sequence[Any]) -> list[Any]:
        """The weights of each launch in a graph."""
        count = min(int(GRAPH_MULTIPLICATIONS / (self.m * self.n * self.k)), max(len(operands), FEWEST_SHORT_LAUNCHES))
        return [operands[i % len(operands)] for i in range(max(count, 2))]


def read_problems(words: Sequence[str]) -> list[Problem]:
    return [Problem(row[0], row[2], *map(int, row[3:])) for row in experts.read_rows("packed.tsv", words, range(4))]


def random_bytes(*shape: int, low: int = 0, high: int = 256) -> Tensor:
    return torch.randint(low, high, shape, dtype=torch.uint8, device="cuda")


def checkpoint(format: str, *shape: int) -> list[Tensor]:
    """Random tensors for weights of (n, k), or of (experts, n, k)."""
    *stack, n, k = shape
    if format in GGUF:
        weights, size, at, scale = GGUF[format]
        data = random_bytes(*stack, n, k // weights, size)
        data.view(torch.float16)[..., at // 2 : at // 2 + 1 + (format == "q4_k")].uniform_(scale, 2 * scale)
        return [data.flatten(-2)]
    if format == "fp8":
        scales = torch.empty(*stack, n // GROUP, k // GROUP, device="cuda").uniform_(1e-2, 2e-2)
        return [torch.randn(shape, device="cuda", dtype=torch.bfloat16).to(torch.float8_e4m3fn), scales]
    if format.endswith("fp4"):
        group, low = (32, 118) if format == "mxfp4" else (16, 1)
        return [random_bytes(*stack, n, k // 2), random_bytes(*stack, n, k // group, low=low, high=low + 4)]
    data = random_bytes(*stack, k, n // 2) if format == "awq" else random_bytes(*stack, k // 8, n * 4)
    scales = torch.empty(*stack, k // GROUP, n, device="cuda", dtype=torch.float16).uniform_(2e-3, 4e-3)
    return [data.view(torch.int32), scales, random_bytes(*stack, k // GROUP, n // 2).view(torch.int32)]


@functools.cache
def packed_copies(format: str, n: int, k: int) -> tuple[list[Tensor], list[dirk.Packed]]:
    tensors = checkpoint(format, n, k)
    first = dirk.pack(format, *tensors)
    return tensors, [first, *(dirk.pack(format, *tensors) for _ in range(ROTATED_BYTES // first.nbytes))]


def verify(problem: Problem, x: Tensor, d: Tensor) -> None:
    """Checks GPTQ's result in some columns, with the last, against f32. The tests check the other formats."""
    if problem.weights != "gptq":
        return
    data, scales, zeros = packed_copies(problem.weights, problem.n, problem.k)[0]
    columns = torch.arange((problem.n - 1) % 31, problem.n, 31, device="cuda")
    codes = data[:, None, columns] >> torch.arange(0, 32, 4, device="cuda")[:, None] & 15
    zero = (zeros[:, columns // 8] >> columns % 8 * 4 & 15) + 1
    weights = (codes.view(len(scales), GROUP, -1) - zero[:, None]) * scales[:, None, columns].float()
    exact = x.float() @ weights.flatten(0, 1)
    if not (d[:, columns] - exact).norm() <= 2**-7 * exact.norm():
        sys.exit(f"the result of {problem} is wrong")


def dense_sides(problem: Problem, x: Tensor) -> list[list[Launch]]:
    """The first choices of cuBLAS and of cuBLASLt."""

    def multiply(library: str, w: Tensor) -> Tensor:
        torch.backends.cuda.preferred_blas_library(library)
        return x @ w.T

    size = problem.n * problem.k
    copies = ROTATED_BYTES // (2 * size) + 1
    weights = experts.noise("weights", 1 << 29, 0.02)[: copies * size].view(copies, problem.n, problem.k)
    return [[partial(multiply, library, w) for w in problem.launches(weights)] for library in ("cublas", "cublaslt")]


@functools.cache
def humming_layers(n: int, k: int) -> list[Any]:
    from humming.layer import HummingLayer

    config = {"dtype": "uint4", "group_size": GROUP, "has_zero_point": True}
    layers = []
    with torch.device("cuda"):
        for _ in range(ROTATED_BYTES // (n * k // 2) + 1):
            layers.append(HummingLayer(shape_n=n, shape_k=k, weight_config=dict(config), torch_dtype=torch.bfloat16))
            for tensor in layers[-1].parameters():
                tensor.uniform_(2e-3, 4e-3) if tensor.is_floating_point() else tensor.view(torch.uint8).random_()
    for layer in layers:
        layer.transform()
    return layers


def humming_sides(problem: Problem, x: Tensor) -> list[list[Launch]]:
    """It gets the configuration that it would choose for this m, which saves compiling those for all others."""
    from humming.tune import get_heuristics_config

    layers = humming_layers(problem.n, problem.k)
    config = get_heuristics_config(layers[0].humming_config, shape_m=problem.m)
    return [[partial(layer, x, tuning_config=config) for layer in problem.launches(layers)]]


def kind_of(problem: Problem) -> str:
    if problem.set == "formats":
        return "other formats, " + ("m <= 16" if problem.m <= 16 else "m >= 1024")
    if problem.m <= 16:
        return "m <= 16, " + ("large" if problem.n * problem.k >= LARGE else "small")
    return "m >= 1024" if problem.m >= 1024 else "m of 64 and 256"


def spaced_ratio(sides: list[list[Launch]], spacer: Tensor) -> float:
    """With a small ordinary kernel after each launch, so that none overlaps the next."""

    def then_spacer(launch: Launch) -> None:
        launch()
        spacer.mul_(1)

    spacer.mul_(1)
    (own_time, *peer_times), _ = race([[partial(then_spacer, launch) for launch in side] for side in sides])
    return min(peer_times) / own_time


def compare(
    problems: list[Problem], peer_sides: Callable[[Problem, Tensor], list[list[Launch]]]
) -> dict[str, list[float]]:
    rows = experts.noise("rows", max(problem.m * problem.k for problem in problems))
    inputs = [rows[: problem.m * problem.k].view(problem.m, problem.k) for problem in problems]
    with ThreadPoolExecutor(16) as threads:  # which compile
        list(
            threads.map(lambda format: dirk.pack(format, *checkpoint(format, 256, 256)), {x.weights for x in problems})
        )
        weights = [packed_copies(problem.weights, problem.n, problem.k)[1] for problem in problems]
        peers = list(map(peer_sides, problems, inputs))
        torch.cuda.synchronize()
        compiling = [threads.submit(dirk.prepare, dirk.gemm, x, own[0]) for x, own in zip(inputs, weights)]
        compiling += [threads.submit(side[0]) for sides in peers for side in sides if peer_sides is humming_sides]
        for each in compiling:
            each.result()
    torch.cuda.synchronize()
    ratios = defaultdict(list)
    for problem, x, own, sides in zip(problems, inputs, weights, peers):
        for side in sides:
            side[0]()
        all_sides = [[partial(dirk.gemm, x, w) for w in problem.launches(own)], *sides]
        (own_time, *peer_times), (d, *_) = race(all_sides)
        verify(problem, x, d)
        ratio = min(peer_times) / own_time
        spaced = spaced_ratio(all_sides, rows[:128]) if min(own_time, *peer_times) < SPACED_BELOW else ratio
        kind = kind_of(problem) if peer_sides is dense_sides else "m of 1 to 256"
        ratios[kind].append(ratio)
        ratios[f"{kind}, spaced"].append(spaced)
        rates = f"{own[0].nbytes / own_time / 1e6:5.2f} TB/s{2e-6 * problem.m * problem.n * problem.k / own_time:5.0f}"
        peer = f"peer{min(peer_times):9.1f} us{ratio:7.3f}, spaced{spaced:7.3f}"
        print(f"{problem}{own_time:9.1f} us{rates} TFLOP/s; {peer}", flush=True)
    return ratios


def compare_experts(words: Sequence[str]) -> dict[str, list[float]]:
    """The gate and up projections. Dirk's side also applies SwiGLU."""
    pack = functools.cache(lambda *shape: dirk.pack("mxfp4", *checkpoint("mxfp4", *shape)))
    ratios = defaultdict(list)
    for problem in experts.read_problems(words):
        dense = problem.weights()[0]
        x = experts.noise("rows", problem.tokens * problem.top_k * problem.hidden).view(-1, problem.hidden)
        routes = problem.draw_ends()
        own = [partial(dirk.grouped_gemm, x, pack(*dense.shape), ends, activation="swiglu") for ends in routes]
        peer = [partial(torch.nn.functional.grouped_mm, x, dense.mT, offs=ends) for ends in routes]
        own[0](), peer[0]()
        (own_time, peer_time), _ = race([own, peer])
        ratios["up to 256 tokens" if problem.tokens <= 256 else "more tokens"].append(peer_time / own_time)
        print(f"{problem}{own_time:9.1f} us; peer{peer_time:9.1f} us{peer_time / own_time:7.3f}", flush=True)
    return ratios


def main(task: str, *words: str) -> None:
    problems = read_problems(words)
    tasks = {
        "dense": lambda: compare(problems, dense_sides),
        "humming": lambda: compare([x for x in problems if x.weights == "gptq" and x.m <= 256], humming_sides),
        "experts": lambda: compare_experts(words),
    }
    with torch.cuda.stream(torch.cuda.Stream()):
        ratios = tasks[task]()
    for kind, own in ratios.items():
        summary = f"{len(own)} problems, geometric mean {statistics.geometric_mean(own):.3f}, least {min(own):.3f}"
        print(f"{task}, {kind}, on {torch.cuda.get_device_name()}: {summary}")


if __name__ == "__main__":
    main(*sys.argv[1:])
