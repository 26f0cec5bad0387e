"""Moves an operand from global memory into the stages, one k-tile after another.

A line is a row or a column of the operand, whichever is contiguous in global memory. Each thread moves a few short
vectors of a few lines. They go by cp.async if they arrive unchanged. Otherwise they go through registers, where they
can be converted and transposed."""

from __future__ import annotations

from math import gcd

import _core
from dirk import Int32, Int64, Uint8, Uint32, cute
from dirk.cute import Tensor, arch
from dirk.kernels.gemm import portable

from ...common.bounds import WORD, copy_or_zero, load_or_zero, unpack_words
from ...common.memory import CACHE_LINE, SECTOR
from ..matrices import Matrix, lines_are_rows
from .stages import Stages, store_in_memory_order

WIDEST_STORE = 16  # bytes


def _contiguous_elements(line: Tensor) -> int:
    """How many of the first elements are neighbours in memory."""
    offsets = line.offsets()
    return next((i for i, offset in enumerate(offsets) if offset != i), len(offsets))


class Loader:
    """Fills `stages`, which is (position along a line, line, stage), from one plane of a matrix of (rows, K). The
    tile begins at `first_row`. Whatever lies beyond the matrix arrives as zeros.

    `access_bytes` is the most that one load may take: it divides the address and the length of every line. `convert`
    is a function of one value, or None. A subclass can find its elements in another way, by overriding the four
    methods that follow __init__."""

    def __init__(
        self,
        matrix: Matrix,
        plane: int,
        first_row: Int32,
        stages: Tensor,
        access_bytes: int,
        convert: object,
        threads: int,
    ) -> None:
        self.dtype = matrix.element.dtype if matrix.element.bits >= 8 else Uint8
        self.is_k_major = lines_are_rows(matrix.layout)
        self.convert = convert
        self.in_flight = []  # the loads into registers that `deposit` has yet to store
        self.line_length, self.lines = cute.product_each(stages.shape[:2])
        loaded_bytes = self.dtype.bytes
        staged_bytes = stages.dtype.bytes

        # A thread moves `vector` elements of a line at a time. If the stage is transposed, it does so for `fold`
        # neighbouring lines together, so that it can store whole words.
        contiguous = _contiguous_elements(stages[None, 0, 0])
        is_transposed = contiguous < self.line_length
        if is_transposed:
            longest = contiguous
        else:
            longest = min(access_bytes, WIDEST_STORE * loaded_bytes // staged_bytes) // loaded_bytes
        self.vector = gcd(max(longest, WORD // loaded_bytes), self.line_length)
        self.fold = WORD // staged_bytes if contiguous * staged_bytes < WORD else 1
        self.access_bytes = min(access_bytes, self.vector * loaded_bytes)
        arrives_unchanged = not convert and contiguous >= self.vector
        self.is_async = _core.target_has("cp_async") and arrives_unchanged and self.access_bytes >= WORD

        # Neighbouring threads cover a cache line of one line, or only a sector if they transpose. If the tile has too
        # few lines to keep every thread busy that way, they cover more.
        covered_bytes = SECTOR if is_transposed else CACHE_LINE
        wanted = max(covered_bytes // (self.vector * loaded_bytes), threads // (self.lines // self.fold))
        power_of_two = 1 << (wanted.bit_length() - 1)
        threads_along = gcd(gcd(power_of_two, self.line_length // self.vector), threads)
        threads_across = threads // threads_along
        along, across = cute.idx2crd(arch.thread_idx()[0], (threads_along, threads_across))

        # Both pairs are (along a line, across the lines).
        self.thread_offset = (along * self.vector, across * self.fold)
        self.pass_shape = (threads_along * self.vector, threads_across * self.fold)  # what all threads move at once
        self.stages = cute.domain_offset((*self.thread_offset, 0), stages)
        self.point_at(matrix, plane, first_row)

    def point_at(self, matrix: Matrix, plane: int, first_row: Int32) -> None:
        """Works out what the addresses of all the tile's k-tiles have in common."""
        source, (length, line_count) = matrix.lines(plane)
        components = 2 if matrix.element.is_complex else 1
        origin = (0, first_row) if self.is_k_major else (Int64(first_row) * components, 0)
        self.source = cute.domain_offset((origin[0] + self.thread_offset[0], origin[1] + self.thread_offset[1]), source)
        if self.is_k_major:
            self.k = Int64(length)
            self.rows_left = Int32(line_count - first_row)
            self.tile_k = self.line_length
        else:
            self.k = Int64(line_count)
            self.rows_left = Int32(min(length - origin[0], self.line_length))
            self.tile_k = self.lines
        self.last_byte_mask = matrix.last_byte_mask() if self.access_bytes < WORD else None

    def cursor_at(self, k_tile: Int32) -> tuple:
        """Where the thread's first line of a k-tile is, and how much of the matrix lies beyond that."""
        first_k = Int64(Uint32(k_tile)) * self.tile_k
        source = cute.domain_offset((first_k, 0) if self.is_k_major else (0, first_k), self.source)
        return source, self._remaining_at(k_tile)

    def next_pass(self, cursor: tuple) -> tuple:
        """Moves a cursor on to the thread's next line."""
        source, remaining = cursor
        return cute.domain_offset((0, self.pass_shape[1]), source), remaining

    def locate(self, cursor: tuple, along: int, line: int, folded: int) -> tuple:
        """The address of the element at `along` in the line `line + folded`, and whether it exists. Both count from
        the thread's first element, and the cursor is at `line`."""
        source, (elements_left, lines_left) = cursor
        address = cute.domain_offset((along, folded), source).iterator.address
        return address, line + folded < (lines_left if along < elements_left else 0)

    def _remaining_at(self, k_tile: Int32) -> tuple:
        """How much of the matrix lies beyond the thread's first element, along its line and across the lines. Along k
        it counts no further than it must, so that the result fits 32 bits."""
        whole_k_tiles = Int32(self.k // self.tile_k)
        rest = Int32(self.k % self.tile_k)
        k_left = min(whole_k_tiles - k_tile, 2) * self.tile_k + rest
        along, across = (k_left, self.rows_left) if self.is_k_major else (self.rows_left, k_left)
        return along - self.thread_offset[0], across - self.thread_offset[1]

    def fetch(self, k_tile: Int32, stage: Int32, portion: int, portions: int) -> None:
        """Starts one portion of the loads of a k-tile, which may lie beyond the last. Loads into registers are all in
        the first portion, since they must end sooner."""
        cursor = self.cursor_at(k_tile)
        first_lines = range(0, self.lines, self.pass_shape[1])
        for number, line in enumerate(first_lines):
            own_portion = number * portions // len(first_lines) if self.is_async else 0
            if own_portion == portion:
                for start in range(0, self.line_length, self.pass_shape[0]):
                    self._fetch_vector(cursor, start, line, stage)
            cursor = self.next_pass(cursor)

    def _fetch_vector(self, cursor: tuple, start: int, line: int, stage: Int32) -> None:
        is_in_tile = self.thread_offset[1] + line < self.lines
        words = []
        for folded in range(self.fold):
            for along in range(start, start + self.vector, self.access_bytes // self.dtype.bytes):
                address, is_inside = self.locate(cursor, along, line, folded)
                if not self.is_async:
                    words += load_or_zero(address, self.access_bytes, is_inside & is_in_tile)
                elif is_in_tile:
                    destination = cute.domain_offset((along, line, stage), self.stages).iterator._swizzled_address()
                    copy_or_zero(destination, address, self.access_bytes, is_inside)
        if words:
            self.in_flight.append((start, line, is_in_tile, words, cursor))

    def deposit(self, stage: Int32) -> None:
        """Converts what `fetch` has loaded into registers, and stores it in the stage."""
        for start, line, is_in_tile, words, cursor in self.in_flight:
            if self.last_byte_mask is not None:  # then each word is one byte
                _, (bytes_left, _) = cursor
                bytes_left -= start
                words = [word & self.last_byte_mask if i + 1 == bytes_left else word for i, word in enumerate(words)]
            values = unpack_words(words, self.access_bytes, self.dtype)
            if self.convert:
                values = list(map(self.convert, values))
            destination = cute.domain_offset((start, line, stage), self.stages)[None, None, 0]
            if is_in_tile:
                store_in_memory_order(cute.local_tile(destination, (self.vector, self.fold), (0, 0)), values)
        self.in_flight = []


def loaders_for(
    matrices: list, first_row: Int32, stages: Stages, access_bytes: int, convert: object, threads: int
) -> list:
    """A loader for each plane of each of the matrices, which each fill an equal section of the stages' rows."""
    loader_class = portable.gather.GatherLoader if matrices[0].view else Loader
    if matrices[0].table is not None:
        loader_class = portable.indexed.IndexedLoader
    loaders = []
    for section, matrix in enumerate(matrices):
        for plane in range(len(matrix.addresses)):
            destination = stages.as_lines(section, len(matrices), plane)
            loaders.append(loader_class(matrix, plane, first_row, destination, access_bytes, convert, threads))
    return loaders


class LoadPipeline:
    """All the loaders of a tile, which fill a ring of `stages` stages."""

    def __init__(self, loaders: list, stages: int) -> None:
        self.loaders = loaders
        self.stages = stages
        self.is_async = any([loader.is_async for loader in loaders])

    def fetch(self, k_tile: Int32, stage: Int32, portion: int = 0, portions: int = 1) -> None:
        """Starts one portion of a k-tile's loads."""
        for loader in self.loaders:
            loader.fetch(k_tile, stage, portion, portions)

    def deposit(self, stage: Int32) -> None:
        """Call it after a k-tile's last portion."""
        for loader in self.loaders:
            loader.deposit(stage)
        if self.is_async:
            arch.cp_async_commit_group()

    def wait_for_oldest(self) -> None:
        """Waits until the oldest k-tile is in its stage. Every thread has then also finished with the stage before
        that, which the next fetch overwrites."""
        if self.is_async:
            arch.cp_async_wait_group(self.stages - 2)
        arch.sync_threads()

    def finish(self) -> None:
        """Waits for this thread's copies of the k-tiles beyond the last, before the stages' memory is reused."""
        if self.is_async:
            arch.cp_async_wait_group(0)
