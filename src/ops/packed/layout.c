/* layout.c: the sizes of packed weights, and their description. */
#include "ops/packed/layout.h"
#include "ops/gemm/gemm.h"
#include <stdio.h>
#include <string.h>

#define AS_NAME(id, name, ...) name,
#define AS_SIZES(id, name, ...) {__VA_ARGS__},
static const char *const encoding_names[] = {ENCODINGS(AS_NAME)};
static const struct { int code_bits, entry_bytes; } encodings[] = {ENCODINGS(AS_SIZES)};

static const RecordField form_fields[] = {CHOICE_FIELD(PackingForm, encoding, encoding_names),
                                          PLAIN_FIELD(PackingForm, scale_type), PLAIN_FIELD(PackingForm, group_k),
                                          PLAIN_FIELD(PackingForm, is_reordered)};
const RecordType packing_form_type = RECORD_TYPE("dirk.kernels.packed.layout", "PackingForm", form_fields);

_Static_assert(sizeof(Packing) <= sizeof(((dirk_packing *)0)->internal), "a description must hold its packing");

Packing packing_of(const dirk_packing *described) {
    Packing packing;
    memcpy(&packing, described->internal, sizeof packing);
    return packing;
}

/* Adds a part to a matrix, on a cache line of its own, and returns where it starts. */
static int64_t append(PackedLayout *layout, int64_t bytes) {
    int64_t start = layout->matrix_bytes;
    layout->matrix_bytes += ceil_to(bytes, LINE_BYTES);
    return start;
}

PackedLayout packed_layout(const dirk_packing *described) {
    const Packing packing = packing_of(described);
    PackedLayout layout = {.code_bits = encodings[packing.encoding].code_bits,
                           .entry_bytes = encodings[packing.encoding].entry_bytes,
                           .strips = ceil_div(described->n, STRIP_ROWS),
                           .blocks = ceil_div(packing.packed_k, PACKED_BLOCK_K)};
    int64_t rows = layout.strips * STRIP_ROWS, k = layout.blocks * PACKED_BLOCK_K;
    layout.groups = ceil_div(k, packing.group_k);
    layout.strip_bytes = STRIP_ROWS / 8 * k * layout.code_bits;
    append(&layout, layout.strips * layout.strip_bytes);
    layout.entries = append(&layout, rows * layout.groups * layout.entry_bytes);
    if (packing.encoding == ENCODING_NVFP4)
        layout.factors = append(&layout, rows * (int64_t)sizeof(float));
    if (packing.is_reordered)
        layout.order = append(&layout, k * (int64_t)sizeof(int32_t));
    return layout;
}

void packing_describe(const Packing *packing, dirk_packing *described) {
    memset(described->internal, 0, sizeof described->internal);
    memcpy(described->internal, packing, sizeof *packing);
    described->bytes = (size_t)packed_layout(described).matrix_bytes * (size_t)described->matrices;
}

bool is_valid_packing(const dirk_packing *described) {
    const Packing packing = packing_of(described);
    int group_k = packing.group_k;
    return MIN(described->matrices, MIN(described->n, described->k)) > 0 && packing.packed_k >= described->k &&
           MAX(described->n, packing.packed_k) <= LARGEST_EXTENT && (unsigned)packing.encoding < ENCODING_COUNT &&
           (packing.scale_type == DIRK_F16 || packing.scale_type == DIRK_BF16) && group_k >= SMALLEST_GROUP &&
           LARGEST_GROUP % group_k == 0 &&
           (Wide)packed_layout(described).matrix_bytes * described->matrices == described->bytes;
}

const char *packing_name(const dirk_packing *described, char *name, size_t bytes) {
    const Packing packing = packing_of(described);
    snprintf(name, bytes, "%s_%d", encoding_names[packing.encoding], packing.group_k);
    return name;
}

PackingForm bind_packing(KernelCall *call, const dirk_packing *described) {
    const Packing packing = packing_of(described);
    const PackedLayout layout = packed_layout(described);
    bind_integer(call, "strips", layout.strips);
    bind_integer(call, "blocks", layout.blocks);
    bind_integer(call, "groups", layout.groups);
    bind_integer(call, "entries", layout.entries);
    bind_integer(call, "order", layout.order);
    return (PackingForm){packing.encoding, element_name(packing.scale_type), packing.group_k, packing.is_reordered};
}
