"""Checks dirk_gemm against NumPy: `check(handle, Problem(...))`. ../sweep_gemm.py does so for drawn problems."""

from .problem import COLUMN, ROW, Problem, Scaling, Storage
from .trial import Trial, check

__all__ = ["COLUMN", "ROW", "Problem", "Scaling", "Storage", "Trial", "check"]
