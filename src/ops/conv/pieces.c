/* pieces.c: cuts a convolution into pieces, if the workspace has no room for whole copies of its inputs. A piece is a
 * few images, or a band of one image along its slowest axis. The pieces run in turn, so they share the workspace. */
#include "ops/conv/conv.h"
#include <stdlib.h>

/* A band is of the pixels that are written, or of y's in a weight gradient. */
typedef struct {
    int axis;
    int64_t extent;       /* along that axis */
    int64_t images, band; /* of a piece */
    int64_t count;        /* of the pieces, or 0 if a band would be little more than its halo */
} Cut;

/* A copy may take half of the workspace. The rest is for halos, weights and partial results. */
static Cut cut_of(const Launcher *launcher, const Conv *conv) {
    Cut cut = {.axis = conv->rank - 1};
    while (cut.axis && conv->axes[cut.axis].input == 1)
        cut.axis--;
    cut.extent = is_data_gradient(conv) ? conv->axes[cut.axis].input : conv->axes[cut.axis].output;
    double share = (double)workspace_room(launcher->workspace) / 2 / copied_bytes(conv);
    double images = share * (double)conv->n;
    cut.images = MAX((int64_t)images, 1);
    cut.images = ceil_div(conv->n, ceil_div(conv->n, cut.images));
    cut.band = images >= 1 ? cut.extent : MAX((int64_t)(images * (double)cut.extent), 1);
    const Axis *axis = &conv->axes[cut.axis];
    bool fits = images >= 1 || images * (double)axis->input >= (double)(2 * axis->filter * llabs(axis->dilation));
    cut.count = fits ? ceil_div(conv->n, cut.images) * ceil_div(cut.extent, cut.band) : 0;
    return cut;
}

bool runs_in_pieces(const Launcher *launcher, const Conv *conv) {
    enum { WORTH_A_PIECE = 1 << 20 /* multiply-adds of each SM */, ROOM_FOR_THE_REST = 8 /* is one part in so many */ };
    size_t room = workspace_room(launcher->workspace);
    if (!can_repack(conv) || element_bits(conv->whole.d.type) < 8 || launcher->overrides.tiling ||
        conv->whole.function || copied_bytes(conv) <= (double)room * (1 - 1.0 / ROOM_FOR_THE_REST))
        return false;
    int64_t count = cut_of(launcher, conv).count;
    if (is_weight_gradient(conv) && /* its partial results must fit too, and be of a type that a GEMM writes */
        ((Wide)count * conv->whole.m * conv->whole.n * REGISTER_BYTES > room / 4 ||
         conv->whole.accumulator == DIRK_S32))
        return false;
    return count > 1 && multiply_adds(conv) / count >= (Wide)WORTH_A_PIECE * launcher->partition.sm_count;
}

static void skip(Tensor *tensor, int64_t images, int axis, int64_t pixels) {
    if (tensor->type)
        tensor->data +=
            (uint64_t)((images * tensor->outer_stride + pixels * tensor->strides[axis]) * element_bytes(tensor->type));
}

/* Moves the epilogue's operands on by so many rows of D. */
static void skip_rows(Gemm *whole, int64_t rows) {
    Operand *residual = &whole->residual, *operands[] = {&whole->row_scale, &whole->row_bias, residual};
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        int64_t step = operands[i] == residual && residual->layout == DIRK_ROW_MAJOR ? residual->ld : 1;
        if (operands[i]->type)
            operands[i]->data += (uint64_t)(rows * step * element_bytes(operands[i]->type));
    }
}

/* The other tensor keeps the pixels that the band's taps reach, and at least one. */
static Conv piece_of(const Conv *conv, const Cut *cut, int64_t image, int64_t first) {
    Conv piece = *conv;
    Axis *axis = &piece.axes[cut->axis];
    int64_t count = MIN(cut->band, cut->extent - first), reach = (axis->filter - 1) * axis->dilation;
    int64_t lowest = axis->first + MIN(reach, 0), highest = axis->first + MAX(reach, 0);
    int64_t start = first * axis->stride + lowest, last = (first + count - 1) * axis->stride + highest;
    int64_t *other = &axis->input;
    if (is_data_gradient(conv)) {
        start = (first - highest) / axis->stride;
        last = (first + count - 1 - lowest) / axis->stride;
        other = &axis->output;
    }
    start = count == cut->extent ? 0 : MIN(MAX(start, 0), *other - 1);
    if (count < cut->extent)
        *other = MIN(MAX(last, start), *other - 1) + 1 - start;
    *(is_data_gradient(conv) ? &axis->input : &axis->output) = count;

    int64_t in_x = is_data_gradient(conv) ? first : start, in_y = is_data_gradient(conv) ? start : first;
    axis->first += in_y * axis->stride - in_x;
    piece.n = MIN(cut->images, conv->n - image);
    skip(&piece.x, image, cut->axis, in_x);
    skip(&piece.y, image, cut->axis, in_y);
    if (!is_weight_gradient(conv)) {
        int64_t rows = conv->whole.m / conv->n / cut->extent; /* for each pixel along the axis */
        piece.whole.m = piece.n * count * rows;
        skip(&piece.source, image, cut->axis, first);
        skip_rows(&piece.whole, (image * cut->extent + first) * rows);
    }
    return piece;
}

/* Each piece of a weight gradient leaves a partial result, and those are added up at the end. */
dirk_status launch_pieces(const Launcher *launcher, const Family *const *families, const Conv *given) {
    const Cut cut = cut_of(launcher, given);
    Conv conv = *given;
    Lowering lowering = {.splits = cut.count};
    FAIL_UNLESS(!is_weight_gradient(given) || conv_redirect(launcher, &conv, &lowering), DIRK_INTERNAL_ERROR,
                "the pieces have no room");
    const Tensor partials = conv.w;
    size_t used = launcher->workspace->used;
    for (int64_t image = 0; image < conv.n; image += cut.images)
        for (int64_t first = 0; first < cut.extent; first += cut.band) {
            const Conv piece = piece_of(&conv, &cut, image, first);
            TRY(launch_first_accepting(launcher, families, &piece));
            launcher->workspace->used = used;
            conv.w.data += (uint64_t)(lowering.split_stride * element_bytes(conv.w.type));
        }
    return is_weight_gradient(given) ? conv_finish(launcher, given, &partials, &lowering) : DIRK_OK;
}
