/* mma.h: what mma.sync and wgmma share: operands unpacked into plain matrices, their product, and its way back into
 * the accumulators. Products of the narrow types are exact in f32, so only their sum rounds. */
#ifndef SIM_MMA_H
#define SIM_MMA_H
#include "sim/machine.h"
#include "sim/numbers.h"

enum { MOST_M = 64, MOST_N = 256, MOST_K = 256 };

/* Row-major and packed, for the instruction's m, n and k. */
typedef struct Tiles {
    float a[MOST_M * MOST_K], b[MOST_K * MOST_N], product[MOST_M * MOST_N];
    bool garbage_rows[MOST_M], garbage_columns[MOST_N], has_garbage;
    const Instruction *origin;
} Tiles;

Tiles *tiles_begin(Run *run);
void tiles_mark_garbage(Tiles *tiles, bool *line, const Instruction *origin);

static inline float mma_element(Type type, uint32_t bits) {
    return sim_types[type].class == CLASS_FLOAT ? (float)real_from_bits(type, bits)
                                                : (float)(int64_t)extend_as(bits, type);
}

/* first_row: of the warp's share of A and the product. old: NULL to overwrite the accumulators. */
void tiles_load_a(Tiles *tiles, Warp *warp, const Instruction *in, const Operand *fragment, unsigned first_row);
void tiles_multiply(Tiles *tiles, const Instruction *in);
void tiles_accumulate(const Tiles *tiles, Warp *warp, const Instruction *in, const Operand *old, Type old_type,
                      unsigned first_row);

/* Whether the operand has the registers for this many elements of a warp. */
static inline bool holds(const Operand *fragment, unsigned elements, Type type) {
    return operand_count(fragment) * WARP_SIZE * MAX(sim_types[type].bits, 32u) == elements * sim_types[type].bits;
}
#endif
