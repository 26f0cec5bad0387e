"""Kernels by name. The tables in data/ list CUTLASS 3.5's library, which Dirk generates from rules.

One kernel of each family is verified, read and assembled. DIRK_WHOLE_CATALOGUE=1 takes all 2,523."""

import csv
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from environment import ROOT
from profiler import cells, console_rows
from tools import needs_ptxas

DATA = ROOT / "tests/data"
NAMES = (DATA / "catalogue_kernels.txt").read_text().split()
FAMILIES = list(csv.DictReader((DATA / "catalogue_families.tsv").read_text().splitlines(), delimiter="\t"))
EXAMPLES = {family["example"]: family for family in FAMILIES}
HOPPER = "cutlass3x_sm90_tensorop_"
# The families' examples have few of Hopper's schedules.
SCHEDULES = [x for x in NAMES if re.match(rf"{HOPPER}h64x128x16gemm_f16_f16_f16_f16_f16_.*_ntn_align[28]", x)]
TRIED = NAMES if os.environ.get("DIRK_WHOLE_CATALOGUE") else sorted({*EXAMPLES, *SCHEDULES})
PROBLEMS = (f"--problems={DATA}/catalogue_problems.tsv", "--set=small", "--format=blocks", "--profiling-enabled=false")


def ours(name):
    return re.sub("^cutlass(3x)?_", "dirk_", name)


def listed(dirk, *flags):
    return cells(console_rows(dirk("profile", "--mode=enumerate", *flags)), "Operation")


@pytest.fixture(scope="module")
def enumeration(dirk):
    return dirk("profile", "--kernels=*", "--mode=enumerate", "--device=sim")


@pytest.fixture(scope="module")
def described(enumeration):
    return {row["Operation"]: row for row in console_rows(enumeration)}


