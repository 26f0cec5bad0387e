/* formats.c: the formats in which checkpoints store quantised weights, and the types and shapes of their tensors. Each
 * has a function in lib/kernels/packed/formats.py that reads one weight. */
#include "ops/gemm/gemm.h"
#include "ops/packed/checkpoint.h"
#include <stdio.h>
#include <string.h>

#define T(type) (1u << DIRK_##type)

enum { NIBBLES_IN_A_WORD = 8, FP8_BLOCK = 128 };

typedef struct {
    unsigned types; /* a mask of dirk_type; 0 if the format has no such tensor */
    const char *description;
    bool is_optional;
} TensorRule;

typedef struct Format Format;
struct Format {
    const char *name, *reader;
    dirk_status (*measure)(const Format *format, int64_t group_size, Checkpoint *checkpoint); /* reads the shapes */
    TensorRule tensors[STORED_TENSOR_COUNT];
    Encoding encoding;
    int group_k;            /* 0 if the checkpoint chooses it */
    int block, block_bytes; /* in GGUF, where a row is blocks of so many weights */
};

#define AS_TEXT(name) #name,
const char *const stored_tensor_names[] = {STORED_TENSORS(AS_TEXT)};

static int64_t rows_of(const dirk_stored *x) { return x->shape[STORED_ROWS]; }
static int64_t columns_of(const dirk_stored *x) { return x->shape[STORED_COLUMNS]; }

static dirk_status refuse_shape(const Checkpoint *checkpoint, const dirk_stored *x, const char *wanted) {
    return INVALID("%s is " D64 " x " D64 ", but data is " D64 " x " D64 ", which in %s is n = " D64 " and k = " D64
                   ", so it must be %s",
                   stored_tensor_names[x - checkpoint->tensors], rows_of(x), columns_of(x), rows_of(&checkpoint->data),
                   columns_of(&checkpoint->data), checkpoint->format, checkpoint->n, checkpoint->k, wanted);
}

static dirk_status check_shape(const Checkpoint *checkpoint, const dirk_stored *x, int64_t rows, int64_t columns) {
    if (!x->type || (rows_of(x) == rows && columns_of(x) == columns))
        return DIRK_OK;
    char wanted[48];
    snprintf(wanted, sizeof wanted, D64 " x " D64, rows, columns);
    return refuse_shape(checkpoint, x, wanted);
}

/* Works out how many weights share each of a row's scales. The last group may be short, so that can be ambiguous. */
static dirk_status read_group(Checkpoint *checkpoint, int64_t groups, int64_t given) {
    int64_t k = checkpoint->k, power = 1;
    while (power * groups < k)
        power *= 2;
    bool power_fits = ceil_div(k, power) == groups;
    int64_t even = k % (groups * SMALLEST_GROUP) ? 0 : k / groups;
    if (!given && groups > 1 && even && power_fits && even != power)
        return INVALID("k is " D64 " in " D64 " groups, which could be of " D64 " or of " D64 "; give group_size", k,
                       groups, even, power);
    int64_t size = given ? MIN(given, k) : even ? even : power;
    if (ceil_div(k, size) != groups)
        return INVALID("scales has " D64 " groups, but k is " D64 ", which in groups of " D64 " makes " D64, groups, k,
                       size, ceil_div(k, size));
    if (groups > 1 && size % SMALLEST_GROUP)
        return UNSUPPORTED("k is " D64 " in " D64 " groups of " D64 "; a group must be a multiple of 16, or all of k",
                           k, groups, size);
    checkpoint->group_k = MIN(size, k);
    checkpoint->packing.group_k = groups > 1 ? (int)lowest_bit(size | LARGEST_GROUP) : LARGEST_GROUP;
    return DIRK_OK;
}

static dirk_status measure_gguf(const Format *format, int64_t group_size, Checkpoint *checkpoint) {
    (void)group_size;
    int64_t bytes = columns_of(&checkpoint->data);
    if (bytes % format->block_bytes)
        return INVALID("data is " D64 " x " D64 ", but a row of %s is whole blocks of %d bytes, each for %d weights",
                       rows_of(&checkpoint->data), bytes, format->name, format->block_bytes, format->block);
    checkpoint->n = rows_of(&checkpoint->data);
    checkpoint->k = bytes / format->block_bytes * format->block;
    return DIRK_OK;
}

/* What GPTQ and AWQ have in common. */
static dirk_status measure_groups(int64_t group_size, Checkpoint *checkpoint) {
    int64_t groups = rows_of(&checkpoint->scales);
    TRY(check_shape(checkpoint, &checkpoint->scales, groups, checkpoint->n));
    TRY(check_shape(checkpoint, &checkpoint->zeros, groups, ceil_div(checkpoint->n, NIBBLES_IN_A_WORD)));
    TRY(check_shape(checkpoint, &checkpoint->g_idx, 1, checkpoint->k));
    if (checkpoint->g_idx.type && checkpoint->g_idx.strides[STORED_COLUMNS] != 1)
        return INVALID("g_idx has the stride " D64 "; make it contiguous", checkpoint->g_idx.strides[STORED_COLUMNS]);
    checkpoint->packing.scale_type = checkpoint->scales.type;
    if (!checkpoint->zeros.type)
        checkpoint->packing.encoding = ENCODING_INT4;
    return checkpoint->g_idx.type && !group_size ? DIRK_OK : read_group(checkpoint, groups, group_size);
}

