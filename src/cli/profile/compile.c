/* compile.c: dirk compile --kernels writes kernels of the catalogue, each as the profiler would launch it. */
#include "base/diagnostic.h"
#include "base/parallel.h"
#include "cli/profile/job.h"
#include "cli/ptxas.h"
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OLDEST_ASSEMBLED = 75 }; /* CUDA 13's ptxas takes older PTX, but has no older target */

typedef struct {
    Bench bench;
    Problems problems;
    bool assembles, has_folder, shows_progress;
    const char *output;
    atomic_int status, done;
} Order;

typedef struct {
    Unit unit;
    const Order *order;
    const NamedKernel *kernel;
    Specialisation wanted;
    Program program;
} Compilation;

/* The main kernel is the last. Any before it only brings a factor into shape. */
static dirk_status keep_call(GemmRun *run, KernelCall *call) {
    ((Compilation *)run->context)->wanted = call->wanted;
    return DIRK_OK;
}

static void write_kernel(void *context) {
    Compilation *compilation = context;
    const Order *order = compilation->order;
    Unit *unit = &compilation->unit;
    Arch arch = compilation->kernel->arch;
    Text text = {.bytes = (char *)compilation->program.ptx, .length = strlen(compilation->program.ptx)};
    if (order->assembles)
        text = ptxas_assemble(unit, &compilation->program, (Arch){MAX(arch.sm, OLDEST_ASSEMBLED), arch.specific});
    const char *path = order->has_folder ? unit_format(unit, "%s/%s.%s", order->output, compilation->kernel->name,
                                                       order->assembles ? "cubin" : "ptx")
                                         : order->output;
    if (output_write(path, text.bytes, text.length) != DIRK_OK)
        unit_fail(unit, NULL, "%s", dirk_last_error());
}

static dirk_status compile(Compilation *compilation, Problem problem) {
    Workload workload;
    problem.alpha = 2; /* so that the epilogue has all its parts */
    problem.beta = problem.kernel->types[PART_C] && problem.operation != &trmm_operation;
    TRY(workload_describe(&workload, &compilation->order->bench, &problem));
    TRY(workload_plan(&workload));
    TRY(workload_dispatch(&workload, 0, NULL, &(GemmRun){.launch = keep_call, .context = compilation}));
    TRY(specialise(&compilation->wanted, problem.kernel->arch, &compilation->program));
    return unit_protect(&compilation->unit, write_kernel, compilation) == DIRK_OK
               ? DIRK_OK
               : diagnostics_to_error(&compilation->unit);
}

static void compile_task(void *context, size_t index) {
    Order *order = context;
    if (order->status == EXIT_BROKEN)
        return;
    Compilation compilation = {.order = order, .kernel = order->problems.items[index].kernel};
    unit_init(&compilation.unit);
    dirk_status status = compile(&compilation, order->problems.items[index]);
    int done = ++order->done;
    if (status != DIRK_OK) {
        say("error", "cannot compile %s: %s", compilation.kernel->name, dirk_last_error());
        for (int seen = order->status; seen < exit_status(status);)
            atomic_compare_exchange_weak(&order->status, &seen, exit_status(status));
    } else if (order->shows_progress) {
        fprintf(stderr, "%d of %u%c", done, order->problems.count,
                (uint32_t)done == order->problems.count ? '\n' : '\r');
    }
    program_free(&compilation.program);
    unit_free(&compilation.unit);
}

static dirk_status start(Order *order) {
    struct stat info;
    const char *output = order->output, *extension = strrchr(output, '.');
    bool exists = stat(output, &info) == 0,
         names_file = extension && (!strcmp(extension, ".ptx") || !strcmp(extension, ".cubin"));
    order->has_folder = exists ? S_ISDIR(info.st_mode) : strcmp(output, "-") != 0 && !names_file;
    if (!order->has_folder && order->problems.count > 1)
        return error_set(DIRK_INVALID_ARGUMENT, "%u kernels match; name a folder for them with -o",
                         order->problems.count);
    if (order->has_folder && !exists && mkdir(output, 0777) != 0)
        return error_set(DIRK_INVALID_ARGUMENT, "cannot make the folder '%s': %s", output, strerror(errno));
    order->shows_progress = order->has_folder && isatty(STDERR_FILENO);
    TRY(bench_open(&order->bench));
    for (uint32_t i = 0; i < order->problems.count; i++)
        TRY(bench_add_target(&order->bench, order->problems.items[i].kernel->arch));
    return DIRK_OK;
}

int compile_kernels(const char *patterns, bool assembles, const char *output) {
    Job job = {.request.kernels = patterns};
    unit_init(&job.unit);
    int status = run_step(&job, select_step, &job);
    Order order = {
        .bench.options.device = "sim", .problems = job.selection.problems, .assembles = assembles, .output = output};
    reuse_freed_memory();
    if (status == EXIT_OK && (status = finish(start(&order))) == EXIT_OK)
        parallel_for(order.problems.count, compile_task, &order);
    bench_close(&order.bench);
    unit_free(&job.unit);
    return MAX(status, order.status);
}
