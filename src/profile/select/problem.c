#include "profile/operations/operation.h"
#include <string.h>

dirk_type sum_type(const Problem *problem) {
    const ElementType *a = problem->a.element, *b = problem->b.element;
    if (is_complex_type(a))
        return a->type;
    if (problem->accumulator)
        return problem->accumulator;
    return is_integer_type(a) && is_integer_type(b) ? DIRK_S32 : a->type == DIRK_F64 ? DIRK_F64 : DIRK_F32;
}

static void settle(TensorKind *kind, const ElementType *element, dirk_layout layout) {
    kind->element = kind->element ? kind->element : element;
    kind->layout = kind->layout == LAYOUT_UNSAID ? layout : kind->layout;
}

void settle_tensors(Problem *problem, dirk_type type, const dirk_layout layouts[3]) {
    settle(&problem->a, problem->b.element ? problem->b.element : element_type_of(type), layouts[0]);
    settle(&problem->b, problem->a.element, layouts[1]);
    TensorKind c = problem->c;
    bool has_c = c.element && c.element != element_type_of(0);
    settle(&c, NULL, layouts[2]);
    settle(&problem->d, has_c ? c.element : NULL, c.layout);
    bool is_interleaved = problem->d.layout >= DIRK_ROW_INTERLEAVED; /* which s32 cannot be */
    settle(&problem->d, is_interleaved ? problem->a.element : usual_result(problem->a.element, problem->b.element),
           c.layout);
    settle(&problem->c, problem->d.element, problem->d.layout);
}

void problem_take_kernel(Problem *problem, const NamedKernel *kernel) {
    TensorKind *kinds[] = {&problem->a, &problem->b, &problem->c, &problem->d};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        *kinds[i] = (TensorKind){element_type_of(kernel->types[i]), kernel->layouts[MIN(i, 2)],
                                 i < 2 && kernel->conjugates[i], 0};
    for (size_t i = 0; i < COUNT_OF(problem->scale_sizes); i++)
        problem->scale_sizes[i] = kernel->scale_sizes[i];
    problem->kernel = kernel;
    problem->variant = kernel->variant;
    problem->math = kernel->math;
    problem->accumulator = kernel->accumulator;
    Chosen chosen = {.tiling = kernel->tiling, .is_specialised = kernel->is_specialised};
    memcpy(chosen.instruction, kernel->instruction, sizeof chosen.instruction);
    problem->configuration = configuration_of(&chosen, kernel->arch, kernel->types[0]);
}

NamedKernel kernel_for_choice(const Problem *given, const Chosen *chosen, Arch arch) {
    NamedKernel kernel = {
        .operation = (OperationKind)kernels_index(given->operation),
        .variant = given->variant,
        .arch = arch,
        .uses_tensor_cores = chosen->instruction[0] > 1,
        .math = given->math,
        .accumulator = sum_type(given),
        .types = {given->a.element->type, given->b.element->type, given->c.element->type, given->d.element->type},
        .layouts = {given->a.layout, given->b.layout, given->d.layout},
        .conjugates = {given->a.is_conjugated, given->b.is_conjugated},
        .scale_sizes = {(int)given->scale_sizes[0], (int)given->scale_sizes[1], (int)given->scale_sizes[2]},
        .groups = chosen->is_depthwise ? GROUPS_DEPTHWISE : GROUPS_NONE,
        .tiling = chosen->tiling,
        .is_specialised = chosen->is_specialised,
        .alignment = TMA_ALIGNMENT};
    memcpy(kernel.instruction, chosen->instruction, sizeof chosen->instruction);
    Problem problem = *given;
    problem.kernel = &kernel;
    while (kernel.alignment > 1 && problem.operation->steps->check_fit(&problem) != DIRK_OK)
        kernel.alignment /= 2;
    kernel.epilogue = chosen->stores_by_tma ? EPILOGUE_BY_TMA : EPILOGUE_UNSAID;
    if (problem.operation->steps->check_fit(&problem) != DIRK_OK) /* what TMA writes is in the workspace */
        kernel.epilogue = EPILOGUE_UNSAID;
    kernel_write_name(&kernel);
    return kernel;
}

Configuration configuration_of(const Chosen *chosen, Arch arch, dirk_type operand_type) {
    enum { ANY_LATER = 1024 };
    const Tiling *tiling = &chosen->tiling;
    bool is_specialised = chosen->is_specialised;
    int64_t per_byte = chosen->instruction[0] == WGMMA_ROWS ? 1 : MAX(8 / MAX(element_bits(operand_type), 1), 1);
    return (Configuration){
        .op_class = chosen->instruction[0] > 1,
        .tile = {tiling->tile_m, tiling->tile_n, tiling->tile_k * per_byte},
        .cluster = {MAX(tiling->cluster_m, 1), MAX(tiling->cluster_n, 1), MAX(tiling->cluster_k, 1)},
        .stages = tiling->stages,
        .warps = {is_specialised ? 4 : tiling->warps_m, is_specialised ? 1 : tiling->warps_n, 1},
        .instruction = {chosen->instruction[0], chosen->instruction[1], chosen->instruction[2]},
        .min_cc = arch.sm,
        .max_cc = is_specialised ? arch.sm : ANY_LATER,
    };
}
