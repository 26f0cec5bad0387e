#include "cli/output.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The functions that return bool leave the reason for a failure in errno. */

static bool write_all(int file, const Piece *pieces, size_t count) {
    for (const Piece *piece = pieces; piece < pieces + count; piece++)
        for (size_t done = 0; done < piece->length;) {
            ssize_t written = write(file, (const char *)piece->bytes + done, piece->length - done);
            if (written < 0 && errno != EINTR)
                return false;
            done += (size_t)MAX(written, 0);
        }
    return true;
}

static bool write_and_close(int file, const Piece *pieces, size_t count) {
    if (file < 0)
        return false;
    bool written = write_all(file, pieces, count);
    return close(file) == 0 && written;
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Replaces the last part of a path, or all of it if the name is absolute. */
static bool path_beside(const char *path, const char *name, char result[PATH_MAX]) {
    char fresh[PATH_MAX];
    int length = snprintf(fresh, sizeof fresh, "%.*s%s", *name == '/' ? 0 : folder_length(path), path, name);
    if (length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(result, fresh, (size_t)length + 1);
    return true;
}

/* Unlike realpath, this follows a link to a file that does not exist yet. */
static bool follow_links(const char *path, char target[PATH_MAX]) {
    enum { MOST_LINKS = 40 };
    char link[PATH_MAX];
    bool fits = path_beside("", path, target);
    for (int links = 0; fits && links < MOST_LINKS; links++) {
        ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0)
            return true;
        link[length] = 0;
        fits = path_beside(target, link, target);
    }
    errno = fits ? ELOOP : errno;
    return false;
}

static bool is_standard_output(const char *path) { return !strcmp(path, "-") || !strcmp(path, "/dev/stdout"); }

bool output_is_stream(const char *path) {
    struct stat info;
    if (is_standard_output(path))
        return true;
    if (stat(path, &info) != 0 || S_ISDIR(info.st_mode))
        return false;
    return !S_ISREG(info.st_mode) || !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/", 6) ||
           !strcmp(path, "/dev/stderr");
}

typedef struct {
    const char *path;
    const Piece *pieces;
    size_t count;
    mode_t mode;
    bool is_written;
    char numbered[PATH_MAX + 1];                /* what is cut off to fit is still too long to open */
    char target[PATH_MAX], temporary[PATH_MAX]; /* the latter is empty while there is no such file */
} Output;

/* Writes to what is not a plain file, and otherwise finds the mode for a new one. */
static bool begin(Output *output) {
    const char *path = output->path;
    struct stat old;
    output->is_written = is_standard_output(path);
    if (output->is_written)
        return fflush(stdout) == 0 && write_all(STDOUT_FILENO, output->pieces, output->count);
    if (stat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        output->mode = 0666 & ~mask;
        return true;
    }
    output->is_written = !S_ISREG(old.st_mode) || output_is_stream(path);
    output->mode = old.st_mode & 0777;
    if (output->is_written)
        return write_and_close(open(path, O_WRONLY | (S_ISREG(old.st_mode) ? O_APPEND : 0)), output->pieces,
                               output->count);
    return access(path, W_OK) == 0;
}

static bool write_temporary(Output *output) {
    if (output->is_written)
        return true;
    if (!follow_links(output->path, output->target) || !path_beside(output->target, ".dirk-XXXXXX", output->temporary))
        return false;
    int file = mkstemp(output->temporary);
    if (file < 0)
        *output->temporary = 0;
    else
        fchmod(file, output->mode); /* some file systems have no modes */
    return write_and_close(file, output->pieces, output->count);
}

static bool put_in_place(Output *output) {
    if (*output->temporary && rename(output->temporary, output->target) != 0)
        return false;
    *output->temporary = 0;
    return true;
}

static dirk_status for_each(bool (*step)(Output *), Output *outputs, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!step(&outputs[i]))
            return error_set(DIRK_INVALID_ARGUMENT, "cannot write '%s': %s", outputs[i].path, strerror(errno));
    return DIRK_OK;
}

/* Holds back the signals that would leave a temporary file behind. */
static dirk_status replace_undisturbed(Output *outputs, size_t count) {
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&held, signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    dirk_status status = for_each(write_temporary, outputs, count);
    if (status == DIRK_OK)
        status = for_each(put_in_place, outputs, count);
    for (size_t i = 0; i < count; i++)
        if (*outputs[i].temporary)
            unlink(outputs[i].temporary);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static dirk_status write_outputs(Output *outputs, size_t count) {
    TRY(for_each(begin, outputs, count));
    return replace_undisturbed(outputs, count);
}

dirk_status output_write_pieces(const char *path, const Piece *pieces, size_t count) {
    return write_outputs(&(Output){.path = path, .pieces = pieces, .count = count}, 1);
}

dirk_status output_write(const char *path, const void *bytes, size_t length) {
    return output_write_pieces(path, &(Piece){bytes, length}, 1);
}

dirk_status output_write_numbered(const char *path, const Piece *pieces, size_t each, size_t count) {
    if (output_is_stream(path))
        return output_write_pieces(path, pieces, each * count);
    Output *outputs = calloc(count, sizeof *outputs);
    if (!outputs)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    const char *name = path + folder_length(path), *dot = strrchr(name, '.');
    const char *extension = dot && dot != name ? dot : strchr(name, 0);
    for (size_t i = 0; i < count; i++) {
        Output *output = &outputs[i];
        *output = (Output){.path = output->numbered, .pieces = pieces + i * each, .count = each};
        snprintf(output->numbered, sizeof output->numbered, "%.*s.%zu%s", (int)(extension - path), path, i + 1,
                 extension);
    }
    dirk_status status = write_outputs(outputs, count);
    free(outputs);
    return status;
}
