/* flags.c: cutlass_profiler's command line. */
#include "cli/profile/job.h"
#include <stdlib.h>
#include <string.h>

enum { MOST_LAUNCHES = 100000, MOST_OWN_FLAGS = 64, HELP_BYTES = 160 };

static const char *operation_in(int count, char **words) {
    const char *name = NULL;
    for (int i = 0; i < count; i++) {
        size_t length = strcspn(words[i], "=");
        if (!strncmp(words[i], "--operation", MAX(length, 11)) || !strncmp(words[i], "--function", MAX(length, 10)))
            name = words[i][length] ? words[i] + length + 1 : i + 1 < count ? words[i + 1] : NULL;
    }
    return name;
}

static bool has_flag_for(const Column *const *described, int count, const Column *column) {
    for (int i = 0; i < count; i++)
        if (described[i] == column)
            return true;
    return false;
}

static const char *help_for(const Column *column, const ProfiledOperation *operation, char help[HELP_BYTES]) {
    size_t used = (size_t)snprintf(help, HELP_BYTES, "%s", column->help);
    for (int i = 0; column->names && column->names[i] && used < HELP_BYTES; i++)
        used += (size_t)snprintf(help + used, HELP_BYTES - used, "%s%s", i ? ", " : used ? ": " : "", column->names[i]);
    bool has_usual = column->role == ROLE_VALUE && !is_tensor_column(column);
    if (has_usual && used < HELP_BYTES && !strchr("-", *cell_text(column, &operation->usual).text)) /* nor empty */
        snprintf(help + used, HELP_BYTES - used, " (%s)", cell_text(column, &operation->usual).text);
    return help;
}

/* A flag for each column of each operation. */
typedef struct {
    Flag flags[MOST_OWN_FLAGS + MOST_COLUMN_FLAGS], *end;
    const Column *columns[MOST_COLUMN_FLAGS];
    const char *values[MOST_COLUMN_FLAGS];
    char helps[MOST_COLUMNS][HELP_BYTES];
    int count;
} ColumnFlags;

/* Operations may give one name to different columns. The first holds the flag's value. */
static void add_column_flags(ColumnFlags *all, const ProfiledOperation *operation, bool is_in_help) {
    static const char *const takes[] = {
        [AS_SIZE] = "SIZES",        [AS_SCALAR] = "NUMBERS",        [AS_NAME] = "NAMES",
        [AS_TYPE] = "TYPES",        [AS_MATRIX] = "TENSORS",        [AS_TENSOR] = "TENSORS",
        [AS_BATCH] = "COUNTS",      [AS_ACCUMULATOR] = "TYPES",     [AS_METADATA] = "TENSORS",
        [AS_GROUP_SIZES] = "SIZES", [AS_GROUP_SIZES_FILE] = "FILES"};
    const ColumnList list = columns_of(operation, true);
    for (int i = 0; i < list.count; i++) {
        const Column *column = list.items[i];
        if (has_flag_for(all->columns, all->count, column))
            continue;
        all->columns[all->count++] = column;
        int first = 0;
        while (strcmp(all->columns[first]->name, column->name) != 0)
            first++;
        *all->end++ = (Flag){.name = column->name,
                             .takes = takes[column->form],
                             .value = &all->values[first],
                             .is_list = true,
                             .help = is_in_help ? help_for(column, operation, all->helps[i]) : NULL,
                             .alias = column->alias};
    }
}

void parse_with_problem_flags(Syntax syntax, ProblemRequest *request, int count, char **words) {
    const char *name = operation_in(count, words), *names[PROFILED_OPERATIONS + 1] = {0};
    char choices[CHOICES_BYTES];
    for (int i = 0; i < PROFILED_OPERATIONS; i++)
        names[i] = operations[i]->name;
    ColumnFlags all = {
        .flags = {{"operation", 0, "NAME", &name, false, list_choices(names, choices), "function"},
                  {"problems", 0, "FILE", &request->table, false, "take the problems from a TSV or CSV file", NULL},
                  {"set", 0, "NAMES", &request->sets, true, "only these sets of that file", NULL}}};
    all.end = all.flags + 3;
    for (const Flag *own = syntax.flags; own->name; own++)
        *all.end++ = *own;
    add_column_flags(&all, name && operation_named(name) ? operation_named(name) : &profiled_gemm, true);
    for (int i = 0; i < PROFILED_OPERATIONS; i++)
        add_column_flags(&all, operations[i], false);
    syntax.flags = all.flags;
    flags_parse(&syntax, count, words);
    for (int i = 0, given = 0; i < all.count; i++)
        if (all.values[i])
            request->flags[given++] = (GivenFlag){all.columns[i], all.values[i]};
    if (name && !(request->operation = operation_named(name)))
        flag_choice("operation", name, names);
    if (request->sets && !request->table)
        usage_error("--set needs --problems=FILE");
}

