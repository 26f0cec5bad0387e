#include "ops/launch/tuning.h"
#include "base/diagnostic.h"
#include "base/element.h"
#include "ops/launch/handle.h"
#include <dirk/tuning.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Tuning {
    Tuning *older; /* which another thread may still be reading */
    char *path, *warnings;
    size_t count;
    TuningEntry *entries; /* by their sizes, and of equals the latest first */
};

static int compare_sizes(const int64_t *a, const int64_t *b) {
    int i = 0;
    while (i < 3 && a[i] == b[i])
        i++;
    return (a[i] > b[i]) - (a[i] < b[i]);
}

static int compare_entries(const void *left, const void *right) {
    const TuningEntry *a = left, *b = right;
    int order = compare_sizes(a->key.sizes, b->key.sizes);
    return order ? order : (a->line < b->line) - (a->line > b->line);
}

TuningKey tuning_key(const TuningSubject *subject) {
    TuningKey key = {0};
    memcpy(key.sizes, subject->sizes, sizeof key.sizes);
    subject->write_kind(subject->problem, key.kind);
    return key;
}

static bool is_among(const char *word, const char *const *names) {
    while (*names && strcmp(word, *names) != 0)
        names++;
    return *names;
}

static bool is_type(const char *word) { return element_named(word) || !strcmp(word, elements[0].name); }

/* Whether its words are spelt as TuningKey says. */
static bool is_kind(TuningKey key) {
    for (char *rest = key.kind; rest;) {
        char *layout = strsep(&rest, " ");
        const char *word = strsep(&layout, ":");
        bool is_known = layout ? is_type(word) && is_among(layout, layout_names)
                               : word == key.kind || is_type(word) || is_among(word, math_names) || strchr(word, '=');
        if (!is_known)
            return false;
    }
    return true;
}

static TuningEntry *find_kind(const Tuning *tuning, size_t first, const TuningKey *key) {
    for (size_t i = first; i < tuning->count && !compare_sizes(tuning->entries[i].key.sizes, key->sizes); i++)
        if (!strcmp(tuning->entries[i].key.kind, key->kind))
            return &tuning->entries[i];
    return NULL;
}

TuningEntry *tuning_find(const Tuning *tuning, const TuningSubject *subject) {
    size_t low = 0;
    for (size_t high = tuning->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_sizes(tuning->entries[middle].key.sizes, subject->sizes) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == tuning->count || compare_sizes(tuning->entries[low].key.sizes, subject->sizes))
        return NULL;
    TuningKey key = tuning_key(subject);
    TuningEntry *entry = find_kind(tuning, low, &key);
    char *images = strstr(key.kind, " images=");
    if (entry || !images)
        return entry;
    *images = 0; /* a row that leaves this last setting out is for any number of them */
    return find_kind(tuning, low, &key);
}

/* Only a call can tell, and it has no warnings to return. */
void tuning_warn_unused(const Tuning *tuning, TuningEntry *entry) {
    if (!atomic_exchange(&entry->needs_no_warning, true))
        fprintf(stderr,
                "%s:%u:1: warning: this row is not used: the kernel has no such tiling for a call with this epilogue "
                "and workspace [tuning]\n",
                tuning->path, entry->line);
}

typedef struct {
    Unit unit;
    const DeviceInfo *device;
    const char *path;
    Tuning *tuning;
} Loading;

static void warn_of_row(Unit *unit, const Source *source, uint32_t line, const char *reason) {
    const Site site = {.loc = source->start + source->line_starts[line - 1]};
    unit_report(unit, SEVERITY_WARNING, &site, "tuning", "this row is not used: %s", reason);
}

/* The entries are sorted, so those with one problem's sizes lie together, the latest first. */
static void warn_of_replaced_rows(Unit *unit, const Source *source, const Tuning *tuning) {
    for (const TuningEntry *entry = tuning->entries; entry < tuning->entries + tuning->count; entry++)
        for (const TuningEntry *later = entry;
             later > tuning->entries && !compare_sizes((--later)->key.sizes, entry->key.sizes);)
            if (!strcmp(later->key.kind, entry->key.kind)) {
                warn_of_row(unit, source, entry->line, unit_format(unit, "line %u has the same problem", later->line));
                break;
            }
}

static void load(void *context) {
    Loading *loading = context;
    Unit *unit = &loading->unit;
    Tuning *tuning = loading->tuning;
    const Source *source = source_read(unit, loading->path);
    TuningLines lines = {0};
    TuningRow own;
    if (!source)
        unit_report(unit, SEVERITY_WARNING, &unit->site, "tuning", "cannot read '%s': %s", loading->path,
                    strerror(errno));
    if (!source || !tuning_parse(unit, source, &lines))
        return;
    if (!(tuning->entries = calloc(lines.rows.count + 1, sizeof(TuningEntry))) ||
        !(tuning->path = strdup(source->path)))
        unit_fail(unit, "limit", "out of memory");
    tuning_name_gpu(loading->device, &own);
    for (uint32_t i = 0; i < lines.rows.count; i++) {
        const TuningRow *row = &lines.rows.items[i].row;
        uint32_t line = source_position(unit, source->start + (Loc)(lines.rows.items[i].start - source->text)).line;
        if (strcmp(row->gpu, own.gpu) != 0)
            continue;
        if (is_kind(row->key))
            tuning->entries[tuning->count++] = (TuningEntry){.key = row->key, .tiling = row->tiling, .line = line};
        else
            warn_of_row(unit, source, line, "no product has these types and layouts");
    }
    qsort(tuning->entries, tuning->count, sizeof(TuningEntry), compare_entries);
    warn_of_replaced_rows(unit, source, tuning);
    if (!tuning->count)
        unit_report(unit, SEVERITY_WARNING, &unit->site, "tuning", "'%s' has no row for %s", loading->path, own.gpu);
}

dirk_status dirk_load_tuning(dirk_handle *handle, const char *path, const char **warnings) {
    if (warnings)
        *warnings = "";
    TRY(require_handle(handle));
    Loading loading = {.device = device_info(handle->device), .path = path, .tuning = calloc(1, sizeof(Tuning))};
    if (!loading.tuning)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    unit_init(&loading.unit);
    if (path)
        unit_protect(&loading.unit, load, &loading);
    for (Diagnostic *diagnostic = loading.unit.diagnostics; diagnostic; diagnostic = diagnostic->next)
        diagnostic->severity = SEVERITY_WARNING; /* even a file too large to read */
    if (loading.unit.diagnostics)
        loading.tuning->warnings = diagnostics_render(&loading.unit);
    unit_free(&loading.unit);
    if (warnings && loading.tuning->warnings)
        *warnings = loading.tuning->warnings;
    loading.tuning->older = atomic_exchange(&handle->tuning, loading.tuning);
    return DIRK_OK;
}

void tuning_free(Tuning *tuning) {
    for (Tuning *older; tuning; tuning = older) {
        older = tuning->older;
        free(tuning->entries), free(tuning->path), free(tuning->warnings), free(tuning);
    }
}
