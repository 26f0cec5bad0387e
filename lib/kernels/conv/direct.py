"""Direct convolution by FMAs, for layers in which few channels meet: depthwise ones, small groups, and first layers.

A thread has a small tile of pixels, and a *column* of channels. The filter's shape is compiled in, so the compiler
knows which pixels meet at which taps, in all three kinds and with any stride. A thread loads each element of its tile
once, and uses it for every tap. What neighbouring tiles share comes from L1, and the weights from shared memory.

The lanes of a warp take neighbouring columns if the channels are last, and otherwise neighbouring tiles."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from math import gcd, prod

import dirk
from _core import target_has
from dirk import Boolean, Float32, Int32, Uint64, cute, utils
from dirk.cute import arch

from ..common.calls import argument, compile_call
from ..common.launches import follow_previous_kernel
from ..gemm.form import Form
from ..gemm.problem import Problem
from ..gemm.thread_tiles import row_partition
from .tensors import Access, Activations, Weights, Window

THREADS = 128
SMALL_TILE = 2  # pixels
WEIGHTS_IN_FLIGHT = 8  # that a thread loads together


@dataclass(frozen=True)
class Plan:
    """Whatever has an item for each axis starts with the width."""

    form: Form  # of D and the epilogue, with all the groups side by side
    kind: str  # "fprop", "dgrad" or "wgrad"
    x: Access
    y: Access
    weight_type: str
    filter: tuple[int, int, int]  # tap r of pixel p of y meets x at first + p * stride + r * dilation
    # A large filter has one row there, and these are its height and depth. Its rows are then steps of a loop or, in a
    # weight gradient, columns. Otherwise they are ones.
    rolled: tuple[int, int]
    first: tuple[int, int, int]
    stride: tuple[int, int, int]
    dilation: tuple[int, int, int]
    pixels: tuple[int, int, int]  # of y in a tile. A data gradient's tile has `stride` times as many of x
    is_ragged: bool  # the last tiles may reach beyond the tensor
    group: tuple[int, int]  # the channels of x and of y in a group
    column: tuple[int, int, int]  # its groups, and its channels of x and of y in each
    block_columns: int  # a power of two. Each has an equal share of the block's threads
    lanes_take_columns: bool


class Column:
    """A thread's channels. It is either whole groups, or a part of one."""

    def __init__(self, plan: Plan, columns_in_a_row: Int32, number: Int32, step: Int32 = 0) -> None:
        """A column that has a part of a group takes several steps through the channels that it reads."""
        groups, x_count, y_count = plan.column
        x_parts, y_parts = plan.group[0] // x_count, plan.group[1] // y_count
        if plan.kind == "wgrad":
            self.row_number, number = divmod(number, columns_in_a_row) if prod(plan.rolled) > 1 else (0, number)
        else:
            step, self.row_number = divmod(step, prod(plan.rolled))
        self.row = cute.idx2crd(self.row_number, plan.rolled) if prod(plan.rolled) > 1 else (0, 0)
        rest, x_part = (number, step) if plan.kind == "fprop" else divmod(number, x_parts)
        rest, y_part = (rest, step) if plan.kind == "dgrad" else divmod(rest, y_parts)
        self.in_group = x_part * x_count  # its first channel of w
        self.x = rest * groups * plan.group[0] + self.in_group
        self.y = rest * groups * plan.group[1] + y_part * y_count
        self.plan = plan

    def shifted(self, corner: list) -> list:
        """Moves a tile's corner in the tensor that the taps read to where its row of the filter meets it."""
        sign = -1 if self.plan.kind == "dgrad" else 1
        return [corner[0], *[x + sign * tap * gap for x, tap, gap in zip(corner[1:], self.row, self.plan.dilation[1:])]]


