#include "mlir/lower.h"

void coordinates_of(const MlirType *type, int64_t flat, int64_t *at) {
    for (uint32_t i = type->rank; i--; flat /= type->shape[i])
        at[i] = flat % type->shape[i];
}
