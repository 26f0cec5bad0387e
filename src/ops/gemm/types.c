/* types.c: the combinations of types, math and layouts that dirk_gemm has kernels for. A refusal names the nearest
 * combination that works. */
#include "ops/gemm/gemm.h"
#include <stdio.h>

#define T(type) (1u << DIRK_##type)
#define M(math) (1u << DIRK_MATH_##math)

enum {
    HALVES = T(F16) | T(BF16),
    FP8S = T(E4M3) | T(E5M2),
    BYTES = T(S8) | T(U8),
    NIBBLES = T(S4) | T(U4),
    OUTPUTS = HALVES | T(F32) | T(TF32) | FP8S | BYTES | T(S32),
    VECTORS = HALVES | T(F32) | T(F64) | T(S32)
};

/* What is allowed for some pairs of operand types. Each set is a mask of dirk_type or of dirk_math. */
typedef struct {
    unsigned a, b;
    unsigned maths; /* besides the default */
    unsigned accumulators;
    unsigned outputs; /* of C, D and the residual */
    Feature needs;
    bool can_be_sparse;
    const char *instead; /* the type to suggest on a GPU that lacks the feature */
} TypeRule;

static const TypeRule rules[] = {
    {T(F16), T(F16), M(FMA), T(F32) | T(F16), OUTPUTS, ANY_TARGET, true, NULL},
    {T(BF16), T(BF16), M(FMA), T(F32), OUTPUTS, ANY_TARGET, true, NULL},
    {T(F32), T(F32), M(FMA) | M(TF32) | M(3XTF32) | M(F16) | M(BF16), T(F32), OUTPUTS, ANY_TARGET, true, NULL},
    {T(TF32), T(TF32), M(TF32), T(F32), OUTPUTS, ANY_TARGET, true, NULL},
    {T(F64), T(F64), M(FMA), T(F64), T(F64) | T(F32), ANY_TARGET, false, NULL},
    {FP8S, FP8S, M(FAST_ACCUM), T(F32), OUTPUTS, HAS_MMA_FP8, true, "f16"},
    {T(E2M1), T(E2M1) | FP8S, 0, T(F32), OUTPUTS, ANY_TARGET, false, NULL},
    {FP8S, T(E2M1), 0, T(F32), OUTPUTS, ANY_TARGET, false, NULL},
    {BYTES, BYTES, M(FMA), T(S32), OUTPUTS | NIBBLES, ANY_TARGET, true, NULL},
    {NIBBLES, NIBBLES, 0, T(S32), OUTPUTS | NIBBLES, HAS_MMA_INT4, true, "s8 or u8"},
    {T(B1), T(B1), M(XOR_POPC), T(S32), OUTPUTS | NIBBLES, HAS_MMA_B1_XOR, false, "u8"},
    {T(F16), BYTES, M(FMA), T(F32) | T(F16), OUTPUTS, ANY_TARGET, false, NULL},
    {BYTES, T(F16), M(FMA), T(F32) | T(F16), OUTPUTS, ANY_TARGET, false, NULL},
    {T(BF16), BYTES, M(FMA), T(F32), OUTPUTS, ANY_TARGET, false, NULL},
    {BYTES, T(BF16), M(FMA), T(F32), OUTPUTS, ANY_TARGET, false, NULL},
    {T(CF32), T(CF32), M(FMA) | M(TF32) | M(3XTF32), T(F32), T(CF32), ANY_TARGET, false, NULL},
    {T(CF64), T(CF64), M(FMA) | M(GAUSSIAN), T(F64), T(CF64), ANY_TARGET, false, NULL},
};

static int64_t largest_magnitude(dirk_type integer) {
    int64_t count = 1ll << element_bits(integer);
    return integer == DIRK_S8 || integer == DIRK_S4 ? count / 2 : count - 1;
}

bool may_overflow_s32(const Gemm *gemm) {
    return gemm->accumulator == DIRK_S32 &&
           gemm->k > INT32_MAX / (largest_magnitude(gemm->a.type) * largest_magnitude(gemm->b.type));
}

typedef struct {
    char text[128];
} Choices;

static const char *type_at(int number) { return element_name((dirk_type)number); }
static const char *math_at(int number) { return math_names[number]; }

/* Lists the members of a set, as in "a, b or c". */
static Choices choices(unsigned set, const char *(*name_at)(int)) {
    Choices list = {""};
    for (size_t used = 0; set; set &= set - 1) {
        bool is_last = !(set & (set - 1));
        const char *joint = is_last ? " or " : ", ";
        used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%s", used ? joint : "",
                                 name_at(__builtin_ctz(set)));
    }
    return list;
}

