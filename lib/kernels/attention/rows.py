"""A warp's 16 rows of a matrix, held as the accumulators of mma.sync and wgmma hold them.

A lane has two rows, 8 apart. Of every 8 columns it has a pair in its upper row and then a pair in its lower, and the
four lanes of a quad have neighbouring pairs."""

from __future__ import annotations

import _core
from dirk import Boolean, Int32, Uint32, cute
from dirk.cute import arch

from .softmax import QUAD

WARP_ROWS = 16
VECTOR = 8  # elements of 16 bits that one access moves


def own_rows(first: Int32) -> tuple:
    """The lane's two rows, if the warp's begin at `first`."""
    upper = first + arch.lane_idx() // QUAD
    return upper, upper + 8


def first_own_column() -> Int32:
    return arch.lane_idx() % QUAD * 2


def half_of(value: int) -> int:
    """Which of the lane's two rows has its value of this number."""
    return value // 2 % 2


def column_of(value: int) -> int:
    """Counted from the lane's first column."""
    return value // 4 * 8 + value % 2


def by_row(values: list) -> list:
    """The values of each of the lane's two rows."""
    return [[x for i, x in enumerate(values) if half_of(i) == half] for half in range(2)]


def interleaved(halves: list) -> list:
    """The inverse of by_row."""
    return [halves[half_of(i)][i // 4 * 2 + i % 2] for i in range(2 * len(halves[0]))]


def pack(values: list, dtype: type) -> list:
    """Rounds values to 16 bits, two to a word. Each four words are then an MMA's fragment of A, for 16 of its k."""
    rounded = cute.TensorSSA(values, len(values), values[0].dtype).to(dtype)
    return list(_core.repack(rounded.values, Uint32))


def _transpose_in_quad(words: list) -> list:
    """Word i of the quad's lane j becomes word j of its lane i."""
    words = list(words)
    for distance in (1, 2):
        is_high = arch.lane_idx() & distance != 0
        for low in [i for i in range(QUAD) if not i & distance]:
            kept_low, kept_high = words[low], words[low + distance]
            got = arch.shuffle_sync_bfly(kept_low if is_high else kept_high, distance)
            words[low] = got if is_high else kept_low
            words[low + distance] = kept_high if is_high else got
    return words


def store_rows(values: list, starts: list, are_inside: list, columns: Int32) -> None:
    """Rounds the lane's values, and writes their first `columns`. `starts` point to its two rows.
    The lanes of a quad first trade pairs, so that each writes 16 bytes at a time."""
    words = pack(values, starts[0].dtype)
    words += [Uint32(0)] * (-len(words) % (2 * QUAD))
    for first in range(0, len(words), 2 * QUAD):
        column = (first // 2 + arch.lane_idx() % QUAD) * VECTOR
        for half in range(2):
            vector = _transpose_in_quad(words[first + half : first + 2 * QUAD : 2])
            is_wanted = Boolean(are_inside[half] & (column < columns))
            _core.asm("@$0 st.global.v4.b32 [$1], {$2};", is_wanted, (starts[half] + column).address, tuple(vector))
