#include "profile/trial.h"
#include "ops/gemm.h"
#include "profile/race.h"
#include "profile/reference.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROTATED_BYTES = 200 << 20, /* far more than the L2 cache holds */
    MOST_COPIES = 1024,
    FEWEST_LAUNCHES = 16,
    ROUNDS = 9,
    HEAT_ROUNDS = 3,
    FINALISTS = 3,
    MOST_WORKSPACE_BYTES = 128 << 20,
    DIRK = -1 /* in place of one of the peer's candidates */
};
enum { A, B, C, D, MATRICES };

typedef struct {
    const Bench *bench;
    Outcome *outcome;
    GemmInputs inputs;
    HostMatrix d, *matrices[MATRICES];
    Reference *reference;
    dirk_gemm_args args; /* of the first copy */
    DeviceAddress memory, workspace;
    size_t offsets[MATRICES], copy_bytes; /* each copy holds all four matrices */
    int copies, launches;
    CublasltPlan *plan;
    DeviceGraph *graphs[RACE_MOST_RUNNERS];
} Trial;

static DeviceAddress address_of(const Trial *trial, int matrix, int copy) {
    return trial->memory + (size_t)copy * trial->copy_bytes + trial->offsets[matrix];
}

static dirk_gemm_args args_for(const Trial *trial, int copy) {
    dirk_gemm_args args = trial->args;
    dirk_matrix *slots[MATRICES] = {&args.a, &args.b, &args.c, &args.d};
    for (int i = 0; i < MATRICES; i++)
        if (trial->matrices[i])
            *slots[i] = matrix_on_device(trial->matrices[i], (void *)(uintptr_t)address_of(trial, i, copy));
    return args;
}

static dirk_status describe(Trial *trial, const Problem *problem) {
    GemmInputs *inputs = &trial->inputs;
    *inputs = (GemmInputs){problem->alpha,
                           problem->beta,
                           {problem->a.element, problem->a.layout, problem->m, problem->k, NULL},
                           {problem->b.element, problem->b.layout, problem->k, problem->n, NULL},
                           {problem->c.element, problem->c.layout, problem->m, problem->n, NULL}};
    trial->d = (HostMatrix){problem->d.element, problem->d.layout, problem->m, problem->n, NULL};
    trial->args = (dirk_gemm_args){.size = sizeof trial->args,
                                   .alpha = problem->alpha,
                                   .beta = problem->beta,
                                   .m = problem->m,
                                   .n = problem->n,
                                   .k = problem->k};
    HostMatrix *matrices[MATRICES] = {&inputs->a, &inputs->b, problem->beta != 0 ? &inputs->c : NULL, &trial->d};
    for (int i = 0; i < MATRICES; i++) {
        HostMatrix *matrix = trial->matrices[i] = matrices[i];
        const char name[] = {(char)('A' + i), 0};
        if (!matrix)
            continue;
        if (!matrix->element->type)
            return error_set(DIRK_UNSUPPORTED, "Dirk has no GEMM with %s of type %s", name, matrix->element->name);
        TRY(matrix_allocate(matrix, name));
        trial->offsets[i] = trial->copy_bytes;
        trial->copy_bytes += round_up(matrix_bytes(matrix), 256);
    }
    return DIRK_OK;
}

static dirk_status allocate(Trial *trial, bool is_timed) {
    const Bench *bench = trial->bench;
    trial->copies = is_timed ? (int)MIN(ROTATED_BYTES / MAX(trial->copy_bytes, 1) + 1, MOST_COPIES) : 1;
    trial->launches = (int)round_up(FEWEST_LAUNCHES, (uint64_t)trial->copies);
    TRY(device_alloc(bench->device, trial->copy_bytes * (size_t)trial->copies, &trial->memory));
    dirk_gemm_args *args = &trial->args;
    *args = args_for(trial, 0);
    size_t wanted = 0;
    TRY(dirk_gemm_workspace_size(bench->handle, args, &wanted));
    args->workspace_bytes = MIN(wanted, MOST_WORKSPACE_BYTES);
    TRY(device_alloc(bench->device, args->workspace_bytes, &trial->workspace));
    args->workspace = (void *)(uintptr_t)trial->workspace;
    return gemm_kernel_name(bench->handle, args, trial->outcome->kernel, sizeof trial->outcome->kernel);
}

