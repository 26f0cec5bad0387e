/* emitter.h: the state that the files of src/ptx share. */
#ifndef PTX_EMITTER_H
#define PTX_EMITTER_H
#include "ptx/ptx.h"

typedef enum { REG_PREDICATE, REG_16, REG_32, REG_64, REG_CLASS_COUNT } RegisterClass;

typedef struct {
    Unit *unit;
    Arch arch;
    int version;

    /* Of the module. */
    Text globals;
    uint32_t string_count;
    bool prints;
    VECTOR(const char *) inlined_names;

    /* Of the kernel. */
    const IrFunction *kernel;
    uint32_t kernel_number;
    Text declarations, body;
    uint32_t register_counts[REG_CLASS_COUNT];
    const char **registers;   /* by id */
    const char ***results;    /* of a load or asm, by id */
    const char *shared_start; /* a register, where try_indexed_address applies */
    Site site;                /* of the latest .loc */
    Site latest[256];         /* of the latest .loc with each position, by its hash */
} Emitter;

/* Writes one line of the body. In the format, @ takes a string. */
void emit(Emitter *emitter, const char *format, ...);
void emit_location(Emitter *emitter, const Site *site);
void emit_debug_sections(Emitter *emitter, Text *out);

int register_bits(Type type); /* 8-bit values are held extended to 16 */
const char *new_register(Emitter *emitter, Type type);
const char *register_of(Emitter *emitter, const Instr *value); /* a constant is moved into a new one */
const char *operand_of(Emitter *emitter, const Instr *value);  /* a constant is an immediate where PTX allows */
const char *bits_suffix(Type type);                            /* "pred", "b16", "b32" or "b64" */
const char *memory_suffix(Type type);

void emit_arithmetic(Emitter *emitter, const Instr *instr);
void emit_access(Emitter *emitter, const Instr *instr);
void emit_asm(Emitter *emitter, const Instr *instr);
void emit_print(Emitter *emitter, const Instr *instr);
#endif
