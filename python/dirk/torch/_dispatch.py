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
from typing import Any, NamedTuple

import torch

from .. import _devices, _native
from .._errors import UnsupportedError, wrong_type
from . import _convolutions, _groups, _products, _rule, _scope, _sdpa
from ._route import REFUSALS, Finished, Pass, Plan, Planner, Route, Switch, maker_like

HANDLERS = {**_products.HANDLERS, **_groups.HANDLERS, **_convolutions.HANDLERS, **_sdpa.HANDLERS}
_MOST_PLANS = 1 << 14  # for each operator, of about 3 KB each. A model has several for each length of its input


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


# For each operator, the number of calls that were passed on for each reason, and for None of those that were taken.
_tallies: dict[str, dict[str | None, int]] = {_operator_of(overload): {} for overload in HANDLERS}
_libraries: dict[str, torch.library.Library] = {}  # for each dispatch key that Dirk has now
_registering = threading.RLock()
_has_scopes = False


class _State(NamedTuple):
    is_enabled: bool = False
    is_forced: bool = False
    is_batch_invariant: bool = False


_current = list(_State())  # which the kernels share


def _state() -> _State:
    return _State(*_current)


def _count_of(tally: dict[str | None, int]) -> Count:
    return Count(tally.get(None, 0), collections.Counter({reason: n for reason, n in tally.items() if reason}))


def counts(*, reset: bool = False) -> dict[str, Count]:
    """What has become of each operator's calls since the process began, or since the last reset."""
    found = {name: _count_of(tally.copy()) for name, tally in _tallies.items()}
    for tally in _tallies.values() if reset else ():
        tally.clear()
    return found


def route_for(key: str) -> Route:
    state = _state()
    return Route(key == "CUDA", key == "CUDA" and not state.is_forced, state.is_batch_invariant)


def _original(overload: str, key: str) -> Callable[..., Any]:
    # A back end's kernel dispatches no further, so it needs no other keys, and asking for them would cost every call.
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
    try:
        return functools.partial(torch.library.get_kernel(f"aten::{overload}", key).call_boxed, keys)
    except RuntimeError:  # Only a GPU has the forms with a dtype, but the simulator stands for one.

        def refuse(*args: object, **kwargs: object) -> None:
            raise NotImplementedError(f"aten::{overload} has no kernel for {key}, and Dirk's does not take this call")

        return refuse


def _reason_in(refusal: Exception) -> str:
    return str(refusal) if isinstance(refusal, Pass) else re.sub(r"-?\b\d+\b", "N", str(refusal))  # without sizes


class _Known(NamedTuple):
    """How to take the calls with one outline. native/dispatch/kernels.c reads the fields by position."""

    recording: object  # of the plan's launches, or None if the plan must run
    finish: Callable[[Any, tuple[Any, ...]], Any] | None
    plan: Plan


class _Memory:
    """What has been learnt about one operator's calls. It outlasts the kernel, which disable() ends."""

    def __init__(self, handler: Planner, key: str) -> None:
        self.handler, self.key = handler, key
        self.known: dict[bytes | None, _Known | str] = {}  # by outline. A text is the reason to pass the call on
        current_gpu = (torch._C._cuda_getDevice,) if key == "CUDA" else ()  # which maker_of looks at
        self.switches_for = functools.cache(lambda dtype: handler.switches_for(dtype) + current_gpu)

    def _keep(self, outline: bytes | None, known: _Known | str) -> None:
        if len(self.known) >= _MOST_PLANS:
            self.known.clear()
        if outline:
            self.known[outline] = known

    def _run_first(self, outline: bytes | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            plan = self.handler.plan(route_for(self.key), *args, **kwargs)
        except REFUSALS as refusal:
            self._keep(outline, _reason_in(refusal))
            raise
        if not outline:
            return plan(*args, **kwargs)
        launches, finish = (plan.plan, plan.finish) if isinstance(plan, Finished) else (plan, None)
        try:
            result, recording = _native.record(launches, args, kwargs, torch.Tensor, maker_like)
        except REFUSALS:  # The reason may lie in this call's addresses, so the next is tried too.
            self._keep(outline, _Known(None, None, plan))
            raise
        self._keep(outline, _Known(recording, finish, plan))
        return finish(result, args) if finish else result

    def run_plan(self, outline: bytes | None, args: tuple[Any, ...], kwargs: dict[str, Any] | None = None) -> Any:
        """Gives the result, or the reason to pass the call on."""
        known, kwargs = self.known.get(outline), kwargs or {}
        try:
            return known.plan(*args, **kwargs) if isinstance(known, _Known) else self._run_first(outline, args, kwargs)
        except REFUSALS as refusal:
            return _reason_in(refusal)


@functools.cache
def _memory_of(overload: str, key: str) -> _Memory:
    return _Memory(HANDLERS[overload], key)


class _Operator(NamedTuple):
    """What a kernel is made of. native/dispatch/kernels.c reads the fields by position."""

    tensor_type: type
    state: list[bool]
    is_inside: Callable[[], bool]
    switches_for: Callable[[torch.dtype], tuple[Switch, ...]]  # by the type of the second argument, an operand
    known: dict[bytes | None, _Known | str]
    tally: dict[str | None, int]
    original: Callable[..., Any]
    run_plan: Callable[..., Any]


def _kernel(overload: str, key: str) -> Callable[..., Any]:
    memory, tally, original = _memory_of(overload, key), _tallies[_operator_of(overload)], _original(overload, key)
    return _native.kernel(
        _Operator(
            torch.Tensor,
            _current,
            _scope.is_inside,
            memory.switches_for,
            memory.known,
            tally,
            original,
            memory.run_plan,
        )
    )


def _register(key: str) -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    kernels = {overload: _kernel(overload, key) for overload in HANDLERS}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for overload, kernel in kernels.items():
            library.impl(overload, kernel, key, allow_override=True)
    return library


def _may_take_on_gpus() -> bool:
    """Asking about the GPUs would start CUDA, so until the program has, any may be one that Dirk knows."""
    if _state().is_forced or _state().is_batch_invariant or not torch.cuda.is_initialized():
        return torch.backends.cuda.is_built()
    reasons = [_rule.against_gpu(index) for index in range(torch.cuda.device_count())]
    if all(reasons):
        warnings.warn(f"{reasons[0]}, so PyTorch keeps every call; enable(force=True) takes them", stacklevel=1)
    return not all(reasons)


def _update_kernels() -> None:
    """PyTorch's way into a kernel costs each call some time, so one is registered only while it may take any."""
    with _registering:
        is_wanted = _state().is_enabled or _has_scopes
        for key, has_device in (("CUDA", is_wanted and _may_take_on_gpus()), ("CPU", _devices.has_simulator())):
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


def _set(state: _State) -> None:
    _current[:] = state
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
            _set(self._wanted)

    def __enter__(self) -> None:
        with _registering:
            _blocks.append(_Block(self, self._before or _state()))
            self._before = None
            _set(self._wanted)

    def __exit__(self, *exception: object) -> None:
        with _registering:
            place = max(place for place, block in enumerate(_blocks) if block.switch is self)
            before = _blocks.pop(place).before
            if place == len(_blocks):
                _set(before)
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
        super().__init__(_State(True, force, batch_invariant))


class disable(_Switch):
    """From now on, or inside a `with`, undoes enable(). Converted models stay on Dirk."""

    def __init__(self) -> None:
        super().__init__(_State())


def enable_for_compiled_model() -> None:
    if not _state().is_enabled:
        enable()


_devices.simulator_watchers.append(_update_kernels)
