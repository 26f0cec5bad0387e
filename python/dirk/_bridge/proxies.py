"""The language's library, as CPython sees it. Nothing of it is written again here: its modules, classes and values are
proxies, and the evaluator does whatever is done to them."""

import builtins
import functools
import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from .. import _native
from .._devices import device_for, is_simulated, target_for
from . import classes, descriptions, patches, tracing
from .evaluator import companion
from .guards import ABSENT
from .kinds import PLAIN
from .recipes import Expressible, Recipe, member
from .script import Script

_DSL_PROTOCOL = ("__extract_mlir_values__", "__new_from_mlir_values__")
F = TypeVar("F", bound=Callable[..., Any])


def _is_special(name: str) -> bool:
    """CPython and its tools probe for these, and must not be told of the evaluator's."""
    return name.startswith("__") and name not in ("__name__", "__members__", *_DSL_PROTOCOL)


def _frozen(value: Any) -> Any:
    """A recipe is followed again later, when the caller's list may have changed."""
    if type(value) is dict:
        return {key: _frozen(item) for key, item in value.items()}
    return type(value)(map(_frozen, value)) if type(value) in (tuple, list) else value


def evaluate(template: str, *operands: object, owner: "Value | None" = None) -> Any:
    """owner is the value whose method this calls, and which may therefore change. In code that a compile has called,
    that compile does the work."""
    trace = tracing.local.trace
    return trace.request(template, operands) if trace else _evaluate_apart(template, *operands, owner=owner)


def _evaluate_apart(template: str, *operands: object, owner: "Value | None" = None) -> Any:
    """The result is good at any time."""
    recipe = Recipe(template, *map(_frozen, operands))
    given: list[object] = [owner, *[each for each in operands if isinstance(each, types.FunctionType)]]
    reply = companion.evaluate(recipe, given)
    match reply:
        case ("raise", names, message):
            raise getattr(builtins, next(name for name in names if hasattr(builtins, name)))(message)
        case None | ("given", 0) if owner is not None:
            owner._recipe.edits.append(recipe)
            return None if reply is None else owner
        case ("given", place):
            return given[place]
    return decode(reply, recipe)


def decode(description: Any, recipe: Recipe | None) -> Any:
    """Makes what lib/_cpython.py describes. Raises LookupError if that needs a recipe and there is none."""

    def part(item: Any, template: str, *operands: object) -> Any:
        return decode(item, recipe and Recipe(template, recipe, *operands))

    match description:
        case ("float", text):
            return float(text)
        case ("tuple" | "list" as kind, *items):
            return getattr(builtins, kind)(part(item, "{}[{}]", i) for i, item in enumerate(items))
        case ("dict", *pairs):
            return dict(part(pair, "[*{}.items()][{}]", i) for i, pair in enumerate(pairs))
        case ("module", name):
            return importlib.import_module(name)
        case ("member", module, name):
            return _function(module, name) if module.startswith("dirk") else getattr(sys.modules[module], name)
        case ("class", *lineage):
            return library_class(*lineage)
        case ("enum", (_, *lineage), name):
            return _enum_member(library_class(*lineage), name)
        case ("number", (_, *lineage), number):
            cls, number = library_class(*lineage), decode(number, None)
            return value_of(cls, Recipe("{}({})", cls, number), number)
        case ("object", (_, *lineage)):
            if recipe is None:
                raise LookupError(description)
            return value_of(library_class(*lineage), recipe)
    return description


def _describe_device_for(name: str, args: Sequence[object]) -> None:
    """These few ask about the device, which is otherwise left unopened."""
    asks_capacity = name == "get_smem_capacity_in_bytes" and not any(args)
    asks_target = name == "current_dsl" or (name == "check_options" and "gpu-arch" in str(args))
    takes_gpu = name in ("HardwareInfo", "initialize_cuda_context")
    if takes_gpu and args and type(args[0]) is int and not is_simulated():
        companion.describe_device(str(args[0]))
    elif takes_gpu:
        companion.describe_device(device_for(None))
    elif asks_capacity or asks_target:
        companion.describe_device(target_for(None))


def call(callee: object, args: Sequence[object], kwargs: dict[str, object], owner: "Value | None" = None) -> Any:
    places = ["{}"] * len(args) + [f"**{{{{{name!a}: {{}}}}}}" for name in kwargs]
    return evaluate(f"{{}}({', '.join(places)})", callee, *args, *kwargs.values(), owner=owner)


