/* embed OUTPUT TABLE ROOT PATH...: writes the files at ROOT/PATH into a C file, packed as src/runtime/library.h
 * describes. */
#include "runtime/library.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1 << 20, BUCKETS = 1 << 16 };

static unsigned char text[MOST_BYTES + 2];
/* For each hash of a match's first bytes, the places that have it, latest first. Both count from 1. */
static uint32_t latest[BUCKETS], earlier[MOST_BYTES];

static void put(FILE *out, uint32_t byte) { fprintf(out, "\\x%02x", byte & 0xFF); }

static void remember(uint32_t place) {
    uint32_t *bucket = &latest[(text[place] * 961U + text[place + 1] * 31U + text[place + 2]) % BUCKETS];
    earlier[place] = *bucket;
    *bucket = place + 1;
}

static uint32_t longest_match(uint32_t place, uint32_t size, uint32_t *distance) {
    uint32_t best = 0;
    for (uint32_t from = earlier[place]; from && place - (from - 1) <= UINT16_MAX; from = earlier[from - 1]) {
        uint32_t length = 0;
        while (length < PACKED_LONGEST && place + length < size && text[from - 1 + length] == text[place + length])
            length++;
        if (length > best) {
            best = length;
            *distance = place - (from - 1);
        }
    }
    return best;
}

static void pack(FILE *out, uint32_t size) {
    memset(latest, 0, sizeof latest);
    for (uint32_t place = 0; place < size; place++)
        remember(place);
    for (uint32_t place = 0; place < size;) {
        uint32_t distance = 0, length = longest_match(place, size, &distance);
        if (length >= PACKED_SHORTEST) {
            put(out, PACKED_ESCAPE + length);
            put(out, distance);
            put(out, distance >> 8);
            place += length;
            continue;
        }
        if (text[place] >= PACKED_ESCAPE)
            put(out, PACKED_ESCAPE);
        put(out, text[place++]);
    }
}

static _Noreturn void fail(const char *path) {
    perror(path);
    exit(1);
}

int main(int count, char **arguments) {
    FILE *out = fopen(arguments[1], "w");
    if (!out)
        fail(arguments[1]);
    fprintf(
        out,
        "#include \"runtime/library.h\"\n#define FILE_AT(path, size, bytes) {path, size, bytes, sizeof bytes - 1}\n");
    fprintf(out, "const LibraryFile %s[] = {\n", arguments[2]);
    for (int i = 4; i < count; i++) {
        char *path;
        FILE *in = asprintf(&path, "%s/%s", arguments[3], arguments[i]) < 0 ? NULL : fopen(path, "rb");
        uint32_t size = in ? (uint32_t)fread(text, 1, MOST_BYTES - 1, in) : 0;
        if (!in || !feof(in))
            fail(arguments[i]);
        fclose(in);
        free(path);
        fprintf(out, "    FILE_AT(\"%s\", %u, \"", arguments[i], size);
        pack(out, size);
        fprintf(out, "\"),\n");
    }
    fprintf(out, "    {0},\n};\n");
    if (fclose(out) != 0)
        fail(arguments[1]);
    return 0;
}
