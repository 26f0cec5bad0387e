"""What happens at compile time, and what at run time."""

import _core

_python_range = range
min, max = min, max  # Python's own take vectors, and the package offers them too
_CONSTEXPR, _FULLY, _DEFAULT = -2, -1, 0


class Constexpr:
    """Marks a parameter whose value is part of the specialisation."""

    def __class_getitem__(cls, _: object) -> type:
        return cls


def const_expr(value: object) -> object:
    """The value, which must be known at compile time. A branch on it compiles only the arm that is taken."""
    return _core.constant(value, "the argument of const_expr")


def dynamic_expr(value: object) -> object:
    """The value itself, marked for the reader as one that may be known only at run time."""
    return value


def _warn_of(loop: str, keywords: dict) -> None:
    """The CuTe DSL takes any keyword, so programs misspell them. None can change what a loop computes."""
    for name in keywords:
        _core.warn("signature", f"{loop}() has no parameter '{name}', so it has no effect")


def range(
    *bounds: int,
    unroll: int = _DEFAULT,
    unroll_full: bool = False,
    prefetch_stages: int = 0,
    vectorize: bool = False,
    **unknown: object,
) -> object:
    """A run-time loop. unroll=1 forbids ptxas to unroll it; unroll_full unrolls it here if its bounds are constant."""
    _warn_of("range", unknown)
    return _core.range(_FULLY if unroll_full else max(unroll, _DEFAULT), _python_range(*bounds))


range_dynamic = range


def range_constexpr(*bounds: int, unroll_full: bool = True, **unknown: object) -> object:
    """A loop that is unrolled at compile time, so its bounds must be constant and its index is one."""
    if not unroll_full:
        raise ValueError("range_constexpr is always unrolled; range makes a run-time loop")
    _warn_of("range_constexpr", unknown)
    return _core.range(_CONSTEXPR, _python_range(*bounds))


def dsl_user_op(function: object) -> object:
    """Returns the function as it is. In the CuTe DSL this passes a source location in `loc` and `ip`, which Dirk knows
    already."""
    return function


def and_(*conditions: object) -> object:
    """Whether all the conditions hold."""
    return all(conditions)


def or_(*conditions: object) -> object:
    """Whether any of the conditions holds."""
    return any(conditions)


def all_(iterable: object) -> object:
    """Whether all the conditions of a list hold."""
    return all(iterable)


def any_(iterable: object) -> object:
    """Whether any of the conditions of a list holds."""
    return any(iterable)


def not_(condition: object) -> object:
    """Whether the condition does not hold."""
    return not condition


def select_(condition: object, if_true: object, if_false: object) -> object:
    """One of two values, by a condition that may be known only at run time. Integers that differ only in their sign
    take the first one's type."""
    if (
        all([getattr(each, "is_integer", None) is True for each in (if_true, if_false)])
        and if_true.width == if_false.width
    ):
        if_false = type(if_true)(if_false)
    return if_true if condition else if_false


def extract_mlir_values(value: object) -> list:
    """A list of the value alone. The CuTe DSL takes objects apart at run-time control flow, and Dirk has no need to."""
    return [value]


def new_from_mlir_values(value: object, values: list) -> object:
    """The value that extract_mlir_values put in the list."""
    return values[0]