/* A flag without a value is on. */
static bool is_on(const char *flag, const char *value) {
    int index =
        find_name(value ? value : "0", (const char *[]){"0", "false", "no", "off", "", "1", "true", "yes", "on", NULL});
    if (index < 0)
        usage_error("--%s must be true or false, not '%s'", flag, value);
    return index >= 4;
}

static double amount_flag(const char *flag, const char *text) {
    double number;
    if (!parse_scalar(text, &number) || number < 0)
        usage_error("--%s must be a number from 0 up, not '%s'", flag, text);
    return number;
}

/* Copies the list's next item, and gives the rest, or NULL after the last. */
static const char *next_item(const char *list, char item[HELP_BYTES]) {
    const char *end = strchrnul(list, ',');
    snprintf(item, HELP_BYTES, "%.*s", (int)MIN(end - list, HELP_BYTES), list);
    return *end ? end + 1 : NULL;
}

enum {
    PROVIDER_PEERS = PROVIDER_CUBLAS | PROVIDER_CUDNN | PROVIDER_COPY,
    PROVIDER_DIRK = 0x100,
    PROVIDER_REFERENCE = 0x200
};

static unsigned providers_in(const char *flag, const char *list) {
    static const char *const names[] = {"dirk", "cutlass", "cublas",         "cublaslt",         "cudnn", "copy",
                                        "host", "device",  "reference_host", "reference_device", "none",  NULL};
    static const unsigned bits[] = {PROVIDER_DIRK,
                                    PROVIDER_DIRK,
                                    PROVIDER_CUBLAS,
                                    PROVIDER_CUBLAS,
                                    PROVIDER_CUDNN,
                                    PROVIDER_COPY,
                                    PROVIDER_REFERENCE,
                                    PROVIDER_REFERENCE,
                                    PROVIDER_REFERENCE,
                                    PROVIDER_REFERENCE,
                                    0};
    unsigned providers = 0;
    for (char name[HELP_BYTES]; list;) {
        list = next_item(list, name);
        int index = find_name(name, names);
        if (index < 0)
            usage_error("--%s takes dirk, cublas, cudnn, copy, host, device or none, not '%s'", flag, name);
        providers |= bits[index];
    }
    return providers;
}

static Distribution distribution_in(const char *list) {
    static const char *const kinds[] = {"uniform", "gaussian", "sequential", "identity", NULL};
    static const char *const keys[][7] = {{"scale", "min", "max"},
                                          {"scale", "mean", "stddev", "pnzA", "pnzB", "pnzC"},
                                          {"scale", "start", "delta"},
                                          {"scale"}};
    char item[HELP_BYTES];
    list = next_item(list, item);
    int kind = flag_choice("dist", item, kinds);
    double values[] = {0, kind ? 0 : -4, kind ? 1 : 4, 100, 100, 100};
    while (list) {
        list = next_item(list, item);
        char *colon = strchrnul(item, ':');
        const char *value = *colon ? colon + 1 : "";
        *colon = 0;
        if (!strcmp(item, "integer"))
            values[0] = 0;
        else if (!parse_scalar(value, &values[flag_choice("dist's key", item, keys[kind])]))
            usage_error("--dist needs a number after '%s:'", item);
    }
    if (fabs(values[0]) > 52 || values[0] != floor(values[0]))
        usage_error("--dist: scale is the fraction bits to keep, up to 52, or -1 for all");
    if ((kind == 0 && values[2] < values[1]) || (kind == 1 && values[2] < 0))
        usage_error("--dist: %s", kind ? "stddev is negative" : "max is below min");
    Distribution distribution = {(FillKind)(FILL_UNIFORM + kind), values[1], values[2], values[0], {0}};
    for (int i = 0; i < 3; i++)
        if ((distribution.zeros[i] = 1 - values[3 + i] / 100) < 0 || values[3 + i] < 0)
            usage_error("--dist: %s must be from 0 to 100", keys[kind][3 + i]);
    return distribution;
}

typedef struct {
    const char *mode, *providers, *algorithm_mode, *algorithms, *seed, *distribution, *fills, *filler, *times,
        *launches, *warmups, *sleep, *copies, *cache, *verifies, *verifiers, *epsilon, *floor, *saving;
} MethodFlags;

