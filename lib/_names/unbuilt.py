"""Names that import, and fail only when they are used. A library that supports several GPUs imports all of them.

For each module, its names. The members of one follow it after a colon. Remove a name once it is built."""

BLACKWELL = {
    "dirk": "Float4E2M1FNx2 Float6E3M2FNx4",
    "dirk.cute.nvgpu.tcgen05": """
        LdRed16x32bx2Op LdRed32x32bOp SM103MmaMXF4NVF4Op SM103MmaMXF4Op TmemLoadRedOp:MAX,MAXABS,MIN,MINABS
        make_umma_smem_desc
    """,
    "dirk.cute.nvgpu.warp": "LdMatrix16x8x8bOp",
}

# Programs import these to patch them, or for annotations. Dirk never calls them, so a patch to one has no effect.
INTERNALS = {
    "dirk.base_dsl.ast_preprocessor": "DSLPreprocessor:visit_For,visit_If",
    "dirk.base_dsl.runtime.cuda": "get_device_attribute load_cubin_module_data",
    "dirk.base_dsl.tvm_ffi_builder": "spec:ConstNone",
    "dirk": "Float8E4M3 Float8E4M3B11FNUZ",
    "dirk.cute._tvm_ffi_args_spec_converter": "_convert_single_arg",
    "dirk.cute.nvgpu.cpasync": """
        CopyBulkTensorTileG2SMulticastNonExecTrait CopyBulkTensorTileS2GNonExecTrait
        CopyReduceBulkTensorTileS2GNonExecTrait
    """,
    "dirk.cutlass_dsl": "JitCompiledFunction extract_mlir_attributes get_c_pointers get_mlir_types",
}
