# ruff: noqa
from attempts import show

print(
    repr("it's"), repr('say "x"'), repr("'\""), repr("a\tb\n\\\x00\x7f\xa0é"), "naïve"[2], "naïve"[::-1], "naïve"[1:-1]
)
print("a" < "b" < "é", "" in "a", "ïv" in "naïve", "ab" * 2 + "c", list("añ"), "x" * -1 == "")
print("Hello wORLD".swapcase(), "hello wORLD-x1y".title(), "hELLO".capitalize(), "-12".zfill(6), "ab".center(5, "é"))
print("a\nb\r\n\nc".splitlines(), "a\nb\n".splitlines(True), ", ".join(str(i) for i in range(3)))
print("x_1".isidentifier(), "1x".isidentifier(), "12".isdigit(), "".isalpha(), "a1".islower(), " \n".isspace())
print("{} {!r:>6} {x[0]:{w}.{p}f} {{}} {y.start}".format(1, "a", x=[2.5], w=7, p=2, y=range(4, 5)))
print("{1}{0}{1}".format("a", "b"), "{0[k]}".format({"k": 1}), "{:}".format(None), format(True), format(True, "5"))
print("%s %r %5d|%-5d|%05d %+.2f %x %#o %c%c %% %.3d" % ("a", "a", 1, 2, -3, 2.345, 255, 8, 65, "é", 7))
print(
    "%(a)s %(b)03d" % {"a": 1, "b": 2},
    "%s" % [1],
    "%s" % ((1, 2),),
    "%*.*f" % (8, 2, 1 / 3),
    "%d" % 2.9,
    "%.2s" % "abc",
)
width, value = 9, 1234.5
print(
    f"{value:{width},.1f}|{value=}|{'é'!r:^{width}}|{width:#06b}|{value:e}|{0.25:.0%}|{[1, 'a']}|{-0.0}|{1e16}|{1e-5}"
)
print(0.1 + 0.2, 1e22, 1e23, 5e-324, 1.7976931348623157e308, 123456789012345678.0, 0.0001, 100.0, -1.5e-7)

show(
    lambda: "a"[1],
    lambda: "a" + 1,
    lambda: 1 in "a",
    lambda: "".join([1]),
    lambda: "a".split(""),
    lambda: "a".index("b"),
    lambda: "{".format(),
    lambda: "}".format(),
    lambda: "{}".format(),
    lambda: "{k}".format(),
    lambda: "{}{0}".format(1),
    lambda: "{:d}".format(1.5),
    lambda: "{:d}".format("a"),
    lambda: "{:5}".format([]),
    lambda: "{:.2d}".format(1),
    lambda: "{:q}".format(1),
    lambda: "%d" % "a",
    lambda: "%d %d" % (1,),
    lambda: "%d" % (1, 2),
    lambda: "%" % (),
    lambda: "%x" % 1.5,
)
