/* tune.c: dirk tune. Each result is saved as soon as it is known. */
#include "profile/measure/tune.h"
#include "base/diagnostic.h"
#include "cli/profile/job.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Unit unit;
    const char *path;
    const Tuned *tuned; /* NULL only checks the file */
    int lock;
} Update;

/* Another tuner may rename its file over the one whose lock is awaited, so the name is checked again afterwards. */
static void lock_file(Update *update) {
    for (struct stat held, named;; close(update->lock)) {
        update->lock = open(update->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (update->lock < 0 || flock(update->lock, LOCK_EX) != 0 || fstat(update->lock, &held) != 0)
            unit_fail(&update->unit, NULL, "cannot write '%s': %s", update->path, strerror(errno));
        if (!S_ISREG(held.st_mode))
            unit_fail(&update->unit, NULL, "'%s' is not an ordinary file", update->path);
        if (stat(update->path, &named) == 0 && named.st_ino == held.st_ino && named.st_dev == held.st_dev)
            return;
    }
}

static bool has_same_subject(const TuningRow *a, const TuningRow *b) {
    return !strcmp(a->gpu, b->gpu) && !strcmp(a->key.kind, b->key.kind) &&
           !memcmp(a->key.sizes, b->key.sizes, sizeof a->key.sizes);
}

/* All else stays as it was: other GPUs' rows, comments, and even damaged lines. */
static void rewrite(void *context) {
    Update *update = context;
    Unit *unit = &update->unit;
    Text text = {.unit = unit};
    TuningLines lines = {0};
    lock_file(update);
    const Source *old = source_read(unit, update->path);
    if (!old)
        unit_fail(unit, NULL, "cannot read '%s': %s", update->path, strerror(errno));
    if (!tuning_parse(unit, old, &lines))
        unit_fail(unit, NULL, "'%s' is left as it is: %s; name another with -o", update->path,
                  unit->diagnostics->message);
    if (!lines.has_version)
        tuning_add_header(&text);
    const char *kept = old->text;
    for (uint32_t i = 0; update->tuned && i < lines.rows.count; i++)
        if (has_same_subject(&lines.rows.items[i].row, &update->tuned->row)) {
            text_append(&text, kept, (size_t)(lines.rows.items[i].start - kept));
            kept = lines.rows.items[i].end;
        }
    text_append(&text, kept, (size_t)(old->text + old->length - kept));
    text_add(&text, text.bytes[text.length - 1] == '\n' ? "" : "\n");
    if (update->tuned)
        tuning_add_row(&text, &update->tuned->row, update->tuned->seconds);
    const OutputFile file = {update->path, &(Piece){text.bytes, text.length}, 1, .is_update = true};
    if ((update->tuned || !old->length) && output_write_files(&file, 1) != DIRK_OK)
        unit_fail(unit, NULL, "%s", dirk_last_error());
}

static dirk_status save(const char *path, const Tuned *tuned) {
    Update update = {.path = path, .tuned = tuned, .lock = -1};
    unit_init(&update.unit);
    dirk_status status = unit_protect(&update.unit, rewrite, &update);
    if (status != DIRK_OK)
        error_set(status, "%s", update.unit.last_diagnostic ? update.unit.last_diagnostic->message : "out of memory");
    if (update.lock >= 0)
        close(update.lock);
    unit_free(&update.unit);
    return status;
}

typedef struct {
    Job job;
    Bench bench;
    const char *path;
    int contenders;
} Tuner;

static void tune_all(void *context) {
    Tuner *tuner = context;
    Job *job = &tuner->job;
    const Problems *problems = &job->selection.problems;
    for (const Problem *problem = problems->items; problem < problems->items + problems->count; problem++) {
        Tuned tuned;
        Text line = {.unit = &job->unit};
        text_format(&line, "%s %s: ", problem->operation->name, problem_label(&job->unit, problem));
        dirk_status status = tune(&tuner->bench, problem, tuner->contenders, &tuned);
        if (status != DIRK_OK) {
            int failure = finish(error_set(status, "%s%s", text_string(&line), dirk_last_error()));
            job->status = MAX(job->status, failure);
            if (device_synchronize(tuner->bench.device, NULL) != DIRK_OK)
                unit_fail(&job->unit, NULL, "the GPU is unusable until this process ends");
            continue;
        }
        if (save(tuner->path, &tuned) != DIRK_OK)
            unit_fail(&job->unit, NULL, "%s", dirk_last_error());
        if (tuned.seconds > 0)
            text_format(&line,
                        "%.1f us, %.3f times the speed of the model's choice, of %d raced: ", tuned.seconds * 1e6,
                        tuned.model_seconds / tuned.seconds, tuned.contenders);
        tuning_add_tiling(&line, &tuned.row.tiling);
        puts(text_string(&line));
        fflush(stdout);
    }
}

static void select_products(void *context) {
    Job *job = context;
    if (!job->request.table && !job->request.operation)
        job->request.operation = &profiled_gemm;
    for (const GivenFlag *flag = job->request.flags; flag->column; flag++) {
        const Column *column = flag->column;
        if (column->role == ROLE_TILE || column == COLUMN(SPLITS) || column == COLUMN(RASTER) ||
            column == COLUMN(SWIZZLE))
            usage_error("--%s selects kernels, and dirk tune races them all", column->name);
    }
    select_step(job);
}

int command_tune(int count, char **words) {
    static const char about[] =
        "Races the library's tilings for each problem, and saves the fastest under this GPU's name. The problems are\n"
        "given as for dirk profile. DIRK_TUNING=FILE, or dirk_load_tuning, makes the library use the file.";
    Tuner tuner = {.path = getenv("DIRK_TUNING")};
    Job *job = &tuner.job;
    const char *contenders = "32";
    const Flag flags[] = {
        {"output", 'o', "FILE", &tuner.path, false, "the file to add to (DIRK_TUNING)", NULL},
        {"candidates", 0, "NUMBER", &contenders, false, "how many of the cost model's favourites to race (32)", NULL},
        DEVICE_FLAG(tuner.bench.options),
        ARCH_FLAG(tuner.bench.options),
        {0}};
    parse_with_problem_flags((Syntax){.command = "tune", .about = about, .flags = flags}, &job->request, count, words);
    tuner.contenders = (int)whole_flag("candidates", contenders, 1, MOST_CONTENDERS);
    if (!tuner.path || !*tuner.path || !strcmp(tuner.path, "-"))
        usage_error("'dirk tune' needs a file for its results: -o FILE");
    unit_init(&job->unit);
    int status = run_step(job, select_products, job);
    if (status == EXIT_OK)
        status = finish(output_check(&(OutputFile){.path = tuner.path}, 1));
    if (status == EXIT_OK) {
        choose_device(&tuner.bench.options);
        status = finish(save(tuner.path, NULL));
    }
    unsetenv("DIRK_TUNING"); /* its rows would only draw warnings */
    reuse_freed_memory();
    if (status == EXIT_OK && (status = finish(bench_open(&tuner.bench))) == EXIT_OK) {
        if (!bench_times(&tuner.bench))
            say("note", "the simulator has no times, so each problem keeps the cost model's choice");
        status = run_step(job, tune_all, &tuner);
    }
    bench_close(&tuner.bench);
    unit_free(&job->unit);
    return MAX(status, job->status);
}
