/* Prints the milliseconds from source to PTX of dirk_gemm's kernel for a large bf16 product, as this process's first
 * compile: parsing the library, evaluating, and writing the PTX. Needs no GPU. bench/figures takes the median of many.
 */
#include "runtime/cache.h"
#include "support.h"
#include <stdio.h>

enum { SIZE = 4096 };

static dirk_matrix matrix_at(uintptr_t gibibytes, dirk_layout layout) {
    return (dirk_matrix){.data = (void *)(gibibytes << 30), .type = DIRK_BF16, .layout = layout};
}

static Specialisation wanted;

/* The linker sends dirk_gemm's request for its kernel here, so that nothing is loaded or run. */
dirk_status record_request(Cache *cache, const Specialisation *asked,
                           const Specialised **found) __asm__("__wrap_cache_get");
dirk_status record_request(Cache *cache, const Specialisation *asked, const Specialised **found) {
    static const Specialised idle = {.resident_clusters = 1};
    (void)cache;
    wanted = *asked, *found = &idle;
    return DIRK_OK;
}

int main(void) {
    dirk_gemm_args args = {.size = sizeof args, .alpha = 1, .m = SIZE, .n = SIZE, .k = SIZE};
    args.a = matrix_at(1, DIRK_ROW_MAJOR);
    args.b = matrix_at(2, DIRK_COLUMN_MAJOR);
    args.d = matrix_at(3, DIRK_ROW_MAJOR);
    dirk_handle *handle;
    check(dirk_create(&(dirk_options){.size = sizeof(dirk_options), .device = "sim", .arch = "sm_90a"}, &handle));
    check(dirk_gemm(handle, &args, NULL));
    check(dirk_destroy(handle));

    Program program;
    double start = now();
    check(specialise(&wanted, (Arch){90, true}, &program));
    printf("%.2f\n", (now() - start) * 1e3);
    program_free(&program);
    return 0;
}
