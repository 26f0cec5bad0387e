/* Asynchronous copies: cp.async, bulk copies and TMA. The data moves at once, but as the work of an agent that nobody
 * is ordered after until they wait for it. */
#include "sim/instructions/copy.h"
#include "sim/instructions/numbers.h"
#include <string.h>

enum { CHUNK = 16, CHUNK_BITS = 8 * CHUNK, SHARED_ALIGNMENT = 128, PICKED_ROWS = 4 };

static void begin_deferred(Access *access, Warp *warp, const Instruction *in, uint32_t kind, uint32_t agent,
                           uint32_t time) {
    access_begin(access, warp, in, kind | ACCESS_DEFERRED);
    access->agent = agent;
    access->time = time;
}

static void copy_small(Warp *warp, const Instruction *in, Lanes lanes) {
    const Operand *operands = in->operands, *limit = &operands[3];
    bool is_limited = limit[has(in, MOD_CACHE_HINT)].kind;
    uint64_t bytes = operands[2].constant->lane[0];
    CopyQueue *queue = copy_queue(warp, in);
    Access reading, writing;
    begin_deferred(&reading, warp, in, 0, queue->agent, queue->time);
    begin_deferred(&writing, warp, in, ACCESS_WRITES, queue->agent, queue->time);
    FOR_LANES (lane, lanes) {
        uint64_t given = value_of(warp, limit, lane), taken = !is_limited        ? bytes
                                                              : limit->bits != 1 ? given
                                                              : given            ? 0
                                                                                 : bytes;
        if (taken > bytes)
            fault(warp, in, lane, "bounds", "the source size, %" PRIu64 ", is more than the copy's %" PRIu64, taken,
                  bytes);
        Place to = locate_aligned(warp, in, lane, SPACE_SHARED, lane_address(warp, &operands[0], lane), bytes, bytes,
                                  USE_WRITE);
        uint8_t incoming[CHUNK] = {0};
        Place from = {0};
        if (taken && unknown_bits(warp, operands[1].items, lane)) { /* a copy of no bytes does not use its source */
            fault_undefined(warp, in, lane, origin_of(warp, operands[1].items));
            taken = 0;
        }
        if (taken) {
            from = locate_aligned(warp, in, lane, SPACE_GLOBAL, lane_address(warp, &operands[1], lane), taken, bytes,
                                  USE_READ);
            access_record(&reading, from, taken, lane, NULL);
            memcpy(incoming, place_bytes(from), taken);
        }
        access_record(&writing, to, bytes, lane, incoming);
        place_fill(to, 0, bytes);
        if (taken)
            place_copy(to, from, taken);
    }
    access_end(&reading);
    access_end(&writing);
}

static const char *validate_small(const Instruction *in) {
    uint64_t bytes = in->operands[2].kind == OPERAND_CONSTANT ? in->operands[2].constant->lane[0] : 0;
    return bytes == 4 || bytes == 8 || bytes == 16 ? NULL : "copies 4, 8 or 16 bytes";
}

/* One thread's bulk copy to one destination. */
typedef struct {
    Warp *warp;
    const Instruction *in;
    unsigned lane;
    Type reduces; /* the type of the elements, if it combines them with the destination's */
    Access reading, writing;
} Transfer;

/* Returns whether a byte was unwritten. */
static bool check_written(const Transfer *copy, Place from, uint64_t bytes) {
    if (!has_unwritten(from, bytes))
        return false;
    while (!has_unwritten(from, 1))
        from = place_plus(from, 1);
    if (fault_is_new(copy->warp, copy->in, NULL, "uninitialized"))
        fault_begin(copy->warp, copy->in, copy->lane, "uninitialized", "this stores %s, which was never written",
                    describe_place(copy->warp, from));
    return true;
}

/* So that garbage which has been reported is not reported again wherever it is read. */
static void excuse_garbage(Place place, uint64_t bytes) {
    if (place.region->defined)
        memset(place.region->defined + place.offset, 0xFF, bytes);
}

