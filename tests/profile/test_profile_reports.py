"""dirk profile as cutlass_profiler's scripts use it: its operations, flags and files, and how a sweep ends."""

import os
import re
import signal
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from environment import BUILD
from processes import wait_for
from profiler import SMALL, cells, console_rows, file_rows

FRONT = "Problem,Provider,OperationKind,Operation,Disposition,Status"
BACK = (
    "op_class,accum,cta_m,cta_n,cta_k,cluster_m,cluster_n,cluster_k,stages,warps_m,warps_n,warps_k,inst_m,inst_n,inst_k,"
    "min_cc,max_cc,Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs"
)
CONV = "Activation,Filter,Output,conv_mode,iterator_algorithm,alpha,beta,split_k_mode,split_k_slices,eq_gemm_provider"
SCALARS = "alpha,beta,split_k_slices,batch_count"
COLUMNS = {
    "gemm": "gemm_kind,m,n,k,A,B,C,D,alpha,beta,split_k_mode,split_k_slices,batch_count,raster_order",
    "spgemm": f"gemm_kind,m,n,k,A,B,C,E,{SCALARS}",
    "conv2d": f"conv_kind,n,h,w,c,k,r,s,p,q,g,pad_h,pad_w,stride_h,stride_w,dilation_h,dilation_w,{CONV}",
    "conv3d": "conv_kind,n,d,h,w,c,k,t,r,s,z,p,q,pad_d,pad_h,pad_w,stride_d,stride_h,stride_w,"
    f"dilation_d,dilation_h,dilation_w,{CONV}",
    "rank_k": f"rank_k_kind,n,k,A,C,fill_mode,blas_mode,{SCALARS}",
    "rank_2k": f"rank_k_kind,n,k,A,B,C,fill_mode,blas_mode,{SCALARS}",
    "trmm": f"trmm_kind,m,n,A,side_mode,fill_mode,diag_type,B,D,{SCALARS}",
    "symm": f"symm_kind,m,n,A,B,C,side_mode,fill_mode,blas_mode,{SCALARS}",
}


@pytest.fixture
def profile(dirk, tmp_path):
    return lambda *flags, **keywords: dirk("profile", *flags, cwd=tmp_path, **keywords)


def test_every_operation_has_its_files_and_columns(profile, tmp_path):
    result = profile("--mode=dry_run", "--output=r.csv", "--junit-output=r", "--tags=run:7", "--verbose=false")
    assert result.stdout == ""
    for operation, columns in COLUMNS.items():
        header, row = (tmp_path / f"r.{operation}.csv").read_text().splitlines()
        assert header == f"run,{FRONT},{columns},{BACK}"
        assert row.startswith(f"7,1,Dirk,{operation},dirk_") and row.endswith(",0,,")
        assert row.count(",") == header.count(",")
        assert ElementTree.parse(tmp_path / f"r.{operation}.junit.xml").find("testcase").get("status") == "notrun"


def triangle(x):
    return x * (x + 1) // 2


