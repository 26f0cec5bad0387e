#include "profile/measure/trial.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 7 };

typedef struct {
    const Bench *bench;
    const Peer *peer;
    Outcome *outcome;
    Workload workload, peers_own;
    Side sides[2]; /* Dirk's comes first */
    int side_count;
    bool is_timed;
} Trial;

static PRINTF_LIKE(2, 3) void add_remark(Trial *trial, const char *format, ...) {
    char *remark = trial->outcome->remark;
    size_t used = strlen(remark);
    if (used)
        used += (size_t)snprintf(remark + used, REMARK_BYTES - used, "; ");
    va_list args;
    va_start(args, format);
    if (used < REMARK_BYTES)
        vsnprintf(remark + used, REMARK_BYTES - used, format, args);
    va_end(args);
}

static Showing *showing_of(const Trial *trial, const Side *side) {
    return side->plan ? &trial->outcome->peer : &trial->outcome->dirk;
}

static void describe_mistake(Trial *trial, const Side *side, const Finding *found) {
    char product[24] = "";
    if (found->is_in_batch)
        snprintf(product, sizeof product, "%" PRId64 ", ", found->product);
    add_remark(trial, "%s%s%s[%s%" PRId64 ", %" PRId64 "]%s is %.9g, not within %.2g of %.9g",
               side->plan ? trial->peer->name : "", side->plan ? "'s " : "", found->tensor, product, found->row,
               found->column,
               !found->is_complex    ? ""
               : found->is_imaginary ? ".imag"
                                     : ".real",
               found->got, found->tolerance, found->expected);
}

static dirk_status verify(Trial *trial, const Side *side) {
    const Method *method = &trial->bench->method;
    Showing *showing = showing_of(trial, side);
    Finding found = {0};
    if (side->plan && trial->peer->has_no_result) {
        *showing = (Showing){.verdict = VERDICT_NOT_VERIFIED, .seconds = side->seconds};
        return DIRK_OK;
    }
    TRY(side_compute(side));
    if (method->skips_verifying || side_is_right(side, &found)) {
        *showing =
            (Showing){method->skips_verifying ? VERDICT_NOT_VERIFIED : VERDICT_PASSED, side->seconds, found.error, 0};
    } else {
        showing->verdict = VERDICT_INCORRECT;
        describe_mistake(trial, side, &found);
    }
    bool saves = method->saving == SAVE_ALWAYS || (method->saving && showing->verdict == VERDICT_INCORRECT);
    return saves && !side->plan ? workload_save(side->workload) : DIRK_OK;
}

static void describe_kernel(Trial *trial) {
    const Workload *workload = &trial->workload;
    const Problem *problem = &workload->problem;
    const Chosen *chosen = &workload->chosen;
    Outcome *outcome = trial->outcome;
    memcpy(outcome->kernel, workload->kernel_name, sizeof outcome->kernel);
    if (!chosen->tiling.tile_m)
        return;
    outcome->configuration = configuration_of(chosen, device_info(workload->device)->arch, problem->a.element->type);
    outcome->splits = MAX(chosen->tiling.splits, 1);
    if (problem->splits > 1 && outcome->splits != problem->splits)
        add_remark(trial, "ran with split_k_slices=%d", outcome->splits);
    if ((problem->raster != RASTER_HEURISTIC || problem->swizzle > 1) && !chosen->is_specialised)
        add_remark(trial, "ran in the kernel's own raster order");
    if (problem->kernel && chosen->repacks)
        add_remark(trial, "ran after a kernel that brings an operand into the form that wgmma reads");
    else if (problem->kernel && problem->kernel->has_other_schedule)
        add_remark(trial, "ran warp-specialized");
    else if (problem->kernel && problem->kernel->filter[0])
        add_remark(trial, "ran with no stages in shared memory, and its pixels in the tensor's order");
}

static dirk_status add_dirk(Trial *trial, const Problem *problem) {
    const Bench *bench = trial->bench;
    Workload *workload = &trial->workload;
    TRY(workload_describe(workload, bench, problem));
    TRY(workload_plan(workload));
    /* The library may split a batch by its own choice, and a row that says so can be run again. */
    bool is_own_split = problem->splits ==
                        (workload->problem.kernel ? workload->problem.kernel->tiling : workload->chosen.tiling).splits;
    if (problem->splits > 1 && product_count(problem) > 1 && !is_own_split)
        return error_set(DIRK_INVALID_ARGUMENT, "split_k_slices and batch_count cannot both be above 1");
    describe_kernel(trial);
    if (bench->method.is_dry)
        return DIRK_OK;
    Side *side = &trial->sides[trial->side_count++];
    *side = (Side){.workload = workload};
    TRY(workload_allocate(workload, trial->is_timed));
    TRY(workload_fill(workload));
    if (!trial->is_timed)
        return DIRK_OK;
    int pause = bench->method.sleep_ms;
    nanosleep(&(struct timespec){pause / 1000, pause % 1000 * 1000000L}, NULL);
    for (int i = 0; i < MAX(bench->method.warmups, 1); i++)
        TRY(side_run(side, i % workload->copies));
    return device_synchronize(workload->device, bench->stream);
}

