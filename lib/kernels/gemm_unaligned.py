"""A loader and a store for the GEMM that move single elements, so any address, stride and extent will do."""

from __future__ import annotations

import dirk
from dirk import Float32, Int32, cute, pipeline, utils
from dirk.cute import arch
from dirk.cute.nvgpu import CopyUniversalOp, OperandMajorMode
from dirk.utils import hopper_helpers as sm90

from .gemm import MMA_ROWS, WARPGROUP, inside, read_inside, threads


class DirectLoader:
    """All threads of the producer load, side by side along the contiguous mode. Beyond the matrix they write zeros."""

    registers = 88
    IN_FLIGHT = 32  # loads by each thread

    def __init__(self, operands: tuple, layouts: tuple, cluster: tuple) -> None:
        assert cluster == (1, 1), "only TMA can multicast"
        self.operands = operands

    def make_pipeline(self, barriers: cute.Pointer, stages: int, consumers: int) -> pipeline.PipelineAsync:
        return pipeline.PipelineAsync.create(stages, threads(WARPGROUP), threads(consumers), barriers)

    def is_active(self, warp: Int32) -> bool:
        return True

    def releases(self, warp: Int32) -> dirk.Boolean:
        return arch.thread_idx()[0] % WARPGROUP == 0

    def start_tile(self, buffers: tuple, tile: tuple) -> list:
        return [self._partition(*operand) for operand in zip(self.operands, buffers, tile)]

    def _partition(self, matrix: cute.Tensor, buffer: cute.Tensor, index: Int32) -> tuple:
        """This thread's (values, batch, 1, step) of the matrix and of its coordinates, and the same of the stages."""
        if utils.LayoutEnum.from_tensor(matrix).is_k_major_a():
            lanes, values = cute.make_layout((2, 64), (64, 1)), (self.IN_FLIGHT, 1)
        else:
            lanes, values = cute.make_layout((64, 2)), (1, self.IN_FLIGHT)
        atom = cute.make_copy_atom(CopyUniversalOp(), matrix.dtype)
        thread = cute.make_tiled_copy_tv(atom, lanes, cute.make_layout(values)).get_slice(arch.thread_idx()[0])
        tile = cute.product_each(buffer.shape[:2])
        source, coordinates = [
            thread.partition_S(cute.local_tile(x, tile, (index, None)))
            for x in (matrix, cute.make_identity_tensor(matrix.shape))
        ]
        return source, coordinates, thread.partition_D(buffer), matrix.shape

    def load(self, copies: list, step: Int32, stage: Int32, barrier: cute.Pointer) -> None:
        for source, coordinates, to, shape in copies:
            for batch in dirk.range(cute.size(source, 1), unroll=1):
                to[None, batch, 0, stage].store(
                    read_inside(source[None, batch, 0, step], coordinates[None, batch, 0, step], shape)
                )
        arch.fence_view_async_shared()


class DirectStore:
    """Each thread writes its accumulators straight to D."""

    piece, bytes_per_consumer = (MMA_ROWS, 64), 0

    def __init__(self, d: cute.Tensor) -> None:
        self.d = d

    def start(self, memory: cute.Pointer, mma: cute.TiledMma, consumer: Int32, warp: Int32) -> None:
        dtype, major = mma.op.a_dtype, OperandMajorMode.K
        piece_mma = sm90.make_trivial_tiled_mma(dtype, dtype, major, major, Float32, (1, 1, 1), self.piece)
        self.thread = piece_mma.get_slice(arch.thread_idx()[0] % WARPGROUP)

    def store(self, values: cute.TensorSSA, where: tuple, number: int) -> None:
        d = self.d
        to, coordinates = [
            self.thread.partition_C(cute.local_tile(x, self.piece, where))
            for x in (d, cute.make_identity_tensor(d.shape))
        ]
        fragment = cute.make_rmem_tensor(to.shape, d.dtype)
        fragment.store(values.to(d.dtype))
        cute.copy(cute.make_copy_atom(CopyUniversalOp(), d.dtype), fragment, to, pred=inside(coordinates, d.shape))

    def finish(self) -> None:
        pass