@pytest.mark.parametrize(
    ("flags", "byte_count", "flops"),
    [
        ("gemm --m=3456 --n=4096 --k=4096 --A=f32", 180355072, 115992428544),
        ("conv2d --n=8 --h=224 --w=224 --c=128 --k=128 --Activation=f32", 2055798784, 118482796544),
        ("gemm --m=3 --n=5 --k=7 --A=cf64 --math=gaussian --beta=1 --batch_count=2", 32 * (21 + 35 + 30), 3 * 4 * 120),
        ("gemm --m=8 --n=8 --k=8 --C=void", 256, 2 * (512 + 64)),
        ("spgemm --m=32 --n=8 --k=128 --A=s8", 32 * 64 + 8 * 128 + 4 * 256 + 4 * 32 * 4, 2 * 256 * 129),
        ("rank_k --n=5 --k=7 --A=cf32", 8 * (2 * 35 + triangle(5)), 4 * 5 * 6 * 8),
        ("rank_2k --n=5 --k=7 --beta=1", 4 * (4 * 35 + 2 * triangle(5)), 5 * 6 * 15),
        ("trmm --m=3 --n=5 --side_mode=right --A=cf64 --math=gaussian", 16 * (triangle(5) + 30), 3 * 4 * 5),
        ("symm --m=3 --n=5 --side_mode=right", 4 * (triangle(5) + 30), 2 * (75 + 15)),
        ("conv2d --conv_kind=dgrad --h=4 --w=4 --c=8 --k=2 --stride_h=2", 2 * (24 * 18 + 128), 128 * 18 + 2 * 128),
        ("conv3d --conv_kind=wgrad --d=2 --h=2 --w=2 --c=2 --k=4", 2 * (32 + 54 * 8 + 216), 2 * 216 * 9),
    ],
)
def test_bytes_and_flops_are_counted_as_cutlass_does(profile, flags, byte_count, flops):
    (row,) = console_rows(profile("--mode=dry", "--operation", *flags.split()))
    assert cells([row], "Bytes", "Flops", "Flops/Byte") == [f"{byte_count} {flops} {flops // byte_count}"]


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        ("gemm --m=9 --n=10 --k=11 --gemm_kind=planar_complex,planar_complex_array --A=bf16:h --batch_count=2", 2),
        ("gemm --m=9 --n=10 --k=11 --gemm_kind=grouped --batch_count=3", 1),
        (
            "conv2d --conv_kind=fprop,dgrad,wgrad --n=2 --h=5 --w=7 --c=6 --k=4 --g=2 --stride_w=2 --dilation_h=2",
            3,
        ),
        ("conv2d --conv_mode=conv --h=4 --w=3 --c=3 --k=5 --p=6 --Activation=f32:nchw", 1),
        ("conv2d --h=2 --w=2 --Activation=s8:nc32hw32 --eq_gemm_provider=reference_host --profiling-iterations=0", 1),
        ("conv3d --conv_kind=dgrad --d=3 --h=2 --w=4 --c=8 --k=8 --pad_d=0 --stride_d=2", 1),
        ("rank_k --n=9 --k=5 --A=cf32:h --blas_mode=hermitian --fill_mode=lower,upper", 2),
        ("rank_2k --n=9 --k=5 --A=cf64:row --blas_mode=symmetric,hermitian --batch_count=2", 2),
        ("trmm --m=9 --n=5 --side_mode=left,right --fill_mode=upper --diag_type=unit,nonunit", 4),
        ("symm --m=9 --n=5 --blas_mode=hermitian --side_mode=left,right", 2),
    ],
)
def test_the_librarys_own_choice_verifies(profile, flags, count):
    rows = console_rows(profile("--alpha=0.5", "--beta=-2", "--operation", *flags.split()))
    assert cells(rows, "Disposition") == ["passed"] * count


def test_the_console(profile):
    output = profile(*SMALL, "--tags=a:1,b:x:y", "--print-kernel-before-running", "--profiling-enabled=0").stdout
    labels = re.findall(r"^ *(\S[\w /]*): ", output, re.M)
    assert " ".join(labels) == (
        "Profiling kernel Problem ID Tags Provider OperationKind Operation Status Verification Disposition "
        "reference_host Arguments Bytes FLOPs FLOPs/Byte"
    )
    assert f"\n{'=' * 29}\n  Problem ID: 1\n        Tags: a:1,b:x:y\n" in output
    assert "     Disposition: Passed\n" in output and "           Bytes: 384  bytes\n" in output


def test_a_blocks_arguments_select_its_kernel_again(profile):
    kernel = "--kernels=dirk_tensorop_z884trmm_128x64_8x3_nn_rs_u_un_align1"
    arguments = re.findall(r"--\w+=\S+", profile(kernel, "--m=5", "--mode=dry", "--device=sim").stdout)
    found = cells(console_rows(profile(*arguments, "--mode=dry", "--device=sim")), "Operation", "m")
    assert f"{kernel.partition('=')[2]} 5" in found and all("z884trmm_128x64_8x3" in x for x in found)


@pytest.mark.parametrize(
    ("operation", "flags"),
    [("conv2d", "--h=3,5 --conv_kind=wgrad --beta=0.1"), ("gemm", "--m=16 --n=16 --k=8192 --batch_count=2")],
)
def test_the_csv_is_a_table_of_problems(profile, tmp_path, operation, flags):
    profile(f"--operation={operation}", *flags.split(), "--mode=dry", "--output=a")
    profile(f"--problems=a.{operation}.csv", "--mode=dry", "--output=b")
    assert (tmp_path / f"b.{operation}.csv").read_text() == (tmp_path / f"a.{operation}.csv").read_text()


