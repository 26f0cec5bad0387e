/* output.h: files that appear whole or not at all. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H
#include "base/error.h"

typedef struct {
    const void *bytes;
    size_t length;
} Piece;

/* Writes the pieces to a temporary file, and renames that to path. An older file there keeps its permissions, and
 * survives a failure. "-" is standard output. */
dirk_status output_write_pieces(const char *path, const Piece *pieces, size_t count);
dirk_status output_write(const char *path, const void *bytes, size_t length);

/* Writes `count` results of `each` pieces. D.npy stands for D.1.npy and so on, none of which is renamed until all are
 * written. A stream gets them one after another. */
dirk_status output_write_numbered(const char *path, const Piece *pieces, size_t each, size_t count);

/* Whether the path is written directly: "-", a pipe, a device, or the name of a descriptor. */
bool output_is_stream(const char *path);
#endif
