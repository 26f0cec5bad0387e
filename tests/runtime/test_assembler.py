"""`dirk compile --emit=cubin`, and the messages of ptxas and of the driver's JIT at the user's lines."""

import os
import pty
from ctypes import addressof, byref, c_void_p

import numpy as np
import pytest
from tools import Driver, needs_ptxas

GEMM = """\
import dirk
from dirk import Float16, Float32, cute, utils
from dirk._mlir.dialects import llvm
from dirk.cute.nvgpu import warpgroup
from dirk.utils import hopper_helpers as sm90

def ptx(text, constraints="", *operands):
    llvm.inline_asm(None, operands, text, constraints, has_side_effects=True)  # in ptx

@cute.kernel
def kernel(d, steps):
    order, tile, smem = utils.LayoutEnum.ROW_MAJOR, (64, 256, 64), utils.SmemAllocator()
    major = order.mma_major_mode()
    mma = sm90.make_trivial_tiled_mma(Float16, Float16, major, major, Float32, (1, 1, 1), tile[:2])
    layouts = sm90.make_smem_layout_a(order, tile, Float16, 2), sm90.make_smem_layout_b(order, tile, Float16, 2)
    a, b = [smem.allocate_tensor(Float16, layout.outer, 1024, layout.inner) for layout in layouts]
    thread = mma.get_slice(cute.arch.thread_idx()[0] % 128)
    a, b = mma.make_fragment_A(thread.partition_A(a)), mma.make_fragment_B(thread.partition_B(b))
    sums = mma.make_fragment_C(mma.partition_shape_C(tile[:2]))
    sums.store(thread.partition_C(d).load())
    mma.set(warpgroup.Field.ACCUMULATE, True)
    for step in dirk.range(steps, unroll=1):  # in loop
        warpgroup.fence()
        cute.gemm(mma, sums, a[None, None, 0, step], b[None, None, 0, step], sums)  # in wgmma
        warpgroup.commit_group()
        warpgroup.wait_group(1)
        pass  # in change
    warpgroup.wait_group(0)
    thread.partition_C(d).store(sums.load())

@cute.jit
def main(d, blocks: dirk.Int32):
    kernel(d, blocks).launch(grid=blocks, block=128)

main(cute.runtime.empty((64, 256)), 0)  # With no blocks, the kernel is loaded and never runs.
"""

SPILLS = """\
from dirk import Float32, cute

@cute.kernel
def kernel(x):
    held = cute.make_rmem_tensor(200, Float32)
    held.store(x.load())
    cute.arch.sync_threads()
    x.store(held.load() * held[199])

@cute.jit
def main(x, blocks: cute.Int32):
    kernel(x).launch(grid=blocks, block=1024)  # in launch

main(cute.runtime.zeros(200), 0)
"""

ROUTES = [pytest.param("cubin", marks=needs_ptxas), pytest.param("jit", marks=pytest.mark.gpu)]


@pytest.fixture
def assemble(dirk, tmp_path):
    def run(route, source, status=0):
        (tmp_path / "my é.py").write_text(source)
        words = ("compile", "--emit=cubin", "-o", "out.cubin") if route == "cubin" else ("run",)
        return dirk(*words, "my é.py", cwd=tmp_path, status=status, env={"CUDA_CACHE_DISABLE": "1"}).stderr

    return run


def place(source, mark):
    return f"my é.py:{source[: source.index(f'# in {mark}')].count(chr(10)) + 1}:"


@pytest.mark.parametrize("route", ROUTES)
def test_a_good_kernel_gets_no_message(assemble, route):
    assert assemble(route, GEMM) == ""


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("old", "new", "mark", "words"),
    [
        ("pass", 'cute.printf("%d", step)', "change", "remove the printf"),
        ("pass", 'ptx("st.shared.f32 [$0], $1;", "r,f", step, sums[3])', "change", "an accumulator is read"),
        ("pass", "sums[3] = Float32(step)", "change", "an accumulator is written"),
        ("warpgroup.fence()", "pass", "wgmma", "call warpgroup.fence()"),
        ("warpgroup.wait_group(0)", "pass", "loop", "call wait_group before"),
    ],
)
def test_a_serialised_wgmma_is_a_warning(assemble, route, old, new, mark, words):
    first, *others = assemble(route, GEMM.replace(old, new)).splitlines()
    assert first.startswith(place(GEMM, mark)) and ": warning: " in first and words in first
    assert first.endswith("[performance]") and "(C75" in others[2]


@pytest.mark.parametrize("route", ROUTES)
def test_a_spill_is_a_warning(assemble, route):
    message = assemble(route, SPILLS)
    assert message.startswith(place(SPILLS, "launch")) and message.count("warning: this kernel spills") == 1
    assert assemble(route, SPILLS.replace("1024", "128")) == ""


@pytest.mark.parametrize("route", [*ROUTES, pytest.param("sim", marks=pytest.mark.sim_only)])
@pytest.mark.parametrize("text", ["frob.f32;", "bar.sync 0;\\nadd.f32 ,;", "bar.sync 0"])
def test_a_fault_in_inline_ptx_is_an_error(assemble, route, text, tmp_path):
    message = assemble(route, GEMM.replace("pass", f'"é" and ptx("{text}")'), status=1)
    assert message.startswith(place(GEMM, "ptx") + "10: error: ")
    assert f"{place(GEMM, 'change')}17: note: called from here" in message
    assert f"the PTX is: {text.split('0;')[-1].lstrip(chr(92) + 'n')}" in message
    assert not (tmp_path / "out.cubin").exists()


