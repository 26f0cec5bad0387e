/* compose.h: what the ways of composing two layouts share. Private to src/layout. */
#ifndef LAYOUT_COMPOSE_H
#define LAYOUT_COMPOSE_H
#include "layout/modes.h"

/* A leaf of the inner layout, and the modes that replace it. */
typedef struct {
    Int extent, step;
    Modes result;
} InnerLeaf;

typedef struct {
    Algebra *algebra;
    Layout outer, inner; /* for messages */
    Modes modes;         /* of the outer layout, coalesced; the last has no end */
    InnerLeaf **leaves;  /* those that move */
    uint32_t leaf_count;
} Composition;

/* Decides exactly. The leaves, and the extents of all modes but the last, are positive constants, and the leaves reach
 * the last mode. */
void compose_constants(const Composition *composition);

/* Needs extents and steps to divide one another, and assumes so where it cannot tell. */
void compose_run_time(const Composition *composition);

_Noreturn void compose_fail(const Composition *composition, const char *format, ...) PRINTF_LIKE(2, 3);
const char *inner_leaf_text(Algebra *algebra, const InnerLeaf *leaf);

/* Fails unless the layout has a mode for each entry of the tiler. */
void tiler_check_rank(Algebra *algebra, Layout layout, const Tiler *tiler);
#endif
