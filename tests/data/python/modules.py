# ruff: noqa
from __future__ import annotations

import contextlib
import functools
import itertools as it
import math
import operator
from abc import ABC, abstractmethod
from collections import OrderedDict, defaultdict, namedtuple
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import (
    Any,
    Callable,
    Dict,
    Generic,
    List,
    Literal,
    NamedTuple,
    Optional,
    Protocol,
    Tuple,
    Type,
    TypeVar,
    Union,
    cast,
    get_args,
)

from attempts import show

print(math.prod((2, 3, 4)), math.prod([], start=2), math.gcd(12, -18, 27), math.lcm(4, 6), math.isqrt(2**70 - 1))
print(math.floor(-2.5), math.ceil(2.1), math.trunc(-2.9), math.log2(8), math.log(8, 2), math.sqrt(2), math.pi, math.e)
print(math.comb(40, 20), math.comb(2, 5), math.perm(5, 2), math.factorial(20), math.hypot(3, 4), math.frexp(12.0))
print(math.isclose(1, 1 + 1e-10), math.isnan(math.nan), math.isinf(-math.inf), math.isfinite(1), math.copysign(2, -0.0))
show(
    lambda: math.sqrt(-1),
    lambda: math.log(0),
    lambda: math.exp(1000),
    lambda: math.factorial(-1),
    lambda: math.sin("a"),
)

T = TypeVar("T", bound=int)
Alias = Optional[Union[int, Tuple[int, ...], Callable[[int], Dict[str, List[T]]], Type[Any], "Later"]]
Builtin = dict[str, list[tuple[int, ...]]]


class Box(Generic[T]):
    def __init__(self, item: T):
        self.item = item


class Shaped(Protocol):
    def area(self) -> int: ...


print(Box[int](3).item, cast(int, "a"), get_args(Literal["a", "b"]), get_args(Optional[int]), isinstance([], List))
print([[isinstance(x, kind) for kind in (Sequence, Iterable, Mapping, Callable)] for x in ((), {}, len, 1, Box)])


class Tile(NamedTuple):
    m: int
    n: int = 8

    def area(self):
        return self.m * self.n


Point = namedtuple("Point", "x, y", defaults=[0])
tile = Tile(4)
m, n = tile
print(tile, tile.area(), tile[-1], tile[:1], tile == (4, 8), (4, 7) < tile, tile._replace(n=1), tile._asdict(), m, n)
print(
    Point(y=1, x=2),
    Point._make([1, 2]) + (3,),
    isinstance(tile, tuple),
    {(4, 8): 1}[tile],
    Tile._fields,
    "%d %d" % tile,
)
show(
    Tile,
    lambda: Tile(1, 2, 3),
    lambda: Tile(1, m=1),
    lambda: Tile(1, k=1),
    lambda: setattr(tile, "m", 0),
    lambda: tile.index(8),
)

groups = defaultdict(list)
for word in ("ab", "c", "de"):
    groups[len(word)].append(word)
print(
    groups, dict(groups), {**groups}, 5 in groups, groups.get(5), sorted(groups.items()), list(OrderedDict(a=1).items())
)

space = SimpleNamespace(a=1)
space.b = [2]
print(space, space == SimpleNamespace(a=1, b=[2]), vars(space))


@functools.lru_cache(maxsize=None)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return function(*args, **keywords)

    return wrapper


class Shape(ABC):
    @abstractmethod
    def area(self): ...

    @functools.cached_property
    def cost(self):
        print("computing")
        return 2 * self.area()


class Square(Shape):
    @logged
    def area(self):
        return 9


square = Square()
print([fibonacci(n) for n in range(0, 90, 10)], square.cost, square.cost, Square.area.__name__)
print(
    functools.partial(sorted, reverse=True)([1, 2]),
    functools.reduce(operator.mul, (2, 3), 4),
    functools.reduce(max, "abc"),
)
show(Shape, lambda: functools.reduce(max, []))
print(
    operator.itemgetter(1, 0)("ab"), operator.attrgetter("a")(space), operator.floordiv(-7, 2), operator.index(True) + 0
)
with contextlib.nullcontext(5) as five:
    print(five)

for rows in (
    it.product("ab", range(2)),
    it.product((0, 1), repeat=2),
    it.permutations("abc"),
    it.permutations(range(3), 2),
    it.combinations(range(4), 3),
    it.combinations("a", 2),
    it.combinations_with_replacement("ab", 2),
    it.chain("a", [1]),
    it.chain.from_iterable([[1], [2, 3]]),
    it.accumulate([1, 2, 3], operator.mul, initial=2),
    it.accumulate([1, 2, 3]),
    it.islice(range(10), 2, 8, 3),
    it.islice(iter("abc"), 2),
    it.zip_longest("ab", [1], fillvalue=0),
    it.repeat(1, 2),
    it.starmap(pow, [(2, 3)]),
    it.compress("abc", [1, 0, 1]),
    it.takewhile(bool, [1, 0, 2]),
    it.dropwhile(bool, [1, 0, 2]),
    it.filterfalse(None, [1, 0]),
    [(key, list(group)) for key, group in it.groupby("aabca")],
):
    print(list(rows))
