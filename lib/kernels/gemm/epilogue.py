"""The epilogue, which takes a thread's accumulators to its elements of D, as dirk_epilogue describes.

In order, it scales by alpha and the scale vectors, adds beta C and the biases, applies the activation and the user's
function, adds the residual, scales by d_scale, and converts to D's type. It may also write the activation's input, or
read that, and apply the activation's gradient in the activation's place.

A `partition` is a function that takes any tensor shaped like D to the calling thread's elements of it. Values come as
a list of vectors, one for each component: the real parts and, in a complex product, the imaginary parts."""

from __future__ import annotations

import _core
from dirk import Float32, Float64, Int32, Int64, Numeric, cute
from dirk.cute import TensorSSA
from dirk.cute.vector import elementwise
from dirk.kernels import gemm

from ..common.conversions import convert, convert_vector
from ..common.elements import Element
from ..common.memory import pointer
from .matrices import Matrix

# A minimax polynomial for log2(Phi(-x)), highest power first, where Phi is the normal distribution function. It keeps
# falling, and at TAIL_END the tail is 0 in f32.
TAIL = (
    -2.76629498e-06,
    3.86846987e-05,
    -0.000183439668,
    -0.000142353369,
    0.00706907921,
    -0.0524992086,
    -0.459207475,
    -1.15110528,
    -1.0,
)
TAIL_END = 14.0
LOG2_E = 1.4426950408889634
GELU_LINEAR, GELU_CUBIC = 1.5957691216057308, 0.07135481627260025  # of the polynomial in its approximation by a sigmoid
LINEAR_TERMS = ("row_scale", "column_scale", "c", "row_bias", "column_bias")  # in the order in which they apply


def _relu(x: Numeric) -> Numeric:
    return x.dtype(0) if x < 0 else x


def normal_tail(magnitude: Float32) -> Float32:
    """Phi(-magnitude), for a magnitude of up to TAIL_END."""
    log_tail = Float32(TAIL[0])
    for coefficient in TAIL[1:]:
        log_tail = log_tail * magnitude + coefficient
    return cute.math.exp2(log_tail, fastmath=True)


def _gelu(x: Numeric) -> Numeric:
    """x Phi(x). In f32 it is computed as relu(x) - |x| Phi(-|x|), which takes half the instructions of erf."""
    if x.dtype is not Float32:
        return 0.5 * x * (1 + cute.math.erf(x * 0.7071067811865476))
    magnitude = min(abs(x), TAIL_END)
    return _relu(x) - magnitude * normal_tail(magnitude)


def over_one_plus_exp2(x: Numeric, power: Numeric) -> Numeric:
    fast = x.dtype is Float32  # the fast instructions are good to a few units in the last place
    return x * cute.math.rcp(1 + cute.math.exp2(power, fastmath=fast), fastmath=fast)


def _gelu_tanh(x: Numeric) -> Numeric:
    """The usual approximation, x (1 + tanh(u)) / 2, which is x / (1 + exp(-2 u))."""
    return over_one_plus_exp2(x, x * (x * x * (-GELU_CUBIC * LOG2_E) - GELU_LINEAR * LOG2_E))


def _silu(x: Numeric) -> Numeric:
    return over_one_plus_exp2(x, x * -LOG2_E)


ACTIVATIONS = {"relu": _relu, "gelu": _gelu, "gelu_tanh": _gelu_tanh, "silu": _silu, "swiglu": _silu}


def _scaled(values: list, scale: list) -> list:
    if len(values) == 1:
        return [values[0] * scale[0]]
    # A real scale multiplies each component by itself. Its imaginary 0 times an infinite one would make the other NaN.
    real, imaginary = values
    crossed_real, crossed_imaginary = [cute.where(scale[1] == 0, x.dtype(0), x) for x in values]
    return [real * scale[0] - crossed_imaginary * scale[1], crossed_real * scale[1] + imaginary * scale[0]]


