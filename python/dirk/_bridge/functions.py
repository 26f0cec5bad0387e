"""Encodes functions, which travel as their source, and the modules that hold their globals."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import sys
import types
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import _native
from . import source
from .guards import ABSENT, Reader, Variables, cell_contents, fields_of
from .kinds import annotations_of, is_built_in_method, is_followed
from .recipes import Expressible

if TYPE_CHECKING:
    from .script import Script


def travels(value: object) -> bool:
    """Of a method. One that CPython generated, for a dataclass say, is generated again by the evaluator."""
    function = getattr(value, "__func__", value)
    if not isinstance(function, types.FunctionType):
        return isinstance(function, Expressible) or is_built_in_method(function)
    return is_followed(function.__globals__.get("__name__")) and function.__code__.co_filename != "<string>"


def module(script: Script, value: types.ModuleType) -> str:
    if not is_followed(value.__name__) and _native.has_module(value.__name__):
        return script.assign(f"_host.member({value.__name__!r})", value)
    name = script.remember(_namespace(script, vars(value)), value)
    script.capture.offer(name, fields_of(value), is_module=True)
    return name


def _namespace(script: Script, variables: Mapping[str, object]) -> str:
    if id(variables) not in script.namespaces:
        script.namespaces[id(variables)] = script.assign(f"_host.namespace({str(variables.get('__name__'))!a})")
    return script.namespaces[id(variables)]


def encode(script: Script, function: types.FunctionType) -> str:
    module, code = function.__globals__.get("__name__"), function.__code__
    if module == "contextlib" and hasattr(function, "__wrapped__"):
        return script.assign(f"{script.express(contextlib.contextmanager)}({script.express(function.__wrapped__)})")
    if hasattr(function, "_recipe"):
        return script.express(function._recipe)
    if not is_followed(module):
        return script.foreign(function)
    found = source.definition(function)
    if found is None:
        return _without_source(script, function)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    owner = script.express(cells["__class__"].cell_contents) if "__class__" in cells else "None"
    defaults = _defaults(script, function)
    local_types = _local_types(function, found)
    is_alone = cells.keys() - {"__class__"} or local_types
    space = script.assign(f"_host.namespace({str(module)!a})") if is_alone else _namespace(script, function.__globals__)
    if found.assigns_outside:
        script.watched[space] = Variables(function.__globals__, cells)
    defined = script.define(code.co_filename, found.first_line, found.text, found.expression)
    name = script.assign(f"_host.rebind({defined}, {space}, {defaults}, {owner})", function)

    readers: dict[str, Reader] = {each: partial(function.__globals__.get, each, ABSENT) for each in found.names}
    for each in found.annotation_names:  # most name nothing that a kernel needs
        if isinstance(function.__globals__.get(each), (Expressible, int, tuple, types.ModuleType)):
            readers[each] = partial(function.__globals__.get, each, ABSENT)
    readers.update({each: partial(cell_contents, cell) for each, cell in cells.items() if each != "__class__"})
    for each, reader in {**local_types, **readers}.items():
        script.capture.require(space, each, reader)
    script.capture.offer(name, fields_of(function), is_module=True)
    script.capture.want(found.attributes, found.reads_any_attribute)
    for statement in found.imports:
        _provide(script, statement, function.__globals__)
    return name


def _without_source(script: Script, function: types.FunctionType) -> str:
    """CPython will run it, and may then hand what it names to the evaluator. That is best made once, beforehand."""
    name, names = script.foreign(function), source.names_in(function.__code__)
    script.capture.want(names, everything=False)
    for each in names:
        value = function.__globals__.get(each)
        if isinstance(value, type | types.FunctionType | Expressible):
            script.express(value)
    return name


def _provide(script: Script, statement: source.Import, variables: dict[str, Any]) -> None:
    """An import inside a function must give CPython's module, with whatever has been set in it since it was loaded."""
    try:
        name = importlib.util.resolve_name(statement.module, variables.get("__package__"))
        if not is_followed(name) or name.partition(".")[0] == "cutlass":
            return
        __import__(name, fromlist=statement.names)
    except Exception:  # the evaluator tries for itself if it gets there, and reports at the statement's line
        return
    for each in itertools.accumulate(name.split("."), "{}.{}".format):
        script.add(f"_host.provide({each!a}, {script.express(script.guard(partial(sys.modules.get, each)))})")


def _defaults(script: Script, function: types.FunctionType) -> str:
    code, values, named = [
        script.guard(partial(getattr, function, f"__{x}__")) for x in ("code", "defaults", "kwdefaults")
    ]
    names = code.co_varnames[: code.co_argcount]
    defaults = {**dict(zip(names[::-1], (values or ())[::-1], strict=False)), **(named or {})}
    return f"{{{', '.join(f'{name!r}: {script.express(value)}' for name, value in defaults.items())}}}"


def _local_types(function: types.FunctionType, found: source.Definition) -> dict[str, Reader]:
    """An annotation may name a variable of the enclosing function that the closure does not keep."""
    if "<locals>" not in function.__qualname__ or not found.annotated:
        return {}
    readers: dict[str, Reader] = {}
    annotations = annotations_of(function)
    for parameter, name, is_whole in found.annotated:
        annotation = annotations.get(parameter)
        if isinstance(annotation, Expressible) and hasattr(annotation, "ptx"):
            meant = annotation if is_whole else sys.modules["dirk"]
            if name not in function.__globals__ or (is_whole and function.__globals__[name] is not meant):
                readers[name] = partial({name: meant}.get, name)
    return readers
