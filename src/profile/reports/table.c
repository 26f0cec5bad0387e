/* table.c: a line for each problem, with Dirk beside its peer, and a summary of each set. */
#include "profile/reports/report.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_CELLS = PROFILED_OPERATIONS * MOST_COLUMNS }; /* the headings of all operations together */

typedef struct {
    struct Entry {
        const char *heading, *text;
        int width; /* the least; below 0 aligns to the left */
        bool is_wanted;
    } cells[MOST_CELLS];
    CellText texts[MOST_CELLS];
    int count;
} Line;

struct Table {
    const Results *results;
    bool has_many_operations, shows_errors, shows_flops, shows_bytes;
    const char *peer_name, *peer_time, *peer_spaced_time, *peer_error; /* NULL without a peer */
    Line headings;                                                     /* those that any problem wants */
};

static void add_cell(Line *line, const char *heading, int width, bool is_wanted, const char *text) {
    line->cells[line->count++] = (struct Entry){heading, text, width, is_wanted};
}

static void add_figure(Line *line, const char *heading, int width, const char *format, double value) {
    char *text = line->texts[line->count].text;
    snprintf(text, sizeof line->texts->text, format, value);
    add_cell(line, heading, width, true, value > 0 ? text : NULL);
}

static void describe_problem(Line *line, const Table *table, const Problem *problem) {
    const ColumnList list = columns_of(problem->operation, true);
    add_cell(line, "set", -1, *problem->set, *problem->set ? problem->set : NULL);
    add_cell(line, "operation", -1, table->has_many_operations || problem->operation != &profiled_gemm,
             problem->operation->name);
    for (int i = 0; i < list.count; i++) {
        ColumnForm form = list.items[i]->form;
        if (list.items[i]->role == ROLE_TILE)
            continue;
        line->texts[line->count] = cell_text(list.items[i], problem);
        add_cell(line, list.items[i] == COLUMN(BATCH) ? "batch" : list.items[i]->name,
                 form == AS_SIZE || form == AS_SCALAR || form == AS_BATCH ? 1 : -1,
                 column_is_telling(list.items[i], problem), line->texts[line->count].text);
    }
}

static void describe_outcome(Line *line, const Table *table, const Problem *problem, const Outcome *outcome) {
    const Results *results = table->results;
    bool has_dirk = !results->method->skips_dirk, is_timed = results->machine.is_timed;
    double seconds = outcome->dirk.seconds;
    add_cell(line, "result", -11, true, verdict_names[leading_verdict(outcome)].table);
    if (has_dirk && is_timed) {
        add_figure(line, "dirk_us", 8, "%.1f", seconds * 1e6);
        const Counts counts = counts_of(problem);
        if (table->shows_flops)
            add_figure(line, "TFLOP/s", 1, "%.1f", seconds > 0 ? 2e-12 * counts.work / seconds : 0);
        if (table->shows_bytes)
            add_figure(line, "GB/s", 6, "%.1f", seconds > 0 ? 1e-9 * counts.bytes / seconds : 0);
    }
    if (table->peer_name && is_timed)
        add_figure(line, table->peer_time, 8, "%.1f", outcome->peer.seconds * 1e6);
    if (table->peer_name && is_timed && has_dirk)
        add_figure(line, "ratio", 6, "%.3f", speed_ratio(outcome));
    if (has_dirk && is_timed)
        add_figure(line, "dirk_spaced_us", 1, "%.1f", outcome->dirk.spaced_seconds * 1e6);
    if (table->peer_name && is_timed)
        add_figure(line, table->peer_spaced_time, 1, "%.1f", outcome->peer.spaced_seconds * 1e6);
    if (table->peer_name && is_timed && has_dirk)
        add_figure(line, "spaced_ratio", 1, "%.3f", spaced_ratio(outcome));
    if (table->shows_errors && has_dirk)
        add_figure(line, "dirk_error", 1, "%.2e", outcome->dirk.error);
    if (table->shows_errors && table->peer_name)
        add_figure(line, table->peer_error, 1, "%.2e", outcome->peer.error);
    if (has_dirk)
        add_cell(line, "kernel", -1, true, *outcome->kernel ? outcome->kernel : NULL);
}

static struct Entry *find_cell(const Line *line, const char *heading) {
    for (int i = 0; i < line->count; i++)
        if (!strcmp(line->cells[i].heading, heading))
            return (struct Entry *)&line->cells[i];
    return NULL;
}

/* Another operation's columns go after the one that they follow in its own line. */
static void add_headings(Line *headings, const Line *line, int place) {
    for (const struct Entry *cell = line->cells; cell < line->cells + line->count; cell++) {
        struct Entry *heading = find_cell(headings, cell->heading);
        if (!heading) {
            heading = &headings->cells[place];
            memmove(heading + 1, heading, (size_t)(headings->count++ - place) * sizeof *heading);
            *heading = (struct Entry){cell->heading, cell->heading, cell->width, false};
        }
        place = (int)(heading - headings->cells) + 1;
        int width = (int)MAX(strlen(cell->heading), cell->text ? strlen(cell->text) : 0);
        heading->width = MAX(abs(heading->width), width) * (heading->width < 0 ? -1 : 1);
        heading->is_wanted |= cell->is_wanted;
    }
}

