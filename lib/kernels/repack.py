"""Copies a matrix of 16-bit elements to another stride and address, so that TMA can load it."""

from __future__ import annotations

from dirk import Int32, Int64, Uint64, cute
from dirk.cute import arch

from .edges import read_inside, write_inside
from .matrices import matrix

TILE = (16, 256)
THREADS = cute.make_layout((2, 128), (128, 1))


@cute.kernel
def repack(source: cute.Tensor, destination: cute.Tensor, tiles: tuple) -> None:
    arch.griddepcontrol_launch_dependents()
    where = cute.idx2crd(arch.block_idx()[0], tiles[::-1])[::-1]

    def mine(whole: cute.Tensor) -> cute.Tensor:
        return cute.local_partition(cute.local_tile(whole, TILE, where), THREADS, arch.thread_idx()[0])

    arch.griddepcontrol_wait()
    write_inside(destination, mine, read_inside(source, mine))


@cute.jit
def launch(
    source: Int64, source_ld: Int64, to: Int64, to_ld: Int64, rows: Int32, columns: Int32, stream: Uint64
) -> None:
    matrices = [matrix("f16", True, address, ld, (rows, columns)) for address, ld in ((source, source_ld), (to, to_ld))]
    tiles = cute.ceil_div((rows, columns), TILE)
    repack(*matrices, tiles).launch(cute.size(tiles), cute.size(THREADS), stream=stream, use_pdl=True)


def specialise() -> object:
    return cute.compile(launch, *[0] * 7)
