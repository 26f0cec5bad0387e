/* shrink.h: the search for a smaller file. */
#ifndef CLI_REDUCE_SHRINK_H
#define CLI_REDUCE_SHRINK_H
#include "cli/reduce/outline.h"

typedef struct {
    Language language;
    Text best; /* shows the fault; is replaced by each smaller text that does */
    bool (*shows_fault)(void *context, const Text *text);
    void *context;
} Shrinking;

/* Goes on until no edit helps. The callback may end it sooner by unwinding best's unit. */
void shrink(Shrinking *shrinking);

size_t count_lines(const Text *text);
#endif
