"""Attention's backward pass on the problems of attention.tsv. Needs a GPU, PyTorch and the package.

Dirk's ordered and unordered sums race cuDNN, whose sum is unordered, and PyTorch's deterministic flash kernel.
Through PyTorch 2.11, cuDNN's gradients of a ragged batch are wrong, so the unordered flash kernel stands in there.
Arguments choose rows of the table, counted from 1."""

import csv
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dirk
import torch
from attention import Problem
from swiglu import LAUNCHES, race
from torch import Tensor

GRAPH_OPERATIONS = 2e12  # a graph has enough launches for these, but at most LAUNCHES

Side = Callable[[int], tuple[Tensor, ...]]  # from the number of a copy of the inputs to its gradients


class Backward(Problem):
    def __init__(self, row: dict[str, str]) -> None:
        super().__init__(row)
        size, value_size = int(row["head_size"]), int(row["value_size"])
        self.operations *= (3 * size + 2 * value_size) / (size + value_size)
        self.is_wrong = False
        self.d_outs = [torch.randn_like(self.out) for _ in self.inputs]

    def prepare(self) -> None:
        """Compiles every side. cuDNN's kernels are kept for the calling thread alone, so it must also time them."""
        torch.cuda.set_stream(torch.cuda.Stream())
        torch.autograd.set_multithreading_enabled(False)
        self.sides = {"ordered": self.own_side(False), "unordered": self.own_side(True)}
        self.sides |= {"cudnn": self.peers_side(self.cudnn), "flash": self.peers_side(self.flash)}
        for side in self.sides.values():
            side(0)

    def own_side(self, unordered: bool) -> Side:
        saved = [(*x, *dirk.attention(*x, self.causal, lse=True, **self.options)) for x in self.inputs]
        options = self.options | dict(zip(("d_q", "d_k", "d_v"), map(torch.zeros_like, self.inputs[0])))
        return lambda i: dirk.attention_backward(self.d_outs[i], *saved[i], self.causal, unordered=unordered, **options)

    def peers_side(self, forward: Callable[..., Tensor]) -> Side:
        leaves = [[x.detach().requires_grad_() for x in each] for each in self.inputs]
        outs = [forward(*each) for each in leaves]
        return lambda i: torch.autograd.grad(outs[i], leaves[i], self.d_outs[i], retain_graph=True)

    def cudnn(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """The operators are asked for the log-sum-exp, which their backward pass needs."""
        if self.options:
            return self.flash(q, k, v)
        return torch.ops.aten._scaled_dot_product_cudnn_attention(q, k, v, None, True, 0.0, self.causal)[0]

    def flash(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """It has no values of another size, so they are padded."""
        size = v.shape[-1]
        if size < q.shape[-1]:
            return self.flash(q, k, torch.nn.functional.pad(v, (0, q.shape[-1] - size)))[..., :size]
        starts = self.options.get("query_starts")
        inputs = [x.transpose(1, 2) if starts is None else x[0].transpose(0, 1) for x in (q, k, v)]
        bounds = starts, starts, self.longest, self.longest
        out = torch.ops.aten._flash_attention_forward(*inputs, *bounds, 0.0, self.causal, False)[0]
        return (out if starts is None else out[None]).transpose(1, 2)

    def capture(self, name: str, launches: int) -> tuple[torch.cuda.CUDAGraph, tuple[Tensor, ...]]:
        """Gives a side's graph, and the gradients of its last launch."""

        def launch_all() -> tuple[Tensor, ...]:
            for launch in range(launches):
                gradients = self.sides[name](launch % len(self.inputs))
            return gradients

        gradients, graph = launch_all(), torch.cuda.CUDAGraph()
        graph.capture_begin()
        gradients = launch_all()
        graph.capture_end()
        return graph, gradients

    def times(self) -> dict[str, float]:
        launches = min(int(GRAPH_OPERATIONS // self.operations) + 1, LAUNCHES)
        graphs = {}
        for name in self.sides:
            torch._C._set_deterministic_algorithms(name == "flash")  # the public function imports the compiler
            graphs[name] = self.capture(name, launches)
        times = race({name: graph for name, (graph, _) in graphs.items()})
        for name in ("ordered", "unordered", "cudnn"):
            for own, peers in zip(graphs[name][1], graphs["flash"][1]):
                difference = (own.float() - peers).norm() / peers.float().norm()
                if not difference < 2**-7:  # each side rounds to bf16 twice
                    print(f"WRONG: the {name} side differs from flash by {difference:.2g}")
                    self.is_wrong = True
        return {name: time * LAUNCHES / launches for name, time in times.items()}


def main() -> None:
    with Path(__file__).with_name("attention.tsv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    rows = [rows[int(number) - 1] for number in sys.argv[1:]] or rows
    problems, results = [Backward(row) for row in rows], []
    threads = [ThreadPoolExecutor(1) for _ in problems]
    torch.cuda.synchronize()
    for prepared in [thread.submit(problem.prepare) for thread, problem in zip(threads, problems)]:
        prepared.result()
    torch.cuda.synchronize()
    print(*rows[0], "TFLOP/s ordered", "unordered", "cuDNN", "deterministic flash", sep="\t", flush=True)
    for thread, problem in zip(threads, problems):
        results.append(thread.submit(problem.times).result())
        rates = [f"{problem.operations / time / 1e6:.0f}" for time in results[-1].values()]
        print(problem.name, *rates, sep="\t", flush=True)
    for own, peer in (("unordered", "cudnn"), ("ordered", "cudnn"), ("ordered", "flash")):
        ratios = [times[peer] / times[own] for times in results]
        print(f"{own} beside {peer}: geometric mean {statistics.geometric_mean(ratios):.3f}, least {min(ratios):.3f}")
    sys.exit(any(problem.is_wrong for problem in problems))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.utils.deterministic.fill_uninitialized_memory = False
    print(f"Attention's backward pass on {torch.cuda.get_device_name()}")
    main()
