/* error.h: how a failure crosses a module's edge: a status, and a message kept for the calling thread. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H
#include "base/common.h"
#include <dirk/dirk.h>

/* Returns status. The arguments may include dirk_last_error(), to add context to a message. */
dirk_status error_set(dirk_status status, const char *format, ...) PRINTF_LIKE(2, 3);

#define TRY(call)                     \
    do {                              \
        dirk_status status_ = (call); \
        if (status_ != DIRK_OK)       \
            return status_;           \
    } while (0)

/* Sets the error for a bad input. It gives the constant itself, so that an analyser sees the failure. */
#define REJECT(...) (error_set(DIRK_INVALID_ARGUMENT, __VA_ARGS__), DIRK_INVALID_ARGUMENT)

/* Returns the constant itself, so that an analyser sees that the condition holds afterwards. */
#define FAIL_UNLESS(condition, status, ...) \
    do {                                    \
        if (!(condition)) {                 \
            error_set(status, __VA_ARGS__); \
            return status;                  \
        }                                   \
    } while (0)
#endif
