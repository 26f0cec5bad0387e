"""The roles of a warp-specialised block: its first warpgroup produces, and the others consume."""

from __future__ import annotations

from dirk import Boolean, Int32
from dirk.cute import arch

WARPGROUP_WARPS = 4
WARPGROUP_THREADS = 128
MOST_REGISTERS = 255  # that a thread can address
REGISTER_BUDGET = 512  # an SM's 64K registers, divided by the threads of a warpgroup
CONSUMERS_BARRIER = 8  # the named barrier of all the consumers. The stores have one for each consumer before it


def thread_in_warpgroup() -> Int32:
    return arch.thread_idx()[0] % WARPGROUP_THREADS


def warp_in_warpgroup(warp: Int32) -> Int32:
    return warp % WARPGROUP_WARPS


def consumer_of(warp: Int32) -> Int32:
    """The number of a consumer's warpgroup, counted from 0."""
    return warp // WARPGROUP_WARPS - 1


class WarpRoles:
    """Moves registers from the producer, which needs few, to the consumers, which hold the accumulators.

    The counts are for each thread. A single consumer starts with all that it can address, so then none are moved."""

    def __init__(self, consumers: int, producer_registers: int, consumer_registers: int) -> None:
        self.block_threads = (1 + consumers) * WARPGROUP_THREADS
        self.moves_registers = consumers > 1
        self.producer_registers = producer_registers
        self.consumer_registers = consumer_registers if self.moves_registers else MOST_REGISTERS
        wanted = producer_registers + consumers * consumer_registers
        assert wanted <= REGISTER_BUDGET, f"the warpgroups want {wanted} registers a lane, of {REGISTER_BUDGET}"

    def is_producer(self, warp: Int32) -> Boolean:
        return warp < WARPGROUP_WARPS

    def become_producer(self) -> None:
        """Every warp of the producer's warpgroup must call this, even one that loads nothing."""
        if self.moves_registers:
            arch.setmaxregister_decrease(self.producer_registers)

    def become_consumer(self) -> None:
        if self.moves_registers:
            arch.setmaxregister_increase(self.consumer_registers)
