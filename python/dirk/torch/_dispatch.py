"""Dirk's kernels under PyTorch's own operators, with the originals kept for the calls that Dirk passes on.

They sit at the bottom of the dispatcher, so autograd, autocast, vmap, tensor subclasses and compilers work unaware.
"""

import collections
import dataclasses
import functools
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .. import _devices, _native
from .._errors import UnsupportedError, wrong_type
from . import _convolutions, _groups, _products, _scope, _sdpa
from ._route import REFUSALS, Pass, Plan, Planner, Route

HANDLERS = {**_products.HANDLERS, **_groups.HANDLERS, **_convolutions.HANDLERS, **_sdpa.HANDLERS}
_MOST_PLANS = 4096  # for each operator


@dataclasses.dataclass
class Count:
    """One operator's calls: how many Dirk took, and how many it passed on to PyTorch for each reason."""

    taken: int = 0
    reasons: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)

    @property
    def passed(self) -> int:
        return self.reasons.total()


def _operator_of(overload: str) -> str:
    return _sdpa.COUNTED_AS.get(overload) or overload.partition(".")[0].rstrip("_")


_counts = {_operator_of(overload): Count() for overload in HANDLERS}
_libraries: dict[str, torch.library.Library] = {}  # for each dispatch key that Dirk has now
_registering = threading.RLock()
_is_enabled = _is_forced = _is_batch_invariant = _has_scopes = False


def counts(*, reset: bool = False) -> dict[str, Count]:
    """What has become of each operator's calls since the process began, or since the last reset."""
    copies = {name: Count(count.taken, count.reasons.copy()) for name, count in _counts.items()}
    for count in _counts.values() if reset else ():
        count.taken = 0
        count.reasons.clear()
    return copies


def route_for(key: str) -> Route:
    return Route(key == "CUDA", key == "CUDA" and not _is_forced, _is_batch_invariant)


def _original(overload: str, key: str) -> Callable[..., Any]:
    try:
        return torch.library.get_kernel(f"aten::{overload}", key).call_boxed
    except RuntimeError:  # Only a GPU has the forms with a dtype, but the simulator stands for one.

        def refuse(*args: object, **kwargs: object) -> None:
            raise NotImplementedError(f"aten::{overload} has no kernel for {key}, and Dirk's does not take this call")

        return refuse


def _reason_in(refusal: Exception) -> str:
    return str(refusal) if isinstance(refusal, Pass) else re.sub(r"-?\b\d+\b", "N", str(refusal))  # without sizes


