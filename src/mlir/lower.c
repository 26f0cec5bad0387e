/* Values as lists of scalars, attributes, and the walk over regions. */
#include "mlir/lower.h"

void spend(Lowering *l, uint64_t work) {
    if (work > l->work_left) {
        l->gave_up = true;
        unit_fail(l->unit, "limit",
                  "with its calls inlined and its vectors unrolled, this program has more "
                  "operations than the limit; --max-operations raises that");
    }
    l->work_left -= work;
}

/* Of the matrix that one thread holds. A fragment of f16 A or B has 16 elements whatever its shape. */
static uint32_t fragment_length(const MlirType *type) {
    return type->scalar == T_F16 && type->detail < 2 ? 16 : (uint32_t)MAX(element_count(type) / 32, 1);
}

uint32_t leaf_count(const MlirType *type) {
    switch (type->kind) {
    case KIND_VECTOR: return (uint32_t)element_count(type);
    case KIND_MEMREF:
    case KIND_UNRANKED: return VIEW_LENGTH;
    case KIND_FUTURE: return leaf_count(type->element);
    case KIND_MATRIX: return fragment_length(type);
    case KIND_ACCUMULATOR: return MAX(leaf_count(type->element) / 128, 1);
    default: return 1;
    }
}

static const MlirType *unwrapped(const MlirType *type) {
    while (type->kind == KIND_FUTURE)
        type = type->element;
    return type;
}

static Type leaf_type(const MlirType *type) {
    type = unwrapped(type);
    bool is_data = type->kind <= KIND_VECTOR || type->kind == KIND_MATRIX || type->kind == KIND_ACCUMULATOR;
    return type->kind == KIND_TENSOR_MAP ? T_MAP : is_data && type->scalar ? type->scalar : T_S64;
}

static int64_t fixed_leaf(const MlirType *type, uint32_t leaf) {
    type = unwrapped(type);
    if (type->kind == KIND_MARKER)
        return 0;
    if (is_memref(type) && leaf == VIEW_ELEMENT_BYTES)
        return size_in_memory(type->element);
    if (type->kind != KIND_MEMREF || leaf == VIEW_POINTER)
        return DYNAMIC;
    if (leaf < VIEW_SIZES)
        return leaf == VIEW_RANK ? type->rank : type->offset;
    uint32_t dimension = (leaf - VIEW_SIZES) % MOST_RANK;
    return dimension >= type->rank ? 0 : (leaf < VIEW_STRIDES ? type->shape : type->strides)[dimension];
}

Datum new_datum(Lowering *l, const MlirType *type) {
    uint32_t count = leaf_count(type);
    spend(l, is_memref(type) ? 1 : count);
    Datum datum = {type, NEW_ARRAY(l->unit, Instr *, count), .on_host = !l->kernel};
    for (uint32_t i = 0; i < count; i++)
        if (fixed_leaf(type, i) != DYNAMIC)
            datum.leaves[i] = index_constant(l, fixed_leaf(type, i));
    return datum;
}

Datum scalar_datum(Lowering *l, const MlirType *type, Instr *value) {
    Datum datum = new_datum(l, type);
    datum.leaves[0] = value;
    return datum;
}

Datum unknown_datum(Lowering *l, const MlirType *type) {
    Datum datum = new_datum(l, type);
    for (uint32_t i = 0; i < leaf_count(type); i++)
        if (!datum.leaves[i])
            datum.leaves[i] = ir_parameter(&l->ir, leaf_type(type));
    return datum;
}

Datum datum_of(Lowering *l, const Value *value) {
    Datum datum = value->datum;
    if (!datum.leaves) /* it is defined where a fault was reported */
        unit_unwind(l->unit);
    if (l->kernel && datum.on_host && is_memref(unwrapped(datum.type))) {
        if (datum.type->detail == MEMORY_WORKGROUP)
            unit_fail(l->unit, "address-space", "%.*s comes from the host, which has no workgroup memory",
                      WORD(value->name));
        datum.origin = datum.leaves;
        datum.leaves = unit_copy(l->unit, datum.leaves, VIEW_LENGTH * sizeof(Instr *));
        datum.leaves[VIEW_POINTER] = device_address(l, datum.leaves[VIEW_POINTER]);
        datum.on_host = false;
    }
    return datum;
}

