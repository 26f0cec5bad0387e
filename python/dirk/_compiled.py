"""cute.compile, and the functions that it gives."""

import dataclasses
import functools
import inspect
import os
import types
from typing import TYPE_CHECKING, Any

from . import _export
from ._arguments import CONSTEXPR, NATURAL, CurrentStream, Leaves, formals
from ._bridge.proxies import Value, host
from ._calling import Convention
from ._devices import CPU, absent_card, device_for
from ._errors import ArgumentError, ArgumentTypeError, CompileError
from ._jit import Jit
from ._specialise import Launcher, Specialisation

if TYPE_CHECKING:
    from ._resources import Resources


class Compiled:
    """A @cute.jit function specialised to its arguments. A call may leave out the constants, and those that were given
    by keyword."""

    def __init__(self, convention: Convention, launcher: Launcher, function: Jit | None = None) -> None:
        self._convention, self._launcher, self._function = convention, launcher, function
        self._general: dict[frozenset[str], Compiled] = {}  # by the numbers that each takes at run time

    @property
    def ptx(self) -> str:
        return self._launcher.program.function.ptx

    __ptx__ = ptx  # the CuTe DSL's name

    def resources(self) -> "tuple[Resources, ...]":
        """Each kernel's registers, spills and shared memory. Without a GPU, this runs ptxas."""
        from ._resources import resources_of  # whose own imports are slow

        return resources_of(self._launcher.program.function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            leaves = self._convention.gather(args, kwargs)
        except ArgumentError as refusal:
            changed = self._convention.changed_numbers(args, kwargs)
            if changed not in self._general:
                self._general[changed] = self._generalised(changed, refusal)
            return self._general[changed](*args, **kwargs)
        return self._launcher.launch(leaves)

    def _generalised(self, names: frozenset[str], refusal: ArgumentError) -> "Compiled":
        """The CuTe DSL takes Python's numbers at run time, and Dirk does once a call shows that they change."""
        old, convention = self._launcher, self._convention
        if not names or self._function is None or not isinstance(old, Specialisation) or not old.guards.hold():
            raise refusal
        specs = {
            name: Leaves().split(spec[1].value, NATURAL) if name in names else spec
            for name, spec in convention.specs.items()
        }
        pairs, count = list(specs.items()), old.positional_count
        try:
            launcher = Specialisation(
                self._function, old.name, pairs[:count], pairs[count:], old.place, self._function._changes
            )
        except CompileError as error:
            raise refusal from error
        # A sym_int's tensors are named by their places among the leaves, which now include the numbers.
        before, after = [
            [formal[0] for name in specs for formal in formals(name, each[name])] for each in (convention.specs, specs)
        ]
        symbols = [[(after.index(before[i]), leaf) for i, leaf in group] for group in convention.symbols]
        kept = {**{name: convention.specs[name][1].value for name in names}, **convention.kept}
        return Compiled(
            dataclasses.replace(convention, specs=specs, symbols=symbols, kept=kept), launcher, self._function
        )

    def export_to_c(
        self,
        object_file_path: str | os.PathLike[str] | None = None,
        function_name: str | None = None,
        function_prefix: str | None = None,
        *,
        file_path: str | os.PathLike[str] | None = None,
        file_name: str | None = None,
    ) -> None:
        """Writes an object file for cute.runtime.load_module. Give its path and the function's name in it, or else a
        folder, the file's name without ".o", and the function's name as function_prefix."""
        path = object_file_path if file_path is None else file_path
        stem = function_name if file_name is None else file_name
        if path is None or None not in (object_file_path, file_path) or None not in (function_name, file_name):
            raise ArgumentTypeError("give object_file_path and function_name, or file_path and file_name")
        if stem and (file_name or function_prefix or os.path.isdir(path)):
            path = os.path.join(path, f"{stem}.o")
        _export.write(path, function_prefix or stem or self._convention.name, self._convention, self._launcher)


def _with_defaults(function: Jit, count: int, kwargs: dict[str, Any], is_ffi: bool) -> dict[str, Any]:
    """The keywords in the order of the parameters, with each default that a call may replace or repeat."""
    ordered = {}
    for name, parameter in inspect.signature(function._function).parameters.items():
        hint = function._hints.get(name)
        is_open = hint is not CONSTEXPR and (hint or is_ffi) and parameter.kind is not parameter.POSITIONAL_ONLY
        if name in kwargs or (
            is_open and parameter.default is not parameter.empty and name not in function._names(count)
        ):
            ordered[name] = kwargs.get(name, parameter.default)
    return {**ordered, **kwargs}


def _compile(
    function: Jit, bound: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any], is_ffi: bool
) -> Compiled:
    kwargs = _with_defaults(function, len(bound + args), kwargs, is_ffi)
    launcher, leaves, pairs = function._specialise(bound + args, kwargs, is_ffi)
    if launcher.place == CPU and launcher.has_kernels and launcher.device == "sim" and not absent_card():
        device_for(CPU)  # which fails unless the simulator was asked for
    specs = dict(pairs)
    examples = dict(zip(specs, (*bound, *args, *kwargs.values()), strict=True))
    streams = [name for name, each in examples.items() if isinstance(each, CurrentStream)]
    everything = list(specs)[len(bound) :]
    unmarked = [name for name in everything if function._hints.get(name) is not CONSTEXPR]
    varying = [name for name in unmarked if specs[name][0] != "constant"]
    readings = [everything, unmarked, varying]
    if streams:
        readings = [[name for name in names if name not in streams] for names in readings] + readings
    may_be_left_out = [*list(specs)[: len(bound)], *kwargs, *streams]
    kept = {name: examples[name] for name in may_be_left_out if specs[name][0] != "constant"}
    fakes = [each if isinstance(each, Value) else None for each in leaves.values]
    symbols = host("shared_symbols", *fakes) if any(each is not None for each in fakes) else []
    return Compiled(
        Convention(function.__name__, specs, readings, {*kwargs}, kept, symbols, is_ffi), launcher, function
    )


