/* opcode.h: the table of instructions. Each file of instructions/ holds the rows and the handlers of one family. */
#ifndef SIM_PARSE_OPCODE_H
#define SIM_PARSE_OPCODE_H
#include "sim/parse/program.h"

/* The values of an instruction that works on each lane alone. */
typedef struct {
    uint64_t *d;
    const uint64_t *sources[4];
} Values;

/* How garbage in the sources of such an instruction spreads to its result. */
typedef enum {
    SPREAD_ALL,
    SPREAD_MOVE_ONE, /* bits of the first source move, and the others say where */
    SPREAD_MOVE_TWO, /* likewise of the first two */
    SPREAD_AND,
    SPREAD_OR,
    SPREAD_XOR,
    SPREAD_MULTIPLY_ADD,
    SPREAD_CONVERT
} Spread;

enum {
    OP_ALIGNED = 1,          /* every live thread of the warp runs it together */
    OP_FULL_WARP = 2,        /* and there must be 32 */
    OP_MEMBERS = 4,          /* its last operand names the threads that run it together */
    OP_ANY_SITE = 8,         /* they may meet at different instructions of this kind, unless it says .aligned */
    OP_ENDS_PATH = 16,       /* control does not reach the next instruction */
    OP_HOLDS_REGISTERS = 32, /* its engine checks its registers, and may keep them in use after it */
    OP_POLLS = 64,           /* a test of an mbarrier */
    OP_TWO_TYPES = 128,      /* the signature's sources have the second type */
    OP_CALLS = 256,
    OP_MOVES = 512,
    OP_COMPARES = 1024, /* its third and fourth operands */
    OP_SELECTS = 32768, /* its operands may have a Selector */
    OP_LOADS = 2048     /* from its second */
};

typedef void Handler(Warp *warp, const Instruction *in, Lanes lanes);
typedef void Compute(const Instruction *in, Lanes lanes, const Values *values);

typedef struct Opcode {
    const char *name;
    /* A letter for each operand; a capital allows a {list}, and those after ? may be left out.
     *   d destination    | a second one, after a bar   b a list that is read and written
     *   s source         v one that may hold garbage   a [address]   t [map, {coordinates}]   l label
     *   e either an [address] or a source            g an [address] that may hold garbage */
    const char *signature;
    const char *allowed; /* its types and modifiers, between spaces; a final * matches anything */
    Handler *run;
    Compute *compute;                               /* in place of run: a destination, and up to four sources */
    double (*real)(double, double, double);         /* for the computes of floating-point arithmetic */
    const char *(*validate)(const Instruction *in); /* NULL, or what is wrong */
    uint16_t flags;
    uint8_t spread, variant;
    uint8_t sm;    /* the first architecture that has it, by the PTX ISA */
    uint8_t needs; /* in place of that, the Feature of an instruction that only some "a" targets have */
} Opcode;

/* Each ends with a row that has no name. The engines bring their own. */
extern const Opcode integer_opcodes[], float_opcodes[], convert_opcodes[], memory_opcodes[], warp_opcodes[],
    control_opcodes[], barrier_opcodes[], mbarrier_opcodes[], mma_opcodes[], quad_mma_opcodes[], sparse_mma_opcodes[],
    wmma_opcodes[], map_opcodes[], video_opcodes[], scaled_mma_opcodes[], byte_matrix_opcodes[],
    blackwell_convert_opcodes[], blackwell_opcodes[];

#define SIGNED_TYPES " s16 s32 s64 "
#define INTEGER_TYPES " u16 u32 u64 s16 s32 s64 "
#define BIT_TYPES " b16 b32 b64 "
#define HALF_TYPES " f16 f16x2 bf16 bf16x2 "
#define ROUNDINGS " rn rz rm rp "
#define SCOPES " cta cluster gpu sys "
#define SHARED_SPACES " shared shared::cta shared::cluster "
#define CACHE_HINTS " L1::* L2::* "

/* The outcomes that make a comparison true. */
enum { COMPARE_LESS = 1, COMPARE_EQUAL = 2, COMPARE_GREATER = 4, COMPARE_UNORDERED = 8, COMPARE_UNSIGNED = 16 };

/* Sets the opcode, types and modifiers that in->spelling names, or fails the unit. */
void opcode_decode(Unit *unit, Instruction *in);

/* Whether the spelling has this word. It is for those that few instructions have, which get no Modifier. */
bool says(const Instruction *in, const char *word);

int special_register_named(const char *name); /* its row, or -1 */
int system_function_named(const char *name);  /* 1 + its row, or 0 */

static inline uint32_t operand_count(const Operand *operand) {
    return operand->kind == OPERAND_LIST ? operand->count : 1;
}
static inline const Operand *operand_item(const Operand *operand, uint32_t i) {
    return operand->kind == OPERAND_LIST ? &operand->items[i] : operand;
}

static inline uint64_t low_bits(uint64_t value, unsigned bits) { return value << (64 - bits) >> (64 - bits); }
static inline int64_t sign_extend(uint64_t value, unsigned bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}
static inline uint64_t extend(uint64_t value, unsigned bits, bool is_signed) {
    uint64_t sign = (uint64_t)is_signed << (bits - 1); /* with no branch or signed shift, so that it can be a vector */
    return (low_bits(value, bits) ^ sign) - sign;
}
static inline uint64_t extend_as(uint64_t value, Type type) {
    return extend(value, sim_types[type].bits, sim_types[type].class == CLASS_SIGNED);
}

/* Defines a compute from an expression over the raw bits a, b, c and e. */
#define LANEWISE(name, expression)                                                                       \
    static void name(const Instruction *in, Lanes lanes, const Values *values) {                         \
        const Values v = *values;                                                                        \
        const unsigned bits = in->bits;                                                                  \
        const bool is_signed = in->is_signed;                                                            \
        FOR_LANES (i, lanes) {                                                                           \
            uint64_t a = v.sources[0][i], b = v.sources[1][i], c = v.sources[2][i], e = v.sources[3][i]; \
            (void)a, (void)b, (void)c, (void)e, (void)bits, (void)is_signed;                             \
            v.d[i] = (uint64_t)(expression);                                                             \
        }                                                                                                \
    }
#endif
