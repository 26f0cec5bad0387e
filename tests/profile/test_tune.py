"""dirk tune and its file. The simulator has no times, so there a test changes the tiling by hand."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from environment import ROOT
from libdirk import OK, Handle
from profiler import SMALL, cells, console_rows

PROBLEM = ("--m=72", "--n=136", "--k=64")
OTHER = "tile_m=128 tile_n=128 tile_k=64 cluster_m=1 cluster_n=2 splits=1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tuning.tsv"


@pytest.fixture
def tune(dirk, path):
    return lambda *flags, **keywords: dirk("tune", "-o", path, *flags, **keywords)


@pytest.fixture
def tuned(tune, path):
    """A file whose tiling is not the cost model's."""
    tune(*PROBLEM, "--device=sim")
    path.write_text(re.sub(r"tile_m=[^\t]*", OTHER, path.read_text()))
    return path.read_text()


def run_with(dirk, path, *flags):
    result = dirk("profile", *PROBLEM, "--device=sim", *flags, env={"DIRK_TUNING": str(path)})
    (row,) = console_rows(result)
    assert row["Disposition"] == "passed"
    return cells([row], "cta_m", "cta_n", "cluster_n") == ["128 128 2"], result.stderr


def test_the_library_uses_the_file_for_that_problem_only(dirk, path, tuned):
    assert tuned.startswith("dirk-tuning 1\n")
    assert run_with(dirk, path) == (True, "")
    assert run_with(dirk, "", f"--tuning={path}") == (True, "")
    assert run_with(dirk, "") == run_with(dirk, path, "--A=bf16") == run_with(dirk, path, "--beta=1") == (False, "")


def test_a_stored_file_of_version_1_opens(dirk):
    assert run_with(dirk, ROOT / "tests/data/tuning_version_1.tsv") == (True, "")


def test_a_row_may_share_k_in_a_cluster(dirk, tune, path):
    problem = ("--m=72", "--n=136", "--k=512", "--device=sim")
    tune(*problem)
    tiling = "tile_m=128 tile_n=160 tile_k=64 cluster_m=1 cluster_n=1 cluster_k=3 splits=1"
    path.write_text(re.sub(r"tile_m=[^\t]*", tiling, path.read_text()))
    rows = console_rows(dirk("profile", *problem, f"--tuning={path}"))
    assert cells(rows, "cta_n", "cluster_k", "Disposition") == ["160 3 passed"]


def test_the_portable_kernel_is_tuned_too(dirk, tune, path):
    tune(*PROBLEM, "--device=sim:t4")
    path.write_text(re.sub(r"tile_m=[^\t]*", "tile_m=128 tile_n=64 tile_k=32 warps_m=4 warps_n=2", path.read_text()))
    rows = console_rows(dirk("profile", *PROBLEM, "--device=sim:t4", f"--tuning={path}"))
    assert cells(rows, "cta_m", "cta_n", "Disposition") == ["128 64 passed"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: ("# mine\n\n" + re.sub(r"[^\t\n]+", r'"\g<0>"', text).replace("\n", "\t\t\n")).encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace(" ", "\xa0").replace("gpu\tm\tn", "GPU\tM\tN").encode(),
    ],
)
def test_a_file_as_people_save_it(dirk, path, tuned, save):
    path.write_bytes(save(tuned))
    assert run_with(dirk, path) == (True, "")


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda text: text.replace("tuning 1", "tuning 2"), "has version 2, and this Dirk reads 1"),
        (lambda text: "\x00\x01binary\n" + text, "this is not a file of dirk tune"),
        (lambda text: text[:-12], "tuning.tsv:3:1: warning: this row is damaged"),
        (lambda text: text.replace("tile_k=64", "tile_k=99999999999"), "this row is damaged"),
        (lambda text: text.replace("the simulator", "another GPU"), "has no row for the simulator"),
        (lambda text: "", "has no row for"),
        (
            lambda text: text.replace("tile_k=64", "tile_k=0"),
            "tuning.tsv:3:1: warning: this row is not used: the kernel",
        ),
        (
            lambda text: text.replace("f16:column", "f16:col"),
            "tuning.tsv:3:1: warning: this row is not used: no product",
        ),
        (lambda text: text.replace("\tm\tn\t", "\tn\tm\t"), "column 2 must be 'm'"),
        (lambda text: text.replace("\t", ";"), "with tabs between the columns"),
    ],
)
def test_a_bad_file_falls_back_to_the_model(dirk, path, tuned, damage, warning):
    path.write_text(damage(tuned))
    is_used, stderr = run_with(dirk, path)
    assert not is_used and warning in stderr and "error" not in stderr


