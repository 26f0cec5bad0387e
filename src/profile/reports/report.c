/* report.c: what the reports share. */
#include "profile/reports/report.h"
#include <string.h>

const VerdictNames verdict_names[VERDICT_COUNT] = {
    [VERDICT_NOT_RUN] = {"not_run", "not_run", "Not run", "success", "Success"},
    [VERDICT_PASSED] = {"passed", "passed", "Passed", "success", "Success"},
    [VERDICT_NOT_VERIFIED] = {"unverified", "not_verified", "Not verified", "success", "Success"},
    [VERDICT_INCORRECT] = {"incorrect", "incorrect", "Incorrect", "success", "Success"},
    [VERDICT_UNSUPPORTED] = {"unsupported", "not_supported", "Not supported", "not_supported", "Error: not supported"},
    [VERDICT_INVALID] = {"invalid", "invalid_problem", "Invalid problem", "invalid_problem", "Error: invalid problem"},
    [VERDICT_FAILED] = {"failed", "failed", "Failed", "internal", "Error: internal"},
};

int rows_of(const Results *results, uint32_t index, Row rows[2]) {
    const Outcome *outcome = results->outcomes.items[index];
    const Peer *peer = results->problems.items[index].operation->peer;
    Row row = {results->problems.items[index], outcome, &outcome->dirk, "Dirk", outcome->kernel, {0, 0, 0}};
    int count = 0;
    row.kernel = *row.kernel ? row.kernel : "none";
    row.counts = counts_of(&row.problem);
    row.problem.configuration = outcome->configuration;
    row.problem.splits = outcome->splits;
    if (!results->method->skips_dirk)
        rows[count++] = row;
    if (count && outcome->peer.verdict == VERDICT_NOT_RUN)
        return count;
    row.showing = outcome->peer.verdict == VERDICT_NOT_RUN ? &outcome->dirk : &outcome->peer;
    row.provider = peer->provider == PROVIDER_CUDNN    ? "cuDNN"
                   : peer->provider == PROVIDER_CUBLAS ? "cuBLAS"
                                                       : peer->name;
    row.kernel = peer->name;
    row.problem.configuration = (Configuration){.op_class = outcome->configuration.op_class};
    rows[count++] = row;
    return count;
}

static void include_ratio(Ratios *ratios, double ratio) {
    ratios->logarithms += log(ratio);
    ratios->least = ratios->least > 0 ? MIN(ratios->least, ratio) : ratio;
}

void summary_include(Summary *summary, const Outcome *outcome) {
    double ratio = speed_ratio(outcome), spaced = spaced_ratio(outcome);
    summary->tally[leading_verdict(outcome)]++;
    if (ratio <= 0)
        return;
    summary->compared++;
    summary->spaced += spaced > 0;
    include_ratio(&summary->ratios, ratio);
    include_ratio(&summary->spaced_ratios, spaced > 0 ? spaced : ratio);
}

Summary summary_of(const Results *results) {
    Summary summary = {0};
    for (uint32_t i = 0; i < results->outcomes.count; i++)
        summary_include(&summary, results->outcomes.items[i]);
    return summary;
}

static void add_ratios(Text *text, const Ratios *ratios, uint32_t count) {
    text_format(text, "geometric mean %.3f, minimum %.3f", exp(ratios->logarithms / count), ratios->least);
}

void add_summary(Text *text, const Summary *summary, const char *peer_name) {
    text_format(text, "%u passed", summary->tally[VERDICT_PASSED]);
    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (verdict != VERDICT_PASSED && summary->tally[verdict])
            text_format(text, ", %u %s", summary->tally[verdict], verdict_names[verdict].table);
    if (summary->compared) {
        text_format(text, "; %s's time over Dirk's in %u: ", peer_name, summary->compared);
        add_ratios(text, &summary->ratios, summary->compared);
    }
    if (summary->spaced) {
        text_format(text, "\n    (with a small kernel between the launches of the %u under %d us: ", summary->spaced,
                    SHORT_MICROSECONDS);
        add_ratios(text, &summary->spaced_ratios, summary->compared);
        text_add(text, ")");
    }
}

bool column_is_telling(const Column *column, const Problem *problem) {
    if (column->is_own)
        return *cell_text(column, problem).text;
    ColumnId id = (ColumnId)(column - columns);
    if (column->role == ROLE_TILE || (problem->kernel && column->role == ROLE_TYPE)) /* its name says these */
        return false;
    if (id == COLUMN_C || id == COLUMN_ALPHA || id == COLUMN_BETA)
        return problem->alpha != 1 || problem->beta != 0;
    if (id == COLUMN_ACCUM)
        return problem->accumulator;
    if (id >= COLUMN_OUTPUT_D && id <= COLUMN_OUTPUT_W)
        return false;
    if (id == COLUMN_GROUPS)
        return problem->conv.groups != 1;
    bool is_main = id <= COLUMN_D || (id >= COLUMN_SIDE && id <= COLUMN_FILTER_W) || column->form == AS_TENSOR;
    return is_main || strcmp(cell_text(column, problem).text, cell_text(column, &problem->operation->usual).text) != 0;
}

const char *problem_label(Unit *unit, const Problem *problem) {
    Text label = {.unit = unit};
    const ColumnList list = columns_of(problem->operation, true);
    for (int i = 0; i < list.count; i++)
        if (column_is_telling(list.items[i], problem))
            text_format(&label, "%s%s=%s", label.length ? " " : "", list.items[i]->name,
                        cell_text(list.items[i], problem).text);
    return text_string(&label);
}

void add_machine(Text *text, const Results *results) {
    const Machine *machine = &results->machine;
    const Peer *named = NULL;
    char arch[ARCH_NAME_BYTES];
    text_format(text, "Dirk " DIRK_VERSION " on %s (%s, %d SMs)", machine->device.name,
                arch_name(machine->device.arch, arch), machine->device.sm_count);
    for (int i = 0; i < PROFILED_OPERATIONS; i++) {
        size_t version = machine->peers[i].version;
        if (!machine->peers[i].runs || operations[i]->peer == named)
            continue;
        text_format(text, "%s %s", named ? " and" : ", beside", operations[i]->peer->name);
        if (version)
            text_format(text, " %zu.%zu.%zu", version / 10000, version / 100 % 100, version % 100);
        named = operations[i]->peer;
    }
    if (named && results->method->takes_first_candidate)
        text_add(text, " with its first heuristic");
    if (machine->device.is_simulator)
        text_add(text, ", which verifies but does not time");
}
