/* ir.h: typed instructions with source locations. A function is one list, in which BLOCK, LOOP and IF nest up to
 * their END. Values are assigned once; whatever changes under control flow goes through a VARIABLE. */
#ifndef IR_IR_H
#define IR_IR_H
#include "base/gpu.h"
#include "base/text.h"
#include "ir/scalar.h"

enum { SHARED_ALIGNMENT = 1024 }; /* of the start of a block's dynamic shared memory */

typedef struct Instr Instr;
typedef struct IrFunction IrFunction;

/* X(name, the language's spelling, PTX's) */
#define SPACES(X) \
    X(GENERIC, "generic", "") X(GLOBAL, "gmem", ".global") X(SHARED, "smem", ".shared") X(THREAD, "rmem", ".local")
#define AS_SPACE(name, ...) SPACE_##name,
/* SPACE_HOST, which the language cannot name, holds the buffers of services.h. */
typedef enum { SPACES(AS_SPACE) SPACE_COUNT, SPACE_HOST = SPACE_COUNT } Space;
extern const char *const space_names[SPACE_COUNT + 1];

/* What is known of an integer. */
typedef struct {
    Wide low, high;
    uint64_t multiple;   /* 0 if the value is 0 */
    const Instr *origin; /* the SHARED that this is an address in */
} Facts;

/* The few instructions whose meaning the verifier must know. */
typedef enum { ROLE_NONE, ROLE_THREAD_X, ROLE_FIRST_LANE, ROLE_SET_REGISTERS, ROLE_DIVIDED_BY_ZERO } AsmRole;

typedef struct {
    const char *text; /* $0, $1, ... stand for the results and then the operands; $$ is a dollar sign */
    Effects effects;
    uint32_t result_count;
    const Type *results;
    int ptx_version; /* the first to have it: 78 for 7.8 */
    AsmRole role;
} IrAsm;

/* Only recursion needs a routine: other calls are inlined. */
typedef struct {
    bool is_routine;
    uint32_t callee; /* a Service of services.h, or an index into the module's routines */
    uint32_t result_count;
    const char *data; /* for a service; a NUL follows it */
    size_t data_bytes;
} IrCall;

/* Text, then one operand in a C format such as "%08x", without a length modifier. The last piece has no format. */
typedef struct {
    const char *text, *format;
} PrintPiece;

typedef enum {
    LAUNCH_GRID = 0,
    LAUNCH_BLOCK = 3,
    LAUNCH_CLUSTER = 6,
    LAUNCH_SHARED_BYTES = 9,
    LAUNCH_STREAM,
    LAUNCH_START_EVENT, /* a CUevent, or 0; see Launch */
    LAUNCH_TRIGGER_EVENT,
    LAUNCH_ARGUMENTS
} LaunchOperand;

struct Instr {
    IrOp op;
    Type type;
    uint32_t id, count;
    Instr **operands;
    union {
        Bits bits;                /* CONSTANT; an immediate if its type is VOID */
        uint32_t index;           /* RESULT; the number of a LABEL, and of a GOTO's */
        Instr *captured;          /* PARAMETER of a kernel: the host's value */
        Instr *construct;         /* ELSE, END, EXIT; a VARIABLE's loop, if it is carried by one */
        bool rolled;              /* LOOP: ptxas is not to unroll it */
        const IrCall *call;       /* CALL */
        const IrAsm *code;        /* ASM */
        const PrintPiece *pieces; /* PRINT */
        const char *message;      /* FAIL */
        const TensorMapSpec *map; /* TENSOR_MAP: the constant fields */
        IrFunction *kernel;       /* LAUNCH */
        struct {
            Space space;
            Type element;
            uint32_t count;
        } access; /* LOAD, STORE */
        struct {
            const char *name;
            uint32_t offset, bytes;
            bool in_memory; /* an ARRAY that is not meant for registers */
            bool is_field;  /* a SHARED that is one field of a struct */
        } storage;          /* ARRAY, SHARED */
    };
    Facts facts;
    Site site;
    IrFunction *function; /* NULL for a constant */
    Instr *previous, *next, *next_in_bucket;
};

