/* families.c: the kernels that can do each pass, the most specialised first. */
#include "ops/attention/attention.h"
#include "ops/attention/decode/decode.h"

static dirk_status refuse(const Launcher *launcher, const void *problem, void *state) {
    (void)state;
    const Attention *attention = problem;
    return UNSUPPORTED("Dirk has no kernel on %s for the %s pass of this attention: q of %s, %s keys of %s, and a "
                       "head size of " D64,
                       launcher->device->name, attention->is_backward ? "backward" : "forward",
                       element_name(attention->q.type), attention->page_table ? "paged" : "unpaged",
                       element_name(attention->k.type), attention->head_size);
}
static const Family refusal = {.launch = refuse};

extern const Family hopper_backward_family, hopper_prefill_family, hopper_forward_family, portable_attention_family;

static const Family *const forward_families[] = {
    &hopper_prefill_family, &decode_family, &hopper_forward_family, &portable_attention_family, &refusal, NULL,
};

static const Family *const backward_families[] = {
    &hopper_backward_family,
    &portable_attention_family,
    &refusal,
    NULL,
};

dirk_status attention_launch(const Launcher *launcher, const Attention *attention) {
    return launch_first_accepting(launcher, attention->is_backward ? backward_families : forward_families, attention);
}
