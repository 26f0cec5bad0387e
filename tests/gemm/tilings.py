"""tests/tools/tilings.c through ctypes: a handle on which the Hopper kernel's tiling can be chosen."""

import ctypes
import threading
from ctypes import byref, c_char_p, c_double, c_long, c_void_p

import numpy as np
from headers import internal_structs
from libdirk import Handle, load
from tools import built

from .memory import Memory
from .trial import Trial

MOST_TILINGS = 4096
KINDS = ("gemm", "blas", "conv")
TilingFields, Chosen = internal_structs("Tiling", "Chosen")


class Tiling(TilingFields):
    def values(self):
        return tuple(int(getattr(self, name)) for name, _ in self._fields_)

    def __repr__(self):
        words = [f"{self.tile_m}x{self.tile_n}x{self.tile_k}", f"{self.cluster_m}x{self.cluster_n}"]
        words[1] += f"x{self.cluster_k}" * (self.cluster_k > 1)
        words += [f"splitk{self.splits}"] * (self.splits > 1)
        return "_".join(words + [name for name in ("stream_k", "ping_pong", "transposes") if getattr(self, name)])


class Plan(Chosen):
    """Adds how many kernels the call launches."""

    _fields_ = (("launches", c_long),)

    @property
    def tiling(self):
        return Tiling.from_buffer(self, Chosen.tiling.offset)

    @property
    def has_wgmma(self):
        return self.instruction[0] == 64


def launch(handle, kind, args, tiling, stream=None):
    """Returns the status. The handle is of libtilings.so."""
    return handle.library.tilings_launch(
        KINDS.index(kind), handle.pointer, byref(args), byref(tiling), c_void_p(stream)
    )


def plan_of(handle, kind, args):
    plan = Plan()
    outputs = byref(plan), byref(plan, Plan.launches.offset)
    handle.check(handle.library.tilings_plan(KINDS.index(kind), handle.pointer, byref(args), *outputs))
    return plan


def with_args(handle, problem, ask):
    memory = Memory(handle)
    try:
        return ask(Trial(handle, problem, memory).args)
    finally:
        memory.release()


def array_of(items):
    return (type(items[0]) * len(items))(*items)


def pointer_to(array):
    return None if array is None else c_void_p(array.ctypes.data)


class TilingHandle(Handle):
    def __init__(self, device=None, arch="sm_90a"):
        super().__init__(arch, device, library=load(built("tilings", "libtilings.so")))
        self.forced = threading.local()
        self.library.tilings_list.restype, self.library.tilings_cost.restype = c_long, c_double

    def force(self, tiling):
        """For this thread's calls."""
        self.forced.tiling = tiling

    def gemm(self, args, stream=None):
        tiling = getattr(self.forced, "tiling", None)
        if tiling is None:
            super().gemm(args, stream)
        else:
            self.check(launch(self, "gemm", args, tiling, stream))

    def workspace_size(self, args):
        tiling, size = getattr(self.forced, "tiling", None), ctypes.c_size_t()
        self.check(
            self.library.tilings_workspace_size(self.pointer, byref(args), tiling and byref(tiling), byref(size))
        )
        return size.value

    def tilings(self, args):
        """What the cost model sees of a product, and the tilings that it has."""
        problem, found = ctypes.create_string_buffer(512), (Tiling * MOST_TILINGS)()
        return problem, found[: self.library.tilings_list(self.pointer, byref(args), problem, found)]

    def all_tilings(self, args):
        """Those of whichever kernel takes a product, the cheapest first."""
        found, costs = (Tiling * MOST_TILINGS)(), (c_double * MOST_TILINGS)()
        count = self.library.tilings_all(self.pointer, byref(args), found, costs)
        return [found[i] for i in np.argsort(costs[:count], kind="stable")]

    def card_of(self, problem):
        """The bandwidth and L2 in what `tilings` gave, as an array that can be assigned to."""
        self.library.tilings_card.restype = ctypes.POINTER(ctypes.c_int * 2)
        return self.library.tilings_card(problem).contents

    def costs(self):
        name, costs = c_char_p(), {}
        while (value := self.library.tilings_cost(c_long(len(costs)), byref(name))) or name.value:
            costs[name.value.decode()] = value
        return costs

    def estimates(self, problem, tilings, costs=None):
        """In microseconds, for a ctypes array of tilings."""
        times = np.empty(len(tilings))
        self.library.tilings_estimate(pointer_to(costs), problem, tilings, c_long(len(tilings)), pointer_to(times))
        return times

    def times(self, calls, tilings, rounds, is_spaced=False):
        """The median microseconds of one call, for each tiling. A spaced call's include those of its spacer."""
        seconds = np.empty(len(tilings))
        lists = (array_of(calls), c_long(len(calls)), array_of(tilings), c_long(len(tilings)))
        self.check(self.library.tilings_time(self.pointer, *lists, c_long(rounds), is_spaced, pointer_to(seconds)))
        return seconds * 1e6 / len(calls)