class Compile:
    """Compiles a @cute.jit function for examples of its arguments, and returns the function to call. It also takes a
    method, or an object whose __call__ is one. The CuTe DSL's options come as a string or in brackets."""

    def __init__(self, options: str = "") -> None:
        self._options = options

    def __call__(self, function: Any, /, *args: Any, options: str | None = None, **kwargs: Any) -> Compiled:
        options = f"{self._options} {options or ''}".strip()
        words = host("member", "dirk.cute.options", "check_options")(options) if options else []
        is_ffi = "enable-tvm-ffi" in words or os.environ.get("CUTE_DSL_ENABLE_TVM_FFI") == "1"
        bound: tuple[Any, ...] = ()
        while not isinstance(function, Jit):
            if isinstance(function, functools.partial):
                function, bound, kwargs = function.func, function.args + bound, {**function.keywords, **kwargs}
            elif isinstance(function, types.MethodType):
                function, bound = function.__func__, (function.__self__, *bound)
            elif callable(function) and isinstance(type(function).__call__, Jit):
                function = function.__call__
            else:
                raise ArgumentTypeError("only a function marked @cute.jit can be compiled")
        return _compile(function, bound, args, kwargs, is_ffi)

    def __getitem__(self, options: object) -> "Compile":
        return Compile(f"{self._options} {host('member', 'dirk.cute.options', 'spell')(options)}")


class Module:
    """The functions of an exported file, as attributes and as items."""

    def __init__(self, functions: dict[str, Compiled]) -> None:
        vars(self).update(functions)

    def __getitem__(self, name: str) -> Compiled:
        function: Compiled = vars(self)[name]
        return function


def load_module(file_path: str | os.PathLike[str], enable_tvm_ffi: bool = False) -> Module:
    """Reads a file from export_to_c, or a library that was linked from several. The functions are code, so load only a
    file that you trust. enable_tvm_ffi is a hint."""
    return Module({name: Compiled(convention, launcher) for name, convention, launcher in _export.read(file_path)})
