#include "profile/peers/cublaslt.h"
#include "base/element.h"
#include "base/floats.h"
#include "profile/peers/optional.h"
#include <stdlib.h>
#include <string.h>

/* The values of cublasLt.h. */
enum { COMPUTE_F16 = 64, COMPUTE_F32 = 68, COMPUTE_F64 = 70, COMPUTE_S32 = 72 };
enum { COMPUTE_F32_BY_F16 = 74, COMPUTE_F32_BY_BF16 = 75, COMPUTE_F32_BY_TF32 = 77, COMPUTE_F32_BY_BF16X9 = 78 };
enum { PRODUCT_TRANSPOSE_FIRST = 3, PRODUCT_FAST_ACCUM = 25, AS_IS = 0, TRANSPOSED = 1, CONJUGATE_TRANSPOSED = 2 };
enum { PRODUCT_SCALES_FIRST = 17, PRODUCT_SCALE_MODE_FIRST = 31, SCALES_BY_1X128 = 4, SCALES_BY_128X128 = 5 };
enum { LAYOUT_BATCH_COUNT = 5, LAYOUT_BATCH_STRIDE = 6, LAYOUT_POINTER_ARRAY = 8 };
enum { PREFERENCE_WORKSPACE_BYTES = 1, PREFERENCE_ALIGNMENT_FIRST = 5, PREFERENCE_METHODS = 12 };
enum { CANDIDATE_SPLITS = 2, CANDIDATE_REDUCTION = 3, REDUCES_IN_PLACE = 1, REDUCES_IN_OUTPUT_TYPE = 4 };
static const uint64_t method_gaussian = 1ull << 32;
static const int data_types[ELEMENT_END] = {
    [DIRK_F16] = 2,   [DIRK_BF16] = 14, [DIRK_F32] = 0, [DIRK_F64] = 1,  [DIRK_TF32] = 0, [DIRK_E4M3] = 28,
    [DIRK_E5M2] = 29, [DIRK_S8] = 3,    [DIRK_U8] = 8,  [DIRK_S32] = 10, [DIRK_CF32] = 4, [DIRK_CF64] = 5};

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
    X(int, MatrixLayoutSetAttribute, (void *, int, const void *, size_t))                                             \
    X(int, MatmulAlgoConfigGetAttribute, (const void *, int, void *, size_t, size_t *))                               \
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
    dirk_type scalar_type;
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

