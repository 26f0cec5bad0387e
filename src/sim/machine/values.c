/* The values of operands, and which of their bits were never written. Garbage is followed bit by bit, and is a fault
 * only where it decides something or leaves the kernel. */
#include "sim/machine/work.h"
#include <fenv.h>
#include <string.h>

/* clang-format off */
#define SPECIALS(X) \
    X(tid) X(ntid) X(ctaid) X(nctaid) X(clusterid) X(nclusterid) X(cluster_ctaid) X(cluster_nctaid) \
    X(laneid) X(warpid) X(nwarpid) X(smid) X(nsmid) X(gridid) X(cluster_ctarank) X(cluster_nctarank) \
    X(is_explicit_cluster) X(lanemask_eq) X(lanemask_le) X(lanemask_lt) X(lanemask_ge) X(lanemask_gt) \
    X(dynamic_smem_size) X(total_smem_size) X(clock) X(clock64) X(globaltimer) X(globaltimer_lo) X(clock_hi) \
    X(globaltimer_hi) X(envreg1) X(envreg2) X(reserved_smem_offset_0) X(reserved_smem_offset_1)
#define AS_SPECIAL(name) SPECIAL_##name,
#define AS_SPELLING(name) "%" #name,
/* clang-format on */
typedef enum { SPECIALS(AS_SPECIAL) } Special;

/* A row is four times the register, plus the axis of one of those before laneid. */
int special_register_named(const char *name) {
    static const char *const spellings[] = {SPECIALS(AS_SPELLING)};
    size_t length = strcspn(name, ".");
    for (int i = 0; i < (int)COUNT_OF(spellings); i++) {
        if (strncmp(name, spellings[i], length) != 0 || spellings[i][length])
            continue;
        if (i >= SPECIAL_laneid)
            return name[length] ? -1 : 4 * i;
        char axis = name[length] ? name[length + 1] : 0;
        return axis >= 'x' && axis <= 'z' && !name[length + 2] ? 4 * i + axis - 'x' : -1;
    }
    return -1;
}

static uint64_t special_value(const Warp *warp, Special special, unsigned axis, unsigned lane) {
    const Block *block = warp->block;
    const Grid *grid = grid_of(warp);
    const Launch *launch = &grid->launch;
    uint32_t thread = warp->index * WARP_SIZE + lane, sms = (uint32_t)warp->run->sim->options.sm_count;
    uint64_t own = 1ull << lane;
    switch (special) {
    case SPECIAL_tid:
        return axis == 0   ? thread % launch->block[0]
               : axis == 1 ? thread / launch->block[0] % launch->block[1]
                           : thread / (launch->block[0] * launch->block[1]) % launch->block[2];
    case SPECIAL_ntid: return launch->block[axis];
    case SPECIAL_ctaid: return block->id[axis];
    case SPECIAL_nctaid: return launch->grid[axis];
    case SPECIAL_clusterid: return block->id[axis] / launch->cluster[axis];
    case SPECIAL_nclusterid: return launch->grid[axis] / launch->cluster[axis];
    case SPECIAL_cluster_ctaid: return block->id[axis] % launch->cluster[axis];
    case SPECIAL_cluster_nctaid: return launch->cluster[axis];
    case SPECIAL_laneid: return lane;
    case SPECIAL_warpid: return warp->index;
    case SPECIAL_nwarpid: return 64;
    case SPECIAL_smid: return (block->cluster->index * grid->cluster_blocks + block->rank) % sms;
    case SPECIAL_nsmid: return sms;
    case SPECIAL_gridid: return grid->serial;
    case SPECIAL_cluster_ctarank: return block->rank;
    case SPECIAL_cluster_nctarank: return grid->cluster_blocks;
    case SPECIAL_is_explicit_cluster: return grid->is_explicit_cluster;
    case SPECIAL_lanemask_eq: return own;
    case SPECIAL_lanemask_le: return 2 * own - 1;
    case SPECIAL_lanemask_lt: return own - 1;
    case SPECIAL_lanemask_ge: return ~(own - 1);
    case SPECIAL_lanemask_gt: return ~(2 * own - 1);
    case SPECIAL_dynamic_smem_size: return launch->shared_bytes;
    case SPECIAL_total_smem_size: return block->shared.size - SHARED_START;
    case SPECIAL_envreg1: return grid_workspace(grid) >> 32;
    case SPECIAL_envreg2: return (uint32_t)grid_workspace(grid);
    case SPECIAL_reserved_smem_offset_0: return block->rank << RANK_SHIFT;
    case SPECIAL_reserved_smem_offset_1: return (block->rank << RANK_SHIFT) + SHARED_START / 4;
    case SPECIAL_clock_hi:
    case SPECIAL_globaltimer_hi: return block->steps >> 32;
    default: return block->steps; /* no timing is modelled, but clocks advance */
    }
}

