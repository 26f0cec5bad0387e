# ruff: noqa
from attempts import show

a = list(range(8))
a[1:3] = "xyz"
a[::3] = [None] * 3
del a[-1], a[::4]
a.insert(-100, 0)
a.insert(100, 9)
a += (1, 2)
a.extend(a)
print(a, a.pop(), a.pop(1), a.index(9), a.index(9, -12), a.count(0))
a.remove("x")
a.reverse()
b = a
b *= 2
print(a, b is a, a.copy() is a, a[:] == a)
a[:] = a[:2]
print(b)
a.clear()
a.append(a)
print(a, a == a, a in a)

d = {"x": 1, 2: (3,), (1, 2): None, 2.0: "two", True: 1, 1: 2}
d.update({"y": 5}, z=6)
d |= [("w", 0)]
del d["x"]
d["x"] = d.setdefault("q", []) is d["q"]
print(d, d.get(7), d.get(7, 8), d.pop("y"), d.pop("y", 0), d.popitem(), list(d.items())[:2], list(reversed(d)))
print({**d, "z": 0} == d | {"z": 0}, dict.fromkeys("ab", 0), {1: 2, 3: 4} == {3: 4, 1: 2}, 2 in d.keys())
d = {}
d["self"] = d
print(d)

big = {i * 1024: i for i in range(3000)}
for key in range(0, 1024 * 100, 2048):
    del big[key]
print(len(big), sum(big.values()), big[1024], 0 in big, 1024.0 in big)

s, t = {1, 2, 3}, {3, 4}
print([sorted(x) for x in (s | t, s & t, s - t, s ^ t, s.union([9], [8]), s.symmetric_difference([1, 1, 7]))])
print(s <= s, s < s, {1} < s, s >= t, s.isdisjoint([7]), s.issuperset((1,)), s == {3, 2, 1}, set(), {(1, 2)})
s -= t
s.add(7)
s.discard(0)
s ^= s
print(s, {frozenset([1, 2]): "found"}[frozenset([2, 1])], len(set(range(20000)) - set(range(0, 20000, 2))))
print(sorted({1: 0, 2: 0}.keys() - {2}), sorted({1: 0, 2: 0}.keys() & {2: 0}.keys()))

r = range(20, -5, -3)
print(r, r[2], r[-1], r[1:5:2], list(r[::-1]), 8 in r, 9 in r, 8.0 in r, r.start, r.step, r.index(14), r == r[:])
print(range(0) == range(5, 1), slice(None, None, -2).indices(7), len(range(-(2**62), 2**62 - 1)))
print((1, 2) < (1, 2, 0), [2] > [1, 9], (1, (2, 3)) == (1.0, (2, 3)), (1,) == [1], (1,) * 3, 2 * [0], () * 10**18)

show(
    lambda: [1][1],
    lambda: (1,)[-2],
    lambda: [1]["0"],
    lambda: [1][1.0],
    lambda: [1][::0],
    lambda: [].pop(),
    lambda: [].remove(1),
    lambda: {}["k"],
    lambda: {}.popitem(),
    lambda: set().remove(1),
    lambda: {[1]: 2},
    lambda: dict([(1, 2, 3)]),
    lambda: [1] + (2,),
    lambda: [1] - [2],
    lambda: (1,) < [2],
    lambda: 1 in 2,
    lambda: None[0],
)
try:
    {}[1, "a"]
except KeyError as error:
    print(error.args, error, repr(error))
