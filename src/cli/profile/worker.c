/* worker.c: the process that holds the device. A GPU's fault spoils a whole process, and only its death ends a hang. */
#include "base/diagnostic.h"
#include "base/parallel.h"
#include "cli/profile/job.h"
#include <dirk/tuning.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { AHEAD_PER_CORE = 16, MANY_PROBLEMS = 64 };

void reuse_freed_memory(void) {
#ifdef M_MMAP_MAX
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

/* One write of this size to a pipe is atomic. */
_Static_assert(sizeof(Message) <= 4096, "a message must arrive whole");

static void send(int channel, Message message) {
    while (write(channel, &message, sizeof message) < 0)
        if (errno != EINTR)
            _exit(EXIT_BROKEN);
}

void keep_runnable_kernels(Job *job) {
    const Arch arch = job->results.machine.device.user_arch;
    if (job->capability && job->capability != arch.sm && !job->selection.names_kernels)
        unit_fail(&job->unit, "usage",
                  "--compute-capability selects among named kernels; --arch sets the library's target");
    select_for_capability(&job->unit, &job->selection, job->capability ? job->capability : arch.sm);
}

static dirk_status add_peers(const Job *job, Bench *bench, bool is_first, Machine *machine) {
    const Peer *missing = NULL;
    if (machine->device.is_simulator && job->method.skips_dirk)
        return error_set(DIRK_UNSUPPORTED, "--providers leaves out dirk, and the others need a GPU");
    for (int i = 0; i < PROFILED_OPERATIONS && !machine->device.is_simulator && !job->method.is_dry; i++) {
        const Peer *peer = operations[i]->peer;
        if (!has_problems_of(&job->selection, operations[i]) || !(peer->provider & job->method.providers) ||
            peer == missing)
            continue;
        dirk_status status = bench_add_peer(bench, peer);
        machine->peers[i].runs = status == DIRK_OK;
        if (status == DIRK_OK)
            machine->peers[i].version = peer->version ? peer->version(bench_library(bench, peer)) : 0;
        else if (job->method.skips_dirk)
            return status;
        else if (is_first)
            say("note", "timing Dirk alone (%s)", dirk_last_error());
        missing = status == DIRK_OK ? NULL : peer;
    }
    return DIRK_OK;
}

static dirk_status open_bench(const Job *job, Bench *bench, bool is_first, Machine *machine) {
    const char *warnings = "";
    const char *tuning = job->tuning ? job->tuning : getenv("DIRK_TUNING");
    unsetenv("DIRK_TUNING"); /* or each handle of each worker would repeat its warnings */
    TRY(bench_open(bench));
    if (tuning && *tuning)
        TRY(dirk_load_tuning(bench->handle, tuning, &warnings));
    if (is_first)
        fputs(warnings, stderr);
    *machine = (Machine){.device = *device_info(bench->device), .is_timed = bench_times(bench)};
    return add_peers(job, bench, is_first, machine);
}

static void narrow_step(void *job) { keep_runnable_kernels(job); }

static void compile_next(const Job *job, Bench *bench, uint32_t first, uint32_t end) {
    const Problems *problems = &job->selection.problems;
    if (job->selection.names_kernels && problems->count > MANY_PROBLEMS)
        say("note", "compiling the kernels of rows %u to %u, of %u", first + 1, end, problems->count);
    compile_ahead(bench, problems->items + first, end - first);
}

void work(Job *job, int channel, uint32_t first, uint32_t plain_end) {
    bool is_first = !job->results.problems.count;
    const char *named = getenv("DIRK_DEVICE");
    if (!is_first && job->results.machine.device.is_simulator && !job->options.device &&
        (!named || !names_simulator(named)))
        job->options.device = "sim"; /* the first worker has said why */
    choose_device(&job->options);
    reuse_freed_memory();
    Bench bench = {.method = job->method, .options = job->options};
    int status = finish(open_bench(job, &bench, is_first, &job->results.machine));
    if (status != EXIT_OK || (status = run_step(job, narrow_step, job)) != EXIT_OK)
        _exit(status);
    send(channel, (Message){MESSAGE_READY, .machine = job->results.machine});
    const Problems *problems = &job->selection.problems;
    for (uint32_t i = first; i < problems->count; i++)
        if (problems->items[i].kernel)
            bench_add_target(&bench, problems->items[i].kernel->arch); /* if it fails, so will the rows */
    for (uint32_t i = first, compiled_end = plain_end; i < problems->count; i++) {
        if (i >= compiled_end && !job->method.skips_dirk && !job->method.is_dry) {
            compiled_end = MIN(i + AHEAD_PER_CORE * (uint32_t)free_cores(), problems->count);
            send(channel, (Message){MESSAGE_COMPILING, .compiled_end = compiled_end});
            compile_next(job, &bench, i, compiled_end);
        }
        send(channel, (Message){.kind = MESSAGE_RUNNING});
        Outcome outcome = run_trial(&bench, &problems->items[i]);
        bool is_spoilt = outcome.dirk.verdict == VERDICT_FAILED &&
                         (outcome.status == DIRK_KERNEL_FAULT || device_synchronize(bench.device, NULL) != DIRK_OK);
        send(channel, (Message){MESSAGE_DONE, is_spoilt, .outcome = outcome});
        if (is_spoilt)
            break;
    }
    _exit(EXIT_OK);
}