static dirk_status fill(Trial *trial) {
    Device *device = trial->bench->device;
    for (int i = A; i <= C && trial->matrices[i]; i++) {
        matrix_fill_gaussian(trial->matrices[i], trial->bench->seed + (uint64_t)i);
        TRY(device_upload(device, address_of(trial, i, 0), trial->matrices[i]->data, matrix_bytes(trial->matrices[i])));
    }
    for (int made = 1; made < trial->copies; made *= 2)
        TRY(device_copy(device, address_of(trial, A, made), trial->memory,
                        (size_t)MIN(made, trial->copies - made) * trial->copy_bytes));
    return reference_create(&trial->inputs, REFERENCE_BUDGET, &trial->reference);
}

static dirk_status multiply(const Trial *trial, int side, int copy) {
    dirk_gemm_args args = args_for(trial, copy);
    const Bench *bench = trial->bench;
    if (side != DIRK)
        return cublaslt_gemm(trial->plan, side, &args, bench->stream);
    return bench->gemm ? bench->gemm(bench->context, &args, bench->stream)
                       : dirk_gemm(bench->handle, &args, bench->stream);
}

/* Checks what a graph, or else one call, makes of a D full of NaN. */
static dirk_status verify(Trial *trial, int side, DeviceGraph *graph) {
    const Bench *bench = trial->bench;
    Outcome *outcome = trial->outcome;
    int copy = trial->copies - 1;
    DeviceAddress d = address_of(trial, D, copy);
    TRY(device_memset(bench->device, d, 0xFF, matrix_bytes(&trial->d)));
    TRY(graph ? device_graph_launch(bench->device, graph, bench->stream) : multiply(trial, side, copy));
    TRY(device_synchronize(bench->device, bench->stream));
    TRY(device_download(bench->device, trial->d.data, d, matrix_bytes(&trial->d)));
    Mismatch wrong;
    if (reference_check(trial->reference, &trial->d, &wrong))
        return DIRK_OK;
    snprintf(outcome->remark, sizeof outcome->remark, "%sD[%" PRId64 ", %" PRId64 "] is %.9g, not within %.2g of %.9g",
             side == DIRK ? "" : "cuBLASLt's ", wrong.row, wrong.column, wrong.got, wrong.tolerance, wrong.expected);
    outcome->peer_seconds = 0;
    if (side == DIRK) {
        outcome->verdict = VERDICT_INCORRECT;
        outcome->seconds = 0;
    }
    return DIRK_OK;
}

typedef struct {
    const Trial *trial;
    int side, first_copy, launches;
} Batch;

static dirk_status enqueue_batch(void *context) {
    const Batch *batch = context;
    for (int i = 0; i < batch->launches; i++)
        TRY(multiply(batch->trial, batch->side, (batch->first_copy + i) % batch->trial->copies));
    return DIRK_OK;
}

static void drop_graphs(Trial *trial) {
    for (size_t i = 0; i < COUNT_OF(trial->graphs); i++) {
        device_graph_destroy(trial->bench->device, trial->graphs[i]);
        trial->graphs[i] = NULL;
    }
}

/* Gives each side's time for one launch, and leaves its graph in trial->graphs. */
static dirk_status race_sides(Trial *trial, const int *sides, int count, int launches, int rounds, double *seconds) {
    const Bench *bench = trial->bench;
    drop_graphs(trial);
    for (int i = 0; i < count; i++) {
        Batch batch = {trial, sides[i], i * launches, launches};
        TRY(device_graph_capture(bench->device, bench->stream, enqueue_batch, &batch, &trial->graphs[i]));
    }
    TRY(race(bench->device, bench->stream, trial->graphs, count, rounds, seconds));
    for (int i = 0; i < count; i++)
        seconds[i] /= launches;
    return DIRK_OK;
}