def _clamped(x: Numeric, limits: tuple) -> Numeric:
    """Unlike min and max, it keeps NaN."""
    low, high = [x.dtype(limit) for limit in limits]
    is_too_low = x < low
    capped = high if x > high else x
    return low if is_too_low else capped


def converted(values: TensorSSA, element: Element, saturates: bool) -> TensorSSA:
    """Integers always saturate, and so does FP8. Wider floats do if `saturates`, and otherwise overflow to infinity."""
    if element.dtype.is_integer:
        if values.dtype.is_float:
            values = cute.math.roundeven(values)
        conversion_saturates = values.dtype.is_float and element.bits == element.dtype.width
        needs_clamp = element.bits < values.dtype.width and not conversion_saturates
    else:
        needs_clamp = saturates and element.bits > 8
    if needs_clamp:
        return elementwise(lambda x: convert(_clamped(x, element.limits), element.dtype), values)
    return convert_vector(values, element.dtype)


class _Loaded:
    """Stands for a fragment, for values that are already in registers."""

    def __init__(self, values: TensorSSA) -> None:
        self.values = values

    def load(self) -> TensorSSA:
        return self.values


def _fetch_vector(vector: Matrix, partition: object) -> list:
    """As vector.fetch, for a scale or bias that repeats along rows or columns. It loads each of the thread's entries
    only once. Beyond the edge it takes the last entry, which needs no predicate."""
    if vector.view:
        return vector.fetch(partition)
    mode = 1 if vector.layout == "row" else 0
    start = pointer(vector.element.dtype, vector.addresses[0])
    coordinates = vector.coordinates(partition)
    loaded = {}  # each index is a run-time base plus a constant. This maps the constant to the base and the entry
    values = []
    for coordinate in coordinates.values:
        index = coordinate[mode]
        base, constant = _core.split_offset(index)
        if constant not in loaded or loaded[constant][0] is not base:
            loaded[constant] = (base, start.read((min(index, vector.shape[mode] - 1),))[0])
        values.append(loaded[constant][1])
    return [_Loaded(TensorSSA(values, coordinates.shape, start.dtype))]


def other_output_names(form: object) -> list:
    """The matrices besides "d" that the epilogue writes, as Problem.matrices_of names them. They have its shape."""
    is_swiglu = form.activation == "swiglu"
    if form.takes_gradient:
        return ["d_ups"] * is_swiglu
    return ["preactivation", "preactivation_ups"][: 1 + is_swiglu] if form.preactivation else []


