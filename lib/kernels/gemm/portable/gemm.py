"""The portable GEMM: D = epilogue(A B'), where A is (M, K), B is (N, K), and D is (M, N).

All of a block's threads load, multiply and store. The loads run `stages - 1` k-tiles ahead of the MMAs. A k-tile is
multiplied in k-blocks, and the reads of fragments from shared memory run one k-block ahead. So one barrier for each
k-tile is enough, and nothing waits for it but the next read.

    schedulers.py   which tiles a block computes
    loader.py       how a k-tile gets into a stage (stages.py)
    arithmetic.py   how the stages are multiplied: by which instruction (multipliers.py), as real or complex numbers
    store.py        how a finished tile gets through the epilogue to D

triangular.py has the kernel's subclasses for level-3 BLAS."""

from __future__ import annotations

import dirk
from _core import target_has
from dirk import Boolean, Int32, Int64, Uint64, cute, utils
from dirk.kernels import gemm
from dirk.kernels.gemm import portable

from ...common.calls import compile_call
from ...common.launches import follow_previous_kernel
from ..matrices import lines_are_rows
from ..problem import Problem, Product
from . import schedulers
from .arithmetic import Arithmetic
from .loader import LoadPipeline, loaders_for
from .multipliers import Multiplier, TensorCoreMultiplier, in_registers
from .plan import Plan
from .stages import Stages
from .store import Store

WIDEST_ACCESS = 16  # bytes
LONGEST_K_AFTER_PREFETCH = 512


def _check_plan(plan: Plan, multiplier: Multiplier) -> None:
    rows, columns = multiplier.tiled_mma.tile_of("C")
    if plan.tile[0] % rows or plan.tile[1] % columns:
        raise ValueError(f"with these warps, the tile must be a multiple of {rows} x {columns}, not {plan.tile[:2]}")
    if plan.tile[2] % multiplier.block_k:
        raise ValueError(f"the tile's k must be a multiple of {multiplier.block_k}, not {plan.tile[2]}")
    if plan.stages < 2:
        raise ValueError(f"there must be two stages or more, not {plan.stages}")


