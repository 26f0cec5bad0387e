/* cudnn.c: loads cuDNN, and builds and runs the engines that it has for a graph of operations. */
#include "base/element.h"
#include "profile/peers/cudnn_graph.h"
#include "profile/peers/optional.h"
#include <stdlib.h>

/* The values of cuDNN's own header. */
enum { ENGINE = 2, CONFIGURATION = 3, HEURISTIC = 4, EXECUTION = 5, GRAPH = 15, PACK = 16 };
enum { HEURISTIC_MODE = 200, HEURISTIC_GRAPH, HEURISTIC_RESULTS, CONFIGURATION_ENGINE = 300 };
enum { EXECUTION_HANDLE = 400, EXECUTION_CONFIGURATION, EXECUTION_WORKSPACE, GRAPH_HANDLE = 800, GRAPH_OPERATIONS };
enum { PACK_IDS = 1000, PACK_ADDRESSES, PACK_WORKSPACE = 1003, ENGINE_NOTES = 1303 };
enum { HEURISTIC_FALLBACK = 2, HEURISTIC_A = 3, NOTE_TENSOR_CORES = 0, NOTE_NARROWS_INPUTS = 1, MOST_NOTES = 16 };

static const OptionalLibrary cudnn = {"cuDNN", "DIRK_CUDNN", "libcudnn", 9, 8};

struct Cudnn {
    void *file, *handle;
    int (*create)(void **);
    int (*destroy)(void *);
    size_t (*get_version)(void);
    int (*set_stream)(void *, dirk_stream);
    int (*create_descriptor)(int, void **);
    int (*destroy_descriptor)(void *);
    int (*set)(void *, int, int, int64_t, const void *);
    int (*get)(void *, int, int, int64_t, int64_t *, void *);
    int (*finalize)(void *);
    int (*execute)(void *, void *, void *);
    Device *device;
    DeviceAddress workspace;
};

enum { MOST_DESCRIPTORS = MOST_GRAPH_DESCRIPTORS + 8 * CUDNN_MOST_CANDIDATES };

struct CudnnPlan {
    Cudnn *library;
    void *descriptors[MOST_DESCRIPTORS], *candidates[CUDNN_MOST_CANDIDATES];
    int descriptor_count, count;
    DeviceAddress scratch;
};

static dirk_status check(int status, const char *action) {
    return status ? error_set(DIRK_UNSUPPORTED, "cuDNN cannot %s (status %d)", action, status) : DIRK_OK;
}

static dirk_status start(Cudnn *library) {
    const struct {
        const char *symbol;
        void *function;
    } functions[] = {{"cudnnCreate", &library->create},
                     {"cudnnDestroy", &library->destroy},
                     {"cudnnGetVersion", &library->get_version},
                     {"cudnnSetStream", &library->set_stream},
                     {"cudnnBackendCreateDescriptor", &library->create_descriptor},
                     {"cudnnBackendDestroyDescriptor", &library->destroy_descriptor},
                     {"cudnnBackendSetAttribute", &library->set},
                     {"cudnnBackendGetAttribute", &library->get},
                     {"cudnnBackendFinalize", &library->finalize},
                     {"cudnnBackendExecute", &library->execute}};
    TRY(device_make_current(library->device));
    TRY(optional_open(&cudnn, &library->file));
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        TRY(optional_function(&cudnn, library->file, functions[i].symbol, functions[i].function));
    TRY(check(library->create(&library->handle), "start"));
    return device_alloc(library->device, CUDNN_WORKSPACE_BYTES, &library->workspace);
}

dirk_status cudnn_open(Device *device, void **opened) {
    Cudnn *library = *opened = calloc(1, sizeof *library);
    if (!library)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    library->device = device;
    dirk_status status = start(library);
    if (status != DIRK_OK) {
        cudnn_close(library);
        *opened = NULL;
    }
    return status;
}

void cudnn_close(void *opened) {
    Cudnn *library = opened;
    if (library && library->handle)
        library->destroy(library->handle);
    if (library && library->workspace)
        device_free(library->device, library->workspace);
    free(library);
}

size_t cudnn_version(void *library) { return ((Cudnn *)library)->get_version(); }

static dirk_status fill_in(const Cudnn *library, void *descriptor, const Attribute *attribute, const char *action) {
    for (; attribute->values; attribute++)
        if (attribute->count)
            TRY(check(
                library->set(descriptor, attribute->name, (int)attribute->type, attribute->count, attribute->values),
                action));
    return check(library->finalize(descriptor), action);
}

static dirk_status add_descriptor(CudnnPlan *plan, int kind, void **descriptor) {
    TRY(check(plan->library->create_descriptor(kind, descriptor), "make a descriptor"));
    plan->descriptors[plan->descriptor_count++] = *descriptor;
    return DIRK_OK;
}

dirk_status cudnn_describe(CudnnPlan *plan, int kind, const Attribute *attributes, const char *action,
                           void **descriptor) {
    TRY(add_descriptor(plan, kind, descriptor));
    return fill_in(plan->library, *descriptor, attributes, action);
}

dirk_status cudnn_type(dirk_type type, int *found) {
    static const int types[][2] = {{DIRK_F16, HALF},   {DIRK_BF16, BFLOAT16}, {DIRK_F32, FLOAT}, {DIRK_TF32, FLOAT},
                                   {DIRK_F64, DOUBLE}, {DIRK_S8, INT8},       {DIRK_U8, UINT8},  {DIRK_S32, INT32},
                                   {DIRK_E4M3, E4M3},  {DIRK_E5M2, E5M2}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i][0] == (int)type) {
            *found = types[i][1];
            return DIRK_OK;
        }
    return error_set(DIRK_UNSUPPORTED, "cuDNN has no %s", element_name(type));
}

