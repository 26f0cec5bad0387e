/* cells.c: from one row of a table to the values of its operation's columns. */
#include "base/diagnostic.h"
#include "profile/select/table/table.h"
#include <string.h>

Field table_take(const Table *table, int index) {
    const Rows *rows = &table->rows;
    if (index >= 0)
        table->is_read[index] = true;
    return index >= 0 && (uint32_t)index < rows->row.count ? rows->row.items[index] : (Field){"", rows->row_end};
}

void table_refuse(const Table *table, int index, const char *name, const char *wanted) {
    Field field = table_take(table, index);
    if (!*field.text)
        unit_fail_at(table->rows.unit, field.loc, "syntax", "%s is missing; it must be %s", name, wanted);
    unit_fail_at(table->rows.unit, field.loc, "syntax", "%s must be %s, not '%s'", name, wanted, field.text);
}

typedef struct {
    const Table *table;
    Unit *unit;
    const Binding *binding;
    Point point;
} Reading;

static const char *text_at(const Reading *reading, int index) { return table_take(reading->table, index).text; }

static _Noreturn void refuse(const Reading *reading, int index, const char *wanted) {
    table_refuse(reading->table, index, reading->table->header.items[index].text, wanted);
}

static void set_cell(Reading *reading, int place, Cell cell) {
    reading->point.cells[place] = unit_copy(reading->unit, &cell, sizeof cell);
}

/* 64.0, 64,00 and 6.4E+01 are 64. But 64.000 and 64,000 may be 64000, and 1.02E+03 may have been 1024. */
static const char *as_plain_digits(Unit *unit, const char *text) {
    const char *point = text + strcspn(text, ".,"), *exponent = strpbrk(text, "eE");
    double number;
    if (exponent && parse_scalar(text, &number) && number == floor(number) && number >= 0 && number < 1e15) {
        const char *digits = unit_format(unit, "%.0f", number);
        return (ptrdiff_t)strlen(digits) <= exponent - text - (*point != 0) ? digits : text;
    }
    size_t zeros = *point ? strspn(point + 1, "0") : 0;
    return !*point || point[1 + zeros] || zeros == 3 ? text : unit_copy(unit, text, (size_t)(point - text));
}

static const char size_syntax[] = "plain digits, with no thousands separators";

/* One size for every axis, or a tuple as PyTorch prints it: "(3, 3)", "[1, 7]" or "3x3". */
static int64_t size_of_axis(const Reading *reading, int index, const Column *column) {
    const ProfiledOperation *operation = reading->point.operation;
    const char *text = as_plain_digits(reading->unit, text_at(reading, index));
    int rank = operation == &profiled_conv3d ? 3 : 2, count = 0;
    int64_t sizes[3];
    bool is_tuple = strpbrk(text, "([xX");
    char *rest = unit_copy(reading->unit, text, strlen(text));
    for (char *item; (item = strsep(&rest, is_tuple ? "()[]xX, " : ""));)
        if (*item && (count == rank || !parse_size(item, &sizes[count++])))
            count = 0, rest = NULL;
    if (count != 1 && count != rank)
        refuse(reading, index, rank == 3 ? "a size, or three as in (1, 3, 3)" : "a size, or two as in (3, 3)");
    int axis = (int)(column - COLUMN(INPUT_D)) % 3; /* depth, height or width */
    return sizes[count == 1 ? 0 : axis - (3 - rank)];
}

/* A size that has a column must not be empty, and a product's m, n and k must come from the table or a flag. */
static void read_size(Reading *reading, int place) {
    const Column *column = reading->binding->columns.items[place];
    int index = reading->binding->places[place].value, axes = reading->binding->places[place].axes;
    bool is_main = column == COLUMN(M) || column == COLUMN(N) || column == COLUMN(K);
    Cell cell = {0};
    if (index < 0 && axes < 0 && (!is_main || flag_for(reading->table->request, column)))
        return;
    if (axes >= 0 && !*text_at(reading, index))
        cell.number = size_of_axis(reading, axes, column);
    else if (!parse_size(as_plain_digits(reading->unit, text_at(reading, index)), &cell.number))
        table_refuse(reading->table, index, column->name, size_syntax);
    set_cell(reading, place, cell);
}

