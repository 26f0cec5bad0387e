#include "profile/operations/operation.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *const boolean_names[] = {"false", "true", NULL};

#define NAMES(list, ...) static const char *const list[] = {__VA_ARGS__, NULL}
NAMES(broadcast_names, "none", "A", "B");
NAMES(scales_names, "none", "mx", "nvfp4");
NAMES(split_names, "serial", "parallel");
NAMES(raster_names, "heuristic", "along_m", "along_n");
NAMES(gemm_kind_names, "universal", "planar_complex", "planar_complex_array", "grouped", "spgemm");
NAMES(runtime_type_names, "invalid", "static"); /* as cutlass_profiler prints them for a kernel with fixed types */
NAMES(universal_names, "universal");
NAMES(side_names, "left", "right");
NAMES(fill_names, "lower", "upper");
NAMES(diagonal_names, "nonunit", "unit");
NAMES(blas_mode_names, "symmetric", "hermitian");
NAMES(conv_kind_names, "fprop", "dgrad", "wgrad");
NAMES(conv_mode_names, "cross", "conv");
NAMES(iterator_names, "none", "analytic", "optimized", "fixed_channels", "few_channels", "fixed_stride_dilation");
NAMES(provider_names, "none", "dirk", "cutlass", "cublas", "cudnn", "host", "device", "reference_host",
      "reference_device");
NAMES(op_class_names, "simt", "tensorop", "wmmatensorop", "wmma");
NAMES(tensor_layout_names, "nhwc", "ndhwc", "nchw", "ncdhw", "nc32hw32", "nc64hw64", "c32rsk32", "c64rsk64");
static const dirk_layout tensor_layouts[] = {DIRK_ROW_MAJOR, DIRK_COLUMN_MAJOR, DIRK_COLUMN_INTERLEAVED,
                                             DIRK_COLUMN_INTERLEAVED}; /* each for two names */

#define AS_COLUMN(id, name, alias, form, role, field, names, help) \
    {name, alias, form, role, offsetof(Problem, field), names, help, NULL, false},
const Column columns[COLUMN_END] = {PROBLEM_COLUMNS(AS_COLUMN)};

ColumnList columns_of(const ProfiledOperation *operation, bool has_extras) {
    ColumnList list;
    list.count = 0;
    for (const Column *const *column = operation->columns; *column; column++)
        list.items[list.count++] = *column;
    for (ColumnId id = COLUMN_OP_CLASS; has_named_kernels(operation) && id < COLUMN_END; id++)
        list.items[list.count++] = &columns[id];
    for (const Column *const *column = operation->extras; has_extras && column && *column; column++)
        list.items[list.count++] = *column;
    return list;
}

int column_place(const ColumnList *list, const Column *column) {
    int place = list->count - 1;
    while (place >= 0 && list->items[place] != column)
        place--;
    return place;
}

/* The cell's number gets the layout's spatial axes. */
static bool parse_tensor_layout(const char *text, Cell *cell) {
    int index = find_name(text, tensor_layout_names);
    cell->tensor.layout = tensor_layouts[MAX(index, 0) / 2];
    cell->number = strchr(text, 'd') || strchr(text, 'D') ? 3 : 2;
    return index >= 0;
}

