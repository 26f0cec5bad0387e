/* rules.c: the catalogue's names, as rules that expand as a shell's braces do. */
#include "profile/catalogue/catalogue.h"
#include <string.h>

#define REAL "{n,t}{n,t}"
#define COMPLEX "{n,t,c,h}{n,t,c,h}"
#define SIDES "_{ls,rs}_{l,u}"

/* The families of an instruction on f16, bf16 or tf32: its accumulators, and the types of C. */
#define F16(core) "{h" core ",{,f16_}s" core "_f16}"
#define HALVES(core) "{" F16(core) ",{,bf16_}s" core "_bf16}"
#define TF32(verb) "{{,tf32_}s1688" verb "_tf32,s1688{tf32,f16,bf16}" verb "}"

/* The families of an instruction on integers: with C in s32, and with C in the operands' type. */
#define WIDE(core, bits) "i" core "_{s,u}" bits
#define NARROW(core, bits) "{s" bits "_i" core "_s" bits ",u" bits "_i" core "_u" bits "}"

#define CONV2D(FAMILY, core, tile, grouping, alignment)                                                             \
    "{" FAMILY(core "fprop_optimized") "_" tile "_nhwc" grouping                                                    \
                                       "," FAMILY(core "dgrad_optimized") "_" tile "_nhwc{,_unity_stride}," FAMILY( \
                                           core "wgrad_optimized") "_" tile "_nhwc}_align" alignment
#define AS_IS(core) core
#define CF32(core) "cf32_c" core "_cf32"
#define GROUPED "{,_single_group}"

#define REAL_LEVEL3(core, tile)                                                                               \
    "tensorop_" core "{{syrk,syr2k}_" tile "_{n,t}_{l,u},symm_" tile "_n" SIDES ",trmm_" tile "_{n,t}n" SIDES \
    "_{nu,un}}_align1"
#define COMPLEX_LEVEL3(core, tile)                                                                            \
    "tensorop_" core "{{syrk,syr2k}_" tile "_{n,t}_{l,u},{herk,her2k}_" tile "_{n,h}_{l,u},{symm,hemm}_" tile \
    "_n" SIDES ",trmm_" tile "_{n,t,c,h}n" SIDES "_{nu,un}}_align1"

/* Hopper's schedules. */
#define EPILOGUES "_epi_{nosmem,tma}"
#define COOPERATIVE "{,_stream_k}_warpspecialized_cooperative"
#define PERSISTENT "{" COOPERATIVE ",_warpspecialized_pingpong}"
#define BY_THREADS "{_cpasync_warpspecialized,{,_stream_k}_cpasync_warpspecialized_cooperative}_epi_nosmem"
#define HALF_CORES(f16_c, bf16_c, f32_c)                                                                        \
    "sm90_tensorop_{h64x128x16gemm_f16_f16_f16_" f16_c "_f16,s64x128x16gemm_{f16_f16_f32_{" f16_c "_f16," f32_c \
    "_f32},bf16_bf16_f32_{" bf16_c "_bf16," f32_c "_f32}}}"
#define BYTE_CORES "sm90_tensorop_i64x128x32gemm_{s8_s8_s32_{s32_s32,s8_s8},u8_u8_s32_{s32_s32,s8_u8}}"
#define FP8_OPERANDS "sm90_tensorop_s64x128x32gemm_{e4m3,e5m2}_{e4m3,e5m2}_f32"
#define FP8_CORES FP8_OPERANDS "_{f16_f16,bf16_bf16,f32_f32,{f16,bf16,f32}_{e4m3,e5m2}}"
#define TF32_CORES "sm90_tensorop_s64x128x8{gemm_tf32_tf32,tf32gemm_f32_f32}_f32_f32_f32"
#define TF32_KERNELS(tile, schedule, epilogues) \
    TF32_CORES "_" tile "_0_{{nn,nt,tn}n" schedule epilogues ",ttn" schedule "}"