static bool has(unsigned set, unsigned member) { return set >> member & 1; }

static dirk_status find_rule(const Gemm *gemm, const TypeRule **found) {
    unsigned partners = 0;
    *found = rules;
    for (const TypeRule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (!has(rule->a, gemm->a.type))
            continue;
        partners |= rule->b;
        if (has(rule->b, gemm->b.type)) {
            *found = rule;
            return DIRK_OK;
        }
    }
    const char *a = element_name(gemm->a.type);
    if (!partners)
        return UNSUPPORTED("A is %s, which cannot be multiplied; the nearest are s8 and f64", a);
    return UNSUPPORTED("A is %s and B is %s; with that A, B must be %s", a, element_name(gemm->b.type),
                       choices(partners, type_at).text);
}

static dirk_status check_arithmetic(const DeviceInfo *device, const Gemm *gemm, const TypeRule *rule) {
    const char *a = element_name(gemm->a.type), *b = element_name(gemm->b.type);
    if (!has(rule->maths | M(DEFAULT), gemm->math))
        return UNSUPPORTED("math is %s; for %s times %s it must be %s", math_names[gemm->math], a, b,
                           choices(rule->maths | M(DEFAULT), math_at).text);
    if (!has(rule->accumulators, gemm->accumulator))
        return UNSUPPORTED("the accumulator is %s; for %s times %s it must be %s", element_name(gemm->accumulator), a,
                           b, choices(rule->accumulators, type_at).text);
    const Target *target = target_of(device->arch);
    if (!target_has(target, rule->needs))
        return UNSUPPORTED("A is %s, which needs %s, and the target is %s; the nearest here is %s", a,
                           first_target_with(rule->needs)->name, target->name, rule->instead);
    if (gemm->a.type == DIRK_B1 && gemm->math != DIRK_MATH_XOR_POPC && !target_has(target, HAS_MMA_B1_AND))
        return UNSUPPORTED("math is default, which for b1 needs %s, and the target is %s; the nearest here is xor_popc",
                           first_target_with(HAS_MMA_B1_AND)->name, target->name);
    return DIRK_OK;
}

static dirk_status check_sparsity(const DeviceInfo *device, const Gemm *gemm, const TypeRule *rule) {
    const char *a = element_name(gemm->a.type);
    if (!rule->can_be_sparse || is_complex(&gemm->a))
        return UNSUPPORTED("a_metadata is set, but %s%s times %s cannot be sparse; the nearest is the dense product",
                           gemm->a.imaginary ? "planar " : "", a, element_name(gemm->b.type));
    if (!arch_has(device->arch, HAS_MMA_SPARSE))
        return UNSUPPORTED("a_metadata is set, which needs %s, and the target is %s; the nearest here is the dense "
                           "product",
                           first_target_with(HAS_MMA_SPARSE)->name, target_of(device->arch)->name);
    dirk_math needed = gemm->a.type == DIRK_F32 ? DIRK_MATH_TF32 : DIRK_MATH_DEFAULT;
    if (gemm->math == DIRK_MATH_FMA || (needed && gemm->math != needed))
        return UNSUPPORTED("math is %s; for sparse %s it must be %s", math_names[gemm->math], a, math_names[needed]);
    if (gemm->group_sizes || gemm->a.is_indirect || is_interleaved(gemm->a.layout))
        return UNSUPPORTED("a_metadata is set, so A cannot be grouped, interleaved or a pointer array; the nearest is "
                           "a strided batch");
    return DIRK_OK;
}

/* For A and B, `k_major` is the layout that runs along k. For the other matrices it is NULL. */
static dirk_status check_layout(const char *name, const Operand *x, const dirk_layout *k_major) {
    bool interleaves = is_interleaved(x->layout);
    if (interleaves && !has(BYTES | NIBBLES, x->type))
        return UNSUPPORTED("%s is interleaved, which is for s8, u8, s4 and u4; %s must be row- or column-major", name,
                           element_name(x->type));
    if (!k_major || (!interleaves && element_bits(x->type) >= 8))
        return DIRK_OK;
    bool by_rows = *k_major == DIRK_ROW_MAJOR;
    if (x->layout == *k_major || x->layout == (by_rows ? DIRK_COLUMN_INTERLEAVED : DIRK_ROW_INTERLEAVED))
        return DIRK_OK;
    return UNSUPPORTED("%s is %s%s, so its layout must run along k: %s", name, interleaves ? "interleaved " : "",
                       element_name(x->type),
                       by_rows ? "row-major or column-interleaved" : "column-major or row-interleaved");
}