def _meetings_along(plan: Plan, axis: int) -> list:
    """Each pixel of y, tap and pixel of x that meet in a tile. The pixels count from the tile's first."""
    first, stride, pixels = plan.first[axis], plan.stride[axis], plan.pixels[axis]
    shifts = [first + tap * plan.dilation[axis] for tap in range(plan.filter[axis])]
    if plan.kind != "dgrad":
        return [(y, tap, y * stride + shift) for y in range(pixels) for tap, shift in enumerate(shifts)]
    candidates = [(x - shift, tap, x) for x in range(pixels * stride) for tap, shift in enumerate(shifts)]
    return [(distance // stride, tap, x) for distance, tap, x in candidates if distance % stride == 0]


def _grouped_by(meetings: list, item: int) -> dict:
    groups = {key: [] for key in sorted({meeting[item] for meeting in meetings})}
    for meeting in meetings:
        groups[meeting[item]].append(meeting)
    return groups


def _add_terms(sums: list, terms: list, exists: Boolean) -> None:
    """Each term is the index of a sum, and two factors. Where y has no pixel there is no term: its zero times an
    infinite factor would be NaN."""
    for index, a, b in terms:
        added = cute.math.fma(a, b, sums[index])
        sums[index] = added if exists else sums[index]


class Direct:
    """What the kinds share. A row is a pixel's place along the height and the depth."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.problem = Problem(plan.form)
        groups, x_count, y_count = plan.column
        self.x = Activations("x", plan.x, groups * x_count)
        self.y = Activations("y", plan.y, groups * y_count)
        self.columns, self.tiles = argument(Int32, "columns"), argument(Int32, "tiles")
        self.columns_in_a_row = self.columns // prod(plan.rolled)  # of a weight gradient
        self.tiles_along = [cute.FastDivmodDivisor(argument(Int32, f"tiles_along{axis}")) for axis in range(3)]
        self.column_blocks = cute.FastDivmodDivisor(cute.ceil_div(self.columns, plan.block_columns))
        self.block_tiles = THREADS // plan.block_columns

        self.along_width = _meetings_along(plan, 0)
        self.along_rows = [tuple(zip(h, d)) for d, h in product(_meetings_along(plan, 2), _meetings_along(plan, 1))]
        self.taps = prod(plan.filter)
        # For each of a column's weights of one tap: its channel of x, and of y.
        every = product(range(groups), range(y_count), range(x_count))
        self.pairs = [(group * x_count + i, group * y_count + j) for group, j, i in every]

    def launch(self, stream: Uint64) -> None:
        blocks = self.column_blocks.divisor * self.blocks_of_a_column()
        overlaps = target_has("dependent_launch")
        # The tiles are sized for three blocks on an SM, but these have more addresses than that leaves room for.
        form = self.plan.form
        is_heavy = self.plan.filter[2] > 1 or form.c or form.residual or form.has_function or not target_has("bf16")
        self.direct().launch(blocks, THREADS, stream=stream, min_blocks_per_mp=2 if is_heavy else 3, use_pdl=overlaps)

    @cute.kernel
    def direct(self) -> None:
        plan, thread = self.plan, arch.thread_idx()[0]
        if plan.lanes_take_columns:
            tile, column = divmod(thread, plan.block_columns)
        else:
            column, tile = divmod(thread, self.block_tiles)
        block, column_block = divmod(arch.block_idx()[0], self.column_blocks)
        follow_previous_kernel()
        self.compute(block, tile, column_block * plan.block_columns, column)

    def column(self, number: Int32, step: Int32 = 0) -> Column:
        return Column(self.plan, self.columns_in_a_row, number, step)

    def corners_of(self, tile: Int32) -> tuple:
        """A tile's image, and its first pixel in x and in y."""
        in_y = []
        for tiles, pixels in zip(self.tiles_along, self.plan.pixels):
            tile, position = divmod(tile, tiles)
            in_y.append(position * pixels)
        return tile, [position * stride for position, stride in zip(in_y, self.plan.stride)], in_y

    def tap_number(self, along_width: int, row: tuple) -> int:
        return cute.crd2idx((along_width, *row), self.plan.filter)


class Pixels(Direct):
    """The forward pass and the data gradient, in which a thread has one tile."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.w = Weights(plan.weight_type)
        self.is_forward = plan.kind == "fprop"
        self.steps = plan.group[0] // plan.column[1] if self.is_forward else plan.group[1] // plan.column[2]
        self.steps *= prod(plan.rolled)
        self.shape = plan.pixels if self.is_forward else tuple([a * b for a, b in zip(plan.pixels, plan.stride)])
        # With an odd number of vectors from each column's weights to the next, the lanes use all the banks.
        self.vector = gcd(len(self.pairs), 4)
        self.step_weights = self.taps * len(self.pairs)
        self.column_weights = self.steps * self.step_weights
        self.pitch = (self.column_weights // self.vector | 1) * self.vector

    def blocks_of_a_column(self) -> Int32:
        return cute.ceil_div(self.tiles, self.block_tiles)

    def compute(self, block: Int32, tile: Int32, first_column: Int32, column: Int32) -> None:
        weights = utils.SmemAllocator().allocate(4 * self.pitch * self.plan.block_columns, 16)
        weights = cute.recast_ptr(weights, dtype=Float32)
        tile += block * self.block_tiles
        has_tile = (tile < self.tiles) & (first_column + column < self.columns)
        if prod(self.plan.pixels) <= SMALL_TILE and has_tile:
            self.prefetch(tile, first_column + column)
        self.stage_weights(weights, first_column)
        arch.sync_threads()
        if has_tile:
            self.compute_tile(tile, first_column + column, weights + column * self.pitch)

    def window_to_read(self, tile: Int32, number: Int32, step: Int32) -> Window:
        image, in_x, in_y = self.corners_of(tile)
        column = self.column(number, step)
        if self.is_forward:
            return self.x.at(image, column.shifted(in_x), column.x)
        return self.y.at(image, column.shifted(in_y), column.y)

    def prefetch(self, tile: Int32, number: Int32) -> None:
        """A small layer mostly waits for memory, so its own pixels start on their way together with the weights."""
        window = self.window_to_read(tile, number, 0)
        steps = self.plan.stride if self.is_forward else (1, 1)
        for position, height in product(*[range(pixels * step) for pixels, step in zip(self.plan.pixels[:2], steps)]):
            window.prefetch(position, (height, 0))

    def stage_weights(self, staged: cute.Pointer, first_column: Int32) -> None:
        """Each column's lie together: step by step, and then tap by tap."""
        groups, x_count, y_count = self.plan.column
        count = self.column_weights * self.plan.block_columns
        in_flight = min(cute.ceil_div(count, THREADS), WEIGHTS_IN_FLIGHT)
        for first in dirk.range(arch.thread_idx()[0], count, in_flight * THREADS, unroll=1):
            loaded = []
            for number in [first + i * THREADS for i in range(in_flight)]:
                own, index = divmod(number, self.column_weights)
                i, j, tap, step = cute.idx2crd(index, (x_count, groups * y_count, self.plan.filter, self.steps))
                column = self.column(first_column + own, step)
                exists = (number < count) & (first_column + own < self.columns)
                tap = (tap[0], tap[1] + column.row[0], tap[2] + column.row[1])
                weight = self.w.load(column.y + j, column.in_group + i, tap, exists)
                loaded.append((own * self.pitch + index, number < count, weight))
            for place, exists, weight in loaded:
                if exists:
                    (staged + place).write((0,), (weight,))

    def compute_tile(self, tile: Int32, number: Int32, weights: cute.Pointer) -> None:
        image, in_x, in_y = self.corners_of(tile)
        written = self.y if self.is_forward else self.x
        sums = [Float32(0)] * (prod(self.shape) * written.channels)
        for step in dirk.range(self.steps, unroll=1) if self.steps > 1 else [0]:
            window = self.window_to_read(tile, number, step)
            self.accumulate(sums, window, weights + step * self.step_weights, written.channels)
        column = self.column(number)
        self.write(sums, written.at(image, in_y, column.y) if self.is_forward else written.at(image, in_x, column.x))

    def accumulate(self, sums: list, window: Window, staged: cute.Pointer, channels: int) -> None:
        """It goes through the rows that it reads, so that only one of those is in registers at a time."""
        read, written = (2, 0) if self.is_forward else (0, 2)  # in a meeting
        pairs = self.pairs if self.is_forward else [(y, x) for x, y in self.pairs]
        by_position = _grouped_by(self.along_width, read)
        weights = {}
        for row, row_meetings in _grouped_by(self.along_rows, read).items():
            values = window.read(row, list(by_position))
            for position, meetings in by_position.items():
                terms = []
                for along_rows, along_width in product(row_meetings, meetings):
                    tap = self.tap_number(along_width[1], along_rows[1])
                    if tap not in weights:
                        weights[tap] = staged.read(range(tap * len(pairs), (tap + 1) * len(pairs)))
                    first = cute.crd2idx((along_width[written], *along_rows[written]), self.shape) * channels
                    terms += [(first + j, values[position][i], w) for (i, j), w in zip(pairs, weights[tap])]
                _add_terms(sums, terms, self.is_forward or window.has(position, row))

    def write(self, sums: list, window: Window) -> None:
        """All the epilogue's loads come before the first store, so that a bias is loaded once."""
        channels, whole = window.tensor.channels, self.problem.at(0)
        if not self.plan.is_ragged:
            window.is_inside = True
        rows = {(h, d): [] for d in range(self.shape[2]) for h in range(self.shape[1])}
        for pixel, (row, position) in enumerate(product(rows, range(self.shape[0]))):
            values = cute.TensorSSA(sums[pixel * channels : (pixel + 1) * channels], channels, Float32)
            number = window.number_of(position, row) if window.has(position, row) else whole.m
            rows[row].append(whole.epilogue([values], row_partition(number, window.channel, channels))[0].values)
        for row, values in rows.items():
            window.write(row, values)


class Filters(Direct):
    """The weight gradient. A column's tiles are shared out among its threads in `splits` blocks. Each block adds up its
    threads' sums in a fixed order, and writes one product of D's batch."""

    def blocks_of_a_column(self) -> Int32:
        return self.problem.count

    def compute(self, split: Int32, tile: Int32, first_column: Int32, own: Int32) -> None:
        column = self.column(first_column + own)
        sums = [Float32(0)] * (self.taps * len(self.pairs))
        end = self.tiles if first_column + own < self.columns else 0
        step = self.problem.count * self.block_tiles
        for number in dirk.range(split * self.block_tiles + tile, end, step, unroll=1):
            image, in_x, in_y = self.corners_of(number)
            self.accumulate(sums, self.x.at(image, column.shifted(in_x), column.x), self.y.at(image, in_y, column.y))
        self.write(self.share(sums, tile, own), split, first_column)

    def accumulate(self, sums: list, x: Window, y: Window) -> None:
        if not self.plan.is_ragged:
            y.is_inside = True
        by_position = _grouped_by(self.along_width, 0)
        x_positions = list(_grouped_by(self.along_width, 2))
        y_rows = {}
        for row, row_meetings in _grouped_by(self.along_rows, 2).items():
            x_values = x.read(row, x_positions)
            for y_row, tap_row, _ in row_meetings:
                if y_row not in y_rows:
                    y_rows[y_row] = y.read(y_row, list(by_position))
                for position, meetings in by_position.items():
                    terms = []
                    for _, tap, x_position in meetings:
                        first = self.tap_number(tap, tap_row) * len(self.pairs)
                        a, b = x_values[x_position], y_rows[y_row][position]
                        terms += [(first + pair, a[i], b[j]) for pair, (i, j) in enumerate(self.pairs)]
                    _add_terms(sums, terms, y.has(position, y_row))

    def share(self, sums: list, tile: Int32, own: Int32) -> cute.Tensor:
        """Adds up a column's sums within each warp, and leaves them in shared memory as (sum, column, warp)."""
        plan = self.plan
        lane_step = plan.block_columns if plan.lanes_take_columns else 1
        lanes = max(min(arch.WARP_SIZE // lane_step, self.block_tiles), 1)  # of a warp that have one column
        for level in range(lanes.bit_length() - 1):
            sums = [value + arch.shuffle_sync_bfly(value, lane_step << level) for value in sums]
        pitch = len(sums) | 1
        shape = (len(sums), plan.block_columns, self.block_tiles // lanes)
        layout = cute.make_layout(shape, (1, pitch, pitch * plan.block_columns))
        shared = utils.SmemAllocator().allocate_tensor(Float32, layout)
        if tile % lanes == 0:
            shared[None, own, tile // lanes].store(cute.TensorSSA(sums, len(sums), Float32))
        arch.sync_threads()
        return shared

    def write(self, shared: cute.Tensor, split: Int32, first_column: Int32) -> None:
        """D has a row for each filter, and a column for each channel of each tap."""
        groups, x_count, y_count = self.plan.column
        whole, filters = self.problem.at(split), groups * y_count
        for number in dirk.range(arch.thread_idx()[0], cute.size(shared.shape[:2]), THREADS, unroll=1):
            i, tap, j, own = cute.idx2crd(number, (x_count, self.taps, filters, self.plan.block_columns))
            parts = shared[(tap * filters + j) * x_count + i, own, None].load().values
            column = self.column(first_column + own)
            tap += column.row_number * self.taps
            partition = row_partition(column.y + j, tap * self.plan.group[0] + column.in_group + i, 1)
            total = cute.TensorSSA([sum(parts[1:], parts[0])], 1, Float32)
            whole.d.write(partition, whole.epilogue([total], partition))


def specialise(plan: Plan) -> object:
    kernel_class = Filters if plan.kind == "wgrad" else Pixels
    return compile_call("direct", lambda resident_blocks, stream: kernel_class(plan).launch(stream))