/* What a host function's caller must know of a parameter. */
typedef struct {
    const char *name;
    const char *points_to; /* describes the memory, if it is an address */
    uint64_t multiple;
    bool is_extent; /* and so not negative */
} IrDeclared;

struct IrFunction {
    const char *name;
    Site site;
    IrFunction *host; /* NULL in a host function */
    Instr head;       /* of a circular list */
    uint32_t id_count, label_count;
    VECTOR(Instr *) parameters;
    VECTOR(IrDeclared) declared; /* one for each parameter of a host function, or none */

    /* Kernels only. */
    uint32_t block[3], cluster[3]; /* zeros when known only at run time */
    uint32_t shared_bytes, min_blocks_per_sm;
    uint32_t most_threads;                          /* bounds a block that is known only at run time, or is 0 */
    bool dependent, cooperative, triggers_at_start; /* see Launch */
    bool overlaps_branches; /* the two arms of a run-time branch allocate the same shared memory */

    /* The pure instructions that dominate the end of the list. */
    VECTOR(Instr *) available;
    Instr **buckets;
    uint32_t bucket_count; /* a power of two */
    Instr **recent_constants;
};

typedef struct {
    Arch arch;
    IrFunction *host;
    VECTOR(IrFunction *) kernels;
    VECTOR(IrFunction *) routines; /* further host functions */
} IrModule;

#define FOR_EACH_INSTR(instr, function) \
    for (Instr *instr = (function)->head.next; instr != &(function)->head; instr = instr->next)

static inline bool ir_is_constant(const Instr *value) { return value->op == IR_CONSTANT; }
static inline Wide ir_integer_of(const Instr *constant) { return bits_to_integer(constant->type, constant->bits); }
static inline Effects ir_effects(const Instr *instr) {
    return instr->op == IR_ASM ? instr->code->effects : ir_op_info[instr->op].effects;
}
static inline bool ir_is_access(const Instr *instr) {
    return instr->op == IR_LOAD || instr->op == IR_STORE || instr->op == IR_PLACE;
}
static inline uint32_t ir_cluster_blocks(const IrFunction *kernel) { /* 0 if known only at run time */
    return kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2];
}
static inline bool ir_same(const Instr *a, const Instr *b) {
    return a == b || (ir_is_constant(a) && ir_is_constant(b) && a->type == b->type && a->bits == b->bits);
}

/* Splits an integer into a constant and the rest, which is NULL if there is none. */
Instr *ir_split_offset(Instr *value, Wide *offset);
/* The ARRAY that the address is a constant offset into, or NULL. */
Instr *ir_array_at(Instr *address, Wide *offset);
bool ir_overruns(const Instr *access, const Instr *array, Wide offset);

/* A PRINT's pieces as one format for C's printf. */
const char *ir_printf_format(Unit *unit, const Instr *print);

/* Its place among the kernels of a finished module. */
uint32_t ir_kernel_number(const IrModule *module, const IrFunction *kernel);

/* Turns arrays into registers, drops dead code and unused kernel parameters, and verifies the result. */
void ir_finish(Unit *unit, IrModule *module);
void ir_print(Text *out, const IrModule *module);

/* For each parameter of a finished module's host function, whether memory may be written at an address made from it. */
const bool *ir_written_parameters(Unit *unit, const IrModule *module);

/* The steps of ir_finish. */
void ir_drop_dead_code(Unit *unit, IrFunction *function);
void ir_check_overruns(Unit *unit, IrFunction *function);
void ir_promote_arrays(Unit *unit, IrFunction *function);
void ir_check_register_budget(Unit *unit, const IrFunction *kernel);
void ir_verify(Unit *unit, const IrFunction *function);
#endif
