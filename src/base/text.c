#include "base/text.h"
#include "base/floats.h"
#include <ctype.h>
#include <string.h>

static void reserve(Text *text, size_t more) {
    if (more < text->capacity - text->length)
        return;
    size_t capacity = MAX(text->length + more + 1, MAX(2 * text->capacity, 64));
    char *bytes = unit_alloc(text->unit, capacity);
    text->bytes = text->length ? memcpy(bytes, text->bytes, text->length) : bytes;
    text->capacity = capacity;
}

void text_append(Text *text, const char *bytes, size_t length) {
    if (!length)
        return;
    reserve(text, length);
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
}

void text_add(Text *text, const char *string) { text_append(text, string, strlen(string)); }

void text_vformat(Text *text, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    reserve(text, 1);
    size_t room = text->capacity - text->length;
    int length = plain_vformat(text->bytes + text->length, room, format, args);
    if (length > 0 && (size_t)length >= room) {
        reserve(text, (size_t)length);
        plain_vformat(text->bytes + text->length, (size_t)length + 1, format, again);
    }
    text->length += (size_t)MAX(length, 0);
    va_end(again);
}

void text_format(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_vformat(text, format, args);
    va_end(args);
}

void text_add_integer(Text *text, Wide number) {
    char digits[48], *end = digits + sizeof digits, *first = end;
    __extension__ unsigned __int128 rest = number < 0 ? -(unsigned __int128)number : (unsigned __int128)number;
    for (; rest > UINT64_MAX; rest /= 10)
        *--first = (char)('0' + rest % 10);
    for (uint64_t small = (uint64_t)rest; small || first == end; small /= 10)
        *--first = (char)('0' + small % 10);
    if (number < 0)
        *--first = '-';
    text_append(text, first, (size_t)(end - first));
}

const char *text_string(Text *text) {
    if (!text->bytes)
        return "";
    text->bytes[text->length] = 0;
    return text->bytes;
}

const char *unit_format(Unit *unit, const char *format, ...) {
    Text text = {.unit = unit};
    va_list args;
    va_start(args, format);
    text_vformat(&text, format, args);
    va_end(args);
    return text_string(&text);
}

typedef struct NameTable {
    size_t count, bucket_count;
    Name *buckets[];
} NameTable;

static void insert_name(NameTable *table, Name *name) {
    Name **bucket = &table->buckets[name->hash & (table->bucket_count - 1)];
    name->next_in_bucket = *bucket;
    *bucket = name;
    table->count++;
}

static void grow_names(Unit *unit) {
    NameTable *old = unit->names;
    size_t bucket_count = old ? 4 * old->bucket_count : 2048;
    NameTable *table = unit_alloc(unit, sizeof(NameTable) + bucket_count * sizeof(Name *));
    table->bucket_count = bucket_count;
    for (size_t i = 0; old && i < old->bucket_count; i++)
        for (Name *name = old->buckets[i], *next; name; name = next) {
            next = name->next_in_bucket;
            insert_name(table, name);
        }
    unit->names = table;
}

const Name *name_intern(Unit *unit, const char *bytes, size_t length) {
    if (!unit->names || unit->names->count > unit->names->bucket_count)
        grow_names(unit);
    uint32_t hash = (uint32_t)hash_bytes(bytes, length);
    for (Name *name = unit->names->buckets[hash & (unit->names->bucket_count - 1)]; name; name = name->next_in_bucket)
        if (name->hash == hash && name->length == length && (!length || !memcmp(name->text, bytes, length)))
            return name;
    Name *name = unit_alloc(unit, sizeof(Name) + length + 1);
    name->hash = hash;
    name->length = (uint32_t)length;
    if (length)
        memcpy(name->text, bytes, length);
    insert_name(unit->names, name);
    return name;
}

const Name *name_of(Unit *unit, const char *string) { return name_intern(unit, string, strlen(string)); }

void nearest_consider(Nearest *nearest, const char *candidate) {
    enum { LONGEST = 63 };
    size_t rows = strlen(nearest->word), columns = strlen(candidate), row[LONGEST + 1];
    if (rows > LONGEST || columns > LONGEST)
        return;
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 1; i <= rows; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= columns; j++) {
            bool same = tolower((unsigned char)nearest->word[i - 1]) == tolower((unsigned char)candidate[j - 1]);
            size_t best = MIN(diagonal + !same, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    size_t distance = row[columns];
    if (distance <= (rows + 2) / 3 && distance < rows && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
