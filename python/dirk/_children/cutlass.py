"""`python -m dirk` puts this folder on the path of the processes that a script starts, so that they find Dirk too."""

import importlib
import sys

import dirk

del sys.modules[__name__]
dirk.alias_cutlass()
importlib.import_module(__name__)
