/* Finds kernels that dirk_gemm, dirk_blas and dirk_conv can choose, by offering problems of every kind on every target.
 *
 *   gemm_variants                   prints each as its target, module and plan, without the fields that are 0
 *   gemm_variants FOLDER NUMBER...  writes the PTX of those with these numbers to FOLDER/NUMBER.ptx
 *   gemm_variants jit NUMBER...     prints what the GPU's JIT makes of them
 */
#include "ops/blas/blas.h"
#include "ops/conv/conv.h"
#include "ops/packed/layout.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PROBLEMS_PER_TARGET = 1000, MOST_VARIANTS = 1 << 15 };

typedef struct {
    const char *target;
    Specialisation wanted;
} Variant;

static Variant variants[MOST_VARIANTS];
static size_t count;
static const char *target;

static void check(dirk_status status) {
    if (status != DIRK_OK) {
        fprintf(stderr, "%s\n", dirk_last_error());
        exit(1);
    }
}

static int choose(int choices) {
    static uint64_t turn;
    return (int)(hash_mix(hash_mix(0, ++turn), 1) % (uint64_t)choices);
}

#define ANY_OF(array) ((array)[choose(COUNT_OF(array))])
#define PAIR(a, b, d, math) \
    { DIRK_##a, DIRK_##b, DIRK_##d, DIRK_MATH_##math }
#define ALIKE(type, d, math) PAIR(type, type, d, math)

static void *fresh_address(void) { return (void *)((uintptr_t)(1 + choose(1 << 20)) << 40); }

static void choose_types(dirk_gemm_args *args) {
    static const struct {
        dirk_type a, b, d;
        dirk_math math;
    } inputs[] = {
        ALIKE(F16, F16, DEFAULT),    ALIKE(F16, F32, DEFAULT),
        ALIKE(BF16, BF16, DEFAULT),  ALIKE(BF16, F32, DEFAULT),
        ALIKE(F16, F16, FMA),        ALIKE(TF32, F32, DEFAULT),
        ALIKE(F32, F32, DEFAULT),    ALIKE(F32, F32, TF32),
        ALIKE(F32, F32, 3XTF32),     ALIKE(F32, F32, BF16),
        ALIKE(F64, F64, DEFAULT),    ALIKE(F64, F64, FMA),
        ALIKE(E4M3, BF16, DEFAULT),  PAIR(E4M3, E5M2, E4M3, FAST_ACCUM),
        ALIKE(S8, S32, DEFAULT),     PAIR(U8, S8, S8, DEFAULT),
        ALIKE(S4, S32, DEFAULT),     ALIKE(U4, U4, DEFAULT),
        ALIKE(B1, S32, XOR_POPC),    PAIR(BF16, S8, BF16, DEFAULT),
        PAIR(U8, F16, F16, DEFAULT), ALIKE(CF32, CF32, DEFAULT),
        ALIKE(CF32, CF32, 3XTF32),   ALIKE(CF64, CF64, DEFAULT),
        ALIKE(CF64, CF64, GAUSSIAN),
    };
    int which = choose(COUNT_OF(inputs));
    args->a.type = inputs[which].a;
    args->b.type = inputs[which].b;
    args->c.type = args->d.type = inputs[which].d;
    args->math = inputs[which].math;
    args->accumulator = args->d.type == DIRK_F16 && !choose(4) ? DIRK_F16 : 0;
}

/* Half of the problems have none of these, and the rest have one. */
static void choose_feature(dirk_gemm_args *args) {
    dirk_matrix_options *options[] = {&args->a_options, &args->b_options, &args->c_options, &args->d_options};
    const dirk_vector vector = {.data = fresh_address(), .type = DIRK_F32};
    switch (choose(14)) {
    case 0: args->a_metadata = fresh_address(); break;
    case 1: args->epilogue.activation = DIRK_SWIGLU; break;
    case 2: args->epilogue = (dirk_epilogue){.column_bias = vector, .activation = DIRK_GELU}; break;
    case 3: args->epilogue = (dirk_epilogue){.row_scale = vector, .column_scale = vector, .residual = args->c}; break;
    case 4:
        for (size_t i = 0; i < COUNT_OF(options); i++)
            options[i]->imaginary = fresh_address();
        break;
    case 5: args->group_sizes = fresh_address(); /* falls through */
    case 6:
        args->batches[0] = 8;
        for (size_t i = 0; i < COUNT_OF(options); i++)
            options[i]->batch_strides[0] = 1 << 27;
        break;
    default: break;
    }
}

static dirk_gemm_args next_problem(void) {
    static const int64_t sizes[] = {2, 16, 64, 128, 200, 1024, 1790, 4096, 8192};
    dirk_gemm_args args = {.size = sizeof args};
    int64_t *extents[] = {&args.m, &args.n, &args.k};
    for (size_t i = 0; i < COUNT_OF(extents); i++)
        *extents[i] = ANY_OF(sizes);
    args.alpha = 1 + choose(2);
    args.beta = choose(2);
    dirk_matrix *matrices[] = {&args.a, &args.b, &args.c, &args.d};
    for (size_t i = 0; i < COUNT_OF(matrices); i++) {
        matrices[i]->data = fresh_address();
        matrices[i]->layout = (i == 1) != !choose(4) ? DIRK_COLUMN_MAJOR : DIRK_ROW_MAJOR;
    }
    if (choose(4))
        args.workspace = fresh_address(), args.workspace_bytes = 1 << 30;
    choose_types(&args);
    choose_feature(&args);
    return args;
}

/* A level-3 routine on a product's matrices. */
static dirk_blas_args like(const dirk_gemm_args *gemm, int number) {
    dirk_blas_args args = {.size = sizeof args, .alpha = gemm->alpha, .beta = gemm->beta, .math = gemm->math};
    args.routine = (dirk_routine)(DIRK_SYRK + number % DIRK_TRMM), args.side = (dirk_side)(number % 2);
    args.m = gemm->m, args.n = gemm->n, args.k = gemm->k;
    args.a = gemm->a, args.b = gemm->b, args.c = gemm->c;
    args.d = args.routine == DIRK_TRMM && number % 3 == 0 ? gemm->b : gemm->d;
    args.workspace = gemm->workspace, args.workspace_bytes = gemm->workspace_bytes;
    return args;
}

/* A triangle that one kernel solves, with no GEMM. */
static dirk_blas_args small_solve_like(dirk_blas_args args, int number) {
    args.routine = DIRK_TRSM, args.diagonal = (dirk_diagonal)(number / 8 % 2), args.beta = 0;
    args.m = args.n = 8 << number / 2 % (real_type(args.a.type) == args.a.type ? 4 : 3);
    args.a.ld = args.b.ld = args.d.ld = 0;
    return args;
}

/* A convolution with a product's types and epilogue. It has its own numbers, so as to leave the products as they are.
 */
static dirk_conv_args convolution_like(const dirk_gemm_args *gemm, int number) {
    static const int64_t channels[] = {3, 32, 64, 64, 128, 512}, widths[] = {7, 28, 56};
    uint64_t bits = hash_mix(hash_mix(0, (uint64_t)number), 2);
    dirk_conv_args args = {.size = sizeof args, .alpha = gemm->alpha, .beta = gemm->beta, .math = gemm->math};
    args.kind = (dirk_conv_kind)(bits % 3), args.rank = 2 + !(bits >> 8 & 3), args.n = args.rank == 2 ? 64 : 2;
    args.c = channels[(bits >> 16) % COUNT_OF(channels)],
    args.k = channels[1 + (bits >> 24) % (COUNT_OF(channels) - 1)];
    if (!(bits >> 32 & 7))
        args.groups = args.c = args.k;
    for (int i = 0; i < args.rank; i++)
        args.axes[i] = (dirk_conv_axis){widths[(bits >> 40) % COUNT_OF(widths)], 3, 1, 1, 1 + !(bits >> 48 & 3), 1};
    dirk_conv_tensor *tensors[][3] = {
        {&args.x, &args.w, &args.y}, {&args.y, &args.w, &args.x}, {&args.y, &args.x, &args.w}};
    const dirk_matrix *matrices[] = {&gemm->a, &gemm->b, &gemm->d};
    for (size_t i = 0; i < COUNT_OF(matrices); i++)
        *tensors[args.kind][i] = (dirk_conv_tensor){.data = matrices[i]->data, .type = matrices[i]->type};
    args.source = *tensors[args.kind][2], args.epilogue = gemm->epilogue;
    args.workspace = gemm->workspace, args.workspace_bytes = gemm->workspace_bytes;
    return args;
}

static dirk_status record(const Launcher *launcher, KernelCall *call) {
    static const Variant *table[4 * MOST_VARIANTS];
    Specialisation *wanted = launcher->context;
    call_specialisation(call, wanted);
    uint64_t slot = specialisation_hash(wanted);
    for (; table[slot %= COUNT_OF(table)]; slot++)
        if (table[slot]->target == target && specialisations_equal(&table[slot]->wanted, wanted))
            return DIRK_OK;
    if (count == MOST_VARIANTS)
        return error_set(DIRK_INTERNAL_ERROR, "there are more than %d variants", MOST_VARIANTS);
    variants[count] = (Variant){target, *wanted};
    table[slot] = &variants[count++];
    return DIRK_OK;
}

static void offer_with(const dirk_handle *handle, const Operation *operation, const void *args, Overrides overrides) {
    Specialisation wanted;
    Workspace workspace = brought_workspace(operation, args);
    Launcher launcher = launcher_for(handle, &workspace);
    launcher.overrides = overrides;
    launcher.take = record;
    launcher.context = &wanted;
    dirk_status status = operation_dispatch(operation, &launcher, args);
    check(status == DIRK_UNSUPPORTED ? DIRK_OK : status);
}

static void offer(const dirk_handle *handle, const Operation *operation, const void *args) {
    offer_with(handle, operation, args, (Overrides){0});
}

typedef struct {
    const dirk_handle *handle;
    dirk_gemm_args args;
} Layer;

static void offer_tiling(void *context, const Family *family, const void *shape, const Tiling *tiling) {
    (void)family, (void)shape;
    const Layer *layer = context;
    if (tiling->cluster_m * tiling->cluster_n == 1)
        offer_with(layer->handle, &gemm_operation, &layer->args, (Overrides){.tiling = tiling});
}

/* Some number of tokens selects almost any tile, so a layer gets all of them: plain, with a bias, and with C. */
static void offer_every_tile(const dirk_handle *handle) {
    for (int kind = 0; kind < 3; kind++) {
        Layer layer = {handle, {.size = sizeof layer.args, .alpha = 1, .m = 2000, .n = 4096, .k = 1024}};
        dirk_gemm_args *args = &layer.args;
        args->a = args->b = args->d = (dirk_matrix){.data = (void *)((uintptr_t)1 << 40), .type = DIRK_BF16};
        args->b.layout = DIRK_COLUMN_MAJOR;
        if (kind == 1)
            args->epilogue.column_bias = (dirk_vector){.data = args->d.data, .type = DIRK_BF16};
        if (kind == 2)
            args->c = args->d, args->beta = 1;
        Survey survey = {.visit = offer_tiling, .context = &layer};
        offer_with(handle, &gemm_operation, args, (Overrides){.survey = &survey});
    }
}

/* The products of a mixture of experts, whose groups are ranges. */
static void offer_experts(const dirk_handle *handle) {
    enum { FORWARD, PICKED, KEPT, GRADIENT, WEIGHTS, KINDS, EXPERTS = 64 };
    for (int problem = 0; problem < 4 * KINDS; problem++) {
        int kind = problem % KINDS;
        int64_t rows = (int64_t)EXPERTS << 4 * (problem / KINDS) >> 1;
        const dirk_matrix matrix = {.data = (void *)((uintptr_t)1 << 40), .type = DIRK_BF16};
        dirk_gemm_args args = {.size = sizeof args, .alpha = 1, .m = rows, .n = 1536, .k = 2048, .batches = {EXPERTS}};
        args.a = args.b = args.d = matrix;
        args.group_ends = matrix.data;
        if (kind == WEIGHTS) {
            args.m = args.k, args.k = rows, args.group_axis = DIRK_AXIS_K, args.a.layout = DIRK_COLUMN_MAJOR;
            args.d_options.batch_strides[0] = args.m * args.n;
        } else {
            args.b.layout = kind == GRADIENT ? DIRK_ROW_MAJOR : DIRK_COLUMN_MAJOR;
            args.b_options.batch_strides[0] = args.k * args.n;
            args.epilogue.activation = kind == FORWARD ? DIRK_IDENTITY : DIRK_SWIGLU;
        }
        if (kind == PICKED || kind == KEPT)
            args.a_rows = matrix.data, args.a_stored_rows = rows;
        if (kind == KEPT || kind == GRADIENT)
            args.preactivation = matrix, args.activation_gradient = kind == GRADIENT;
        offer(handle, &gemm_operation, &args);
    }
}

static void offer_block_scales(const dirk_handle *handle) {
    enum { DENSE, SHORT, ROWS, TERMS, GENERAL, KINDS, EXPERTS = 32 };
    for (int problem = 0; problem < 3 * KINDS; problem++) {
        int kind = problem % KINDS;
        const dirk_matrix matrix = {.data = (void *)((uintptr_t)1 << 40), .type = DIRK_E4M3};
        dirk_gemm_args args = {.size = sizeof args, .alpha = 1, .n = 4096, .k = kind == SHORT ? 2048 : 7168};
        args.m = (int64_t)128 << 4 * (problem / KINDS);
        args.a = args.b = args.d = matrix;
        args.b.layout = DIRK_COLUMN_MAJOR, args.d.type = DIRK_BF16;
        args.a_scales = (dirk_block_scales){matrix.data, DIRK_F32, .block = {1, 128}};
        args.b_scales = (dirk_block_scales){matrix.data, DIRK_F32, .block = {128, kind == TERMS ? 1 : 128}};
        args.batches[0] = kind >= ROWS ? EXPERTS : 0;
        args.group_ends = kind == ROWS || kind == TERMS ? matrix.data : NULL;
        args.group_sizes = kind == GENERAL ? matrix.data : NULL;
        if (kind == GENERAL)
            args.workspace = matrix.data, args.workspace_bytes = 1 << 20;
        if (kind == TERMS)
            args.k = args.m, args.m = 7168, args.group_axis = DIRK_AXIS_K;
        args.b_options.batch_strides[0] = kind == TERMS ? 0 : args.k * args.n;
        args.d_options.batch_strides[0] = kind <= ROWS ? 0 : args.m * args.n;
        offer(handle, &gemm_operation, &args);
    }
}

static void offer_packed_weights(const dirk_handle *handle) {
    enum { N = 28672, K = 4096, EXPERTS = 8 };
    static const Packing packings[] = {
        {K, ENCODING_INT4, DIRK_F16, 32, false},         {K, ENCODING_INT4_ZEROS, DIRK_F16, 128, false},
        {K, ENCODING_INT4_OFFSETS, DIRK_F16, 32, false}, {K, ENCODING_INT6, DIRK_F16, 16, false},
        {K, ENCODING_INT6_OFFSETS, DIRK_F16, 32, false}, {K, ENCODING_INT8, DIRK_F16, 32, false},
        {K, ENCODING_MXFP4, DIRK_F16, 32, false},        {K, ENCODING_NVFP4, DIRK_F16, 16, false},
        {K, ENCODING_E4M3, DIRK_F16, 128, false},
    };
    static const int64_t rows[] = {1, 16, 32, 64, 128, 4096};
    enum { PLAIN, GATED, GROUPED, KINDS };
    for (size_t problem = 0; problem < COUNT_OF(packings) * COUNT_OF(rows) * KINDS; problem++) {
        size_t kind = problem % KINDS, rest = problem / KINDS;
        dirk_packing packing = {.matrices = EXPERTS, .n = N, .k = K};
        packing_describe(&packings[rest % COUNT_OF(packings)], &packing);
        dirk_gemm_args args = {.size = sizeof args, .alpha = 1, .n = N, .k = K, .b_packing = &packing};
        args.m = rows[rest / COUNT_OF(packings)];
        args.a = args.d =
            (dirk_matrix){.data = (void *)((uintptr_t)1 << 40), .type = problem % 2 ? DIRK_F16 : DIRK_BF16};
        args.b.data = args.a.data;
        args.epilogue.activation = kind == PLAIN ? DIRK_IDENTITY : DIRK_SWIGLU;
        if (kind == GROUPED) {
            args.group_ends = args.a.data, args.m *= EXPERTS;
            args.batches[0] = EXPERTS, args.b_options.batch_strides[0] = 1;
        }
        offer(handle, &gemm_operation, &args);
    }
}

static void find_variants(void) {
    /* Hopper has the most kernels, so it comes more often. */
    static const char hopper[] = "sm_90a";
    static const char *const targets[] = {hopper,  hopper,  hopper,  hopper,  "sm_89", "sm_80",
                                          "sm_75", "sm_70", "sm_61", "sm_60", "sm_50"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        dirk_handle *handle;
        target = targets[i];
        check(dirk_create(&(dirk_options){.size = sizeof(dirk_options), .device = "sim", .arch = target}, &handle));
        for (int problem = 0; problem < PROBLEMS_PER_TARGET; problem++) {
            const dirk_gemm_args args = next_problem();
            offer(handle, &gemm_operation, &args);
            const dirk_blas_args routine = like(&args, problem);
            offer(handle, &blas_operation, &routine);
            const dirk_blas_args solve = small_solve_like(routine, problem);
            offer(handle, &blas_operation, &solve);
            const dirk_conv_args convolution = convolution_like(&args, (int)i * PROBLEMS_PER_TARGET + problem);
            if (problem % 4 == 0)
                offer(handle, &conv_operation, &convolution);
        }
        if (arch_has(device_info(handle->device)->arch, HAS_CP_ASYNC)) {
            offer_experts(handle);
            offer_every_tile(handle);
            offer_block_scales(handle);
            offer_packed_weights(handle);
        }
        check(dirk_destroy(handle));
    }
}

static const int64_t *print_record(const RecordType *type, const char *path, const int64_t *word) {
    for (const RecordField *field = type->fields; field < type->fields + type->field_count; field++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s%s", path, *path ? "." : "", field->name);
        int64_t value = *word++;
        if (field->kind == FIELD_RECORD)
            word = value ? print_record(field->detail, name, word) : word;
        else if (field->kind == FIELD_TEXT)
            printf(" %s=%s", name, (const char *)(intptr_t)value);
        else if (field->kind == FIELD_CHOICE)
            printf(" %s=%s", name, ((const char *const *)field->detail)[value]);
        else if (value || field->kind == FIELD_INTS)
            printf(" %s=%" PRId64, name, value);
        for (size_t i = 1; field->kind == FIELD_INTS && i < field->bytes / sizeof(int); i++)
            printf("x%" PRId64, *word++);
    }
    return word;
}

static void print_variant(const Variant *variant) {
    printf("%s %s", variant->target, variant->wanted.type->module);
    print_record(variant->wanted.type, "", variant->wanted.words);
    printf("\n");
}

static void write_variant(const Variant *variant, const char *folder, const char *number) {
    Arch arch;
    Program program;
    char path[4096];
    check(arch_parse(variant->target, &arch));
    check(specialise(&variant->wanted, arch, &program));
    snprintf(path, sizeof path, "%s/%s.ptx", folder, number);
    FILE *file = fopen(path, "w");
    if (!file || fputs(program.ptx, file) < 0 || fclose(file) != 0)
        check(error_set(DIRK_INVALID_ARGUMENT, "cannot write %s", path));
    program_free(&program);
}

static void load_variant(const Variant *variant) {
    Device *device;
    Program program;
    check(device_open("gpu", variant->target, &device));
    check(specialise(&variant->wanted, device_info(device)->arch, &program));
    check(program_load(&program, device));
    print_variant(variant);
    for (uint32_t i = 0; i < program.kernel_count; i++) {
        int registers, local_bytes;
        check(device_kernel_usage(device, program.kernels[i], &registers, &local_bytes));
        printf("%d registers, %d local bytes\n", registers, local_bytes);
    }
    printf("%s\n", device_module_log(program.module));
    program_free(&program);
    device_close(device);
}

int main(int word_count, char **words) {
    find_variants();
    Device *keeps_context = NULL;
    bool uses_jit = word_count > 1 && !strcmp(words[1], "jit");
    if (uses_jit)
        check(device_open("gpu", NULL, &keeps_context));
    for (size_t i = 0; word_count == 1 && i < count; i++)
        print_variant(&variants[i]);
    for (int i = 2; i < word_count; i++) {
        const Variant *variant = &variants[MIN(strtoul(words[i], NULL, 10), count - 1)];
        if (uses_jit)
            load_variant(variant);
        else
            write_variant(variant, words[1], words[i]);
    }
    device_close(keeps_context);
    return 0;
}