static dirk_status start(Cublaslt *library) {
#define AS_ROW(Result, name, parameters) {"cublasLt" #name, offsetof(Cublaslt, name)},
    static const struct {
        const char *symbol;
        size_t offset;
    } functions[] = {FUNCTIONS(AS_ROW)};
    TRY(device_make_current(library->device));
    static const OptionalLibrary cublaslt = {"cuBLASLt", "DIRK_CUBLASLT", "libcublasLt", 13, 11};
    void *file;
    TRY(optional_open(&cublaslt, &file));
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        TRY(optional_function(&cublaslt, file, functions[i].symbol, (char *)library + functions[i].offset));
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

#define SET(Object, object, attribute, Type, value) \
    check(plan->library->Object##SetAttribute(object, attribute, &(Type){value}, sizeof(Type)), "take a setting")

/* `place` is the matrix's among cuBLASLt's four. */
static dirk_status describe_matrix(CublasltPlan *plan, const dirk_gemm_args *args, const dirk_matrix *matrix,
                                   const dirk_matrix_options *options, int64_t rows, int64_t columns, int place) {
    if (element_bits(matrix->type) < 8 || matrix->layout > DIRK_COLUMN_MAJOR)
        return error_set(DIRK_UNSUPPORTED, "cuBLASLt is not compared on interleaved layouts or types under a byte");
    void **layout = (void **[]){&plan->first, &plan->second, &plan->c, &plan->d}[place];
    int64_t inner = matrix->layout == DIRK_ROW_MAJOR ? columns : rows, outer = rows + columns - inner;
    TRY(check(
        plan->library->MatrixLayoutCreate(layout, data_types[matrix->type], (uint64_t)inner, (uint64_t)outer, inner),
        "describe a matrix"));
    if (args->batches[0] <= 1 && args->batches[1] <= 1)
        return DIRK_OK;
    uint32_t bytes = (uint32_t)(rows * columns * element_bytes(matrix->type)) | 256;
    TRY(SET(MatmulPreference, plan->preference, PREFERENCE_ALIGNMENT_FIRST + place, uint32_t, bytes & -bytes));
    TRY(SET(MatrixLayout, *layout, LAYOUT_BATCH_COUNT, int32_t, (int32_t)MAX(args->batches[0], 1)));
    return options->flags & DIRK_POINTER_ARRAY
               ? SET(MatrixLayout, *layout, LAYOUT_POINTER_ARRAY, uint32_t, 1)
               : SET(MatrixLayout, *layout, LAYOUT_BATCH_STRIDE, int64_t, options->batch_strides[0]);
}

static int choose_arithmetic(const dirk_gemm_args *args, dirk_type *scalar_type) {
    dirk_type input = args->a.type;
    *scalar_type = input == DIRK_CF32 ? input : DIRK_F32;
    if (input == DIRK_F64 || input == DIRK_CF64) {
        *scalar_type = input;
        return COMPUTE_F64;
    }
    if (elements[input].kind == ELEMENT_INTEGER && args->d.type != DIRK_F32) {
        *scalar_type = args->d.type == DIRK_S32 ? DIRK_S32 : DIRK_F32;
        return COMPUTE_S32;
    }
    if (args->accumulator == DIRK_F16) {
        *scalar_type = DIRK_F16;
        return COMPUTE_F16;
    }
    return input == DIRK_TF32 || args->math == DIRK_MATH_TF32 ? COMPUTE_F32_BY_TF32
           : args->math == DIRK_MATH_F16                      ? COMPUTE_F32_BY_F16
           : args->math == DIRK_MATH_BF16                     ? COMPUTE_F32_BY_BF16
           : args->math == DIRK_MATH_3XTF32                   ? COMPUTE_F32_BY_BF16X9
                                                              : COMPUTE_F32;
}

/* `place` is the operand's among cuBLASLt's two. */
static const dirk_block_scales *scales_at(const CublasltPlan *plan, const dirk_gemm_args *args, int place) {
    return place == plan->swaps ? &args->a_scales : &args->b_scales;
}

static dirk_status point_at_scales(const CublasltPlan *plan, const dirk_gemm_args *args) {
    for (int i = 0; i < 2 && scales_at(plan, args, i)->data; i++)
        TRY(SET(MatmulDesc, plan->product, PRODUCT_SCALES_FIRST + i, const void *, scales_at(plan, args, i)->data));
    return DIRK_OK;
}

static dirk_status describe_scales(const CublasltPlan *plan, const dirk_gemm_args *args) {
    enum { BLOCK = 128 };
    for (int i = 0; i < 2 && scales_at(plan, args, i)->data; i++) {
        int side = i != plan->swaps;
        const int32_t *block = scales_at(plan, args, i)->block;
        if (block[!side] != BLOCK || (block[side] != 1 && block[side] != BLOCK) || args->batches[0] > 1 ||
            args->batches[1] > 1)
            return error_set(DIRK_UNSUPPORTED,
                             "cuBLASLt is compared on blocks of 1 x 128 and 128 x 128, with no batch");
        TRY(SET(MatmulDesc, plan->product, PRODUCT_SCALE_MODE_FIRST + i, int32_t,
                block[side] == 1 ? SCALES_BY_1X128 : SCALES_BY_128X128));
    }
    return point_at_scales(plan, args);
}

static dirk_status describe_product(CublasltPlan *plan, const dirk_gemm_args *args) {
    int arithmetic = choose_arithmetic(args, &plan->scalar_type);
    if (plan->scalar_type == DIRK_S32 && (args->alpha != 1 || (args->beta != 0 && args->beta != 1)))
        return error_set(DIRK_UNSUPPORTED, "for an s32 D, cuBLASLt needs alpha 1 and beta 0 or 1");
    TRY(check(plan->library->MatmulDescCreate(&plan->product, arithmetic, data_types[plan->scalar_type]),
              "describe the product"));
    for (int i = 0; i < 2; i++) {
        bool is_a = i == plan->swaps, transposes = (is_a ? args->a.layout : args->b.layout) != args->d.layout;
        bool conjugates = (is_a ? args->a_options.flags : args->b_options.flags) & DIRK_CONJUGATE;
        if (conjugates && !transposes)
            return error_set(DIRK_UNSUPPORTED, "cuBLASLt conjugates only a matrix whose layout is not D's");
        TRY(SET(MatmulDesc, plan->product, PRODUCT_TRANSPOSE_FIRST + i, int32_t,
                conjugates   ? CONJUGATE_TRANSPOSED
                : transposes ? TRANSPOSED
                             : AS_IS));
    }
    return args->math == DIRK_MATH_FAST_ACCUM ? SET(MatmulDesc, plan->product, PRODUCT_FAST_ACCUM, int8_t, 1) : DIRK_OK;
}

static dirk_status find_candidates(CublasltPlan *plan, const dirk_gemm_args *args, int most) {
    const Cublaslt *library = plan->library;
    const dirk_matrix *c = args->beta != 0 ? &args->c : &args->d;
    if (c->layout != args->d.layout || c->type != args->d.type)
        return error_set(DIRK_UNSUPPORTED, "cuBLASLt needs C and D to have one type and layout");
    plan->swaps = args->d.layout == DIRK_ROW_MAJOR;
    TRY(check(library->MatmulPreferenceCreate(&plan->preference), "make a preference"));
    TRY(SET(MatmulPreference, plan->preference, PREFERENCE_WORKSPACE_BYTES, uint64_t, CUBLASLT_WORKSPACE_BYTES));
    /* Three real products are less exact than four, so cuBLASLt may take them only if Dirk may. */
    if (elements[args->a.type].kind == ELEMENT_COMPLEX && args->math != DIRK_MATH_GAUSSIAN)
        TRY(SET(MatmulPreference, plan->preference, PREFERENCE_METHODS, uint64_t, ~method_gaussian));
    TRY(describe_matrix(plan, args, &args->a, &args->a_options, args->m, args->k, plan->swaps));
    TRY(describe_matrix(plan, args, &args->b, &args->b_options, args->k, args->n, !plan->swaps));
    TRY(describe_matrix(plan, args, c, &args->d_options, args->m, args->n, 2));
    TRY(describe_matrix(plan, args, &args->d, &args->d_options, args->m, args->n, 3));
    TRY(describe_product(plan, args));
    TRY(describe_scales(plan, args));
    int status = library->MatmulAlgoGetHeuristic(library->handle, plan->product, plan->first, plan->second, plan->c,
                                                 plan->d, plan->preference, most, plan->candidates, &plan->count);
    return status || !plan->count ? error_set(DIRK_UNSUPPORTED, "cuBLASLt has no kernel for this problem") : DIRK_OK;
}

dirk_status cublaslt_plan_for(Cublaslt *library, const dirk_gemm_args *args, int most, CublasltPlan **plan) {
    *plan = calloc(1, sizeof **plan);
    if (!*plan)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    (*plan)->library = library;
    dirk_status status = find_candidates(*plan, args, most);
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

int cublaslt_rounded_parts(const CublasltPlan *plan, int candidate) {
    const void *algorithm = plan->candidates[candidate].algorithm;
    int32_t splits = 0, reduction = 0;
    size_t written;
    plan->library->MatmulAlgoConfigGetAttribute(algorithm, CANDIDATE_SPLITS, &splits, sizeof splits, &written);
    plan->library->MatmulAlgoConfigGetAttribute(algorithm, CANDIDATE_REDUCTION, &reduction, sizeof reduction, &written);
    return splits > 1 && (reduction == REDUCES_IN_PLACE || reduction == REDUCES_IN_OUTPUT_TYPE) ? splits : 0;
}

typedef union {
    double doubles[2];
    float singles[2];
    uint16_t half;
    int32_t integer;
} Scalar;

static Scalar scalar_of(dirk_type type, double value) {
    switch (type) {
    case DIRK_F16: return (Scalar){.half = f16_to_bits(value)};
    case DIRK_S32: return (Scalar){.integer = (int32_t)value};
    case DIRK_F64:
    case DIRK_CF64: return (Scalar){.doubles = {value, 0}};
    default: return (Scalar){.singles = {(float)value, 0}};
    }
}

static char *start_of(const dirk_matrix *matrix, const dirk_matrix_options *options, int64_t call) {
    return (char *)matrix->data + call * options->batch_strides[1] * element_bytes(matrix->type);
}

dirk_status cublaslt_gemm(const CublasltPlan *plan, int candidate, const dirk_gemm_args *args, dirk_stream stream) {
    const Cublaslt *library = plan->library;
    Scalar alpha = scalar_of(plan->scalar_type, args->alpha), beta = scalar_of(plan->scalar_type, args->beta);
    TRY(point_at_scales(plan, args));
    for (int64_t call = 0; call < MAX(args->batches[1], 1); call++) {
        const char *a = start_of(&args->a, &args->a_options, call), *b = start_of(&args->b, &args->b_options, call);
        char *d = start_of(&args->d, &args->d_options, call);
        const char *c = args->beta != 0 ? start_of(&args->c, &args->c_options, call) : d;
        TRY(check(library->Matmul(library->handle, plan->product, &alpha, plan->swaps ? b : a, plan->first,
                                  plan->swaps ? a : b, plan->second, &beta, c, plan->c, d, plan->d,
                                  plan->candidates[candidate].algorithm, (void *)(uintptr_t)library->workspace,
                                  CUBLASLT_WORKSPACE_BYTES, stream),
                  "multiply"));
    }
    return DIRK_OK;
}
