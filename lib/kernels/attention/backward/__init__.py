"""Attention's backward pass on Hopper. ../gradients.py has its arithmetic."""
