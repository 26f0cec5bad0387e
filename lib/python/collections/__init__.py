"""Named tuples, and dicts with more to them."""

OrderedDict = dict


def namedtuple(typename: str, field_names: object, *, defaults: object = None) -> type:
    from _named_tuple import make_named_tuple

    names = field_names.replace(",", " ").split() if isinstance(field_names, str) else list(field_names)
    defaults = list(defaults or ())
    return make_named_tuple(
        type(typename, (tuple,), {}), names, dict(zip(names[len(names) - len(defaults) :], defaults))
    )


class defaultdict(dict):
    def __init__(self, default_factory: object = None, /, *arguments: object, **items: object) -> None:
        super().__init__(*arguments, **items)
        self.default_factory = default_factory

    def __missing__(self, key: object) -> object:
        if self.default_factory is None:
            raise KeyError(key)
        return self.setdefault(key, self.default_factory())

    def __repr__(self) -> str:
        return f"defaultdict({self.default_factory!r}, {dict(self)!r})"

    def copy(self) -> "defaultdict":
        return defaultdict(self.default_factory, self)
