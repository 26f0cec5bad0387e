"""Python's functions, classes and objects, compiled, against CPython running them."""

import abc
import argparse
import collections
import contextlib
import dataclasses
import enum
import fractions
import functools
import math
import operator
import os
import pickle
import sys
import types
import typing

import dirk as package
import numpy as np
import pytest
import torch
from dirk import Constexpr, Float32, cute, utils
from numpy._core._rational_tests import rational


class Mode(enum.IntEnum):
    PLAIN = 1
    DOUBLED = 2


class Colour(enum.Enum):
    RED = "red"

    def weight(self):
        return len(self.value)


@dataclasses.dataclass(frozen=True, slots=True)
class Tile:
    rows: int
    columns: int = 4
    tags: tuple = dataclasses.field(default_factory=tuple)

    @property
    def size(self):
        return self.rows * self.columns


class Pair(typing.NamedTuple):
    first: int
    second: int = 5

    def total(self):
        return self.first + self.second


class Base:
    BONUS = 100

    def __init__(self, gain):
        self.__gain = gain

    def __call__(self, v):
        return v * self.__gain + self.bonus() + self.step(v)

    @classmethod
    def bonus(cls):
        return cls.BONUS

    @staticmethod
    def step(v):
        return 1 if v > 1 else 0


class Derived(Base):
    BONUS = 200

    def __call__(self, v):
        return super().__call__(v) + 0.5

    @functools.cached_property
    def seven(self):
        return 7


class Metres(int):
    def doubled(self):
        return 2 * self


@functools.lru_cache
def factorial(n):
    return n * factorial(n - 1) if n else 1


def twice(function):
    @functools.wraps(function)
    def wrapper(v):
        return function(function(v))

    return wrapper


@twice
def increment(v):
    return v + 1


@contextlib.contextmanager
def offset():
    yield 9


def with_a_context(v):
    with offset() as n:
        return v + n


def imports_inside(v):
    import math as inner

    return v * inner.gcd(12, 18)


Point = collections.namedtuple("Point", "x y")
tile, pair, point, derived, length = Tile(3), Pair(2), Point(6, 7), Derived(3), Metres(4)
by_tile, ordered, numpy_int = {Tile(3): 11}, collections.OrderedDict(a=2), np.int64(6)
circle = types.SimpleNamespace(n=5)
circle.next = circle
torch_type, size = torch.float16, torch.Size([2, 5])

FUNCTIONS = {
    "first lambda of a line": (lambda v: v + 1, lambda v: v * 5)[0],
    "second lambda of a line": (lambda v: v + 1, lambda v: v * 5)[1],
    "lambda in a lambda": (lambda v: lambda v: v - 7)(0),
    "enums": lambda v: v * Mode.DOUBLED + Colour.RED.weight() + (Mode(1) is Mode.PLAIN),
    "dataclass": lambda v: v * tile.size + Tile(1, columns=2).size + by_tile[tile] + (tile == Tile(3)),
    "named tuples": lambda v: v * pair.total() + Pair(1).second + point.y + sum(point),
    "inheritance": derived,
    "object made inside": lambda v: Derived(2)(v) + derived.seven + isinstance(derived, Base),
    "bound method": derived.__call__,
    "derived from int": lambda v: v * length.doubled(),
    "recursion": lambda v: v * factorial(4),
    "decorator": increment,
    "context": with_a_context,
    "import": imports_inside,
    "partial": functools.partial(operator.mul, 3),
    "builtins": lambda v: max(v, 2) + len(ordered) + math.prod(size) + numpy_int,
    "circle": lambda v: v * circle.next.next.n,
    "computed name": lambda v: v * getattr(tile, "ro" + "ws"),
    "foreign values compare": lambda v: v * (2 if torch_type == torch.float16 else 3) + (torch_type is torch.int8),
}


class Shape(abc.ABC, typing.Generic[typing.AnyStr]):
    @abc.abstractmethod
    def sides(self): ...

    def corners(self):
        return self.sides()


class Triangle(Shape[str]):
    count: typing.ClassVar[int] = 3

    def sides(self):
        return self.count

    @staticmethod
    @cute.jit
    def following(n):
        return n + 1

    @classmethod
    @cute.jit
    def more(cls, n):
        return n + cls.count

    def __class_getitem__(cls, key):
        return key * 2

    def __getattr__(self, name):
        return 77

    def __private(self):
        return 9

    def public(self, __extra=4):
        return self.__private() + __extra


@dataclasses.dataclass
class Parent:
    a: int = 1
    shared: typing.ClassVar[int] = 8


@dataclasses.dataclass(order=True, kw_only=True)
class Child(Parent):
    b: list = dataclasses.field(default_factory=list)
    c: int = dataclasses.field(init=False, default=0)

    def __post_init__(self):
        self.c = self.a * 2


class Letter(str, enum.Enum):
    A = "a"


class Numbers(list):
    def total(self):
        return sum(self)


