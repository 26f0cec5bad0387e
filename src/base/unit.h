/* unit.h: one piece of work with its memory, sources and diagnostics. Everything is allocated from the unit, so a
 * failure unwinds to unit_protect with no clean-up. Use a unit from one thread at a time. */
#ifndef BASE_UNIT_H
#define BASE_UNIT_H
#include "base/common.h"
#include <dirk/dirk.h>
#include <setjmp.h>

/* A byte of one of the unit's sources, which are numbered end to end. 0 is nowhere. */
typedef uint32_t Loc;

/* A place, and the calls that led to it. */
typedef struct Site {
    Loc loc;
    const char *function; /* the one that holds loc */
    const struct Site *caller;
} Site;

typedef struct Diagnostic Diagnostic;
typedef struct Source Source;

typedef struct Unit {
    struct Chunk *chunks;
    char *free_from, *free_end;
    size_t allocated, memory_limit;
    uintptr_t stack_base;
    size_t stack_limit;
    jmp_buf *on_failure;
    dirk_status status; /* of the first error */
    Site site;          /* where the work is now; unit_fail reports here */
    Source *sources;    /* newest first */
    Diagnostic *diagnostics, *last_diagnostic;
    struct NameTable *names;
} Unit;

enum { DEFAULT_MEMORY_LIMIT = 768 << 20, DEFAULT_STACK_LIMIT = 176 << 10 };

void unit_init(Unit *unit);
void unit_free(Unit *unit);

/* Runs work, and returns DIRK_OK unless it failed or reported an error. Calls may nest. */
dirk_status unit_protect(Unit *unit, void (*work)(void *context), void *context);

/* Abandons the work, once its error has been reported. */
_Noreturn void unit_unwind(Unit *unit);

/* Fails with a [limit] error when the stack is nearly spent. Every recursion over input calls it. */
void unit_check_stack(Unit *unit);

/* Zeroed, aligned to 16 bytes, and never NULL: it fails the unit instead. */
void *unit_alloc(Unit *unit, size_t bytes) __attribute__((returns_nonnull));
void *unit_alloc_array(Unit *unit, size_t count, size_t item_bytes) __attribute__((returns_nonnull));
void *unit_copy(Unit *unit, const void *from, size_t bytes) __attribute__((returns_nonnull)); /* adds a NUL */
#define NEW(unit, Type) ((Type *)unit_alloc(unit, sizeof(Type)))
#define NEW_ARRAY(unit, Type, count) ((Type *)unit_alloc_array(unit, count, sizeof(Type)))

/* A growing array. All zeros is empty. */
#define VECTOR(Type)              \
    struct {                      \
        Type *items;              \
        uint32_t count, capacity; \
    }
void *unit_grow(Unit *unit, void *items, uint32_t count, uint32_t *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));
#define PUSH(unit, vector, ...)                                                                                   \
    do {                                                                                                          \
        __typeof__(*(vector).items) pushed_ = (__VA_ARGS__);                                                      \
        if ((vector).count == (vector).capacity)                                                                  \
            (vector).items = unit_grow(unit, (vector).items, (vector).count, &(vector).capacity, sizeof pushed_); \
        (vector).items[(vector).count++] = pushed_;                                                               \
    } while (0)
#endif
