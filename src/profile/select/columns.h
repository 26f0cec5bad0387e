/* columns.h: the properties of a problem. Each is a flag, a column of the CSV and a column of a table of problems.
 * Those here are shared by the products. Another operation declares its own, with OWN_COLUMN. */
#ifndef PROFILE_SELECT_COLUMNS_H
#define PROFILE_SELECT_COLUMNS_H
#include "profile/select/problem.h"

/* By the type of the column's field. */
typedef enum {
    AS_SIZE,             /* int64_t */
    AS_SCALAR,           /* double */
    AS_NAME,             /* int, an index into the column's names */
    AS_TYPE,             /* dirk_type */
    AS_MATRIX,           /* TensorKind */
    AS_TENSOR,           /* TensorKind, with a convolution's layouts */
    AS_BATCH,            /* Batch */
    AS_ACCUMULATOR,      /* dirk_type, or 0 for the usual one */
    AS_GROUP_SIZES,      /* const GroupSizes *, or NULL */
    AS_GROUP_SIZES_FILE, /* likewise */
    AS_METADATA          /* none: it follows from A's type */
} ColumnForm;

typedef enum {
    ROLE_VALUE, /* any kernel takes it */
    ROLE_TYPE,  /* selects among named kernels, and otherwise describes the problem */
    ROLE_TILE   /* selects among named kernels, and so asks for them */
} ColumnRole;

