"""Dirk's attention beside cuDNN's, in the forward pass. Needs a GPU, PyTorch and the package.

Its arguments say what to measure: `speed` on the problems of attention.tsv, `variants` of one of them, `error` beside
PyTorch's flash kernel, or `memory`. By default it measures all four."""

import csv
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import dirk
import dirk.torch
import torch
from swiglu import capture, race
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

DEVICE = "cuda"
TYPES = {"bf16": torch.bfloat16, "f16": torch.float16}
SIZES = ("sequences", "heads", "kv_heads", "queries", "keys", "head_size", "value_size")
ROTATED_BYTES = 200 << 20


def pytorch(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, causal: bool, bias: Tensor | None = None) -> Tensor:
    with sdpa_kernel(backend):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, bias, is_causal=causal, enable_gqa=True)


def normal(sequences: int, heads: int, tokens: int, size: int, dtype: torch.dtype) -> Tensor:
    """With its tokens before its heads, as a model's projections give it."""
    return torch.randn(sequences, tokens, heads, size, dtype=dtype, device=DEVICE).transpose(1, 2)


class Problem:
    """A ragged batch is packed. Its lengths are spread evenly up to `keys`, in a random order."""

    def __init__(self, row: dict[str, str]) -> None:
        self.name, self.causal = "\t".join(row.values()), row["causal"] == "true"
        sequences, heads, kv_heads, queries, keys, size, value_size = (int(row[name]) for name in SIZES)
        self.longest, self.options, scores = keys, {}, sequences * queries * keys
        if row["ragged"] == "true":
            lengths = (torch.randperm(sequences) + 1) * keys // sequences
            starts = torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int().to(DEVICE)
            self.options = {"query_starts": starts, "key_starts": starts, "max_queries": keys, "max_keys": keys}
            sequences, queries, keys, scores = 1, int(lengths.sum()), int(lengths.sum()), int(lengths.square().sum())
        self.operations = 2 * heads * scores * (size + value_size) / (1 + self.causal)
        shapes = (heads, queries, size), (kv_heads, keys, size), (kv_heads, keys, value_size)
        copies = ROTATED_BYTES // sum(2 * sequences * torch.Size(shape).numel() for shape in shapes) + 1
        self.inputs = [[normal(sequences, *shape, TYPES[row["type"]]) for shape in shapes] for _ in range(copies)]
        self.out = normal(sequences, heads, queries, value_size, TYPES[row["type"]])

    def prepare(self) -> None:
        self.dirk(*self.inputs[0])
        self.cudnn(*self.inputs[0])

    def dirk(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return dirk.attention(q, k, v, self.causal, out=self.out, **self.options)

    def cudnn(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Through PyTorch 2.11, cuDNN's ragged call cannot be captured, so the flash kernel stands in there."""
        if not self.options:
            return pytorch(SDPBackend.CUDNN_ATTENTION, q, k, v, self.causal)
        packed, starts = [x[0].transpose(0, 1) for x in (q, k, v)], self.options["query_starts"]
        bounds = starts, starts, self.longest, self.longest
        out = torch.ops.aten._flash_attention_forward(*packed, *bounds, 0.0, self.causal, False)[0]
        return out.transpose(0, 1)[None]

    def graph(self, side: Callable[..., Tensor], results: list[Tensor]) -> torch.cuda.CUDAGraph:
        """Its launches rotate through the copies of the inputs. `results` holds what the last one writes."""
        launches = iter(range(1 << 30))

        def launch() -> None:
            results[:] = [side(*self.inputs[next(launches) % len(self.inputs)])]

        return capture(launch)


class Variant(Problem):
    """A problem with one change. cuDNN gets the same numbers, but always in 16 bits and without pages."""

    KINDS = ("scores of deviation 4", "bias", "e4m3", "pages of 16")

    def __init__(self, row: dict[str, str], kind: str) -> None:
        super().__init__(row)
        self.name, self.own_options, self.own_inputs = f"{self.name}\t{kind}", {}, {}
        for q, k, v in self.inputs:
            own = [q, k, v]
            if kind == "scores of deviation 4":
                q *= 4
            elif kind == "bias":
                self.own_options["bias"] = normal(1, 1, q.shape[2], k.shape[2], q.dtype)
            elif kind == "e4m3":
                own = [x.to(torch.float8_e4m3fn) for x in own]
                torch._foreach_copy_([q, k, v], own)
            else:
                own[1:] = [x.transpose(1, 2).flatten(0, 1).unflatten(0, (-1, 16)).transpose(1, 2) for x in (k, v)]
                pages = torch.arange(len(own[1]), dtype=torch.int32, device=DEVICE)
                self.own_options["page_table"] = pages.view(len(q), -1)
            self.own_inputs[q] = own

    def dirk(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return dirk.attention(*self.own_inputs[q], self.causal, out=self.out, **self.own_options)

    def cudnn(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return pytorch(SDPBackend.CUDNN_ATTENTION, q, k, v, self.causal, self.own_options.get("bias"))


def compare(problem: Problem) -> float:
    """Gives the peer's time over Dirk's."""
    sides = {"dirk": problem.dirk, "cudnn": problem.cudnn}
    results: dict[str, list[Tensor]] = {name: [] for name in sides}
    times = race({name: problem.graph(side, results[name]) for name, side in sides.items()})
    (own,), (peers,) = results.values()
    difference = (own.float() - peers).norm() / peers.float().norm()
    if not difference < 2**-7:  # each side rounds to bf16 twice
        sys.exit(f"{problem.name}: the two sides differ by {difference:.2g}")
    rates = [f"{problem.operations / time / 1e6:.0f}" for time in times.values()]
    ratio = times["cudnn"] / times["dirk"]
    print(problem.name, *rates, f"{ratio:.3f}", "flash" if problem.options else "cudnn", sep="\t", flush=True)
    return ratio


def compare_all(problems: list[Problem]) -> None:
    """PyTorch keeps cuDNN's kernels for each thread. So each problem has its own, and all compile at once."""
    threads = {problem: ThreadPoolExecutor(1) for problem in problems}
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        wait([thread.submit(problem.prepare) for problem, thread in threads.items()])
        ratios = [thread.submit(compare, problem).result() for problem, thread in threads.items()]
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}, least {min(ratios):.3f}", flush=True)


def read_rows() -> list[dict[str, str]]:
    with Path(__file__).with_suffix(".tsv").open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def speed() -> None:
    print(*read_rows()[0], "TFLOP/s", "the peer's", "ratio", "peer", sep="\t")
    compare_all([Problem(row) for row in read_rows()])


def variants() -> None:
    row = read_rows()[2]
    print(*row, "variant", "TFLOP/s", "the peer's", "ratio", "peer", sep="\t")
    compare_all([Variant(row, kind) for kind in Variant.KINDS])


def both_passes(attend: Callable[..., Tensor], inputs: list[Tensor], d_out: Tensor) -> list[Tensor]:
    leaves = [x.detach().requires_grad_() for x in inputs]
    out = attend(*leaves)
    return [out.detach(), *torch.autograd.grad(out, leaves, d_out.to(out.dtype))]


def error() -> None:
    """Scores whose deviation is 1 give flat rows, and larger ones give rows that a few keys rule."""
    print("Dirk's largest error against f64 over that of PyTorch's flash kernel, and then the same of the RMS error")
    print("type", "head_size", "deviation", "out", "d_q", "d_k", "d_v", sep="\t")
    for name, size in (("bf16", 128), ("f16", 64)):
        for deviation in (1, 3, 10):
            q, d_out, k, v = [normal(1, heads, 2048, size, TYPES[name]) for heads in (8, 8, 2, 2)]
            inputs = [q * deviation, k, v]
            exact = both_passes(partial(pytorch, SDPBackend.MATH, causal=True), [x.double() for x in inputs], d_out)
            sides = (
                partial(dirk.torch.attention, causal=True),
                partial(pytorch, SDPBackend.FLASH_ATTENTION, causal=True),
            )
            own, peers = [[x - y for x, y in zip(both_passes(side, inputs, d_out), exact)] for side in sides]
            cells = [f"{x.abs().max() / y.abs().max():.2f} {x.norm() / y.norm():.2f}" for x, y in zip(own, peers)]
            print(name, size, deviation, *cells, sep="\t", flush=True)


def memory() -> None:
    """Dirk borrows its workspace from a pool of its own, so this asks the driver what is in use outside PyTorch's."""

    def outside() -> int:
        free, total = torch.cuda.mem_get_info()
        return total - free - torch.cuda.memory_reserved()

    before = 0
    print("length", "MiB of inputs, outputs and gradients", "MiB more, after the forward pass", "after both", sep="\t")
    for length in (16384, 163840):
        q, out, d_out, d_q, k, v, d_k, d_v = [
            normal(1, heads, length, 128, torch.bfloat16) for heads in [4] * 4 + [1] * 4
        ]
        lse = q.new_empty(q.shape[:3], dtype=torch.float32)
        forward = partial(dirk.attention, q, k, v, True, out=out, lse=lse)
        backward = partial(dirk.attention_backward, d_out, q, k, v, out, lse, True, d_q=d_q, d_k=d_k, d_v=d_v)
        for each in (forward, backward):
            dirk.prepare(each.func, *each.args, **each.keywords)
        before, used = before or outside(), []
        for each in (forward, backward):
            each()
            used.append((outside() - before) >> 20)
        print(length, (4 * q.nbytes + 4 * k.nbytes + lse.nbytes) >> 20, *used, sep="\t", flush=True)


if __name__ == "__main__":
    torch.manual_seed(0)
    print(f"Attention on {torch.cuda.get_device_name()}")
    parts = {part.__name__: part for part in (memory, speed, variants, error)}
    for wanted in sys.argv[1:] or parts:
        parts[wanted]()
