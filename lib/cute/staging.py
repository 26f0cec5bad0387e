"""@cute.jit, @cute.kernel and cute.compile: where evaluation turns into compilation."""

from __future__ import annotations

import _core
from dirk import cute

from .arguments import Constant, CurrentStream, argument_for, check_symbols
from .control import Constexpr
from .reuse import Compilations
from .tuples import wrap


def _prefixed(prefix: str | None, name: str) -> str:
    return f"{prefix}_{name}" if prefix else name


def _named(wrapper: object, staged: object) -> object:
    def set_name_prefix(prefix: str, *, remove_cutlass_symbol: bool = False, keep_mangled_name: bool = True) -> None:
        staged.__name__ = _prefixed(prefix, wrapper.__name__) if keep_mangled_name or not prefix else prefix

    wrapper.__name__, wrapper.set_name_prefix = staged.__name__, set_name_prefix
    return wrapper


def jit(function: object = None, preprocess: bool = True) -> object:
    """Called from a script, it is compiled and run. Called from compiled code, it is inlined."""
    if function is None:
        return jit
    staged = _core.staged(function)
    compilations = Compilations()

    def call(*args: object, **kwargs: object) -> object:
        if _core.stage() != "script":
            return staged(*args, **kwargs)
        return compilations.find(Compiled, staged, args, kwargs)(*args, **kwargs)

    call.__wrapped__ = staged
    return _named(call, staged)


class _KernelCall:
    def __init__(self, function: object, args: tuple, kwargs: dict, prefix: str | None) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.name = _prefixed(prefix, function.__name__)
        _core.await_launch(self, function.__name__)

    def launch(
        self,
        grid: object = 1,
        block: object = 1,
        cluster: object = None,
        smem: int | None = None,
        stream: object = None,
        min_blocks_per_mp: int = 0,
        max_number_threads: object = None,
        use_pdl: bool = False,
        cooperative: bool = False,
        fallback_cluster: object = None,
        launch_completion_event: object = None,
        launch_completion_event_flags: int = 0,
        programmatic_event: object = None,
        programmatic_event_flags: int = 0,
        programmatic_event_trigger_at_block_start: bool = False,
        preferred_smem_carveout: int | None = None,
        smem_merge_branch_allocs: bool = False,
        hint_smem_base_uniform: bool = True,
    ) -> None:
        """smem is the least to reserve: the kernel always gets what it allocates. With a fallback_cluster, `cluster` is
        only preferred, and every cluster has the fallback's shape."""
        if launch_completion_event_flags or programmatic_event_flags:
            raise ValueError("the flags of a launch's event must be 0")
        cluster = fallback_cluster or cluster
        grid, block, cluster = [
            (*wrap(extents), *(1,) * (3 - len(wrap(extents)))) for extents in (grid, block, cluster or 1)
        ]
        most_threads = 1
        for extent in wrap(max_number_threads or 0):
            most_threads *= extent if isinstance(extent, int) else 0

        def start(is_dependent: bool) -> None:
            _core.launch(
                self.name,
                self.function,
                self.args,
                self.kwargs,
                call=self,
                grid=grid,
                block=block,
                cluster=cluster,
                shared=smem,
                stream=0 if stream is None else stream,
                min_blocks=min_blocks_per_mp,
                most_threads=min(most_threads, 1024),
                dependent=is_dependent,
                cooperative=cooperative,
                events=(launch_completion_event, programmatic_event),
                triggers_at_start=programmatic_event_trigger_at_block_start,
                overlaps_branches=smem_merge_branch_allocs,
            )

        if use_pdl:  # which may be known only at run time
            start(True)
        else:
            start(False)


def kernel(function: object = None, preprocess: bool = True) -> object:
    """Calling it binds its arguments, and .launch(...) on the result compiles it."""
    if function is None:
        return kernel
    staged = _core.staged(function)

    def bind(*args: object, _name_prefix: str | None = None, **kwargs: object) -> _KernelCall:
        return _KernelCall(staged, args, kwargs, _name_prefix)

    return _named(bind, staged)


class Compiled:
    """A host function specialised to its arguments. A call may leave out those that are Constexpr, and those that
    were given by keyword."""

    def __init__(self, function: object, args: tuple, kwargs: dict, bound: tuple = ()) -> None:
        declared = _core.parameters(function)[len(bound) :]
        self.name = type((*bound, *args)[0]).__name__ if function.__name__ == "__call__" else function.__name__
        self.names = [name for name, _ in declared[: len(args)]] + list(range(len(declared), len(args))) + list(kwargs)
        self.annotations = dict(declared)
        given = zip(self.names, (*args, *kwargs.values()))
        self.arguments = {name: argument_for(value, self.annotations.get(name)) for name, value in given}
        self.streams = {name: each for name, each in self.arguments.items() if isinstance(each, CurrentStream)}
        self.keywords = kwargs

        def body() -> object:
            staged = [argument.receive(str(name)) for name, argument in self.arguments.items()]
            check_symbols(self.arguments, staged)
            self.result = function(*bound, *staged[: len(args)], **dict(zip(kwargs, staged[len(args) :])))
            return self.result

        self.program = _core.compile(self.name, body)

    __ptx__ = property(lambda self: _core.ptx(self.program))

    def _match(self, args: tuple, kwargs: dict) -> dict:
        everything = [name for name in self.names if name not in kwargs]
        unmarked = [name for name in everything if self.annotations.get(name) is not Constexpr]
        varying = [name for name in unmarked if not isinstance(self.arguments[name], Constant)]
        by_position = [name for name in varying if name not in self.keywords]
        readings = [everything, unmarked, varying, by_position]
        for names in [[name for name in names if name not in self.streams] for names in readings] + readings:
            if len(names) == len(args) and all([name in self.arguments for name in kwargs]):
                return {**dict(zip(names, args)), **kwargs}
        _core.fail("signature", f"{self.name} was compiled for the arguments ({', '.join(map(str, unmarked))})")

    def __call__(self, *args: object, **kwargs: object) -> object:
        given, values = {**self.keywords, **self.streams, **self._match(args, kwargs)}, []
        for name, argument in self.arguments.items():
            if name in given and not argument.send(given[name], values):
                _core.fail(
                    "signature",
                    f"{self.name} was compiled for {argument} as '{name}', and is called with {given[name]}",
                )
        self.program(*values)
        return self.result


class _Compile:
    """Takes a @cute.jit function or method, or an object whose __call__ is one, and the CuTe DSL's options, as a string
    or in brackets."""

    def __call__(self, function: object, /, *args: object, options: str = "", **kwargs: object) -> Compiled:
        if options:
            cute.options.check_options(options)
        return specialise(function, *args, **kwargs)

    def __getitem__(self, options: object) -> _Compile:
        cute.options.check_options(cute.options.spell(options))
        return self


compile = _Compile()


def specialise(function: object, /, *args: object, **kwargs: object) -> Compiled:
    if not hasattr(function, "__name__") and callable(function):
        function = function.__call__
    if not hasattr(function, "__wrapped__"):
        raise TypeError("only a function marked @cute.jit can be compiled")
    return Compiled(function.__wrapped__, args, kwargs, (function.__self__,) if hasattr(function, "__self__") else ())
