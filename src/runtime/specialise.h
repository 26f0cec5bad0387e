/* specialise.h: names one of the library's kernels by its settings, and compiles it. */
#ifndef RUNTIME_SPECIALISE_H
#define RUNTIME_SPECIALISE_H
#include "runtime/program.h"

/* A keyword argument: the text if there is one, or else the number. The strings are static. */
typedef struct {
    const char *name, *text;
    int64_t number;
} Setting;

enum { MOST_SETTINGS = 96 };

/* A call of the module's `specialise`, which compiles one host function. */
typedef struct {
    const char *module;
    const char *source; /* a user's text, which the module can import as `user_text`; the cache keeps a copy */
    size_t count;
    Setting settings[MOST_SETTINGS];
} Specialisation;

uint64_t specialisation_hash(const Specialisation *wanted);
bool specialisations_equal(const Specialisation *a, const Specialisation *b);

/* Compiles without loading. The caller frees the program. */
dirk_status specialise(const Specialisation *wanted, Arch arch, Program *program);
#endif
