/* verify.c: runs the checks in a worker process, and in another whenever a fault or a hang has ended one. The report
 * is rewritten as they go, so it survives an interrupt, or a GPU that takes the machine down. */
#include "cli/verify/verify.h"
#include "base/diagnostic.h"
#include "base/parallel.h"
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROBES, PROBLEMS, PARTS };
enum { PROBLEMS_ON_A_GPU = 1000, SIMULATED_PROBLEMS = 100, BATCH_PER_CORE = 4, GPU_TIMEOUT = 60 /* seconds */ };

/* What the parent and its workers share. */
typedef struct {
    DeviceInfo device;
    uint32_t next;      /* check, counted through the probes and then the problems */
    uint32_t batch_end; /* while a worker prepares several checks, and otherwise 0 */
    uint32_t alone_end; /* up to here they are prepared one at a time, so that the one to blame shows */
    bool has_started;   /* the worker has opened the device */
} Standing;

typedef struct {
    Unit unit;
    const VerifyRequest *request;
    int64_t count; /* the most probes, and the number of problems; 0 for the usual */
    uint64_t seed;
    int left_out; /* a part, or PARTS for none */
    const char *path;
    Checks parts[PARTS];
    Standing *progress;
    Result *results;
} Campaign;

Result result_with(ResultKind kind, const char *format, ...) {
    Result result = {.kind = kind};
    va_list args;
    va_start(args, format);
    vsnprintf(result.remark, sizeof result.remark, format, args);
    va_end(args);
    return result;
}

static uint32_t total_of(const Campaign *run) { return run->parts[PROBES].count + run->parts[PROBLEMS].count; }
static const Result *results_of(const Campaign *run, int part) {
    return run->results + (part ? run->parts[PROBES].count : 0);
}

static const char *const kind_names[RESULT_COUNT] = {"not run", "passed", "skipped", "wrong", "failed"};

/* Returns the number that are wrong or failed. */
static uint32_t add_summary(const Campaign *run, Text *text) {
    uint32_t faults = 0;
    for (int part = 0; part < PARTS; part++) {
        uint32_t tally[RESULT_COUNT] = {0};
        for (uint32_t i = 0; i < run->parts[part].count; i++)
            tally[results_of(run, part)[i].kind]++;
        text_format(text, "%-10s", part ? "Problems" : "Probes");
        for (ResultKind kind = RESULT_PASSED; kind < RESULT_COUNT; kind++)
            text_format(text, "%s%u %s", kind > RESULT_PASSED ? ", " : "", tally[kind], kind_names[kind]);
        text_format(text, tally[RESULT_NOT_RUN] ? ", %u not run\n" : "\n", tally[RESULT_NOT_RUN]);
        faults += tally[RESULT_WRONG] + tally[RESULT_FAILED];
    }
    return faults;
}

/* It has no name of a host, a user or a file, no setting of the environment, and no serial number. */
static void add_heading(const Campaign *run, Text *text) {
    const DeviceInfo *device = &run->progress->device;
    struct utsname system = {0};
    uname(&system);
    text_format(text, "%-10s" DIRK_VERSION " on %s %s\n", "Dirk", system.sysname, system.machine);
    text_format(text, "%-10s%s; %s, %d SMs\n", "Device", device->name, target_of(device->user_arch)->name,
                device->sm_count);
    if (!device->is_simulator)
        text_format(text, "%-10sfor CUDA %d.%d\n", "Driver", device->driver_version / 1000,
                    device->driver_version % 1000 / 10);
    text_format(text, "%-10s%llu\n", "Seed", (unsigned long long)run->seed);
}

static void add_check(Text *text, int part, const Check *check, const Result *result) {
    text_format(text, "%-8s %s%s\n", kind_names[result->kind], part ? "dirk profile " : "", check->text);
    const Words lines = *result->remark ? split_words(text->unit, result->remark, '\n') : (Words){0};
    for (uint32_t i = 0; i < lines.count; i++)
        text_format(text, "%9s%s\n", "", lines.items[i]);
}