static void transfer(Transfer *copy, Place to, Place from, uint64_t bytes) {
    bool has_garbage = !to.block && check_written(copy, from, bytes);
    if (!copy->reduces) {
        place_copy(to, from, bytes);
        if (has_garbage)
            excuse_garbage(to, bytes);
        return;
    }
    if (has_unwritten(to, bytes)) {
        fault_and_go_on(copy->warp, copy->in, copy->lane, "uninitialized",
                        "this updates memory that was never written");
        excuse_garbage(to, bytes);
    }
    for (uint64_t at = 0, size = sim_types[copy->reduces].bits / 8u; at < bytes; at += size) {
        uint64_t old = 0, operand = 0;
        memcpy(&old, place_bytes(to) + at, size);
        memcpy(&operand, place_bytes(from) + at, size);
        old = reduce_element(copy->in, copy->reduces, old, operand);
        memcpy(place_bytes(to) + at, &old, size);
    }
}

static uint32_t writing_kind(const Transfer *copy) {
    return ACCESS_PROXY | ACCESS_WRITES | (copy->reduces ? ACCESS_STRONG | ACCESS_READS : 0);
}

static void begin_store(Transfer *copy) {
    CopyQueue *queue = copy_queue(copy->warp, copy->in);
    queue->last_copy = copy->in;
    queue->last_copy_time = queue->time;
    queue->last_copy_lane = copy->lane;
    begin_deferred(&copy->reading, copy->warp, copy->in, ACCESS_PROXY, queue->agent, queue->time);
    begin_deferred(&copy->writing, copy->warp, copy->in, writing_kind(copy), queue->agent + 1, queue->time);
}

/* The receivers of a multicast wait on different mbarriers, so its read counts as the issuing warp's own. */
static void begin_load(Transfer *copy, Place to, uint64_t mbarrier, uint64_t bytes) {
    Warp *warp = copy->warp;
    Block *block;
    Mbarrier *barrier = mbarrier_at(warp, copy->in, copy->lane, SPACE_CLUSTER, mbarrier, &block);
    if ((block->rank ^ to.block->rank) > has(copy->in, MOD_CTA_PAIR))
        fault(warp, copy->in, copy->lane, "address-space", "the mbarrier and the destination are in different %s",
              has(copy->in, MOD_CTA_PAIR) ? "pairs of blocks" : "blocks");
    copy_start_landing(warp, copy->in, copy->lane, block, barrier, (uint32_t)bytes);
    begin_deferred(&copy->writing, warp, copy->in, writing_kind(copy), barrier->agent, mbarrier_time(barrier));
    begin_deferred(&copy->reading, warp, copy->in, ACCESS_PROXY, barrier->agent, mbarrier_time(barrier));
    if (has(copy->in, MOD_MULTICAST))
        begin_deferred(&copy->reading, warp, copy->in, ACCESS_PROXY, warp->agent,
                       clock_time(&warp->clock, warp->agent).seen);
}

static void end_transfer(Transfer *copy) {
    access_end(&copy->reading);
    access_end(&copy->writing);
    copy->warp->run->progress++;
}

Lanes multicast_receivers(Warp *warp, const Instruction *in, unsigned lane, const Operand *mask) {
    Lanes ranks = has(in, MOD_MULTICAST) ? (uint16_t)value_of(warp, mask, lane) : 1;
    if (!ranks || ranks >> grid_of(warp)->cluster_blocks)
        fault(warp, in, lane, "bounds", "the multicast mask is 0x%x, and the cluster has %u blocks", ranks,
              grid_of(warp)->cluster_blocks);
    return ranks;
}

uint64_t multicast_address(Warp *warp, const Instruction *in, const Operand *address, unsigned lane, uint32_t rank) {
    uint64_t at = lane_address(warp, address, lane);
    return has(in, MOD_MULTICAST) ? low_bits(at, RANK_SHIFT) | rank << RANK_SHIFT : at;
}

