/* Branches, calls, the stack and the ends of threads. */
#include "sim/parallel/parallel.h"
#include <string.h>

static void branch(Warp *warp, const Instruction *in, Lanes lanes) { warp_branch(warp, lanes, in->operands->index); }

static void branch_indexed(Warp *warp, const Instruction *in, Lanes lanes) {
    const Operand *targets = &in->operands[1];
    FOR_LANES (lane, lanes) {
        uint64_t index = value_of(warp, in->operands, lane);
        if (index >= targets->count)
            fault(warp, in, lane, "bounds", "the index is %" PRIu64 ", and there are %u targets", index,
                  targets->count);
        warp_branch(warp, 1u << lane, targets->items[index].index);
    }
}

static Place in_frame(Warp *warp, unsigned lane, uint32_t frame, const Variable *variable) {
    return (Place){.region = &warp->local, .offset = lane * (warp->local.size / WARP_SIZE) + frame + variable->address};
}

/* Makes each thread's local memory at least this large. */
static void reserve_stack(Warp *warp, const Instruction *in, unsigned lane, uint64_t bytes) {
    enum { MOST_GROWTH = 128 << 10 };
    Heap *heap = &warp->run->heap;
    uint64_t old = warp->local.size / WARP_SIZE, most = grid_of(warp)->kernel->local_bytes + (uint64_t)MOST_GROWTH;
    if (bytes <= old)
        return;
    if (bytes > most)
        fault(warp, in, lane, "limit", "this overflows the thread's stack of %" PRIu64 " bytes", most);
    uint64_t size = MIN(round_up(2 * bytes, 16), most);
    uint8_t **arrays[] = {&warp->local.bytes, &warp->local.defined};
    for (int i = 0; i < 1 + warp->run->checks; i++) {
        uint8_t *grown = heap_alloc(heap, size * WARP_SIZE);
        for (unsigned thread = 0; old && thread < WARP_SIZE; thread++)
            memcpy(grown + thread * size, *arrays[i] + thread * old, old);
        heap_free(heap, *arrays[i], warp->local.size);
        *arrays[i] = grown;
    }
    warp->local.size = size * WARP_SIZE;
}

static void forget_locals(Warp *warp, unsigned lane, uint64_t start, uint64_t bytes) {
    if (warp->local.defined)
        memset(warp->local.defined + lane * (warp->local.size / WARP_SIZE) + start, 0, bytes);
}

/* The stack grows upwards, so an overrun of the latest array leaves the thread's memory. */
static void allocate_on_stack(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes) {
        uint64_t bytes = low_bits(value_of(warp, &in->operands[1], lane), in->bits), top = stack_top(warp, lane);
        uint64_t start = round_up(top, MAX((uint32_t)value_of(warp, &in->operands[2], lane), 8));
        reserve_stack(warp, in, lane, start + MIN(bytes, UINT32_MAX));
        forget_locals(warp, lane, top, start + bytes - top);
        warp->allocated[lane] += (uint32_t)(start + bytes - top);
        put(warp, in->operands, lane, start);
    }
}

static void save_stack(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes)
        put(warp, in->operands, lane, stack_top(warp, lane));
}

static void restore_stack(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes) {
        uint64_t freed = stack_top(warp, lane) - low_bits(value_of(warp, in->operands, lane), in->bits);
        if (freed > warp->allocated[lane])
            fault(warp, in, lane, "bounds", "this is not a stack pointer that stacksave gave in this call");
        warp->allocated[lane] -= (uint32_t)freed;
    }
}

static const Function *find_callee(Warp *warp, const Instruction *in, unsigned lane) {
    uint64_t address = value_of(warp, &in->operands[1], lane), index = address - FUNCTION_WINDOW;
    const Function *callee = index < in->module->functions.count ? in->module->functions.items[index] : NULL;
    if (callee && !callee->is_entry && !callee->is_defined && !callee->builtin)
        fault(warp, in, lane, "unsupported", "this calls '%s', which %s%s", callee->name,
              callee->refusal ? "the simulator cannot run: " : "is not defined in this module",
              callee->refusal
                  ? unit_format(&warp->run->heap.unit, "%.*s", (int)strcspn(callee->refusal, "\n"), callee->refusal)
                  : "");
    if (!callee || callee->is_entry)
        fault(warp, in, lane, "bounds", "0x%" PRIx64 " is not the address of a function that can be called", address);
    for (int side = 0; side < 2; side++) {
        const Variables *formal = side ? &callee->parameters : &callee->results;
        const Operand *actual = &in->operands[side ? 2 : 0];
        bool matches = formal->count == actual->count;
        for (uint32_t i = 0; matches && i < formal->count; i++)
            matches = formal->items[i]->bytes == actual->items[i].variable->bytes;
        if (!matches)
            fault(warp, in, lane, "signature", "the call's %s are not those of '%s'", side ? "arguments" : "results",
                  callee->name);
    }
    return callee;
}

