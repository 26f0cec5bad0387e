"""Names for annotations."""

from typing import Literal as Literal
from typing import Optional as Optional
from typing import Type as Type
from typing import Union as Union

from .layout import ComposedLayout as ComposedLayout
from .layout import Layout as Layout
from .numeric import *
from .pointer import AddressSpace as AddressSpace
from .pointer import Pointer as Pointer
from .tensor import Tensor as Tensor

Coord = IntTuple = Shape = Stride = Tile = Tiler = XTuple = tuple
Int, NumericMeta = int, type
