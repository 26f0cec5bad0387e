"""Names that import, and fail only when they are used. A library that supports several GPUs imports all of them.

For each module, its names. The members of one follow it after a colon. Remove a name once it is built."""

BLACKWELL = {
    "dirk": "Float4E2M1FNx2 Float6E3M2FNx4",
    "dirk.cute.nvgpu.tcgen05": """
        LdRed16x32bx2Op LdRed32x32bOp SM103MmaMXF4NVF4Op SM103MmaMXF4Op TmemLoadRedOp:MAX,MAXABS,MIN,MINABS
        CollectorOp:DISCARD,FILL,USE,LASTUSE SM107BlockScaledMmaMXF8F6F4Op SM107MmaFP8Op make_umma_smem_desc
        smem_descriptor_to_int
    """,
    "dirk.cute.nvgpu.warp": "LdMatrix16x8x8bOp",
    "dirk.utils.mixed_input_helpers": "TransformMode:ConvertOnly,ConvertScale",
    "dirk.utils.rubin_helpers": "compute_epilogue_tile_shape make_blockscaled_trivial_tiled_mma make_trivial_tiled_mma",
}

# For each module, how the names of whole families begin.
BLACKWELL_FAMILIES = {
    "dirk.experimental.primitives": """
        Tcgen05 tcgen05_ Tmem make_tmem_ MMABlockScale S2TCopy ClusterLaunchControl clusterlaunchcontrol_
    """,
}

# Programs import these to patch them, or for annotations. Dirk never calls them, so a patch to one has no effect.
INTERNALS = {
    "dirk._mlir.ir": "Attribute Block Context Module Operation OpResult",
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
