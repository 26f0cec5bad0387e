/* bundled.c: the family of lib/kernels/conv/bundled.py, which packs small groups into one MMA.
 *
 * Its tiling has a tile's width, height and images as tile_m, tile_k and tile_n, and a block's bundles as warps_n. Only
 * the last is compiled in. A pair is for x and y. */
#include "ops/conv/narrow/addressing.h"
#include <math.h>
#include <stdlib.h>

enum { X, Y, AXES = 2, MMA_M = 16, MMA_N = 8, BLOCK_WARPS = 4, RESIDENT_BLOCKS = 3, MOST_GROUP_CHANNELS = 32 };

/* bundled.py describes the fields. */
typedef struct {
    const GemmForm *form;
    dirk_conv_kind kind;
    const TensorAccess *x, *y;
    int filter[AXES], first[AXES], stride[AXES], dilation[AXES];
    int group[2], groups, warp_channels, warps[3], pitches[2];
    bool loads_weight_pairs;
} BundledPlan;

static const RecordField plan_fields[] = {
    NESTED_FIELD(BundledPlan, form, gemm_form_type),
    CHOICE_FIELD(BundledPlan, kind, conv_kind_names),
    NESTED_FIELD(BundledPlan, x, tensor_access_type),
    NESTED_FIELD(BundledPlan, y, tensor_access_type),
    PLAIN_FIELD(BundledPlan, filter),
    PLAIN_FIELD(BundledPlan, first),
    PLAIN_FIELD(BundledPlan, stride),
    PLAIN_FIELD(BundledPlan, dilation),
    PLAIN_FIELD(BundledPlan, group),
    PLAIN_FIELD(BundledPlan, groups),
    PLAIN_FIELD(BundledPlan, warp_channels),
    PLAIN_FIELD(BundledPlan, warps),
    PLAIN_FIELD(BundledPlan, pitches),
    PLAIN_FIELD(BundledPlan, loads_weight_pairs),
};
const RecordType bundled_plan_type = RECORD_TYPE("dirk.kernels.conv.bundled", "Plan", plan_fields);

/* All that decides the tiling. It is hashed, so it has no padding. */
typedef struct {
    int64_t kind;
    Axis axes[AXES];
    int64_t n, bundles, channels[2]; /* of a bundle */
    int64_t bytes;                   /* of an element that is read */
    int64_t warp_channels, parts;    /* the warps that share a bundle */
    int64_t weights;                 /* of a bundle */
    int64_t sm_count, shared_limit, most_splits;
} BundledShape;

static bool sums_pixels(const BundledShape *shape) { return shape->kind == DIRK_CONV_WEIGHT_GRADIENT; }
static int halo_side(const BundledShape *shape) { return shape->kind == DIRK_CONV_DATA_GRADIENT ? Y : X; }
static int tile_pixels(const Tiling *tiling, int axis) { return axis ? tiling->tile_k : tiling->tile_m; }
static int64_t tile_size(const Tiling *tiling) { return (int64_t)tiling->tile_m * tiling->tile_k * tiling->tile_n; }

static int64_t tiled_extent(const BundledShape *shape, int axis) {
    const Axis *along = &shape->axes[axis];
    return halo_side(shape) == Y ? ceil_div(along->input, along->stride) : along->output;
}

static int64_t tiles_along(const BundledShape *shape, const Tiling *tiling, int axis) {
    return ceil_div(tiled_extent(shape, axis), tile_pixels(tiling, axis));
}

static int64_t tile_count(const BundledShape *shape, const Tiling *tiling) {
    return tiles_along(shape, tiling, 0) * tiles_along(shape, tiling, 1) * ceil_div(shape->n, tiling->tile_n);
}

/* The pixels that a tile reads along an axis. */
static int64_t halo_pixels(const BundledShape *shape, const Tiling *tiling, int axis) {
    const Axis *along = &shape->axes[axis];
    int64_t reach = (along->filter - 1) * llabs(along->dilation), pixels = tile_pixels(tiling, axis);
    return halo_side(shape) == Y ? pixels + ceil_div(reach, along->stride) : (pixels - 1) * along->stride + reach + 1;
}

static int64_t halo_size(const BundledShape *shape, const Tiling *tiling) {
    return halo_pixels(shape, tiling, 0) * halo_pixels(shape, tiling, 1) * tiling->tile_n;
}

/* An odd number of what one read takes of a pixel, so that neighbouring pixels are in different banks. */
static int pitch_of(const BundledShape *shape, const Tiling *tiling, int side) {
    int64_t unit = sums_pixels(shape) ? MMA_N * shape->bytes : VECTOR_BYTES;
    return (int)((tiling->warps_n * shape->channels[side] * shape->bytes / unit | 1) * unit);
}

