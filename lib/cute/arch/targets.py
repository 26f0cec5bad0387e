"""Programs also import Arch from here."""

from dirk.base_dsl.arch import Arch as Arch
