/* modes.h: layouts as flat lists of modes, which is how the algebra works on them. Private to src/layout. */
#ifndef LAYOUT_MODES_H
#define LAYOUT_MODES_H
#include "base/diagnostic.h"
#include "layout/layout.h"

static inline Int int_add(Algebra *algebra, Int a, Int b) { return int_compute(algebra, INT_ADD, a, b); }
static inline Int int_mul(Algebra *algebra, Int a, Int b) { return int_compute(algebra, INT_MUL, a, b); }
static inline Int int_div(Algebra *algebra, Int a, Int b) { return int_compute(algebra, INT_DIV, a, b); }
static inline bool int_is_negative(Int a) { return !a.symbol && a.value < 0; }

/* max(a, 1): a safe divisor, where a is 0 only in a layout with no coordinates. */
Int int_positive(Algebra *algebra, Int a);
bool int_known_to_divide(Int divisor, Int multiple);
bool int_is_product(Algebra *algebra, Int product, Int a, Int b);

/* False if the condition is known not to hold. One that cannot be decided is assumed. */
bool int_require_divides(Algebra *algebra, Int divisor, Int multiple);
bool int_require_at_most(Algebra *algebra, Int a, Int b);
const char *int_text(Algebra *algebra, Int number);

/* Searches count their steps, and fail with a [limit] error once there are too many. */
typedef struct {
    Algebra *algebra;
    const char *operation;
    int64_t steps;
} Effort;
void effort_spend(Effort *effort, int64_t steps);

typedef struct {
    Int extent;
    const Tuple *stride; /* a leaf */
} Mode;
typedef VECTOR(Mode) Modes;
typedef VECTOR(Layout) Layouts;

bool stride_same_basis(const Tuple *a, const Tuple *b);
const Tuple *stride_scale(Algebra *algebra, const Tuple *stride, Int factor);

/* Whether the mode has a value other than 0. */
static inline bool mode_moves(Mode mode) {
    return !int_is(mode.extent, 0) && !int_is(mode.extent, 1) && !int_is(mode.stride->number, 0);
}
const char *mode_text(Algebra *algebra, Mode mode);

void modes_add(Algebra *algebra, Modes *modes, Int extent, Int stride);
Modes modes_of(Algebra *algebra, Layout layout);
bool modes_are_empty(Modes modes); /* whether an extent is the constant 0 */

/* These three reuse the list's memory. */
Modes modes_coalesce(Algebra *algebra, Modes modes);
Modes modes_filter(Algebra *algebra, Modes modes);
/* Keeps the values past the size too, so the last mode stays, whatever its extent. Never an empty list. */
Modes modes_coalesce_unbounded(Algebra *algebra, Modes modes);

Layout modes_layout(Algebra *algebra, Modes modes); /* one mode is bare, and none is 1:0 */

/* A sum of multiples of strides, with one term for each basis vector. */
typedef VECTOR(Tuple) StrideSum;
void stride_sum_add(Algebra *algebra, StrideSum *sum, const Tuple *stride, Int count);
void stride_sum_add_at(Algebra *algebra, StrideSum *sum, Modes modes, Int index); /* the value of modes at index */
const Tuple *stride_sum_tuple(Algebra *algebra, StrideSum sum);

/* The complement, ending in a mode of extent 1 whose stride is the distance from one filled interval to the next. */
Modes modes_complement(Algebra *algebra, Layout layout);

/* A mode, and the distance between its steps in the index of its layout. */
typedef struct {
    Int extent, stride, weight;
} Digit;
typedef VECTOR(Digit) Digits;

/* Exhaustive searches, for constant sorted digits that overlap or interleave. False if there is no such inverse. */
bool search_right_inverse(Algebra *algebra, Digits digits, int64_t size, Modes *inverse);
bool search_left_inverse(Algebra *algebra, Digits digits, Modes *inverse);
#endif