/* clang-format off */
static const char *const rules[] = {
    "simt_{sgemm_{128x128_8x2,256x128_8x5},dgemm_128x128_8x{2,3},cgemm_128x64_8x2}_" REAL "_align1",
    "simt_{hgemm_256x128_8x2,{,s8_}igemm_s8_128x128_32x2}_" REAL "_align1",
    "simt_cgemm_128x128_8x5_" COMPLEX "_align1",
    "tensorop_{" F16("{884,1688}gemm") "_256x128_32x2," HALVES("16816gemm") "_256x128_32x3}_" REAL "_align8",
    "tensorop_{" F16("884gemm_planar_complex{,_array}") "_64x64_32x2,"
                 F16("1688gemm_planar_complex{,_array}") "_64x128_32x2,"
                 HALVES("16816gemm_planar_complex{,_array}") "_64x128_32x3}_" COMPLEX "_align8",
    "tensorop_{h16816gemm_grouped,s16816gemm_grouped_{f16,bf16}}_256x128_32x3_" REAL "_align8_scheduleDevice",
    "tensorop_{{,f16_}s16816gemm_{f16_{s8,u8},{s8,u8}_f16},{,bf16_}s16816gemm_{bf16_{s8,u8},{s8,u8}_bf16},"
              "h16816gemm_s8_f16}_128x128_64x4_tn_align16",
    "tensorop_{" TF32("gemm") "_256x128_16x3,s1688gemm_128x128_16x4}_" REAL "_align4",
    "tensorop_d884gemm_128x128_16x3_" REAL "_align1",
    "tensorop_{c1688gemm_128x64_16x3,c1688tf32gemm_128x128_16x4,z884gemm_128x64_8x3,gz884gemm_64x64_8x3}_" COMPLEX
        "_align1",
    "tensorop_{" WIDE("8816gemm", "8") "_256x128_64x2," WIDE("16832gemm", "8") "_256x128_64x3}_tn_align16",
    "tensorop_{" NARROW("8816gemm", "8") "_256x128_64x2," NARROW("16832gemm", "8") "_256x128_64x3}_{tn,n32t32}_align16",
    "tensorop_{" WIDE("8832gemm", "4") "_256x128_128x2," WIDE("16864gemm", "4") "_256x128_128x3}_tn_align32",
    "tensorop_{" NARROW("8832gemm", "4") "_256x128_128x2," NARROW("16864gemm", "4") "_256x128_128x3}_{tn,n64t64}_align32",
    "tensorop_{i88128xorgemm_b1_256x128_512x2,i168256{and,xor}gemm_b1_256x128_512x3}_tn_align128",
    "tensorop_s16832{,fastaccum}gemm_{e4m3{,_e5m2},e5m2{,_e4m3}}_256x128_64x3_tn_align16",

    "sm90_tensorop_d1684gemm_f64_f64_f64_f64_f64_128x128x16_1x1x1_3_" REAL "n_align1",
    "sm90_tensorop_{z1684gemm_cf64_cf64_cf64_cf64_cf64_128x64x8,gz1684gemm_cf64_cf64_cf64_cf64_cf64_64x64x8}_1x1x1_3_"
        COMPLEX "n_align1",
    HALF_CORES("f16", "bf16", "f32") "_128x128x64_2x1x1_0_" REAL "n_align8{,_warpspecialized_epi_nosmem,"
        PERSISTENT EPILOGUES "}",
    HALF_CORES("void", "void", "void") "_128x128x64_2x1x1_0_" REAL "n_align8" PERSISTENT "_epi_tma",
    HALF_CORES("f16", "bf16", "f32") "_128x128x64_1x1x1_0_" REAL "n_align{4,2}" BY_THREADS,
    TF32_KERNELS("128x128x32_2x1x1", "_align4_warpspecialized_{cooperative,pingpong}", EPILOGUES),
    TF32_KERNELS("256x128x32_1x2x1", "_align4_warpspecialized_cooperative", "_epi_nosmem"),
    TF32_KERNELS("64x128x32_2x1x1", "_align4_warpspecialized_pingpong", EPILOGUES),
    TF32_KERNELS("128x128x32_1x1x1", "_align{2,1}_cpasync_warpspecialized", "_epi_nosmem"),
    BYTE_CORES "_128x128x128_2x1x1_0_tnn_align16{," PERSISTENT EPILOGUES "}",
    "sm90_tensorop_i64x128x32gemm_{s8_s8,u8_u8}_s32_void_s32_128x128x128_2x1x1_0_tnn_align16" PERSISTENT EPILOGUES,
    "{" BYTE_CORES "," FP8_CORES "}_128x128x128_1x1x1_0_tnn_align{8,4}" BY_THREADS,
    FP8_CORES "_128x128x128_1x2x1_0_tnn_align16{" COOPERATIVE "{,_fp8_fastaccum}" EPILOGUES
        ",_warpspecialized{,_fp8_fastaccum}_epi_nosmem}",
    FP8_CORES "_{128,64}x128x128_1x2x1_0_tnn_align16_warpspecialized_pingpong_fp8_fastaccum" EPILOGUES,
    FP8_OPERANDS "_void_{e4m3,e5m2}_256x128x128_1x2x1_0_tnn_align16_warpspecialized_cooperative{,_fp8_fastaccum}_epi_tma",

    "tensorop_" HALVES("16832spgemm") "_64x128_64x6_" REAL "_align8",
    "tensorop_s16816tf32spgemm_128x64_32x3_" REAL "_align4",
    "tensorop_{{,s8_}i16864spgemm_s8,s16864{,fastaccum}spgemm_{e4m3{,_e5m2},e5m2{,_e4m3}}}_128x64_128x3_tn_align16",
    "tensorop_{,s4_}i168128spgemm_s4_64x64_256x4_tn_align32",

    "simt_" CONV2D(AS_IS, "s", "{128x128_8x2,256x128_8x5}", "", "1"),
    "simt_" CONV2D(CF32, "", "{128x64_8x2,128x128_8x5}", "", "1"),
    "simt_hfprop_optimized_64x32x9_1x8x8x32_3_filter3x3_nhwc_depthwise_align8",
    "tensorop_" CONV2D(F16, "{884,1688}", "256x128_32x2", "", "8"),
    "tensorop_" CONV2D(HALVES, "16816", "256x128_32x3", GROUPED, "8"),
    "tensorop_" CONV2D(TF32, "", "256x128_16x3", GROUPED, "4"),
    "tensorop_" CONV2D(AS_IS, "s1688", "128x128_16x4", GROUPED, "4"),
    "tensorop_" F16("1688fprop_few_channels") "_128x64_32x2_nhwc_align1",
    "tensorop_{" F16("1688fprop_fixed_channels") "_128x64_32x2," HALVES("16816fprop_fixed_channels")
        "_256x128_32x3}_nhwc_align4",
    "tensorop_{" WIDE("8816fprop_optimized", "8") "_256x128_64x2_nhwc,"
                 WIDE("16832fprop_optimized", "8") "_256x128_64x3_nhwc" GROUPED "}_align16",
    "tensorop_{" NARROW("8816fprop_optimized", "8") "_256x128_64x2_{nhwc,nc32hw32},"
                 NARROW("16832fprop_optimized", "8") "_256x128_64x3_{nhwc" GROUPED ",nc32hw32}}_align16",
    "tensorop_{" NARROW("8816fprop_{few,fixed}_channels", "8") "_256x128_64x2,"
                 NARROW("16832fprop_{few,fixed}_channels", "8") "_256x128_64x3}_nhwc_align16",
    "tensorop_{" WIDE("8832fprop_optimized", "4") "_256x128_128x2_nhwc,"
                 WIDE("16864fprop_optimized", "4") "_256x128_128x3_nhwc" GROUPED "}_align32",
    "tensorop_{" NARROW("8832fprop_optimized", "4") "_256x128_128x2_{nhwc,nc64hw64},"
                 NARROW("16864fprop_optimized", "4") "_256x128_128x3_{nhwc" GROUPED ",nc64hw64}}_align32",
    "tensorop_s16832fprop_{optimized_{e4m3,e5m2}_256x128_64x3_nhwc" GROUPED
        ",fixed_channels_{e4m3,e5m2}_256x128_64x3_nhwc}_align16",
    "tensorop_{" HALVES("16816{{fprop,wgrad}3d_optimized,dgrad3d_analytic}") "_256x128_32x3,"
                 HALVES("16816dgrad3d_optimized") "_256x128_32x3_unity_stride}",
    "sm90_tensorop_{h64x64x16{fprop,dgrad}_{f16nhwc_f16nhwc,f16ndhwc_f16ndhwc}_f16_f16_f16,"
        "s64x64x16{fprop,dgrad}_{f16nhwc_f16nhwc,f16ndhwc_f16ndhwc,bf16nhwc_bf16nhwc,bf16ndhwc_bf16ndhwc}_f32_f32_f32}"
        "_64x64x64_{1,2}x1x1_0_align16_warpspecialized_epi_tma",

    REAL_LEVEL3("s1688{,tf32}", "256x128_16x3"),
    REAL_LEVEL3("d884", "128x128_16x3"),
    REAL_LEVEL3("d1684", "128x128x16_1x1x1_3"),
    COMPLEX_LEVEL3("c1688{,tf32}", "128x64_16x4"),
    COMPLEX_LEVEL3("z884", "128x64_8x3"),
    COMPLEX_LEVEL3("gz884", "64x64_8x3"),
    COMPLEX_LEVEL3("z1684", "128x64x8_1x1x1_3"),
    COMPLEX_LEVEL3("gz1684", "64x64x8_1x1x1_3"),
};

