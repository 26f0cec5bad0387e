/* edits.h: the ways to make a file smaller. */
#ifndef CLI_REDUCE_EDITS_H
#define CLI_REDUCE_EDITS_H
#include "cli/reduce/outline.h"

typedef enum { SPACING_KEPT, SPACING_NO_COMMENTS, SPACING_ONE_LINE } Spacing;

enum { MOST_RENAMINGS = 4 };

typedef struct {
    uint32_t from;  /* a token that spells the name */
    const char *to; /* NULL ends the list */
} Renaming;

/* Replaces some bytes with a part of themselves, or with a literal. */
typedef struct {
    Range cut, kept;
    const char *literal; /* may be NULL */
    uint32_t dedent;     /* of the kept lines */
    Spacing spacing;     /* of the kept part */
    Range scope;         /* of the renamings */
    Renaming renamings[MOST_RENAMINGS];
    const Range *dropped; /* tokens elsewhere that go too */
    uint32_t dropped_count;
    uint32_t number; /* in order of proposing */
} Edit;

typedef struct {
    Outline outline;
    uint32_t depth; /* of the blocks to work on, for the passes that take one */
    uint32_t run;   /* how many statements or lines to delete at once */
    VECTOR(Edit) edits;
} Proposals;

/* Each adds its edits; those for one place come best first. */
typedef void Pass(Proposals *proposals);
Pass propose_no_comments, propose_deletions, propose_pairs, propose_unwrapping, propose_bypasses, propose_lines;
Pass propose_inlining, propose_expressions, propose_parameters;

void propose(Proposals *proposals, Edit edit);

/* The bytes from the first of some tokens to the last. */
Range bytes_of(const Outline *outline, Range tokens);
const char *spelling_of(const Outline *outline, Range tokens);
const char *name_at(const Outline *outline, uint32_t token);

/* A Python expression's spelling, in parentheses if it needs them to be an operand. */
const char *as_python_operand(const Outline *outline, Range tokens);

/* The next comma outside brackets, or the limit. */
uint32_t item_end(const Outline *outline, uint32_t at, uint32_t limit);

/* Replaces the result's text with the edited file. */
void edit_apply(const Outline *outline, const Edit *edit, Text *result);
#endif
