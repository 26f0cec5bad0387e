/* libdirk, with calls to list, force and time the kernels' tilings. tests/gemm/tilings.py is its interface. */
#include "ops/blas/blas.h"
#include "ops/gemm/hopper/costs.h"
#include "profile/catalogue/plans.h"
#include "profile/measure/race.h"

#define AS_COST_NAME(name, value, ...) #name,
static const char *const cost_names[COST_COUNT] = {COSTS(AS_COST_NAME)};

static const Operation *const operations[] = {&gemm_operation, &blas_operation, &conv_operation};

/* A public call, with a tiling for whichever kernel takes the problem. */
DIRK_API dirk_status tilings_launch(int operation, dirk_handle *handle, const void *args, const Tiling *tiling,
                                    dirk_stream stream) {
    return operation_launch(operations[operation], handle, args, &(Overrides){.tiling = tiling}, stream);
}

typedef struct {
    uint64_t seed, least;
    Tiling tiling;
} Lottery;

static void draw(void *context, const Family *family, const void *shape, const Tiling *tiling) {
    (void)family, (void)shape;
    Lottery *lottery = context;
    lottery->seed = hash_mix(hash_mix(lottery->seed, 1), 0);
    if (lottery->seed <= lottery->least) {
        lottery->least = lottery->seed;
        lottery->tiling = *tiling;
    }
}

/* A public call, with any one of the tilings that its kernel offers, as a tuning file could ask for. */
DIRK_API dirk_status tilings_launch_any(int operation, dirk_handle *handle, const void *args, uint64_t seed) {
    Lottery lottery = {.seed = seed, .least = UINT64_MAX};
    Workspace workspace = brought_workspace(operations[operation], args);
    Launcher launcher = launcher_for(handle, &workspace);
    launcher.overrides.survey = &(Survey){.visit = draw, .context = &lottery};
    TRY(operation_dispatch(operations[operation], &launcher, args));
    return operation_launch(operations[operation], handle, args, &(Overrides){.preferred = &lottery.tiling}, NULL);
}

/* That a product needs with this tiling, or with its own for NULL. */
DIRK_API dirk_status tilings_workspace_size(dirk_handle *handle, const dirk_gemm_args *args, const Tiling *tiling,
                                            size_t *bytes) {
    Workspace endless = {.address = PLANNING_ADDRESS + 1, .bytes = SIZE_MAX};
    Launcher launcher = launcher_for(handle, &endless);
    launcher.overrides.tiling = tiling;
    dirk_status status = operation_dispatch(&gemm_operation, &launcher, args);
    *bytes = endless.needed;
    return status;
}

typedef struct {
    Chosen *chosen;
    long *launches;
} Notes;

static dirk_status note(const Launcher *launcher, KernelCall *call) {
    const Notes *notes = launcher->context;
    chosen_note(notes->chosen, launcher, call);
    ++*notes->launches;
    return DIRK_OK;
}

/* What a call would choose with the workspace that it brings, and how many kernels it would launch. */
DIRK_API dirk_status tilings_plan(int operation, dirk_handle *handle, const void *args, Chosen *chosen,
                                  long *launches) {
    Workspace workspace = brought_workspace(operations[operation], args);
    Launcher launcher = launcher_for(handle, &workspace);
    launcher.take = note;
    launcher.context = &(Notes){chosen, launches};
    return operation_dispatch(operations[operation], &launcher, args);
}

typedef struct {
    HopperShape *shape;
    Tiling *end;
} List;

static void append(void *context, const Family *family, const void *shape, const Tiling *tiling) {
    List *list = context;
    if (family == &hopper_gemm_family) {
        *list->shape = *(const HopperShape *)shape;
        *list->end++ = *tiling;
    }
}