static Method method_of(const MethodFlags *given) {
    enum { PROFILE, DRY_RUN, DRY, ENUMERATE, TRACE };
    int mode =
        flag_choice("mode", given->mode, (const char *[]){"profile", "dry_run", "dry", "enumerate", "trace", NULL});
    int algorithm =
        flag_choice("library-algo-mode", given->algorithm_mode, (const char *[]){"best", "default", "matching", NULL});
    unsigned providers = providers_in("providers", given->providers);
    if (!(providers & ~(unsigned)PROVIDER_REFERENCE))
        usage_error("--providers must include dirk, cublas, cudnn or copy");
    providers_in("initialization-provider", given->filler);
    bool fills = is_on("initialization-enabled", given->fills), times = is_on("profiling-enabled", given->times);
    bool verifies = is_on("verification-enabled", given->verifies);
    if (given->distribution && !fills)
        usage_error("--dist cannot be used with --initialization-enabled=false, which makes the inputs zeros");
    bool has_closeness = given->epsilon || given->floor;
    Distribution distribution = given->distribution ? distribution_in(given->distribution)
                                                    : (Distribution){.kind = has_closeness ? FILL_WHOLE : FILL_USUAL};
    return (Method){
        .seed = (uint64_t)whole_flag("seed", given->seed, 0, INT64_MAX),
        .distribution = fills ? distribution : (Distribution){.kind = FILL_ZEROS},
        .closeness = {has_closeness, amount_flag("epsilon", given->epsilon ? given->epsilon : "0.05"),
                      amount_flag("nonzero-floor", given->floor ? given->floor : "0.00390625")},
        .providers = providers & PROVIDER_PEERS,
        .skips_dirk = !(providers & PROVIDER_DIRK),
        .skips_verifying =
            !providers_in("verification-providers", given->verifiers ? given->verifiers : "host") || !verifies,
        .skips_timing = mode == TRACE || !times,
        .is_dry = mode != PROFILE && mode != TRACE,
        .takes_first_candidate = algorithm && !given->algorithms,
        .launches = (int)whole_flag("profiling-iterations", given->launches, 0, MOST_LAUNCHES),
        .warmups = (int)whole_flag("warmup-iterations", given->warmups, 0, MOST_LAUNCHES),
        .sleep_ms = (int)whole_flag("sleep-duration", given->sleep, 0, 60000),
        .copies = (int)whole_flag("workspace-count", given->copies, 0, MOST_LAUNCHES),
        .rotated_bytes = (size_t)whole_flag("llc-capacity", given->cache, 0, INT32_MAX) * 3 << 10,
        .saving = (Saving)flag_choice("save-workspace", given->saving,
                                      (const char *[]){"never", "incorrect", "always", NULL}),
        .save = output_write,
    };
}

#define BOOLEAN "[BOOL]"

