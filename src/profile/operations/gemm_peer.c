/* gemm_peer.c: cuBLASLt, on the operations gemm and spgemm. In a Gaussian product, cuBLAS's Zgemm3m races it. */
#include "profile/operations/gemm.h"
#include "profile/peers/cublas.h"
#include "profile/peers/cublaslt.h"
#include "profile/peers/nearest.h"
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    Device *device;
    Cublaslt *cublaslt;
    Cublas *cublas; /* opened for the first Gaussian product */
} Libraries;

/* cuBLASLt's batches have one level, so it gets a batch with a broadcast in each of the first three forms that applies.
 */
typedef enum {
    FORM_STRIDED, /* as many strided calls as it takes */
    FORM_FOLDED,  /* the products that share a matrix as one, with a larger m or n */
    FORM_POINTERS,
    FORM_EMULATED, /* strided, with f32 as nine bf16 products */
    FORM_ZGEMM3M,
    FORMS
} Form;

typedef struct {
    Libraries *libraries;
    CublasltPlan *forms[FORMS];
    struct Candidate {
        Form form;
        int number;
    } candidates[FORMS * CUBLASLT_MOST_CANDIDATES];
} Plan;

/* Stacked rows must be one matrix in memory. */
static bool folds(const Problem *problem) {
    dirk_layout layout = problem->broadcast == BROADCAST_B ? DIRK_ROW_MAJOR : DIRK_COLUMN_MAJOR;
    const TensorKind *stacked = problem->broadcast == BROADCAST_B ? &problem->a : &problem->b;
    return stacked->layout == layout && problem->d.layout == layout;
}

/* False if the form does not apply. */
static bool args_in_form(const Workload *workload, Form form, int copy, dirk_gemm_args *args) {
    const Problem *problem = &workload->problem;
    int64_t inner = MAX(problem->batch.inner, 1), outer = MAX(problem->batch.outer, 1);
    bool shares = problem->broadcast && inner > 1,
         swaps_levels = form == FORM_FOLDED || inner == 1 || (shares && outer > 1);
    *args = strided_gemm_args(workload, copy);
    if (form == FORM_ZGEMM3M)
        return problem->math == DIRK_MATH_GAUSSIAN;
    if (form == FORM_EMULATED && !allows_emulation(device_info(workload->device), problem->math))
        return false;
    if (form != FORM_EMULATED && problem->math == DIRK_MATH_3XTF32)
        args->math = DIRK_MATH_DEFAULT;
    bool is_strided = form == FORM_STRIDED || form == FORM_EMULATED;
    if (!is_strided && (!shares || (form == FORM_FOLDED && !folds(problem))))
        return false;
    if (form == FORM_POINTERS) {
        use_pointer_arrays(workload, copy, args);
        return true;
    }
    args->batches[0] = swaps_levels ? outer : inner * outer;
    args->batches[1] = swaps_levels && is_strided ? inner : 1;
    if (form == FORM_FOLDED)
        *(problem->broadcast == BROADCAST_B ? &args->m : &args->n) *= inner;
    dirk_matrix_options *options[] = {&args->a_options, &args->b_options, &args->c_options, &args->d_options};
    for (int i = 0; swaps_levels && i < MATRICES; i++) {
        int64_t *strides = options[i]->batch_strides, within_run = strides[0];
        strides[0] = strides[1];
        strides[1] = within_run;
    }
    return true;
}

/* Gives the number of candidates. */
static int plan_form(Plan *plan, const Workload *workload, Form form, int most) {
    Libraries *libraries = plan->libraries;
    dirk_gemm_args args;
    if (!args_in_form(workload, form, 0, &args))
        return 0;
    if (form == FORM_ZGEMM3M)
        return 1;
    bool is_planned = cublaslt_plan_for(libraries->cublaslt, &args, most, &plan->forms[form]) == DIRK_OK;
    return is_planned ? cublaslt_candidate_count(plan->forms[form]) : 0;
}

static dirk_status make_plan(void *library, const Workload *workload, int most, void **made, int *count) {
    Libraries *libraries = library;
    Plan *plan = *made = calloc(1, sizeof *plan);
    if (!plan)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    plan->libraries = libraries;
    const Problem *problem = &workload->problem;
    if (problem->variant.scales || problem->a.element->type == DIRK_E2M1 || problem->b.element->type == DIRK_E2M1)
        return error_set(DIRK_UNSUPPORTED, "cuBLASLt is not compared on FP4 or with block scales");
    if (has_uneven_groups(&workload->problem))
        return error_set(DIRK_UNSUPPORTED, "cuBLASLt is not compared on groups that have their own sizes");
    if (is_planar(workload->problem.variant))
        return error_set(DIRK_UNSUPPORTED, "cuBLASLt is not compared on planar complex matrices");
    if (workload->problem.math == DIRK_MATH_GAUSSIAN &&
        !libraries->cublas) /* without it, the ratio would flatter Dirk */
        TRY(cublas_open(libraries->device, &libraries->cublas));
    for (Form form = 0; form < FORMS; form++)
        for (int i = 0, found = plan_form(plan, workload, form, most); i < found; i++)
            plan->candidates[(*count)++] = (struct Candidate){form, i};
    return *count ? DIRK_OK : error_set(DIRK_UNSUPPORTED, "%s", dirk_last_error());
}

