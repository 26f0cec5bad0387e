/* arithmetic.c: the instructions with which the portable GEMM multiplies a product's types. */
#include "ops/gemm/portable/shape.h"
#include <string.h>

static bool is_half(dirk_type type) { return type == DIRK_F16 || type == DIRK_BF16; }

/* The real type that tensor cores would take. An 8-bit integer beside a 16-bit float is widened to it. */
static dirk_type multiplied_type(const Gemm *gemm) {
    switch (gemm->math) {
    case DIRK_MATH_TF32:
    case DIRK_MATH_3XTF32: return DIRK_TF32;
    case DIRK_MATH_F16: return DIRK_F16;
    case DIRK_MATH_BF16: return DIRK_BF16;
    default: return real_type(is_half(gemm->b.type) ? gemm->b.type : gemm->a.type);
    }
}

static Feature mma_feature(dirk_type type) {
    switch (type) {
    case DIRK_F16: return HAS_MMA_F16;
    case DIRK_BF16: return HAS_MMA_BF16;
    case DIRK_TF32: return HAS_MMA_TF32;
    case DIRK_F64: return HAS_MMA_F64;
    default: return HAS_MMA_INT8;
    }
}

static bool suits_tensor_cores(const DeviceInfo *device, const Gemm *gemm) {
    dirk_type type = multiplied_type(gemm);
    if (element_bits(type) < 8 || is_fp8(type) || is_sparse(gemm))
        return true; /* these have no other instructions, and gemm_check_types has checked the target */
    if (type == DIRK_F32 || gemm->math == DIRK_MATH_FMA)
        return false;
    return device->has_tensor_cores && arch_has(device->arch, mma_feature(type));
}

static Multiplier multiplier_for(const DeviceInfo *device, const Gemm *gemm) {
    if (suits_tensor_cores(device, gemm))
        return arch_has(device->arch, HAS_MMA_M16N8K8) ? MULTIPLY_MMA : MULTIPLY_QUAD_PAIRS;
    if (gemm->accumulator == DIRK_S32 && arch_has(device->arch, HAS_DP4A))
        return MULTIPLY_DP4A;
    return gemm->accumulator == DIRK_F16 && arch_has(device->arch, HAS_FAST_F16) ? MULTIPLY_HALF2 : MULTIPLY_FMA;
}

static int parts_of_element(const Gemm *gemm) { return is_complex(&gemm->a) ? 2 : 1; }

/* An integer product that may overflow keeps a low and a high accumulator for each real number. */
static int accumulators_per_part(const Gemm *gemm) { return may_overflow_s32(gemm) ? 2 : 1; }

static Arithmetic with_tensor_cores(const Gemm *gemm, Multiplier multiplier) {
    int parts = parts_of_element(gemm);
    int staged_bytes = parts * (int)element_bytes(multiplied_type(gemm));
    int accumulators = accumulators_per_part(gemm) * (gemm->math == DIRK_MATH_GAUSSIAN ? 3 : parts);
    /* A k-tile is 64 bytes deep in each plane. Elements of 8 bytes or more, sparse MMAs and packed weights need twice
     * that. */
    bool is_deep = gemm->accumulator == DIRK_F64 || staged_bytes == 8 || is_sparse(gemm) || gemm->b.packing;
    int planes = gemm->a.imaginary ? 2 : 1;
    return (Arithmetic){.multiplier = multiplier,
                        .staged_bytes = staged_bytes,
                        .accumulator_bytes = accumulators * (int)element_bytes(gemm->accumulator),
                        .tile_k = (is_deep ? 128 : 64) / staged_bytes * planes};
}

static Arithmetic without_tensor_cores(const DeviceInfo *device, const Gemm *gemm, Multiplier multiplier) {
    enum { SHALLOWEST_K_TILE = 4 };
    int parts = parts_of_element(gemm);
    int accumulator_bytes = MAX((int)element_bytes(gemm->accumulator), REGISTER_BYTES);
    int part_bytes = accumulator_bytes; /* FMA's operands are converted as they are staged */
    if (multiplier == MULTIPLY_DP4A)
        part_bytes = 1;
    else if (multiplier == MULTIPLY_HALF2)
        part_bytes = 2;
    /* Without cp.async a k-tile waits in registers, so it is half as deep, except in f64. */
    int depth_bytes = arch_has(device->arch, HAS_CP_ASYNC) || gemm->accumulator == DIRK_F64 ? 64 : 32;
    return (Arithmetic){.multiplier = multiplier,
                        .staged_bytes = parts * part_bytes,
                        .accumulator_bytes = parts * accumulators_per_part(gemm) * accumulator_bytes,
                        .tile_k = MAX(depth_bytes / (parts * part_bytes), SHALLOWEST_K_TILE)};
}

Arithmetic arithmetic_for(const DeviceInfo *device, const Gemm *gemm) {
    Multiplier multiplier = multiplier_for(device, gemm);
    if (uses_tensor_cores(multiplier))
        return with_tensor_cores(gemm, multiplier);
    return without_tensor_cores(device, gemm, multiplier);
}

/* What a target needs for an MMA of this type to have 16 rows, rather than 8. */
static Feature feature_for_16_rows(dirk_type type) {
    if (type == DIRK_F64)
        return HAS_MMA_F64_M16;
    return element_bits(type) == 16 ? HAS_MMA_M16N8K8 : HAS_MMA_M16N8K16;
}

/* The m, n and k of the instruction that the library uses, in elements. Without tensor cores it is 1 x 1 x k. */
static void usual_instruction(Arch arch, const Gemm *gemm, Multiplier multiplier, int instruction[3]) {
    dirk_type type = multiplied_type(gemm);
    if (!uses_tensor_cores(multiplier)) {
        instruction[0] = instruction[1] = 1;
        instruction[2] = multiplier == MULTIPLY_DP4A ? 4 : 1;
        return;
    }
    instruction[0] = arch_has(arch, feature_for_16_rows(type)) ? 16 : 8;
    instruction[1] = 8;
    int k_bits = arch_has(arch, HAS_MMA_M16N8K16) ? 256 : 128;
    if (type == DIRK_F64 || multiplier == MULTIPLY_QUAD_PAIRS)
        instruction[2] = 4;
    else
        instruction[2] = (k_bits / (int)element_bits(type)) << is_sparse(gemm);
}

dirk_status choose_instruction(Arch arch, const Gemm *gemm, Multiplier multiplier, const PortablePlan *given,
                               int instruction[3]) {
    int per_byte = elements_per_byte(gemm->a.type);
    usual_instruction(arch, gemm, multiplier, instruction);
    if (given && memcmp(given->instruction, instruction, sizeof given->instruction) != 0) {
        const int *wanted = given->instruction;
        bool has_a_choice = multiplier == MULTIPLY_MMA && !is_sparse(gemm);
        if (!has_a_choice || wanted[1] != instruction[1] || wanted[2] % per_byte)
            return UNSUPPORTED("the instruction is %dx%dx%d, and for this problem it must be %dx%dx%d", wanted[0],
                               wanted[1], wanted[2], instruction[0], instruction[1], instruction[2]);
        memcpy(instruction, wanted, sizeof given->instruction);
    }
    instruction[2] /= per_byte;
    return DIRK_OK;
}
