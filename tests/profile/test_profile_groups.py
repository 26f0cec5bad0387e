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
