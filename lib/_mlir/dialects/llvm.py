"""Inline PTX, and LLVM's operations on bits, vectors and memory."""

from __future__ import annotations

import _core
from dirk._mlir import dialects
from dirk.cute import Boolean, Int8, Int16, Int32, Int64, TensorSSA, arch, full
from dirk.cute.arch.inline import version_for
from dirk.cute.numeric import repack, typed

_WIDTHS = {"b": 1, "c": 8, "h": 16, "r": 32, "f": 32, "l": 64, "d": 64}
_INTEGERS = {16: Int16, 32: Int32, 64: Int64}


class AsmDialect:
    AD_ATT = 0


class StructType:
    get_literal = staticmethod(list)


def _operand(value: object, constraint: str) -> object:
    if constraint in ("n", "i"):
        return _core.constant(value, "an operand with the constraint 'n'")
    if constraint not in _WIDTHS:
        raise ValueError(f"{constraint!r} is not a constraint of PTX")
    width = _WIDTHS[constraint]
    if isinstance(value, TensorSSA):
        (value,) = repack(value.values, _INTEGERS[width])
    value = typed(value)
    if constraint == "b":
        return Boolean(value)
    value = Int8(value) if isinstance(value, Boolean) else value  # a predicate is no operand of any other kind
    if value.width != width and (value.is_float or width not in _INTEGERS):
        raise TypeError(
            f"the constraint {constraint!r} is for {width} bits, and this operand is {type(value).__name__}"
        )
    return value if value.width == width else _INTEGERS[width](value)


def _renumbered(text: str, places: list) -> str:
    """The text counts operands as the constraints list them, and _core.asm counts the results first. ${0} and ${0:x}
    become $0."""
    if "${" not in text and places == sorted(places):
        return text

    def of_part(part: str) -> str:
        if part.startswith("{"):
            inside, _, rest = part[1:].partition("}")
            digits = inside.partition(":")[0]
        else:
            rest = part.lstrip("0123456789")
            digits = part[: len(part) - len(rest)]
        return f"{places.index(int(digits))}{rest}" if digits.isdigit() and int(digits) in places else part

    pieces = [piece.split("$") for piece in text.split("$$")]
    return "$$".join(["$".join([first, *map(of_part, others)]) for first, *others in pieces])


def inline_asm(
    res: object,
    operands_: list,
    asm_string: str,
    constraints: str,
    has_side_effects: bool = False,
    is_align_stack: bool = False,
    asm_dialect: int = 0,
) -> object:
    """res is None, a type, or a struct of types, which gives a tuple."""
    if asm_dialect not in (None, AsmDialect.AD_ATT):
        raise ValueError(f"PTX has only the dialect AD_ATT, not {asm_dialect!r}")
    words = [word.strip() for word in constraints.split(",") if word.strip() and not word.strip().startswith("~")]
    outputs, inputs = (
        [word.lstrip("=&") for word in words if word[0] == "="],
        [word for word in words if word[0] != "="],
    )
    types = [] if res is None else res if isinstance(res, list) else [res]
    places = sorted(range(len(words)), key=lambda i: words[i][0] != "=")
    text, operands = _renumbered(asm_string, places), []
    if len(outputs) != len(types) or len(inputs) != len(operands_):
        # LLVM drops operands that have no constraint. Using one in the text is still an error.
        report = _core.warn if len(outputs) == len(types) and len(inputs) < len(operands_) else _core.fail
        report(
            "signature",
            f"the constraints {constraints!r} do not fit {len(types)} results and {len(operands_)} operands",
        )
    for value, word in zip(operands_, inputs):
        tied = words[int(word)].lstrip("=&") if word.isdigit() else None
        if tied:
            suffix = "pred" if tied == "b" else f"b{_WIDTHS[tied]}"
            text = f"mov.{suffix} ${places.index(int(word))}, ${len(outputs) + len(operands)};\n{text}"
        operands.append(_operand(value, tied or word))
    held = [_INTEGERS[t[0] * t[1].width] if isinstance(t, tuple) else t for t in types]
    effects = "writes" if has_side_effects or not types or "~{memory}" in constraints else "reads"
    raw = _core.asm(text, *operands, result=held, effects=effects, ptx=version_for(text)) or ()
    results = [TensorSSA(repack((x,), t[1]), t[0], t[1]) if isinstance(t, tuple) else x for x, t in zip(raw, types)]
    return tuple(results) if isinstance(res, list) else results[0] if results else None