class Twelve:
    def __get__(self, instance, owner=None):
        return 12


class Slotted:
    __slots__ = ("set", "unset")
    twelve = Twelve()

    def __init__(self):
        self.set = 1


class Labelled(collections.namedtuple("Labelled", "a b")):
    def __repr__(self):
        return f"<{self.b}>"


class Refusal(Exception):
    pass


def catches(v):
    try:
        raise Refusal("no")
    except Refusal as error:
        return str(error)


def hex(v):
    return "not the builtin"


# fmt: off
def awkward(v, pair=(1,
                     2), *, function=lambda x: x + 1):
    """Its docstring
is not indented."""
    return function(pair[1]) * v
# fmt: on


def squares(n):
    for i in range(n):
        yield i * i


triangle, child, numbers, slotted, labelled = Triangle(), Child(4), Numbers([1, 2]), Slotted(), Labelled(1, 2)
options, sets, é = argparse.Namespace(tile=5), ({1, 2}, frozenset([3])), 3
layouts = {"k": [cute.make_layout((2, 3))]}

FUNCTIONS |= {
    "abstract and generic": lambda v: (triangle.corners(), isinstance(triangle, Shape), Triangle[4]),
    "marked methods": lambda v: (Triangle.following(v), triangle.more(v)),
    "missing and private names": lambda v: (triangle.anything, triangle.public()),
    "derived dataclass": lambda v: (child.c, child.shared, dataclasses.replace(child, a=7).c, child < Child(9)),
    "whole dataclass": lambda v: dataclasses.asdict(Parent()),
    "enum's members": lambda v: ([each.name for each in Mode], Letter.A == "a"),
    "derived from list": lambda v: numbers.total(),
    "slots and descriptors": lambda v: (slotted.set, hasattr(slotted, "unset"), slotted.twelve),
    "derived from a named tuple": lambda v: (repr(labelled), Labelled(3, 4).a),
    "exception": catches,
    "shadowed builtin": lambda v: hex(v),
    "awkward signature": awkward,
    "generator": lambda v: sum(squares(4)),
    "other containers": lambda v: (options.tile, 2 in sets[0], 3 in sets[1], é),
    "library's values": lambda v: (str(layouts["k"][0]), Float32.width),
    "standard modules": lambda v: (math.pi, os.getenv("HOME"), isinstance((), collections.abc.Sequence)),
}


@cute.jit
def call(function, v):
    return function(v)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_python_values_mean_the_same_when_compiled(name):
    assert [call(FUNCTIONS[name], v) for v in (1, 2.5)] == [FUNCTIONS[name](v) for v in (1, 2.5)]


COMPARED = [
    (np.dtype("f4"), np.float32),
    (np.dtype("f4"), np.int8),
    (np.dtype("f4"), "f4"),
    (np.dtype("f8"), float),
    (np.dtype("f2"), np.dtype("f4")),
    (np.dtype(rational), np.dtype("f4")),  # a type that another package adds to NumPy, as ml_dtypes does
    (torch.device("cpu"), torch.device("cpu")),
    (torch.device("cpu"), torch.device("meta")),
    (torch.device("cpu"), "cpu"),
    (torch.float16, None),
    (torch.float16, Float32),
    (fractions.Fraction(1, 2), 0.5),
    (fractions.Fraction(1, 3), fractions.Fraction(1, 2)),
    (2**70, 1),
    (torch.torch_version.TorchVersion("2.13.0"), "2.9"),
    (torch.torch_version.TorchVersion("2.13.0"), (2, 13)),
]


def comparisons(pair):
    (a, b), found = pair, []
    for compare in (operator.lt, operator.ge, lambda a, b: b > a):
        try:
            found.append(compare(a, b))
        except TypeError:
            found.append(None)
    return a == b, b == a, a != b, (a, 1) == (b, 1), a in [3, b], found


@pytest.mark.parametrize("pair", COMPARED, ids=repr)
def test_values_of_other_packages_compare_as_in_python(pair):
    assert call(comparisons, pair) == comparisons(pair)


def test_values_of_other_packages_are_keys_and_print_as_in_python():
    table = {torch.device("cpu"): 1, torch.device("meta"): 2, np.dtype("f4"): 3}

    def describe(value):
        return table.get(value), str(value), f"{value} {value!r}", hasattr(value, "nonsense")

    for value in (torch.device("meta"), torch.device("cpu"), np.dtype("<f4"), np.dtype("i1")):
        assert call(describe, value) == describe(value)
    assert call(lambda value: getattr(value, "type", None), torch.device("cpu")) == "cpu"


def test_a_mutable_value_of_another_package_is_compared_again():
    pair = collections.deque([1]), collections.deque([1])
    assert call(comparisons, pair)[0] is True
    pair[1].append(2)
    assert call(comparisons, pair)[0] is False


def imports_os(v):
    import os as inner

    return inner.environ.get("TILE_WIDTH")


