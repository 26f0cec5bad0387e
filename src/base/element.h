/* element.h: the types of a tensor's elements, and the ways to multiply them. */
#ifndef BASE_ELEMENT_H
#define BASE_ELEMENT_H
#include "base/error.h"

/* The types of dirk.h have the numbers under ELEMENT_END. Those from there on are only the language's. */
enum { ELEMENT_END = DIRK_UE8M0 + 1, ELEMENT_COUNT = ELEMENT_END + 9 };

/* DLPack's codes that jit.h lacks. */
enum { DL_COMPLEX = 5, DL_E8M0 = 14, DL_E2M3 = 15, DL_E3M2 = 16, DL_E2M1 = 17, NO_DLPACK = 255 };

/* clang-format off */
/* The types that a register can hold, which are also the IR's. The integers go by sign and then by width.
 *    name  number           spelling class     bits DLPack                 NumPy  a float's format */
#define SCALAR_ELEMENTS(X) \
    X(S8,   DIRK_S8,         "s8",    SIGNED,   8,   DIRK_DL_INT,           'i',   ) \
    X(S16,  ELEMENT_END,     "s16",   SIGNED,   16,  DIRK_DL_INT,           'i',   ) \
    X(S32,  DIRK_S32,        "s32",   SIGNED,   32,  DIRK_DL_INT,           'i',   ) \
    X(S64,  ELEMENT_END + 1, "s64",   SIGNED,   64,  DIRK_DL_INT,           'i',   ) \
    X(U8,   DIRK_U8,         "u8",    UNSIGNED, 8,   DIRK_DL_UINT,          'u',   ) \
    X(U16,  ELEMENT_END + 2, "u16",   UNSIGNED, 16,  DIRK_DL_UINT,          'u',   ) \
    X(U32,  ELEMENT_END + 3, "u32",   UNSIGNED, 32,  DIRK_DL_UINT,          'u',   ) \
    X(U64,  ELEMENT_END + 4, "u64",   UNSIGNED, 64,  DIRK_DL_UINT,          'u',   ) \
    X(F16,  DIRK_F16,        "f16",   FLOAT,    16,  DIRK_DL_FLOAT,         'f',   COMPUTED(5, 10)) \
    X(BF16, DIRK_BF16,       "bf16",  FLOAT,    16,  DIRK_DL_BFLOAT,        0,     COMPUTED(8, 7)) \
    X(F32,  DIRK_F32,        "f32",   FLOAT,    32,  DIRK_DL_FLOAT,         'f',   COMPUTED(8, 23)) \
    X(F64,  DIRK_F64,        "f64",   FLOAT,    64,  DIRK_DL_FLOAT,         'f',   COMPUTED(11, 52)) \
    X(E4M3, DIRK_E4M3,       "e4m3",  FLOAT,    8,   DIRK_DL_FLOAT8_E4M3FN, 0,     NARROW(4, 3, SPECIALS_NAN)) \
    X(E5M2, DIRK_E5M2,       "e5m2",  FLOAT,    8,   DIRK_DL_FLOAT8_E5M2,   0,     NARROW(5, 2, SPECIALS_IEEE)) \
    X(TF32, DIRK_TF32,       "tf32",  FLOAT,    32,  NO_DLPACK,             0,     PADDED(8, 10, 13))

/* The types that only memory holds. Those under a byte fill each byte from its lowest bit, and may span two. */
#define MEMORY_ELEMENTS(X) \
    X(BOOL, ELEMENT_END + 5, "pred",  UNSIGNED, 8,   DIRK_DL_BOOL,          'b',   ) \
    X(B1,   DIRK_B1,         "b1",    UNSIGNED, 1,   NO_DLPACK,             0,     ) \
    X(S4,   DIRK_S4,         "s4",    SIGNED,   4,   NO_DLPACK,             0,     ) \
    X(U4,   DIRK_U4,         "u4",    UNSIGNED, 4,   NO_DLPACK,             0,     ) \
    X(E2M1, DIRK_E2M1,       "e2m1",  FLOAT,    4,   DL_E2M1,               0,     NARROW(2, 1, SPECIALS_NONE)) \
    X(E2M3, ELEMENT_END + 6, "e2m3",  FLOAT,    6,   DL_E2M3,               0,     NARROW(2, 3, SPECIALS_NONE)) \
    X(E3M2, ELEMENT_END + 7, "e3m2",  FLOAT,    6,   DL_E3M2,               0,     NARROW(3, 2, SPECIALS_NONE)) \
    X(UE8M0, DIRK_UE8M0,     "ue8m0", FLOAT,    8,   DL_E8M0,               0,     SCALE(8, 0)) \
    X(UE4M3, ELEMENT_END + 8, "ue4m3", FLOAT,   8,   NO_DLPACK,             0,     SCALE(4, 3)) \
    X(CF32, DIRK_CF32,       "cf32",  COMPLEX,  64,  DL_COMPLEX,            'c',   PAIR_OF(F32)) \
    X(CF64, DIRK_CF64,       "cf64",  COMPLEX,  128, DL_COMPLEX,            'c',   PAIR_OF(F64))