Data data_of(Lowering *l, const Values *values) {
    Data data = {0};
    for (uint32_t i = 0; i < values->count; i++)
        PUSH(l->unit, data, datum_of(l, values->items[i]));
    return data;
}

Instrs leaves_of(Lowering *l, const Values *values) {
    Instrs leaves = {0};
    for (uint32_t i = 0; i < values->count; i++)
        append(l, &leaves, datum_of(l, values->items[i]).leaves, leaf_count(values->items[i]->type));
    return leaves;
}

Types types_of(Lowering *l, const Values *values) {
    Types types = {0};
    for (uint32_t i = 0; i < values->count; i++)
        PUSH(l->unit, types, values->items[i]->type);
    return types;
}

Instr **result(Lowering *l, const Op *op, uint32_t index) {
    REQUIRE(l, index < op->results.count, "%s has too few results", op->info->name);
    Value *value = op->results.items[index];
    value->datum = new_datum(l, value->type);
    return value->datum.leaves;
}

static void expect_types(Lowering *l, Types types, Data data) {
    if (types.count != data.count)
        unit_fail(l->unit, "signature", "this passes %u value%s where %u %s expected", data.count,
                  data.count == 1 ? "" : "s", types.count, types.count == 1 ? "is" : "are");
    for (uint32_t i = 0; i < data.count; i++) {
        if (types.items[i]->kind <= KIND_FOREIGN || data.items[i].type->kind <= KIND_FOREIGN)
            unit_unwind(l->unit);
        REQUIRE(l, types_equal(types.items[i], data.items[i].type), "this passes %.*s where %.*s is expected",
                WORD(data.items[i].type->spelling), WORD(types.items[i]->spelling));
    }
}

void bind_values(Lowering *l, const Values *values, Data data) {
    expect_types(l, types_of(l, values), data);
    for (uint32_t i = 0; i < data.count; i++)
        values->items[i]->datum = data.items[i];
}

void lower_nothing(Lowering *l, const Op *op) {
    for (uint32_t i = 0; i < op->results.count; i++) {
        const MlirType *type = op->results.items[i]->type;
        Instr **leaves = result(l, op, i);
        for (uint32_t j = 0; j < leaf_count(type); j++)
            leaves[j] = leaves[j] ? leaves[j] : ir_constant(&l->ir, leaf_type(type), 0);
    }
}

void lower_forward(Lowering *l, const Op *op) {
    for (uint32_t i = 0; i < op->results.count; i++) {
        REQUIRE(l, i < op->groups[0].count, "%s has too many results", op->info->name);
        Datum datum = datum_of(l, op->groups[0].items[i]);
        const MlirType *type = op->results.items[i]->type;
        REQUIRE(l,
                leaf_count(type) == leaf_count(datum.type) &&
                    is_memref(unwrapped(type)) == is_memref(unwrapped(datum.type)),
                "%s cannot make %.*s of %.*s", op->info->name, WORD(type->spelling), WORD(datum.type->spelling));
        datum.type = type;
        op->results.items[i]->datum = datum;
    }
}

Data new_carriers(Lowering *l, Types types) {
    Data carriers = {0};
    for (uint32_t i = 0; i < types.count; i++) {
        Datum carrier = new_datum(l, types.items[i]);
        Type type = leaf_type(carrier.type);
        if (type == T_MAP && !l->kernel)
            unit_fail(l->unit, "unsupported", "on the host, a tensor map cannot pass through a branch or a loop");
        for (uint32_t j = 0; j < leaf_count(carrier.type); j++)
            carrier.leaves[j] = carrier.leaves[j] ? carrier.leaves[j] : ir_variable(&l->ir, type, facts_of_type(type));
        PUSH(l->unit, carriers, carrier);
    }
    return carriers;
}

