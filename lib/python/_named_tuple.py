"""What typing.NamedTuple and collections.namedtuple share. A named tuple is an object that acts as a tuple."""

import operator


def bind_fields(owner: str, names: tuple, positional: tuple, named: dict) -> dict:
    """The arguments of a constructor, by the names of their fields."""
    if len(positional) > len(names):
        raise TypeError(f"{owner}() takes {len(names)} positional arguments but {len(positional)} were given")
    given = dict(zip(names, positional))
    for name in named:
        if name in given:
            raise TypeError(f"{owner}() got multiple values for argument '{name}'")
    return given | named


def _with_tuples(operation: object) -> object:
    def method(self: object, other: object) -> object:
        return operation(tuple(self), tuple(other)) if isinstance(other, tuple) else NotImplemented

    return method


class _Methods:
    def __new__(cls, *positional: object, **named: object) -> object:
        given = cls._field_defaults | bind_fields(cls.__name__, cls._fields, positional, named)
        self = object.__new__(cls)
        for name in cls._fields:
            if name not in given:
                raise TypeError(f"{cls.__name__}() is missing the argument '{name}'")
            object.__setattr__(self, name, given.pop(name))
        for name in given:
            raise TypeError(f"{cls.__name__}() got an unexpected keyword argument '{name}'")
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set '{name}': a named tuple does not change")

    def __iter__(self) -> object:
        return [getattr(self, name) for name in self._fields]

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, index: object) -> object:
        return tuple(self)[index]

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self._fields)})"

    def __mul__(self, times: int) -> tuple:
        return tuple(self) * times

    def _asdict(self) -> dict:
        return dict(zip(self._fields, self))

    def _replace(self, **changes: object) -> object:
        return type(self)(**(self._asdict() | changes))

    @classmethod
    def _make(cls, items: object) -> object:
        return cls(*items)

    __eq__, __ne__, __lt__ = _with_tuples(operator.eq), _with_tuples(operator.ne), _with_tuples(operator.lt)
    __le__, __gt__, __ge__ = _with_tuples(operator.le), _with_tuples(operator.gt), _with_tuples(operator.ge)
    __add__, __radd__ = _with_tuples(operator.add), _with_tuples(lambda own, other: other + own)


def make_named_tuple(cls: type, names: tuple, defaults: dict) -> type:
    cls._fields, cls._field_defaults = tuple(names), defaults
    own = vars(cls)
    for name, method in vars(_Methods).items():
        if name not in own:
            setattr(cls, name, method)
    return cls
