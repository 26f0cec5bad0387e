/* footprints.c: the memory that attention reads and writes. */
#include "ops/attention/attention.h"

bool attention_writes(const Attention *attention, int tensor) {
    if (attention->is_backward)
        return tensor == TENSOR_d_q || tensor == TENSOR_d_k || tensor == TENSOR_d_v || tensor == TENSOR_d_sinks;
    return tensor == TENSOR_out || tensor == TENSOR_lse;
}

static void add_tensor(const char *name, Access access, const AttentionTensor *x, Footprints *all) {
    if (!x->data)
        return;
    int64_t bytes = element_bytes(x->type);
    Footprint *footprint = footprint_add(all, name, access, x->data, (uint64_t)bytes);
    for (int axis = AXIS_ELEMENT; axis >= 0; axis--) {
        int64_t stride = x->strides[axis] * bytes;
        if (stride < 0)
            footprint->start += (uint64_t)(stride * (x->extents[axis] - 1));
        footprint_repeat(footprint, x->extents[axis], stride < 0 ? -stride : stride);
    }
}

void attention_footprints(const Attention *attention, Footprints *all) {
    if (!attention->sequences)
        return;
    for (int i = 0; i < ATTENTION_TENSOR_COUNT; i++)
        add_tensor(attention_tensor_names[i], attention_writes(attention, i) ? ACCESS_WRITE : ACCESS_READ,
                   &attention->tensors[i], all);
    uint64_t lengths_bytes = (uint64_t)attention->sequences * sizeof(int32_t);
    footprint_add(all, "query_starts", ACCESS_READ, attention->query_starts, lengths_bytes + sizeof(int32_t));
    footprint_add(all, "key_starts", ACCESS_READ, attention->key_starts, lengths_bytes + sizeof(int32_t));
    footprint_add(all, "key_lengths", ACCESS_READ, attention->key_lengths, lengths_bytes);
    if (!attention->page_table)
        return;
    uint64_t pages = (uint64_t)((attention->keys + attention->page_size - 1) / attention->page_size);
    footprint_repeat(footprint_add(all, "page_table", ACCESS_READ, attention->page_table, pages * sizeof(int32_t)),
                     attention->sequences, attention->page_table_stride * (int64_t)sizeof(int32_t));
}
