"""The forms in which programs give the primitives their addresses and choices."""

from __future__ import annotations

from enum import Enum

from dirk import Int32, Int64, Uint64


def place(address: object) -> object:
    """An array's pointer. A pointer or a bare address stays as it is."""
    return getattr(address, "_pointer", address)


def _number(address: object) -> object:
    address = place(address)
    return address._swizzled_address() if hasattr(address, "address") else address


def shared_address(address: object) -> Int32:
    pointer = place(address)
    if getattr(pointer, "space", "smem") not in ("smem", "dsmem"):
        raise TypeError(f"a pointer to shared memory is needed here, not {pointer}")
    return Int32(_number(pointer))


def global_address(address: object) -> Int64:
    pointer = place(address)
    if getattr(pointer, "space", "gmem") not in ("gmem", "generic"):
        raise TypeError(f"a pointer to global memory is needed here, not {pointer}")
    return Int64(_number(pointer))


def word(choice: Enum | str | None, kind: type) -> str | None:
    """PTX's word for a member of an enumeration, which a program may also give by its name in lower case."""
    if choice is None or isinstance(choice, kind):
        return choice and choice.value
    for member in kind:
        if choice in (member.name.lower(), member.value):
            return member.value
    raise ValueError(f"a {kind.__name__} is one of {', '.join([each.name.lower() for each in kind])}, not {choice!r}")


def with_hint(text: str, operands: list, cache_policy: Int64 | None) -> tuple:
    """An instruction's text has `{}` where the hint's qualifier goes, and no semicolon."""
    if cache_policy is None:
        return text.replace("{}", "") + ";", *operands
    return f"{text.replace('{}', '.L2::cache_hint')}, ${len(operands)};", *operands, Uint64(cache_policy)
