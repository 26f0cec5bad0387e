/* Tensor maps: their encoding, which is the simulator's own, and the instructions that edit one on the device. */
#include "sim/machine.h"
#include <string.h>

enum { MAP_MARK = 0x4B524944 };

typedef struct {
    uint32_t mark, unused;
    TensorMapSpec spec;
} EncodedMap;
_Static_assert(sizeof(EncodedMap) <= TENSOR_MAP_BYTES, "a map holds its own description");

static dirk_status check_spec(const TensorMapSpec *spec) {
    if ((unsigned)spec->type > MAP_TF32_FTZ)
        return error_set(DIRK_INVALID_ARGUMENT, "a tensor map has no type %d", (int)spec->type);
    return tensor_map_check(spec);
}

dirk_status sim_encode_map(const TensorMapSpec *spec, void *map) {
    TRY(check_spec(spec));
    memcpy(memset(map, 0, TENSOR_MAP_BYTES), &(EncodedMap){.mark = MAP_MARK, .spec = *spec}, sizeof(EncodedMap));
    return DIRK_OK;
}

static Place locate_map(Warp *warp, const Instruction *in, unsigned lane, Space space, uint64_t address, Use use) {
    return locate_aligned(warp, in, lane, space, address, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT, use);
}

TensorMapSpec tensor_map_at(Warp *warp, const Instruction *in, unsigned lane, uint64_t address) {
    EncodedMap map;
    memcpy(&map, place_bytes(locate_map(warp, in, lane, SPACE_GENERIC, address, USE_READ)), sizeof map);
    if (map.mark != MAP_MARK)
        fault(warp, in, lane, "type", "the address 0x%" PRIx64 " holds no tensor map made for the simulator", address);
    if (check_spec(&map.spec) != DIRK_OK)
        fault(warp, in, lane, "type", "%s", dirk_last_error());
    return map.spec;
}

typedef enum { BASE, RANK, TYPE, SWIZZLE, EXTENT, STRIDE, BOX, ELEMENT_STRIDE, MUST_BE_ZERO } Field;

/* Returns whether the simulator supports the value. */
static bool set_field(TensorMapSpec *spec, Field field, uint64_t axis, uint64_t value) {
    static const MapType types[] = {MAP_U8,  MAP_U16,     MAP_U32, MAP_S32,  MAP_U64,  MAP_S64,     MAP_F16,
                                    MAP_F32, MAP_F32_FTZ, MAP_F64, MAP_BF16, MAP_TF32, MAP_TF32_FTZ};
    if (axis + (field == STRIDE) >= MAP_MAX_RANK)
        return false;
    switch (field) {
    case BASE: spec->base = value; return true;
    case RANK: spec->rank = (uint32_t)value + 1; return true;
    case TYPE: spec->type = types[value % COUNT_OF(types)]; return value < COUNT_OF(types);
    case SWIZZLE: spec->swizzle_bytes = value ? 16u << value % 4 : 0; return value < 4;
    case EXTENT: spec->extents[axis] = value; return true;
    case STRIDE: spec->strides[axis + 1] = value; return true;
    case BOX: spec->box[axis] = (uint32_t)value; return true;
    case ELEMENT_STRIDE: return value == 1;
    default: return !value;
    }
}

static void replace(Warp *warp, const Instruction *in, Lanes lanes) {
    bool has_axis = in->opcode->signature[2];
    FOR_LANES (lane, lanes) {
        Place place = locate_map(warp, in, lane, in->spaces[0], lane_address(warp, in->operands, lane), USE_WRITE);
        uint64_t value = value_of(warp, &in->operands[1 + has_axis], lane);
        EncodedMap map;
        memcpy(&map, place_bytes(place), sizeof map);
        map.mark = MAP_MARK;
        if (!set_field(&map.spec, in->opcode->variant, has_axis ? (uint32_t)value_of(warp, &in->operands[1], lane) : 0,
                       value))
            fault(warp, in, lane, "unsupported", "the simulator does not support %" PRIu64 " for this field", value);
        memcpy(place_bytes(place), &map, sizeof map);
    }
}

static void copy_map(Warp *warp, const Instruction *in, Lanes lanes) {
    unsigned lane = first_lane(lanes);
    place_copy(locate_map(warp, in, lane, SPACE_GLOBAL, lane_address(warp, &in->operands[0], lane), USE_WRITE),
               locate_map(warp, in, lane, SPACE_SHARED, lane_address(warp, &in->operands[1], lane), USE_READ),
               TENSOR_MAP_BYTES);
}

#define FIELD(spelling, signature, field)                                                           \
    {                                                                                               \
        "tensormap.replace.tile." spelling, signature, "global shared::cta b1024 b32 b64", replace, \
            .flags = OP_SPECIFIC, .variant = field, .sm = 90                                        \
    }

const Opcode map_opcodes[] = {
    FIELD("global_address", "as", BASE),
    FIELD("rank", "as", RANK),
    FIELD("elemtype", "as", TYPE),
    FIELD("swizzle_mode", "as", SWIZZLE),
    FIELD("interleave_layout", "as", MUST_BE_ZERO),
    FIELD("fill_mode", "as", MUST_BE_ZERO),
    FIELD("global_dim", "ass", EXTENT),
    FIELD("global_stride", "ass", STRIDE),
    FIELD("box_dim", "ass", BOX),
    FIELD("element_stride", "ass", ELEMENT_STRIDE),
    {"tensormap.cp_fenceproxy", "aas", SCOPES "global shared::cta tensormap::generic release sync aligned", copy_map,
     .flags = OP_ALIGNED, .sm = 90},
    {0},
};
