/* Runs bytecode. A small function runs entirely on the stack, so that a launch allocates nothing. */
#include "runtime/bytecode.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_SLOTS = 4096, MOST_ARGUMENTS = 1024 };

#define FAULT(run, kind, ...) ((run)->failure_kind = (kind), error_set(DIRK_INVALID_ARGUMENT, __VA_ARGS__))

static dirk_status encode_map(const Step *step, Bits *slots, Run *run) {
    TensorMapSpec map = *step->map;
    map.base = slots[step->operands[0]];
    for (uint32_t i = 0; i < map.rank; i++) {
        map.extents[i] = slots[step->operands[1 + i]];
        map.strides[i] = i ? slots[step->operands[map.rank + i]] : 0;
    }
    if (tensor_map_check(&map) != DIRK_OK)
        return FAULT(run, "limit", "%s", dirk_last_error());
    return device_encode_map(run->device, &map, &slots[step->result]);
}

static dirk_status launch(const Step *step, Bits *slots, Run *run) {
    static const char *const names[] = {"grid", "block", "cluster"};
    static const int64_t limits[] = {INT32_MAX, 65535, 65535, 1024, 1024, 64, 16, 16, 16};
    void *arguments[MOST_ARGUMENTS];
    if (step->count - LAUNCH_ARGUMENTS > MOST_ARGUMENTS)
        return FAULT(run, "limit", "a kernel cannot take more than %d values from the host", MOST_ARGUMENTS);
    for (uint32_t i = LAUNCH_ARGUMENTS; i < step->count; i++)
        arguments[i - LAUNCH_ARGUMENTS] = &slots[step->operands[i]];
    Launch config = {.shared_bytes = (uint32_t)MIN(slots[step->operands[LAUNCH_SHARED_BYTES]], UINT32_MAX),
                     .dependent = step->launch.dependent,
                     .arguments = arguments};
    uint32_t *dimensions[] = {config.grid, config.block, config.cluster};
    for (int i = 0; i < 9; i++) {
        int64_t extent = (int64_t)slots[step->operands[i]];
        if (extent < (i >= LAUNCH_BLOCK) || extent > limits[i])
            return FAULT(run, "limit", "the %s's %c extent is %" PRId64 ", and must be from %d to %" PRId64,
                         names[i / 3], "xyz"[i % 3], extent, i >= LAUNCH_BLOCK, limits[i]);
        dimensions[i / 3][i % 3] = (uint32_t)extent;
    }
    for (int i = 0; i < 3; i++)
        if (config.grid[i] % config.cluster[i])
            return FAULT(run, "limit", "the grid's %c extent of %u is not a multiple of the cluster's %u", "xyz"[i],
                         config.grid[i], config.cluster[i]);
    if (config.cluster[0] * config.cluster[1] * config.cluster[2] == 1)
        memset(config.cluster, 0, sizeof config.cluster);
    run->skipped_launch |= !run->kernels;
    if (!run->kernels || !config.grid[0] || !config.grid[1] || !config.grid[2])
        return DIRK_OK;
    dirk_stream stream;
    memcpy((void *)&stream, &slots[step->operands[LAUNCH_STREAM]], sizeof stream);
    return device_launch(run->device, run->kernels[step->launch.kernel], &config, stream ? stream : run->stream);
}

