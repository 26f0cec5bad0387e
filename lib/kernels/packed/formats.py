"""The formats in which checkpoints store quantised weights. src/ops/packed/formats.c has a row for each, which says
how its tensors are shaped and which encoding it is packed into.

A format here is one function from a weight's row and k to its code, and a list of what its group's entry holds. The
compiler drops whichever of the two a caller does not use."""

from __future__ import annotations

from dirk import Float16, Float32, Int8, Int32, Uint8, Uint16, Uint32

NIBBLES = 8  # in a word
AWQ_NIBBLES = 0x73625140  # nibble i of this says which nibble of an AWQ word holds column i
E4M3_NAN = 0x7F


def _field(bits: Uint32, number: Int32, width: int) -> Uint32:
    return Uint32(bits) >> Uint32(number * width) & (1 << width) - 1


class Block:
    """The GGUF block that holds a weight. It has `weights` of them in `size` bytes, and this one is its `i`th."""

    def __init__(self, stored: object, row: Int32, k: Int32, weights: int, size: int) -> None:
        self.byte = lambda offset: Uint32(stored.data[row, k // weights * size + offset])
        self.i = k % weights

    def f16(self, offset: int) -> Float16:
        return Uint16(self.byte(offset) | self.byte(offset + 1) << 8).bitcast(Float16)

    def field(self, offset: int, run: int, width: int) -> Uint32:
        """The weight's `width` bits in an array that starts at `offset`. Neighbours along k take the same bits of a
        run of bytes, and the next as many take the bits above those."""
        per_byte = 8 // width
        return _field(
            self.byte(offset + self.i // (run * per_byte) * run + self.i % run), self.i // run % per_byte, width
        )


def _centred(scale: Float32, minimum: Float32, bits: int) -> list:
    """The entry for scale * code + minimum. Counted from the middle code, the offset is small, and so is what rounding
    takes from it."""
    return [Float16(scale), Float16(minimum + scale * (1 << (bits - 1)))]


def _scale_and_minimum(block: Block) -> tuple:
    """Of Q4_K and Q5_K, which keep six bits of each for every 32 weights in 12 bytes."""
    j = block.i // 32
    first, second, third = [block.byte(4 + j % 4 + offset) for offset in (0, 4, 8)]
    scale = first & 63 if j < 4 else third & 15 | first >> 6 << 4
    minimum = second & 63 if j < 4 else third >> 4 | second >> 6 << 4
    return Float32(block.f16(0)) * Float32(scale), -Float32(block.f16(2)) * Float32(minimum)


def q4_0(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 32, 18)
    return block.field(2, 16, 4), [block.f16(0)]


def q4_1(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 32, 20)
    return block.field(4, 16, 4), _centred(Float32(block.f16(0)), Float32(block.f16(2)), 4)


def q5_0(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 32, 22)
    return (block.field(6, 16, 4) | block.field(2, 1, 1) << 4) + 16, [block.f16(0)]


def q5_1(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 32, 24)
    code = block.field(8, 16, 4) | block.field(4, 1, 1) << 4
    return code + 16, _centred(Float32(block.f16(0)), Float32(block.f16(2)), 5)


def q8_0(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 32, 34)
    return block.byte(2 + block.i) ^ 0x80, [block.f16(0)]


def q4_k(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 256, 144)
    return block.field(16, 32, 4), _centred(*_scale_and_minimum(block), 4)


def q5_k(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 256, 176)
    code = block.field(48, 32, 4) | block.field(16, 32, 1) << 4
    return code + 16, _centred(*_scale_and_minimum(block), 5)


def q6_k(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 256, 210)
    scale = Float32(block.f16(208)) * Float32(Uint8(block.byte(192 + block.i // 16)).bitcast(Int8))
    return block.field(0, 64, 4) | block.field(128, 32, 2) << 4, [Float16(scale)]


def gguf_mxfp4(stored: object, row: Int32, k: Int32) -> tuple:
    block = Block(stored, row, k, 32, 17)
    return block.field(1, 16, 4), [Uint8(block.byte(0))]


def gptq_v2(stored: object, row: Int32, k: Int32) -> tuple:
    group = stored.group_of(k)
    entry = [stored.scales[group, row]]
    if stored.zeros:
        entry.append(Uint16(_field(stored.zeros[group, row // NIBBLES], row % NIBBLES, 4)))
    return _field(stored.data[k // NIBBLES, row], k % NIBBLES, 4), entry


def gptq(stored: object, row: Int32, k: Int32) -> tuple:
    """The first version, which stores each zero less 1."""
    code, (scale, *zeros) = gptq_v2(stored, row, k)
    return code, [scale, *[Uint16(zero + 1) for zero in zeros]]


def awq(stored: object, row: Int32, k: Int32) -> tuple:
    group = stored.group_of(k)
    nibble = _field(AWQ_NIBBLES, row % NIBBLES, 4)
    zero = _field(stored.zeros[group, row // NIBBLES], nibble, 4)
    return _field(stored.data[k, row // NIBBLES], nibble, 4), [stored.scales[group, row], Uint16(zero)]


def fp4(stored: object, row: Int32, k: Int32) -> tuple:
    """MXFP4 and NVFP4, which differ only in the type of their scales and the size of their groups."""
    return _field(stored.data[row, k // 2], k % 2, 4), [stored.scales[row, stored.group_of(k)].bitcast(Uint8)]


def fp8(stored: object, row: Int32, k: Int32) -> tuple:
    scale = Float32(stored.scales[row // stored.group_rows, stored.group_of(k)]) if stored.scales else Float32(1)
    return Uint32(stored.data[row, k].bitcast(Uint8)), [scale]
