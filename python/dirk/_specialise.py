"""A function that is compiled for one kind of call, with the guards that say for how long it stays right."""

import copy
import functools
import re
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _arguments, _native
from ._addresses import Memory, memory_behind
from ._bridge import patches
from ._bridge.changes import Changes
from ._bridge.conversation import Conversation
from ._bridge.kinds import is_tensor
from ._bridge.script import Script
from ._devices import CPU, absent_card, current_stream, has_simulator, target_for
from ._errors import DeviceError
from ._programs import Program, Source, compile_script
from ._tensor import Spec, inspect


class Launcher:
    """Launches a program, and gets another from `load` for each other GPU that tensors turn up on."""

    constants: Sequence[int] = ()  # numbers in the program that may be addresses

    def __init__(
        self, load: Callable[[str], Program], device: str, formals: list[tuple[Any, ...]], captured: list[Any]
    ) -> None:
        self.device, self.formals, self.captured = device, formals, captured
        self._load, self.program = load, load(device)
        self.has_kernels = bool(self.program.function.ptx)
        self._for_other_gpus: dict[int, Program] = {}
        self._for_the_host: _native.Function | None = None
        self._needs_stream = bool(formals) and all(len(formal) == 2 for formal in formals)
        self._is_simulated = device.startswith("sim")
        self._is_for_absent_card = self._is_simulated and device == absent_card()
        self._wide = [i for i, formal in enumerate(formals) if formal[1] in ("s64", "u64")]

    def launch(self, leaves: _arguments.Leaves) -> Any:
        values, program = leaves.values + self.captured, self.program
        if self._is_for_absent_card and self.has_kernels and not has_simulator():
            raise DeviceError("there is no GPU, so this function can only be exported; or ask for the simulator")
        if self._is_simulated or not self.has_kernels:
            memory = memory_behind([*self.constants, *[values[i] for i in self._wide]])
            if self._is_simulated or memory or any(is_tensor(each) and inspect(each)[1] == CPU for each in values):
                return self._launch_on_the_host(values, memory)
        stream = current_stream(self.device) if self._needs_stream else None
        gpu = program.function.launch(values, leaves.stream, stream)
        if gpu is not None:
            if gpu not in self._for_other_gpus:
                self._for_other_gpus[gpu] = self._load(str(gpu))
            program = self._for_other_gpus[gpu]
            program.function.launch(values, leaves.stream, None)
        return program.result

    def _launch_on_the_host(self, values: list[Any], memory: list[Memory]) -> Any:
        """A function without kernels needs no GPU, so the simulator's device serves to reach the CPU's memory."""
        function = self.program.function
        if not self._is_simulated:
            self._for_the_host = self._for_the_host or _native.load_image("sim", function.image(), self.formals)
            function = self._for_the_host
        sys.stdout.flush()  # before the kernel's printf
        function.launch(
            values, None, None, b"".join(struct.pack("PP", each.start, each.start + each.size) for each in memory)
        )
        return self.program.result


class Specialisation(Launcher):
    """A function compiled for the specs of its positional and its keyword arguments, each with its name."""

    def __init__(
        self,
        function: object,
        name: str,
        args: Sequence[tuple[str, Spec]],
        kwargs: Sequence[tuple[str, Spec]],
        place: int | None,
        changes: Changes,
    ) -> None:
        script = Script(original=changes.original)
        callee = script.express(function)
        positional = ", ".join(f"({each!a}, {_arguments.express(script, spec)})" for each, spec in args)
        named = ", ".join(f"{each!a}: {_arguments.express(script, spec)}" for each, spec in kwargs)
        patch_lines = patches.assignments(script)
        script.complete()
        captured = _arguments.Leaves()
        hidden = [(blank, captured.split(tensor)) for blank, tensor in script.tensors]
        blanks = ", ".join(f"({blank}, {_arguments.express(script, spec)})" for blank, spec in hidden)
        watched = ", ".join(script.watched)
        for line in patch_lines:
            script.add(line)
        script.name_originals()
        script.add(f"_reply = _host.compile({name!a}, {callee}, [{positional}], {{{named}}}, [{blanks}], [{watched}])")

        specs = [*args, *kwargs, *[("a captured tensor", spec) for _, spec in hidden]]
        formals = [formal for each, spec in specs for formal in _arguments.formals(each, spec)]
        self.name, self.positional_count, self.guards = name, len(args), script.guards
        self._source, self._referents = Source(name, script.chunks(), formals), script.referents
        self._watched, self._changes, self.captured = list(script.watched.values()), changes, captured.values
        self.place = captured.place if place is None else place
        self._compile(Conversation(self._referents.copy()), target_for(self.place))
        if self._is_simulated or not self.has_kernels:
            own_lines = "".join(chunk.text for chunk in self._source.chunks if chunk.path is None)
            self.constants = [int(digits) for digits in re.findall(r"\b\d{7,15}\b", own_lines)]

    def _compile(self, conversation: Conversation, device: str) -> None:
        load = functools.partial(compile_script, self._source, conversation)
        super().__init__(load, device, self._source.formals, self.captured)
        self.may_change = conversation.may_change
        for owner, changed in zip(self._watched, self.program.changes, strict=True):
            self._changes.apply(owner, changed)

    def renewed(self) -> "Specialisation":
        """For a later call whose guards hold. CPython is asked the same again, and another answer compiles again."""
        conversation = Conversation(self._referents.copy())
        if conversation.agrees(self.program.answers):
            conversation.close()
            return self
        other = copy.copy(self)
        other._compile(conversation, self.device)
        return other
