#include "base/diagnostic.h"
#include "cli/script.h"
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef enum { EMIT_PTX, EMIT_IR } Form;
static const char *const forms[] = {"ptx", "ir", NULL};

typedef struct Result {
    struct Result *next;
    char *name, *text;
} Result;

typedef struct {
    Form form;
    Result *first;
    int count;
} Results;

static void collect(void *context, Unit *unit, const IrModule *module, const Program *program) {
    Results *results = context;
    Text ir = {.unit = unit};
    if (results->form == EMIT_IR)
        ir_print(&ir, module);
    const char *text = results->form == EMIT_IR ? text_string(&ir) : program->ptx;
    Result **link = &results->first;
    while (text && *link && strcmp((*link)->text, text) != 0)
        link = &(*link)->next;
    if (!text || *link)
        return;
    *link = calloc(1, sizeof(Result));
    if (!*link || !((*link)->name = strdup(program->name)) || !((*link)->text = strdup(text)))
        unit_fail(unit, "limit", "out of memory");
    results->count++;
}

/* Several modules do not make one file, so each then gets a number before its extension. */
static dirk_status write_result(const Results *results, const Result *result, int number, const char *output) {
    struct stat info;
    bool exists = stat(output, &info) == 0, is_stream = !strcmp(output, "-") || (exists && !S_ISREG(info.st_mode));
    char suffix[16] = "", *path;
    if (results->count > 1)
        snprintf(suffix, sizeof suffix, ".%d", number);
    const char *dot = strrchr(output, '.');
    int stem = dot && !strchr(dot, '/') ? (int)(dot - output) : (int)strlen(output);
    int length = exists && S_ISDIR(info.st_mode)
                     ? asprintf(&path, "%s/%s%s.%s", output, result->name, suffix, forms[results->form])
                     : asprintf(&path, "%.*s%s%s", stem, output, is_stream ? "" : suffix, output + stem);
    if (length < 0)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    dirk_status status = output_write(path, result->text, strlen(result->text));
    free(path);
    return status;
}

int command_compile(int count, char **words) {
    static const char about[] =
        "Evaluates a script as 'dirk check' does, and writes each specialisation that it reaches.";
    ScriptFlags flags = {0};
    const char *form = "ptx", *output = "-";
    const Flag table[] = {{.name = "emit", .takes = "FORM", .value = &form, .help = "ptx (the default) or ir"},
                          {.name = "output",
                           .letter = 'o',
                           .takes = "PATH",
                           .value = &output,
                           .help = "a file or a folder; several results are numbered"},
                          SCRIPT_FLAGS(flags),
                          {0}};
    flags_parse(&(Syntax){"compile", "FILE", about, table, 1, 1, false}, count, words);
    Results results = {.form = (Form)flag_choice("emit", form, forms)};
    int status =
        run_script(&flags, (Script){.path = words[0], .skips_launches = true, .inspect = collect, .context = &results});
    if (status == EXIT_OK && !results.count) {
        say("error", "%s reaches no %s; call a @cute.jit function from its top level, or pass one to cute.compile",
            words[0], results.form == EMIT_PTX ? "kernel launch" : "specialisation");
        status = EXIT_BAD_INPUT;
    }
    int number = 0;
    for (Result *result = results.first, *next; result; result = next) {
        if (status == EXIT_OK)
            status = finish(write_result(&results, result, ++number, output));
        next = result->next;
        free(result->name);
        free(result->text);
        free(result);
    }
    return status;
}