static uint64_t variable_address(const Warp *warp, const Operand *operand, unsigned lane) {
    const Variable *variable = operand->variable;
    if (variable->in_frame)
        return warp->frames[lane] + variable->address + (uint64_t)operand->offset;
    return (warp->block->rank << RANK_SHIFT) + shared_offset(grid_of(warp)->kernel, variable) +
           (uint64_t)operand->offset;
}

static bool is_same_in_all_lanes(const Operand *operand) {
    if (operand->kind == OPERAND_VARIABLE)
        return !operand->variable->in_frame;
    Special special = (Special)(operand->index / 4);
    return special != SPECIAL_tid && special != SPECIAL_laneid &&
           (special < SPECIAL_lanemask_eq || special > SPECIAL_lanemask_gt);
}

const Register *materialize_operand(Warp *warp, const Operand *operand) {
    Register *result = scratch_register(warp);
    if (operand->kind == OPERAND_SPECIAL || operand->kind == OPERAND_VARIABLE) {
        unsigned distinct = is_same_in_all_lanes(operand) ? 1 : WARP_SIZE;
        for (unsigned lane = 0; lane < distinct; lane++)
            result->lane[lane] = operand->kind == OPERAND_VARIABLE
                                     ? variable_address(warp, operand, lane)
                                     : special_value(warp, (Special)(operand->index / 4), operand->index % 4, lane);
        for (unsigned lane = distinct; lane < WARP_SIZE; lane++)
            result->lane[lane] = result->lane[0];
        result->undefined = 0;
    } else {
        *result = operand->kind == OPERAND_REGISTER   ? warp->registers[operand->index]
                  : operand->kind == OPERAND_CONSTANT ? *operand->constant
                                                      : (Register){0};
    }
    for (unsigned lane = 0; operand->negated && lane < WARP_SIZE; lane++)
        result->lane[lane] ^= 1;
    return result;
}

uint64_t lane_address(Warp *warp, const Operand *address, unsigned lane) {
    const Operand *base = address->items;
    if (base->kind == OPERAND_VARIABLE)
        return variable_address(warp, base, lane) + (uint64_t)address->offset;
    return low_bits(source(warp, base)->lane[lane] + (uint64_t)address->offset, base->bits);
}

uint64_t unknown_bits(const Warp *warp, const Operand *operand, unsigned lane) {
    if (operand->kind != OPERAND_REGISTER || !(warp->registers[operand->index].undefined >> lane & 1))
        return 0;
    bool partly = warp->registers[operand->index].partly >> lane & 1;
    return low_bits(partly ? warp->unknown[operand->index][lane] : UINT64_MAX, operand->bits);
}

void set_unknown(Warp *warp, const Operand *operand, unsigned lane, uint64_t unknown, const Instruction *origin) {
    if (operand->kind != OPERAND_REGISTER || !warp->run->checks)
        return;
    Register *to = &warp->registers[operand->index];
    Lanes bit = 1u << lane;
    unknown = low_bits(unknown, operand->bits);
    to->undefined = unknown ? to->undefined | bit : to->undefined & ~bit;
    to->origin = unknown ? origin : to->origin;
    to->partly &= ~bit;
    if (!unknown || unknown == low_bits(UINT64_MAX, operand->bits))
        return;
    if (!warp->unknown)
        warp->unknown = heap_alloc(&warp->run->heap, grid_of(warp)->kernel->slot_count * sizeof *warp->unknown);
    warp->unknown[operand->index][lane] = unknown;
    to->partly |= bit;
}

void put_derived(Warp *warp, const Instruction *in, const Operand *operand, unsigned lane, uint64_t value) {
    const Operand *garbage = NULL;
    for (uint32_t i = 0; i < in->read_count; i++)
        garbage = unknown_bits(warp, in->reads[i], lane) ? in->reads[i] : garbage;
    put(warp, operand, lane, value);
    if (garbage)
        set_unknown(warp, operand, lane, UINT64_MAX, origin_of(warp, garbage));
}

static uint64_t read_bytes(const uint8_t *from, unsigned bytes) {
    uint64_t value = 0;
    switch (bytes) {
    case 1: return *from;
    case 2: memcpy(&value, from, 2); return value;
    case 4: memcpy(&value, from, 4); return value;
    default: memcpy(&value, from, 8); return value;
    }
}

static void write_bytes(uint8_t *to, uint64_t value, unsigned bytes) {
    switch (bytes) {
    case 1: *to = (uint8_t)value; break;
    case 2: memcpy(to, &value, 2); break;
    case 4: memcpy(to, &value, 4); break;
    default: memcpy(to, &value, 8);
    }
}

void load_element(Warp *warp, const Instruction *in, const Operand *to, unsigned lane, Place from, Type type) {
    unsigned bytes = sim_types[type].bits / 8;
    put(warp, to, lane, extend_as(read_bytes(place_bytes(from), bytes), type));
    uint64_t unknown =
        from.region->defined ? extend_as(~read_bytes(from.region->defined + from.offset, bytes), type) : 0;
    if (unknown) {
        set_unknown(warp, to, lane, unknown, in);
        warp->unwritten_load = in;
        warp->unwritten_address = from.address;
    }
}

