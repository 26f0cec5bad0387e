/* conv.c: the operations conv2d and conv3d. On the host, each image or filter is a matrix with a row for each pixel or
 * tap and a column for each channel. The reference sees the unfolded GEMM of each group. */
#include "ops/conv/conv.h"
#include "profile/operations/product.h"
#include "profile/peers/cudnn.h"
#include <inttypes.h>

typedef enum { TENSOR_X, TENSOR_W, TENSOR_Y } Role;

/* By kind, the tensors that are A, B, and both C and D. */
static const Role roles[3][MATRICES] = {[DIRK_CONV_FORWARD] = {TENSOR_X, TENSOR_W, TENSOR_Y, TENSOR_Y},
                                        [DIRK_CONV_DATA_GRADIENT] = {TENSOR_Y, TENSOR_W, TENSOR_X, TENSOR_X},
                                        [DIRK_CONV_WEIGHT_GRADIENT] = {TENSOR_Y, TENSOR_X, TENSOR_W, TENSOR_W}};

static Role role_of(const Problem *problem, int part) { return roles[problem->variant.conv_kind][part]; }
static int first_axis(const Problem *problem) { return problem->operation == &profiled_conv2d; }
static double volume(const int64_t extents[3]) { return (double)extents[0] * (double)extents[1] * (double)extents[2]; }
static int64_t positions(const int64_t extents[3]) { return extents[0] * extents[1] * extents[2]; }

static dirk_conv_axis axis_of(const ConvShape *conv, int i) {
    return (dirk_conv_axis){conv->input[i], conv->filter[i], conv->pad[i],
                            conv->pad[i],   conv->stride[i], conv->dilation[i]};
}

static void settle(Problem *problem) {
    ConvShape *conv = &problem->conv;
    TensorKind *tensors[] = {&conv->activation, &conv->weights, &conv->result};
    TensorKind *parts[] = {&problem->a, &problem->b, &problem->c, &problem->d};
    if (!problem->kernel) {
        for (int part = 0; part < MATRICES; part++)
            *parts[part] = *tensors[role_of(problem, part)];
        if (!problem->a.element && !problem->b.element)
            problem->a.element = conv->activation.element;
        dirk_layout layout = conv->activation.layout == LAYOUT_UNSAID ? DIRK_ROW_MAJOR : conv->activation.layout;
        settle_tensors(problem, DIRK_F16, (dirk_layout[]){layout, layout, layout});
    }
    for (int part = 0; part < MATRICES; part++)
        *tensors[role_of(problem, part)] = *parts[part];
    if (conv->groups == SIZE_UNSAID)
        conv->groups = problem->kernel && problem->kernel->groups == GROUPS_DEPTHWISE ? conv->c : 1;
    for (int i = 0; i < 3; i++) {
        const dirk_conv_axis axis = axis_of(conv, i);
        if (conv->output[i] == SIZE_UNSAID && dirk_conv_output_extent(&axis, &conv->output[i]) != DIRK_OK)
            conv->output[i] = 0;
    }
}

/* An output extent that was given may need other padding after the input. */
static dirk_status padded_axis(const ConvShape *conv, int i, dirk_conv_axis *axis) {
    int64_t extent;
    *axis = axis_of(conv, i);
    if (MAX(MAX(axis->input, axis->filter), MAX(MAX(axis->stride, axis->dilation), conv->output[i])) > INT32_MAX ||
        !axis->stride || !axis->dilation)
        return error_set(DIRK_INVALID_ARGUMENT, "extents, strides and dilations must be from 1 to 2^31 - 1");
    TRY(dirk_conv_output_extent(axis, &extent));
    if (extent == conv->output[i])
        return DIRK_OK;
    int64_t reach = (conv->output[i] - 1) * axis->stride + (axis->filter - 1) * axis->dilation + 1;
    axis->pad_after = MAX(reach - axis->input - axis->pad_before, 0);
    TRY(dirk_conv_output_extent(axis, &extent));
    if (extent != conv->output[i])
        return error_set(DIRK_INVALID_ARGUMENT, "%c is %" PRId64 ", and this input and filter give at least %" PRId64,
                         "zpq"[i], conv -> output[i], extent);
    return DIRK_OK;
}