static void add_line(Text *text, const Line *headings, const Line *line) {
    const char *gap = "";
    for (const struct Entry *heading = headings->cells; heading < headings->cells + headings->count; heading++) {
        const struct Entry *cell = find_cell(line, heading->heading);
        if (!heading->is_wanted)
            continue;
        bool is_last = heading + 1 == headings->cells + headings->count && heading->width < 0;
        text_format(text, "%s%*s", gap, is_last ? 0 : heading->width, cell && cell->text ? cell->text : "-");
        gap = "  ";
    }
    text_add(text, "\n");
}

static void name_peer(Unit *unit, Table *table) {
    for (int i = 0; i < PROFILED_OPERATIONS; i++)
        if (table->results->machine.peers[i].runs) {
            const char *name = operations[i]->peer->name;
            table->peer_name = !table->peer_name || !strcmp(table->peer_name, name) ? name : "peer";
        }
    if (!table->peer_name)
        return;
    char *word = unit_copy(unit, table->peer_name, strlen(table->peer_name));
    for (char *at = word; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    table->peer_time = unit_format(unit, "%s_us", word);
    table->peer_spaced_time = unit_format(unit, "%s_spaced_us", word);
    table->peer_error = unit_format(unit, "%s_error", word);
}

Table *table_begin(Text *text, const Results *results) {
    const Problem *first = results->problems.items, *end = first + results->problems.count;
    Table *table = NEW(text->unit, Table);
    Line line;
    table->results = results;
    name_peer(text->unit, table);
    for (const Problem *problem = first; problem < end; problem++) {
        table->has_many_operations |= problem->operation != first->operation;
        table->shows_flops |= !problem->operation->is_memory_bound;
        table->shows_bytes |= problem->operation->is_memory_bound || problem->operation->may_be_memory_bound;
        table->shows_errors |= column_is_telling(COLUMN(MATH), problem) || column_is_telling(COLUMN(ACCUM), problem);
    }
    for (const Problem *problem = first; problem < end; problem++) {
        line.count = 0;
        describe_problem(&line, table, problem);
        add_headings(&table->headings, &line, 0);
    }
    line.count = 0;
    describe_outcome(&line, table, first, &(Outcome){0});
    add_headings(&table->headings, &line, table->headings.count);
    text_add(text, "\n");
    add_line(text, &table->headings, &table->headings);
    return table;
}

void table_add_row(Text *text, const Table *table, uint32_t index) {
    const Problem *problem = &table->results->problems.items[index];
    const Outcome *outcome = table->results->outcomes.items[index];
    Line line;
    line.count = 0;
    describe_problem(&line, table, problem);
    describe_outcome(&line, table, problem, outcome);
    add_line(text, &table->headings, &line);
    if (*outcome->remark && outcome->dirk.verdict != VERDICT_FAILED) /* which is an error of its own */
        text_format(text, "    %s\n", outcome->remark);
}

static void sum_up(Text *text, const Table *table, const char *title, const Summary *summary) {
    text_format(text, "%s%s", title, *title ? ": " : "");
    add_summary(text, summary, table->peer_name);
    text_add(text, "\n");
}

/* Orders the rows by their sets, and within a set as they ran. */
static int compare_by_set(const void *left, const void *right) {
    const Problem *a = *(const Problem *const *)left, *b = *(const Problem *const *)right;
    int order = strcasecmp(a->set, b->set);
    return order ? order : (a > b) - (a < b);
}

void table_end(Text *text, const Table *table) {
    const Results *results = table->results;
    const Problem *problems = results->problems.items;
    uint32_t rows = results->outcomes.count, sets = 0;
    const Problem **sorted = NEW_ARRAY(text->unit, const Problem *, rows);
    Summary **summaries = NEW_ARRAY(text->unit, Summary *, rows), *current = NULL; /* each at its set's first row */
    for (uint32_t i = 0; i < rows; i++)
        sorted[i] = &problems[i];
    qsort((void *)sorted, rows, sizeof *sorted, compare_by_set);
    for (uint32_t i = 0; i < rows; i++) {
        if (!i || strcasecmp(sorted[i - 1]->set, sorted[i]->set) != 0) {
            current = summaries[sorted[i] - problems] = NEW(text->unit, Summary);
            sets++;
        }
        summary_include(current, results->outcomes.items[sorted[i] - problems]);
    }
    text_add(text, "\n");
    for (uint32_t i = 0; i < rows; i++)
        if (summaries[i])
            sum_up(text, table, problems[i].set, summaries[i]);
    const Summary all = summary_of(results);
    if (sets > 1)
        sum_up(text, table, "In all", &all);
}
