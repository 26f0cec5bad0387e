/* cudnn_graph.h: for the files that describe an operation to cuDNN's backend API, as a graph. */
#ifndef PROFILE_PEERS_CUDNN_GRAPH_H
#define PROFILE_PEERS_CUDNN_GRAPH_H
#include "profile/peers/cudnn.h"

/* The values of cuDNN's own header. */
enum {
    FLOAT = 0,
    DOUBLE = 1,
    HALF = 2,
    INT8 = 3,
    INT32 = 4,
    UINT8 = 6,
    BFLOAT16 = 9,
    BOOLEAN = 11,
    E4M3 = 12,
    E5M2 = 13
};
typedef enum {
    AS_HANDLE = 0,
    AS_DATA_TYPE = 1,
    AS_BOOLEAN = 2,
    AS_INT64 = 3,
    AS_FLOAT = 4,
    AS_DOUBLE = 5,
    AS_POINTER = 6,
    AS_CONVOLUTION_MODE = 7,
    AS_HEURISTIC_MODE = 8,
    AS_NOTE = 11,
    AS_POINTWISE_MODE = 14,
    AS_DESCRIPTOR = 15,
    AS_REDUCTION_OPERATOR = 18
} AttributeType;
enum { TENSOR_DESCRIPTOR = 17, TENSOR_ALIGNMENT = 900, TENSOR_TYPE, TENSOR_EXTENTS, TENSOR_STRIDES };
enum { TENSOR_ID = 906, TENSOR_IS_VIRTUAL, TENSOR_IS_BY_VALUE };

enum { MOST_GRAPH_DESCRIPTORS = 160 };

typedef struct {
    int name;
    AttributeType type;
    int64_t count;
    const void *values;
} Attribute;

/* The plan owns the scratch memory on the device, and every descriptor that is made for it. */
dirk_status cudnn_plan_start(Cudnn *library, size_t scratch_bytes, CudnnPlan **plan);
DeviceAddress cudnn_scratch(const CudnnPlan *plan);

/* The attributes end with an empty one, and any with a count of 0 is left out. A failure says that cuDNN cannot do the
 * action. */
dirk_status cudnn_describe(CudnnPlan *plan, int kind, const Attribute *attributes, const char *action,
                           void **descriptor);
dirk_status cudnn_type(dirk_type type, int *found);

/* Builds the candidates for a graph of these operations. `needs_f32` leaves out those that narrow their inputs. */
dirk_status cudnn_plan_finish(CudnnPlan *plan, void *const *operations, int count, bool needs_f32, int most);

/* Each tensor that is not virtual has an id and an address. */
dirk_status cudnn_run(const CudnnPlan *plan, int candidate, const int64_t *ids, void *const *addresses, int count,
                      dirk_stream stream);
#endif