environ, getenv = os.environ, os.getenv
READERS = {
    "get": lambda v: os.environ.get("TILE_WIDTH"),
    "index": lambda v: "TILE_WIDTH" in environ and environ["TILE_" + "WIDTH"],
    "getenv": lambda v: (getenv("TILE_WIDTH", 8), os.getenv("TILE_WIDTH")),
    "imported inside": imports_os,
    "all": lambda v: [value for name, value in os.environ.items() if name.startswith("TILE_")],
    "copied": lambda v: dict(os.environ).get("TILE_WIDTH"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_changed_environment_compiles_again(name, monkeypatch):
    for value in ("32", "a='é'", "", None, "32"):
        monkeypatch.setenv("TILE_WIDTH", value or "")
        if value is None:
            monkeypatch.delenv("TILE_WIDTH")
        assert call(READERS[name], 0) == READERS[name](0)


def test_only_what_was_read_of_the_process_counts(monkeypatch, tmp_path, capsys):
    def reads(v):
        print("compiled")
        return os.getenv("TILE_WIDTH"), os.getcwd(), os.path.abspath("x")

    for width, other, folder, compiles in [
        (1, 1, "/", 1),
        (1, 2, "/", 0),
        (2, 2, "/", 1),
        (1, 3, "/", 0),
        (1, 3, tmp_path, 1),
    ]:
        monkeypatch.setenv("TILE_WIDTH", str(width))
        monkeypatch.setenv("UNREAD", str(other))
        monkeypatch.chdir(folder)
        assert call(reads, 0) == (str(width), os.getcwd(), os.path.abspath("x"))
        assert capsys.readouterr().out.count("compiled") == compiles


def test_an_import_inside_gives_pythons_module(monkeypatch, tmp_path):
    def imports(v):
        import knobs.inner
        from knobs import SCALE
        from knobs.inner import shift

        return SCALE + shift() + knobs.inner.OFFSET

    (tmp_path / "knobs").mkdir()
    (tmp_path / "knobs/__init__.py").write_text("SCALE = 1\n")
    (tmp_path / "knobs/inner.py").write_text(
        "OFFSET = 10\ndef shift():\n    from . import SCALE\n    return 100 * SCALE\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert call(imports, 0) == 111
    sys.modules["knobs"].SCALE, sys.modules["knobs.inner"].OFFSET = 2, 30
    assert call(imports, 0) == imports(0) == 232


def test_a_dump_holds_pythons_answers_but_not_the_environment(dirk, monkeypatch, tmp_path):
    def checks(pair):
        assert pair[0] == pair[1] and os.getenv("TOKEN") != "public"

    monkeypatch.setenv("DIRK_DUMP", str(tmp_path))
    monkeypatch.setenv("TOKEN", "kept to itself")
    call(checks, COMPARED[0])
    (dump,) = tmp_path.iterdir()
    dirk("check", dump)
    assert "kept to itself" not in dump.read_text()


TALLY = 0


def changing(state):
    total = 0

    def change(v):
        global TALLY
        nonlocal total
        TALLY += v
        total += 2 * v
        state["log"].insert(0, (v, 0.5))
        state["seen"].add(len(state["log"]))
        state["slots"].set += 1
        state[TALLY] = state.pop("spare", None)
        return TALLY, total

    return change


def test_changes_to_collections_and_variables_reach_python():
    global TALLY
    outcomes = []
    for run in (call, lambda function, v: function(v)):
        TALLY, state = 0, {"log": [tile], "seen": set(), "slots": Slotted(), "spare": "x"}
        change = changing(state)
        results = [run(change, 3) for _ in range(3)]
        assert state["log"][-1] is tile
        outcomes.append((results, TALLY, state.pop("slots").set, state))
    assert outcomes[0] == outcomes[1]


def test_a_result_that_python_cannot_have_is_a_warning():
    with pytest.warns(package.CompileWarning, match="exists only in compiled code"):
        assert call(cute.make_layout, 3) is None


def test_the_librarys_names_serve_as_annotations_and_are_pickled():
    assert Constexpr[typing.Callable[[int], int]] is Constexpr[int | None] is Constexpr
    assert typing.get_args(cute.Tensor | None) == (cute.Tensor, type(None))
    values = [Float32, utils.LayoutEnum.ROW_MAJOR, Float32(3), layouts["k"][0]]
    copies = pickle.loads(pickle.dumps(values))
    assert copies == values and copies[1] is values[1]


def test_a_fault_outside_compiled_code_shows_none_of_dirks_lines():
    with pytest.raises(package.CompileError, match=r"\Aa thread's index can only be used in a kernel \[\w+\]\Z"):
        cute.arch.thread_idx()
    with pytest.raises(ValueError, match=r"\(0,\) is not an order of the modes of \(2, 3\)"):
        cute.runtime.from_dlpack(torch.ones(2, 3)).mark_compact_shape_dynamic(0, (0,))
