/* product.h: packed weights as the B of a GEMM.
 *
 * Their Operand has A's type, which they are decoded to, and is k-major. Its ld is the distance between strips and its
 * batch strides are those between matrices, both in elements of that type. */
#ifndef OPS_PACKED_PRODUCT_H
#define OPS_PACKED_PRODUCT_H
#include "ops/gemm/gemm.h"
#include "ops/packed/layout.h"

static inline bool is_reordered(const Operand *x) { return x->packing && packing_of(x->packing).is_reordered; }

/* Validates B, once the product has its sizes and A. `is_used` is false if nothing will read it. */
dirk_status read_packed(const dirk_gemm_args *args, bool is_used, Gemm *gemm);

/* Once the product has its epilogue, adds the factor that the weights may have for each column. */
dirk_status read_packed_factors(Gemm *gemm);

/* Launches the product, after a copy of A in the weights' order if they have one of their own. */
dirk_status packed_dispatch(const Launcher *launcher, const Gemm *gemm);
#endif
