#include "profile/operations/product.h"
#include <inttypes.h>

const TensorRole product_tensors[] = {{"A", IS_INPUT},
                                      {"B", IS_INPUT},
                                      {"C", IS_INPUT},
                                      {"D", IS_OUTPUT},
                                      {"metadata", IS_DERIVED},
                                      {"tables", IS_DERIVED},
                                      {"ScaleFactorA", IS_INPUT},
                                      {"ScaleFactorB", IS_INPUT},
                                      {0}};

dirk_status product_describe(Workload *workload) {
    const Problem *problem = &workload->problem;
    const TensorKind *kinds[] = {&problem->a, &problem->b, &problem->c, &problem->d};
    for (int part = 0; part < MATRICES; part++)
        if (kinds[part]->is_conjugated && (part >= PART_C || real_products(problem) == 1))
            return error_set(DIRK_UNSUPPORTED, "%s cannot be conjugated; only a complex A or B can",
                             product_tensors[part].name);
    workload->inputs = (GemmInputs){.alpha = problem->alpha,
                                    .beta = problem->beta,
                                    .products = product_count(problem),
                                    .conjugates_a = problem->a.is_conjugated,
                                    .conjugates_b = problem->b.is_conjugated,
                                    .math = problem->math,
                                    .accumulator = problem->accumulator,
                                    .closeness = workload->bench->method.closeness,
                                    .context = workload};
    return DIRK_OK;
}

static HostMatrix *equivalent(Workload *workload, Part part) {
    return (HostMatrix *[]){&workload->inputs.a, &workload->inputs.b, &workload->inputs.c, &workload->result}[part];
}

void product_view(Workload *workload, Part part, HostMatrix shape, ElementReader *read) {
    *equivalent(workload, part) = shape;
    workload->inputs.readers[part] = read;
}

dirk_status product_expect(Workload *workload) {
    for (int part = 0; part < MATRICES; part++)
        if (!workload->inputs.readers[part])
            *equivalent(workload, part) = workload->host[part];
    return reference_create(&workload->inputs, REFERENCE_BUDGET, &workload->reference);
}

bool product_check(const Workload *workload, int rounded_parts, Finding *finding) {
    bool is_right = reference_check(workload->reference, &workload->result, rounded_parts, finding);
    finding->tensor = "D";
    finding->is_in_batch = workload->inputs.products > 1;
    finding->is_complex = is_complex_type(workload->result.element);
    return is_right;
}

dirk_status check_alignment(const Problem *problem, const char *tensor, const TensorKind *kind, int64_t length) {
    int64_t bits = MAX(element_bits(kind->element->type), 1);
    int64_t wanted = kind->layout >= DIRK_ROW_INTERLEAVED ? 256 / bits : problem->kernel->alignment * 8 / bits;
    if (length % MAX(wanted, 1))
        return error_set(DIRK_INVALID_ARGUMENT, "%s has lines of %" PRId64 " elements, not a multiple of %" PRId64,
                         tensor, length, wanted);
    return DIRK_OK;
}

dirk_status check_output(const Problem *problem, int64_t length) {
    const NamedKernel *kernel = problem->kernel;
    if (!kernel->types[PART_C] && problem->beta != 0)
        return error_set(DIRK_INVALID_ARGUMENT, "it reads no C, so beta must be 0");
    if (kernel->epilogue == EPILOGUE_BY_TMA && length % 16 * element_bytes(kernel->types[PART_D]) % 16)
        return error_set(DIRK_INVALID_ARGUMENT, "TMA writes D, whose lines must be a multiple of 16 bytes");
    return DIRK_OK;
}

double counted_bytes(const TensorKind *kind, double length, double lines) {
    return floor((double)element_bits(kind->element->type) * length / 8) * lines;
}

int real_products(const Problem *problem) {
    return !is_complex_type(problem->a.element) && !is_planar(problem->variant) ? 1
           : problem->math == DIRK_MATH_GAUSSIAN                                ? 3
                                                                                : 4;
}
