/* support.h: what the benchmarks' programs share. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H
#include <dirk/dirk.h>
#include <err.h>
#include <time.h>

static inline void check(dirk_status status) {
    if (status != DIRK_OK)
        errx(1, "%s", dirk_last_error());
}

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}
#endif
