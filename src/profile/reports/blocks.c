/* blocks.c: cutlass_profiler's console report. */
#include "profile/reports/report.h"

enum { ARGUMENTS_WIDTH = 80 };

static PRINTF_LIKE(3, 4) void add_line(Text *text, const char *label, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_format(text, "%16s: ", label);
    text_vformat(text, format, args);
    text_add(text, "\n");
    va_end(args);
}

static void add_arguments(Text *text, const Problem *problem) {
    const ColumnList list = columns_of(problem->operation, false);
    size_t line_start = text->length;
    for (int i = 0; i < list.count; i++) {
        if (!*cell_text(list.items[i], problem).text)
            continue;
        if (text->length - line_start > ARGUMENTS_WIDTH) {
            text_add(text, "  \\\n                  ");
            line_start = text->length;
        }
        text_format(text, "%s--%s=%s", text->length > line_start ? " " : "", list.items[i]->name,
                    whole_cell_text(list.items[i], problem, &(CellText){0}));
    }
}

static void add_times(Text *text, const Row *row) {
    double seconds = row->showing->seconds;
    text_add(text, "\n");
    add_line(text, "Runtime", "%g  ms", seconds * 1e3);
    if (row->showing->spaced_seconds > 0)
        add_line(text, "Spaced runtime", "%g  ms, with a small kernel after each launch",
                 row->showing->spaced_seconds * 1e3);
    add_line(text, "Memory", "%g GiB/s", row->counts.bytes / 0x1p30 / seconds);
    text_add(text, "\n");
    add_line(text, "Math", "%g GFLOP/s", row->counts.flops / 1e9 / seconds);
    if (row->showing == &row->outcome->dirk && speed_ratio(row->outcome) > 0)
        add_line(text, "Speed-up", "%.3f over %s", speed_ratio(row->outcome), row->problem.operation->peer->name);
    if (row->showing == &row->outcome->dirk && spaced_ratio(row->outcome) > 0)
        add_line(text, "Spaced speed-up", "%.3f", spaced_ratio(row->outcome));
}

void add_block(Text *text, const Results *results, const Row *row) {
    const VerdictNames *verdict = &verdict_names[row->showing->verdict];
    bool is_checked = row->showing->verdict == VERDICT_PASSED || row->showing->verdict == VERDICT_INCORRECT;
    text_format(text, "\n\n\n=============================\n  Problem ID: %u\n", row->problem.number);
    for (uint32_t i = 0; i < results->tags.count; i++)
        text_format(text, "%s%s:%s%s", i ? "," : "        Tags: ", results->tags.items[i].name,
                    results->tags.items[i].value, i + 1 == results->tags.count ? "\n" : "");
    text_add(text, "\n");
    add_line(text, "Provider", "%s", row->provider);
    add_line(text, "OperationKind", "%s", row->problem.operation->name);
    add_line(text, "Operation", "%s\n", row->kernel);
    add_line(text, "Status", "%s", verdict->status_console);
    add_line(text, "Verification", "%s", results->method->skips_verifying ? "OFF" : "ON");
    add_line(text, "Disposition", "%s", verdict->console);
    if (*row->outcome->remark)
        add_line(text, "Note", "%s", row->outcome->remark);
    text_add(text, "\n");
    if (!results->method->skips_verifying)
        add_line(text, "reference_host", "%s\n",
                 is_checked ? verdict->console : verdict_names[VERDICT_NOT_RUN].console);
    text_format(text, "%16s: ", "Arguments");
    add_arguments(text, &row->problem);
    text_add(text, "\n\n");
    add_line(text, "Bytes", "%.0f  bytes", row->counts.bytes);
    add_line(text, "FLOPs", "%.0f  flops", row->counts.flops);
    add_line(text, "FLOPs/Byte", "%.0f", floor(intensity(&row->counts)));
    if (row->showing->seconds > 0)
        add_times(text, row);
}
