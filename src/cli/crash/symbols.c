/* symbols.c: names for addresses, from the symbol tables of ELF files. Unlike dladdr, it sees static functions. */
#include "cli/crash/crash.h"
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *bytes;
    size_t length;
} Image;

/* NULL unless the table lies inside the file. */
static const void *table_at(Image image, size_t offset, size_t bytes, size_t alignment) {
    return offset <= image.length && bytes <= image.length - offset && offset % alignment == 0 ? image.bytes + offset
                                                                                               : NULL;
}

static const char *search(Unit *unit, Image image, const ElfW(Shdr) * table, const ElfW(Shdr) * strings,
                          uintptr_t address) {
    const ElfW(Sym) *symbols = table_at(image, table->sh_offset, table->sh_size, sizeof(void *));
    const char *names = table_at(image, strings->sh_offset, strings->sh_size, 1);
    for (size_t i = 0; symbols && names && i < table->sh_size / sizeof *symbols; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || address - symbol->st_value >= symbol->st_size ||
            symbol->st_name >= strings->sh_size)
            continue;
        const char *start = names + symbol->st_name;
        char *name = unit_copy(unit, start, strnlen(start, strings->sh_size - symbol->st_name));
        name[strcspn(name, ".@")] = 0; /* the compiler's ".cold" and ".isra.0", and a version */
        return name;
    }
    return NULL;
}

static const char *search_image(Unit *unit, Image image, uintptr_t address) {
    const ElfW(Ehdr) *header = table_at(image, 0, sizeof *header, 1);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    const ElfW(Shdr) *sections = table_at(image, header->e_shoff, header->e_shnum * sizeof *sections, sizeof(void *));
    const char *name = NULL;
    for (size_t i = 0; sections && !name && i < header->e_shnum; i++) {
        const ElfW(Shdr) *table = &sections[i];
        if ((table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM) && table->sh_link < header->e_shnum)
            name = search(unit, image, table, &sections[table->sh_link], address);
    }
    return name;
}

const char *symbol_at(Unit *unit, const char *path, uintptr_t address) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat info;
    void *bytes = fstat(file, &info) ? MAP_FAILED : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return NULL;
    const char *name = search_image(unit, (Image){bytes, (size_t)info.st_size}, address);
    munmap(bytes, (size_t)info.st_size);
    return name;
}
