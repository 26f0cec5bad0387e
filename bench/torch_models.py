"""Whole models under dirk.torch.enable(), beside plain PyTorch on a GPU: python3 bench/torch_models.py [PATTERN...]

The weights are random. The times are of the wall clock, so the host's time counts. A host's speed drifts by more than
the two differ, so they take turns at every step, and a figure is the median of the ratios of neighbouring turns.
"""

import argparse
import fnmatch
import functools
import gc
import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dirk.torch
import torch
from torch import nn

Step = Callable[[], object]
Workloads = Iterator[tuple[str, Step]]

# For each, the class and the configuration of transformers, and the batch and its length.
LANGUAGE_MODELS: dict[str, tuple[str, dict[str, Any], tuple[int, int]]] = {
    "llama": ("LlamaForCausalLM", {"num_hidden_layers": 8, "intermediate_size": 11008}, (2, 1024)),
    "qwen2": (
        "Qwen2ForCausalLM",
        {
            "num_hidden_layers": 8,
            "hidden_size": 896,
            "intermediate_size": 4864,
            "num_attention_heads": 14,
            "num_key_value_heads": 2,
        },
        (4, 1024),
    ),
    "mixtral": ("MixtralForCausalLM", {"num_hidden_layers": 2}, (2, 1024)),
    "gpt2": ("GPT2LMHeadModel", {}, (8, 1024)),
    "bert": ("BertForMaskedLM", {}, (32, 384)),
    "t5": ("T5ForConditionalGeneration", {"decoder_start_token_id": 0}, (16, 256)),
}
VISION_MODELS = {
    "torchvision": ("resnet50", "resnext50_32x4d", "convnext_tiny", "vit_b_16", "swin_t"),
    "timm": ("efficientnet_b0", "mixer_b16_224"),
}
COMPILED = ("resnet50", "bert")
SHORTEST_TURN = 0.015  # seconds


def modes(model: nn.Module, forward: Callable[[], torch.Tensor]) -> Workloads:
    def infer() -> None:
        with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
            forward()

    def train() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = forward().mean()
        loss.backward()
        model.zero_grad()

    model.eval()
    yield "inference", infer
    model.train()
    yield "training", train


def language_workloads(name: str) -> Workloads:
    import transformers

    kind, options, shape = LANGUAGE_MODELS[name]
    make = getattr(transformers, kind)
    with torch.device("cuda"):
        model, tokens = make(make.config_class(**options)).bfloat16(), torch.randint(1000, shape)
    yield from modes(model, lambda: model(tokens, labels=tokens).loss)
    if model.can_generate():
        model.eval()
        yield "generate", lambda: model.generate(tokens[:1, :128], min_new_tokens=8, max_new_tokens=8, pad_token_id=0)
    if name in COMPILED:
        compiled = torch.compile(model)
        for mode, step in modes(model, lambda: compiled(tokens, labels=tokens).loss):
            yield f"compiled {mode}", step


def vision_workloads(library: str, name: str) -> Workloads:
    module = __import__(library)
    with torch.device("cuda"):
        model = (module.create_model if library == "timm" else module.models.get_model)(name).cuda()
    for layout, memory_format in (("NCHW", torch.contiguous_format), ("NHWC", torch.channels_last)):
        images = torch.randn(64, 3, 224, 224, device="cuda").to(memory_format=memory_format)
        model.to(memory_format=memory_format)
        for mode, step in modes(model, functools.partial(model, images)):
            yield f"{layout} {mode}", step
    if name in COMPILED:
        for mode, step in modes(model, functools.partial(torch.compile(model), images)):
            yield f"compiled {mode}", step


MODELS: dict[str, Callable[[], Workloads]] = {
    **{name: functools.partial(language_workloads, name) for name in LANGUAGE_MODELS},
    **{
        name: functools.partial(vision_workloads, library, name)
        for library, names in VISION_MODELS.items()
        for name in names
    },
}


class Race(NamedTuple):
    rounds: list[tuple[float, float]]  # the seconds of a step, by PyTorch and by Dirk
    share: float  # of the calls, that Dirk took

    @property
    def ratios(self) -> list[float]:
        return [theirs / ours for theirs, ours in self.rounds]


def seconds(step: Step, repeats: int, switch: Callable[[], Any]) -> float:
    with switch():
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / repeats


def race(step: Step, force: bool, count: int) -> Race:
    plain, dirk_on = dirk.torch.disable, functools.partial(dirk.torch.enable, force=force)
    seconds(step, 1, plain)
    repeats = math.ceil(SHORTEST_TURN / min(seconds(step, 1, switch) for switch in (dirk_on, plain)))
    dirk.torch.counts(reset=True)
    rounds: list[tuple[float, float]] = []
    gc.disable()  # as timeit does
    while len(rounds) < count:
        order = (plain, dirk_on) if len(rounds) % 2 else (dirk_on, plain)
        times = {switch: seconds(step, repeats, switch) for switch in order}
        rounds.append((times[plain], times[dirk_on]))
    gc.enable()
    counts = dirk.torch.counts().values()
    return Race(rounds, sum(each.taken for each in counts) / max(sum(each.taken + each.passed for each in counts), 1))


def report(name: str, mode: str, result: Race) -> str:
    theirs, ours = (statistics.median(times) * 1e3 for times in zip(*result.rounds, strict=True))
    low, ratio, high = statistics.quantiles(result.ratios, method="inclusive")
    spread = f"quartiles {low:.3f} {high:.3f} of {len(result.rounds):3}"
    return f"{name:16} {mode:19} {theirs:7.2f} ms {ours:7.2f} ms  {ratio:.3f}  {spread}  {result.share:4.0%} taken"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the models' names")
    parser.add_argument("--force", action="store_true", help="waive the rule of what stays with PyTorch")
    parser.add_argument("--compile", action="store_true", help="time two models under torch.compile too")
    parser.add_argument("--rounds", type=int, default=40, help="of a turn for each side")
    options = parser.parse_args()
    ratios = []
    for name, workloads in MODELS.items():
        if not any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
            continue
        for mode, step in workloads():
            if mode.startswith("compiled") and not options.compile:
                break
            result = race(step, options.force, options.rounds)
            print(report(name, mode, result), flush=True)
            if name != "gpt2":  # whose odd vocabulary would flatter the mean
                ratios.append(statistics.median(result.ratios))
    if ratios:
        print(f"Without GPT-2: geometric mean {statistics.geometric_mean(ratios):.3f}, least {min(ratios):.3f}")


if __name__ == "__main__":
    main()
