/* library.h: the files of lib/, which the build embeds. */
#ifndef RUNTIME_LIBRARY_H
#define RUNTIME_LIBRARY_H
#include "base/source.h"

typedef struct {
    const char *path; /* relative to lib/ */
    const char *text;
} LibraryFile;

extern const LibraryFile library_files[]; /* ends with a NULL path */

/* The source of "dirk.cute.arch", "math" and the like, or NULL. */
const Source *library_find_module(Unit *unit, const char *name, bool *is_package);

/* The same, or else a user's file. The folder is empty or ends with a slash; NULL reads no files. */
const Source *module_find(Unit *unit, const char *folder, const char *name, bool *is_package);
#endif
