/* conv.c: takes a validated convolution to its kernels. Some families take it whole. Otherwise
 * its tensors are repacked if need be, and it runs phase by phase. */
#include "ops/conv/conv.h"
#include "ops/gemm/hopper/plan.h"
#include <stdio.h>

const char *const conv_kind_names[] = {"fprop", "dgrad", "wgrad"};

static const Family *const phase_families[] = {&depthwise_family, &plain_conv_family, &hopper_conv_family,
                                               &portable_conv_family, NULL};

static dirk_status check_types(const Launcher *launcher, const Conv *conv) {
    static const char *const roles[] = {"x, B is w and D is y", "y, B is w and D is x", "y, B is x and D is w"};
    dirk_status status = gemm_check_types(launcher->device, &conv->whole);
    if (status != DIRK_OK)
        return error_set(status, "in this convolution's GEMM, A is %s: %s", roles[conv->kind], dirk_last_error());
    return DIRK_OK;
}

/* A forced tiling is meant for the tensors as they are, except that TMA cannot do without aligned ones. */
static void plan_copies(const Launcher *launcher, Conv *conv, Copy copies[2], Tensor *partials) {
    if (!launcher->overrides.tiling && is_depthwise(conv))
        depthwise_repack(launcher, conv, copies);
    else if (!launcher->overrides.tiling || given_plan(launcher, &hopper_plan_type))
        conv_repack(launcher, conv, copies, partials);
}

static dirk_status repack_and_multiply(const Launcher *launcher, const void *problem, void *state) {
    const Conv *conv = problem;
    Conv *repacked = state;
    Tensor partials = {0};
    Copy copies[2] = {0};
    *repacked = *conv;
    plan_copies(launcher, repacked, copies, &partials);
    if (joins_phases(launcher, conv))
        return launch_joined_phases(launcher, repacked, copies);
    TRY(conv_copy(launcher, copies, COUNT_OF(copies)));
    TRY(launch_phases(launcher, phase_families, repacked));
    return partials.type ? conv_finish(launcher, conv, &partials, &(Lowering){0}) : DIRK_OK;
}

static const Family implicit_gemm_family = {.launch = repack_and_multiply, .state_bytes = sizeof(Conv)};

static bool needs_pieces(const Launcher *launcher, const void *conv, void *state) {
    (void)state;
    return !is_depthwise(conv) && runs_in_pieces(launcher, conv);
}

static dirk_status multiply_pieces(const Launcher *launcher, const void *conv, void *state) {
    (void)state;
    return launch_pieces(launcher, (const Family *const[]){&implicit_gemm_family, NULL}, conv);
}

static const Family pieces_family = {.accepts = needs_pieces, .launch = multiply_pieces};
static const Family *const product_families[] = {&batch_of_images_family, &sum_of_images_family, &pieces_family,
                                                 &implicit_gemm_family, NULL};

static dirk_status multiply(const Launcher *launcher, const void *problem, void *state) {
    Conv *conv = state;
    *conv = *(const Conv *)problem;
    if (gains_by_three_products(launcher, conv))
        conv->whole.math = DIRK_MATH_3XTF32;
    return launch_first_accepting(launcher, product_families, conv);
}

static const Family product_family = {.launch = multiply, .state_bytes = sizeof(Conv)};
static const Family *const families[] = {&bundled_family, &windows_family, &direct_family, &product_family, NULL};

/* For a tuning file. An axis is written as its input, filter, first pixel, stride and dilation, slowest axis first.
 * One axis counts as two, which is how the profiler has it. */
static void write_kind(const void *problem, char kind[TUNING_KIND_BYTES]) {
    static const char axis_letters[] = "whd";
    const Conv *conv = problem;
    char settings[TUNING_KIND_BYTES];
    int used = snprintf(settings, sizeof settings, "channels=" D64 "/" D64 " channels_last=%d/%d/%d", conv->c, conv->k,
                        conv->x.channel_stride <= 1, conv->w.channel_stride <= 1, conv->y.channel_stride <= 1);
    for (int i = MAX(conv->rank, 2) - 1; i >= 0 && (size_t)used < sizeof settings; i--) {
        const Axis *axis = &conv->axes[i];
        used += snprintf(settings + used, sizeof settings - (size_t)used, " %c=" D64 "/" D64 "/" D64 "/" D64 "/" D64,
                         axis_letters[i], axis->input, axis->filter, axis->first, axis->stride, axis->dilation);
    }
    if (is_weight_gradient(conv) && (size_t)used < sizeof settings) /* its m and n do not tell the images */
        snprintf(settings + used, sizeof settings - (size_t)used, " images=" D64, conv->n);
    gemm_write_kind(&conv->whole, conv_kind_names[conv->kind], settings, kind);
}

dirk_status conv_dispatch(const Launcher *given, const Conv *conv) {
    TRY(check_types(given, conv));
    if (!conv->whole.m || !conv->whole.n)
        return DIRK_OK;
    const TuningSubject subject = {{conv->whole.m, conv->whole.n, conv->whole.k, conv->groups}, write_kind, conv};
    Launcher launcher = *given;
    launcher.subject = &subject;
    if (conv->whole.k)
        return launch_first_accepting(&launcher, families, conv);
    PhaseAxis axes[MOST_AXES];
    whole_phase(conv, axes);
    return conv_fill(&launcher, conv, axes);
}
