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

static bool replace(const char *path, mode_t mode, const Piece *pieces, size_t count) {
    char target[PATH_MAX], temporary[PATH_MAX];
    if (!follow_links(path, target) || !path_beside(target, ".dirk-XXXXXX", temporary))
        return false;
    int file = mkstemp(temporary);
    if (file < 0)
        return false;
    fchmod(file, mode); /* some file systems have no modes */
    if (write_and_close(file, pieces, count) && rename(temporary, target) == 0)
        return true;
    int reason = errno;
    unlink(temporary);
    errno = reason;
    return false;
}

/* Holds back the signals that would leave the temporary file behind. */
static bool replace_undisturbed(const char *path, mode_t mode, const Piece *pieces, size_t count) {
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&held, signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    bool replaced = replace(path, mode, pieces, count);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return replaced;
}

static bool write_anywhere(const char *path, const Piece *pieces, size_t count) {
    if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
        return fflush(stdout) == 0 && write_all(STDOUT_FILENO, pieces, count);
    struct stat old;
    if (stat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_undisturbed(path, 0666 & ~mask, pieces, count);
    }
    bool is_descriptor = !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/", 6) || !strcmp(path, "/dev/stderr");
    if (!S_ISREG(old.st_mode) || is_descriptor)
        return write_and_close(open(path, O_WRONLY | (S_ISREG(old.st_mode) ? O_APPEND : 0)), pieces, count);
    return access(path, W_OK) == 0 && replace_undisturbed(path, old.st_mode & 0777, pieces, count);
}

dirk_status output_write_pieces(const char *path, const Piece *pieces, size_t count) {
    if (!write_anywhere(path, pieces, count))
        return error_set(DIRK_INVALID_ARGUMENT, "cannot write '%s': %s", path, strerror(errno));
    return DIRK_OK;
}

dirk_status output_write(const char *path, const void *bytes, size_t length) {
    return output_write_pieces(path, &(Piece){bytes, length}, 1);
}