#define BLACKWELL(arch, instruction, types, tile, layouts, alignment) \
    arch "_tensorop_s" instruction "gemm_" types "_f32_{bf16_bf16,f32_f32}_" tile "_1x1x1_0_" layouts "t_align" \
    alignment "_warpspecialized_cooperative_epi_tma"
#define HALF_TYPES "{f16_f16,bf16_bf16}"
#define FP8_TYPES(scales) scales "{e4m3,e5m2}_" scales "{e4m3,e5m2}"
#define FP4_TYPES "{ue8m0xe2m1_ue8m0xe2m1,ue4m3xe2m1_ue4m3xe2m1}"
#define SM100(n) \
    BLACKWELL("sm100", "128x" n "x16", HALF_TYPES, "128x" n "x64", REAL, "8"), \
    BLACKWELL("sm100", "128x" n "x32", "{" FP8_TYPES("") "," FP8_TYPES("ue8m0x") "}", "128x" n "x128", "tn", "16"), \
    BLACKWELL("sm100", "128x" n "x64", FP4_TYPES, "128x" n "x256", "tn", "32")

static const char *const blackwell_rules[] = {
    SM100("128"),
    SM100("256"),
    BLACKWELL("sm120", "16x8x16", HALF_TYPES, "{64x64x64,128x128x32,256x128x32}", REAL, "8"),
    BLACKWELL("sm120", "16x8x32", FP8_TYPES(""), "{64x64x128,128x128x64}", "tn", "16"),
    BLACKWELL("sm120", "16x8x32", FP8_TYPES("ue8m0x"), "128x128x128", "tn", "16"),
    BLACKWELL("sm120", "16x8x64", FP4_TYPES, "128x128x128", "tn", "32"),
};
/* clang-format on */

