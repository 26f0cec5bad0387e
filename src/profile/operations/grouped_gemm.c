/* grouped_gemm.c: the operation grouped_gemm, which is a gemm of the kind "grouped" with cutlass_profiler's flags for
 * the groups' sizes. Each group's matrices lie in the corner of ones that have the largest sizes. */
#include "profile/operations/gemm.h"
#include <math.h>

enum { USUAL_SIZE = 1024, USUAL_GROUPS = 8 };

typedef struct {
    int64_t num_groups;
    const GroupSizes *sizes; /* NULL if they are all m x n x k */
    bool disagrees;          /* with m, n, k or num_groups */
} Groups;

static const Steps *gemm_steps(void) { return profiled_gemm.steps; }
static Groups *groups_of(const Problem *problem) { return problem->own; }

/* Sets a number that the flags have left unsaid. Returns whether it has that value now. */
static bool settle_number(int64_t *number, int64_t value) {
    if (*number == SIZE_UNSAID)
        *number = value;
    return *number == value;
}

static void settle(Problem *problem) {
    static const int32_t growing[USUAL_GROUPS][3] = {{16, 32, 64},   {32, 64, 128},  {48, 96, 192},   {64, 128, 256},
                                                     {80, 160, 320}, {96, 192, 384}, {112, 224, 448}, {128, 256, 512}};
    static const GroupSizes usual = {
        "[16x32x64][32x64x128][48x96x192][64x128x256][80x160x320][96x192x384][112x224x448][128x256x512]", growing,
        USUAL_GROUPS};
    Groups *groups = groups_of(problem);
    int64_t *extents[] = {&problem->m, &problem->n, &problem->k};
    if (!groups->sizes && MAX(MAX(problem->m, problem->n), MAX(problem->k, groups->num_groups)) == SIZE_UNSAID)
        groups->sizes = &usual;
    const GroupSizes *sizes = groups->sizes;
    bool agrees = settle_number(&groups->num_groups, sizes ? sizes->count : USUAL_GROUPS);
    for (int axis = 0; axis < 3; axis++) {
        int64_t largest = sizes ? 0 : USUAL_SIZE;
        for (int64_t group = 0; sizes && group < sizes->count; group++)
            largest = MAX(largest, sizes->items[group][axis]);
        agrees &= settle_number(extents[axis], largest);
    }
    groups->disagrees = sizes && !agrees;
    problem->batch = (Batch){.outer = 1, .inner = groups->num_groups};
    gemm_steps()->settle(problem);
}

/* One group, as a problem of its own. */
static Problem group_at(const Problem *problem, int64_t group) {
    const GroupSizes *sizes = groups_of(problem)->sizes;
    Problem one = *problem;
    one.operation = &profiled_gemm;
    one.batch = (Batch){.outer = 1, .inner = 1};
    if (sizes)
        one.m = sizes->items[group][0], one.n = sizes->items[group][1], one.k = sizes->items[group][2];
    return one;
}

static int64_t distinct_groups(const Problem *problem) {
    return groups_of(problem)->sizes ? groups_of(problem)->sizes->count : 1;
}

static dirk_status check_fit(const Problem *problem) {
    for (int64_t group = 0; group < distinct_groups(problem); group++) {
        const Problem one = group_at(problem, group);
        TRY(gemm_steps()->check_fit(&one));
    }
    return DIRK_OK;
}

static Counts count(const Problem *problem) {
    Counts all = {0};
    double repeats = groups_of(problem)->sizes ? 1 : (double)product_count(problem);
    for (int64_t group = 0; group < distinct_groups(problem); group++) {
        const Problem one = group_at(problem, group);
        const Counts own = counts_of(&one);
        all = (Counts){all.bytes + repeats * own.bytes, all.flops + repeats * own.flops, all.work + repeats * own.work};
    }
    return all;
}

/* Beyond a group's own sizes its inputs read as zeros, and so does its D if nothing has been written there. */
static double read_group(const void *context, int part, int64_t group, int64_t row, int64_t column, int plane) {
    const Workload *workload = context;
    const int32_t *sizes = groups_of(&workload->problem)->sizes->items[group];
    const HostMatrix *matrix = &workload->host[part];
    bool is_scaled = part <= PART_B && workload->problem.scale_sizes[2];
    if (row < sizes[part == PART_B ? 2 : 0] && column < sizes[part == PART_A ? 2 : 1])
        return is_scaled ? read_block_scaled(context, part, group, row, column, plane)
                         : matrix_at(matrix, group, row, column, plane);
    if (part != PART_D)
        return 0;
    size_t element = (size_t)(group * matrix_stride(matrix)) + matrix_index(matrix, row, column);
    const unsigned char *last_byte =
        (const unsigned char *)matrix->data + (element + 1) * (size_t)element_bytes(matrix->element->type) - 1;
    return *last_byte == UNWRITTEN_BYTE ? 0 : NAN;
}

