#include "profile/select/selection.h"
#include "base/diagnostic.h"
#include "base/source.h"
#include <errno.h>
#include <string.h>

/* The filters in the order in which they apply. The columns' come between the first three and the last. */
enum { FILTER_NAMES = 1, FILTER_IGNORED, FILTER_OPERATION, FILTER_COLUMNS, FILTER_FIT = FILTER_COLUMNS + COLUMN_END };

/* The filter that the kernels which got furthest failed. */
typedef struct {
    int filter;
    const NamedKernel *kernel;
    const char *reason;
} Loss;

/* One operation's flags. */
typedef struct {
    ColumnList columns;
    double combinations; /* 0 until they are counted */
    Cells lists[MOST_COLUMNS];
} Sweep;

typedef struct {
    Unit *unit;
    const ProblemRequest *request;
    Selection selection;
    VECTOR(NamedKernel) catalogue;
    VECTOR(const NamedKernel *) kernels; /* that the patterns leave */
    Sweep sweeps[PROFILED_OPERATIONS];
    uint32_t numbers[PROFILED_OPERATIONS], found;
    bool only_counts;
    Loss loss;
} Selector;

const char *flag_for(const ProblemRequest *request, const Column *column) {
    const GivenFlag *flag = request->flags;
    while (flag->column && strcmp(flag->column->name, column->name) != 0)
        flag++;
    return flag->value;
}

static bool has_flag(const ProfiledOperation *operation, const char *name) {
    const ColumnList list = columns_of(operation, true);
    for (int i = 0; i < list.count; i++)
        if (!strcmp(list.items[i]->name, name))
            return true;
    return false;
}

/* The first flag that the operation lacks, among those of at least this role; otherwise NULL. */
static const char *foreign_flag(const ProblemRequest *request, const ProfiledOperation *operation, ColumnRole role) {
    for (const GivenFlag *flag = request->flags; flag->column; flag++)
        if (flag->column->role >= role && !has_flag(operation, flag->column->name))
            return flag->column->name;
    return NULL;
}

static void add_to_catalogue(void *context, const char *name) {
    Selector *selector = context;
    NamedKernel kernel;
    if (kernel_from_name(name, &kernel) != DIRK_OK)
        unit_fail(selector->unit, "name", "%s", dirk_last_error());
    PUSH(selector->unit, selector->catalogue, kernel);
}

/* A line is one pattern, unless it has words that begin like whole names. Taken apart, a title or another column would
 * match kernels that nobody asked for. */
static void add_patterns_of_line(Unit *unit, char *line, Words *patterns) {
    static const char gaps[] = " \t,;\"'\xC2\xA0";
    uint32_t before = patterns->count;
    const char *first = NULL, *end = NULL;
    *strchrnul(line, '#') = 0;
    for (const char *at = line; *(at += strspn(at, gaps)); at = end) {
        first = first ? first : at;
        end = at + strcspn(at, gaps);
        if (looks_like_kernel_name(at))
            PUSH(unit, *patterns, unit_copy(unit, at, (size_t)(end - at)));
    }
    if (first && patterns->count == before)
        PUSH(unit, *patterns, unit_copy(unit, first, (size_t)(end - first)));
}

static void add_patterns_of_file(Unit *unit, const char *path, Words *patterns) {
    const Source *source = source_read(unit, path);
    if (!source)
        unit_fail(unit, "name", "cannot read '%s': %s", path, strerror(errno));
    if (strlen(source->text) != source->length)
        unit_fail(unit, "syntax", "'%s' is not text; it should have a kernel's name on each line", path);
    const Words lines = split_words(unit, source->text, '\n');
    for (uint32_t i = 0; i < lines.count; i++)
        add_patterns_of_line(unit, lines.items[i], patterns);
}

static Words patterns_of(Unit *unit, const char *flag, const char *list) {
    Words patterns = list ? split_words(unit, list, ',') : (Words){0};
    for (uint32_t i = 0; i < patterns.count; i++)
        if (!*patterns.items[i])
            unit_fail(unit, "usage", "--%s has an empty pattern; write * for every kernel", flag);
    return patterns;
}

