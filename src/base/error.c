#include "base/error.h"
#include "base/floats.h"
#include <string.h>

/* Fixed, so that running out of memory can be reported. */
static _Thread_local char message[8192];

dirk_status error_set(dirk_status status, const char *format, ...) {
    char fresh[sizeof message];
    va_list args;
    va_start(args, format);
    int length = plain_vformat(fresh, sizeof fresh, format, args);
    va_end(args);
    if (length >= (int)sizeof fresh)
        memcpy(fresh + sizeof fresh - sizeof "...", "...", sizeof "...");
    memcpy(message, fresh, strlen(fresh) + 1);
    return status;
}

const char *dirk_last_error(void) { return message; }