@pytest.fixture(scope="module")
def ptx(dirk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue") / "ptx"
    for start in range(0, len(TRIED), 500):
        dirk("compile", f"--kernels={','.join(TRIED[start : start + 500])}", "--emit=ptx", "-o", folder, timeout=600)
    return {name: re.sub(r"\n\s*\.loc .*", "", (folder / f"{ours(name)}.ptx").read_text()) for name in TRIED}


def test_the_rules_give_exactly_the_library(enumeration):
    rows = console_rows(enumeration)
    assert sorted(cells(rows, "Operation")) == sorted(map(ours, NAMES))
    assert set(cells(rows, "Disposition")) == {"not_run"}


def test_few_kernels_differ_from_their_names(enumeration):
    assert 0 < enumeration.stdout.count("Note: ran ") <= len(NAMES) * 0.05


def test_names_have_their_families_types(described):
    roles = {
        "fprop": "Activation Filter Output",
        "dgrad": "Output Filter Activation",
        "wgrad": "Output Activation Filter",
    }
    for name, family in EXAMPLES.items():
        row = described[ours(name)]
        columns = roles[row["conv_kind"]].split() if "conv_kind" in row else "ABC"
        types = [row.get(column, row.get("D", row.get("A"))).split(":")[0] for column in columns]
        assert [*types, row["accum"]] == [family[x] for x in ("A", "B", "C", "accumulator")], name
        assert row["OperationKind"] == family["operation"].replace("sparse_", "sp"), name
        needs_more_room = "cf32_128x128_8x5" in name  # five stages are 80 KiB, and sm_75 has 64
        assert f"sm{row['min_cc']}" == ("sm80" if needs_more_room else family["arch"]), name


def test_the_kernels_verify(dirk, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(TRIED))
    rows = console_rows(dirk("profile", f"--kernels-file={tmp_path}/names.txt", *PROBLEMS, timeout=3000))
    assert sorted(cells(rows, "Operation", "Disposition")) == sorted(f"{ours(name)} passed" for name in TRIED)


@needs_ptxas
def test_the_kernels_assemble(ptx):
    def assemble(text):
        target = re.search(r"\.target sm_(\w+)", text)[1]
        level = "-O3" if "wgmma" in text else "-O1"  # which takes half as long
        command = ["ptxas", level, f"-arch=sm_{max(target, '75')}", "-o", os.devnull, "/dev/stdin"]
        result = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
        return result.returncode, result.stderr  # which would warn of a serialised wgmma

    names = {text: name for name, text in ptx.items()}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        assert {
            name: result for name, result in zip(names.values(), pool.map(assemble, names)) if result != (0, "")
        } == {}


def expected_instruction(name, family):
    """A pattern for every MMA of the kernel, from the name's shape and the table's types."""
    total = family["accumulator"].removeprefix("c")
    a, b = [family[x].replace("fe", "e").removeprefix("c") for x in "AB"]
    narrowed = {"tf32": "tf32", "3xtf32": "tf32", "fast_f16": "f16", "fast_bf16": "bf16"}.get(family["math"])
    if narrowed or family["math"] == "mixed_input":
        a = b = narrowed or max(a, b, key=len)
    sparse = r"\.sp::ordered_metadata" * ("spgemm" in name)
    if shape := re.search(r"_[hsi](64)x(\d+)x(\d+)", name):
        return r"wgmma\.mma_async\.sync\.aligned\.m{}n{}k{}".format(*shape.groups()) + rf"\.{total}\.{a}\.{b}"
    shape = "m{}n8k{}".format(*re.search(r"_(?:gz|[hsdicz])(16|8)8(\d+)[a-z]", name).groups())
    bits = {"xor_popc": r"\.xor\.popc", "and_popc": r"\.and\.popc"}.get(family["math"], "")
    saturates = r"\.satfinite" * ("saturating" in family["notes"])
    return rf"mma{sparse}\.sync\.aligned\.{shape}\.row\.col{saturates}\.{total}\.{a}\.{b}\.{total}{bits}"


def test_the_ptx_has_the_names_instruction_and_target(ptx, described):
    for name, family in EXAMPLES.items():
        found = set(re.findall(r"\s((?:wgmma\.mma_async|mma)\.\S+)", ptx[name]))
        if family["math"] == "simt":
            total = family["accumulator"].removeprefix("c")
            assert not found and ("dp4a" if total == "s32" else f"fma.rn.{total}") in ptx[name], name
        else:
            assert found and all(re.fullmatch(expected_instruction(name, family), x) for x in found), (name, found)
        assert re.search(r"\.target sm_(\d+)", ptx[name])[1] == described[ours(name)]["min_cc"], name


def products_per_step(name):
    """How many real products of the tile one step takes."""
    core = re.search(r"_(gz|[hsdicz])\d+(\w*?)(gemm|fprop|[dw]grad|sy|he|trmm)", name)
    is_split = core[1] in "sc" and "1688" in core[0] and not core[2] and not re.search("_(b?f16|tf32)_", name)
    return {"gz": 3, "z": 4, "c": 4}.get(core[1], 4 if "planar" in name else 1) * (3 if is_split else 1)


# A group's first tile has its own. A triangle has one beside the diagonal and one on it. Rank-2k has two products,
# which in real f32 are two launches.
MAIN_LOOPS = {"grouped": 2, "trmm": 2, "symm": 4, "hemm": 4, r"_g?[cdz]\d+\w*r2k": 2}


def test_the_ptx_has_the_names_tile(ptx):
    """The main loop's MMAs, over all the warps that share a tile, make exactly one step of it."""
    for name in [x for x in TRIED if "_tensorop_" in x]:
        m, n, k = map(int, re.search(r"_(\d+)x(\d+)[x_](\d+)[x_]", name).groups())
        shapes = re.findall(r"\b(?:wgmma\.mma_async|mma)\.\S*?m(\d+)n(\d+)k(\d+)", ptx[name])
        warps = int(re.search(r"\.reqntid (\d+)", ptx[name])[1]) // 32
        sharers = warps if HOPPER not in name else 1 if "pingpong" in name else warps // 4 - 1
        quad_pairs = 4 if re.search(r"_[hs]884", name) else 1
        volume = sum(int(a) * int(b) * int(c) for a, b, c in shapes) * sharers * quad_pairs
        loops = next((count for pattern, count in MAIN_LOOPS.items() if re.search(pattern, name)), 1)
        assert volume == m * n * k * products_per_step(name) * loops, name


def test_the_ptx_has_the_names_cluster_and_schedule(ptx):
    for name in [x for x in TRIED if x.startswith(HOPPER)]:
        text, cluster = ptx[name], re.search(r"x\d+_(\d)x(\d)x1_0_", name).groups()
        assert (re.findall(r"// cluster (\d), (\d)", text) or [("1", "1")])[0] == cluster, name
        assert ("multicast::cluster" in text) == (cluster != ("1", "1")), name
        assert ("cp.async.ca" in text) == ("cpasync" in name) != ("mbarrier::complete_tx" in text), name
        assert ("sum_partials" in text) == ("stream_k" in name), name
        if "_epi_" in name:
            assert ("global.shared::cta" in text) == ("epi_tma" in name), name
        if "warpspecialized" in name:
            threads = 384 if "pingpong" in name or "cooperative" in name else 256
            assert re.search(rf"\.reqntid {threads}\b", text), name


def test_the_ptx_has_the_names_stages_and_alignment(ptx):
    for name in [x for x in TRIED if re.search(r"_tensorop_(f16_)?[hs]16816gemm_(f16_)?\d|_simt_[sd]gemm.*x[35]_", x)]:
        stages = int(re.search(r"_\d+x(\d+)_[nt]", name)[1])
        assert set(re.findall(r"cp.async.wait_group (\d+)", ptx[name])) == {str(stages - 2), "0"}, name
        sizes = set(re.findall(r"cp\.async\.c\S+ \[.*?\], \[.*?\], (\d+)", ptx[name]))
        assert sizes == {"16" if "align8" in name else "8" if "dgemm" in name else "4"}, name


@pytest.mark.parametrize(
    "name",
    [
        "dirk_tensorop_s16816gemm_f16_48x80_32x10_tn_align4",
        "cutlass_tensorop_s1688gemm_f16_64x64_32x4_nt_align1",
        "cutlass_tensorop_d1688gemm_64x64_16x3_nn_align1",
        "cutlass_simt_sgemm_32x128_8x2_nn_align1",
        "cutlass_tensorop_s16816fprop_analytic_f16_64x64_32x5_nhwc_align2",
        f"{HOPPER}s64x64x16gemm_f16_f16_f32_f16_f16_128x128x64_2x2x1_3_tnt_align8_warpspecialized_cooperative_epi_tma",
        f"{HOPPER}s64x64x16gemm_bf16_bf16_f32_f32_f32_64x64x64_1x1x1_2_ttn_align2_cpasync_warpspecialized_pingpong",
        f"{HOPPER}s64x48x16gemm_f16_f16_f32_f16_f16_128x96x32_2x1x3_4_tnn_align8_warpspecialized_cooperative",
    ],
)
def test_a_name_outside_the_list(dirk, name):
    (row,) = console_rows(dirk("profile", f"--kernels={name}", *PROBLEMS))
    assert (row["Operation"], row["Disposition"]) == (ours(name), "passed")
    assert f"_{row['cta_m']}x{row['cta_n']}" in name
    assert re.search(rf"[x_]{row['stages']}_[nt]", name)


@pytest.mark.parametrize("steps", ["stride1x1_dilation2x2", "stride2x2_dilation1x1"])
def test_a_depthwise_name_may_fix_its_stride_and_dilation(dirk, steps):
    name = f"cutlass_simt_hfprop_fixed_stride_dilation_64x32x25_1x8x8x32_4_filter5x5_{steps}_nhwc_depthwise_align8"
    sweep = [f"--{step}_{axis}=1,2" for step in ("stride", "dilation") for axis in "hw"]
    (row,) = console_rows(dirk("profile", f"--kernels={name}", "--r=5", "--s=5", "--c=32", "--k=32", *sweep))
    assert "stride{stride_h}x{stride_w}_dilation{dilation_h}x{dilation_w}".format(**row) == steps
    assert row["Disposition"] == "passed"


@pytest.mark.parametrize(
    "flags",
    [
        "--m=40 --n=56 --k=8000 --A=bf16",
        "--m=3,70 --n=901 --k=333",
        "--m=72 --n=80 --k=256 --A=s4,b1,tf32,f32,cf64:h",
        "--m=72 --n=80 --k=256 --A=bf16 --B=s8 --D=f32:column",
        "--m=72 --n=80 --k=256 --A=fe4m3 --math=default,fast_accum",
        "--m=72 --n=80 --k=256 --A=s8:nk32,s8:row --B=s8:tk32 --D=s8:nk32 --arch=sm_80",
        "--m=72 --n=80 --k=64 --A=f16,s8,tf32 --arch=sm_52",
        "--m=72 --n=80 --k=64 --gemm_kind=planar_complex,grouped --arch=sm_75",
        "--operation=spgemm --m=72 --n=80 --k=256",
        "--operation=trmm --m=72 --n=80 --side_mode=right --diag_type=unit --math=fma,3xtf32",
        "--operation=rank_2k --n=72 --k=80 --A=cf64 --blas_mode=hermitian --fill_mode=upper",
        "--operation=conv2d --h=9 --w=7 --c=3 --k=24 --conv_kind=fprop,dgrad,wgrad",
        "--operation=conv2d --h=9 --w=7 --g=64 --conv_kind=fprop,wgrad --Activation=f64",
        "--operation=conv3d --d=3 --h=4 --w=5 --c=64 --Activation=bf16:ncdhw",
        "--operation=conv2d --n=64 --h=56 --w=56 --conv_kind=fprop,wgrad --mode=dry_run",
    ],
)
def test_the_name_of_the_librarys_choice_asks_for_it_again(dirk, tmp_path, flags):
    same = [
        "Operation",
        "cta_m",
        "cta_n",
        "cta_k",
        "cluster_m",
        "cluster_n",
        "stages",
        "inst_m",
        "inst_n",
        "inst_k",
        "split_k_slices",
    ]
    mode = [flag for flag in flags.split() if flag.startswith("--mode")]
    for row in console_rows(dirk("profile", *flags.split(), *["--mode=dry_run"] * (not mode))):
        (tmp_path / "row.csv").write_text("\n".join(",".join(line) for line in (row.keys(), row.values())))
        named = f"--kernels={row['Operation']}", f"--problems={tmp_path}/row.csv", "--format=blocks", *mode
        again = console_rows(dirk("profile", *named, "--profiling-enabled=false"))
        assert cells(again, *same) == cells([row], *same)
        assert cells(again, "Disposition") == ["not_run" if mode else "passed"]


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("simt_sgemm_256x128_16x2_nn_align1", 80),
        ("tensorop_s16816gemm_f16_256x128_64x4_tn_align8", 90),
        ("tensorop_s16816gemm_f16_256x64_64x4_tn_align8", 80),
        ("tensorop_s16816gemm_f16_256x64_64x4_tt_align8", 90),  # B's rows are padded
        ("tensorop_z884gemm_128x64_16x3_hc_align1", 90),
        ("tensorop_s16816gemm_u8_f16_128x32_64x9_tn_align16", 90),  # A is staged in f16
    ],
)
def test_a_name_is_compiled_for_an_architecture_with_room(dirk, name, capability):
    rows = console_rows(dirk("profile", f"--kernels=cutlass_{name}", "--m=16", "--n=16", "--k=16", "--device=sim"))
    assert cells(rows, "min_cc", "Disposition") == [f"{capability} passed"]


