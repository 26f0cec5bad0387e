/* Quantised weights: packs the tensors of a checkpoint into a B for dirk_gemm. docs/quantised.md is the manual. */
#ifndef DIRK_PACK_H
#define DIRK_PACK_H
#include "dirk.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A stack of matrices in device memory, as a checkpoint stores it. A type of 0 leaves it out. */
typedef struct dirk_stored {
    const void *data;
    dirk_type type;
    int64_t shape[3];   /* matrices, rows and columns */
    int64_t strides[3]; /* in elements; three zeros mean contiguous */
} dirk_stored;

/* The struct grows at its end, so zero what you do not set. The manual gives each format's tensors and shapes. */
typedef struct dirk_pack_args {
    size_t size;        /* sizeof(dirk_pack_args) */
    const char *format; /* such as "gptq", "awq", "mxfp4", "nvfp4", "fp8" or "q4_k" */
    dirk_stored data, scales, zeros, g_idx, global_scale;
    int64_t group_size; /* the weights along k that share a scale; 0 works it out from the shapes */
} dirk_pack_args;

/* Checks the arguments, and says what dirk_pack will make of them. It reads no tensor but g_idx, for which it waits
 * for the stream. */
DIRK_API dirk_status dirk_pack_describe(dirk_handle *handle, const dirk_pack_args *args, dirk_packing *packing,
                                        dirk_stream stream);

/* Enqueues the packing into `bytes` of device memory at `packed`, which is aligned to 16 bytes. It waits for the stream
 * only if there is a g_idx. */
DIRK_API dirk_status dirk_pack(dirk_handle *handle, const dirk_pack_args *args, void *packed, size_t bytes,
                               dirk_stream stream);

#ifdef __cplusplus
}
#endif
#endif
