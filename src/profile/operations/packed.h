/* packed.h: the parts of packed_gemm that ranged_gemm shares. B is a stack of quantised matrices, one for each product.
 */
#ifndef PROFILE_OPERATIONS_PACKED_H
#define PROFILE_OPERATIONS_PACKED_H
#include "profile/check/quantised.h"
#include "profile/operations/gemm.h"

/* A problem's `own` is one of these, or starts with one. */
typedef struct {
    int weights, g_idx; /* a QuantisedFormat, and a flag */
    int64_t group_size; /* 0 for the format's usual one */

    /* describe_weights sets these, and upload_weights the last. */
    Quantised stored;
    size_t matrix_bytes; /* in the checkpoint */
    dirk_packing packing;
    dirk_pack_args on_host; /* of the first matrix */
} Packed;

#define PACKED_COLUMNS                                                                                             \
    OWN_COLUMN(Packed, group_size, AS_SIZE, .help = "weights that share a scale; 0 is the format's usual number"), \
        OWN_COLUMN(Packed, g_idx, AS_NAME, .names = boolean_names, .help = "whether GPTQ's groups are scattered")

/* That a checkpoint has of one matrix. */
double checkpoint_bytes(const Problem *problem);

/* B's part of `describe`, after product_describe; of `upload`, before workload_upload; and of `write_args`. */
dirk_status describe_weights(Workload *workload);
dirk_status upload_weights(Workload *workload);
void use_weights(const Workload *workload, int copy, dirk_gemm_args *args);
#endif