void carry(Lowering *l, Data carriers, Data data) {
    Types types = {NEW_ARRAY(l->unit, const MlirType *, carriers.count), carriers.count, carriers.count};
    for (uint32_t i = 0; i < carriers.count; i++)
        types.items[i] = carriers.items[i].type;
    expect_types(l, types, data);
    for (uint32_t i = 0; i < MIN(data.count, carriers.count); i++) {
        touch(l, data.items[i], 0); /* from here on, where it points is unknown */
        for (uint32_t j = 0; j < leaf_count(carriers.items[i].type); j++)
            if (carriers.items[i].leaves[j]->op == IR_VARIABLE)
                ir_set(&l->ir, carriers.items[i].leaves[j], data.items[i].leaves[j]);
    }
}

Data fetch(Lowering *l, Data carriers) {
    Data data = {0};
    for (uint32_t i = 0; i < carriers.count; i++) {
        Datum datum = new_datum(l, carriers.items[i].type);
        for (uint32_t j = 0; j < leaf_count(datum.type); j++)
            datum.leaves[j] = datum.leaves[j] ? datum.leaves[j] : ir_get(&l->ir, carriers.items[i].leaves[j]);
        PUSH(l->unit, data, datum);
    }
    return data;
}

const Attribute *needed_attribute(Lowering *l, const Op *op, const char *name, AttributeKind kind) {
    const Attribute *attribute = find_attribute(op, name);
    if (!attribute || attribute->kind != kind)
        unit_fail(l->unit, "signature", attribute ? "%s has the wrong kind of '%s'" : "%s needs the attribute '%s'",
                  op->info->name, name);
    return attribute;
}

int64_t integer_attribute(Lowering *l, const Op *op, const char *name, int64_t otherwise) {
    if (otherwise != DYNAMIC && !find_attribute(op, name))
        return otherwise;
    Number number = needed_attribute(l, op, name, ATTRIBUTE_NUMBER)->number;
    REQUIRE(l, number.form != NUMBER_REAL, "'%s' must be an integer", name);
    return number.integer;
}

int choice_attribute(Lowering *l, const Op *op, const char *name, const char *choices) {
    const Attribute *attribute = find_attribute(op, name);
    int64_t count = 1, choice = attribute && attribute->kind == ATTRIBUTE_NUMBER
                                    ? attribute->number.integer
                                    : word_index(needed_attribute(l, op, name, ATTRIBUTE_WORD)->word, choices);
    for (const char *at = choices; *at; at++)
        count += *at == ' ';
    if (choice < 0 || choice >= count)
        unit_fail(l->unit, "syntax", "the %s of %s is one of: %s", name, op->info->name, choices);
    return (int)choice;
}

Integers integers_of(Lowering *l, const Attribute *list) {
    Integers integers = {0};
    REQUIRE(l, list->kind == ATTRIBUTE_LIST || list->kind == ATTRIBUTE_NUMBERS, "expected a list of integers");
    for (uint32_t i = 0; i < (list->kind == ATTRIBUTE_LIST ? list->items.count : list->numbers.count); i++) {
        REQUIRE(l, list->kind != ATTRIBUTE_LIST || list->items.items[i].value->kind == ATTRIBUTE_NUMBER,
                "expected a list of integers");
        PUSH(l->unit, integers,
             (list->kind == ATTRIBUTE_LIST ? list->items.items[i].value->number : list->numbers.items[i]).integer);
    }
    return integers;
}

Integers integers_attribute(Lowering *l, const Op *op, const char *name) {
    const Attribute *list = find_attribute(op, name);
    return integers_of(l, list ? list : needed_attribute(l, op, name, ATTRIBUTE_LIST));
}

Instrs mixed_list(Lowering *l, const Op *op, const char *name, int group) {
    Integers fixed = integers_attribute(l, op, name);
    Instrs values = leaves_of(l, &op->groups[group]), list = {0};
    for (uint32_t i = 0, next = 0; i < fixed.count; i++) {
        bool is_dynamic = fixed.items[i] == DYNAMIC;
        REQUIRE(l, !is_dynamic || next < values.count, "%s has too few operands", op->info->name);
        PUSH(l->unit, list, is_dynamic ? values.items[next++] : index_constant(l, fixed.items[i]));
    }
    return list;
}