typedef struct {
    void (*visit)(void *context, const char *name);
    void *context;
    char name[KERNEL_NAME_BYTES];
} Expansion;

/* The comma or closing brace that ends the alternative at `at`. */
static const char *end_of_alternative(const char *at) {
    for (int depth = 0; depth || (*at != ',' && *at != '}'); at++)
        depth += (*at == '{') - (*at == '}');
    return at;
}

/* Appends the rule from `at` on to the first `length` characters of the name. A comma ends the alternative that was
 * taken, so the others are skipped. An opening brace starts one expansion for each of its alternatives. */
static void expand(Expansion *expansion, const char *at, size_t length) {
    for (; *at && *at != '{'; at++) {
        while (*at == ',')
            at = end_of_alternative(at + 1);
        if (*at != '}')
            expansion->name[length++] = *at;
    }
    expansion->name[length] = 0;
    if (!*at)
        expansion->visit(expansion->context, expansion->name);
    for (; *at && *at != '}'; at = end_of_alternative(at + 1))
        expand(expansion, at + 1, length);
}

static void expand_all(const char *const *list, size_t count, Expansion expansion) {
    for (size_t i = 0; i < count; i++)
        expand(&expansion, list[i], strlen("dirk_"));
}

void each_catalogue_name(void (*visit)(void *context, const char *name), void *context) {
    expand_all(rules, COUNT_OF(rules), (Expansion){visit, context, "dirk_"});
}

void each_blackwell_name(void (*visit)(void *context, const char *name), void *context) {
    expand_all(blackwell_rules, COUNT_OF(blackwell_rules), (Expansion){visit, context, "dirk_"});
}
