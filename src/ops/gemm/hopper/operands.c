/* operands.c: brings A and B into the form that TMA and wgmma need, by copies in the workspace where they lack it. */
#include "ops/gemm/hopper/hopper.h"

enum {
    LONGEST_K = 1 << 30,     /* the kernel counts k in 32 bits */
    SMALLEST_REPACKED_K = 32 /* below it, another launch costs more than it gains */
};

typedef struct {
    const GemmForm *form;
    bool takes_low_part;
} RepackPlan;

static const RecordField repack_fields[] = {NESTED_FIELD(RepackPlan, form, gemm_form_type),
                                            PLAIN_FIELD(RepackPlan, takes_low_part)};
static const RecordType repack_type = RECORD_TYPE("dirk.kernels.gemm.hopper.repack", "Plan", repack_fields);

bool suits_tma(const Operand *x) {
    const int64_t stride_limit = 1ll << (x->ranged ? 34 : 40); /* bytes, in a tensor map */
    int64_t longest_stride = MAX(x->ld, MAX(x->batch_strides[0], x->batch_strides[1]));
    return operand_alignment(x) >= TMA_ALIGNMENT && longest_stride < stride_limit / element_bytes(x->type);
}

/* Whether wgmma has a type that can hold its elements. */
static bool is_real(const Operand *x) { return !is_complex(x) && x->type != DIRK_B1; }

/* The host may already know that no product of an operand suits TMA. */
static bool may_suit_tma(const Operand *x) { return x->is_indirect || x->lds || !x->ld || suits_tma(x); }

/* Whether it is row- or column-major, with whole bytes for each element. */
static bool is_plain(const Operand *x) { return element_bits(x->type) >= 8 && !is_interleaved(x->layout); }

bool hopper_has_kernel(const Launcher *launcher, const Gemm *gemm) {
    if (!arch_has(launcher->device->arch, HAS_WGMMA))
        return false;
    bool needs_fma = gemm->math == DIRK_MATH_FMA || (gemm->a.type == DIRK_F32 && gemm->math == DIRK_MATH_DEFAULT);
    if (needs_fma || gemm->accumulator == DIRK_F64 || may_overflow_s32(gemm) || !hopper_takes_scales(gemm))
        return false;
    if (!hopper_takes_packing(gemm))
        return false;
    if (!gemm->k || gemm->k > LONGEST_K || gemm->is_in_place)
        return false;
    if (needs_own_maps(gemm) && !(may_have_own_maps(launcher, gemm) && may_suit_tma(&gemm->d)))
        return false;
    /* Picked rows are copied in whole vectors, and their pitch has 32 bits. */
    if (gemm->a_rows && (gemm->k * element_bytes(gemm->a.type) % VECTOR_BYTES || gemm->a.ld > INT32_MAX))
        return false;
    if (gemm->group_ends && gemm->math == DIRK_MATH_3XTF32)
        return false;
    if (!is_real(&gemm->a) || !is_real(&gemm->b) || !is_real(&gemm->d))
        return false;
    return is_plain(&gemm->d) && (!is_sparse(gemm) || is_plain(&gemm->a));
}

