/* Compiling host functions and kernels. */
#include "lang/core/core.h"
#include "lang/eval/control.h"
#include "lang/eval/indexes.h"
#include <math.h>
#include <string.h>

enum { LARGEST_CLUSTER = 16 };

static Value staged(Evaluator *ev, const Args *args) {
    Function *function = NEW(ev->unit, Function);
    *function = *expect_function(ev, args->items[0]);
    container_init(ev, &function->attributes, HOLDS_FIELDS);
    function->is_staged = true;
    return VALUE(V_FUNCTION, function, function);
}

/* "script", "host" or "kernel" */
static Value stage(Evaluator *ev, const Args *args) {
    (void)args;
    return string_value(ev, !ev->ir.function ? "script" : ev->ir.function->host ? "kernel" : "host");
}

static Value target(Evaluator *ev, const Args *args) {
    (void)args;
    return string_value(ev, arch_name(ev->embedder.arch, (char[ARCH_NAME_BYTES]){0}));
}

/* target_has("tma"): the features are those of base/target.h. */
static Value has_feature(Evaluator *ev, const Args *args) {
    return bool_value(arch_has(ev->embedder.arch, expect_feature(ev, args->items[0])));
}

/* compile(name, body): evaluates body() as a host function, and returns what runs it. */
static Value compile(Evaluator *ev, const Args *args) {
    if (ev->ir.function)
        unit_fail(ev->unit, "unsupported",
                  "cute.compile cannot be used inside a @cute.jit function; call the function directly");
    const Name *name = expect_string(ev, args->items[0], "a name");
    IrModule module = {.arch = ev->embedder.arch,
                       .host = ir_function(ev->unit, identifier_from(ev, name->text, name->length), NULL)};
    ev->script_tries = ev->open_tries;
    ev->ir.function = module.host;
    ev->sizes = (Sizes){0};
    ev->unlaunched.count = 0; /* of the script, or of a compile that failed */
    kernel_calls_drop(ev, call_value(ev, args->items[1], &(Args){0}));
    kernel_calls_report(ev);
    refuse_large_tensors(ev);
    ev->sizes = (Sizes){0};
    ev->ir.function = NULL;
    ev->epoch++;
    ir_finish(ev->unit, &module);
    return ev->embedder.compiled(ev, ev->embedder.context, &module);
}

/* ptx(what compile returned): the text of its kernels, or None if the embedder keeps none. */
static Value ptx(Evaluator *ev, const Args *args) {
    Value program = args->items[0];
    return program.kind == V_FOREIGN && program.foreign->ptx ? string_value(ev, program.foreign->ptx) : NONE;
}

/* parameter(type, name, multiple, is_extent, what it points to or None): the host function's next parameter. */
static Value parameter(Evaluator *ev, const Args *args) {
    if (!ev->ir.function || ev->ir.function->host)
        unit_fail(ev->unit, "unsupported", "only a host function has parameters to add");
    const Name *name = expect_string(ev, args->items[1], "a name");
    Value target = args->items[4];
    PUSH(ev->unit, ev->ir.function->declared,
         (IrDeclared){identifier_from(ev, name->text, name->length),
                      target.kind == V_NONE ? NULL : expect_string(ev, target, "a description")->text,
                      (uint64_t)expect_in_range(ev, args->items[2], 1, INT64_MAX, "a divisor"),
                      expect_truth(ev, args->items[3])});
    return scalar_value(ir_parameter(&ev->ir, expect_type(ev, args->items[0])));
}

/* With grid=n / 256, the last elements silently get no block. */
static Instr *read_extent(Evaluator *ev, Value extent, const char *what) {
    Instr *whole = scalar_of(ev, extent, T_S64);
    bool is_exact = extent.kind == V_FLOAT && extent.real == floor(extent.real);
    if (type_is_float(natural_type(extent)) && !is_exact)
        unit_report(ev->unit, SEVERITY_WARNING, &ev->unit->site, "type",
                    "an extent of %s is a float, and is rounded down; cute.ceil_div(a, b) divides and rounds up", what);
    return whole;
}