static dirk_status add_peer(Trial *trial, const Problem *problem) {
    const Peer *peer = trial->peer;
    Workload *workload = &trial->workload;
    Problem other = *problem;
    if ((peer->needs_other_problem && peer->needs_other_problem(problem, &other)) || trial->bench->method.skips_dirk) {
        workload = &trial->peers_own;
        TRY(workload_describe(workload, trial->bench, &other));
        TRY(workload_allocate(workload, trial->is_timed));
        TRY(workload_fill(workload));
    }
    Side *side = &trial->sides[trial->side_count];
    TRY(peer_choose(workload, side));
    trial->side_count++;
    if (other.beta != problem->beta)
        add_remark(trial, "%s ran with beta 0", peer->name);
    char remark[REMARK_BYTES] = "";
    if (peer->remark)
        peer->remark(side, remark);
    if (*remark)
        add_remark(trial, "%s", remark);
    return DIRK_OK;
}

/* A kernel's start overlaps the end of its like through dependent launch, but a model seldom runs two in a row. */
static dirk_status time_spaced(Trial *trial) {
    Side *sides = trial->sides, *end = sides + trial->side_count;
    bool is_short = false;
    for (Side *side = sides; side < end; side++) {
        double seconds = showing_of(trial, side)->seconds;
        is_short |= seconds > 0 && seconds < SHORT_MICROSECONDS * 1e-6;
        side->is_spaced = true;
    }
    if (!is_short)
        return DIRK_OK;
    TRY(sides_race(sides, trial->side_count, 0, ROUNDS));
    for (Side *side = sides; side < end; side++)
        if (showing_of(trial, side)->seconds > 0)
            showing_of(trial, side)->spaced_seconds = side->seconds;
    return DIRK_OK;
}

static dirk_status run(Trial *trial, const Problem *problem) {
    const Bench *bench = trial->bench;
    Outcome *outcome = trial->outcome;
    bool is_empty = counts_of(problem).work == 0;
    bool has_peer = bench_library(bench, trial->peer) && !is_empty && !bench->method.is_dry;
    trial->is_timed = bench_times(bench) && !is_empty;
    if (!bench->method.skips_dirk)
        TRY(add_dirk(trial, problem));
    else if (!has_peer)
        return error_set(DIRK_UNSUPPORTED, "%s is not run on %s", trial->peer->name,
                         is_empty ? "empty problems" : "this device");
    dirk_status status = has_peer ? add_peer(trial, problem) : DIRK_OK;
    if (status == DIRK_UNSUPPORTED && trial->side_count) {
        outcome->peer.verdict = VERDICT_UNSUPPORTED;
        add_remark(trial, "%s", dirk_last_error());
    } else {
        TRY(status);
    }
    if (trial->is_timed)
        TRY(sides_race(trial->sides, trial->side_count, 0, ROUNDS));
    for (int i = 0; i < trial->side_count && outcome->dirk.verdict != VERDICT_INCORRECT; i++)
        TRY(verify(trial, &trial->sides[i]));
    return time_spaced(trial);
}

Outcome outcome_without_trial(const Problem *problem, Verdict verdict) {
    Outcome outcome = {
        .dirk.verdict = verdict, .configuration = problem->configuration, .splits = (int)problem->splits};
    if (problem->kernel)
        memcpy(outcome.kernel, problem->kernel->name, sizeof outcome.kernel);
    return outcome;
}

Outcome run_trial(const Bench *bench, const Problem *problem) {
    Outcome outcome = outcome_without_trial(problem, VERDICT_NOT_RUN);
    Trial trial = {.bench = bench, .peer = problem->operation->peer, .outcome = &outcome};
    dirk_status status = run(&trial, problem);
    if (status != DIRK_OK) {
        outcome.dirk = outcome.peer = (Showing){0};
        outcome.dirk.verdict = status == DIRK_UNSUPPORTED        ? VERDICT_UNSUPPORTED
                               : status == DIRK_INVALID_ARGUMENT ? VERDICT_INVALID
                                                                 : VERDICT_FAILED;
        outcome.status = status;
        snprintf(outcome.remark, sizeof outcome.remark, "%s", dirk_last_error());
    }
    sides_drop_graphs(trial.sides, trial.side_count);
    for (size_t i = 0; i < COUNT_OF(trial.sides); i++)
        if (trial.sides[i].plan && trial.peer->free_plan)
            trial.peer->free_plan(trial.sides[i].plan);
    workload_free(&trial.workload);
    workload_free(&trial.peers_own);
    return outcome;
}