static size_t call_bytes(const Function *caller) {
    return sizeof(Call) + caller->slot_count * sizeof(((Call *)0)->saved[0]);
}

/* Every function numbers its slots from zero, so a call sets the caller's aside. */
static void enter(Warp *warp, const Instruction *in, unsigned lane, const Function *callee) {
    const Function *caller = warp->functions[lane];
    uint32_t frame = (uint32_t)round_up(stack_top(warp, lane) + 1, 16);
    reserve_stack(warp, in, lane, (uint64_t)frame + callee->frame_bytes);
    Call *call = heap_alloc(&warp->run->heap, call_bytes(caller));
    *call = (Call){warp->calls[lane], caller, (uint32_t)(in - warp->code), warp->frames[lane], warp->allocated[lane]};
    for (uint32_t slot = 0; slot < MAX(caller->slot_count, callee->slot_count); slot++) {
        Operand operand = {.kind = OPERAND_REGISTER, .bits = 64, .index = slot};
        if (slot < caller->slot_count) {
            call->saved[slot].value = warp->registers[slot].lane[lane];
            call->saved[slot].unknown = unknown_bits(warp, &operand, lane);
        }
        set_unknown(warp, &operand, lane, UINT64_MAX, warp->registers[slot].origin);
    }
    forget_locals(warp, lane, frame, callee->frame_bytes);
    for (uint32_t i = 0; i < callee->parameters.count; i++)
        place_copy(in_frame(warp, lane, frame, callee->parameters.items[i]),
                   in_frame(warp, lane, call->frame, in->operands[2].items[i].variable),
                   callee->parameters.items[i]->bytes);
    warp->calls[lane] = call;
    warp->frames[lane] = frame;
    warp->allocated[lane] = 0;
    warp->functions[lane] = callee;
    warp_branch(warp, 1u << lane, callee->first);
    warp->meeting_pc = 0;
}

static void call(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes) {
        const Function *callee = find_callee(warp, in, lane);
        if (callee->is_defined) {
            enter(warp, in, lane, callee);
            continue;
        }
        parallel_forbid(warp->run);
        uint64_t result = system_function_call(warp, in, lane, callee->builtin);
        if (callee->results.count)
            place_copy(in_frame(warp, lane, warp->frames[lane], in->operands[0].items->variable),
                       (Place){.region = &(Region){.bytes = (uint8_t *)&result}},
                       MIN(callee->results.items[0]->bytes, sizeof result));
    }
}

static void leave(Warp *warp, unsigned lane) {
    Call *call = warp->calls[lane];
    const Variables *results = &warp->functions[lane]->results;
    for (uint32_t i = 0; i < results->count; i++)
        place_copy(in_frame(warp, lane, call->frame, warp->code[call->pc].operands[0].items[i].variable),
                   in_frame(warp, lane, warp->frames[lane], results->items[i]), results->items[i]->bytes);
    for (uint32_t slot = 0; slot < call->function->slot_count; slot++) {
        Operand operand = {.kind = OPERAND_REGISTER, .bits = 64, .index = slot};
        warp->registers[slot].lane[lane] = call->saved[slot].value;
        set_unknown(warp, &operand, lane, call->saved[slot].unknown, warp->registers[slot].origin);
    }
    warp->calls[lane] = call->caller;
    warp->frames[lane] = call->frame;
    warp->allocated[lane] = call->allocated;
    warp->functions[lane] = call->function;
    warp_branch(warp, 1u << lane, call->pc + 1);
    warp->meeting_pc = 0;
    heap_free(&warp->run->heap, call, call_bytes(call->function));
}

static void return_to_caller(Warp *warp, const Instruction *in, Lanes lanes) {
    Lanes ending = 0;
    FOR_LANES (lane, lanes)
        if (warp->calls[lane])
            leave(warp, lane);
        else
            ending |= 1u << lane;
    if (ending)
        warp_exit(warp, in, ending);
}

static void trap(Warp *warp, const Instruction *in, Lanes lanes) {
    if (in->reason && *in->reason)
        fault(warp, in, first_lane(lanes), "trap", "%s", in->reason);
    fault(warp, in, first_lane(lanes), "trap", "the kernel stopped itself with '%s'", in->spelling);
}