static bool parse_tensor(Unit *unit, ColumnForm form, const char *text, Cell *cell, const char **wanted) {
    Words parts = split_words(unit, text, ':');
    const char *type = parts.items[0], *layout = parts.count > 1 ? parts.items[1] : NULL;
    cell->is_any_type = !strcmp(type, "*");
    cell->is_any_layout = layout && !strcmp(layout, "*");
    cell->tensor = (TensorKind){element_type_named(type), LAYOUT_UNSAID, false, 0};
    *wanted = "TYPE or TYPE:LAYOUT, with a type such as f16 or bf16";
    if (!cell->is_any_type && !cell->tensor.element)
        return false;
    if (form == AS_METADATA) {
        cell->number = !layout || cell->is_any_layout || !strcmp(layout, "nk2");
        return true;
    }
    *wanted = form == AS_MATRIX
                  ? "TYPE:LAYOUT, where the layout is *, " LAYOUT_SYNTAX
                  : unit_format(unit, "TYPE:LAYOUT, where the layout is *, %s", list_names(unit, tensor_layout_names));
    if (parts.count > 2) {
        *wanted = "TYPE or TYPE:LAYOUT with no strides, since the profiler's tensors are packed";
        return false;
    }
    cell->tensor.run = !layout ? 0 : strstr(layout, "32") ? 32 : strstr(layout, "64") ? 64 : 0;
    return !layout || cell->is_any_layout ||
           (form == AS_MATRIX ? parse_layout(layout, &cell->tensor) : parse_tensor_layout(layout, cell));
}

bool cell_parse(Unit *unit, const Column *column, const char *text, Cell *cell, const char **wanted) {
    *cell = (Cell){0};
    switch (column->form) {
    case AS_SIZE: *wanted = "sizes and ranges, such as 64,128:512:128"; return parse_size(text, &cell->number);
    case AS_SCALAR: *wanted = "numbers, such as 0,1,2.5"; return parse_scalar(text, &cell->scalar);
    case AS_BATCH: *wanted = BATCH_SYNTAX; return parse_batch(text, &cell->batch);
    case AS_GROUP_SIZES:
        *wanted = "sizes such as [16x32x64][8x32x128]";
        return parse_group_sizes(unit, text, &cell->group_sizes);
    case AS_GROUP_SIZES_FILE: cell->group_sizes = group_sizes_in_file(unit, text); return true;
    case AS_TYPE:
        *wanted = "a type such as f16 or bf16";
        cell->tensor.element = element_type_named(text);
        return cell->tensor.element && cell->tensor.element->type;
    case AS_NAME:
    case AS_ACCUMULATOR:
        cell->number = find_name(text, column->names);
        *wanted = cell->number < 0 ? list_names(unit, column->names) : NULL;
        return cell->number >= 0;
    default: return parse_tensor(unit, column->form, text, cell, wanted);
    }
}

static const ElementType *metadata_type(const Problem *problem) {
    return element_type_named(element_bits(problem->a.element->type) < 16 ? "u32" : "u16");
}

#define FIELD(Type) (*(Type *)((char *)(column->is_own ? problem->own : problem) + column->offset))

void cell_apply(const Column *column, const Cell *cell, Problem *problem) {
    switch (column->form) {
    case AS_SIZE: FIELD(int64_t) = cell->number; break;
    case AS_SCALAR: FIELD(double) = cell->scalar; break;
    case AS_BATCH: FIELD(Batch) = cell->batch; break;
    case AS_NAME: FIELD(int) = (int)cell->number; break;
    case AS_TYPE: FIELD(dirk_type) = cell->tensor.element->type; break;
    case AS_ACCUMULATOR: FIELD(dirk_type) = accumulator_type((int)cell->number); break;
    case AS_GROUP_SIZES:
    case AS_GROUP_SIZES_FILE: FIELD(const GroupSizes *) = cell->group_sizes; break;
    case AS_METADATA: break;
    default: FIELD(TensorKind) = cell->tensor;
    }
}

/* As in cutlass_profiler, a column-major matrix may be conjugated. */
static bool tensor_selects(const Cell *cell, const TensorKind *kind) {
    const TensorKind *wanted = &cell->tensor;
    return (!wanted->run || wanted->run * element_bits(kind->element->type) == 256) &&
           (!wanted->element || wanted->element == kind->element) &&
           (wanted->layout == LAYOUT_UNSAID || wanted->layout == kind->layout) &&
           (!wanted->is_conjugated || kind->is_conjugated);
}

