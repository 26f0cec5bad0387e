/* hopper.h: how a product gets to Hopper's GEMM. Its operands are arranged, its shape decides a tiling, and the kernel
 * is launched. A convolution goes the same way. */
#ifndef OPS_GEMM_HOPPER_HOPPER_H
#define OPS_GEMM_HOPPER_HOPPER_H
#include "ops/gemm/hopper/plan.h"

/* The main kernel's problem, whose A and B may be copies in the workspace. */
typedef struct {
    Gemm product;
    const Gemm *given; /* the caller's product, if the copies are rounded to a narrower type; else NULL */
    MmaLoop loop;
    int register_side; /* 0 or 1 if A or B goes through registers, and so must be the kernel's A; else NO_SIDE */
    Operand low;       /* in 3xTF32, the low part of the operand that does not go through registers */
    DeviceAddress maps, left_sizes; /* in the workspace, if each product has its own tensor maps; else 0 */
} Arrangement;

enum { NO_SIDE = -1 };

/* operands.c */

/* Whether the device has wgmma, and the kernel can do this product once its operands are arranged. */
bool hopper_has_kernel(const Launcher *launcher, const Gemm *gemm);

/* Whether a tensor map can describe the operand's address and strides. */
bool suits_tma(const Operand *x);

/* Arranges A and B without copies. Returns false if one would have to be converted, or go through registers. */
bool hopper_arrange_in_place(const Gemm *gemm, Arrangement *arrangement);

/* Takes workspace for a copy of each operand that TMA or wgmma cannot use as it is. Returns false if there is no room,
 * or if the product is too small to be worth it. */
bool hopper_arrange(const Launcher *launcher, const Gemm *gemm, Arrangement *arrangement);

/* Launches the copies that hopper_arrange planned. */
dirk_status hopper_launch_copies(const Launcher *launcher, const Gemm *gemm, const Arrangement *arrangement);

/* groups.c. Puts a guess in the place of the sizes that group_ends decides. */
void describe_groups(const Gemm *gemm, HopperShape *shape);

/* maps.c. Whether the host cannot make tensor maps, because addresses, lds or sizes are on the device. */
bool needs_own_maps(const Gemm *gemm);

/* Whether a kernel can make them, and the product is large enough to be worth that. */
bool may_have_own_maps(const Launcher *launcher, const Gemm *gemm);

/* Takes workspace for them. Returns false if there is no room. */
bool place_maps(const Launcher *launcher, Arrangement *arrangement);

/* Launches the kernel that makes them, and then the main kernel's call. */
dirk_status multiply_with_maps(const Launcher *launcher, const Arrangement *arrangement, KernelCall *call);

/* Launches the portable kernel for the products that have got none. */
dirk_status multiply_what_is_left(const Launcher *launcher, const Arrangement *arrangement);

/* hopper.c */

/* Collects all that decides the tiling, from the product and the device. */
HopperShape hopper_shape(const Launcher *launcher, const Arrangement *arrangement);

/* Makes the plan for a tiling, and launches the main kernel. */
dirk_status hopper_multiply(const Launcher *launcher, const Arrangement *arrangement, const HopperShape *shape,
                            const Tiling *tiling);
#endif
