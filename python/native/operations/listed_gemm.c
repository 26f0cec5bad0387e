/* dirk.grouped_gemm of lists of matrices. That function has made them tuples of one length, which is not 0. */
#include "../native.h"
#include "gemm_list.h"
#include <inttypes.h>
#include <stdlib.h>

/* The arguments, in order. They start with the LISTS, of which a scale may instead be one tensor. */
enum { BIAS = LISTS, DTYPE, ALPHA, BETA, ACTIVATION, MATH, EPILOGUE, SCALE_BLOCK, BATCH_INVARIANT, ARGUMENTS };
enum { MOST_SIZE = 1 << 30 };

static const char *const names[] = {"a", "b", "c", "out", "a_scale", "b_scale"};

typedef struct {
    GemmList list;
    int64_t count;
    Tensor *items[LISTS]; /* the first of each list, or its one tensor, or NULL */
    Tensor *bias;
} Listing;

static int32_t *sizes_of(const Listing *listing, int64_t group) {
    return (int32_t *)(listing->list.table + SIZES_ROW * listing->count) + 3 * group;
}

static const char *name_next(Call *call, int list, int64_t group) {
    char *name = call->tensors[call->count].numbered_name;
    snprintf(name, sizeof call->tensors->numbered_name, "%s[%" PRId64 "]", names[list], group);
    return name;
}

static bool check_item(const Tensor *item, const Tensor *first) {
    if (item->view.ndim != 2)
        return REFUSE("%s has %d dimensions, and must be a matrix", item->name, item->view.ndim);
    if (item->type != first->type || item->is_conjugate != first->is_conjugate)
        return REFUSE("%s and %s differ in their type or conjugation", first->name, item->name);
    if (item->type == DIRK_E2M1)
        return REFUSE("%s is FP4, which is not for lists", item->name);
    return MAX(rows_of(item), columns_of(item)) <= MOST_SIZE || REFUSE("%s has an extent beyond 2^30", item->name);
}

static bool take_input(Call *call, PyObject *given, int list, Listing *listing) {
    if (given == Py_None)
        return true;
    listing->items[list] = call->tensors + call->count;
    listing->list.is_listed[list] = PyTuple_Check(given);
    if (!PyTuple_Check(given))
        return call_input(call, given, names[list]);
    for (int64_t group = 0; group < listing->count; group++) {
        const Tensor *item = call_input(call, PyTuple_GetItem(given, group), name_next(call, list, group));
        if (!item || !check_item(item, listing->items[list]))
            return false;
    }
    return true;
}

/* Also finds each product's sizes, and the largest. */
static bool take_results(Call *call, PyObject *outs, PyObject *dtype, Listing *listing) {
    dirk_gemm_args *args = &listing->list.gemm;
    bool is_gated = args->epilogue.activation == DIRK_SWIGLU;
    listing->items[LIST_D] = call->tensors + call->count;
    listing->list.is_listed[LIST_D] = true;
    for (int64_t group = 0; group < listing->count; group++) {
        const Tensor *a = listing->items[LIST_A] + group, *b = listing->items[LIST_B] + group;
        const int64_t sizes[] = {rows_of(a), columns_of(b), columns_of(a)}, shape[] = {sizes[0], sizes[1] >> is_gated};
        int64_t *bounds[] = {&args->m, &args->n, &args->k};
        for (int axis = 0; axis < 3; axis++) {
            listing->list.is_uniform &= !group || sizes[axis] == *bounds[axis];
            sizes_of(listing, group)[axis] = (int32_t)sizes[axis];
            *bounds[axis] = MAX(*bounds[axis], sizes[axis]);
        }
        if (is_gated && sizes[1] % 2)
            return REFUSE("%s has " D64 " columns, and SwiGLU needs an even number", b->name, sizes[1]);
        Result result = product_result(a, b, dtype);
        result.rank = 2, result.shape = shape;
        PyObject *out = outs == Py_None ? Py_None : PyTuple_GetItem(outs, group);
        const Tensor *d = call_result(call, out, name_next(call, LIST_D, group), &result);
        if (!d || !check_item(d, listing->items[LIST_D]))
            return false;
    }
    return true;
}

