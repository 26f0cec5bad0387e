"""PTX instructions under NVVM's names. An address is a pointer, an array, or what a pointer's to_llvm_ptr() gives. A
member of an enumeration may also be given by its name in lower case."""

__deferred__ = {
    "arithmetic": "FPRoundingMode PermuteMode ReductionKind add_packed_f32x2 convert_and_pack_integer"
    " fma_packed_f32x2 inline_ptx inline_ptx_hl mov_b32 mul_packed_f32x2 prmt redux_sync sub_packed_f32x2",
    "bulk": "CpReduceOp CpReduceType cp_async_bulk_global_shared_cta cp_reduce_async_bulk_global_shared_cta",
    "copies": "CTAGroup LoadCacheModifier TMALoadMode TMARedux TMAStoreMode TensormapField cp_async_bulk_commit_group"
    " cp_async_bulk_prefetch cp_async_bulk_shared_cluster_global cp_async_bulk_shared_cluster_shared_cta"
    " cp_async_bulk_tensor_global_shared_cta cp_async_bulk_tensor_prefetch cp_async_bulk_tensor_reduce"
    " cp_async_bulk_tensor_shared_cluster_global cp_async_bulk_tensor_shared_cta_global cp_async_bulk_wait_group"
    " cp_async_commit_group cp_async_mbarrier_arrive cp_async_shared_global cp_async_wait_group prefetch_tensormap"
    " tensormap_replace",
    "matrices": "LoadShape LoadSrcFormat MMALayout MMAType StoreShape ldmatrix mma_sync stmatrix",
    "mbarriers": "MBarrierScope MBarrierWait fence_mbarrier_init mbarrier_arrive mbarrier_arrive_drop"
    " mbarrier_arrive_expect_tx mbarrier_complete_tx mbarrier_expect_tx mbarrier_init mbarrier_inval mbarrier_test_wait"
    " mbarrier_try_wait_parity mbarrier_try_wait_timelimit mbarrier_wait_parity",
    "synchronisation": "AtomicOp GridDepAction MemOrder MemScope Proxy ReductionOp ReductionType SharedSpace atomicrmw"
    " fence_proxy fence_proxy_acquire fence_proxy_release fence_sync_restrict griddepcontrol load_ext mapa red"
    " store_ext",
    "threads": "BarrierReduction MatchSync SetMaxRegisterAction Shfl VoteSync bar_warp_sync barrier_cluster_arrive"
    " barrier_cluster_arrive_aligned barrier_cluster_arrive_relaxed barrier_cluster_arrive_relaxed_aligned"
    " barrier_cluster_wait barrier_cluster_wait_aligned barrier_cta_arrive barrier_cta_arrive_aligned barrier_cta_red"
    " barrier_cta_sync barrier_cta_sync_aligned cluster_ctarank elect_sync exit match_sync nanosleep print_runtime"
    " setmaxregister shfl_sync vote_sync",
}
