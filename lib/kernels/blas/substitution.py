"""Solves T X = alpha B for a small lower triangle T, by forward substitution. trsm does its diagonal blocks this way,
and not by their inverses, which would lose accuracy on an ill-conditioned triangle.

A team of threads copies the triangle and a strip of B into shared memory. One thread for each column of the strip then
solves it in registers, and all read the same element of the triangle at once. An upper triangle comes with negative
strides, which make it a lower one."""

from __future__ import annotations

from dataclasses import dataclass

import _core
import dirk
from dirk import Boolean, Float64, Int32, Int64, Uint64, cute, utils
from dirk.cute import arch

from ..common.calls import argument, compile_call
from ..common.elements import ELEMENTS

LOADS_IN_FLIGHT = 16  # elements for each thread


@dataclass(frozen=True)
class Plan:
    type: str
    order: int  # the most rows of the triangle
    columns: int  # of a strip
    team: int  # the threads that move a strip and its triangle
    teams: int  # in a block
    has_unit_diagonal: bool
    conjugates_triangle: bool
    is_indirect: bool  # each matrix of a batch has its address in an array
    # Whether a matrix's rows are contiguous, so that neighbouring threads should move along them.
    triangle_by_rows: bool
    source_by_rows: bool
    result_by_rows: bool


# A number is a tuple of one real part, or of a real and an imaginary one.


def minus_product(x: tuple, a: tuple, b: tuple) -> tuple:
    fma = cute.math.fma
    if len(x) == 1:
        return (fma(-a[0], b[0], x[0]),)
    return fma(a[1], b[1], fma(-a[0], b[0], x[0])), fma(-a[1], b[0], fma(-a[0], b[1], x[1]))


def share(part: object, size: object) -> object:
    """part / size, which for the larger part is 1 or -1 even if that is infinite."""
    return cute.math.copysign(type(part)(1), part) if abs(part) == size else part / size


def quotient(x: tuple, pivot: tuple) -> tuple:
    """A complex pivot is scaled first, since its squares could overflow or vanish."""
    if len(x) == 1:
        return (x[0] / pivot[0],)
    size = max(abs(pivot[0]), abs(pivot[1]))
    real, imaginary = share(pivot[0], size), share(pivot[1], size)
    norm = pivot[0] * real + pivot[1] * imaginary
    return (x[0] * real + x[1] * imaginary) / norm, (x[1] * real - x[0] * imaginary) / norm


def scaled(x: tuple, alpha: tuple) -> tuple:
    """A real alpha scales each part alone, so that an infinite one does not make the other NaN."""
    parts = tuple(alpha[0] * part for part in x)
    if len(x) == 2 and alpha[1] != 0:
        parts = parts[0] - alpha[1] * x[1], parts[1] + alpha[1] * x[0]
    return parts


class Matrices:
    """A batch in global memory, with strides in bytes."""

    def __init__(self, name: str, dtype: type, parts: int, conjugates: bool = False) -> None:
        self.dtype, self.parts, self.conjugates = dtype, parts, conjugates
        self.address = argument(Int64, f"{name}_data")
        self.offset = argument(Int64, f"{name}_offset")  # of the element that the kernel takes for the first
        self.batch_stride = argument(Int64, f"{name}_batch_stride")
        self.strides = [argument(Int64, f"{name}_{axis}_stride") for axis in ("row", "column")]

    def start_of(self, batch: Int32, is_indirect: bool) -> Int64:
        address = self.address + Int64(batch) * self.batch_stride
        if is_indirect:
            address = cute.make_ptr(Int64, address, cute.AddressSpace.gmem, 8).read(range(1))[0]
        return address + self.offset

    def _pointer(self, start: Int64, place: tuple) -> cute.Pointer:
        address = start + sum(Int64(index) * stride for index, stride in zip(place, self.strides))
        return cute.make_ptr(self.dtype, address, cute.AddressSpace.gmem, self.parts * self.dtype.bytes)

    def load(self, start: Int64, place: tuple, is_inside: Boolean, otherwise: object) -> tuple:
        number = (self.dtype(otherwise), self.dtype(0))[: self.parts]
        if is_inside:
            number = tuple(self._pointer(start, place).read(range(self.parts)))
        return (number[0], -number[1]) if self.conjugates else number

    def store(self, start: Int64, place: tuple, is_inside: Boolean, number: tuple) -> None:
        if is_inside:
            self._pointer(start, place).write(range(self.parts), number)


class Numbers:
    """One team's array in shared memory."""

    def __init__(self, start: cute.Pointer, parts: int) -> None:
        self.start, self.parts = start, parts

    def __getitem__(self, index: Int32) -> tuple:
        return tuple((self.start + index * self.parts).read(range(self.parts)))

    def __setitem__(self, index: Int32, number: tuple) -> None:
        (self.start + index * self.parts).write(range(self.parts), number)


