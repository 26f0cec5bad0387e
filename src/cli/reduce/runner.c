#include "cli/reduce/runner.h"
#include "base/diagnostic.h"
#include "cli/cli.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { OUTPUT_BYTES = 2 << 20 };

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void require(Runner *runner, bool worked, const char *action) {
    if (!worked)
        unit_fail(runner->unit, NULL, "cannot %s: %s", action, strerror(errno));
}

/* Links let imports and includes find what lies beside the original. */
static void link_neighbours(Runner *runner, const char *path, const char *into) {
    const char *name = basename(path);
    char home[PATH_MAX];
    DIR *folder = realpath(unit_format(runner->unit, "%.*s.", (int)(name - path), path), home) ? opendir(home) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *other = entry->d_name;
        if (!strcmp(other, ".") || !strcmp(other, "..") || !strcmp(other, name) || !strcmp(other, "__pycache__"))
            continue;
        if (symlink(unit_format(runner->unit, "%s/%s", home, other), unit_format(runner->unit, "%s/%s", into, other)))
            say("warning", "the command will not find %s beside the file: %s", other, strerror(errno));
    }
    if (folder)
        closedir(folder);
}

/* Braces inside a longer word stand for the file only if no word is just them. */
static char **fill_in(Runner *runner, char **command) {
    size_t count = 0;
    bool has_whole_word = false;
    for (; command[count]; count++)
        has_whole_word |= !strcmp(command[count], "{}");
    char **words = NEW_ARRAY(runner->unit, char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        Text word = {.unit = runner->unit};
        const char *rest = command[i];
        bool takes_file = !has_whole_word || !strcmp(rest, "{}");
        for (const char *braces; takes_file && (braces = strstr(rest, "{}")); rest = braces + 2)
            text_format(&word, "%.*s%s", (int)(braces - rest), rest, runner->file);
        text_add(&word, rest);
        words[i] = (char *)text_string(&word);
    }
    return words;
}

static sigset_t original_mask;

static void hold_signals(Runner *runner) {
    static const int stoppers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT_OF(stoppers); i++) {
        struct sigaction action;
        if (sigaction(stoppers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, stoppers[i]);
    }
    sigprocmask(SIG_BLOCK, &held, &original_mask);
    runner->signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    require(runner, runner->signals >= 0, "wait for signals");
}

void runner_open(Runner *runner, const char *path, char **command) {
    Unit *unit = runner->unit;
    hold_signals(runner);
    runner->output = unit_alloc(unit, OUTPUT_BYTES + 1);
    runner->folder = make_temporary_folder(unit, "dirk-reduce");
    const char *files = unit_format(unit, "%s/try", runner->folder),
               *litter = unit_format(unit, "%s/tmp", runner->folder);
    require(runner, mkdir(files, 0700) == 0 && mkdir(litter, 0700) == 0, "make a scratch folder");
    runner->file = unit_format(unit, "%s/%s", files, basename(path));
    runner->words = fill_in(runner, command);
    link_neighbours(runner, path, files);

    /* Thousands of crashes must leave no cores, no reports, and no bytecode that a later version is taken for. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    setenv("TMPDIR", litter, true);
    setenv("DIRK_CRASH", "brief", true);
    setenv("PYTHONDONTWRITEBYTECODE", "1", true);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void runner_close(Runner *runner) {
    enum { OPEN_FOLDERS = 16 };
    if (runner->folder)
        nftw(runner->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* A fresh file, whatever the last try made of it. */
static void write_version(Runner *runner, const Text *version) {
    unlink(runner->file);
    FILE *file = fopen(runner->file, "wxe");
    bool is_written = file && (!version->length || fwrite(version->bytes, version->length, 1, file) == 1);
    require(runner, file && fclose(file) == 0 && is_written, "write to the scratch folder");
}

static _Noreturn void become_command(const Runner *runner, int output, int failures) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (freopen("/dev/null", "r", stdin))
        execvp(runner->words[0], runner->words);
    int reason = errno;
    _exit(write(failures, &reason, sizeof reason) > 0 ? EXIT_BAD_INPUT : EXIT_BROKEN);
}

static pid_t start_command(Runner *runner, int *output) {
    int stream[2], failures[2], reason = 0;
    require(runner, pipe2(stream, O_CLOEXEC) == 0 && pipe2(failures, O_CLOEXEC) == 0, "make a pipe");
    pid_t child = fork();
    require(runner, child >= 0, "start a process");
    if (child == 0)
        become_command(runner, stream[1], failures[1]);
    close(stream[1]);
    close(failures[1]);
    bool has_failed = read(failures[0], &reason, sizeof reason) > 0;
    close(failures[0]);
    if (has_failed)
        unit_fail(runner->unit, NULL, "cannot run '%s': %s", runner->words[0], strerror(reason));
    fcntl(stream[0], F_SETFL, O_NONBLOCK);
    *output = stream[0];
    return child;
}

static void look_for_match(const Runner *runner, size_t length, Outcome *outcome) {
    outcome->matched |= runner->match && memmem(runner->output, length, runner->match, strlen(runner->match));
}

/* Returns as read does. A full buffer loses its older half. */
static ssize_t read_output(Runner *runner, int stream, size_t *length, Outcome *outcome) {
    if (*length == OUTPUT_BYTES) {
        look_for_match(runner, *length, outcome);
        *length /= 2;
        memcpy(runner->output, runner->output + *length, *length);
    }
    ssize_t got = read(stream, runner->output + *length, OUTPUT_BYTES - *length);
    *length += (size_t)MAX(got, 0);
    return got;
}

/* The child is left unreaped, so that its number still names its group. */
static bool has_ended(Runner *runner, pid_t child) {
    for (struct signalfd_siginfo info; read(runner->signals, &info, sizeof info) > 0;)
        if (info.ssi_signo != SIGCHLD)
            runner->interruption = (int)info.ssi_signo;
    siginfo_t info = {0};
    return runner->interruption || waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

Outcome runner_try(Runner *runner, const Text *version) {
    enum { LAST_READS = 16, LONGEST_POLL_SECONDS = 60 };
    write_version(runner, version);
    Outcome outcome = {.output = runner->output};
    double start = seconds_now();
    size_t length = 0;
    int stream;
    pid_t child = start_command(runner, &stream);
    struct pollfd sources[] = {{runner->signals, POLLIN, 0}, {stream, POLLIN, 0}};
    while (!has_ended(runner, child)) {
        double left = start + runner->seconds - seconds_now();
        if ((outcome.timed_out = left <= 0))
            break;
        poll(sources, COUNT_OF(sources), (int)(1000 * MIN(left, LONGEST_POLL_SECONDS)) + 1);
        if (sources[1].revents && read_output(runner, stream, &length, &outcome) == 0)
            sources[1].fd = -1;
    }
    kill(-child, SIGKILL);
    kill(child, SIGKILL); /* it may have left its group */
    waitpid(child, &outcome.status, 0);
    for (int i = 0; i < LAST_READS && read_output(runner, stream, &length, &outcome) > 0;)
        i++;
    close(stream);
    if (runner->interruption)
        unit_unwind(runner->unit);
    look_for_match(runner, length, &outcome);
    for (char *at = runner->output; (at = memchr(at, 0, (size_t)(runner->output + length - at)));)
        *at = ' ';
    runner->output[length] = 0;
    outcome.seconds = seconds_now() - start;
    return outcome;
}