#define AXES(X, ID, d, h, w, alias_d, alias_h, alias_w, field, help)      \
    X(ID##_D, d, alias_d, AS_SIZE, ROLE_VALUE, conv.field[0], NULL, help) \
    X(ID##_H, h, alias_h, AS_SIZE, ROLE_VALUE, conv.field[1], NULL, help) \
    X(ID##_W, w, alias_w, AS_SIZE, ROLE_VALUE, conv.field[2], NULL, help)
#define SHAPE(X, ID, name, alias, field, help)                                                \
    X(ID##_M, name "_m", alias "::m", AS_SIZE, ROLE_TILE, configuration.field[0], NULL, help) \
    X(ID##_N, name "_n", alias "::n", AS_SIZE, ROLE_TILE, configuration.field[1], NULL, help) \
    X(ID##_K, name "_k", alias "::k", AS_SIZE, ROLE_TILE, configuration.field[2], NULL, help)
#define FALLBACK(X, ID, axis, index)                                                                    \
    X(FALLBACK_##ID, "cluster_" axis "_fallback", "cluster-shape-fallback::" axis, AS_SIZE, ROLE_VALUE, \
      hints.fallback_cluster[index], NULL, "a hint")

/* The flags of CUTLASS 4's Arguments line that choose nothing here. */
#define CUTLASS_4_HINTS                                                                              \
    COLUMN(USE_PDL), COLUMN(SHUFFLE_TEST), COLUMN(RUNTIME_A), COLUMN(RUNTIME_B), COLUMN(FALLBACK_M), \
        COLUMN(FALLBACK_N), COLUMN(FALLBACK_K)

/* clang-format off */
/*    id, name, alias, form, role, field, names, help */
#define PROBLEM_COLUMNS(X) \
    X(M, "m", "problem-size::m", AS_SIZE, ROLE_VALUE, m, NULL, "rows of D, as 64,128:512:128") \
    X(N, "n", "problem-size::n", AS_SIZE, ROLE_VALUE, n, NULL, "columns of D") \
    X(K, "k", "problem-size::k", AS_SIZE, ROLE_VALUE, k, NULL, "terms of each sum") \
    X(SCALE_M, "scale_vec_size_m", "scale-vec-size-m", AS_SIZE, ROLE_TYPE, scale_sizes[0], NULL, "rows with one scale") \
    X(SCALE_N, "scale_vec_size_n", "scale-vec-size-n", AS_SIZE, ROLE_TYPE, scale_sizes[1], NULL, "columns, likewise") \
    X(SCALE_K, "scale_vec_size_k", "scale-vec-size-k", AS_SIZE, ROLE_TYPE, scale_sizes[2], NULL, "terms, likewise") \
    X(A, "A", NULL, AS_MATRIX, ROLE_TYPE, a, NULL, "TYPE[:LAYOUT], where * is every one") \
    X(B, "B", NULL, AS_MATRIX, ROLE_TYPE, b, NULL, "likewise") \
    X(C, "C", NULL, AS_MATRIX, ROLE_TYPE, c, NULL, "likewise") \
    X(D, "D", NULL, AS_MATRIX, ROLE_TYPE, d, NULL, "likewise") \
    X(E, "E", NULL, AS_METADATA, ROLE_TILE, a, NULL, "the metadata: u16:nk2, or u32:nk2 for types under 16 bits") \
    X(ALPHA, "alpha", "epilogue::alpha", AS_SCALAR, ROLE_VALUE, alpha, NULL, "scales the product") \
    X(BETA, "beta", "epilogue::beta", AS_SCALAR, ROLE_VALUE, beta, NULL, "scales C") \
    X(BATCH, "batch_count", "batch-count", AS_BATCH, ROLE_VALUE, batch, NULL, "products; 8x4 is 8 runs of 4") \
    X(BROADCAST, "broadcast", NULL, AS_NAME, ROLE_VALUE, broadcast, broadcast_names, "the matrix that a run shares") \
    X(MATH, "math", NULL, AS_NAME, ROLE_TYPE, math, math_names, "") \
    X(INVARIANT, "batch_invariant", NULL, AS_NAME, ROLE_VALUE, is_batch_invariant, boolean_names, "") \
    X(SCALES, "scales", NULL, AS_NAME, ROLE_TYPE, variant.scales, scales_names, "the block scales of A and B") \
    X(SPLIT_MODE, "split_k_mode", "split-k-mode", AS_NAME, ROLE_VALUE, splits_in_parallel, split_names, "") \
    X(SPLITS, "split_k_slices", "split-k-slices", AS_SIZE, ROLE_VALUE, splits, NULL, "parts into which k is cut") \
    X(RASTER, "raster_order", "raster-order", AS_NAME, ROLE_VALUE, raster, raster_names, "") \
    X(SWIZZLE, "swizzle_size", "swizzle-size", AS_SIZE, ROLE_VALUE, swizzle, NULL, "tiles across a band of the raster") \
    X(USE_PDL, "use_pdl", "use-pdl", AS_NAME, ROLE_VALUE, hints.uses_pdl, boolean_names, "a hint") \
    X(SHUFFLE_TEST, "enable_sm90_mixed_dtype_shuffle_test", "enable-sm90-mixed-dtype-shuffle-test", AS_NAME, \
      ROLE_VALUE, hints.tests_shuffle, boolean_names, "a hint") \
    X(RUNTIME_A, "runtime_input_datatype_a", "runtime-input-datatype::a", AS_NAME, ROLE_VALUE, \
      hints.runtime_types[0], runtime_type_names, "give --A the type instead") \
    X(RUNTIME_B, "runtime_input_datatype_b", "runtime-input-datatype::b", AS_NAME, ROLE_VALUE, \
      hints.runtime_types[1], runtime_type_names, "give --B the type instead") \
    FALLBACK(X, M, "m", 0) FALLBACK(X, N, "n", 1) FALLBACK(X, K, "k", 2) \
    X(GEMM_KIND, "gemm_kind", NULL, AS_NAME, ROLE_TYPE, variant.gemm_kind, gemm_kind_names, "") \
    X(RANK_K_KIND, "rank_k_kind", NULL, AS_NAME, ROLE_TYPE, variant.gemm_kind, universal_names, "") \
    X(TRMM_KIND, "trmm_kind", NULL, AS_NAME, ROLE_TYPE, variant.gemm_kind, universal_names, "") \
    X(SYMM_KIND, "symm_kind", NULL, AS_NAME, ROLE_TYPE, variant.gemm_kind, universal_names, "") \
    X(SIDE, "side_mode", NULL, AS_NAME, ROLE_TYPE, variant.is_right, side_names, "") \
    X(FILL, "fill_mode", NULL, AS_NAME, ROLE_TYPE, variant.is_upper, fill_names, "") \
    X(DIAGONAL, "diag_type", NULL, AS_NAME, ROLE_TYPE, variant.is_unit, diagonal_names, "") \
    X(BLAS_MODE, "blas_mode", NULL, AS_NAME, ROLE_TYPE, variant.is_hermitian, blas_mode_names, "") \
    X(CONV_KIND, "conv_kind", NULL, AS_NAME, ROLE_TYPE, variant.conv_kind, conv_kind_names, "") \
    X(IMAGES, "n", "input_n", AS_SIZE, ROLE_VALUE, n, NULL, "images") \
    X(CHANNELS, "c", "input_c", AS_SIZE, ROLE_VALUE, conv.c, NULL, "the activation's channels") \
    X(FILTERS, "k", "filter_k", AS_SIZE, ROLE_VALUE, k, NULL, "filters") \
    X(GROUPS, "g", "groups", AS_SIZE, ROLE_VALUE, conv.groups, NULL, "groups of channels") \
    AXES(X, INPUT, "d", "h", "w", "input_d", "input_h", "input_w", input, "the activation's extent") \
    AXES(X, FILTER, "t", "r", "s", "filter_t", "filter_r", "filter_s", filter, "the filter's extent") \
    AXES(X, OUTPUT, "z", "p", "q", "output_z", "output_p", "output_q", output, "the output's extent") \
    AXES(X, PAD, "pad_d", "pad_h", "pad_w", NULL, NULL, NULL, pad, "zeros on each side") \
    AXES(X, STRIDE, "stride_d", "stride_h", "stride_w", NULL, NULL, NULL, stride, "step between outputs") \
    AXES(X, DILATION, "dilation_d", "dilation_h", "dilation_w", NULL, NULL, NULL, dilation, "step between taps") \
    X(ACTIVATION, "Activation", NULL, AS_TENSOR, ROLE_TYPE, conv.activation, NULL, "TYPE[:LAYOUT]; * is every one") \
    X(WEIGHTS, "Filter", NULL, AS_TENSOR, ROLE_TYPE, conv.weights, NULL, "likewise") \
    X(RESULT, "Output", NULL, AS_TENSOR, ROLE_TYPE, conv.result, NULL, "likewise") \
    X(CONV_MODE, "conv_mode", NULL, AS_NAME, ROLE_VALUE, conv.flips, conv_mode_names, "") \
    X(ITERATOR, "iterator_algorithm", "iterator_algo", AS_NAME, ROLE_TILE, variant.iterator, iterator_names, "") \
    X(GEMM_PROVIDER, "eq_gemm_provider", "eq-gemm-provider", AS_NAME, ROLE_VALUE, conv.gemm_provider, \
      provider_names, "only echoed") \
    X(OP_CLASS, "op_class", "opcode-class", AS_NAME, ROLE_TILE, configuration.op_class, op_class_names, "") \
    X(ACCUM, "accum", "accumulator-type", AS_ACCUMULATOR, ROLE_TYPE, accumulator, accumulator_names, "") \
    SHAPE(X, CTA, "cta", "threadblock-shape", tile, "the tile") \
    SHAPE(X, CLUSTER, "cluster", "cluster-shape", cluster, "the cluster") \
    X(STAGES, "stages", "threadblock-stages", AS_SIZE, ROLE_TILE, configuration.stages, NULL, "of the pipeline") \
    SHAPE(X, WARPS, "warps", "warp-count", warps, "the warps") \
    SHAPE(X, INST, "inst", "instruction-shape", instruction, "the MMA instruction") \
    X(MIN_CC, "min_cc", "minimum-compute-capability", AS_SIZE, ROLE_TILE, configuration.min_cc, NULL, \
      "keeps kernels that run on this capability or a later one") \
    X(MAX_CC, "max_cc", "maximum-compute-capability", AS_SIZE, ROLE_TILE, configuration.max_cc, NULL, \
      "keeps kernels that run on this capability or an earlier one")
/* clang-format on */

#define AS_COLUMN_ID(id, ...) COLUMN_##id,
typedef enum { PROBLEM_COLUMNS(AS_COLUMN_ID) COLUMN_END } ColumnId;
#undef AS_COLUMN_ID

typedef struct {
    const char *name, *alias;
    ColumnForm form;
    ColumnRole role;
    size_t offset;            /* of its field */
    const char *const *names; /* for AS_NAME; ends with NULL */
    const char *help;
    const char *headings; /* what else a table may call it, with spaces between; may be NULL */
    bool is_own;          /* the field is in the problem's `own`, and not in the Problem */
} Column;

extern const Column columns[COLUMN_END];
#define COLUMN(ID) (&columns[COLUMN_##ID])

/* A column with the name of a field of the operation's own struct. Any more of Column's fields may follow. */
#define OWN_COLUMN(Struct, field, own_form, ...) \
    (&(const Column){.name = #field, .form = own_form, .offset = offsetof(Struct, field), .is_own = true, __VA_ARGS__})

extern const char *const boolean_names[]; /* for a column that is false or true */

enum { MOST_COLUMNS = 64 }; /* of one operation */
typedef struct {
    const Column *items[MOST_COLUMNS];
    int count;
} ColumnList;

/* Those of the operation's CSV, in its order, and perhaps its extras after them. */
ColumnList columns_of(const ProfiledOperation *operation, bool has_extras);
int column_place(const ColumnList *list, const Column *column); /* -1 if it is not there */

static inline bool is_tensor_column(const Column *column) {
    return column->form == AS_MATRIX || column->form == AS_TENSOR;
}

/* Whether it describes one of the two inputs that are multiplied. */
static inline bool is_input_column(const Column *column) {
    return column == COLUMN(A) || column == COLUMN(B) || column == COLUMN(ACTIVATION) || column == COLUMN(WEIGHTS);
}

/* One item of a flag's list. */
typedef struct {
    int64_t number; /* a size, or a name's index */
    double scalar;
    Batch batch;
    TensorKind tensor;
    const GroupSizes *group_sizes;
    bool is_any_type, is_any_layout;
} Cell;

/* Reads a single item, and not a range. On failure, `wanted` says what the column takes. */
bool cell_parse(Unit *unit, const Column *column, const char *text, Cell *cell, const char **wanted);
void cell_apply(const Column *column, const Cell *cell, Problem *problem);
bool cell_selects(const Column *column, const Cell *cell, const Problem *problem);

typedef struct {
    char text[48];
} CellText;
CellText cell_text(const Column *column, const Problem *problem); /* of a settled problem */

/* The same, where a text that is too long for a CellText must not be cut short. It is valid as long as `room` is. */
const char *whole_cell_text(const Column *column, const Problem *problem, CellText *room);
#endif
