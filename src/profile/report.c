#include "profile/report.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { TENSORS = 4, TENSOR_C = 2, CELL_BYTES = 32 };
static const char *const verdict_names[] = {"passed", "incorrect", "unsupported", "failed"};

static const char *tensor_text(const Problem *problem, int tensor, char text[CELL_BYTES]) {
    const TensorKind kinds[TENSORS] = {problem->a, problem->b, problem->c, problem->d};
    snprintf(text, CELL_BYTES, "%s:%s", kinds[tensor].element->name,
             kinds[tensor].layout == DIRK_ROW_MAJOR ? "row" : "column");
    return text;
}

static void fit_columns(Report *report, const Problem *problem) {
    char text[CELL_BYTES];
    int64_t largest = MAX(problem->m, MAX(problem->n, problem->k));
    int digits = snprintf(text, sizeof text, "%" PRId64, largest), set = (int)strlen(problem->set);
    report->size_width = MAX(report->size_width, digits);
    report->set_width = MAX(report->set_width, set ? MAX(set, 3) : 0);
    report->shows_scalars |= problem->alpha != 1 || problem->beta != 0;
    for (int i = 0; i < TENSORS; i++) {
        int width = (int)strlen(tensor_text(problem, i, text));
        report->tensor_widths[i] = MAX(report->tensor_widths[i], width);
    }
}

/* The cells of a row, or the headings. */
typedef struct {
    const char *set, *sizes[3], *tensors[TENSORS], *alpha, *beta, *verdict, *time, *rate, *peer_time, *ratio, *kernel;
} Line;

static void print_line(const Report *report, const Line *line) {
    if (report->set_width)
        printf("%-*s  ", report->set_width, line->set);
    for (int i = 0; i < 3; i++)
        printf("%*s ", report->size_width, line->sizes[i]);
    for (int i = 0; i < TENSORS; i++)
        if (i != TENSOR_C || report->shows_scalars)
            printf(" %-*s", report->tensor_widths[i], line->tensors[i]);
    if (report->shows_scalars)
        printf(" %6s %6s", line->alpha, line->beta);
    printf("  %-11s", line->verdict);
    if (report->shows_times)
        printf(" %8s %7s", line->time, line->rate);
    if (report->shows_peer)
        printf(" %11s %6s", line->peer_time, line->ratio);
    printf("  %s\n", line->kernel);
}

Report report_begin(const Bench *bench, const Problems *problems) {
    const DeviceInfo *info = device_info(bench->device);
    Report report = {.problems = problems, .shows_times = !info->is_simulator, .shows_peer = bench->peer};
    for (uint32_t i = 0; i < problems->count; i++)
        fit_columns(&report, &problems->items[i]);
    char arch[ARCH_NAME_BYTES];
    printf("Dirk " DIRK_VERSION " on %s (%s, %d SMs)", info->name, arch_name(info->arch, arch), info->sm_count);
    if (bench->peer) {
        size_t version = cublaslt_version(bench->peer);
        printf(", beside cuBLASLt %zu.%zu.%zu", version / 10000, version / 100 % 100, version % 100);
    }
    puts(info->is_simulator ? ", which verifies but does not time\n" : "\n");
    print_line(&report, &(Line){"set",
                                {"m", "n", "k"},
                                {"A", "B", "C", "D"},
                                "alpha",
                                "beta",
                                "result",
                                "dirk_us",
                                "TFLOP/s",
                                "cublaslt_us",
                                "ratio",
                                "kernel"});
    fflush(stdout);
    return report;
}

Score score_of(const Outcome *outcome) {
    return (Score){outcome->verdict, outcome->seconds > 0 ? outcome->peer_seconds / outcome->seconds : 0};
}

static const char *figure(char text[CELL_BYTES], int decimals, double value) {
    snprintf(text, CELL_BYTES, "%.*f", decimals, value);
    return value > 0 ? text : "-";
}

void report_row(const Report *report, const Problem *problem, const Outcome *outcome) {
    char sizes[3][CELL_BYTES], tensors[TENSORS][CELL_BYTES], scalars[2][CELL_BYTES], figures[4][CELL_BYTES];
    const int64_t extents[] = {problem->m, problem->n, problem->k};
    double flops = 2 * (double)problem->m * (double)problem->n * (double)problem->k;
    Line line = {.set = *problem->set ? problem->set : "-",
                 .alpha = scalars[0],
                 .beta = scalars[1],
                 .verdict = verdict_names[outcome->verdict],
                 .time = figure(figures[0], 1, outcome->seconds * 1e6),
                 .rate = figure(figures[1], 1, outcome->seconds > 0 ? flops / outcome->seconds * 1e-12 : 0),
                 .peer_time = figure(figures[2], 1, outcome->peer_seconds * 1e6),
                 .ratio = figure(figures[3], 3, score_of(outcome).ratio),
                 .kernel = *outcome->kernel ? outcome->kernel : "-"};
    for (int i = 0; i < 3; i++) {
        snprintf(sizes[i], CELL_BYTES, "%" PRId64, extents[i]);
        line.sizes[i] = sizes[i];
    }
    for (int i = 0; i < TENSORS; i++)
        line.tensors[i] = tensor_text(problem, i, tensors[i]);
    snprintf(scalars[0], CELL_BYTES, "%g", problem->alpha);
    snprintf(scalars[1], CELL_BYTES, "%g", problem->beta);
    print_line(report, &line);
    if (*outcome->remark)
        printf("    %s\n", outcome->remark);
    fflush(stdout);
}

static void sum_up(const Problem *problems, const Score *scores, uint32_t count, const char *set) {
    uint32_t tally[COUNT_OF(verdict_names)] = {0}, compared = 0;
    double logarithms = 0, least = INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        if (strcasecmp(problems[i].set, set) != 0)
            continue;
        tally[scores[i].verdict]++;
        if (scores[i].ratio > 0) {
            compared++;
            logarithms += log(scores[i].ratio);
            least = MIN(least, scores[i].ratio);
        }
    }
    printf("%s%s%u passed", set, *set ? ": " : "", tally[VERDICT_PASSED]);
    for (size_t verdict = VERDICT_PASSED + 1; verdict < COUNT_OF(tally); verdict++)
        if (tally[verdict])
            printf(", %u %s", tally[verdict], verdict_names[verdict]);
    if (compared)
        printf("; cuBLASLt's time over Dirk's in %u: geometric mean %.3f, minimum %.3f", compared,
               exp(logarithms / compared), least);
    putchar('\n');
}

void report_end(const Report *report, const Score *scores, uint32_t count) {
    const Problem *problems = report->problems->items;
    putchar('\n');
    for (uint32_t i = 0; i < count; i++) {
        uint32_t earlier = i;
        while (earlier && strcasecmp(problems[earlier - 1].set, problems[i].set) != 0)
            earlier--;
        if (!earlier)
            sum_up(problems, scores, count, problems[i].set);
    }
}
