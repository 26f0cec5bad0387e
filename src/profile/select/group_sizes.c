/* group_sizes.c: reads the sizes of groups, as cutlass_profiler takes them in a flag or a file. */
#include "base/diagnostic.h"
#include "base/source.h"
#include "profile/select/values.h"
#include <errno.h>
#include <string.h>

typedef VECTOR(int32_t) Numbers;

/* Reads MxNxK. */
static bool add_group(Unit *unit, const char *text, Numbers *numbers) {
    const Words words = split_words(unit, text, 'x');
    for (uint32_t i = 0; i < words.count; i++) {
        int64_t size;
        if (!parse_size(words.items[i], &size) || size > INT32_MAX)
            return false;
        PUSH(unit, *numbers, (int32_t)size);
    }
    return words.count == 3;
}

static const GroupSizes *sizes_from(Unit *unit, Numbers numbers) {
    Text text = {.unit = unit};
    for (const int32_t *group = numbers.items; group < numbers.items + numbers.count; group += 3)
        text_format(&text, "[%dx%dx%d]", group[0], group[1], group[2]);
    const GroupSizes sizes = {text_string(&text), (const int32_t(*)[3])numbers.items, numbers.count / 3};
    return (const GroupSizes *)unit_copy(unit, &sizes, sizeof sizes);
}

bool parse_group_sizes(Unit *unit, const char *text, const GroupSizes **sizes) {
    Numbers numbers = {0};
    for (const char *end; *text; text = end + 1)
        if (*text != '[' || !(end = strchr(text, ']')) ||
            !add_group(unit, unit_copy(unit, text + 1, (size_t)(end - text - 1)), &numbers))
            return false;
    *sizes = numbers.count ? sizes_from(unit, numbers) : NULL;
    return true;
}

const GroupSizes *group_sizes_in_file(Unit *unit, const char *path) {
    static const char gaps[] = " \t\r";
    const Source *source = source_read(unit, path);
    if (!source)
        unit_fail(unit, "name", "cannot read '%s': %s", path, strerror(errno));
    Numbers numbers = {0};
    const Words lines = split_words(unit, source->text, '\n');
    for (uint32_t i = 0; i < lines.count; i++) {
        const char *start = lines.items[i] + strspn(lines.items[i], gaps), *end = start + strcspn(start, gaps);
        if (end[strspn(end, gaps)] ||
            (*start && !add_group(unit, unit_copy(unit, start, (size_t)(end - start)), &numbers)))
            unit_fail(unit, "syntax", "line %u of '%s' must be a group's sizes, such as 16x32x64", i + 1, path);
    }
    if (!numbers.count || strlen(source->text) != source->length)
        unit_fail(unit, "syntax", "'%s' must be text, with a line such as 16x32x64 for each group", path);
    return sizes_from(unit, numbers);
}
