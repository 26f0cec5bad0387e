"""Fits the cost model of the Hopper GEMM. Needs NumPy, and `make -C build tilings`.

python3 bench/tilings.py measure 200 >times.jsonl   on the GPU: times the benchmark's products, and that many drawn
python3 bench/tilings.py fit times.jsonl...         rewrites src/ops/gemm/hopper/costs.h, from the times of any cards"""

from __future__ import annotations

import argparse
import csv
import json
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import draw
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from gemm.tilings import Tiling, TilingHandle, array_of  # noqa: E402
from libdirk import ACTIVATIONS, LAYOUTS, MATHS, TYPES, GemmArgs, Matrix, Vector  # noqa: E402
from numerics import rounded, to_bits  # noqa: E402

COSTS_HEADER = ROOT / "src/ops/gemm/hopper/costs.h"
POOL_BYTES, WORKSPACE_BYTES = 3 << 30, 128 << 20
ROTATED_BYTES = 300e6  # consecutive calls go through this much memory, so that none finds its operands in L2
# A long product is repeated until it has done SUSTAINED_MULTIPLICATIONS, so that the GPU's clock can settle.
LONG_MULTIPLICATIONS, SUSTAINED_MULTIPLICATIONS = 6e10, 1.5e13
LONGEST_SPACED, SPACER = 100, 1.2  # microseconds: of a product that is also timed spaced, and of the kernel between
PULL = 0.15  # how strongly a fit holds each coefficient at its former value
BYTES = {"bf16": 2, "f16": 2, "e4m3": 1, "s8": 1, "s32": 4, "tf32": 4, "f32": 4, "f64": 8}

EPILOGUES = "bias", "residual", "bias residual", "bias gelu_tanh", "bias gelu", "swiglu"


class Product(NamedTuple):
    m: int
    n: int
    k: int
    types: str = "bf16 bf16 bf16"  # of A, B and D
    layouts: str = "row column row"
    math: str = "default"
    batches: int = 1
    epilogue: str = ""  # any of c, bias, residual and an activation

    def multiplications(self) -> int:
        return self.m * self.n * self.k * self.batches

    def sizes(self) -> list[int]:
        """The bytes of A, B and D."""
        counts = (self.m * self.k, self.k * self.n, self.m * self.n)
        return [count * self.batches * BYTES[kind] for count, kind in zip(counts, self.types.split())]

    def call(self, addresses: list[int], workspace: int) -> GemmArgs:
        args = GemmArgs(m=self.m, n=self.n, k=self.k, workspace=workspace, workspace_bytes=WORKSPACE_BYTES)
        args.math, args.batches[0] = MATHS[self.math], self.batches
        for name, address, kind, layout, size in zip(
            "abd", addresses, self.types.split(), self.layouts.split(), self.sizes()
        ):
            setattr(args, name, Matrix(address, TYPES[kind], LAYOUTS[layout]))
            getattr(args, f"{name}_options").batch_strides[0] = size // self.batches // BYTES[kind]
        for part in self.epilogue.split():
            if part == "bias":
                args.epilogue.column_bias = Vector(addresses[0], args.d.type)
            elif part == "c":
                args.c, args.beta = Matrix(addresses[3], args.d.type, args.d.layout), 1
                args.c_options = args.d_options
            elif part == "residual":
                args.epilogue.residual = Matrix(addresses[3], args.d.type, args.d.layout)
            else:
                args.epilogue.activation = ACTIVATIONS[part]
        return args


def drawn(generator: random.Random) -> Product:
    """Sizes are spread evenly in their logarithms, and are mostly as round as people's are."""

    def size(least: int, most: int) -> int:
        value, step = least * (most / least) ** generator.random(), generator.choice([16, 128, 256, 512])
        return max(round(value / step), 1) * step if value > step else max(round(value / 16), 1) * 16

    kinds = [{}] * 6 + [{"layouts": "column column column"}] * 4 + [{"layouts": "row row row"}]
    kinds += [{"types": "e4m3 e4m3 bf16"}, {"types": "s8 s8 s32"}, {"types": "bf16 s8 bf16"}]
    kinds += [{"epilogue": epilogue} for epilogue in EPILOGUES] + [{"layouts": "column row row"}]
    kind = generator.choice(kinds)
    batches = 1 if "types" in kind or "epilogue" in kind else generator.choice([1] * 4 + [size(16, 256)])
    is_deep = batches == 1 and generator.random() < 0.25  # as a weight gradient is
    while True:
        sizes = [size(64, 2500), size(8, 1500)] if is_deep else [size(256, 30000), size(8, 8000)]
        generator.shuffle(sizes)
        product = Product(*sizes, size(1000, 250000) if is_deep else size(64, 30000), batches=batches, **kind)
        if 1e7 < product.multiplications() < 1e11 and sum(product.sizes()) < 5e8:
            return product


