"""The iterators that end. Each gives a list."""

import operator


def chain(*iterables: object) -> list:
    return [item for iterable in iterables for item in iterable]


chain.from_iterable = lambda iterables: chain(*iterables)


def product(*iterables: object, repeat: int = 1) -> list:
    rows = [()]
    for pool in [tuple(iterable) for iterable in iterables] * repeat:
        rows = [(*row, item) for row in rows for item in pool]
    return rows


def _choices(iterable: object, length: int, followers: object) -> list:
    """followers(row, count) gives the indices that may come after those in the row."""
    pool, rows = tuple(iterable), [()]
    if length is not None and length < 0:
        raise ValueError("r must be non-negative")
    for _ in range(len(pool) if length is None else length):
        rows = [(*row, index) for row in rows for index in followers(row, len(pool))]
    return [tuple(pool[index] for index in row) for row in rows]


def permutations(iterable: object, r: "int | None" = None) -> list:
    return _choices(iterable, r, lambda row, count: [index for index in range(count) if index not in row])


def combinations(iterable: object, r: int) -> list:
    return _choices(iterable, r, lambda row, count: range(row[-1] + 1 if row else 0, count - r + len(row) + 1))


def combinations_with_replacement(iterable: object, r: int) -> list:
    return _choices(iterable, r, lambda row, count: range(row[-1] if row else 0, count))


def accumulate(iterable: object, func: object = None, *, initial: object = None) -> list:
    totals = [] if initial is None else [initial]
    for item in iterable:
        totals.append((func or operator.add)(totals[-1], item) if totals else item)
    return totals


def repeat(item: object, times: int) -> list:
    return [item] * times


def islice(iterable: object, *bounds: "int | None") -> list:
    chosen = slice(*bounds)
    if chosen.stop is None or not hasattr(iterable, "__next__"):
        return list(iterable)[chosen]
    items = []
    for _ in range(chosen.stop):
        item = next(iterable, items)
        if item is items:
            break
        items.append(item)
    return items[chosen]


def zip_longest(*iterables: object, fillvalue: object = None) -> list:
    columns = [list(iterable) for iterable in iterables]
    length = max(map(len, columns), default=0)
    return zip(*[column + [fillvalue] * (length - len(column)) for column in columns])


def pairwise(iterable: object) -> list:
    items = tuple(iterable)
    return zip(items, items[1:])


def batched(iterable: object, n: int) -> list:
    items = tuple(iterable)
    return [items[start : start + n] for start in range(0, len(items), n)]


def starmap(function: object, iterable: object) -> list:
    return [function(*arguments) for arguments in iterable]


def compress(data: object, selectors: object) -> list:
    return [item for item, is_selected in zip(data, selectors) if is_selected]


def filterfalse(predicate: object, iterable: object) -> list:
    return [item for item in iterable if not (predicate or bool)(item)]


def takewhile(predicate: object, iterable: object) -> list:
    taken = []
    for item in iterable:
        if not predicate(item):
            break
        taken.append(item)
    return taken


def dropwhile(predicate: object, iterable: object) -> list:
    items = list(iterable)
    return items[len(takewhile(predicate, items)) :]


def groupby(iterable: object, key: object = None) -> list:
    groups = []
    for item in iterable:
        label = item if key is None else key(item)
        if not groups or groups[-1][0] != label:
            groups.append((label, []))
        groups[-1][1].append(item)
    return groups


def tee(iterable: object, n: int = 2) -> tuple:
    items = tuple(iterable)
    return tuple(iter(items) for _ in range(n))
