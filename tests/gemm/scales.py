"""Block scales on the device, amid NaNs."""

import numpy as np
from libdirk import POINTER_ARRAY, SCALES_PACKED, SCALES_STRIDED, SCALES_TILED, TYPES, BlockScales, Pair
from numerics import FORMATS, packed, rounded, to_bits

from .memory import poisoned

LAYOUTS = {"packed": SCALES_PACKED, "tiled": SCALES_TILED}


def counts_of(scaling, shape, side):
    """The blocks across k and along it."""
    return -(-shape[side] // scaling.lines), -(-shape[2] // scaling.depth)


def strides_of(scaling, lines, depth):
    return {"lines": (1, lines + 3), "depth": (depth + 1, 1), "spaced": (2, 2 * lines + 1), "repeated": (1, 0)}[
        scaling.order
    ]


def offsets_of(scaling, counts, bounds):
    line, block = np.ogrid[: counts[0], : counts[1]]
    if scaling.order == "packed":
        return line * counts[1] + block
    if scaling.order == "tiled":
        tile = line // 128 * -(-counts[1] // 4) + block // 4
        return tile * 512 + line % 32 * 16 + line % 128 // 32 * 4 + block % 4
    line_stride, depth_stride = strides_of(scaling, *bounds)
    return line * line_stride + block * depth_stride


def draw_scales(problem, kind, size, random):
    """They differ widely, so that a neighbour's scale gives a wrong result."""
    if problem.whole:
        return random.choice((0.5, 1, 2), size)
    return rounded(2 ** random.uniform(-3, 1, size), kind)


def place_scales(memory, problem, side, random):
    """Returns the dirk_block_scales of A (side 0) or B, and for each product the scale of each of its elements."""
    scaling = (problem.a_scales, problem.b_scales)[side]
    kind, bounds = scaling.kind, counts_of(scaling, problem.shape, side)
    pitch = int(offsets_of(scaling, bounds, bounds).max(initial=0)) + 1
    pitch = -(-pitch // 512) * 512 if scaling.order == "tiled" else pitch
    matrices = 1 if scaling.is_shared else len(problem.shapes)
    values = draw_scales(problem, kind, (matrices, pitch), random)
    item_bytes = FORMATS[kind].bits // 8
    image = poisoned(kind, values.size * item_bytes, random).reshape(values.shape)
    by_element = []
    for number, shape in enumerate(problem.shapes):
        where = number % matrices, offsets_of(scaling, counts_of(scaling, shape, side), bounds)
        image[where] = to_bits(values[where], kind)
        scales = values[where][np.arange(shape[side])[:, None] // scaling.lines, np.arange(shape[2]) // scaling.depth]
        by_element.append(scales.T if side else scales)

    given = BlockScales(memory.hold(packed(image.ravel(), kind), np.uint8), TYPES[kind])
    given.layout = LAYOUTS.get(scaling.order, SCALES_STRIDED)
    given.block[side], given.block[1 - side] = scaling.lines, scaling.depth
    if given.layout == SCALES_STRIDED:
        given.strides[side], given.strides[1 - side] = strides_of(scaling, *bounds)
    if scaling.has_pointers:
        given.data = memory.hold([given.data + i * pitch * item_bytes for i in range(matrices)], np.uint64)
        given.flags, pitch = POINTER_ARRAY, 1
    if not scaling.is_shared:
        given.batch_strides = Pair(pitch, pitch * problem.batches[0])
    return given, by_element
