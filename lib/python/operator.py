"""The operators as functions."""

# ruff: noqa: E731
add = lambda a, b: a + b
sub = lambda a, b: a - b
mul = lambda a, b: a * b
matmul = lambda a, b: a @ b
truediv = lambda a, b: a / b
floordiv = lambda a, b: a // b
mod = lambda a, b: a % b
pow = lambda a, b: a**b
lshift = lambda a, b: a << b
rshift = lambda a, b: a >> b
and_ = lambda a, b: a & b
or_ = lambda a, b: a | b
xor = lambda a, b: a ^ b
eq = lambda a, b: a == b
ne = lambda a, b: a != b
lt = lambda a, b: a < b
le = lambda a, b: a <= b
gt = lambda a, b: a > b
ge = lambda a, b: a >= b
is_ = lambda a, b: a is b
is_not = lambda a, b: a is not b
contains = lambda a, b: b in a
getitem = lambda a, b: a[b]
neg = lambda a: -a
pos = lambda a: +a
invert = lambda a: ~a
not_ = lambda a: not a
abs, concat, inv, truth = abs, add, invert, bool


def index(a: object) -> int:
    return range(a).stop


def setitem(a: object, key: object, value: object) -> None:
    a[key] = value


def _getter(get: object, keys: tuple) -> object:
    return lambda a: get(a, keys[0]) if len(keys) == 1 else tuple(get(a, key) for key in keys)


def _dotted(a: object, path: str) -> object:
    for name in path.split("."):
        a = getattr(a, name)
    return a


def itemgetter(*keys: object) -> object:
    return _getter(getitem, keys)


def attrgetter(*paths: str) -> object:
    return _getter(_dotted, paths)


def methodcaller(name: str, /, *arguments: object, **keywords: object) -> object:
    return lambda a: getattr(a, name)(*arguments, **keywords)
