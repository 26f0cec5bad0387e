/* How a product is multiplied, and which products stay with the real library. Each `against` gives the reason, or NULL
 * for a call that Dirk should take. The rule looks only at sizes and types, so a program's results repeat. It follows
 * docs/performance.md, as python/dirk/torch/_rule.py does. */
#include "standins/blas/product.h"
#include <stdlib.h>
#include <string.h>

static bool is_tf32_forbidden;

__attribute__((constructor)) static void read_override(void) {
    const char *value = getenv("NVIDIA_TF32_OVERRIDE");
    is_tf32_forbidden = value && strcmp(value, "0") == 0;
}

dirk_math math_for(int compute_type, dirk_type operands) {
    if (compute_type == COMPUTE_32F_FAST_TF32 && (operands == DIRK_F32 || operands == DIRK_CF32))
        return is_tf32_forbidden ? DIRK_MATH_DEFAULT : DIRK_MATH_TF32;
    if (compute_type == COMPUTE_32F_FAST_16F && operands == DIRK_F32)
        return DIRK_MATH_F16;
    return compute_type == COMPUTE_32F_FAST_16BF && operands == DIRK_F32 ? DIRK_MATH_BF16 : DIRK_MATH_DEFAULT;
}

const char *against_compute_type(int compute_type) {
    bool is_measured = compute_type == COMPUTE_16F || compute_type == COMPUTE_32F || compute_type == COMPUTE_64F ||
                       compute_type == COMPUTE_32I || compute_type == COMPUTE_32F_FAST_TF32;
    return is_measured ? NULL : "Dirk has not been measured in this compute type or math mode";
}

const char *against_product(const Product *product) {
    const View *a = &product->a, *d = &product->d;
    int64_t narrow = MIN(d->rows, d->columns), k = a->columns;
    dirk_matrix unused;
    if (a->type == DIRK_F64 || is_complex(a->type) || a->imaginary)
        return "cuBLAS is as fast in float64 and complex types";
    if (a->is_indirect || !as_matrix(a, &unused) || !as_matrix(&product->b, &unused) || !as_matrix(d, &unused))
        return "Dirk has not been measured with arrays of pointers or with this layout";
    if (a->type == DIRK_F32 && product->math == DIRK_MATH_DEFAULT && (narrow < 8 || narrow >= 1024))
        return "cuBLAS is faster for float32 vectors and large float32 matrices";
    return k < 64 || (narrow < 16 && k < (bytes_of(a->type) == 2 ? 512 : 1024)) ? "cuBLAS is faster for a short k"
                                                                                : NULL;
}