/* Races the candidates, and sorts them fastest first. */
static dirk_status rank_candidates(Trial *trial, int *candidates, int count, int launches) {
    double seconds[RACE_MOST_RUNNERS];
    TRY(race_sides(trial, candidates, count, launches, HEAT_ROUNDS, seconds));
    for (int sorted = 0; sorted < count; sorted++)
        for (int i = sorted + 1; i < count; i++)
            if (seconds[i] < seconds[sorted]) {
                int candidate = candidates[sorted];
                double time = seconds[sorted];
                candidates[sorted] = candidates[i], seconds[sorted] = seconds[i];
                candidates[i] = candidate, seconds[i] = time;
            }
    return DIRK_OK;
}

/* A short heat for all, and then a full one for the fastest few. */
static dirk_status choose_candidate(Trial *trial, int *best) {
    TRY(cublaslt_plan(trial->bench->peer, &trial->args, &trial->plan));
    int candidates[CUBLASLT_MOST_CANDIDATES], count = 0;
    for (int i = 0; i < cublaslt_candidate_count(trial->plan); i++)
        if (multiply(trial, i, 0) == DIRK_OK)
            candidates[count++] = i;
    if (!count)
        return error_set(DIRK_UNSUPPORTED, "%s", dirk_last_error());
    const double heat_work = 3e11; /* multiply-adds: about a millisecond of a large GPU */
    double enough = heat_work / ((double)trial->args.m * (double)trial->args.n * (double)trial->args.k);
    TRY(rank_candidates(trial, candidates, count, (int)MIN(enough + 1, FEWEST_LAUNCHES)));
    TRY(rank_candidates(trial, candidates, MIN(count, FINALISTS), trial->launches));
    *best = candidates[0];
    return DIRK_OK;
}

static dirk_status measure(Trial *trial) {
    Outcome *outcome = trial->outcome;
    TRY(multiply(trial, DIRK, 0));
    TRY(device_synchronize(trial->bench->device, trial->bench->stream));
    int sides[2] = {DIRK, 0}, count = 1;
    if (trial->bench->peer) {
        dirk_status status = choose_candidate(trial, &sides[1]);
        if (status == DIRK_OK)
            count = 2;
        else if (status == DIRK_UNSUPPORTED)
            snprintf(outcome->remark, sizeof outcome->remark, "%s", dirk_last_error());
        else
            return status;
    }
    double seconds[2] = {0};
    TRY(race_sides(trial, sides, count, trial->launches, ROUNDS, seconds));
    outcome->seconds = seconds[0];
    outcome->peer_seconds = seconds[1];
    for (int i = 0; i < count && outcome->verdict == VERDICT_PASSED; i++)
        TRY(verify(trial, sides[i], trial->graphs[i]));
    return DIRK_OK;
}

static dirk_status run(Trial *trial, const Problem *problem) {
    bool is_timed = !device_info(trial->bench->device)->is_simulator && problem->m && problem->n && problem->k;
    TRY(describe(trial, problem));
    TRY(allocate(trial, is_timed));
    TRY(fill(trial));
    return is_timed ? measure(trial) : verify(trial, DIRK, NULL);
}

Outcome run_trial(const Bench *bench, const Problem *problem) {
    Outcome outcome = {.verdict = VERDICT_PASSED};
    Trial trial = {.bench = bench, .outcome = &outcome};
    dirk_status status = run(&trial, problem);
    char *reason = status == DIRK_OK ? NULL : strdup(dirk_last_error()); /* cleaning up may fail too */
    drop_graphs(&trial);
    cublaslt_plan_free(trial.plan);
    reference_free(trial.reference);
    device_free(bench->device, trial.memory);
    device_free(bench->device, trial.workspace);
    for (int i = 0; i < MATRICES; i++)
        free(trial.matrices[i] ? trial.matrices[i]->data : NULL);
    if (status != DIRK_OK) {
        outcome.verdict = status == DIRK_UNSUPPORTED ? VERDICT_UNSUPPORTED : VERDICT_FAILED;
        outcome.status = error_set(status, "%s", reason ? reason : "out of memory");
        outcome.seconds = outcome.peer_seconds = 0;
        snprintf(outcome.remark, sizeof outcome.remark, "%s", status == DIRK_UNSUPPORTED ? dirk_last_error() : "");
    }
    free(reason);
    return outcome;
}
