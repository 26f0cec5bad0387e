"""Choosing the fastest of a function's configurations."""

import contextlib
import inspect
import itertools
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import _devices, _native, _tensor
from .._arguments import Leaves
from .._bridge import tracing
from .._bridge.kinds import is_tensor
from .._errors import ArgumentError, ArgumentTypeError, CompileError, CompileWarning, DeviceError, KernelError
from .._jit import Jit
from .._specialise import Launcher
from ._timing import JitArguments, check_counts, microseconds, timed_stream

Configuration = dict[str, Any]
Choices = Mapping[str, Iterable[Any]]


def _log(message: str) -> None:
    if os.environ.get("CUTE_DSL_LOG_AUTOTUNE", "0") not in ("", "0"):
        print(f"dirk: autotune: {message}", file=sys.stderr)


def _listed(params_dict: Choices | None) -> dict[str, list[Any]]:
    choices = {}
    for name, values in (params_dict or {}).items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise ArgumentTypeError(f"params_dict[{name!r}] must be a list of values, not {type(values).__name__}")
        choices[name] = list(values)
        if not choices[name]:
            raise ArgumentError(f"params_dict[{name!r}] has no values")
    if not choices:
        raise ArgumentError("params_dict must name a parameter to tune, and its values")
    return choices


def _fastest(name: str, choices: dict[str, list[Any]], measure: Callable[[Configuration], float]) -> Configuration:
    """The first of equals wins, and so does the first of those whose time is NaN."""
    timed: list[tuple[float, Configuration]] = []
    skipped: list[tuple[str, Exception]] = []
    for values in itertools.product(*choices.values()):
        configuration = dict(zip(choices, values, strict=True))
        try:
            time = measure(configuration)
        except (DeviceError, KernelError) as error:  # a kernel that went wrong must not be passed over
            raise type(error)(f"{error}\nnote: while tuning {name} with {configuration}") from error
        except Exception as error:
            reason = str(error).partition("\n")[0] or type(error).__name__
            skipped.append((f"{configuration}: {reason}", error))
        else:
            timed.append((time, configuration))
            _log(f"{name} with {configuration}: {'not timed' if math.isnan(time) else f'{time:.3f} us'}")
    if not timed:
        reasons = "".join(f"\n  {reason}" for reason, _ in skipped)
        raise CompileError(f"no configuration of {name} works:{reasons}") from skipped[0][1]
    for reason, _ in skipped:
        warnings.warn(f"tuning {name} skips {reason}", CompileWarning, stacklevel=3)
    best = min(timed, key=lambda pair: pair[0])[1]
    _log(f"{name} takes {best}")
    return best


def tune(
    func: Callable[..., Callable[[], object]],
    params_dict: Choices | None = None,
    kernel_arguments: JitArguments | None = None,
    warmup_iterations: int = 10,
    iterations: int = 100,
    stream: Any = None,
) -> Configuration:
    """The fastest combination of the values in params_dict. func takes the arguments and one combination as keywords,
    and returns the call to time. A combination that raises is skipped with a warning. The simulator runs each once,
    and takes the first."""
    check_counts(warmup_iterations, iterations, 1)
    arguments, device = kernel_arguments or JitArguments(), _devices.device_for(None)
    number = timed_stream(stream, arguments, device)

    def measure(configuration: Configuration) -> float:
        call = func(*arguments.args, **{**arguments.kwargs, **configuration})
        # The first call may compile, so it is never timed.
        return microseconds(lambda _: call(), device, number, max(warmup_iterations, 1), iterations)

    return _fastest(getattr(func, "__name__", type(func).__name__), _listed(params_dict), measure)


