"""Draws convolutions from a random.Random. Small whole numbers as data make most results exact."""

from gemm import Storage
from gemm.reference import FUNCTIONS
from numerics import COMPLEX, FORMATS, is_integer

from .problem import ROLES, Axis, Conv

# The first architecture, A, B, D and the math.
TYPES = [
    *[(50, "f16", "f16", "f16", "default")] * 5,
    *[(50, "bf16", "bf16", "f32", "default")] * 3,
    (50, "f32", "f32", "f32", "default"),
    (50, "f32", "f32", "bf16", "tf32"),
    (50, "f32", "f32", "f32", "3xtf32"),
    (50, "f32", "f32", "f32", "f16"),
    (50, "tf32", "tf32", "f32", "default"),
    (50, "f64", "f64", "f64", "default"),
    (50, "cf32", "cf32", "cf32", "default"),
    (50, "cf64", "cf64", "cf64", "default"),
    (50, "f16", "s8", "f32", "default"),
    (50, "s8", "s8", "s32", "default"),
    (50, "u8", "s8", "s8", "default"),
    (75, "s4", "u4", "s4", "default"),
    (89, "e5m2", "e4m3", "bf16", "default"),
]


def draw_axis(random, longest):
    taps, dilation = random.choice([1, 1, 2, 3, 3, 3, 4, 5][: longest - 1]), random.choice([1, 1, 1, 2, 3])
    pads = random.choice([(0, 0), (taps // 2,) * 2, (random.randrange(4), random.randrange(4))])
    least = max((taps - 1) * dilation + 1 - sum(pads), 1)
    return Axis(least + random.randrange(longest), taps, *pads, random.choice([1, 1, 1, 1, 2, 2, 3, 9]), dilation)


def draw_storage(random, kind, is_plain, may_interleave):
    layouts = ["row"] * 4 + ["column"] * (FORMATS[kind].bits >= 8)
    if may_interleave and is_integer(kind) and FORMATS[kind].bits <= 8:
        layouts += ["column_interleaved"] * 6
    if is_plain:
        return Storage(kind, padding=None)
    padding, gap, shift = (random.choice([0, 0, 0, 16, 16, 1]) for _ in range(3))
    return Storage(kind, random.choice(layouts), random.choice([None, padding]), shift, gap)


def draw_epilogue(random, a, d, may_gate):
    if random.random() < 0.5:
        return {}
    options = {"alpha": random.choice([1, 0.5, -2, 0.25, 0]), "beta": random.choice([0, 1, -0.5])}
    options["on_device"] = random.choice([(), (), ("alpha", "beta")])
    if FORMATS[d].bits >= 8 and random.random() < 0.3:
        options["residual"] = Storage(d, random.choice(["row", "column"]), random.choice([None, 0, 1]))
    if a in COMPLEX:
        return {**options, "alpha": options["alpha"] * (1 - 0.5j)}
    for name in ("row_scale", "row_bias", "column_scale", "column_bias"):
        options[name] = Storage("f32") if random.random() < 0.3 else None
    may_gate &= not options["beta"] and not options["on_device"]
    options["activation"] = random.choice(["identity", "relu", "gelu", *["swiglu"] * may_gate])
    return {**options, "function": random.choice([None, None, *FUNCTIONS]), "scales": random.choice(["", "ad"])}


def draw_conv(random, sm):
    _, a, b, d, math = random.choice([row for row in TYPES if row[0] <= sm])
    kind, rank = "fprop" if a == "s4" else random.choice(list(ROLES)), random.choice([1, 2, 2, 2, 3])
    may_interleave, is_plain = is_integer(a) and random.random() < 0.4, random.random() < 0.4
    groups, channels = random.choice([1, 1, 1, 1, 2, 3]), [1, 3, 3, 4, 7, 8, 16, 20, 32, 32, 40, 64, 72]
    c, k = (64 if may_interleave else random.choice(channels) * (1 + (a == "s4")) for _ in "ck")
    if not may_interleave and a != "s4" and random.random() < 0.15:
        groups, c, k = random.choice([5, 8, 12, 24]), 1, 1
    epilogue = draw_epilogue(random, a, d, kind == "fprop" and groups == 1 and k % 4 == 0 and not may_interleave)
    storages = {name: draw_storage(random, x, is_plain, may_interleave) for name, x in zip("abcd", (a, b, d, d))}
    return Conv(
        **{**storages, "c": random.choice([None, storages["c"]])},
        **epilogue,
        math=math,
        kind=kind,
        sizes=(random.randint(1, 3), c * groups, k * groups),
        axes=tuple(draw_axis(random, (70, 11, 4)[rank - 1]) for _ in range(rank)),
        group_count=groups,
        flips=random.random() < 0.2,
        workspace=random.choice([0, 1, 1, 1, 0.5]),
        whole=random.random() < 0.7,
    )


LAYERS = ("depthwise", "groups", "first", "last", "patches", "pointwise", "dense", "strided")
LAYER_TYPES = [("f16", "default"), ("bf16", "default"), ("f32", "tf32"), ("f32", "default"), ("f32", "3xtf32")]


def draw_layer_axis(random, layer, longest):
    if layer == "pointwise":
        return Axis(random.choice([4, 7, 8, 8, 12]) * (1 + longest // 16), 1, stride=random.choice([1, 1, 1, 1, 2]))
    if layer == "patches":
        taps = random.choice([2, 3, 4, 10][: longest // 3])
        return Axis(taps * random.randint(1, 3) + (random.random() < 0.1), taps, stride=taps)
    if layer == "strided":
        taps = random.choice([1, 2, 3, 3, 4, 7][: longest - 1])
        return Axis(
            taps + random.randrange(longest), taps, *[random.randint(0, taps // 2)] * 2, random.choice([2, 2, 3])
        )
    if random.random() < 0.25:
        return draw_axis(random, longest)
    taps = random.choice([3, 3, 3, 5, 7][: longest // 2])
    return Axis(random.choice([4, 7, 8, 14, 16][: longest // 2]), taps, taps // 2, taps // 2, random.choice([1, 1, 2]))


def draw_layer(random, layer):
    """A convolution like those of real models, whose tensors mostly share a layout and are packed."""
    groups, c, k = {
        "depthwise": (random.choice([3, 8, 20, 72]), 1, random.choice([1, 1, 1, 2, 3])),
        "groups": (random.choice([2, 4, 6, 16]), *[random.choice([2, 4, 8, 8, 16, 24, 32, 40])] * 2),
        "first": (1, random.choice([1, 3, 4]), random.choice([16, 24])),
        "last": (1, random.choice([16, 24]), random.choice([1, 3, 4])),
        "patches": (1, random.choice([3, 3, 16]), random.choice([20, 32, 72])),
    }.get(layer, (1, random.choice([16, 20, 72]), random.choice([24, 40, 136])))
    if layer == "groups" and random.random() < 0.2:
        k = random.choice([4, 8, 16])
    kind, (element, math) = random.choice(list(ROLES)), random.choice(LAYER_TYPES)
    kind = "dgrad" if layer == "strided" else kind
    rank, layout = random.choice([1, 2, 2, 2, 2, 3]), random.choice(["row", "column"])
    storages = {name: Storage(element, layout, None) for name in "abcd"}
    if random.random() < 0.25:
        storages[random.choice("abcd")] = draw_storage(random, element, False, False)
    return Conv(
        **{**storages, "c": random.choice([None, storages["c"]])},
        **draw_epilogue(random, element, element, False),
        math=math,
        kind=kind,
        sizes=(random.randint(1, 3), c * groups, k * groups),
        axes=tuple(draw_layer_axis(random, layer, (40, 12, 4)[rank - 1]) for _ in range(rank)),
        group_count=groups,
        flips=random.random() < 0.1,
        workspace=random.choice([0, 1, 1, 1, 1, 1]),
        whole=True,
    )
