"""The block-scaled FP8 products of fp8.tsv. Needs a GPU, PyTorch and the package.

    fp8.py dense      dirk.gemm beside PyTorch's blockwise scaled_mm
    fp8.py deepgemm   dirk.gemm and dirk.grouped_gemm beside the package deep_gemm
    fp8.py gradient   the groups' weights' gradient beside PyTorch's grouped_mm in bf16
    fp8.py quantize   dirk.quantize beside a copy of as many bytes

Further words select the problems that have all of them, as in `dense deepseek 4096`. The word `unseen` takes
them from unseen/fp8.tsv, on which nothing was tuned."""

import functools
import statistics
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import dirk
import torch
from experts import Launch, race, read_rows, verify_product
from torch import Tensor
from torch.nn import functional

BLOCK = 128
POOL_BYTES = 1 << 30
ROTATED_BYTES = 200 << 20  # a graph's launches go through this many bytes of weights, so that L2 does not keep them
GRAPH_MULTIPLICATIONS = 2e12  # a long product is repeated until it has done these
MOST_LAUNCHES = 24


@functools.cache
def noise(purpose: str) -> Tensor:
    """Gaussian numbers, as large as quantising leaves them."""
    return (
        torch.randn(1 << 24, device="cuda").mul(128).clamp(-448, 448).to(torch.float8_e4m3fn).repeat(POOL_BYTES >> 24)
    )


def scales(*shape: int) -> Tensor:
    return torch.empty(shape, device="cuda").uniform_(0.5 / BLOCK, 1.5 / BLOCK)


