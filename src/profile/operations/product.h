/* product.h: what the operations share whose result is that of a GEMM: their tensors, and one reference to check them.
 */
#ifndef PROFILE_OPERATIONS_PRODUCT_H
#define PROFILE_OPERATIONS_PRODUCT_H
#include "profile/operations/operation.h"

/* A sparse A is stored as its values and METADATA. TABLES has the addresses and sizes of a batch. */
typedef enum { PART_A, PART_B, PART_C, PART_D, PART_METADATA, PART_TABLES, PART_A_SCALES, PART_B_SCALES } Part;
enum { MATRICES = PART_D + 1 };
extern const TensorRole product_tensors[];

/* For `describe`, first: makes the equivalent GEMM that of the tensors A to D. */
dirk_status product_describe(Workload *workload);

/* For `describe`: makes one of its matrices a view instead, which `read` gives an element at a time. */
void product_view(Workload *workload, Part part, HostMatrix shape, ElementReader *read);

dirk_status product_expect(Workload *workload);
bool product_check(const Workload *workload, int rounded_parts, Finding *finding);

/* For a Steps whose file has functions with these names. */
#define PRODUCT_STEPS(operation)                                                                  \
    .tensors = product_tensors, .count = count, .describe = describe, .library = &(operation),    \
    .write_args = write_args, .check = product_check, .settle = settle, .expect = product_expect, \
    .check_fit = check_fit

/* For check_fit: whether a line of this many elements of a tensor keeps the kernel's alignment. */
dirk_status check_alignment(const Problem *problem, const char *tensor, const TensorKind *kind, int64_t length);

/* Likewise, whether the kernel can read C, and write D with lines of this many elements. */
dirk_status check_output(const Problem *problem, int64_t length);

/* The bytes of a matrix as cutlass_profiler counts them, which rounds each line down. */
double counted_bytes(const TensorKind *kind, double length, double lines);

/* The real products in one of the problem's. */
int real_products(const Problem *problem);
#endif