static dirk_status check_keeps_f32(CudnnPlan *plan, void *configuration) {
    const Cudnn *library = plan->library;
    void *engine;
    int notes[MOST_NOTES];
    int64_t count;
    TRY(add_descriptor(plan, ENGINE, &engine));
    TRY(check(library->get(configuration, CONFIGURATION_ENGINE, AS_DESCRIPTOR, 1, &count, (void *)&engine),
              "name an engine"));
    TRY(check(library->get(engine, ENGINE_NOTES, AS_NOTE, MOST_NOTES, &count, notes), "describe an engine"));
    for (int64_t i = 0; i < MIN(count, MOST_NOTES); i++)
        if (notes[i] == NOTE_TENSOR_CORES || notes[i] == NOTE_NARROWS_INPUTS)
            return DIRK_UNSUPPORTED;
    return DIRK_OK;
}

static dirk_status add_candidate(CudnnPlan *plan, void *configuration, bool needs_f32) {
    if (needs_f32)
        TRY(check_keeps_f32(plan, configuration));
    const Attribute attributes[] = {{EXECUTION_HANDLE, AS_HANDLE, 1, (const void *)&plan->library->handle},
                                    {EXECUTION_CONFIGURATION, AS_DESCRIPTOR, 1, (const void *)&configuration},
                                    {0}};
    void *execution;
    int64_t bytes, count;
    TRY(cudnn_describe(plan, EXECUTION, attributes, "build an engine", &execution));
    TRY(check(plan->library->get(execution, EXECUTION_WORKSPACE, AS_INT64, 1, &count, &bytes), "size a workspace"));
    if (bytes <= CUDNN_WORKSPACE_BYTES)
        plan->candidates[plan->count++] = execution;
    return DIRK_OK;
}

static dirk_status add_candidates(CudnnPlan *plan, void *graph, int mode, bool needs_f32, int most) {
    const Attribute attributes[] = {
        {HEURISTIC_GRAPH, AS_DESCRIPTOR, 1, (const void *)&graph}, {HEURISTIC_MODE, AS_HEURISTIC_MODE, 1, &mode}, {0}};
    void *heuristic, *configurations[CUDNN_MOST_CANDIDATES];
    int64_t count;
    TRY(cudnn_describe(plan, HEURISTIC, attributes, "consult its heuristics", &heuristic));
    TRY(check(plan->library->get(heuristic, HEURISTIC_RESULTS, AS_DESCRIPTOR, 0, &count, NULL), "count its engines"));
    int64_t asked = MIN(count, CUDNN_MOST_CANDIDATES);
    for (int64_t i = 0; i < asked; i++)
        TRY(add_descriptor(plan, CONFIGURATION, &configurations[i]));
    if (asked)
        TRY(check(
            plan->library->get(heuristic, HEURISTIC_RESULTS, AS_DESCRIPTOR, asked, &count, (void *)configurations),
            "list its engines"));
    for (int64_t i = 0; i < MIN(count, asked) && plan->count < most; i++)
        (void)add_candidate(plan, configurations[i], needs_f32); /* many refuse the problem only now */
    return DIRK_OK;
}

dirk_status cudnn_plan_start(Cudnn *library, size_t scratch_bytes, CudnnPlan **plan) {
    if (!(*plan = calloc(1, sizeof **plan)))
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    (*plan)->library = library;
    return device_alloc(library->device, scratch_bytes, &(*plan)->scratch);
}

DeviceAddress cudnn_scratch(const CudnnPlan *plan) { return plan->scratch; }

dirk_status cudnn_plan_finish(CudnnPlan *plan, void *const *operations, int count, bool needs_f32, int most) {
    const Attribute attributes[] = {{GRAPH_OPERATIONS, AS_DESCRIPTOR, count, (const void *)operations},
                                    {GRAPH_HANDLE, AS_HANDLE, 1, (const void *)&plan->library->handle},
                                    {0}};
    void *graph;
    TRY(cudnn_describe(plan, GRAPH, attributes, "make a graph of this operation", &graph));
    most = MIN(most, CUDNN_MOST_CANDIDATES);
    TRY(add_candidates(plan, graph, HEURISTIC_A, needs_f32, most));
    if (!plan->count)
        TRY(add_candidates(plan, graph, HEURISTIC_FALLBACK, needs_f32, most));
    return plan->count ? DIRK_OK : error_set(DIRK_UNSUPPORTED, "cuDNN has no engine for this problem");
}

void cudnn_plan_free(void *made) {
    CudnnPlan *plan = made;
    while (plan && plan->descriptor_count)
        plan->library->destroy_descriptor(plan->descriptors[--plan->descriptor_count]);
    if (plan)
        device_free(plan->library->device, plan->scratch);
    free(plan);
}

int cudnn_candidate_count(const CudnnPlan *plan) { return plan->count; }

dirk_status cudnn_run(const CudnnPlan *plan, int candidate, const int64_t *ids, void *const *addresses, int count,
                      dirk_stream stream) {
    const Cudnn *library = plan->library;
    const Attribute attributes[] = {{PACK_ADDRESSES, AS_POINTER, count, (const void *)addresses},
                                    {PACK_IDS, AS_INT64, count, ids},
                                    {PACK_WORKSPACE, AS_POINTER, 1, &library->workspace},
                                    {0}};
    void *pack;
    TRY(check(library->set_stream(library->handle, stream), "take this stream"));
    TRY(check(library->create_descriptor(PACK, &pack), "make a descriptor"));
    dirk_status status = fill_in(library, pack, attributes, "take these addresses");
    if (status == DIRK_OK)
        status = check(library->execute(library->handle, plan->candidates[candidate], pack), "run this engine");
    library->destroy_descriptor(pack);
    return status;
}
