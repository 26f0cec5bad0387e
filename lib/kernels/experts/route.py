"""Sorts the slots by their experts, and keeps their order within each. So the rows, and the sums over them that give
the weights' gradients, are the same in every run.

There is a block for each expert, which reads all the choices twice: to count, and to place its own. That needs no
workspace and no second launch, and the choices are few beside the tokens' features."""

from __future__ import annotations

from dataclasses import dataclass

import _core
import dirk
from dirk import Int32, Int64, Uint32, Uint64, cute, utils
from dirk.cute import arch

from ..common.calls import argument, compile_call
from ..common.memory import pointer

WARPS = 32
LOADS_IN_FLIGHT = 8  # of each thread
DROPPED = -1  # the row of a slot whose choice is no expert


@dataclass(frozen=True)
class Plan:
    has_wide_choices: bool  # they are int64, and not int32


class Router:
    def __init__(self, plan: Plan) -> None:
        self.top_k = argument(Int32, "top_k")
        self.slots = argument(Int32, "tokens") * self.top_k
        self.experts = argument(Int32, "experts")
        self.choices = pointer(Int64 if plan.has_wide_choices else Int32, argument(Int64, "choices"))
        self.ends = pointer(Int32, argument(Int64, "ends"))
        self.row_tokens = pointer(Int32, argument(Int64, "row_tokens"))
        self.slot_rows = pointer(Int32, argument(Int64, "slot_rows"))

    def launch(self, stream: Uint64) -> None:
        uses_pdl = _core.target_has("dependent_launch")
        self.route().launch(self.experts, WARPS * arch.WARP_SIZE, stream=stream, use_pdl=uses_pdl)

    @cute.kernel
    def route(self) -> None:
        expert = arch.block_idx()[0]
        lane = arch.lane_idx()
        if _core.target_has("dependent_launch"):
            arch.griddepcontrol_launch_dependents()
            arch.griddepcontrol_wait()

        earlier = Int32(0)  # slots that chose an earlier expert
        own = Int32(0)
        for first in self.passes():
            for _, choice in self.read(first):
                earlier += Int32(choice < expert)
                own += Int32(choice == expert)

        counts = utils.SmemAllocator().allocate_tensor(Int32, cute.make_layout((WARPS, 2)))
        earlier = arch.warp_reduction_sum(earlier)
        own = arch.warp_reduction_sum(own)
        if lane == 0:
            counts[arch.warp_idx(), 0] = earlier
            counts[arch.warp_idx(), 1] = own
        arch.sync_threads()
        row = arch.warp_reduction_sum(counts[lane, 0] + (counts[lane, 1] if lane < arch.warp_idx() else 0))
        if arch.thread_idx()[0] == WARPS * arch.WARP_SIZE - 1:
            self.ends.write((expert,), (row + own,))

        for first in self.passes():
            for slot, choice in self.read(first):
                lanes = Uint32(arch.vote_ballot_sync(choice == expert))
                if choice == expert:
                    place = row + Int32(arch.popc(lanes & (Uint32(1) << lane) - 1))
                    self.slot_rows.write((slot,), (place,))
                    self.row_tokens.write((place,), (slot // self.top_k,))
                if (choice == self.experts) & (expert == 0):
                    self.slot_rows.write((slot,), (Int32(DROPPED),))
                row += Int32(arch.popc(lanes))

    def passes(self) -> object:
        """Each warp has a run of the slots, and takes them in passes."""
        step = LOADS_IN_FLIGHT * arch.WARP_SIZE
        length = cute.ceil_div(self.slots, WARPS * step) * step
        first = arch.warp_idx() * length
        return dirk.range(first, min(first + length, self.slots), step, unroll=1)

    def read(self, first: Int32) -> list:
        """The thread's slots of a pass, and their choices. One that is no expert's number reads as the number of
        experts, and one beyond the last slot as more."""
        slots = [first + i * arch.WARP_SIZE + arch.lane_idx() for i in range(LOADS_IN_FLIGHT)]
        given = self.choices.read([min(slot, self.slots - 1) for slot in slots])
        choices = [Int32(min(Uint64(Int64(choice)), Uint64(self.experts))) for choice in given]
        return [(slot, choice if slot < self.slots else self.experts + 1) for slot, choice in zip(slots, choices)]


def specialise(plan: Plan) -> object:
    return compile_call("route", lambda resident_blocks, stream: Router(plan).launch(stream))
