"""Single instructions: indexes, barriers, shuffles, atomics."""

from .arithmetic import *
from .barriers import *
from .indexes import *
from .memory import *
from .warp import *