static void copy_bulk(Warp *warp, const Instruction *in, Lanes lanes) {
    const Operand *operands = in->operands;
    FOR_LANES (lane, lanes) {
        Transfer copy = {.warp = warp, .in = in, .lane = lane, .reduces = in->types[0]};
        uint64_t bytes = (uint32_t)value_of(warp, &operands[2], lane);
        if (bytes % CHUNK)
            fault(warp, in, lane, "alignment", "a bulk copy moves a multiple of 16 bytes, not %" PRIu64, bytes);
        Place from = locate_aligned(warp, in, lane, in->spaces[1], lane_address(warp, &operands[1], lane), bytes, CHUNK,
                                    USE_READ);
        FOR_LANES (rank, multicast_receivers(warp, in, lane, &operands[4])) {
            Place to = locate_aligned(warp, in, lane, in->spaces[0], multicast_address(warp, in, operands, lane, rank),
                                      bytes, CHUNK, USE_WRITE);
            if (uses_bulk_group(in))
                begin_store(&copy);
            else
                begin_load(&copy, to, multicast_address(warp, in, &operands[3], lane, rank), bytes);
            access_record(&copy.reading, from, bytes, lane, NULL);
            access_record(&copy.writing, to, bytes, lane, NULL);
            transfer(&copy, to, from, bytes);
            end_transfer(&copy);
        }
    }
    warp_tick(warp);
}

static void store_remote(Warp *warp, const Instruction *in, Lanes lanes) {
    uint64_t size = in->bits / 8u, bytes = size * operand_count(&in->operands[1]);
    FOR_LANES (lane, lanes) {
        Transfer copy = {
            .warp = warp, .in = in, .lane = lane, .reduces = in->opcode->variant == REDUCES ? in->types[0] : TYPE_NONE};
        Place to = locate_aligned(warp, in, lane, SPACE_CLUSTER, lane_address(warp, in->operands, lane), bytes, bytes,
                                  USE_WRITE);
        begin_load(&copy, to, lane_address(warp, &in->operands[2], lane), bytes);
        copy.writing.kind &= ~(uint32_t)ACCESS_PROXY;
        access_record(&copy.writing, to, bytes, lane, NULL);
        for (uint32_t i = 0; i < operand_count(&in->operands[1]); i++) {
            uint64_t value = value_of(warp, operand_item(&in->operands[1], i), lane);
            transfer(&copy, place_plus(to, i * size), (Place){.region = &(Region){.bytes = (uint8_t *)&value}}, size);
        }
        end_transfer(&copy);
    }
    warp_tick(warp);
}

/* Whether it gathers or scatters four rows of a matrix. */
static bool picks_rows(const Instruction *in) { return says(in, "tile::gather4") || says(in, "tile::scatter4"); }

static const char *validate_bulk(const Instruction *in) {
    bool to_global = in->spaces[0] == SPACE_GLOBAL;
    if (!in->spaces[1] || to_global != uses_bulk_group(in) || (to_global && in->spaces[1] == SPACE_GLOBAL))
        return "names the wrong spaces for its way of completing";
    bool needs_tcgen05 = strstr(in->spelling, "cta_group") || (picks_rows(in) && in->spaces[0] != SPACE_SHARED);
    if (needs_tcgen05 && !arch_has(in->module->target, HAS_TCGEN05))
        return "needs .target sm_100f or sm_100a";
    for (int i = 0; i < 2; i++)
        if (in->opcode->signature[i] == 't' &&
            in->operands[i].count != 1u + (picks_rows(in) ? 1 + PICKED_ROWS : in->vector))
            return picks_rows(in) ? "needs a column and four rows" : "needs one coordinate for each dimension";
    if (has(in, MOD_IM2COL) && operand_count(&in->operands[3]) + 2 != in->vector)
        return "needs one offset for each dimension between the channels and the images";
    return NULL;
}

static const char *validate_remote(const Instruction *in) {
    return in->types[0] && operand_count(&in->operands[1]) == in->vector ? NULL : "needs a type, and values to match";
}

/* The part of a tensor that one copy moves. */
typedef struct {
    TensorMapSpec map;
    int64_t start[MAP_MAX_RANK], offsets[MAP_MAX_RANK]; /* only im2col loads have offsets */
    uint64_t element_bits, row_bytes, pitch, rows;      /* the element is in global memory, and the row in shared */
    uint64_t chunk_bytes;                               /* of global memory, for each chunk of shared */
    bool picks_rows;
    int64_t picked_rows[PICKED_ROWS];
} Box;

static int64_t walk_end(const TensorMapSpec *map, uint32_t dimension) {
    return (int64_t)map->extents[dimension] + map->walks[dimension - 1].upper;
}