class Value(Expressible):
    """A value in the evaluator."""

    _recipe: Recipe
    _owner: "Value | None" = None  # of a bound method
    _number: Any = None  # of a typed number

    def _express(self, script: Script) -> str:
        return self._recipe._express(script)

    def __getattr__(self, name: str) -> Any:
        if _is_special(name) or name == "_recipe":
            raise AttributeError(name)
        found = evaluate("{}({}, {})", getattr, self, name)
        if type(found) is Value:
            vars(found).update(descriptions.of_method(type(self), name, True), _owner=self)  # type: ignore[arg-type]
        return found

    def __setattr__(self, name: str, value: object) -> None:
        evaluate("{}({}, {}, {})", setattr, self, name, value, owner=self)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return call(self, args, kwargs, self._owner)

    def __getitem__(self, key: object) -> Any:
        return evaluate("{}[{}]", self, key)

    def __setitem__(self, key: object, value: object) -> None:
        evaluate("_host.set_item({}, {}, {})", self, key, value, owner=self)

    def __iter__(self) -> Iterator[Any]:
        yield from evaluate("[*{}]", self)

    def __hash__(self) -> int:
        return hash(type(self) if self._number is None else self._number)

    def __format__(self, specification: str) -> str:
        return str(evaluate("{}({}, {})", format, self, specification))

    def __index__(self) -> int:
        if self._number is None and tracing.local.trace:
            return int(evaluate("_host.known(range({}).stop)", self))
        if not isinstance(self._number, int):
            raise TypeError(f"{type(self).__name__} is not an integer")
        return int(self._number)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy follows the same recipe. An enumeration's member is its own copy."""
        if "_member" in vars(self):
            return _enum_member, (type(self), self._member)
        return value_of, (type(self), self._recipe, self._number)


def _add_operators() -> None:
    def binary(template: str) -> Callable[[Value, object], Any]:
        kinds = (*PLAIN, tuple, list, Expressible)
        return lambda self, other: evaluate(template, self, other) if isinstance(other, kinds) else NotImplemented

    def unary(template: str, *before: object) -> Callable[[Value], Any]:
        return lambda self: evaluate(template, *before, self)

    arithmetic = "add + sub - mul * matmul @ truediv / floordiv // mod % pow ** lshift << rshift >> and & or | xor ^"
    words = f"{arithmetic} eq == ne != lt < le <= gt > ge >=".split()
    for name, sign in zip(words[::2], words[1::2], strict=True):
        setattr(Value, f"__{name}__", binary(f"{{0}} {sign} {{1}}"))
        if name in arithmetic.split():
            setattr(Value, f"__r{name}__", binary(f"{{1}} {sign} {{0}}"))
    for name, sign in (("neg", "-"), ("pos", "+"), ("invert", "~")):
        setattr(Value, f"__{name}__", unary(sign + "{}"))
    for function in (abs, len, repr, str):
        setattr(Value, f"__{function.__name__}__", unary("{}({})", function))
    for kind in (bool, float, int):
        setattr(Value, f"__{kind.__name__}__", unary("_host.known({}({}))", kind))


_add_operators()
_SPECIAL_METHODS = {
    *[name for name, each in vars(Value).items() if _is_special(name) and isinstance(each, types.FunctionType)],
    *["__init__", "__setitem__", "__contains__", "__enter__", "__exit__"],
} - {"__getattr__", "__setattr__", "__reduce__", "__hash__"}


class Class(type, Expressible):
    """The metaclass of the library's classes, and of those that CPython derives from them."""

    def _express(cls, script: Script) -> str:
        recipe = vars(cls).get("__recipe__")
        return script.express(recipe) if recipe else classes.define(script, cls)

    def __getattribute__(cls, name: str) -> Any:
        """A patch keeps the special method that it replaces. That must be the library's, and not this proxy's."""
        if name in _SPECIAL_METHODS and "__recipe__" in vars(cls) and name not in vars(cls):
            found = _attribute_or_error(cls, name)
            if not isinstance(found, AttributeError):
                return found
        return super().__getattribute__(name)

    def __getattr__(cls, name: str) -> Any:
        if name == "__signature__" and "parameters" in (entry := descriptions.of_name(cls.__module__, cls.__name__)):
            return descriptions.signature(entry)
        if _is_special(name):
            raise AttributeError(name)
        return _class_attribute(cls, name)

    def __setattr__(cls, name: str, value: object) -> None:
        if "__recipe__" in vars(cls):
            patches.record(cls, name, value)
        super().__setattr__(name, value)

    def __delattr__(cls, name: str) -> None:
        super().__delattr__(name)
        if "__recipe__" in vars(cls):
            patches.record(cls, name, ABSENT)

    def __call__(cls, /, *args: object, **kwargs: object) -> Any:
        _describe_device_for(cls.__name__, (*args, *kwargs.values()))
        return call(cls, args, kwargs)

    def __getitem__(cls, key: object) -> Any:
        return evaluate("{}[{}]", cls, key)

    def __iter__(cls) -> Iterator[Any]:
        yield from evaluate("[*{}]", cls)

    def __instancecheck__(cls, instance: object) -> bool:
        return super().__instancecheck__(instance) or cls.__name__ in getattr(type(instance), "__stands_for__", ())

    def __repr__(cls) -> str:
        return cls.__name__


