/* The primitive that emits a PTX instruction; printing; tensor maps. */
#include "lang/core/core.h"
#include <string.h>

enum { MOST_PRINTED_AT_ONCE = 32 }; /* vprintf's limit */

IrFunction *expect_kernel(Evaluator *ev, const char *what) {
    if (!ev->ir.function || !ev->ir.function->host)
        unit_fail(ev->unit, "unsupported", "%s can only be used in a kernel", what);
    return ev->ir.function;
}

static void require_arch(Evaluator *ev, const char *text, Value needed) {
    Arch have = ev->embedder.arch, need;
    const char *name = expect_string(ev, needed, "an architecture")->text;
    if (arch_parse(name, &need) != DIRK_OK)
        raise_error(ev, "ValueError", "%s", dirk_last_error());
    if (need.specific ? !have.specific || have.sm != need.sm : have.sm < need.sm)
        unit_fail(ev->unit, "unsupported", "%.*s needs %s%s, and the target is %s", (int)strcspn(text, " ;"), text,
                  name, need.specific ? "" : " or later", arch_name(have, (char[ARCH_NAME_BYTES]){0}));
}

typedef VECTOR(Instr *) Instrs;

/* Adds an operand, and returns how the text refers to it. A tuple stands for its items, with commas between. */
static void add_operand(Evaluator *ev, Value value, Instrs *operands, uint32_t first_number, Text *reference) {
    Span span = is_tuple_or_list(value) ? iterate(ev, value) : (Span){&value, 1};
    for (uint32_t i = 0; i < span.count; i++) {
        Value item = span.items[i];
        text_add(reference, i ? ", $" : "$");
        text_add_integer(reference, first_number + operands->count);
        Instr *operand = item.kind == V_INT      ? ir_constant(&ev->ir, T_VOID, item.low)
                         : item.kind == V_SCALAR ? item.scalar
                                                 : expect_number(ev, item);
        PUSH(ev->unit, *operands, operand);
    }
}

/* Rewrites the text so that each number stands for one operand. */
static const char *expand(Evaluator *ev, const char *text, const Args *args, uint32_t result_count, Instrs *operands) {
    Text *references = NEW_ARRAY(ev->unit, Text, args->count), expanded = {.unit = ev->unit};
    for (uint32_t i = 1; i < args->count; i++) {
        references[i].unit = ev->unit;
        add_operand(ev, args->items[i], operands, result_count, &references[i]);
    }
    for (const char *dollar; (dollar = strchr(text, '$'));) {
        size_t digits = strspn(dollar + 1, "0123456789"), number = 0;
        for (size_t i = 1; i <= digits; i++)
            number = MIN(number * 10 + (size_t)(dollar[i] - '0'), UINT32_MAX);
        const char *end = dollar + 1 + (digits ? digits : dollar[1] == '$');
        if (digits && number >= result_count + args->count - 1)
            raise_as(ev, "TypeError", "signature", "this PTX uses $%zu, but has only %u results and operands", number,
                     result_count + args->count - 1);
        bool is_operand = digits && number >= result_count;
        text_append(&expanded, text, (size_t)((is_operand ? dollar : end) - text));
        if (is_operand)
            text_add(&expanded, text_string(&references[number - result_count + 1]));
        text = end;
    }
    text_add(&expanded, text);
    return text_string(&expanded);
}

static AsmRole role_of(const char *text, const Instrs *operands) {
    if (!strcmp(text, "mov.u32 $0, %tid.x;"))
        return ROLE_THREAD_X;
    if (!strcmp(text, "shfl.sync.idx.b32 $0, $1, 0, 31, -1;") && operands->count == 1)
        return ROLE_FIRST_LANE;
    return !strncmp(text, "setmaxnreg.", strlen("setmaxnreg.")) && operands->count == 1 ? ROLE_SET_REGISTERS
                                                                                        : ROLE_NONE;
}

/* asm(text, *operands, result=type or types, effects="writes", "reads" or "none", arch="sm_90a", ptx=80).
 * $0, $1, ... are the results and then the operands. A Python int is an immediate. */
