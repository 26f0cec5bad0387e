"""Abstract base classes."""

ABCMeta = type


def abstractmethod(function: object) -> object:
    function.__isabstractmethod__ = True
    return function


def _is_abstract(member: object) -> bool:
    if isinstance(member, (property, staticmethod, classmethod)):
        member = member.fget if isinstance(member, property) else member.__func__
    return isinstance(member, type(abstractmethod)) and hasattr(member, "__isabstractmethod__")


class ABC:
    __abstractmethods__ = ()

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        cls.__abstractmethods__ = tuple(sorted(name for name in members if _is_abstract(members[name])))

    def __new__(cls, *arguments: object, **keywords: object) -> object:
        if cls.__abstractmethods__:
            missing = ", ".join(cls.__abstractmethods__)
            raise TypeError(f"cannot instantiate the abstract class {cls.__name__}, which lacks {missing}")
        return object.__new__(cls)