static dirk_status check_groups(const Problem *problem) {
    int64_t groups = problem->conv.groups;
    if (!groups || problem->conv.c % groups || problem->k % groups)
        return error_set(DIRK_INVALID_ARGUMENT, "g is %" PRId64 ", which must divide c and k", groups);
    return DIRK_OK;
}

static dirk_status check_fixed(const char *name, const int fixed[2], const int64_t axes[3]) {
    bool agrees = !fixed[0] || (axes[1] == fixed[0] && axes[2] == fixed[1]);
    return agrees ? DIRK_OK : INVALID("its %s is %d x %d", name, fixed[0], fixed[1]);
}

static dirk_status check_fit(const Problem *problem) {
    const NamedKernel *kernel = problem->kernel;
    const ConvShape *conv = &problem->conv;
    TRY(check_groups(problem));
    if (kernel->has_unity_stride && volume(conv->stride) != 1)
        return error_set(DIRK_INVALID_ARGUMENT, "its strides must be 1");
    if (kernel->groups == GROUPS_DEPTHWISE) {
        if (conv->groups != conv->c || conv->c != problem->k)
            return error_set(DIRK_INVALID_ARGUMENT, "it is depthwise, so g, c and k must be equal");
        TRY(check_fixed("filter", kernel->filter, conv->filter));
        TRY(check_fixed("stride", kernel->stride, conv->stride));
        TRY(check_fixed("dilation", kernel->dilation, conv->dilation));
        return check_alignment(problem, "the activation", &conv->activation, conv->c);
    }
    int64_t c = conv->c / conv->groups, k = problem->k / conv->groups;
    TRY(check_alignment(problem, role_of(problem, PART_B) == TENSOR_W ? "the filter" : "the activation", &problem->b,
                        c));
    if (role_of(problem, PART_A) == TENSOR_Y)
        TRY(check_alignment(problem, "the output", &problem->a, k));
    return check_output(problem, role_of(problem, PART_D) == TENSOR_Y ? k : c);
}

/* The m, n and k of the equivalent GEMM, with this many channels and filters. */
static void gemm_sizes(const Problem *problem, double c, double k, double sizes[3]) {
    const ConvShape *conv = &problem->conv;
    double taps = volume(conv->filter), images = (double)problem->n;
    double inputs = images * volume(conv->input), outputs = images * volume(conv->output);
    const double by_kind[3][3] = {{outputs, k, taps * c}, {inputs, c, taps * k}, {k, taps * c, outputs}};
    for (int i = 0; i < 3; i++)
        sizes[i] = by_kind[problem->variant.conv_kind][i];
}

static Counts count(const Problem *problem) {
    const ConvShape *conv = &problem->conv;
    int kind = problem->variant.conv_kind;
    double groups = (double)MAX(conv->groups, 1), c = (double)conv->c, k = (double)problem->k, sizes[3];
    gemm_sizes(problem, kind == DIRK_CONV_FORWARD ? floor(c / groups) : c, k, sizes);
    double m = sizes[0], n = sizes[1], terms = sizes[2];
    double skipped = kind == DIRK_CONV_DATA_GRADIENT ? MAX(volume(conv->stride), 1) : 1;
    return (Counts){
        counted_bytes(&problem->a, m, terms) + counted_bytes(&problem->b, n, terms) +
            (problem->beta != 0 ? 2 : 1) * counted_bytes(&problem->d, m, n),
        (floor(2 * m * n * terms / skipped) + 2 * m * n) * (first_axis(problem) ? real_products(problem) : 1),
        (double)problem->n * volume(conv->output) * volume(conv->filter) * c / groups * k * real_products(problem)};
}

