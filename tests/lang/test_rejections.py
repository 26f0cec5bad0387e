"""Mistakes are reported at the user's line, with their kind, in words that the user can act on."""

import re

import numpy as np
import pytest
from environment import ROOT

SET_UP = """\
a, b = runtime.zeros((64, 64), Float16), runtime.zeros((64, 48))
universal = cute.make_copy_atom(nvgpu.CopyUniversalOp(), Float16, num_bits_per_copy=128)
asynchronous = cute.make_copy_atom(cpasync.CopyG2SOp(), Float16, num_bits_per_copy=128)
tiled = cute.make_tiled_copy_tv(universal, cute.make_layout((8, 4), (4, 1)), cute.make_layout((1, 8)))
mma = cute.make_tiled_mma(warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
K, MN, load = nvgpu.OperandMajorMode.K, nvgpu.OperandMajorMode.MN, cpasync.CopyBulkTensorTileG2SOp()
wgmma = utils.sm90.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, (1, 1, 1), (64, 64))
rows, swizzle, tma = cute.make_layout((64, 64), (64, 1)), cute.make_swizzle(3, 4, 3), cpasync.make_tiled_tma_atom
def registers(shape, dtype=Float16): return cute.make_rmem_tensor(shape, dtype)
def view(of, shape, stride, offset=0): return cute.make_tensor(of.iterator + offset, cute.make_layout(shape, stride))
"""