static dirk_status measure_gptq(const Format *format, int64_t group_size, Checkpoint *checkpoint) {
    (void)format;
    checkpoint->n = columns_of(&checkpoint->data);
    checkpoint->k = rows_of(&checkpoint->data) * NIBBLES_IN_A_WORD;
    return measure_groups(group_size, checkpoint);
}

static dirk_status measure_awq(const Format *format, int64_t group_size, Checkpoint *checkpoint) {
    (void)format;
    checkpoint->n = columns_of(&checkpoint->data) * NIBBLES_IN_A_WORD;
    checkpoint->k = rows_of(&checkpoint->data);
    return measure_groups(group_size, checkpoint);
}

static dirk_status measure_fp4(const Format *format, int64_t group_size, Checkpoint *checkpoint) {
    (void)group_size;
    const dirk_stored *global_scale = &checkpoint->global_scale;
    checkpoint->n = rows_of(&checkpoint->data);
    checkpoint->k = columns_of(&checkpoint->data) * 2;
    TRY(check_shape(checkpoint, &checkpoint->scales, checkpoint->n, ceil_div(checkpoint->k, format->group_k)));
    bool has_one_or_n = rows_of(global_scale) == 1 || rows_of(global_scale) == checkpoint->n;
    if (global_scale->type && (columns_of(global_scale) > 1 || !has_one_or_n))
        return refuse_shape(checkpoint, global_scale, "one number, or n x 1");
    return DIRK_OK;
}

static dirk_status measure_fp8(const Format *format, int64_t group_size, Checkpoint *checkpoint) {
    (void)format;
    const dirk_stored *scales = &checkpoint->scales;
    int64_t n = checkpoint->n = rows_of(&checkpoint->data);
    checkpoint->k = columns_of(&checkpoint->data);
    if (!scales->type)
        return read_group(checkpoint, 1, group_size);
    bool has_blocks = rows_of(scales) == ceil_div(n, FP8_BLOCK);
    if (!has_blocks && rows_of(scales) != n && rows_of(scales) != 1)
        return refuse_shape(checkpoint, scales, "of one row, of n rows, or of a row for every 128");
    checkpoint->group_rows = has_blocks ? FP8_BLOCK : 1;
    bool has_usual_groups = columns_of(scales) == ceil_div(checkpoint->k, FP8_BLOCK);
    return read_group(checkpoint, columns_of(scales), !group_size && has_usual_groups ? FP8_BLOCK : group_size);
}

/* clang-format off */
#define BYTES {T(U8) | T(S8) | T(UE8M0), "u8", false}
#define WORDS(...) {T(S32), "s32", __VA_ARGS__}
#define HALVES {T(F16) | T(BF16), "f16 or bf16", false}
#define FLOATS {T(F32) | T(F16) | T(BF16), "f32, f16 or bf16", true}
#define E4M3S {T(E4M3) | T(U8), "e4m3, or its bits as u8", false}
#define GGUF(name, ...) {#name, #name, measure_gguf, {BYTES}, __VA_ARGS__}

/* Of two rows with one name, the first is for a call with scales. */
static const Format formats[] = {
    {"gptq", "gptq", measure_gptq, {WORDS(false), HALVES, WORDS(true), WORDS(true)}, ENCODING_INT4_ZEROS, 0, 0, 0},
    {"gptq_v2", "gptq_v2", measure_gptq, {WORDS(false), HALVES, WORDS(true), WORDS(true)}, ENCODING_INT4_ZEROS, 0, 0, 0},
    {"awq", "awq", measure_awq, {WORDS(false), HALVES, WORDS(false)}, ENCODING_INT4_ZEROS, 0, 0, 0},
    {"mxfp4", "fp4", measure_fp4, {BYTES, BYTES}, ENCODING_MXFP4, 32, 0, 0},
    {"mxfp4", "gguf_mxfp4", measure_gguf, {BYTES}, ENCODING_MXFP4, 32, 32, 17},
    {"nvfp4", "fp4", measure_fp4, {BYTES, E4M3S, [4] = FLOATS}, ENCODING_NVFP4, 16, 0, 0},
    {"fp8", "fp8", measure_fp8, {E4M3S, FLOATS}, ENCODING_E4M3, 0, 0, 0},
    GGUF(q4_0, ENCODING_INT4, 32, 32, 18),
    GGUF(q4_1, ENCODING_INT4_OFFSETS, 32, 32, 20),
    GGUF(q5_0, ENCODING_INT6, 32, 32, 22),
    GGUF(q5_1, ENCODING_INT6_OFFSETS, 32, 32, 24),
    GGUF(q8_0, ENCODING_INT8, 32, 32, 34),
    GGUF(q4_k, ENCODING_INT4_OFFSETS, 32, 256, 144),
    GGUF(q5_k, ENCODING_INT6_OFFSETS, 32, 256, 176),
    GGUF(q6_k, ENCODING_INT6, 16, 256, 210),
};
/* clang-format on */

