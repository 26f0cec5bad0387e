"""Abstract collections, for annotations and isinstance."""

import typing

Callable, Collection, Container, Generator = typing.Callable, typing.Collection, typing.Container, typing.Generator
Hashable, Iterable, Iterator, Reversible = typing.Hashable, typing.Iterable, typing.Iterator, typing.Reversible
Mapping, Sequence, Set, Sized = typing.Mapping, typing.Sequence, typing.AbstractSet, typing.Sized
MutableMapping, MutableSequence, MutableSet = typing.MutableMapping, typing.MutableSequence, typing.MutableSet