# The line, the kind, and words of the message.
IN_KERNELS = [
    ("range(thread() / 2)", "type", "must be an integer, not Float32"),
    ("float(thread())", "type", "convert it with Float32(...)"),
    ("int(b[0])", "type", "convert it with Int32(...)"),
    ("import math; math.exp(b[0])", "type", "cute.math has the functions"),
    ("import math; math.ceil(thread() / 8)", "type", "cute.ceil_div(a, b)"),
    ("2 ** thread()", "type", "use cute.math.pow, or <<"),
    ("cute.printf('{:.2f}', b[0])", "signature", "a field is {} or C's"),
    ("cute.copy(universal, a[0, None], registers(32))", "layout", "cannot copy shape (64,) to shape 32"),
    ("cute.copy(universal, a[0, None], registers(64), pred=registers(3, Boolean))", "layout", "predicate has shape 3"),
    ("cute.autovec_copy(a[0, None], registers(32))", "layout", "cannot copy shape (64,) to shape 32"),
    ("cute.copy(universal, b[0, None], registers(48))", "type", "does not convert Float32 to Float16"),
    ("cute.copy(universal, b[0, None], registers(48, Float32))", "type", "this atom copies Float16"),
    ("registers(8).store(a[0, None].load())", "layout", "does not fit a tensor of shape 8"),
    ("a[0, None].load() + b[0, None].load()", "layout", "does not broadcast"),
    ("cute.make_tiled_copy_tv(universal, cute.make_layout(32), cute.make_layout(4))", "layout", "does not divide"),
    (
        "c = registers((4, 1, 2), Float32); cute.gemm(mma, c, registers((8, 1)), registers((4, 1)), c)",
        "layout",
        "c (4, 1, 2)",
    ),
    (
        "c = registers(4, Float32); cute.gemm(mma, c, registers((8, 1, 2)), registers((4, 1, 3)), c)",
        "layout",
        "b (4, 1, 3)",
    ),
    ("c = registers(4, Float32); cute.gemm(mma, c, registers(4), registers(8), c)", "layout", "MMA does not fit"),
    ("c = registers(4); cute.gemm(mma, c, registers(8), registers(4), c)", "type", "must be Float32, not Float16"),
    ("warp.MmaF16BF16Op(Float16, Float32, (16, 16, 16))", "layout", "16 x 8 x K"),
    (
        "warpgroup.MmaF16BF16Op(Float16, Float32, (64, 12, 16), warpgroup.OperandSource.SMEM, K, K)",
        "layout",
        "multiple of 8",
    ),
    ("utils.sm90.make_trivial_tiled_mma(Int8, Int8, MN, K, Int32, (1, 1, 1), (64, 64))", "layout", "K-major"),
    ("wgmma.make_fragment_A(wgmma.get_slice(0).partition_A(shared(Float16, rows)))", "layout", "wgmma cannot read"),
    ("wgmma.make_fragment_A(wgmma.get_slice(0).partition_A(a))", "address-space", "must be in smem"),
    ("cute.copy(universal, view(a, 8, 1, 4), registers(8))", "alignment", "aligned to 16 bytes, but only 8"),
    ("cute.copy(universal, registers(8), view(a, 8, 1, thread()))", "alignment", "but only 2 is known"),
    ("cute.copy(universal, a[None, 0], registers(64))", "layout", "must be 8 contiguous elements"),
    ("cute.copy(asynchronous, a[0, None], view(shared(Float16, 99), 64, 1, 2))", "alignment", "cp.async's destination"),
    ("cute.copy(asynchronous, a[0, None], registers(64))", "address-space", "must be in smem, not rmem"),
    ("shared(Int8, 16); shared(Float16, rows, 64, swizzle)", "alignment", "aligned to 128 bytes"),
    ("shared(Int8, 1); arch.mbarrier_init(shared(Int32, 2, 4).iterator, 1)", "alignment", "aligned to 8 bytes"),
    ("cute.assume(12, divby=8)", "alignment", "not a multiple of 8"),
    ("shared(Float32, 50000); shared(Float32, 10000)", "limit", "240000 bytes, and a block on sm_90a has 232448"),
    ("shared(Float32, thread())", "type", "compile time"),
    ("registers(thread() + 1)", "layout", "known at compile time"),
    ("arch.setmaxregister_increase(100)", "limit", "multiple of 8"),
    ("arch.barrier(barrier_id=16)", "limit", "0 to 15"),
    ("arch.barrier(1, 48)", "limit", "multiple of 32"),
    ("tma(load, a, rows, (64, 64))", "unsupported", "on the host"),
    ("registers(4)[4] = 0", "bounds", "4"),
    ("a[0, None].load()[64]", "bounds", "64"),
    ("a[0, 0, 0]", "layout", "(0,0,0)"),
    ("a[0.5]", "type", "float"),
    ("a[0:4]", "type", "None"),
    ("a[0, None] = 0", "type", "fill()"),
    ("a[0, None] = b[0, None]", "type", "load()"),
    ("a + a", "type", "Tensor"),
    ("cute.exp(a)", "type", "Tensor"),
    ("cute.copy(a, a)", "signature", "dst"),
    ("cute.copy(a, a, tiled)", "type", "must be a copy atom or a tiled copy"),
    ("cute.copy(tiled, a[0, None].load(), a)", "type", "src must be a tensor, not TensorSSA"),
    ("cute.copy(universal, a[0, None], registers(64), predicate=None)", "signature", "predicate"),
    ("cute.gemm(tiled, a, a, a, a)", "type", "must be an MMA atom"),
    ("tiled.get_slice(arch.thread_idx())", "type", "must be one integer, not tuple"),
    ("tiled.partition_S(a)", "type", "get_slice"),
    ("mma.partition_A(a)", "type", "get_slice"),
    ("cute.make_copy_atom(nvgpu.CopyUniversalOp, Float16)", "type", "CopyUniversalOp()"),
    ("cute.make_copy_atom(nvgpu.CopyUniversalOp(), float)", "type", "numeric type"),
    ("cute.make_tiled_mma(universal)", "type", "MmaF16BF16Op"),
    ("cute.make_tensor(a, rows)", "type", "must be a pointer"),
    ("cute.make_rmem_tensor(Float32, 4)", "type", "type"),
    ("cute.make_rmem_tensor(4, 'f32')", "type", "numeric type"),
    ("shared(rows, Float16)", "type", ""),
    ("cute.make_layout((4, 4), (1,))", "layout", "(4,4)"),
    ("cute.size(a, mode=[2])", "layout", "no mode 2"),
    ("cute.select(rows, [0, 2])", "layout", "no mode 2"),
    ("cute.local_tile(a, (8, 8, 8), (0, 0, 0))", "layout", "the tiler has rank 3"),
    ("cute.tile_to_shape(rows, (96, 64))", "layout", "do not fill"),
    ("a[0, None].load().reduce('add', 0, 0)", "type", "ReductionOp"),
    ("a[0, None].load().to(float)", "type", "numeric type"),
    ("arch.atomic_add(a, 1)", "type", ".iterator"),
    ("arch.atomic_min(b.iterator, 1)", "type", "no atomic min for Float32"),
    ("arch.mbarrier_wait(a.iterator, 0)", "address-space", "shared memory"),
    ("arch.inline_ptx('ld.b32 {$w0}, [{$r1}];', [Int32], [a.iterator])", "signature", "only {$w0}, {$r0}"),
    ("a.iterator + 0.5", "type", "whole number of elements"),
    ("cute.make_ordered_layout((2, 3), (0, 1, 2))", "layout", "not nested like"),
    ("cute.elem_less((1, 2, 3), a.shape)", "layout", "more entries"),
    ("cute.local_partition(a, rows, arch.thread_idx())", "type", "one integer"),
    ("cute.full(4, Float32, 0)", "type", "numeric type"),
    ("cute.printf('{} {}', 1)", "signature", "more fields"),
]
ON_AMPERE = [
    ("warpgroup.fence()", "unsupported", "needs sm_90a, and the target is sm_80"),
    ("arch.cluster_wait()", "unsupported", "needs sm_90 or later"),
    ("arch.setmaxregister_decrease(40)", "unsupported", "needs sm_90a"),
    ("import _core; _core.asm('fence.proxy.async;', needs='tma')", "unsupported", "needs sm_90 or later"),
    ("import _core; _core.target_has('tmaa')", "value", "unknown feature 'tmaa'; choose from"),
    ("b[0, 0] = Float32(b[1, 1].to(Float8E4M3FN))", "unsupported", "sm_89"),
    ("shared(Int8, 200000)", "limit", "a block on sm_80 has 166912"),
]
ON_THE_HOST = [
    ("tma(load, view(a, (8, 64), (68, 1)), rows, (64, 64))", "limit", "multiple of 16 bytes"),
    ("tma(load, view(a, (8, 64), (2**40, 1)), rows, (64, 64))", "limit", "under 2^40"),
    ("tma(load, view(a, (2**33, 64), (64, 1)), rows, (64, 64))", "limit", "1 to 2^32"),
    ("tma(load, view(a, (8, 64), (64, 1), 4), rows, (64, 64))", "alignment", "16 bytes"),
    ("tma(load, view(a, (8,) * 6, None), cute.make_layout((8,) * 6), (8,) * 6)", "limit", "1 to 5 dimensions"),
    ("tma(load, a, cute.make_layout((8, 4), (4, 1)), (8, 4))", "limit", "rows must be a multiple of 16 bytes"),
    ("tma(load, b, cute.composition(cute.make_swizzle(2, 4, 3), rows), (64, 64))", "limit", "wider than its 64-byte"),
    ("tma(load, a, cute.make_layout((64, 64)), (64, 64))", "layout", "stride 1"),
    ("tma(load, a, rows, (32, 64))", "layout", "does not have the tile's shape"),
    ("tma(load, a, rows, (64, 64), 3)", "layout", "among 3 blocks"),
    ("tma(universal, a, rows, (64, 64))", "type", "must be a TMA operation"),
    ("cute.kernel(lambda: 0)().launch(block=(64, 32))", "limit", "larger than 1024"),
    ("cute.kernel(lambda: 0)().launch(smem=300000)", "limit", "smem"),
    ("thread()", "unsupported", "only be used in a kernel"),
    ("cute.make_ptr(Float32, 0, 'gmem')", "type", "cute.AddressSpace"),
]
IN_SCRIPTS = [
    ("cute.make_layuot", "name", "Dirk's module 'dirk.cute' has no 'make_layuot'; did you mean 'make_layout'?"),
    ("cute.print_tensr", "name", "did you mean 'print_tensor'?"),
    ("cute.testin", "name", "did you mean 'testing'?"),
    ("cute.sync_threads", "name", "did you mean 'arch.sync_threads'?"),
    ("dirk.make_tiled_tma_atom", "name", "did you mean 'cute.nvgpu.cpasync.make_tiled_tma_atom'?"),
    ("utils.TensormapManager", "name", "did you mean 'TensorMapManager'?"),
    ("import cutlass.cute.runtim as r; r.zeros", "name", "did you mean 'runtime'?"),
    ("from cutlass.cute.nvgpu import warp_group; warp_group.fence", "name", "did you mean 'warpgroup'?"),
    ("import torch; torch.ones", "name", "run the script with 'python -m dirk'"),
    ("from numpy.random import rand; rand()", "name", "run the script with 'python -m dirk'"),
    ("import cutlass.torch as t; t.dtype", "name", "run the script with 'python -m dirk'"),
    ("nvgpu.tcgen99", "name", "Dirk's module 'dirk.cute.nvgpu' has no 'tcgen99'"),
    ("a.elemnt_type", "name", "did you mean 'element_type'?"),
    ("tiled.get_slice(0).partition_s", "name", "did you mean 'partition_S'?"),
    ("cute.compile(cute.jit(lambda x: 0), a)(b)", "signature", "was compiled for"),
    ("cute.compile(lambda x: 0, a)", "type", "@cute.jit"),
    ("a.__class__ = int", "type", "__class__"),
    ("runtime.from_dlpack([1, 2])", "type", "cute.runtime"),
    ("runtime.from_list([[1], [2, 3]])", "value", "not all of length 1"),
    ("a.mark_compact_shape_dynamic(0, divisibility=5)", "layout", "not a multiple of 5"),
]
FRAMES = {
    "kernel": "@launch(block=128)\ndef kernel(a, b):\n    ",
    "host": "@on_host\ndef host(a, b):\n    ",
    "script": "",
}


