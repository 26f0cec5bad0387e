"""Corners in which the evaluator follows CPython, which printed the expected output."""

import enum


class Word(str):
    pass


class Several(tuple):
    pass


class Colour(str, enum.Enum):
    RED = "red"


# An instance of a class derived from str is the same key as its string, in a small dict and in an indexed one.
for size in (0, 40):
    others = {str(number): 0 for number in range(size)}
    plain, derived = {**others, "a": 1}, {**others, Word("a"): 2}
    print(plain[Word("a")], derived["a"], Word("a") in set(plain), "a" in set(derived), derived.get("b"))
    derived["a"] = 3
    del plain[Word("a")]
    print(len(derived) - size, derived[Word("a")], len(plain) - size)
print({"red": 1}.get(Colour.RED), {Colour.RED: 2}.get("red"))

print(float(Word("1.5")), "abc".startswith(Several(("b", "a"))), isinstance(1, Several((str, int))))

text = "a\xe9\u20ac\U0001f600\n"
print(f"{text!a}", "{0!a:>30}".format([text]), "%a" % text, "%.3r" % text)

Made = type("Made", (), {"x": 1, "y": 2})
delattr(Made, "x")
del Made.y
print(hasattr(Made, "x"), hasattr(Made, "y"))
try:
    del int.bit_length
except (TypeError, AttributeError):
    print((5).bit_length())
