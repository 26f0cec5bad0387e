/* conv.h: a convolution, which runs as one or more GEMMs whose matrices are views of its tensors.
 *
 *                     A                 B                 D
 *   forward           x's patches       w                 y: pixels by filters
 *   data gradient     y's patches       w                 x: pixels by channels
 *   weight gradient   y, transposed     x's patches       w: filters by taps and channels
 *
 * A pixel is one position of x or y, a tap is one position of a filter, and a patch is what all the taps meet for one
 * pixel. The groups are the GEMM's batch. Axes are fastest first here, so axis 0 is the width. */
#ifndef OPS_CONV_CONV_H
#define OPS_CONV_CONV_H
#include "dirk/conv.h"
#include "ops/gemm/form.h"

enum { NARROWEST_BOX = 32 }; /* the fewest bytes of channels that one TMA copy takes, and that one wgmma does */

/* An axis with a single element has the stride 0. */
typedef struct {
    dirk_type type; /* 0 if the problem has no such tensor */
    DeviceAddress data;
    bool is_interleaved;
    int64_t outer_stride; /* between images, or between filters */
    int64_t strides[MOST_AXES];
    int64_t channel_stride; /* between channels, or between blocks of them if they are interleaved */
} Tensor;

/* The channels that lie together in one block. It is 1 unless they are interleaved. */
static inline int64_t channel_block(const Tensor *tensor) {
    return tensor->is_interleaved ? interleaved_elements(tensor->type) : 1;
}

/* Tap r of output p meets the input at first + p * stride + r * dilation. A flipped filter's dilation is negative. */
typedef struct {
    int64_t input, output, filter; /* the extents of x, y and w */
    int64_t first, stride, dilation;
} Axis;

/* A validated convolution. */
typedef struct {
    dirk_conv_kind kind;
    int rank;
    Axis axes[MOST_AXES];    /* those beyond the rank have one element */
    int64_t n, groups, c, k; /* c and k are one group's */
    Tensor x, w, y, source;
    /* The types, scalars and epilogue, with all of the output as one matrix. Its k is 1, or 0 if there are no terms. */
    Gemm whole;
} Conv;

static inline bool is_forward(const Conv *conv) { return conv->kind == DIRK_CONV_FORWARD; }
static inline bool is_data_gradient(const Conv *conv) { return conv->kind == DIRK_CONV_DATA_GRADIENT; }
static inline bool is_weight_gradient(const Conv *conv) { return conv->kind == DIRK_CONV_WEIGHT_GRADIENT; }

/* The tensors that are the GEMM's A, B and D. */
static inline const Tensor *tensor_a(const Conv *conv) { return is_forward(conv) ? &conv->x : &conv->y; }
static inline const Tensor *tensor_b(const Conv *conv) { return is_weight_gradient(conv) ? &conv->x : &conv->w; }
static inline const Tensor *tensor_d(const Conv *conv) {
    if (is_forward(conv))
        return &conv->y;
    return is_data_gradient(conv) ? &conv->x : &conv->w;
}

/* The channels that a patch has for each tap. */
static inline int64_t patch_channels(const Conv *conv) { return is_data_gradient(conv) ? conv->k : conv->c; }

static inline int64_t filter_taps(const Conv *conv) {
    return conv->axes[0].filter * conv->axes[1].filter * conv->axes[2].filter;
}

static inline bool is_strided(const Conv *conv) {
    return conv->axes[0].stride > 1 || conv->axes[1].stride > 1 || conv->axes[2].stride > 1;
}

static inline int64_t pixels_of_y(const Conv *conv) {
    return conv->n * conv->axes[0].output * conv->axes[1].output * conv->axes[2].output;
}

static inline Wide multiply_adds(const Conv *conv) {
    return (Wide)pixels_of_y(conv) * conv->groups * conv->k * conv->c * filter_taps(conv);
}

static inline bool multiplies_by_fma(const Conv *conv) {
    dirk_math math = conv->whole.math;
    return conv->whole.a.type == DIRK_F32 && (math == DIRK_MATH_DEFAULT || math == DIRK_MATH_FMA);
}

static inline bool multiplies_tf32(const Gemm *gemm) {
    return gemm->a.type == DIRK_TF32 || gemm->math == DIRK_MATH_TF32;
}

static inline bool splits_into_tf32(const Gemm *gemm) {
    return gemm->a.type == DIRK_F32 && gemm->math == DIRK_MATH_3XTF32;
}

/* Whether Hopper's kernel can transpose its 32-bit operands itself. */
static inline bool has_tf32_mmas(const Gemm *gemm) { return multiplies_tf32(gemm) || splits_into_tf32(gemm); }

extern const Operation conv_operation;
extern const char *const conv_kind_names[];

