"""Vectors, whose type is T.vector(count, dtype)."""

from __future__ import annotations

from dirk.cute import TensorSSA

from .llvm import bitcast as bitcast


def from_elements(dest: tuple, elements: list) -> TensorSSA:
    return TensorSSA(map(dest[1], elements), *dest)


def extract(source: TensorSSA, dynamic_position: list = (), static_position: list = ()) -> object:
    return source[(*static_position, *dynamic_position)[0]]


def insert(source: object, dest: TensorSSA, dynamic_position: list = (), static_position: list = ()) -> TensorSSA:
    position = (*static_position, *dynamic_position)[0]
    values = [dest.dtype(source) if i == position else value for i, value in enumerate(dest.values)]
    return TensorSSA(values, dest.shape, dest.dtype)
