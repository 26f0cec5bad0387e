#include "profile/cublaslt.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DATA_F32 = 0, DATA_F64 = 1, DATA_F16 = 2, DATA_BF16 = 14, COMPUTE_F32 = 68 };
enum { PRODUCT_TRANSPOSE_FIRST = 3, PRODUCT_TRANSPOSE_SECOND = 4, PREFERENCE_WORKSPACE_BYTES = 1 };

typedef struct {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
} Candidate;

#define FUNCTIONS(X)                                                                                                  \
    X(size_t, GetVersion, (void))                                                                                     \
    X(int, Create, (void **))                                                                                         \
    X(int, Destroy, (void *))                                                                                         \
    X(int, MatmulDescCreate, (void **, int, int))                                                                     \
    X(int, MatmulDescSetAttribute, (void *, int, const void *, size_t))                                               \
    X(int, MatmulDescDestroy, (void *))                                                                               \
    X(int, MatrixLayoutCreate, (void **, int, uint64_t, uint64_t, int64_t))                                           \
    X(int, MatrixLayoutDestroy, (void *))                                                                             \
    X(int, MatmulPreferenceCreate, (void **))                                                                         \
    X(int, MatmulPreferenceSetAttribute, (void *, int, const void *, size_t))                                         \
    X(int, MatmulPreferenceDestroy, (void *))                                                                         \
    X(int, MatmulAlgoGetHeuristic, (void *, void *, void *, void *, void *, void *, void *, int, Candidate *, int *)) \
    X(int, Matmul,                                                                                                    \
      (void *, void *, const void *, const void *, void *, const void *, void *, const void *, const void *, void *,  \
       void *, void *, const void *, void *, size_t, dirk_stream))

#define AS_FIELD(Result, name, parameters) Result(*name) parameters;
struct Cublaslt {
    FUNCTIONS(AS_FIELD)
    void *handle;
    Device *device;
    DeviceAddress workspace;
};

/* cuBLASLt is column-major, so a row-major D is computed as its transpose, B'A'. */
struct CublasltPlan {
    Cublaslt *library;
    bool swaps;
    void *product, *first, *second, *c, *d, *preference;
    Candidate candidates[CUBLASLT_MOST_CANDIDATES];
    int count;
};

static dirk_status check(int status, const char *action) {
    enum { NOT_SUPPORTED = 15 };
    if (!status)
        return DIRK_OK;
    return error_set(status == NOT_SUPPORTED ? DIRK_UNSUPPORTED : DIRK_DRIVER_ERROR, "cuBLASLt cannot %s (status %d)",
                     action, status);
}

static void *find_library(const char *named) {
    static const char *const folders[] = {"", "/usr/local/cuda/lib64/", "/opt/cuda/lib64/"};
    if (named)
        return dlopen(named, RTLD_NOW | RTLD_LOCAL);
    void *file = NULL;
    for (int major = 13; major >= 11; major--)
        for (size_t i = 0; !file && i < COUNT_OF(folders); i++) {
            char path[64];
            snprintf(path, sizeof path, "%slibcublasLt.so.%d", folders[i], major);
            file = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        }
    return file;
}

static dirk_status start(Cublaslt *library) {
#define AS_ROW(Result, name, parameters) {"cublasLt" #name, offsetof(Cublaslt, name)},
    static const struct {
        const char *symbol;
        size_t offset;
    } functions[] = {FUNCTIONS(AS_ROW)};
    TRY(device_make_current(library->device));
    const char *named = getenv("DIRK_CUBLASLT");
    named = named && *named ? named : NULL;
    void *file = find_library(named);
    if (!file)
        return error_set(DIRK_UNSUPPORTED, "%s",
                         named ? dlerror() : "cuBLASLt was not found; DIRK_CUBLASLT can name it");
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *function = dlsym(file, functions[i].symbol);
        if (!function)
            return error_set(DIRK_UNSUPPORTED, "this cuBLASLt has no %s", functions[i].symbol);
        memcpy((char *)library + functions[i].offset, &function, sizeof function);
    }
    TRY(check(library->Create(&library->handle), "start"));
    return device_alloc(library->device, CUBLASLT_WORKSPACE_BYTES, &library->workspace);
}

dirk_status cublaslt_open(Device *device, Cublaslt **library) {
    *library = calloc(1, sizeof **library);
    if (!*library)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    (*library)->device = device;
    dirk_status status = start(*library);
    if (status != DIRK_OK) {
        cublaslt_close(*library);
        *library = NULL;
    }
    return status;
}

void cublaslt_close(Cublaslt *library) {
    if (!library)
        return;
    if (library->handle)
        library->Destroy(library->handle);
    device_free(library->device, library->workspace);
    free(library);
}

