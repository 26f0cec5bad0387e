"""NVIDIA's Blackwell examples, unedited, with their own checks. CUTLASS_DIR names a checkout of CUTLASS 4.7."""

import os
from pathlib import Path

import pytest
from built import python
from environment import ROOT

EXAMPLES = Path(os.environ.get("CUTLASS_DIR", "/nonexistent")).resolve() / "examples/python/CuTeDSL/cute"
pytestmark = [pytest.mark.skipif(not EXAMPLES.is_dir(), reason="needs CUTLASS_DIR"), pytest.mark.sim_only]

F16, ONCE = "--ab_dtype Float16 --c_dtype Float16", "--benchmark none"
PAIRS = "--use_2cta_instrs --use_tma_store --mma_tiler_mn"
MX = "--sf_dtype Float8E8M0FNU --sf_vec_size 32"
MIXED = f"--a_dtype Float8E4M3FN --b_dtype Float4E2M1FN {MX}"
B200 = [
    f"dense_gemm --mnkl 128,128,128,1 {F16} --use_tma_store",
    "dense_gemm --mnkl 128,128,64,1 --a_major m --b_major n --c_major m --mma_tiler_mn 64,64",
    f"dense_gemm --mnkl 128,128,128,1 {F16} --a_major m --b_major n {PAIRS} 128,128 --cluster_shape_mn 2,1",
    f"dense_gemm --mnkl 512,256,128,1 {F16} {PAIRS} 256,128 --cluster_shape_mn 4,2",
    "dense_gemm_software_pipeline --mnkl 128,128,128,1",
    f"dense_gemm_persistent --mnkl 512,256,128,1 {F16} {PAIRS} 256,128 --cluster_shape_mn 2,2 {ONCE}",
    f"dense_gemm_persistent --mnkl 256,256,128,1 --ab_dtype Float8E4M3FN --mma_tiler_mn 128,256 {ONCE}",
    "dense_gemm_persistent_prefetch --mnkl 128,128,128,1",
    "dense_gemm_alpha_beta_persistent --mnkl 128,128,128,1",
    f"dense_gemm_persistent_dynamic --mnkl 512,256,64,1 {F16} --mma_tiler_mn 128,64 --cluster_shape_mn 2,1 {ONCE}",
    f"dense_gemm_persistent_dynamic --mnkl 256,256,256,1 {F16} --cluster_split_k 2 {ONCE}",
    "dense_blockscaled_gemm_persistent --mnkl 256,256,256,1 --mma_tiler_mn 256,256 --cluster_shape_mn 2,1",
    f"dense_blockscaled_gemm_persistent --mnkl 512,384,256,1 {MIXED} --mma_tiler_mn 256,192 --cluster_shape_mn 2,2",
    f"dense_blockscaled_gemm_persistent --mnkl 256,512,512,1 {MX} --mma_tiler_mn 128,256 --cluster_shape_mn 2,1",
    f"dense_blockscaled_gemm_persistent --mnkl 128,128,256,1 --a_dtype Float6E2M3FN --b_dtype Float6E3M2FN {MX}",
    f"dense_blockscaled_gemm_persistent --mnkl 128,128,128,2 --a_dtype Float8E4M3FN --b_dtype Float6E2M3FN {MX}",
    "dense_blockscaled_gemm_persistent_amax --mnkl 128,128,256,1",
    "dense_blockscaled_gemm_persistent_prefetch --mnkl 128,128,256,1",
    "blockwise_gemm --mnkl 128,128,256,1",
    "grouped_gemm --num_groups 2 --problem_sizes_mnkl (128,128,64,1),(200,136,128,1)",
    "grouped_blockscaled_gemm --num_groups 2 --problem_sizes_mnkl (128,128,256,1),(256,128,512,1)",
    "fmha --q_shape 1,256,1,64 --k_shape 1,256,1,64",
    "fmha --q_shape 1,256,1,128 --k_shape 1,384,1,128 --is_causal --is_persistent",
    *[f"mla_decode_{kind} --batch_size 1 --seq_len_k 256 --split_kv 2" for kind in ("fp16", "fp8")],
    "mla_decode_fp16 --batch_size 2 --seq_len_k 300 --page_size 32 --is_persistent --is_var_seq",
    "mamba2_ssd --gbehcdln 1,1,2,2,2,64,128,128",
    "rmsnorm --M 8 --N 1024",
    *[f"fp16_gemm_{number} --mnk 512,512,128" for number in ("0", "1", "2", "3", "3_1", "4", "5", "6")],
    *[f"nvfp4_gemm_{number} --mnkl 256,256,256,1" for number in "01"],
]
RTX_5090 = [
    "dense_gemm --mnkl 128,128,128,1",
    "dense_blockscaled_gemm_persistent_cooperative --mnkl 128,128,256,1",
    f"dense_blockscaled_gemm_persistent_pingpong --mnkl 256,128,256,1 {MIXED}",
]


def run(folder, card, command, cwd, status=0):
    name, *flags = command.split()
    (script,) = (EXAMPLES / folder).rglob(f"{name}.py")
    environment = {"DIRK_DEVICE": card, "PYTHONDONTWRITEBYTECODE": 1}
    return python(ROOT / "tests/package/as_if_cuda.py", script, *flags, cwd=cwd, env=environment, status=status)


@pytest.mark.parametrize("command", B200)
def test_on_a_b200(command, tmp_path):
    assert "PASS" in run("blackwell", "sim:b200", command, tmp_path).stdout


@pytest.mark.parametrize("command", RTX_5090)
def test_on_an_rtx_5090(command, tmp_path):
    assert "PASS" in run("blackwell_geforce", "sim:rtx5090", command, tmp_path).stdout


def test_the_example_that_is_silent_when_its_check_passes(tmp_path):
    printed = run("blackwell", "sim:b200", "contiguous_grouped_gemm --mnkl 128,128,256,2", tmp_path).stdout
    assert "Skip reference checking: False" in printed


def test_attentions_backward_frees_tensor_memory_under_its_last_mma(tmp_path):
    report = run(
        "blackwell", "sim:b200", "fmha_bwd --s_q 128 --s_k 128 --h_q 1 --h_k 1 --b 1 --d 64", tmp_path, 1
    ).stderr
    assert "releases the memory to free" in report
    assert "is not ordered after the end of a tcgen05.mma" in report
