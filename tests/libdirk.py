"""include/dirk/dirk.h through ctypes."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p

import numpy as np
from conftest import BUILD

OK, INVALID_ARGUMENT, UNSUPPORTED, NO_DEVICE, OUT_OF_MEMORY = range(5)
TYPES = {"f16": 1, "bf16": 2, "f32": 3, "f64": 4}
LAYOUTS = {"row": 0, "column": 1}


class Options(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("device", c_char_p), ("arch", c_char_p))


class Matrix(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("type", c_int), ("layout", c_int), ("ld", c_int64))


class GemmArgs(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_double) for name in ("alpha", "beta")),
        *((name, c_int64) for name in "mnk"),
        *((name, Matrix) for name in "abcd"),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
    )

    def __init__(self, **fields):
        super().__init__(**{"size": ctypes.sizeof(self), "alpha": 1.0, **fields})


def load():
    library = ctypes.CDLL(str(BUILD / "libdirk.so"))
    library.dirk_last_error.restype = library.dirk_version.restype = c_char_p
    library.dirk_create.argtypes = (POINTER(Options), POINTER(c_void_p))
    library.dirk_destroy.argtypes = (c_void_p,)
    library.dirk_malloc.argtypes = (c_void_p, c_size_t, POINTER(c_void_p))
    library.dirk_free.argtypes = library.dirk_synchronize.argtypes = (c_void_p, c_void_p)
    library.dirk_upload.argtypes = library.dirk_download.argtypes = (c_void_p, c_void_p, c_void_p, c_size_t)
    library.dirk_gemm.argtypes = (c_void_p, POINTER(GemmArgs), c_void_p)
    library.dirk_gemm_workspace_size.argtypes = (c_void_p, POINTER(GemmArgs), POINTER(c_size_t))
    return library


class Handle:
    """A dirk_handle on the device that DIRK_DEVICE names. Every method insists on success."""

    def __init__(self):
        self.library, self.pointer = load(), c_void_p()
        self.check(self.library.dirk_create(None, byref(self.pointer)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.check(self.library.dirk_destroy(self.pointer))

    def last_error(self):
        return self.library.dirk_last_error().decode()

    def check(self, status):
        assert status == OK, self.last_error()

    def malloc(self, size):
        memory = c_void_p()
        self.check(self.library.dirk_malloc(self.pointer, size, byref(memory)))
        return memory.value or 0

    def free(self, address):
        self.check(self.library.dirk_free(self.pointer, address))

    def upload(self, address, array):
        self.check(self.library.dirk_upload(self.pointer, address, array.ctypes.data, array.nbytes))

    def download(self, address, count, item_type):
        array = np.empty(count, item_type)
        self.check(self.library.dirk_download(self.pointer, array.ctypes.data, address, array.nbytes))
        return array

    def gemm(self, args, stream=None):
        self.check(self.library.dirk_gemm(self.pointer, args, stream))

    def workspace_size(self, args):
        size = c_size_t()
        self.check(self.library.dirk_gemm_workspace_size(self.pointer, args, byref(size)))
        return size.value

    def synchronize(self, stream=None):
        self.check(self.library.dirk_synchronize(self.pointer, stream))
