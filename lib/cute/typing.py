"""Names for annotations."""

from .numeric import *

Coord = IntTuple = Shape = Stride = Tile = Tiler = XTuple = tuple
Int = int
