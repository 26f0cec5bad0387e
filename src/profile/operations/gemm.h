/* gemm.h: a workload as the arguments of dirk_gemm, which cuBLASLt's peer takes too. */
#ifndef PROFILE_OPERATIONS_GEMM_H
#define PROFILE_OPERATIONS_GEMM_H
#include "profile/operations/product.h"

/* With strides, whatever the problem's kind. */
dirk_gemm_args strided_gemm_args(const Workload *workload, int copy);

/* Gives the matrices by the tables of their addresses instead, which a broadcast or the problem's kind provides. */
void use_pointer_arrays(const Workload *workload, int copy, dirk_gemm_args *args);

/* blockwise.c. If the flags give any of the scales' sizes, settles the others and returns true. */
bool settle_block_scales(Problem *problem);

/* The scales' part of `describe`, once A and B have their shapes. */
dirk_status describe_block_scales(Workload *workload);

/* Gives an element of A or B times its scale. */
ElementReader read_block_scaled;

/* The scales of A (side 0) or B, without their batch's strides. */
dirk_block_scales block_scales_of(const Workload *workload, int side, int copy);

/* scale_tiles.c. For a problem that has --scales: its part of `describe`, its part of `upload`, which makes the random
 * scales positive, and the same as block_scales_of. */
dirk_status describe_scale_tiles(Workload *workload);
void draw_scale_tiles(Workload *workload);
dirk_block_scales scale_tiles_of(const Workload *workload, int side, int copy);

/* grouped_gemm.c. Whether the problem gives each group its own sizes. */
bool has_uneven_groups(const Problem *problem);

/* ranged_gemm.c. For the peer: a batch of dense products, one of the mean size for each range that has work. */
Problem batch_like_ranges(const Problem *problem);
#endif