/* Marks the listed kernels that a pattern stands for. A whole name stands for itself alone, and is left in `named`. */
static bool mark(const Selector *selector, const char *pattern, bool *marks, NamedKernel *named) {
    bool is_whole = !strchr(pattern, '*') && kernel_from_name(pattern, named) == DIRK_OK, is_found = false;
    for (uint32_t i = 0; i < selector->catalogue.count; i++) {
        const NamedKernel *kernel = &selector->catalogue.items[i];
        if (is_whole ? !strcmp(kernel->name, named->name) : kernel_matches(kernel, pattern))
            marks[i] = is_found = true;
    }
    *named->name = is_whole ? *named->name : 0;
    if (is_whole && !is_found) /* the start of longer names may be well formed too */
        return mark(selector, unit_format(selector->unit, "%s_*", named->name), marks, &(NamedKernel){0});
    return is_found;
}

static void keep_unlisted(Selector *selector, const NamedKernel *named, Words ignored) {
    for (uint32_t i = 0; i < ignored.count; i++)
        if (kernel_matches(named, ignored.items[i]))
            return;
    for (uint32_t i = 0; i < selector->kernels.count; i++)
        if (!strcmp(selector->kernels.items[i]->name, named->name))
            return;
    PUSH(selector->unit, selector->kernels, (const NamedKernel *)unit_copy(selector->unit, named, sizeof *named));
}

static void note_idle_patterns(Selector *selector, Words idle) {
    enum { MOST_NAMED = 100 };
    Text note = {.unit = selector->unit};
    if (!idle.count)
        return;
    if (idle.count == 1)
        text_format(&note, "'%s' is in no kernel's name", idle.items[0]);
    else
        text_format(&note, "%u patterns are in no kernel's name; the first is '%s'", idle.count, idle.items[0]);
    for (uint32_t i = 1; i < MIN(idle.count, MOST_NAMED); i++)
        text_format(&note, ", then '%s'", idle.items[i]);
    PUSH(selector->unit, selector->selection.notes, text_string(&note));
}

static void choose_kernels(Selector *selector) {
    Unit *unit = selector->unit;
    const ProblemRequest *request = selector->request;
    each_catalogue_name(add_to_catalogue, selector);
    Words wanted = patterns_of(unit, "kernels", request->kernels || request->kernels_file ? request->kernels : "*");
    Words ignored = patterns_of(unit, "ignore-kernels", request->ignored);
    if (request->kernels_file)
        add_patterns_of_file(unit, request->kernels_file, &wanted);
    bool names_blackwell = false;
    for (uint32_t i = 0; i < wanted.count; i++)
        names_blackwell |= strstr(wanted.items[i], "sm100") || strstr(wanted.items[i], "sm120");
    if (names_blackwell)
        each_blackwell_name(add_to_catalogue, selector);
    bool *is_wanted = NEW_ARRAY(unit, bool, 2 * (size_t)selector->catalogue.count), is_any_wanted = false;
    bool *is_ignored = is_wanted + selector->catalogue.count;
    NamedKernel named;
    Words idle = {0};
    for (uint32_t i = 0; i < ignored.count; i++)
        mark(selector, ignored.items[i], is_ignored, &named);
    for (uint32_t i = 0; i < wanted.count; i++) {
        const char *pattern = wanted.items[i];
        bool is_listed = mark(selector, pattern, is_wanted, &named);
        if (!is_listed && *named.name)
            keep_unlisted(selector, &named, ignored);
        else if (!is_listed && looks_like_kernel_name(pattern) && !strchr(pattern, '*'))
            unit_fail(unit, "name", "no kernel matches --kernels: %s", dirk_last_error());
        else if (!is_listed)
            PUSH(unit, idle, wanted.items[i]);
        is_any_wanted |= is_listed || *named.name;
    }
    for (uint32_t i = 0; i < selector->catalogue.count; i++)
        if (is_wanted[i] && !is_ignored[i])
            PUSH(unit, selector->kernels, (const NamedKernel *)&selector->catalogue.items[i]);
    if (is_any_wanted)
        note_idle_patterns(selector, idle);
    selector->loss.filter = !is_any_wanted             ? FILTER_NAMES
                            : !selector->kernels.count ? FILTER_IGNORED
                                                       : FILTER_OPERATION;
}