static dirk_status find_format(const dirk_pack_args *args, const Format **found) {
    char names[160];
    size_t used = 0;
    *found = NULL;
    for (const Format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (args->format && !strcmp(format->name, args->format) && !(*found && args->scales.type))
            *found = format;
        if (format == formats || strcmp(format->name, format[-1].name) != 0)
            used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", format->name);
    }
    return *found ? DIRK_OK
                  : INVALID("the format is '%s'; it must be one of %s", args->format ? args->format : "", names);
}

static dirk_status read_strides(const char *name, dirk_stored *x) {
    const int64_t longest_reach = INT64_MAX >> 8; /* elements */
    bool is_contiguous = !(x->strides[0] | x->strides[1] | x->strides[2]);
    Wide size = 1;
    for (int mode = STORED_MODES - 1; mode >= 0; size *= x->shape[mode--]) {
        int64_t extent = x->shape[mode];
        if (extent < 1 || extent > LARGEST_EXTENT || size * extent > longest_reach)
            return INVALID("%s is " D64 " x " D64 " x " D64 "; each size must be from 1 to 2^30, and all fit in memory",
                           name, x->shape[0], x->shape[1], x->shape[2]);
        int64_t stride = extent == 1 ? 0 : is_contiguous ? (int64_t)size : x->strides[mode];
        if (stride < 0 || (Wide)stride * extent > longest_reach)
            return INVALID("%s has the stride " D64 ", which is negative or larger than any memory", name, stride);
        x->strides[mode] = stride;
    }
    return DIRK_OK;
}

static dirk_status read_tensor(const Format *format, size_t which, Checkpoint *checkpoint) {
    const TensorRule *rule = &format->tensors[which];
    const char *name = stored_tensor_names[which];
    dirk_stored *x = &checkpoint->tensors[which];
    if (!x->type && !x->data)
        return rule->types && !rule->is_optional ? INVALID("%s needs %s", format->name, name) : DIRK_OK;
    if (!rule->types)
        return INVALID("%s is given, but %s has none", name, format->name);
    if (x->type < DIRK_F16 || (int)x->type >= ELEMENT_END)
        return INVALID("%s's type is %d, which is no dirk_type", name, (int)x->type);
    if (!(rule->types >> x->type & 1))
        return INVALID("%s is %s; in %s it must be %s", name, element_name(x->type), format->name, rule->description);
    if ((uintptr_t)x->data % (uint64_t)element_bytes(x->type))
        return INVALID("%s's address %p is not aligned to its elements", name, x->data);
    if (element_bits(x->type) == 8)
        x->type = DIRK_U8;
    TRY(read_strides(name, x));
    int64_t own = x->shape[STORED_MATRICES], of_data = checkpoint->data.shape[STORED_MATRICES];
    if (own != of_data && own != 1)
        return INVALID("%s is for " D64 " matrices, but data has " D64, name, own, of_data);
    return DIRK_OK;
}

dirk_status checkpoint_read(const dirk_pack_args *args, Checkpoint *checkpoint) {
    const Format *format;
    TRY(find_format(args, &format));
#define AS_GIVEN(name) args->name,
    *checkpoint =
        (Checkpoint){.format = format->name,
                     .reader = format->reader,
                     .matrices = args->data.shape[STORED_MATRICES],
                     .group_rows = 1,
                     .group_k = format->group_k,
                     .packing = {.encoding = format->encoding, .scale_type = DIRK_F16, .group_k = format->group_k},
                     .tensors = {STORED_TENSORS(AS_GIVEN)}};
    for (size_t i = 0; i < STORED_TENSOR_COUNT; i++)
        TRY(read_tensor(format, i, checkpoint));
    if (args->group_size < 0)
        return INVALID("group_size is " D64 "; it may not be negative", args->group_size);
    if (format->group_k && args->group_size && args->group_size != format->group_k)
        return INVALID("group_size is " D64 ", but a group of %s has %d", args->group_size, format->name,
                       format->group_k);
    TRY(format->measure(format, args->group_size, checkpoint));
    if (MAX(checkpoint->n, checkpoint->k) > LARGEST_EXTENT)
        return UNSUPPORTED("n is " D64 " and k is " D64 "; each may be at most 2^30", checkpoint->n, checkpoint->k);
    checkpoint->packing.packed_k = checkpoint->k;
    return DIRK_OK;
}
