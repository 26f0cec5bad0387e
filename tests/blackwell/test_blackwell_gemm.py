"""The library's GEMMs for sm_120 and sm_100, and block-scaled FP4 and FP8 on the cards that lack them."""

import re
from dataclasses import replace

import pytest
from gemm import Problem, Scaling, Storage, check
from gemm.tilings import Tiling, launch, plan_of
from gemm.training import Training, check_training
from libdirk import NO_WORKSPACE, UNSUPPORTED, CallFailed, Handle, load
from tools import built, mock_driver

pytestmark = pytest.mark.sim_only
INSTRUCTION_ROWS = {"sim:rtx5090": 16, "sim:b200": 128}
F32, MX, NV = Storage("f32"), Scaling(1, 32, "ue8m0"), Scaling(1, 16, "e4m3")


def of(a, shape, scaling=None, b=None, **others):
    operands = {"a": Storage(a), "b": Storage(b or a, "column"), "a_scales": scaling, "b_scales": scaling}
    return Problem(shape, **{**operands, "workspace": 1.0, **others})


def tiling(m, n, k, **others):
    return Tiling(**{"tile_m": m, "tile_n": n, "tile_k": k, "cluster_m": 1, "cluster_n": 1, "splits": 1, **others})


DENSE = {
    "edges": of("f16", (150, 70, 200), d=Storage("f16")),
    "transposed operands": replace(of("bf16", (130, 72, 80)), a=Storage(layout="column"), b=Storage()),
    "a few rows": of("bf16", (3, 300, 136), d=Storage("f32", "column")),
    "FP8, copied": replace(of("e4m3", (40, 50, 161)), b=Storage("e5m2", shift=1), d=Storage("e4m3"), scales="abd"),
    "split k": of("f16", (20, 16, 9000), beta=1.5),
    "epilogue": of("bf16", (140, 41, 64), beta=0.5, row_bias=F32, activation="gelu", function="indexed"),
    "SwiGLU in a batch": of("bf16", (33, 80, 72), activation="swiglu", batches=(2, 2), column_scale=F32),
}
SCALED = {
    "MXFP8": of("e4m3", (140, 40, 272), MX, b="e5m2"),
    "MXFP4": of("e2m1", (30, 150, 330), MX, d=F32),
    "NVFP4": of("e2m1", (130, 24, 600), NV, scales="ab", beta=1.0),
    "NVFP4 in tiles": of("e2m1", (20, 136, 320), replace(NV, order="tiled"), workspace=0.0, batches=(2, 1)),
    "tiles with padding": of("e2m1", (9, 16, 160), replace(MX, order="tiled", is_shared=True), batches=(1, 2)),
    "split k": of("e2m1", (8, 16, 6000), replace(NV, kind="ue8m0", order="lines")),
}
DECODED = {
    "an odd k": of("e2m1", (9, 20, 77), NV),
    "FP8 by FP4": replace(of("e4m3", (20, 9, 100), MX, b="e2m1"), a=Storage("e4m3", "column")),
    "no scales": of("e2m1", (5, 16, 64), batches=(2, 1)),
    "blocks of lines": replace(of("e2m1", (40, 32, 96), Scaling(16, 16, "e4m3"), activation="swiglu"), a_scales=None),
    "no terms": of("e2m1", (5, 7, 0), beta=2.0),
}


class Card(Handle):
    """Notes the plan of each product, and can force its tiling."""

    def __init__(self, name, workspace_bytes=NO_WORKSPACE):
        super().__init__(None, name, workspace_bytes, library=load(built("tilings", "libtilings.so")))
        self.name, self.forced = name, None

    def gemm(self, args, stream=None):
        if self.forced:
            self.check(launch(self, "gemm", args, self.forced, stream))
        else:
            self.plan = plan_of(self, "gemm", args)
            super().gemm(args, stream)


@pytest.fixture(scope="module", params=INSTRUCTION_ROWS)
def card(request):
    with Card(request.param) as opened:
        yield opened


@pytest.mark.parametrize("problem", [*DENSE.values(), *SCALED.values()], ids=[*DENSE, *SCALED])
def test_a_simulated_card_chooses_its_own_kernel(card, problem):
    check(card, problem)
    assert card.plan.is_specialised
    assert card.plan.instruction[0] == INSTRUCTION_ROWS[card.name]


@pytest.mark.parametrize("gradient", [False, True])
def test_an_activations_input_and_gradient(card, gradient):
    check_training(card, Training((130, 48, 40), activation="swiglu", preactivation=F32, gradient=gradient))
    assert card.plan.instruction[0] == INSTRUCTION_ROWS[card.name]


