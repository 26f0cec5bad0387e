"""dirk profile --operation=packed_gemm, whose own decoder checks the kernels."""

from environment import ROOT
from profiler import cells, console_rows

FORMATS = "gptq", "awq", "mxfp4", "nvfp4", "fp8", "q4_0", "q8_0", "q4_k", "q6_k"
FLAGS = "profile", "--operation=packed_gemm", "--providers=dirk", "--m=3", "--n=40", "--k=256"


def test_every_format(dirk):
    rows = console_rows(dirk(*FLAGS, f"--weights={','.join(FORMATS)}", "--D=f32"))
    assert cells(rows, "weights", "Disposition") == [f"{format} passed" for format in FORMATS]


def test_scattered_groups_and_a_c(dirk):
    rows = console_rows(dirk(*FLAGS, "--g_idx=true", "--group_size=64", "--A=f16", "--beta=0.5"))
    checkpoint = 40 * 256 // 2 + 4 * 40 * 2 + 4 * 40 // 2 + 256 * 4
    assert cells(rows, "Disposition", "Bytes") == [f"passed {checkpoint + 2 * 3 * (256 + 2 * 40)}"]


def test_the_benchmarks_problems_are_read(dirk):
    result = dirk("profile", f"--problems={ROOT}/bench/packed.tsv", "--set=formats", "--mode=dry_run")
    assert all(format in result.stdout for format in FORMATS[1:])
