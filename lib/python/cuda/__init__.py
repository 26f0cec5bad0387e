"""The little of NVIDIA's cuda-python that kernels name."""
