"""Checks packed weights against independent decoders: `check(handle, Product(...))`."""

from .checkpoints import FORMATS, Weights, draw
from .trial import Product, check, pack, pack_args

__all__ = ["FORMATS", "Product", "Weights", "check", "draw", "pack", "pack_args"]