/* It is 0 if the matrix does not have this layout. One with a single row or column may have both. */
static int64_t ld_in(const Tensor *matrix, dirk_layout layout) {
    const int64_t *shape = matrix->view.shape, *strides = matrix->view.strides;
    int along = layout == DIRK_ROW_MAJOR, across = !along;
    if (!tensor_size(matrix))
        return MAX(shape[along], 1);
    int64_t ld = shape[across] > 1 ? strides[across] : shape[along];
    return (shape[along] == 1 || strides[along] == 1) && ld >= shape[along] ? ld : 0;
}

static const Tensor *first_without(const Tensor *items, int64_t count, dirk_layout layout) {
    for (const Tensor *item = items; item < items + count; item++)
        if (!ld_in(item, layout))
            return item;
    return NULL;
}

static bool read_matrices(Listing *listing, int list, dirk_matrix *matrix, dirk_matrix_options *options) {
    const Tensor *items = listing->items[list];
    if (!items)
        return true;
    dirk_layout layout = list == LIST_B ? DIRK_COLUMN_MAJOR : DIRK_ROW_MAJOR;
    const Tensor *odd = first_without(items, listing->count, layout);
    layout = odd ? (dirk_layout)!layout : layout;
    for (int64_t group = 0; group < listing->count; group++) {
        const Tensor *item = items + group;
        const int32_t *sizes = sizes_of(listing, group);
        int64_t columns = list == LIST_D ? columns_of(item) : sizes[list == LIST_A ? 2 : 1];
        if (!matrix_read(item, sizes[list == LIST_B ? 2 : 0], columns, matrix) || (list > LIST_B && !check_plain(item)))
            return false;
        int64_t ld = ld_in(item, layout);
        if (!ld)
            return REFUSE("%s and %s differ in their layout; make both contiguous", (odd ? odd : items)->name,
                          item->name);
        if ((uintptr_t)item->view.data % (uint64_t)element_bytes(item->type))
            return REFUSE("%s is not aligned to its elements", item->name);
        listing->list.table[list * listing->count + group] = (int64_t)(uintptr_t)item->view.data;
        listing->list.table[(LDS_ROW + list) * listing->count + group] = ld;
        listing->list.is_uniform &= ld == ld_in(items, layout);
    }
    *matrix = (dirk_matrix){NULL, items->type, layout, ld_in(items, layout)};
    options->flags = items->is_conjugate ? DIRK_CONJUGATE : 0;
    return true;
}

/* A product with one row or column cannot tell whether its scales are for lines or for blocks. */
static bool read_block_scales(Listing *listing, const Scaling *scaling, int side, dirk_block_scales *scales) {
    const Tensor *first = NULL;
    *scales = (dirk_block_scales){.type = listing->items[LIST_A_SCALES + side]->type};
    scales->block[side] = 1, scales->block[!side] = (int32_t)scaling->block;
    for (int64_t group = 0; group < listing->count; group++) {
        const Tensor *item = listing->items[LIST_A_SCALES + side] + group;
        const int32_t *sizes = sizes_of(listing, group);
        dirk_block_scales own;
        if (!block_scales_read(scaling, item, side, sizes[side], sizes[2], &own))
            return false;
        if (ld_in(item, side ? DIRK_COLUMN_MAJOR : DIRK_ROW_MAJOR) != MAX(item->view.shape[!side], 1))
            return REFUSE("%s must be contiguous along k and have no gaps, as dirk.quantize makes it", item->name);
        if (sizes[side] > 1 && first && own.block[side] != scales->block[side])
            return REFUSE("%s and %s differ in their blocks", first->name, item->name);
        if (sizes[side] > 1)
            first = item, scales->block[side] = own.block[side];
        listing->list.table[(LIST_A_SCALES + side) * listing->count + group] = (int64_t)(uintptr_t)item->view.data;
    }
    return true;
}

static bool read_scales(Listing *listing, PyObject *scale_block) {
    dirk_gemm_args *args = &listing->list.gemm;
    const bool *has_blocks = listing->list.is_listed + LIST_A_SCALES;
    Scaling scaling;
    if (!read_scaling(scale_block, Py_None, &scaling))
        return false;
    if (scaling.is_stated && !has_blocks[0] && !has_blocks[1])
        return REFUSE("scale_block describes block scales, which are a list like their operand");
    for (int side = 0; side < 2; side++) {
        const Tensor *scale = listing->items[LIST_A_SCALES + side];
        if (has_blocks[side] && !read_block_scales(listing, &scaling, side, side ? &args->b_scales : &args->a_scales))
            return false;
        if (has_blocks[side] || !scale)
            continue;
        if (tensor_size(scale) != 1 || scale->type != DIRK_F32)
            return REFUSE("%s must be one float32, or a list of block scales", scale->name);
        *(side ? &args->epilogue.b_scale : &args->epilogue.a_scale) = scale->view.data;
    }
    return true;
}

