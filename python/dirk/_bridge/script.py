"""A script that makes CPython's values again in Dirk's evaluator."""

import builtins
import re
from collections.abc import Callable, MutableMapping
from typing import Any, NamedTuple

from .capture import Capture, Field
from .encoders import ENCODERS
from .foreign import encode as encode_foreign
from .guards import ABSENT, Guards
from .kinds import plain_number
from .questions import Referents
from .recipes import Recipe

_OWN_NAME = re.compile(r"_(host|reply|originals|[a-z][0-9_]+)")


class Chunk(NamedTuple):
    path: str | None  # None for the script's own lines
    first_line: int
    text: str


class Script:
    """`recipes` and `referents` are those of an evaluator that has run other scripts. `original` may say what an
    object's field stands for."""

    def __init__(
        self,
        prefix: str = "_v",
        recipes: MutableMapping[Recipe, str] | None = None,
        referents: Referents | None = None,
        original: Callable[[object, str, object], object] = lambda owner, name, value: value,
    ) -> None:
        self.captures_tensors = recipes is None
        self.recipes = {} if recipes is None else recipes
        self.referents = referents or Referents()
        self.guards, self.capture = Guards(), Capture()
        self.guard = self.guards.read
        self.tensors: list[tuple[str, object]] = []  # those that are no arguments, each after its variable
        self.instances: dict[str, object] = {}  # by variable
        self.watched: dict[str, object] = {}  # by variable, whatever compiled code could change
        self.namespaces: dict[int, str] = {}  # the variable for each module's globals, by their id
        self._prefix, self._count, self._original = prefix, 0, original
        self._chunks: list[Chunk] = []
        self._lines: list[str] = []
        self._names: dict[int, tuple[str, object]] = {}  # holding each value keeps its id its own
        self._foreign: set[int] = set()
        self._filled: set[tuple[str, str]] = set()

    def express(self, value: Any) -> str:
        """An expression for the value, which is whole after complete()."""
        if id(value) in self._names:
            return self._names[id(value)][0]
        for accepts, encode in ENCODERS:
            if accepts(value):
                return encode(self, value)
        raise AssertionError("the last encoder accepts everything")

    def add(self, line: str) -> None:
        self._lines.append(line + "\n")

    def define(self, path: str, first_line: int, text: str, expression: str) -> str:
        """Runs a definition, and gives an expression for what it made. Its name may be one that the script needs."""
        name = expression.partition(".")[0]
        is_needed = name in vars(builtins) or _OWN_NAME.fullmatch(name)
        if is_needed:
            self.add(f"try: _hidden = {name}\nexcept NameError: _hidden = None")
        self.chunks().append(Chunk(path, first_line, text))
        if not is_needed:
            return expression
        self.add(f"_defined, {name} = {expression}, _hidden")
        return "_defined"

    def assign(self, expression: str, value: object = ABSENT) -> str:
        """Puts the expression in a new variable, which from now on stands for the value."""
        self._count += 1
        name = f"{self._prefix}{self._count}"
        self.add(f"{name} = {expression}")
        return name if value is ABSENT else self.remember(name, value)

    def remember(self, name: str, value: object) -> str:
        self._names[id(value)] = name, value
        return name

    def integer(self, number: int) -> str:
        return str(number)

    def foreign(self, value: object, held: str = "None") -> str:
        """For a value that cannot travel. CPython does whatever compiled code does to it."""
        self._foreign.add(id(value))
        return self.assign(encode_foreign(self, value, held), value)

    def tensor(self, value: object) -> str:
        """For a tensor that is no argument. It is passed at each launch as if it were one."""
        name = self.assign("_host.blank(_host.member('dirk.cute', 'Tensor'))", value)
        self.tensors.append((name, value))
        return name

    def fill(self, field: Field) -> None:
        owner, name, reader = field
        if (owner, name) in self._filled:
            return
        self._filled.add((owner, name))
        value = self.guard(reader)
        if owner in self.instances:
            value = self._original(self.instances[owner], name, value)
        if value is not ABSENT:
            self.add(f"_host.put({owner}, {name!r}, {self.express(value)})")

    def complete(self) -> None:
        """Fills in attributes and globals. They come late because values refer to each other in circles."""
        for field in self.capture.remaining():
            self.fill(field)

    def name_originals(self) -> None:
        """From here on, a question can name CPython's own value in place of the script's copy, and so can an answer."""
        referents = self.referents
        for identity, (name, value) in self._names.items():
            if identity not in self._foreign and plain_number(value) is value:
                referents.originals[name], referents.variables[identity] = value, name
        referents.wanted = self.capture.wanted
        self.add(f"_originals = {' '.join(referents.originals)!r}")

    def chunks(self) -> list[Chunk]:
        if self._lines:
            self._chunks.append(Chunk(None, 1, "".join(self._lines)))
            self._lines = []
        return self._chunks
