"""Context managers."""

import _core


class nullcontext:
    def __init__(self, enter_result: object = None) -> None:
        self.enter_result = enter_result

    def __enter__(self) -> object:
        return self.enter_result

    def __exit__(self, *exception: object) -> None:
        pass


class _GeneratorContext:
    def __init__(self, function: object, args: tuple, kwargs: dict) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs

    def __around__(self, body: object) -> None:
        _core.drive(body, self.function, *self.args, **self.kwargs)


def contextmanager(function: object) -> object:
    return lambda *args, **kwargs: _GeneratorContext(function, args, kwargs)
