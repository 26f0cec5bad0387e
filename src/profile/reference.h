/* reference.h: checks a GEMM's result against one computed on the CPU in f64. */
#ifndef PROFILE_REFERENCE_H
#define PROFILE_REFERENCE_H
#include "profile/matrix.h"

typedef struct {
    double alpha, beta;
    HostMatrix a, b, c; /* c has no data when beta is 0 */
} GemmInputs;

typedef struct Reference Reference;

/* Multiply-adds that a reference may spend before it checks sums of elements instead of each one. */
enum { REFERENCE_BUDGET = 1 << 30 };

/* Borrows the inputs until reference_free. */
dirk_status reference_create(const GemmInputs *inputs, int64_t budget, Reference **reference);
void reference_free(Reference *reference);

typedef struct {
    int64_t row, column;
    double got, expected, tolerance;
} Mismatch;

/* Whether d is right. If not, mismatch is one of its wrong elements. */
bool reference_check(const Reference *reference, const HostMatrix *d, Mismatch *mismatch);
#endif
