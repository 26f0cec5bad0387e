"""Convolution with small groups on tensor cores, in one or two dimensions.

A *bundle* is as many groups as fill one mma.sync. Their weights form a block-diagonal matrix for each tap, which a warp
keeps in its registers. A block loads a tile of pixels into shared memory once, with its halo, and every tap reads it
from there. Several blocks share an SM, so that some load while others multiply.

Whatever has an item for each axis starts with the width."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import dirk
from _core import target_has
from dirk import Boolean, Float32, Int32, Int64, TFloat32, Uint32, Uint64, cute
from dirk.cute import arch

from ..common.bounds import copy_or_zero, load_or_zero
from ..common.calls import argument, compile_call
from ..common.conversions import convert
from ..common.launches import follow_previous_kernel
from ..common.mma_sync import load_matrices, multiply
from ..gemm.form import Form
from ..gemm.problem import Problem
from ..gemm.thread_tiles import row_partition
from .tensors import Access, Activations, Weights, Window, advanced

CHUNK = 16  # bytes of one cp.async, and of one row of ldmatrix
MMA_M, MMA_N = 16, 8
NO_ROW = (0, 0)


@dataclass(frozen=True)
class Plan:
    form: Form  # of D and the epilogue, with all the groups side by side
    kind: str  # "fprop", "dgrad" or "wgrad"
    x: Access
    y: Access
    filter: tuple[int, int]  # tap r of pixel p of y meets x at first + p * stride + r * dilation
    first: tuple[int, int]
    stride: tuple[int, int]
    dilation: tuple[int, int]
    group: tuple[int, int]  # the channels of x and of y in a group
    groups: int  # in a bundle
    warp_channels: int  # that a warp writes of a bundle. In a weight gradient they are x's, beside 16 of y's
    warps: tuple[int, int, int]  # that share a bundle; for as many bundles; and that share those bundles' pixels
    pitches: tuple[int, int]  # bytes from pixel to pixel of x and of y in shared memory
    loads_weight_pairs: bool  # w is contiguous and aligned along the channels that are summed


def _shared(dtype: type, address: Int32, alignment: int) -> cute.Pointer:
    return cute.make_ptr(dtype, address, cute.AddressSpace.smem, alignment)


class Box:
    """Some pixels of some images, in the order in which they lie in shared memory."""

    def __init__(self, name: str) -> None:
        self.width, self.height = [cute.FastDivmodDivisor(argument(Int32, f"{name}_box{axis}")) for axis in range(2)]
        self.images = argument(Int32, f"{name}_box2")
        self.size = self.width.divisor * self.height.divisor * self.images

    def place_of(self, number: Int32) -> tuple:
        rest, along_width = divmod(number, self.width)
        image, along_height = divmod(rest, self.height)
        return along_width, along_height, image

    def number_at(self, along_width: Int32, along_height: Int32, image: Int32) -> Int32:
        return (image * self.height.divisor + along_height) * self.width.divisor + along_width


class Bundled:
    """What the kinds share. A tile is a box of y's pixels. In a data gradient, each stands for a stride of x's."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.problem = Problem(plan.form)
        self.tile, self.halo = Box("tile"), Box("halo")
        self.images, self.tiles = argument(Int32, "images"), argument(Int32, "tiles")
        self.tiles_along = [cute.FastDivmodDivisor(argument(Int32, f"tiles_along{axis}")) for axis in range(2)]
        self.bundles = argument(Int32, "bundles")
        self.bundle_blocks = cute.FastDivmodDivisor(cute.ceil_div(self.bundles, plan.warps[1]))
        self.splits = argument(Int32, "splits")  # the blocks that share out one bundle's tiles
        self.channels = [plan.groups * count for count in plan.group]  # of x and of y in a bundle
        self.threads = cute.size(plan.warps) * arch.WARP_SIZE
        self.taps = [(w, h) for h in range(plan.filter[1]) for w in range(plan.filter[0])]

    def launch(self, stream: Uint64) -> None:
        grid, smem = self.bundle_blocks.divisor * self.splits, argument(Int32, "shared_bytes")
        overlaps = target_has("dependent_launch")
        self.bundled().launch(grid, self.threads, smem=smem, stream=stream, min_blocks_per_mp=3, use_pdl=overlaps)

    @cute.kernel
    def bundled(self) -> None:
        self.split, block = divmod(arch.block_idx()[0], self.bundle_blocks)
        self.first_bundle = block * self.plan.warps[1]
        self.part, self.own_bundle, self.pixel_warp = cute.idx2crd(arch.warp_idx(), self.plan.warps)
        self.bundle = self.first_bundle + self.own_bundle
        self.lane = arch.lane_idx()
        self.memory = Int32(arch.get_dyn_smem(Float32, CHUNK).address)
        follow_previous_kernel()
        self.compute()

    def shift_of(self, tap: tuple) -> list:
        return [first + r * dilation for first, r, dilation in zip(self.plan.first, tap, self.plan.dilation)]

    def corner_of(self, tile: Int32) -> tuple:
        rest, along_width = divmod(tile, self.tiles_along[0])
        image, along_height = divmod(rest, self.tiles_along[1])
        return along_width * self.tile.width.divisor, along_height * self.tile.height.divisor, image * self.tile.images

    def start_loading(self, side: int, box: Box, corner: tuple, memory: Int32) -> None:
        """The block's channels of x or y. Beyond the tensor they are zeros."""
        tensor = (self.x, self.y)[side]
        per_chunk = CHUNK // tensor.dtype.bytes
        chunks = self.plan.warps[1] * self.channels[side] // per_chunk
        first_channel, pitch, width = (
            self.first_bundle * self.channels[side],
            self.plan.pitches[side],
            box.width.divisor,
        )
        own_chunks = min((self.bundles * self.channels[side] - first_channel) // per_chunk, chunks)
        for row in dirk.range(arch.warp_idx(), box.height.divisor * box.images, cute.size(self.plan.warps), unroll=1):
            image, along_height = divmod(row, box.height)
            has_row = (Uint32(corner[1] + along_height) < Uint32(tensor.extents[1])) & (corner[2] + image < self.images)
            start = tensor.address_of(corner[2] + image, first_channel, (corner[0], corner[1] + along_height))
            for number in dirk.range(self.lane, width * chunks, arch.WARP_SIZE, unroll=1):
                pixel, chunk = map(Int32, divmod(Uint32(number), chunks))
                exists = has_row & (Uint32(corner[0] + pixel) < Uint32(tensor.extents[0])) & (chunk < own_chunks)
                source = advanced(start, tensor.strides[0], pixel) + Int64(chunk * CHUNK)
                copy_or_zero(memory + (row * width + pixel) * pitch + chunk * CHUNK, source, CHUNK, exists)

    def finish_loading(self, size: Int32) -> None:
        """An MMA would cut f32 short, so the `size` bytes that were loaded are rounded to TF32 first."""
        arch.cp_async_commit_group()
        arch.cp_async_wait_group(0)
        arch.sync_threads()
        if self.dtype is Float32:
            for offset in dirk.range(arch.thread_idx()[0] * CHUNK, size, self.threads * CHUNK, unroll=2):
                values = _shared(Float32, self.memory + offset, CHUNK).read(range(4))
                _shared(TFloat32, self.memory + offset, CHUNK).write(range(4), [convert(x, TFloat32) for x in values])
            arch.sync_threads()


class Pixels(Bundled):
    """The forward pass and the data gradient. An MMA's rows are pixels, and its columns are the channels that it
    writes, in an order that gives each lane neighbouring ones."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.is_forward = plan.kind == "fprop"
        self.read, self.written = (0, 1) if self.is_forward else (1, 0)
        self.lane_channels = plan.warp_channels // 4
        counts = (1, self.lane_channels) if self.is_forward else (self.lane_channels, 1)
        self.x, self.y = Activations("x", plan.x, counts[0]), Activations("y", plan.y, counts[1])
        self.source, self.target = (self.x, self.y) if self.is_forward else (self.y, self.x)
        self.dtype = self.source.dtype
        self.w = Weights((plan.x, plan.y)[self.read].type)
        self.read_steps, self.written_steps = (plan.stride, (1, 1)) if self.is_forward else ((1, 1), plan.stride)
        self.phases = [
            self.reads_of((w, h)) for h in range(self.written_steps[1]) for w in range(self.written_steps[0])
        ]
        self.lowest = [min([offset[axis] for reads in self.phases for _, offset in reads]) for axis in range(2)]

    def reads_of(self, phase: tuple) -> list:
        """The taps that reach the pixels of a phase, each with the offset at which it reads."""
        if self.is_forward:
            return [(tap, self.shift_of(tap)) for tap in self.taps]
        splits = [[divmod(*pair) for pair in zip(self.distances(phase, tap), self.plan.stride)] for tap in self.taps]
        return [(tap, (w[0], h[0])) for tap, (w, h) in zip(self.taps, splits) if not w[1] and not h[1]]

    def distances(self, place: tuple, tap: tuple) -> list:
        """From y's first pixel to the one that meets this pixel of x, times the stride."""
        return [position - shift for position, shift in zip(place, self.shift_of(tap))]

    def weight_address(self, read: Int32, written: Int32, tap: tuple) -> tuple:
        """Of the weight between two of the bundle's channels, and whether they are in one group."""
        of_x, of_y = (read, written) if self.is_forward else (written, read)
        group, channel = divmod(of_x, self.plan.group[0])
        exists = (group == of_y // self.plan.group[1]) & (self.bundle < self.bundles)
        return self.w.address_of(self.bundle * self.channels[1] + of_y, channel, tap), exists

    def load_weights(self, tap: tuple, mma_column: int) -> list:
        """B's fragments, with a register for each chunk of the channels that are read."""
        column, lane_in_quad = divmod(self.lane, 4)
        written = self.part * self.plan.warp_channels + column // 2 * self.lane_channels + 2 * mma_column + column % 2
        per_word, words = 4 // self.dtype.bytes, []
        for first in range(0, self.channels[self.read], 4 * per_word):
            places = [self.weight_address(first + lane_in_quad * per_word + i, written, tap) for i in range(per_word)]
            if per_word == 2 and not self.plan.loads_weight_pairs:
                low, high = [load_or_zero(address, 2, exists)[0] for address, exists in places]
                words.append(low | high << 16)
            else:
                words.append(load_or_zero(places[0][0], 4, places[0][1])[0])
        if self.dtype is Float32:
            return [convert(word.bitcast(Float32), TFloat32).bitcast(Uint32) for word in words]
        return words

    def load_tile(self, tile: Int32) -> None:
        *place, image = self.corner_of(tile)
        corner = [position * step + lowest for position, step, lowest in zip(place, self.read_steps, self.lowest)]
        self.start_loading(self.read, self.halo, (*corner, image), self.memory)

    def compute(self) -> None:
        self.load_tile(self.split)
        columns = range(self.plan.warp_channels // MMA_N)
        weights = {tap: [self.load_weights(tap, column) for column in columns] for tap in self.taps}
        for tile in dirk.range(self.split, self.tiles, self.splits, unroll=1):
            self.finish_loading(self.halo.size * self.plan.pitches[self.read])
            end = self.tile.size if self.bundle < self.bundles else 0
            for first in dirk.range(self.pixel_warp * MMA_M, end, self.plan.warps[2] * MMA_M, unroll=1):
                self.compute_pixels(weights, self.corner_of(tile), first)
            if tile + self.splits < self.tiles:
                arch.sync_threads()
                self.load_tile(tile + self.splits)

    def compute_pixels(self, weights: dict, corner: tuple, first: Int32) -> None:
        """An MMA's rows of the tile, in every phase."""
        *place, image = self.tile.place_of(min(first + self.lane % MMA_M, self.tile.size - 1))
        pixel = self.halo.number_at(place[0] * self.read_steps[0], place[1] * self.read_steps[1], image)
        bundle_bytes = self.channels[self.read] * self.dtype.bytes
        address = self.memory + pixel * self.plan.pitches[self.read] + self.own_bundle * bundle_bytes
        rows = [first + self.lane // 4 + half * 8 for half in range(2)]
        places = [[a + b for a, b in zip(corner, self.tile.place_of(row))] for row in rows]
        for phase in dirk.range(len(self.phases), unroll=1) if len(self.phases) > 1 else [0]:
            sums = [(Float32(0),) * 4] * (self.plan.warp_channels // MMA_N)
            for number, reads in enumerate(self.phases):  # registers cannot be indexed at run time
                if phase == number:
                    sums = self.multiply(sums, weights, reads, address)
            offsets = cute.idx2crd(phase, self.written_steps)
            channel = self.bundle * self.channels[self.written] + self.part * self.plan.warp_channels
            channel += self.lane % 4 * self.lane_channels
            for half, (row, (*place, image)) in enumerate(zip(rows, places)):
                place = [position * step + offset for position, step, offset in zip(place, self.written_steps, offsets)]
                window = self.target.at(image, [*place, 0], channel)
                if window.has(0, NO_ROW) & (row < self.tile.size) & (image < self.images):
                    self.write(window, [value for fragment in sums for value in fragment[2 * half : 2 * half + 2]])

    def multiply(self, sums: list, weights: dict, reads: list, address: Int32) -> list:
        pitch, chunks = self.plan.pitches[self.read], self.channels[self.read] * self.dtype.bytes // CHUNK
        for (tap, offset), chunk in product(reads, range(0, chunks, 2)):
            count = min(chunks - chunk, 2)
            pixels = self.halo.number_at(offset[0] - self.lowest[0], offset[1] - self.lowest[1], 0)
            a = load_matrices(address + self.lane // MMA_M % count * CHUNK + pixels * pitch + chunk * CHUNK, 2 * count)
            sums = [multiply(a, b[chunk : chunk + count], old, self.dtype) for b, old in zip(weights[tap], sums)]
        return sums

    def write(self, window: Window, values: list) -> None:
        """Another group's channels, and pixels beyond y, have been multiplied by zeros. That is exact unless the other
        factor is infinite or NaN, which then shows in the sum."""
        if not abs(sum(values[1:], values[0])) < Float32.inf:
            for i in dirk.range(len(values), unroll=1):
                first = values[0] if abs(values[0]) < Float32.inf else self.recompute(window, window.channel + i)
                values = [*values[1:], first]
        window.is_inside = True
        partition = row_partition(window.number_of(0, NO_ROW), window.channel, len(values))
        results = self.problem.at(0).epilogue([cute.TensorSSA(values, len(values), Float32)], partition)
        window.write(NO_ROW, [results[0].values])

    def recompute(self, window: Window, channel: Int32) -> Float32:
        """Term by term, from global memory. Nothing changes a NaN, so it stops there."""
        plan, total, term = self.plan, Float32(0), Int32(0)
        group, own = divmod(channel, plan.group[self.written])
        while (term < plan.group[self.read] * len(self.taps)) & (total == total):
            other, tap = cute.idx2crd(term, (plan.group[self.read], plan.filter))
            if self.is_forward:
                place = [a * step + b for a, step, b in zip(window.corner, plan.stride, self.shift_of(tap))]
                weight, is_term = self.w.load(channel, other, tap, True), Boolean(True)
            else:
                place, rests = zip(*map(divmod, self.distances(window.corner, tap), plan.stride))
                weight, is_term = self.w.load(group * plan.group[1] + other, own, tap, True), rests[0] | rests[1] == 0
            source = self.source.at(window.image, [*place, 0], group * plan.group[self.read] + other)
            exists = source.has(0, NO_ROW)
            if is_term & (self.is_forward or exists):
                total = cute.math.fma(self.source.load_values(source.address, 1, exists)[0], weight, total)
            term += 1
        return total


class Filters(Bundled):
    """The weight gradient. An MMA's rows are y's channels, its columns are x's, and its k runs along the pixels. Each
    split writes one product of D's batch, of which it keeps the blocks on the diagonal."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.x, self.y = Activations("x", plan.x, 1), Activations("y", plan.y, 1)
        self.dtype = self.x.dtype
        self.lowest = [min([self.shift_of(tap)[axis] for tap in self.taps]) for axis in range(2)]
        self.mma_k = 32 // self.dtype.bytes
        self.parts = (self.channels[0] // plan.warp_channels, cute.ceil_div(self.channels[1], MMA_M))

    def compute(self) -> None:
        """Shared memory holds x's halo, y's tile, and a pixel of zeros."""
        plan = self.plan
        self.y_memory = self.memory + self.halo.size * plan.pitches[0]
        self.zeros = self.y_memory + self.tile.size * plan.pitches[1]
        if arch.thread_idx()[0] < max(plan.pitches) // 4:
            _shared(Uint32, self.zeros + arch.thread_idx()[0] * 4, 4).write((0,), (Uint32(0),))
        sums = {tap: [(Float32(0),) * 4] * (plan.warp_channels // MMA_N) for tap in self.taps}
        for tile in dirk.range(self.split, self.tiles, self.splits, unroll=1):
            *place, image = corner = self.corner_of(tile)
            in_x = [position * step + lowest for position, step, lowest in zip(place, plan.stride, self.lowest)]
            self.start_loading(0, self.halo, (*in_x, image), self.memory)
            self.start_loading(1, self.tile, corner, self.y_memory)
            self.finish_loading(self.zeros - self.memory)
            step = plan.warps[2] * self.mma_k
            for first in dirk.range(self.pixel_warp * self.mma_k, self.tile.size, step, unroll=1):
                self.multiply(sums, corner, first)
            arch.sync_threads()
        self.write(self.share(sums))

    def locate(self, corner: tuple, number: Int32) -> tuple:
        """Where a pixel of the tile has the bundle's channels of y, and those of x for each tap. One that y does not
        have is no term, so both its factors are zeros."""
        *place, image = self.tile.place_of(number)
        exists = (number < self.tile.size) & self.y.at(0, [corner[0] + place[0], corner[1] + place[1], 0], 0).has(
            0, NO_ROW
        )
        pixel = self.halo.number_at(place[0] * self.plan.stride[0], place[1] * self.plan.stride[1], image)
        of_x, of_y = [self.own_bundle * channels * self.dtype.bytes for channels in self.channels]
        of_x += self.memory + pixel * self.plan.pitches[0] if exists else self.zeros
        of_y += self.y_memory + number * self.plan.pitches[1] if exists else self.zeros
        pitch = self.plan.pitches[0] if exists else 0
        offsets = {tap: [a - b for a, b in zip(self.shift_of(tap), self.lowest)] for tap in self.taps}
        return of_y, {tap: of_x + self.halo.number_at(*offset, 0) * pitch for tap, offset in offsets.items()}

    def multiply(self, sums: dict, corner: tuple, first: Int32) -> None:
        column_part, row_part = cute.idx2crd(self.part, self.parts)
        first_column, size = column_part * self.plan.warp_channels, self.dtype.bytes
        halves = [min(row_part * MMA_M + half * 8, self.channels[1] - 8) for half in range(2)]  # the last may repeat
        if size == 2:
            of_y, of_x = self.locate(corner, first + self.lane % self.mma_k)
            y_blocks = load_matrices(of_y + (halves[1] if self.lane >= 16 else halves[0]) * size, 4, True)
            a = [y_blocks[i] for i in (0, 2, 1, 3)]
        else:  # ldmatrix cannot transpose TF32
            channel, lane_in_quad = divmod(self.lane, 4)
            pixels = [self.locate(corner, first + lane_in_quad + 4 * i) for i in range(2)]
            a = [_word_at(of_y + (half + channel) * size) for of_y, _ in pixels for half in halves]
        for tap, old in sums.items():
            b = []
            for column in range(0, len(old), 2 if size == 2 else 1):
                offset, count = (first_column + column * MMA_N) * size, min(len(old) - column, 2)
                if size == 2:
                    b += load_matrices(of_x[tap] + offset + self.lane // 16 % count * CHUNK, 2 * count, True)
                else:
                    b += [_word_at(of_x[tap] + offset + channel * size) for _, of_x in pixels]
            sums[tap] = [multiply(a, b[2 * i : 2 * i + 2], fragment, self.dtype) for i, fragment in enumerate(old)]

    def share(self, sums: dict) -> cute.Tensor:
        """Leaves the sums in shared memory, as (channel of x, tap, channel of y, warp)."""
        shape = (self.plan.warp_channels, len(self.taps), MMA_M, self.plan.warps)
        shared = cute.make_tensor(_shared(Float32, self.memory, CHUNK), cute.make_layout(shape))
        row, lane_in_quad = divmod(self.lane, 4)
        for tap, fragments in enumerate(sums.values()):
            for (column, fragment), i in product(enumerate(fragments), range(4)):
                shared[column * MMA_N + 2 * lane_in_quad + i % 2, tap, row + i // 2 * 8, arch.warp_idx()] = fragment[i]
        arch.sync_threads()
        return shared

    def write(self, shared: cute.Tensor) -> None:
        plan, whole = self.plan, self.problem.at(self.split)
        shape = (plan.group[0], len(self.taps), self.channels[1], plan.warps[1])
        for number in dirk.range(arch.thread_idx()[0], cute.size(shape), self.threads, unroll=2):
            channel, tap, of_y, bundle = cute.idx2crd(number, shape)
            column_part, column = divmod(of_y // plan.group[1] * plan.group[0] + channel, plan.warp_channels)
            row_part, row = divmod(of_y, MMA_M)
            part = cute.crd2idx((column_part, row_part), self.parts)
            terms = shared[column, tap, row, (part, bundle, None)].load().values
            filter_number = (self.first_bundle + bundle) * self.channels[1] + of_y
            partition = row_partition(filter_number, tap * plan.group[0] + channel, 1)
            whole.d.write(
                partition, whole.epilogue([cute.TensorSSA([sum(terms[1:], terms[0])], 1, Float32)], partition)
            )


def _word_at(address: Int32) -> Uint32:
    return _shared(Uint32, address, 4).read((0,))[0]


def specialise(plan: Plan) -> object:
    kernel_class = Filters if plan.kind == "wgrad" else Pixels
    return compile_call("bundled", lambda resident_blocks, stream: kernel_class(plan).launch(stream))
