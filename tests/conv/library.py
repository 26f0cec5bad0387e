"""include/dirk/conv.h through ctypes, and tests/tools/tilings.c's ways to force a tiling and to ask for a name."""

import ctypes
from ctypes import byref, c_double, c_int, c_int64, c_size_t, c_void_p

from gemm.tilings import launch
from libdirk import Epilogue, Handle, fields, load, numbered
from tools import built

KINDS = numbered("fprop dgrad wgrad")


class ConvAxis(ctypes.Structure):
    _fields_ = fields(c_int64, "input filter pad_before pad_after stride dilation")


class ConvTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        *fields(c_int, "type layout"),
        ("outer_stride", c_int64),
        ("strides", c_int64 * 3),
        ("channel_stride", c_int64),
    )


class ConvArgs(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *fields(c_double, "alpha beta"),
        *fields(c_int, "kind rank"),
        ("axes", ConvAxis * 3),
        *fields(c_int64, "n c k groups"),
        ("flips", c_int),
        *fields(ConvTensor, "x w y source"),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        *fields(c_int, "math accumulator"),
        *fields(c_double, "alpha_imaginary beta_imaginary"),
        *fields(c_void_p, "device_alpha device_beta"),
        ("epilogue", Epilogue),
    )

    def __init__(self, **fields):
        super().__init__(**{"size": ctypes.sizeof(self), "alpha": 1.0, **fields})


class ConvHandle(Handle):
    def __init__(self, arch=None, **options):
        super().__init__(arch, library=load(built("tilings", "libtilings.so")), **options)

    def conv(self, args, tiling=None, stream=None):
        if tiling:
            self.check(launch(self, "conv", args, tiling, stream))
        else:
            self.check(self.library.dirk_conv(self.pointer, byref(args), c_void_p(stream)))

    def workspace_size(self, args):
        size = c_size_t()
        self.check(self.library.dirk_conv_workspace_size(self.pointer, byref(args), byref(size)))
        return size.value