def blocks(extent: int) -> int:
    return -(-extent // BLOCK)


class Problem(NamedTuple):
    model: str
    groups: int
    m: int  # of all the groups together
    n: int
    k: int
    routing: str

    def __str__(self) -> str:
        return f"{self.model:9}{self.groups:4}{self.m:6}{self.n:6}{self.k:6} {self.routing:7}"

    def activations(self, m: int) -> tuple[Tensor, Tensor]:
        """The scales are column-major, with columns of whole vectors, as both peers need them."""
        return noise("a")[: m * self.k].view(m, self.k), scales(blocks(self.k), -(-m // 4) * 4).T[:m]

    def weights(self) -> tuple[list[Tensor], Tensor]:
        """The weights of each launch in a graph, as (groups, n, k), and the scales that they all have."""
        size = self.groups * self.n * self.k
        copies = min(-(-ROTATED_BYTES // size), POOL_BYTES // size)
        launches = max(copies, int(GRAPH_MULTIPLICATIONS / (self.m * self.n * self.k)), 2)
        launches = min(launches, MOST_LAUNCHES, max(copies, 8 * POOL_BYTES // size))
        all_copies = noise("b")[: copies * size].view(copies, self.groups, self.n, self.k)
        return [all_copies[i % copies] for i in range(launches)], scales(self.groups, blocks(self.n), blocks(self.k))

    def group_sizes(self) -> Tensor:
        """With skewed routing, the group of rank r is chosen in proportion to 1 / r."""
        generator = torch.Generator().manual_seed(self.m)
        odds = (1 + torch.randperm(self.groups, generator=generator)) ** (-1.0 if self.routing == "skewed" else 0.0)
        return torch.multinomial(odds, self.m, True, generator=generator).bincount(minlength=self.groups)


def read_problems(words: Sequence[str]) -> list[Problem]:
    return [Problem(row[0], *map(int, row[1:-1]), row[-1]) for row in read_rows("fp8.tsv", words, (0, 2, -1))]


def verify(d: Tensor, a: Tensor, a_scale: Tensor, w: Tensor, w_scale: Tensor) -> None:
    """Checks some rows and columns, with the last of each, against f32."""
    rows, columns = slice((len(a) - 1) % 61, None, 61), slice((len(w) - 1) % 31, None, 31)
    left = a[rows].float() * a_scale[rows].repeat_interleave(BLOCK, 1)
    right = w[columns].float() * w_scale.repeat_interleave(BLOCK, 0)[: len(w)][columns].repeat_interleave(BLOCK, 1)
    exact = left @ right.T
    if not (d[rows, columns] - exact).norm() <= 2**-8 * exact.norm():
        sys.exit("the result is wrong")


class Case:
    """A problem's tensors, and Dirk's launches."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.a, self.a_scale = problem.activations(problem.m)
        self.weights, self.w_scale = problem.weights()
        self.d = self.a.new_empty(problem.m, problem.n, dtype=torch.bfloat16)
        self.sizes = problem.group_sizes()
        self.ends = self.sizes.cumsum(0).to("cuda", torch.int32)

    def launch(self, w: Tensor, call: Callable[..., object] = lambda f, *args, **kwargs: f(*args, **kwargs)) -> object:
        keywords = {"a_scale": self.a_scale, "scale_block": BLOCK, "out": self.d}
        if self.problem.groups == 1:
            return call(dirk.gemm, self.a, w[0].T, b_scale=self.w_scale[0].T, **keywords)
        return call(dirk.grouped_gemm, self.a, w.mT, self.ends, b_scale=self.w_scale.mT, **keywords)

    def verify(self) -> None:
        group = int(self.sizes.argmax())
        rows = slice(int(self.sizes[:group].sum()), int(self.sizes[: group + 1].sum()))
        verify(self.d[rows], self.a[rows], self.a_scale[rows], self.weights[-1][group], self.w_scale[group])


def pytorch_launches(case: Case) -> list[Launch]:
    """cuBLASLt needs a multiple of 4 rows, and of 4 blocks along k in the weights' scales."""
    a, a_scale = case.problem.activations(-(-case.problem.m // 4) * 4)
    w_scale = functional.pad(case.w_scale[0], (0, -blocks(case.problem.k) % 4)).T
    recipes = a_scale, functional.ScalingType.BlockWise1x128, w_scale, functional.ScalingType.BlockWise128x128
    return [partial(functional.scaled_mm, a, w[0].T, *recipes, output_dtype=torch.bfloat16) for w in case.weights]


def deep_gemm_launches(case: Case) -> list[Launch]:
    """DeepGEMM needs each group padded to a multiple of 128 rows. Making that padding is not timed."""
    import deep_gemm

    if case.problem.groups == 1:
        a, d = (case.a, case.a_scale), torch.empty_like(case.d)
        return [partial(deep_gemm.fp8_gemm_nt, a, (w[0], case.w_scale[0]), d) for w in case.weights]
    numbers = [[i] * size + [-1] * (-size % BLOCK) for i, size in enumerate(case.sizes.tolist())]
    groups = torch.tensor([i for own in numbers for i in own], device="cuda", dtype=torch.int32)
    a, d = case.problem.activations(len(groups)), case.d.new_empty(len(groups), case.problem.n)
    return [partial(deep_gemm.m_grouped_fp8_gemm_nt_contiguous, a, (w, case.w_scale), d, groups) for w in case.weights]


def compare(problems: list[Problem], peer_launches: Callable[[Case], list[Launch]]) -> list[float]:
    cases = [Case(problem) for problem in problems]
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda case: case.launch(case.weights[0], dirk.prepare), cases))
    ratios = []
    for case in cases:
        peer = peer_launches(case)
        peer[0]()  # which may compile
        (own_time, peer_time), _ = race([[partial(case.launch, w) for w in case.weights], peer])
        case.verify()
        ratios.append(peer_time / own_time)
        rate = 2e-6 * case.problem.m * case.problem.n * case.problem.k / own_time
        print(
            f"{case.problem}{own_time:9.1f} us{rate:6.0f} TFLOP/s; peer{peer_time:9.1f} us{ratios[-1]:7.3f}", flush=True
        )
    return ratios


def gradients(problems: list[Problem]) -> list[float]:
    """Both operands are quantised along the tokens, and that is not timed."""
    ratios = []
    for problem in problems:
        dy, x = (torch.randn(problem.m, size, device="cuda", dtype=torch.bfloat16) for size in (problem.n, problem.k))
        (a, a_scale), (b, b_scale) = dirk.quantize(dy.T), dirk.quantize(x.T)
        ends = problem.group_sizes().cumsum(0).to("cuda", torch.int32)
        own = partial(dirk.grouped_gemm, a, b.T, ends, a_scale=a_scale, b_scale=b_scale.T, scale_block=BLOCK)
        own()
        (own_time, peer_time), (d, _) = race([[own], [partial(torch._grouped_mm, dy.T, x, ends)]])
        left, right = (y.float() * scale.repeat_interleave(BLOCK, 1) for y, scale in ((a, a_scale), (b, b_scale)))
        verify_product(d, left, right.T, ends)
        ratios.append(peer_time / own_time)
        print(f"{problem}{own_time:9.1f} us; peer{peer_time:9.1f} us{ratios[-1]:7.3f}", flush=True)
    return ratios


def quantizing(problems: list[Problem]) -> list[float]:
    ratios = []
    pool = torch.randn(POOL_BYTES // 2, device="cuda", dtype=torch.bfloat16)
    for m, k in sorted({(problem.m, problem.k) for problem in problems if problem.m >= 4096}):
        inputs = pool[: len(pool) // (m * k) * m * k].view(-1, m, k)[:MOST_LAUNCHES]
        y, scale = dirk.quantize(inputs[0])
        copied = pool.new_empty(m * k * 3 // 4)
        own = [partial(dirk.quantize, x, out=y, scale_out=scale) for x in inputs]
        (own_time, copy_time), _ = race([own, [partial(copied.copy_, x.view(-1)[: len(copied)]) for x in inputs]])
        ratios.append(copy_time / own_time)
        print(f"{m:6}{k:6}{own_time:9.1f} us; copy{copy_time:9.1f} us{ratios[-1]:7.3f}", flush=True)
    return ratios


def main(task: str, *words: str) -> None:
    problems = read_problems(words)
    tasks = {
        "dense": lambda: compare([problem for problem in problems if problem.groups == 1], pytorch_launches),
        "deepgemm": lambda: compare(problems, deep_gemm_launches),
        "gradient": lambda: gradients([problem for problem in problems if problem.m >= 4096 and problem.groups > 1]),
        "quantize": lambda: quantizing(problems),
    }
    with torch.cuda.stream(torch.cuda.Stream()):
        ratios = tasks[task]()
    mean, least = statistics.geometric_mean(ratios), min(ratios)
    print(f"{task} on {torch.cuda.get_device_name()}: geometric mean {mean:.3f}, least {least:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
