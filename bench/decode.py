"""Dirk's decoding from a paged cache, beside cuDNN on a contiguous one, or else beside a copy of as many bytes. Needs a
GPU, PyTorch and the package. Its arguments are the sets of decode.tsv to run, by default all."""

import csv
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import dirk
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

DEVICE = "cuda"
LATENT_SIZE, LATENT_VALUE_SIZE = 576, 512
ROTATED_BYTES, EVICTING_BYTES, COPIED_PIECE = 200 << 20, 160 << 20, 256 << 20
LAUNCHES, ROUNDS, SPACED_BELOW = 16, 7, 100


class Problem:
    """A cache has the shape (page, token, head, element), and its pages are shuffled. A ragged batch has lengths that
    are spread evenly up to `keys`, in a random order."""

    def __init__(self, row: dict[str, str]) -> None:
        self.set, self.name = row["set"], " ".join(list(row.values())[1:9])
        sequences, heads, self.kv_heads, queries, keys, size = (int(x) for x in list(row.values())[1:7])
        self.is_latent, self.sequences = size == LATENT_SIZE, sequences
        page_size = int(row["page_size"])
        steps = torch.randperm(sequences) + 1 if row["ragged"] == "true" else torch.full((sequences,), sequences)
        self.lengths = (steps * keys // sequences).int().to(DEVICE)
        self.keys = int(self.lengths.sum())
        used = (self.lengths + page_size - 1) // page_size
        is_used = torch.arange(keys // page_size, device=DEVICE) < used[:, None]
        self.table = torch.zeros(is_used.shape, dtype=torch.int32, device=DEVICE)
        self.table[is_used] = torch.randperm(int(used.sum()), dtype=torch.int32, device=DEVICE)
        dtype = torch.float8_e4m3fn if row["cache_type"] == "e4m3" else torch.bfloat16
        shape = (2 - self.is_latent, int(used.sum()), page_size, self.kv_heads, size)
        self.bytes = shape[0] * self.keys * self.kv_heads * size * dtype.itemsize
        copies = ROTATED_BYTES // self.bytes + 1
        self.caches = torch.randn(copies, *shape, dtype=torch.bfloat16, device=DEVICE).to(dtype)
        self.q = torch.randn(sequences, heads, queries, size, dtype=torch.bfloat16, device=DEVICE)
        self.out = self.q.new_empty(*self.q.shape[:3], LATENT_VALUE_SIZE if self.is_latent else size)
        self.operations = 2 * self.keys * heads * queries * (size + self.out.shape[3])
        self.bytes += self.q.nbytes + self.out.nbytes

    def pages(self, cache: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return cache[0].transpose(1, 2), cache[-1].transpose(1, 2)[..., : self.out.shape[3]]

    def paged(self, cache: torch.Tensor) -> None:
        options = {"page_table": self.table, "key_lengths": self.lengths, "out": self.out}
        dirk.attention(self.q, *self.pages(cache), causal=True, **options)

    def contiguous(self, cache: torch.Tensor) -> list[torch.Tensor]:
        """The same memory as (sequence, head, token, element), where every sequence has the mean length."""
        shape = (self.sequences, self.kv_heads, self.keys // self.sequences, self.q.shape[3])
        return [x.flatten()[: torch.Size(shape).numel()].view(shape) for x in cache]

    def unpaged(self, cache: torch.Tensor) -> None:
        dirk.attention(self.q, *self.contiguous(cache), out=self.out)

    def cudnn(self, cache: torch.Tensor) -> None:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            torch.nn.functional.scaled_dot_product_attention(self.q, *self.contiguous(cache), enable_gqa=True)

    def copy(self, cache: torch.Tensor) -> None:
        """Half of the cache onto the other half, in pieces of a size that the driver copies fastest."""
        halves = cache.flatten().view(torch.uint8).chunk(2)
        for source, target in zip(*(half.split(COPIED_PIECE) for half in halves)):
            target.copy_(source)

    def verify(self, graph: torch.cuda.CUDAGraph, is_paged: bool) -> None:
        """The first and the last sequence of the last launch, against f32."""
        self.out.fill_(torch.nan)
        graph.replay()
        for s in {0, self.sequences - 1}:
            if is_paged:
                k, v = (x.float()[self.table[s]].transpose(0, 1).flatten(1, 2) for x in self.pages(self.caches[-1]))
                k, v = k[:, : self.lengths[s]], v[:, : self.lengths[s]]
            else:
                k, v = (x[s].float() for x in self.contiguous(self.caches[-1]))
            queries, size = self.q.shape[2:]
            scores = (self.q[s].float().view(self.kv_heads, -1, size) @ k.mT).unflatten(1, (-1, queries)) * size**-0.5
            if is_paged:
                scores += torch.full(scores.shape[2:], -torch.inf, device=DEVICE).triu(k.shape[1] - queries + 1)
            exact = (scores.softmax(-1).flatten(1, 2) @ v).view(self.out.shape[1:])
            if not (self.out[s] - exact).norm() < 2**-8 * exact.norm() or self.out.isnan().any():
                raise SystemExit(f"{self.name}: sequence {s} is wrong")

    def capture(self, launch: Callable[[torch.Tensor], None], is_spaced: bool = False) -> torch.cuda.CUDAGraph:
        launch(self.caches[0])
        graph, spacer = torch.cuda.CUDAGraph(), self.q.flatten()[:128]
        graph.capture_begin()
        for i in range(self.launches()):
            launch(self.caches[i % len(self.caches)])
            if is_spaced:
                spacer.mul_(1)
        graph.capture_end()
        return graph

    def launches(self) -> int:
        return -(-LAUNCHES // len(self.caches)) * len(self.caches)

    def race(self, graphs: list[torch.cuda.CUDAGraph], rounds: int = ROUNDS) -> list[float]:
        """The median microseconds of one launch. Each round has another side go first, and the first round warms up."""
        evicting, spans = torch.empty(EVICTING_BYTES // 4, dtype=torch.float32, device=DEVICE), [[] for _ in graphs]
        for turn in range(rounds + 1):
            for side in [(turn + i) % len(graphs) for i in range(len(graphs))]:
                start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
                evicting.sum()
                start.record()
                graphs[side].replay()
                end.record()
                spans[side].append((start, end))
        torch.cuda.synchronize()
        return [statistics.median(a.elapsed_time(b) for a, b in own[1:]) * 1e3 / self.launches() for own in spans]


def read_problems(sets: list[str]) -> list[Problem]:
    with Path(__file__).with_suffix(".tsv").open(newline="") as file:
        return [Problem(row) for row in csv.DictReader(file, delimiter="\t") if row["set"] in (sets or row["set"])]


def measure(problem: Problem) -> dict[str, float]:
    """Prints a line, and gives the peer's time over Dirk's for each way of calling."""
    has_cudnn = problem.set == "decode"
    sides = [problem.paged, problem.unpaged, problem.cudnn] if has_cudnn else [problem.paged, problem.copy]
    graphs = [problem.capture(side) for side in sides]
    for graph, is_paged in zip(graphs[:-1], (True, False)):
        problem.verify(graph, is_paged)
    times = spaced = problem.race(graphs)
    if min(times) < SPACED_BELOW:
        spaced = problem.race([problem.capture(side, is_spaced=True) for side in sides])
    ratios = {"paged": times[-1] / times[0], "paged, spaced": spaced[-1] / spaced[0]}
    if has_cudnn:
        ratios |= {"unpaged": times[-1] / times[1], "unpaged, spaced": spaced[-1] / spaced[1]}
    rates = f"{problem.bytes / times[0] / 1e3:5.0f} GB/s {problem.operations / times[0] / 1e6:4.0f} TFLOP/s"
    sides_times = ", ".join(f"{side.__name__} {time:.1f}" for side, time in zip(sides, times))
    print(f"{problem.name:36} {rates}  {sides_times} us; ", *(f"{x:.3f}" for x in ratios.values()), flush=True)
    return ratios


def main() -> None:
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())
    problems = read_problems(sys.argv[1:])
    torch.cuda.synchronize()
    first_calls = [partial(x.paged, x.caches[0]) for x in problems]
    first_calls += [partial(x.unpaged, x.caches[0]) for x in problems if x.set == "decode"]
    with ThreadPoolExecutor() as pool:  # so that the driver compiles on all cores
        list(pool.map(lambda call: call(), first_calls))
    torch.cuda.synchronize()
    print(f"Decoding on {torch.cuda.get_device_name()}: sequences, heads, KV heads, queries, keys, size, cache, ragged")
    ratios = {problem: measure(problem) for problem in problems}
    for name in dict.fromkeys(problem.set for problem in problems):
        rows = [ratios[problem] for problem in problems if problem.set == name]
        for way in rows[0]:
            own = [row[way] for row in rows]
            print(f"{name}, {way}: geometric mean {statistics.geometric_mean(own):.3f}, least {min(own):.3f}")


if __name__ == "__main__":
    main()
