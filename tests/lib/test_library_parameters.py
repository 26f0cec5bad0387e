"""Nothing is accepted and ignored: a parameter of the library takes effect, is refused, or is a hint in the manual."""

import ast
import re

import numpy as np
import pytest
from environment import ROOT

# Function: the parameters that it may ignore. docs/language.md lists each under "Hints".
HINTS = {
    "_mlir/dialects/arith.py _binary.apply": {"fastmath"},
    "_mlir/dialects/llvm.py getelementptr": {"no_wrap_flags"},
    "base_dsl/array.py Array.__init__": {"name"},
    "cute/copy_atom.py make_copy_atom": {"load_cache_mode", "store_cache_mode", "l2_prefetch_size"},
    "cute/pointer.py Pointer.load": {"is_invariant"},
    "experimental/cuda.py create_tensor_map_tiled": {"l2_promotion"},
    "pipeline/rings.py PipelineAsync.create": {"name"},
    "cute/arch/blackwell.py retrieve_tmem_ptr": {"alignment"},
    "cute/control.py range": {"prefetch_stages", "vectorize"},
    "cute/runtime.py from_dlpack": {"use_32bit_stride", "enable_tvm_ffi"},
    "cute/staging.py _KernelCall.launch": {
        "preferred_smem_carveout",
        "hint_smem_base_uniform",
    },
    "cute/staging.py jit": {"preprocess"},
    "cute/staging.py kernel": {"preprocess"},
    "cute/staging.py _named.set_name_prefix": {"remove_cutlass_symbol"},
    "cute/storage.py native_struct": {"zero_init", "packed"},
    "experimental/iket.py mark": {"name", "payload"},
    "experimental/iket.py range_end": {"token", "payload"},
    "experimental/iket.py range_push": {"name", "payload"},
    "experimental/iket.py range_start": {"name", "payload"},
    "experimental/iket.py sentinel_token": {"name"},
    "pipeline/rings.py PipelineTmaStore.create": {"producer_group"},
    "pipeline/state.py CooperativeGroup.__init__": {"alignment"},
    "python/dataclasses.py dataclass": {"slots"},
    "utils/blockscaled_layout.py sm120_make_smem_layout_sfa": {"tiled_mma"},
    "utils/blockscaled_layout.py sm120_make_smem_layout_sfb": {"tiled_mma"},
    "utils/geforce_helpers.py sm120_get_smem_store_op": {"elem_ty_acc"},
    "utils/hopper_helpers.py sm90_get_smem_store_op": {"elem_ty_acc"},
    "utils/smem_allocator.py SmemAllocator.allocate": {"partition"},
    "utils/smem_allocator.py SmemAllocator.allocate_array": {"partition"},
    "utils/smem_allocator.py SmemAllocator.allocate_tensor": {"partition"},
    "_mlir/dialects/llvm.py inline_asm": {"is_align_stack"},
}

# Functions whose signature is an interface's, and which need only part of what that interface passes.
INTERFACES = {
    r".*Op\.(issue|issue_by_element|gemm)": {"atom"},
    r".*(Matrix\w+|_Register|_FromShared)Op\.layouts": {"bits"},  # make_copy_atom has checked them
    r".* Constant\.(receive|send)": {"name", "numbers"},
    r".* Layout\._view": {"coord"},
    r".* (TiledMma\.partition_A|Lacking\.__call__)": {"input_mk", "args", "kwargs"},  # they only raise
    r".* (CopyOp|MmaOp)\.issue": {"atom", "src", "sources", "dst", "targets", "guard", "d", "a", "b", "c"},
    r".* _Member\.__call__": {"arguments", "keywords"},  # and so do these
    r".* MmaOp\._variant": {"scales"},
    r".* PipelineTma(Async|Umma)\.producer_commit": {"state"},
    r".* new_from_mlir_values": {"value"},
    r".*\.(__get__|__set_name__|__exit__|__new__)": {"owner", "exception", "arguments", "keywords"},
    r"python/typing\.py .*": {"options", "other", "parameters", "total", "hint", "name", "base"},  # for type checkers
    r".* (struct\.__call__|SmemAllocator\.allocate)\.lambda": {"name", "offset", "field"},
}