@contextlib.contextmanager
def _outputs_restored(launcher: Launcher, leaves: Leaves, stream: int) -> Iterator[None]:
    """A function that adds to its output must give what one call gives, however often it was timed."""
    values, restorers = leaves.values + launcher.captured, []
    _native.synchronize(launcher.device, stream)
    for i in launcher.program.function.written():
        tensor = values[i][0] if type(values[i]) is tuple else values[i]  # which may come with another element type
        restorers.append(_native.save(launcher.device, tensor))
    try:
        yield
    finally:
        _native.synchronize(launcher.device, stream)
        for restore in restorers:
            restore()


def _comparable(value: Any) -> object:
    """A tensor counts by its type and layout."""
    if isinstance(value, _tensor.Tensor):
        return value._ptx, value.shape, value.stride
    if is_tensor(value):
        ptx, _, _, shape, stride = _tensor.inspect(value)
        return ptx, shape, stride
    if isinstance(value, dict):
        return _comparable(list(value.items()))
    return tuple(map(_comparable, value)) if isinstance(value, tuple | list) else value


class Autotuned(Jit):
    """A @cute.jit function whose calls from Python take the fastest values of the parameters that they leave out."""

    def __init__(
        self, function: Jit, choices: dict[str, list[Any]], watched: Sequence[str], warmups: int, iterations: int
    ) -> None:
        super().__init__(function._function)
        self._naming, self._signature = function._naming, inspect.signature(function._function)
        self._choices, self._watched, self._warmups, self._iterations = choices, watched, warmups, iterations
        self._best: dict[object, Configuration] = {}
        for name in (*choices, *watched):
            if name not in self._signature.parameters:
                raise ArgumentError(f"{self.__name__} has no parameter {name!r}")

    def _measure(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> float:
        launcher, leaves, _ = self._specialise(args, kwargs)
        if launcher.device.startswith("sim") or launcher.place == _devices.CPU or not launcher.has_kernels:
            return math.nan
        stream = timed_stream(leaves.stream, JitArguments(), launcher.device)
        with _outputs_restored(launcher, leaves, stream):
            return microseconds(
                lambda _: launcher.launch(leaves), launcher.device, stream, self._warmups, self._iterations
            )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = self._signature.bind_partial(*args, **kwargs).arguments
        choices = {name: values for name, values in self._choices.items() if name not in given}
        if not choices or tracing.local.trace:
            return super().__call__(*args, **kwargs)
        leaves = Leaves()
        leaves.split((*args, *kwargs.values()))
        watched = [given.get(name) for name in (*self._watched, *self._choices)]
        key = _devices.target_for(leaves.place), *choices, _comparable(watched)
        if key in self._best:
            with contextlib.suppress(CompileError):  # it was chosen for other types, say, and nothing has run yet
                return super().__call__(*args, **kwargs, **self._best[key])
        self._signature.bind(*args, **kwargs, **dict.fromkeys(choices))
        self._best[key] = _fastest(self.__name__, choices, lambda each: self._measure(args, {**kwargs, **each}))
        return super().__call__(*args, **kwargs, **self._best[key])


def autotune_jit(
    params_dict: Choices | None = None,
    update_on_change: Sequence[str] | None = None,
    warmup_iterations: int = 10,
    iterations: int = 100,
) -> Callable[[Jit], Autotuned]:
    """Goes above @cute.jit, whose first call then times each combination of the values in params_dict and keeps the
    fastest. It tunes again for each new value of the arguments that update_on_change names. A combination that does
    not compile is skipped with a warning. The simulator takes the first that compiles."""
    if callable(params_dict):
        raise ArgumentTypeError("write @autotune_jit(params_dict={...}), with the values to try")
    if isinstance(update_on_change, str):
        raise ArgumentTypeError("update_on_change must be a list of names, not str")
    check_counts(warmup_iterations, iterations, 1)
    choices = _listed(params_dict)

    def decorate(function: Jit) -> Autotuned:
        if type(function) is not Jit:
            raise ArgumentTypeError("@autotune_jit goes directly above @cute.jit")
        return Autotuned(function, choices, update_on_change or (), warmup_iterations, iterations)

    return decorate
