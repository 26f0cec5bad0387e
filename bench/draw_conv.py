"""Draws convolutions from the layers of real models, as a table for `dirk profile --problems=FILE` or conv_torch.py.

python3 bench/draw_conv.py SEED 300 >last.tsv                   with the channels last
python3 bench/draw_conv.py SEED 150 --layout=nchw >first.tsv

It draws a model, one of its distinct layers, a batch size, a type and a kind. A seed always gives the same table."""

from __future__ import annotations

import argparse
import csv
import functools
import math
import random
import sys
from collections.abc import Iterator
from typing import NamedTuple

import torch
import torchvision

MODELS = (
    "resnet50,resnext50_32x4d,vgg16,densenet121,inception_v3,mobilenet_v3_large,efficientnet_b0,convnext_tiny,"
    "regnet_y_1_6gf,r2plus1d_18,timm/maxvit_tiny_rw_224,timm/pvt_v2_b1,timm/fastvit_t8,timm/xception41,unet,vae,whisper"
)
SHAPES = {"inception_v3": (3, 299, 299), "s3d": (3, 16, 224, 224)}  # of the inputs that are not of the usual size
TYPES = {"bf16": ("bf16", "default"), "f16": ("f16", "default"), "tf32": ("f32", "tf32"), "f32": ("f32", "default")}
BATCHES = (1, 2, 4, 8, 16, 32, 64, 128)
MOST_MULTIPLY_ADDS = 1e11  # which bounds a problem's time. FMAs get a fifth of it
MOST_ELEMENTS = 1e8  # of x and y together


class Layer(NamedTuple):
    c: int
    k: int
    input: tuple[int, ...]
    filter: tuple[int, ...]
    pad: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int = 1

    @property
    def output_pixels(self) -> int:
        axes = zip(self.input, self.filter, self.pad, self.stride, self.dilation, strict=True)
        return math.prod((size + 2 * pad - (taps - 1) * gap - 1) // step + 1 for size, taps, pad, step, gap in axes)


def square(c: int, k: int, size: int, taps: int = 3, stride: int = 1) -> Layer:
    return Layer(c, k, (size, size), (taps, taps), (taps // 2,) * 2, (stride, stride), (1, 1))


def residual_block(c: int, k: int, size: int) -> list[Layer]:
    return [square(c, k, size), square(k, k, size), square(c, k, size, 1)]


def unet() -> Iterator[Layer]:
    """Stable Diffusion 1.5's, on 64 x 64 latents."""
    yield from (square(4, 320, 64), square(320, 4, 64))
    for size, finer, own, coarser in ((64, 320, 320, 640), (32, 320, 640, 1280), (16, 640, 1280, 1280)):
        for c in (finer, own, own + finer, 2 * own, own + coarser):
            yield from residual_block(c, own, size)
        yield from (square(own, own, size, stride=2), square(coarser, coarser, size))
    yield from residual_block(2560, 1280, 8)


def vae() -> Iterator[Layer]:
    """Its encoder and decoder, on 512 x 512 images."""
    yield from (square(3, 128, 512), square(512, 8, 64), square(8, 8, 64, 1), square(4, 512, 64), square(128, 3, 512))
    for size, finer, own, coarser in ((512, 128, 128, 256), (256, 128, 256, 512), (128, 256, 512, 512)):
        yield from (*residual_block(finer, own, size), *residual_block(coarser, own, size))
        yield from (square(own, own, size, stride=2), square(coarser, coarser, size))
    yield square(512, 512, 64)


def whisper() -> Iterator[Layer]:
    """The two layers of each size of encoder, as images of one row."""
    for mels, width in ((80, 384), (80, 512), (80, 768), (80, 1024), (128, 1280)):
        yield Layer(mels, width, (1, 3000), (1, 3), (0, 1), (1, 1), (1, 1))
        yield Layer(width, width, (1, 3000), (1, 3), (0, 1), (1, 2), (1, 1))


def traced(name: str) -> list[Layer]:
    """The model runs on tensors that have only shapes."""
    with torch.device("cpu" if "regnet" in name else "meta"):  # RegNet computes its widths with tensors
        if name.startswith("timm/"):
            import timm

            model = timm.create_model(name.removeprefix("timm/"))
            shape = model.pretrained_cfg["input_size"]
        else:
            options = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
            model = torchvision.models.get_model(name, **options)
            is_video = name in torchvision.models.list_models(torchvision.models.video)
            shape = SHAPES.get(name, (3, 16, 112, 112) if is_video else (3, 224, 224))
    found = []

    def note(conv: torch.nn.Conv2d, inputs: tuple[torch.Tensor]) -> None:
        geometry = conv.kernel_size, conv.padding, conv.stride, conv.dilation, conv.groups
        found.append(Layer(conv.in_channels, conv.out_channels, tuple(inputs[0].shape[2:]), *geometry))

    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.Conv3d):
            module.register_forward_pre_hook(note)
    with torch.no_grad():
        model.to("meta").eval()(torch.empty(1, *shape, device="meta"))
    return found


@functools.cache
def layers_of(name: str) -> list[Layer]:
    written_out = {"unet": unet, "vae": vae, "whisper": whisper}
    return sorted(set(written_out[name]() if name in written_out else traced(name)))


def draw(generator: random.Random, models: list[str], types: list[str], layout: str) -> dict[str, object]:
    model, type_name = generator.choice(models), generator.choice(types)
    layer = generator.choice(layers_of(model))
    work = layer.output_pixels * math.prod(layer.filter) * layer.c * layer.k / layer.groups
    elements = math.prod(layer.input) * layer.c + layer.output_pixels * layer.k
    most = min(MOST_MULTIPLY_ADDS / (5 if type_name == "f32" else 1) / work, MOST_ELEMENTS / elements)
    element, arithmetic = TYPES[type_name]
    rank = len(layer.input)
    row = {
        "operation": f"conv{rank}d",
        "name": model,
        "conv_kind": generator.choice(["fprop", "dgrad", "wgrad"]),
        "Activation": f"{element}:{layout if rank == 2 else layout.replace('h', 'dh')}",
        "math": arithmetic,
        "n": generator.choice([n for n in BATCHES if n <= max(most, 1)]),
        "c": layer.c,
        "k": layer.k,
        "g": layer.groups,
    }
    columns = {"": (layer.input, 1), "pad_": (layer.pad, 0), "stride_": (layer.stride, 1)}
    for prefix, (values, depth) in {**columns, "dilation_": (layer.dilation, 1)}.items():
        row |= {prefix + axis: value for axis, value in zip("dhw", (depth, *values)[-3:], strict=True)}
    return row | dict(zip("trs", (1, *layer.filter)[-3:], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--layout", choices=["nhwc", "nchw"], default="nhwc")
    parser.add_argument("--types", default="bf16,tf32,f32", help=f"a list drawn from {', '.join(TYPES)}")
    parser.add_argument("--models", default=MODELS, help="torchvision's names, timm/NAME, unet, vae and whisper")
    options = parser.parse_args()
    types, models = options.types.split(","), options.models.split(",")
    if unknown := [name for name in types if name not in TYPES]:
        parser.error(f"--types has {unknown[0]!r}, which is none of {', '.join(TYPES)}")
    if options.count < 1:
        parser.error("the count must be at least 1")
    generator = random.Random(options.seed)
    rows = [draw(generator, models, types, options.layout) for _ in range(options.count)]
    table = csv.DictWriter(sys.stdout, list(rows[0]), delimiter="\t", lineterminator="\n")
    table.writeheader()
    table.writerows(rows)


if __name__ == "__main__":
    main()
