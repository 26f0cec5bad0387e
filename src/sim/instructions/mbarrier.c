/* mbarriers. The 8 bytes in shared memory hold only a mark and the place of the real thing. */
#include "sim/machine/machine.h"
#include <string.h>

enum { MARK = 0x4D424152, MBARRIER_BYTES = 8, MOST_COUNT = (1 << 20) - 1 };

/* Whether the mbarrier here is already what an mbarrier.init of this count would make it. */
static bool is_fresh(Place place, uint32_t count) {
    for (uint32_t i = 0; i < place.block->mbarrier_count; i++) {
        const Mbarrier *barrier = place.block->mbarriers[i];
        if (barrier->offset == place.offset)
            return barrier->is_valid && barrier->expected == count && barrier->pending == count;
    }
    return false;
}

/* `new_count` is an mbarrier.init's, and otherwise 0. Two threads may make the same mbarrier, as they may store the
 * same value. */
static Place locate_mbarrier(Warp *warp, const Instruction *in, unsigned lane, Space space, uint64_t address,
                             uint32_t kind, uint32_t new_count) {
    /* The tag of a copy is about its data. */
    Instruction untagged = *in;
    untagged.tag = strncmp(in->spelling, "mbarrier", 8) ? NULL : in->tag;
    Place place = locate_aligned(warp, &untagged, lane, space, address, MBARRIER_BYTES, MBARRIER_BYTES, USE_WRITE);
    if (!place.block)
        fault(warp, in, lane, "address-space", "an mbarrier must be in shared memory");
    Access access;
    access_begin(&access, warp, in, kind);
    access_record(&access, place, MBARRIER_BYTES, lane,
                  new_count && is_fresh(place, new_count) ? place_bytes(place) : NULL);
    access_end(&access);
    return place;
}

Mbarrier *mbarrier_at(Warp *warp, const Instruction *in, unsigned lane, Space space, uint64_t address, Block **block) {
    Place place = locate_mbarrier(warp, in, lane, space, address, ACCESS_STRONG, 0);
    uint32_t words[2];
    memcpy(words, place_bytes(place), sizeof words);
    *block = place.block;
    Mbarrier *barrier =
        words[0] == MARK && words[1] < place.block->mbarrier_count ? place.block->mbarriers[words[1]] : NULL;
    if (!barrier || barrier->offset != place.offset || !barrier->is_valid)
        fault(warp, in, lane, "barrier", "there is no mbarrier at %s: it was not initialised, or has since been %s",
              describe_place(warp, place), barrier ? "invalidated" : "overwritten");
    return barrier;
}

static uint32_t checked_count(Warp *warp, const Instruction *in, const Operand *operand, unsigned lane,
                              uint32_t least) {
    uint32_t count = (uint32_t)value_of(warp, operand, lane);
    if (count < least || count > MOST_COUNT)
        fault(warp, in, lane, "barrier", "an mbarrier's count must be %u to 2^20-1, not %d", least, (int)count);
    return count;
}

static void initialize(Warp *warp, const Instruction *in, Lanes lanes) {
    Heap *heap = &warp->run->heap;
    FOR_LANES (lane, lanes) {
        uint64_t address = lane_address(warp, in->operands, lane);
        /* Lanes that agree on the address do it once between them. */
        if (lane != first_lane(lanes) && address == lane_address(warp, in->operands, first_lane(lanes)))
            continue;
        uint32_t index = 0, count = checked_count(warp, in, &in->operands[1], lane, 1);
        Place place = locate_mbarrier(warp, in, lane, in->spaces[0], address, ACCESS_WRITES, count);
        Block *block = place.block;
        while (index < block->mbarrier_count && block->mbarriers[index]->offset != place.offset)
            index++;
        if (index == block->mbarrier_count) {
            if (block->cluster->agent_count > UINT16_MAX / 2)
                fault(warp, in, lane, "limit", "the cluster has too many mbarriers to keep track of");
            block->mbarriers =
                heap_resize(heap, block->mbarriers, index * sizeof(Mbarrier *), (index + 1) * sizeof(Mbarrier *));
            block->mbarriers[block->mbarrier_count++] = heap_alloc(heap, sizeof(Mbarrier));
            block->mbarriers[index]->agent = block->cluster->agent_count++;
        }
        Mbarrier *barrier = block->mbarriers[index];
        if (barrier->copies_in_flight)
            fault(warp, in, lane, "barrier", "this initialises an mbarrier that a copy has yet to signal");
        clock_free(heap, &barrier->gathering);
        clock_free(heap, &barrier->completed);
        *barrier = (Mbarrier){.offset = (uint32_t)place.offset,
                              .expected = count,
                              .pending = count,
                              .agent = barrier->agent,
                              .earlier_phases = mbarrier_time(barrier),
                              .is_valid = true,
                              .was_observed = true,
                              .init = in};
        place_fill(place, 0, MBARRIER_BYTES);
        memcpy(place_bytes(place), (uint32_t[]){MARK, index}, MBARRIER_BYTES);
    }
    /* CUTLASS's kernels for pairs of blocks initialise one more after their last fence.mbarrier_init. */
    if (warp->fenced && arch_has(in->module->target, HAS_TCGEN05))
        warp_fence(warp, false);
    warp->run->progress++;
}

