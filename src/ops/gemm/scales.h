/* scales.h: the scales of a block-scaled A or B. A line is a row of A or a column of B, so both are alike here. */
#ifndef OPS_GEMM_SCALES_H
#define OPS_GEMM_SCALES_H
#include "ops/gemm/operand.h"
#include "ops/launch/call.h"

/* Blackwell's tiles of scales. */
enum { SCALE_TILE_LINES = 128, SCALE_TILE_DEPTH = 4 };

typedef struct {
    dirk_type type; /* 0 if the operand has no block scales */
    DeviceAddress data;
    int lines, depth; /* of a block: across k, and along it */
    bool is_tiled;    /* the strides then separate whole tiles */
    bool is_indirect;
    bool is_packed; /* only in groups, where the strides follow from sizes that the host does not know */
    int64_t line_stride, depth_stride, batch_strides[2];
} BlockScales;

/* lib/kernels/gemm/form.py describes the fields. */
typedef struct {
    const char *type;
    int lines, depth;
    bool is_tiled, is_indirect, is_packed;
} ScalesForm;

extern const RecordType scales_form_type;

/* Binds the address and the strides under a prefix. Returns `form`, filled in, or NULL if there are no scales. */
const ScalesForm *bind_scales(KernelCall *call, const char *prefix, const BlockScales *scales, ScalesForm *form);
#endif
