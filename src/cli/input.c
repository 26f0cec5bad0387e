#include "cli/input.h"
#include "base/progress.h"
#include "cli/cli.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Works on pipes too, whose length is not known beforehand. */
static bool read_stream(FILE *stream, unsigned char **bytes, size_t *length) {
    *length = 0;
    for (size_t capacity = 1 << 16; !feof(stream); capacity += capacity / 2) {
        unsigned char *grown = realloc(*bytes, capacity);
        if (!grown)
            return false;
        *bytes = grown;
        *length += fread(grown + *length, 1, capacity - *length, stream);
        if (ferror(stream))
            return false;
        if (*length >= NPY_MAGIC_BYTES && !npy_has_magic(grown))
            break; /* it might be endless */
    }
    return true;
}

dirk_status input_read_array(const char *path, unsigned char **file, Npy *array) {
    FILE *stream = strcmp(path, "-") != 0 ? fopen(path, "rb") : stdin;
    size_t length = 0;
    dirk_status status = stream && read_stream(stream, file, &length)
                             ? npy_parse(*file, length, array)
                             : error_set(DIRK_INVALID_ARGUMENT, "%s", strerror(errno));
    if (stream)
        progress_input(NULL, path, *file, length);
    if (stream && stream != stdin)
        fclose(stream);
    if (status != DIRK_OK)
        return error_set(DIRK_INVALID_ARGUMENT, "cannot read '%s': %s", path, dirk_last_error());
    if (array->trailing_bytes)
        say("warning", "'%s' has %zu bytes after its first array; they are ignored", path, array->trailing_bytes);
    return DIRK_OK;
}
