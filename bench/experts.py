"""The expert layers of experts.tsv. Needs a GPU, PyTorch and the package.

    experts.py products   dirk.grouped_gemm beside PyTorch's grouped_mm, for both projections and their gradients
    experts.py layer      dirk.torch.experts beside transformers' grouped_mm experts

Further words select the problems that have all of them, as in `products qwen3 4096`. The word `unseen` takes
them from unseen/experts.tsv, on which nothing was tuned."""

import csv
import functools
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import dirk
import dirk.torch
import torch
from torch import Tensor

ROUNDS = 3
FEWEST_TRAINING_TOKENS = 256  # gradients are measured from here on
Launch = Callable[[], object]


class Problem(NamedTuple):
    model: str
    experts: int
    top_k: int
    hidden: int
    intermediate: int
    tokens: int
    routing: str

    def __str__(self) -> str:
        return f"{self.model:9}{self.tokens:6} {self.routing:7}"

    def draw_routes(self) -> list[Tensor]:
        """Each token's experts, for each launch of a graph. Short launches are many, and find other weights in L2 than
        they need. With skewed routing, the expert of rank r is chosen in proportion to 1 / r."""
        generator = torch.Generator("cuda").manual_seed(self.tokens)
        routes = []
        for _ in range(8 if self.tokens == 1 else 2 if self.tokens < 4096 else 1):
            ranks = 1 + torch.randperm(self.experts, generator=generator, device="cuda")
            odds = ranks ** (-1.0 if self.routing == "skewed" else 0.0)
            routes.append(torch.multinomial(odds.expand(self.tokens, -1), self.top_k, generator=generator))
        return routes

    def draw_ends(self) -> list[Tensor]:
        experts = torch.arange(self.experts, device="cuda")
        return [(route.view(-1, 1) <= experts).sum(0, dtype=torch.int32) for route in self.draw_routes()]

    def weights(self) -> tuple[Tensor, Tensor]:
        """The gate and up projections, and the down projection."""
        size = self.experts * self.hidden * self.intermediate
        both = noise("weights", 3 * size, self.hidden**-0.5)
        return both[size:].view(self.experts, -1, self.hidden), both[:size].view(self.experts, self.hidden, -1)


def read_rows(table: str, words: Sequence[str], columns: Sequence[int]) -> list[list[str]]:
    """Those that have all the words in these columns."""
    with Path(__file__).parent.joinpath("unseen" if "unseen" in words else "", table).open() as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    return [row for row in rows if set(words) <= {"unseen", *(row[column] for column in columns)}]


def read_problems(words: Sequence[str]) -> list[Problem]:
    chosen = read_rows("experts.tsv", words, (0, -2, -1))
    return [Problem(row[0], *map(int, row[1:-1]), row[-1]) for row in chosen]


@functools.lru_cache(3)
def noise(purpose: str, count: int, deviation: float = 1.0) -> Tensor:
    return torch.empty(count, device="cuda", dtype=torch.bfloat16).normal_(0, deviation)


def products_of(problem: Problem) -> Iterator[tuple[str, Tensor, Tensor]]:
    """The name and the operands of each product of the layer."""
    rows = problem.tokens * problem.top_k
    narrow, wide = sorted((problem.hidden, 2 * problem.intermediate))
    pool = noise("rows", rows * (narrow + wide))
    for name, weights in zip(("up", "down"), problem.weights()):
        _, n, k = weights.shape
        x, gradient = pool[: rows * k].view(rows, k), pool[-rows * n :].view(rows, n)
        yield f"{name} forward", x, weights.mT
        if problem.tokens >= FEWEST_TRAINING_TOKENS:
            yield f"{name} input", gradient, weights
            yield f"{name} weight", gradient.T, x


def race(sides: Sequence[Sequence[Launch]], rounds: int = ROUNDS) -> tuple[list[float], list[object]]:
    """For each side, the median microseconds of one launch in a graph of them all, and the last launch's result. The
    sides take turns to go first."""
    graphs, results, spans = [], [], [[] for _ in sides]
    stream = torch.cuda.current_stream()
    for launches in sides:
        graphs.append(torch.cuda.CUDAGraph())
        graphs[-1].capture_begin()
        for launch in launches:
            result = launch()
        graphs[-1].capture_end()
        results.append(result)
    for turn in range(rounds + 1):  # the first warms up
        for side in range(len(sides))[:: 1 if turn % 2 else -1]:
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            torch.cuda._sleep(50_000)  # so that the host's launch of the graph is not timed
            start.record(stream)
            graphs[side].replay()
            end.record(stream)
            spans[side].append((start, end))
    torch.cuda.synchronize()
    medians = [statistics.median(start.elapsed_time(end) for start, end in own[1:]) for own in spans]
    return [median * 1e3 / len(launches) for median, launches in zip(medians, sides)], results


def verify_product(d: Tensor, a: Tensor, b: Tensor, ends: Tensor) -> None:
    """Checks the first, the last and the largest group against f32."""
    bounds = [0, *ends.tolist()]
    spans = [slice(*pair) for pair in zip(bounds, bounds[1:])]
    for group in {0, len(spans) - 1, max(range(len(spans)), key=lambda i: spans[i].stop - spans[i].start)}:
        span = spans[group]
        got, left, right = (d[span], a[span], b[group]) if b.dim() == 3 else (d[group], a[:, span], b[span])
        rows = slice((len(got) - 1) % 61, None, 61)
        exact = left[rows].float() @ right.float()
        if not (got[rows] - exact).norm() <= 2**-8 * exact.norm():
            sys.exit(f"group {group} is wrong")


