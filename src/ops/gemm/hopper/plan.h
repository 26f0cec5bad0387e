/* plan.h: all that Hopper's GEMM is specialised on. lib/kernels/gemm/hopper/plan.py describes the fields. */
#ifndef OPS_GEMM_HOPPER_PLAN_H
#define OPS_GEMM_HOPPER_PLAN_H
#include "ops/gemm/form.h"
#include "ops/gemm/hopper/tiling.h"

typedef enum { LOADER_TMA, LOADER_IM2COL, LOADER_CP_ASYNC, LOADER_INDEXED } HopperLoader;

typedef enum { STORE_TMA, STORE_THREADS, STORE_SCATTER, STORE_REGISTERS, STORE_NONE } HopperStore;

typedef enum { REDUCTION_NONE, REDUCTION_SPLIT_K, REDUCTION_STREAM_K, REDUCTION_CLUSTER } Reduction;

typedef struct {
    /* A tool that brings its own plan sets these, beside its tiling. Some change when the plan is completed. */
    int stages; /* 0 becomes as many as fit */
    int consumers;
    bool is_persistent;
    int mma_n, mma_k;
    bool accumulates_in_f16;
    HopperLoader loader; /* TMA becomes im2col for operands that are views */
    int copy_bytes;
    HopperStore store;   /* becomes another if D, or the way in which k is split, needs that */
    Reduction reduction; /* stream-K stays if it has tiles to split; otherwise the tiling decides */
    int band;            /* a run-time argument, as band_of gives it; 0 leaves it to the library */

    /* Hints to the caches. Only the library's own plans have them. */
    bool evicts_a_first, evicts_b_first, prefetches_a, prefetches_sources;

    /* These follow from the tiling and the problem. */
    const GemmForm *form;
    int tile[3], cluster[3];
    bool ping_pong, transposes;
    MmaLoop loop;
    int scale_lines[2];
    int subtile_n, source_stages;
    int buffer_bytes;
    bool defers_store, buffers_whole_tile, loads_subtile_ahead;
    int producer_registers, consumer_registers;
} HopperPlan;

extern const RecordType hopper_plan_type;
extern const RecordType hopper_maps_plan_type; /* the same plan, for the kernel that makes each product's tensor maps */

/* Starts a plan with the library's own choices for a tiling. */
HopperPlan hopper_usual_plan(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule);

/* Refuses a tool's plan if the problem does not allow its choices. */
dirk_status hopper_check_choices(const HopperShape *shape, const Tiling *tiling, const HopperPlan *plan);

/* Refuses a tool's completed plan if its loader cannot read the operands, or its stages do not fit beside its store. */
dirk_status hopper_check_completed(const HopperShape *shape, const Tiling *tiling, const HopperPlan *plan);

/* Fills in the rest of a plan, whether it is the library's or a tool's. The form must outlive it. */
void hopper_complete_plan(const HopperShape *shape, const Tiling *tiling, const Schedule *schedule,
                          const GemmForm *form, HopperPlan *plan);
#endif
