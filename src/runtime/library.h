/* library.h: the files of lib/, which the build embeds. */
#ifndef RUNTIME_LIBRARY_H
#define RUNTIME_LIBRARY_H

typedef struct {
    const char *path; /* relative to lib/ */
    const char *text;
} LibraryFile;

extern const LibraryFile library_files[]; /* ends with a NULL path */
#endif
