"""Checks inside compiled code."""


def assert_(cond: bool, msg: str = "assertion failed") -> None:
    assert cond, msg
