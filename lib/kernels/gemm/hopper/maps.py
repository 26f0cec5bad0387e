"""The kernel that runs before a GEMM whose addresses, lds or sizes are in device memory. It makes each product's tensor
maps in the workspace, by pointing copies of the GEMM's own at that product's matrices.

Only here does it turn out whether TMA can take those. A product that it cannot take gets its sizes written to a table,
where every other has zeros. Hopper's GEMM passes over these products, and the portable kernel then computes them."""

from __future__ import annotations

from dirk import Boolean, Int32, Int64, Uint64, cute
from dirk.cute import arch
from dirk.cute.nvgpu import cpasync

from ...common.calls import compile_call
from ...common.tma import STRIDE_UNIT
from ..matrices import Matrix
from ..problem import Problem
from .batches import left_sizes
from .gemm import Gemm
from .plan import Plan as Plan

THREADS = 32
STRIDE_LIMIT = 2**40  # bytes


def _suits_tma(matrix: Matrix, is_written: bool) -> Boolean:
    """TMA may write the whole of the 16 bytes in which a line ends."""
    _, (length, _) = matrix.lines(0)
    size = matrix.element.dtype.bytes
    offsets = matrix.addresses[0] | matrix.ld * size | (length * size if is_written else 0)
    return (offsets % STRIDE_UNIT == 0) & (matrix.ld >= length) & (matrix.ld < STRIDE_LIMIT // size)


class MapMaker:
    def __init__(self, gemm: Gemm) -> None:
        self.problem = gemm.problem
        sources = [source for each in gemm.loader.sources for source in each]
        self.users = [*sources, gemm.store.destinations[0]]  # each has an atom and a batch
        self.left_sizes = left_sizes()

    def launch(self, stream: Uint64) -> None:
        self.make_tensor_maps().launch(cute.ceil_div(self.problem.count, THREADS), THREADS, stream=stream, use_pdl=True)

    @cute.kernel
    def make_tensor_maps(self) -> None:
        number = arch.block_idx()[0] * THREADS + arch.thread_idx()[0]
        arch.griddepcontrol_launch_dependents()
        arch.griddepcontrol_wait()
        if number < self.problem.count:
            sizes = self.problem.sizes_of(number)
            matrices = [user.batch.matrix_of(number) for user in self.users]
            is_taken = all([size > 0 for size in sizes])
            for matrix in matrices:
                is_taken &= _suits_tma(matrix, is_written=matrix is matrices[-1])
            if is_taken:
                for user, matrix in zip(self.users, matrices):
                    tensor_map = user.batch.tensor_map_of(number)
                    cpasync.copy_tensormap(user.atom, tensor_map)
                    cpasync.update_tma_descriptor(user.atom, matrix.planes()[0], tensor_map)
                cpasync.fence_tma_desc_release()
            (self.left_sizes + Int64(number) * 3).write((0, 1, 2), [0 if is_taken else Int32(size) for size in sizes])


def specialise(plan: Plan) -> object:
    def launch(resident_clusters: Int32, stream: Uint64) -> None:
        MapMaker(Gemm(Problem(plan.form, plan.transposes), plan)).launch(stream)

    return compile_call("make_tensor_maps", launch)