def test_a_damaged_row_costs_only_itself(dirk, tune, path, tuned):
    path.write_text(tuned + "half a row\t7\n")
    tune(*SMALL, "--device=sim")
    assert path.read_text().startswith(tuned + "half a row\t7\n")
    is_used, stderr = run_with(dirk, path)
    assert is_used and stderr.count("warning") == 1


def test_every_row_that_is_not_used_is_named(dirk, path, tuned):
    row = tuned.splitlines(keepends=True)[-1]
    path.write_text(tuned.replace("cluster_n=2", "cluster_n=1") + "half a row\n" * 7 + row)
    is_used, stderr = run_with(dirk, path)
    assert is_used and sorted(map(int, re.findall(r"tuning.tsv:(\d+):1: warning", stderr))) == list(range(3, 11))
    assert "line 11 has the same problem" in stderr


def test_the_c_api(path, tuned):
    with Handle(device="sim") as handle:
        load, warnings = handle.library.dirk_load_tuning, ctypes.c_char_p()
        for name, expected in [(bytes(path), b""), (bytes(path) + b".absent", b"cannot read"), (None, b"")]:
            assert load(handle.pointer, name, ctypes.byref(warnings)) == OK
            assert expected in warnings.value and bool(expected) == bool(warnings.value)


def test_a_row_is_replaced_and_other_gpus_are_kept(tune, path, tuned):
    tune(*PROBLEM, "--device=sim:a100")
    tune(*PROBLEM, "--device=sim")
    gpus = [line.split(" / ")[0] for line in path.read_text().splitlines()[2:]]
    assert gpus == ["a simulated A100", "the simulator"] and OTHER not in path.read_text()


def test_tuners_at_once_lose_nothing(tune, path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: tune("--m=1:12", f"--n={n}", "--k=8", "--A=f32", "--candidates=2"), range(1, 5)))
    sizes = sorted(tuple(map(int, line.split("\t")[1:3])) for line in path.read_text().splitlines()[2:])
    assert sizes == [(m, n) for m in range(1, 13) for n in range(1, 5)]
    assert list(path.parent.iterdir()) == [path]


def test_problems_from_a_spreadsheet(tune, path, tmp_path):
    (tmp_path / "p.csv").write_bytes("\ufeffShapes;;\r\nM;N;K\r\n8;16,0;24\r\n".encode())
    tune(f"--problems={tmp_path}/p.csv", "--A=f32", "--candidates=2")
    assert "\t8\t16\t24\t1\tf32:row f32:column" in path.read_text()


def test_another_file_is_never_overwritten(tune, path):
    path.write_text("m,n,k\n8,8,8\n")
    assert "is left as it is" in tune(*SMALL, status=1).stderr
    assert path.read_text() == "m,n,k\n8,8,8\n"


def test_a_file_of_comments_gets_its_version(dirk, tune, path):
    path.write_text("# dirk-tuning results\n")
    tune(*PROBLEM, "--device=sim")
    assert path.read_text().startswith("dirk-tuning 1\n") and "\n# dirk-tuning results\n" in path.read_text()
    assert run_with(dirk, path) == (False, "")


