"""Quantised weights: how checkpoints store them (formats.py), how the GEMM wants them (layout.py and encodings.py), and
the kernel that packs the one into the other."""

__deferred__ = {"layout": ""}
