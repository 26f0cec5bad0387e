/* addressing.h: what the direct and the bundled kernel share. They address the tensors themselves, by
 * lib/kernels/conv/tensors.py, and take only D and the epilogue from the GEMM. */
#ifndef OPS_CONV_NARROW_ADDRESSING_H
#define OPS_CONV_NARROW_ADDRESSING_H
#include "ops/conv/conv.h"

/* tensors.py describes the fields. */
typedef struct {
    const char *type;
    int vector;
    bool is_along_width;
} TensorAccess;

extern const RecordType tensor_access_type;

/* Whether the tensors' types and strides suit these kernels, which add up their products in f32. */
bool has_addressable_floats(const Conv *conv);

/* The elements in the longest aligned vectors of a tensor's channels, or of its rows. They are 1 if there are none. */
int64_t channel_alignment(const Tensor *tensor);
int64_t width_alignment(const Conv *conv, const Tensor *tensor);

/* Binds the tensors and the epilogue, and fills in the form. */
void bind_conv(KernelCall *call, const Conv *conv, const Lowering *lowering, GemmForm *form);

/* How many splits of a weight gradient the workspace has room for, as far as any tiling could want them. */
int64_t most_partial_results(const Launcher *launcher, const Conv *conv);

typedef dirk_status SplitLaunch(const Launcher *launcher, const Conv *conv, const void *shape, const Tiling *tiling,
                                const Lowering *lowering);

/* Chooses a tiling and launches the kernel. If that splits a weight gradient, it then adds up the splits. */
dirk_status launch_in_splits(const Launcher *launcher, const Conv *conv, const Family *family, const void *shape,
                             SplitLaunch *launch);
#endif
