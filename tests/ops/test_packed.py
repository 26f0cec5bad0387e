"""Products with packed weights, through the C API, beside the gguf package and the formats' definitions."""

from dataclasses import replace

import numpy as np
import pytest
from environment import DEVICE
from gemm.memory import Memory
from gemm.tilings import TilingHandle
from hypothesis import given, settings
from hypothesis import strategies as st
from libdirk import TYPES, CallFailed, Handle, Packing, Stored
from packed import FORMATS, Product, Weights, check, draw, pack, pack_args
from packed.trial import Trial

IS_GPU = DEVICE != "sim"
ENCODINGS = ("gptq", "q4_0", "q4_k", "q5_k", "q6_k", "q8_0", "mxfp4", "nvfp4", "fp8")  # a format for each


@pytest.fixture(scope="module")
def ampere():
    with Handle("sm_80") as opened:
        yield opened


@pytest.fixture(scope="module")
def hopper():
    with TilingHandle() as opened:
        yield opened


@pytest.fixture
def memory(handle):
    owner = Memory(handle)
    yield owner
    owner.release()


def depth(format, k):
    """The least k from there on that the format can have."""
    units = {"gptq": 8, "gptq_v2": 8, "awq": 1, "mxfp4": 2, "nvfp4": 2, "fp8": 1}
    unit = units.get(format, 256 if format.endswith("_k") else 32)
    return -(-k // unit) * unit


@pytest.mark.parametrize("format", FORMATS)
def test_every_weight_is_decoded(handle, format):
    k = depth(format, 150)
    for kind in ("bf16", "f16") if format in ENCODINGS else ("f16",):
        check(handle, Product(Weights(format, 24, k), k, kind, picks=True))


@pytest.mark.parametrize("format", ENCODINGS)
def test_the_portable_kernel(ampere, format):
    kind = ("f16", "bf16")[ENCODINGS.index(format) % 2]
    check(ampere, Product(Weights(format, 72, depth(format, 200)), 5, kind))


@st.composite
def products(choose):
    """Of every shape and with every option, but of few enough types that they share most of their kernels."""
    one_of = lambda *options: choose(st.sampled_from(options))  # noqa: E731
    scale = 8 if IS_GPU else 1
    format = one_of(*FORMATS) if IS_GPU else one_of("gptq", "gptq", "awq", "q4_k", "nvfp4", "fp8")
    activation = one_of("identity", "identity", "relu", "swiglu")
    unit = one_of(8, 32) if format == "awq" else one_of(1, 32) * (1 + (activation == "swiglu"))
    n = unit * choose(st.integers(1, 160 * scale // unit))
    k = depth(format, choose(st.integers(1, 500 * scale)))
    weights = Weights(format, n, k, one_of(1, 1, 3), one_of(16, 32, 48, 128, 256, k), seed=choose(st.integers(0, 9)))
    if format.startswith("gptq"):
        weights = replace(weights, has_zeros=one_of(True, False), g_idx=one_of("", "sorted", "shuffled", "random"))
    weights = replace(weights, scale_kind=one_of("f16", "bf16"), scale_rows=one_of(1, 0, 128))
    m = choose(st.integers(1, one_of(16, 70 * scale)))
    ends = None
    if weights.matrices > 1 and one_of(True, False):
        ends = tuple(sorted(choose(st.integers(0, m)) for _ in range(weights.matrices)))
    kind = one_of("bf16", "f16")
    options = {"has_bias": one_of(False, True), "has_residual": one_of(False, False, True)}
    options |= {"a_layout": one_of("row", "row", "row", "column"), "has_workspace": one_of(True, True, False)}
    return Product(weights, m, kind, one_of(kind, "f32"), ends=ends, activation=activation, **options)


@settings(max_examples=60 if IS_GPU else 16)
@given(products())
def test_drawn_products(handle, product):
    check(handle, product)


@settings(max_examples=20 if IS_GPU else 6)
@given(products())
def test_drawn_products_on_the_portable_kernel(ampere, product):
    check(ampere, product)


@pytest.mark.parametrize(
    "product",
    [
        Product(Weights("gptq", 272, 1088), 9, d_kind="bf16", has_bias=True),
        Product(Weights("q6_k", 288, 512), 20, "f16", "f16", activation="swiglu", has_bias=True),
        Product(Weights("gptq", 272, 320), 200, d_kind="bf16"),
        Product(Weights("mxfp4", 288, 320, 3), 60, d_kind="bf16", ends=(7, 7, 55), activation="swiglu"),
    ],
    ids=["narrow", "gated", "wide", "grouped"],
)
def test_tilings(hopper, product):
    """The first with each height, the narrowest, and each way to split k."""

    def some_tilings(args):
        hopper.force(None)
        offered = hopper.tilings(args)[1]
        widest = max(tiling.tile_n for tiling in offered)
        chosen = {}
        for x in sorted(offered, key=lambda x: -x.tile_n):
            for trait in (
                ("m", x.tile_m),
                ("narrow", x.tile_n <= 8, x.cluster_k > 0),
                ("k", x.cluster_k > 0, x.splits > 1, x.stream_k),
            ):
                chosen.setdefault(trait, x)
        assert {64, 128} <= {x.tile_m for x in chosen.values()} and widest >= 16
        return {x.values(): x for x in chosen.values()}.values()

    check(hopper, product, some_tilings)


@pytest.mark.parametrize("g_idx", ["shuffled", "random"])
def test_g_idx(handle, g_idx):
    weights = Weights("gptq", 40, 328, 2, g_idx=g_idx)
    check(handle, Product(weights, 6))
    check(handle, Product(weights, 6, has_workspace=False))
    check(handle, Product(weights, 9, ends=(2, 8)))


def test_a_g_idx_in_order_costs_nothing(handle, memory):
    weights = Weights("gptq", 64, 256)
    plain, ordered = (
        pack(handle, memory, pack_args(memory, draw(x)))[1] for x in (weights, replace(weights, g_idx="sorted"))
    )
    assert bytes(plain) == bytes(ordered)


@pytest.mark.parametrize(
    ("format", "tensor", "bits"), [("fp8", "data", 0xFF), ("mxfp4", "scales", 0xFF), ("nvfp4", "scales", 0x7F)]
)
def test_a_nan_reaches_only_its_column(handle, memory, format, tensor, bits):
    trial = Trial(handle, Product(Weights(format, 24, 160), 3), memory)
    trial.checkpoint.tensors[tensor][1][0, 9, -1] = bits
    trial.args.b.data, _ = pack(handle, memory, pack_args(memory, trial.checkpoint))
    trial.run()
    d = handle.download(trial.args.d.data, 3 * 24, np.float32).reshape(3, 24)
    assert np.array_equal(np.isnan(d), np.tile(np.arange(24) == 9, (3, 1)))


def reshaped(name, mode, extent):
    return lambda args, memory: getattr(args, name).shape.__setitem__(mode, extent)


def with_fields(name="", **fields):
    def change(args, memory):
        for field, value in fields.items():
            setattr(getattr(args, name) if name else args, field, value)

    return change


def with_g_idx(*groups):
    return lambda args, memory: setattr(args, "g_idx", Stored(memory.hold(groups, np.int32), TYPES["s32"], (1, 1, 256)))


@pytest.mark.parametrize(
    ("format", "change", "message"),
    [
        (
            "gptq",
            with_fields(format=b"q3_k"),
            "the format is 'q3_k'; it must be one of gptq, gptq_v2, awq, mxfp4, nvfp4",
        ),
        ("gptq", reshaped("scales", 2, 16), "scales is 2 x 16, but data is 32 x 24, .* n = 24 and k = 256, .* 2 x 24"),
        ("gptq", reshaped("zeros", 1, 1), "zeros is 1 x 3, .* must be 2 x 3"),
        ("gptq", reshaped("zeros", 0, 2), "zeros is for 2 matrices, but data has 1"),
        ("gptq", reshaped("data", 1, 0), "data is 1 x 0 x 24"),
        ("gptq", with_fields(group_size=64), "scales has 2 groups, but k is 256, which in groups of 64 makes 4"),
        ("gptq", with_fields(group_size=200), "a group must be a multiple of 16"),
        ("gptq", with_fields("scales", type=TYPES["f32"]), "scales is f32; in gptq it must be f16 or bf16"),
        ("gptq", with_fields("data", data=None), "data has a type, but its data is NULL"),
        ("gptq", with_g_idx(*[0] * 255, 2), r"g_idx\[255\] is 2, but scales has 2 groups"),
        ("gptq", with_g_idx(-1, *[0] * 255), r"g_idx\[0\] is -1"),
        ("awq", with_fields(zeros=Stored()), "awq needs zeros"),
        ("awq", with_g_idx(*[0] * 256), "g_idx is given, but awq has none"),
        ("q4_0", reshaped("data", 2, 143), "data is 24 x 143, but a row of q4_0 is whole blocks of 18 bytes"),
        ("q4_0", with_fields(group_size=64), "group_size is 64, but a group of q4_0 has 32"),
        ("mxfp4", reshaped("scales", 2, 4), "scales is 24 x 4, .* must be 24 x 8"),
        ("nvfp4", reshaped("global_scale", 1, 2), "global_scale is 2 x 1, .* one number, or n x 1"),
        ("fp8", reshaped("scales", 1, 2), "scales is 2 x 2, .* of one row, of n rows, or of a row for every 128"),
    ],
)
def test_packing_refuses(handle, memory, format, change, message):
    args = pack_args(memory, draw(Weights(format, 24, 256)))
    change(args, memory)
    with pytest.raises(CallFailed, match=message):
        pack(handle, memory, args)


def test_a_group_size_that_the_shapes_leave_open_is_asked_for(handle, memory):
    args = pack_args(memory, replace(draw(Weights("gptq", 8, 192)), group_size=0))
    with pytest.raises(CallFailed, match="could be of 96 or of 128; give group_size"):
        pack(handle, memory, args)


def test_the_packed_memory_is_checked(handle, memory):
    args, packing = pack_args(memory, draw(Weights("q8_0", 16, 2048))), Packing()
    handle.check(handle.library.dirk_pack_describe(handle.pointer, args, packing, None))
    room = memory.allocate(packing.bytes + 8)
    for address, size, message in [
        (room, packing.bytes - 1, f"but these weights take {packing.bytes}"),
        (room + 8, packing.bytes, "aligned to 16 bytes"),
        (args.data.data, packing.bytes, "overlaps"),
    ]:
        with pytest.raises(CallFailed, match=message):
            handle.check(handle.library.dirk_pack(handle.pointer, args, address, size, None))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_fields(k=64), "n and k are 16 and 64, but those of the packed weights are 16 and 128"),
        (with_fields("a", type=TYPES["f32"]), "A is f32; with packed weights it must be f16 or bf16"),
        (with_fields("b", ld=128), "B has only its data and its batch strides"),
        (with_fields(math=1), "the default math"),
        (lambda args, _: args.batches.__setitem__(0, 3), "but 2 are packed"),
        (lambda args, _: setattr(args.b_packing.contents, "n", 32), "b_packing is not as dirk_pack_describe made it"),
        (lambda args, _: setattr(args.d, "data", args.b.data + 256), "overlaps"),
    ],
)
def test_the_product_refuses(handle, memory, change, message):
    trial = Trial(handle, Product(Weights("nvfp4", 16, 128, 2), 2), memory)
    change(trial.args, memory)
    with pytest.raises(CallFailed, match=message):
        handle.gemm(trial.args)


def test_a_gpu_before_ampere_is_refused():
    with (
        Handle("sm_75") as turing,
        pytest.raises(AssertionError, match="packed weights need sm_80, and the target is sm_75"),
    ):
        check(turing, Product(Weights("q4_0", 16, 32), 1, "f16"))