bool holds_op(const Op *op, const char *prefix) {
    if (op->info && !strncmp(op->info->name, prefix, strlen(prefix)))
        return true;
    for (uint32_t i = 0; op->info && i < op->regions.count; i++)
        for (uint32_t j = 0; j < op->regions.items[i]->blocks.count; j++)
            for (const Op *inner = op->regions.items[i]->blocks.items[j]->first; inner; inner = inner->next)
                if (holds_op(inner, prefix))
                    return true;
    return false;
}

/* A region that is being translated. One of several blocks has variables for their arguments and for its results. */
typedef struct {
    Lowering *l;
    Op *op;
    const char *terminator;
    Types types;
    Data yielded, *carriers;
    uint32_t first_label;
    bool is_done;
} Walk;

static void go_to(Lowering *l, IrOp op, uint32_t label) { ir_add(&l->ir, &(Instr){.op = op, .index = label}); }

static void take_branch(Walk *walk, const Successor *successor) {
    carry(walk->l, walk->carriers[successor->block->order], data_of(walk->l, &successor->arguments));
    go_to(walk->l, IR_GOTO, walk->first_label + successor->block->order);
}

/* cf.cond_br tests for its first successor, and cf.switch for all but its first. */
static void lower_branch(Walk *walk, const Op *op) {
    Lowering *l = walk->l;
    bool is_switch = op_is(op, "cf.switch");
    Integers cases = is_switch && op->successors.count > 1 ? integers_attribute(l, op, "case_values") : (Integers){0};
    uint32_t tests = is_switch ? op->successors.count - 1 : op->group_count;
    REQUIRE(l, op->successors.count == tests + 1 && op->successors.count && (!tests || !is_switch || cases.count),
            "%s has the wrong number of successors", op->info->name);
    for (uint32_t i = 0; i < tests; i++) {
        Instr *flag = scalar(l, op, 0);
        Construct test = begin_if(l, is_switch ? with(l, IR_EQ, flag, cases.items[i % cases.count]) : flag);
        take_branch(walk, &op->successors.items[i + is_switch]);
        end_construct(l, &test);
    }
    take_branch(walk, &op->successors.items[is_switch ? 0 : tests]);
}

static void lower_terminator(Walk *walk, const Op *op) {
    Lowering *l = walk->l;
    if (!strncmp(op->info->name, "cf.", 3)) {
        lower_branch(walk, op);
        return;
    }
    if (!op_is(op, walk->terminator))
        unit_fail(l->unit, "syntax", "a region of %s ends with %s, not %s", parent_of(op)->info->name, walk->terminator,
                  op->info->name);
    Data data = {0};
    for (uint32_t i = 0; i < op->group_count; i++)
        for (uint32_t j = 0; j < op->groups[i].count; j++)
            PUSH(l->unit, data, datum_of(l, op->groups[i].items[j]));
    expect_types(l, walk->types, data);
    walk->yielded = data;
    if (walk->carriers) {
        carry(l, walk->carriers[0], data);
        go_to(l, IR_GOTO, walk->first_label);
    }
}

static void check_place(Lowering *l, const OpInfo *info) {
    if (info->flags & (l->kernel ? ON_HOST : IN_KERNEL))
        unit_fail(l->unit, "unsupported", "%s can run only %s", info->name, l->kernel ? "on the host" : "in a kernel");
    char name[ARCH_NAME_BYTES];
    Arch arch = l->module->arch;
    if (arch.sm < info->sm || (info->flags & SPECIFIC && (arch.sm != 90 || !arch.specific)))
        unit_fail(l->unit, "unsupported", "%s needs sm_%d%s, and the target is %s", info->name, info->sm,
                  info->flags & SPECIFIC ? "a" : " or later", arch_name(arch, name));
}