void store_element(Warp *warp, const Operand *from, unsigned lane, Place to, unsigned bytes) {
    write_bytes(place_bytes(to), source(warp, from)->lane[lane], bytes);
    if (!to.region->defined)
        return;
    uint64_t unknown = unknown_bits(warp, from, lane);
    bool is_reported = unknown && is_excused(warp, origin_of(warp, from));
    write_bytes(to.region->defined + to.offset, is_reported ? UINT64_MAX : ~unknown, bytes);
}

void compute_rounded(const Instruction *in, Lanes lanes, const Values *values) {
    const uint64_t directed = 1ull << MOD_RZ | 1ull << MOD_RM | 1ull << MOD_RP;
    if (!(in->modifiers & directed)) {
        in->opcode->compute(in, lanes, values);
        return;
    }
    fesetround(has(in, MOD_RZ) ? FE_TOWARDZERO : has(in, MOD_RM) ? FE_DOWNWARD : FE_UPWARD);
    in->opcode->compute(in, lanes, values);
    fesetround(FE_TONEAREST);
}

static uint64_t spread_by_halves(uint64_t unknown, unsigned bits) {
    uint64_t low = low_bits(UINT64_MAX, bits / 2);
    return (unknown & low ? low : 0) | (unknown & low << bits / 2 ? ~low : 0);
}

static uint64_t spread_convert(const Instruction *in, const uint64_t unknown[4]) {
    const TypeInfo *to = &sim_types[in->types[0]], *from = &sim_types[in->types[1]];
    uint64_t low = low_bits(UINT64_MAX, MAX(to->bits / 2u, 1)), first = low_bits(unknown[0], from->bits);
    if (to->class != CLASS_FLOAT && from->class != CLASS_FLOAT && !has(in, MOD_SAT))
        return extend_as(extend_as(unknown[0], in->types[1]), in->types[0]);
    if (to->half && from->half)
        return (low_bits(first, from->bits / 2u) ? low : 0) | (first >> from->bits / 2 ? ~low : 0);
    return to->half ? (first ? ~low : 0) | (unknown[1] ? low : 0) : first ? UINT64_MAX : 0;
}

/* Where the instruction only moves bits about, running it on the masks of garbage gives the result's. */
static uint64_t spread_moved(const Instruction *in, const uint64_t value[4], const uint64_t unknown[4], int moved) {
    uint64_t result;
    Values masks = {.d = &result};
    for (int i = 0; i < 4; i++) {
        if (i >= moved && unknown[i])
            return UINT64_MAX;
        masks.sources[i] = i < moved ? &unknown[i] : &value[i];
    }
    in->opcode->compute(in, 1, &masks);
    return result;
}

/* high * 256 + low in 16 bits, with no carry between them. */
static bool packs_bytes(const Instruction *in, const uint64_t value[4], const uint64_t unknown[4]) {
    return in->bits == 16 && !unknown[1] && value[1] == 256 && low_bits(value[2] | unknown[2], 16) < 256;
}

static uint64_t spread(const Instruction *in, const uint64_t value[4], const uint64_t unknown[4]) {
    uint64_t any = unknown[0] | unknown[1] | unknown[2] | unknown[3];
    switch ((Spread)in->opcode->spread) {
    case SPREAD_MOVE_ONE: return spread_moved(in, value, unknown, 1);
    case SPREAD_MOVE_TWO: return spread_moved(in, value, unknown, 2);
    case SPREAD_AND: return any & (unknown[0] | value[0]) & (unknown[1] | value[1]);
    case SPREAD_OR: return any & (unknown[0] | ~value[0]) & (unknown[1] | ~value[1]);
    case SPREAD_XOR: return any;
    case SPREAD_MULTIPLY_ADD:
        return packs_bytes(in, value, unknown) ? unknown[0] << 8 | unknown[2] : any ? UINT64_MAX : 0;
    case SPREAD_CONVERT: return spread_convert(in, unknown);
    default: return sim_types[in->types[0]].half ? spread_by_halves(any, in->bits) : any ? UINT64_MAX : 0;
    }
}

void compute_with_garbage(Warp *warp, const Instruction *in, Lanes lanes, const Values *values) {
    FOR_LANES (lane, lanes) {
        uint64_t value[4], unknown[4];
        const Instruction *origin = NULL;
        for (int i = 0; i < 4; i++) {
            value[i] = values->sources[i][lane];
            unknown[i] = unknown_bits(warp, &in->operands[i + 1], lane);
            origin = unknown[i] && !origin ? origin_of(warp, &in->operands[i + 1]) : origin;
        }
        set_unknown(warp, in->operands, lane, spread(in, value, unknown), origin);
    }
    compute_rounded(in, lanes, values);
}