static int pixel_warps(const BundledShape *shape, const Tiling *tiling) {
    return (int)MAX(BLOCK_WARPS / (shape->parts * tiling->warps_n), 1);
}

static int64_t shared_bytes(const BundledShape *shape, const Tiling *tiling) {
    int64_t bytes = halo_size(shape, tiling) * pitch_of(shape, tiling, halo_side(shape));
    if (!sums_pixels(shape))
        return bytes;
    int64_t warps = shape->parts * tiling->warps_n * pixel_warps(shape, tiling);
    int64_t sums = warps * MMA_M * shape->warp_channels * shape->axes[0].filter * shape->axes[1].filter;
    bytes +=
        tile_size(tiling) * pitch_of(shape, tiling, Y) + MAX(pitch_of(shape, tiling, X), pitch_of(shape, tiling, Y));
    return MAX(bytes, sums * REGISTER_BYTES);
}

/* With as many splits as give each SM one block, two, and so on. */
static void each_split(const BundledShape *shape, Tiling tiling, TilingVisit *visit, void *context) {
    int64_t tiles = tile_count(shape, &tiling), blocks = ceil_div(shape->bundles, tiling.warps_n);
    for (int per_sm = !sums_pixels(shape); per_sm <= RESIDENT_BLOCKS; per_sm++) {
        int64_t most = MAX(MIN(per_sm * shape->sm_count / blocks, shape->most_splits), 1);
        int splits = (int)ceil_div(tiles, ceil_div(tiles, most));
        if (splits > tiling.splits) {
            tiling.splits = splits;
            visit(context, &tiling);
        }
    }
}

/* The next smaller extent that cuts a whole into equal parts, or 0. */
static int next_smaller(int64_t whole, int extent) {
    int64_t parts = ceil_div(whole, extent);
    return extent > 1 ? (int)MIN(ceil_div(whole, parts + ceil_div(parts, 2)), extent - 1) : 0;
}

static void each_tiling(const void *given, TilingVisit *visit, void *context) {
    enum { LONGEST_SIDE = 512, MOST_IMAGES = 8 };
    const BundledShape *shape = given;
    int64_t width = tiled_extent(shape, 0), height = tiled_extent(shape, 1);
    Tiling tiling = {.warps_n = 1};
    for (; tiling.warps_n * shape->parts <= BLOCK_WARPS && tiling.warps_n <= shape->bundles; tiling.warps_n *= 2)
        for (tiling.tile_m = (int)MIN(width, LONGEST_SIDE); tiling.tile_m >= MIN(width, MMA_N);
             tiling.tile_m = next_smaller(width, tiling.tile_m))
            for (tiling.tile_k = (int)MIN(height, LONGEST_SIDE); tiling.tile_k;
                 tiling.tile_k = next_smaller(height, tiling.tile_k)) {
                int64_t most = tiling.tile_m == width && tiling.tile_k == height ? MIN(shape->n, MOST_IMAGES) : 1;
                for (tiling.tile_n = 1; tiling.tile_n <= most; tiling.tile_n *= 2)
                    if (shared_bytes(shape, &tiling) <= shape->shared_limit)
                        each_split(shape, tiling, visit, context);
            }
}

/* In microseconds. */
static const double LOADED_BYTE = 2.5e-5;  /* an SM's time to bring a byte into shared memory */
static const double TILE_LATENCY = 1.2;    /* that a block waits for each tile */
static const double MMA_STEP = 0.012;      /* a warp's time to read and multiply 32 bytes of 16 pixels */
static const double ROW_OF_MMAS = 0.12;    /* and to find and write those pixels */
static const double WARPS_AT_ONCE = 10;    /* that an SM runs without slowing them */
static const double WEIGHT = 2e-4;         /* an SM's time to load a weight, or to write one */
static const double SECOND_KERNEL = 2;     /* to start and end the kernel that adds up the splits */
static const double PARTIAL_WEIGHT = 2e-6; /* the GPU's time to read one of their results */

