"""Writes a piece of a table, such as a pointer array, from the kernel's own parameters. Unlike a copy from the host,
that needs no memory which outlives the call, and a CUDA graph keeps the values."""

from __future__ import annotations

from dataclasses import dataclass

from dirk import Int32, Int64, Uint64, cute

from ..common.calls import argument, compile_call
from ..common.memory import CACHE_LINE, pointer


@dataclass(frozen=True)
class Plan:
    words: int  # of 64 bits


@cute.kernel
def write_table(table: Int64, words: list) -> None:
    pointer(Int64, table).write(range(len(words)), words)


def specialise(plan: Plan) -> object:
    def launch(resident_blocks: Int32, stream: Uint64) -> None:
        words = [argument(Int64, f"word{i}") for i in range(plan.words)]
        write_table(argument(Int64, "table", CACHE_LINE), words).launch(1, 1, stream=stream)

    return compile_call("write_table", launch)