def _plan(handler: Planner, route: Route, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Plan | str:
    """Or the reason to pass the call on."""
    try:
        return handler.plan(route, *args, **kwargs)
    except REFUSALS as refusal:
        return _reason_in(refusal)


@functools.cache
def _plans_of(overload: str, key: str) -> list[list[dict[bytes | None, Plan | str]]]:
    """By whether Dirk is forced, and whether it is batch-invariant. They outlast the kernel, which disable() ends."""
    return [[{}, {}], [{}, {}]]


def _kernel(overload: str, key: str, handler: Planner) -> Callable[..., Any]:
    original, count = _original(overload, key), _counts[_operator_of(overload)]
    outline_of, tensor_type = _native.outline, torch.Tensor
    current_gpu = (torch._C._cuda_getDevice,) if key == "CUDA" else ()  # which maker_of looks at
    switches = [handler.switches_for(is_float32) + current_gpu for is_float32 in (False, True)]
    plans_by_mode, float32 = _plans_of(overload, key), torch.float32
    # A back end's kernel dispatches no further, so it needs no other keys, and asking for them would cost every call.
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

    def kernel(*args: Any, **kwargs: Any) -> Any:
        if _is_enabled or _scope.is_inside():
            plans = plans_by_mode[_is_forced][_is_batch_invariant]
            outline = outline_of(tensor_type, args, kwargs, switches[args[1].dtype is float32])  # of an operand
            plan = plans.get(outline)
            if plan is None:
                plan = _plan(handler, route_for(key), args, kwargs)
                if len(plans) >= _MOST_PLANS:
                    plans.clear()
                if outline:
                    plans[outline] = plan
            if not isinstance(plan, str):
                try:
                    result = plan(*args, **kwargs)
                except REFUSALS as refusal:
                    plan = _reason_in(refusal)
                else:
                    count.taken += 1
                    return result
            count.reasons[plan] += 1
        return original(keys, *args, **kwargs)

    return kernel


def _register(key: str) -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    kernels = {overload: _kernel(overload, key, handler) for overload, handler in HANDLERS.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for overload, kernel in kernels.items():
            library.impl(overload, kernel, key, allow_override=True)
    return library


def _update_kernels() -> None:
    """A kernel in Python costs each call some time, so one is registered only while it may take any."""
    with _registering:
        is_wanted = _is_enabled or _has_scopes
        for key, has_device in (("CUDA", torch.backends.cuda.is_built()), ("CPU", _devices.has_simulator())):
            if is_wanted and has_device and key not in _libraries:
                _libraries[key] = _register(key)
            elif not (is_wanted and has_device) and key in _libraries:
                _libraries.pop(key)._destroy()


def check_version() -> None:
    if not hasattr(torch.library, "get_kernel"):
        raise UnsupportedError(
            f"Dirk needs PyTorch 2.9 or later to go under its operators, and this is {torch.__version__}"
        )


def expect_scopes() -> None:
    """A converted model is about to run."""
    global _has_scopes
    if not _has_scopes:
        check_version()
        _has_scopes = True
        _update_kernels()


_State = tuple[bool, bool, bool]


def _state() -> _State:
    return _is_enabled, _is_forced, _is_batch_invariant


def _set(*state: bool) -> None:
    global _is_enabled, _is_forced, _is_batch_invariant
    _is_enabled, _is_forced, _is_batch_invariant = state
    _update_kernels()


@dataclasses.dataclass
class _Block:
    """A `with` that has not ended."""

    switch: "_Switch"
    before: _State


_blocks: list[_Block] = []  # of all threads, the oldest first


class _Switch:
    def __init__(self, wanted: _State) -> None:
        self._wanted = wanted
        with _registering:
            self._before: _State | None = _state()  # until a `with` takes it
            _set(*self._wanted)

    def __enter__(self) -> None:
        with _registering:
            _blocks.append(_Block(self, self._before or _state()))
            self._before = None
            _set(*self._wanted)

    def __exit__(self, *exception: object) -> None:
        with _registering:
            place = max(place for place, block in enumerate(_blocks) if block.switch is self)
            before = _blocks.pop(place).before
            if place == len(_blocks):
                _set(*before)
            else:  # Another thread's block began later, and is now the one to restore that state.
                _blocks[place].before = before


class enable(_Switch):
    """From now on, or inside a `with`, PyTorch's products, convolutions and attention run on Dirk, in every thread.

    A call that Dirk lacks, or would be slower at, goes to PyTorch's own kernel. With force, Dirk takes all that it has.
    With batch_invariant it takes every matrix product, and a row has the same bits whatever other rows there are.
    """

    def __init__(self, *, force: bool = False, batch_invariant: bool = False) -> None:
        for name, flag in (("force", force), ("batch_invariant", batch_invariant)):
            if not isinstance(flag, bool):
                raise wrong_type(flag, name, "True or False")
        check_version()
        super().__init__((True, force, batch_invariant))


class disable(_Switch):
    """From now on, or inside a `with`, undoes enable(). Converted models stay on Dirk."""

    def __init__(self) -> None:
        super().__init__((False, False, False))


def enable_for_compiled_model() -> None:
    if not _is_enabled:
        enable()


_devices.simulator_watchers.append(_update_kernels)
