/* runner.h: runs the user's command on one version of the file. */
#ifndef CLI_REDUCE_RUNNER_H
#define CLI_REDUCE_RUNNER_H
#include "base/text.h"

typedef struct {
    Unit *unit;
    const char *match; /* text to look for in the output; may be NULL */
    double seconds;    /* the limit for a try */
    int interruption;  /* the signal that told us to stop, or 0 */

    const char *folder, *file; /* the scratch folder, and the version in it */
    char **words;
    char *output;
    int signals;
} Runner;

typedef struct {
    int status; /* as waitpid gives it */
    bool timed_out, matched;
    double seconds;
    const char *output; /* the end of both streams, with spaces for NULs; valid until the next try */
} Outcome;

/* Needs the first three fields. Makes a folder where the file's versions have its name and its neighbours, and holds
 * back the signals that stop a program. command ends with NULL. Fails the unit; call runner_close either way. */
void runner_open(Runner *runner, const char *path, char **command);
void runner_close(Runner *runner);

/* Nothing of the command's process group is left running. Unwinds the unit on an interruption. */
Outcome runner_try(Runner *runner, const Text *version);

double seconds_now(void);
#endif
