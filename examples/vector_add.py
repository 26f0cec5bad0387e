"""Adds two vectors of any length: dirk run examples/vector_add.py"""

from dirk import cute
from dirk.cute import runtime

THREADS = 256


@cute.kernel
def add_kernel(a: cute.Tensor, b: cute.Tensor, c: cute.Tensor) -> None:
    i = cute.arch.block_idx()[0] * THREADS + cute.arch.thread_idx()[0]
    if i < cute.size(c):
        c[i] = a[i] + b[i]


@cute.jit
def add(a: cute.Tensor, b: cute.Tensor, c: cute.Tensor) -> None:
    add_kernel(a, b, c).launch(grid=cute.ceil_div(cute.size(c), THREADS), block=THREADS)


vector = runtime.make_fake_compact_tensor(cute.Float32, (cute.sym_int(),))
compiled = cute.compile(add, vector, vector, vector)

for length in (5, 1000):
    a, b = runtime.from_list(list(range(length))), runtime.from_list([i * i for i in range(length)])
    c = runtime.empty(length)
    compiled(a, b, c)
    print(length, c.tolist()[-3:])
