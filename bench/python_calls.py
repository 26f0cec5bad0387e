"""Host time of a call from Python on a GPU, beside torch.mm. The products are tiny, so the queue never fills."""

import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import dirk
import dirk.torch
import torch
from dirk import cute

CALLS, ROUNDS = 200, 25


@cute.kernel
def copy_kernel(source: cute.Tensor, target: cute.Tensor) -> None:
    target[cute.arch.thread_idx()[0]] = source[cute.arch.thread_idx()[0]]


@cute.jit
def copy(source: cute.Tensor, target: cute.Tensor) -> None:
    copy_kernel(source, target).launch(block=32)


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def microseconds_under(switch: Callable[[], AbstractContextManager[None]], call: Callable[[], object]) -> float:
    with switch():
        return microseconds(call)


def compare_under_enable(a: torch.Tensor, b: torch.Tensor) -> None:
    layer = torch.nn.Conv2d(16, 16, 3).to(a).to(memory_format=torch.channels_last)
    images, bias = a.view(4, 32, 32, 16).movedim(3, 1).clone().requires_grad_(), b[0]
    gradient, leaves = torch.ones_like(layer(images)), (images, *layer.parameters())
    calls = {
        "F.linear": lambda: torch.nn.functional.linear(a, b, bias),
        "a convolution and its backward": lambda: torch.autograd.grad(layer(images), leaves, gradient),
    }
    for name, call in calls.items():
        switches = dirk.torch.disable, dirk.torch.enable
        rounds = [[microseconds_under(switch, call) for switch in switches] for _ in range(ROUNDS)]
        medians = [statistics.median(times) for times in zip(*rounds)]
        print(f"{name:30} {medians[0]:6.1f} µs, and {medians[1]:.1f} µs under enable()")


def main() -> None:
    a, b, out = torch.randn(3, 256, 256, device="cuda", dtype=torch.bfloat16)
    compiled = cute.compile(copy, a, out)
    side = torch.cuda.Stream()
    calls = {
        "torch.mm(a, b)": lambda: torch.mm(a, b),
        "dirk.gemm(a, b)": lambda: dirk.gemm(a, b),
        "torch.mm(a, b, out=out)": lambda: torch.mm(a, b, out=out),
        "dirk.gemm(a, b, out=out)": lambda: dirk.gemm(a, b, out=out),
        "dirk.gemm(a, b, stream=side)": lambda: dirk.gemm(a, b, stream=side),
        "the same, by its number": lambda: dirk.gemm(a, b, stream=side.cuda_stream),
        "dirk.torch.linear(a, b)": lambda: dirk.torch.linear(a, b),
        "a @cute.jit function": lambda: copy(a, out),
        "the same, from cute.compile": lambda: compiled(a, out),
    }
    rounds = [[microseconds(call) for call in calls.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds)]
    for name, median in zip(calls, medians):
        print(f"{name:30} {median:6.1f} µs  {median / medians[0]:.2f}x")
    compare_under_enable(a, b)


if __name__ == "__main__":
    main()
