"""Another name for hopper_helpers."""

from .hopper_helpers import *
