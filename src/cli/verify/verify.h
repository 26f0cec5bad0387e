/* verify.h: the parts of dirk doctor --verify. It holds a GPU to two standards: its instructions to the simulator's,
 * bit for bit, and the library's results to the CPU's. */
#ifndef CLI_VERIFY_VERIFY_H
#define CLI_VERIFY_VERIFY_H
#include "base/text.h"
#include "cli/cli.h"
#include "profile/measure/bench.h"
#include "profile/select/values.h"

/* The flags as they were given, or NULL. */
typedef struct {
    dirk_options options; /* which name the device */
    const char *part, *count, *seed, *path;
} VerifyRequest;

/* verify.c. Returns the exit status. */
int verify_device(const VerifyRequest *request);

typedef enum { RESULT_NOT_RUN, RESULT_PASSED, RESULT_SKIPPED, RESULT_WRONG, RESULT_FAILED, RESULT_COUNT } ResultKind;

/* It holds no pointer, so it can pass between processes. */
typedef struct {
    ResultKind kind;
    char remark[1024]; /* a problem's kernel, and why a check did not pass */
} Result;

typedef struct {
    const char *text; /* a line of one of the tables, with its choices made */
    bool is_scalar;   /* of a probe: the table is scalars.txt */
    bool is_unproven; /* of a problem: it is for the card's own target, even where that is not the library's default */
} Check;

typedef VECTOR(Check) Checks;

/* tables.c. The entries of a .txt file of this folder, without comments, each joined into one line. */
Words table_entries(Unit *unit, const char *name);

/* Adds the entry with every choice of its <a|b> groups. */
void expand_choices(Unit *unit, const char *entry, Words *expanded);

/* The entry with one choice of each, and a size up to `largest` for each @. */
const char *draw_choices(Unit *unit, const char *entry, uint64_t seed, int64_t largest);

/* A kernel named probe, whose parameters are the address of its memory and a tensor map. */
typedef struct {
    const char *code; /* without the module's first three directives */
    uint8_t *memory;  /* as it is before the launch */
    size_t bytes;
    uint32_t threads, blocks, shared_bytes;
    TensorMapSpec map; /* over the start of the memory; its rank is 0 if there is none */
    /* If the memory is of floats, any NaN equals any other, and numbers may differ by `tolerance`: relative over 1,
     * and otherwise absolute. */
    const Element *floats;
    double tolerance;
} Probe;

/* scalars.c and programs.c. Each makes the probe for an expanded entry of its table. */
Probe scalar_probe(Unit *unit, const char *text);
Probe program_probe(Unit *unit, const char *text);

/* probes.c. All the probes, in an order that the seed decides. */
Checks list_probes(Unit *unit, uint64_t seed);

/* Compiles the checks on all cores. run_probe and run_problem then take each by its index. */
typedef struct ProbeBatch ProbeBatch;
ProbeBatch *prepare_probes(Unit *unit, Device *device, const Check *checks, size_t count);
Result run_probe(ProbeBatch *batch, size_t index);

/* problems.c */
Checks draw_problems(Unit *unit, size_t count, uint64_t seed, const DeviceInfo *device);

/* `benches` are for the library's default target, and for the card's own. */
typedef struct ProblemBatch ProblemBatch;
ProblemBatch *prepare_problems(Unit *unit, Bench benches[2], const Check *checks, size_t count);
Result run_problem(ProblemBatch *batch, size_t index);

Result result_with(ResultKind kind, const char *format, ...) PRINTF_LIKE(2, 3);
#endif
