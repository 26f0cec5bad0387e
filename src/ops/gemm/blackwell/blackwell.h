/* blackwell.h: the GEMMs for sm_120 and sm_100. Each is Hopper's kernel with an MMA loop of its own, so they have
 * Hopper's shapes and plans. The loops are in lib/kernels/gemm/blackwell/. */
#ifndef OPS_GEMM_BLACKWELL_BLACKWELL_H
#define OPS_GEMM_BLACKWELL_BLACKWELL_H
#include "ops/gemm/hopper/hopper.h"

enum { TCGEN05_ROWS = 128 }; /* of every tile, one for each lane of tensor memory */
enum { MMA_SYNC_ROWS = 16, MMA_SYNC_COLUMNS = 8 };

/* It takes a problem if the target is one of Blackwell's own, or if a tool's plan names one of the two loops. */
extern const Family blackwell_gemm_family;

/* decoding.c. It takes every product that has FP4, and hands it on as one of bf16. */
extern const Family fp4_decoding_family;

/* FP4 as the u8 that hold it, along k. Any other operand stays as it is. */
Operand as_bytes(Operand x);

/* scale_tiles.c. Whether A and B both have the scales of MXFP8, MXFP4 or NVFP4, in a form that the kernels can load. */
bool has_instruction_for_scales(const Gemm *gemm);

/* Gives one side's scales as tiles that TMA can read, in the workspace if need be. False if there is no room. */
bool place_scale_tiles(const Launcher *launcher, const Gemm *gemm, int side, BlockScales *tiles);

/* Launches the copy that place_scale_tiles planned, if any. */
dirk_status launch_scale_tiles(const Launcher *launcher, const Gemm *gemm, int side, const BlockScales *tiles);

/* tilings.c. A Family's each_tiling and cost, for a HopperShape that has one of the two loops. */
void blackwell_each_tiling(const void *shape, TilingVisit *visit, void *context);
double blackwell_cost(const void *shape, const Tiling *tiling);

/* Refuses a tool's tiling if the loop cannot have it. */
dirk_status blackwell_check_tiling(const HopperShape *shape, const Tiling *tiling);
#endif
