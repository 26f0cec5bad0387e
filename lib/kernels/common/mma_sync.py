"""ldmatrix and mma.sync on plain words, for the kernels that keep their fragments in lists."""

from __future__ import annotations

import _core
from dirk import Float32, Int32, Uint32

MMA_K = 16


def load_matrices(address: Int32, count: int = 4, transposes: bool = False) -> tuple:
    """Matrices of 8 x 8 pairs of bytes, a word of each. Every lane gives the address of one row.

    Unlike ld, ldmatrix needs no fence before TMA's next write to the stage."""
    results = ", ".join([f"${i}" for i in range(count)])
    text = f"ldmatrix.sync.aligned.m8n8.x{count}{'.trans' * transposes}.shared.b16 {{{results}}}, [${count}];"
    return _core.asm(text, address, result=(Uint32,) * count, effects="reads", arch="sm_75")


def multiply(a: list, b: list, sums: list, dtype: type) -> tuple:
    """Adds the product of 16 x k and k x 8 numbers to a lane's four sums. The type and b's words give k."""
    name, k = ("tf32", 8) if dtype.width == 32 else (dtype.ptx, 8 * len(b))
    text = f"mma.sync.aligned.m16n8k{k}.row.col.f32.{name}.{name}.f32 {{$0, $1, $2, $3}}, {{$4}}, {{$5}}, {{$6}};"
    return _core.asm(text, tuple(a), tuple(b), tuple(sums), result=(Float32,) * 4, arch="sm_80")
