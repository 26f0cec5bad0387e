/* matrix.h: element types by name, and packed matrices in host memory. */
#ifndef PROFILE_MATRIX_H
#define PROFILE_MATRIX_H
#include "base/error.h"
#include "base/floats.h"

typedef struct {
    const char *name; /* cutlass_profiler's */
    dirk_type type;   /* 0 if dirk.h has no such type; then the rest is 0 too */
    uint32_t bytes;
    int precision;    /* significant bits */
    int min_exponent; /* of a normal number */
} ElementType;

/* In either case. NULL for an unknown name. */
const ElementType *element_type_named(const char *name);
const ElementType *element_type_of(dirk_type type);

/* "row" or "t"; "column", "col" or "n". */
bool layout_named(const char *name, dirk_layout *layout);

typedef struct {
    const ElementType *element;
    dirk_layout layout;
    int64_t rows, columns;
    void *data;
} HostMatrix;

/* Sets data, which the caller frees, for the shape and type. name is for the error. */
dirk_status matrix_allocate(HostMatrix *matrix, const char *name);

/* SIZE_MAX if no memory could hold it. */
size_t matrix_bytes(const HostMatrix *matrix);

/* The same shape and type at an address on the device. */
dirk_matrix matrix_on_device(const HostMatrix *matrix, void *address);

/* Word number index of the SplitMix64 sequence that starts from seed. */
static inline uint64_t random_word(uint64_t seed, uint64_t index) {
    uint64_t word = seed + (index + 1) * 0x9E3779B97F4A7C15u;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9u;
    word = (word ^ word >> 27) * 0x94D049BB133111EBu;
    return word ^ word >> 31;
}

/* Independent draws from the standard normal distribution; the same for the same seed. */
void matrix_fill_gaussian(HostMatrix *matrix, uint64_t seed);

static inline size_t matrix_index(const HostMatrix *matrix, int64_t row, int64_t column) {
    return (size_t)(matrix->layout == DIRK_ROW_MAJOR ? row * matrix->columns + column : column * matrix->rows + row);
}

static inline double matrix_get(const HostMatrix *matrix, size_t index) {
    switch (matrix->element->type) {
    case DIRK_F16: return f16_from_bits(((const uint16_t *)matrix->data)[index]);
    case DIRK_BF16: return bf16_from_bits(((const uint16_t *)matrix->data)[index]);
    case DIRK_F32: return ((const float *)matrix->data)[index];
    default: return ((const double *)matrix->data)[index];
    }
}

void matrix_set(HostMatrix *matrix, size_t index, double value); /* rounds to nearest even */
#endif
