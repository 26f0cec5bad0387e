/* names.c: reads a kernel's name from left to right, and matches one against a pattern. */
#include "ops/gemm/blackwell/blackwell.h"
#include "profile/catalogue/grammar.h"
#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_NUMBER = 4096 };

/* Dirk's own, and then CUTLASS's for kernels without wgmma and with it. */
static const char *const name_prefixes[] = {"dirk_", "cutlass_", "cutlass3x_", NULL};

typedef struct {
    const char *name, *at;
    NamedKernel *kernel;
    dirk_type accumulator; /* as its letter says, so it may be complex */
    int sm;                /* 0 in the short form of a name, which lists only some of the types and layouts */
    bool has_bare_core;    /* as in CUTLASS 4, the name has neither the letter nor wgmma's shape */
    bool has_bit_math;     /* the name has xor or and */
} Reader;

/* Moves past the text if it comes next. */
static bool take(Reader *reader, const char *text) {
    bool is_next = !strncmp(reader->at, text, strlen(text));
    if (is_next)
        reader->at += strlen(text);
    return is_next;
}

/* Takes the longest of the choices that comes next, and returns its index, or -1 if there is none. */
static int take_one(Reader *reader, const char *const *choices) {
    int found = -1;
    for (int i = 0; choices[i]; i++)
        if (!strncmp(reader->at, choices[i], strlen(choices[i])) &&
            (found < 0 || strlen(choices[i]) > strlen(choices[found])))
            found = i;
    if (found >= 0)
        reader->at += strlen(choices[found]);
    return found;
}
#define TAKE_ONE(...) take_one(reader, (const char *const[]){__VA_ARGS__, NULL})

/* '#' in the form stands for a number. Takes all of the form or nothing. */
static bool take_numbers(Reader *reader, const char *form, int *const *numbers) {
    const char *at = reader->at;
    for (; *form; form++) {
        if (*form != '#') {
            if (*at++ != *form)
                return false;
            continue;
        }
        if (!isdigit((unsigned char)*at))
            return false;
        int *number = *numbers++;
        for (*number = 0; isdigit((unsigned char)*at); at++) {
            *number = *number * 10 + *at - '0';
            if (*number > LARGEST_NUMBER)
                return false;
        }
    }
    reader->at = at;
    return true;
}
#define TAKE_NUMBERS(form, ...) take_numbers(reader, form, (int *const[]){__VA_ARGS__})

/* Takes the character `before` and a type, which the n of a tensor's layout may follow. Returns 0 for void, and -1 for
 * none. */
static int take_type_after(Reader *reader, char before) {
    for (int type = 0; *reader->at == before && type < ELEMENT_END; type++) {
        size_t length = strlen(element_name(type));
        if (!strncmp(reader->at + 1, element_name(type), length) && strchr("_n", reader->at[1 + length])) {
            reader->at += 1 + length;
            return type;
        }
    }
    return -1;
}

static int take_type(Reader *reader) { return take_type_after(reader, '_'); }

static dirk_status expected(const Reader *reader, const char *what) {
    return INVALID("in '%s', %s should follow '%.*s'", reader->name, what, (int)(reader->at - reader->name),
                   reader->name);
}
#define EXPECT(condition, what) TRY((condition) ? DIRK_OK : expected(reader, what))
#define REQUIRE(condition, what) FAIL_UNLESS(condition, DIRK_INVALID_ARGUMENT, "in '%s', %s", reader->name, what)

static dirk_status read_verb(Reader *reader) {
    NamedKernel *kernel = reader->kernel;
    int verb = take_one(reader, verbs);
    EXPECT(verb >= 0, "an operation such as gemm, fprop or syrk");
    kernel->operation = verb_meanings[verb].operation;
    kernel->variant = verb_meanings[verb].variant;
    if (!is_conv(kernel) || reader->sm)
        return DIRK_OK;
    kernel->operation = take(reader, "3d") ? OPERATION_CONV3D : OPERATION_CONV2D;
    kernel->variant.iterator =
        1 + TAKE_ONE("_analytic", "_optimized", "_fixed_channels", "_few_channels", "_fixed_stride_dilation");
    EXPECT(kernel->variant.iterator, "an iterator such as _optimized");
    return DIRK_OK;
}

