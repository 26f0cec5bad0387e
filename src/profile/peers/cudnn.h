/* cudnn.h: NVIDIA's cuDNN, as the peer of convolution and attention. Loaded only where it is installed. */
#ifndef PROFILE_PEERS_CUDNN_H
#define PROFILE_PEERS_CUDNN_H
#include "device/device.h"
#include <dirk/attention.h>
#include <dirk/conv.h>

typedef struct Cudnn Cudnn;
typedef struct CudnnPlan CudnnPlan;

enum { CUDNN_MOST_CANDIDATES = 48, CUDNN_WORKSPACE_BYTES = 512 << 20 };

/* DIRK_UNSUPPORTED if the library is not found. DIRK_CUDNN may name its file. Makes the device's context current. */
dirk_status cudnn_open(Device *device, void **library);
void cudnn_close(void *library);
size_t cudnn_version(void *library); /* 91900 for 9.19.0 */

/* What each of its Peers has. */
#define CUDNN_PEER                                                                                                   \
    .name = "cuDNN", .provider = PROVIDER_CUDNN, .open = cudnn_open, .close = cudnn_close, .version = cudnn_version, \
    .free_plan = cudnn_plan_free

/* Builds up to `most` of the engines that the heuristics name, best guess first. DIRK_UNSUPPORTED if there are none.
 * The tensors are aligned to 16 bytes, and the epilogue is left out. The caller frees the plan, even after a failure.
 */
dirk_status cudnn_plan_conv(Cudnn *library, const dirk_conv_args *args, int most, CudnnPlan **plan);
void cudnn_plan_free(void *plan);
int cudnn_candidate_count(const CudnnPlan *plan);

/* args may differ from the plan's only in its addresses. A source that is not the output is ignored: cuDNN adds beta
 * times the output itself. */
dirk_status cudnn_conv(const CudnnPlan *plan, int candidate, const dirk_conv_args *args, dirk_stream stream);

/* Likewise, for either pass of attention over contiguous tensors. A causal problem aligns the ends. */
dirk_status cudnn_plan_attention(Cudnn *library, const dirk_attention_args *args, int most, CudnnPlan **plan);
dirk_status cudnn_attention(const CudnnPlan *plan, int candidate, const dirk_attention_args *args, dirk_stream stream);
#endif