static void read_walk(Warp *warp, const Instruction *in, unsigned lane, Box *box) {
    box->rows = box->map.box[1];
    for (uint32_t i = 1; i + 1 < box->map.rank; i++) {
        if (box->start[i] < box->map.walks[i - 1].lower || box->start[i] >= walk_end(&box->map, i))
            fault(warp, in, lane, "bounds",
                  "coordinate %u is %" PRId64 ", outside the im2col map's corners, %" PRId64 " and %" PRId64, i,
                  box->start[i], box->map.walks[i - 1].lower, walk_end(&box->map, i) - 1);
        if (uses_bulk_group(in) && (box->map.walks[i - 1].lower < 0 || box->map.walks[i - 1].upper > 0))
            fault(warp, in, lane, "bounds", "an im2col store's corners must lie inside the tensor in dimension %u", i);
        if (has(in, MOD_IM2COL))
            box->offsets[i] = (uint16_t)value_of(warp, operand_item(&in->operands[3], i - 1), lane);
        if (box->offsets[i] >> im2col_bits(box->map.rank))
            fault(warp, in, lane, "bounds", "the im2col offset %" PRId64 " does not fit the %d bits of rank %u",
                  box->offsets[i], im2col_bits(box->map.rank), box->map.rank);
    }
}

static void check_narrow_box(Warp *warp, const Instruction *in, unsigned lane, const Box *box) {
    if (!strncmp(in->spelling, "cp.reduce", 9) || (uses_bulk_group(in) && box->map.type == MAP_U4_PADDED))
        fault(warp, in, lane, "type", "'%s' cannot write this tensor map's elements of %" PRIu64 " bits",
              in->opcode->name, box->element_bits);
    if (map_type_is_padded(box->map.type) && box->start[0] % 128)
        fault(warp, in, lane, "alignment",
              "the innermost coordinate, %" PRId64 ", must be a multiple of 128 for a padded type", box->start[0]);
}

static void pick_rows(Warp *warp, const Instruction *in, unsigned lane, const Operand *operand, Box *box) {
    if (box->map.box[1] != 1)
        fault(warp, in, lane, "type", "a gather's or scatter's tensor map must have a box of 1 row, not %u",
              box->map.box[1]);
    box->picks_rows = true;
    box->rows = PICKED_ROWS;
    for (int i = 0; i < PICKED_ROWS; i++)
        box->picked_rows[i] = (int32_t)value_of(warp, &operand->items[2 + i], lane);
}

static Box read_box(Warp *warp, const Instruction *in, unsigned lane, const Operand *operand) {
    Box box = {.map = tensor_map_at(warp, in, lane, lane_address(warp, operand, lane)), .rows = 1};
    if (box.map.rank != in->vector)
        fault(warp, in, lane, "type", "the tensor map has %u dimensions, and this copy has %u", box.map.rank,
              in->vector);
    if (box.map.is_im2col != (has(in, MOD_IM2COL) || has(in, MOD_IM2COL_NO_OFFSETS)))
        fault(warp, in, lane, "type", "the tensor map is %s, and this copy is not",
              box.map.is_im2col ? "im2col" : "tiled");
    box.element_bits = map_type_bits(box.map.type);
    box.chunk_bytes = map_type_is_padded(box.map.type) ? 2 * box.element_bits : CHUNK;
    box.row_bytes = map_row_bytes(&box.map);
    box.pitch = MAX(box.row_bytes, box.map.swizzle_bytes);
    for (uint32_t i = 0; i < box.map.rank; i++) {
        box.start[i] = (int32_t)value_of(warp, &operand->items[i + 1], lane);
        box.rows *= i ? box.map.box[i] : 1;
        if (box.start[i] < 0 && uses_bulk_group(in))
            fault(warp, in, lane, "bounds", "a TMA store's coordinate %u is %" PRId64 ", and must not be negative", i,
                  box.start[i]);
    }
    if (box.element_bits < 8)
        check_narrow_box(warp, in, lane, &box);
    if (picks_rows(in))
        pick_rows(warp, in, lane, operand, &box);
    if (box.start[0] * (int64_t)box.element_bits % CHUNK_BITS)
        fault(warp, in, lane, "alignment", "the innermost coordinate, %" PRId64 ", is not a multiple of 16 bytes",
              box.start[0]);
    if (box.map.is_im2col)
        read_walk(warp, in, lane, &box);
    return box;
}