void read_profile_flags(Job *job, int count, char **words) {
    static const char about[] =
        "Runs every combination of the flags' values, checks each result against the CPU's, and on a GPU times it. "
        "The\n"
        "flags and reports are cutlass_profiler's. Without --kernels or a flag for the tile, Dirk chooses the kernel.\n"
        "With --operation, this help lists that operation's flags in place of gemm's.";
    MethodFlags method = {.mode = "profile",
                          .algorithm_mode = "best",
                          .seed = "2019",
                          .fills = "",
                          .filler = "host",
                          .times = "",
                          .launches = "16",
                          .warmups = "1",
                          .sleep = "0",
                          .copies = "0",
                          .cache = "0",
                          .verifies = "",
                          .saving = "never"};
    const char *format = NULL, *verbose = "", *sorts = NULL, *appends = NULL, *announces = NULL, *every = NULL,
               *required = NULL, *devices = NULL, *version = NULL, *not_run = NULL, *fails_if_idle = "",
               *capability = "0", *timeout = NULL;
    ProblemRequest *request = &job->request;
    const Flag flags[] = {
        {"kernels", 0, "PATTERNS", &request->kernels, true, "names, or parts of them with * between",
         "operation_names"},
        {"kernels-file", 0, "FILE", &request->kernels_file, false, "the same, one on each line", NULL},
        {"ignore-kernels", 0, "PATTERNS", &request->ignored, true, "kernels to leave out", NULL},
        {"error-on-no-match", 0, BOOLEAN, &every, false, "fail if any one problem has no kernel", NULL},
        {"error-if-nothing-is-profiled", 0, BOOLEAN, &fails_if_idle, false, NULL, NULL},
        {"compute-capability", 0, "NUMBER", &capability, false, "only kernels that such a GPU runs (the device's)",
         NULL},
        {"mode", 0, "MODE", &method.mode, false, "profile, dry_run, enumerate or trace (profile)", NULL},
        {"providers", 0, "NAMES", &method.providers, true,
         "who runs: dirk, cublas, cudnn, copy (dirk; all for a table or a page)", NULL},
        {"library-algo-mode", 0, "MODE", &method.algorithm_mode, false,
         "their best kernel, or their default one (best)", NULL},
        {"library-algos", 0, "LIST", &method.algorithms, true, NULL, NULL},
        {"tuning", 0, "FILE", &job->tuning, false, "what dirk tune wrote (DIRK_TUNING)", NULL},
        {"initialization-enabled", 0, BOOLEAN, &method.fills, false, "false makes the inputs zeros", "initialization"},
        {"initialization-provider", 0, "NAME", &method.filler, false, NULL, NULL},
        {"dist", 0, "KIND,KEY:VALUE", &method.distribution, false, "uniform, gaussian, sequential or identity", NULL},
        {"seed", 0, "NUMBER", &method.seed, false, "for the random inputs (2019)", NULL},
        {"profiling-enabled", 0, BOOLEAN, &method.times, false, "false verifies without timing", NULL},
        {"profiling-iterations", 0, "NUMBER", &method.launches, false, "the fewest launches in a timed graph (16)",
         NULL},
        {"warmup-iterations", 0, "NUMBER", &method.warmups, false, "launches before the graph's own warm-up (1)", NULL},
        {"sleep-duration", 0, "MS", &method.sleep, false, "a pause before those (0)", NULL},
        {"workspace-count", 0, "NUMBER", &method.copies, false, "copies of the tensors (enough to pass 200 MiB)", NULL},
        {"llc-capacity", 0, "KIB", &method.cache, false, "makes the copies pass three times this instead", NULL},
        {"timeout", 0, "SECONDS", &timeout, false, "for one row; 0 for none (120 on a GPU)", NULL},
        {"verification-enabled", 0, BOOLEAN, &method.verifies, false, "false leaves the results unchecked", NULL},
        {"verification-required", 0, BOOLEAN, &required, false, "fail if a result is unchecked", NULL},
        {"verification-providers", 0, "NAMES", &method.verifiers, true, "none; any other means the CPU's reference",
         NULL},
        {"epsilon", 0, "NUMBER", &method.epsilon, false, "a relative tolerance, in place of the types' own", NULL},
        {"nonzero-floor", 0, "NUMBER", &method.floor, false, "differences under this count as absolute (1/256)", NULL},
        {"save-workspace", 0, "WHEN", &method.saving, false, "write the tensors never, if incorrect, or always", NULL},
        {"format", 0, "FORMAT", &format, false, "the console's: blocks, or table (blocks; table with --problems)",
         NULL},
        {"output", 0, "BASE", &job->csv_base, false, "write BASE.OPERATION.csv", NULL},
        {"append", 0, BOOLEAN, &appends, false, "add to those files", NULL},
        {"junit-output", 0, "BASE", &job->junit_base, false, "write BASE.OPERATION.junit.xml", NULL},
        {"html", 0, "FILE", &job->html_path, false, "write a page with the results and their charts", NULL},
        {"tags", 0, "NAME:VALUE,...", &job->tags, true, "constant columns at the front of the CSV", NULL},
        {"verbose", 0, BOOLEAN, &verbose, false, "false silences the console's report", NULL},
        {"sort-results", 0, BOOLEAN, &sorts, false, "sort the console's CSV by FLOPs per byte",
         "sort-results-flops-per-byte"},
        {"report-not-run", 0, BOOLEAN, &not_run, false, "name the kernels that a problem or a flag leaves out", NULL},
        {"print-kernel-before-running", 0, BOOLEAN, &announces, false, "name each kernel before its launch", NULL},
        {"device-info", 0, BOOLEAN, &devices, false, "describe the device, and run nothing", NULL},
        {"version", 0, BOOLEAN, &version, false, NULL, NULL},
        DEVICE_FLAG(job->options),
        ARCH_FLAG(job->options),
        {0},
    };
    parse_with_problem_flags((Syntax){.command = "profile", .about = about, .flags = flags}, request, count, words);
    if (is_on("version", version))
        exit(puts("dirk " DIRK_VERSION) < 0);
    job->shows_table =
        format ? flag_choice("format", format, (const char *[]){"blocks", "table", NULL}) : !!request->table;
    if (!method.providers)
        method.providers = job->shows_table || job->html_path ? "dirk,cublas,cudnn,copy" : "dirk";
    job->method = method_of(&method);
    job->capability = (int)whole_flag("compute-capability", capability, 0, 1024);
    job->timeout = timeout ? amount_flag("timeout", timeout) : -1;
    job->is_quiet = !is_on("verbose", verbose);
    job->sorts = is_on("sort-results", sorts);
    job->appends = is_on("append", appends);
    job->announces = is_on("print-kernel-before-running", announces);
    job->needs_every_problem = is_on("error-on-no-match", every);
    job->needs_verifier = is_on("verification-required", required);
    job->lists_devices = is_on("device-info", devices);
    request->notes_kernels_not_run = is_on("report-not-run", not_run);
    if (!is_on("error-if-nothing-is-profiled", fails_if_idle))
        usage_error("--error-if-nothing-is-profiled cannot be switched off");
    if (job->appends && !job->csv_base)
        usage_error("--append needs --output=BASE");
    if (job->method.copies && job->method.rotated_bytes)
        usage_error("--workspace-count and --llc-capacity both set the number of copies; give one");
}
