"""Vectors, whose type is T.vector(count, dtype)."""

from __future__ import annotations

from dirk.cute import TensorSSA

from .llvm import bitcast as bitcast


def _of_type(vector: tuple, elements: list) -> TensorSSA:
    if len(elements) != vector[0]:
        raise ValueError(f"a vector of {vector[0]} elements cannot be made of {len(elements)}")
    return TensorSSA(map(vector[1], elements), *vector)


def from_elements(dest: tuple, elements: list) -> TensorSSA:
    return _of_type(dest, list(elements))


def _only(*positions: object) -> object:
    """A static position of ShapedType.kDynamic, the least Int64, stands for the next dynamic one."""
    given = [position for position in positions if not (isinstance(position, int) and position == -(2**63))]
    if len(given) != 1:
        raise ValueError(f"a vector has one dimension, and this position has {len(given)}")
    return given[0]


def extract(source: TensorSSA, dynamic_position: list = (), static_position: list = ()) -> object:
    return source[_only(*static_position, *dynamic_position)]


def insert(source: object, dest: TensorSSA, dynamic_position: list = (), static_position: list = ()) -> TensorSSA:
    position = _only(*static_position, *dynamic_position)
    values = [dest.dtype(source) if i == position else value for i, value in enumerate(dest.values)]
    return TensorSSA(values, dest.shape, dest.dtype)


def extractelement(vector: TensorSSA, position: object) -> object:
    return vector[position]


def insertelement(source: object, dest: TensorSSA, position: object) -> TensorSSA:
    return insert(source, dest, [position])


def _run(offsets: list, sizes: list, strides: list) -> slice:
    if _only(*strides) != 1:
        raise ValueError(f"a slice of a vector has the stride 1, not {strides}")
    return slice(_only(*offsets), _only(*offsets) + _only(*sizes))


def extract_strided_slice(result: tuple, source: TensorSSA, offsets: list, sizes: list, strides: list) -> TensorSSA:
    return _of_type(result, source.values[_run(offsets, sizes, strides)])


def insert_strided_slice(source: TensorSSA, dest: TensorSSA, offsets: list, strides: list) -> TensorSSA:
    run = _run(offsets, [len(source.values)], strides)
    return _of_type(dest.type, (*dest.values[: run.start], *source.values, *dest.values[run.stop :]))


def shuffle(v1: TensorSSA, v2: TensorSSA, mask: list) -> TensorSSA:
    return _of_type((len(mask), v1.dtype), [(*v1.values, *v2.values)[i] for i in mask])


def broadcast(vector: tuple, source: object) -> TensorSSA:
    return from_elements(vector, [source] * vector[0])


def to_elements(source: TensorSSA) -> tuple:
    return source.values


splat = broadcast