bool cell_selects(const Column *column, const Cell *cell, const Problem *problem) {
    if (column == COLUMN(MIN_CC) ||
        column == COLUMN(MAX_CC)) /* together they are a range, which the kernel's must meet */
        return column == COLUMN(MIN_CC) ? cell->number <= problem->configuration.max_cc
                                        : cell->number >= problem->configuration.min_cc;
    switch (column->form) {
    case AS_SIZE: return FIELD(const int64_t) == cell->number;
    case AS_NAME: return FIELD(const int) == cell->number;
    case AS_ACCUMULATOR:
        return !cell->number || !strcmp(accumulator_names[cell->number], cell_text(column, problem).text);
    case AS_METADATA: return cell->number && (cell->is_any_type || cell->tensor.element == metadata_type(problem));
    default:
        return (!cell->number || (cell->number == 3) == (problem->operation == &profiled_conv3d)) &&
               tensor_selects(cell, &FIELD(const TensorKind));
    }
}

static PRINTF_LIKE(1, 2) CellText text_of(const char *format, ...) {
    CellText cell;
    va_list args;
    va_start(args, format);
    vsnprintf(cell.text, sizeof cell.text, format, args);
    va_end(args);
    return cell;
}

/* The shortest that reads back the same. */
static CellText scalar_text(double value) {
    CellText cell = text_of("%g", value);
    for (int digits = 7; strtod(cell.text, NULL) != value && digits <= 17; digits++)
        cell = text_of("%.*g", digits, value);
    return cell;
}

static const char *tensor_layout_name(const Column *column, const TensorKind *kind, const Problem *problem) {
    if (kind->layout == DIRK_COLUMN_INTERLEAVED)
        return tensor_layout_names[(column == COLUMN(WEIGHTS) ? 6 : 4) + (element_bits(kind->element->type) == 4)];
    return tensor_layout_names[2 * (kind->layout == DIRK_COLUMN_MAJOR) + (problem->operation == &profiled_conv3d)];
}

const char *whole_cell_text(const Column *column, const Problem *problem, CellText *room) {
    if (column->form == AS_GROUP_SIZES && FIELD(const GroupSizes *))
        return FIELD(const GroupSizes *)->text;
    *room = cell_text(column, problem);
    return room->text;
}

CellText cell_text(const Column *column, const Problem *problem) {
    switch (column->form) {
    case AS_GROUP_SIZES_FILE: return text_of("%s", "");
    case AS_GROUP_SIZES: {
        const char *text = FIELD(const GroupSizes *) ? FIELD(const GroupSizes *)->text : "";
        return text_of("%.40s%s", text, strlen(text) > 40 ? "..." : "");
    }
    case AS_SIZE: return text_of("%" PRId64, FIELD(const int64_t));
    case AS_SCALAR: return scalar_text(FIELD(const double));
    case AS_NAME: return text_of("%s", column->names[FIELD(const int)]);
    case AS_TYPE: return text_of("%s", FIELD(const dirk_type) ? element_type_of(FIELD(const dirk_type))->name : "-");
    case AS_ACCUMULATOR: return text_of("%s", element_name(sum_type(problem)));
    case AS_METADATA: return text_of("%s:nk2", metadata_type(problem)->name);
    case AS_BATCH:
        return problem->batch.outer > 1 ? text_of("%" PRId64 "x%" PRId64, problem->batch.outer, problem->batch.inner)
                                        : text_of("%" PRId64, product_count(problem));
    default: break;
    }
    const TensorKind *kind = &FIELD(const TensorKind);
    if (column->form == AS_TENSOR)
        return text_of("%s:%s", kind->element->name, tensor_layout_name(column, kind, problem));
    /* A kernel's name shows that it conjugates, and the CSV's readers expect row or column. */
    bool shows_conjugate = kind->is_conjugated && !problem->kernel;
    return text_of("%s:%s", kind->element->name,
                   !shows_conjugate                 ? layout_name(kind->layout, kind->element)
                   : kind->layout == DIRK_ROW_MAJOR ? "h"
                                                    : "c");
}