static double cost(const void *given, const Tiling *tiling) {
    const BundledShape *shape = given;
    int64_t blocks = ceil_div(shape->bundles, tiling->warps_n) * tiling->splits;
    int64_t taps = shape->axes[0].filter * shape->axes[1].filter, warps = pixel_warps(shape, tiling);
    int64_t pixels = halo_size(shape, tiling) + (sums_pixels(shape) ? tile_size(tiling) : 0);
    int64_t line = ceil_to(tiling->warps_n * shape->channels[halo_side(shape)] * shape->bytes, LINE_BYTES / 2);
    int64_t steps = taps * ceil_div(shape->channels[halo_side(shape)] * shape->bytes, 2 * VECTOR_BYTES);
    double loading = (double)(pixels * line) * LOADED_BYTE;
    double multiplying = (double)ceil_div(tile_size(tiling), MMA_M * warps) * (ROW_OF_MMAS + (double)steps * MMA_STEP);
    double sm_blocks = (double)ceil_div(blocks, shape->sm_count);
    double alone = (TILE_LATENCY + loading + multiplying) * ceil(sm_blocks / RESIDENT_BLOCKS);
    double together = sm_blocks * MAX(loading, multiplying * BLOCK_WARPS / WARPS_AT_ONCE);
    double time = (double)ceil_div(tile_count(shape, tiling), tiling->splits) * hypot(alone, together) +
                  sm_blocks * (double)(shape->weights * tiling->warps_n * (sums_pixels(shape) ? 1 : warps)) * WEIGHT;
    double partials = (double)(shape->weights * shape->bundles * tiling->splits);
    return sums_pixels(shape) && tiling->splits > 1 ? time + SECOND_KERNEL + partials * PARTIAL_WEIGHT : time;
}

static bool has_mma(const Launcher *launcher, const Conv *conv) {
    dirk_type type = conv->whole.a.type;
    return arch_has(launcher->device->arch, HAS_CP_ASYNC) && has_addressable_floats(conv) &&
           conv->whole.b.type == type && (element_bytes(type) == 2 || multiplies_tf32(&conv->whole));
}

/* Says how groups form bundles and how warps share those. Returns false if they are too large for the registers. */
static bool make_bundles(const Conv *conv, BundledShape *shape) {
    enum { MOST_HELD_REGISTERS = 108 };
    if (MAX(conv->c, conv->k) > MOST_GROUP_CHANNELS)
        return false;
    int64_t groups = 1, fewest = sums_pixels(shape) ? MMA_M : 2 * VECTOR_BYTES / shape->bytes;
    while (groups * conv->c % MMA_N || groups * conv->k % MMA_N ||
           (groups * MIN(conv->c, conv->k) < fewest && conv->groups % (2 * groups) == 0))
        groups *= 2;
    shape->bundles = conv->groups / groups;
    shape->channels[X] = groups * conv->c;
    shape->channels[Y] = groups * conv->k;
    shape->weights = shape->channels[Y] * conv->c * filter_taps(conv);
    int64_t read = shape->channels[halo_side(shape)],
            written = shape->channels[sums_pixels(shape) ? X : !halo_side(shape)];
    int64_t held =
        filter_taps(conv) * (sums_pixels(shape) ? 4 : read * shape->bytes / VECTOR_BYTES); /* for 8 channels */
    int64_t columns = MIN(MIN(MOST_HELD_REGISTERS / held, written / MMA_N), 3);
    while (columns && written / MMA_N % columns)
        columns--;
    if (!columns || conv->groups % groups)
        return false;
    shape->warp_channels = columns * MMA_N;
    shape->parts = written / shape->warp_channels * (sums_pixels(shape) ? ceil_div(shape->channels[Y], MMA_M) : 1);
    return true;
}

/* The problem on copies of the inputs that do not have their channels last. */
typedef struct {
    BundledShape shape;
    Conv conv;
    Copy copies[2];
    size_t copy_count;
} Bundling;

static bool place_copies(const Launcher *launcher, const Conv *conv, Bundling *bundling) {
    bundling->conv = *conv;
    bundling->copy_count = 0;
    for (int side = 0; side < 2; side++) {
        const Tensor *given = side ? &conv->y : &conv->x;
        if (given == tensor_d(conv) || channel_alignment(given) * element_bytes(given->type) == VECTOR_BYTES)
            continue;
        const Shape shape = shape_of(conv, given);
        const View view = pixels_view(conv, given, &shape);
        Wide bytes = (Wide)index_size(&view.outer) * shape.channels * element_bytes(given->type);
        if (bytes > workspace_room(launcher->workspace))
            return false;
        DeviceAddress to = workspace_take(launcher->workspace, (size_t)bytes);
        bundling->copies[bundling->copy_count++] = (Copy){*given, view, to, shape.channels};
        *(side ? &bundling->conv.y : &bundling->conv.x) = packed_tensor(given->type, to, &shape, shape.channels);
    }
    return true;
}

