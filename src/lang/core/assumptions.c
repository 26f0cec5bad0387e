/* What a program promises of its run-time values. The host checks a promise. In a kernel it is a comment, which ptxas
 * skips and the simulator evaluates. What the layout algebra assumes is no promise of the user's, so a GPU checks it.
 */
#include "lang/core/core.h"
#include "lang/eval/layouts.h"
#include <string.h>

static void check(Evaluator *ev, Instr *divisor, Instr *multiple, const char *complaint) {
    Builder *ir = &ev->ir;
    Instr *remainder = ir_binary(ir, IR_REM, multiple, ir_binary_with(ir, IR_MAX, divisor, 1));
    Instr *test = ir_if(ir, ir_binary_with(ir, IR_NE, remainder, 0));
    ir_add(ir, &(Instr){.op = IR_FAIL, .message = complaint});
    ir_control(ir, IR_ELSE, test);
    ir_control(ir, IR_END, test);
}

static void leave_comment(Evaluator *ev, const char *kind, Instr *divisor, Instr *multiple) {
    IrAsm *code = NEW(ev->unit, IrAsm);
    code->text = unit_format(ev->unit, "// dirk.assume.%s.%s $0, $1;", kind, type_info[multiple->type].spelling);
    code->effects = FX_WRITES;
    divisor = ir_is_constant(divisor) ? ir_constant(&ev->ir, T_VOID, divisor->bits) : divisor;
    ir_add(&ev->ir, &(Instr){.op = IR_ASM, .code = code, IR_OPERANDS(multiple, divisor)});
}

static void require_divides(Evaluator *ev, const char *kind, Value divisor, Value multiple, const char *complaint) {
    Type type = common_type(divisor, multiple);
    type = type_bits(type) < 32 ? T_S32 : type;
    Instr *a = scalar_of(ev, divisor, type), *b = scalar_of(ev, multiple, type);
    if (ev->ir.function->host)
        leave_comment(ev, kind, a, b);
    if (!ev->ir.function->host || !strcmp(kind, "layout"))
        check(ev, a, b, complaint);
}

void assume_divides(Algebra *algebra, Int divisor, Int multiple) {
    Evaluator *ev = algebra->context;
    if (ev->ir.function)
        require_divides(ev, "layout", value_from_int(divisor), value_from_int(multiple),
                        "this layout operation is not defined for these run-time extents and strides");
}

/* An allocation's place in the block's shared memory is a constant. */
static bool is_misaligned_in_shared(Instr *address, int64_t alignment) {
    Wide offset;
    const Instr *base = ir_split_offset(address, &offset);
    return base && base->op == IR_SHARED && SHARED_ALIGNMENT % alignment == 0 &&
           (base->storage.offset + offset) % alignment;
}

Instr *promise_multiple(Evaluator *ev, Instr *value, int64_t divisor, const char *what) {
    if (value->facts.multiple % (uint64_t)divisor == 0)
        return value;
    const char *complaint =
        unit_format(ev->unit, "%s is not a multiple of %lld, as promised", what, (long long)divisor);
    if (ir_is_constant(value))
        raise_as(ev, "ValueError", "alignment", "%s: it is %lld", complaint, (long long)value->bits);
    if (is_misaligned_in_shared(value, divisor)) {
        unit_report(ev->unit, SEVERITY_WARNING, &ev->unit->site, "alignment", "%s, so Dirk does not rely on that",
                    complaint);
        return value;
    }
    require_divides(ev, "multiple", int_value(divisor), scalar_value(value), complaint);
    return ir_assume(&ev->ir, value, type_lowest(value->type), type_highest(value->type), (uint64_t)divisor);
}
