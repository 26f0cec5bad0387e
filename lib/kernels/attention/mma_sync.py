"""ldmatrix and mma.sync on plain words, for the kernels that keep their fragments in lists."""

from __future__ import annotations

import _core
from dirk import Float32, Int32, Uint32

MMA_K = 16


def load_matrices(address: Int32, transposes: bool) -> tuple:
    """Four matrices of 8 x 8 pairs of bytes, a word of each. Every lane gives the address of one row."""
    text = f"ldmatrix.sync.aligned.m8n8.x4{'.trans' * transposes}.shared.b16 {{$0, $1, $2, $3}}, [$4];"
    return _core.asm(text, address, result=(Uint32,) * 4, effects="reads", arch="sm_75")


def multiply(a: list, b: list, sums: list, dtype: type) -> tuple:
    """Adds the product of 16 x 16 and 16 x 8 numbers of 16 bits to a lane's four sums."""
    name = f"mma.sync.aligned.m16n8k16.row.col.f32.{dtype.ptx}.{dtype.ptx}.f32"
    text = name + " {$0, $1, $2, $3}, {$4}, {$5}, {$6};"
    return _core.asm(text, tuple(a), tuple(b), tuple(sums), result=(Float32,) * 4, arch="sm_80")