static bool accepts(const Launcher *launcher, const void *problem, void *state) {
    enum { LONGEST_STRIDE = 4, LONGEST_SHIFT = 64 };
    const Conv *conv = problem;
    Bundling *bundling = state;
    BundledShape *shape = &bundling->shape;
    if (conv->groups == 1 || MIN(conv->c, conv->k) < 4 || conv->rank > AXES || launcher->overrides.tiling ||
        !has_mma(launcher, conv))
        return false;
    bool fills_wgmma = MIN(conv->c, conv->k) >= MOST_GROUP_CHANNELS && element_bytes(conv->whole.a.type) == 2;
    if (fills_wgmma && arch_has(launcher->device->arch, HAS_WGMMA))
        return false;
    for (const Axis *axis = conv->axes; axis < conv->axes + AXES; axis++)
        if (axis->stride > LONGEST_STRIDE || MAX(llabs(axis->first), llabs(axis->dilation)) > LONGEST_SHIFT)
            return false;
    *shape =
        (BundledShape){.kind = conv->kind,
                       .axes = {conv->axes[0], conv->axes[1]},
                       .n = conv->n,
                       .bytes = element_bytes(conv->whole.a.type),
                       .sm_count = launcher->partition.sm_count,
                       .shared_limit = MAX((int64_t)launcher->device->shared_limit / RESIDENT_BLOCKS - 1024, 60 << 10)};
    if (!make_bundles(conv, shape) || !place_copies(launcher, conv, bundling))
        return false;
    shape->most_splits = sums_pixels(shape) ? most_partial_results(launcher, conv) : INT32_MAX;
    return cheapest_tiling(&bundled_family, shape).tile_m;
}

static bool loads_weight_pairs(const Conv *conv) {
    return is_forward(conv) && conv->c % 2 == 0 && channel_alignment(&conv->w) >= 2;
}

static void bind_tiles(KernelCall *call, const BundledShape *shape, const Tiling *tiling) {
    for (int axis = 0; axis <= AXES; axis++) {
        bind_integer(call, "tile_box", axis < AXES ? tile_pixels(tiling, axis) : tiling->tile_n);
        bind_integer(call, "halo_box", axis < AXES ? halo_pixels(shape, tiling, axis) : tiling->tile_n);
    }
    for (int axis = 0; axis < AXES; axis++)
        bind_integer(call, "tiles_along", tiles_along(shape, tiling, axis));
    bind_integer(call, "tiles", tile_count(shape, tiling));
    bind_integer(call, "images", shape->n);
    bind_integer(call, "bundles", shape->bundles);
    bind_integer(call, "splits", tiling->splits);
    bind_integer(call, "shared_bytes", shared_bytes(shape, tiling));
}

static dirk_status launch_kernel(const Launcher *launcher, const Conv *conv, const void *given, const Tiling *tiling,
                                 const Lowering *lowering) {
    const BundledShape *shape = given;
    int64_t lane_channels = shape->warp_channels / 4;
    const TensorAccess x = {element_name(conv->x.type), (int)lowest_bit(channel_alignment(&conv->x) | lane_channels),
                            false};
    const TensorAccess y = {element_name(conv->y.type), (int)lowest_bit(channel_alignment(&conv->y) | lane_channels),
                            false};
    GemmForm form;
    BundledPlan plan = {.form = &form,
                        .kind = conv->kind,
                        .x = &x,
                        .y = &y,
                        .group = {(int)conv->c, (int)conv->k},
                        .groups = (int)(conv->groups / shape->bundles),
                        .warp_channels = (int)shape->warp_channels,
                        .warps = {(int)shape->parts, tiling->warps_n, pixel_warps(shape, tiling)},
                        .pitches = {pitch_of(shape, tiling, X), pitch_of(shape, tiling, Y)},
                        .loads_weight_pairs = loads_weight_pairs(conv)};
    for (int i = 0; i < AXES; i++) {
        plan.filter[i] = (int)conv->axes[i].filter;
        plan.first[i] = (int)conv->axes[i].first;
        plan.stride[i] = (int)conv->axes[i].stride;
        plan.dilation[i] = (int)conv->axes[i].dilation;
    }
    KernelCall call;
    call_start(&call, &bundled_plan_type, &plan);
    call.tiling = tiling;
    bind_tiles(&call, shape, tiling);
    bind_conv(&call, conv, lowering, &form);
    return launcher_launch(launcher, &call);
}

static dirk_status convolve(const Launcher *launcher, const void *problem, void *state) {
    (void)problem;
    Bundling *bundling = state;
    TRY(conv_copy(launcher, bundling->copies, bundling->copy_count));
    return launch_in_splits(launcher, &bundling->conv, &bundled_family, &bundling->shape, launch_kernel);
}

const Family bundled_family = {
    .plan_type = &bundled_plan_type,
    .accepts = accepts,
    .launch = convolve,
    .state_bytes = sizeof(Bundling),
    .each_tiling = each_tiling,
    .cost = cost,
    .shape_bytes = sizeof(BundledShape),
};
