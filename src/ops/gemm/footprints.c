/* footprints.c: the memory that a GEMM reads and writes, for the check of overlaps. */
#include "dirk/sparse.h"
#include "ops/gemm/gemm.h"

static int64_t bytes_of(const Operand *x, int64_t count) {
    return (int64_t)(((Wide)count * element_bits(x->type) + 7) >> 3);
}

static void repeat_over_batch(Footprint *footprint, const Operand *x, const int64_t batches[2]) {
    for (int level = 0; level < 2 && !x->ranged; level++) {
        int64_t stride = x->batch_strides[level];
        footprint_repeat(footprint, batches[level],
                         x->is_indirect ? stride * (int64_t)sizeof(void *) : bytes_of(x, stride));
    }
}

/* Elements narrower than a byte count by the byte, and interleaved ones by the 32 bytes. */
static Footprint *add_matrix(Footprints *all, const char *name, Access access, const Operand *x, DeviceAddress plane) {
    bool by_rows = ld_separates_rows(x->layout);
    int64_t unit = element_bytes(x->type);
    int64_t length = by_rows ? x->columns : x->rows; /* of a contiguous run, in units */
    int64_t runs = by_rows ? x->rows : x->columns;
    if (is_interleaved(x->layout)) {
        unit = INTERLEAVED_BYTES;
        runs = ceil_div(bytes_of(x, runs), unit);
    } else if (element_bits(x->type) < 8) {
        length = bytes_of(x, length);
    }
    if (x->lds) /* only the device knows where the other runs are */
        runs = 1;
    int64_t pitch = bytes_of(x, x->ld);
    Footprint *footprint = footprint_add(all, name, access, plane, (uint64_t)unit);
    if (by_rows) { /* the columns come first, as in add_plain_operand */
        footprint_repeat(footprint, length, unit);
        footprint_repeat(footprint, runs, pitch);
    } else {
        footprint_repeat(footprint, runs, pitch);
        footprint_repeat(footprint, length, unit);
    }
    return footprint;
}

/* An array of addresses stands for its matrices, since two arrays that share an entry share that matrix. The sizes of
 * groups are on the device too, so of those only the first element is certain. */
static Footprint *add_plane(Footprints *all, const char *name, Access access, const Gemm *gemm, const Operand *x,
                            DeviceAddress plane) {
    if (gemm->group_sizes && !x->is_indirect)
        return footprint_add(all, name, access, plane, (uint64_t)element_bytes(x->type));
    Footprint *footprint = x->is_indirect ? footprint_add(all, name, access, plane, sizeof(void *))
                                          : add_matrix(all, name, access, x, plane);
    repeat_over_batch(footprint, x, gemm->batches);
    return footprint;
}

/* Whether a footprint says where each element is, so that equal footprints are equal matrices. */
static bool has_exact_footprint(const Gemm *gemm, const Operand *x) {
    return !gemm->group_sizes && !x->is_indirect && !is_interleaved(x->layout) && element_bits(x->type) >= 8;
}

/* Whether x is D itself, should their footprints be equal. */
static bool may_be_d(const Gemm *gemm, const Operand *x) {
    const Operand *d = &gemm->d;
    if (has_exact_footprint(gemm, x) && has_exact_footprint(gemm, d))
        return true;
    return x->is_indirect == d->is_indirect && x->layout == d->layout && x->columns == d->columns &&
           element_bits(x->type) == element_bits(d->type) && (x->ld == d->ld || !x->ld || !d->ld);
}

static bool is_in_place(const Gemm *gemm, const Operand *x, OperandUse use) {
    return use == OPERAND_OUTPUT || (use == OPERAND_IN_PLACE && may_be_d(gemm, x));
}

static Access access_of(OperandUse use) { return use == OPERAND_OUTPUT ? ACCESS_WRITE : ACCESS_READ; }

static void add_any_operand(const Gemm *gemm, const Operand *x, const char *name, OperandUse use, Footprints *all) {
    bool in_place = is_in_place(gemm, x, use);
    add_plane(all, name, access_of(use), gemm, x, x->data)->in_place = in_place ? IN_PLACE_REAL : 0;
    if (x->imaginary)
        add_plane(all, name, access_of(use), gemm, x, x->imaginary)->in_place = in_place ? IN_PLACE_IMAGINARY : 0;
    if (x->lds)
        footprint_add(all, "an array of lds", ACCESS_READ, x->lds, (uint64_t)batch_count(gemm) * sizeof(int64_t));
}

/* The usual operand, which every call pays for. The axes are the columns and then the rows, whatever the layout, so
 * that a transpose does not pass for the matrix. */