/* Starts an arrangement with the operands as they are. */
static void choose_main_loop(const Gemm *gemm, Arrangement *arrangement) {
    bool rounds_to_16_bits = gemm->math == DIRK_MATH_F16 || gemm->math == DIRK_MATH_BF16;
    int64_t a_bits = element_bits(gemm->a.type), b_bits = element_bits(gemm->b.type);
    arrangement->product = *gemm;
    arrangement->given = rounds_to_16_bits ? gemm : NULL;
    arrangement->register_side = NO_SIDE;
    arrangement->maps = arrangement->left_sizes = 0;
    if (gemm->b.packing) {
        arrangement->loop = LOOP_DECODING;
        arrangement->register_side = 1;
    } else if (gemm->math == DIRK_MATH_3XTF32) {
        /* The other operand has its low part written out. That is the triangle, which is copied anyway, or else the
         * smaller one. SwiGLU cannot transpose, so its B never goes through registers. */
        arrangement->loop = LOOP_THREE_PRODUCT;
        if (has_triangular_input(gemm))
            arrangement->register_side = gemm->a.triangle.sign != 0;
        else
            arrangement->register_side = gemm->n > gemm->m && !is_gated(gemm) && !gemm->is_batch_invariant;
    } else if (a_bits != b_bits && (a_bits == 8 || !is_gated(gemm))) {
        arrangement->loop = LOOP_WIDENING;
        arrangement->register_side = b_bits == 8;
    } else if (is_fp8(gemm->a.type) && gemm->math != DIRK_MATH_FAST_ACCUM) {
        arrangement->loop = LOOP_PROMOTING;
    } else {
        arrangement->loop = LOOP_PLAIN;
    }
}

/* The type in which the main kernel needs an operand. */
static dirk_type type_needed(const Gemm *gemm, const Arrangement *arrangement, int side) {
    dirk_type own = gemm->operands[side].type, other = gemm->operands[!side].type;
    if (gemm->math == DIRK_MATH_F16 || gemm->math == DIRK_MATH_BF16)
        return gemm->math == DIRK_MATH_F16 ? DIRK_F16 : DIRK_BF16;
    if (element_bits(own) == 4) /* wgmma has no 4-bit types */
        return own == DIRK_S4 ? DIRK_S8 : DIRK_U8;
    bool copy_widens = arrangement->loop != LOOP_WIDENING && element_bits(other) > element_bits(own);
    return copy_widens ? other : own;
}

/* Turns an operand into a packed copy in the workspace, if there is room and it is worth a launch. A row or column that
 * is longer than a cache line starts on one. */
static bool place_copy(const Launcher *launcher, const Gemm *gemm, Operand *x) {
    bool by_rows = x->layout == DIRK_ROW_MAJOR;
    int64_t bytes = element_bytes(x->type);
    int64_t length_bytes = (by_rows ? x->columns : x->rows) * bytes;
    x->ld = ceil_to(length_bytes, length_bytes > LINE_BYTES ? LINE_BYTES : TMA_ALIGNMENT) / bytes;
    Wide size = (Wide)x->ld * (by_rows ? x->rows : x->columns);
    for (int level = 0; level < 2; level++)
        if (x->batch_strides[level]) {
            x->batch_strides[level] = (int64_t)size;
            size *= gemm->batches[level];
        }
    bool is_worthwhile = gemm->k >= SMALLEST_REPACKED_K || launcher->overrides.plan || gemm->is_batch_invariant;
    if (!is_worthwhile || size * bytes > workspace_room(launcher->workspace))
        return false;
    x->data = workspace_take(launcher->workspace, (size_t)(size * bytes));
    return true;
}

bool hopper_arrange_in_place(const Gemm *gemm, Arrangement *arrangement) {
    choose_main_loop(gemm, arrangement);
    return arrangement->register_side == NO_SIDE && type_needed(gemm, arrangement, 0) == gemm->a.type;
}

/* Whether an operand, which already has the type that the kernel needs, must be k-major. */
static bool must_be_k_major(const Arrangement *arrangement, int side, bool loads_by_threads) {
    const Gemm *product = &arrangement->product;
    dirk_type type = product->operands[side].type;
    if (product->b.packing) /* ldmatrix reads the activations of a narrow tile */
        return true;
    /* With SwiGLU and an n-major B, a box starts at the second half of n. */
    if (side && is_gated(product) && product->n / 2 * element_bytes(type) % TMA_ALIGNMENT)
        return true;
    /* wgmma transposes only 16-bit types. Loads into registers transpose any, and cp.async those of 32 bits. */
    bool can_transpose = element_bits(type) == 16 || side == arrangement->register_side ||
                         (loads_by_threads && element_bits(type) == 32);
    return !can_transpose;
}

