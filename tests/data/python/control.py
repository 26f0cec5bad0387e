# ruff: noqa
from attempts import show


def signature(a, b=2, /, c=3, *rest, d, e=5, **more):
    return a, b, c, rest, d, e, more


print(signature(1, d=4), signature(*range(5), **{"d": 0, "a": 1}), signature(0, *[], *"x", d=1, z=2))
show(signature, lambda: signature(1), lambda: signature(1, 2, 3, c=1, d=1), lambda: signature(1, d=1, **{"d": 2}))
show(lambda: signature(1, d=1, z=1, **{"z": 2}), lambda: signature(*1), lambda: signature(**[]), lambda: undefined)


def counter():
    count = 0

    def step(by=1):
        nonlocal count
        count += by
        return count

    return step


first, second = counter(), counter()
print(
    first(),
    first(5),
    second(),
    [f() for f in [lambda: i for i in range(3)]],
    [f() for f in [lambda i=i: i for i in range(3)]],
)
total = 0


def add(n, log=[]):
    global total
    total += n
    log.append(n)
    return log


print(add(1), add(2), total)
a, (b, *c), *d, e = 1, "xyz", 2, 3, 4
a, e = e, a
x = y = [0, 1]
i = 0
i, x[i] = 1, 9
print(a, b, c, d, e, y, [*c, *d], {*c} == set(c), (n := 5) + n, 1 < n <= 5 != 4, 0 or "" or None, 1 and 2, not [])
print(
    [(i, j) for i in range(3) if i for j in range(i)],
    {k: v for k, v in zip("ab", (1, 2))},
    i,
    [[j for j in range(i)] for i in range(3)],
)

for i in range(3):
    for j in range(3):
        if j > i:
            break
        if j == 1:
            continue
        print(i, j, end="; ")
    else:
        print("whole")
while i:
    i -= 1
else:
    print("done", i)

work = [3]
for item in work:
    if item:
        work.append(item - 1)
print(work)


def unpack(items):
    p, q = items
    return p


def unbound():
    print(late)
    late = 1


def deleted():
    name = 1
    del name
    return name


show(lambda: unpack([1]), lambda: unpack("abc"), lambda: unpack(1), unbound, deleted)


class Fault(ValueError):
    def __init__(self, code):
        super().__init__(f"code {code}")
        self.code = code


def guarded(action):
    try:
        try:
            result = action()
        except (KeyError, Fault) as error:
            print("caught", repr(error), error.args)
            raise
        else:
            print("fine")
            return result
        finally:
            print("finally")
    except ValueError as error:
        return error.code


def fail(error):
    raise error


def chained():
    try:
        1 / 0
    except ArithmeticError as error:
        raise RuntimeError("again") from error


def checked(value):
    assert value, "no good"


show(lambda: guarded(lambda: 1), lambda: guarded(lambda: fail(Fault(7))), lambda: guarded(lambda: fail(KeyError)))
show(chained, lambda: checked(0), lambda: fail(3), lambda: str(Exception(1, 2)), lambda: Exception())


def overridden():
    for i in range(3):
        try:
            if i == 0:
                continue
            return i
        finally:
            print("leaving", i)


class Manager:
    def __init__(self, name, swallows=False):
        self.name, self.swallows = name, swallows

    def __enter__(self):
        print("enter", self.name)
        return self.name, 1

    def __exit__(self, kind, error, trace):
        print("exit", self.name, kind, error)
        return self.swallows


def managed():
    with Manager("a", True) as (name, _), Manager("b"):
        raise TypeError(name)
    for i in range(2):
        with Manager(i):
            if i:
                return "left"
            continue


def tagged(tag):
    return lambda function: lambda *args: (tag, function(*args))


@tagged(1)
@tagged(2)
def fibonacci(n):
    return n


print(overridden(), managed(), fibonacci(3), (lambda f: f(f, 20))(lambda f, n: n and n + f(f, n - 1)), __name__)
try:
    import no_such_module
except ImportError:
    print("no module")
try:
    from math import no_such_name
except ImportError:
    print("no name")
