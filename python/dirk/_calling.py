"""How a call of a compiled function is matched to the arguments that it was compiled for."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from . import _native
from ._arguments import Leaves, formals
from ._bridge.kinds import is_tensor
from ._errors import ArgumentError
from ._tensor import Spec


@dataclasses.dataclass
class Convention:
    name: str
    specs: dict[str, Spec]  # of each parameter, in order
    readings: list[list[str]]  # what positional arguments may stand for. The second has all but the Constexpr ones
    optional: set[str]  # those that may be left off the end of a reading
    kept: dict[str, Any]  # the value of a parameter that a call leaves out, unless it is a constant
    symbols: list[list[tuple[int, int]]]  # (tensor, extent or else stride) for each use of a shared sym_int
    is_ffi: bool  # TVM-FFI's convention

    def __post_init__(self) -> None:
        self._formals = [formal for name, spec in self.specs.items() for formal in formals(name, spec)]
        self._tensors = {i for group in self.symbols for i, _ in group}
        self._fitting: dict[tuple[object, ...], list[list[str]]] = {}  # by the form of a call

    def _candidates(self, count: int, keywords: dict[str, Any]) -> Iterator[list[str]]:
        if keywords.keys() <= self.specs.keys():
            readings = [[name for name in names if name not in keywords] for names in self.readings]
            exact = [names for names in readings if len(names) == count]
            for names in [*readings[1:2] * self.is_ffi, *exact, *readings]:
                if count <= len(names) and self.optional.issuperset(names[count:]):
                    yield names[:count]

    def gather(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Leaves:
        form = len(args), *kwargs
        if form not in self._fitting:
            self._fitting[form] = list(self._candidates(len(args), kwargs))
        misfit = None
        for names in self._fitting[form]:
            given, leaves = {**self.kept, **dict(zip(names, args, strict=True)), **kwargs}, Leaves(self.is_ffi)
            for name, spec in self.specs.items():
                if name in given and not leaves.gather(spec, given[name]):
                    misfit = misfit or (name, given[name])
                    break
            else:
                self._check_symbols(leaves)
                return leaves
        if misfit:
            raise self._refusal(*misfit)
        raise ArgumentError(f"{self.name} was compiled for the arguments ({', '.join(self.readings[1])}) [signature]")

    def changed_numbers(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> frozenset[str]:
        """The parameters that are not Constexpr, and that a call gives other Python numbers than the examples were."""
        names = next(self._candidates(len(args), kwargs), None)
        given = {} if names is None else {**dict(zip(names, args, strict=True)), **kwargs}
        return frozenset(
            name
            for name, value in given.items()
            if name in self.readings[1] and self.specs[name][0] == "constant"
            if type(value) in (bool, int, float) and type(value) is type(self.specs[name][1].value)
            if value != self.specs[name][1].value
        )

    def _refusal(self, name: str, value: Any) -> ArgumentError:
        spec = self.specs[name]
        if spec[0] in ("items", "record") and isinstance(value, tuple | list) and len(value) == len(spec[2]):
            for i, (part, item) in enumerate(zip(spec[2], value, strict=True)):
                if not Leaves(self.is_ffi).gather(part, item):
                    name, spec, value = f"{name}.{spec[3][i]}" if spec[0] == "record" else f"{name}[{i}]", part, item
                    break
        wanted = {
            "constant": lambda: f"the constant {spec[1].value!r}",
            "number": lambda: f"a number ({spec[1]})",
            "pointer": lambda: f"a pointer to {spec[1]} aligned to {spec[2]} bytes",
        }.get(spec[0], lambda: f"a {getattr(spec[1], '__name__', spec[1])} of {len(spec[2])}")()
        return ArgumentError(
            f"{self.name} was compiled for {wanted} as '{name}', and is called with {value!r} [signature]"
        )

    def _check_symbols(self, leaves: Leaves) -> None:
        layouts = {}
        for i in self._tensors:
            value = leaves.values[i]
            tensor = value[0] if type(value) is tuple and value else value  # which may come with another element type
            if not is_tensor(tensor):
                return  # the launch refuses it, as it does another rank
            layouts[i] = _native.inspect(tensor)[3:]
            if len(layouts[i][0]) != len(self._formals[i][3]):
                return
        for group in self.symbols:
            found: dict[int, tuple[int, int, int]] = {}
            for i, leaf in group:
                shape = layouts[i][0]
                is_stride, mode = divmod(leaf, len(shape))
                if not is_stride or shape[mode] > 1:  # the stride of a mode with one element is arbitrary
                    found.setdefault(layouts[i][is_stride][mode], (i, is_stride, mode))
            if len(found) > 1:
                places = " and ".join(self._title(*place) for place in found.values())
                numbers = " and ".join(map(str, found))
                raise ArgumentError(
                    f"{self.name} was compiled for one sym_int as {places}, and is called with {numbers} [signature]"
                )

    def _title(self, tensor: int, is_stride: int, mode: int) -> str:
        return f"{'stride' if is_stride else 'extent'} {mode} of '{self._formals[tensor][0]}'"
