/* decoding.c: FP4 where Blackwell's instructions cannot be had. A and B are multiplied by their scales into copies of
 * bf16, which holds every such product exactly, and those go to the device's usual GEMM. */
#include "ops/gemm/blackwell/blackwell.h"

typedef struct {
    const GemmForm *form;
    bool is_packed;
} DecodingPlan;

static const RecordField fields[] = {NESTED_FIELD(DecodingPlan, form, gemm_form_type),
                                     PLAIN_FIELD(DecodingPlan, is_packed)};
static const RecordType plan_type = RECORD_TYPE("dirk.kernels.gemm.blackwell.decode", "Plan", fields);

Operand as_bytes(Operand x) {
    if (x.type != DIRK_E2M1)
        return x;
    int64_t *depth = x.layout == DIRK_ROW_MAJOR ? &x.columns : &x.rows;
    *depth = ceil_div(*depth, 2);
    x.type = DIRK_U8;
    x.ld /= 2;
    for (int level = 0; level < 2; level++)
        x.batch_strides[level] /= 2;
    return x;
}

/* The kernel sees the copy as a product whose A is read and whose row-major D is written. */
static NOINLINE dirk_status decode(const Launcher *launcher, const Gemm *gemm, int side, Operand *decoded) {
    const Operand from = side ? transposed(gemm->b) : gemm->a;
    Gemm copy = {.m = from.rows, .n = gemm->k, .alpha = {1}, .accumulator = DIRK_F32, .scales = {gemm->scales[side]}};
    copy.a = as_bytes(from);
    copy.k = copy.a.columns;
    copy.d = (Operand){.type = DIRK_BF16, .rows = from.rows, .columns = gemm->k};
    copy.d.ld = ceil_to(gemm->k, LINE_BYTES / element_bytes(DIRK_BF16));
    Wide size = (Wide)copy.d.ld * from.rows;
    for (int level = 0; level < 2; level++) {
        bool varies = from.batch_strides[level] || gemm->scales[side].batch_strides[level];
        copy.batches[level] = varies ? gemm->batches[level] : 1;
        copy.d.batch_strides[level] = varies ? (int64_t)size : 0;
        size *= copy.batches[level];
    }
    size *= element_bytes(DIRK_BF16);
    FAIL_UNLESS(size <= workspace_room(launcher->workspace) && gemm->k <= LARGEST_EXTENT, DIRK_UNSUPPORTED,
                "here FP4 is multiplied through copies of A and B in bf16, and the workspace has no room for %c's %.0f "
                "bytes; give it more, up to 1 GiB, or multiply a part at a time",
                "AB"[side], (double)size);
    copy.d.data = workspace_take(launcher->workspace, (size_t)size);
    copy.b = copy.d;
    *decoded = side ? transposed(copy.d) : copy.d;

    GemmForm form;
    const DecodingPlan plan = {&form, from.type == DIRK_E2M1};
    KernelCall call;
    call_start(&call, &plan_type, &plan);
    bind_gemm(&call, &copy, &form);
    return launcher_launch(launcher, &call);
}

static bool accepts(const Launcher *launcher, const void *gemm, void *state) {
    (void)launcher, (void)state;
    return has_fp4(gemm);
}

static dirk_status decode_and_multiply(const Launcher *launcher, const void *problem, void *state) {
    const Gemm *gemm = problem;
    Gemm *decoded = state;
    *decoded = *gemm;
    for (int side = 0; side < 2; side++) {
        decoded->scales[side] = (BlockScales){0};
        decoded->operands[side].type = DIRK_BF16; /* which is all that it takes if they are not read */
        if (gemm->k)
            TRY(decode(launcher, gemm, side, &decoded->operands[side]));
    }
    return gemm_dispatch(launcher, decoded);
}

const Family fp4_decoding_family = {.accepts = accepts, .launch = decode_and_multiply, .state_bytes = sizeof(Gemm)};