static int compare_addresses(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)(*(const Tensor *const *)a)->view.data;
    uintptr_t second = (uintptr_t)(*(const Tensor *const *)b)->view.data;
    return (first > second) - (first < second);
}

static void add_footprint(Footprints *all, const Tensor *tensor, bool may_be_in_place) {
    const dirk_tensor *view = &tensor->view;
    int64_t bytes = view->bits / 8;
    Footprint *footprint = footprint_add(all, tensor->name, tensor->is_result ? ACCESS_WRITE : ACCESS_READ,
                                         (uintptr_t)view->data, (uint64_t)bytes);
    footprint->in_place = may_be_in_place;
    for (int axis = view->ndim - 1; axis >= 0; axis--)
        footprint_repeat(footprint, view->shape[axis], view->strides[axis] * bytes);
}

static bool check_pair(const Listing *listing, const Tensor *d, const Tensor *other) {
    const Tensor *c = listing->items[LIST_C];
    bool is_own_c = c && other == c + (d - listing->items[LIST_D]);
    Footprints both;
    both.count = 0;
    add_footprint(&both, d, is_own_c);
    add_footprint(&both, other, is_own_c);
    return succeeded(check_overlaps(&both));
}

/* In the order of their addresses, a tensor can meet only those that start before it ends. */
static bool check_apart(const Call *call, const Listing *listing) {
    const Tensor **sorted = PyMem_Calloc((size_t)call->count, sizeof(const Tensor *));
    if (!sorted)
        return PyErr_NoMemory();
    int count = 0;
    for (int i = 0; i < call->count; i++)
        if (tensor_size(&call->tensors[i]))
            sorted[count++] = &call->tensors[i];
    qsort(sorted, (size_t)count, sizeof(const Tensor *), compare_addresses);
    bool is_apart = true;
    for (int i = 0; is_apart && i < count; i++) {
        const Tensor *x = sorted[i];
        for (int j = i + 1; is_apart && j < count && (uintptr_t)sorted[j]->view.data < tensor_span(x).end; j++)
            if (x->is_result || sorted[j]->is_result)
                is_apart = x->is_result ? check_pair(listing, x, sorted[j]) : check_pair(listing, sorted[j], x);
    }
    PyMem_Free(sorted);
    return is_apart;
}

static bool read_and_run(Call *call, PyObject *const *given, Listing *listing) {
    dirk_gemm_args *args = &listing->list.gemm;
    for (int list = 0; list < LISTS; list++)
        if (list != LIST_D && !take_input(call, given[list], list, listing))
            return false;
    return (listing->bias = call_optional(call, given[BIAS], "bias")) &&
           read_gemm_options(given + ALPHA, given[LIST_C], given[BATCH_INVARIANT], args) &&
           take_results(call, given[LIST_D], given[DTYPE], listing) && call_begin(call) &&
           read_matrices(listing, LIST_A, &args->a, &args->a_options) &&
           read_matrices(listing, LIST_B, &args->b, &args->b_options) &&
           read_matrices(listing, LIST_C, &args->c, &args->c_options) &&
           read_matrices(listing, LIST_D, &args->d, &args->d_options) && read_scales(listing, given[SCALE_BLOCK]) &&
           group_vector_read(listing->bias, listing->count, args->n, EACH_COLUMN, &args->epilogue.column_bias) &&
           (given[LIST_D] == Py_None || check_apart(call, listing)) && call_run(call, &listing->list);
}

static bool multiply(Call *call, PyObject *const *given) {
    Listing listing = {{sizeof(GemmList), DIRK_GEMM_INIT, .is_uniform = true}, .count = PyTuple_Size(given[LIST_A])};
    listing.list.gemm.batches[0] = listing.count;
    if (!(listing.list.table = PyMem_Calloc((size_t)listing.count, TABLE_ROWS * sizeof(int64_t))))
        return PyErr_NoMemory();
    bool has_run = read_and_run(call, given, &listing);
    PyMem_Free(listing.list.table);
    return has_run;
}

const Binding listed_gemm_binding = {"listed_gemm", &gemm_list_operation, ARGUMENTS, multiply};
