"""Quantising to FP8."""
