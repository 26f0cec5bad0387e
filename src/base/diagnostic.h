/* diagnostic.h: errors, warnings and notes, as FILE:LINE:COLUMN: severity: message [kind]. */
#ifndef BASE_DIAGNOSTIC_H
#define BASE_DIAGNOSTIC_H
#include "base/unit.h"

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE, SEVERITY_PASSED_ON } Severity;

/* Held outside the unit's memory, so that running out of that can be reported. */
struct Diagnostic {
    Diagnostic *next;
    Severity severity;
    const char *kind; /* "syntax", "type", ...; NULL in a note */
    Loc loc;
    char message[];
};

/* Adds a diagnostic. One inside the library is put at the user's line that led there. An error sets unit->status,
 * and the work goes on. */
void unit_report(Unit *unit, Severity severity, const Site *site, const char *kind, const char *format, ...)
    PRINTF_LIKE(5, 6);
void unit_note(Unit *unit, Loc loc, const char *format, ...) PRINTF_LIKE(3, 4);

/* Adds a report that has its places and source lines already. */
void unit_pass_on(Unit *unit, const char *report);

/* The innermost place of the chain that is outside the library, if there is one. */
Loc user_loc(const Unit *unit, const Site *site);

/* Report an error, at unit->site or at loc, and abandon the work. */
_Noreturn void unit_fail(Unit *unit, const char *kind, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void unit_fail_at(Unit *unit, Loc loc, const char *kind, const char *format, ...) PRINTF_LIKE(4, 5);

/* All diagnostics with their source lines and carets, in memory that the caller frees. NULL if there is none left. */
char *diagnostics_render(const Unit *unit);

/* Makes the diagnostics this thread's last error, and returns unit->status. */
dirk_status diagnostics_to_error(const Unit *unit);

/* Forgets the diagnostics and the failure, so that the unit can work again. */
void diagnostics_clear(Unit *unit);
void diagnostics_drop_after(Unit *unit, Diagnostic *last_kept);
#endif
