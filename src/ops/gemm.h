/* gemm.h: dirk_gemm in three steps: validate, choose a kernel, launch. */
#ifndef OPS_GEMM_H
#define OPS_GEMM_H
#include "ops/handle.h"

typedef struct {
    DeviceAddress data;
    dirk_type type;
    bool is_row_major;
    int64_t rows, columns, ld;
} Operand;

/* A valid problem, in the one form that kernels take: D is row-major, if need be by computing its transpose. k is 0
 * if A and B are not to be read, and beta is 0 if C is not. */
typedef struct {
    int64_t m, n, k;
    double alpha, beta;
    Operand a, b, c, d;
} Gemm;

int64_t element_bytes(dirk_type type);
const char *element_name(dirk_type type);

dirk_status gemm_validate(const dirk_gemm_args *args, Gemm *gemm);

typedef struct {
    int tile_m, tile_n, cluster_m, cluster_n;
    bool loads_by_tma, stores_by_tma;
} GemmPlan;

dirk_status gemm_choose(const DeviceInfo *device, const Gemm *gemm, GemmPlan *plan);
Specialisation gemm_specialisation(const Gemm *gemm, const GemmPlan *plan);

/* The name of the kernel that dirk_gemm would launch. */
dirk_status gemm_kernel_name(dirk_handle *handle, const dirk_gemm_args *args, char *name, size_t capacity);
#endif