static void read_dimensions(Evaluator *ev, Value triple, const char *what, Instr **operands, uint32_t *constants,
                            uint64_t most) {
    Span span = expect_items(ev, triple, 3, what);
    uint64_t product = 1;
    for (int i = 0; i < 3; i++) {
        if (!is_run_time(span.items[i]))
            product *= constants[i] = (uint32_t)expect_in_range(ev, span.items[i], 1, (int64_t)most,
                                                                unit_format(ev->unit, "an extent of %s", what));
        else
            product = 0;
        operands[i] = read_extent(ev, span.items[i], what);
    }
    if (product > most)
        unit_fail(ev->unit, "limit", "%s of %u x %u x %u is larger than %llu", what, constants[0], constants[1],
                  constants[2], (unsigned long long)most);
    if (!product)
        memset(constants, 0, 3 * sizeof *constants);
}

static void read_events(Evaluator *ev, Span events, Instr **operands) {
    if (events.items[1].kind != V_NONE && !arch_has(ev->embedder.arch, HAS_DEPENDENT_LAUNCH))
        unit_fail(ev->unit, "unsupported", "a programmatic event needs %s",
                  first_target_with(HAS_DEPENDENT_LAUNCH)->name);
    for (uint32_t i = 0; i < events.count; i++)
        operands[i] = scalar_of(ev, events.items[i].kind == V_NONE ? int_value(0) : events.items[i], T_U64);
}

/* await_launch(call, name): there will be a warning if the call is thrown away, and never given to launch. */
static Value await_launch(Evaluator *ev, const Args *args) {
    kernel_call_made(ev, args->items[0], expect_string(ev, args->items[1], "a name"));
    return NONE;
}

/* launch(name, function, args, kwargs, call=, grid=, block=, cluster=, shared=, stream=, min_blocks=, most_threads=,
 * dependent=, cooperative=, events=, triggers_at_start=, overlaps_branches=). The host's run-time values that the
 * kernel uses become its parameters. What it changes is undone. */
static Value launch(Evaluator *ev, const Args *args) {
    IrFunction *host = ev->ir.function;
    if (!host || host->host)
        unit_fail(ev->unit, "unsupported", "a kernel is launched from a @cute.jit function on the host");
    kernel_call_launched(ev, keyword(args, "call"));
    const Name *name = expect_string(ev, args->items[0], "a name");
    IrFunction *kernel =
        ir_function(ev->unit, unit_format(ev->unit, "dirk_%s", identifier_from(ev, name->text, name->length)), host);
    Instr *operands[LAUNCH_ARGUMENTS];
    Span grid = expect_items(ev, keyword(args, "grid"), 3, "a grid");
    for (int i = 0; i < 3; i++)
        operands[LAUNCH_GRID + i] = read_extent(ev, grid.items[i], "a grid");
    ev->sizes.grid_x = is_number(grid.items[0]) ? grid.items[0] : scalar_value(operands[LAUNCH_GRID]);
    ev->sizes.grid_is_line = operands[LAUNCH_GRID + 1]->facts.high == 1 && operands[LAUNCH_GRID + 2]->facts.high == 1;
    read_dimensions(ev, keyword(args, "block"), "a block", &operands[LAUNCH_BLOCK], kernel->block, MOST_BLOCK_THREADS);
    read_dimensions(ev, keyword(args, "cluster"), "a cluster", &operands[LAUNCH_CLUSTER], kernel->cluster,
                    LARGEST_CLUSTER);
    kernel->min_blocks_per_sm = (uint32_t)expect_in_range(ev, keyword(args, "min_blocks"), 0, 32, "min_blocks_per_mp");
    kernel->most_threads =
        (uint32_t)expect_in_range(ev, keyword(args, "most_threads"), 0, MOST_BLOCK_THREADS, "max_number_threads");
    uint32_t threads = kernel->block[0] * kernel->block[1] * kernel->block[2];
    if (kernel->most_threads && threads > kernel->most_threads)
        unit_fail(ev->unit, "limit", "this block has %u threads, and max_number_threads is %u", threads,
                  kernel->most_threads);
    kernel->dependent = expect_truth(ev, keyword(args, "dependent"));
    kernel->cooperative = expect_truth(ev, keyword(args, "cooperative"));
    kernel->triggers_at_start = expect_truth(ev, keyword(args, "triggers_at_start"));
    kernel->overlaps_branches = expect_truth(ev, keyword(args, "overlaps_branches"));
    operands[LAUNCH_STREAM] = scalar_of(ev, keyword(args, "stream"), T_U64);
    read_events(ev, expect_items(ev, keyword(args, "events"), 2, "a launch's events"), &operands[LAUNCH_START_EVENT]);

    if (args->items[3].kind != V_DICT)
        raise_error(ev, "TypeError", "a kernel's keyword arguments must be a dict");
    Span positional = iterate(ev, args->items[2]), keywords = container_span(ev, args->items[3].container);
    for (uint32_t i = 0; i < keywords.count; i += 2)
        if (keywords.items[i].kind != V_STRING)
            raise_error(ev, "TypeError", "a keyword must be a string, not %s", type_name(ev, keywords.items[i]));
    uint32_t trail_length = ev->trail.count;
    ev->epoch++;
    ev->ir.function = kernel;
    call_value(ev, args->items[1], &(Args){positional.items, positional.count, keywords.items, keywords.count / 2});
    ev->ir.function = host;
    undo_changes(ev, trail_length);

    Value shared = keyword(args, "shared");
    if (shared.kind != V_NONE && !is_run_time(shared))
        expect_in_range(ev, shared, 0, shared_limit(ev), "smem");
    Instr *asked = scalar_of(ev, shared.kind == V_NONE ? int_value(0) : shared, T_S64);
    operands[LAUNCH_SHARED_BYTES] = ir_binary_with(&ev->ir, IR_MAX, asked, kernel->shared_bytes);
    ir_add(&ev->ir, &(Instr){.op = IR_LAUNCH, .kernel = kernel, .operands = operands, .count = LAUNCH_ARGUMENTS});
    return NONE;
}