static dirk_status access(const Bytecode *code, const Step *step, Bits *slots, Run *run) {
    uint8_t buffer[32], *bytes = buffer;
    size_t size = (size_t)type_bits(step->type) / 8, total = size * step->access.count;
    Bits address = slots[step->operands[0]];
    bool is_local = step->access.space == SPACE_THREAD;
    if (is_local && (address > UINT32_MAX || address + total > code->slots.count * sizeof(Bits)))
        return FAULT(run, "bounds", "this index is outside its register tensor");
    if (is_local)
        bytes = (uint8_t *)slots + address;
    else if (run->stream)
        TRY(device_synchronize(run->device, run->stream));
    if (step->op == IR_STORE) {
        for (uint32_t i = 0; i < step->access.count; i++)
            memcpy(bytes + i * size, &slots[step->operands[1 + i]], size);
        return is_local ? DIRK_OK : device_upload(run->device, address, bytes, total);
    }
    run->needs_result = !is_local && run->skipped_launch;
    if (run->needs_result)
        return DIRK_UNSUPPORTED;
    if (!is_local)
        TRY(device_download(run->device, bytes, address, total));
    for (uint32_t i = 0; i < step->access.count; i++) {
        Bits bits = 0;
        memcpy(&bits, bytes + i * size, size);
        slots[step->result + i] = scalar_compute(IR_BITCAST, step->type, step->type, bits, 0);
    }
    return DIRK_OK;
}

static void print(const Step *step, const Bits *slots, const Run *run) {
    for (uint32_t i = 0; run->print && i <= step->count; i++) {
        const PrintPiece *piece = &step->print.pieces[i];
        char number[LONGEST_FORMATTED_NUMBER] = "";
        if (i < step->count)
            format_number(number, piece->format, step->print.types[i], slots[step->operands[i]]);
        run->print(run->context, piece->text, strlen(piece->text));
        run->print(run->context, number, strlen(number));
    }
}

static dirk_status compute(const Step *step, Bits *slots, Run *run) {
    Bits a = slots[step->operands[0]], b = slots[step->operands[1]];
    if ((step->op == IR_DIV || step->op == IR_REM) && !b && !type_is_float(step->type))
        return FAULT(run, "value", "integer division by zero");
    slots[step->result] = scalar_compute(step->op, step->type, step->operand_type, a, b);
    return DIRK_OK;
}

static dirk_status interpret(const Bytecode *code, Bits *slots, Run *run) {
    uint64_t jumps = 0;
    for (uint32_t next = 0; next < code->steps.count;) {
        const Step *step = &code->steps.items[next++];
        const uint32_t *operands = step->operands;
        run->failed_at = step->loc;
        switch (step->op) {
        case IR_GET: slots[step->result] = slots[operands[0]]; break;
        case IR_SELECT: slots[step->result] = slots[operands[slots[operands[0]] ? 1 : 2]]; break;
        case IR_IF: next = slots[operands[0]] ? next : step->result; break;
        case IR_EXIT:
            if (++jumps == run->step_limit)
                return FAULT(run, "limit", "this host function takes more than the limit of %" PRIu64 " steps",
                             run->step_limit);
            next = step->result;
            break;
        case IR_LOAD:
        case IR_STORE: TRY(access(code, step, slots, run)); break;
        case IR_PRINT: print(step, slots, run); break;
        case IR_FAIL: return FAULT(run, "assert", "%s", step->message);
        case IR_TENSOR_MAP: TRY(encode_map(step, slots, run)); break;
        case IR_LAUNCH: TRY(launch(step, slots, run)); break;
        default: TRY(compute(step, slots, run)); break;
        }
    }
    return DIRK_OK;
}

dirk_status bytecode_run(const Bytecode *code, const Bits *arguments, Run *run) {
    _Alignas(TENSOR_MAP_ALIGNMENT) Bits space[STACK_SLOTS];
    size_t bytes = code->slots.count * sizeof(Bits);
    Bits *slots =
        bytes <= sizeof space ? space : aligned_alloc(TENSOR_MAP_ALIGNMENT, round_up(bytes, TENSOR_MAP_ALIGNMENT));
    if (!slots)
        return error_set(DIRK_OUT_OF_MEMORY, "out of memory");
    for (uint32_t i = 0; i < code->slots.count; i++)
        slots[i] = i < code->parameters.count ? arguments[i] : code->slots.items[i];
    run->failure_kind = NULL;
    dirk_status status = interpret(code, slots, run);
    if (slots != space)
        free(slots);
    return status;
}
