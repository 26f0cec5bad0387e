#include "base/diagnostic.h"
#include "base/error.h"
#include "base/floats.h"
#include "base/source.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_MESSAGE = 8192, MOST_CALLERS = 4 };

static PRINTF_LIKE(5, 0) bool add(Unit *unit, Severity severity, Loc loc, const char *kind, const char *format,
                                  va_list args) {
    char message[LONGEST_MESSAGE];
    plain_vformat(message, sizeof message, format, args);
    /* A loop's body is evaluated more than once, and must not repeat its warnings. */
    for (const Diagnostic *old = unit->diagnostics; old && severity == SEVERITY_WARNING; old = old->next)
        if (old->loc == loc && !strcmp(old->message, message))
            return false;
    size_t bytes = strlen(message) + 1;
    Diagnostic *diagnostic = malloc(sizeof(Diagnostic) + bytes);
    if (!diagnostic) {
        if (severity == SEVERITY_ERROR)
            unit->status = DIRK_OUT_OF_MEMORY;
        return false;
    }
    *diagnostic = (Diagnostic){.severity = severity, .kind = kind, .loc = loc};
    memcpy(diagnostic->message, message, bytes);
    *(unit->diagnostics ? &unit->last_diagnostic->next : &unit->diagnostics) = diagnostic;
    unit->last_diagnostic = diagnostic;
    return true;
}

static const Site *innermost_user_site(const Unit *unit, const Site *site) {
    for (; site; site = site->caller) {
        const Source *source = source_of(unit, site->loc);
        if (source && !source->is_library)
            return site;
    }
    return NULL;
}

Loc user_loc(const Unit *unit, const Site *site) {
    const Site *user = innermost_user_site(unit, site);
    return user ? user->loc : site->loc;
}

static PRINTF_LIKE(5, 0) void report(Unit *unit, Severity severity, const Site *site, const char *kind,
                                     const char *format, va_list args) {
    if (severity == SEVERITY_ERROR && unit->status == DIRK_OK)
        unit->status = DIRK_COMPILE_ERROR;
    const Site *user = innermost_user_site(unit, site), *shown = user ? user : site;
    if (!add(unit, severity, shown ? shown->loc : 0, kind, format, args) || severity != SEVERITY_ERROR)
        return;
    for (int callers = 0; shown && callers < MOST_CALLERS;) {
        const Site *callee = shown;
        shown = user ? innermost_user_site(unit, shown->caller) : shown->caller;
        if (shown && shown->loc && shown->loc != callee->loc) {
            unit_note(unit, shown->loc, "called from here");
            callers++;
        }
    }
}

void unit_report(Unit *unit, Severity severity, const Site *site, const char *kind, const char *format, ...) {
    va_list args;
    va_start(args, format);
    report(unit, severity, site, kind, format, args);
    va_end(args);
}

void unit_note(Unit *unit, Loc loc, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add(unit, SEVERITY_NOTE, loc, NULL, format, args);
    va_end(args);
}

void unit_pass_on(Unit *unit, const char *report) { unit_report(unit, SEVERITY_PASSED_ON, NULL, NULL, "%s", report); }

void unit_fail(Unit *unit, const char *kind, const char *format, ...) {
    va_list args;
    va_start(args, format);
    report(unit, SEVERITY_ERROR, &unit->site, kind, format, args);
    va_end(args);
    unit_unwind(unit);
}

void unit_fail_at(Unit *unit, Loc loc, const char *kind, const char *format, ...) {
    va_list args;
    va_start(args, format);
    report(unit, SEVERITY_ERROR, &(Site){.loc = loc, .caller = unit->site.caller}, kind, format, args);
    va_end(args);
    unit_unwind(unit);
}

char *diagnostics_render(const Unit *unit) {
    static const char *const severities[] = {"error", "warning", "note"};
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    for (const Diagnostic *diagnostic = unit->diagnostics; diagnostic; diagnostic = diagnostic->next) {
        Position position = source_position(unit, diagnostic->loc);
        if (position.source)
            fprintf(out, "%s:%u:%u: ", position.source->path, position.line, position.column);
        if (diagnostic->severity != SEVERITY_PASSED_ON)
            fprintf(out, "%s: ", severities[diagnostic->severity]);
        fputs(diagnostic->message, out);
        if (diagnostic->kind)
            fprintf(out, " [%s]", diagnostic->kind);
        fputc('\n', out);
        if (position.source)
            fputs(source_excerpt(position, (char[EXCERPT_BYTES]){0}), out);
    }
    bool is_whole = !ferror(out);
    if (fclose(out) == 0 && is_whole)
        return text;
    free(text);
    return NULL;
}

dirk_status diagnostics_to_error(const Unit *unit) {
    char *text = diagnostics_render(unit);
    if (text && *text)
        error_set(unit->status, "%.*s", (int)strlen(text) - 1, text);
    else
        error_set(unit->status, "out of memory");
    free(text);
    return unit->status;
}

void diagnostics_drop_after(Unit *unit, Diagnostic *last_kept) {
    Diagnostic **link = last_kept ? &last_kept->next : &unit->diagnostics;
    for (Diagnostic *diagnostic = *link, *next; diagnostic; diagnostic = next) {
        next = diagnostic->next;
        free(diagnostic);
    }
    *link = NULL;
    unit->last_diagnostic = last_kept;
    unit->status = DIRK_OK;
}

void diagnostics_clear(Unit *unit) { diagnostics_drop_after(unit, NULL); }
