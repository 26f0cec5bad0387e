/* joined.c: a strided data gradient as one product, with all its phases side by side.
 *
 * D has a row for each *cell*, which is one stride of x's pixels along every axis, and a column for each channel of
 * each pixel of the cell. The product's taps are the pixels of y that reach any of those. Where the stride divides the
 * filter, as in a patch embedding, every such tap reaches every pixel. Otherwise B has gaps, which are multiplied as
 * zeros. */
#include "ops/conv/hopper.h"

static int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static CellAxis cells_starting_at(const Axis *axis, int64_t start) {
    int64_t first = axis->first - start;
    int64_t lowest = -floor_div(first + axis->filter - 1, axis->stride);
    return (CellAxis){.start = start,
                      .cells = ceil_div(axis->input - start, axis->stride),
                      .taps = floor_div(axis->stride - 1 - first, axis->stride) - lowest + 1,
                      .first_read = lowest,
                      .filter_first = -first - lowest * axis->stride};
}

/* Cells that start where the patches do have the fewest taps, but there may be one more of them. */
CellAxis cells_along(const Axis *axis) {
    CellAxis from_x = cells_starting_at(axis, 0), from_patches = cells_starting_at(axis, axis->first % axis->stride);
    return from_x.taps <= from_patches.taps ? from_x : from_patches;
}

/* In microseconds, as measured on an H200. */
static double multiply_add_time(const Conv *conv) {
    if (splits_into_tf32(&conv->whole))
        return 1.6e-8;
    return multiplies_by_fma(conv) ? 5e-8 : 1.5e-9 * (double)element_bytes(conv->whole.a.type);
}

bool joins_phases(const Launcher *launcher, const Conv *conv) {
    const double launch_time = 4, copied_byte_time = 1e-6, scattered_byte_time = 5e-7;
    enum { NARROWEST_FULL_TILE = 128, LARGEST_CELL = 1 << 12 };
    if (!is_data_gradient(conv) || conv->groups > 1 || launcher->overrides.tiling || conv->x.is_interleaved ||
        conv->w.is_interleaved || conv->y.is_interleaved || conv->source.is_interleaved ||
        element_bits(conv->x.type) < 8 || element_bytes(conv->w.type) >= VECTOR_BYTES)
        return false;
    double cells = (double)conv->n, pixels = 1, taps = 1, reached = 1;
    for (const Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++) {
        if (axis->dilation != 1 || axis->first > 0)
            return false;
        cells *= (double)cells_along(axis).cells;
        taps *= (double)cells_along(axis).taps;
        pixels *= (double)axis->stride;
        reached *= (double)MIN(axis->stride, axis->filter);
    }
    double c = (double)conv->c, weights = pixels * c * taps * (double)conv->k;
    if (pixels == 1 || pixels > LARGEST_CELL || 2 * MAX(weights, cells * pixels) > LARGEST_EXTENT)
        return false;
    double each_column = cells * (double)conv->k * multiply_add_time(conv);
    double joined = launch_time + each_column * taps * MAX(pixels * c, NARROWEST_FULL_TILE);
    if (pixels * taps > (double)filter_taps(conv) && !multiplies_by_fma(conv))
        joined += launch_time + weights * (double)element_bytes(conv->w.type) * copied_byte_time;
    double launches = reached + (reached < pixels ? conv->rank : 0);
    double apart = launches * launch_time + each_column * (double)filter_taps(conv) * MAX(c, NARROWEST_FULL_TILE);
    if (conv->x.strides[0] == 1 && conv->axes[0].stride > 1) /* each phase writes only parts of its sectors */
        apart += cells * pixels * c * (double)element_bytes(conv->x.type) * scattered_byte_time;
    return joined <= apart;
}

static void joined_product(const Conv *conv, int box, Product *product) {
    PhaseAxis axes[MOST_AXES];
    for (int i = 0; i < MOST_AXES; i++) {
        const CellAxis along = cells_along(&conv->axes[i]);
        axes[i] = (PhaseAxis){.pixels = along.cells, .taps = along.taps};
        axes[i].read = (Bound){along.first_read, 1, 1, conv->axes[i].output};
    }
    conv_product(conv, axes, &(Lowering){.box = box, .joins_phases = true}, product);
}

/* TMA can skip no weight, so Hopper's kernel takes a copy of B that has zeros in the gaps. */
typedef struct {
    Product given;
    Lowered lowered;
    Copy copies[2]; /* of y, and of w */
} Filling;

static bool fill_gaps(const Launcher *launcher, const Conv *conv, Filling *filling) {
    int box = box_for(conv);
    if (!box || !hopper_has_kernel(launcher, &conv->whole))
        return false;
    joined_product(conv, box, &filling->given);
    const Operand *given = &filling->given.gemm.b;
    Wide bytes = (Wide)given->rows * given->columns * element_bytes(given->type);
    if (bytes > workspace_room(launcher->workspace))
        return false;
    DeviceAddress to = workspace_take(launcher->workspace, (size_t)bytes);
    filling->copies[1] = (Copy){conv->w, *given->view, to, given->rows};
    filling->copies[1].view.is_transposed = false;

    Lowered *lowered = &filling->lowered;
    Gemm *gemm = &lowered->product.gemm;
    View *view = &lowered->product.views[1];
    *gemm = filling->given.gemm;
    *view = (View){.is_transposed = true, .has_gaps = view_form(given->view).has_gaps};
    index_add(&view->outer, given->columns, given->rows);
    index_add(&view->inner, given->rows, 1);
    gemm->b = (Operand){.type = given->type, .data = to};
    view_attach(&gemm->b, view);
    if (!suits_tensor_maps(conv, gemm) || !arrange_as_it_is(launcher, gemm, &lowered->arrangement))
        return false;
    if (view->has_gaps)
        lowered->arrangement.given = &filling->given.gemm;
    return true;
}

dirk_status launch_joined_phases(const Launcher *launcher, const Conv *conv, const Copy *of_y) {
    Filling filling;
    Product *product = &filling.given;
    filling.copies[0] = *of_y;
    joined_product(conv, 0, product);
    bool is_plain = !product->gemm.a.view && !product->gemm.b.view;
    size_t used = launcher->workspace->used;
    if (!is_plain && fill_gaps(launcher, conv, &filling)) {
        TRY(conv_copy(launcher, filling.copies, COUNT_OF(filling.copies)));
        return multiply_arranged(launcher, &filling.lowered.arrangement);
    }
    launcher->workspace->used = used;
    TRY(conv_copy(launcher, filling.copies, 1));
    if (is_plain)
        return multiply_as_gemm(launcher, conv, &product->gemm);
    joined_product(conv, 0, product);
    return portable_gemm_family.launch(launcher, &product->gemm, NULL);
}