static Value emit_asm(Evaluator *ev, const Args *args) {
    const char *text = expect_string(ev, args->items[0], "PTX")->text;
    expect_kernel(ev, unit_format(ev->unit, "%.*s", (int)strcspn(text, " ;"), text));
    Value result = keyword(args, "result"), effects = keyword(args, "effects"), arch = keyword(args, "arch"),
          version = keyword(args, "ptx");
    if (arch.kind != V_UNBOUND)
        require_arch(ev, text, arch);
    Span classes = result.kind == V_CLASS ? (Span){&result, 1} : result.kind > V_NONE ? iterate(ev, result) : (Span){0};
    Type *types = NEW_ARRAY(ev->unit, Type, classes.count);
    for (uint32_t i = 0; i < classes.count; i++)
        types[i] = expect_type(ev, classes.items[i]);
    const char *stated = effects.kind == V_UNBOUND ? "writes" : expect_string(ev, effects, "effects")->text;

    Instrs operands = {0};
    IrAsm *code = NEW(ev->unit, IrAsm);
    *code = (IrAsm){expand(ev, text, args, classes.count, &operands),
                    !strcmp(stated, "none")    ? FX_PURE
                    : !strcmp(stated, "reads") ? FX_READS
                                               : FX_WRITES,
                    classes.count,
                    types,
                    version.kind == V_UNBOUND ? 0 : (int)expect_in_range(ev, version, 10, 99, "a PTX version"),
                    ROLE_NONE};
    code->role = role_of(text, &operands);
    Instr *instr =
        ir_add(&ev->ir, &(Instr){.op = IR_ASM, .code = code, .operands = operands.items, .count = operands.count});
    Value *results = NEW_ARRAY(ev->unit, Value, classes.count);
    for (uint32_t i = 0; i < classes.count; i++)
        results[i] = scalar_value(ir_result(&ev->ir, instr, i, types[i]));
    return result.kind == V_CLASS ? results[0] : classes.count ? tuple_value(ev, results, classes.count) : NONE;
}

/* Checks a C format, and converts the value to the type that it reads. */
static Instr *printable(Evaluator *ev, const char *format, Value number) {
    const char *at = format + (*format == '%');
    at += strspn(at, "-+ #0");
    size_t width = strspn(at, "0123456789"),
           precision = at[width] == '.' ? 1 + strspn(at + width + 1, "0123456789") : 0;
    at += width + precision;
    if (*format != '%' || at - format > 16 || width > 3 || precision > 3 || !*at || at[1] ||
        !strchr("diuxXocfFeEgG", *at))
        raise_error(ev, "ValueError", "'%s' is not a format for a number", format);
    Instr *value = expect_number(ev, number);
    if (strchr("fFeEgG", *at))
        return scalar_of(ev, number, T_F64);
    return ir_convert(&ev->ir, value,
                      type_integer(*at == 'c' ? 32 : MAX(type_bits(value->type), 32), strchr("dic", *at)));
}

/* print(text, format, value, text, format, value, ..., text) */
static Value emit_print(Evaluator *ev, const Args *args) {
    if (args->count % 3 != 1)
        raise_error(ev, "TypeError", "print needs a text, and then a format, a value and a text for each number");
    for (uint32_t first = 0, total = args->count / 3; first == 0 || first < total; first += MOST_PRINTED_AT_ONCE) {
        uint32_t count = MIN(total - first, MOST_PRINTED_AT_ONCE);
        PrintPiece *pieces = NEW_ARRAY(ev->unit, PrintPiece, count + 1);
        Instr *values[MOST_PRINTED_AT_ONCE];
        const Value *items = args->items + 3 * (size_t)first;
        for (uint32_t i = 0; i < count; i++, items += 3) {
            pieces[i] = (PrintPiece){expect_string(ev, items[0], "a text")->text,
                                     expect_string(ev, items[1], "a format")->text};
            values[i] = printable(ev, pieces[i].format, items[2]);
        }
        pieces[count].text = first + count == total ? expect_string(ev, items[0], "a text")->text : "";
        if (ev->ir.function) {
            ir_add(&ev->ir, &(Instr){.op = IR_PRINT, .pieces = pieces, .operands = values, .count = count});
            continue;
        }
        for (uint32_t i = 0; i <= count; i++) {
            char number[LONGEST_FORMATTED_NUMBER] = "";
            if (i < count)
                format_number(number, pieces[i].format, values[i]->type, values[i]->bits);
            print_text(ev, pieces[i].text, strlen(pieces[i].text));
            print_text(ev, number, strlen(number));
        }
    }
    return NONE;
}