def test_aliases_ranges_and_order(profile):
    flags = (
        "--function=Conv2d --input_n=2 --input_h=4:8:4 --filter_k=3,5 --epilogue::beta=1 --groups=1 --mode=enumerate"
    )
    assert cells(console_rows(profile(*flags.split())), "Problem", "n", "h", "p", "k", "beta") == [
        f"{i + 1} 2 {h} {h} {k} 1" for i, (k, h) in enumerate((k, h) for k in (3, 5) for h in (4, 8))
    ]


@pytest.mark.parametrize("kind", ["rand", "randlg2"])
def test_random_sizes(profile, kind):
    sizes = np.array(cells(console_rows(profile(f"--m={kind}:16:4096:200:16", "--mode=dry")), "m"), int)
    assert len(sizes) == 200 and not (sizes % 16).any() and sizes.min() >= 16 and sizes.max() <= 4096
    assert abs(np.log2(np.median(sizes) / (2056 if kind == "rand" else 256))) < 0.7


@pytest.mark.parametrize("flag", ["--format=blocks", "--format=table", "--output=r"])
def test_sorting(profile, flag):
    rows = console_rows(profile("--m=512,8,64", "--mode=dry", "--sort-results", flag))
    assert cells(rows, "Problem", "m") == ["2 8", "3 64", "1 512"]


def saved(folder, name):
    (path,) = folder.glob(f"*_dirk_{name}.mat")
    return np.loadtxt(path, delimiter=",")


@pytest.mark.parametrize(
    ("flag", "holds"),
    [
        ("--seed=1", lambda a: abs(a.std() - 1) < 0.1 and (a != a.round()).any()),
        ("--epsilon=0", lambda a: set(a.flat) == set(range(-4, 5))),
        ("--dist=uniform,min:1,max:2,scale:2", lambda a: set(a.flat) == {1, 1.25, 1.5, 1.75, 2}),
        (
            "--dist=gaussian,mean:9,stddev:2,scale:-1,pnzA:25",
            lambda a: 0.2 < a.astype(bool).mean() < 0.3 and 8.7 < a[a != 0].mean() < 9.3,
        ),
        ("--dist=sequential,start:3,delta:2", lambda a: (a.flatten() == 3 + 2 * np.arange(a.size)).all()),
        ("--dist=identity", lambda a: (a == np.eye(*a.shape)).all()),
        ("--initialization-enabled=false", lambda a: not a.any()),
    ],
)
def test_distributions(profile, tmp_path, flag, holds):
    profile("--m=40", "--n=6", "--k=50", "--A=f64", "--beta=3", "--save-workspace=always", flag)
    a, b, c, d = [saved(tmp_path, name) for name in "ABCD"]
    assert holds(a)
    np.testing.assert_allclose(d, a @ b + 3 * c, atol=1e-9)


@pytest.mark.parametrize("distribution", ["sequential,start:0,delta:2000", "gaussian,stddev:1e5"])
def test_inputs_stop_at_their_largest_value(profile, tmp_path, distribution):
    result = profile(*SMALL, "--D=f32", f"--dist={distribution}", "--save-workspace=always")
    assert cells(console_rows(result), "Disposition") == ["passed"] and abs(saved(tmp_path, "A")).max() == 65504


def test_a_wrong_result_exits_1(profile, tmp_path):
    """Rounding is wrong where equality is asked for."""
    flags = ["--m=9", "--n=9", "--k=64", "--A=f32", "--dist=gaussian,scale:-1", "--save-workspace=incorrect"]
    profile(*flags, "--epsilon=0.01")
    assert not list(tmp_path.iterdir())
    result = profile(*flags, "--epsilon=0", "--junit-output=r", status=1)
    assert cells(console_rows(result), "Disposition", "Runtime") == ["incorrect 0"]
    assert "1 of the 1 results is incorrect" in result.stderr and saved(tmp_path, "D").shape == (9, 9)
    suite = ElementTree.parse(tmp_path / "r.gemm.junit.xml").getroot()
    assert suite.get("failures") == "1" and suite.find("testcase/failure").get("message").startswith("incorrect: D[")