/* The kernel's block as (x, y, z), or None if only the launch knows it. */
static Value block_shape(Evaluator *ev, const Args *args) {
    (void)args;
    const uint32_t *block = expect_kernel(ev, "a thread's index")->block;
    return block[0] ? tuple_value(ev, (Value[]){int_value(block[0]), int_value(block[1]), int_value(block[2])}, 3)
                    : NONE;
}

/* range(hint, range) */
static Value hinted_range(Evaluator *ev, const Args *args) {
    if (args->items[1].kind != V_RANGE)
        raise_error(ev, "TypeError", "a range is needed here, not %s", type_name(ev, args->items[1]));
    const Value *bounds = args->items[1].sequence->items;
    Value hint = int_value(expect_in_range(ev, args->items[0], UNROLL_CONSTEXPR, INT32_MAX, "unroll"));
    return sequence_value(ev, V_RANGE, (Value[]){bounds[0], bounds[1], bounds[2], hint}, 4);
}

/* fail(kind, message) */
static Value fail(Evaluator *ev, const Args *args) {
    raise_as(ev, "ValueError", expect_string(ev, args->items[0], "a kind")->text, "%s",
             expect_string(ev, args->items[1], "a message")->text);
}

/* warn(kind, message) */
static Value warn(Evaluator *ev, const Args *args) {
    unit_report(ev->unit, SEVERITY_WARNING, &ev->unit->site, expect_string(ev, args->items[0], "a kind")->text, "%s",
                expect_string(ev, args->items[1], "a message")->text);
    return NONE;
}

const Builtin staging_builtins[] = {
    {"staged", staged, 1, 1, NULL},
    {"stage", stage, 0, 0, NULL},
    {"target", target, 0, 0, NULL},
    {"target_has", has_feature, 1, 1, NULL},
    {"compile", compile, 2, 2, NULL},
    {"ptx", ptx, 1, 1, NULL},
    {"parameter", parameter, 5, 5, NULL},
    {"await_launch", await_launch, 2, 2, NULL},
    {"launch", launch, 4, 4,
     "call grid block cluster shared stream min_blocks most_threads dependent cooperative events triggers_at_start "
     "overlaps_branches"},
    {"block_shape", block_shape, 0, 0, NULL},
    {"range", hinted_range, 2, 2, NULL},
    {"fail", fail, 2, 2, NULL},
    {"warn", warn, 2, 2, NULL},
    {0},
};
