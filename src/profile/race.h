/* race.h: times graphs against each other. Clocks drift with load, so only times from one race compare. */
#ifndef PROFILE_RACE_H
#define PROFILE_RACE_H
#include "device/device.h"

enum { RACE_MOST_RUNNERS = 16, RACE_MOST_ROUNDS = 15 };

/* After a round to warm up, runs the graphs back to back for an odd number of rounds, each of which another graph
 * starts. seconds gets each graph's median time. */
dirk_status race(Device *device, dirk_stream stream, DeviceGraph *const *graphs, int count, int rounds,
                 double *seconds);

double median(double *values, size_t count); /* sorts them */
#endif