class Gemm:
    """Wherever something comes in a pair, `side` 0 is A's and `side` 1 is B's."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.problem = problem
        self.plan = plan
        self.tile = plan.tile
        self.d_columns = plan.tile[1] // 2 if problem.is_gated else plan.tile[1]  # of a tile
        self.arithmetic = Arithmetic(problem, plan)
        self.multiplier = self.arithmetic.multiplier
        self.threads = self.multiplier.tiled_mma.size
        _check_plan(plan, self.multiplier)

        self.stages = []
        for side, operand in enumerate((problem.a, problem.b)):
            is_k_major = lines_are_rows(operand.layout) == (side == 0)  # the caller's B is (K, N)
            self.stages.append(self.make_stages(side, is_k_major))
        self.stage_bytes = sum([stages.bytes_per_stage for stages in self.stages])

    def make_stages(self, side: int, is_k_major: bool) -> Stages:
        operand = (self.problem.a, self.problem.b)[side]
        dtype = self.multiplier.staged_dtypes[side]
        shape = (self.tile[side], self.multiplier.stored_columns(self.tile[2])[side])
        element_bytes = 2 * dtype.bytes if operand.element.is_complex else dtype.bytes
        layout, swizzle = self.multiplier.stage_layout(shape, element_bytes, is_k_major)
        return Stages(operand, dtype, layout, swizzle, is_k_major)

    def scheduler_class(self) -> type:
        return schedulers.GroupScheduler if self.problem.is_grouped else schedulers.TileScheduler

    def launch(self, resident_blocks: Int32, stream: Uint64) -> None:
        self.scheduler = self.scheduler_class()(self.problem, (self.tile[0], self.d_columns), resident_blocks)
        overlaps = target_has("dependent_launch")
        grid = self.scheduler.grid
        self.portable_gemm().launch(grid, self.threads, stream=stream, min_blocks_per_mp=1, use_pdl=overlaps)

    @cute.kernel
    def portable_gemm(self) -> None:
        # The store reuses the stages' memory. It needs to know the type and number of the results, not their values.
        ring_bytes = self.plan.stages * self.stage_bytes
        example = self.arithmetic.results(self.arithmetic.make_accumulators(self.tile[:2]))
        self.store = Store(self.problem, self.multiplier.tiled_mma, self.tile, example, ring_bytes)
        self.memory = utils.SmemAllocator().allocate(max(ring_bytes, self.store.shared_bytes), 1024)
        self.place_stages()
        follow_previous_kernel(lets_next_start=self.plan.form.splits_k)  # another product would share SMs unevenly
        self.scheduler.run(self.compute_tile)

    def place_stages(self) -> None:
        count = self.plan.stages
        self.stages[0].place(self.memory, count)
        self.stages[1].place(self.memory + count * self.stages[0].bytes_per_stage, count)

    def compute_tile(self, number: Int32, corner: tuple) -> None:
        """The tile of product `number` whose first element is at `corner`."""
        product = self.problem.at(number)
        accumulators = self.arithmetic.make_accumulators(self.tile[:2])

        # The store waits for each of its loads in turn, so those should find their lines in L2. They would not last
        # there through a long main loop.
        is_short = product.k <= LONGEST_K_AFTER_PREFETCH
        if is_short:
            product.epilogue.prefetch(corner, (self.tile[0], self.d_columns), self.threads)
        self.accumulate(accumulators, product, corner)
        if not is_short:
            product.epilogue.prefetch(corner, (self.tile[0], self.d_columns), self.threads)
        results = self.arithmetic.results(accumulators)
        if self.problem.takes_shortcuts(isinstance(self.multiplier, TensorCoreMultiplier)):
            results = self.recompute_non_finite(results, number, corner)
        self.store.write_tile(product, corner, results, self.memory)

    def recompute_non_finite(self, results: list, number: Int32, corner: tuple) -> list:
        """This is safe even if D is an operand: the store waits for every thread before it writes any of the tile."""

        def element_of(i: Int32) -> tuple:
            thread_mma = self.multiplier.tiled_mma.get_slice(cute.arch.thread_idx()[0])
            row, column = thread_mma.partition_C(cute.make_identity_tensor(self.tile[:2]))[i]
            d_row = corner[0] + row
            d_column = corner[1] + column % self.d_columns
            return d_row, d_column, self.problem.is_gated and column >= self.d_columns

        registers = [in_registers(component) for component in results]
        k_range = (Int64(0), self.problem.shape_of(number)[2])
        gemm.recompute.replace_non_finite(self.problem, number, registers, element_of, k_range)
        return [component.load() for component in registers]

    def accumulate(self, accumulators: list, product: Product, corner: tuple) -> None:
        """Adds the whole of a tile's product to the accumulators."""
        b_halves = product.b.halves(0) if self.problem.is_gated else [product.b]
        operands = ([product.a], b_halves)
        if self.is_better_aligned(operands):
            loads = self.make_pipeline(corner, operands, (WIDEST_ACCESS, WIDEST_ACCESS))
            self.main_loop(accumulators, product, corner, loads)
        else:
            loads = self.make_pipeline(corner, operands, self.plan.access_bytes)
            self.main_loop(accumulators, product, corner, loads)

    def is_better_aligned(self, operands: tuple) -> Boolean:
        """Whether the operands allow wider loads than the host could know, because their addresses or sizes are in
        device memory. If they might, the kernel has a main loop for each case."""
        forms = (self.problem.a.form, self.problem.b.form)
        is_unknown = self.problem.is_grouped or any([form.is_indirect or form.has_own_lds for form in forms])
        if not is_unknown or min(self.plan.access_bytes) == WIDEST_ACCESS:
            return False
        return all([matrix.has_aligned_lines(WIDEST_ACCESS) for matrices in operands for matrix in matrices])

    def make_pipeline(self, corner: tuple, operands: tuple, access_bytes: tuple) -> LoadPipeline:
        """`operands` has a list of matrices for each side."""
        loaders = []
        for side, matrices in enumerate(operands):
            if self.problem.b.packing and (side == 1 or self.problem.b.form.packing.is_reordered):
                loaders += portable.decoding.loaders_for(side, operands, corner[side], self.stages[side], self.threads)
                continue
            convert = self.arithmetic.converters[side]
            loaders += loaders_for(matrices, corner[side], self.stages[side], access_bytes[side], convert, self.threads)
        return LoadPipeline(loaders, self.plan.stages)

    def main_loop(self, accumulators: list, product: Product, corner: tuple, loads: LoadPipeline) -> None:
        ahead = self.plan.stages - 1
        k_blocks = self.tile[2] // self.multiplier.block_k
        elements_per_k_tile = self.tile[2] * max(8 // product.b.element.bits, 1)

        # Fill all the stages but one, and read the first fragments.
        for stage in dirk.range(ahead, unroll=1):
            loads.fetch(stage, stage)
            loads.deposit(stage)
        self.multiplier.start(product, corner, self.stages)
        loads.wait_for_oldest()
        reading = Int32(0)
        writing = Int32(ahead)
        first_fragments = self.multiplier.read(0, 0, 0)

        for k_tile in dirk.range(Int32(cute.ceil_div(product.k, elements_per_k_tile)), unroll=1):
            fragments = first_fragments
            if k_blocks == 1:
                loads.fetch(k_tile + self.plan.stages - 1, writing)
            for k_block in dirk.range_constexpr(1, k_blocks):
                ready = fragments
                fragments = self.multiplier.read(k_tile, reading, k_block)
                # Copies issued all at once would hold up the reads behind them, and cost FMAs an eighth of their speed.
                loads.fetch(k_tile + self.plan.stages - 1, writing, k_block - 1, k_blocks - 1)
                self.arithmetic.multiply(accumulators, ready)

            # The last k-block's MMAs come after the barrier, where they hide the reads of the next k-tile's first.
            loads.deposit(writing)
            loads.wait_for_oldest()
            writing = reading
            reading = reading + 1 if reading < ahead else 0
            following = self.multiplier.read(k_tile + 1, reading, 0)
            self.arithmetic.multiply(accumulators, fragments)
            for old, new in zip(first_fragments[0] + first_fragments[1], following[0] + following[1]):
                old.store(new.load())
            self.arithmetic.end_k_tile(accumulators, k_tile)
        loads.finish()


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        problem = Problem(plan.form)
        kernel_class = portable.triangular.kernel_class(problem) if problem.has_triangle else Gemm
        kernel_class(problem, plan).launch(resident_blocks, stream)

    return compile_call("gemm", launch)