static void free_plan(void *plan) {
    for (Form form = 0; form < FORMS; form++)
        cublaslt_plan_free(((Plan *)plan)->forms[form]);
    free(plan);
}

static dirk_status run(void *context, int index, const Workload *workload, int copy) {
    const Plan *plan = context;
    const struct Candidate candidate = plan->candidates[index];
    dirk_gemm_args args;
    args_in_form(workload, candidate.form, copy, &args);
    if (candidate.form == FORM_ZGEMM3M)
        return cublas_zgemm3m(plan->libraries->cublas, &args, workload->bench->stream);
    return cublaslt_gemm(plan->forms[candidate.form], candidate.number, &args, workload->bench->stream);
}

/* A dense matrix for a sparse or packed one, a batch for ranges, floats for the integers of a mixed product, or no C
 * for Zgemm3m. */
static bool needs_other_problem(const Problem *problem, Problem *other) {
    bool is_mixed = is_integer_type(problem->a.element) != is_integer_type(problem->b.element);
    bool has_ranges = problem->operation == &profiled_ranged_gemm;
    if (has_ranges)
        *other = batch_like_ranges(problem);
    other->operation = &profiled_gemm;
    other->variant.gemm_kind = is_planar(problem->variant) ? GEMM_PLANAR : GEMM_UNIVERSAL;
    if (is_mixed)
        other->a.element = other->b.element =
            is_integer_type(problem->a.element) ? problem->b.element : problem->a.element;
    bool loses_c = problem->math == DIRK_MATH_GAUSSIAN && peer_leaves_out_c(problem, other);
    return is_mixed || loses_c || has_ranges || problem->operation == &profiled_spgemm ||
           problem->operation == &profiled_packed_gemm;
}

static int rounded_parts(void *context, int index) {
    const Plan *plan = context;
    const struct Candidate candidate = plan->candidates[index];
    return candidate.form == FORM_ZGEMM3M ? 0 : cublaslt_rounded_parts(plan->forms[candidate.form], candidate.number);
}

static void remark(const Side *side, char text[REMARK_BYTES]) {
    static const char *const forms[FORMS] = {"strided calls", "the products that share a matrix as one",
                                             "pointer arrays", "nine bf16 products"};
    const Problem *own = &side->workload->problem;
    Form form = ((Plan *)side->plan)->candidates[side->candidate].form;
    int parts = rounded_parts(side->plan, side->candidate);
    if (form == FORM_ZGEMM3M)
        snprintf(text, REMARK_BYTES, "the peer is cuBLAS's Zgemm3m, which is faster than cuBLASLt");
    else if (form == FORM_EMULATED || (own->broadcast && own->batch.inner > 1))
        snprintf(text, REMARK_BYTES, "cuBLASLt is fastest with %s", forms[form]);
    else if (parts && own->d.element->precision && own->d.element->precision < 24)
        snprintf(text, REMARK_BYTES, "cuBLASLt rounds %d partial sums to %s", parts, own->d.element->name);
}

static void close_library(void *library) {
    Libraries *libraries = library;
    cublas_close(libraries->cublas);
    cublaslt_close(libraries->cublaslt);
    free(libraries);
}

static dirk_status open_library(Device *device, void **library) {
    Libraries *libraries = calloc(1, sizeof *libraries);
    if (!libraries)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    libraries->device = device;
    dirk_status status = cublaslt_open(device, &libraries->cublaslt);
    if (status == DIRK_OK)
        *library = libraries;
    else
        close_library(libraries);
    return status;
}

static size_t version(void *library) { return cublaslt_version(((Libraries *)library)->cublaslt); }

const Peer cublaslt_peer = {.name = "cuBLASLt",
                            .provider = PROVIDER_CUBLAS,
                            .open = open_library,
                            .close = close_library,
                            .version = version,
                            .plan = make_plan,
                            .free_plan = free_plan,
                            .run = run,
                            .needs_other_problem = needs_other_problem,
                            .rounded_parts = rounded_parts,
                            .remark = remark};
