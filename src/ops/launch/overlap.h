/* overlap.h: refuses a call whose outputs overlap its inputs, each other or themselves. An operation lists the
 * footprint of each argument, and the check is exact: views may interleave, as two column blocks of a matrix do. */
#ifndef OPS_LAUNCH_OVERLAP_H
#define OPS_LAUNCH_OVERLAP_H
#include "base/error.h"

enum { MOST_FOOTPRINTS = 40, MOST_FOOTPRINT_AXES = 5 };

typedef enum { ACCESS_READ, ACCESS_WRITE } Access;

typedef struct {
    uint64_t extent, stride; /* the stride is in bytes */
} FootprintAxis;

/* The bytes of one argument: an element at `start` plus any combination of steps along the axes. */
typedef struct {
    const char *name; /* for errors */
    uint64_t start, element_bytes;
    uint64_t span; /* from the first byte to just past the last */
    Access access;
    /* An input and an output that have a bit of this in common may be the same elements in the same order, because
     * the kernel reads each element before it writes that one. Both must then list their axes in the same order. */
    unsigned in_place;
    int rank;
    FootprintAxis axes[MOST_FOOTPRINT_AXES];
} Footprint;

/* Only `count` needs a first value. Clearing the items would cost more than the check does. */
typedef struct {
    int count;
    Footprint items[MOST_FOOTPRINTS];
} Footprints;

/* Lists one element of `bytes`, which footprint_repeat can then make a tensor. An argument that is absent or empty has
 * an address or a size of 0, and overlaps nothing. */
static inline Footprint *footprint_add(Footprints *all, const char *name, Access access, uint64_t start,
                                       uint64_t bytes) {
    Footprint *footprint = &all->items[all->count];
    all->count += start && bytes;
    footprint->name = name;
    footprint->start = start;
    footprint->element_bytes = footprint->span = bytes;
    footprint->access = access;
    footprint->in_place = 0;
    footprint->rank = 0;
    return footprint;
}

/* Adds an axis, whose extent is at least 1. List the innermost first. */
static inline void footprint_repeat(Footprint *footprint, int64_t extent, int64_t stride_bytes) {
    if (extent == 1)
        return;
    footprint->axes[footprint->rank++] = (FootprintAxis){(uint64_t)extent, (uint64_t)stride_bytes};
    footprint->span += (uint64_t)(extent - 1) * (uint64_t)stride_bytes;
}

dirk_status check_overlaps(const Footprints *all);
#endif