def assert_reported(stderr, line, kind, words):
    first, quoted = stderr.splitlines()[:2]
    assert re.fullmatch(rf"(script|prelude).py:\d+:\d+: error: .*{re.escape(words)}.* \[{kind}\]", first), first
    # A fault inside one of the helpers above is reported there, with the line that called it.
    assert line in (stderr if quoted.lstrip().startswith(("def ", "return ")) else quoted)
    assert "<dirk>" not in stderr


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("frame", "target", "line", "kind", "words"),
    [("kernel", "sm_90a", *case) for case in IN_KERNELS]
    + [("kernel", "sm_80", *case) for case in ON_AMPERE]
    + [("host", "sm_90a", *case) for case in ON_THE_HOST]
    + [("script", "sm_90a", *case) for case in IN_SCRIPTS],
)
def test_rejected(run, frame, target, line, kind, words):
    stderr = run(SET_UP + FRAMES[frame] + line, status=1, flags=[f"--arch={target}"]).stderr
    assert_reported(stderr, line, kind, words)


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("group", "threads", "blocks", "producer", "consumer", "words"),
    [
        ("arch.make_warp_uniform(arch.warp_idx()) // 4", 384, 1, 40, 232, None),
        ("arch.make_warp_uniform(arch.warp_idx()) // 4", 384, 1, 40, 240, "40 + 240 + 240 registers"),
        ("thread() // 128", 384, 1, 24, 240, None),
        ("thread() // 128", 512, 1, 40, 160, "40 + 160 + 160 + 160"),
        ("2 - arch.make_warp_uniform(thread() >> 7)", 384, 1, 56, 232, "232 + 232 + 56"),
        ("thread() // 128", 256, 2, 40, 232, "256 threads start with 128 each"),
        ("thread() // 128", 256, 2, 40, 216, None),
    ],
)
def test_setmaxnreg_must_fit_the_register_file(run, group, threads, blocks, producer, consumer, words):
    source = f"""
        @launch(block={threads}, min_blocks_per_mp={blocks})
        def kernel():
            if {group} == 0:
                arch.setmaxregister_decrease({producer})
                return
            arch.setmaxregister_increase({consumer})
    """
    stderr = run(source, status=int(bool(words))).stderr
    if words:
        assert_reported(stderr, "setmaxregister_increase", "limit", words)


