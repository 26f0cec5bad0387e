/* form.c: divides a product into its form, which is compiled in, and its run-time arguments. */
#include "ops/gemm/form.h"

static const char *const ranged_names[] = {"", "rows", "columns"};
static const char *const axis_names[] = {"m", "n", "k"};

static const RecordField operand_fields[] = {
    CHOICE_FIELD(OperandForm, ranged, ranged_names),
    PLAIN_FIELD(OperandForm, type),
    CHOICE_FIELD(OperandForm, layout, layout_names),
    PLAIN_FIELD(OperandForm, alignment),
    PLAIN_FIELD(OperandForm, is_indirect),
    PLAIN_FIELD(OperandForm, is_conjugate),
    PLAIN_FIELD(OperandForm, is_planar),
    PLAIN_FIELD(OperandForm, has_own_lds),
    PLAIN_FIELD(OperandForm, is_triangle),
    PLAIN_FIELD(OperandForm, is_mirrored),
    NESTED_FIELD(OperandForm, view, view_form_type),
    NESTED_FIELD(OperandForm, packing, packing_form_type),
};
static const RecordType operand_form_type = RECORD_TYPE("dirk.kernels.gemm.form", "OperandForm", operand_fields);

#define AS_FLAG_FIELD(name) PLAIN_FIELD(GemmForm, has_##name),
#define AS_OPERAND_FIELD(name) NESTED_FIELD(GemmForm, name, operand_form_type),
static const RecordField form_fields[] = {CHOICE_FIELD(GemmForm, math, math_names),
                                          PLAIN_FIELD(GemmForm, accumulator),
                                          CHOICE_FIELD(GemmForm, activation, activation_names),
                                          CHOICE_FIELD(GemmForm, group_axis, axis_names),
                                          PLAIN_FIELD(GemmForm, takes_gradient),
                                          PLAIN_FIELD(GemmForm, saturates),
                                          PLAIN_FIELD(GemmForm, is_batched),
                                          PLAIN_FIELD(GemmForm, splits_k),
                                          PLAIN_FIELD(GemmForm, is_in_place),
                                          PLAIN_FIELD(GemmForm, adds_swapped),
                                          PLAIN_FIELD(GemmForm, has_alpha),
                                          PLAIN_FIELD(GemmForm, has_function),
                                          NESTED_FIELD(GemmForm, a_scales, scales_form_type),
                                          NESTED_FIELD(GemmForm, b_scales, scales_form_type),
                                          GEMM_ADDRESSES(AS_FLAG_FIELD) FORM_OPERANDS(AS_OPERAND_FIELD)};
const RecordType gemm_form_type = RECORD_TYPE("dirk.kernels.gemm.form", "Form", form_fields);

/* Three classes of alignment keep the kernels few: a vector, a register, or 0 for no more than one element. */
static int alignment_class(const Operand *x) {
    int64_t known = operand_alignment(x);
    if (known < REGISTER_BYTES)
        return 0;
    int alignment = known >= VECTOR_BYTES ? VECTOR_BYTES : REGISTER_BYTES;
    return alignment > element_bytes(x->type) ? alignment : 0;
}

static void bind_operand(KernelCall *call, const Operand *x, size_t which, GemmForm *form) {
#define AS_PREFIX(name) #name "_",
    static const char *const prefixes[] = {FORM_OPERANDS(AS_PREFIX)};
    form->operands[which] = &form->operand_storage[which];
    form->operand_storage[which] = (OperandForm){.type = element_name(x->type),
                                                 .layout = x->layout,
                                                 .alignment = alignment_class(x),
                                                 .ranged = x->ranged,
                                                 .is_indirect = x->is_indirect,
                                                 .is_conjugate = x->is_conjugate,
                                                 .is_planar = x->imaginary != 0,
                                                 .has_own_lds = x->lds != 0,
                                                 .is_triangle = x->triangle.sign != 0,
                                                 .is_mirrored = x->triangle.is_mirrored,
                                                 .view = x->view ? &form->view_storage[which] : NULL};
    bind_prefix(call, prefixes[which]);
    bind_address(call, "data", x->data);
    if (x->imaginary)
        bind_address(call, "imaginary", x->imaginary);
    if (x->lds)
        bind_address(call, "lds", x->lds);
    else
        bind_integer(call, "ld", x->ld);
    for (int level = 0; form->is_batched && level < 2; level++)
        bind_integer(call, "stride", x->batch_strides[level]);
    if (x->triangle.sign) {
        bind_integer(call, "sign", x->triangle.sign);
        bind_integer(call, "diagonal", x->triangle.diagonal);
    }
    if (x->packing) {
        form->packing_storage = bind_packing(call, x->packing);
        form->operand_storage[which].packing = &form->packing_storage;
    }
    if (x->view) {
        form->view_storage[which] = view_form(x->view);
        bind_view(call, x->view);
    }
}

static bool bind_if_present(KernelCall *call, const char *name, DeviceAddress address) {
    if (address)
        bind_address(call, name, address);
    return address != 0;
}

void bind_gemm(KernelCall *call, const Gemm *gemm, GemmForm *form) {
    call->source = gemm->function;
    form->math = gemm->math;
    form->accumulator = element_name(gemm->accumulator);
    form->activation = gemm->activation;
    form->takes_gradient = gemm->takes_gradient;
    form->saturates = gemm->saturates;
    form->is_batched = batch_count(gemm) > 1 || gemm->group_ends;
    form->group_axis = gemm->group_axis;
    form->splits_k = gemm->whole_k != 0;
    form->is_in_place = gemm->is_in_place;
    form->adds_swapped = gemm->adds_swapped;
    form->has_alpha = gemm->alpha[0] != 1 || gemm->alpha[1] != 0;
    form->has_function = gemm->function != NULL;
    bind_integer(call, "m", gemm->m);
    bind_integer(call, "n", gemm->n);
    bind_integer(call, "k", gemm->k);
    if (gemm->a_rows)
        bind_integer(call, "a_stored_rows", gemm->a.rows);
    if (gemm->whole_k)
        bind_integer(call, "whole_k", gemm->whole_k);
    for (int level = 0; level < 2; level++)
        bind_integer(call, "batches", gemm->batches[level]);
    bind_real(call, "alpha", gemm->alpha[0]);
    bind_real(call, "alpha_imaginary", gemm->alpha[1]);
    bind_real(call, "beta", gemm->beta[0]);
    bind_real(call, "beta_imaginary", gemm->beta[1]);
#define BIND_ADDRESS(name) form->has_##name = bind_if_present(call, #name, gemm->name);
    GEMM_ADDRESSES(BIND_ADDRESS)
    for (size_t i = 0; i < FORM_OPERAND_COUNT; i++) {
        form->operands[i] = NULL;
        if (i < OPERAND_COUNT && gemm->operands[i].type)
            bind_operand(call, &gemm->operands[i], i, form);
    }
    form->a_scales = bind_scales(call, "a_scales_", &gemm->scales[0], &form->scales_storage[0]);
    form->b_scales = bind_scales(call, "b_scales_", &gemm->scales[1], &form->scales_storage[1]);
    bind_prefix(call, "");
}

void bind_given_operands(KernelCall *call, const Gemm *given, GemmForm *form) {
    for (size_t side = 0; side < 2; side++)
        bind_operand(call, &given->operands[side], OPERAND_COUNT + side, form);
    bind_prefix(call, "");
}
