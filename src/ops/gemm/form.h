/* form.h: what a kernel knows of a product while it is compiled: types, layouts and which parts there are, but no size
 * or address. Every GEMM kernel's plan has one. lib/kernels/gemm/form.py describes the fields. */
#ifndef OPS_GEMM_FORM_H
#define OPS_GEMM_FORM_H
#include "ops/gemm/view.h"
#include "ops/packed/layout.h"

typedef struct {
    const char *type;
    dirk_layout layout;
    int alignment;
    Ranged ranged;
    bool is_indirect, is_conjugate, is_planar, has_own_lds, is_triangle, is_mirrored;
    const ViewForm *view;
    const PackingForm *packing;
} OperandForm;

/* The product's own operands, and the two that bind_given_operands adds. */
#define FORM_OPERANDS(X) GEMM_OPERANDS(X) X(given_a) X(given_b)
enum { FORM_OPERAND_COUNT = OPERAND_COUNT + 2 };

/* It points into itself, so it cannot be moved. */
typedef struct {
    dirk_math math;
    const char *accumulator;
    dirk_activation activation;
    dirk_axis group_axis;
    bool takes_gradient, saturates, is_batched, splits_k, is_in_place, adds_swapped, has_alpha, has_function;
#define AS_FLAG(name) bool has_##name;
    GEMM_ADDRESSES(AS_FLAG)
    union {
        struct {
#define AS_OPERAND_FORM(name) const OperandForm *name;
            FORM_OPERANDS(AS_OPERAND_FORM)
        };
        const OperandForm *operands[FORM_OPERAND_COUNT];
    };
    const ScalesForm *a_scales, *b_scales;
    ScalesForm scales_storage[2];
    OperandForm operand_storage[FORM_OPERAND_COUNT];
    ViewForm view_storage[FORM_OPERAND_COUNT];
    PackingForm packing_storage;
} GemmForm;

extern const RecordType gemm_form_type;

/* Fills in the product's form, and binds the rest of it: its sizes, scalars, addresses and strides. */
void bind_gemm(KernelCall *call, const Gemm *gemm, GemmForm *form);

/* Adds the caller's own A and B, where those of the product are copies in a narrower type. The kernel reads them only
 * to compute again an element that is not finite. */
void bind_given_operands(KernelCall *call, const Gemm *given, GemmForm *form);
#endif
