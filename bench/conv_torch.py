"""Times a table of draw_conv.py beside PyTorch, which runs cuDNN's first choice or a depthwise kernel of its own.

python3 bench/conv_torch.py last.tsv first.tsv >times.tsv
python3 bench/conv_torch.py --best bench/conv.tsv              beside the engine that `cudnn.benchmark` finds fastest

A few processes share the problems out, and compile both sides' kernels. Then each in turn times its own, while the
others leave the GPU idle. A side is a CUDA graph whose launches take their inputs from all over a large buffer, and
that starts with a cold L2 cache. The two results are compared."""

from __future__ import annotations

import argparse
import csv
import math
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import dirk
import torch

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
KINDS = ("fprop", "dgrad", "wgrad")
COLUMNS = ("name", "conv_kind", "Activation", "math", *"nckgdhwtrs", "stride_h", "stride_w", "dilation_w")  # printed
POOL_ELEMENTS = 128 << 20
EVICTING_BYTES = 160 << 20
ROUNDS = 3
HEAD_START = 1_000_000  # cycles in which the host enqueues all the rounds, so that no time includes a wait for it
COMPILING_THREADS = 15  # in all the processes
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

    def call(self, side: Callable[..., Any]) -> Any:
        return side(*map(self.tensor, self.shapes))

    def error(self) -> float:
        tensors = [self.tensor(shape) for shape in self.shapes]
        ours, theirs = self.by_dirk(*tensors).float(), self.by_torch(*tensors).float()
        return ((ours - theirs).norm() / theirs.norm()).item()


class Race:
    def __init__(self) -> None:
        torch.cuda.set_stream(torch.cuda.Stream())
        self.evicting = torch.randn(EVICTING_BYTES // 4, device="cuda")
        self.memory = torch.cuda.graph_pool_handle()
        self.graphs: list[torch.cuda.CUDAGraph] = []  # the latest, which keep that memory alive

    def capture(self, problem: Problem, side: Callable[..., Any], launches: int) -> torch.cuda.CUDAGraph:
        graph, problem.used = torch.cuda.CUDAGraph(), 0
        graph.capture_begin(self.memory)
        results = [problem.call(side) for _ in range(launches)]  # kept, so that none is written twice
        graph.capture_end()
        del results
        return graph

    def run(self, problem: Problem, *sides: Callable[..., Any]) -> list[float]:
        """The microseconds of each side."""
        moved = sum(map(math.prod, problem.shapes)) * problem.pool.element_size()
        launches = min(max(round(1e8 / moved), 2), 8)
        self.graphs = [self.capture(problem, side, launches) for side in sides]
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(len(sides) * ROUNDS)]
        for graph in self.graphs:
            graph.replay()
        torch.cuda._sleep(HEAD_START)
        for graph, (start, end) in zip(self.graphs * ROUNDS, events, strict=True):
            self.evicting.max()
            start.record()
            graph.replay()
            end.record()
        torch.cuda.synchronize()
        times = [start.elapsed_time(end) * 1e3 / launches for start, end in events]
        return [statistics.median(times[side :: len(sides)]) for side in range(len(sides))]


def completed(row: dict[str, str]) -> list[dict[str, str]]:
    """A row of conv.tsv stands for all three kinds, in f16 with the channels last."""
    if "conv_kind" in row:
        return [row]
    layout = "nhwc" if row["operation"] == "conv2d" else "ndhwc"
    usual = {"Activation": f"f16:{layout}", "math": "default", "g": "1"}
    usual |= {f"dilation_{axis}": row["dilation"] for axis in "dhw"}
    return [row | usual | {"conv_kind": kind} for kind in KINDS]


def read_rows(paths: list[Path]) -> list[dict[str, str]]:
    tables = [path.read_text(encoding="utf-8-sig").splitlines() for path in paths]
    rows = [row for lines in tables for row in csv.DictReader(lines, delimiter="\t")]
    return [each for row in rows for each in completed(row)]


def make_problems(rows: list[dict[str, str]]) -> list[Problem]:
    pools = {name: torch.randn(POOL_ELEMENTS, dtype=dtype, device="cuda") for name, dtype in DTYPES.items()}
    torch.cuda.synchronize()
    return [Problem(row, pools) for row in rows]


def prepare(problems: list[Problem], seconds: float, threads: int) -> list[Problem]:
    """Runs each side once, and returns the problems for which there was time. If PyTorch is to time cuDNN's engines,
    its side waits until the GPU is idle."""
    deadline = time.monotonic() + seconds

    def run(problem: Problem, side: Callable[..., Any]) -> bool:
        return time.monotonic() < deadline and problem.call(side) is not None

    with ThreadPoolExecutor(threads) as pool:
        ours = pool.map(lambda problem: run(problem, problem.by_dirk), problems)
        theirs = [torch.backends.cudnn.benchmark or run(problem, problem.by_torch) for problem in problems]
        ready = [problem for problem, *sides in zip(problems, ours, theirs, strict=True) if all(sides)]
    torch.cuda.synchronize()
    return ready


def measure(rows: list[dict[str, str]], seconds: float, threads: int, everyone: Any, turn: Any, results: Any) -> None:
    """One process's share. It stays until all have finished, since its end would disturb their times."""
    try:
        race = Race()
        problems = prepare(make_problems(rows), seconds, threads)
        everyone.wait()
        with turn:
            for problem in problems:
                error = problem.error()
                ours, theirs = race.run(problem, problem.by_dirk, problem.by_torch)
                is_same = error <= MOST_ERROR[problem.type]
                verdict = "same" if is_same else f"differs by {error:.2g}"
                print(*map(problem.row.get, COLUMNS), f"{ours:.2f}", f"{theirs:.2f}", verdict, sep="\t", flush=True)
                results.append((problem.is_channels_last, (problem.type, problem.kind), theirs / ours, is_same))
        everyone.wait()
    except BaseException:
        everyone.abort()
        raise


def summarise(title: str, ratios: list[float]) -> None:
    if ratios:
        ratios = sorted(ratios)
        figures = f"mean {statistics.geometric_mean(ratios):.3f}, 95% over {ratios[len(ratios) // 20]:.3f}"
        print(f"{title}: {len(ratios)} problems, {figures}, least {ratios[0]:.3f}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=math.inf, help="after which no further problem is prepared")
    parser.add_argument("--processes", type=int, default=5)
    parser.add_argument(
        "--best", action="store_true", help="PyTorch times cuDNN's first ten engines, and takes the fastest"
    )
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = options.best
    rows, count = read_rows(options.tables), options.processes
    print(*COLUMNS, "dirk_us", "torch_us", "result", sep="\t", flush=True)
    context = multiprocessing.get_context("fork")
    with context.Manager() as manager:
        threads = math.ceil(COMPILING_THREADS / count)
        shared = options.seconds, threads, context.Barrier(count), context.Lock(), manager.list()
        workers = [context.Process(target=measure, args=(rows[i::count], *shared)) for i in range(count)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        results = list(shared[-1])
    for is_last, title in ((True, "channels last"), (False, "channels first")):
        summarise(title, [ratio for layout, _, ratio, _ in results if layout == is_last])
        for name in (*MOST_ERROR, *KINDS):
            summarise(
                f"  {name}", [ratio for layout, names, ratio, _ in results if layout == is_last and name in names]
            )
    sys.exit(any(worker.exitcode for worker in workers) or not all(is_same for *_, is_same in results))


if __name__ == "__main__":
    main()
