"""Copies a batch of operands to the workspace, in the form that TMA and wgmma need: aligned, and perhaps transposed or
converted. It runs before the GEMM. Its problem's A is the source, and its D is the destination, which is row-major."""

from __future__ import annotations

from dataclasses import dataclass

from dirk import Int32, Uint64, cute
from dirk.cute import Tensor, arch

from ...common.calls import compile_call
from ...common.conversions import tf32_low_part
from ..form import Form
from ..matrices import lines_are_rows
from ..problem import Problem

THREADS = 256
WIDEST_ACCESS = 16  # bytes


@dataclass(frozen=True)
class Plan:
    form: Form
    takes_low_part: bool  # D gets what TF32 leaves out of each f32, for 3xTF32


def _thread_tiling(problem: Problem) -> tuple:
    """How a block's threads lie in its tile, and the rows and columns that each thread copies."""
    vector = WIDEST_ACCESS // max(problem.a.element.dtype.bytes, problem.d.element.dtype.bytes)
    if not lines_are_rows(problem.a.layout) or problem.form.a.is_mirrored:
        # To transpose, a thread reads the columns of a square and writes its rows. A warp covers whole sectors of both.
        side = min(vector, 8)
        return cute.make_layout(((8, 2), (4, 4)), ((4, 128), (1, 32))), (side, side)
    if problem.a.alignment == WIDEST_ACCESS:
        return cute.make_layout((8, 32), (32, 1)), (4, vector)
    return cute.make_layout((2, 128), (128, 1)), (16, 1)


def _transposed(tensor: Tensor) -> Tensor:
    return cute.make_tensor(tensor.iterator, cute.select(tensor.layout, (1, 0)))


@cute.kernel
def repack(problem: Problem, tiles: tuple, takes_low_part: bool) -> None:
    arch.griddepcontrol_launch_dependents()
    threads, thread_tile = _thread_tiling(problem)
    column, row, batch = cute.idx2crd(arch.block_idx()[0], (tiles[1], tiles[0], problem.count))
    nested = threads.get_hier_coord(arch.thread_idx()[0])
    in_tile = [cute.crd2idx(x, shape) for x, shape in zip(nested, threads.shape)]
    where = (row * cute.size(threads, 0) + in_tile[0], column * cute.size(threads, 1) + in_tile[1])

    # A partition's first mode must run along the matrix's lines, so that its accesses are vectors.
    def down_columns(matrix: Tensor) -> Tensor:
        return cute.local_tile(matrix, thread_tile, where)

    def along_rows(matrix: Tensor) -> Tensor:
        return _transposed(down_columns(matrix))

    arch.griddepcontrol_wait()
    matrices = problem.matrices_of(batch)
    source = matrices["a"]
    destination = matrices["d"]
    if lines_are_rows(source.layout):
        values = source.fetch(along_rows)[0].load()
    else:
        values = _transposed(source.fetch(down_columns)[0]).load()
    values = tf32_low_part(values) if takes_low_part else values.to(destination.element.dtype)
    destination.write(along_rows, [values])


def specialise(plan: Plan) -> object:
    def launch(resident_clusters: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        threads, thread_tile = _thread_tiling(problem)
        block_tile = tuple([cute.size(threads, mode) * thread_tile[mode] for mode in range(2)])
        tiles = cute.ceil_div((problem.m, problem.n), block_tile)
        grid = cute.size(tiles) * problem.count
        repack(problem, tiles, plan.takes_low_part).launch(grid, THREADS, stream=stream, use_pdl=True)

    return compile_call("repack", launch)