def extractvalue(res: type, container: tuple, position: list) -> object:
    for index in position:
        container = container[index]
    return bitcast(res, container)


def bitcast(res: object, arg: object) -> object:
    values = repack(getattr(arg, "values", (arg,)), res[1] if isinstance(res, tuple) else res)
    return TensorSSA(values, *res) if isinstance(res, tuple) else values[0]


class PointerType:
    """A pointer is an integer: of 32 bits in shared and tensor memory, and of 64 elsewhere."""

    @staticmethod
    def get(address_space: object = 0) -> type:
        return Int32 if getattr(address_space, "value", address_space) in (3, 6, 7) else Int64


def addrspacecast(res: type, arg: object) -> object:
    arg = getattr(arg, "address", arg)
    return arg if res.width == arg.width else arch.memory.convert_shared_address(arg)


def intr_ctlz(in_: object, is_zero_poison: bool = False) -> object:
    """Counts the leading zeros. With is_zero_poison the number must not be 0, so the count is under its width."""
    return _core.assume(arch.clz(in_), 1, 0, in_.width - is_zero_poison)


def intr_cttz(in_: object, is_zero_poison: bool = False) -> object:
    """Counts the trailing zeros, on the same terms."""
    return _core.assume(arch.popc(~in_ & (in_ - 1)), 1, 0, in_.width - is_zero_poison)


def intr_ctpop(in_: object) -> object:
    """Counts the bits that are set."""
    return arch.popc(in_)


def mlir_undef(res: object) -> object:
    if isinstance(res, list):
        return tuple(map(mlir_undef, res))
    return full(res[0], 0, res[1]) if isinstance(res, tuple) else res(0)


mlir_zero = mlir_poison = mlir_undef


def insertvalue(container: tuple, value: object, position: list) -> tuple:
    first, *rest = position
    return (*container[:first], insertvalue(container[first], value, rest) if rest else value, *container[first + 1 :])


def extractelement(vector: TensorSSA, position: object) -> object:
    return vector[position]


def insertelement(vector: TensorSSA, value: object, position: object) -> TensorSSA:
    return dialects.vector.insertelement(value, vector, position)


def _conversion(name: str) -> object:
    return lambda res, arg: getattr(dialects.arith, name)(res, arg)


zext, sext, trunc, fpext, fptrunc = map(_conversion, ("extui", "extsi", "trunci", "extf", "truncf"))


def ptrtoint(res: type, arg: object) -> object:
    """A pointer's `llvm_ptr` is its address already."""
    return res(arg)


inttoptr = ptrtoint


def getelementptr(
    res: type,
    base: object,
    dynamic_indices: list,
    raw_constant_indices: list,
    elem_type: type,
    no_wrap_flags: object = None,
) -> object:
    """Moves a pointer by a number of elements. The least Int32 stands for the dynamic index."""
    (index,) = dynamic_indices or raw_constant_indices
    return res(base) + res(index) * elem_type.bytes


class AtomicOrdering:
    not_atomic, monotonic, acquire, release, acq_rel, seq_cst = None, "relaxed", "acquire", "release", "acq_rel", "sc"


_SCOPES = {None: "sys", "block": "cta", "cluster": "cluster", "device": "gpu"}


def _order(ordering: str | None, syncscope: str | None, volatile_: bool) -> tuple:
    return (ordering, _SCOPES[syncscope]) if ordering else ("volatile" if volatile_ else None, None)


def load(
    res: object,
    addr: object,
    alignment: int | None = None,
    volatile_: bool = False,
    ordering: str | None = None,
    syncscope: str | None = None,
) -> object:
    return arch.load(_core.promise(addr, alignment or 1, "the address"), res, *_order(ordering, syncscope, volatile_))


def store(
    value: object,
    addr: object,
    alignment: int | None = None,
    volatile_: bool = False,
    ordering: str | None = None,
    syncscope: str | None = None,
) -> None:
    arch.store(_core.promise(addr, alignment or 1, "the address"), value, *_order(ordering, syncscope, volatile_))


def fence(ordering: str, syncscope: str | None = None) -> None:
    _core.asm(f"fence.{'sc' if ordering == 'sc' else 'acq_rel'}.{_SCOPES[syncscope]};", arch="sm_70")


def intr_trap() -> None:
    _core.asm("trap;")


def intr_bitreverse(in_: object) -> object:
    return arch.brev(in_)