def test_bad_usage(dirk, tune):
    assert "needs a file" in dirk("tune", *SMALL, env={"DIRK_TUNING": ""}, status=2).stderr
    assert "races them all" in tune("--cta_m=64", status=2).stderr
    assert "cannot be tuned" in tune("--gemm_kind=planar_complex", "--m=8", "--n=8", "--k=8", status=1).stderr


@pytest.mark.gpu
def test_a_race_ends_no_slower_than_the_model(dirk, tune, path):
    output = tune("--m=1000", "--n=1200", "--k=3000", "--candidates=6").stdout
    assert float(re.search(r"(\S+) times the speed", output)[1]) >= 1
    rows = console_rows(dirk("profile", "--m=1000", "--n=1200", "--k=3000", f"--tuning={path}"))
    assert f"tile_m={rows[0]['cta_m']} tile_n={rows[0]['cta_n']} " in output


@pytest.mark.parametrize(
    "flags",
    [
        "--operation=conv2d --n=2 --h=12 --w=12 --c=64 --k=64 --r=3 --s=3",
        "--operation=conv2d --conv_kind=dgrad --n=1 --h=12 --w=12 --c=64 --k=64 --r=3 --s=3 --stride_h=2 --stride_w=2",
        "--operation=rank_k --n=100 --k=40 --A=f64",
    ],
)
def test_every_operation_takes_its_tiling_from_its_row(dirk, tmp_path, flags):
    path, flags = tmp_path / "other.tsv", flags.split()

    def tile_of(**env):
        result = dirk("profile", *flags, "--format=table", env=env)
        assert "warning" not in result.stderr
        return re.search(r"_(\d+)x(\d+)x\d+_\dx", result.stdout).groups()

    dirk("tune", "-o", path, *flags)
    assert tile_of(DIRK_TUNING=path) != ("64", "64")
    own = "warps_m=2 warps_n=2 tile_k=16" if "--A=f64" in flags else "tile_k=64 cluster_m=1 cluster_n=1 splits=1"
    path.write_text(re.sub(r"tile_m=[^\t]*", f"tile_m=64 tile_n=64 {own}", path.read_text()))
    assert tile_of(DIRK_TUNING=path) == ("64", "64")


DEPTHWISE = "--operation=conv2d --h=8 --w=8 --c=16 --k=16 --g=16"


def tiles_of(dirk, path, *flags):
    result = dirk("profile", *flags, "--device=sim", f"--tuning={path}")
    assert "warning" not in result.stderr
    return cells(console_rows(result), "cta_m", "cta_k")


@pytest.mark.parametrize(
    ("layer", "tiling"),
    [
        (DEPTHWISE, "tile_m=8 tile_n=2 tile_k=2 splits=1 warps_m=2 warps_n=4"),
        ("--operation=conv2d --h=8 --w=8 --c=32 --k=32 --g=4", "tile_m=8 tile_n=1 tile_k=2 splits=4 warps_n=2"),
    ],
    ids=["direct", "bundled"],
)
def test_layers_with_few_channels_in_a_group_are_tuned(dirk, tune, path, layer, tiling):
    tune(*layer.split(), "--device=sim")
    assert tiles_of(dirk, path, *layer.split()) != ["8 2"]
    path.write_text(re.sub(r"tile_m=[^\t]*", tiling, path.read_text()))
    assert tiles_of(dirk, path, *layer.split()) == ["8 2"]


def test_a_weight_gradients_row_is_for_its_number_of_images_or_else_for_any(dirk, tune, path):
    layer = (*DEPTHWISE.split(), "--conv_kind=wgrad")
    tune(*layer, "--n=2", "--device=sim")
    row = re.sub(r"tile_m=[^\t]*", "tile_m=8 tile_n=2 tile_k=2 splits=1 warps_m=2 warps_n=4", path.read_text())
    path.write_text(row)
    assert [tile == "8 2" for tile in tiles_of(dirk, path, *layer, "--n=2,3")] == [True, False]
    path.write_text(row.replace(" images=2", ""))
    assert tiles_of(dirk, path, *layer, "--n=2,3") == ["8 2"] * 2
