"""Times a table of draw_conv.py beside PyTorch, which runs cuDNN's first choice or a depthwise kernel of its own.

python3 bench/conv_torch.py last.tsv first.tsv >times.tsv

Several processes compile the kernels and compare the results. Then each in turn times its problems, while the others
leave the GPU idle. A side is a CUDA graph whose launches take their inputs from all over a large buffer, and that
starts with a cold L2 cache."""

from __future__ import annotations

import argparse
import csv
import math
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dirk
import torch

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
POOL_ELEMENTS = 128 << 20
EVICTING_BYTES = 160 << 20
ROUNDS = 3
MOST_ERROR = {"bf16": 2e-2, "f16": 3e-3, "tf32": 3e-3, "f32": 1e-3}  # between the two sides, as a share of the norm


class Problem:
    def __init__(self, row: dict[str, str], pools: dict[str, torch.Tensor]) -> None:
        self.row, self.kind, self.groups = row, row["conv_kind"], int(row["g"])
        element, layout = row["Activation"].split(":")
        self.type = "tf32" if row["math"] == "tf32" else element
        self.pool, self.is_channels_last = pools[element], layout.endswith("c")
        rank = int(row["operation"][4])
        size, taps, self.pad, self.stride, self.dilation = (
            [int(row[prefix + axis]) for axis in axes[-rank:]]
            for prefix, axes in (("", "dhw"), ("", "trs"), ("pad_", "dhw"), ("stride_", "dhw"), ("dilation_", "dhw"))
        )
        axes = zip(size, taps, self.pad, self.stride, self.dilation, strict=True)
        output = [(extent + 2 * pad - (r - 1) * gap - 1) // step + 1 for extent, r, pad, step, gap in axes]
        n, c, k = (int(row[name]) for name in "nck")
        self.shapes = (n, c, *size), (k, c // self.groups, *taps), (n, k, *output)
        self.used = 0

    def tensor(self, shape: tuple[int, ...]) -> torch.Tensor:
        """The next part of the pool."""
        count = math.prod(shape)
        start = self.used if self.used + count <= len(self.pool) else 0
        self.used = start + count + -count % 256
        flat = self.pool[start : start + count]
        return flat.view(shape[0], *shape[2:], shape[1]).movedim(-1, 1) if self.is_channels_last else flat.view(shape)

    def by_dirk(self, x: torch.Tensor, w: torch.Tensor, y: torch.Tensor) -> Any:
        geometry = self.stride, self.pad, self.dilation, self.groups
        arithmetic = "tf32" if self.type == "tf32" else None
        if self.kind == "fprop":
            return dirk.conv(x, w, None, *geometry, math=arithmetic)
        if self.kind == "dgrad":
            return dirk.conv_data_gradient(y, w, x.shape, *geometry, math=arithmetic)
        return dirk.conv_weight_gradient(y, x, w.shape, *geometry, math=arithmetic)

    def by_torch(self, x: torch.Tensor, w: torch.Tensor, y: torch.Tensor) -> Any:
        torch.backends.cudnn.allow_tf32 = self.type == "tf32"
        geometry = self.stride, self.pad, self.dilation, False, [0] * len(self.pad), self.groups
        if self.kind == "fprop":
            return torch.ops.aten.convolution(x, w, None, *geometry)
        wanted = [self.kind == "dgrad", self.kind == "wgrad", False]
        return torch.ops.aten.convolution_backward(y, x, w, None, *geometry, wanted)[wanted.index(True)]

    def compare(self) -> None:
        tensors = [self.tensor(shape) for shape in self.shapes]
        ours, theirs = self.by_dirk(*tensors).float(), self.by_torch(*tensors).float()
        self.error = (ours - theirs).norm() / theirs.norm()

    def capture(self, side: Callable[..., Any], launches: int, memory: Any) -> torch.cuda.CUDAGraph:
        graph, self.used = torch.cuda.CUDAGraph(), 0
        graph.capture_begin(memory)
        results = [side(*map(self.tensor, self.shapes)) for _ in range(launches)]  # kept, so that none is reused
        graph.capture_end()
        del results
        return graph

    def make_graphs(self, memory: Any) -> None:
        moved = sum(map(math.prod, self.shapes)) * self.pool.element_size()
        self.launches = min(max(round(1e8 / moved), 2), 8)
        self.graphs = [self.capture(side, self.launches, memory) for side in (self.by_dirk, self.by_torch)]

    def race(self, evicting: torch.Tensor) -> list[float]:
        """The microseconds of each side."""
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(2 * ROUNDS)]
        for turn, (start, end) in enumerate(events):
            evicting.max()
            start.record()
            self.graphs[turn % 2].replay()
            end.record()
        torch.cuda.synchronize()
        times = [start.elapsed_time(end) * 1e3 / self.launches for start, end in events]
        return [statistics.median(times[side::2]) for side in range(2)]


def work(rows: list[dict[str, str]], taken: Any, deadline: float, ready: Any, turn: Any, results: Any) -> None:
    problems = []
    try:
        torch.cuda.set_stream(torch.cuda.Stream())
        evicting, memory = torch.randn(EVICTING_BYTES // 4, device="cuda"), torch.cuda.graph_pool_handle()
        elements = {row["Activation"].split(":")[0] for row in rows}
        pools = {name: torch.randn(POOL_ELEMENTS, dtype=DTYPES[name], device="cuda") for name in elements}
        evicting.max()
        while time.monotonic() < deadline:
            with taken.get_lock():
                number, taken.value = taken.value, taken.value + 1
            if number >= len(rows):
                break
            problem = Problem(rows[number], pools)
            problem.compare()
            problem.make_graphs(memory)
            problems.append(problem)
        torch.cuda.synchronize()
    finally:
        ready.wait()
    with turn:
        for problem in problems:
            ours, theirs = problem.race(evicting)
            error = problem.error.item()
            verdict = "same" if error <= MOST_ERROR[problem.type] else f"DIFFERS by {error:.2g}"
            print(*problem.row.values(), f"{ours:.2f}", f"{theirs:.2f}", verdict, sep="\t", flush=True)
            results.append((problem.is_channels_last, problem.type, theirs / ours, verdict == "same"))


def summarise(title: str, ratios: list[float]) -> None:
    if ratios:
        ratios = sorted(ratios)
        figures = f"mean {statistics.geometric_mean(ratios):.3f}, 95% over {ratios[len(ratios) // 20]:.3f}"
        print(f"{title}: {len(ratios)} problems, {figures}, least {ratios[0]:.3f}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--processes", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=math.inf, help="after which no further problem is prepared")
    options = parser.parse_args()
    tables = [path.read_text(encoding="utf-8-sig").splitlines() for path in options.tables]
    rows = [row for lines in tables for row in csv.DictReader(lines, delimiter="\t")]
    print(*rows[0], "dirk_us", "torch_us", "result", sep="\t", flush=True)
    context = multiprocessing.get_context("fork")
    with context.Manager() as manager:
        results = manager.list()
        shared = context.Value("i"), time.monotonic() + options.seconds, context.Barrier(options.processes)
        arguments = rows, *shared, context.Lock(), results
        workers = [context.Process(target=work, args=arguments) for _ in range(options.processes)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        results = list(results)
    for is_last, title in ((True, "channels last"), (False, "channels first")):
        summarise(title, [ratio for layout, _, ratio, _ in results if layout == is_last])
        for name in MOST_ERROR:
            summarise(f"  {name}", [ratio for *kind, ratio, _ in results if kind == [is_last, name]])
    sys.exit(any(worker.exitcode for worker in workers) or not all(is_same for *_, is_same in results))


if __name__ == "__main__":
    main()
