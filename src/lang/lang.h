/* lang.h: the evaluator, as an embedder sees it. It interprets source: an operation on compile-time values is done at
 * once, and one on a run-time value emits IR. Every call may fail the unit, so make it under unit_protect. */
#ifndef LANG_LANG_H
#define LANG_LANG_H
#include "lang/eval/value.h"

/* All zeros if there is no device to ask. */
typedef struct {
    int number, sm_count;
    uint32_t shared_limit; /* bytes that one block may use, which may be fewer than the target allows */
    uint64_t l2_bytes;
    void *device;
    /* How many clusters of this many blocks can be resident at once, at one block to an SM. */
    dirk_status (*count_clusters)(void *device, uint32_t blocks, int *count);
} Hardware;

typedef struct {
    void *context;
    Arch arch;
    uint64_t step_limit, instruction_limit; /* 0 for the defaults */

    /* The source of a module such as "dirk.cute.arch", or NULL. */
    const Source *(*find_module)(void *context, const char *name, bool *is_package);
    /* Takes a finished module, and returns the value that runs it when called with its parameters. */
    Value (*compiled)(Evaluator *ev, void *context, const IrModule *module);
    void (*print)(void *context, const char *text, size_t length);

    /* Device memory, for a script's own use. These may be NULL. */
    DeviceAddress (*allocate)(void *context, size_t bytes);
    void (*read)(void *context, void *to, DeviceAddress from, size_t bytes);
    void (*write)(void *context, DeviceAddress to, const void *from, size_t bytes);

    /* A script's files: tensors, and modules along sys.path. write_file may be NULL. */
    bool reads_files;
    void (*write_file)(void *context, const char *path, const Text *contents);

    bool could_be_python; /* the script could run under `python -m dirk`, which has every module */

    Hardware hardware;
    char *const *arguments; /* sys.argv */
    int argument_count;
} Embedder;

enum { DEFAULT_STEP_LIMIT = 50 * 1000 * 1000, DEFAULT_INSTRUCTION_LIMIT = 500 * 1000 };

Evaluator *evaluator_new(Unit *unit, const Embedder *embedder);

/* Runs a script from its top, as the module __main__. */
Value evaluator_run(Evaluator *ev, const Source *source);

/* After a failure: whether it was a SystemExit that asks for a status and has no message. This cannot fail. */
bool evaluator_exited(Evaluator *ev, int *status);

Value import_module(Evaluator *ev, const Name *name); /* V_UNBOUND if there is none */
Value get_attribute(Evaluator *ev, Value owner, const Name *name);
void set_attribute(Evaluator *ev, Value owner, const Name *name, Value value);
Value call_value(Evaluator *ev, Value callee, const Args *args);
#define CALL(ev, callee, ...) \
    call_value(ev, callee, &(Args){.items = (Value[]){__VA_ARGS__}, .count = COUNT_OF(((Value[]){__VA_ARGS__}))})

Value string_value(Evaluator *ev, const char *text);
Value tuple_value(Evaluator *ev, const Value *items, uint32_t count);
#endif
