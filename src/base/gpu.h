/* gpu.h: plain descriptions of targets, launches and tensor maps, common to compiler, driver and simulator. */
#ifndef BASE_GPU_H
#define BASE_GPU_H
#include "base/error.h"

typedef struct {
    int sm;        /* 90 for sm_90 and sm_90a */
    bool specific; /* the "a": instructions that only this architecture has */
} Arch;

enum { ARCH_NAME_BYTES = 16 };
dirk_status arch_parse(const char *name, Arch *arch);
const char *arch_name(Arch arch, char name[ARCH_NAME_BYTES]);
uint32_t arch_shared_limit(Arch arch); /* bytes that one block may use */

typedef uint64_t DeviceAddress;

typedef struct {
    uint32_t grid[3], block[3]; /* in blocks and threads */
    uint32_t cluster[3];        /* zeros: none, or the one that the kernel declares */
    uint32_t shared_bytes;      /* dynamic shared memory */
    bool dependent;             /* may start before the stream's previous kernel ends: see griddepcontrol */
    void **arguments;           /* one pointer for each parameter; read before the launch call returns */
} Launch;

/* The values are the driver's CUtensorMapDataType. */
typedef enum {
    MAP_U8,
    MAP_U16,
    MAP_U32,
    MAP_S32,
    MAP_U64,
    MAP_S64,
    MAP_F16,
    MAP_F32,
    MAP_F64,
    MAP_BF16,
    MAP_F32_FTZ,
    MAP_TF32,
    MAP_TF32_FTZ
} MapType;

enum { MAP_MAX_RANK = 5, TENSOR_MAP_BYTES = 128, TENSOR_MAP_ALIGNMENT = 64 };

/* A tiled tensor map. Dimension 0 is contiguous. */
typedef struct {
    MapType type;
    uint32_t rank;
    DeviceAddress base;
    uint64_t extents[MAP_MAX_RANK];
    uint64_t strides[MAP_MAX_RANK]; /* in bytes; strides[0] is unused */
    uint32_t box[MAP_MAX_RANK];
    uint32_t swizzle_bytes; /* 0, 32, 64 or 128 */
} TensorMapSpec;

uint32_t map_type_bytes(MapType type);

/* DIRK_INVALID_ARGUMENT, naming the field and its limit, for a map that the hardware cannot take. */
dirk_status tensor_map_check(const TensorMapSpec *map);
#endif
