/* layout.h: the sizes of packed weights. lib/kernels/packed/layout.py describes what lies where. */
#ifndef OPS_PACKED_LAYOUT_H
#define OPS_PACKED_LAYOUT_H
#include "dirk/pack.h"
#include "ops/launch/call.h"

enum { STRIP_ROWS = 16, PACKED_BLOCK_K = 64, SMALLEST_GROUP = 16, LARGEST_GROUP = 128, PACKED_ALIGNMENT = 16 };

/* The names of lib/kernels/packed/encodings.py, the bits of a code, and the bytes of a group's entry for one row. */
#define ENCODINGS(X)                      \
    X(INT4, "int4", 4, 2)                 \
    X(INT4_ZEROS, "int4_zeros", 4, 4)     \
    X(INT4_OFFSETS, "int4_offsets", 4, 4) \
    X(INT6, "int6", 6, 2)                 \
    X(INT6_OFFSETS, "int6_offsets", 6, 4) \
    X(INT8, "int8", 8, 2)                 \
    X(MXFP4, "mxfp4", 4, 1)               \
    X(NVFP4, "nvfp4", 4, 1)               \
    X(E4M3, "e4m3", 8, 4)

#define AS_ENCODING(name, ...) ENCODING_##name,
typedef enum { ENCODINGS(AS_ENCODING) ENCODING_COUNT } Encoding;

/* What a dirk_packing keeps to itself. */
typedef struct {
    int64_t packed_k; /* it exceeds k if groups of unequal sizes had to be padded */
    Encoding encoding;
    dirk_type scale_type;
    int group_k;
    int is_reordered;
} Packing;

typedef struct {
    int code_bits, entry_bytes;
    int64_t strips, blocks, groups;
    int64_t strip_bytes, matrix_bytes;
    int64_t entries, factors, order; /* bytes from the start of a matrix; 0 for a part that it lacks */
} PackedLayout;

Packing packing_of(const dirk_packing *described);
PackedLayout packed_layout(const dirk_packing *described);

/* Fills in the rest of a description that has its matrices, n and k. */
void packing_describe(const Packing *packing, dirk_packing *described);

/* Whether packing_describe could have made it. */
bool is_valid_packing(const dirk_packing *described);

/* Writes the encoding and the group, as in "int4_zeros_128", and returns that. */
const char *packing_name(const dirk_packing *described, char *name, size_t bytes);

typedef struct {
    Encoding encoding;
    const char *scale_type;
    int group_k;
    bool is_reordered;
} PackingForm;

extern const RecordType packing_form_type;

/* Binds the sizes that a kernel needs, under the call's current prefix, and returns what it is compiled for. */
PackingForm bind_packing(KernelCall *call, const dirk_packing *described);
#endif