/* The core is the accumulator's letter, the instruction, the math and the verb, as in s1688tf32gemm. */
static dirk_status read_core(Reader *reader) {
    NamedKernel *kernel = reader->kernel;
    int *shape = kernel->instruction;
    if (kernel->uses_tensor_cores && !strncmp(reader->at, "_gemm", strlen("_gemm")) && reader->sm &&
        arch_has((Arch){reader->sm, ARCH_SPECIFIC}, HAS_WGMMA)) {
        reader->has_bare_core = kernel->is_specialised = take(reader, "_");
        return read_verb(reader);
    }
    int letter = take_one(reader, accumulator_letters);
    EXPECT(letter >= 0, "the accumulator's letter (h, s, d, i, c, z or gz)");
    reader->accumulator = accumulator_of_letter[letter];
    kernel->accumulator = real_type(reader->accumulator);
    if (!kernel->uses_tensor_cores) {
        bool has_dp4a = !reader->sm || arch_has((Arch){reader->sm, false}, HAS_DP4A);
        shape[0] = shape[1] = 1;
        shape[2] = reader->accumulator == DIRK_S32 && has_dp4a ? 4 : 1;
        kernel->math = DIRK_MATH_FMA;
        REQUIRE(letter != GAUSSIAN_LETTER, "three multiplications (gz) need tensorop");
        return read_verb(reader);
    }
    if (reader->sm && TAKE_NUMBERS("#x#x#", &shape[0], &shape[1], &shape[2])) {
        kernel->is_specialised =
            shape[0] >= WGMMA_ROWS || arch_has((Arch){reader->sm, ARCH_SPECIFIC}, HAS_MMA_BLOCK_SCALE);
    } else {
        shape[0] = 8 * (1 + TAKE_ONE("88", "168")); /* the digits of m, n and k run together, and n is 8 */
        shape[1] = 8;
        EXPECT(shape[0] && TAKE_NUMBERS("#", &shape[2]), "an instruction such as 16816");
    }
    int word = take_one(reader, math_words);
    kernel->math = word < 0 ? DIRK_MATH_DEFAULT : math_of_word[word];
    reader->has_bit_math = word >= 0 && word < BIT_MATH_WORDS;
    REQUIRE(word < 0 || letter != GAUSSIAN_LETTER, "gz takes no other math");
    if (letter == GAUSSIAN_LETTER)
        kernel->math = DIRK_MATH_GAUSSIAN;
    return read_verb(reader);
}

/* A or B may have the block and the type of its scales before its own, as in _1x128f32xe4m3. Blackwell's
 * scales have only their type, as in _ue4m3xe2m1. */
static dirk_status read_input_type(Reader *reader, int side, int *type) {
    NamedKernel *kernel = reader->kernel;
    int format = take(reader, "_") ? take_one(reader, scales_words) : SCALES_NONE;
    REQUIRE(side ? format == kernel->variant.scales : !format || kernel->operation == OPERATION_GEMM,
            "only a gemm has block scales, and those of A and B must have one type");
    kernel->variant.scales = format;
    reader->at -= reader->at[-1] == (format ? 'x' : '_'); /* which take_type_after expects */
    if (format) {
        *type = take_type_after(reader, 'x');
        return DIRK_OK;
    }
    int *sizes = kernel->scale_sizes, lines, depth;
    bool has_scales = TAKE_NUMBERS("_#x#f32", &lines, &depth);
    *type = take_type_after(reader, has_scales ? 'x' : '_');
    REQUIRE(!side || (has_scales ? depth == sizes[2] : !sizes[2]), "A and B must have scales for the same k, or none");
    if (!has_scales)
        return DIRK_OK;
    bool is_grouped = kernel->variant.gemm_kind == GEMM_GROUPED;
    REQUIRE(lines && depth && (is_grouped || kernel->variant.gemm_kind == GEMM_UNIVERSAL) &&
                (side || kernel->operation == OPERATION_GEMM),
            "only a plain or grouped gemm has scales, and their blocks cannot be empty");
    kernel->operation = is_grouped ? OPERATION_GEMM : OPERATION_BLOCKWISE_GEMM;
    sizes[side] = lines, sizes[2] = depth;
    return DIRK_OK;
}

