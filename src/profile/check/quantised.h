/* quantised.h: random quantised weights as a checkpoint stores them, and a decoder of them for the host. */
#ifndef PROFILE_CHECK_QUANTISED_H
#define PROFILE_CHECK_QUANTISED_H
#include "profile/check/matrix.h"
#include <dirk/pack.h>

typedef enum {
    QUANTISED_GPTQ,
    QUANTISED_AWQ,
    QUANTISED_MXFP4,
    QUANTISED_NVFP4,
    QUANTISED_FP8,
    QUANTISED_Q4_0,
    QUANTISED_Q8_0,
    QUANTISED_Q4_K,
    QUANTISED_Q6_K
} QuantisedFormat;

extern const char *const weights_names[]; /* "none", and then the formats' */
#define QUANTISED_FORMAT_NAMES (weights_names + 1)

/* The tensors lie one after another in one piece of memory. */
typedef struct {
    QuantisedFormat format;
    int64_t n, k, group_size;
    bool is_reordered; /* GPTQ's g_idx deals k out to the groups in turn */
} Quantised;

/* Refuses sizes that the format cannot have. */
dirk_status quantised_check(const Quantised *weights);

/* Describes the tensors, if they start at `memory`, and returns their bytes. */
size_t quantised_args(const Quantised *weights, const void *memory, dirk_pack_args *args);

void quantised_write_g_idx(const Quantised *weights, int32_t *groups);
void quantised_fill(const Quantised *weights, void *memory, uint64_t seed);

/* One weight, rounded as the manual says that it is for activations of this type. `args` are for the host's memory. */
double quantised_at(const Quantised *weights, const dirk_pack_args *args, const ElementType *type, int64_t row,
                    int64_t k);
#endif