def test_a_grid_that_is_rounded_down_gets_a_warning(run):
    source = "@cute.jit\ndef host(n: Int32):\n    cute.kernel(lambda: None)().launch(grid={})\nhost(300)"
    for grid in ("n / 256", "(1, 300 / 256)"):
        assert "cute.ceil_div(a, b)" in run(source.format(grid), warnings=1).stderr
    run(source.format("512 / 256"))


def test_a_name_that_one_arm_assigns_needs_a_value_before(run):
    stderr = run("@launch(block=2)\ndef kernel():\n    if thread(): x = 1\n    cute.printf(x)", status=1).stderr
    assert "unassigned on another; give it a value before the branch" in stderr


PROMISES = [
    ("cute.assume(n, divby=4)", "alignment", "not a multiple of 4, as promised"),
    (
        "cute.make_ptr(Int8, sizes.iterator.toint() + n, cute.AddressSpace.gmem, assumed_align=4)",
        "alignment",
        "multiple of 4",
    ),
    (
        "cute.composition(cute.make_layout((n, 8), (1, 100)), cute.make_layout(16))",
        "layout",
        "not defined for these run-time",
    ),
]


@pytest.mark.parametrize("stage", ["on_host", pytest.param("launch()", marks=pytest.mark.sim_only)])
@pytest.mark.parametrize(("line", "kind", "words"), PROMISES)
def test_what_is_assumed_of_run_time_values_is_checked(run, stage, line, kind, words):
    source = f"@{stage}\ndef use(sizes):\n    n = sizes[0]\n    if n != 3:\n        {line}"
    for harmless in (8, 3):
        run(source, sizes=np.array([harmless]))
    stderr = run(source, sizes=np.array([6], "i4"), status=1).stderr
    assert_reported(stderr, line, "assert" if stage == "on_host" else kind, words)


