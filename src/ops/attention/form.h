/* form.h: what every attention kernel is compiled for. lib/kernels/attention/form.py describes the fields. */
#ifndef OPS_ATTENTION_FORM_H
#define OPS_ATTENTION_FORM_H
#include "ops/attention/attention.h"

#define AS_TYPE_NAME(name) const char *name;
#define AS_PRESENCE(name) bool has_##name;

typedef struct {
    int head_size, value_size;
    bool limits_before, limits_after, aligns_ends, has_soft_cap, has_function, has_positive_scale;
    ATTENTION_ADDRESSES(AS_PRESENCE)
    ATTENTION_TENSORS(AS_TYPE_NAME)
} AttentionForm;

extern const RecordType attention_form_type;

/* Fills in the form, and binds all that lib/kernels/attention/problem.py asks for. */
void bind_attention(KernelCall *call, const Attention *attention, AttentionForm *form);

/* For a tensor of a kernel's own, such as one in the workspace. The prefix is its name and an underscore. */
void bind_attention_tensor(KernelCall *call, const char *prefix, const AttentionTensor *tensor);
#endif