static const char *describe_loss(const Selector *selector, const Loss *loss) {
    Unit *unit = selector->unit;
    const ProblemRequest *request = selector->request;
    if (loss->filter == FILTER_NAMES)
        return request->kernels ? unit_format(unit, "--kernels=%s is in no kernel's name", request->kernels)
                                : unit_format(unit, "--kernels-file=%s names none", request->kernels_file);
    if (loss->filter == FILTER_IGNORED)
        return unit_format(unit, "--ignore-kernels=%s removed the last", request->ignored);
    if (loss->filter == FILTER_FIT)
        return unit_format(unit, "the problem removed the last, %s: %s", loss->kernel->name, loss->reason);
    if (loss->filter >= FILTER_COLUMNS) {
        const Column *column = &columns[loss->filter - FILTER_COLUMNS];
        const char *value = flag_for(request, column);
        return unit_format(unit, "%s%s%s%s removed the last, %s, which has %s", value ? "--" : "the column ",
                           column->name, value ? "=" : "", value ? value : "", loss->kernel->name, loss->reason);
    }
    const NamedKernel *last = selector->kernels.items[selector->kernels.count - 1];
    const char *flag = foreign_flag(request, operations[last->operation], ROLE_TYPE);
    return unit_format(unit, "%s removed the last, %s, which is a %s",
                       request->operation ? unit_format(unit, "--operation=%s", request->operation->name)
                       : flag             ? unit_format(unit, "--%s", flag)
                                          : "--problems",
                       last->name, operations[last->operation]->name);
}

static _Noreturn void fail_with_too_many_problems(Unit *unit) {
    unit_fail(unit, "usage", "the flags give more than %d problems", MOST_PROBLEMS);
}

static void add_problem(Selector *selector, const Problem *problem) {
    if (++selector->found > MOST_PROBLEMS)
        fail_with_too_many_problems(selector->unit);
    if (!selector->only_counts)
        PUSH(selector->unit, selector->selection.problems, *problem);
}

static Sweep *sweep_of(Selector *selector, const Point *point) {
    return &selector->sweeps[operation_index(point->operation)];
}

/* The first filter that the problem fails, or 0. */
static int failed_filter(const ColumnList *list, const Point *point, const Problem *problem) {
    int first = FILTER_FIT;
    for (int i = 0; i < list->count; i++)
        if (point->cells[i] && list->items[i]->role != ROLE_VALUE &&
            !cell_selects(list->items[i], point->cells[i], problem))
            first = MIN(first, FILTER_COLUMNS + (int)(list->items[i] - columns));
    return first == FILTER_FIT && problem->operation->steps->check_fit(problem) == DIRK_OK ? 0 : first;
}

static Loss loss_of(Unit *unit, int filter, const Problem *problem) {
    if (filter == FILTER_FIT)
        return (Loss){filter, problem->kernel, unit_format(unit, "%s", dirk_last_error())};
    const CellText own = cell_text(&columns[filter - FILTER_COLUMNS], problem);
    return (Loss){filter, problem->kernel, unit_format(unit, "%s", own.text)};
}

static void note_kernel_not_run(Selector *selector, int filter, const Problem *problem) {
    Unit *unit = selector->unit;
    const char *reason = loss_of(unit, filter, problem).reason;
    if (filter != FILTER_FIT)
        reason = unit_format(unit, "its %s is %s", columns[filter - FILTER_COLUMNS].name, reason);
    PUSH(unit, selector->selection.notes,
         unit_format(unit, "%s is not run on problem %u: %s", problem->kernel->name, problem->number, reason));
}

