/* fuzz_mlir.c: any text becomes PTX and bytecode, or gets a diagnostic that is not about Dirk itself. */
#include "base/diagnostic.h"
#include "mlir/mlir.h"
#include "runtime/program.h"
#include <stdlib.h>

typedef struct {
    Unit unit;
    const char *text;
    size_t length;
    Program program;
} MlirTrial;

static void compile_text(void *context) {
    MlirTrial *trial = context;
    Unit *unit = &trial->unit;
    const Source *source = source_add(unit, "-", trial->text, trial->length);
    MlirOptions options = {{90, true}, .entry_is_optional = mlir_recognizes(source), .instruction_limit = 20000};
    const MlirTranslation *translation = mlir_translate(unit, mlir_parse(unit, source), &options);
    if (unit->status == DIRK_OK)
        program_build(unit, &translation->module, &trial->program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    MlirTrial trial = {.text = (const char *)data, .length = size};
    unit_init(&trial.unit);
    trial.unit.memory_limit = 128 << 20;
    dirk_status status = unit_protect(&trial.unit, compile_text, &trial);
    if (status == DIRK_INTERNAL_ERROR || (status != DIRK_OK && !trial.unit.diagnostics))
        abort();
    free(diagnostics_render(&trial.unit));
    program_free(&trial.program);
    unit_free(&trial.unit);
    return 0;
}