static void write_report(void *context) {
    Campaign *run = context;
    Text text = {.unit = &run->unit};
    add_heading(run, &text);
    add_summary(run, &text);
    text_add(&text, "\n");
    for (ResultKind kind = RESULT_COUNT - 1; kind > RESULT_NOT_RUN; kind--) /* the worst come first */
        for (int part = 0; part < PARTS; part++)
            for (uint32_t i = 0; i < run->parts[part].count; i++)
                if (results_of(run, part)[i].kind == kind)
                    add_check(&text, part, &run->parts[part].items[i], &results_of(run, part)[i]);
    if (output_write(run->path, text.bytes, text.length) != DIRK_OK)
        unit_fail(&run->unit, NULL, "%s", dirk_last_error());
}

typedef struct {
    Campaign run; /* a copy, with a unit that lasts for one batch */
    Bench benches[2];
} Worker;

static void run_batch(void *context) {
    Worker *worker = context;
    Campaign *run = &worker->run;
    Standing *progress = run->progress;
    int part = progress->next >= run->parts[PROBES].count;
    uint32_t first = progress->next - (part ? run->parts[PROBES].count : 0);
    uint32_t count = progress->next < progress->alone_end ? 1 : BATCH_PER_CORE * (uint32_t)free_cores();
    count = MIN(count, run->parts[part].count - first);
    const Check *checks = run->parts[part].items + first;
    unsigned timeout = progress->device.is_simulator ? 0 : GPU_TIMEOUT;

    progress->batch_end = count > 1 ? progress->next + count : 0;
    alarm(timeout * BATCH_PER_CORE);
    ProbeBatch *probes = part ? NULL : prepare_probes(&run->unit, worker->benches[0].device, checks, count);
    ProblemBatch *problems = part ? prepare_problems(&run->unit, worker->benches, checks, count) : NULL;
    progress->batch_end = 0;
    for (uint32_t i = 0; i < count; i++) {
        alarm(timeout);
        Result *result = &run->results[progress->next];
        *result = part ? run_problem(problems, i) : run_probe(probes, i);
        progress->next++;
        if (result->kind == RESULT_FAILED) /* a fault leaves a GPU's context unusable */
            _exit(EXIT_OK);
    }
    alarm(0);
    if (!output_is_stream(run->path))
        write_report(run);
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "%u of %u\r", progress->next, total_of(run));
}

static dirk_status open_benches(const Campaign *run, Bench benches[2]) {
    for (int i = 0; i < 2; i++) {
        benches[i] = (Bench){.method = {.seed = run->seed, .skips_timing = true}, .options = run->request->options};
        benches[i].options.arch = i ? target_of(device_info(benches[0].device)->user_arch)->name : NULL;
        TRY(bench_open(&benches[i]));
    }
    return DIRK_OK;
}

/* With no checks, it only describes the device. */
static _Noreturn void become_worker(const Campaign *run) {
    Worker worker = {.run = *run};
    int status = finish(open_benches(run, worker.benches));
    if (status != EXIT_OK)
        _exit(status);
    run->progress->device = *device_info(worker.benches[0].device);
    run->progress->has_started = true;
    while (run->progress->next < total_of(run)) {
        unit_init(&worker.run.unit);
        if (unit_protect(&worker.run.unit, run_batch, &worker) != DIRK_OK)
            _exit(finish(diagnostics_to_error(&worker.run.unit)));
        unit_free(&worker.run.unit);
    }
    _exit(EXIT_OK);
}

