"""copy and gemm: an atom repeated over whole tensors."""

from __future__ import annotations

import _core

from .copy_atom import CacheEvictionPriority, CopyAtom, ThrCopy, check_cache_hints
from .layout import append, make_layout, prepend_ones, size
from .mma_atom import MmaAtom, ThrMma
from .numeric import expect
from .tensor import Tensor
from .tuples import product_each


def _expect_tensors(**operands: Tensor) -> None:
    for name, operand in operands.items():
        expect(operand, Tensor, name, "a tensor")


def copy(atom: CopyAtom, src: Tensor, dst: Tensor, **options: object) -> None:
    """Copies a tensor by repeating the atom's instruction over it. pred holds a Boolean for each instruction, or for
    each element. A TMA atom takes tma_bar_ptr, mcast_mask and cache_policy."""
    expect(atom, (CopyAtom, ThrCopy), "the first argument of copy", "a copy atom or a tiled copy")
    _expect_tensors(src=src, dst=dst)
    atom.copy(src, dst, **options)


def basic_copy(src: Tensor, dst: Tensor) -> None:
    """Copies a tensor to another of the same size, with ordinary loads and stores."""
    _expect_tensors(src=src, dst=dst)
    if size(src) != size(dst):
        _core.fail("layout", f"cannot copy shape {src.shape} to shape {dst.shape}")
    dst.store(src.load())


def basic_copy_if(pred: Tensor, src: Tensor, dst: Tensor) -> None:
    """Copies the elements whose flags in `pred` are set."""
    _expect_tensors(pred=pred, src=src, dst=dst)
    if not size(pred) == size(src) == size(dst):
        _core.fail("layout", f"cannot copy shape {src.shape} to shape {dst.shape} under a predicate of {pred.shape}")
    for i in range(size(src)):
        if pred[i]:
            dst[i] = src[i]


def prefetch(atom: CopyAtom, src: Tensor) -> None:
    """Brings a TMA atom's source into L2."""
    atom.prefetch(src)


def autovec_copy(src: Tensor, dst: Tensor, l1c_evict_priority: CacheEvictionPriority | None = None) -> None:
    """Copies in the widest vectors that the two layouts and their alignment allow."""
    check_cache_hints(l1c_evict_priority)
    basic_copy(src, dst)


copy_atom_call = copy


def _with_k(operand: Tensor) -> Tensor:
    return operand if len(_core.modes(operand._plain)) == 3 else append(operand, make_layout(1), 3)


def gemm(atom: MmaAtom, d: Tensor, a: Tensor | tuple, b: Tensor, c: Tensor) -> None:
    """d = a * b + c on partitions: a is (values, M, K), b is (values, N, K), c and d are (values, M, N).
    K may be left out, and so may the values of an MMA that takes one of each. For a sparse MMA, a is a pair: the
    values, and words of metadata of shape (1, M, K)."""
    expect(atom, (MmaAtom, ThrMma), "the first argument of gemm", "an MMA atom or a tiled MMA")
    if atom.op.issues_whole_gemm:
        _expect_tensors(d=d, c=c)
        atom.op.gemm(atom, d, a, b, c)
        return
    if atom.op.is_sparse:
        expect(a, (tuple, list), "a sparse MMA's a", "the pair of values and metadata")
        a, metadata = a
        _expect_tensors(a=a, metadata=metadata)
        metadata = _with_k(metadata)
        if metadata.dtype.width != 32 or product_each(metadata.shape) != (1, *product_each(_with_k(a).shape)[1:]):
            _core.fail("layout", f"a of shape {a.shape} needs 32 bits of metadata for each MMA, not {metadata}")
    _expect_tensors(d=d, a=a, b=b, c=c)
    given = (a, b, c, d)

    def shapes() -> str:
        return "a {}, b {}, c {} and d {}".format(*[operand.shape for operand in given])

    if max([len(_core.modes(operand._plain)) for operand in (a, b, c, d)]) > 3:
        _core.fail("layout", f"an operand of gemm has at most three modes; the shapes are {shapes()}")
    in_place = c is d
    if len(d._plain) == 2 and atom.op.fragment_size("C") == 1 and max(len(a._plain), len(b._plain)) <= 2:
        a, b, c, d = [prepend_ones(operand) for operand in (a, b, c, d)]
    a, b, c, d = _with_k(a), _with_k(b), _with_k(c), _with_k(d)
    (values, rows, columns), depth = product_each(d.shape), size(a, 2)
    fits = product_each(a.shape)[1:] == (rows, depth) and product_each(b.shape)[1:] == (columns, depth)
    fits = fits and [size(a, 0), size(b, 0)] == [atom.op.fragment_size(operand) for operand in "AB"]
    if not fits or product_each(c.shape) != (values, rows, columns) or values != atom.op.fragment_size("C"):
        _core.fail("layout", f"a {atom.op.shape_mnk} MMA does not fit the shapes {shapes()}")
    for k in range(depth):
        right = [b[None, j, k] for j in range(columns)]
        for i in range(rows):
            left, more = a[None, i, k], [metadata[None, i, k]] if atom.op.is_sparse else []
            for j in range(columns):
                total = d[None, i, j]
                atom.op.issue(atom, total, left, right[j], total if k or in_place else c[None, i, j], *more)


mma_atom_call = gemm
