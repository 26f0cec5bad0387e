/* ptxas reads and writes files that exist only in memory, so nothing is left behind however the command ends. */
#include "cli/ptxas.h"
#include "base/diagnostic.h"
#include "runtime/ptx_log.h"
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INPUT, CUBIN, LOG, FILE_COUNT };

typedef struct {
    Unit *unit;
    const Program *program;
    Arch arch;
    int files[FILE_COUNT];
    Text cubin;
} Assembly;

#define FAIL_OUTSIDE_SOURCE(unit, why, ...) \
    ((unit)->status = (why), (unit)->site = (Site){0}, unit_fail(unit, NULL, __VA_ARGS__))

static Text contents_of(Unit *unit, int file) {
    Text text = {.unit = unit};
    char block[4096];
    for (ssize_t got; (got = pread(file, block, sizeof block, (off_t)text.length)) > 0;)
        text_append(&text, block, (size_t)got);
    return text;
}

static int spawn(const char *path, char *const *words, int log, pid_t *child) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    for (int file = STDOUT_FILENO; file <= STDERR_FILENO && !error; file++)
        error = posix_spawn_file_actions_adddup2(&actions, log, file);
    if (!error)
        error = posix_spawnp(child, path, &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static pid_t start(Unit *unit, char *const *words, int log) {
    const char *named = getenv("DIRK_PTXAS"), *home = getenv("CUDA_HOME");
    const char *paths[] = {"ptxas", home && *home ? unit_format(unit, "%s/bin/ptxas", home) : "ptxas",
                           "/usr/local/cuda/bin/ptxas", "/opt/cuda/bin/ptxas"};
    bool is_named = named && *named;
    pid_t child = 0;
    int error = is_named ? spawn(named, words, log, &child) : ENOENT;
    for (size_t i = 0; !is_named && error && i < COUNT_OF(paths); i++)
        error = spawn(paths[i], words, log, &child);
    if (error)
        FAIL_OUTSIDE_SOURCE(
            unit, DIRK_NO_DEVICE,
            "--emit=cubin needs ptxas from the CUDA toolkit, %s; --emit=ptx and --emit=c need no toolkit",
            is_named ? unit_format(unit, "and DIRK_PTXAS (%s) cannot be run: %s", named, strerror(error))
                     : "which is not on the PATH or in $CUDA_HOME/bin; DIRK_PTXAS can name it");
    return child;
}

static void assemble(void *context) {
    Assembly *assembly = context;
    Unit *unit = assembly->unit;
    int *files = assembly->files, ending = 0;
    for (int i = 0; i < FILE_COUNT; i++)
        if ((files[i] = memfd_create("ptxas", 0)) < 0 ||
            (i == INPUT && dprintf(files[i], "%s", assembly->program->ptx) < 0))
            FAIL_OUTSIDE_SOURCE(unit, DIRK_OUT_OF_MEMORY, "cannot make a file for ptxas: %s", strerror(errno));
    const char *words[] = {"ptxas",
                           unit_format(unit, "--gpu-name=%s", arch_name(assembly->arch, (char[ARCH_NAME_BYTES]){0})),
                           "--warn-on-spills",
                           unit_format(unit, "--output-file=/proc/self/fd/%d", files[CUBIN]),
                           unit_format(unit, "/proc/self/fd/%d", files[INPUT]),
                           NULL};
    pid_t child = start(unit, (char *const *)words, files[LOG]);
    while (waitpid(child, &ending, 0) < 0 && errno == EINTR)
        continue;
    Text log = contents_of(unit, files[LOG]);
    assembly->cubin = contents_of(unit, files[CUBIN]);
    if (WIFSIGNALED(ending))
        FAIL_OUTSIDE_SOURCE(unit, DIRK_DRIVER_ERROR, "ptxas died: %s", strsignal(WTERMSIG(ending)));
    if (!ptx_log_report(unit, assembly->program, text_string(&log)) && (ending || !assembly->cubin.length))
        FAIL_OUTSIDE_SOURCE(unit, DIRK_DRIVER_ERROR, "ptxas made no cubin, and ended with status %d: %.*s",
                            WEXITSTATUS(ending), (int)strcspn(text_string(&log), "\n"), text_string(&log));
}

Text ptxas_assemble(Unit *unit, const Program *program, Arch arch) {
    Assembly assembly = {unit, program, arch, .files = {-1, -1, -1}};
    dirk_status status = unit_protect(unit, assemble, &assembly);
    for (int i = 0; i < FILE_COUNT; i++)
        if (assembly.files[i] >= 0)
            close(assembly.files[i]);
    if (status != DIRK_OK)
        unit_unwind(unit);
    return assembly.cubin;
}