def value_of(cls: type, recipe: Recipe, number: object = None) -> Value:
    value: Value = object.__new__(cls)
    vars(value).update(_recipe=recipe, _number=number)
    return value


_classes: dict[tuple[str, str], type] = {}


def library_class(*lineage: tuple[str, str]) -> type:
    """From the module and name of a class and its bases. setdefault keeps one of each, whatever other threads do."""
    if not lineage:
        return Value
    if lineage[0] not in _classes:
        module, name = lineage[0]
        body = {"__module__": module, "__doc__": descriptions.of_class(lineage), "__recipe__": member(module, name)}
        known = [decode(companion.evaluate(member(*base), []), None) for base in lineage[1:]]
        _classes.setdefault(lineage[0], Class(name, (*known, Value), body))
    return _classes[lineage[0]]


@functools.cache
def _attribute_or_error(cls: type, name: str) -> Any:
    try:
        found = _evaluate_apart("{}({}, {})", getattr, cls, name)
    except AttributeError as error:
        return error
    if type(found) is Value:
        vars(found).update(descriptions.of_method(cls, name, False))
    return found


def _class_attribute(cls: type, name: str) -> Any:
    found = _attribute_or_error(cls, name)
    if isinstance(found, AttributeError):
        raise AttributeError(*found.args)
    return found


@functools.cache
def _enum_member(cls: type, name: str) -> Value:
    value = value_of(cls, Recipe("{}[{}]", cls, name))
    vars(value)["_member"] = name
    return value


class _Library:
    """Programs hash a function by the globals and cells that it uses. They stop at a class, such as this one."""

    @staticmethod
    def call_member(module: str, name: str, args: Sequence[object], kwargs: dict[str, object]) -> Any:
        _describe_device_for(name, (*args, *kwargs.values()))
        return call(member(module, name), args, kwargs)


@functools.cache
def _function(module: str, name: str) -> Callable[..., Any]:
    """One that CPython has a version of stays that."""

    def function(*args: object, **kwargs: object) -> Any:
        return _Library.call_member(module, name, args, kwargs)

    function.__name__ = function.__qualname__ = name
    function.__module__ = module
    descriptions.attach(function, descriptions.of_name(module, name))
    return _overrides.get((module, name)) or stands_for(module, name, function)


_overrides: dict[tuple[str, str], Callable[..., Any]] = {}


def stands_for(module: str, name: str, function: F) -> F:
    """Compiled code that calls the function gets the library's instead."""
    vars(function)["_recipe"] = member(module, name)
    _overrides[module, name] = function
    return function


def host(function: str, *args: object) -> Any:
    """Calls one of lib/_cpython.py."""
    return _evaluate_apart(f"_host.{function}(*{{}})", args)


def _is_offered(name: str) -> bool:
    """A package also lists the dotted paths that it loads on first use."""
    return name.isidentifier() and not name.startswith("_")


def forward(module: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A module's __getattr__ and __dir__. From now on, an assignment to the module is a patch to the library."""
    sys.modules[module].__class__ = patches.LibraryModule

    def names() -> list[str]:
        return sorted({*vars(sys.modules[module]), *[each for each in host("names", module) if _is_offered(each)]})

    def attribute(name: str) -> Any:
        if name == "__all__":
            return [each for each in names() if not each.startswith("_")]
        if name.startswith("__") and not name.isupper():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        found = _evaluate_apart("{}({}, {})", getattr, member(module), name)
        if type(found) is Value:
            vars(found).update(descriptions.of_value(name, descriptions.of_name(module, name)))
        return vars(sys.modules[module]).setdefault(name, found)

    return attribute, names


def _is_builder(module: str) -> bool:
    """Kernels import MLIR's bindings for paths that they seldom take, so what Dirk lacks of those fails only in use."""
    return module.startswith("dirk._mlir.")


def _missing_member(module: str, name: str) -> Value:
    if name.startswith("__"):
        raise AttributeError(name)
    return value_of(Value, member(module, name))


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Comes after the finder of files, and supplies the library's modules that have none."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if not name.startswith("dirk."):
            return None
        is_there = _native.has_module(name) or _is_builder(name) or host("module_name", name) is not None
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_there else None

    def exec_module(self, module: types.ModuleType) -> None:
        name = module.__name__
        own_name = name if _native.has_module(name) else host("module_name", name)
        if own_name == name:
            module.__doc__ = descriptions.of_name(name).get("doc")
            vars(module)["__getattr__"], vars(module)["__dir__"] = forward(name)
        elif own_name is None:
            vars(module)["__getattr__"] = functools.partial(_missing_member, name)
        else:  # it is another path to that module
            sys.modules[name] = importlib.import_module(own_name)


sys.meta_path.append(_Finder())