/* validate.c. Reads the arguments, and refuses any that describe no convolution. */
dirk_status conv_validate(const dirk_conv_args *args, Conv *conv);

/* footprints.c. Lists the memory that the convolution reads and writes. */
void conv_footprints(const Conv *conv, Footprints *all);

/* conv.c. Checks the types, and launches all the kernels. With a forced tiling no tensor is repacked, unless the tiling
 * comes with a plan for Hopper's kernel. */
dirk_status conv_dispatch(const Launcher *launcher, const Conv *conv);

/* arithmetic.c. Whether it is a 1 x 1 layer that takes little longer than a launch in any way, so that no copy pays. */
bool is_tiny(const Launcher *launcher, const Conv *conv);

/* Whether f32 with the default math is faster as 3xTF32, and no less accurate. */
bool gains_by_three_products(const Launcher *launcher, const Conv *conv);

/* tensor.c. The extents of x, w or y. */
typedef struct {
    int64_t outer; /* images, or filters */
    int64_t axes[MOST_AXES];
    int64_t channels; /* of all the groups in x and y, and of one group in w */
} Shape;

/* The tensor must be the convolution's own x, w or y, since it is told by its address. */
Shape shape_of(const Conv *conv, const Tensor *tensor);

/* Whether a tensor of this shape has no elements. */
bool shape_is_empty(const Shape *shape);

/* A channels-last tensor whose pixels are `pitch` elements apart. */
Tensor packed_tensor(dirk_type type, DeviceAddress data, const Shape *shape, int64_t pitch);

/* A depthwise w whose filters are neighbours, as the kernel's threads take them, and whose taps are `pitch` apart. */
Tensor filters_last_tensor(dirk_type type, DeviceAddress data, const Shape *shape, int64_t pitch);

/* The digits that number so many of a tensor's channels. */
Index channels_index(const Tensor *tensor, int64_t channels);

/* All of a tensor as a matrix, with a row for each pixel and a column for each channel. */
View pixels_view(const Conv *conv, const Tensor *tensor, const Shape *shape);

/* Whether a filter's taps are closer together in memory than its channels, as they are with the channels first. */
bool has_taps_first(const Conv *conv);

/* All of a tensor like w as a matrix, with a row for each filter and a column for each channel of each tap. */
View filters_view(const Conv *conv, const Tensor *tensor, const Shape *shape, bool taps_first);

/* The patches of a tensor like x, with a row for each pixel of y and columns in the order of filters_view. */
View patches_view(const Conv *conv, const Tensor *tensor, bool taps_first);

/* Makes the channel, which is the first of a view's inner digits, the last. */
void put_taps_first(View *view);

/* Whether there are several taps, and no pixel of x is in two patches, as in a patch embedding. */
bool has_separate_patches(const Conv *conv);

/* phases.c. A strided data gradient is one product for each phase, which is a set of x's pixels that the same taps
 * reach. Any other convolution has a single phase. This is one axis of one phase. */
typedef struct {
    int64_t pixels, taps;
    Bound read;                          /* where a pixel and a tap meet in x, or in y for a data gradient */
    int64_t filter_first, filter_step;   /* where the taps are in w */
    int64_t written_first, written_step; /* where the pixels are in the tensor that is written */
} PhaseAxis;

/* The pixels from the first tap to the last. */
static inline int64_t halo_of(const PhaseAxis *axis) { return (axis->taps - 1) * axis->read.tap_step; }

/* The problem that a convolution's families take. */
typedef struct {
    const Conv *conv;
    const PhaseAxis *axes;
} Phase;

/* The pixels of a phase, in all the images. */
static inline int64_t phase_pixels(const Phase *phase) {
    return phase->conv->n * phase->axes[0].pixels * phase->axes[1].pixels * phase->axes[2].pixels;
}

/* Gives the axes of a phase that has all the pixels. A data gradient can only be filled with them, not multiplied. */
void whole_phase(const Conv *conv, PhaseAxis axes[MOST_AXES]);

/* One axis of one of a data gradient's phases. It may have no taps. */
PhaseAxis phase_along(const Axis *axis, int64_t phase);

/* Launches each phase with the first of the families that accepts it, and fills the pixels that no tap reaches. */
dirk_status launch_phases(const Launcher *launcher, const Family *const *families, const Conv *conv);

/* product.c. How a kernel needs a phase's matrices. */
typedef struct {
    int box;              /* for TMA, each tap's channels are padded to a multiple of this; otherwise it is 0 */
    bool slides;          /* the taps along the width share their boxes */
    bool taps_first;      /* in a filter's columns, the taps count faster than the channels */
    bool batches_images;  /* each image is a product of the batch's second level */
    bool joins_phases;    /* a strided data gradient has a row of D for each cell; see joined.c */
    bool is_depthwise;    /* all the groups are one product, as the depthwise kernel takes them */
    int64_t splits;       /* for split-K over a weight gradient's pixels; 0 or 1 for none */
    int64_t split_stride; /* the elements between the splits' partial results */
} Lowering;

