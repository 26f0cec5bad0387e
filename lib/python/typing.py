"""Names for annotations. Nothing is checked: a hint only has to be harmless to evaluate."""

TYPE_CHECKING = False
List, Dict, Set, FrozenSet, Tuple, Type, Text = list, dict, set, set, tuple, type, str


class _Hint:
    def __init__(self, *arguments: object, **options: object) -> None:
        self.__args__ = arguments

    def __getitem__(self, key: object) -> "_Hint":
        return _Hint(*key) if isinstance(key, tuple) else _Hint(key)

    def __or__(self, other: object) -> "_Hint":
        return self

    __ror__ = __or__


TypeVar = TypeVarTuple = ParamSpec = ForwardRef = _Hint
Any = AnyStr = Annotated = ClassVar = Concatenate = Final = Literal = LiteralString = Never = NoReturn = _Hint()
NotRequired = Required = Self = TypeAlias = TypeGuard = TypeIs = Unpack = IO = BinaryIO = TextIO = Any
ContextManager = Counter = DefaultDict = Deque = Generator = OrderedDict = Any


class Union:
    """A union is the tuple of its members, which isinstance understands."""

    def __class_getitem__(cls, members: object) -> tuple:
        return members if isinstance(members, tuple) else (members,)


class Optional:
    def __class_getitem__(cls, member: object) -> tuple:
        return (*Union[member], None)


class Generic:
    def __class_getitem__(cls, parameters: object) -> type:
        return cls


class Protocol(Generic):
    pass


def _defines(cls: type, name: str) -> bool:
    """Whether its instances have the method. Every class can itself be called."""
    return any([name in vars(base) for base in cls.__mro__]) if name == "__call__" else hasattr(cls, name)


def _abstract(name: str, built_in: tuple, method: str = "") -> type:
    def adopts(cls: type, other: type) -> bool:
        return issubclass(other, built_in) or (method != "" and _defines(other, method))

    return type(name, (Generic,), {"__subclasshook__": classmethod(adopts)})


_COLLECTIONS = (tuple, list, str, range, dict, set)
Callable = _abstract("Callable", (type, type(_abstract), type(len), type(Any.__or__)), "__call__")
Iterable = _abstract("Iterable", _COLLECTIONS, "__iter__")
Iterator = _abstract("Iterator", (), "__next__")
Sized = Collection = _abstract("Sized", _COLLECTIONS, "__len__")
Container = _abstract("Container", _COLLECTIONS, "__contains__")
Sequence = _abstract("Sequence", (tuple, list, str, range))
MutableSequence = _abstract("MutableSequence", (list,))
Mapping = MutableMapping = _abstract("Mapping", (dict,))
AbstractSet = MutableSet = _abstract("Set", (set,))
SupportsFloat = _abstract("SupportsFloat", (), "__float__")
SupportsIndex = _abstract("SupportsIndex", (), "__index__")
SupportsInt = _abstract("SupportsInt", (), "__int__")
Hashable = Reversible = Any


class NamedTuple(tuple):
    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "_fields"):
            from _core import annotated_names
            from _named_tuple import make_named_tuple

            names = annotated_names(cls)
            make_named_tuple(cls, names, {name: vars(cls)[name] for name in names if name in vars(cls)})


class TypedDict:
    def __init_subclass__(cls, total: bool = True) -> None:
        pass

    def __new__(cls, *arguments: object, **items: object) -> dict:
        return dict(*arguments, **items)


def final(value: object) -> object:
    return value


no_type_check = overload = override = final


def runtime_checkable(cls: type, names: tuple | None = None) -> type:
    """The protocol adopts any class that has its methods. The bridge gives their names, which it sends lazily."""
    names = names or [name for name in vars(cls) if not name.startswith("_") or name == "__call__"]
    cls.__subclasshook__ = staticmethod(lambda other: all([_defines(other, name) for name in names]))
    return cls


def cast(hint: object, value: object) -> object:
    return value


def NewType(name: str, base: type) -> object:
    return final


def get_args(hint: object) -> tuple:
    if isinstance(hint, tuple):
        return tuple(type(None) if member is None else member for member in hint)
    return getattr(hint, "__args__", ())
