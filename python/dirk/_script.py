"""Writes CPython's values as a script that makes them again in Dirk's evaluator.

Functions travel as their source. Of modules, classes and objects, only the attributes that some such source names do.
Every mutable place that was read leaves a guard, which tells later whether the script would still be the same.
"""

import builtins
import collections
import contextlib
import dataclasses
import enum
import functools
import importlib
import inspect
import math
import os
import sys
import types
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from functools import partial
from typing import Any, NamedTuple

from . import _native, _source
from ._frameworks import stream_number

ABSENT: Any = object()
PLAIN = (type(None), bool, int, float, str)
Reader = Callable[[], Any]

# Dirk has its own of these. The others' source is not followed, being no use to a kernel.
_MIRRORED = "builtins math operator functools itertools typing types enum abc dataclasses collections contextlib"
_UNFOLLOWED = {"cuda", "cupy", "dirk", "jax", "numpy", "scipy", "torch", "triton", "pytest", "_pytest", "IPython"}
_DERIVABLE = (tuple, list, dict, set, int, float, str)


class Chunk(NamedTuple):
    path: str | None  # None for the script's own lines
    first_line: int
    text: str


class Expressible:
    """A value of this package's, which knows how a script spells it."""

    __slots__ = ()

    def _express(self, script: "Script") -> str:
        raise NotImplementedError


class Recipe(Expressible):
    """How the evaluator made a value: an expression with a {} for each operand, and then the calls that changed it."""

    def __init__(self, template: str, *operands: object) -> None:
        self.template, self.operands = template, operands
        self.edits: list[Recipe] = []

    def expression(self, script: "Script") -> str:
        script.reads_annotations += 1
        text = self.template.format(*map(script.express, self.operands))
        script.reads_annotations -= 1
        if not all(isinstance(each, (*PLAIN, type, Expressible)) for each in self.operands):
            script.complete()  # it may call them
        return text

    def _express(self, script: "Script") -> str:
        if self not in script.recipes:
            script.recipes[self] = script.assign(self.expression(script))
            if self.operands:
                script.guard(self.edits.__len__)
            for edit in self.edits:
                script.add(edit.expression(script))
        return script.recipes[self]


def member(module: str, name: str | None = None) -> Recipe:
    return Recipe(f"_host.member({module!r}, {name!r})".replace("{", "{{").replace("}", "}}"))


@functools.cache
def _mirrored_members() -> dict[int, Recipe]:
    members = {}
    for module in reversed(_MIRRORED.split()):
        for name, value in vars(importlib.import_module(module)).items():
            if not name.startswith("_") and not isinstance(value, types.ModuleType):
                members[id(value)] = member(module, name)
    return members