/* The long form lists five types. A convolution's A and B have their layouts here too, and its result has A's. */
static dirk_status read_all_types(Reader *reader) {
    NamedKernel *kernel = reader->kernel;
    dirk_type accumulator;
    dirk_type *types[] = {&kernel->types[0], &kernel->types[1], &accumulator, &kernel->types[2], &kernel->types[3]};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        bool may_be_void = types[i] == &kernel->types[2];
        bool has_layout = i < 2 && is_conv(kernel);
        int type = i < 2 ? 0 : take_type(reader);
        if (i < 2)
            TRY(read_input_type(reader, (int)i, &type));
        int layout = has_layout ? take_one(reader, tensor_layouts) : 0;
        EXPECT(type >= (may_be_void ? 0 : 1) && layout >= 0, "the types of A, B, the accumulator, C and D");
        *types[i] = (dirk_type)type;
        if (!has_layout)
            continue;
        kernel->layouts[i] = layout_of_pair[layout / 2];
        if (strchr(tensor_layouts[layout], 'd'))
            kernel->operation = OPERATION_CONV3D;
    }
    kernel->layouts[2] = kernel->layouts[0];
    if (reader->has_bare_core)
        reader->accumulator = kernel->accumulator = accumulator;
    REQUIRE(accumulator == reader->accumulator, "the accumulator's type and its letter differ");
    return DIRK_OK;
}

/* The short form leaves out any type that is the accumulator's, and B's if it is A's. `output` came before the core. */
static void read_short_types(Reader *reader, int output) {
    NamedKernel *kernel = reader->kernel;
    int a = take_type(reader);
    int b = take_type(reader);
    kernel->types[0] = a > 0 ? (dirk_type)a : reader->accumulator;
    if (b > 0)
        kernel->types[1] = (dirk_type)b;
    else if (is_conv(kernel) && a == DIRK_E5M2) /* CUTLASS's kernels of this name have an e4m3 filter */
        kernel->types[1] = DIRK_E4M3;
    else
        kernel->types[1] = kernel->types[0];
    kernel->types[2] = output >= 0 ? (dirk_type)output : reader->accumulator;
    kernel->types[3] = output > 0 ? (dirk_type)output : reader->accumulator;
}

static dirk_status read_core_and_types(Reader *reader) {
    NamedKernel *kernel = reader->kernel;
    int output = reader->sm ? -1 : take_type(reader);
    TRY(read_core(reader));
    if (reader->sm)
        TRY(read_all_types(reader));
    else
        read_short_types(reader, output);
    REQUIRE(!reader->has_bit_math || kernel->types[0] == DIRK_B1, "only b1 has the variants xor and and");
    if (kernel->math == DIRK_MATH_DEFAULT && real_type(kernel->types[0]) == DIRK_F32)
        kernel->math = DIRK_MATH_3XTF32; /* that is how tensor cores keep f32's precision */
    if (kernel->math == DIRK_MATH_FMA && (kernel->types[0] == DIRK_TF32 || is_fp8(kernel->types[0])))
        kernel->math = DIRK_MATH_DEFAULT; /* these types cannot ask for FMA */
    return DIRK_OK;
}