static const ElementType *type_at(const Reading *reading, int index) {
    const ElementType *element = type_spelt(text_at(reading, index));
    if (!element)
        refuse(reading, index, "a type such as f16, bf16 or e4m3");
    return element;
}

/* LAYOUT, TYPE or TYPE:LAYOUT. */
static bool parse_tensor(Unit *unit, const Column *column, const char *text, Cell *cell) {
    const char *colon = strchr(text, ':'), *wanted;
    const ElementType *element = type_spelt(colon ? unit_copy(unit, text, (size_t)(colon - text)) : text);
    const char *layout = colon ? colon + 1 : element ? NULL : text;
    if (strchr(text, '*') || (colon && !element))
        return false;
    bool is_read = cell_parse(unit, column, layout ? unit_format(unit, "*:%s", flag_spelling(column, layout)) : "*",
                              cell, &wanted);
    cell->is_any_type = false;
    cell->tensor.element = element;
    return is_read;
}

/* Adds what one of the table's columns says of a tensor to what the others have said. */
static void add_to_tensor(Reading *reading, int place, int index, const char *text) {
    const Column *column = reading->binding->columns.items[place];
    const Cell *before = reading->point.cells[place];
    Cell cell;
    if (!*text)
        return;
    if (!parse_tensor(reading->unit, column, text, &cell))
        refuse(reading, index,
               column->form == AS_MATRIX ? "row or column, or a type and a layout such as s8:column"
                                         : "a type, or a type and a layout such as f16:nhwc");
    if (before) {
        const TensorKind *old = &before->tensor, *own = &cell.tensor;
        bool both_lay_out = old->layout != LAYOUT_UNSAID && own->layout != LAYOUT_UNSAID;
        if ((old->element && own->element && old->element != own->element) ||
            (both_lay_out && (old->layout != own->layout || old->is_conjugated != own->is_conjugated)))
            unit_fail_at(reading->unit, table_take(reading->table, index).loc, "syntax",
                         "this contradicts what another cell of the row says of %s", column->name);
        const ElementType *element = own->element ? own->element : old->element;
        cell = own->layout == LAYOUT_UNSAID ? *before : cell;
        cell.tensor.element = element;
    }
    set_cell(reading, place, cell);
}

static void read_value(Reading *reading, int place, int index, const char *given) {
    const Column *column = reading->binding->columns.items[place];
    if (!*given)
        return;
    given = column->form == AS_BATCH  ? as_plain_digits(reading->unit, given)
            : column->form == AS_TYPE ? type_at(reading, index)->name
                                      : flag_spelling(column, given);
    char *text = unit_copy(reading->unit, given, strlen(given)), *comma = strchr(text, ',');
    if (comma && column->form == AS_SCALAR && reading->table->rows.separator != ',')
        *comma = '.';
    const char *wanted;
    Cell cell;
    if (!cell_parse(reading->unit, column, text, &cell, &wanted))
        table_refuse(reading->table, index, column->name, column->form == AS_SCALAR ? "a number" : wanted);
    set_cell(reading, place, cell);
}

static void read_tensor(Reading *reading, int place) {
    const Binding *binding = reading->binding;
    int value = binding->places[place].value, type = binding->places[place].type,
        layout = binding->places[place].layout;
    int batch = column_place(&binding->columns, COLUMN(BATCH));
    const char *text = text_at(reading, value);
    bool may_be_batch = binding->columns.items[place] == COLUMN(B) && batch >= 0 && binding->places[batch].value < 0;
    if (may_be_batch && *text >= '0' && *text <= '9') /* as in B, M, N, K */
        read_value(reading, batch, value, text);
    else
        add_to_tensor(reading, place, value, text);
    if (*text_at(reading, type))
        add_to_tensor(reading, place, type, type_at(reading, type)->name);
    add_to_tensor(reading, place, layout, text_at(reading, layout));
}