def unchosen(generator: random.Random) -> Product:
    """As draw.py has them, which is mostly small or narrow. f16 takes as long as bf16, so it is left out."""
    row = draw.draw(generator, generator.choice(["bf16"] * 4 + ["e4m3", "s8"]), is_aligned=True)
    types, layouts = (" ".join(each) for each in zip(*(row[name].split(":") for name in "ABD")))
    return Product(row["m"], row["n"], row["k"], types, layouts, batches=row["batch_count"], epilogue="c" * row["beta"])


def benchmarked() -> list[Product]:
    """The benchmark's plain products of 16 and 8 bits."""
    types = {"bf16": "bf16 bf16 bf16", "e4m3": "e4m3 e4m3 bf16", "s8": "s8 s8 s32"}
    with (ROOT / "bench/gemm.tsv").open() as file:
        rows = [x for x in csv.DictReader(file, delimiter="\t") if x["set"] in ("large", "medium", "decode", "types")]
    return [
        Product(*(int(x[size]) for size in "mnk"), types[x["type"]], " ".join(x[name] for name in "ABD"))
        for x in rows
        if x["type"] in types
    ]


class Bench:
    """A GPU, with pools of Gaussian numbers for calls to rotate through."""

    def __init__(self) -> None:
        self.handle, self.pools = TilingHandle("gpu"), {}
        self.output, self.workspace = self.handle.malloc(POOL_BYTES), self.handle.malloc(WORKSPACE_BYTES)

    def pool(self, kind: str) -> int:
        if kind not in self.pools:
            values = np.random.default_rng(0).standard_normal(1 << 20) * (32 if kind == "s8" else 1)
            chunk = np.tile(to_bits(rounded(values.clip(-127, 127), kind), kind), 64 // BYTES[kind])
            self.pools[kind] = self.handle.malloc(POOL_BYTES // 2)
            for offset in range(0, POOL_BYTES // 2, chunk.nbytes):
                self.handle.upload(self.pools[kind] + offset, chunk)
        return self.pools[kind]

    def calls(self, product: Product, count: int, first: int = 0) -> list[GemmArgs]:
        a, b, d = (-(-size // 1024) * 1024 for size in product.sizes())
        kinds, sets = product.types.split(), int(ROTATED_BYTES / (a + b + d)) + 1
        starts = [((a + b) * (i % sets), d * (i % sets)) for i in range(first, first + count)]
        left, right = self.pool(kinds[0]), self.pool(kinds[1]) + a
        residual = self.pool(kinds[2]) + POOL_BYTES // 2 - d * sets
        return [product.call([left + x, right + x, self.output + y, residual + y], self.workspace) for x, y in starts]

    def compile(self, work: list[tuple[Product, list[Tiling]]]) -> None:
        def run(job: tuple[GemmArgs, Tiling]) -> None:
            self.handle.force(job[1])
            self.handle.gemm(job[0])

        jobs = [(self.calls(product, 1)[0], tiling) for product, tilings in work for tiling in tilings]
        random.Random(0).shuffle(jobs)
        with ThreadPoolExecutor(32) as threads:
            list(threads.map(run, jobs))
        self.handle.synchronize()

    def time(self, product: Product, tilings: list[Tiling], is_spaced: bool = False, rounds: int = 3) -> list[float]:
        count = min(max(int(ROTATED_BYTES / sum(product.sizes())) + 1, 4), 64)
        if product.multiplications() > LONG_MULTIPLICATIONS:
            count = int(SUSTAINED_MULTIPLICATIONS / product.multiplications()) + 1
        return self.handle.times(self.calls(product, count), tilings, rounds, is_spaced).round(2).tolist()

    def typical(self, product: Product, tilings: list[Tiling]) -> list[float]:
        """Halfway between back to back and spaced, since programs have some of each."""
        times = self.time(product, tilings)
        if min(times) > LONGEST_SPACED:
            return times
        return [round((x + y - SPACER) / 2, 2) for x, y in zip(times, self.time(product, tilings, is_spaced=True))]


def seen_by_model(handle: TilingHandle, product: Product) -> tuple[object, list[Tiling]]:
    return handle.tilings(product.call([1 << 32] * 4, 1 << 40))


def contenders(handle: TilingHandle, product: Product, count: int) -> list[Tiling]:
    """Half are the tilings that the model likes best, and half are drawn from those that it ranks next."""
    problem, tilings = seen_by_model(handle, product)
    order = np.argsort(handle.estimates(problem, array_of(tilings))).tolist()
    others = order[count // 2 : 3 * count]
    return [tilings[i] for i in order[: count // 2] + random.Random(0).sample(others, min(count // 2, len(others)))]


def measure(products: list[Product], count: int) -> None:
    bench = Bench()
    on_hopper = [product for product in products if seen_by_model(bench.handle, product)[1]]
    work = [(product, contenders(bench.handle, product, count)) for product in on_hopper]
    bench.compile(work)
    for product, tilings in work:
        card = list(bench.handle.card_of(seen_by_model(bench.handle, product)[0]))
        print(json.dumps([product, [x.values() for x in tilings], bench.typical(product, tilings), card]), flush=True)


def least_squares(residuals: object, start: np.ndarray, rounds: int = 40) -> np.ndarray:
    """Levenberg and Marquardt's method."""
    at, damping = start, 1.0
    for _ in range(rounds):
        here = residuals(at)
        slopes = np.stack([(residuals(at + step) - here) / 1e-4 for step in np.eye(len(at)) * 1e-4], 1)
        while damping < 1e6:
            moved = at - np.linalg.solve(slopes.T @ slopes + damping * np.eye(len(at)), slopes.T @ here)
            if np.sum(residuals(moved) ** 2) < np.sum(here**2):
                at, damping = moved, damping / 4
                break
            damping *= 4
    return at


def with_costs(header: str, costs: dict[str, float]) -> str:
    """The text of costs.h with these values. The comments stay, and so does the column in which they start."""

    def entry(found: re.Match[str]) -> str:
        name, spaces = found.groups()
        text = f"X({name}, {costs[name]:.3g})"
        return (text + " ").ljust(len(found[0])) if spaces else text

    return re.sub(r"\bX\(([A-Z0-9_]+), [^)]+\)( *)", entry, header)


def fit(paths: list[Path], pattern: str) -> list[tuple]:
    handle = TilingHandle("sim")
    rows = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    data = [
        (seen_by_model(handle, Product(*product))[0], array_of([Tiling(*x) for x in tilings]), np.array(times))
        for product, tilings, times, _ in rows
    ]
    for (problem, _, _), row in zip(data, rows):
        handle.card_of(problem)[:] = row[-1]
    start = np.log(list(handle.costs().values()))
    is_free = np.array([bool(re.match(pattern, name)) for name in handle.costs()])

    def residuals(logarithms: np.ndarray) -> np.ndarray:
        """What counts is the order of a product's best tilings, so those weigh most, and most of an error that they
        all share is forgiven. Large errors are damped. A weak pull holds the coefficients that no time depends on."""
        logarithms = np.where(is_free, logarithms, start)
        parts = [PULL * (logarithms - start)]
        for problem, tilings, times in data:
            errors = np.log(handle.estimates(problem, tilings, np.exp(logarithms)) / times)
            weights = times.min() / times
            centred = errors - 0.8 * np.average(errors, weights=weights**4)
            parts.append(weights**2 * centred / (1 + (centred / 0.05) ** 2) ** 0.25)
        return np.concatenate(parts)

    costs = np.exp(least_squares(residuals, start))
    COSTS_HEADER.write_text(with_costs(COSTS_HEADER.read_text(), dict(zip(handle.costs(), costs))))
    chosen = [int(np.argmin(handle.estimates(problem, tilings, costs))) for problem, tilings, _ in data]
    losses = np.array([times[i] / times.min() for i, (_, _, times) in zip(chosen, data)])
    mean = np.exp(np.log(losses).mean())
    print(f"On {len(data)} products, the choice takes {mean:.3f} of the best time, and {losses.max():.2f} at worst")
    return [(loss, row[0], x[1][i], x[1][int(x[2].argmin())]) for loss, row, x, i in zip(losses, rows, data, chosen)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    measuring, fitting = commands.add_parser("measure"), commands.add_parser("fit")
    measuring.add_argument("products", type=int)
    measuring.add_argument("--tilings", type=int, default=32, help="for each product")
    measuring.add_argument("--seed", type=int, default=0)
    fitting.add_argument("files", type=Path, nargs="+")
    fitting.add_argument(
        "--only", default="", help="a regular expression for the start of the names of the coefficients that may change"
    )
    flags = parser.parse_args()
    if flags.command == "measure":
        generator = random.Random(flags.seed)
        measure(benchmarked() + [(drawn, unchosen)[i % 2](generator) for i in range(flags.products)], flags.tilings)
    else:
        for loss, product, chosen, best in sorted(fit(flags.files, flags.only), key=lambda x: -x[0])[:10]:
            print(f"{loss:.2f} {Product(*product)}: {chosen}, not {best}")


if __name__ == "__main__":
    main()