static void add_kernels(Selector *selector, const Point *point, const Problem *values) {
    Selection *selection = &selector->selection;
    const ColumnList *list = &sweep_of(selector, point)->columns;
    uint32_t before = selector->found;
    Loss loss = {0};
    for (uint32_t i = 0; i < selector->kernels.count; i++) {
        const NamedKernel *kernel = selector->kernels.items[i];
        const ProfiledOperation *operation = point->operation;
        if ((int)kernel->operation != kernels_index(operation) ||
            (operation->kernels_of && kernel->variant.gemm_kind != operation->usual.variant.gemm_kind))
            continue;
        Problem problem = *values;
        problem_take_kernel(&problem, kernel);
        point->operation->steps->settle(&problem);
        int filter = failed_filter(list, point, &problem);
        if (!filter)
            add_problem(selector, &problem);
        if (!filter || selector->only_counts)
            continue;
        if (filter > loss.filter)
            loss = loss_of(selector->unit, filter, &problem);
        if (selector->request->notes_kernels_not_run)
            note_kernel_not_run(selector, filter, &problem);
    }
    if (loss.filter > selector->loss.filter)
        selector->loss = loss;
    if (loss.filter && selector->found == before && !selection->unmatched)
        selection->unmatched = unit_format(selector->unit, "no kernel matches problem %u of %s: %s", values->number,
                                           point->operation->name, describe_loss(selector, &loss));
}

static void add_point(Selector *selector, const Point *point) {
    const ProfiledOperation *operation = point->operation;
    const ColumnList *list = &sweep_of(selector, point)->columns;
    bool names_kernels = selector->selection.names_kernels, has_star = false;
    uint32_t *number = &selector->numbers[operation_index(operation)];
    Problem problem = operation->usual;
    problem.operation = operation;
    problem.set = point->set;
    problem.number = *number + 1;
    if (problem.own)
        problem.own = unit_copy(selector->unit, problem.own, operation->own_bytes);
    if (point->is_pytorch)
        memset(problem.conv.pad, 0, sizeof problem.conv.pad);
    for (int i = 0; i < list->count; i++)
        if (point->cells[i] && (!names_kernels || list->items[i]->role == ROLE_VALUE)) {
            cell_apply(list->items[i], point->cells[i], &problem);
            has_star |= point->cells[i]->is_any_type && is_input_column(list->items[i]);
        }
    if (point->is_blas && problem.c.layout == LAYOUT_UNSAID && problem.d.layout == LAYOUT_UNSAID)
        problem.d.layout = DIRK_COLUMN_MAJOR;
    if (names_kernels) {
        add_kernels(selector, point, &problem);
    } else {
        if (operation->steps->settle)
            operation->steps->settle(&problem);
        if (has_star && problem.a.element != problem.b.element)
            return;
        add_problem(selector, &problem);
    }
    ++*number;
}

/* A flag may give the type of a tensor whose layout is in the table, or the reverse. */
static Cell joined_cell(Unit *unit, const Column *column, const Cell *in_table, const Cell *in_flag) {
    bool table_has_type = in_table->tensor.element;
    const Cell *typed = table_has_type ? in_table : in_flag, *laid_out = table_has_type ? in_flag : in_table;
    if (!is_tensor_column(column) || typed->tensor.layout != LAYOUT_UNSAID || laid_out->tensor.element)
        unit_fail(unit, "usage", "--%s cannot be used with --problems, whose file has that column", column->name);
    Cell cell = *laid_out;
    cell.tensor.element = typed->tensor.element;
    cell.is_any_type = typed->is_any_type;
    return cell;
}

/* Takes each value of the flags of the first `count` columns. The first varies fastest, so it is chosen last. */
static void sweep_flags(Selector *selector, const Sweep *sweep, Point *point, int count) {
    while (count && !sweep->lists[count - 1].count)
        count--;
    if (!count) {
        add_point(selector, point);
        return;
    }
    int place = count - 1;
    const Cell *in_table = point->cells[place];
    for (uint32_t i = 0; i < sweep->lists[place].count; i++) {
        const Cell *in_flag = &sweep->lists[place].items[i];
        const Cell cell =
            in_table ? joined_cell(selector->unit, sweep->columns.items[place], in_table, in_flag) : *in_flag;
        point->cells[place] = &cell;
        sweep_flags(selector, sweep, point, place);
        point->cells[place] = in_table;
    }
}

