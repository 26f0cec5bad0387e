/* values.h: sizes, tensors and names as flags and tables write them. */
#ifndef PROFILE_SELECT_VALUES_H
#define PROFILE_SELECT_VALUES_H
#include "base/unit.h"
#include "profile/check/matrix.h"

/* Until a problem is settled, element may be NULL and layout LAYOUT_UNSAID. */
typedef struct {
    const ElementType *element;
    dirk_layout layout;
    bool is_conjugated;
    int run; /* of an interleaved layout, in elements, if a flag or a table gave one; otherwise 0 */
} TensorKind;
#define LAYOUT_UNSAID ((dirk_layout)(DIRK_COLUMN_INTERLEAVED + 1))

typedef struct {
    int64_t outer, inner; /* products at each level; 0 means 1 */
} Batch;

/* D's type where none is given. */
const ElementType *usual_result(const ElementType *a, const ElementType *b);

/* Whether the whole text is a size from 0 to 2^63 - 1 in decimal, or a finite number. */
bool parse_size(const char *text, int64_t *size);
bool parse_scalar(const char *text, double *scalar);

#define BATCH_SYNTAX "a count from 1 to 2^31 - 1, or two levels such as 8x4"
bool parse_batch(const char *text, Batch *batch);

/* A layout's name, or "c" or "h" for a conjugated column- or row-major matrix. */
#define LAYOUT_SYNTAX "row, column, c, h, nk32, tk32, nk64 or tk64"
bool parse_layout(const char *text, TensorKind *kind);

/* The name's index, in either case, among names that end with NULL; otherwise -1. */
int find_name(const char *name, const char *const *names);
const char *list_names(Unit *unit, const char *const *names); /* "a, b or c" */

extern const char *const accumulator_names[];
dirk_type accumulator_type(int index);

typedef VECTOR(const char *) Notes;
typedef VECTOR(char *) Words;
Words split_words(Unit *unit, const char *text, char separator); /* gives at least one */

/* group_sizes.c */
typedef struct {
    const char *text; /* as --problem-sizes takes them */
    const int32_t (*items)[3];
    int64_t count;
} GroupSizes;

/* Reads [MxNxK] for each group. An empty text gives NULL. */
bool parse_group_sizes(Unit *unit, const char *text, const GroupSizes **sizes);

/* From a file with a line MxNxK for each. */
const GroupSizes *group_sizes_in_file(Unit *unit, const char *path);
#endif
