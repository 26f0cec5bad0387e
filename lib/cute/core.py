"""The CuTe DSL keeps most of `cute` here too."""

from . import *