static void run_op(void *context) {
    Walk *walk = context;
    Lowering *l = walk->l;
    const Op *op = walk->op;
    unit_check_stack(l->unit);
    spend(l, 1);
    check_place(l, op->info);
    if (l->kernel && l->kernel->owes_barrier && op->block == l->kernel->entry)
        order_barrier_inits(l, op);
    if (op->info->flags & TERMINATOR)
        lower_terminator(walk, op);
    else
        (op->info->lower ? op->info->lower : lower_elementwise)(l, op);
    for (uint32_t i = 0; i < op->results.count; i++) {
        Datum datum = op->results.items[i]->datum;
        for (uint32_t j = 0; j < leaf_count(op->results.items[i]->type); j++)
            REQUIRE(l, datum.leaves && datum.leaves[j] && datum.leaves[j]->type == leaf_type(datum.type),
                    "%s cannot give a result of type %.*s here", op->info->name,
                    WORD(op->results.items[i]->type->spelling));
    }
    walk->is_done = true;
}

static void lower_op(Walk *walk, Op *op) {
    Lowering *l = walk->l;
    Builder ir = l->ir;
    Kernel *kernel = l->kernel;
    Site site = l->unit->site;
    const Diagnostic *last = l->unit->last_diagnostic;
    for (uint32_t i = 0; i < op->results.count; i++)
        op->results.items[i]->datum = (Datum){0};
    l->unit->site.loc = op->loc;
    walk->op = op;
    walk->is_done = false;
    if (op->info && !op->is_faulty)
        unit_protect(l->unit, run_op, walk);
    l->unit->site = site;
    if (walk->is_done)
        return;
    const Diagnostic *fault = l->unit->last_diagnostic != last ? (last ? last->next : l->unit->diagnostics) : NULL;
    for (; fault; fault = fault->next)
        l->gave_up |= fault->kind && !strcmp(fault->kind, "limit");
    if (l->gave_up)
        unit_unwind(l->unit);
    op->is_faulty |= l->unit->last_diagnostic != last;
    l->ir = ir;
    l->kernel = kernel;
    for (uint32_t i = 0; i < op->results.count; i++)
        op->results.items[i]->datum = unknown_datum(l, op->results.items[i]->type);
}

static void lower_block(Walk *walk, const Block *block) {
    for (Op *op = block->first; op; op = op->next)
        lower_op(walk, op);
    const Op *last = block->last;
    if (last && (!last->info || last->info->flags & TERMINATOR || last->is_faulty))
        return;
    if (walk->types.count || walk->carriers || !strstr(walk->terminator, "yield"))
        report_op(walk->l->unit, last ? last : block->region->owner, "syntax", "this block must end with %s",
                  walk->terminator);
}

Data lower_region(Lowering *l, const Region *region, Data arguments, const char *terminator, Types yielded) {
    Walk walk = {l, .terminator = terminator, .types = yielded};
    uint32_t count = region->blocks.count;
    REQUIRE(l, count || (!yielded.count && strstr(terminator, "yield")), "this region must end with %s", terminator);
    if (!count)
        return (Data){0};
    Block *const *blocks = region->blocks.items;
    bind_values(l, &blocks[0]->arguments, arguments);
    if (count > 1) {
        walk.carriers = NEW_ARRAY(l->unit, Data, count + 1);
        walk.first_label = l->ir.function->label_count;
        l->ir.function->label_count += count + 1;
        for (uint32_t i = 0; i < count; i++)
            walk.carriers[i ? i + 1 : 0] = new_carriers(l, i ? types_of(l, &blocks[i]->arguments) : yielded);
    }
    lower_block(&walk, blocks[0]);
    IrMark mark = ir_mark(&l->ir);
    for (uint32_t i = 1; i < count; i++) {
        go_to(l, IR_LABEL, walk.first_label + i + 1);
        bind_values(l, &blocks[i]->arguments, fetch(l, walk.carriers[i + 1]));
        lower_block(&walk, blocks[i]);
        ir_forget(&l->ir, mark);
    }
    if (count > 1) {
        go_to(l, IR_LABEL, walk.first_label);
        return fetch(l, walk.carriers[0]);
    }
    while (walk.yielded.count < yielded.count) /* after a fault */
        PUSH(l->unit, walk.yielded, unknown_datum(l, yielded.items[walk.yielded.count]));
    return walk.yielded;
}