/* The pixel of x that a pixel of y meets at a tap, or the reverse; -1 for none. Pixels count through all the images. */
static int64_t meeting(const ConvShape *conv, int64_t pixel, int64_t tap, bool is_from_x) {
    const int64_t *from = is_from_x ? conv->input : conv->output, *to = is_from_x ? conv->output : conv->input;
    int64_t found = 0, step = 1;
    for (int i = 2; i >= 0; pixel /= from[i], tap /= conv->filter[i], step *= to[i], i--) {
        int64_t own_tap = conv->flips ? conv->filter[i] - 1 - tap % conv->filter[i] : tap % conv->filter[i];
        int64_t shift = own_tap * conv->dilation[i] - conv->pad[i], at = pixel % from[i];
        at = !is_from_x                       ? at * conv->stride[i] + shift
             : (at - shift) % conv->stride[i] ? -1
                                              : (at - shift) / conv->stride[i];
        if (at < 0 || at >= to[i])
            return -1;
        found += at * step;
    }
    return found + pixel * step;
}

static double read_pixel(const HostMatrix *tensor, int64_t pixel, int64_t channel, int plane) {
    return pixel < 0 ? 0 : matrix_at(tensor, pixel / tensor->rows, pixel % tensor->rows, channel, plane);
}

static double read_tap(const Problem *problem, const HostMatrix *w, int64_t filter, int64_t tap, int64_t channel,
                       int plane) {
    return w->layout == DIRK_COLUMN_INTERLEAVED ? matrix_at(w, 0, tap * problem->k + filter, channel, plane)
                                                : matrix_at(w, filter, tap, channel, plane);
}

static double read_unfolded(const void *context, int part, int64_t group, int64_t row, int64_t column, int plane) {
    const Workload *workload = context;
    const Problem *problem = &workload->problem;
    const ConvShape *conv = &problem->conv;
    const HostMatrix *tensor = &workload->host[part];
    int64_t c = conv->c / conv->groups, k = problem->k / conv->groups;
    Role role = role_of(problem, part);
    if (role == TENSOR_W && part != PART_B)
        return read_tap(problem, tensor, group * k + row, column / c, column % c, plane);
    if (role == TENSOR_W)
        return problem->variant.conv_kind == DIRK_CONV_FORWARD
                   ? read_tap(problem, tensor, group * k + column, row / c, row % c, plane)
                   : read_tap(problem, tensor, group * k + row % k, row / k, column, plane);
    int64_t channels = role == TENSOR_X ? c : k;
    if (part >= PART_C)
        return read_pixel(tensor, row, group * channels + column, plane);
    if (role == TENSOR_Y && problem->variant.conv_kind == DIRK_CONV_WEIGHT_GRADIENT)
        return read_pixel(tensor, column, group * k + row, plane);
    return read_pixel(tensor, meeting(conv, row, column / channels, role == TENSOR_Y),
                      group * channels + column % channels, plane);
}

/* The operand that is unfolded. */
static Part patches_part(const Problem *problem) {
    return problem->variant.conv_kind == DIRK_CONV_WEIGHT_GRADIENT ? PART_B : PART_A;
}

/* The channels of one tap, where they are last. */
static int64_t read_channels(const void *context, int64_t group, int64_t row, int64_t column, int64_t most, double *to,
                             size_t stride) {
    const Workload *workload = context;
    const Problem *problem = &workload->problem;
    const HostMatrix *tensor = &workload->host[patches_part(problem)];
    int64_t channels = tensor->columns / problem->conv.groups, count = MIN(channels - column % channels, most);
    int64_t pixel =
        meeting(&problem->conv, row, column / channels, problem->variant.conv_kind == DIRK_CONV_DATA_GRADIENT);
    if (pixel >= 0)
        matrix_read(tensor, matrix_index(tensor, pixel, group * channels + column % channels), (size_t)count, to,
                    stride);
    for (size_t i = 0; pixel < 0 && i < (size_t)count; i++)
        to[i * stride] = 0;
    return count;
}

