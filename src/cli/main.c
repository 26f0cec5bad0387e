#include "base/progress.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/crash/crash.h"
#include "cli/input.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Command command_help;

static const struct {
    const char *name;
    Command *run;
    const char *summary;
} commands[] = {
    {"run", command_run, "run a script on the GPU or the simulator"},
    {"check", command_check, "compile and verify a script without launching"},
    {"compile", command_compile, "write a script's kernels, or the catalogue's, as PTX or IR"},
    {"exec", command_exec, "run a CUDA program with its kernels on the simulator, checked"},
    {"gemm", command_gemm, "multiply matrices held in .npy files"},
    {"profile", command_profile, "verify and time any operation or kernel, as cutlass_profiler does"},
    {"tune", command_tune, "race the GEMM's configurations, and save the fastest"},
    {"layout", command_layout, "evaluate an expression of the layout algebra"},
    {"report", command_report, "print the faults in a log of the simulator's, or write them as files"},
    {"reduce", command_reduce, "shrink a file that shows a fault to a small example"},
    {"doctor", command_doctor, "describe this machine, its driver and its GPUs, or verify a GPU"},
    {"help", command_help, "describe a command"},
};

static void print_usage(FILE *to) {
    fputs("Usage: dirk COMMAND [FLAGS] [ARGUMENTS]\n\n"
          "Dirk compiles and runs tensor-core kernels, on an NVIDIA GPU or on its CPU simulator.\n\nCommands:\n",
          to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-10s%s\n", commands[i].name, commands[i].summary);
    fputs("\n'dirk COMMAND --help' lists a command's flags, and 'dirk --version' prints the version.\n", to);
}

static Command *find_command(const char *name) {
    Nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!strcmp(name, commands[i].name))
            return commands[i].run;
        nearest_consider(&nearest, commands[i].name);
    }
    nearest_consider(&nearest, "--help");
    nearest_consider(&nearest, "--version");
    if (nearest.best)
        usage_error("unknown command '%s'; did you mean '%s'?", name, nearest.best);
    usage_error(*name == '-' ? "a command must come before '%s'" : "unknown command '%s'", name);
}

static int command_help(int count, char **words) {
    if (count && words[0][0] != '-')
        return find_command(words[0])(1, (char *[]){"--help"});
    print_usage(stdout);
    return EXIT_OK;
}

static int dispatch(int count, char **words) {
    if (count < 1) {
        print_usage(stderr);
        return EXIT_BAD_USAGE;
    }
    if (!strcmp(words[0], "--version")) {
        puts("dirk " DIRK_VERSION);
        return EXIT_OK;
    }
    bool wants_help = !strcmp(words[0], "--help") || !strcmp(words[0], "-h");
    Command *command = wants_help ? command_help : find_command(words[0]);
    if (command != command_help && command != command_reduce && command != command_exec)
        crash_supervise(count, words);
    progress_input_listener = input_protect;
    if (command != command_tune) /* which adds to it */
        input_protect(getenv("DIRK_TUNING"));
    return command(count - 1, words + 1);
}

int main(int count, char **words) {
    int status = dispatch(count - 1, words + 1);
    bool flushed = fflush(stdout) == 0;
    if (flushed && !ferror(stdout))
        return status;
    say("error", "cannot write to standard output%s%s", flushed ? "" : ": ", flushed ? "" : strerror(errno));
    return status == EXIT_OK ? EXIT_BAD_INPUT : status;
}
