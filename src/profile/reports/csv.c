/* csv.c: cutlass_profiler's CSV. */
#include "profile/reports/report.h"
#include <string.h>

/* A spreadsheet would run a field that starts like a formula, unless an apostrophe comes first. */
static void add_field(Text *text, const char *field) {
    double number;
    const char *start = field + strspn(field, " \t\r\n");
    bool is_formula = *start && strchr("=+-@", *start) && !parse_scalar(start, &number);
    bool needs_quotes = strpbrk(field, "\",;\t\r\n");
    text_format(text, "%s%s", needs_quotes ? "\"" : "", is_formula ? "'" : "");
    for (; *field; field++)
        text_append(text, *field == '"' ? "\"\"" : field, 1 + (*field == '"'));
    text_add(text, needs_quotes ? "\"," : ",");
}

void add_csv_header(Text *text, const Results *results, const ProfiledOperation *operation) {
    const ColumnList list = columns_of(operation, false);
    for (uint32_t i = 0; i < results->tags.count; i++)
        add_field(text, results->tags.items[i].name);
    text_add(text, "Problem,Provider,OperationKind,Operation,Disposition,Status,");
    for (int i = 0; i < list.count; i++)
        add_field(text, list.items[i]->name);
    text_add(text, "Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs\n");
}

void add_csv_row(Text *text, const Results *results, const Row *row) {
    const ColumnList list = columns_of(row->problem.operation, false);
    const VerdictNames *verdict = &verdict_names[row->showing->verdict];
    double seconds = row->showing->seconds;
    for (uint32_t i = 0; i < results->tags.count; i++)
        add_field(text, results->tags.items[i].value);
    text_format(text, "%u,%s,%s,%s,%s,%s,", row->problem.number, row->provider, row->problem.operation->name,
                row->kernel, verdict->csv, verdict->status_csv);
    for (int i = 0; i < list.count; i++)
        add_field(text, whole_cell_text(list.items[i], &row->problem, &(CellText){0}));
    text_format(text, "%.0f,%.0f,%.0f,%g,", row->counts.bytes, row->counts.flops, floor(intensity(&row->counts)),
                seconds * 1e3);
    if (seconds > 0)
        text_format(text, "%g,%g\n", row->counts.bytes / 0x1p30 / seconds, row->counts.flops / 1e9 / seconds);
    else
        text_add(text, ",\n");
}
