/* source.h: the text files of a unit, and the lines and columns of places in them. */
#ifndef BASE_SOURCE_H
#define BASE_SOURCE_H
#include "base/text.h"

struct Source {
    const char *path;
    const char *text; /* NUL-terminated, with no BOM; every line end is LF */
    uint32_t length;
    Loc start;       /* of text[0] */
    uint32_t number; /* from 1, in order of adding */
    bool is_library; /* a fault here is reported at the user's line that led to it */
    uint32_t *line_starts, line_count;
    Source *older;
};

enum { SOURCE_SIZE_LIMIT = 64 << 20 };

/* Copies the text, dropping a BOM, decoding UTF-16 that has one, and turning CRLF and CR into LF. */
Source *source_add(Unit *unit, const char *path, const char *bytes, size_t length);

/* "-" is standard input. NULL, with errno set, if the file cannot be read. */
Source *source_read(Unit *unit, const char *path);

/* The same for any file. It stops reading once it is past the limit. */
bool file_read(const char *path, size_t limit, Text *contents);

typedef struct {
    const Source *source;  /* NULL for nowhere */
    uint32_t line, column; /* from 1; columns count characters */
    const char *line_text; /* runs to the next LF or NUL */
} Position;

const Source *source_of(const Unit *unit, Loc loc);
Position source_position(const Unit *unit, Loc loc);

/* Two lines: the position's, or the part of a long one around the column, and a caret under it. Allocates nothing. */
enum { WIDEST_EXCERPT = 160, EXCERPT_BYTES = 6 * WIDEST_EXCERPT };
const char *source_excerpt(Position position, char excerpt[EXCERPT_BYTES]);
#endif