/* Moves the coordinates of a row on to the next. A walk that ends starts again at its lower corner. */
static void next_row(const Box *box, int64_t *place) {
    const TensorMapSpec *map = &box->map;
    uint32_t i = 1;
    for (; i + 1 < map->rank; i++) {
        place[i] += map->is_im2col ? map->walks[i - 1].step : 1;
        if (place[i] < (map->is_im2col ? walk_end(map, i) : box->start[i] + map->box[i]))
            return;
        place[i] = map->is_im2col ? map->walks[i - 1].lower : box->start[i];
    }
    place[i]++;
}

/* The bytes [*first, *end) of a row lie inside the tensor. Returns the address of the first. */
static uint64_t clip_row(const Box *box, const int64_t *place, uint64_t *first, uint64_t *end) {
    int64_t low = MAX(box->start[0], 0), high = MIN(box->start[0] + box->map.box[0], (int64_t)box->map.extents[0]);
    uint64_t address = box->map.base + (uint64_t)low * box->element_bits / 8;
    bool inside = low < high;
    for (uint32_t i = 1; i < box->map.rank; i++) {
        uint64_t index = (uint64_t)(place[i] + box->offsets[i]);
        inside &= index < box->map.extents[i];
        address += index * box->map.strides[i];
    }
    *first = inside ? (uint64_t)(low - box->start[0]) * box->element_bits / 8 : 0;
    *end = inside ? (uint64_t)(high - box->start[0]) * box->element_bits / 8 : 0;
    return address;
}

static void round_to_tf32(Place chunk) {
    for (int at = 0; at < CHUNK; at += 4) {
        uint32_t bits;
        memcpy(&bits, place_bytes(chunk) + at, 4);
        bits = (uint32_t)real_to_bits(TYPE_TF32, f32_from_bits(bits), ROUND_EVEN, false);
        memcpy(place_bytes(chunk) + at, &bits, 4);
    }
}

static void fill_outside(Place chunk, const TensorMapSpec *map) {
    static const uint8_t nan[] = {0xF7, 0x7F}; /* repeated, a NaN of every floating-point type */
    place_fill(chunk, 0, CHUNK);
    for (int i = 0; map->fills_nan && i < CHUNK; i++)
        place_bytes(chunk)[i] = nan[i % 2];
}

/* A store of 6-bit elements takes each from the low bits of a byte. */
static void pack_six_bits(Transfer *copy, Place to, Place chunk) {
    uint8_t packed[CHUNK] = {0};
    check_written(copy, chunk, CHUNK);
    for (size_t i = 0; i < CHUNK; i++) {
        unsigned bits = (place_bytes(chunk)[i] & 63u) << 6 * i % 8;
        packed[6 * i / 8] |= (uint8_t)bits;
        packed[6 * i / 8 + 1] |= (uint8_t)(bits >> 8);
    }
    place_copy(to, (Place){.region = &(Region){.bytes = packed}}, 6 * CHUNK / 8);
}

