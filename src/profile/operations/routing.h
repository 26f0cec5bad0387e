/* routing.h: the sizes of ranges, as a router would deal a matrix's lines out. They are the same in every run. */
#ifndef PROFILE_OPERATIONS_ROUTING_H
#define PROFILE_OPERATIONS_ROUTING_H
#include <stdint.h>

typedef enum {
    ROUTING_EQUAL, /* as nearly as they can be */
    ROUTING_EVEN,  /* each line takes a group at random */
    ROUTING_SKEWED /* and that of rank r in proportion to 1 / r */
} Routing;

typedef struct {
    Routing routing;
    int64_t groups, next_group;
    int64_t lines; /* that are left */
    double odds;   /* of the groups that are left */
    uint64_t draws;
} Router;

Router router_for(Routing routing, int64_t groups, int64_t lines);

/* The size of each group in turn. They add up to the lines. */
int64_t router_next(Router *router);
#endif
