# ruff: noqa
import dataclasses
import enum
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from enum import Enum, IntEnum, auto
from typing import ClassVar

from attempts import show


class Major(Enum):
    K = auto()
    MN = auto()
    ROW = 1
    OTHER = "other"

    def flipped(self):
        return Major.MN if self is Major.K else Major.K

    @property
    def label(self):
        return self.name.lower()

    @classmethod
    def default(cls):
        return cls.K


print(Major.K, repr(Major.OTHER), list(Major), len(Major), Major(2), Major["ROW"], Major.default().flipped().label)
print(
    Major.K == 1,
    Major.K in Major,
    Major.K in (Major.MN,),
    {Major.K: 1}[Major.ROW],
    f"{Major.K}",
    list(Major.__members__),
)
show(lambda: Major(9), lambda: Major["X"], lambda: Major.K < Major.MN, lambda: Major(Major.K), lambda: Major.K + 1)


@enum.unique
class Barrier(IntEnum):
    NONE = 0
    LOAD = auto()
    STORE = 5
    NEXT = auto()


print(
    repr(Barrier.NEXT),
    Barrier.LOAD + 1,
    2 * Barrier.STORE,
    Barrier.LOAD < Barrier.STORE,
    Barrier.STORE == 5,
    -Barrier.LOAD,
)
print(int(Barrier.NEXT), "abc"[Barrier.LOAD], bool(Barrier.NONE), isinstance(Barrier.LOAD, int), f"{Barrier.STORE:03d}")
print(
    {5: "five"}[Barrier.STORE],
    list(range(Barrier.LOAD, 3)),
    Barrier.LOAD | Barrier.NEXT,
    max(Barrier).name,
    1.5 * Barrier.STORE,
)


class Mode(str, Enum):
    FAST = "fast"


class Atom(Enum):
    SMALL = (16, 8)
    LARGE = (64, 256)

    def __init__(self, m, n):
        self.area = m * n


print(Mode.FAST == "fast", Mode("fast").value, Mode.FAST.upper(), Atom((64, 256)).area, Atom.SMALL.value)


@dataclass
class Config:
    instances: ClassVar[int] = 0
    m: int
    n: int = 8
    stages: list = field(default_factory=list)
    area: int = field(init=False, repr=False, compare=False)
    plain = "not a field"

    def __post_init__(self):
        self.area = self.m * self.n


@dataclass
class Wider(Config):
    n: int = 16
    k: int = 32


@dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int = 0

    def __post_init__(self):
        object.__setattr__(self, "text", f"{self.major}.{self.minor}")


config = Config(2, stages=[Version(1)])
print(
    config,
    config.area,
    Wider(1),
    Config(1).stages is Config(1).stages,
    Config(1) == Config(1),
    Config(1, 16) == Wider(1),
)
print([each.name for each in fields(Wider)], replace(config, n=1).area, asdict(config), astuple(config), Config.n)
print(
    sorted([Version(2), Version(1, 5)]),
    {Version(1): 2}[Version(1, 0)],
    Version(3).text,
    dataclasses.is_dataclass(config),
)
show(Config, lambda: Config(1, 2, [], 4), lambda: Config(1, q=1), lambda: Config(1, m=1), lambda: hash(config))
show(lambda: setattr(Version(1), "major", 2), lambda: Version(1) < 1, lambda: fields(1))
