#include "runtime/specialise.h"
#include "base/diagnostic.h"
#include "lang/lang.h"
#include "runtime/library.h"
#include <string.h>

/* Static strings compare by address. Two copies of one would cost a second compile, and no more. */
uint64_t specialisation_hash(const Specialisation *wanted) {
    uint64_t hash = wanted->source ? hash_bytes(wanted->source, strlen(wanted->source)) : 0;
    for (const Setting *setting = wanted->settings; setting < wanted->settings + wanted->count; setting++)
        hash = hash_mix(hash, (uintptr_t)setting->name + (uintptr_t)setting->text + (uint64_t)setting->number);
    return hash_mix(hash, (uintptr_t)wanted->module);
}

bool specialisations_equal(const Specialisation *a, const Specialisation *b) {
    return a->module == b->module && a->count == b->count &&
           !memcmp(a->settings, b->settings, a->count * sizeof(Setting)) &&
           (a->source && b->source ? !strcmp(a->source, b->source) : a->source == b->source);
}

typedef struct {
    Unit unit;
    const Specialisation *wanted;
    Arch arch;
    Program *program;
} Compilation;

static const Source *find_module(void *context, const char *name, bool *is_package) {
    Compilation *compilation = context;
    const char *text = compilation->wanted->source;
    if (!text || strcmp(name, "user_text") != 0)
        return library_find_module(&compilation->unit, name, is_package);
    *is_package = false;
    return source_add(&compilation->unit, "<epilogue>", text, strlen(text));
}

static Value compiled(Evaluator *ev, void *context, const IrModule *module) {
    (void)ev;
    Compilation *compilation = context;
    program_build(&compilation->unit, module, compilation->program);
    program_keep_sources(&compilation->unit, compilation->program);
    return NONE;
}

static void compile(void *context) {
    Compilation *compilation = context;
    Unit *unit = &compilation->unit;
    Evaluator *ev = evaluator_new(
        unit,
        &(Embedder){.context = context, .arch = compilation->arch, .find_module = find_module, .compiled = compiled});
    Value keywords[2 * MOST_SETTINGS];
    size_t count = compilation->wanted->count;
    for (size_t i = 0; i < count; i++) {
        const Setting *setting = &compilation->wanted->settings[i];
        keywords[2 * i] = string_value(ev, setting->name);
        keywords[2 * i + 1] = setting->text ? string_value(ev, setting->text) : int_value(setting->number);
    }
    Value module = import_module(ev, name_of(unit, compilation->wanted->module));
    call_value(ev, get_attribute(ev, module, name_of(unit, "specialise")),
               &(Args){.keywords = keywords, .keyword_count = (uint32_t)count});
}

dirk_status specialise(const Specialisation *wanted, Arch arch, Program *program) {
    Compilation compilation = {.wanted = wanted, .arch = arch, .program = program};
    *program = (Program){0};
    unit_init(&compilation.unit);
    dirk_status status = unit_protect(&compilation.unit, compile, &compilation);
    if (status != DIRK_OK)
        diagnostics_to_error(&compilation.unit);
    unit_free(&compilation.unit);
    return status;
}
