/* recorder.c: the child's side. The evaluator does nothing for it: the signal handler reads the unit's site, and so
 * does a sampling thread, since SIGKILL runs no handler. Neither allocates, and both survive a bad pointer. */
#include "base/source.h"
#include "cli/crash/crash.h"
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

enum { SAMPLE_NANOSECONDS = 10 * 1000 * 1000, HANDLER_SECONDS = 3, STACK_BYTES = 128 << 10, LONGEST_CHAIN = 100000 };
enum { LARGEST_KEPT = 4 << 20 };

static Record *record;
static int journal;
static pthread_t main_thread;
static const Unit *_Atomic watched;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* holds the watched unit alive, and guards the journal */
static _Thread_local sigjmp_buf *volatile on_fault;

/* False if the step touched bad memory. */
static bool attempt(void (*step)(void *context), void *context) {
    sigjmp_buf here;
    if (sigsetjmp(here, true)) {
        on_fault = NULL;
        return false;
    }
    on_fault = &here;
    step(context);
    on_fault = NULL;
    return true;
}

static void copy_until(char *to, size_t room, const char *from, char end) {
    for (; from && *from && *from != end && room > 1; room--)
        *to++ = *from++;
    *to = 0;
}

static __attribute__((no_sanitize("address", "undefined"))) void read_trail(void *context) {
    Trail *trail = context;
    const Unit *unit = watched;
    trail->count = 0;
    const Site *site = unit ? &unit->site : NULL;
    for (int steps = 0; site && steps < LONGEST_CHAIN && trail->count < MOST_PLACES; steps++, site = site->caller) {
        Position position = source_position(unit, site->loc);
        if (!position.source || (position.source->is_library && trail->count))
            continue;
        Place *place = &trail->places[trail->count];
        copy_until(place->path, sizeof place->path, position.source->path, 0);
        copy_until(place->function, sizeof place->function, site->function, 0);
        copy_until(place->text, sizeof place->text, position.line_text, '\n');
        place->line = position.line;
        place->column = position.column;
        place->is_library = position.source->is_library;
        trail->count++;
    }
}

