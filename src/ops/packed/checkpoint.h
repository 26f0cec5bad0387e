/* checkpoint.h: quantised weights as a checkpoint stores them, once their types and shapes have been checked. */
#ifndef OPS_PACKED_CHECKPOINT_H
#define OPS_PACKED_CHECKPOINT_H
#include "ops/packed/layout.h"

#define STORED_TENSORS(X) X(data) X(scales) X(zeros) X(g_idx) X(global_scale)
enum { STORED_TENSOR_COUNT = 5 };
enum { STORED_MATRICES, STORED_ROWS, STORED_COLUMNS, STORED_MODES }; /* of a dirk_stored's shape and strides */

typedef struct {
    const char *format; /* as the caller names it */
    const char *reader; /* the function of lib/kernels/packed/formats.py */
    int64_t matrices, n, k;
    int64_t group_rows, group_k; /* that one of the checkpoint's scales covers */
    Packing packing;
    /* Each has strides, and those of its extents of 1 are 0. One that is read as raw bytes has the type u8. */
    union {
        struct {
#define AS_STORED(name) dirk_stored name;
            STORED_TENSORS(AS_STORED)
        };
        dirk_stored tensors[STORED_TENSOR_COUNT];
    };
} Checkpoint;

extern const char *const stored_tensor_names[STORED_TENSOR_COUNT];

/* formats.c. Refuses arguments that do not fit their format. If there is a g_idx, order_read completes the packing. */
dirk_status checkpoint_read(const dirk_pack_args *args, Checkpoint *checkpoint);

/* order.c. A copy of g_idx on the host, with room to count the groups of one matrix and to hold its order. */
typedef struct {
    int32_t *groups, *counts, *order;
} Order;

/* Waits for the stream, checks g_idx, and settles the size of the packed groups and whether k is reordered. */
dirk_status order_read(Device *device, dirk_stream stream, Checkpoint *checkpoint, Order *order);

/* Sorts each matrix's k by its groups, and writes that order into the packed weights. */
dirk_status order_write(Device *device, const Checkpoint *checkpoint, Order *order, const PackedLayout *layout,
                        DeviceAddress packed);

void order_free(Order *order);
#endif
