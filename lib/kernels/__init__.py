"""The library's kernels."""
