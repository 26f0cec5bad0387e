/* What a kernel's name leaves to Dirk. */
#include "ops/catalogue.h"

static bool is_planar_kernel(const NamedKernel *kernel) {
    return kernel->variant.gemm_kind == GEMM_PLANAR || kernel->variant.gemm_kind == GEMM_PLANAR_ARRAY;
}

static int first_with_instruction(const NamedKernel *kernel) {
    const int *shape = kernel->demands.instruction;
    dirk_type a = kernel->types[0];
    bool is_multistage = kernel->tiling.stages > 2 && kernel->groups != GROUPS_DEPTHWISE;
    if (!kernel->uses_tensor_cores)
        return is_multistage ? 80 : a == DIRK_F16 ? 60 : kernel->accumulator == DIRK_S32 ? 61 : 50;
    if (kernel->accumulator == DIRK_F64)
        return shape[0] == 8 ? 80 : 90;
    if (a == DIRK_F16 && shape[0] == 8)
        return 70;
    bool is_turings = (shape[0] == 8 || (a == DIRK_F16 && shape[2] == 8)) && kernel->operation != OPERATION_SPGEMM &&
                      (a != DIRK_B1 || kernel->math == DIRK_MATH_XOR_POPC);
    return is_fp8(a) ? 89 : is_turings && !is_multistage ? 75 : 80;
}

/* A later architecture may be the first whose shared memory holds the stages. */
static int first_with_room(const NamedKernel *kernel, int sm) {
    const Tiling *tiling = &kernel->tiling;
    int64_t a = tiling->tile_m * MAX(element_bits(kernel->types[0]), 8) >> (kernel->operation == OPERATION_SPGEMM);
    int64_t b = tiling->tile_n * MAX(element_bits(kernel->types[1]), 8);
    int64_t bytes = (a + b) / 8 * tiling->tile_k * tiling->stages << is_planar_kernel(kernel);
    if (!kernel->uses_tensor_cores) /* each line may be padded by a vector */
        bytes += 2 * 16 * tiling->tile_k * tiling->stages;
    if (sm == 70 || bytes <= arch_shared_limit((Arch){sm, false})) /* Volta's instruction is compiled for it alone */
        return sm;
    return sm < 80 && bytes <= arch_shared_limit((Arch){80, false}) ? 80 : 90;
}

int first_architecture(const NamedKernel *kernel) { return first_with_room(kernel, first_with_instruction(kernel)); }

/* Four warps if their sums fit 128 registers with room for the rest, and otherwise eight or sixteen. */
void choose_warps(NamedKernel *kernel) {
    Tiling *tiling = &kernel->tiling;
    bool is_planar = is_planar_kernel(kernel);
    bool is_lean = kernel->uses_tensor_cores && element_bits(kernel->types[0]) <= 16 && !is_planar;
    int64_t words = (int64_t)tiling->tile_m * tiling->tile_n * MAX(element_bytes(kernel_sums(kernel)) / 4, 1)
                    << is_planar;
    int64_t count = words <= (is_lean ? 128 * 128 : 64 * 128) ? 4 : words <= 256 * 128 ? 8 : 16;
    tiling->warps_m = tiling->warps_n = 1;
    for (; count > 1; count /= 2) {
        int rows = tiling->tile_m / tiling->warps_m, columns = tiling->tile_n / tiling->warps_n;
        if (rows % 32 == 0 && (rows >= columns || columns % 32))
            tiling->warps_m *= 2;
        else if (columns % 32 == 0)
            tiling->warps_n *= 2;
    }
}