#define AS_ELEMENT_NUMBER(name, number, ...) ELEMENT_##name = (number),
enum { SCALAR_ELEMENTS(AS_ELEMENT_NUMBER) MEMORY_ELEMENTS(AS_ELEMENT_NUMBER) };
/* clang-format on */

typedef enum { ELEMENT_FLOAT, ELEMENT_INTEGER, ELEMENT_COMPLEX } ElementKind;

/* What the highest codes of a float stand for. */
typedef enum {
    SPECIALS_IEEE, /* the highest exponent has the infinities and the NaNs */
    SPECIALS_NAN,  /* only the highest magnitude is a NaN, as in e4m3 and e8m0 */
    SPECIALS_NONE  /* every code is a number, as in e2m1 */
} Specials;

/* From the highest bit: the sign if it has one, the exponent, the fraction, and bits that are ignored. A
 * format with no fraction has only powers of two, and so no zero. */
typedef struct {
    int exponent_bits, fraction_bits, padding_bits;
    Specials specials;
    bool saturates;   /* a value that is too large becomes the largest finite one, as in the GPU's conversions */
    bool is_unsigned; /* a block's scale has no sign, even where there is room for one */
} FloatFormat;

typedef struct Element {
    const char *name; /* PTX's, where it has one */
    int bits;
    ElementKind kind;
    bool is_signed;       /* of an integer */
    bool is_storage_only; /* of a float: PTX converts it, and has no arithmetic for it */
    FloatFormat format;
    const struct Element *part; /* of a complex type: its real part, which the imaginary one follows */
    uint8_t dlpack_code;        /* or NO_DLPACK */
    char numpy_kind;            /* the letter in a .npy file, or 0 */
} Element;

extern const Element elements[ELEMENT_COUNT]; /* by number, and so by dirk_type; 0 is "void" */
extern const char *const math_names[];        /* by dirk_math, and then NULL */
extern const char *const layout_names[];      /* by dirk_layout, likewise */
extern const char *const activation_names[];  /* by dirk_activation, likewise */

static inline const char *element_name(dirk_type type) { return elements[type].name; }
static inline int64_t element_bits(dirk_type type) { return elements[type].bits; }
static inline int64_t element_bytes(dirk_type type) { return (elements[type].bits + 7) / 8; }
static inline bool element_is_fp8(const Element *element) {
    return element->kind == ELEMENT_FLOAT && element->bits == 8 && !element->format.is_unsigned;
}

/* 0 for a type that dirk.h lacks. */
static inline dirk_type element_public_type(const Element *element) {
    return element - elements < ELEMENT_END ? (dirk_type)(element - elements) : (dirk_type)0;
}

/* Each gives NULL if there is none. */
const Element *element_named(const char *name);
const Element *element_of_dlpack(uint8_t code, uint8_t bits);
const Element *element_of_numpy(char kind, uint32_t bytes);

static inline int format_bias(const FloatFormat *format) { return (1 << (format->exponent_bits - 1)) - 1; }

/* The exponent and fraction of the largest finite value. */
static inline uint64_t format_largest(const FloatFormat *format) {
    uint64_t all_ones = (1ull << (format->exponent_bits + format->fraction_bits)) - 1;
    if (format->specials == SPECIALS_IEEE)
        return all_ones - (1ull << format->fraction_bits);
    return format->specials == SPECIALS_NAN ? all_ones - 1 : all_ones;
}

/* The rest take a complex type as one of its parts. */

/* The least and the greatest finite value. */
double element_lowest(const Element *element);
double element_highest(const Element *element);

/* Encoding rounds once, to nearest even. An integer saturates. A NaN becomes 0 in an integer, and the largest value in
 * a float that has none. */
uint64_t element_encode(const Element *element, double value);
double element_decode(const Element *element, uint64_t bits);

/* An item of a packed array, which need not be aligned. A store leaves the other bits of its bytes as they were. */
double element_load(const Element *element, const void *array, size_t index);
void element_store(const Element *element, void *array, size_t index, double value);
#endif
