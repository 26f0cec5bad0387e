/* supervise.c: the parent, which only waits and passes signals on. */
#include "cli/cli.h"
#include "cli/crash/crash.h"
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

const char *crash_signal_name(int signal) {
    static const char *const names[NSIG] = {
        [SIGSEGV] = "SIGSEGV", [SIGBUS] = "SIGBUS", [SIGILL] = "SIGILL",   [SIGFPE] = "SIGFPE",  [SIGABRT] = "SIGABRT",
        [SIGTRAP] = "SIGTRAP", [SIGSYS] = "SIGSYS", [SIGXCPU] = "SIGXCPU", [SIGKILL] = "SIGKILL"};
    return signal > 0 && signal < NSIG ? names[signal] : NULL;
}

void die_of(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(128 + number); /* a container's first process is immune */
}

/* It must not take the number of a standard stream that was closed. */
static int open_journal(void) {
    int file = memfd_create("dirk-inputs", MFD_CLOEXEC);
    if (file < 0 || file > STDERR_FILENO)
        return file;
    int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return moved;
}

/* Those that stop and continue a job reach the whole process group by themselves. */
static sigset_t awaited_signals(void) {
    static const int others[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        sigaddset(&set, others[i]);
    for (int number = 1; number < NSIG; number++)
        if (crash_signal_name(number))
            sigaddset(&set, number);
    return set;
}

static int await_child(pid_t child, const sigset_t *awaited) {
    for (int status;;) {
        int number = sigwaitinfo(awaited, NULL);
        if (number == SIGCHLD && waitpid(child, &status, WNOHANG) == child)
            return status;
        if (number > 0 && number != SIGCHLD)
            kill(child, number);
    }
}

void crash_supervise(int count, char **words) {
    enum { FOLDER, BRIEF, OFF };
    static const char *const modes[] = {"folder", "brief", "off", NULL};
    const char *asked = getenv("DIRK_CRASH");
    int mode = asked && *asked ? variable_choice("DIRK_CRASH", asked, modes) : FOLDER;
    if (mode == OFF)
        return;
    Record *record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (record == MAP_FAILED)
        return;
    Crash crash = {count, words, record, mode == FOLDER ? open_journal() : -1, 0};
    sigset_t awaited = awaited_signals(), before;
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, the child's status would be thrown away */
    sigprocmask(SIG_BLOCK, &awaited, &before);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(EXIT_BROKEN);
        recorder_start(record, crash.journal);
    }
    int status = child > 0 ? await_child(child, &awaited) : 0;
    if (child > 0 && WIFEXITED(status) && !record->signal)
        _exit(WEXITSTATUS(status));
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (child <= 0)
        return;
    crash.signal = crash_signal_name(record->signal) ? record->signal : WTERMSIG(status);
    if (!crash_signal_name(crash.signal)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the child's core is the one to keep */
        die_of(crash.signal);
    }
    crash_report(&crash, mode == FOLDER);
    _exit(EXIT_BROKEN);
}
