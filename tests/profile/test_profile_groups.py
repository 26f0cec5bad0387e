"""CUTLASS 4's command lines: the operation grouped_gemm, and the newer flags of gemm."""

import csv
import re
import shlex

import pytest

SIZES = "[40x24x72][0x8x8][8x136x16][24x24x0][3x5x7]"
WGMMA = "dirk_sm90_tensorop_s64x64x16gemm_grouped_f16_f16_f32_f16_f16_64x64x64_1x1x1_4_tnt_align8"
WGMMA += "_warpspecialized_cooperative_epi_tma"


@pytest.fixture
def rows_of(dirk, tmp_path):
    def run(*flags):
        dirk("profile", f"--output={tmp_path}/report", *flags)
        (report,) = tmp_path.glob("report.*.csv")
        rows = [row for row in csv.DictReader(report.read_text().splitlines()) if row["Provider"] == "Dirk"]
        assert rows and {row["Disposition"] for row in rows} == {"passed"}
        return rows

    return run


def test_equal_groups(rows_of):
    rows = rows_of("--operation=GroupedGemm", "--m=48", "--n=32", "--k=96", "--num_groups=1,3", "--B=f16:column")
    assert [int(row["Flops"]) for row in rows] == [groups * 2 * 48 * 32 * 97 for groups in (1, 3)]


def test_sizes_from_a_flag_or_a_file(rows_of, tmp_path):
    path = tmp_path / "sizes.txt"
    path.write_bytes(("\ufeff" + SIZES[1:-1].replace("][", " \r\n\r\n")).encode())
    (flag,), (file,) = (rows_of("--beta=2", x) for x in (f"--problem-sizes={SIZES}", f"--problem-sizes-file={path}"))
    assert flag["problem-sizes"] == file["problem-sizes"] == SIZES
    assert [flag[name] for name in ("m", "n", "k", "num_groups")] == ["40", "136", "72", "5"]
    assert int(flag["Flops"]) == 2 * (40 * 24 * 73 + 8 * 136 * 17 + 24 * 24 + 3 * 5 * 8)


def test_a_named_kernel_and_its_arguments_pasted_back(dirk, rows_of):
    flags = ["--operation=grouped_gemm", f"--kernels={WGMMA}"]
    output = dirk("profile", *flags, "--problem-sizes=[72x24x72][8x136x16]", "--swizzle_size=2").stdout
    pasted = shlex.split(re.search(r"Arguments:(.*?)\n\n", output, re.S)[1].replace("\\\n", ""))
    (row,) = rows_of(*flags, *pasted)
    assert (row["Operation"], row["swizzle_size"], row["num_groups"]) == (WGMMA, "2", "2")


def test_block_scales_and_their_kernels_name(rows_of):
    sizes = "--problem-sizes=[40x136x272][3x8x128]"
    name = "cutlass3x_sm90_tensorop_gemm_grouped_1x128f32xe4m3_128x128f32xe4m3_f32_bf16_bf16_128x128x128_1x2x1_0_tnt"
    name += "_align16_warpspecialized_cooperative_epi_tma"
    (own,) = rows_of("--operation=grouped_gemm", sizes, "--scale_vec_size_n=1")
    assert "gemm_grouped_1x128f32xe4m3_1x128f32xe4m3_" in own["Operation"]
    for kernel in (own["Operation"], name):
        (row,) = rows_of("--operation=grouped_gemm", sizes, f"--kernels={kernel}")
        assert row["Operation"] == kernel.replace("cutlass3x", "dirk")


def test_ranges_of_each_axis(rows_of):
    rows = rows_of(
        "--ranges=m,n,k", "--routing=equal,skewed", "--num_groups=5", "--m=40", "--n=24", "--k=72", "--beta=2"
    )
    assert [int(row["Flops"]) for row in rows] == [2 * 40 * 24 * (72 + results) for results in (1, 1, 5)] * 2
    assert [row["A"] + row["D"] for row in rows[:3]] == [
        "bf16:rowbf16:row",
        "bf16:rowbf16:column",
        "bf16:columnbf16:row",
    ]


def test_ranges_with_block_scales(rows_of):
    rows = rows_of("--ranges=m,n,k", "--num_groups=1,3", "--m=40", "--n=136", "--k=272", "--scale_vec_size_k=128")
    assert {(row["A"], row["scale_vec_size_m"], row["scale_vec_size_n"]) for row in rows} == {("fe4m3:row", "1", "128")}


def test_ranges_with_packed_weights_count_only_the_experts_that_are_read(rows_of):
    flags = "--operation=ranged_gemm", "--num_groups=6", "--routing=equal", "--m=2", "--n=40", "--k=256"
    rows = rows_of(*flags, "--weights=q4_0,mxfp4,awq,fp8")
    assert int(rows[0]["Bytes"]) == 2 * (40 * 256 // 32 * 18 + 2 * (256 + 40))
    rows_of(*flags, "--weights=gptq", "--g_idx=true", "--group_size=64")


def test_routing(dirk, tmp_path):
    sizes = {}
    for routing in ("even", "skewed"):
        flags = "--ranges=m", f"--routing={routing}", "--num_groups=8", "--m=4000", "--n=1", "--k=1"
        dirk("profile", *flags, "--save-workspace=always", cwd=tmp_path)
        ends = [int(x) for x in (tmp_path / "dirk_ranged_gemm_dirk_tables.mat").read_text().split(",")]
        sizes[routing] = sorted((end - first for first, end in zip([0, *ends], ends)), reverse=True)
        assert ends[-1] == 4000
    odds = [1 / rank for rank in range(1, 9)]
    assert len(set(sizes["even"])) > 4 and sizes["even"] == pytest.approx([500] * 8, abs=80)
    assert sizes["skewed"] == pytest.approx([4000 * each / sum(odds) for each in odds], abs=100)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num_groups=0", "from 1 to"),
        ("--group_size=64", "need --weights"),
        ("--weights=gptq --B=e4m3 --A=f16", "--weights describes B"),
        ("--weights=gptq --ranges=n", "ranges of A's rows"),
        ("--scale_vec_size_k=128 --A=bf16", "block scales are for"),
    ],
)
def test_refusals_of_ranges(dirk, flags, message):
    result = dirk("profile", "--operation=ranged_gemm", *flags.split(), status=None)
    assert result.returncode and message in result.stdout + result.stderr


def test_the_newer_flags_of_gemm(rows_of):
    flags = """--operation=gemm --gemm_kind=universal --m=136 --n=96 --k=80 --A=f16:row --B=f16:column --C=f16:column
        --batch_count=1 --raster_order=along_m,along_n --runtime_input_datatype_a=invalid --use_pdl=false
        --runtime_input_datatype_b=invalid --enable_sm90_mixed_dtype_shuffle_test=false --swizzle_size=1,4
        --cluster_m_fallback=0 --cluster_n_fallback=0 --cluster_k_fallback=0"""
    assert len(rows_of(*flags.split())) == 4


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--problem-sizes=[8x8]", "sizes such as"),
        ("--problem-sizes=[8x8x8] --m=16", "must be the largest"),
        ("--num_groups=0", "from 1 to"),
        ("--problem-sizes-file=absent.txt", "cannot read"),
        ("--runtime_input_datatype_a=e2m3", "invalid or static"),
    ],
)
def test_refusals(dirk, flags, message):
    result = dirk("profile", "--operation=grouped_gemm", *flags.split(), status=None)
    assert result.returncode and message in result.stdout + result.stderr
