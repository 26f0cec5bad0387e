#include "cli/reduce/shrink.h"
#include "base/diagnostic.h"
#include "cli/reduce/edits.h"
#include <stdlib.h>

enum { REMEMBERED_TRIES = 1 << 18 };

typedef struct {
    Shrinking *shrinking;
    Text candidate;
    uint64_t *rejected; /* hashes; a newer one may take an older one's slot */
    Unit scratch;       /* holds the proposals for the best text */
    Pass *pass;
    Proposals proposals;
    uint32_t deepest, longest; /* of the blocks: their depth, and the statements at the depth in hand */
} Search;

size_t count_lines(const Text *text) {
    size_t lines = 0;
    for (size_t i = 0; i < text->length; i++)
        lines += text->bytes[i] == '\n' || i + 1 == text->length;
    return lines;
}

static int last_first(const void *a, const void *b) {
    const Edit *x = a, *y = b;
    if (x->cut.start != y->cut.start)
        return x->cut.start > y->cut.start ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

static void list_edits(void *context) {
    Search *search = context;
    Proposals *proposals = &search->proposals;
    outline_read(&proposals->outline);
    search->deepest = search->longest = 0;
    for (uint32_t i = 0; i < proposals->outline.blocks.count; i++) {
        const Block *block = &proposals->outline.blocks.items[i];
        search->deepest = MAX(search->deepest, block->depth);
        if (block->depth == proposals->depth)
            search->longest = MAX(search->longest, block->statements.count);
    }
    if (search->pass)
        search->pass(proposals);
    if (proposals->edits.count)
        qsort(proposals->edits.items, proposals->edits.count, sizeof(Edit), last_first);
}

static void read_best(Search *search, Pass *pass, uint32_t depth, uint32_t run) {
    Text *best = &search->shrinking->best;
    unit_free(&search->scratch);
    search->pass = pass;
    search->proposals = (Proposals){.outline = {.unit = &search->scratch,
                                                .language = search->shrinking->language,
                                                .text = text_string(best),
                                                .length = (uint32_t)best->length},
                                    .depth = depth,
                                    .run = run};
    if (unit_protect(&search->scratch, list_edits, search) != DIRK_OK)
        unit_fail(best->unit, "limit", "there is not enough memory to shrink this file further");
}

/* Fewer lines count before fewer bytes, so that the search ends. */
static bool try_edit(Search *search, const Edit *edit) {
    Shrinking *shrinking = search->shrinking;
    Text *candidate = &search->candidate, old = shrinking->best;
    edit_apply(&search->proposals.outline, edit, candidate);
    size_t lines = count_lines(candidate), old_lines = count_lines(&old);
    if (lines > old_lines || (lines == old_lines && candidate->length >= old.length))
        return false;
    uint64_t hash = hash_bytes(candidate->bytes, candidate->length), *slot = &search->rejected[hash % REMEMBERED_TRIES];
    if (*slot == hash || !shrinking->shows_fault(shrinking->context, candidate)) {
        *slot = hash;
        return false;
    }
    shrinking->best = *candidate;
    *candidate = old;
    return true;
}

/* From the file's end to its start: uses go before their definitions, and the text still to come keeps its place. */
static bool sweep(Search *search, Pass *pass, uint32_t depth, uint32_t run) {
    bool has_shrunk = false;
    uint32_t cursor = UINT32_MAX;
    read_best(search, pass, depth, run);
    for (uint32_t i = 0; i < search->proposals.edits.count;) {
        const Edit *edit = &search->proposals.edits.items[i++];
        if (edit->cut.start > cursor || !try_edit(search, edit))
            continue;
        has_shrunk = true;
        /* An expression may shrink again where it is, but what follows a statement has had its turn. */
        if (pass != propose_expressions && !edit->cut.start)
            break;
        cursor = edit->cut.start - (pass != propose_expressions);
        read_best(search, pass, depth, run);
        i = 0;
    }
    return has_shrunk;
}

static bool sweep_runs(Search *search, Pass *pass, uint32_t depth, size_t longest) {
    bool has_shrunk = false;
    uint32_t run = 1;
    while (run < longest)
        run *= 2;
    for (; run; run /= 2)
        has_shrunk |= sweep(search, pass, depth, run);
    return has_shrunk;
}

static bool delete_statements(Search *search) {
    bool has_shrunk = false;
    for (uint32_t depth = 0;; depth++) {
        read_best(search, NULL, depth, 0);
        if (depth > search->deepest)
            return has_shrunk;
        has_shrunk |= sweep_runs(search, propose_deletions, depth, search->longest);
    }
}

/* The passes that cost most tries for each line wait until the others slow down. */
static void search_all(void *context) {
    Search *search = context;
    for (bool has_shrunk = true; has_shrunk;) {
        size_t lines = count_lines(&search->shrinking->best);
        has_shrunk = sweep(search, propose_no_comments, 0, 0);
        has_shrunk |= delete_statements(search);
        has_shrunk |= sweep(search, propose_unwrapping, 0, 0);
        has_shrunk |= sweep(search, propose_bypasses, 0, 0);
        if (has_shrunk && count_lines(&search->shrinking->best) < lines - lines / 8)
            continue;
        has_shrunk |= sweep(search, propose_pairs, 0, 0);
        has_shrunk |= sweep(search, propose_parameters, 0, 0);
        has_shrunk |= sweep(search, propose_expressions, 0, 0);
        has_shrunk = has_shrunk || sweep(search, propose_inlining, 0, 0) ||
                     sweep_runs(search, propose_lines, 0, count_lines(&search->shrinking->best));
    }
}

void shrink(Shrinking *shrinking) {
    Unit *unit = shrinking->best.unit;
    Search search = {shrinking, {.unit = unit}, .rejected = NEW_ARRAY(unit, uint64_t, REMEMBERED_TRIES)};
    unit_init(&search.scratch);
    unit_protect(unit, search_all, &search);
    unit_free(&search.scratch);
}
