#include "cli/script.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static uint64_t limit_from(const char *flag, const char *text) {
    if (!text)
        return 0;
    char *end;
    errno = 0;
    long long limit = strtoll(text, &end, 10);
    if (errno || *end || limit < 1 || limit > 1ll << 43)
        usage_error("--%s takes a positive whole number, not '%s'", flag, text);
    return (uint64_t)limit;
}

static size_t usable_stack(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur >= 1 << 20 ? MIN(limit.rlim_cur / 2, 4 << 20) : 0;
}

static void note_unit(void *context, Unit *unit, const IrModule *module, const Program *program) {
    (void)module, (void)program;
    *(const Unit **)context = unit;
}

/* The simulator quotes the script as it was read, since standard input or a pipe cannot be read again. */
static const char *source_text(void *context, const char *path) {
    const Unit *unit = *(const Unit **)context;
    for (const Source *source = unit ? unit->sources : NULL; source; source = source->older)
        if (!strcmp(source->path, path))
            return source->text;
    return NULL;
}

/* Without launches, the simulator supplies the memory, and a GPU that was asked for supplies the target. */
static dirk_status open_device(dirk_options *options, Script *script, const Unit **unit) {
    if (script->skips_launches && !options->device)
        options->device = "sim";
    choose_device(options);
    if (!script->inspect) {
        script->inspect = note_unit;
        script->context = unit;
    }
    return device_open_with(options->device, options->arch, &(SimOptions){.context = unit, .source_text = source_text},
                            &script->device);
}

int run_script(ScriptFlags *flags, Script script) {
    script.step_limit = limit_from("max-steps", flags->steps);
    script.instruction_limit = limit_from("max-operations", flags->operations);
    script.memory_limit = limit_from("max-memory", flags->memory) << 20;
    script.entry = flags->entry;
    script.stack_limit = usable_stack();
    const Unit *unit = NULL; /* the script's, once it has compiled something */
    dirk_status status = open_device(&flags->device, &script, &unit);
    if (status != DIRK_OK)
        return finish(status);
    char *report;
    int asked = EXIT_OK;
    script.exit_status = &asked;
    status = script_run(&script, &report);
    fflush(stdout);
    if (report)
        fprintf(stderr, "%s%s", strncmp(report, "error: ", strlen("error: ")) ? "" : "dirk: ", report);
    if (status != DIRK_OK && (!report || !*report))
        say("error", "out of memory");
    free(report);
    device_close(script.device);
    return status == DIRK_OK ? asked : exit_status(status);
}
