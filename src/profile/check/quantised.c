/* quantised.c: random checkpoints, and their decoder. It shares no code with the kernels. */
#include "profile/check/quantised.h"
#include "ops/gemm/gemm.h"
#include "profile/check/random.h"
#include <math.h>
#include <string.h>

const char *const weights_names[] = {"none", "gptq", "awq",  "mxfp4", "nvfp4", "fp8",
                                     "q4_0", "q8_0", "q4_k", "q6_k",  NULL};

static const struct {
    int unit;          /* that divides k. In GGUF, it is the weights in a block */
    int block_bytes;   /* in GGUF */
    int scale_at;      /* where a block's f16 scale is */
    double scale_size; /* that makes weights of about 0.1 */
} formats[] = {{8, 0, 0, 0.02},   {1, 0, 0, 0.02},    {2, 0, 0, 0},        {2, 0, 0, 0},         {1, 0, 0, 1e-3},
               {32, 18, 0, 0.02}, {32, 34, 0, 0.001}, {256, 144, 0, 5e-4}, {256, 210, 208, 1e-4}};

dirk_status quantised_check(const Quantised *weights) {
    const char *name = QUANTISED_FORMAT_NAMES[weights->format];
    bool has_groups = weights->format <= QUANTISED_AWQ || weights->format == QUANTISED_FP8;
    if (MIN(weights->n, weights->k) < 1 || MAX(weights->n, weights->k) > LARGEST_EXTENT)
        return UNSUPPORTED("with packed weights, n and k must be from 1 to 2^30");
    if (weights->k % formats[weights->format].unit)
        return INVALID("in %s, k must be a multiple of %d", name, formats[weights->format].unit);
    if (weights->format == QUANTISED_AWQ && weights->n % 8)
        return INVALID("in awq, n must be a multiple of 8");
    if (weights->is_reordered && weights->format != QUANTISED_GPTQ)
        return INVALID("%s has no g_idx; only gptq does", name);
    return has_groups && weights->group_size < 1 ? INVALID("%s needs a group_size", name) : DIRK_OK;
}

static dirk_stored append(uintptr_t *end, dirk_type type, int64_t rows, int64_t columns) {
    const dirk_stored tensor = {(const void *)*end, type, {1, rows, columns}, {0}};
    *end += round_up((uint64_t)(rows * columns * element_bytes(type)), VECTOR_BYTES);
    return tensor;
}

size_t quantised_args(const Quantised *weights, const void *memory, dirk_pack_args *args) {
    int64_t n = weights->n, k = weights->k, groups = ceil_div(k, MAX(weights->group_size, 1));
    QuantisedFormat format = weights->format;
    uintptr_t end = (uintptr_t)memory;
    *args = (dirk_pack_args){
        .size = sizeof *args, .format = QUANTISED_FORMAT_NAMES[format], .group_size = weights->group_size};
    if (format <= QUANTISED_AWQ) {
        args->data = format == QUANTISED_AWQ ? append(&end, DIRK_S32, k, n / 8) : append(&end, DIRK_S32, k / 8, n);
        args->scales = append(&end, DIRK_F16, groups, n);
        args->zeros = append(&end, DIRK_S32, groups, ceil_div(n, 8));
        if (weights->is_reordered)
            args->g_idx = append(&end, DIRK_S32, 1, k);
    } else if (format <= QUANTISED_NVFP4) {
        args->data = append(&end, DIRK_U8, n, k / 2);
        args->scales = append(&end, DIRK_U8, n, ceil_div(k, format == QUANTISED_MXFP4 ? 32 : 16));
    } else if (format == QUANTISED_FP8) {
        args->data = append(&end, DIRK_E4M3, n, k);
        args->scales = append(&end, DIRK_F32, n, groups);
    } else {
        args->data = append(&end, DIRK_U8, n, k / formats[format].unit * formats[format].block_bytes);
    }
    return end - (uintptr_t)memory;
}

static HostMatrix as_matrix(const void *data, dirk_type type) {
    return (HostMatrix){.element = element_type_of(type), .data = (void *)data};
}

static double number_at(const void *data, dirk_type type, int64_t index) {
    const HostMatrix matrix = as_matrix(data, type);
    return matrix_get(&matrix, (size_t)index);
}

static void set_number(const void *data, dirk_type type, int64_t index, double value) {
    HostMatrix matrix = as_matrix(data, type);
    matrix_set(&matrix, (size_t)index, value);
}

static int64_t count_of(const dirk_stored *tensor) { return tensor->shape[1] * tensor->shape[2]; }

void quantised_write_g_idx(const Quantised *weights, int32_t *groups) {
    for (int64_t i = 0; i < weights->k; i++)
        groups[i] = (int32_t)(i % ceil_div(weights->k, weights->group_size));
}

/* Some kernels round a scale's product with an integer code, and others do not. With so few bits it is exact. */
static double with_bits(double value, int bits) {
    int exponent;
    double fraction = frexp(value, &exponent);
    return ldexp(round(ldexp(fraction, bits)), exponent - bits);
}