def test_unverified_results(profile):
    for flag in (
        *[f"--verification-enabled={word}" for word in ("false", "False", "off", "no")],
        "--verification-providers=none",
    ):
        assert cells(console_rows(profile(*SMALL, flag)), "Disposition") == ["not_verified"]
        assert "nothing verified" in profile(*SMALL, flag, "--verification-required", status=1).stderr


def test_split_k_and_raster_order_apply_to_the_librarys_choice(profile):
    flags = "--m=256", "--n=256", "--k=256", "--split_k_slices=1,2", "--raster_order=heuristic,along_n", "--device=sim"
    assert cells(console_rows(profile(*flags)), "split_k_slices", "Disposition") == ["1 passed", "2 passed"] * 2
    assert "own raster order" in profile(*SMALL, "--raster_order=along_m", "--arch=sm_80").stdout


def test_trmm_adds_c(profile, tmp_path):
    profile("--operation=trmm", "--m=5", "--n=3", "--A=f64", "--beta=2", "--save-workspace=always")
    a, b, c, d = [saved(tmp_path, name) for name in "ABCD"]
    np.testing.assert_allclose(d, np.tril(a) @ b + 2 * c, atol=1e-9)


def test_kernels_that_are_not_run_can_be_named(profile):
    flags = "--kernels=simt_sgemm_128x128_8x2_n", "--B=f32:row", "--mode=dry", "--report-not-run"
    assert "8x2_nn_align1 is not run on problem 1: its B is f32:column" in profile(*flags).stderr


def test_invalid_problems_are_rows(profile):
    rows = console_rows(profile(*SMALL, "--batch_count=1,2", "--split_k_slices=2"))
    assert cells(rows, "Disposition", "Status") == ["passed success", "invalid_problem invalid_problem"]
    assert rows[1]["Operation"] == "none"
    assert "g is 5, which must divide c and k" in profile("--g=5", status=1).stderr
    assert "strides and dilations must be from 1" in profile("--stride_h=0", status=1).stderr
    assert "no memory could hold" in profile(*[f"--{x}={2**27}" for x in "nhw"], status=1).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--kernel=sgemm", "did you mean '--kernels'?"),
        ("--operation=sparse_gemm", "--operation must be gemm, spgemm, blockwise_gemm, conv2d"),
        ("--operation=gemm --pad_h=0", "gemm has no flag --pad_h"),
        ("--m=8 --h=8", "no one operation has all these flags"),
        ("--dist=uniform,mean:1", "must be scale, min or max, not 'mean'"),
        ("--dist=gaussian,pnzA:200", "pnzA must be from 0 to 100"),
        ("--m=rand:9:8:1", "must be rand:MIN:MAX:COUNT"),
        ("--tags=plain", "--tags takes NAME:VALUE"),
        ("--Filter=f16:row", "the layout is *, nhwc"),
        ("--verification-enabled=nope", "--verification-enabled must be true or false, not 'nope'"),
        ("--error-if-nothing-is-profiled=false", "cannot be switched off"),
        ("--append", "--append needs --output"),
        ("--workspace-count=2 --llc-capacity=64", "give one"),
        ("--dist=identity --initialization-enabled=0", "--dist cannot be used"),
        ("--A=f16:column:4096", "with no strides"),
        ("--kernels=sgemm --tuning=t.tsv", "cannot be used with named kernels"),
        ("--kernels=sgemm --pad_h=0", "the operations of these kernels have no flag --pad_h"),
        ("--m=8 --compute-capability=1", "selects among named kernels"),
        ("--epsilon=-1", "must be a number from 0 up"),
    ],
)
def test_bad_usage(profile, flags, message):
    assert message in profile(*flags.split(), status=2).stderr


def test_help_needs_no_device(profile):
    general, conv = [
        profile(*flags, "--help", env={"DIRK_DEVICE": "9"}).stdout for flags in ([], ["--operation=conv3d"])
    ]
    assert "--batch_count" in general and "--pad_d" not in general
    assert re.search(r"--d=SIZES .*\(8\)", conv) and "--batch_count" not in conv