static dirk_status describe(Workload *workload) {
    const Problem *problem = &workload->problem;
    const ConvShape *conv = &problem->conv;
    const TensorKind *kinds[] = {&problem->a, &problem->b, &problem->c, &problem->d};
    TRY(product_describe(workload));
    TRY(check_groups(problem));
    for (int i = 0; i < 3; i++)
        TRY(padded_axis(conv, i, &(dirk_conv_axis){0}));
    double sizes[3];
    int64_t c = conv->c / conv->groups, k = problem->k / conv->groups;
    gemm_sizes(problem, (double)c, (double)k, sizes);
    if (MAX(MAX(volume(conv->input), volume(conv->output)), volume(conv->filter) * (double)problem->k) > 0x1p50 ||
        MAX(MAX(sizes[0], sizes[1]), sizes[2]) > 0x1p50)
        return error_set(DIRK_OUT_OF_MEMORY, "no memory could hold this convolution's tensors");
    workload->inputs.products = conv->groups;
    for (int part = 0; part < MATRICES; part++) {
        Role role = role_of(problem, part);
        bool is_one = role == TENSOR_W && kinds[part]->layout == DIRK_COLUMN_INTERLEAVED;
        const int64_t shapes[3][3] = {
            [TENSOR_X] = {positions(conv->input), conv->c, problem->n},
            [TENSOR_W] = {positions(conv->filter) * (is_one ? problem->k : 1), c, is_one ? 1 : problem->k},
            [TENSOR_Y] = {positions(conv->output), problem->k, problem->n}};
        bool is_used = part != PART_C || problem->beta != 0;
        TRY(workload_shape(workload, part, kinds[part], shapes[role][0], shapes[role][1],
                           is_used ? shapes[role][2] : 0));
        product_view(workload, part,
                     (HostMatrix){kinds[part]->element, DIRK_ROW_MAJOR, (int64_t)sizes[part == PART_B ? 2 : 0],
                                  (int64_t)sizes[part == PART_A ? 2 : 1], conv->groups, NULL},
                     read_unfolded);
    }
    const TensorKind *patches = kinds[patches_part(problem)];
    if (patches->layout == DIRK_ROW_MAJOR && !is_complex_type(patches->element))
        workload->inputs.run_readers[patches_part(problem)] = read_channels;
    return DIRK_OK;
}

static dirk_conv_tensor tensor_of(const Workload *workload, Part part, int copy) {
    const Problem *problem = &workload->problem;
    const HostMatrix *host = &workload->host[part];
    dirk_conv_tensor tensor = {.data = workload_pointer(workload, part, copy), .type = host->element->type};
    if (host->layout == DIRK_COLUMN_INTERLEAVED) {
        tensor.layout = DIRK_CHANNELS_INTERLEAVED;
        return tensor;
    }
    const int64_t *extents =
        (const int64_t *[]){problem->conv.input, problem->conv.filter, problem->conv.output}[role_of(problem, part)];
    int64_t stride = (int64_t)matrix_index(host, 1, 0);
    for (int i = 2; i >= first_axis(problem); stride *= extents[i--])
        tensor.strides[i - first_axis(problem)] = stride;
    tensor.channel_stride = (int64_t)matrix_index(host, 0, 1);
    tensor.outer_stride = matrix_stride(host);
    return tensor;
}

static dirk_conv_args conv_args(const Workload *workload, int copy) {
    const Problem *problem = &workload->problem;
    dirk_conv_args args = {.size = sizeof args,
                           .alpha = problem->alpha,
                           .beta = problem->beta,
                           .kind = (dirk_conv_kind)problem->variant.conv_kind,
                           .rank = 3 - first_axis(problem),
                           .n = problem->n,
                           .c = problem->conv.c,
                           .k = problem->k,
                           .groups = problem->conv.groups,
                           .flips = problem->conv.flips,
                           .math = problem->math,
                           .accumulator = problem->accumulator};
    for (int i = 0; i < args.rank; i++)
        padded_axis(&problem->conv, first_axis(problem) + i, &args.axes[i]);
    dirk_conv_tensor *tensors[] = {&args.x, &args.w, &args.y};
    for (int part = 0; part < MATRICES; part++)
        if (part != PART_C || problem->beta != 0)
            *(part == PART_C ? &args.source : tensors[role_of(problem, part)]) = tensor_of(workload, part, copy);
    return args;
}

static void write_args(const Workload *workload, int copy, void *args) {
    *(dirk_conv_args *)args = conv_args(workload, copy);
}