class Substitution:
    def __init__(self, plan: Plan) -> None:
        element = ELEMENTS[plan.type]
        self.plan, self.dtype, self.parts = plan, element.dtype, 1 + element.is_complex
        self.rows, self.columns = argument(Int32, "rows"), argument(Int32, "columns")
        self.batches = argument(Int32, "batches")
        self.alpha = [self.dtype(argument(Float64, name)) for name in ("alpha", "alpha_imaginary")]
        self.triangle = Matrices("triangle", self.dtype, self.parts, plan.conjugates_triangle)
        self.source = Matrices("source", self.dtype, self.parts)
        self.result = Matrices("result", self.dtype, self.parts)
        self.strips = cute.ceil_div(self.columns, plan.columns)  # of one matrix
        self.pitch = plan.columns + 1  # of a strip in shared memory, so that a column crosses all the banks

    def launch(self, stream: Uint64) -> None:
        blocks = cute.ceil_div(self.strips * self.batches, self.plan.teams)
        threads = self.plan.team * self.plan.teams
        overlaps = _core.target_has("dependent_launch")
        # Told that one block on an SM is enough, ptxas does not spill to fit more.
        self.substitute().launch(blocks, threads, stream=stream, min_blocks_per_mp=1, use_pdl=overlaps)

    @cute.kernel
    def substitute(self) -> None:
        plan, smem = self.plan, utils.SmemAllocator()
        team, member = arch.thread_idx()[0] // plan.team, arch.thread_idx()[0] % plan.team
        number = arch.block_idx()[0] * plan.teams + team
        batch, first_column = number // self.strips, number % self.strips * plan.columns
        rows = self.rows if batch < self.batches else 0
        triangle = self.allocate(smem, plan.order * (plan.order + 1) // 2, team)
        strip = self.allocate(smem, plan.order * self.pitch, team)
        if _core.target_has("dependent_launch"):
            arch.griddepcontrol_launch_dependents()
            arch.griddepcontrol_wait()
        a, b, x = [
            matrices.start_of(min(batch, self.batches - 1), plan.is_indirect)
            for matrices in (self.triangle, self.source, self.result)
        ]

        # Past the last row the triangle is the identity, so those rows solve harmlessly.
        for places in self.rounds(member, plan.order, plan.triangle_by_rows):
            numbers = [
                self.triangle.load(a, (i, j), (i < rows) & (j + plan.has_unit_diagonal <= i), i == j) for i, j in places
            ]
            for (i, j), element in zip(places, numbers):
                if j <= i:
                    triangle[self.packed(i, j)] = element
        for places in self.rounds(member, plan.columns, plan.source_by_rows):
            places = [(i, j, first_column + j) for i, j in places]
            numbers = [
                self.source.load(b, (i, column), (i < rows) & (column < self.columns), 0) for i, _, column in places
            ]
            for (i, j, _), element in zip(places, numbers):
                strip[i * self.pitch + j] = scaled(element, self.alpha)
        arch.sync_threads()

        if member < plan.columns:
            self.solve_column(triangle, strip, member)
        arch.sync_threads()

        for places in self.rounds(member, plan.columns, plan.result_by_rows):
            for i, j in places:
                column = first_column + j
                self.result.store(x, (i, column), (i < rows) & (column < self.columns), strip[i * self.pitch + j])

    def allocate(self, smem: utils.SmemAllocator, count: int, team: Int32) -> Numbers:
        size = count * self.parts
        return Numbers(smem.allocate_array(self.dtype, size * self.plan.teams, 16) + team * size, self.parts)

    def packed(self, i: Int32, j: Int32) -> Int32:
        """The triangle is kept by columns, without its zeros."""
        return j * (2 * self.plan.order - 1 - j) // 2 + i

    def rounds(self, member: Int32, width: int, by_rows: bool) -> list:
        """This thread's (row, column) pairs in a matrix of `order` rows, in groups whose loads overlap."""
        length = width if by_rows else self.plan.order  # of a line that is contiguous in global memory
        line, along = member // length, member % length
        lines = [line + step for step in range(0, self.plan.order * width // length, self.plan.team // length)]
        places = [(line, along) if by_rows else (along, line) for line in lines]
        return [places[first : first + LOADS_IN_FLIGHT] for first in range(0, len(places), LOADS_IN_FLIGHT)]

    def solve_column(self, triangle: Numbers, strip: Numbers, column: Int32) -> None:
        order = self.plan.order
        x = [strip[i * self.pitch + column] for i in range(order)]
        for j in dirk.range_constexpr(order):
            if not self.plan.has_unit_diagonal:
                x[j] = quotient(x[j], triangle[self.packed(j, j)])
            strip[j * self.pitch + column] = x[j]
            for i in dirk.range_constexpr(j + 1, order):
                x[i] = minus_product(x[i], triangle[self.packed(i, j)], x[j])


def specialise(plan: Plan) -> object:
    return compile_call("trsm", lambda resident_blocks, stream: Substitution(plan).launch(stream))
