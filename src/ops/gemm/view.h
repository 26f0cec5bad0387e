/* view.h: a matrix whose elements are gathered from a tensor, as a convolution's are. A row's or column's number is
 * taken apart into digits, such as the coordinates of a pixel, and each digit has its own stride. */
#ifndef OPS_GEMM_VIEW_H
#define OPS_GEMM_VIEW_H
#include "ops/gemm/gemm.h"

enum { MOST_AXES = 3, MOST_DIGITS = MOST_AXES + 2 };

typedef struct {
    int64_t extent, stride; /* in elements */
} Digit;

/* The digits of a row's or column's number, fastest first. */
typedef struct {
    int count;
    Digit digits[MOST_DIGITS];
    int64_t padding; /* how many of the first digit's last values stand for no element */
} Index;

/* Along one axis, an element lies inside the tensor if 0 <= first + pixel * pixel_step + tap * tap_step < extent. */
typedef struct {
    int64_t first, pixel_step, tap_step, extent;
} Bound;

/* Element (i, j) lies at `first`, plus the offset of i in `outer`, plus that of j in `inner`. An element that is
 * padding or out of bounds reads as zero, and is not written. */
struct View {
    int64_t first;
    Index outer, inner;
    int rank; /* the number of bounds. Their pixels are outer's first digits, and their taps are inner's last */
    Bound bounds[MOST_DIGITS];
    bool has_taps_first; /* the taps are inner's first digits instead, as they are in a channels-first filter */
    bool is_outer_major; /* neighbouring threads load along `outer`, even if there are bounds */
    bool is_transposed;  /* the operand's rows are numbered by `inner` */
    bool is_split;       /* split-K: each product at the batch's second level takes the next part of `outer` */
    bool has_gaps;       /* what lies beyond the bounds is no term of the product, rather than a zero of padding */
    int repeats;         /* about how many more times each element recurs, here and in the call's other products */

    /* These are for TMA. */
    int box;        /* the values of inner's first digit that one copy takes, or 0 for any number */
    int slides;     /* the taps that share one copy, or 0 */
    int slide_step; /* the pixels from each of those taps to the next */
};

/* Appends a digit that is slower than the others. */
static inline void index_add(Index *index, int64_t extent, int64_t stride) {
    index->digits[index->count++] = (Digit){extent, stride};
}

/* How many numbers the digits can make. */
int64_t index_size(const Index *index);

/* If no element is out of bounds, drops the bounds and merges all the digits that it can. */
void view_simplify(View *view);

/* Points an operand at the view, which must outlive it. The operand's type, data and batch strides must be set. */
void view_attach(Operand *x, const View *view);

/* Likewise, but simplifies the view, and leaves it out if an ordinary matrix has the same elements. */
void view_attach_simplest(Operand *x, View *view);

/* What a kernel is specialised on. lib/kernels/gemm/form.py describes the fields. */
typedef struct {
    int outer_digits, inner_digits, bounded_axes;
    bool is_transposed, is_split, is_wide, has_taps_first, pads_outer, pads_inner, has_gaps;
    int box, slides, slide_step;
} ViewForm;

extern const RecordType view_form_type;

/* The part of a view that is compiled into a kernel. */
ViewForm view_form(const View *view);

/* Binds the rest of it: its extents, strides and bounds. */
void bind_view(KernelCall *call, const View *view);
#endif
