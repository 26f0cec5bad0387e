#include "profile/select/values.h"
#include "base/text.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *const accumulator_names[] = {"default", "f16", "f32", "f64", "s32", "cf32", "cf64", NULL};

dirk_type accumulator_type(int index) {
    dirk_type type = index ? element_type_named(accumulator_names[index])->type : 0;
    return type == DIRK_CF32 ? DIRK_F32 : type == DIRK_CF64 ? DIRK_F64 : type;
}

const ElementType *usual_result(const ElementType *a, const ElementType *b) {
    const ElementType *input = is_integer_type(a) ? b : a;
    if (is_integer_type(input))
        return element_type_of(DIRK_S32);
    return element_bits(input->type) <= 8 ? element_type_of(DIRK_BF16)
           : input->type == DIRK_TF32     ? element_type_of(DIRK_F32)
                                          : input;
}

bool parse_size(const char *text, int64_t *size) {
    errno = 0;
    *size = strtoll(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && !errno;
}

bool parse_scalar(const char *text, double *scalar) {
    char *end;
    *scalar = strtod(text, &end);
    return end != text && !*end && isfinite(*scalar);
}

Words split_words(Unit *unit, const char *text, char separator) {
    Words words = {0};
    for (const char *end;; text = end + 1) {
        end = strchrnul(text, separator);
        PUSH(unit, words, unit_copy(unit, text, (size_t)(end - text)));
        if (!*end)
            return words;
    }
}

bool parse_batch(const char *text, Batch *batch) {
    char outer[24] = "1";
    const char *cross = strpbrk(text, "xX");
    if (cross && snprintf(outer, sizeof outer, "%.*s", (int)(cross - text), text) >= (int)sizeof outer)
        return false;
    return parse_size(outer, &batch->outer) && parse_size(cross ? cross + 1 : text, &batch->inner) && batch->outer &&
           batch->inner && (Wide)batch->outer * batch->inner <= INT32_MAX;
}

bool parse_layout(const char *text, TensorKind *kind) {
    int conjugated = find_name(text, (const char *[]){[DIRK_ROW_MAJOR] = "h", [DIRK_COLUMN_MAJOR] = "c", NULL});
    kind->is_conjugated = conjugated >= 0;
    if (kind->is_conjugated)
        kind->layout = (dirk_layout)conjugated;
    return kind->is_conjugated || layout_named(text, &kind->layout);
}

int find_name(const char *name, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (!strcasecmp(name, names[i]))
            return i;
    return -1;
}

const char *list_names(Unit *unit, const char *const *names) {
    Text list = {.unit = unit};
    for (int i = 0; names[i]; i++)
        text_format(&list, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
    return text_string(&list);
}