@pytest.mark.parametrize("schedule", ["pingpong", "cooperative_splitk2"])
def test_a_clusters_depth_is_the_only_way_that_it_shares_k(dirk, schedule):
    name = f"{HOPPER}s64x64x16gemm_f16_f16_f32_f16_f16_128x64x64_1x1x2_0_tnn_align8_warpspecialized_{schedule}"
    assert "a cluster that shares k needs" in dirk("profile", f"--kernels={name}", status=1).stderr


def test_a_tile_too_short_to_share_says_so(dirk):
    name = f"{HOPPER}s64x64x16gemm_f16_f16_f32_f16_f16_64x64x64_1x1x1_0_tnn_align8_warpspecialized_cooperative"
    assert "Note: ran warp-specialized" in dirk("profile", f"--kernels={name}", "--mode=dry", "--device=sim").stdout


def test_titles_and_other_columns_of_a_list_select_nothing(dirk, tmp_path):
    name = "cutlass_simt_sgemm_128x128_8x2_nn_align1"
    (tmp_path / "k.csv").write_text(f'A list of 2\nrank,name,m\n1,"{name}",8\n simt_dgemm*_tt ,, # f64\n')
    result = dirk("profile", f"--kernels-file={tmp_path}/k.csv", "--mode=dry", "--device=sim")
    found = sorted(cells(console_rows(result), "Operation"))
    assert found == sorted(ours(x) for x in NAMES if re.search(f"{name}|simt_dgemm.*_tt", x))
    assert "2 patterns are in no kernel's name; the first is 'A list of 2'" in result.stderr


