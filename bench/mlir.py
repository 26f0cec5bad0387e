"""Measures the MLIR figures: python3 bench/mlir.py BUILD. Each is the median wall time of a whole `dirk run`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CASES = Path(__file__).resolve().parent.parent / "tests/cases/mlir/ok"
SIZE = 256

# The innermost body has five operations; the loops' own are not counted.
PRODUCT = f"""!m = memref<{SIZE}x{SIZE}xf32>
memref.global @a : !m = dense<1.5>
memref.global @c : !m = dense<0.0>
func.func @main() {{
  %a = memref.get_global @a : !m
  %c = memref.get_global @c : !m
  affine.for %i = 0 to {SIZE} {{ affine.for %j = 0 to {SIZE} {{ affine.for %k = 0 to {SIZE} {{
    %x = memref.load %a[%i, %k] : !m
    %y = memref.load %a[%k, %j] : !m
    %p = arith.mulf %x, %y : f32
    %q = arith.addf %p, %x : f32
    memref.store %q, %c[%i, %j] : !m
  }} }} }}
  return
}}"""


def seconds(text: str, runs: int, status: int = 0) -> float:
    times = []
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(text)
        file.flush()
        command = [Path(sys.argv[1]) / "dirk", "run", "--device=sim", file.name]
        for _ in range(runs):
            start = time.perf_counter()
            result = subprocess.run(command, capture_output=True, check=False)
            times.append(time.perf_counter() - start)
            if result.returncode != status:
                sys.exit(result.stderr.decode())
    return statistics.median(times)


def main() -> None:
    wmma = (CASES / "wmma_f32_async.mlir").read_text()
    print(f"The 16x16 wmma program, from file to output on the simulator: {seconds(wmma, 51) * 1e3:.1f} ms")
    # Its last line is already lowered, which ends the run as soon as all before it has been parsed.
    large = f"module {{\n{wmma}}}\n" * 2500 + "gpu.binary\n"
    print(f"Parsing MLIR: {len(large) / seconds(large, 5, status=1) / 1e6:.0f} MB/s")
    print(f"MLIR host loops: {5 * SIZE**3 / seconds(PRODUCT, 3) / 1e6:.0f} million operations a second")


if __name__ == "__main__":
    main()
