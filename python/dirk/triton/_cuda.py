"""What torch.cuda says about a simulated card. Every launch ends before it returns, so streams have nothing to do."""

import contextlib
import types
from collections.abc import Callable
from typing import Any

import torch

from .._errors import DeviceError, UnsupportedError
from . import _cards
from ._cards import Card
from ._patches import Patches, calling_package

# The time between any two events. It is so long that nobody takes it for a measurement, or repeats a run to fill it.
ELAPSED_MILLISECONDS = 1000.0
# The functions of torch.accelerator, each with its name in torch.cuda.
_OF_ACCELERATOR = {
    **{
        name: name
        for name in ["is_available", "device_count", "synchronize", "empty_cache", "current_stream", "set_stream"]
    },
    "current_device_index": "current_device",
    "set_device_index": "set_device",
    "device_index": "device",
    "get_memory_info": "mem_get_info",
}


def check_device(device: Any) -> None:
    number = device if device is None or isinstance(device, int) else torch.device(device).index
    if number is not None and number > 0:
        raise DeviceError(f"there is no GPU {number}; the simulator is the only one")


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _always(value: object) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


class Event:
    __init__ = record = wait = synchronize = _nothing
    query = _always(True)
    elapsed_time = _always(ELAPSED_MILLISECONDS)


class Stream(contextlib.nullcontext[Any]):
    cuda_stream = stream_id = priority = device_index = 0
    device = torch.device("cuda:0")
    wait_event = wait_stream = synchronize = _nothing
    query = _always(True)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(self)

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


class _DeviceContext(contextlib.nullcontext[None]):
    def __init__(self, device: Any) -> None:
        super().__init__()
        check_device(device)


def _refuse_graph(*args: Any, **kwargs: Any) -> None:
    raise UnsupportedError("the simulator cannot capture a CUDA graph of PyTorch's work")


def _properties(card: Card) -> types.SimpleNamespace:
    return types.SimpleNamespace(
        name=f"NVIDIA sm_{card.capability} ({card.name})",
        major=card.capability // 10,
        minor=card.capability % 10,
        multi_processor_count=card.sm_count,
        max_threads_per_block=_cards.MOST_BLOCK_THREADS,
        max_threads_per_multi_processor=card.sm_threads,
        regs_per_multiprocessor=_cards.REGISTERS_PER_SM,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=card.block_shared,
        shared_memory_per_multiprocessor=card.sm_shared,
        warp_size=_cards.WARP_SIZE,
        total_memory=_cards.MEMORY_BYTES,
        L2_cache_size=_cards.L2_BYTES,
        clock_rate=_cards.SM_KILOHERTZ,
        memory_clock_rate=_cards.MEMORY_KILOHERTZ,
        memory_bus_width=_cards.MEMORY_BUS_BITS,
        gcnArchName=card.name,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def members(card: Card) -> dict[str, Any]:
    """Stand-ins for those of torch.cuda."""
    properties, stream = _properties(card), Stream()
    idle = "init synchronize empty_cache ipc_collect set_stream reset_peak_memory_stats reset_max_memory_allocated"
    counters = "memory_allocated max_memory_allocated memory_reserved max_memory_reserved"
    return {
        **dict.fromkeys(idle.split(), _nothing),
        **dict.fromkeys(counters.split(), _always(0)),
        "is_available": _always(True),
        "is_initialized": _always(True),
        "is_bf16_supported": lambda including_emulation=True: including_emulation or card.capability >= 80,
        "is_current_stream_capturing": _always(False),
        "device_count": _always(1),
        "current_device": _always(0),
        "set_device": check_device,
        "get_device_name": _always(properties.name),
        "get_device_capability": _always((properties.major, properties.minor)),
        "get_device_properties": _always(properties),
        "get_arch_list": lambda: [f"sm_{card.capability}"],
        "mem_get_info": _always((_cards.MEMORY_BYTES, _cards.MEMORY_BYTES)),
        "current_stream": _always(stream),
        "default_stream": _always(stream),
        # There is one generator, the CPU's.
        "manual_seed": torch.default_generator.manual_seed,
        "manual_seed_all": torch.default_generator.manual_seed,
        "initial_seed": torch.default_generator.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
        "stream": lambda stream: contextlib.nullcontext(),
        "graph": _refuse_graph,
        "Event": Event,
        "Stream": Stream,
        "ExternalStream": Stream,
        "CUDAGraph": type("CUDAGraph", (), {"__init__": _refuse_graph}),
        "device": _DeviceContext,
    }


def _for_programs(stand_in: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's own code, and Dirk's, must go on seeing what is really there."""

    def choose(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return (original if calling_package() in ("torch", "dirk") else stand_in)(*args, **kwargs)

    return choose


def install(patches: Patches, card: Card) -> None:
    stand_ins = members(card)
    for name, member in stand_ins.items():
        if isinstance(member, type):
            patches.set(torch.cuda, name, member)
        else:
            patches.wrap(torch.cuda, name, _for_programs(member))
    for name, same in _OF_ACCELERATOR.items():
        if hasattr(torch.accelerator, name):
            patches.wrap(torch.accelerator, name, _for_programs(stand_ins[same]))
    for name in ("range_push", "range_pop", "mark"):
        patches.set(torch.cuda.nvtx, name, _nothing)
    patches.set(torch.cuda, "default_generators", (torch.default_generator,))
    patches.set(torch.version, "cuda", torch.version.cuda or "13.0")
