/* profile.c: dirk profile verifies and times GEMMs. */
#include "base/diagnostic.h"
#include "cli/cli.h"
#include "ops/handle.h"
#include "profile/report.h"
#include <string.h>

typedef struct {
    Unit unit;
    Sweep sweep;
    const char *table, *sets;
    Problems problems;
    Score *scores;
    Bench bench;
} Job;

static void gather_problems(void *context) {
    Job *job = context;
    job->problems = job->table ? problems_from_table(&job->unit, job->table, job->sets)
                               : problems_from_sweep(&job->unit, &job->sweep);
    job->scores = NEW_ARRAY(&job->unit, Score, job->problems.count);
}

static dirk_status open_bench(Bench *bench, const dirk_options *options) {
    TRY(dirk_create(options, &bench->handle));
    bench->device = handle_device(bench->handle);
    if (device_info(bench->device)->is_simulator)
        return DIRK_OK;
    TRY(device_stream_create(bench->device, &bench->stream));
    if (cublaslt_open(bench->device, &bench->peer) != DIRK_OK)
        say("note", "timing Dirk alone (%s)", dirk_last_error());
    return DIRK_OK;
}

static void close_bench(Bench *bench) {
    if (!bench->handle)
        return;
    cublaslt_close(bench->peer);
    device_stream_destroy(bench->device, bench->stream);
    dirk_destroy(bench->handle);
}

static int run_problems(Job *job) {
    Report report = report_begin(&job->bench, &job->problems);
    int worst = EXIT_OK;
    uint32_t done = 0, unsupported = 0;
    for (bool is_usable = true; is_usable && done < job->problems.count; done++) {
        Outcome outcome = run_trial(&job->bench, &job->problems.items[done]);
        report_row(&report, &job->problems.items[done], &outcome);
        job->scores[done] = score_of(&outcome);
        unsupported += outcome.verdict == VERDICT_UNSUPPORTED;
        int status = outcome.verdict == VERDICT_INCORRECT ? EXIT_BAD_INPUT : EXIT_OK;
        if (outcome.verdict == VERDICT_FAILED) {
            status = finish(outcome.status);
            is_usable = device_synchronize(job->bench.device, NULL) == DIRK_OK; /* a fault spoils a GPU's context */
        }
        worst = MAX(worst, status);
    }
    report_end(&report, job->scores, done);
    if (done < job->problems.count)
        say("note", "the GPU is unusable until this process ends, so %u problems were not run",
            job->problems.count - done);
    if (unsupported < job->problems.count)
        return worst;
    say("error", "none of the problems is supported");
    return EXIT_BAD_INPUT;
}

static void read_flags(Job *job, dirk_options *options, int count, char **words) {
    const char *operation = "gemm", *seed = "2019";
    Sweep *sweep = &job->sweep;
    const Flag flags[] = {
        {"operation", 0, "gemm", &operation, false, "what to profile", "function"},
        {"m", 0, "SIZES", &sweep->m, true, "rows of A and D, as 64,128:512:128 (1024)", "problem-size::m"},
        {"n", 0, "SIZES", &sweep->n, true, "columns of B and D (1024)", "problem-size::n"},
        {"k", 0, "SIZES", &sweep->k, true, "columns of A and rows of B (1024)", "problem-size::k"},
        {"A", 0, "TENSORS", &sweep->a, true, "TYPE[:LAYOUT],... where * is every one (f16:row)", NULL},
        {"B", 0, "TENSORS", &sweep->b, true, "likewise (A's type, column)", NULL},
        {"C", 0, "TENSORS", &sweep->c, true, "likewise (as D)", NULL},
        {"D", 0, "TENSORS", &sweep->d, true, "likewise (as C, or A's type, row)", NULL},
        {"alpha", 0, "NUMBERS", &sweep->alpha, true, "scales the product (1)", "epilogue::alpha"},
        {"beta", 0, "NUMBERS", &sweep->beta, true, "scales C (0)", "epilogue::beta"},
        {"problems", 0, "FILE", &job->table, false, "take the problems from a TSV or CSV file instead", NULL},
        {"set", 0, "NAMES", &job->sets, true, "only these sets of that file", NULL},
        {"seed", 0, "NUMBER", &seed, false, "for the random inputs (2019)", NULL},
        DEVICE_FLAG(*options),
        ARCH_FLAG(*options),
        {0},
    };
    flags_parse(&(Syntax){.command = "profile",
                          .about =
                              "Runs D = alpha A B + beta C for every combination of the flags' values, and checks "
                              "each result against\nthe CPU's. On a GPU it also times Dirk, beside cuBLASLt if that "
                              "is installed.",
                          .flags = flags},
                count, words);
    flag_choice("operation", strcmp(operation, "Gemm") != 0 ? operation : "gemm", (const char *[]){"gemm", NULL});
    int64_t number;
    if (!parse_size(seed, &number))
        usage_error("--seed must be a whole number, not '%s'", seed);
    job->bench.seed = (uint64_t)number;
    if (job->sets && !job->table)
        usage_error("--set needs --problems=FILE");
    for (const Flag *flag = flags; job->table && flag->name; flag++)
        if (flag->is_list && flag->value != &job->sets && *flag->value)
            usage_error("--%s cannot be used with --problems, whose file describes each problem", flag->name);
}

static int refuse_problems(Job *job) {
    const Diagnostic *first = job->unit.diagnostics;
    if (first && !job->table)
        usage_error("%s", first->message);
    if (first && !first->loc)
        return finish(error_set(job->unit.status, "%s", first->message));
    return finish(diagnostics_to_error(&job->unit));
}

int command_profile(int count, char **words) {
    Job job = {0};
    dirk_options options = {0};
    read_flags(&job, &options, count, words);
    unit_init(&job.unit);
    int status = unit_protect(&job.unit, gather_problems, &job) == DIRK_OK ? EXIT_OK : refuse_problems(&job);
    if (status == EXIT_OK) {
        choose_device(&options);
        status = finish(open_bench(&job.bench, &options));
    }
    if (status == EXIT_OK)
        status = run_problems(&job);
    close_bench(&job.bench);
    unit_free(&job.unit);
    return status;
}
