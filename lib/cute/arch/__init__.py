"""Single instructions: indexes, barriers, shuffles, atomics."""

from dirk.cute import arch as nvvm_wrappers

from .barriers import *
from .indexes import *
from .warp import *

__deferred__ = {
    "arithmetic": "add_packed_f32x2 clz exp2 exp_packed_f32x2 fma_packed_f32x2 fmax fmin log2_of_pow2_int"
    " bfind brev calc_packed_f32x2_op lop3 mul_hi"
    " mul_packed_f32x2 mul_wide popc prmt rcp_approx sub_packed_f32x2",
    "memory": "alloc_smem atomic_add atomic_and atomic_cas atomic_exch atomic_fmax atomic_fmin atomic_max"
    " atomic_min atomic_or atomic_xor get_dyn_smem load map_dsmem_ptr red store"
    " atomic_max_float32 mapa prefetch store_async_dsmem",
    "conversions": "cvt_f32_bf16 cvt_f32_tf32 cvt_f32x2_bf16x2 cvt_f4e2m1_f16 cvt_f4e2m1_f16_intrinsic"
    " cvt_f4e2m1x2_to_f16x2 cvt_f4e2m1x4_to_f16x4 cvt_f4e2m1x8_to_f16x8 cvt_i4_bf16_intrinsic cvt_i8_bf16"
    " cvt_i8_bf16_intrinsic cvt_i8x2_to_bf16x2 cvt_i8x2_to_f32x2 cvt_i8x4_to_bf16x4 cvt_i8x4_to_f32x4"
    " sext_unpacked_i4_i8_intrinsic",
    "blackwell": "alloc_tmem clc_response dealloc_tmem fence_view_async_tmem_load fence_view_async_tmem_store"
    " get_max_tmem_alloc_cols get_min_tmem_alloc_cols issue_clc_query relinquish_tmem_alloc_permit retrieve_tmem_ptr",
    "registers": "activemask clock clock64 exit globaltimer globaltimer_lo lanemask_eq lanemask_ge lanemask_gt"
    " lanemask_le lanemask_lt match_sync nsmid physical_warp_id smid special_register",
    "inline": "inline_ptx",
    "targets": "Arch",
}
