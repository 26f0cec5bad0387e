"""SimpleNamespace, and the classes that have no built-in name."""

import _math


class SimpleNamespace:
    def __init__(self, /, **attributes: object) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, SimpleNamespace) else NotImplemented

    def __repr__(self) -> str:
        return f"namespace({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    __hash__ = None


NoneType = type(None)
EllipsisType = type(...)
NotImplementedType = type(NotImplemented)
FunctionType = LambdaType = type(SimpleNamespace.__init__)
MethodType = type(SimpleNamespace().__init__)
BuiltinFunctionType = type(len)
ModuleType = type(_math)
MappingProxyType = dict
