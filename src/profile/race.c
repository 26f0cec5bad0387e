#include "profile/race.h"
#include <stdlib.h>

static int compare_doubles(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}

static int runner_at(int place, int count) { return (place / count + place % count) % count; }

/* Everything is enqueued before anything is read, so the GPU never idles. Run i lies between events i and i + 1. */
static dirk_status run_rounds(Device *device, dirk_stream stream, DeviceGraph *const *graphs, int count, int rounds,
                              DeviceEvent **events, double *seconds) {
    for (int i = 0; i < count; i++)
        TRY(device_graph_launch(device, graphs[i], stream));
    TRY(device_event_record(device, stream, &events[0]));
    for (int place = 0; place < count * rounds; place++) {
        TRY(device_graph_launch(device, graphs[runner_at(place, count)], stream));
        TRY(device_event_record(device, stream, &events[place + 1]));
    }
    double times[RACE_MOST_RUNNERS][RACE_MOST_ROUNDS];
    for (int place = 0; place < count * rounds; place++)
        TRY(device_event_seconds(device, events[place], events[place + 1],
                                 &times[runner_at(place, count)][place / count]));
    for (int i = 0; i < count; i++)
        seconds[i] = median(times[i], (size_t)rounds);
    return DIRK_OK;
}

dirk_status race(Device *device, dirk_stream stream, DeviceGraph *const *graphs, int count, int rounds,
                 double *seconds) {
    DeviceEvent *events[RACE_MOST_RUNNERS * RACE_MOST_ROUNDS + 1] = {0};
    dirk_status status = run_rounds(device, stream, graphs, count, rounds, events, seconds);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        device_event_destroy(device, events[i]);
    return status;
}
