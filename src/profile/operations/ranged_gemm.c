/* ranged_gemm.c: the operation ranged_gemm, whose groups are ranges of one axis, as a mixture of experts has them. Its
 * operands may have block scales, or its B quantised weights. Each group is checked as a product of its own. */
#include "profile/operations/packed.h"
#include "profile/operations/routing.h"

enum { USUAL_GROUPS = 8, MOST_GROUPS = 1 << 20, ENDS = PART_TABLES };

typedef struct {
    Packed packed;
    int ranges, routing, weights; /* a dirk_axis, a Routing, and 1 + a QuantisedFormat or 0 */
    int64_t num_groups;
} Ranges;

/* The axes of each matrix's rows and columns. */
static const dirk_axis axes[MATRICES][2] = {
    {DIRK_AXIS_M, DIRK_AXIS_K}, {DIRK_AXIS_K, DIRK_AXIS_N}, {DIRK_AXIS_M, DIRK_AXIS_N}, {DIRK_AXIS_M, DIRK_AXIS_N}};

static Ranges *ranges_of(const Problem *problem) { return problem->own; }
static dirk_axis cut_axis(const Problem *problem) { return (dirk_axis)ranges_of(problem)->ranges; }
static int64_t *extent_of(Problem *problem, dirk_axis axis) {
    return (int64_t *[]){&problem->m, &problem->n, &problem->k}[axis];
}

static bool is_cut(const Problem *problem, int part) {
    return axes[part][0] == cut_axis(problem) || axes[part][1] == cut_axis(problem);
}

/* The usual layouts are those that Hopper's kernel takes without a copy. */
static void settle(Problem *problem) {
    Ranges *ranges = ranges_of(problem);
    bool has_scales = settle_block_scales(problem);
    const ElementType *given = problem->a.element ? problem->a.element : problem->b.element;
    bool has_bytes = given ? element_bits(given->type) <= 8 : has_scales;
    bool is_k_major = has_bytes || cut_axis(problem) != DIRK_AXIS_K;
    ranges->packed.weights = ranges->weights - 1;
    problem->batch = (Batch){.outer = 1, .inner = ranges->num_groups};
    settle_tensors(problem, has_scales ? DIRK_E4M3 : DIRK_BF16,
                   (dirk_layout[]){k_major_layout(!is_k_major), k_major_layout(is_k_major),
                                   cut_axis(problem) == DIRK_AXIS_N ? DIRK_COLUMN_MAJOR : DIRK_ROW_MAJOR});
}

static Router router_of(const Problem *problem) {
    const Ranges *ranges = ranges_of(problem);
    Problem copy = *problem;
    return router_for(ranges->routing, MIN(ranges->num_groups, MOST_GROUPS), *extent_of(&copy, cut_axis(problem)));
}

/* One product of this size along the cut axis. */
static Problem group_of_size(const Problem *problem, int64_t size) {
    Problem one = *problem;
    one.operation = &profiled_gemm;
    one.batch = (Batch){.outer = 1, .inner = 1};
    *extent_of(&one, cut_axis(problem)) = size;
    return one;
}

/* A range of k has a D even if it is empty. */
static bool has_work(const Problem *problem, int64_t size) { return size || cut_axis(problem) == DIRK_AXIS_K; }

static Counts count(const Problem *problem) {
    Counts all = {0};
    double dense_bytes = counted_bytes(&problem->b, (double)problem->n, (double)problem->k);
    double saved_bytes = ranges_of(problem)->weights ? dense_bytes - checkpoint_bytes(problem) : 0;
    for (Router router = router_of(problem); router.next_group < router.groups;) {
        int64_t size = router_next(&router);
        const Problem one = group_of_size(problem, size);
        const Counts own = counts_of(&one);
        if (has_work(problem, size))
            all = (Counts){all.bytes + own.bytes - saved_bytes, all.flops + own.flops, all.work + own.work};
    }
    return all;
}

Problem batch_like_ranges(const Problem *problem) {
    int64_t groups = 0, lines = router_of(problem).lines;
    for (Router router = router_of(problem); router.next_group < router.groups;)
        groups += has_work(problem, router_next(&router));
    Problem batch = group_of_size(problem, MAX(lines / MAX(groups, 1), 1));
    batch.batch.inner = groups;
    return batch;
}

static dirk_status check_flags(const Problem *problem) {
    const Ranges *ranges = ranges_of(problem);
    if (ranges->num_groups < 1 || ranges->num_groups > MOST_GROUPS)
        return INVALID("num_groups is " D64 ", and must be from 1 to 2^20", ranges->num_groups);
    if (router_of(problem).lines > LARGEST_EXTENT)
        return UNSUPPORTED("the ranges may have at most 2^30 lines in all");
    if (!ranges->weights)
        return ranges->packed.group_size || ranges->packed.g_idx ? INVALID("--group_size and --g_idx need --weights")
                                                                 : DIRK_OK;
    if (problem->b.element != problem->a.element || problem->b.layout != DIRK_COLUMN_MAJOR || problem->scale_sizes[2])
        return INVALID("--weights describes B, so --B and the scales' sizes cannot");
    return DIRK_OK;
}

static dirk_status describe(Workload *workload) {
    Problem *problem = &workload->problem;
    const Ranges *ranges = ranges_of(problem);
    const TensorKind *kinds[] = {&problem->a, &problem->b, &problem->c, &problem->d};
    TRY(check_flags(problem));
    TRY(product_describe(workload));
    for (int part = 0; part < MATRICES; part++) {
        bool is_absent = (part == PART_B && ranges->weights) || (part == PART_C && problem->beta == 0);
        int64_t matrices = is_cut(problem, part) ? 1 : ranges->num_groups;
        TRY(workload_shape(workload, part, kinds[part], *extent_of(problem, axes[part][0]),
                           *extent_of(problem, axes[part][1]), is_absent ? 0 : matrices));
    }
    TRY(workload_rows(workload, ENDS, DIRK_S32, 1, ranges->num_groups));
    if (ranges->weights)
        return describe_weights(workload);
    return problem->scale_sizes[2] ? describe_block_scales(workload) : DIRK_OK;
}