size_t cublaslt_version(const Cublaslt *library) { return library->GetVersion(); }

static dirk_status describe_matrix(CublasltPlan *plan, const dirk_matrix *matrix, int64_t rows, int64_t columns,
                                   void **layout) {
    static const int types[] = {
        [DIRK_F16] = DATA_F16, [DIRK_BF16] = DATA_BF16, [DIRK_F32] = DATA_F32, [DIRK_F64] = DATA_F64};
    int64_t inner = matrix->layout == DIRK_ROW_MAJOR ? columns : rows, outer = rows + columns - inner;
    return check(
        plan->library->MatrixLayoutCreate(layout, types[matrix->type], (uint64_t)inner, (uint64_t)outer, inner),
        "describe a matrix");
}

static dirk_status describe(CublasltPlan *plan, const dirk_gemm_args *args) {
    const Cublaslt *library = plan->library;
    const dirk_matrix *c = args->beta != 0 ? &args->c : &args->d;
    if (c->layout != args->d.layout || c->type != args->d.type)
        return error_set(DIRK_UNSUPPORTED, "cuBLASLt needs C and D to have one type and layout");
    plan->swaps = args->d.layout == DIRK_ROW_MAJOR;
    TRY(describe_matrix(plan, &args->a, args->m, args->k, plan->swaps ? &plan->second : &plan->first));
    TRY(describe_matrix(plan, &args->b, args->k, args->n, plan->swaps ? &plan->first : &plan->second));
    TRY(describe_matrix(plan, c, args->m, args->n, &plan->c));
    TRY(describe_matrix(plan, &args->d, args->m, args->n, &plan->d));
    TRY(check(library->MatmulDescCreate(&plan->product, COMPUTE_F32, DATA_F32), "describe the product"));
    for (int i = 0; i < 2; i++) {
        int32_t transposes = (i == plan->swaps ? args->a.layout : args->b.layout) != args->d.layout;
        TRY(check(library->MatmulDescSetAttribute(plan->product, i ? PRODUCT_TRANSPOSE_SECOND : PRODUCT_TRANSPOSE_FIRST,
                                                  &transposes, sizeof transposes),
                  "transpose a matrix"));
    }
    uint64_t room = CUBLASLT_WORKSPACE_BYTES;
    TRY(check(library->MatmulPreferenceCreate(&plan->preference), "make a preference"));
    TRY(check(library->MatmulPreferenceSetAttribute(plan->preference, PREFERENCE_WORKSPACE_BYTES, &room, sizeof room),
              "take a workspace"));
    int status =
        library->MatmulAlgoGetHeuristic(library->handle, plan->product, plan->first, plan->second, plan->c, plan->d,
                                        plan->preference, CUBLASLT_MOST_CANDIDATES, plan->candidates, &plan->count);
    return status || !plan->count ? error_set(DIRK_UNSUPPORTED, "cuBLASLt has no kernel for this problem") : DIRK_OK;
}

dirk_status cublaslt_plan(Cublaslt *library, const dirk_gemm_args *args, CublasltPlan **plan) {
    *plan = calloc(1, sizeof **plan);
    if (!*plan)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    (*plan)->library = library;
    dirk_status status = describe(*plan, args);
    if (status != DIRK_OK) {
        cublaslt_plan_free(*plan);
        *plan = NULL;
    }
    return status;
}

void cublaslt_plan_free(CublasltPlan *plan) {
    if (!plan)
        return;
    void *layouts[] = {plan->first, plan->second, plan->c, plan->d};
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i])
            plan->library->MatrixLayoutDestroy(layouts[i]);
    if (plan->product)
        plan->library->MatmulDescDestroy(plan->product);
    if (plan->preference)
        plan->library->MatmulPreferenceDestroy(plan->preference);
    free(plan);
}

int cublaslt_candidate_count(const CublasltPlan *plan) { return plan->count; }

dirk_status cublaslt_gemm(const CublasltPlan *plan, int candidate, const dirk_gemm_args *args, dirk_stream stream) {
    const Cublaslt *library = plan->library;
    const void *first = plan->swaps ? args->b.data : args->a.data, *second = plan->swaps ? args->a.data : args->b.data;
    float alpha = (float)args->alpha, beta = (float)args->beta;
    return check(library->Matmul(library->handle, plan->product, &alpha, first, plan->first, second, plan->second,
                                 &beta, args->beta != 0 ? args->c.data : args->d.data, plan->c, args->d.data, plan->d,
                                 plan->candidates[candidate].algorithm, (void *)(uintptr_t)library->workspace,
                                 CUBLASLT_WORKSPACE_BYTES, stream),
                 "multiply");
}