/* An input's own type comes before the one that both share. */
static void read_shared_type(Reading *reading) {
    const ColumnList *list = &reading->binding->columns;
    int index = reading->binding->others[GIVES_TYPE];
    for (int place = 0; index >= 0 && place < list->count; place++) {
        const Cell *cell = reading->point.cells[place];
        bool has_type = cell && cell->tensor.element;
        if (is_input_column(list->items[place]) && (!has_type || *text_at(reading, index))) {
            const ElementType *element = type_at(reading, index);
            add_to_tensor(reading, place, index, has_type ? "" : element->name);
        } else if (list->items[place]->form == AS_TYPE) { /* the first is the main input's */
            read_value(reading, place, index, has_type ? "" : text_at(reading, index));
            return;
        }
    }
}

static void read_transpose(Reading *reading, const Column *column, int index, const char *text) {
    int place = column_place(&reading->binding->columns, column);
    const char *layout = layout_of_transpose(text);
    if (!layout)
        refuse(reading, index,
               index == reading->binding->others[GIVES_LAYOUT] ? "two of N, T and C, such as TN" : "N, T or C");
    const Cell *cell = reading->point.cells[place];
    if (!strcmp(layout, "h") && cell && cell->tensor.element && !is_complex_type(cell->tensor.element))
        layout = "row"; /* a real matrix is its own conjugate */
    add_to_tensor(reading, place, index, layout);
    reading->point.is_blas = true;
}

static void read_layouts(Reading *reading) {
    const Binding *binding = reading->binding;
    const ProfiledOperation *operation = reading->point.operation;
    int both = binding->others[GIVES_LAYOUT], activation = column_place(&binding->columns, COLUMN(ACTIVATION));
    if (activation >= 0)
        add_to_tensor(reading, activation, both, text_at(reading, both));
    bool is_gemm =
        operation == &profiled_gemm || operation == &profiled_spgemm || operation == &profiled_blockwise_gemm;
    for (int i = 0; i < 2; i++) {
        const Column *column = i ? COLUMN(B) : COLUMN(A);
        int index = binding->others[i ? GIVES_TRANSPOSE_B : GIVES_TRANSPOSE_A];
        if (column_place(&binding->columns, column) >= 0 && index >= 0 && *text_at(reading, index))
            read_transpose(reading, column, index, text_at(reading, index));
        const char *pair = is_gemm ? text_at(reading, both) : "";
        if (*pair)
            read_transpose(reading, column, both, strlen(pair) == 2 ? (char[]){pair[i], 0} : "?");
    }
}

static void read_compute_type(Reading *reading) {
    const ColumnList *list = &reading->binding->columns;
    int index = reading->binding->others[GIVES_COMPUTE_TYPE];
    if (column_place(list, COLUMN(MATH)) < 0 || column_place(list, COLUMN(ACCUM)) < 0 || !*text_at(reading, index))
        return;
    const Column *column;
    const char *value = compute_type_spelt(text_at(reading, index), &column);
    if (!value)
        refuse(reading, index, "an accumulator's type such as f32, or CUBLAS_COMPUTE_32F_FAST_TF32 or the like");
    if (reading->point.cells[column_place(list, column)])
        refuse(reading, index, unit_format(reading->unit, "empty where %s is given", column->name));
    read_value(reading, column_place(list, column), index, value);
}

Point table_point(const Table *table, const ProfiledOperation *operation) {
    const Binding *binding = &table->bindings[operation_index(operation)];
    Reading reading = {table, table->rows.unit, binding, {.operation = operation, .is_pytorch = binding->is_pytorch}};
    reading.point.set = text_at(&reading, binding->others[GIVES_SET]);
    for (int place = 0; place < binding->columns.count; place++) {
        const Column *column = binding->columns.items[place];
        int index = binding->places[place].value;
        if (column->form == AS_SIZE)
            read_size(&reading, place);
        else if (is_tensor_column(column))
            read_tensor(&reading, place);
        else
            read_value(&reading, place, index, text_at(&reading, index));
    }
    read_shared_type(&reading);
    read_layouts(&reading);
    read_compute_type(&reading);
    return reading.point;
}
