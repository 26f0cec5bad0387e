"""What open-source kernels import from the CuTe DSL's builder to write inline PTX and control flow by hand."""

from __future__ import annotations

from dirk import *
from dirk import as_numeric as const  # noqa: F401
from dirk._mlir import types as T  # noqa: F401
from dirk.base_dsl import BaseDSL as BaseDSL
from dirk.base_dsl import CuTeDSL as CuTeDSL
from dirk.base_dsl.arch import Arch as Arch
from dirk.cute import sym_int, sym_int32, sym_int64  # noqa: F401
from dirk.cute.numeric import BY_NAME as __STR_TO_DTYPE__  # noqa: F401

JitArgument = DynamicExpression = object  # protocols, which a class meets by its methods
CuteExperimentalDSL = CuTeDSL
NumericMeta = FloatMeta = IntegerMeta = type
