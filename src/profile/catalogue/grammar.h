/* grammar.h: the words of a kernel's name, which reading and writing one share. Each list of words ends with NULL, and
 * is followed by what the words mean. */
#ifndef PROFILE_CATALOGUE_GRAMMAR_H
#define PROFILE_CATALOGUE_GRAMMAR_H
#include "profile/catalogue/catalogue.h"

/* The verb says what the kernel computes. */
extern const char *const verbs[];
typedef struct {
    OperationKind operation;
    Variant variant;
} VerbMeaning;
extern const VerbMeaning verb_meanings[];

/* The letter before the instruction gives the accumulator's type. The last is "gz", for the Gaussian product. */
extern const char *const accumulator_letters[];
extern const dirk_type accumulator_of_letter[];
enum { GAUSSIAN_LETTER = 6 };

/* A word between the instruction and the verb selects the math. The first two are for b1. */
extern const char *const math_words[];
extern const dirk_math math_of_word[];
enum { BIT_MATH_WORDS = 2 };

/* What stands before the types of A and B, as in _ue4m3xe2m1. */
extern const char *const scales_words[];

/* A convolution's layouts are in pairs: for 2 and 3 axes or, in the last pair, for 8 and 4 bits. */
extern const char *const tensor_layouts[];
extern const dirk_layout layout_of_pair[];
enum { INTERLEAVED_PAIR = 2 };

static inline bool is_conv(const NamedKernel *kernel) {
    return kernel->operation == OPERATION_CONV2D || kernel->operation == OPERATION_CONV3D;
}

/* A name's tile counts elements along k. A tiling counts the bytes of a type under a byte, except for wgmma, which
 * takes such types widened. */
static inline int elements_per_k(const NamedKernel *kernel) {
    return kernel->instruction[0] == WGMMA_ROWS ? 1 : elements_per_byte(kernel->types[0]);
}

/* A name's alignment counts elements of this many bits. */
static inline int narrowest_bits(const NamedKernel *kernel) {
    return (int)MIN(element_bits(kernel->types[0]), element_bits(kernel->types[1]));
}
#endif
