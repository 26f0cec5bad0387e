/* Prints the milliseconds from source to PTX of dirk_gemm's kernel for a large bf16 product, as this process's first
 * compile: parsing the library, evaluating, and writing the PTX. Needs no GPU. bench/figures takes the median of many.
 */
#include "ops/gemm.h"
#include <stdio.h>
#include <time.h>

enum { SIZE = 4096 };

static dirk_matrix matrix_at(uintptr_t gibibytes, dirk_layout layout) {
    return (dirk_matrix){.data = (void *)(gibibytes << 30), .type = DIRK_BF16, .layout = layout};
}

static dirk_status measure(void) {
    const DeviceInfo h100 = {.arch = {90, true}, .sm_count = 132, .shared_limit = 227 << 10};
    dirk_gemm_args args = {.size = sizeof args, .alpha = 1, .m = SIZE, .n = SIZE, .k = SIZE};
    args.a = matrix_at(1, DIRK_ROW_MAJOR), args.b = matrix_at(2, DIRK_COLUMN_MAJOR),
    args.d = matrix_at(3, DIRK_ROW_MAJOR);
    Gemm gemm;
    GemmPlan plan;
    TRY(gemm_validate(&args, &gemm));
    TRY(gemm_choose(&h100, &gemm, &plan));
    Specialisation wanted = gemm_specialisation(&gemm, &plan);

    Program program;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    dirk_status status = specialise(&wanted, h100.arch, &program);
    clock_gettime(CLOCK_MONOTONIC, &end);
    program_free(&program);
    if (status == DIRK_OK)
        printf("%.2f\n", (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) * 1e-6);
    return status;
}

int main(void) {
    if (measure() == DIRK_OK)
        return 0;
    fprintf(stderr, "bench_compile: %s\n", dirk_last_error());
    return 1;
}