static dirk_status upload(Workload *workload) {
    const HostMatrix *ends = &workload->host[ENDS];
    Router router = router_of(&workload->problem);
    for (int64_t group = 0, end = 0; group < router.groups; group++)
        ((int32_t *)ends->data)[group] = (int32_t)(end += router_next(&router));
    TRY(device_upload(workload->device, workload_address(workload, ENDS, 0), ends->data, matrix_bytes(ends)));
    if (ranges_of(&workload->problem)->weights)
        TRY(upload_weights(workload));
    return workload_upload(workload, PART_A);
}

static void write_args(const Workload *workload, int copy, void *written) {
    const Problem *problem = &workload->problem;
    dirk_gemm_args *args = written;
    *args = strided_gemm_args(workload, copy);
    args->batches[0] = ranges_of(problem)->num_groups;
    args->group_ends = workload_pointer(workload, ENDS, copy);
    args->group_axis = cut_axis(problem);
    if (ranges_of(problem)->weights)
        use_weights(workload, copy, args);
}

typedef struct {
    const Workload *workload;
    int64_t group, corner[3];
} Range;

static double read_range(const void *context, int part, int64_t product, int64_t row, int64_t column, int plane) {
    (void)product;
    const Range *range = context;
    const Workload *workload = range->workload;
    row += range->corner[axes[part][0]], column += range->corner[axes[part][1]];
    if (workload->inputs.readers[part])
        return workload->inputs.readers[part](workload, part, range->group, row, column, plane);
    return matrix_at(&workload->host[part], 0, row, column, plane);
}

static bool check_range(const Range *range, int64_t size, int rounded_parts, Finding *finding) {
    const Workload *workload = range->workload;
    Problem one = group_of_size(&workload->problem, size);
    GemmInputs inputs = workload->inputs;
    HostMatrix d, *matrices[] = {&inputs.a, &inputs.b, &inputs.c, &d};
    inputs.products = 1, inputs.context = range;
    for (int part = 0; part < MATRICES; part++) {
        HostMatrix *matrix = matrices[part];
        if (!inputs.readers[part])
            *matrix = workload->host[part];
        if (inputs.readers[part] || is_cut(&workload->problem, part))
            inputs.readers[part] = read_range;
        else if (matrix->count)
            *matrix = matrix_in_batch(matrix, range->group);
        matrix->rows = *extent_of(&one, axes[part][0]), matrix->columns = *extent_of(&one, axes[part][1]);
    }
    Reference *reference;
    *finding = (Finding){.got = NAN};
    bool is_right = reference_create(&inputs, REFERENCE_BUDGET / workload->inputs.products, &reference) == DIRK_OK &&
                    reference_check(reference, &d, rounded_parts, finding);
    reference_free(reference);
    return is_right;
}

static bool check(const Workload *workload, int rounded_parts, Finding *finding) {
    const int32_t *ends = workload->host[ENDS].data;
    double error = 0;
    for (Range range = {.workload = workload}; range.group < workload->inputs.products; range.group++) {
        int64_t *first = &range.corner[cut_axis(&workload->problem)], size = ends[range.group] - *first;
        if (has_work(&workload->problem, size) && !check_range(&range, size, rounded_parts, finding)) {
            finding->tensor = "D", finding->product = range.group, finding->is_in_batch = true;
            finding->is_complex = is_complex_type(workload->host[PART_D].element);
            return false;
        }
        error = has_work(&workload->problem, size) ? MAX(error, finding->error) : error;
        *first += size;
    }
    *finding = (Finding){.error = error};
    return true;
}

static const Steps steps = {.tensors = product_tensors,
                            .count = count,
                            .describe = describe,
                            .library = &gemm_operation,
                            .write_args = write_args,
                            .check = check,
                            .settle = settle,
                            .upload = upload};

static const char *const axis_names[] = {"m", "n", "k", NULL};
static const char *const routing_names[] = {"equal", "even", "skewed", NULL};

const ProfiledOperation profiled_ranged_gemm = {
    .name = "ranged_gemm",
    .title = "RangedGemm",
    .columns = COLUMN_LIST(
        OWN_COLUMN(Ranges, ranges, AS_NAME, .names = axis_names, .help = "the axis that is cut; its size is of all"),
        OWN_COLUMN(Ranges, num_groups, AS_SIZE, .help = "ranges", .headings = "experts groups"),
        OWN_COLUMN(Ranges, routing, AS_NAME, .names = routing_names, .help = "how their sizes are drawn"), COLUMN(M),
        COLUMN(N), COLUMN(K), COLUMN(SCALE_M), COLUMN(SCALE_N), COLUMN(SCALE_K),
        OWN_COLUMN(Ranges, weights, AS_NAME, .names = weights_names, .help = "the format of a quantised B"),
        PACKED_COLUMNS, COLUMN(A), COLUMN(B), COLUMN(C), COLUMN(D), COLUMN(ALPHA), COLUMN(BETA)),
    .extras = COLUMN_LIST(COLUMN(MATH), COLUMN(INVARIANT)),
    .usual = {USUAL_MATRICES, .own = &(Ranges){.routing = ROUTING_EVEN, .num_groups = USUAL_GROUPS}},
    .own_bytes = sizeof(Ranges),
    .may_be_memory_bound = true,
    .steps = &steps,
    .peer = &cublaslt_peer,
};