/* Returns the status with which to give up, or EXIT_OK. */
static int run_worker(Campaign *run) {
    Standing *progress = run->progress;
    int ending = 0;
    progress->has_started = false;
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL);
    pid_t worker = fork();
    if (worker < 0)
        unit_fail(&run->unit, "limit", "cannot start a process for the kernels: %s", strerror(errno));
    if (!worker) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        become_worker(run);
    }
    waitpid(worker, &ending, 0);
    if (!WIFSIGNALED(ending))
        return WEXITSTATUS(ending);
    if (!progress->has_started)
        return finish(
            error_set(DIRK_DRIVER_ERROR, "the process that opened the device died: %s", strsignal(WTERMSIG(ending))));
    if (progress->batch_end)
        progress->alone_end = progress->batch_end;
    else if (progress->next < total_of(run))
        run->results[progress->next++] =
            WTERMSIG(ending) == SIGALRM
                ? result_with(RESULT_FAILED, "it did not end in time")
                : result_with(RESULT_FAILED, "it ended its process: %s", strsignal(WTERMSIG(ending)));
    return EXIT_OK;
}

static void *shared_memory(Campaign *run, size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        unit_fail(&run->unit, "limit", "out of memory");
    return memory;
}

/* An earlier report is never lost to one that was not given its name. */
static const char *unused_path(Unit *unit) {
    const char *path = "dirk-verify.txt";
    for (int number = 2; access(path, F_OK) == 0; number++)
        path = unit_format(unit, "dirk-verify-%d.txt", number);
    return path;
}

typedef struct {
    Campaign run;
    int status;
} Verification;

static void verify(void *context) {
    Verification *verification = context;
    Campaign *run = &verification->run;
    const VerifyRequest *request = run->request;
    run->path = request->path ? request->path : unused_path(&run->unit);
    run->progress = shared_memory(run, sizeof(Standing));
    if ((verification->status = run_worker(run)) != EXIT_OK)
        return;

    const DeviceInfo *device = &run->progress->device;
    size_t usual = device->is_simulator ? SIMULATED_PROBLEMS : PROBLEMS_ON_A_GPU;
    run->parts[PROBES] = list_probes(&run->unit, run->seed);
    run->parts[PROBLEMS] = draw_problems(&run->unit, run->count ? (size_t)run->count : usual, run->seed, device);
    if (run->count)
        run->parts[PROBES].count = (uint32_t)MIN(run->count, run->parts[PROBES].count);
    if (run->left_out != PARTS)
        run->parts[run->left_out].count = 0;
    run->results = shared_memory(run, total_of(run) * sizeof(Result));
    if (!output_is_stream(run->path))
        write_report(run);
    while (run->progress->next < total_of(run) && verification->status == EXIT_OK)
        verification->status = run_worker(run);
    write_report(run);

    Text summary = {.unit = &run->unit};
    add_heading(run, &summary);
    if (add_summary(run, &summary))
        verification->status = MAX(verification->status, EXIT_BAD_INPUT);
    if (strcmp(run->path, "-") != 0)
        printf("%sThe report is in %s, and says nothing else about this machine.\n", text_string(&summary), run->path);
}

int verify_device(const VerifyRequest *request) {
    enum { MOST_CHECKS = 100000 };
    Verification verification = {
        .run = {.request = request,
                .count = request->count ? whole_flag("count", request->count, 1, MOST_CHECKS) : 0,
                .seed = request->seed ? (uint64_t)whole_flag("seed", request->seed, 0, INT64_MAX) : 0}};
    static const char *const others[] = {[PROBES] = "problems", [PROBLEMS] = "probes", [PARTS] = "all", NULL};
    verification.run.left_out = *request->part ? flag_choice("verify", request->part, others) : PARTS;
    Unit *unit = &verification.run.unit;
    unsetenv("DIRK_TUNING"); /* it is the library's own choices that are verified */
    unsetenv("DIRK_ARCH");
    unit_init(unit);
    if (unit_protect(unit, verify, &verification) != DIRK_OK)
        verification.status = finish(diagnostics_to_error(unit));
    unit_free(unit);
    return verification.status;
}
