"""The names of a function's parameters."""

import _core


class Signature:
    def __init__(self, function: object) -> None:
        self.parameters = dict(_core.parameters(getattr(function, "__wrapped__", function)))


signature = Signature


def isclass(value: object) -> bool:
    return isinstance(value, type)