static Mbarrier *operand_mbarrier(Warp *warp, const Instruction *in, const Operand *address, unsigned lane,
                                  Block **block) {
    return mbarrier_at(warp, in, lane, in->spaces[0], lane_address(warp, address, lane), block);
}

static void invalidate(Warp *warp, const Instruction *in, Lanes lanes) {
    Block *block;
    FOR_LANES (lane, lanes)
        operand_mbarrier(warp, in, in->operands, lane, &block)->is_valid = false;
}

static _Noreturn void raise_with_history(Run *run, const Mbarrier *barrier) {
    fault_note(run, barrier->last_arrival, "the latest arrival was here");
    fault_note(run, barrier->init, "the mbarrier was initialised here, for %u arrivals", barrier->expected);
    fault_raise(run);
}

static void settle(Warp *warp, const Instruction *in, unsigned lane, Block *block, Mbarrier *barrier) {
    Run *run = warp->run;
    run->progress++;
    if (barrier->pending || barrier->bytes_pending > 0)
        return;
    if (barrier->bytes_pending || barrier->copies_in_flight) {
        fault_begin(warp, barrier->last_copy ? barrier->last_copy : in, lane, "barrier",
                    "copies bring more bytes than phase %u of their mbarrier expects", barrier->phase);
        raise_with_history(run, barrier);
    }
    if (run->checks) {
        clock_advance(&run->heap, &barrier->gathering, barrier->agent, mbarrier_time(barrier));
        clock_join(&run->heap, &barrier->completed, &barrier->gathering);
    }
    barrier->phase++;
    barrier->pending = barrier->expected;
    barrier->was_observed = false;
    block_wake(block);
}

static void count_arrivals(Warp *warp, const Instruction *in, unsigned lane, Mbarrier *barrier, uint32_t count) {
    if (count > barrier->pending || !barrier->was_observed) {
        fault_begin(warp, in, lane, "barrier", "this is one arrival too many: phase %u of the mbarrier %s",
                    barrier->phase - !barrier->was_observed,
                    barrier->was_observed ? "lacks fewer" : "is complete, and no thread has yet waited for it");
        raise_with_history(warp->run, barrier);
    }
    barrier->pending -= count;
    barrier->last_arrival = in;
}

static void add_bytes(Warp *warp, const Instruction *in, unsigned lane, Mbarrier *barrier, int32_t bytes) {
    barrier->bytes_pending += bytes;
    if (barrier->bytes_pending > MOST_COUNT || barrier->bytes_pending < -MOST_COUNT)
        fault(warp, in, lane, "barrier", "an mbarrier counts at most 2^20-1 bytes, not %d", barrier->bytes_pending);
}

static void arrive(Warp *warp, const Instruction *in, Lanes lanes) {
    const Operand *amount = &in->operands[2];
    bool counts = amount->kind && !has(in, MOD_EXPECT_TX);
    Mbarrier *barrier = NULL;
    Block *block = NULL;
    uint64_t previous = 0;
    FOR_LANES (lane, lanes) {
        uint64_t address = lane_address(warp, &in->operands[1], lane);
        if (!barrier || address != previous) {
            barrier = mbarrier_at(warp, in, lane, in->spaces[0], previous = address, &block);
            warp_release(warp, in, &barrier->gathering);
        }
        uint32_t count = counts ? checked_count(warp, in, amount, lane, 1) : 1;
        if (has(in, MOD_EXPECT_TX))
            add_bytes(warp, in, lane, barrier, (int32_t)checked_count(warp, in, amount, lane, 0));
        count_arrivals(warp, in, lane, barrier, count);
        barrier->expected -= in->opcode->variant ? MIN(count, barrier->expected) : 0;
        put(warp, in->operands, lane, (uint64_t)(barrier->pending + count) << 32 | barrier->phase);
        settle(warp, in, lane, block, barrier);
    }
}

