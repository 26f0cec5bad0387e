# ruff: noqa
from attempts import show

print(len("héllo"), len((1, 2)), len({1: 2}), len(range(3, 20, 4)), len(set()))
print(list(enumerate("ab", 5)), list(enumerate([], start=1)), list(zip("abc", range(2))), list(zip()))
print(list(map(pow, [2, 3], [5, 2, 9])), list(filter(None, [0, 1, "", "a"])), list(reversed(range(1, 9, 3))))
print(sorted([(1, "b"), (0, "z"), (1, "a")], key=lambda p: p[0], reverse=True), sorted("hello"), sorted({3: 0, 1: 0}))
print(sum([1, 2.5]), sum([[1], [2]], []), sum(x * x for x in range(10)), sum((), start=4))
print(min(3, 1, 2), max([1, 2.0, 2]), min([], default=7), max("ab", "c", key=len), min((2, 1), (1, 9)))
print(all([]), any([]), all([1, 0]), any(x > 2 for x in (1, 3)), abs(-3), abs(-0.0), abs(True))
print(round(2.5), round(3.5), round(-0.4), round(2.675, 2), round(1250, -2), round(1350.0, -2), round(7, 3))
print(divmod(-7, 2), divmod(7.5, -2), pow(2, -1), pow(3, 200, 1000), pow(3, -1, 7), pow(5, 3, -7))
print(chr(955), ord("λ"), ord("😀"), hex(-255), bin(5), oct(8), (255).bit_length(), (2.0).is_integer())
print(int("  -1_000 "), int("ff", 16), int("0b11", 0), int(-2.9), int(True), float("1e3"), float(" -inf"), float(".5"))
print(bool(()), bool("0"), str(), tuple("ab"), list({1: 2}), dict([(1, 2)], a=3), sorted(set("aab")), slice(1, 2))
print(isinstance(True, int), isinstance(1, (str, (float, int))), issubclass(KeyError, LookupError), type(1) is int)
print(callable(len), callable(int), callable(3), hash(1) == hash(1.0), hash((1, "a")) == hash((1.0, "a")))
print(1, 2, sep="-", end="!\n")
print(None, ..., NotImplemented, type(None), type([]), type(type))

numbers = iter([1, 2, 3, 4, 5, 6])
print(next(numbers), iter(numbers) is numbers, list(zip(numbers, numbers)), next(numbers, "end"))
letters = iter("abcdef")
for letter in letters:
    print(letter, next(letters))
    if letter == "c":
        break
print(list(letters))
squares = (x * x for x in range(4))
print(next(squares), next(squares), list(squares))
pairs = zip("ab", "cd")
print(next(pairs), next(pairs), next(pairs, None), next(x for x in range(9) if x > 4))

show(
    lambda: next(iter(())),
    lambda: len(3),
    lambda: min([]),
    lambda: int("1.5"),
    lambda: int("1__0"),
    lambda: int("010", 0),
    lambda: int(None),
    lambda: int(float("nan")),
    lambda: int(float("inf")),
    lambda: float("1e"),
    lambda: float([]),
    lambda: range(1, 2, 0),
    lambda: range(1.0),
    lambda: chr(-1),
    lambda: ord("ab"),
    lambda: hash([]),
    lambda: sorted([1, "a"]),
    lambda: isinstance(1, 1),
    lambda: list.append(1, 2),
    lambda: str.upper(3),
    lambda: dict.get([], 0),
    lambda: list(3),
    lambda: pow(2, -1, 4),
    lambda: getattr(1, "nothing"),
    lambda: getattr(1, "nothing", 5),
)
