/* mlir.h: turns an MLIR program into IR. Both steps report every fault that they find, and go on; make them under
 * unit_protect, and use the module only if the unit has no error. */
#ifndef MLIR_MLIR_H
#define MLIR_MLIR_H
#include "base/source.h"
#include "ir/ir.h"

typedef struct MlirProgram MlirProgram;

/* By the file's name, or else by how its text begins. */
bool mlir_recognizes(const Source *source);

/* Parses and verifies. */
MlirProgram *mlir_parse(Unit *unit, const Source *source);

typedef struct {
    Arch arch;
    const char *entry;          /* NULL for main */
    const char *entry_result;   /* "void", "f32", "i32" or "i64"; NULL takes what the function returns */
    bool entry_is_optional;     /* without one, the module holds every function and kernel, and is not for running */
    uint64_t instruction_limit; /* 0 for the default */
} MlirOptions;

typedef struct {
    IrModule module; /* finished; its host function uses the services of ir/services.h */
    bool can_run;
} MlirTranslation;

MlirTranslation *mlir_translate(Unit *unit, const MlirProgram *program, const MlirOptions *options);
#endif
