/* How asynchronous copies complete: in commit groups, or by landing on an mbarrier. */
#include "sim/instructions/copy.h"

typedef struct {
    CopyQueue small, bulk;
} WarpQueues;

/* The bytes of a bulk copy that its mbarrier has not yet counted. */
typedef struct Landing {
    struct Landing *next;
    Warp *warp;
    const Instruction *in;
    unsigned lane;
    Block *block;
    Mbarrier *barrier;
    uint32_t bytes;
} Landing;

typedef struct {
    Landing *oldest, *newest;
} Landings;

CopyQueue *copy_queue(Warp *warp, const Instruction *in) {
    WarpQueues *queues = engine_warp_state(warp, ENGINE_COPY);
    CopyQueue *queue = uses_bulk_group(in) ? &queues->bulk : &queues->small;
    if (!queue->time) {
        queue->agent = warp->block->cluster->agent_count;
        queue->time = 1;
        warp->block->cluster->agent_count += 2;
    }
    return queue;
}

void copy_commit(Warp *warp, const Instruction *in, Lanes lanes) {
    CopyQueue *queue = copy_queue(warp, in);
    FOR_LANES (lane, lanes)
        queue->times[lane][queue->commits[lane]++ % GROUPS_KEPT] = queue->time;
    queue->time++;
}

void copy_wait(Warp *warp, const Instruction *in, Lanes lanes) {
    if (!warp->run->checks)
        return;
    if (!in->operands->kind)
        copy_commit(warp, in, lanes);
    CopyQueue *queue = copy_queue(warp, in);
    queue->has_waited = true;
    uint32_t time = 0;
    FOR_LANES (lane, lanes) {
        uint32_t pending = (uint32_t)MIN(value_of(warp, in->operands, lane), GROUPS_KEPT - 1);
        if (queue->commits[lane] > pending)
            time = MAX(time, queue->times[lane][(queue->commits[lane] - pending - 1) % GROUPS_KEPT]);
    }
    clock_advance(&warp->run->heap, &warp->clock, queue->agent, time);
    if (!has(in, MOD_READ))
        clock_advance(&warp->run->heap, &warp->clock, queue->agent + 1, time);
    warp_tick(warp);
}

/* The warp's copies have in fact been made, so whoever waits need only be ordered after them. */
void copy_arrive(Warp *warp, const Instruction *in, Lanes lanes) {
    CopyQueue *queue = copy_queue(warp, in);
    FOR_LANES (lane, lanes) {
        Block *block;
        Mbarrier *barrier = mbarrier_at(warp, in, lane, in->spaces[0], lane_address(warp, in->operands, lane), &block);
        if (warp->run->checks) {
            clock_advance(&warp->run->heap, &barrier->gathering, queue->agent, queue->time);
            clock_join(&warp->run->heap, &barrier->gathering, &warp->clock);
        }
        mbarrier_arrive(warp, in, lane, block, barrier, has(in, MOD_NOINC));
    }
    warp_tick(warp);
    queue->time++;
}

void copy_start_landing(Warp *warp, const Instruction *in, unsigned lane, Block *block, Mbarrier *barrier,
                        uint32_t bytes) {
    Landings *landings = engine_cluster_state(block->cluster, ENGINE_COPY);
    Landing *landing = heap_alloc(&warp->run->heap, sizeof *landing);
    *landing = (Landing){NULL, warp, in, lane, block, barrier, bytes};
    *(landings->oldest ? &landings->newest->next : &landings->oldest) = landing;
    landings->newest = landing;
    block->cluster->in_flight++;
    mbarrier_start_copy(warp, in, barrier);
}

static bool land_oldest(Cluster *cluster) {
    Landings *landings = cluster->engine_states[ENGINE_COPY];
    if (!landings || !landings->oldest)
        return false;
    Landing landing = *landings->oldest;
    heap_free(&landing.warp->run->heap, landings->oldest, sizeof landing);
    landings->oldest = landing.next;
    mbarrier_finish_copy(landing.warp, landing.in, landing.lane, landing.block, landing.barrier, landing.bytes);
    return true;
}

/* CUTLASS's epilogues for sm_100 commit every store, and wait for all but the last few. */
static bool may_outlive_block(const CopyQueue *queue) {
    return queue->has_waited && queue->last_copy_time < queue->time &&
           arch_has(queue->last_copy->module->target, HAS_TCGEN05);
}

static void check_stores_have_read(Block *block, const Clock *known) {
    for (Warp *warp = block->warps; warp < block->warps + block->cluster->grid->warps; warp++) {
        const WarpQueues *queues = warp->engine_states[ENGINE_COPY];
        if (!queues || queues->bulk.last_copy_time <= clock_time(known, queues->bulk.agent).seen ||
            may_outlive_block(&queues->bulk) || !fault_is_new(warp, queues->bulk.last_copy, block->exit, "race"))
            continue;
        fault_begin(warp, queues->bulk.last_copy, queues->bulk.last_copy_lane, "race",
                    "the block exits while this copy may still be reading its shared memory; commit the copy, and wait "
                    "with cp.async.bulk.wait_group");
        fault_note(warp->run, block->exit, "it exits here");
    }
}

const Engine copy_engine = {
    .opcodes = copy_opcodes,
    .warp_bytes = sizeof(WarpQueues),
    .cluster_bytes = sizeof(Landings),
    .finish_one = land_oldest,
    .check_exit = check_stores_have_read,
};
