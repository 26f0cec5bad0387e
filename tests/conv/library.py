"""A handle for convolutions, with tests/tools/tilings.c's ways to force a tiling and to ask for a name."""

from ctypes import byref, c_size_t, c_uint64, c_void_p

from gemm.tilings import KINDS as OPERATIONS
from gemm.tilings import launch
from libdirk import CONV_DATA_GRADIENT, CONV_FORWARD, CONV_WEIGHT_GRADIENT, ConvArgs, ConvAxis, ConvTensor, Handle, load
from tools import built

__all__ = ["KINDS", "ConvArgs", "ConvAxis", "ConvHandle", "ConvTensor"]

KINDS = {"fprop": CONV_FORWARD, "dgrad": CONV_DATA_GRADIENT, "wgrad": CONV_WEIGHT_GRADIENT}


class ConvHandle(Handle):
    def __init__(self, arch=None, **options):
        super().__init__(arch, library=load(built("tilings", "libtilings.so")), **options)

    def conv(self, args, tiling=None, stream=None):
        """A number in the tiling's place is a seed, which draws one of those that the kernel offers."""
        if isinstance(tiling, int):
            operation = OPERATIONS.index("conv")
            self.check(self.library.tilings_launch_any(operation, self.pointer, byref(args), c_uint64(tiling)))
        elif tiling:
            self.check(launch(self, "conv", args, tiling, stream))
        else:
            self.check(self.library.dirk_conv(self.pointer, byref(args), c_void_p(stream)))

    def workspace_size(self, args):
        size = c_size_t()
        self.check(self.library.dirk_conv_workspace_size(self.pointer, byref(args), byref(size)))
        return size.value