static void move_box(Transfer *copy, const Box *box, Place tile, bool stores) {
    Access *in_global = stores ? &copy->writing : &copy->reading, *in_shared = stores ? &copy->reading : &copy->writing;
    uint64_t atom = MAX(box->map.swizzle_atom_bytes, CHUNK), first, end;
    uint64_t swizzle_mask = box->map.swizzle_bytes ? box->map.swizzle_bytes - atom : 0;
    int64_t place[MAP_MAX_RANK];
    memcpy(place, box->start, sizeof place);
    for (uint64_t row = 0; row < box->rows; row++, next_row(box, place)) {
        place[1] = box->picks_rows ? box->picked_rows[row] : place[1];
        uint64_t address = clip_row(box, place, &first, &end);
        /* The hardware clips a store's rows only to whole chunks, and so writes past a ragged edge. */
        end = stores ? round_up(end, box->chunk_bytes) : end;
        Place global = {0}, line = place_plus(tile, row * box->pitch);
        if (first < end) {
            global = locate(copy->warp, copy->in, copy->lane, SPACE_GLOBAL, address, end - first,
                            stores ? USE_WRITE : USE_READ);
            access_record(in_global, global, end - first, copy->lane, NULL);
        }
        if (box->pitch == box->row_bytes)
            access_record(in_shared, line, box->pitch, copy->lane, NULL);
        for (uint64_t at = 0, in_line = 0; in_line < box->row_bytes; at += box->chunk_bytes, in_line += CHUNK) {
            Place chunk = place_plus(line, in_line);
            chunk.offset ^= (chunk.offset >> 7) * atom & swizzle_mask;
            uint64_t bytes = at >= first && at < end ? MIN(end - at, box->chunk_bytes) : 0;
            if (box->pitch != box->row_bytes)
                access_record(in_shared, chunk, CHUNK, copy->lane, NULL);
            if (!stores && bytes < CHUNK)
                fill_outside(chunk, &box->map);
            if (bytes && stores && box->map.type == MAP_U6_PADDED)
                pack_six_bits(copy, place_plus(global, at - first), chunk);
            else if (bytes)
                transfer(copy, stores ? place_plus(global, at - first) : chunk,
                         stores ? chunk : place_plus(global, at - first), bytes);
            if (!stores && (box->map.type == MAP_TF32 || box->map.type == MAP_TF32_FTZ))
                round_to_tf32(chunk);
        }
    }
    end_transfer(copy);
}

/* With .cta_group::2, a multicast signals the even block of each receiver's pair, or the odd one, as its address says.
 */
static uint64_t signalled_mbarrier(Warp *warp, const Instruction *in, unsigned lane, uint32_t rank) {
    uint32_t parity = lane_address(warp, &in->operands[2], lane) >> RANK_SHIFT & 1;
    return multicast_address(warp, in, &in->operands[2], lane, has(in, MOD_CTA_PAIR) ? (rank & ~1u) | parity : rank);
}

/* A load can fault on the map's base itself, wherever its own rows lie. A store does not. */
static void check_base(Warp *warp, const Instruction *in, unsigned lane, DeviceAddress base) {
    const Allocation *allocation = memory_nearest(warp->run->sim, base);
    if (!allocation || !allocation->region.bytes || base - allocation->base >= allocation->region.size)
        fault_and_go_on(warp, in, lane, "bounds",
                        "the tensor map's base, 0x%" PRIx64 ", is in no allocation; a TMA load can fault on that, even "
                        "if its coordinates lead into one",
                        base);
}

static void load_tensor(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes) {
        Box box = read_box(warp, in, lane, &in->operands[1]);
        FOR_LANES (rank, multicast_receivers(warp, in, lane, &in->operands[3 + has(in, MOD_IM2COL)])) {
            Transfer copy = {.warp = warp, .in = in, .lane = lane};
            Place tile =
                locate_aligned(warp, in, lane, in->spaces[0], multicast_address(warp, in, in->operands, lane, rank),
                               box.rows * box.pitch, SHARED_ALIGNMENT, USE_WRITE);
            begin_load(&copy, tile, signalled_mbarrier(warp, in, lane, rank),
                       box.rows * box.row_bytes / CHUNK * box.chunk_bytes);
            move_box(&copy, &box, tile, false);
        }
        check_base(warp, in, lane, box.map.base); /* last, since a row that is outside says more */
    }
    warp_tick(warp);
}

/* CUTLASS's epilogues have a whole warp issue one store, and storing the same tile twice changes nothing. */
static bool repeats_first_lane(const Warp *warp, const Instruction *in, Lanes lanes, unsigned lane) {
    for (uint32_t i = 0; i < in->read_count; i++) {
        const uint64_t *values = warp->registers[in->reads[i]->index].lane;
        if (low_bits(values[lane] ^ values[first_lane(lanes)], in->reads[i]->bits))
            return false;
    }
    return lane != first_lane(lanes);
}

