#include "runtime/library.h"
#include <string.h>

char *library_text(Unit *unit, const LibraryFile *file) {
    char *text = unit_alloc(unit, file->size + 1);
    const uint8_t *code = (const uint8_t *)file->packed;
    for (char *at = text; at < text + file->size; code++) {
        if (*code <= PACKED_ESCAPE) {
            code += *code == PACKED_ESCAPE;
            *at++ = (char)*code;
            continue;
        }
        const char *from = at - (code[1] | code[2] << 8);
        for (int left = *code - PACKED_ESCAPE; left; left--) /* it may read what it has just written */
            *at++ = *from++;
        code += 2;
    }
    text[file->size] = 0;
    return text;
}

/* "a.b" under root is root + "a/b.py", or root + "a/b/__init__.py" for a package. */
static const char *module_path(Unit *unit, const char *root, const char *name, bool is_package) {
    Text path = {.unit = unit};
    text_add(&path, root);
    for (const char *at = name; *at; at++)
        text_append(&path, *at == '.' ? "/" : at, 1);
    text_add(&path, is_package ? "/__init__.py" : ".py");
    return text_string(&path);
}

const Source *library_find_module(Unit *unit, const char *name, bool *is_package) {
    /* lib/ is the package dirk, and lib/python/ holds Python's own modules. */
    bool is_dirk = !strcmp(name, "dirk") || !strncmp(name, "dirk.", strlen("dirk."));
    for (int package = 0; package < 2; package++) {
        const char *path = module_path(unit, is_dirk ? "" : "dirk/python/", name, package) + strlen("dirk/");
        for (const LibraryFile *file = library_files; file->path; file++) {
            if (strcmp(file->path, path) != 0)
                continue;
            Source *source =
                source_add(unit, unit_format(unit, "<dirk>/%s", path), library_text(unit, file), file->size);
            source->is_library = true;
            *is_package = package;
            return source;
        }
    }
    return NULL;
}

const Source *module_find(Unit *unit, const char *folder, const char *name, bool *is_package) {
    const Source *source = library_find_module(unit, name, is_package);
    for (int package = 0; folder && !source && package < 2; package++) {
        source = source_read(unit, module_path(unit, folder, name, package));
        *is_package = package;
    }
    return source;
}