static void check_assumption(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes) {
        uint64_t value = extend_as(value_of(warp, &in->operands[0], lane), in->types[0]);
        uint64_t divisor = low_bits(value_of(warp, &in->operands[1], lane), in->bits);
        if (!divisor || unknown_bits(warp, &in->operands[0], lane) || unknown_bits(warp, &in->operands[1], lane) ||
            (in->is_signed && (int64_t)value < 0 ? -value : value) % divisor == 0)
            continue;
        if (in->opcode->variant)
            fault(warp, in, lane, "layout",
                  "this layout operation is not defined for these run-time extents and strides");
        fault(warp, in, lane, "alignment", "%" PRId64 " is not a multiple of %" PRIu64 ", as promised", (int64_t)value,
              divisor);
    }
}

/* A program may divide by 0 and then discard the result, so only a use of the result is a fault. */
static void check_divisor(Warp *warp, const Instruction *in, Lanes lanes) {
    const Operand *divisor = &in->operands[0], *result = &in->operands[1];
    FOR_LANES (lane, lanes) {
        if (unknown_bits(warp, divisor, lane) || value_of(warp, divisor, lane))
            continue;
        if (result->kind != OPERAND_REGISTER)
            fault(warp, in, lane, "value", "integer division by zero");
        set_unknown(warp, result, lane, UINT64_MAX, in);
    }
}

/* Both ways of the branch on this predicate give the same result, so taking one is no use of a value. */
static void take_either(Warp *warp, const Instruction *in, Lanes lanes) {
    FOR_LANES (lane, lanes)
        set_unknown(warp, in->operands, lane, 0, in);
}

static void pass(Warp *warp, const Instruction *in, Lanes lanes) { (void)warp, (void)in, (void)lanes; }

/* The launch before has always ended by now, but only from here on is it ordered before this warp. */
static void wait_for_grid(Warp *warp, const Instruction *in, Lanes lanes) {
    (void)in, (void)lanes;
    warp->clock.grid_waits = 1;
}

static void set_register_limit(Warp *warp, const Instruction *in, Lanes lanes) {
    uint32_t wanted = (uint32_t)value_of(warp, in->operands, first_lane(lanes));
    int32_t more = (int32_t)wanted - (int32_t)warp->register_limit;
    if (more > warp->block->spare_registers) {
        warp_block(warp, lanes);
        return;
    }
    warp->block->spare_registers -= more;
    warp->register_limit = wanted;
    block_wake(warp->block);
}

static const char *validate_register_limit(const Instruction *in) {
    uint64_t count = in->operands->kind == OPERAND_CONSTANT ? in->operands->constant->lane[0] : 0;
    return count >= 24 && count <= 256 && count % 8 == 0 ? NULL : "takes a multiple of 8 from 24 to 256";
}

const Opcode control_opcodes[] = {
    {"bra", "l", "uni", branch, .flags = OP_ENDS_PATH},
    {"brx.idx", "sL", "uni", branch_indexed, .flags = OP_ENDS_PATH},
    {"call", "SsS", "uni", call, .flags = OP_CALLS},
    {"alloca", "ds?s", "u32 u64", .run = allocate_on_stack},
    {"stacksave", "d", "u32 u64", .run = save_stack},
    {"stackrestore", "s", "u32 u64", .run = restore_stack},
    {"ret", "", "uni", return_to_caller, .flags = OP_ENDS_PATH},
    {"exit", "", "", warp_exit, .flags = OP_ENDS_PATH},
    {"trap", "", "", trap, .flags = OP_ENDS_PATH},
    {"brkpt", "", "", trap, .flags = OP_ENDS_PATH},
    {"dirk.assume.multiple", "vv", "s32 u32 s64 u64", .run = check_assumption},
    {"dirk.assume.layout", "vv", "s32 u32 s64 u64", check_assumption, .variant = 1},
    {"dirk.assume.divisor", "vv", "s32 u32 s64 u64", .run = check_divisor},
    {"dirk.assume.either", "v", "pred", .run = take_either},
    {"nanosleep", "s", "u32", .run = pass},
    {"pmevent", "s", "mask", .run = pass},
    {"griddepcontrol.launch_dependents", "", "", pass, .sm = 90},
    {"griddepcontrol.wait", "", "", wait_for_grid, .sm = 90},
    {"setmaxnreg", "s", "inc dec sync aligned u32", set_register_limit, .validate = validate_register_limit,
     .flags = OP_ALIGNED, .needs = HAS_SETMAXNREG},
    {0},
};