@pytest.mark.sim_only
def test_blocks_that_take_several_tiles(dirk):
    """With four SMs, the resident kernels go round, and stream-K shares the last wave."""
    flags = ["--m=264", "--n=264", "--k=136", "--beta=1", "--raster_order=along_n"]
    kernels = [x for x in SCHEDULES if "nosmem" in x]
    rows = console_rows(dirk("profile", f"--kernels={','.join(kernels)}", *flags, env={"DIRK_SIM_SMS": "4"}))
    assert cells(rows, "Disposition") == ["passed"] * len(kernels)


def test_k_is_split_where_the_kernel_can(dirk):
    kernels = (
        "sgemm_128x128_8x2_nt,z884gemm_128x64_8x3_ch,s4_i8832gemm_s4*tn,h64x128x16*f16_f16_128*nnn_align8_w*ed_epi"
    )
    result = dirk("profile", f"--kernels={kernels}", "--m=32", "--n=8", "--k=352", "--beta=1", "--split_k_slices=3")
    assert sorted(cells(console_rows(result), "Disposition", "split_k_slices")) == ["passed 1"] + ["passed 3"] * 3
    assert result.stdout.count("Note: ran with split_k_slices=1") == 1


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("sgemm", "sgemm"),
        ("simt*gemm*_tn_,z884herk", "simt.*gemm.*_tn_|z884herk"),
        ("cutlass3x_*fprop", "^cutlass3x_.*fprop"),
        ("cutlass_*d1684*_nn", "^cutlass_.*d1684.*_nn"),
        ("dirk_sm90_tensorop_z", "_sm90_tensorop_z"),
        ("i8816gemm*align1", "i8816gemm.*align1"),
        (SCHEDULES[-1], f"^{SCHEDULES[-1]}$"),
        (min(SCHEDULES, key=len), f"^{min(SCHEDULES, key=len)}$"),
        ("cutlass_tensorop_h16816dgrad3d_optimized_256x128_32x3", "_h16816dgrad3d_optimized"),
    ],
)
def test_patterns(dirk, patterns, expected):
    found = listed(dirk, f"--kernels={patterns}", "--device=sim")
    assert found and sorted(found) == sorted(ours(x) for x in NAMES if re.search(expected, x))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--op_class=simt --operation=gemm --accum=f64 --A=*:row --ignore-kernels=_tt_", "_dgemm.*_tn_"),
        ("--kernels=trmm --fill_mode=upper --side_mode=right --diag_type=unit --A=f64", "_d.*trmm.*_rs_u_un"),
        ("--cta_m=64 --cta_k=8 --blas_mode=hermitian --operation=symm", "_gz.*hemm"),
        ("--inst_k=256 --stages=3", "i168256"),
        ("--kernels=* --A=*:nk64", "_n64t64_"),
        ("--kernels=* --Activation=*:nc32hw32", "_nc32hw32"),
        ("--cluster_m=2 --conv_kind=dgrad --Activation=f32:ndhwc", "_s64x64x16dgrad.*ndhwc.*_2x1x1"),
        ("--kernels=* --gemm_kind=grouped --C=f16", "h16816gemm_grouped"),
        ("--kernels=simt*gemm --compute-capability=60", "simt_[sdch]gemm.*8x2"),
        ("--kernels=e4m3 --min_cc=89 --max_cc=89 --operation=spgemm", "spgemm.*e4m3"),
        ("--kernels=h64x128x16*_nnn --m=12", "h64x128x16.*_nnn_align[24]"),
        ("--kernels=h64x128x16*_ttn*pingpong --beta=1", "h64x128x16gemm_f16_f16_f16_f16.*_ttn.*pingpong"),
    ],
)
def test_filters(dirk, flags, expected):
    found = listed(dirk, *flags.split(), "--device=sim")
    assert found and sorted(found) == sorted(ours(x) for x in NAMES if re.search(expected, x))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--kernels=zzz", "--kernels=zzz is in no kernel's name"),
        ("--kernels=sgemm --ignore-kernels=simt", "--ignore-kernels=simt removed the last"),
        ("--kernels=sgemm --operation=trmm", "--operation=trmm removed the last"),
        ("--kernels=sgemm --A=f32 --cta_m=64", "--cta_m=64 removed the last, dirk_simt_sgemm"),
        ("--kernels=sgemm --conv_kind=fprop", "--conv_kind removed the last"),
        ("--kernels=h884gemm --m=9 --k=9", "A has lines of 9 elements, not a multiple of 8"),
        ("--kernels=h884gemm --m=8,9 --k=9 --A=f16:column --error-on-no-match", "no kernel matches problem 2 of gemm"),
        ("--kernels=h16816gemm --device=sim:t4", "the compute capability, 75, removed the last"),
        ("--kernels=dirk_simt_sgemm_64x64_8x2_nx_align1", "a layout (n, t, c or h) should follow"),
        ("--kernels=dirk_tensorop_s8_i16832gemm_s8_64x64_64x3_n64t64_align16", "8-bit types are interleaved by 32"),
        ("--kernels=dirk_tensorop_s4_i8832fprop_optimized_s4_64x64_128x2_nc32hw32_align32", "4-bit ones by 64"),
        ("--kernels=dirk_tensorop_s16816andgemm_f16_64x64_32x3_nn_align8", "only b1 has the variants"),
        ("--kernels=dirk_sm130_simt_sgemm_f32_f32_f32_f32_f32_64x64x8_1x1x1_2_nnn_align1", "from sm50 to sm120"),
        (
            f"--kernels={HOPPER}s64x64x16gemm_f16_s8_f32_f16_f16_64x64x64_1x1x1_0_tnn_align16",
            "end the name with _swapped",
        ),
        ("--kernels=dirk_simt_gzgemm_32x32_8x2_nn_align1", "(gz) need tensorop"),
        (f"--kernels={HOPPER}s64x64x16gemm_f16_f16_f32_f16_f16_64x64x64_1x1x1_15_nnn_align8", "shared memory holds 13"),
        (f"--kernels={HOPPER}s64x64x32gemm_f16_f16_f32_f16_f16_64x64x64_1x1x1_0_nnn_align8", "wgmma's k is 16"),
    ],
)
def test_no_kernel_is_an_error_that_says_why(dirk, flags, message):
    assert message in dirk("profile", "--mode=dry_run", "--device=sim", *flags.split(), status=1).stderr


