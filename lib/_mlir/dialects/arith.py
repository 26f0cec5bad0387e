"""Arithmetic on numbers and vectors. As in MLIR, the operation alone says whether an integer is signed."""

from __future__ import annotations

from enum import Enum

from dirk import Boolean, Float32, dtype
from dirk.cute import arch, full, where
from dirk.cute.vector import elementwise

from .llvm import bitcast as bitcast


class FastMathFlags(Enum):
    """A hint of the liberties that an operation may take."""

    none = 0
    reassoc = 1
    nnan = 2
    ninf = 4
    nsz = 8
    arcp = 16
    contract = 32
    afn = 64
    fast = 127


def _signed(x: object) -> object:
    return -dtype("Int8")(x) if isinstance(x, Boolean) else dtype(f"Int{x.width}")(x)


def _unsigned(x: object) -> object:
    return dtype(f"Uint{x.width}")(x)


def _as_it_is(x: object) -> object:
    return x


def constant(result: object, value: object) -> object:
    return full(result[0], value, result[1]) if isinstance(result, tuple) else result(value)


def _conversion(read: object) -> object:
    def convert(out: object, in_: object) -> object:
        element = out[1] if isinstance(out, tuple) else out
        return elementwise(lambda x: element(read(x) & 1 if element is Boolean else read(x)), in_)

    return convert


extui = uitofp = trunci = _conversion(_unsigned)
extsi = sitofp = index_cast = _conversion(_signed)
extf = truncf = fptosi = _conversion(_as_it_is)


def fptoui(out: object, in_: object) -> object:
    element = out[1] if isinstance(out, tuple) else out
    return elementwise(lambda x: element(dtype(f"Uint{element.width}")(x)), in_)


def _binary(function: object, read: object = _as_it_is) -> object:
    def apply(lhs: object, rhs: object, fastmath: FastMathFlags | None = None) -> object:
        return elementwise(lambda a, b: type(a)(function(read(a), read(type(a)(b)))), lhs, rhs)

    return apply


def _divide_towards_zero(a: object, b: object) -> object:
    quotient = _signed(_unsigned(abs(a)) // _unsigned(abs(b)))
    return -quotient if (a < 0) != (b < 0) else quotient


addi = addf = _binary(lambda a, b: a + b)
subi = subf = _binary(lambda a, b: a - b)
muli = mulf = _binary(lambda a, b: a * b)
divf = _binary(lambda a, b: a / b)
divui, remui = _binary(lambda a, b: a // b, _unsigned), _binary(lambda a, b: a % b, _unsigned)
divsi, remsi = _binary(_divide_towards_zero, _signed), _binary(lambda a, b: a - _divide_towards_zero(a, b) * b, _signed)
andi, ori, xori = _binary(lambda a, b: a & b), _binary(lambda a, b: a | b), _binary(lambda a, b: a ^ b)
shli = _binary(lambda a, b: a << b)
shrui, shrsi = _binary(lambda a, b: a >> b, _unsigned), _binary(lambda a, b: a >> b, _signed)
maxui, minui = _binary(max, _unsigned), _binary(min, _unsigned)
maxsi, minsi = _binary(max, _signed), _binary(min, _signed)
maxnumf, minnumf = _binary(max), _binary(min)  # a number wins over a NaN


def _keeping_nan(plain: object, instruction: object) -> object:
    def extreme(a: object, b: object) -> object:
        if a.width <= Float32.width:
            return instruction(a, b, nan=True)
        return a + b if a != a or b != b else plain(a, b)

    return _binary(extreme)


maximumf, minimumf = _keeping_nan(max, arch.fmax), _keeping_nan(min, arch.fmin)


def negf(operand: object) -> object:
    return -operand


def select(condition: object, true_value: object, false_value: object) -> object:
    return where(condition, true_value, false_value)


def _predicates(name: str, members: str) -> type:
    return type(name, (), {member: member.lower() for member in members.split()})


CmpIPredicate = _predicates("CmpIPredicate", "eq ne slt sle sgt sge ult ule ugt uge")
CmpFPredicate = _predicates("CmpFPredicate", "OEQ OGT OGE OLT OLE ONE ORD UEQ UGT UGE ULT ULE UNE UNO")
_RELATIONS = {
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: (a < b) | (a > b),
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "rd": lambda a, b: (a == a) & (b == b),
    "no": lambda a, b: (a < b) & (a > b),
}


def cmpi(predicate: str, lhs: object, rhs: object) -> object:
    read = _unsigned if predicate[0] == "u" else _signed
    return elementwise(lambda a, b: _RELATIONS[predicate[-2:]](read(a), read(type(a)(b))), lhs, rhs)


def cmpf(predicate: str, lhs: object, rhs: object) -> object:
    """An unordered predicate also holds if either operand is a NaN."""
    holds = _RELATIONS[predicate[1:]]
    return elementwise(lambda a, b: holds(a, b) | (((a != a) | (b != b)) & (predicate[0] == "u")), lhs, rhs)