static dirk_status read_tile(Reader *reader) {
    NamedKernel *kernel = reader->kernel;
    Tiling *tiling = &kernel->tiling;
    int k = 0, cluster_k = 1, unused;
    *tiling = (Tiling){.cluster_m = 1, .cluster_n = 1, .splits = 1};
    EXPECT(TAKE_NUMBERS("_#x#", &tiling->tile_m, &tiling->tile_n) &&
               (TAKE_NUMBERS("_#x#", &k, &tiling->stages) ||
                TAKE_NUMBERS("x#_#x#x#x#_#_filter#x#", &k, &unused, &unused, &unused, &unused, &tiling->stages,
                             &kernel->filter[0], &kernel->filter[1]) ||
                TAKE_NUMBERS("x#_#x#x#_#", &k, &tiling->cluster_m, &tiling->cluster_n, &cluster_k, &tiling->stages)),
           "a tile such as _256x128_32x3 or _128x128x64_2x1x1_0");
    if (kernel->filter[0])
        tiling->cluster_m = tiling->cluster_n = 1;
    if (kernel->variant.iterator == ITERATOR_FIXED_STEPS)
        EXPECT(TAKE_NUMBERS("_stride#x#_dilation#x#", &kernel->stride[0], &kernel->stride[1], &kernel->dilation[0],
                            &kernel->dilation[1]),
               "a filter, stride and dilation such as _filter3x3_stride1x1_dilation1x1");
    int per_byte = elements_per_k(kernel);
    int64_t blocks = (int64_t)tiling->cluster_m * tiling->cluster_n * cluster_k;
    tiling->tile_k = k / per_byte;
    tiling->cluster_k = cluster_k > 1 ? cluster_k : 0;
    REQUIRE(tiling->tile_m && tiling->tile_n && k && k % per_byte == 0, "the tile is empty, or its k splits a byte");
    REQUIRE(blocks >= 1 && blocks <= (kernel->is_specialised ? LARGEST_PORTABLE_CLUSTER : 1),
            "the cluster must be 1x1x1, or with wgmma MxNxK of at most 8 blocks");
    return DIRK_OK;
}

/* One wgmma is 32 bytes deep, and as wide as the tile unless block scales leave too few registers for that. */
static void settle_instruction(NamedKernel *kernel) {
    enum { WGMMA_K_BYTES = 32, WIDEST_PARTIAL = 192 };
    bool is_halved = kernel->scale_sizes[2] && kernel->tiling.tile_n > WIDEST_PARTIAL;
    kernel->instruction[0] = WGMMA_ROWS;
    kernel->instruction[1] = kernel->tiling.tile_n >> is_halved;
    kernel->instruction[2] = WGMMA_K_BYTES / (int)MAX(element_bytes(kernel->types[0]), element_bytes(kernel->types[1]));
}

/* `run` is 0 for runs of 32 elements, 1 for 64, and -1 if the layout is not interleaved. */
static dirk_status check_run(const Reader *reader, dirk_type type, int run) {
    REQUIRE(run < 0 || element_bits(type) == (run ? 4 : 8),
            "8-bit types are interleaved by 32, 4-bit ones by 64, and others not at all");
    return DIRK_OK;
}

static dirk_status read_layout(Reader *reader, int which) {
    static const dirk_layout layouts[] = {DIRK_COLUMN_MAJOR, DIRK_ROW_MAJOR, DIRK_COLUMN_INTERLEAVED,
                                          DIRK_ROW_INTERLEAVED};
    int letter = which || take(reader, "_") ? TAKE_ONE("n", "t", "c", "h") : -1;
    EXPECT(letter >= 0, "a layout (n, t, c or h)");
    int run = TAKE_ONE("32", "64");
    reader->kernel->layouts[which] = layouts[(letter & 1) + 2 * (run >= 0)];
    if (which < 2)
        reader->kernel->conjugates[which] = letter >= 2;
    return check_run(reader, reader->kernel->types[which < 2 ? which : 3], run);
}