static dirk_status make_plan(void *library, const Workload *workload, int most, void **plan, int *candidates) {
    const dirk_conv_args args = conv_args(workload, 0);
    TRY(cudnn_plan_conv(library, &args, most > 1 ? CUDNN_MOST_CANDIDATES : 1, (CudnnPlan **)plan));
    *candidates = cudnn_candidate_count(*plan);
    return DIRK_OK;
}

static dirk_status run(void *plan, int candidate, const Workload *workload, int copy) {
    const dirk_conv_args args = conv_args(workload, copy);
    return cudnn_conv(plan, candidate, &args, workload->bench->stream);
}

const Peer cudnn_peer = {CUDNN_PEER, .plan = make_plan, .run = run, .needs_other_problem = peer_leaves_out_c};

static const Steps steps = {PRODUCT_STEPS(conv_operation)};

#define USUAL_CONV                                                                                 \
    .groups = SIZE_UNSAID, .output = {SIZE_UNSAID, SIZE_UNSAID, SIZE_UNSAID}, .stride = {1, 1, 1}, \
    .dilation = {1, 1, 1}, .activation = UNSAID, .weights = UNSAID, .result = UNSAID
#define LAST_COLUMNS                                                                                         \
    COLUMN(ACTIVATION), COLUMN(WEIGHTS), COLUMN(RESULT), COLUMN(CONV_MODE), COLUMN(ITERATOR), COLUMN(ALPHA), \
        COLUMN(BETA), COLUMN(SPLIT_MODE), COLUMN(SPLITS), COLUMN(GEMM_PROVIDER)

const ProfiledOperation profiled_conv2d = {
    .name = "conv2d",
    .title = "Conv2d",
    .columns = COLUMN_LIST(COLUMN(CONV_KIND), COLUMN(IMAGES), COLUMN(INPUT_H), COLUMN(INPUT_W), COLUMN(CHANNELS),
                           COLUMN(FILTERS), COLUMN(FILTER_H), COLUMN(FILTER_W), COLUMN(OUTPUT_H), COLUMN(OUTPUT_W),
                           COLUMN(GROUPS), COLUMN(PAD_H), COLUMN(PAD_W), COLUMN(STRIDE_H), COLUMN(STRIDE_W),
                           COLUMN(DILATION_H), COLUMN(DILATION_W), LAST_COLUMNS),
    .extras = COLUMN_LIST(COLUMN(MATH)),
    .usual = {USUAL_PROBLEM, .n = 1, .k = 64,
              .conv = {USUAL_CONV, .c = 64, .input = {1, 16, 16}, .filter = {1, 3, 3}, .pad = {0, 1, 1}}},
    .steps = &steps,
    .peer = &cudnn_peer,
};

const ProfiledOperation profiled_conv3d = {
    .name = "conv3d",
    .title = "Conv3d",
    .columns = COLUMN_LIST(COLUMN(CONV_KIND), COLUMN(IMAGES), COLUMN(INPUT_D), COLUMN(INPUT_H), COLUMN(INPUT_W),
                           COLUMN(CHANNELS), COLUMN(FILTERS), COLUMN(FILTER_D), COLUMN(FILTER_H), COLUMN(FILTER_W),
                           COLUMN(OUTPUT_D), COLUMN(OUTPUT_H), COLUMN(OUTPUT_W), COLUMN(PAD_D), COLUMN(PAD_H),
                           COLUMN(PAD_W), COLUMN(STRIDE_D), COLUMN(STRIDE_H), COLUMN(STRIDE_W), COLUMN(DILATION_D),
                           COLUMN(DILATION_H), COLUMN(DILATION_W), LAST_COLUMNS),
    .extras = COLUMN_LIST(COLUMN(GROUPS), COLUMN(MATH)),
    .usual = {USUAL_PROBLEM, .n = 1, .k = 32,
              .conv = {USUAL_CONV, .c = 32, .input = {8, 14, 14}, .filter = {3, 3, 3}, .pad = {1, 1, 1}}},
    .steps = &steps,
    .peer = &cudnn_peer,
};
