/* blackwell.h: the GEMMs for sm_120 and sm_100. Each is Hopper's kernel with an MMA loop of its own, so they have
 * Hopper's shapes and plans. The loops are in lib/kernels/gemm/blackwell/. */
#ifndef OPS_GEMM_BLACKWELL_BLACKWELL_H
#define OPS_GEMM_BLACKWELL_BLACKWELL_H
#include "ops/gemm/hopper/hopper.h"

enum { TCGEN05_ROWS = 128 }; /* of every tile, one for each lane of tensor memory */
enum { MMA_SYNC_ROWS = 16, MMA_SYNC_COLUMNS = 8 };

/* It takes a problem if the target is one of Blackwell's own, or if a tool's plan names one of the two loops. */
extern const Family blackwell_gemm_family;

/* tilings.c. A Family's each_tiling and cost, for a HopperShape that has one of the two loops. */
void blackwell_each_tiling(const void *shape, TilingVisit *visit, void *context);
double blackwell_cost(const void *shape, const Tiling *tiling);

/* Refuses a tool's tiling if the loop cannot have it. */
dirk_status blackwell_check_tiling(const HopperShape *shape, const Tiling *tiling);
#endif
