/* hopper.h: how TMA loads a convolution's operands for Hopper's GEMM. A box is what one TMA copy takes, and its size
 * here is the number of channels that it has of each pixel.
 *
 * Usually each tap has boxes of its own. If the taps along the width slide, they share one box that has a halo of
 * further pixels, and each tap's wgmma starts a few rows further on in it. */
#ifndef OPS_CONV_HOPPER_H
#define OPS_CONV_HOPPER_H
#include "ops/conv/conv.h"
#include "ops/gemm/hopper/hopper.h"

/* A phase as the kernel would take it. It points into itself, so it cannot be moved. */
typedef struct {
    Product product;
    Arrangement arrangement;
    HopperShape shape;
} Lowered;

/* hopper.c. Arranges a product without copies, or returns false. Operands in TF32 need not be k-major, since the
 * consumers can transpose them. */
bool arrange_as_it_is(const Launcher *launcher, const Gemm *gemm, Arrangement *arrangement);

/* Chooses among the GEMM's own tilings, and launches the kernel. */
dirk_status multiply_arranged(const Launcher *launcher, const Arrangement *arrangement);

/* boxes.c. The box for taps that do not slide, or 0 if the channels allow none. */
int box_for(const Conv *conv);

/* Whether tensor maps can describe the views of A and B. */
bool suits_tensor_maps(const Conv *conv, const Gemm *gemm);

/* Makes a tiling's k-tile a whole fraction of k, where that saves time. */
void fit_k_tile_to_boxes(const HopperShape *shape, int box, Tiling *tiling);

/* sliding.c. The widest box with which the taps along the width can slide, or 0 if they cannot. */
int widest_sliding_box(const Phase *phase);

/* The tiling with which sliding gains, given that box. Its tile_m is 0 if there is none. */
Tiling sliding_tiling(const Launcher *launcher, const Phase *phase, int box);

/* The box with which the taps slide in this tiling, or 0 if it is not one for sliding. */
int sliding_box_of(const Phase *phase, const Tiling *tiling);
#endif
