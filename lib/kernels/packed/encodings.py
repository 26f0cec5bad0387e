"""How packed weights become f16 or bf16. src/ops/packed/layout.c has a row for each encoding.

A weight is a code of 4, 6 or 8 bits, and each group of weights along k has an entry, which holds its scale. All the
arithmetic is on pairs: two 16-bit numbers in one register, as a tensor core's fragment has them. The two codes of a
pair lie at the same bits of the two halves of a word, so that one shift and one mask bring both into place. No
conversion instruction touches a weight, because those run at a quarter of the rate."""

from __future__ import annotations

import _core
from dirk import BFloat16, Float8E4M3FN, Float16, Float32, Uint16, Uint32
from dirk.cute import arch

from ..common.conversions import convert
from ..common.elements import ELEMENTS

HALF_BITS = 16
SIGN = 0x8000
BOTH_HALVES = 0x10001
PAIRS = 16  # that a lane has of a block


class Pairs:
    """Arithmetic on pairs of f16 or bf16. It is all FMAs, since sm_80 has nothing else for bf16."""

    def __init__(self, dtype: type) -> None:
        self.dtype = dtype
        self.fraction_bits, self.bias = (10, 15) if dtype is Float16 else (7, 127)

    def power_of_two(self, exponent: int) -> int:
        return ((exponent + self.bias) << self.fraction_bits) * BOTH_HALVES

    def fma(self, x: Uint32, y: Uint32, z: Uint32) -> Uint32:
        text = f"fma.rn.{self.dtype.ptx}x2 $0, $1, $2, $3;"
        return _core.asm(text, Uint32(x), Uint32(y), Uint32(z), result=Uint32, effects="none", arch="sm_80")

    def add(self, x: Uint32, y: Uint32) -> Uint32:
        return self.fma(x, self.power_of_two(0), y)

    def multiply(self, x: Uint32, y: Uint32) -> Uint32:
        return self.fma(x, y, SIGN * BOTH_HALVES)

    def rounded(self, low: Float32, high: Float32) -> Uint32:
        text = f"cvt.rn.{self.dtype.ptx}x2.f32 $0, $1, $2;"
        return _core.asm(text, high, low, result=Uint32, effects="none", arch="sm_80")

    def converted(self, pair: Uint32, dtype: type) -> Uint32:
        """A pair of `dtype`, as one of this type."""
        return pair if dtype is self.dtype else self.rounded(*map(Float32, _core.repack((pair,), dtype)))


def repeated(pair: Uint32, half: int) -> Uint32:
    """One half of a pair, twice. ptxas folds this into the instruction that uses it."""
    value = _core.repack((pair,), Uint16)[half]
    return _core.repack((value, value), Uint32)[0]


def _shifted(word: Uint32, left: int) -> Uint32:
    return word << left if left >= 0 else word >> -left


class Encoding:
    """The interface. A lane has `bits` words of codes for the 16 pairs of a block, whose even ones belong to its first
    row and odd ones to its second. It reads the entries of both rows together, as one or two words."""

    entry_bytes = 2  # for one row

    def __init__(self, bits: int) -> None:
        self.bits = bits

    def place_of(self, pair: int, bit: int) -> tuple:
        """The word that holds a bit of a pair's codes, and its position in each half of that word. Whole codes come
        first. Those that are left over fill the bits above them."""
        per_half = HALF_BITS // self.bits
        in_one_piece = self.bits * per_half  # pairs, and also the bits that they take of each half
        if pair < in_one_piece:
            return pair // per_half, pair % per_half * self.bits + bit
        word, position = divmod((pair - in_one_piece) * self.bits + bit, HALF_BITS - in_one_piece)
        return word, in_one_piece + position

    def read_entries(self, words: list, pairs: Pairs, scale_dtype: type) -> list:
        """What `decode` needs of a group: a list of pairs, whose halves are for the lane's two rows."""
        raise NotImplementedError

    def decode(self, words: list, pair: int, group: list, pairs: Pairs) -> Uint32:
        """The weights of one pair. `group` is from read_entries."""
        raise NotImplementedError

    def placed(self, codes: Uint32, pair: int) -> list:
        """For packing: each word that holds some of a pair's codes, with the bits that it gets."""
        moves = self.moves(pair, {bit: bit for bit in range(self.bits)})
        return [(word, _shifted(codes & mask, -shift)) for (word, shift), mask in moves.items()]

    def moved(self, words: list, pair: int, targets: dict, base: Uint32) -> Uint32:
        """`base`, exclusive-ored with those bits of a pair's codes that `targets` maps to positions."""
        for (word, shift), mask in self.moves(pair, targets).items():
            # Written as two operations with two constants, this would stay two instructions.
            operands = (_shifted(words[word], shift), Uint32(mask), Uint32(base))
            base = _core.asm("lop3.b32 $0, $1, $2, $3, 0x6A;", *operands, result=Uint32, effects="none")
        return base

    def moves(self, pair: int, targets: dict) -> dict:
        """Maps a word and a shift to the mask of the targets that they reach."""
        masks = {}
        for bit, target in targets.items():
            word, position = self.place_of(pair, bit)
            masks[word, target - position] = masks.get((word, target - position), 0) | BOTH_HALVES << target
        return masks


