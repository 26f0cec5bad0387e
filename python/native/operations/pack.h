/* pack.h: a dirk.Packed as the b of a product. */
#ifndef NATIVE_OPERATIONS_PACK_H
#define NATIVE_OPERATIONS_PACK_H
#include "../native.h"
#include <dirk/pack.h>

typedef struct {
    const Tensor *memory; /* NULL if b is an ordinary tensor */
    dirk_packing packing;
    Tensor stand_in; /* a contiguous tensor of the weights' shape, without memory */
    int64_t shape[3];
} PackedInput;

/* As call_input, but for packed weights it gives their stand-in, which the caller reads as it would any b. */
Tensor *call_weights(Call *call, PyObject *object, const char *name, PackedInput *packed);

/* Once the arguments have been read, puts the packed weights in the place of their stand-in. */
void replace_stand_in(const PackedInput *packed, dirk_gemm_args *args);
#endif