static void count_bytes(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes) {
        Block *block;
        Mbarrier *barrier = operand_mbarrier(warp, in, in->operands, lane, &block);
        int32_t bytes = (int32_t)checked_count(warp, in, &in->operands[1], lane, 0);
        add_bytes(warp, in, lane, barrier, in->opcode->variant ? -bytes : bytes);
        settle(warp, in, lane, block, barrier);
    }
}

static void test(Warp *warp, const Instruction *in, Lanes lanes) {
    Mbarrier *barrier = NULL, *acquired = NULL;
    uint64_t previous = 0;
    Lanes failed = 0;
    FOR_LANES (lane, lanes) {
        uint64_t address = lane_address(warp, &in->operands[1], lane);
        Block *block = warp->block;
        if (!barrier || address != previous)
            barrier = mbarrier_at(warp, in, lane, in->spaces[0], previous = address, &block);
        if (block != warp->block)
            fault(warp, in, lane, "address-space", "a thread can wait only on an mbarrier of its own block");
        uint32_t awaited = (uint32_t)value_of(warp, &in->operands[2], lane);
        bool is_over = has(in, MOD_PARITY) ? (barrier->phase ^ awaited) & 1 : barrier->phase != awaited;
        if (is_over && barrier != acquired)
            warp_acquire(warp, in, &(acquired = barrier)->completed);
        barrier->was_observed |= is_over;
        failed |= (Lanes)!is_over << lane;
        warp->awaited[lane] = barrier;
        put(warp, in->operands, lane, is_over);
    }
    if (failed && in->spins)
        warp_block(warp, failed);
    else if (failed)
        warp_poll(warp, in, previous);
}

LANEWISE(pending_count, a >> 32)

void mbarrier_start_copy(Warp *warp, const Instruction *in, Mbarrier *barrier) {
    barrier->copies_in_flight++;
    barrier->last_copy = in;
    if (warp->run->checks)
        clock_join(&warp->run->heap, &barrier->gathering, &warp->clock);
}

void mbarrier_finish_copy(Warp *warp, const Instruction *in, unsigned lane, Block *block, Mbarrier *barrier,
                          uint32_t bytes) {
    barrier->copies_in_flight--;
    add_bytes(warp, in, lane, barrier, -(int32_t)bytes);
    settle(warp, in, lane, block, barrier);
}

void mbarrier_arrive(Warp *warp, const Instruction *in, unsigned lane, Block *block, Mbarrier *barrier,
                     uint32_t count) {
    if (count)
        count_arrivals(warp, in, lane, barrier, count);
    settle(warp, in, lane, block, barrier);
}

#define WORDS SHARED_SPACES "b64 relaxed cta cluster "

const Opcode mbarrier_opcodes[] = {
    {"mbarrier.init", "as", "shared shared::cta b64", initialize, .sm = 80},
    {"mbarrier.inval", "a", "shared shared::cta b64", invalidate, .sm = 80},
    {"mbarrier.arrive", "da?s", WORDS "release expect_tx noComplete", arrive, .sm = 80},
    {"mbarrier.arrive_drop", "da?s", WORDS "release expect_tx noComplete", arrive, .variant = 1, .sm = 80},
    {"mbarrier.expect_tx", "as", WORDS, count_bytes, .sm = 90},
    {"mbarrier.complete_tx", "as", WORDS, count_bytes, .variant = 1, .sm = 90},
    {"mbarrier.test_wait", "das", WORDS "acquire parity", test, .flags = OP_POLLS, .sm = 80},
    {"mbarrier.try_wait", "das?s", WORDS "acquire parity", test, .flags = OP_POLLS, .sm = 90},
    {"mbarrier.pending_count", "dv", "b64", .compute = pending_count, .sm = 80},
    {0},
};