/* The GEMM's operands point at the views, so it cannot be moved. */
typedef struct {
    Gemm gemm;
    View views[OPERAND_COUNT];
} Product;

/* Writes one phase as a GEMM. */
void conv_product(const Conv *conv, const PhaseAxis *axes, const Lowering *lowering, Product *product);

/* A product for its outputs and epilogue alone. The groups lie side by side, as if they were one. */
void outputs_product(const Conv *conv, const PhaseAxis *axes, const Lowering *lowering, Product *product);

/* Whether any of a product's operands is a view. */
bool has_views(const Gemm *gemm);

/* The families that take a whole Conv as it is, in narrow/, windows.c and pointwise.c. */
extern const Family bundled_family, direct_family, windows_family, batch_of_images_family, sum_of_images_family;
extern const RecordType bundled_plan_type, direct_plan_type;

/* Those that take a Phase, in narrow/depthwise.c, portable.c and hopper.c. The plain family takes one whose inputs are
 * ordinary matrices, and hands it on to the GEMM. */
extern const Family depthwise_family, plain_conv_family, hopper_conv_family, portable_conv_family;

/* portable.c. Launches a product whose inputs are ordinary matrices. */
dirk_status multiply_as_gemm(const Launcher *launcher, const Conv *conv, const Gemm *gemm);

/* copy.c. The rows of a view of a tensor become those of a matrix, and are padded with zeros to `ld` elements. */
typedef struct {
    Tensor from;
    View view;
    DeviceAddress to;
    int64_t ld; /* a whole number of vectors */
} Copy;

/* Makes up to two copies with one launch. It skips any that has no address to go to. */
dirk_status conv_copy(const Launcher *launcher, Copy *copies, size_t count);

/* joined.c. Along one axis, pixel p of cell q is pixel start + q * stride + p of x. The cell's tap t is pixel
 * first_read + q + t of y, and meets p at tap filter_first + p - t * stride of w, if w has that. */
typedef struct {
    int64_t start, cells, taps, first_read, filter_first;
} CellAxis;

CellAxis cells_along(const Axis *axis);

/* Whether it is a strided data gradient that is faster as one product than phase by phase. */
bool joins_phases(const Launcher *launcher, const Conv *conv);

/* It first makes the copy of y that conv_repack has planned, if that has an address, together with its own of w. */
dirk_status launch_joined_phases(const Launcher *launcher, const Conv *conv, const Copy *of_y);

/* narrow/depthwise.c. The kernel's own Plan, in lib/kernels/conv/, describes the fields. */
typedef struct {
    /* A tool that brings its own plan sets these. With a block tile of zeros, the threads' tiles form one long row. */
    int block_tile[2];
    int unrolled_terms;

    const GemmForm *form;
    int thread_tile[2];
    bool sums_pixels;
} DepthwisePlan;

extern const RecordType depthwise_plan_type;

/* Whether each group has one channel and one filter, and the depthwise kernel can take the convolution. */
bool is_depthwise(const Conv *conv);

/* Plans a copy of w in which the channels of each tap lie side by side, if they do not and there is room. */
void depthwise_repack(const Launcher *launcher, Conv *conv, Copy *copy);

/* repack.c. Rewrites the convolution on copies in the workspace, if that lets it load vectors and there is room. The
 * caller must make the `copies`. A weight gradient may then go to the workspace too, and `partials` receives that
 * tensor, for conv_finish. */
void conv_repack(const Launcher *launcher, Conv *conv, Copy copies[2], Tensor *partials);

/* Whether its types can gain by that. */
bool can_repack(const Conv *conv);

/* Of the copies that would align the channels of x and y, where those are inputs. */
double copied_bytes(const Conv *conv);

/* pieces.c. Whether those copies lack room, and the convolution can be cut into pieces that are worth their launches.
 */
bool runs_in_pieces(const Launcher *launcher, const Conv *conv);

/* Launches each piece with the first of the families that accepts it. */
dirk_status launch_pieces(const Launcher *launcher, const Family *const *families, const Conv *given);

/* combine.c. Rewrites a weight gradient to leave partial results in the workspace, without its epilogue.
 * Returns false, and changes nothing, if there is no room. */
bool conv_redirect(const Launcher *launcher, Conv *conv, Lowering *lowering);

/* Adds up those partial results, applies the original convolution's epilogue, and writes w. */
dirk_status conv_finish(const Launcher *launcher, const Conv *conv, const Tensor *partials, const Lowering *lowering);

/* Writes the epilogue alone, for a phase that has no terms. */
dirk_status conv_fill(const Launcher *launcher, const Conv *conv, const PhaseAxis *axes);

#endif