class Integers(Encoding):
    """scale * (code - 2^(bits - 1)). Taking the zero point from a code is exact, so a weight is rounded only once.

    A code is written into the fraction of a power of two, at the place where its lowest bit counts 1. That would take a
    shift for each nibble in bf16, whose fraction is short. But as a subnormal number, a whole byte is linear. So there
    a nibble is only masked, and an FMA scales it up. It still ends 2^SHORTFALL too small, which the scale makes up."""

    SHORTFALL = 6

    def shortfall(self, pairs: Pairs) -> int:
        return self.SHORTFALL if self.bits == 4 and pairs.dtype is BFloat16 else 0

    def read_entries(self, words: list, pairs: Pairs, scale_dtype: type) -> list:
        scales = pairs.converted(words[0], scale_dtype)
        if self.shortfall(pairs):
            scales = pairs.multiply(scales, pairs.power_of_two(self.SHORTFALL))
        return [scales, *words[1:]]

    def decode(self, words: list, pair: int, group: list, pairs: Pairs) -> Uint32:
        return pairs.multiply(self.centred(words, pair, group, pairs), repeated(group[0], pair % 2))

    def centred(self, words: list, pair: int, group: list, pairs: Pairs) -> Uint32:
        """The codes less their zero point, over 2^shortfall."""
        position = self.place_of(pair, 0)[1] % 8  # the nibbles of a byte share a shift
        zeros = self.zero_points(group)
        if self.shortfall(pairs):
            subnormal = self.moved(words, pair, {bit: position + bit for bit in range(self.bits)}, 0)
            power = pairs.power_of_two(pairs.fraction_bits - self.SHORTFALL)
            negative_zeros = pairs.fma(zeros | power, pairs.power_of_two(0) | SIGN * BOTH_HALVES, power)
            return pairs.fma(subnormal, pairs.power_of_two(pairs.bias - position), repeated(negative_zeros, pair % 2))
        lowest = position if position + self.bits < pairs.fraction_bits else 0
        power = pairs.power_of_two(pairs.fraction_bits - lowest)
        negative_power = power | SIGN * BOTH_HALVES
        if self.bits > pairs.fraction_bits:  # 8 bits in bf16. The top one chooses between subtracting 256 and 128
            top = self.bits - 1
            subtracted = self.moved(words, pair, {top: top}, negative_power | BOTH_HALVES << top)
        else:
            subtracted = repeated(zeros * (1 << lowest) + negative_power, pair % 2)
        targets = {bit: lowest + bit for bit in range(min(self.bits, pairs.fraction_bits))}
        return pairs.add(self.moved(words, pair, targets, power), subtracted)

    def zero_points(self, group: list) -> Uint32:
        """Those of both rows, as a pair of integers."""
        return Uint32(BOTH_HALVES << (self.bits - 1))


class IntegersWithZeros(Integers):
    """scale * (code - zero), where the zero is an integer from 0 to 2^bits."""

    entry_bytes = 4

    def zero_points(self, group: list) -> Uint32:
        return group[1]


class IntegersWithOffsets(Integers):
    """scale * (code - 2^(bits - 1)) + offset."""

    entry_bytes = 4

    def decode(self, words: list, pair: int, group: list, pairs: Pairs) -> Uint32:
        scale, offset = [repeated(each, pair % 2) for each in (group[0], pairs.converted(group[1], Float16))]
        return pairs.fma(self.centred(words, pair, group, pairs), scale, offset)


class Floats(Encoding):
    """scale * code, where the code is a small float. Its fields are moved into those of a 16-bit number, which is then
    too small by 2^shortfall, because the exponents' biases differ. Subnormal codes need no care."""

    def __init__(self, exponent_bits: int, fraction_bits: int) -> None:
        super().__init__(1 + exponent_bits + fraction_bits)
        self.fraction_bits = fraction_bits
        self.bias = (1 << (exponent_bits - 1)) - 1

    def shortfall(self, pairs: Pairs) -> int:
        return pairs.bias - self.bias

    def scale_makes_up(self, pairs: Pairs) -> bool:
        """Whether the scale can make up the shortfall without overflowing, which saves a multiplication."""
        return False

    def decode(self, words: list, pair: int, group: list, pairs: Pairs) -> Uint32:
        targets = {bit: pairs.fraction_bits - self.fraction_bits + bit for bit in range(self.bits - 1)}
        targets[self.bits - 1] = HALF_BITS - 1
        values = self.moved(words, pair, targets, 0)
        if not self.scale_makes_up(pairs):
            values = pairs.multiply(values, pairs.power_of_two(self.shortfall(pairs)))
        return pairs.multiply(values, repeated(group[0], pair % 2))


