#include "profile/operations/routing.h"
#include "profile/check/random.h"
#include <math.h>

/* The ranks are shuffled by a prime that is larger than any number of groups. */
static double odds_of(const Router *router, int64_t group) {
    const int64_t prime = 2147483647;
    return router->routing == ROUTING_SKEWED ? 1.0 / (double)(1 + (group + 1) * prime % router->groups) : 1;
}

Router router_for(Routing routing, int64_t groups, int64_t lines) {
    Router router = {routing, groups, .lines = lines};
    for (int64_t group = 0; group < groups; group++)
        router.odds += odds_of(&router, group);
    return router;
}

/* From just above 0 to 1. */
static double draw(Router *router) { return 1 - random_fraction(random_word(0, router->draws++)); }

/* How many of the lines that are left take a group, if each does so with this chance. A few are counted by the gaps
 * between them, and many are normally distributed. */
static double binomial(Router *router, double chance) {
    enum { MANY = 64 };
    double lines = (double)router->lines, mean = lines * chance, count = 0;
    if (mean > MANY) {
        double radius = sqrt(-2 * log(draw(router)) * mean * (1 - chance));
        return round(mean + radius * cos(2 * M_PI * draw(router)));
    }
    while ((lines -= 1 + floor(log(draw(router)) / log1p(-chance))) >= 0)
        count++;
    return count;
}

int64_t router_next(Router *router) {
    int64_t group = router->next_group++, left = router->groups - group;
    double odds = odds_of(router, group);
    int64_t size = router->lines / left;
    if (router->routing != ROUTING_EQUAL && left > 1) {
        double drawn = binomial(router, odds / router->odds);
        size = (int64_t)fmin(fmax(drawn, 0), (double)router->lines);
    }
    router->lines -= size;
    router->odds -= odds;
    return size;
}
