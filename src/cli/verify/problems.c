/* problems.c: draws problems from problems.txt, and verifies each as dirk profile does. */
#include "base/diagnostic.h"
#include "cli/profile/job.h"
#include "cli/verify/verify.h"

struct ProblemBatch {
    Bench *benches;
    const Check *checks;
    Problem *problems; /* without an operation where the device has no such kernel */
};

Checks draw_problems(Unit *unit, size_t count, uint64_t seed, const DeviceInfo *device) {
    enum { LARGEST_ON_A_GPU = 2000, LARGEST_SIMULATED = 150 };
    const Words entries = table_entries(unit, "problems.txt");
    int64_t largest = device->is_simulator ? LARGEST_SIMULATED : LARGEST_ON_A_GPU;
    bool has_unproven_target = !arch_equal(device->arch, device->user_arch);
    Checks checks = {0};
    for (size_t i = 0; i < count; i++) {
        const char *text = draw_choices(unit, entries.items[i % entries.count], random_word(seed, i), largest);
        bool is_unproven = has_unproven_target && i / entries.count % 2 == 0;
        if (is_unproven)
            text = unit_format(unit, "%s --arch=%s", text, target_of(device->user_arch)->name);
        PUSH(unit, checks, (Check){.text = text, .is_unproven = is_unproven});
    }
    return checks;
}

typedef struct {
    Unit *unit;
    const char *text;
    Bench *bench;
    Problem *problem;
} Reading;

static void read_problem(void *context) {
    const Reading *reading = context;
    ProblemRequest request = {0};
    dirk_options settled = {0}; /* the bench has the target already */
    const Words words = split_words(reading->unit, reading->text, ' ');
    const Flag flags[] = {{.name = "kernels", .takes = "NAME", .value = &request.kernels}, ARCH_FLAG(settled), {0}};
    parse_with_problem_flags((Syntax){.command = "profile", .flags = flags}, &request, (int)words.count, words.items);
    Selection selection = select_problems(reading->unit, &request);
    select_for_capability(reading->unit, &selection, device_info(reading->bench->device)->user_arch.sm);
    const Problem *problem = &selection.problems.items[0];
    if (!problem->kernel || bench_add_target(reading->bench, problem->kernel->arch) == DIRK_OK)
        *reading->problem = *problem;
}

ProblemBatch *prepare_problems(Unit *unit, Bench benches[2], const Check *checks, size_t count) {
    ProblemBatch *batch = NEW(unit, ProblemBatch);
    *batch = (ProblemBatch){benches, checks, NEW_ARRAY(unit, Problem, count)};
    Problems by_bench[2] = {{0}};
    for (size_t i = 0; i < count; i++) {
        Problem *problem = &batch->problems[i];
        unit_protect(unit, read_problem, &(Reading){unit, checks[i].text, &benches[checks[i].is_unproven], problem});
        diagnostics_clear(unit);
        if (problem->operation)
            PUSH(unit, by_bench[checks[i].is_unproven], *problem);
    }
    for (int i = 0; i < 2; i++)
        compile_ahead(&benches[i], by_bench[i].items, by_bench[i].count);
    return batch;
}

Result run_problem(ProblemBatch *batch, size_t index) {
    static const ResultKind kinds[VERDICT_COUNT] = {
        [VERDICT_PASSED] = RESULT_PASSED, [VERDICT_UNSUPPORTED] = RESULT_SKIPPED, [VERDICT_INCORRECT] = RESULT_WRONG};
    if (!batch->problems[index].operation)
        return result_with(RESULT_SKIPPED, "this device has no such kernel");
    const Outcome outcome = run_trial(&batch->benches[batch->checks[index].is_unproven], &batch->problems[index]);
    ResultKind kind = kinds[outcome.dirk.verdict] ? kinds[outcome.dirk.verdict] : RESULT_FAILED;
    return result_with(kind, "%s%s%s", outcome.kernel, *outcome.kernel && *outcome.remark ? ": " : "", outcome.remark);
}
