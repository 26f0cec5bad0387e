/* expression.h: the expressions of `dirk layout`, such as composition((6,2):(8,2), (4,3):(3,1)). */
#ifndef LAYOUT_EXPRESSION_H
#define LAYOUT_EXPRESSION_H
#include "base/source.h"

/* The value of the one expression in the source, as text in the unit's memory; "" if the source is blank.
 * A fault fails the unit, at its column. */
const char *layout_expression_evaluate(Unit *unit, const Source *source);
#endif