/* Returns their number, which is 0 if the Hopper kernel does not take the problem. */
DIRK_API long tilings_list(dirk_handle *handle, const dirk_gemm_args *args, HopperShape *shape, Tiling *tilings) {
    List list = {shape, tilings};
    Workspace workspace = brought_workspace(&gemm_operation, args);
    Launcher launcher = launcher_for(handle, &workspace);
    launcher.overrides.survey = &(Survey){.visit = append, .context = &list};
    return operation_dispatch(&gemm_operation, &launcher, args) == DIRK_OK ? list.end - tilings : 0;
}

typedef struct {
    Tiling *tilings;
    double *costs;
    long count;
} Offers;

static void note_offer(void *context, const Family *family, const void *shape, const Tiling *tiling) {
    Offers *offers = context;
    offers->costs[offers->count] = family->cost(shape, tiling);
    offers->tilings[offers->count++] = *tiling;
}

/* Those of whichever kernel takes the product, with their costs. Returns their number. */
DIRK_API long tilings_all(dirk_handle *handle, const dirk_gemm_args *args, Tiling *tilings, double *costs) {
    Offers offers = {tilings, costs, 0};
    Workspace workspace = brought_workspace(&gemm_operation, args);
    Launcher launcher = launcher_for(handle, &workspace);
    launcher.overrides.survey = &(Survey){.visit = note_offer, .context = &offers};
    return operation_dispatch(&gemm_operation, &launcher, args) == DIRK_OK ? offers.count : 0;
}

DIRK_API void tilings_estimate(const double *costs, const HopperShape *problem, const Tiling *tilings, long count,
                               double *times) {
    for (long i = 0; i < count; i++)
        times[i] = estimated_time(costs ? costs : fitted_costs, problem, &tilings[i]);
}

/* The bandwidth and L2 of the card that a shape is for, which the caller may change. */
DIRK_API int *tilings_card(HopperShape *shape) {
    _Static_assert(offsetof(HopperShape, l2_bytes) == END_OF(HopperShape, bandwidth), "the two make an array");
    return &shape->bandwidth;
}

DIRK_API double tilings_cost(long number, const char **name) {
    *name = number < COST_COUNT ? cost_names[number] : NULL;
    return *name ? fitted_costs[number] : 0;
}

typedef struct {
    dirk_handle *handle;
    const dirk_gemm_args *calls;
    long count;
    const Tiling *tiling;
    dirk_stream stream;
    bool is_spaced;
} Calls;

static dirk_status enqueue(void *context) {
    const Calls *calls = context;
    for (long i = 0; i < calls->count; i++) {
        TRY(tilings_launch(0, calls->handle, &calls->calls[i], calls->tiling, calls->stream));
        if (calls->is_spaced)
            TRY(launch_spacer(calls->handle, calls->stream, (DeviceAddress)calls->calls[0].workspace));
    }
    return DIRK_OK;
}

/* Races a graph of the calls for each tiling, and gives the seconds of each. */
DIRK_API dirk_status tilings_time(dirk_handle *handle, const dirk_gemm_args *args, long call_count,
                                  const Tiling *tilings, long count, long rounds, bool is_spaced, double *seconds) {
    DeviceGraph *graphs[RACE_MOST_RUNNERS];
    if (count > RACE_MOST_RUNNERS || rounds > RACE_MOST_ROUNDS)
        return error_set(DIRK_INVALID_ARGUMENT, "at most %d tilings and %d rounds", RACE_MOST_RUNNERS,
                         RACE_MOST_ROUNDS);
    Device *device = handle_device(handle);
    Calls calls = {handle, args, call_count, NULL, NULL, is_spaced};
    TRY(device_stream_create(device, &calls.stream));
    TRY(launch_spacer(handle, calls.stream, (DeviceAddress)args->workspace)); /* which compiles it */
    for (long i = 0; i < count; i++) {
        calls.tiling = &tilings[i];
        TRY(device_graph_capture(device, calls.stream, enqueue, &calls, &graphs[i]));
    }
    TRY(race_run(&(Race){handle, calls.stream, graphs, (int)count, (int)rounds, false}, seconds));
    for (long i = 0; i < count; i++)
        device_graph_destroy(device, graphs[i]);
    device_stream_destroy(device, calls.stream);
    return DIRK_OK;
}