class Epilogue:
    """The epilogue of the product with this `number`. Making it loads the scalars that are in device memory.

    `origin` is the row and column at which its D starts in the caller's, which groups may have cut into ranges."""

    def __init__(self, problem: object, matrices: dict, number: Int32, origin: tuple = (0, 0)) -> None:
        self.origin = origin
        self.problem = problem
        self.form = problem.form
        self.dtype = problem.epilogue_dtype
        self.number = number
        self.d = matrices["d"]
        self.residual = matrices.get("residual")
        # Of the activation: its inputs, which are read, or else written beside D.
        inputs = [matrices[name] for name in ("preactivation", "preactivation_ups") if name in matrices]
        self.read_inputs = inputs if self.form.takes_gradient else []
        self.other_outputs = [matrices[name] for name in other_output_names(self.form)]
        self.numberings = [matrices[name] for name in ("row_numbers", "column_numbers") if name in matrices]
        self.components = 2 if self.d.element.is_complex else len(self.d.addresses)

        # The matrices that apply before the activation, by name. A gated product has them for its gates and its ups.
        terms = {name: matrices[name] for name in LINEAR_TERMS if name in matrices}
        if problem.is_gated:
            halves = {name: matrix.halves(0 if problem.transposes else 1) for name, matrix in terms.items()}
            self.terms = [{name: halves[name][half] for name in terms} for half in range(2)]
        else:
            self.terms = [terms]

        host_alpha = problem.alpha if self.form.has_alpha else None
        self.alpha = self._device_scalar("device_alpha") or host_alpha
        self.beta = self._device_scalar("device_beta") or problem.beta
        self.d_scale = self._device_scalar("d_scale")
        self.amax = gemm.amax.Amax(problem.addresses["amax"]) if self.form.has_amax else None
        # The host has dealt with zeros among its own scalars.
        self.is_alpha_zero = self.form.has_device_alpha and all([x == 0 for x in self.alpha])
        self.reads_c = not self.form.has_device_beta or any([x != 0 for x in self.beta])
        for scale in filter(None, [self._device_scalar("a_scale"), self._device_scalar("b_scale")]):
            self.alpha = [x * scale[0] for x in self.alpha] if self.alpha else [scale[0], 0]

    def _device_scalar(self, name: str) -> list | None:
        """A scale is a real f32. Alpha and beta are f64 if the accumulator is, or else f32, and complex if D is."""
        if name not in self.problem.addresses:
            return None
        is_scale = name.endswith("scale")
        dtype = Float64 if self.problem.accumulator is Float64 and not is_scale else Float32
        components = pointer(dtype, self.problem.addresses[name]).read(range(1 if is_scale else self.components))
        return [self.dtype(x) for x in components]

    def prefetch(self, corner: tuple, shape: tuple, threads: int, staged: str | None = None) -> None:
        """Brings into L2 what it will read for a rectangle of D, except from the matrix that is `staged`."""
        read = [pair for half in self.terms for pair in half.items()] + [("residual", self.residual)]
        for name, matrix in read + [("input", matrix) for matrix in self.read_inputs]:
            if matrix and name != staged and not matrix.view and matrix.is_strided():
                one_line = (1, shape[1]) if matrix.layout == "row" else (shape[0], 1)
                matrix.prefetch(corner, one_line if name.endswith(("scale", "bias")) else shape, threads)

    def fetch(self, partition: object, staged: str | None = None) -> tuple:
        """Starts the loads that a call with the same partition needs, and returns the `sources` for that call. If "c"
        or "residual" is `staged`, the caller must `supply` that."""
        terms = [
            {name: None if name == staged else self._fetch_term(name, x, partition) for name, x in half.items()}
            for half in self.terms
        ]
        residual = self.residual.fetch(partition) if self.residual and staged != "residual" else None
        return terms, residual, [matrix.fetch(partition) for matrix in self.read_inputs]

    def supply(self, sources: tuple, staged: str, fragment: cute.Tensor) -> tuple:
        """Completes the sources with the thread's elements of the matrix that is staged."""
        terms, residual, inputs = sources
        if staged == "c":
            return [{**terms[0], "c": [fragment]}], residual, inputs
        return terms, [fragment], inputs

    def __call__(
        self, accumulators: list, partition: object, ups: list | None = None, sources: tuple | None = None
    ) -> list:
        """Returns values of D's type, and writes any other outputs. If gated, `accumulators` are the gates."""
        results, others = self.compute(accumulators, partition, ups, sources)
        self.write_others(others, partition)
        return results

    def write_others(self, others: list, partition: object) -> None:
        for matrix, values in zip(self.other_outputs, others):
            matrix.write(partition, [values])

    def compute(self, accumulators: list, partition: object, ups: list | None, sources: tuple | None) -> tuple:
        """Returns D's values, and a list with those of each of `other_outputs`."""
        element = self.d.element
        if self._is_identity() and accumulators[0].dtype.is_integer and element.dtype.is_integer:
            return [converted(accumulators[0], element, self.form.saturates)], []  # exactly, without floats
        terms, residual, inputs = sources or self.fetch(partition)
        values = self._apply_linear_terms(accumulators, terms[0])
        others = values[:1]
        if inputs:
            at = [self._load(fragments, values[0].shape)[0] for fragments in inputs]
            first, *others = [elementwise(f, values[0], *at) for f in gemm.derivatives.GRADIENTS[self.form.activation]]
            values = [first]
            others = [self._finish([x], partition)[0] for x in others]  # they are D's other half
        elif self.form.activation != "identity":
            values = [elementwise(ACTIVATIONS[self.form.activation], values[0])]
        if ups:
            others.append(self._apply_linear_terms(ups, terms[1])[0].reshape(values[0].shape))
            values = [values[0] * others[1]]
        if self.form.has_function:
            values = [self._apply_users_function(values[0], partition)]
        if residual:
            values = [x + y for x, y in zip(values, self._load(residual, values[0].shape))]
        values = self._finish(values, partition)
        others = [converted(x, matrix.element, self.form.saturates) for x, matrix in zip(others, self.other_outputs)]
        return [converted(x, element, self.form.saturates) for x in values], others

    def _finish(self, values: list, partition: object) -> list:
        if self.amax:
            self.amax.include(values[0], self.d.coordinates(partition), self.d.shape)
        return [x * self.d_scale[0] for x in values] if self.d_scale else values

    def _is_identity(self) -> bool:
        has_steps = self.alpha or self.d_scale or self.terms[0] or self.residual or self.form.has_function
        return not has_steps and not (self.amax or self.other_outputs) and self.form.activation == "identity"

    def _fetch_term(self, name: str, matrix: Matrix, partition: object) -> list:
        return matrix.fetch(partition, self.reads_c) if name == "c" else _fetch_vector(matrix, partition)

    def _load(self, fragments: list, shape: object) -> list:
        return [convert_vector(each.load(), self.dtype).reshape(shape) for each in fragments]

    def _apply_linear_terms(self, accumulators: list, terms: dict) -> list:
        values = [x.to(self.dtype) for x in accumulators]
        if self.alpha:  # an alpha of 0 hides any NaN in A and B, whether it is on the host or on the device
            values = [cute.where(self.is_alpha_zero, self.dtype(0), x) for x in _scaled(values, self.alpha)]
        for name, fragments in terms.items():
            term = self._load(fragments, values[0].shape)
            if name == "c":
                term = _scaled(term, self.beta)
            if name.endswith("scale"):
                values = _scaled(values, term)
            else:
                values = [x + y for x, y in zip(values, term)]
        return values

    def _apply_users_function(self, values: TensorSSA, partition: object) -> TensorSSA:
        """The function gets those of row, column, batch and data that it has parameters for."""
        import user_text

        if not hasattr(user_text, "epilogue"):
            _core.fail("name", "the epilogue's text must define a function named epilogue, such as 'def epilogue(x):'")
        parameters = [name for name, _ in _core.parameters(user_text.epilogue)[1:]]
        batch = Int32(0 if self.numberings else self.number)
        data = self.problem.addresses.get("function_data", Int64(0))

        def apply(x: Numeric, coordinate: tuple) -> Numeric:
            row, column = self._users_coordinate(coordinate)
            known = {"row": row, "column": column, "batch": batch, "data": data}
            result = user_text.epilogue(x, **{name: known[name] for name in parameters if name in known})
            if not isinstance(result, (int, float, Numeric)):
                raise TypeError(f"the epilogue function must return a number, not {type(result).__name__}")
            return self.dtype(result)

        coordinates = self.d.coordinates(partition).values
        return TensorSSA(map(apply, values.values, coordinates), values.shape, self.dtype)

    def _users_coordinate(self, coordinate: tuple) -> list:
        """The row and column as the caller counts them. One beyond D's edges is moved inside, so that the function can
        index memory with it."""
        inside = [first + min(i, extent - 1) for first, i, extent in zip(self.origin, coordinate, self.d.shape)]
        if self.numberings:
            return [numbering.number_at(inside) for numbering in self.numberings]
        return inside[::-1] if self.problem.transposes else inside