class E4M3WithF32Scales(Floats):
    """A code is never NaN. Its group's scale is NaN instead."""

    entry_bytes = 4

    def __init__(self) -> None:
        super().__init__(4, 3)

    def scale_makes_up(self, pairs: Pairs) -> bool:
        return pairs.dtype is Float16  # in which the scale by itself would often be subnormal

    def read_entries(self, words: list, pairs: Pairs, scale_dtype: type) -> list:
        factor = 2.0 ** self.shortfall(pairs) if self.scale_makes_up(pairs) else 1.0
        return [pairs.rounded(*[word.bitcast(Float32) * factor for word in words])]


class E2M1(Floats):
    """A half holds four magnitudes, and then four signs. In this order, two of them reach bf16 by a single shift."""

    entry_bytes = 1
    SIGN_POSITIONS = (14, 12, 15, 13)

    def __init__(self) -> None:
        super().__init__(2, 1)

    def place_of(self, pair: int, bit: int) -> tuple:
        word, number = divmod(pair, 4)
        return word, self.SIGN_POSITIONS[number] if bit == 3 else 3 * number + bit


class E2M1WithPowers(E2M1):
    """MXFP4. A scale is a byte e, which stands for 2^(e - 127), or for NaN if it is 255."""

    def read_entries(self, words: list, pairs: Pairs, scale_dtype: type) -> list:
        in_bf16 = Pairs(BFloat16)
        powers = Uint32(arch.prmt(words[0], 0, 0x4140)) << in_bf16.fraction_bits
        return [pairs.converted(in_bf16.fma(powers, 0, powers), BFloat16)]  # the FMA turns infinity into NaN


class E2M1WithE4M3Scales(E2M1):
    """NVFP4. Its weights come out 2^HEADROOM times too small, which each output's factor makes up for. They are exact
    in both types."""

    HEADROOM = 8

    def scale_makes_up(self, pairs: Pairs) -> bool:
        return True

    def read_entries(self, words: list, pairs: Pairs, scale_dtype: type) -> list:
        exponent = self.shortfall(pairs) - self.HEADROOM
        if _core.target_has("fp8"):
            halves = _core.asm("cvt.rn.f16x2.e4m3x2 $0, $1;", Uint16(words[0]), result=Uint32, effects="none", ptx=81)
            scales = pairs.converted(halves, Float16)
        else:
            scales = pairs.rounded(*[convert(x, Float32) for x in _core.repack((Uint16(words[0]),), Float8E4M3FN)])
        return [pairs.multiply(scales, pairs.power_of_two(exponent))]


ENCODINGS = {
    "int4": Integers(4),
    "int4_zeros": IntegersWithZeros(4),
    "int4_offsets": IntegersWithOffsets(4),
    "int6": Integers(6),
    "int6_offsets": IntegersWithOffsets(6),
    "int8": Integers(8),
    "mxfp4": E2M1WithPowers(),
    "nvfp4": E2M1WithE4M3Scales(),
    "e4m3": E4M3WithF32Scales(),
}


class Decoder:
    """Decodes one encoding into one type."""

    def __init__(self, encoding: str, scale_type: str, dtype: type) -> None:
        self.encoding = ENCODINGS[encoding]
        self.scale_dtype = ELEMENTS[scale_type].dtype
        self.pairs = Pairs(dtype)

    def group(self, entry_words: list) -> list:
        return self.encoding.read_entries(entry_words, self.pairs, self.scale_dtype)

    def fragment(self, words: list, step: int, group: list) -> list:
        """A lane's four registers of an MMA's A, for the 16 of a block's k that have this number."""
        return [self.encoding.decode(words, 4 * step + i, group, self.pairs) for i in range(4)]

    def unscaled_fragment(self, words: list, step: int, group: list) -> list:
        """The same for integers with no offsets, without its `scales`."""
        return [self.encoding.centred(words, 4 * step + i, group, self.pairs) for i in range(4)]

    def scales(self, entry_words: list) -> list:
        """Those of a lane's two rows, as f32."""
        factor = 2.0 ** self.encoding.shortfall(self.pairs)
        return [Float32(scale) * factor for scale in _core.repack((entry_words[0],), self.scale_dtype)]