static void store_tensor(Warp *warp, const Instruction *in, Lanes lanes) {
    static const Type types[] = {TYPE_U8,  TYPE_U16, TYPE_U32,  TYPE_S32, TYPE_U64, TYPE_S64, TYPE_F16,
                                 TYPE_F32, TYPE_F64, TYPE_BF16, TYPE_F32, TYPE_F32, TYPE_F32};
    FOR_LANES (lane, lanes) {
        bool reduces = !strncmp(in->spelling, "cp.reduce", 9);
        if (!reduces && repeats_first_lane(warp, in, lanes, lane))
            continue;
        Box box = read_box(warp, in, lane, in->operands);
        Transfer copy = {.warp = warp, .in = in, .lane = lane, .reduces = reduces ? types[box.map.type] : TYPE_NONE};
        Place tile = locate_aligned(warp, in, lane, SPACE_SHARED, lane_address(warp, &in->operands[1], lane),
                                    box.rows * box.pitch, SHARED_ALIGNMENT, USE_READ);
        begin_store(&copy);
        move_box(&copy, &box, tile, true);
    }
}

#define SIGNALS " mbarrier::complete_tx::bytes shared::cluster "
#define LOADS SIGNALS "shared::cta global multicast::cluster L2::cache_hint "
#define STORES " global shared::cta bulk_group L2::cache_hint "
#define TENSORS " 1d 2d 3d 4d 5d tile "
#define GROUPS " cta_group::1 cta_group::2 "
#define OPERATIONS " add min max inc dec and or xor "
#define REDUCED " f16 bf16 b32 u32 s32 b64 u64 s64 f32 f64 noftz "

const Opcode copy_opcodes[] = {
    {"cp.async", "ags?ss", "ca cg shared shared::cta global L2::*", copy_small, .validate = validate_small, .sm = 80},
    {"cp.async.commit_group", "", "", copy_commit, .sm = 80},
    {"cp.async.wait_group", "s", "", copy_wait, .sm = 80},
    {"cp.async.wait_all", "", "", copy_wait, .sm = 80},
    {"cp.async.mbarrier.arrive", "a", "noinc shared shared::cta b64", copy_arrive, .sm = 80},
    {"cp.async.bulk.commit_group", "", "", copy_commit, .variant = BULK_GROUP, .sm = 90},
    {"cp.async.bulk.wait_group", "s", "read", copy_wait, .variant = BULK_GROUP, .sm = 90},
    {"cp.async.bulk", "aasa?ss", LOADS, copy_bulk, .validate = validate_bulk, .sm = 90},
    {"cp.async.bulk", "aas?s", STORES, copy_bulk, .validate = validate_bulk, .variant = BULK_GROUP, .sm = 90},
    {"cp.reduce.async.bulk", "aasa", SIGNALS OPERATIONS REDUCED "shared::cta", copy_bulk, .validate = validate_bulk,
     .sm = 90},
    {"cp.reduce.async.bulk", "aas?s", STORES OPERATIONS REDUCED, copy_bulk, .validate = validate_bulk,
     .variant = BULK_GROUP, .sm = 90},
    {"cp.async.bulk.tensor", "ata?ss", TENSORS LOADS GROUPS, load_tensor, .validate = validate_bulk, .sm = 90},
    {"cp.async.bulk.tensor", "ataS?ss", "3d 4d 5d im2col" LOADS GROUPS, load_tensor, .validate = validate_bulk,
     .sm = 90},
    {"cp.async.bulk.tensor", "ta?s", TENSORS STORES "im2col_no_offs", store_tensor, .validate = validate_bulk,
     .variant = BULK_GROUP, .sm = 90},
    {"cp.async.bulk.tensor.2d.tile::gather4", "ata?ss", LOADS GROUPS, load_tensor, .validate = validate_bulk,
     .sm = 100},
    {"cp.async.bulk.tensor.2d.tile::scatter4", "ta?s", STORES, store_tensor, .validate = validate_bulk,
     .variant = BULK_GROUP, .sm = 100},
    {"cp.reduce.async.bulk.tensor", "ta?s", TENSORS STORES OPERATIONS, store_tensor, .validate = validate_bulk,
     .variant = BULK_GROUP, .sm = 90},
    {"st.async", "aSa", SIGNALS "weak v2 v4 b32 u32 s32 b64 u64 s64 f32 f64", store_remote, .validate = validate_remote,
     .sm = 90},
    {"red.async", "aSa", SIGNALS OPERATIONS "relaxed cluster b32 u32 s32 u64", store_remote,
     .validate = validate_remote, .variant = REDUCES, .sm = 90},
    {0},
};
