"""Mathematics on compile-time values. prod, and floor and ceil of integers, take run-time values too."""

from _math import *

pi = 3.141592653589793
tau = 2 * pi
e = 2.718281828459045
inf = float("inf")
nan = float("nan")


def prod(factors: object, *, start: object = 1) -> object:
    for factor in factors:
        start = start * factor
    return start


def isnan(x: float) -> bool:
    return x != x


def isinf(x: float) -> bool:
    return abs(x) == inf


def isfinite(x: float) -> bool:
    return abs(x) < inf


def isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    return a == b or (isfinite(a - b) and abs(a - b) <= max(rel_tol * abs(a), rel_tol * abs(b), abs_tol))


def degrees(x: float) -> float:
    return x * (180 / pi)


def radians(x: float) -> float:
    return x * (pi / 180)


def perm(n: int, k: "int | None" = None) -> int:
    k = n if k is None else k
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    return prod(range(n - k + 1, n + 1)) if k <= n else 0


def factorial(n: int) -> int:
    return perm(n)


def comb(n: int, k: int) -> int:
    if not 0 <= k <= n:
        return perm(n, k)
    ways = 1
    for i in range(min(k, n - k)):
        ways = ways * (n - i) // (i + 1)
    return ways
