"""Where work runs. A tensor on a GPU chooses that GPU; one on the CPU needs the simulator to be asked for."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from . import _native
from ._errors import DeviceError

CPU = -1
_ASKED = os.environ.get("DIRK_DEVICE", "")
_CARDS = {
    "sm_75": "sim:t4",
    "sm_80": "sim:a100",
    "sm_89": "sim:rtx4090",
    "sm_90": "sim",
    "sm_100": "sim:b200",
    "sm_120": "sim:rtx5090",
}
_simulator: str | None = None
simulator_watchers: list[Callable[[], None]] = []  # told whenever it is turned on or off


class simulate:
    """From now on, or inside a `with`, runs tensors on the CPU on the simulator, in every thread.

    card is "sim", which is a Hopper, or "sim:t4" and the like. None turns the simulator off.
    """

    def __init__(self, card: str | None = "sim") -> None:
        global _simulator
        _native.simulate(card)
        self._card, self._before, _simulator = card, _simulator, card
        for watcher in simulator_watchers:
            watcher()

    def __repr__(self) -> str:
        return f"dirk.simulate({self._card!r})"

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        simulate(self._before)


def has_simulator() -> bool:
    return _simulator is not None


def _torch_cuda() -> Any:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def _cupy_cuda() -> Any:
    return getattr(sys.modules.get("cupy"), "cuda", None)


@functools.cache
def _has_gpu() -> bool:
    try:
        _native.synchronize("gpu", 0)
    except DeviceError:
        return False
    return True


def device_for(place: int | None) -> str:
    """The name of the device for tensors on the CPU, on a GPU, or for None nowhere."""
    if place is not None and place != CPU:
        return str(place)
    if _simulator and (place == CPU or _ASKED != "auto" or not _has_gpu()):
        return _simulator
    if place == CPU:
        raise DeviceError(
            "a tensor is on the CPU; move it to a GPU, or ask for the simulator with dirk.simulate() or DIRK_DEVICE=sim"
        )
    cuda = _torch_cuda()
    if cuda:
        return str(cuda.current_device())
    if _ASKED not in ("", "gpu", "auto") and not _ASKED.startswith("sim"):
        return _ASKED  # a GPU's number, or else opening it says what is wrong
    return str(_cupy_cuda().runtime.getDevice()) if _cupy_cuda() else "0"


def absent_card() -> str | None:
    """In a process that sees no GPU, the card that stands for the architecture which CUTE_DSL_ARCH names."""
    asked = os.environ.get("CUTE_DSL_ARCH")
    if not asked or _simulator or _torch_cuda() or _has_gpu():
        return None
    if asked.removesuffix("a") not in _CARDS:
        raise DeviceError(f"with no GPU, CUTE_DSL_ARCH must be one of {', '.join(_CARDS)}, not {asked!r}")
    return _CARDS[asked.removesuffix("a")]


def target_for(place: int | None) -> str:
    """The device to compile for. Tensors on the CPU may be only examples, or be for a function that has no kernels."""
    if place in (None, CPU) and (card := absent_card()):
        return card
    if place != CPU or _simulator:
        return device_for(place)
    return device_for(None) if _has_gpu() else "sim"


def current_stream(device: str) -> int:
    """For work that has no tensor to name its framework."""
    if not device.isdigit():
        return 0
    cuda = _torch_cuda()
    if cuda:
        return int(cuda.current_stream(int(device)).cuda_stream)
    return int(_cupy_cuda().get_current_stream(int(device)).ptr) if _cupy_cuda() else 0


def is_simulated() -> bool:
    """Whether work that has no tensor goes to the simulator."""
    return device_for(None).startswith("sim")


if _ASKED == "auto" or _ASKED.startswith("sim"):
    simulate("sim" if _ASKED == "auto" else _ASKED)
