# ruff: noqa
from attempts import show


class Base:
    """Documented."""

    made = []
    scale = 2
    doubled = [scale * 2, *[i for i in range(scale)]]

    def __init_subclass__(cls, tag=None, **options):
        super().__init_subclass__(**options)
        Base.made.append((cls.__name__, tag))

    def __init__(self, size):
        self.size = size

    def path(self):
        return ["base"]

    @property
    def size(self):
        return self._size * self.scale

    @size.setter
    def size(self, size):
        self._size = size

    @property
    def fixed(self):
        return 1

    @classmethod
    def unit(cls):
        return cls(1)

    @staticmethod
    def twice(x):
        return 2 * x


class Left(Base, tag="l"):
    def path(self):
        return ["left", *super().path()]


class Right(Base):
    scale = 3

    def path(self):
        return ["right"] + super(Right, self).path()


class Both(Left, Right):
    @classmethod
    def unit(cls):
        return super().unit()

    @property
    def fixed(self):
        return super().fixed + 1


both = Both.unit()
both.size += 1
print(both.path(), both.size, both.fixed, both.twice(4), Base.made, Base.doubled, [c.__name__ for c in Both.__mro__])
print(
    vars(both), both.__class__ is Both, both.path == both.path, Left.path(both), "path" in dir(both), both.path.__name__
)
print(type("Made", (Left,), {"scale": 5})(2).size, Base.made[-1], both.path.__self__ is both)
show(lambda: setattr(both, "fixed", 1), lambda: both.missing, lambda: Base(), lambda: object(1), lambda: both())
both.extra = 1
del both.extra
print(hasattr(both, "extra"), Both.__qualname__, Both.__module__)


class Vector:
    def __init__(self, *items):
        self.items = list(items)

    def __repr__(self):
        return f"Vector{tuple(self.items)}"

    def __add__(self, other):
        return Vector(*map(sum, zip(self, other))) if isinstance(other, Vector) else NotImplemented

    def __rmul__(self, factor):
        return Vector(*(factor * x for x in self))

    def __iadd__(self, other):
        self.items = (self + other).items
        return self

    def __neg__(self):
        return -1 * self

    def __abs__(self):
        return max(map(abs, self))

    def __matmul__(self, other):
        return sum(a * b for a, b in zip(self, other))

    def __eq__(self, other):
        return isinstance(other, Vector) and self.items == other.items

    def __lt__(self, other):
        return self.items < other.items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]

    def __setitem__(self, index, value):
        self.items[index] = value

    def __delitem__(self, index):
        del self.items[index]

    def __format__(self, specification):
        return "/".join(format(x, specification) for x in self)

    def __call__(self, *, at):
        return self[at]


v = w = Vector(1, 2, 3)
v += 2 * v
v[0] -= 10
del v[1]
print(w, -v, abs(v), v @ v, v != w, v > Vector(), bool(Vector()), 9 in v, f"{v:03}", [v], v(at=1), list(reversed(v)))
show(lambda: v + 1, lambda: v * 2, lambda: v <= v, lambda: sorted([v, Vector(-9)]))


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if not self.n:
            raise StopIteration
        self.n -= 1
        return self.n


class Squares:
    def __getitem__(self, index):
        if index > 3:
            raise IndexError(index)
        return index * index


count = Countdown(5)
print(next(count), list(count), next(count, "over"), sum(Countdown(4)), list(Squares()))


class Key:
    def __init__(self, n):
        self.n = n

    def __hash__(self):
        return hash(self.n)

    def __eq__(self, other):
        return self.n == getattr(other, "n", other)

    def __index__(self):
        return self.n


table = {i: -i for i in range(50)}
print(table[Key(7)], {Key(1): 2}[Key(1)], "abc"[Key(1)], [0, 1, 2][Key(1) :], hex(Key(17)), "a" * Key(2), int(Key(3)))


class Proxy:
    def __init__(self, target):
        object.__setattr__(self, "target", target)

    def __getattr__(self, name):
        return getattr(self.target, name)

    def __setattr__(self, name, value):
        setattr(self.target, name, value)


proxy = Proxy(both)
proxy.size = 10
print(proxy.size, hasattr(proxy, "path"), hasattr(proxy, "nothing"), getattr(proxy, "nothing", 0))


class Doubling:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner):
        return getattr(instance, self.name) if instance else "unbound"

    def __set__(self, instance, value):
        setattr(instance, self.name, 2 * value)


class Single:
    only = None
    level = Doubling()

    def __new__(cls, *args):
        if cls.only is None:
            cls.only = super().__new__(cls)
        return cls.only

    def __init__(self, level):
        self.level = level

    def __class_getitem__(cls, key):
        return key

    class Inner:
        depth = 2


print(Single(1) is Single(4), Single.only.level, Single.level, Single[1, 2], Single.Inner().depth)


class Stack(list):
    def __init__(self, *items):
        super().__init__(items)

    def top(self):
        return self[-1]


class Shouting(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key.upper(), value)

    def __missing__(self, key):
        return key


class Bytes(int):
    def __new__(cls, bits):
        return super().__new__(cls, bits // 8)


stack = alias = Stack(1, 2)
stack += [3]
stack.append(4)
del stack[0]
words = Shouting(a=1)
words["b"] = 2
size = Bytes(64)
print(
    alias,
    alias.top(),
    [0] + stack,
    stack == [2, 3, 4],
    3 in stack,
    len(stack),
    bool(Stack()),
    sorted(stack, reverse=True),
)
print(
    words,
    words["z"],
    words.get("B"),
    dict(**words),
    size,
    size * 2,
    1 << size,
    -size,
    9 > size,
    f"{size:x}",
    size.bit_length(),
)


class Quiet(Exception):
    def __init__(self, code):
        self.code = code


print(Quiet(3).args, Quiet(3))


class _Vault:
    __count = 1

    def __init__(self, __start):
        self.__secret = __start + self.__count

    def __peek(self):
        return [self.__secret for _ in "a"]

    def peek(self):
        return self.__peek()


class Branch(_Vault):
    def __init__(self):
        super().__init__(4)
        self.__secret = "own"


print(Branch().peek(), vars(Branch()), hasattr(_Vault, "__count"), _Vault._Vault__count)
