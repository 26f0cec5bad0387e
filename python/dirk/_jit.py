"""@cute.jit and @cute.kernel, as CPython calls them."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any, overload

from ._arguments import NATURAL, Leaves, hint_for
from ._bridge import proxies, source, tracing
from ._bridge.changes import Changes
from ._bridge.kinds import annotations_of
from ._bridge.recipes import Expressible, member
from ._bridge.script import Script
from ._devices import CPU, device_for, target_for
from ._errors import ArgumentError, ArgumentTypeError, CompileError
from ._specialise import Specialisation

Function = Callable[..., Any]


class Staged(Expressible):
    """A function that Dirk compiles from its source, and CPython never runs."""

    __name__: str
    _decorator = ""

    def __init__(self, function: Function) -> None:
        if not isinstance(function, types.FunctionType):
            raise ArgumentTypeError(f"@cute.{self._decorator} marks a function, not {type(function).__name__}")
        functools.update_wrapper(self, function)  # type: ignore[arg-type]
        source.pin(function)
        self._function = function
        self.__defaults__, self.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        self._naming: tuple[str, bool] | None = None

    def set_name_prefix(
        self, prefix: str, *, remove_cutlass_symbol: bool = False, keep_mangled_name: bool = True
    ) -> None:
        self._naming = prefix, bool(keep_mangled_name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)  # type: ignore[arg-type]

    def _express(self, script: Script) -> str:
        if source.definition(self._function) is None:
            raise CompileError(
                f"the source of {self.__name__} is not in {self._function.__code__.co_filename}; "
                "define it in a file or a notebook's cell"
            )
        function = script.express(self._function)
        name = script.assign(f"{script.express(member('dirk.cute', self._decorator))}({function})", self)
        if naming := script.guard(lambda: self._naming):
            script.add(f"{name}.set_name_prefix({naming[0]!a}, keep_mangled_name={naming[1]})")
        return name


class Kernel(Staged):
    _decorator = "kernel"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if tracing.local.trace:
            return proxies.call(self, args, kwargs)
        raise ArgumentError(f"{self.__name__} is a kernel, which is launched from a @cute.jit function")


class Jit(Staged):
    """Calling it compiles it, unless an earlier call had the same specialisation, and runs it.

    With no_cache=True it compiles again in any case."""

    _decorator = "jit"
    _MOST_REMEMBERED = 64  # each keeps its constants alive

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._recent: dict[object, Specialisation] = {}
        self._changes = Changes()
        self._known_hints: dict[str, str | None] | None = None
        code: types.CodeType = getattr(inspect.unwrap(function), "__code__", function.__code__)
        self._positional = code.co_varnames[: code.co_argcount]

    @property
    def _hints(self) -> dict[str, str | None]:
        """No cached_property, whose lock before Python 3.12 a forked child could find held."""
        if self._known_hints is None:
            annotations = annotations_of(inspect.unwrap(self._function))
            self._known_hints = {name: hint_for(each) for name, each in annotations.items()}
        return self._known_hints

    def _names(self, count: int) -> tuple[str, ...]:
        names = self._positional
        return names[:count] if count <= len(names) else (*names, *map(str, range(len(names), count)))

    def _specialise(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], is_ffi: bool = False
    ) -> tuple[Specialisation, Leaves, Any]:
        leaves, hints, otherwise = Leaves(is_ffi), self._hints, NATURAL if is_ffi else None
        given = [*zip(self._names(len(args)), args, strict=True), *kwargs.items()]
        specs = tuple([(name, leaves.split(value, hints.get(name) or otherwise)) for name, value in given])
        key = specs, len(args), target_for(leaves.place)
        found = self._recent.get(key)
        if found is None or not found.guards.hold():
            inspect.signature(self._function, follow_wrapped=False).bind(*args, **kwargs)
            name = type(args[0]).__name__ if self.__name__ == "__call__" and args else self.__name__
            found = Specialisation(self, name, specs[: len(args)], specs[len(args) :], leaves.place, self._changes)
            if len(self._recent) >= self._MOST_REMEMBERED:
                self._recent = dict(list(self._recent.items())[self._MOST_REMEMBERED // 2 :])
            self._recent[key] = found
        elif found.may_change:
            found = self._recent[key] = found.renewed()
        return found, leaves, specs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (
            "no_cache" in kwargs
            and "no_cache" not in inspect.signature(self._function).parameters
            and kwargs.pop("no_cache")
        ):
            self._recent = {}
        if tracing.local.trace:  # compiled code has called the code that calls this
            return proxies.call(self, args, kwargs)
        found, leaves, _ = self._specialise(args, kwargs)
        if found.place == CPU and found.has_kernels:
            device_for(CPU)  # which fails unless the simulator was asked for
        return found.launch(leaves)


@overload
def jit(function: Function, preprocess: bool = True) -> Jit: ...
@overload
def jit(function: None = None, preprocess: bool = True) -> Callable[[Function], Jit]: ...
def jit(function: Function | None = None, preprocess: bool = True) -> Jit | Callable[[Function], Jit]:
    """Marks a host function, which computes layouts and launches kernels."""
    return Jit if function is None else Jit(function)


@overload
def kernel(function: Function, preprocess: bool = True) -> Kernel: ...
@overload
def kernel(function: None = None, preprocess: bool = True) -> Callable[[Function], Kernel]: ...
def kernel(function: Function | None = None, preprocess: bool = True) -> Kernel | Callable[[Function], Kernel]:
    """Marks a function that runs on the device, as in `function(x).launch(grid=..., block=...)`."""
    return Kernel if function is None else Kernel(function)