static dirk_status check_planes(const char *name, const Operand *x, const Gemm *gemm) {
    if (!x->imaginary != !gemm->a.imaginary)
        return UNSUPPORTED("A is %splanar complex and %s is%s; give an imaginary plane to all matrices, or to none",
                           gemm->a.imaginary ? "" : "not ", name, x->imaginary ? "" : " not");
    return DIRK_OK;
}

static dirk_status check_operands(const Gemm *gemm) {
    if (gemm->a.imaginary && (gemm->a.type != gemm->b.type || !has(HALVES, gemm->a.type)))
        return UNSUPPORTED("A is planar %s and B is %s; planar operands must both be f16 or both bf16, and the nearest "
                           "otherwise is cf32",
                           element_name(gemm->a.type), element_name(gemm->b.type));
    TRY(check_planes("B", &gemm->b, gemm));
    if (gemm->accumulator != DIRK_S32 && (is_interleaved(gemm->a.layout) || is_interleaved(gemm->b.layout)))
        return UNSUPPORTED("%c is interleaved, which is for products of integers; it must be row- or column-major",
                           is_interleaved(gemm->a.layout) ? 'A' : 'B');
    bool is_strided = !has_groups(gemm) && !gemm->a.is_indirect && !gemm->b.is_indirect && !gemm->a.lds &&
                      !gemm->b.lds && !gemm->a.view && !gemm->b.view;
    if (has_fp4(gemm) && !is_strided)
        return UNSUPPORTED("e2m1 is for a product or a strided batch, and not for groups, arrays or convolutions");
    TRY(check_layout("A", &gemm->a, &(dirk_layout){DIRK_ROW_MAJOR}));
    return check_layout("B", &gemm->b, &(dirk_layout){DIRK_COLUMN_MAJOR});
}

static dirk_status check_output(const char *name, const Operand *x, const Gemm *gemm, const TypeRule *rule) {
    if (!x->type)
        return DIRK_OK;
    unsigned allowed = gemm->a.imaginary ? HALVES | T(F32) : rule->outputs;
    if (!has(allowed, x->type))
        return UNSUPPORTED("%s is %s; for %s times %s it must be %s", name, element_name(x->type),
                           element_name(gemm->a.type), element_name(gemm->b.type), choices(allowed, type_at).text);
    if (x->is_conjugate)
        return UNSUPPORTED("%s has DIRK_CONJUGATE, which is for A and B", name);
    TRY(check_planes(name, x, gemm));
    return check_layout(name, x, NULL);
}

static dirk_status check_epilogue(const Gemm *gemm) {
    static const char *const names[] = {"row_scale", "column_scale", "row_bias", "column_bias"};
    const Operand *vectors[] = {&gemm->row_scale, &gemm->column_scale, &gemm->row_bias, &gemm->column_bias};
    const char *only_real = NULL; /* the name of a part that a complex product cannot have */
    if (gemm->function)
        only_real = "function";
    else if (gemm->activation)
        only_real = "activation";
    else if (gemm->amax)
        only_real = "amax";
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        if (!vectors[i]->type)
            continue;
        if (!has(VECTORS, vectors[i]->type))
            return UNSUPPORTED("%s is %s; it must be %s", names[i], element_name(vectors[i]->type),
                               choices(VECTORS, type_at).text);
        only_real = names[i];
    }
    if (only_real && is_complex(&gemm->a))
        return UNSUPPORTED("the epilogue's %s is for real products; a complex one can add C and a residual", only_real);
    if (!is_complex(&gemm->a) && (gemm->alpha[1] != 0 || gemm->beta[1] != 0))
        return UNSUPPORTED("%s_imaginary is set, but A is real; the nearest complex types are cf32 and cf64",
                           gemm->alpha[1] != 0 ? "alpha" : "beta");
    if (is_gated(gemm) && gemm->c.type && (is_interleaved(gemm->c.layout) || element_bits(gemm->c.type) < 8))
        return UNSUPPORTED("with SwiGLU, C must be row- or column-major, and of a type no narrower than s8");
    return DIRK_OK;
}

dirk_status gemm_check_types(const DeviceInfo *device, const Gemm *gemm) {
    const TypeRule *rule;
    TRY(find_rule(gemm, &rule));
    TRY(check_arithmetic(device, gemm, rule));
    if (is_sparse(gemm))
        TRY(check_sparsity(device, gemm, rule));
    if (has_block_scales(gemm))
        TRY(check_block_scales(gemm));
    TRY(check_operands(gemm));
    TRY(check_output("D", &gemm->d, gemm, rule));
    TRY(check_output("the preactivation", &gemm->preactivation, gemm, rule));
    TRY(check_output("C", &gemm->c, gemm, rule));
    TRY(check_output("the residual", &gemm->residual, gemm, rule));
    return check_epilogue(gemm);
}
