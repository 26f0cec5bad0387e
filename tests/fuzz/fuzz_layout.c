/* fuzz_layout.c: any text is a value or an error, and a value, read back, is itself. */
#include "base/diagnostic.h"
#include "layout/expression.h"
#include <stdlib.h>
#include <string.h>

typedef struct {
    Unit unit;
    const char *text, *value;
    size_t length;
} Trial;

static void evaluate(void *context) {
    Trial *trial = context;
    trial->value = layout_expression_evaluate(&trial->unit, source_add(&trial->unit, "", trial->text, trial->length));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Trial trial = {.text = (const char *)data, .length = size};
    unit_init(&trial.unit);
    if (unit_protect(&trial.unit, evaluate, &trial) == DIRK_OK) {
        trial.text = trial.value;
        trial.length = strlen(trial.text);
        /* The least integer has no spelling, and a value at the limit of nesting may print one level past it. */
        if (unit_protect(&trial.unit, evaluate, &trial) == DIRK_OK ? strcmp(trial.value, trial.text) != 0
                                                                   : strcmp(trial.unit.diagnostics->kind, "limit") != 0)
            abort();
    } else if (!trial.unit.diagnostics) {
        abort();
    }
    unit_free(&trial.unit);
    return 0;
}