static void add_plain_operand(const Gemm *gemm, const Operand *x, const char *name, OperandUse use, Footprints *all) {
    int64_t bytes = element_bytes(x->type);
    bool by_rows = x->layout == DIRK_ROW_MAJOR;
    Footprint *footprint = footprint_add(all, name, access_of(use), x->data, (uint64_t)bytes);
    footprint_repeat(footprint, x->columns, by_rows ? bytes : x->ld * bytes);
    footprint_repeat(footprint, x->rows, by_rows ? x->ld * bytes : bytes);
    footprint_repeat(footprint, x->ranged ? 1 : gemm->batches[0], x->batch_strides[0] * bytes);
    footprint_repeat(footprint, gemm->batches[1], x->batch_strides[1] * bytes);
    footprint->in_place = is_in_place(gemm, x, use) ? IN_PLACE_REAL : 0;
}

void operand_footprints(const Gemm *gemm, const Operand *x, const char *name, OperandUse use, Footprints *all) {
    if (!x->data)
        return;
    if (has_exact_footprint(gemm, x) && !x->imaginary && !x->lds)
        add_plain_operand(gemm, x, name, use, all);
    else
        add_any_operand(gemm, x, name, use, all);
}

void epilogue_footprints(const Gemm *gemm, Footprints *all) {
    operand_footprints(gemm, &gemm->residual, "the residual", OPERAND_IN_PLACE, all);
    operand_footprints(gemm, &gemm->row_scale, "row_scale", OPERAND_INPUT, all);
    operand_footprints(gemm, &gemm->column_scale, "column_scale", OPERAND_INPUT, all);
    operand_footprints(gemm, &gemm->row_bias, "row_bias", OPERAND_INPUT, all);
    operand_footprints(gemm, &gemm->column_bias, "column_bias", OPERAND_INPUT, all);
    if (!(gemm->device_alpha | gemm->device_beta | gemm->a_scale | gemm->b_scale | gemm->d_scale))
        return;
    uint64_t scalar_bytes = gemm->accumulator == DIRK_F64 ? sizeof(double) : sizeof(float);
    if (is_complex(&gemm->d))
        scalar_bytes *= 2;
    footprint_add(all, "device_alpha", ACCESS_READ, gemm->device_alpha, scalar_bytes);
    footprint_add(all, "device_beta", ACCESS_READ, gemm->device_beta, scalar_bytes);
    footprint_add(all, "a_scale", ACCESS_READ, gemm->a_scale, sizeof(float));
    footprint_add(all, "b_scale", ACCESS_READ, gemm->b_scale, sizeof(float));
    footprint_add(all, "d_scale", ACCESS_READ, gemm->d_scale, sizeof(float));
}

void gemm_footprints(const Gemm *gemm, Footprints *all) {
    if (!gemm->m || !gemm->n)
        return;
    operand_footprints(gemm, &gemm->d, "D", OPERAND_OUTPUT, all);
    operand_footprints(gemm, &gemm->a, "A", OPERAND_INPUT, all);
    if (gemm->b.packing)
        footprint_add(all, "B", ACCESS_READ, gemm->b.data, gemm->b.packing->bytes);
    else
        operand_footprints(gemm, &gemm->b, "B", OPERAND_INPUT, all);
    operand_footprints(gemm, &gemm->c, "C", OPERAND_IN_PLACE, all);
    operand_footprints(gemm, &gemm->preactivation, "the preactivation",
                       gemm->takes_gradient ? OPERAND_IN_PLACE : OPERAND_OUTPUT, all);
    footprint_add(all, "a_rows", ACCESS_READ, gemm->a_rows, (uint64_t)gemm->m * sizeof(int32_t));
    epilogue_footprints(gemm, all);
    footprint_add(all, "amax", ACCESS_WRITE, gemm->amax, sizeof(float));
    block_scales_footprints(gemm, all);
    if (gemm->group_sizes)
        footprint_add(all, "group_sizes", ACCESS_READ, gemm->group_sizes,
                      (uint64_t)batch_count(gemm) * 3 * sizeof(int32_t));
    if (gemm->group_ends)
        footprint_add(all, "group_ends", ACCESS_READ, gemm->group_ends, (uint64_t)gemm->batches[0] * sizeof(int32_t));
    size_t bytes;
    if (gemm->metadata.data && dirk_sparse_sizes(gemm->a.type, gemm->m, gemm->k, NULL, &bytes) == DIRK_OK)
        repeat_over_batch(footprint_add(all, "a_metadata", ACCESS_READ, gemm->metadata.data, bytes), &gemm->metadata,
                          gemm->batches);
}
