"""Enumerations. There are no metaclasses, so __init_subclass__ makes the members."""


class auto:
    pass


def _is_member(name: str, value: object) -> bool:
    if name.startswith("__") or (name.startswith("_") and name.endswith("_")):
        return False
    return not isinstance(value, (type(_is_member), property, staticmethod, classmethod)) and not hasattr(
        value, "__get__"
    )


def _key(value: object) -> object:
    return repr(value) if isinstance(value, (list, dict)) else value


class Enum:
    def __init_subclass__(cls) -> None:
        by_name, by_value, last = {}, {}, 0
        for name, value in list(vars(cls).items()):
            if not _is_member(name, value):
                continue
            value = last + 1 if isinstance(value, auto) else value
            last = value if isinstance(value, int) else last
            if _key(value) not in by_value:
                member = by_value[_key(value)] = object.__new__(cls)
                member._name_, member._value_ = name, value
                member.__init__(*(value if isinstance(value, tuple) else (value,)))
            by_name[name] = by_value[_key(value)]
            setattr(cls, name, by_name[name])
        cls.__members__, cls._by_value_ = by_name, by_value
        if by_name:
            cls.__init__ = object.__init__  # Color(1) finds a member, and must not initialise it again.

    def __new__(cls, value: object) -> "Enum":
        member = value if isinstance(value, cls) else cls._by_value_.get(_key(value))
        if member is None:
            raise ValueError(f"{value!r} is not a valid {cls.__name__}")
        return member

    @classmethod
    def __class_iter__(cls) -> list:
        return cls._by_value_.values()

    def __class_getitem__(cls, name: str) -> "Enum":
        return cls.__members__[name]

    name = property(lambda self: self._name_)
    value = property(lambda self: self._value_)

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self._name_}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self._name_}: {self._value_!r}>"


class IntEnum(int, Enum):
    def __str__(self) -> str:
        return str(self._value_)

    def __format__(self, specification: str) -> str:
        return format(self._value_, specification)


def unique(cls: type) -> type:
    if len(cls.__members__) != len(cls._by_value_):
        raise ValueError(f"duplicate values found in {cls.__name__}")
    return cls