/* All starts as random bits, and then gets scales of a sensible size. */
void quantised_fill(const Quantised *weights, void *memory, uint64_t seed) {
    dirk_pack_args args;
    QuantisedFormat format = weights->format;
    size_t words = quantised_args(weights, memory, &args) / sizeof(uint64_t);
    for (size_t i = 0; i < words; i++)
        ((uint64_t *)memory)[i] = random_word(seed, i);
    uint8_t *data = memory, *scales = (uint8_t *)args.scales.data;
    int block_bytes = formats[format].block_bytes;
    for (int64_t i = 0; i < (block_bytes ? count_of(&args.data) / block_bytes : count_of(&args.scales)); i++) {
        double scale = formats[format].scale_size * (0.5 + random_fraction(random_word(~seed, (uint64_t)i)));
        if (format <= QUANTISED_AWQ || format == QUANTISED_Q4_0 || format == QUANTISED_Q8_0)
            scale = with_bits(scale, format == QUANTISED_Q8_0 ? 1 : 3);
        if (block_bytes)
            for (int j = 0; j <= (format == QUANTISED_Q4_K); j++)
                set_number(data + i * block_bytes + formats[format].scale_at, DIRK_F16, j, scale);
        else if (args.scales.type == DIRK_U8)
            scales[i] = format == QUANTISED_MXFP4 ? 120 + scales[i] % 4 : 8 + scales[i] % 32;
        else
            set_number(scales, args.scales.type, i, scale);
    }
    for (int64_t i = 0; format == QUANTISED_FP8 && i < count_of(&args.data); i++)
        data[i] -= (data[i] & 0x7F) == 0x7F; /* which is NaN */
    if (args.g_idx.type)
        quantised_write_g_idx(weights, (int32_t *)args.g_idx.data);
}

/* A weight is code * scale + offset. */
typedef struct {
    double code, scale, offset;
} Terms;

static int nibble_at(const void *bytes, int64_t index) {
    return ((const uint8_t *)bytes)[index / 2] >> index % 2 * 4 & 15;
}

static Terms of_integers(const Quantised *weights, const dirk_pack_args *args, int64_t row, int64_t k) {
    int64_t n = weights->n, group = weights->is_reordered ? k % args->scales.shape[1] : k / weights->group_size;
    double scale = number_at(args->scales.data, DIRK_F16, group * n + row);
    if (weights->format == QUANTISED_GPTQ) {
        int zero = nibble_at(args->zeros.data, group * ceil_to(n, 8) + row) + 1;
        return (Terms){nibble_at(args->data.data, (k / 8 * n + row) * 8 + k % 8) - zero, scale, 0};
    }
    int64_t place = row / 8 * 8 + row % 2 * 4 + row % 8 / 2;
    return (Terms){nibble_at(args->data.data, k * n + place) - nibble_at(args->zeros.data, group * n + place), scale,
                   0};
}

static Terms of_floats(const Quantised *weights, const dirk_pack_args *args, int64_t row, int64_t k) {
    static const double e2m1[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    int64_t first_scale = row * args->scales.shape[2], index = row * weights->k + k;
    if (weights->format == QUANTISED_FP8) /* in f16, the scale takes 2^8 over from the code before it is rounded */
        return (Terms){number_at(args->data.data, DIRK_E4M3, index) / 256,
                       number_at(args->scales.data, DIRK_F32, first_scale + k / weights->group_size) * 256, 0};
    int nibble = nibble_at(args->data.data, index);
    double code = nibble & 8 ? -e2m1[nibble & 7] : e2m1[nibble];
    if (weights->format == QUANTISED_NVFP4)
        return (Terms){code, number_at(args->scales.data, DIRK_E4M3, first_scale + k / 16), 0};
    return (Terms){code, ldexp(1, ((const uint8_t *)args->scales.data)[first_scale + k / 32] - 127), 0};
}

static Terms of_q4_k(const uint8_t *block, int i) {
    const uint8_t *s = block + 4;
    int j = i / 32, code = block[16 + j / 2 * 32 + i % 32] >> j % 2 * 4 & 15;
    int a = j < 4 ? s[j] & 63 : (s[j + 4] & 15) | s[j - 4] >> 6 << 4;
    int b = j < 4 ? s[j + 4] & 63 : s[j + 4] >> 4 | s[j] >> 6 << 4;
    double scale = number_at(block, DIRK_F16, 0) * a;
    return (Terms){code - 8, scale, (float)(8 * scale - number_at(block, DIRK_F16, 1) * b)};
}

static Terms of_gguf(const Quantised *weights, const dirk_pack_args *args, int64_t row, int64_t k) {
    int unit = formats[weights->format].unit, i = (int)(k % unit);
    const uint8_t *block =
        (const uint8_t *)args->data.data + (row * weights->k + k) / unit * formats[weights->format].block_bytes;
    double d = number_at(block + formats[weights->format].scale_at, DIRK_F16, 0);
    if (weights->format == QUANTISED_Q4_0)
        return (Terms){(block[2 + i % 16] >> i / 16 * 4 & 15) - 8, d, 0};
    if (weights->format == QUANTISED_Q8_0)
        return (Terms){(int8_t)block[2 + i], d, 0};
    int half = i / 128, e = i % 128;
    Terms terms = weights->format == QUANTISED_Q4_K ? of_q4_k(block, i) : (Terms){0};
    if (weights->format == QUANTISED_Q6_K) {
        int low = block[64 * half + e % 64] >> e / 64 * 4 & 15,
            high = block[128 + 32 * half + e % 32] >> e / 32 * 2 & 3;
        terms = (Terms){low + 16 * high - 32, d * (int8_t)block[192 + i / 16], 0};
    }
    const ElementType *f16 = element_type_of(DIRK_F16);
    return (Terms){terms.code, rounded_to(f16, terms.scale), rounded_to(f16, terms.offset)};
}

double quantised_at(const Quantised *weights, const dirk_pack_args *args, const ElementType *type, int64_t row,
                    int64_t k) {
    const Terms terms = weights->format <= QUANTISED_AWQ   ? of_integers(weights, args, row, k)
                        : weights->format <= QUANTISED_FP8 ? of_floats(weights, args, row, k)
                                                           : of_gguf(weights, args, row, k);
    return rounded_to(type, terms.code * rounded_to(type, terms.scale) + rounded_to(type, terms.offset));
}
