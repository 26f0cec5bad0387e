/* depthwise.c: the family of the depthwise kernel in lib/kernels/conv/, which uses no tensor cores. */
#include "ops/conv/conv.h"

/* A thread's tile has this many pixels, or taps in a weight gradient, of up to MOST_CHANNELS neighbouring channels. */
enum { THREAD_PIXELS = 4, THREAD_TAPS = 3, MOST_CHANNELS = 8 };

/* The most channels that one load gives, and that divide them all. */
static int thread_channels(const Conv *conv) {
    int64_t bytes = MAX(element_bytes(conv->whole.a.type), element_bytes(conv->whole.b.type));
    int channels = MOST_CHANNELS;
    while (channels > 1 && (channels * bytes > VECTOR_BYTES || conv->groups % channels))
        channels /= 2;
    return channels;
}

static const RecordField plan_fields[] = {
    NESTED_FIELD(DepthwisePlan, form, gemm_form_type), PLAIN_FIELD(DepthwisePlan, thread_tile),
    PLAIN_FIELD(DepthwisePlan, block_tile), PLAIN_FIELD(DepthwisePlan, unrolled_terms),
    PLAIN_FIELD(DepthwisePlan, sums_pixels)};
const RecordType depthwise_plan_type = RECORD_TYPE("dirk.kernels.conv.depthwise", "Plan", plan_fields);

/* Checks a tool's plan. `tiling` starts as a thread's tile, and becomes the block's if the plan has a block tile. */
static dirk_status fit_given_plan(const Launcher *launcher, const DepthwisePlan *plan, Tiling *tiling) {
    const Tiling *given = launcher->overrides.tiling;
    if (!plan->block_tile[0]) {
        if (given->tile_m != tiling->tile_m || given->tile_n != tiling->tile_n)
            return UNSUPPORTED("for this problem, a thread's tile must be %d x %d", tiling->tile_m, tiling->tile_n);
        return DIRK_OK;
    }
    int64_t threads = (int64_t)(given->tile_m / THREAD_PIXELS) * (given->tile_n / tiling->tile_n);
    if (given->tile_m % THREAD_PIXELS || given->tile_n % MOST_CHANNELS || threads > MOST_BLOCK_THREADS)
        return UNSUPPORTED("a depthwise tile must be a multiple of 4 x 8, for at most 1024 threads");
    *tiling = *given;
    tiling->stages = tiling->warps_n = 1;
    tiling->warps_m = (int)ceil_div(threads, WARP_THREADS);
    return DIRK_OK;
}

/* The convolution that the kernel computes. A weight gradient always leaves partial results in the workspace. */
typedef struct {
    Conv conv;
    Lowering lowering;
} Redirection;

static dirk_status launch_kernel(const Launcher *launcher, const Redirection *redirection, const PhaseAxis *axes) {
    const Conv *conv = &redirection->conv;
    const DepthwisePlan *given = given_plan(launcher, &depthwise_plan_type);
    DepthwisePlan plan = given ? *given : (DepthwisePlan){.unrolled_terms = 1};
    GemmForm form;
    plan.form = &form;
    plan.sums_pixels = is_weight_gradient(conv);
    plan.thread_tile[0] = plan.sums_pixels ? THREAD_TAPS : THREAD_PIXELS;
    plan.thread_tile[1] = thread_channels(conv);
    Tiling tiling = {.tile_m = plan.thread_tile[0], .tile_n = plan.thread_tile[1], .tile_k = 1, .splits = 1};
    if (given)
        TRY(fit_given_plan(launcher, &plan, &tiling));

    Product product;
    conv_product(conv, axes, &redirection->lowering, &product);
    KernelCall call;
    call_start(&call, &depthwise_plan_type, &plan);
    call.tiling = &tiling;
    bind_gemm(&call, &product.gemm, &form);
    return launcher_launch(launcher, &call);
}

/* Enough to fill the GPU with threads. */
static int64_t splits_for(const Launcher *launcher, const Phase *phase) {
    enum { THREADS_PER_SM = 768, FEWEST_PIXELS_IN_A_SPLIT = 64 };
    const Conv *conv = phase->conv;
    int64_t threads = conv->groups / thread_channels(conv) * ceil_div(conv->whole.n, THREAD_TAPS);
    int64_t filling = (int64_t)launcher->partition.sm_count * THREADS_PER_SM / threads;
    return MIN(filling, phase_pixels(phase) / FEWEST_PIXELS_IN_A_SPLIT);
}

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    const Phase *phase = problem;
    const Conv *conv = phase->conv;
    Redirection *redirection = state;
    if (!is_depthwise(conv) || (launcher->overrides.tiling && !launcher->overrides.plan))
        return false;
    *redirection = (Redirection){*conv, {.is_depthwise = true}};
    if (!is_weight_gradient(conv))
        return true;
    if (conv->whole.accumulator == DIRK_S32) /* the kernel does not guard against overflow over so many terms */
        return false;
    redirection->lowering.splits = splits_for(launcher, phase);
    return conv_redirect(launcher, &redirection->conv, &redirection->lowering);
}

static dirk_status multiply(const Launcher *launcher, const void *problem, void *state) {
    const Phase *phase = problem;
    const Redirection *redirection = state;
    TRY(launch_kernel(launcher, redirection, phase->axes));
    if (!is_weight_gradient(phase->conv))
        return DIRK_OK;
    return conv_finish(launcher, phase->conv, &redirection->conv.w, &redirection->lowering);
}

const Family depthwise_family = {
    .plan_type = &depthwise_plan_type, .accepts = accepts, .launch = multiply, .state_bytes = sizeof(Redirection)};

bool is_depthwise(const Conv *conv) {
    enum { TAP_LIMIT = 1 << 15 }; /* fewer 8-bit products than this cannot overflow s32 */
    return conv->groups > 1 && conv->c == 1 && conv->k == 1 && !is_complex(&conv->whole.a) &&
           filter_taps(conv) < TAP_LIMIT;
}

void depthwise_repack(const Launcher *launcher, Conv *conv, Copy *copy) {
    Shape shape = shape_of(conv, &conv->w);
    View view = filters_view(conv, &conv->w, &shape, false);
    int64_t ld = ceil_to(shape.outer, VECTOR_BYTES);
    Wide bytes = (Wide)ld * index_size(&view.inner) * element_bytes(conv->w.type);
    if (is_weight_gradient(conv) || conv->w.outer_stride == 1 || bytes > workspace_room(launcher->workspace))
        return;
    const Tensor given = conv->w;
    conv->w = filters_last_tensor(given.type, workspace_take(launcher->workspace, (size_t)bytes), &shape, ld);

    view.is_transposed = true;
    *copy = (Copy){given, view, conv->w.data, ld};
}
