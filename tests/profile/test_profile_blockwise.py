"""dirk profile --operation=blockwise_gemm, and the names of CUTLASS 4's kernels."""

import pytest
from profiler import cells, console_rows

SIZES = "--m=72", "--n=200", "--k=272"
PREFIX = "cutlass3x_sm90_tensorop_gemm_"
COOPERATIVE = "_0_tnn_align16_warpspecialized_cooperative_epi_tma"


def test_the_librarys_choice_is_verified_and_can_be_asked_for_by_name(dirk):
    flags = "--operation=blockwise_gemm", *SIZES, "--beta=1"
    rows = console_rows(dirk("profile", *flags, "--scale_vec_size_n=1,128", "--batch_count=2", "--broadcast=B"))
    assert cells(rows, "Disposition", "scale_vec_size_n", "A") == ["passed 1 fe4m3:row", "passed 128 fe4m3:row"]
    again = console_rows(dirk("profile", *flags, f"--kernels={rows[1]['Operation']}"))
    assert cells(again, "Disposition", "Operation") == cells(rows[1:], "Disposition", "Operation")


def test_the_names_of_cutlass_4(dirk):
    names = [
        f"{PREFIX}f16_f16_f32_void_f16_128x256x64_1x1x1_0_tnn_align8_warpspecialized_cooperative_epi_tma",
        f"{PREFIX}1x128f32xe5m2_128x128f32xe4m3_f32_bf16_bf16_256x128x128_1x2x1{COOPERATIVE}",
        f"{PREFIX}64x128f32xe4m3_1x128f32xe4m3_f32_void_f16_64x128x128_1x1x1_0_tnn_align16_warpspecialized_pingpong",
    ]
    found = [console_rows(dirk("profile", f"--kernels={name}", *SIZES))[0] for name in names]
    assert cells(found, "Disposition", "inst_n", "inst_k") == ["passed 256 16", "passed 128 32", "passed 128 32"]
    assert cells(found[1:], "scale_vec_size_m", "scale_vec_size_n") == ["1 128", "64 1"]


@pytest.mark.parametrize("types", ["1x128f32xe4m3_e4m3", "e4m3_1x128f32xe4m3", "1x128f32xe4m3_1x256f32xe4m3"])
def test_both_operands_of_a_name_have_scales(dirk, types):
    result = dirk("profile", f"--kernels={PREFIX}{types}_f32_f16_f16_128x128x128_1x1x1{COOPERATIVE}", status=1)
    assert "A and B must have scales for the same k, or none" in result.stderr


def test_an_empty_block_is_refused(dirk):
    result = dirk("profile", "--operation=blockwise_gemm", *SIZES, "--scale_vec_size_k=0", status=None)
    assert "--scale_vec_size_k must be from 1 to 2^30" in result.stdout + result.stderr
