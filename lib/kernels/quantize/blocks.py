"""Quantises a batch of matrices to FP8, with a scale for each block. The threads hold a tile in registers while they
find its blocks' largest magnitudes, so memory is crossed once each way. The problem's A is the source, and its D is the
destination."""

from __future__ import annotations

from dataclasses import dataclass

from _core import target_has
from dirk import Float32, Int32, Uint32, Uint64, cute, utils
from dirk.cute import TensorSSA, arch
from dirk.cute.vector import elementwise

from ..common.calls import compile_call
from ..common.conversions import convert_vector
from ..gemm.form import Form
from ..gemm.matrices import lines_are_rows
from ..gemm.problem import Problem
from ..gemm.thread_tiles import row_partition

THREADS = 256
VECTOR = 16  # neighbouring elements of a row that one thread takes
LEAST_SCALE = 2.0**-126  # whose reciprocal is finite
FRACTION_BITS = 0x7FFFFF


@dataclass(frozen=True)
class Plan:
    form: Form
    tile: tuple[int, int]  # the rows and columns that a block of threads takes. They are whole blocks of scales
    power_of_two: bool  # each scale is rounded up to one


def largest_magnitude(values: TensorSSA, threads: int) -> Float32:
    """Among the values of that many neighbouring threads. NaNs do not count."""
    largest = Float32(0)
    for x in values.values:
        largest = arch.fmax(largest, abs(x))
    return arch.warp_reduction_max(largest, threads)


def largest_in_columns(own: Float32, threads_per_row: int) -> Float32:
    """Among the threads of the block that have the same columns."""
    thread = arch.thread_idx()[0]
    rows = THREADS // threads_per_row
    shared = utils.SmemAllocator().allocate_tensor(Float32, cute.make_layout((threads_per_row, rows)))
    shared[thread] = own
    arch.sync_threads()
    return largest_magnitude(shared[thread % threads_per_row, None].load(), 1)


def scale_for(largest: Float32, limit: float, power_of_two: bool) -> Float32:
    scale = arch.fmax(largest / limit, LEAST_SCALE)
    if not power_of_two:
        return scale
    return ((scale.bitcast(Uint32) + FRACTION_BITS) & ~Uint32(FRACTION_BITS)).bitcast(Float32)


def divided(values: TensorSSA, scale: Float32) -> TensorSSA:
    """One step of Newton's method makes the product with the reciprocal as exact as a division, which costs more."""
    reciprocal = 1 / scale

    def divide(x: Float32) -> Float32:
        estimate = x * reciprocal
        return cute.math.fma(-cute.math.fma(estimate, scale, -x), reciprocal, estimate)

    return elementwise(divide, values)


@cute.kernel
def quantize(problem: Problem, plan: Plan, tiles: tuple) -> None:
    block = plan.form.a_scales
    threads_per_row = plan.tile[1] // VECTOR
    tile_column, tile_row, number = cute.idx2crd(arch.block_idx()[0], (tiles[1], tiles[0], problem.count))
    own_row, own_vector = divmod(arch.thread_idx()[0], threads_per_row)
    row_threads = THREADS // threads_per_row
    count = plan.tile[0] // row_threads
    is_transposed = not lines_are_rows(problem.a.layout)  # then a thread's rows are neighbours, and load together
    in_tile = [own_row * count + i if is_transposed else own_row + i * row_threads for i in range(count)]
    rows = [tile_row * plan.tile[0] + row for row in in_tile]
    column = tile_column * plan.tile[1] + own_vector * VECTOR
    partitions = [row_partition(row, column, VECTOR) for row in rows]
    if target_has("dependent_launch"):
        arch.griddepcontrol_launch_dependents()
        arch.griddepcontrol_wait()

    matrices = problem.matrices_of(number)
    source, destination = matrices["a"], matrices["d"]
    if is_transposed:
        where = (tile_row * row_threads + own_row, tile_column * threads_per_row + own_vector)
        loaded = source.fetch(lambda matrix: cute.local_tile(matrix, (count, VECTOR), where))[0]
        fragments = [loaded[i, None] for i in range(count)]
    else:  # every load starts before the first is used
        fragments = [source.fetch(partition)[0] for partition in partitions]
    vectors = [convert_vector(fragment.load(), Float32) for fragment in fragments]
    largest = [largest_magnitude(vector, block.depth // VECTOR) for vector in vectors]
    if block.lines > 1:
        own = largest_magnitude(TensorSSA(largest, len(largest), Float32), 1)
        largest = [largest_in_columns(own, threads_per_row)] * len(rows)

    scales = problem.scales_of(number)[0]
    for row, partition, vector, magnitude in zip(rows, partitions, vectors, largest):
        scale = scale_for(magnitude, destination.element.limits[1], plan.power_of_two)
        destination.write(partition, [convert_vector(divided(vector, scale), destination.element.dtype)])
        starts_block = (row % block.lines == 0) & (column % block.depth == 0)
        if starts_block & (row < problem.m) & (column < problem.n):
            scales.pointer_to(row, column).write((0,), (scale,))


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        tiles = cute.ceil_div((problem.m, problem.n), plan.tile)
        grid = cute.size(tiles) * problem.count
        quantize(problem, plan, tiles).launch(grid, THREADS, stream=stream, use_pdl=target_has("dependent_launch"))

    return compile_call("quantize", launch)