def _is_followed(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package not in _UNFOLLOWED
    path = getattr(sys.modules.get(package), "__file__", None)
    return path is not None and not path.startswith(os.path.dirname(os.path.dirname(collections.__file__)))


def _is_special_method(value: object) -> bool:
    """Those that CPython generates, for a dataclass say, are generated again by the evaluator."""
    function = getattr(value, "__func__", value)
    if not isinstance(function, types.FunctionType):
        return isinstance(function, Expressible)
    return _is_followed(function.__globals__.get("__name__")) and function.__code__.co_filename != "<string>"


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def is_stream(value: object) -> bool:
    kind = type(value)
    return (
        kind.__name__ in ("CUstream", "cudaStream_t")
        or hasattr(kind, "__cuda_stream__")
        or hasattr(kind, "cuda_stream")
    )


def plain_number(value: Any) -> Any:
    """NumPy's scalars count as Python's."""
    return (
        value.item()
        if type(value).__module__ == "numpy" and getattr(value, "ndim", 1) == 0 and not is_tensor(value)
        else value
    )


def fields_of(value: object) -> dict[str, Reader]:
    held = getattr(value, "__dict__", {})
    fields: dict[str, Reader] = {name: partial(held.get, name, ABSENT) for name in held if isinstance(name, str)}
    for cls in type(value).__mro__ if hasattr(type(value), "__slots__") else ():
        slots = [name for name, each in vars(cls).items() if isinstance(each, types.MemberDescriptorType)]
        fields.update({name: partial(getattr, value, name, ABSENT) for name in slots})
    if hasattr(value, "_parameters") and hasattr(type(value), "__getattr__"):  # a torch.nn.Module
        registered = [name for table in ("_parameters", "_buffers", "_modules") for name in held.get(table, ())]
        fields.update({name: partial(getattr, value, name, ABSENT) for name in registered})
    return fields


def _cell_contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def _title(value: Any) -> str:
    """What diagnostics call a value that compiled code cannot have."""
    kind = type(value)
    if kind is types.BuiltinFunctionType and value.__module__:
        return f"{value.__module__}.{value.__name__}"
    is_named = kind is types.BuiltinFunctionType or kind.__name__ in ("dtype", "ufunc")
    return repr(value) if is_named else f"a {kind.__module__}.{kind.__qualname__}"


def _literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"_host.member('builtins', 'float')('{value}')"
    return ascii(value)


class Script:
    """`recipes` holds those that the evaluator has made already. `original` may say what a field stands for."""

    def __init__(
        self,
        prefix: str = "_v",
        recipes: MutableMapping[Recipe, str] | None = None,
        original: Callable[[object, str, object], object] = lambda owner, name, value: value,
    ) -> None:
        self.captures_tensors = recipes is None
        self.recipes = {} if recipes is None else recipes
        self.readers: list[Reader] = []
        self.expected: list[object] = []
        self.captured: list[tuple[str, object]] = []  # tensors that are no arguments, and their blanks
        self.instances: dict[str, object] = {}
        self.reads_annotations = 0
        self._prefix, self._count, self._original = prefix, 0, original
        self._chunks: list[Chunk] = []
        self._lines: list[str] = []
        self._names: dict[int, tuple[str, object]] = {}
        self._namespaces: dict[int, str] = {}
        self._pending: collections.deque[tuple[str, str, Reader]] = collections.deque()
        self._offers: list[tuple[str, dict[str, Reader], bool]] = []
        self._filled: set[tuple[str, str]] = set()
        self._wanted: set[str] = set()
        self._wants_everything = False

    def add(self, line: str) -> None:
        self._lines.append(line + "\n")

    def assign(self, expression: str, value: object = ABSENT) -> str:
        self._count += 1
        name = f"{self._prefix}{self._count}"
        self.add(f"{name} = {expression}")
        if value is not ABSENT:
            self._names[id(value)] = name, value
        return name

    def guard(self, reader: Reader) -> Any:
        self.readers.append(reader)
        self.expected.append(reader())
        return self.expected[-1]

    def chunks(self) -> list[Chunk]:
        if self._lines:
            self._chunks.append(Chunk(None, 1, "".join(self._lines)))
            self._lines = []
        return self._chunks

    def complete(self) -> None:
        """Fills in attributes and globals. They come late because values refer to each other in circles."""
        while True:
            for target, fields, is_module in self._offers:
                takes_all = self._wants_everything and not is_module
                for name in [name for name in fields if takes_all or name in self._wanted]:
                    self._pending.append((target, name, fields.pop(name)))
            if not self._pending:
                return
            while self._pending:
                self._fill(*self._pending.popleft())

    def _fill(self, target: str, name: str, reader: Reader) -> None:
        if (target, name) not in self._filled:
            self._filled.add((target, name))
            value = self.guard(reader)
            if target in self.instances:
                value = self._original(self.instances[target], name, value)
            if value is not ABSENT:
                self.add(f"_host.put({target}, {name!r}, {self.express(value)})")

    def express(self, value: Any) -> str:
        """An expression for the value, which is whole after complete()."""
        kind = type(value)
        if kind in PLAIN:
            return (
                self._foreign(value, "an integer of more than 64 bits")
                if kind is int and abs(value) >> 64
                else _literal(value)
            )
        if id(value) in self._names:
            return self._names[id(value)][0]
        if isinstance(value, Expressible):
            return type(value)._express(value, self)  # for a class, that of its metaclass
        if kind in (tuple, list, dict, set, frozenset):
            return self._collection(value)
        if id(value) in _mirrored_members():
            return self.express(_mirrored_members()[id(value)])
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.ModuleType):
            return self._module(value)
        recipe = self._standard_recipe(value)
        if recipe:
            return self.assign(recipe.template.format(*map(self.express, recipe.operands)), value)
        return self.capture(value) if is_tensor(value) else self._instance(value)

    def capture(self, tensor: object) -> str:
        name = self.assign("_host.blank(_host.member('dirk.cute', 'Tensor'))", tensor)
        self.captured.append((name, tensor))
        return name

    def _standard_recipe(self, value: Any) -> Recipe | None:
        kind = type(value)
        if kind in (range, slice):
            return Recipe("{}({}, {}, {})", kind, value.start, value.stop, value.step)
        if kind in (staticmethod, classmethod):
            return Recipe("{}({})", kind, value.__func__)
        if kind is property:
            return Recipe("{}({}, {})", kind, value.fget, value.fset)
        if kind in (partial, functools.partialmethod):
            return Recipe("{}({}, *{}, **{})", kind, value.func, value.args, value.keywords)
        if kind is functools.cached_property:
            return Recipe("{}({})", property, value.func)
        if kind is types.MethodType and _is_special_method(value):
            return Recipe("_host.bind({}, {})", value.__func__, value.__self__)
        if hasattr(kind, "cache_info"):
            return Recipe("{}", value.__wrapped__)
        if is_stream(value):
            return Recipe("{}({})", member("dirk", "Uint64"), stream_number(value))
        if value is ...:
            return Recipe("...")
        return None if plain_number(value) is value else Recipe("{}", plain_number(value))

    def _collection(self, value: Any) -> str:
        if isinstance(value, tuple):
            return f"({''.join(self.express(item) + ', ' for item in value)})"
        kind = dict if isinstance(value, dict) else list if isinstance(value, list) else set
        name = self.assign(f"{self.express(kind)}()", value)
        items = self._contents(value)
        self.add(f"{name}.{'extend' if kind is list else 'update'}({items})")
        return name

    def _contents(self, value: Any) -> str:
        def identities() -> list[int]:
            return [*map(id, value), *map(id, value.values() if isinstance(value, dict) else ())]

        items, before = list(value.items() if isinstance(value, dict) else value), identities()
        self.guard(lambda: items if identities() == before else None)
        return self._collection(tuple(items))

    def _foreign(self, value: object, description: str) -> str:
        return self.assign(f"_host.Foreign({description!a})", value)

    def _module(self, module: types.ModuleType) -> str:
        if not _is_followed(module.__name__) and _native.has_module(module.__name__):
            return self.assign(f"_host.member({module.__name__!r})", module)
        name = self._namespace(vars(module))
        self._names[id(module)] = name, module
        self._offers.append((name, fields_of(module), True))
        return name

    def _namespace(self, variables: Mapping[str, object]) -> str:
        if id(variables) not in self._namespaces:
            self._namespaces[id(variables)] = self.assign(f"_host.namespace({str(variables.get('__name__'))!a})")
        return self._namespaces[id(variables)]

    def _function(self, function: types.FunctionType) -> str:
        module, code = function.__globals__.get("__name__"), function.__code__
        if module == "contextlib" and hasattr(function, "__wrapped__"):
            return self.assign(f"{self.express(contextlib.contextmanager)}({self.express(function.__wrapped__)})")
        if hasattr(function, "_recipe"):
            return self.express(function._recipe)
        if not _is_followed(module):
            return self._foreign(function, f"{module}.{function.__qualname__}")
        found = _source.definition(function)
        if found is None:
            return self._foreign(function, f"{function.__qualname__}, whose source is not in {code.co_filename}")
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        owner = self.express(cells["__class__"].cell_contents) if "__class__" in cells else "None"
        defaults = self._defaults(function)
        local_types = self._local_types(function, found)
        is_alone = cells.keys() - {"__class__"} or local_types
        space = self.assign(f"_host.namespace({str(module)!a})") if is_alone else self._namespace(function.__globals__)
        self.chunks().append(Chunk(code.co_filename, found.first_line, found.text))
        name = self.assign(f"_host.rebind({found.expression}, {space}, {defaults}, {owner})", function)

        readers: dict[str, Reader] = {each: partial(function.__globals__.get, each, ABSENT) for each in found.names}
        for each in found.annotation_names:  # most name nothing that a kernel needs
            if isinstance(function.__globals__.get(each), (Expressible, int, tuple, types.ModuleType)):
                readers[each] = partial(function.__globals__.get, each, ABSENT)
        readers.update({each: partial(_cell_contents, cell) for each, cell in cells.items() if each != "__class__"})
        self._pending += [(space, each, reader) for each, reader in {**local_types, **readers}.items()]
        self._offers.append((name, fields_of(function), True))
        self._wanted |= found.attributes
        self._wants_everything |= found.reads_any_attribute
        if found.imports:
            self.add(f"_host.member('sys').path = {list(map(os.fspath, sys.path))!a}")
        return name

    def _defaults(self, function: types.FunctionType) -> str:
        code, values, named = [
            self.guard(partial(getattr, function, f"__{x}__")) for x in ("code", "defaults", "kwdefaults")
        ]
        names = code.co_varnames[: code.co_argcount]
        defaults = {**dict(zip(names[::-1], (values or ())[::-1], strict=False)), **(named or {})}
        return f"{{{', '.join(f'{name!r}: {self.express(value)}' for name, value in defaults.items())}}}"

    def _local_types(self, function: types.FunctionType, found: _source.Definition) -> dict[str, Reader]:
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

    def _class(self, cls: type) -> str:
        if cls.__module__.startswith("cuda.bindings"):
            return self.express(member("cuda.bindings.driver", cls.__name__))
        if not _is_followed(cls.__module__) or issubclass(cls, enum.Flag):
            return self._foreign(cls, f"{cls.__module__}.{cls.__qualname__}")
        return self.define_class(cls)

    def _bases(self, cls: type) -> Iterable[type]:
        for base in cls.__bases__:
            if (
                isinstance(base, Expressible)
                or _is_followed(base.__module__)
                or base.__module__ in ("builtins", "enum")
            ):
                yield base
            else:
                yield from (kind for kind in _DERIVABLE if issubclass(base, kind))

    def define_class(self, cls: Any) -> str:
        bases = ", ".join(self.express(base) for base in self._bases(cls) if base is not object)
        own = dict(vars(cls))
        record = None
        if "__dataclass_fields__" in own:
            declared = inspect.get_annotations(cls)
            record = [each for each in dataclasses.fields(cls) if each.name in declared]
        if issubclass(cls, enum.Enum):
            body = {name: f" = {self.express(each.value)}" for name, each in cls.__members__.items()}
        elif record is not None:
            body = {each.name: f": None = {self._field(each)}" for each in record}
        else:
            annotations = annotations_of(cls).items() if self.reads_annotations else ()
            body = {name: f": {self.express(each)}" for name, each in annotations if isinstance(each, Expressible)}
        title = cls.__name__ if cls.__name__.isidentifier() else "_"
        self.add(
            f"class {title}({bases}):" + ("".join(f"\n    {name}{rest}" for name, rest in body.items()) or " pass")
        )
        name = self.assign(title, cls)
        if record is not None:
            options = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
            given = ", ".join(f"{each}={getattr(cls.__dataclass_params__, each)}" for each in options)
            self.add(f"{self.express(dataclasses.dataclass)}({name}, {given})")
        generated = set(body) if record is not None or issubclass(cls, enum.Enum) else set()
        if issubclass(cls, tuple) and "_fields" in own:
            maker = self.express(member("_named_tuple", "make_named_tuple"))
            self.add(f"{maker}({name}, {cls._fields!a}, {self.express(dict(cls._field_defaults))})")
            generated = {*cls._fields, *vars(Chunk).keys() - Chunk._fields} - {"__repr__"}
        self._offer_attributes(name, cls, own.keys() - generated)
        return name

    def _field(self, field: dataclasses.Field[Any]) -> str:
        options = {each: getattr(field, each) for each in ("default", "default_factory", "init", "compare", "kw_only")}
        given = [f"{name}={self.express(value)}" for name, value in options.items() if value is not dataclasses.MISSING]
        return f"{self.express(dataclasses.field)}({', '.join(given)})"

    def _offer_attributes(self, name: str, cls: type, names: set[str]) -> None:
        own, fields = vars(cls), dict[str, Reader]()
        self.guard(own.__len__)
        is_called_by_library = isinstance(cls, Expressible)
        for each in [each for each in own if each in names and each != "__init_subclass__"]:
            reader = partial(own.get, each, ABSENT)
            if each.startswith("_") and each.endswith("_"):
                self._pending += [(name, each, reader)] if _is_special_method(own[each]) else []
            elif is_called_by_library:
                self._pending.append((name, each, reader))
            elif not isinstance(own[each], types.MemberDescriptorType):
                fields[each] = reader
        self._offers.append((name, fields, False))

    def _instance(self, value: Any) -> str:
        kind = type(value)
        base: Any = next((each for each in _DERIVABLE if isinstance(value, each)), None)
        fields = fields_of(value)
        if kind is types.SimpleNamespace:
            name = self.assign(f"{self.express(kind)}()", value)
        elif not _is_followed(kind.__module__) or isinstance(value, enum.Flag):
            if base is not None:
                return self.express(base(value)) if base in PLAIN else self._collection(value)
            name = self._foreign(value, _title(value))
        elif isinstance(value, enum.Enum):
            name = self.assign(f"{self.express(kind)}[{value.name!a}]", value)
            fields = {each: reader for each, reader in fields.items() if not each.endswith("_")}
        else:
            held = "" if base is None else f", {self._held(value, base)}"
            name = self.assign(f"_host.blank({self.express(kind)}{held})", value)
        self.instances[name] = value
        if hasattr(value, "__dict__"):
            self.guard(vars(value).__len__)
        for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():  # they make its hash
            if field.name in fields:
                self._fill(name, field.name, fields.pop(field.name))
        self._offers.append((name, fields, False))
        return name

    def _held(self, value: Any, base: Any) -> str:
        if issubclass(base, PLAIN):
            return self.express(base(value))
        return self._collection(value) if base is tuple else f"{self.express(base)}({self._contents(value)})"


def annotations_of(owner: Any) -> dict[str, Any]:
    """Evaluated where they are strings, and None where that fails."""
    space = getattr(owner, "__globals__", None) or vars(sys.modules.get(owner.__module__, builtins))
    cells = zip(owner.__code__.co_freevars, owner.__closure__ or (), strict=True) if hasattr(owner, "__code__") else ()
    near = {name: _cell_contents(cell) for name, cell in cells}
    found = {}
    for name, annotation in inspect.get_annotations(owner).items():
        try:
            found[name] = eval(annotation, space, near) if isinstance(annotation, str) else annotation
        except Exception:
            found[name] = None
    return found
