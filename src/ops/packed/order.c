/* order.c: GPTQ's g_idx, which names the group of each k. The kernels need a group's weights side by side. If they are
 * not, k is sorted by group, and each call takes the activations' columns in the same order. */
#include "ops/gemm/gemm.h"
#include "ops/packed/checkpoint.h"
#include <stdlib.h>
#include <string.h>

enum { PADDED_GROUP = 32 /* to a multiple of which groups are padded, if their sizes have no useful divisor */ };

static int64_t group_count(const Checkpoint *checkpoint) { return checkpoint->scales.shape[STORED_ROWS]; }

static const int32_t *groups_of(const Checkpoint *checkpoint, const Order *order, int64_t matrix) {
    return order->groups + matrix % checkpoint->g_idx.shape[STORED_MATRICES] * checkpoint->k;
}

static dirk_status download(Device *device, const Checkpoint *checkpoint, Order *order) {
    const dirk_stored *g_idx = &checkpoint->g_idx;
    int64_t k = checkpoint->k;
    for (int64_t matrix = 0; matrix < g_idx->shape[STORED_MATRICES]; matrix++) {
        int32_t *groups = order->groups + matrix * k;
        const int32_t *from = (const int32_t *)g_idx->data + matrix * g_idx->strides[STORED_MATRICES];
        TRY(device_download(device, groups, (uintptr_t)from, (size_t)k * sizeof *groups));
        for (int64_t i = 0; i < k; i++)
            if (groups[i] < 0 || groups[i] >= group_count(checkpoint))
                return INVALID("g_idx[" D64 "] is %d, but scales has " D64 " groups", i, groups[i],
                               group_count(checkpoint));
    }
    return DIRK_OK;
}

static void count_groups(const Checkpoint *checkpoint, Order *order, int64_t matrix) {
    const int32_t *groups = groups_of(checkpoint, order, matrix);
    memset(order->counts, 0, (size_t)group_count(checkpoint) * sizeof *order->counts);
    for (int64_t i = 0; i < checkpoint->k; i++)
        order->counts[groups[i]]++;
}

/* The greatest power of two that divides each k at which a group begins: as they lie, or once they are sorted. */
static int64_t common_start(const Checkpoint *checkpoint, Order *order, bool is_sorted) {
    int64_t starts = LARGEST_GROUP;
    for (int64_t matrix = 0; matrix < checkpoint->g_idx.shape[STORED_MATRICES]; matrix++) {
        const int32_t *groups = groups_of(checkpoint, order, matrix);
        count_groups(checkpoint, order, matrix);
        for (int64_t group = 0, start = 0; is_sorted && start < checkpoint->k; start += order->counts[group++])
            starts |= start;
        for (int64_t i = 1; !is_sorted && i < checkpoint->k; i++)
            starts |= groups[i] != groups[i - 1] ? i : 0;
    }
    return lowest_bit(starts);
}

/* Replaces each group's count with the k at which it begins, and returns where the last one ends. */
static int64_t place_groups(const Checkpoint *checkpoint, Order *order, int64_t matrix) {
    int64_t end = 0;
    count_groups(checkpoint, order, matrix);
    for (int64_t group = 0; group < group_count(checkpoint); group++)
        if (order->counts[group]) {
            int64_t start = ceil_to(end, checkpoint->packing.group_k);
            end = start + order->counts[group];
            order->counts[group] = (int32_t)MIN(start, LARGEST_EXTENT);
        }
    return end;
}

dirk_status order_read(Device *device, dirk_stream stream, Checkpoint *checkpoint, Order *order) {
    Packing *packing = &checkpoint->packing;
    int64_t matrices = checkpoint->g_idx.shape[STORED_MATRICES];
    bool is_capturing;
    TRY(device_is_capturing(device, stream, &is_capturing));
    if (is_capturing)
        return UNSUPPORTED("the host must read g_idx, so a graph cannot capture the packing; pack before the capture");
    order->groups = calloc((size_t)(matrices * checkpoint->k), sizeof *order->groups);
    order->counts = calloc((size_t)group_count(checkpoint), sizeof *order->counts);
    if (!order->groups || !order->counts)
        return error_set(DIRK_OUT_OF_MEMORY, "the host has no room for a copy of g_idx");
    TRY(device_synchronize(device, stream));
    TRY(download(device, checkpoint, order));

    packing->group_k = (int)common_start(checkpoint, order, false);
    packing->is_reordered = packing->group_k < SMALLEST_GROUP;
    if (!packing->is_reordered)
        return DIRK_OK;
    int64_t common = common_start(checkpoint, order, true);
    packing->group_k = common < SMALLEST_GROUP ? PADDED_GROUP : (int)common;
    for (int64_t matrix = 0; matrix < matrices; matrix++) {
        int64_t end = place_groups(checkpoint, order, matrix);
        packing->packed_k = MAX(packing->packed_k, end);
    }
    if (packing->packed_k > LARGEST_EXTENT)
        return UNSUPPORTED("with its groups padded, k is " D64 "; it may be at most 2^30", packing->packed_k);
    return DIRK_OK;
}

dirk_status order_write(Device *device, const Checkpoint *checkpoint, Order *order, const PackedLayout *layout,
                        DeviceAddress packed) {
    size_t bytes = (size_t)(layout->blocks * PACKED_BLOCK_K) * sizeof *order->order;
    if (!(order->order = malloc(bytes)))
        return error_set(DIRK_OUT_OF_MEMORY, "the host has no room to sort g_idx");
    for (int64_t matrix = 0; matrix < checkpoint->matrices; matrix++) {
        const int32_t *groups = groups_of(checkpoint, order, matrix);
        memset(order->order, -1, bytes);
        place_groups(checkpoint, order, matrix);
        for (int32_t i = 0; i < checkpoint->k; i++)
            order->order[order->counts[groups[i]]++] = i;
        DeviceAddress to = packed + (uint64_t)(matrix * layout->matrix_bytes + layout->order);
        TRY(device_upload(device, to, order->order, bytes));
    }
    return DIRK_OK;
}

void order_free(Order *order) {
    free(order->groups);
    free(order->counts);
    free(order->order);
}