static dirk_status read_matrix_layouts(Reader *reader) {
    NamedKernel *kernel = reader->kernel;
    OperationKind operation = kernel->operation;
    bool is_update = operation == OPERATION_RANK_K || operation == OPERATION_RANK_2K;
    int count = is_update || operation == OPERATION_SYMM ? 1 : 2;
    if (reader->sm) /* the long form lists them all */
        count = 3;
    kernel->layouts[1] = kernel->layouts[2] = DIRK_COLUMN_MAJOR;
    for (int i = 0; i < count; i++)
        TRY(read_layout(reader, i));
    if (is_update && !reader->sm) {
        kernel->layouts[1] = kernel->layouts[0];
        kernel->conjugates[1] = kernel->conjugates[0];
    }
    if (!reader->sm && kernel->layouts[0] == DIRK_COLUMN_INTERLEAVED)
        kernel->layouts[2] = DIRK_COLUMN_INTERLEAVED;
    else if (!reader->sm && operation == OPERATION_SPGEMM)
        kernel->layouts[2] = DIRK_ROW_MAJOR;
    if (operation >= OPERATION_TRMM) {
        kernel->variant.is_right = TAKE_ONE("_ls", "_rs");
        EXPECT(kernel->variant.is_right >= 0, "a side (_ls or _rs)");
    }
    if (operation >= OPERATION_RANK_K) {
        kernel->variant.is_upper = TAKE_ONE("_l", "_u");
        EXPECT(kernel->variant.is_upper >= 0, "a triangle (_l or _u)");
    }
    if (operation == OPERATION_TRMM) {
        kernel->variant.is_unit = TAKE_ONE("_nu", "_un");
        EXPECT(kernel->variant.is_unit >= 0, "a diagonal (_nu or _un)");
    }
    return DIRK_OK;
}

static dirk_status read_tensor_layouts(Reader *reader) {
    NamedKernel *kernel = reader->kernel;
    if (kernel->operation == OPERATION_CONV2D && !reader->sm) {
        int layout = TAKE_ONE("_nhwc", "_nc32hw32", "_nc64hw64");
        EXPECT(layout >= 0, "a layout such as _nhwc");
        TRY(check_run(reader, kernel->types[0], layout - 1));
        for (int i = 0; layout && i < 3; i++)
            kernel->layouts[i] = DIRK_COLUMN_INTERLEAVED;
    }
    kernel->has_unity_stride = take(reader, "_unity_stride");
    kernel->groups = (GroupMode)(1 + TAKE_ONE("_single_group", "_multiple_group", "_depthwise"));
    bool is_depthwise = kernel->groups == GROUPS_DEPTHWISE;
    REQUIRE(kernel->filter[0] ? is_depthwise : !is_depthwise || reader->sm,
            "a depthwise kernel, and no other, has a tile such as _64x32x9_1x8x8x32_3_filter3x3");
    REQUIRE(!is_depthwise || !kernel->uses_tensor_cores, "a depthwise kernel must be simt");
    REQUIRE(!kernel->filter[0] || kernel->variant.conv_kind == DIRK_CONV_FORWARD, "only fprop names its filter");
    return DIRK_OK;
}

static dirk_status read_alignment(Reader *reader) {
    NamedKernel *kernel = reader->kernel;
    int bits = narrowest_bits(kernel);
    int alignment = VECTOR_BYTES * 8 / bits; /* a 3-D convolution's name may leave it out */
    EXPECT(TAKE_NUMBERS("_align#", &alignment) || kernel->operation == OPERATION_CONV3D, "_align and a number");
    REQUIRE(alignment * bits >= 8 && !(alignment & (alignment - 1)),
            "the alignment must be a power of two, and a byte or more");
    kernel->alignment = MIN(alignment * bits / 8, VECTOR_BYTES);
    return DIRK_OK;
}