static void sweep_points(Selector *selector, Points points) {
    selector->found = 0;
    memset(selector->numbers, 0, sizeof selector->numbers);
    for (Point *point = points.items; point < points.items + points.count; point++) {
        const Sweep *sweep = sweep_of(selector, point);
        sweep_flags(selector, sweep, point, sweep->columns.count);
    }
}

/* Gives the number of problems, but for their kernels, before any range is written out. */
static double count_points(Selector *selector, Points points) {
    bool expands_stars = !selector->selection.names_kernels;
    double total = 0;
    for (const Point *point = points.items; point < points.items + points.count; point++) {
        Sweep *sweep = sweep_of(selector, point);
        if (sweep->combinations == 0) {
            selector->selection.includes[operation_index(point->operation)] = true;
            sweep->columns = columns_of(point->operation, true);
            sweep->combinations = 1;
            for (int i = 0; i < sweep->columns.count; i++) {
                const char *flag = flag_for(selector->request, sweep->columns.items[i]);
                if (flag)
                    sweep->combinations *= count_in_flag(selector->unit, sweep->columns.items[i], flag, expands_stars);
            }
        }
        total += sweep->combinations;
    }
    return total;
}

static void read_flags(Selector *selector) {
    for (Sweep *sweep = selector->sweeps; sweep < selector->sweeps + PROFILED_OPERATIONS; sweep++)
        for (int i = 0; i < sweep->columns.count; i++) {
            const Column *column = sweep->columns.items[i];
            const char *flag = flag_for(selector->request, column);
            if (flag)
                sweep->lists[i] = cells_from_flag(selector->unit, column, flag, !selector->selection.names_kernels);
        }
}

static void require_named_kernels(const Selector *selector, const ProfiledOperation *operation) {
    if (selector->selection.names_kernels && !has_named_kernels(operation))
        unit_fail(selector->unit, "usage", "%s has no named kernels to select from", operation->name);
}

static Points points_of_table(Selector *selector) {
    const ProblemRequest *request = selector->request;
    Points points = points_from_table(selector->unit, request, &selector->selection.notes);
    uint32_t kept = 0;
    for (const Point *point = points.items; point < points.items + points.count; point++) {
        if (request->operation && point->operation != request->operation)
            continue;
        const char *flag = foreign_flag(request, point->operation, ROLE_VALUE);
        if (flag)
            unit_fail(selector->unit, "usage", "the file has a problem of %s, which has no flag --%s",
                      point->operation->name, flag);
        require_named_kernels(selector, point->operation);
        points.items[kept++] = *point;
    }
    if (request->operation && !kept)
        unit_fail(selector->unit, "name", "--operation=%s removed the last problem of '%s'", request->operation->name,
                  request->table);
    points.count = kept;
    return points;
}

/* For the library's own choice, the flags describe a problem, so they pick the first operation that has them all. */
static Points points_of_operations(Selector *selector) {
    const ProblemRequest *request = selector->request;
    bool names_kernels = selector->selection.names_kernels, has_flags = request->flags->column;
    Points points = {0};
    if (request->operation)
        require_named_kernels(selector, request->operation);
    for (int i = 0; i < PROFILED_OPERATIONS; i++) {
        const ProfiledOperation *operation = operations[i];
        bool has_own_kernels = has_named_kernels(operation) && !operation->kernels_of;
        if (request->operation ? operation != request->operation : names_kernels && !has_own_kernels)
            continue;
        const char *flag =
            foreign_flag(request, operation, names_kernels && !request->operation ? ROLE_TYPE : ROLE_VALUE);
        if (flag && request->operation)
            unit_fail(selector->unit, "usage", "%s has no flag --%s", operation->name, flag);
        if (!flag && (names_kernels || !has_flags || !points.count))
            PUSH(selector->unit, points, (Point){.operation = operation, .set = ""});
    }
    if (!points.count)
        unit_fail(selector->unit, "usage", "no one operation has all these flags");
    return points;
}

