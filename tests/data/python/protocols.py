"""Programs tell kinds of values apart by their special methods."""

from collections import namedtuple
from typing import Callable, SupportsFloat, SupportsIndex, SupportsInt

Pair = namedtuple("Pair", "first second")


class Row(tuple):
    def __len__(self):
        return 99


class Plain:
    def method(self):
        return "method"


COLLECTIONS = ["ab", (5, 6), [7, 8], {1: 2}, {3}, range(4, 9), Pair(1, 2), Row((8, 9))]
OTHERS = [-3, True, -2.5, None, slice(1), Plain(), Plain, Plain().method, len, lambda: 0]
NAMES = ["len", "iter", "getitem", "setitem", "contains", "call", "index", "int", "float", "abs", "bool"]

for value in COLLECTIONS + OTHERS + [tuple, dict, int, float, Row]:
    print([name for name in NAMES if hasattr(value, f"__{name}__")])

for value in [*COLLECTIONS, *OTHERS]:
    print([isinstance(value, kind) for kind in (Callable, SupportsFloat, SupportsIndex, SupportsInt)])

for value in COLLECTIONS:
    print(value.__len__(), list(value.__iter__()), value.__contains__("a"), type(value).__len__(value))
    if hasattr(value, "__getitem__"):
        print(value.__getitem__(1), getattr(value, "__getitem__", None)(1))

print((-3).__abs__(), True.__index__(), (-2.5).__int__(), (7).__float__(), (0.0).__bool__(), None.__bool__())
print(len.__call__("abc"), Plain().method.__call__(), Plain.__call__().method())
print(sorted(range(3), key=(9, 2, 5).__getitem__), list(filter({1, 2}.__contains__, range(5))))
