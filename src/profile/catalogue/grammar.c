/* grammar.c: the words of a kernel's name. */
#include "profile/catalogue/grammar.h"

const char *const verbs[] = {"gemm",
                             "gemm_planar_complex",
                             "gemm_planar_complex_array",
                             "gemm_grouped",
                             "spgemm",
                             "fprop",
                             "dgrad",
                             "wgrad",
                             "syrk",
                             "herk",
                             "syr2k",
                             "her2k",
                             "symm",
                             "hemm",
                             "trmm",
                             NULL};
const VerbMeaning verb_meanings[] = {
    {OPERATION_GEMM, {0}},
    {OPERATION_GEMM, {.gemm_kind = GEMM_PLANAR}},
    {OPERATION_GEMM, {.gemm_kind = GEMM_PLANAR_ARRAY}},
    {OPERATION_GEMM, {.gemm_kind = GEMM_GROUPED}},
    {OPERATION_SPGEMM, {.gemm_kind = GEMM_SPARSE}},
    {OPERATION_CONV2D, {.conv_kind = DIRK_CONV_FORWARD}},
    {OPERATION_CONV2D, {.conv_kind = DIRK_CONV_DATA_GRADIENT}},
    {OPERATION_CONV2D, {.conv_kind = DIRK_CONV_WEIGHT_GRADIENT}},
    {OPERATION_RANK_K, {0}},
    {OPERATION_RANK_K, {.is_hermitian = true}},
    {OPERATION_RANK_2K, {0}},
    {OPERATION_RANK_2K, {.is_hermitian = true}},
    {OPERATION_SYMM, {0}},
    {OPERATION_SYMM, {.is_hermitian = true}},
    {OPERATION_TRMM, {0}},
};

const char *const accumulator_letters[] = {"_h", "_s", "_d", "_i", "_c", "_z", "_gz", NULL};
const dirk_type accumulator_of_letter[] = {DIRK_F16, DIRK_F32, DIRK_F64, DIRK_S32, DIRK_CF32, DIRK_CF64, DIRK_CF64};
_Static_assert(GAUSSIAN_LETTER == COUNT_OF(accumulator_of_letter) - 1, "gz is the last letter");

const char *const math_words[] = {"xor", "and", "fastaccum", "tf32", "f16", "bf16", NULL};
const dirk_math math_of_word[] = {DIRK_MATH_XOR_POPC, DIRK_MATH_DEFAULT, DIRK_MATH_FAST_ACCUM,
                                  DIRK_MATH_TF32,     DIRK_MATH_F16,     DIRK_MATH_BF16};

const char *const scales_words[] = {"", [SCALES_MX] = "ue8m0x", [SCALES_NVFP4] = "ue4m3x", NULL};

const char *const tensor_layouts[] = {"nhwc", "ndhwc", "nchw", "ncdhw", "nc32hw32", "nc64hw64", NULL};
const dirk_layout layout_of_pair[] = {DIRK_ROW_MAJOR, DIRK_COLUMN_MAJOR, DIRK_COLUMN_INTERLEAVED};
