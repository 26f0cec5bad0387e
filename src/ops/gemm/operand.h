/* operand.h: one of a product's matrices or vectors, and the arithmetic of its layout. */
#ifndef OPS_GEMM_OPERAND_H
#define OPS_GEMM_OPERAND_H
#include "base/element.h"
#include "device/device.h"

enum {
    VECTOR_BYTES = 16,      /* the widest load or store of one thread */
    INTERLEAVED_BYTES = 32, /* the run that an interleaved layout keeps together */
    LINE_BYTES = 128        /* a cache line, and a row of the widest swizzle */
};

typedef enum { DIAGONAL_STORED, DIAGONAL_REAL, DIAGONAL_ONES, DIAGONAL_ZEROS } Diagonal;

/* The part of a square matrix that is read or written. */
typedef struct {
    int sign; /* 1 for the lower triangle, -1 for the upper, 0 for a full matrix */
    Diagonal diagonal;
    bool is_mirrored; /* the other triangle is this one's transpose (conjugated, if the diagonal is real), not zeros */
} Triangle;

/* Which of a matrix's extents, if any, group_ends cuts into a range for each product. */
typedef enum { RANGED_NONE, RANGED_ROWS, RANGED_COLUMNS } Ranged;

typedef struct View View;

/* A batch of matrices. A vector is a matrix of one row or column. */
typedef struct {
    dirk_type type; /* 0 if the problem has no such operand */
    dirk_layout layout;
    DeviceAddress data;
    DeviceAddress imaginary; /* the second plane of a planar complex matrix, or 0 */
    DeviceAddress lds;       /* an array of each product's ld, or 0 */
    bool is_indirect;        /* data and imaginary point at arrays of addresses */
    bool is_conjugate;
    Ranged ranged;
    int64_t rows, columns;
    int64_t ld; /* 0 in a vector, which repeats across D, and in groups that are each packed */
    int64_t batch_strides[2];
    int64_t half; /* of SwiGLU's gates and ups: what divides the elements from one to the other along a row, or 0 */
    Triangle triangle;
    const View *view;            /* if it is gathered from a tensor; ld then only tells its alignment */
    const dirk_packing *packing; /* if it is packed weights; see ops/packed/product.h */
} Operand;

/* These are for numbers that are not negative. */
static inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t ceil_to(int64_t a, int64_t multiple) {
    return (int64_t)round_up((uint64_t)a, (uint64_t)multiple);
}

/* The greatest power of two that divides a number, or that divides all the numbers that were or-ed into it. */
static inline int64_t lowest_bit(int64_t bits) { return bits & -bits; }

/* It is 1 for any type of a byte or more. */
static inline int elements_per_byte(dirk_type type) { return element_bits(type) < 8 ? 8 / (int)element_bits(type) : 1; }

/* The type of a complex number's parts. Any other type stays as it is. */
static inline dirk_type real_type(dirk_type type) {
    if (type == DIRK_CF32)
        return DIRK_F32;
    return type == DIRK_CF64 ? DIRK_F64 : type;
}

static inline bool is_complex(const Operand *x) { return x->imaginary || elements[x->type].kind == ELEMENT_COMPLEX; }
static inline bool is_interleaved(dirk_layout layout) { return layout >= DIRK_ROW_INTERLEAVED; }

/* Whether ld is the distance between rows, or between interleaved groups of rows. */
static inline bool ld_separates_rows(dirk_layout layout) {
    return layout == DIRK_ROW_MAJOR || layout == DIRK_ROW_INTERLEAVED;
}

/* Whether a product's range may start anywhere in a run of contiguous elements, so that its alignment is not known. */
static inline bool is_cut_within_lines(const Operand *x) {
    return x->ranged == (ld_separates_rows(x->layout) ? RANGED_COLUMNS : RANGED_ROWS);
}

/* The elements in one run of an interleaved layout. */
static inline int64_t interleaved_elements(dirk_type type) {
    return (int64_t)INTERLEAVED_BYTES * 8 / element_bits(type);
}

/* The layout in which A (side 0) or B (side 1) is contiguous along k. */
static inline dirk_layout k_major_layout(int side) { return side ? DIRK_COLUMN_MAJOR : DIRK_ROW_MAJOR; }

/* The same memory as the transposed matrix. */
static inline Operand transposed(Operand x) {
    int64_t rows = x.rows;
    x.rows = x.columns;
    x.columns = rows;
    x.layout = (dirk_layout)(x.layout ^ 1); /* the layouts are in pairs of transposes */
    x.triangle.sign = -x.triangle.sign;
    if (x.ranged)
        x.ranged = x.ranged == RANGED_ROWS ? RANGED_COLUMNS : RANGED_ROWS;
    return x;
}

/* The greatest power of two, up to LINE_BYTES, that divides the address of every row or column of every matrix, as far
 * as the host knows. */
static inline int64_t operand_alignment(const Operand *x) {
    if (x->is_indirect || x->lds || !x->ld || is_cut_within_lines(x))
        return element_bytes(x->type);
    uint64_t strides =
        (uint64_t)(x->ld | x->half | x->batch_strides[0] | x->batch_strides[1]) % ((uint64_t)LINE_BYTES * 8);
    uint64_t stride_bytes = strides * (uint64_t)element_bits(x->type) / 8;
    return lowest_bit((int64_t)(x->data | x->imaginary | stride_bytes | LINE_BYTES));
}
#endif