static dirk_status read_schedule(Reader *reader) {
    enum { ONE_CONSUMER, COOPERATIVE, PINGPONG, UNSPECIALIZED };
    NamedKernel *kernel = reader->kernel;
    kernel->tiling.stream_k = take(reader, "_stream_k");
    kernel->copies_by_threads = take(reader, "_cpasync");
    int splits;
    int schedule =
        TAKE_ONE("_warpspecialized", "_warpspecialized_cooperative", "_warpspecialized_pingpong", "_unspecialized");
    kernel->has_other_schedule = schedule == UNSPECIALIZED || (schedule < 0 && kernel->copies_by_threads) ||
                                 (schedule == COOPERATIVE && kernel->tiling.tile_m == WGMMA_ROWS);
    kernel->has_one_consumer = schedule == ONE_CONSUMER;
    kernel->tiling.ping_pong = schedule == PINGPONG;
    if (take(reader, "_fp8_fastaccum"))
        kernel->math = DIRK_MATH_FAST_ACCUM;
    kernel->epilogue = 1 + TAKE_ONE("_epi_tma", "_epi_nosmem");
    kernel->copies_by_threads |= schedule < 0 && kernel->alignment < TMA_ALIGNMENT;
    REQUIRE(!kernel->tiling.stream_k || schedule < 0 || schedule == COOPERATIVE,
            "stream-K needs the cooperative schedule");
    kernel->tiling.splits = TAKE_NUMBERS("_splitk#", &splits) ? MAX(splits, 1) : 1;
    kernel->tiling.transposes = take(reader, "_swapped");
    REQUIRE(!kernel->tiling.cluster_k || (schedule == COOPERATIVE && !kernel->copies_by_threads &&
                                          !kernel->tiling.stream_k && kernel->tiling.splits == 1),
            "a cluster that shares k needs TMA and the cooperative schedule, and no other way of sharing k");
    const Arch arch = {reader->sm, ARCH_SPECIFIC};
    int rows = kernel->instruction[0];
    REQUIRE(rows != WGMMA_ROWS || arch_has(arch, HAS_WGMMA), "wgmma is sm90's alone");
    REQUIRE(rows <= WGMMA_ROWS || (rows == TCGEN05_ROWS && arch_has(arch, HAS_TCGEN05)),
            "an instruction of over 64 rows is tcgen05, which is sm100's and here has 128");
    REQUIRE(rows == WGMMA_ROWS || (!is_conv(kernel) && kernel->variant.gemm_kind == GEMM_UNIVERSAL),
            "Blackwell's kernels are for dense products of real matrices");
    return DIRK_OK;
}

bool looks_like_kernel_name(const char *text) { return take_one(&(Reader){.at = text}, name_prefixes) >= 0; }

dirk_status kernel_from_name(const char *name, NamedKernel *kernel) {
    Reader *reader = &(Reader){.name = name, .at = name, .kernel = kernel};
    *kernel = (NamedKernel){0};
    REQUIRE(take_one(reader, name_prefixes) >= 0, "the start must be dirk_, cutlass_ or cutlass3x_");
    const char *rest = reader->at;
    if (TAKE_NUMBERS("sm#_", &reader->sm))
        REQUIRE(arch_parse(arch_name((Arch){reader->sm, false}, (char[ARCH_NAME_BYTES]){0}), &kernel->arch) == DIRK_OK,
                "the architecture is not one of Dirk's, which are from sm50 to sm120");
    int class = TAKE_ONE("simt", "tensorop");
    EXPECT(class >= 0, "simt or tensorop");
    kernel->uses_tensor_cores = class;
    TRY(read_core_and_types(reader));
    TRY(read_tile(reader));
    if (reader->has_bare_core)
        settle_instruction(kernel);
    TRY(is_conv(kernel) ? read_tensor_layouts(reader) : read_matrix_layouts(reader));
    TRY(read_alignment(reader));
    if (kernel->is_specialised)
        TRY(read_schedule(reader));
    else
        choose_warps(kernel);
    if (kernel->variant.gemm_kind == GEMM_GROUPED)
        take(reader, "_scheduleDevice");
    EXPECT(!*reader->at, "nothing more");
    REQUIRE(strlen(rest) + strlen("cutlass3x_") < KERNEL_NAME_BYTES, "there are too many characters");
    kernel->arch = (Arch){reader->sm ? reader->sm : first_architecture(kernel), kernel->is_specialised};
    snprintf(kernel->name, KERNEL_NAME_BYTES, "dirk_%s", rest);
    snprintf(kernel->cutlass_name, KERNEL_NAME_BYTES, "%s%s", name_prefixes[1 + kernel->is_specialised], rest);
    return DIRK_OK;
}

static bool name_matches(const char *name, const char *pattern) {
    while (name && *pattern) {
        size_t length = strcspn(pattern, "*");
        name = memmem(name, strlen(name), pattern, length);
        name = name ? name + length : NULL;
        pattern += length + (pattern[length] == '*');
    }
    return name;
}

bool kernel_matches(const NamedKernel *kernel, const char *pattern) {
    return name_matches(kernel->name, pattern) || name_matches(kernel->cutlass_name, pattern);
}