@pytest.mark.parametrize(
    ("name", "problem", "forced"),
    [
        ("sim:rtx5090", of("f16", (300, 130, 72)), tiling(256, 128, 32)),
        ("sim:rtx5090", of("bf16", (130, 200, 72)), tiling(64, 64, 32, ping_pong=True)),
        ("sim:rtx5090", of("e2m1", (130, 140, 160), NV), tiling(128, 128, 32, ping_pong=True, transposes=True)),
        ("sim:b200", of("f16", (260, 300, 72)), tiling(128, 256, 64)),
        ("sim:b200", of("f16", (130, 100, 200)), tiling(128, 32, 64, stream_k=True)),
        ("sim:b200", of("e2m1", (130, 300, 288), NV), tiling(128, 256, 128)),
        ("sim:b200", of("e4m3", (260, 130, 144), MX), tiling(128, 256, 128, transposes=True)),
    ],
)
def test_blocks_that_take_several_tiles(monkeypatch, name, problem, forced):
    monkeypatch.setenv("DIRK_SIM_SMS", "3" if forced.stream_k else "1")
    with Card(name, 1 << 20) as card:
        card.forced = forced
        check(card, replace(problem, workspace=0.0))


@pytest.mark.parametrize("problem", DECODED.values(), ids=DECODED)
def test_fp4_that_no_instruction_takes(problem):
    with Handle(None, "sim:rtx5090") as handle:
        check(handle, problem)


@pytest.mark.parametrize(("target", "name"), [("sm_90a", "MXFP8"), ("sm_90a", "NVFP4"), ("sm_75", "MXFP4")])
def test_block_scales_on_older_cards(target, name):
    with Handle(target) as handle:
        check(handle, SCALED[name])


@pytest.mark.parametrize(("target", "name"), [("sm_100f", "sim:b200"), ("sm_120f", "sim:rtx5090")])
def test_the_families_targets(target, name):
    with Handle(target, name) as handle:
        check(handle, SCALED["NVFP4 in tiles"])


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (of("e2m1", (8, 8, 64), Scaling(1, 32, "f32")), "in a product of e2m1 it must be ue8m0 or e4m3"),
        (of("e2m1", (8, 8, 64), Scaling(1, 8, "e4m3")), "must be a multiple of 16"),
        (of("e4m3", (8, 8, 64), Scaling(1, 32, "e4m3")), "it must be f32, bf16, f16 or ue8m0"),
        (of("e2m1", (8, 8, 64), b="f16"), "B must be e4m3, e5m2 or e2m1"),
        (replace(of("e2m1", (8, 8, 64)), b=Storage("e2m1")), "its layout must run along k"),
        (of("e2m1", (8, 8, 64), batches=(2, 1), groups=((8, 8, 64), (2, 2, 32))), "not for groups"),
        (of("e2m1", (8, 8, 64), NV, workspace=0.4), "the workspace has no room for A's 1024 bytes"),
        (of("e4m3", (8, 8, 64), d=Storage("ue8m0")), "D is ue8m0"),
    ],
)
def test_refusals(problem, words):
    with Handle("sm_90a") as handle, pytest.raises(CallFailed, match=words) as failure:
        check(handle, problem)
    assert failure.value.status == UNSUPPORTED


@pytest.mark.parametrize(
    ("card", "flags", "start"),
    [
        ("sim:rtx5090", ["--scales=nvfp4"], "dirk_sm120_tensorop_s16x8x64gemm_ue4m3xe2m1_ue4m3xe2m1_f32"),
        ("sim:b200", ["--scales=mx"], "dirk_sm100_tensorop_s128x128x32gemm_ue8m0xe4m3_ue8m0xe4m3_f32"),
        ("sim:b200", ["--kernels=sm100*128x256x64gemm_ue8m0*f32_f32_f32"], "dirk_sm100_tensorop_s128x256x64gemm"),
        ("sim", ["--kernels=sm120*gemm_f16*f32_f32_f32_64x64*ntt"], "dirk_sm120_tensorop_s16x8x16gemm_f16"),
    ],
)
def test_the_profiler_names_the_kernels_and_runs_them_by_name(dirk, card, flags, start):
    words = ["profile", "--operation=gemm", f"--device={card}", "--m=24", "--n=136", "--k=160"]
    (name,) = re.findall(r",(dirk_\w+),passed", dirk(*words, *flags).stdout)
    assert name.startswith(start)
    assert f"{name},passed" in dirk(*words, f"--kernels={name}").stdout


@pytest.mark.parametrize(("arch", "instruction"), [("", "s16816gemm"), ("sm_100a", "s128x")])
def test_a_real_card_gets_an_unproven_kernel_only_if_its_target_is_asked_for(dirk, tmp_path, arch, instruction):
    driver = {**mock_driver(tmp_path), "MOCK_CARD": "sim:b200", "DIRK_ARCH": arch}
    assert instruction in dirk("profile", "--operation=gemm", "--mode=dry_run", env=driver).stdout
