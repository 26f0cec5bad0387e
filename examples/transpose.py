"""Transposes a matrix through shared memory. Delete the barrier, and the simulator points at the read."""

import sys

import dirk
from dirk import cute


@cute.kernel
def transpose(source: cute.Tensor, result: cute.Tensor) -> None:
    x, y, _ = cute.arch.thread_idx()
    column, row, _ = cute.arch.block_idx()
    tile = dirk.utils.SmemAllocator().allocate_tensor(source.element_type, cute.make_layout((32, 32), stride=(33, 1)))
    tile[y, x] = cute.local_tile(source, (32, 32), (row, column))[y, x]
    cute.arch.sync_threads()
    cute.local_tile(result, (32, 32), (column, row))[y, x] = tile[x, y]


@cute.jit
def main(source: cute.Tensor, result: cute.Tensor) -> None:
    rows, columns = source.shape
    transpose(source, result).launch(grid=(columns // 32, rows // 32, 1), block=(32, 32, 1))


if len(sys.argv) != 3:
    sys.exit("usage: dirk run transpose.py A.npy T.npy")
source = cute.runtime.load(sys.argv[1])
assert source.shape[0] % 32 == 0 and source.shape[1] % 32 == 0, "the extents must be multiples of 32"
result = cute.runtime.zeros(source.shape[::-1], source.element_type)
main(source, result)
cute.runtime.save(sys.argv[2], result)