@pytest.mark.parametrize(
    ("verb", "ending", "message"),
    [
        ("fprop", "0_align4", "a convolution is loaded by TMA"),
        ("dgrad", "7_align8_warpspecialized_cooperative_epi_nosmem", "shared memory holds 6"),  # scattering has buffers
    ],
)
def test_a_named_convolution_that_cannot_be_compiled_is_refused(dirk, verb, ending, message):
    name = f"{HOPPER}s64x128x16{verb}_f16nhwc_f16nhwc_f32_f32_f32_128x128x64_1x1x1_{ending}"
    sizes = ["--n=1", "--h=8", "--w=8", "--c=64", "--k=128", "--r=3", "--s=3", "--stride_h=2"]
    assert message in dirk("profile", "--mode=dry_run", "--device=sim", f"--kernels={name}", *sizes, status=1).stderr


def test_compiling_by_name(dirk, tmp_path):
    name = "cutlass_simt_sgemm_32x32_8x2_nn_align1"
    assert ".target sm_50" in dirk("compile", f"--kernels={name}").stdout
    assert "8 kernels match; name a folder" in dirk("compile", "--kernels=sgemm", status=1).stderr
    assert "no kernel matches" in dirk("compile", "--kernels=zzz", "-o", tmp_path / "none", status=1).stderr
    assert "must be ptx or cubin" in dirk("compile", f"--kernels={name}", "--emit=c", status=2).stderr
    assert not list(tmp_path.iterdir())


@needs_ptxas
def test_assembling_by_name(dirk, tmp_path):
    dirk("compile", "--kernels=dirk_simt_sgemm_32x32_8x2_nn_align1", "--emit=cubin", "-o", tmp_path / "k.cubin")
    assert (tmp_path / "k.cubin").read_bytes()[:4] == b"\x7fELF"
