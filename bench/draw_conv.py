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
OTHER_MODELS = (  # with dilation, long and large filters, odd channel counts, transposed layers, and 1 or 3 dimensions
    "alexnet,googlenet,shufflenet_v2_x1_0,deeplabv3_resnet50,lraspp_mobilenet_v3_large,r3d_18,s3d,timm/res2net50_26w_4s,"
    "timm/mixnet_m,timm/inception_next_tiny,timm/ghostnet_100,timm/resnest50d,timm/dpn68,timm/efficientvit_b1,"
    "timm/rexnet_100,timm/nfnet_l0,timm/focalnet_tiny_lrf,timm/hrnet_w18_small,generators,speech,unet3d,large_filters"
)
SHAPES = {  # of the inputs that are not of the usual size
    "inception_v3": (3, 299, 299),
    "s3d": (3, 16, 224, 224),
    "deeplabv3_resnet50": (3, 520, 520),
    "lraspp_mobilenet_v3_large": (3, 520, 520),
}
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


def row(c: int, k: int, length: int, taps: int, pad: int, stride: int = 1, dilation: int = 1, groups: int = 1) -> Layer:
    return Layer(c, k, (1, length), (1, taps), (0, pad), (1, stride), (1, dilation), groups)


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
        yield from (row(mels, width, 3000, 3, 1), row(width, width, 3000, 3, 1, 2))


def generators() -> Iterator[Layer]:
    """DCGAN, pix2pix, U-Net and super-resolution. A transposed layer is the data gradient of one of these."""
    for c, k, size in ((3, 64, 64), (64, 128, 32), (256, 512, 8), (6, 64, 256), (128, 256, 64), (512, 1024, 4)):
        yield square(c, k, size, 4, 2)._replace(pad=(1, 1))
    yield square(512, 100, 4, 4)._replace(pad=(0, 0))
    for c, size in ((64, 256), (256, 64)):
        yield square(c, 2 * c, size, 2, 2)._replace(pad=(0, 0))
    yield from (square(3, 64, 128, 9), square(64, 32, 128, 5), square(32, 3, 128, 5), square(64, 3, 256, 7))
    yield from (square(3, 56, 256, 9, 4), square(12, 12, 128), square(160, 32, 128), square(64, 27, 128))


def speech() -> Iterator[Layer]:
    """wav2vec 2.0, HiFi-GAN with its discriminators, a Conformer, and Mamba."""
    yield from (row(1, 512, 80000, 10, 0, 5), row(512, 512, 15999, 3, 0, 2), row(768, 768, 249, 128, 64, groups=16))
    yield from (row(80, 512, 400, 7, 3), row(256, 512, 3200, 16, 4, 8), row(32, 64, 102400, 4, 1, 2))
    for c, length, taps, dilation in ((256, 3200, 11, 5), (128, 25600, 7, 3), (64, 51200, 3, 5), (32, 102400, 11, 1)):
        yield row(c, c, length, taps, taps // 2 * dilation, dilation=dilation)
    yield from (row(32, 1, 102400, 7, 3), row(1, 128, 8192, 15, 7), row(128, 256, 4096, 41, 20, 2, groups=16))
    yield from (row(512, 1024, 512, 41, 20, 4, groups=16), row(512, 512, 500, 31, 15, groups=512))
    yield from (row(1536, 1536, 2048, 4, 3, groups=1536), Layer(32, 128, (911, 3), (5, 1), (2, 0), (3, 1), (1, 1)))


def unet3d() -> Iterator[Layer]:
    """nnU-Net's, on 96 x 96 x 96 voxels."""
    layers = [(1, 32, 96, 3, 1), (32, 3, 96, 1, 1)]
    for c, k, size in ((32, 64, 96), (64, 128, 48), (128, 256, 24), (256, 320, 12)):
        layers += [(c, c, size, 3, 1), (2 * c, c, size, 3, 1), (c, k, size, 3, 2), (c, k, size, 2, 2)]
    for c, k, size, taps, stride in layers:
        yield Layer(c, k, (size,) * 3, (taps,) * 3, ((taps - 1) // 2,) * 3, (stride,) * 3, (1,) * 3)


def large_filters() -> Iterator[Layer]:
    """The depthwise layers of RepLKNet, VAN and SegNeXt."""
    for c, size, taps in ((128, 56, 31), (256, 28, 29), (512, 14, 27), (1024, 7, 13), (256, 32, 9)):
        yield square(c, c, size, taps)._replace(groups=c)
    for c, size in ((64, 56), (320, 14)):
        yield Layer(c, c, (size, size), (7, 7), (9, 9), (1, 1), (3, 3), c)
        yield Layer(c, c, (size, size), (1, 21), (0, 10), (1, 1), (1, 1), c)
        yield Layer(c, c, (size, size), (21, 1), (10, 0), (1, 1), (1, 1), c)


WRITTEN_OUT = {each.__name__: each for each in (unet, vae, whisper, generators, speech, unet3d, large_filters)}


def traced(name: str) -> list[Layer]:
    """The model runs on tensors that have only shapes."""
    with torch.device("cpu" if "regnet" in name else "meta"):  # RegNet computes its widths with tensors
        if name.startswith("timm/"):
            import timm

            model = timm.create_model(name.removeprefix("timm/"))
            shape = model.pretrained_cfg["input_size"]
        else:
            options = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
            if name in torchvision.models.list_models(torchvision.models.segmentation):
                options = {"weights_backbone": None}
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
    return sorted(set(WRITTEN_OUT[name]() if name in WRITTEN_OUT else traced(name)))


def draw(generator: random.Random, models: list[str], types: list[str], layout: str) -> dict[str, object]:
    model, type_name = generator.choice(models), generator.choice(types)
    layer = generator.choice(layers_of(model))
    work = layer.output_pixels * math.prod(layer.filter) * layer.c * layer.k / layer.groups
    elements = math.prod(layer.input) * layer.c + layer.output_pixels * layer.k
    most = min(MOST_MULTIPLY_ADDS / (5 if type_name == "f32" else 1) / work, MOST_ELEMENTS / elements)
    element, arithmetic = TYPES[type_name]
    rank = len(layer.input)
    cells = {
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
        cells |= {prefix + axis: value for axis, value in zip("dhw", (depth, *values)[-3:], strict=True)}
    return cells | dict(zip("trs", (1, *layer.filter)[-3:], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--layout", choices=["nhwc", "nchw"], default="nhwc")
    parser.add_argument("--types", default="bf16,tf32,f32", help=f"a list drawn from {', '.join(TYPES)}")
    parser.add_argument("--models", default=MODELS, help=f"torchvision's, timm/NAME, {', '.join(WRITTEN_OUT)}")
    parser.add_argument("--others", action="store_const", const=OTHER_MODELS, dest="models", help="22 other models")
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
