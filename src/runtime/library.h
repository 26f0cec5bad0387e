/* library.h: the files of lib/, which the build embeds. */
#ifndef RUNTIME_LIBRARY_H
#define RUNTIME_LIBRARY_H
#include "base/source.h"

/* A packed text is a sequence of codes. A byte under PACKED_ESCAPE stands for itself, and PACKED_ESCAPE for the byte
 * after it. PACKED_ESCAPE + n repeats n bytes of the text, from as far back as the next two bytes say, the low one
 * first. */
enum { PACKED_ESCAPE = 128, PACKED_SHORTEST = 4, PACKED_LONGEST = 127 };

typedef struct {
    const char *path; /* relative to lib/ */
    uint32_t size;    /* of the text */
    const char *packed;
    uint32_t packed_size;
} LibraryFile;

extern const LibraryFile library_files[]; /* ends with a NULL path */

/* The file's text, which ends with a NUL. */
char *library_text(Unit *unit, const LibraryFile *file);

/* The source of "dirk.cute.arch", "math" and the like, or NULL. */
const Source *library_find_module(Unit *unit, const char *name, bool *is_package);

/* The same, or else a user's file. The folder is empty or ends with a slash; NULL reads no files. */
const Source *module_find(Unit *unit, const char *folder, const char *name, bool *is_package);
#endif
