"""Conversions of vectors."""

from .arith import extf, truncf

cvt_fpext, cvt_fptrunc = extf, truncf
