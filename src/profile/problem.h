/* problem.h: the GEMMs to profile, from the command line's lists or from a table. A failure fails the unit. */
#ifndef PROFILE_PROBLEM_H
#define PROFILE_PROBLEM_H
#include "base/unit.h"
#include "profile/matrix.h"

typedef struct {
    const ElementType *element;
    dirk_layout layout;
} TensorKind;

typedef struct {
    const char *set; /* "" for none */
    int64_t m, n, k;
    TensorKind a, b, c, d; /* c is unused when beta is 0 */
    double alpha, beta;
} Problem;

typedef VECTOR(Problem) Problems;

enum { MOST_PROBLEMS = 1000000 };

/* The flags' values in cutlass_profiler's syntax; NULL where absent. */
typedef struct {
    const char *m, *n, *k, *a, *b, *c, *d, *alpha, *beta;
} Sweep;

/* Every combination, with m varying fastest. A bad value's error names its flag. */
Problems problems_from_sweep(Unit *unit, const Sweep *sweep);

/* The rows of a TSV or CSV file with the columns m, n and k, and perhaps set, type, A, B and D. sets is a list with
 * commas, or NULL for all rows. */
Problems problems_from_table(Unit *unit, const char *path, const char *sets);

/* Whether the whole text is a size from 0 to 2^63 - 1 in decimal, or a finite number. */
bool parse_size(const char *text, int64_t *size);
bool parse_scalar(const char *text, double *scalar);

typedef VECTOR(char *) Words;
Words split_words(Unit *unit, const char *text, char separator); /* gives at least one */
#endif