static dirk_status describe(Workload *workload) {
    const Problem *problem = &workload->problem;
    const Groups *groups = groups_of(problem);
    if (problem->variant.gemm_kind != GEMM_GROUPED)
        return UNSUPPORTED("with --operation=grouped_gemm, --gemm_kind must be grouped");
    if (groups->disagrees)
        return INVALID("beside --problem-sizes, m, n and k must be the largest of those, and num_groups their number");
    if (groups->num_groups < 1 || groups->num_groups > MOST_BATCHES)
        return INVALID("num_groups is " D64 ", and must be from 1 to 2^30", groups->num_groups);
    TRY(gemm_steps()->describe(workload));
    if (groups->sizes && (element_bits(problem->a.element->type) < 8 || element_bits(problem->d.element->type) < 8))
        return UNSUPPORTED("--problem-sizes is for types of 8 bits or more");
    for (int part = 0; groups->sizes && part < MATRICES; part++)
        product_view(workload, part, workload->host[part], read_group);
    return DIRK_OK;
}

static void write_args(const Workload *workload, int copy, void *written) {
    dirk_gemm_args *args = written;
    gemm_steps()->write_args(workload, copy, args);
    dirk_matrix *matrices[] = {&args->a, &args->b, &args->c, &args->d};
    for (int part = 0; groups_of(&workload->problem)->sizes && part < MATRICES; part++)
        if (workload->host[part].count) /* an ld of 0 would mean that each group is packed */
            matrices[part]->ld = matrix_ld(&workload->host[part]);
}

static dirk_status upload(Workload *workload) {
    const GroupSizes *sizes = groups_of(&workload->problem)->sizes;
    TRY(gemm_steps()->upload(workload));
    for (int copy = 0; sizes && copy < workload->copies; copy++) {
        dirk_gemm_args args;
        write_args(workload, copy, &args);
        TRY(device_upload(workload->device, (uintptr_t)args.group_sizes, sizes->items,
                          (size_t)sizes->count * sizeof *sizes->items));
    }
    return DIRK_OK;
}

bool has_uneven_groups(const Problem *problem) {
    return problem->operation == &profiled_grouped_gemm && groups_of(problem)->sizes;
}

static const Steps steps = {PRODUCT_STEPS(gemm_operation), .upload = upload};

#define SIZES_COLUMN(flag, own_form, text) \
    (&(const Column){.name = flag, .form = own_form, .offset = offsetof(Groups, sizes), .is_own = true, .help = text})

const ProfiledOperation profiled_grouped_gemm = {
    .name = "grouped_gemm",
    .title = "GroupedGemm",
    .kernels_of = &profiled_gemm,
    .columns = COLUMN_LIST(COLUMN(GEMM_KIND), COLUMN(M), COLUMN(N), COLUMN(K),
                           OWN_COLUMN(Groups, num_groups, AS_SIZE, .help = "groups of m x n x k"), COLUMN(A), COLUMN(B),
                           COLUMN(C), COLUMN(D), COLUMN(ALPHA), COLUMN(BETA), COLUMN(RASTER), COLUMN(SWIZZLE),
                           SIZES_COLUMN("problem-sizes", AS_GROUP_SIZES, "each group's, as [16x32x64][8x32x128]")),
    .extras = COLUMN_LIST(SIZES_COLUMN("problem-sizes-file", AS_GROUP_SIZES_FILE, "has a line MxNxK for each group"),
                          COLUMN(SCALE_M), COLUMN(SCALE_N), COLUMN(SCALE_K), COLUMN(MATH), CUTLASS_4_HINTS),
    .usual = {USUAL_PROBLEM, .m = SIZE_UNSAID, .n = SIZE_UNSAID, .k = SIZE_UNSAID, .variant.gemm_kind = GEMM_GROUPED,
              .own = &(Groups){.num_groups = SIZE_UNSAID}},
    .own_bytes = sizeof(Groups),
    .steps = &steps,
    .peer = &cublaslt_peer,
};