def unread_parameters(node, path=()):
    """Of each function under the node: its dotted name, and the parameters that its body never reads."""
    for child in ast.iter_child_nodes(node):
        is_function = isinstance(child, ast.FunctionDef | ast.Lambda)
        own = (*path, getattr(child, "name", "lambda")) if is_function or isinstance(child, ast.ClassDef) else path
        if is_function:
            taken = {each.arg for each in ast.walk(child.args) if isinstance(each, ast.arg)}
            body = ast.Module(child.body if isinstance(child.body, list) else [child.body], [])
            read = {each.id for each in ast.walk(body) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
            yield ".".join(own), taken - read - {"self", "cls", "_"}
        yield from unread_parameters(child, own)


def test_only_hints_are_ignored():
    ignored = {}
    for path in sorted((ROOT / "lib").rglob("*.py")):
        if path.is_relative_to(ROOT / "lib/kernels"):
            continue
        for name, unread in unread_parameters(ast.parse(path.read_text())):
            function = f"{path.relative_to(ROOT / 'lib')} {name}"
            unread = unread.difference(*[names for which, names in INTERFACES.items() if re.fullmatch(which, function)])
            if unread:
                ignored[function] = unread
    assert ignored == HINTS


def test_the_manual_lists_every_hint():
    section = (ROOT / "docs/language.md").read_text().split("\n## Hints\n")[1].split("\n## ")[0]
    assert [name for names in HINTS.values() for name in names if f"`{name}`" not in section] == []


MMA = "cute.make_mma_atom(warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))"
NOTHING = "cute.jit(lambda: None)"
REFUSED = {
    f"{MMA}.set(warpgroup.Field.ACCUMULATE, False)": "has no field ACCUMULATE",
    f"{MMA}.set(warp.Field.SELECTOR, 1)": "has no field SELECTOR",
    "cute.make_copy_atom(warp.LdMatrix8x8x16bOp(False, 2), Float16, 32)": "moves 64 bits",
    "pipeline.CooperativeGroup(pipeline.Agent.ThreadBlock)": "counts threads",
    "pipeline.agent_sync(pipeline.Agent.Thread)": "not Agent.Thread",
    "utils.PersistentTileSchedulerParams((4, 4, 1), (2, 1, 2))": "does not split K",
    "utils.HardwareInfo(9)": "cannot reach device 9",
    "dirk.cuda.initialize_cuda_context(9)": "cannot reach device 9",
    "dirk.range_constexpr(4, unroll_full=False)": "always unrolled",
    "cute.local_partition(cute.make_layout(8), cute.make_layout(4), 0, 2)": "proj must be",
    "cute.sym_int(16)": "32 or 64 bits",
    "cute.math.sqrt(Float64(2), ftz=True)": "no such mode",
    f"cute.compile({NOTHING}, options='--gpu-arch sm_50')": "not sm_50",
    f"cute.compile({NOTHING}, options='--opt-level 2 --link-libraries x')": "no option --link-libraries",
    "cute.compile['fast']": "not an option",
    "cute.jit(lambda: cute.kernel(lambda: 0)().launch(block=64, max_number_threads=32))()": "has 64 threads",
    "launch()(lambda: _core.asm('exit;', effects='write'))": "not 'write'",
    "'Straße'.upper()": "only ASCII letters",
}


@pytest.mark.parametrize("statement", REFUSED)
def test_refused(run, statement):
    assert REFUSED[statement] in run(f"import _core, dirk.cuda\n{statement}", status=1).stderr


def test_ftz_flushes_arguments_and_results(run):
    source = """
        @launch()
        def kernel(x):
            x[0], x[1], x[2] = cute.math.sqrt(x[0], ftz=True), cute.math.exp2(x[1], ftz=True), cute.math.exp2(x[2])
    """
    assert list(run(source, x=np.array([2.0**-140, -140, -140], "f4")).x) == [0, 0, 2.0**-140]


def test_red_computes_in_its_dtype(run):
    source = """
        @launch()
        def kernel(x):
            arch.red(x.iterator, 5, "max", dtype="u32")
            arch.red(x.iterator + 1, 5, "max", dtype=Int32)
    """
    assert list(run(source, x=np.array([-1, -1], "i4")).x) == [-1, 5]


def test_lru_cache_forgets_and_tells_types_apart(run):
    source = """
        import functools
        noisy = functools.lru_cache(2, typed=True)(print)
        for x in (1, 1.0, 1, 2, 1, 1.0):
            noisy(x)
    """
    assert run(source).stdout.split() == ["1", "1.0", "2", "1.0"]


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("flags", "kib", "sms"),
    [
        (["--device=sim:rtx4090"], 99, 128),
        (["--device=sim:rtx4090", "--arch=sm_80"], 99, 128),
        (["--device=sim:t4"], 64, 40),
    ],
)
def test_the_hardware_is_the_cards(run, flags, kib, sms):
    source = """
        info = utils.HardwareInfo(0)
        print(utils.get_smem_capacity_in_bytes(), utils.get_smem_capacity_in_bytes("sm_90"))
        on_host(lambda: print(utils.SmemAllocator.capacity_in_bytes(), info.get_max_active_clusters(1)))
    """
    assert list(map(int, run(source, flags=flags).stdout.split())) == [kib << 10, 227 << 10, kib << 10, sms]
    assert "cluster" in run("utils.HardwareInfo().get_max_active_clusters(2)", flags=flags, status=1).stderr
    assert f"has {kib << 10}" in run(f"launch()(lambda: shared(Int8, {(kib << 10) + 1}))", flags=flags, status=1).stderr


def test_resident_clusters_fit_the_device(run):
    source = """
        info = utils.HardwareInfo()
        print(info.get_device_multiprocessor_count(), *map(info.get_max_active_clusters, (2, 4, 8)))
    """
    sms, *counts = map(int, run(source).stdout.split())
    assert all(sms * 0.7 <= count * size <= sms for count, size in zip(counts, (2, 4, 8), strict=True))


def test_a_gpu_checks_what_the_layout_algebra_assumes(dirk):
    source = """
from dirk import Int32, cute
show = cute.kernel(lambda n: cute.printf(cute.logical_divide(cute.make_layout((n, 4), (1, 100)), 8)))
cute.jit(lambda n: show(n).launch())(Int32(16))
"""
    assert "trap; // dirk.reason this layout operation is not defined" in dirk("compile", "-", input=source).stdout
