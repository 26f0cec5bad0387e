/* write_name.c: writes the name of a kernel that the library chose, in the form that lists all the types. */
#include "profile/catalogue/grammar.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Appends to the name. */
static PRINTF_LIKE(2, 3) void put(NamedKernel *kernel, const char *format, ...) {
    size_t used = strlen(kernel->name);
    va_list args;
    va_start(args, format);
    vsnprintf(kernel->name + used, sizeof kernel->name - used, format, args);
    va_end(args);
}

static const char *letter_of(const NamedKernel *kernel) {
    if (kernel->math == DIRK_MATH_GAUSSIAN && kernel->uses_tensor_cores)
        return accumulator_letters[GAUSSIAN_LETTER];
    int letter = 0;
    while (letter < GAUSSIAN_LETTER && accumulator_of_letter[letter] != accumulator_element(kernel))
        letter++;
    return accumulator_letters[letter];
}

/* The default math has a word only for b1, and with wgmma fast accumulation is named in the schedule instead. */
static const char *math_word_of(const NamedKernel *kernel) {
    bool is_unsaid = kernel->math == DIRK_MATH_DEFAULT && kernel->types[0] != DIRK_B1;
    bool is_in_schedule = kernel->is_specialised && kernel->math == DIRK_MATH_FAST_ACCUM;
    if (is_unsaid || is_in_schedule)
        return "";
    for (int i = 0; math_words[i]; i++)
        if (math_of_word[i] == kernel->math)
            return math_words[i];
    return "";
}

static bool means_kernel(const VerbMeaning *meaning, const NamedKernel *kernel) {
    OperationKind operation = kernel->operation == OPERATION_BLOCKWISE_GEMM ? OPERATION_GEMM : kernel->operation;
    return meaning->operation == (is_conv(kernel) ? OPERATION_CONV2D : operation) &&
           meaning->variant.gemm_kind == kernel->variant.gemm_kind &&
           meaning->variant.conv_kind == kernel->variant.conv_kind &&
           meaning->variant.is_hermitian == kernel->variant.is_hermitian;
}

static void put_core(NamedKernel *kernel) {
    const int *shape = kernel->instruction;
    put(kernel, "%s", letter_of(kernel));
    if (kernel->uses_tensor_cores)
        put(kernel, kernel->is_specialised ? "%dx%dx%d%s" : "%d%d%d%s", shape[0], shape[1], shape[2],
            math_word_of(kernel));
    int verb = 0;
    while (!means_kernel(&verb_meanings[verb], kernel))
        verb++;
    put(kernel, "%s", verbs[verb]);
}

static const char *tensor_layout_of(const NamedKernel *kernel, int side) {
    if (is_interleaved(kernel->layouts[side]))
        return tensor_layouts[2 * INTERLEAVED_PAIR + (element_bits(kernel->types[side]) == 4)];
    return tensor_layouts[2 * (int)kernel->layouts[side] + (kernel->operation == OPERATION_CONV3D)];
}

static void put_types(NamedKernel *kernel) {
    for (int side = 0; side < 2; side++) {
        put(kernel, "_%s", scales_words[kernel->variant.scales]);
        if (kernel->scale_sizes[2])
            put(kernel, "%dx%df32x", kernel->scale_sizes[side], kernel->scale_sizes[2]);
        put(kernel, "%s%s", element_name(kernel->types[side]), is_conv(kernel) ? tensor_layout_of(kernel, side) : "");
    }
    put(kernel, "_%s_%s_%s", element_name(accumulator_element(kernel)), element_name(kernel->types[2]),
        element_name(kernel->types[3]));
}

static void put_matrix_layouts(NamedKernel *kernel) {
    put(kernel, "_");
    for (int i = 0; i < 3; i++) {
        const char *letters = i < 2 && kernel->conjugates[i] ? "hc" : "tn";
        put(kernel, "%c", letters[!ld_separates_rows(kernel->layouts[i])]);
        if (is_interleaved(kernel->layouts[i]))
            put(kernel, "%d", (int)interleaved_elements(kernel->types[i < 2 ? i : 3]));
    }
    if (kernel->operation >= OPERATION_TRMM)
        put(kernel, kernel->variant.is_right ? "_rs" : "_ls");
    if (kernel->operation >= OPERATION_RANK_K)
        put(kernel, kernel->variant.is_upper ? "_u" : "_l");
    if (kernel->operation == OPERATION_TRMM)
        put(kernel, kernel->variant.is_unit ? "_un" : "_nu");
}

static void put_schedule(NamedKernel *kernel) {
    const Tiling *tiling = &kernel->tiling;
    put(kernel, "%s_warpspecialized_%s%s%s", tiling->stream_k ? "_stream_k" : "",
        tiling->ping_pong ? "pingpong" : "cooperative", kernel->math == DIRK_MATH_FAST_ACCUM ? "_fp8_fastaccum" : "",
        kernel->epilogue == EPILOGUE_BY_TMA ? "_epi_tma" : "");
    if (tiling->splits > 1)
        put(kernel, "_splitk%d", tiling->splits);
    if (tiling->transposes)
        put(kernel, "_swapped");
}

void kernel_write_name(NamedKernel *kernel) {
    const Tiling *tiling = &kernel->tiling;
    *kernel->name = 0;
    put(kernel, "dirk_sm%d_%s", kernel->arch.sm, kernel->uses_tensor_cores ? "tensorop" : "simt");
    put_core(kernel);
    put_types(kernel);
    put(kernel, "_%dx%dx%d_%dx%dx%d_%d", tiling->tile_m, tiling->tile_n, tiling->tile_k * elements_per_k(kernel),
        MAX(tiling->cluster_m, 1), MAX(tiling->cluster_n, 1), MAX(tiling->cluster_k, 1),
        kernel->is_specialised ? 0 : tiling->stages);
    if (!is_conv(kernel))
        put_matrix_layouts(kernel);
    put(kernel, "%s_align%d", kernel->groups == GROUPS_DEPTHWISE ? "_depthwise" : "",
        MAX(kernel->alignment * 8 / narrowest_bits(kernel), 1));
    if (kernel->is_specialised)
        put_schedule(kernel);
}
