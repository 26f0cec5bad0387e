"""Attention for a few queries and many keys, which memory bounds. Start with decode.py."""