@needs_ptxas
def test_a_wgmma_without_the_registers_is_an_error(assemble):
    message = assemble("cubin", GEMM.replace("block=128", "block=512"), status=1)
    assert message.startswith(place(GEMM, "wgmma")) and "needs more registers" in message


@needs_ptxas
def test_cubins_go_to_files_folders_and_pipes(dirk, tmp_path):
    source = SPILLS.replace("1024", "128")
    cubin = dirk("compile", "-", "--emit=cubin", "--arch=sm_80", input=source.encode(), text=False).stdout
    assert cubin.startswith(b"\x7fELF") and b"dirk_kernel" in cubin
    dirk("compile", "-", "--emit=cubin", "--arch=sm_80", "-o", "$(x); y.cubin", input=source, cwd=tmp_path)
    assert (tmp_path / "$(x); y.cubin").read_bytes() == cubin
    twice = source + "main(cute.runtime.zeros((2, 100)), 0)\n"
    twice = twice.replace("make_rmem_tensor(200,", "make_rmem_tensor(x.shape,")
    assert "cannot share one stream" in dirk("compile", "-", "--emit=cubin", input=twice, status=1).stderr
    dirk("compile", "-", "--emit=cubin", "-o", tmp_path, input=twice)
    assert {path.name for path in tmp_path.glob("main*")} == {"main.1.cubin", "main.2.cubin"}


@needs_ptxas
@pytest.mark.gpu
def test_the_driver_runs_a_cubin(dirk):
    cubin = dirk("compile", "-", "--emit=cubin", "--device=gpu", input=SPILLS.replace("1024", "1").encode(), text=False)
    driver, module, kernel, x = Driver(), c_void_p(), c_void_p(), np.arange(200, dtype=np.float32)
    address = driver.place(x)
    assert driver.cuda.cuModuleLoadData(byref(module), cubin.stdout) == 0
    assert driver.cuda.cuModuleGetFunction(byref(kernel), module, b"dirk_kernel") == 0
    assert driver.cuda.cuLaunchKernel(kernel, *[1] * 6, 0, driver.stream, (c_void_p * 1)(addressof(address)), None) == 0
    assert np.array_equal(driver.fetch(address, x), x * 199)


LATE_INSTRUCTIONS = {
    "ld.shared.v2.b32 {r, s}, [r];": "8.0",
    "cvt.rz.satfinite.bf16x2.f32 r, f, f;": "8.1",
    "fma.rn.oob.f16x2 r, r, r, r;": "8.1",
    "red.global.add.v2.f32 [a], {f, f};": "8.1",
    "lop3.or.b32 r|p, r, s, s, 3, p;": "8.2",
    "ld.mmio.relaxed.sys.global.b32 r, [a];": "8.2",
    "fence.proxy.tensormap::generic.release.gpu;": "8.3",
    "mov.b128 q, {a, a};": "8.3",
    "st.relaxed.sys.global.b128 [a], q;": "8.4",
    "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32 {f, f, f, f}, {r, r, r, r}, {r, r}, {f, f, f, f};": "8.4",
    "mov.b32 r, 0;fence.acquire.gpu;": "8.6",
    "mbarrier.arrive.relaxed.cta.shared.b64 a, [r];": "8.6",
    "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [r], [a], 16, [s];": "8.6",
    "mma.sync.aligned.m16n8k16.row.col.f16.e4m3.e4m3.f16 {r, s}, {r, r}, {r}, {r, s};": "8.7",
}


@needs_ptxas
@pytest.mark.parametrize("instruction", LATE_INSTRUCTIONS)
def test_inline_ptx_gets_the_version_that_it_needs(dirk, instruction):
    registers = ".reg .b32 r, s; .reg .f32 f; .reg .b64 a; .reg .pred p;" + " .reg .b128 q;" * (" q" in instruction)
    source = GEMM.partition("@cute.kernel")[0] + (
        f"@cute.kernel\ndef kernel():\n    ptx('{{ {registers} {instruction} }}')\n"
        "@cute.jit\ndef main():\n    kernel().launch()\nmain()\n"
    )
    version = LATE_INSTRUCTIONS[instruction]
    assert f".version {version}" in dirk("compile", "-", "--arch=sm_90a", input=source).stdout
    dirk("compile", "-", "--arch=sm_90a", "--emit=cubin", input=source.encode(), text=False)


def test_a_cubin_is_not_written_to_a_terminal(dirk):
    ours, theirs = pty.openpty()
    for words in ((), ("-o", "/dev/stdout"), ("-o", os.ttyname(theirs))):
        result = dirk("compile", "-", "--emit=cubin", *words, input=SPILLS, stdout=theirs, status=2)
        assert "not written to a terminal" in result.stderr
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    ("script", "words"),
    [(None, "needs ptxas from the CUDA toolkit"), ("kill -KILL $$", "ptxas died"), ("echo no; exit 7", "status 7: no")],
)
def test_a_missing_or_broken_ptxas(dirk, tmp_path, script, words):
    ptxas, old = tmp_path / "ptxas", tmp_path / "old.cubin"
    old.write_text("old")
    if script:
        ptxas.write_text(f"#!/bin/sh\n{script}\n")
        ptxas.chmod(0o755)
    result = dirk("compile", "-", "--emit=cubin", "-o", old, input=SPILLS, env={"DIRK_PTXAS": str(ptxas)}, status=3)
    assert words in result.stderr and old.read_text() == "old"