def test_device_info(profile):
    lines = profile("--device-info", "--device=sim:t4").stdout.splitlines()
    assert lines == ["Device Name,SM,CUDA Device ID,Phy Device ID", "a simulated T4,75,0,0"]


def test_appending(profile, tmp_path):
    path, flags = tmp_path / "r.gemm.csv", ["--output=r", "--append", "--mode=dry"]
    profile(*flags, "--m=1")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())  # as a spreadsheet leaves it
    profile(*flags, "--m=2")
    before = path.read_bytes()
    assert "cannot append to 'r.gemm.csv'" in profile(*flags, "--m=3", "--tags=new:column", status=1).stderr
    assert path.read_bytes() == before and cells(file_rows(path), "m") == ["1", "2"]


@pytest.mark.parametrize("flag", ["--output", "--junit-output", "--html"])
def test_a_bad_path_is_found_before_the_sweep(profile, flag):
    result = profile(*SMALL, f"{flag}=absent/r", status=1)
    assert "cannot write 'absent/r" in result.stderr and "Problem ID" not in result.stdout


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += [name for name, _ in attributes]

    def handle_data(self, data):
        self.texts.append(data)


def test_users_words_stay_text(profile, tmp_path):
    markup = "</td><script src=x>alert('&amp;\"')</script>"
    (tmp_path / "p.tsv").write_text(f"set\tm\tn\tk\n{markup}\t8\t8\t8\n")
    tags = f"--tags=sum:=1+1,minus:-1,@name:{markup},odd:a\nb\x01\udcff"
    profile("--problems=p.tsv", tags, "--output=r", "--junit-output=r", "--html=r.html")
    (row,) = file_rows(tmp_path / "r.gemm.csv")
    assert [row[x] for x in ("sum", "minus", "'@name", "odd", "m")] == ["'=1+1", "-1", markup, "a\nb\x01\udcff", "8"]
    assert markup in ElementTree.parse(tmp_path / "r.gemm.junit.xml").find("testcase/system-out").text
    page = Page((tmp_path / "r.html").read_text())
    assert page.tags.count("script") == 1 and not {"src", "href"} & set(page.attributes)
    assert markup in page.texts and f"@name: {markup}" in page.texts and "passed" in page.texts


@pytest.mark.sim_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_sweep_keeps_its_rows(tmp_path, number):
    path, flags = tmp_path / "r.gemm.csv", ["--n=512", "--k=512", "--output=r", "--junit-output=r", "--html=r.html"]
    command = [BUILD / "dirk", "profile", "--m=1,2,100000", *flags]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        wait_for(lambda: path.exists() and path.read_text().count("\n") == 3)
        os.killpg(process.pid, number)
    assert process.returncode == -number
    assert cells(file_rows(path), "m", "Disposition") == ["1 passed", "2 passed"]
    if number != signal.SIGKILL:
        assert ElementTree.parse(tmp_path / "r.gemm.junit.xml").getroot().get("tests") == "2"
        assert "1 more were not reached" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("fault", 1, "a kernel failed on the GPU"),
        ("hang", 1, "problem 2 of gemm did not end in 2 s"),
        ("crash", 3, "problem 2 of gemm ended its process: Aborted"),
        ("compile", 3, "problem 2 of gemm ended its process: Aborted"),
    ],
)
def test_a_bad_kernel_costs_its_row(profile, faulty_driver, fault, status, message):
    environment = faulty_driver | {"DIRK_TEST_FAULT": f"kernel-{fault}", "DIRK_CRASH": "brief"}
    flags = ["--A=f32,f64,f32:column", "--math=fma", "--mode=trace", "--initialization-enabled=false", "--timeout=2"]
    result = profile(*SMALL, *flags, env=environment, status=status)
    assert cells(console_rows(result), "Disposition") == ["passed", "failed", "passed"]
    assert message in result.stderr


@pytest.mark.parametrize("operation", COLUMNS)
def test_a_kernel_that_computes_nothing_is_incorrect(profile, faulty_driver, operation):
    flags = [f"--operation={operation}", "--n=8", "--mode=trace", "--arch=sm_80"]
    result = profile(*flags, env=faulty_driver | {"DIRK_TEST_FAULT": "kernel-idle"}, status=1)
    assert cells(console_rows(result), "Disposition") == ["incorrect"]
