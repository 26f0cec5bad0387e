/* form.c: divides a problem into its form, which is compiled in, and its run-time arguments. */
#include "ops/attention/form.h"

#define AS_FLAG_FIELD(name) PLAIN_FIELD(AttentionForm, has_##name),
#define AS_TYPE_FIELD(name) PLAIN_FIELD(AttentionForm, name),
static const RecordField form_fields[] = {PLAIN_FIELD(AttentionForm, head_size),
                                          PLAIN_FIELD(AttentionForm, value_size),
                                          PLAIN_FIELD(AttentionForm, limits_before),
                                          PLAIN_FIELD(AttentionForm, limits_after),
                                          PLAIN_FIELD(AttentionForm, aligns_ends),
                                          PLAIN_FIELD(AttentionForm, has_soft_cap),
                                          PLAIN_FIELD(AttentionForm, has_function),
                                          PLAIN_FIELD(AttentionForm, has_positive_scale),
                                          ATTENTION_ADDRESSES(AS_FLAG_FIELD) ATTENTION_TENSORS(AS_TYPE_FIELD)};
const RecordType attention_form_type = RECORD_TYPE("dirk.kernels.attention.form", "Form", form_fields);

void bind_attention_tensor(KernelCall *call, const char *prefix, const AttentionTensor *tensor) {
    bind_prefix(call, prefix);
    bind_address(call, "data", tensor->data);
    for (int axis = 0; axis < ATTENTION_AXES; axis++) {
        bind_integer(call, "extent", tensor->extents[axis]);
        bind_integer(call, "stride", tensor->strides[axis]);
    }
    bind_prefix(call, "");
}

/* Gives the name of its type, which is "void" if the problem lacks it. */
static const char *bind_if_present(KernelCall *call, const char *prefix, const AttentionTensor *tensor) {
    if (tensor->type)
        bind_attention_tensor(call, prefix, tensor);
    return element_name(tensor->type);
}

void bind_attention(KernelCall *call, const Attention *attention, AttentionForm *form) {
    const double least_positive_scale = 0x1p-60; /* which leaves room for the scales of FP8 */
    call->source = attention->function;
    form->head_size = (int)attention->head_size;
    form->value_size = (int)attention->value_size;
    form->limits_before = attention->window_before != 0;
    form->limits_after = attention->window_after != 0;
    form->aligns_ends = attention->aligns_ends;
    form->has_soft_cap = attention->soft_cap != 0;
    form->has_function = attention->function != NULL;
    form->has_positive_scale = attention->scale >= least_positive_scale;
#define BIND_INTEGER(name) bind_integer(call, #name, attention->name)
    BIND_INTEGER(sequences);
    BIND_INTEGER(heads);
    BIND_INTEGER(kv_heads);
    BIND_INTEGER(queries);
    BIND_INTEGER(keys);
    BIND_INTEGER(window_before);
    BIND_INTEGER(window_after);
    BIND_INTEGER(page_size);
    BIND_INTEGER(page_table_stride);
    bind_real(call, "scale", attention->scale);
    bind_real(call, "soft_cap", attention->soft_cap);
#define BIND_ADDRESS(name)                      \
    bind_address(call, #name, attention->name); \
    form->has_##name = attention->name != 0;
    ATTENTION_ADDRESSES(BIND_ADDRESS)
#define BIND_TENSOR(name) form->name = bind_if_present(call, #name "_", &attention->name);
    ATTENTION_TENSORS(BIND_TENSOR)
}