static void *sample(void *unused) {
    while (!record->signal) {
        nanosleep(&(struct timespec){.tv_nsec = SAMPLE_NANOSECONDS}, NULL);
        uint32_t spare = !record->newest_sample;
        pthread_mutex_lock(&lock);
        if (attempt(read_trail, &record->samples[spare]))
            record->newest_sample = spare;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

/* It takes no signal but its own faults, so that the others find the thread that works. */
static void start_sampler(void) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_create(&(pthread_t){0}, &attributes, sample, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

/* Each piece of standard input replaces the one before: dirk layout's lines are independent, and may never end. */
static void add_to_journal(const char *path, const void *bytes, size_t length) {
    static size_t last_start;
    static bool last_was_standard_input;
    bool is_standard_input = !strcmp(path, "-");
    if (is_standard_input && last_was_standard_input)
        record->journal_length = last_start;
    last_was_standard_input = is_standard_input;
    last_start = record->journal_length;
    JournalEntry entry = {strlen(path) + 1, length};
    struct iovec parts[] = {{&entry, sizeof entry}, {(void *)path, entry.path_bytes}, {(void *)bytes, length}};
    size_t total = sizeof entry + entry.path_bytes + length;
    struct rlimit limit; /* passing it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && last_start + total <= limit.rlim_cur &&
        pwritev(journal, parts, COUNT_OF(parts), (off_t)last_start) == (ssize_t)total)
        record->journal_length += total;
}

static void input_read(const Unit *unit, const char *path, const void *bytes, size_t length) {
    static bool is_sampling;
    /* Files are kept as they were read, since people edit them during a run. Large ones wait on disk. */
    struct stat file;
    bool stays_on_disk =
        length > LARGEST_KEPT && strcmp(path, "-") != 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode);
    pthread_mutex_lock(&lock);
    if (journal >= 0)
        add_to_journal(path, bytes, stays_on_disk ? 0 : length);
    if (!watched)
        watched = unit;
    if (unit && !is_sampling)
        start_sampler();
    is_sampling |= unit != NULL;
    pthread_mutex_unlock(&lock);
}

static void unit_ends(const Unit *unit) {
    if (unit != watched)
        return;
    pthread_mutex_lock(&lock);
    watched = NULL;
    record->stage = STAGE_COMMAND;
    pthread_mutex_unlock(&lock);
}

static int find_module(struct dl_phdr_info *module, size_t size, void *context) {
    NativeFrame *frame = context;
    bool holds = false;
    (void)size;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        holds |= part->p_type == PT_LOAD && frame->address - module->dlpi_addr - part->p_vaddr < part->p_memsz;
    if (!holds)
        return false;
    uint32_t index = 0;
    while (index < record->module_count && strcmp(record->modules[index], module->dlpi_name) != 0)
        index++;
    if (index == record->module_count && index < MOST_MODULES)
        copy_until(record->modules[record->module_count++], PATH_MAX, module->dlpi_name, 0);
    if (index < MOST_MODULES)
        *frame = (NativeFrame){frame->address - module->dlpi_addr, index + 1};
    return true;
}

/* The frames before the interrupted one are the handler's own. */
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *has_begun) {
    int was_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    *(bool *)has_begun |= was_interrupted;
    if (*(bool *)has_begun && address) {
        NativeFrame frame = {address - !was_interrupted, 0};
        dl_iterate_phdr(find_module, &frame);
        record->frames[record->frame_count++] = frame;
    }
    return record->frame_count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void read_frames(void *unused) {
    (void)unused;
    _Unwind_Backtrace(add_frame, &(bool){false});
}

static void read_registers(void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    uintptr_t stack = 0;
#if defined(__x86_64__)
    stack = (uintptr_t)machine->gregs[REG_RSP];
    /* No unwinder gets past a call through a bad pointer, so that call is undone. */
    if (record->has_address && record->address == (uintptr_t)machine->gregs[REG_RIP]) {
        machine->gregs[REG_RIP] = *(greg_t *)stack - 1;
        machine->gregs[REG_RSP] += sizeof(greg_t);
    }
#elif defined(__aarch64__)
    stack = machine->sp;
#else
    (void)machine;
#endif
    enum { NEAR = 64 << 10 };
    record->overflowed_stack = record->has_address && stack && record->address - (stack - NEAR) < 2 * NEAR;
}

/* What the script printed shows how far it came. */
static void flush_output(void *unused) {
    (void)unused;
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
}

static void on_crash(int number, siginfo_t *info, void *context) {
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    static _Thread_local volatile bool is_mine;
    bool is_fault = info->si_code > 0;
    if (on_fault && is_fault)
        siglongjmp(*on_fault, 1);
    if (is_mine)
        return; /* a signal sent to the process group comes again from the parent */
    is_mine = true;
    while (atomic_flag_test_and_set(&is_taken))
        pause();
    signal(SIGALRM, SIG_DFL);
    alarm(HANDLER_SECONDS); /* the crash may hold a lock that a step needs */
    record->last_stage = record->stage;
    record->signal = number;
    record->was_sent = !is_fault && info->si_pid != getpid();
    record->has_address = is_fault && info->si_code != SI_KERNEL && (number == SIGSEGV || number == SIGBUS);
    record->address = (uintptr_t)info->si_addr;
    record->on_other_thread = !pthread_equal(pthread_self(), main_thread);
    record->has_trail = attempt(read_trail, &record->trail);
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext, untouched = *machine;
    attempt(read_registers, context);
    attempt(read_frames, NULL);
    *machine = untouched;
    attempt(flush_output, NULL);
    die_of(number);
}

void recorder_start(Record *shared, int journal_file) {
    static Watcher watcher = {.input_read = input_read, .unit_ends = unit_ends};
    static _Alignas(16) char handler_stack[STACK_BYTES];
    record = shared;
    journal = journal_file;
    main_thread = pthread_self();
    watcher.stage = &record->stage;
    progress_watcher = &watcher;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (int number = 1; number < NSIG; number++)
        if (crash_signal_name(number) && number != SIGKILL)
            sigaction(number, &action, NULL);
}