/* Kernels of several operations may run together, each with the flags that it has. */
static void require_use_of_flags(const Selector *selector) {
    for (const GivenFlag *flag = selector->request->flags; flag->column; flag++) {
        bool is_used = false;
        for (int i = 0; i < PROFILED_OPERATIONS; i++)
            is_used |=
                has_flag(operations[i], flag->column->name) && has_problems_of(&selector->selection, operations[i]);
        if (!is_used)
            unit_fail(selector->unit, "usage", "the operations of these kernels have no flag --%s", flag->column->name);
    }
}

Selection select_problems(Unit *unit, const ProblemRequest *request) {
    Selector *selector = NEW(unit, Selector);
    Selection *selection = &selector->selection;
    selector->unit = unit, selector->request = request;
    selection->names_kernels = request->kernels || request->kernels_file || request->ignored;
    for (const GivenFlag *flag = request->flags; flag->column; flag++)
        selection->names_kernels |= flag->column->role == ROLE_TILE;
    if (selection->names_kernels)
        choose_kernels(selector);
    const Points points = request->table ? points_of_table(selector) : points_of_operations(selector);
    double count = count_points(selector, points);
    if (count > MOST_PROBLEMS)
        fail_with_too_many_problems(unit);
    read_flags(selector);
    if (count * selector->kernels.count > MOST_PROBLEMS) { /* only the filters can tell whether they are too many */
        selector->only_counts = true;
        sweep_points(selector, points);
        selector->only_counts = false;
    }
    sweep_points(selector, points);
    if (!selection->problems.count && selection->names_kernels)
        unit_fail(unit, "name", "no kernel matches: %s", describe_loss(selector, &selector->loss));
    if (!selection->problems.count)
        unit_fail(unit, "usage",
                  "'*' in one operand stands for the types that Dirk multiplies, and the other has none of them");
    require_use_of_flags(selector);
    return *selection;
}

bool has_problems_of(const Selection *selection, const ProfiledOperation *operation) {
    for (uint32_t i = 0; i < selection->problems.count; i++)
        if (selection->problems.items[i].operation == operation)
            return true;
    return false;
}

/* A kernel for Blackwell also runs on the later cards of its family. That of sm_120 needs nothing that Hopper lacks,
 * unless it has block scales. */
static void fit_to_capability(Unit *unit, Problem *problem, int capability) {
    const NamedKernel *named = problem->kernel;
    const Target *target = target_of((Arch){capability, ARCH_SPECIFIC});
    bool is_of_family = arch_runs_on((Arch){named->arch.sm, ARCH_FAMILY}, capability);
    bool suits_hopper = named->instruction[0] < WGMMA_ROWS && !named->variant.scales && target_has(target, HAS_WGMMA);
    if (!is_of_family && !suits_hopper)
        return;
    NamedKernel *kernel = unit_copy(unit, named, sizeof *named);
    kernel->arch = target->arch;
    problem->kernel = kernel;
    problem->configuration.min_cc = problem->configuration.max_cc = capability;
}

void select_for_capability(Unit *unit, Selection *selection, int capability) {
    Problems *problems = &selection->problems;
    const Problem last = problems->items[problems->count - 1];
    uint32_t kept = 0;
    for (Problem *problem = problems->items; problem < problems->items + problems->count; problem++) {
        if (problem->kernel && is_for_blackwell(problem->kernel))
            fit_to_capability(unit, problem, capability);
        if (!problem->kernel ||
            (problem->configuration.min_cc <= capability && capability <= problem->configuration.max_cc))
            problems->items[kept++] = *problem;
    }
    problems->count = kept;
    if (!kept)
        unit_fail(unit, "name", "no kernel matches: the compute capability, %d, removed the last, %s, which needs %d",
                  capability, last.kernel->name, (int)last.configuration.min_cc);
}
