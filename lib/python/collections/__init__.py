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
    """Holds a real dict, and hands it everything but the making of missing values."""

    def __init__(self, default_factory: object = None, *arguments: object, **items: object) -> None:
        self.default_factory = default_factory
        self._items = dict(*arguments, **items)
        for name in ("keys", "values", "items", "get", "setdefault", "pop", "popitem", "update", "clear"):
            setattr(self, name, getattr(self._items, name))

    def __getitem__(self, key: object) -> object:
        if self.default_factory is not None and key not in self._items:
            self._items[key] = self.default_factory()
        return self._items[key]

    def __setitem__(self, key: object, value: object) -> None:
        self._items[key] = value

    def __delitem__(self, key: object) -> None:
        del self._items[key]

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def __iter__(self) -> object:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return other == self._items

    def __repr__(self) -> str:
        return f"defaultdict({self.default_factory!r}, {self._items!r})"

    def copy(self) -> "defaultdict":
        return defaultdict(self.default_factory, self._items)

    __hash__ = None