/* Ranges of k would cut the lines of 8-bit operands, which must be k-major. The kernel then reads A and B whole, and
 * clears the terms of other ranges. The order of its sums depends on where a range lies. */
static bool leaves_operands_whole(const Gemm *gemm) {
    bool has_bytes = element_bits(gemm->a.type) == 8 && element_bits(gemm->b.type) == 8;
    return gemm->group_axis == DIRK_AXIS_K && has_bytes && (!gemm->is_batch_invariant || has_block_scales(gemm));
}

bool hopper_arrange(const Launcher *launcher, const Gemm *gemm, Arrangement *arrangement) {
    const HopperPlan *plan = given_plan(launcher, &hopper_plan_type);
    bool has_own_maps = needs_own_maps(gemm);
    bool loads_by_threads = plan && plan->loader == LOADER_CP_ASYNC;
    choose_main_loop(gemm, arrangement);
    for (int side = 0; side < 2; side++) {
        const Operand *given = &gemm->operands[side];
        Operand *x = &arrangement->product.operands[side];
        x->type = type_needed(gemm, arrangement, side);
        if (leaves_operands_whole(gemm))
            x->ranged = RANGED_NONE;
        if (is_cut_within_lines(x)) /* a box of TMA's must start on a multiple of 16 bytes */
            x->layout = transposed(*x).layout;
        if (must_be_k_major(arrangement, side, loads_by_threads))
            x->layout = k_major_layout(side);
        if (is_cut_within_lines(x))
            return false;
        /* A triangle's copy is a full matrix. The kernel needs to know of it only to skip the k-tiles of zeros. */
        x->triangle = (Triangle){.sign = given->triangle.is_mirrored ? 0 : given->triangle.sign};
        bool differs = x->type != given->type || x->layout != given->layout || given->triangle.sign;
        bool needs_copy = differs || (!loads_by_threads && !(has_own_maps ? may_suit_tma(x) : suits_tma(x)));
        bool can_copy = !has_own_maps && (side || !gemm->a_rows);
        if (needs_copy && !(can_copy && place_copy(launcher, gemm, x)))
            return false;
    }
    if (has_own_maps)
        return place_maps(launcher, arrangement);
    if (arrangement->loop != LOOP_THREE_PRODUCT)
        return true;
    arrangement->low = arrangement->product.operands[!arrangement->register_side];
    arrangement->low.type = DIRK_TF32;
    return place_copy(launcher, gemm, &arrangement->low);
}

/* The kernel sees the copy as a product whose A is read and whose row-major D is written. */
static NOINLINE dirk_status repack(const Launcher *launcher, const Gemm *gemm, Operand from, Operand to,
                                   bool takes_low_part) {
    if (to.layout != DIRK_ROW_MAJOR) {
        from = transposed(from);
        to = transposed(to);
    }
    Gemm copy = {.m = to.rows, .n = to.columns, .k = to.columns, .alpha = {1}, .accumulator = DIRK_F32};
    for (int level = 0; level < 2; level++)
        copy.batches[level] = to.batch_strides[level] ? gemm->batches[level] : 1;
    to.triangle.sign = 0;
    copy.a = from;
    copy.b = copy.d = to;
    GemmForm form;
    const RepackPlan plan = {&form, takes_low_part};
    KernelCall call;
    call_start(&call, &repack_type, &plan);
    bind_gemm(&call, &copy, &form);
    return launcher_launch(launcher, &call);
}

dirk_status hopper_launch_copies(const Launcher *launcher, const Gemm *gemm, const Arrangement *arrangement) {
    const Operand *copies = arrangement->product.operands;
    for (int side = 0; side < 2; side++)
        if (copies[side].data != gemm->operands[side].data)
            TRY(repack(launcher, gemm, gemm->operands[side], copies[side], false));
    if (arrangement->loop != LOOP_THREE_PRODUCT)
        return DIRK_OK;
    return repack(launcher, gemm, copies[!arrangement->register_side], arrangement->low, true);
}