/* Reads an im2col map's (lower, upper, step) for each dimension between its channels and its images. */
static uint32_t read_walks(Evaluator *ev, Value walks, TensorMapSpec *map, Instr **operands) {
    Span all = expect_items(ev, walks, MAX(map->rank, 2) - 2, "a map's walks");
    for (uint32_t i = 0; i < all.count; i++) {
        Span walk = expect_items(ev, all.items[i], 3, "a map's walk");
        for (uint32_t j = 0; j < walk.count; j++)
            *operands++ = scalar_of(ev, walk.items[j], T_S64);
        map->walks[i].step = 1;
    }
    return 3 * all.count;
}

/* tensor_map(map type, address, extents, strides in bytes from the second on, box, swizzle bytes[, im2col's walks]) */
static Value tensor_map(Evaluator *ev, const Args *args) {
    if (!ev->ir.function || ev->ir.function->host)
        unit_fail(ev->unit, "unsupported",
                  "a TMA atom is made in a @cute.jit function on the host, and passed to the kernel");
    TensorMapSpec *map = NEW(ev->unit, TensorMapSpec);
    Span extents = iterate(ev, args->items[2]);
    if (extents.count < 1 || extents.count > MAP_MAX_RANK)
        unit_fail(ev->unit, "limit", "a tensor map has 1 to %d dimensions, and this tensor needs %u", MAP_MAX_RANK,
                  extents.count);
    map->is_im2col = args->count > 6;
    Span strides = expect_items(ev, args->items[3], extents.count - 1, "a map's strides"),
         box = expect_items(ev, args->items[4], map->is_im2col ? 2 : extents.count, "a map's box");
    map->type = (MapType)expect_in_range(ev, args->items[0], MAP_U8, MAP_TF32_FTZ, "a map's type");
    map->rank = extents.count;
    map->swizzle_bytes = (uint32_t)expect_in_range(ev, args->items[5], 0, 128, "a map's swizzle");

    /* What is constant is checked now, with harmless values for the rest. */
    Instr *operands[5 * MAP_MAX_RANK] = {scalar_of(ev, args->items[1], T_S64)};
    map->base = ir_is_constant(operands[0]) ? operands[0]->bits : 0;
    for (uint32_t i = 0; i < map->rank; i++) {
        Instr *extent = operands[1 + i] = scalar_of(ev, extents.items[i], T_S64);
        map->extents[i] = ir_is_constant(extent) ? extent->bits : 1;
        if (i < box.count)
            map->box[i] = (uint32_t)expect_in_range(ev, box.items[i], 0, INT32_MAX, "a box's extent");
        if (i) {
            Instr *stride = operands[map->rank + i] = scalar_of(ev, strides.items[i - 1], T_S64);
            map->strides[i] = ir_is_constant(stride) ? stride->bits : 0;
        }
    }
    uint32_t count = 2 * map->rank;
    if (map->is_im2col)
        count += read_walks(ev, args->items[6], map, operands + count);
    if (tensor_map_check(map) != DIRK_OK)
        unit_fail(ev->unit, "limit", "%s", dirk_last_error());
    return scalar_value(ir_add(
        &ev->ir, &(Instr){.op = IR_TENSOR_MAP, .type = T_MAP, .map = map, .operands = operands, .count = count}));
}

const Builtin instruction_builtins[] = {
    {"asm", emit_asm, 1, ANY_NUMBER, "result effects arch ptx"},
    {"print", emit_print, 1, ANY_NUMBER, NULL},
    {"tensor_map", tensor_map, 6, 7, NULL},
    {0},
};
