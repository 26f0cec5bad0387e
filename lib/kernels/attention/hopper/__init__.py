"""The forward pass on Hopper. Start with forward.py."""