def compile_ahead(prepare: Callable[..., None], problems: Sequence[Problem]) -> None:
    """prepare(problem, submit) submits calls, which run on all cores."""
    calls = []
    with ThreadPoolExecutor() as pool:
        for problem in problems:
            prepare(problem, lambda *args, **keywords: calls.append(pool.submit(*args, **keywords)))
    for call in calls:
        call.result()


def prepare_products(problem: Problem, submit: Callable[..., object]) -> None:
    ends = torch.empty(problem.experts, device="cuda", dtype=torch.int32)
    for _, a, b in products_of(problem):
        submit(dirk.prepare, dirk.grouped_gemm, a, b, ends)


def measure_products(problems: Sequence[Problem]) -> Iterator[tuple[str, Problem, list[float]]]:
    compile_ahead(prepare_products, problems)
    for problem in problems:
        all_ends = problem.draw_ends()
        for name, a, b in products_of(problem):
            functions = dirk.grouped_gemm, torch._grouped_mm
            times, results = race([[functools.partial(f, a, b, ends) for ends in all_ends] for f in functions])
            verify_product(results[0], a, b, all_ends[-1])
            del results
            torch.cuda.empty_cache()
            yield name, problem, times


def layer_of(problem: Problem) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """x, the routing weights and the experts' two projections, as leaves."""
    x = noise("tokens", problem.tokens * problem.hidden).view(problem.tokens, -1)
    weights = torch.rand(problem.tokens, problem.top_k, device="cuda").softmax(-1).bfloat16()
    return tuple(each.detach().requires_grad_() for each in (x, weights, *problem.weights()))


def by_transformers(x: Tensor, choices: Tensor, weights: Tensor, up: Tensor, down: Tensor) -> Tensor:
    from transformers.integrations import moe

    module = SimpleNamespace(num_experts=len(up), gate_up_proj=up, down_proj=down, act_fn=torch.nn.functional.silu)
    vars(module).update(has_gate=True, has_bias=False, is_transposed=False)
    module._apply_gate = functools.partial(moe._default_apply_gate, module)
    return moe.grouped_mm_experts_forward(module, x, choices, weights)


def step(layer: Callable[..., Tensor], leaves: Sequence[Tensor], choices: Tensor, trains: bool) -> Sequence[Tensor]:
    with torch.set_grad_enabled(trains):
        y = layer(leaves[0], choices, *leaves[1:])
        return (y.detach(), *torch.autograd.grad(y, leaves, leaves[0].detach())) if trains else (y,)


def prepare_layer(problem: Problem, submit: Callable[..., object]) -> None:
    """Compiles the layer's products side by side, as a first step would one after another."""
    (x, _, up, down), rows = [each.detach() for each in layer_of(problem)], problem.tokens * problem.top_k
    ends, tokens = (x.new_empty(count, dtype=torch.int32) for count in (problem.experts, rows))
    hidden, kept = x.new_empty(rows, problem.intermediate), x.new_empty(rows, 2 * problem.intermediate)
    prepare = functools.partial(submit, dirk.prepare, dirk.grouped_gemm)
    gathered = x.new_empty(rows, problem.hidden)
    for a, a_rows in ((x, tokens), (gathered, None)):
        for preactivation in (None, kept):
            prepare(a, up.mT, ends, a_rows=a_rows, activation="swiglu", preactivation=preactivation, out=hidden)
    prepare(gathered, down, ends, activation="swiglu", gradient_at=kept, out=kept)
    prepare_products(problem, submit)


def measure_layers(problems: Sequence[Problem]) -> Iterator[tuple[str, Problem, list[float]]]:
    compile_ahead(prepare_layer, problems)
    for problem in problems:
        leaves, routes = layer_of(problem), problem.draw_routes()
        for name in ("forward", "both")[: 1 + (problem.tokens >= FEWEST_TRAINING_TOKENS)]:
            layers = dirk.torch.experts, by_transformers
            times, results = race(
                [[functools.partial(step, f, leaves, r, name == "both") for r in routes] for f in layers]
            )
            for own, peer in zip(*results):  # each side rounds to bf16 five times or so
                own, peer = (each.flatten()[:: 1 + each.numel() // 100_003].float() for each in (own, peer))
                if not (own - peer).norm() <= 2**-6 * peer.norm():
                    sys.exit(f"{problem}{name}: the results differ")
            del results
            torch.cuda.empty_cache()
            yield name, problem, times


def main() -> None:
    measure = {"products": measure_products, "layer": measure_layers}[sys.argv[1]]
    print(f"{torch.cuda.get_device_name()}, bf16: microseconds of Dirk and of the peer, and their ratio")
    ratios: dict[str, list[float]] = {}
    with torch.cuda.stream(torch.cuda.Stream()):
        for name, problem, (own, peer) in measure(read_problems(sys.argv[2:])):
            print(f"{problem}{name:14}{own:10.1f}{peer:10.1f}{peer / own:7.2f}", flush=True)
            for kind in (name.split()[-1], "all"):
                ratios.setdefault(kind, []).append(peer / own)
    for kind, own in ratios.items():
        print(f"{kind}: {len(own)} problems, geometric mean {statistics.geometric_mean(own):.3f}, least {min(own):.3f}")


if __name__ == "__main__":
    main()
