"""Operands on the device, amid poison: NaN, or random bits where the type has no NaN."""

from __future__ import annotations

import numpy as np
from libdirk import CONJUGATE, LAYOUTS, POINTER_ARRAY, TYPES, Matrix, MatrixOptions, Pair, Vector
from numerics import FORMATS, TF32_IGNORED, from_bits, is_integer, packed, to_bits, unpacked

LONGEST_GAP = 1 << 14  # elements between lines that are filled and checked, so that a huge stride costs nothing


def round_up(value, unit):
    return -(-value // unit) * unit


def poisoned(kind, size, random):
    """The encodings in this many bytes."""
    return unpacked(
        random.integers(0, 256, size, np.uint8) if is_integer(kind) else np.full(size, 0xFF, np.uint8), kind
    )


def stored_bits(values, kind, random):
    """With noise in the bits that must be ignored."""
    bits = to_bits(values, kind)
    return bits | random.integers(0, TF32_IGNORED, bits.shape, np.uint32, endpoint=True) if kind == "tf32" else bits


class Memory:
    """A trial's allocations. Each is its own, and ends at its last byte, so that a checker sees any overrun."""

    def __init__(self, handle):
        self.handle, self.owned = handle, []

    def allocate(self, size):
        self.owned.append(self.handle.malloc(max(size, 1)))
        return self.owned[-1]

    def hold(self, values, item_type):
        array = np.array(values, item_type, ndmin=1)
        address = self.allocate(array.nbytes)
        self.handle.upload(address, array)
        return address

    def upload_pieces(self, addresses, cuts, data):
        for address, piece in zip(addresses, np.split(data, cuts)):
            self.handle.upload(address, piece)

    def download_pieces(self, addresses, cuts, sent):
        pieces = zip(addresses, np.split(sent, cuts))
        return np.concatenate([self.handle.download(at, piece.size, np.uint8) for at, piece in pieces])

    def release(self):
        while self.owned:
            self.handle.free(self.owned.pop())


class Arena(Memory):
    """Memory for one trial after another from a single allocation, since a GPU's are slow to make and free."""

    def __init__(self, handle, size):
        super().__init__(handle)
        self.start = self.next = handle.malloc(size)
        self.end = self.start + size

    def allocate(self, size):
        if self.next + size >= self.end:
            return super().allocate(size)
        address, self.next = self.next, round_up(self.next + size + 1, 256)
        return address

    def release(self):
        super().release()
        self.next = self.start


def lines_of(storage, rows, columns):
    """How many lines, ld apart, a matrix has; their length; and the rows or columns that one line interleaves."""
    across, along = (rows, columns) if storage.layout.startswith("row") else (columns, rows)
    width = 256 // FORMATS[storage.kind].bits if storage.layout.endswith("interleaved") else 1
    return -(-across // width), along * width, width


class Arrangement:
    """Where an operand's matrices lie in one allocation, in elements. Products that broadcast share a matrix."""

    def __init__(self, storage, batches, extents, bound, guard):
        """extents has the rows and columns of each product's matrix, and bound the most that they may be."""
        self.storage, bits = storage, FORMATS[storage.kind].bits
        self.unit, self.aligned = max(8 // bits, 1), 128 // bits
        self.counts = [1 if level in storage.broadcast else batches[level] for level in (0, 1)]
        self.users = [
            i % self.counts[0] + j % self.counts[1] * self.counts[0]
            for j in range(batches[1])
            for i in range(batches[0])
        ]
        self.extents = [(0, 0)] * (self.counts[0] * self.counts[1])
        for matrix, used in zip(self.users, extents):
            self.extents[matrix] = tuple(map(max, self.extents[matrix], used))

        numbers = range(len(self.extents))
        self.ld = self.padded(bound)
        if storage.lds:
            self.lds = [self.padded(self.extents[i]) + i % 3 * self.aligned for i in numbers]
        else:
            self.lds = [self.padded(self.extents[i]) if storage.padding is None else self.ld for i in numbers]
        lines = lines_of(storage, *bound)[0]
        pitch = round_up(lines * max(self.ld, *self.lds), self.aligned) + self.aligned + storage.gap * self.unit
        self.strides = [pitch, pitch * self.counts[0] + 2 * self.aligned]
        if storage.batching == "heads":
            self.strides, self.ld = [self.ld, pitch * self.counts[0]], self.ld * self.counts[0]
            self.lds = [self.ld] * len(numbers)
        first = guard + storage.shift * self.unit
        self.starts = [first + int(np.dot(divmod(i, self.counts[0])[::-1], self.strides)) for i in numbers]
        if storage.batching == "pointers":
            self.starts = self.starts[1::2] + self.starts[::2]  # in an order that no stride gives
            self.strides = [1, self.counts[0]]
        self.strides = Pair(*(0 if level in storage.broadcast else self.strides[level] for level in (0, 1)))

    def padded(self, extents):
        length, padding = lines_of(self.storage, *extents)[1], self.storage.padding
        if padding is None:
            return round_up(length, self.unit)
        return round_up(max(length, 1), self.aligned) + padding * self.unit


class Plane:
    """An allocation, and the host's image of it. The image leaves out most of each long gap between lines."""

    def __init__(self, memory, arrangement, guard, random):
        self.memory, self.arrangement, self.kind = memory, arrangement, arrangement.storage.kind
        storage, form, unit = arrangement.storage, FORMATS[self.kind], arrangement.unit
        shapes = [lines_of(storage, *extents) for extents in arrangement.extents]
        line_starts = [
            start + ld * np.arange(lines)
            for start, ld, (lines, _, _) in zip(arrangement.starts, arrangement.lds, shapes)
        ]
        starts = np.sort(np.concatenate([[0], *line_starts]))
        reach = round_up(max(length for _, length, _ in shapes) + guard + LONGEST_GAP, unit)
        left_out = np.maximum(np.diff(starts, prepend=0) - reach, 0)
        skipped = np.cumsum(left_out)

        self.places, end = [], min(arrangement.starts)
        for firsts, (_, length, width), extents in zip(line_starts, shapes, arrangement.extents):
            firsts = firsts - skipped[np.searchsorted(starts, firsts)]
            by_rows = storage.layout.startswith("row")
            across, along = map(np.arange, extents if by_rows else extents[::-1])
            place = (firsts[across // width] + across % width)[:, None] + along * width
            self.places.append(place if by_rows else place.T)
            end = max(end, firsts.max(initial=0) + length)
        size = int(round_up(end, unit) + guard) * form.bits // 8
        self.image = poisoned(self.kind, size, random)
        self.address = memory.allocate(size + int(skipped[-1]) * form.bits // 8)
        self.cuts = (starts - skipped)[left_out > 0] * form.bits // 8
        self.piece_addresses = [self.address_of(start) for start in [0, *starts[left_out > 0]]]

    def address_of(self, element):
        return self.address + int(element) * FORMATS[self.kind].bits // 8

    def fill(self, matrices, random):
        """Uploads the image with these matrices in it, or with none."""
        for place, values in zip(self.places, matrices or ()):
            self.image[place] = stored_bits(values, self.kind, random)
        self.memory.upload_pieces(self.piece_addresses, self.cuts, packed(self.image, self.kind))

    def fetch(self, name, may_change):
        """The matrices, having checked that nothing else was written."""
        sent = packed(self.image, self.kind)
        data = self.memory.download_pieces(self.piece_addresses, self.cuts, sent)
        matrices = []
        if may_change:
            image = unpacked(data, self.kind)
            for place in self.places:
                matrices.append(from_bits(image[place], self.kind))
                image[place] = self.image[place]
            data = packed(image, self.kind)
        if not np.array_equal(data, sent):
            offsets = np.flatnonzero(data != sent) - (self.address_of(self.arrangement.starts[0]) - self.address)
            raise AssertionError(f"{len(offsets)} bytes wrongly written, at {offsets[:8]} from the start of {name}")
        return matrices

    def argument(self):
        addresses = [self.address_of(start) for start in self.arrangement.starts]
        is_table = self.arrangement.storage.batching == "pointers"
        return self.memory.hold(addresses, np.uint64) if is_table else addresses[0]


class Operand:
    """The matrices or vectors of one argument, for every product."""

    def __init__(self, memory, name, arrangement, planes, guard, random):
        self.name, self.arrangement, self.random, self.values = name, arrangement, random, None
        self.planes = [Plane(memory, arrangement, guard, random) for _ in range(planes)]
        storage, data = arrangement.storage, self.planes[0].argument()
        is_packed = storage.padding is None and storage.batching != "heads"
        ld = 0 if is_packed or storage.lds else arrangement.ld
        self.matrix = Matrix(data, TYPES[storage.kind], LAYOUTS[storage.layout], ld)
        self.vector = Vector(data, TYPES[storage.kind], arrangement.strides)
        self.options = MatrixOptions(
            arrangement.strides,
            self.planes[1].argument() if planes == 2 else None,
            memory.hold([arrangement.lds[matrix] for matrix in arrangement.users], np.int64) if storage.lds else None,
            POINTER_ARRAY * (storage.batching == "pointers") + CONJUGATE * storage.conjugate,
        )

    def fill(self, matrices):
        """None leaves poison everywhere."""
        parts = [np.real, np.imag] if len(self.planes) == 2 else [np.asarray]
        for plane, part in zip(self.planes, parts):
            plane.fill(matrices and [part(matrix) for matrix in matrices], self.random)

    def fetch(self, may_change=False):
        planes = [plane.fetch(self.name, may_change) for plane in self.planes]
        if len(planes) == 1:
            return planes[0]
        return [np.stack(parts, -1).view(np.complex128)[..., 0] for parts in zip(*planes)]
