/* bytecode.h: a host function as a flat list of steps over numbered slots. */
#ifndef RUNTIME_BYTECODE_H
#define RUNTIME_BYTECODE_H
#include "device/device.h"
#include "ir/ir.h"

typedef struct {
    IrOp op; /* IF jumps when false, and EXIT always; GET copies */
    Type type, operand_type;
    uint32_t result; /* a slot, the first of several for a load or tensor map; or the step to jump to */
    uint32_t count;
    const uint32_t *operands;
    Loc loc;
    union {
        const TensorMapSpec *map;
        const char *message;
        struct {
            const PrintPiece *pieces;
            const Type *types;
        } print;
        struct {
            uint32_t kernel;
            bool dependent;
        } launch;
        struct {
            Space space;
            uint32_t count;
        } access; /* of elements of `type` */
    };
} Step;

typedef struct {
    VECTOR(Step) steps;
    VECTOR(Bits) slots; /* as a run starts. The parameters come first. */
    VECTOR(Type) parameters;
} Bytecode;

/* Translates the module's host function into memory of `keeper`, which may outlive the module. */
Bytecode bytecode_translate(Unit *scratch, Unit *keeper, const IrModule *module);

typedef struct {
    Device *device;
    DeviceKernel *const *kernels; /* NULL skips the launches, and stops at the first load after one */
    void (*print)(void *context, const char *text, size_t length); /* NULL drops the text */
    void *context;
    uint64_t step_limit; /* on jumps; 0 for none */
    dirk_stream stream;  /* for launches that name none */
    bool skipped_launch, needs_result;
    Loc failed_at;
    const char *failure_kind; /* of a fault in the program; NULL for one that the device reported */
} Run;

dirk_status bytecode_run(const Bytecode *code, const Bits *arguments, Run *run);
#endif
