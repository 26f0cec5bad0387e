"""A call of dirk_gemm as plain data. Its repr is one line of Python that makes it again."""

from __future__ import annotations

from dataclasses import dataclass, fields

from numerics import COMPLEX, is_integer


class Brief:
    def __repr__(self):
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


@dataclass(frozen=True, repr=False)
class Storage(Brief):
    """How a matrix or vector lies in memory. As it stands, its addresses and strides are multiples of 16 bytes.

    padding, shift and gap count elements, or bytes where elements are smaller.
    """

    kind: str = "bf16"
    layout: str = "row"
    padding: int | None = 0  # added to the leading dimension; None passes ld = 0, for packed
    shift: int = 0  # added to the address
    gap: int = 0  # added to the distance between the matrices of a batch
    batching: str = "strided"  # "pointers", or "heads": the first level's matrices lie side by side
    broadcast: tuple[int, ...] = ()  # the levels whose stride is 0
    lds: bool = False  # each matrix has its own leading dimension, in a device array
    conjugate: bool = False


@dataclass(frozen=True, repr=False)
class Scaling(Brief):
    """The block scales of A or B. A line is a row of A or a column of B."""

    lines: int = 1
    depth: int = 128
    kind: str = "f32"
    order: str = "packed"  # "tiled"; contiguous across "lines" or along the "depth"; "spaced"; or "repeated" along k
    is_shared: bool = False  # by the whole batch
    has_pointers: bool = False


ROW, COLUMN = Storage(), Storage(layout="column")
VECTORS = ("row_scale", "row_bias", "column_scale", "column_bias")


@dataclass(frozen=True, repr=False)
class Problem(Brief):
    shape: tuple[int, int, int]  # m, n, k
    a: Storage = ROW
    b: Storage = COLUMN
    c: Storage | None = ROW  # None makes C the same matrix as D
    d: Storage = ROW
    alpha: complex = 1.0
    beta: complex = 0.0
    math: str = "default"
    accumulator: str | None = None
    planar: bool = False
    sparse: bool = False
    a_scales: Scaling | None = None
    b_scales: Scaling | None = None
    batches: tuple[int, int] = (1, 1)
    groups: tuple[tuple[int, int, int], ...] | None = None  # each product's shape
    on_device: tuple[str, ...] = ()  # of alpha and beta
    scales: str = ""  # of the letters a, b and d
    row_scale: Storage | None = None
    row_bias: Storage | None = None
    column_scale: Storage | None = None
    column_bias: Storage | None = None
    activation: str = "identity"
    saturate: bool = False
    residual: Storage | None = None
    function: str | None = None  # a key of reference.FUNCTIONS
    workspace: float = 0.0  # the share of what the call asks for that it gets
    workspace_shift: int = 0
    whole: bool = False  # small whole numbers as data, whose sums no accumulator rounds
    seed: int = 0

    @property
    def is_complex(self):
        return self.planar or self.a.kind in COMPLEX

    @property
    def is_double(self):
        return self.a.kind in ("f64", "cf64")

    @property
    def is_integer(self):
        return is_integer(self.a.kind) and is_integer(self.b.kind)

    @property
    def shapes(self):
        """Of product i + j * batches[0]."""
        return self.groups or (self.shape,) * (self.batches[0] * self.batches[1])

    def reads(self, name):
        """Whether the call may read a, b, c or d."""
        multiplies, adds = self.alpha != 0 or "alpha" in self.on_device, self.beta != 0
        return {"a": multiplies, "b": multiplies, "c": adds, "d": adds and not self.c}[name]

    def extents(self, name, shape):
        """The rows and columns of an operand. A vector is one row."""
        m, n, k = shape
        if name in VECTORS:
            return 1, m if name.startswith("row") else n
        output = m, n // 2 if self.activation == "swiglu" else n
        return {"a": (m, k), "b": (k, n), "c": (m, n), "d": output, "residual": output}[name]