def test_in_a_kernel_an_assumption_is_only_a_comment(dirk, tmp_path):
    source = """
from dirk import Int32, cute
kernel = cute.kernel(lambda n: cute.printf("%d", cute.assume(n, divby=4)))
cute.jit(lambda n: kernel(n).launch())(Int32(8))
"""
    promised, plain = [dirk("compile", "-", input=source.replace("4", divisor)).stdout for divisor in "41"]
    assert "// dirk.assume" in promised
    assert re.findall(r"\t[a-z].*", promised) == re.findall(r"\t[a-z].*", plain)


def test_every_deferred_name_exists_and_every_submodule_can_be_suggested(run):
    packages = [path.parent for path in (ROOT / "lib").rglob("__init__.py") if "__deferred__" in path.read_text()]
    packages = [folder for folder in packages if "kernels" not in folder.relative_to(ROOT).parts]  # not for users
    folders = {".".join(("dirk", *folder.relative_to(ROOT / "lib").parts)): folder for folder in packages}
    source = "".join(
        f"import {name}\nprint(*vars({name}), *{name}.__deferred__)\nfrom {name} import *\n" for name in folders
    )
    internal = {"arguments", "flat_vector", "helpers", "control", "kernels", "named_atoms", "python", "reuse"}
    internal |= {"swizzles", "geforce_helpers", "operands"}
    for line, folder in zip(run(source).stdout.splitlines(), folders.values()):
        eager = (folder / "__init__.py").read_text()
        children = {path.stem for path in folder.iterdir() if f"from .{path.stem} import" not in eager}
        assert {name for name in children if not name.startswith("_")} - set(line.split()) <= internal
