#include "cli/reduce/signature.h"
#include "cli/cli.h"
#include "cli/crash/crash.h"
#include <ctype.h>
#include <string.h>
#include <sys/wait.h>

enum { LINE_BYTES = 1024, SHELL_SIGNAL_BASE = 128 };

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }
static char *skip(char *text, const char *set) { return text + strspn(text, set); }

static char *cut_at(char *text, const char *mark) {
    char *end = strstr(text, mark);
    if (end)
        *end = 0;
    return text;
}

static char *skip_address(char *text) {
    return starts_with(text, "0x") ? skip(skip(text + 2, "0123456789abcdef"), " ") : text;
}

/* The function in a line of a trace, or "MODULE+0xOFFSET" if it has no name. NULL for any other line. */
static char *frame_in(char *line) {
    char *at = skip(line, " "), *mark;
    if (*at == '#' && isdigit((unsigned char)at[1])) { /* #3 0x55d0 in name(int) file.c:7, or #3 (module+0x10) */
        at = skip_address(skip(skip(at + 1, "0123456789"), " "));
        at += starts_with(at, "in ") ? strlen("in ") : 0;
    } else if (isdigit((unsigned char)*at) && *skip(at, "0123456789") == ' ' && (mark = strstr(at, " 0x0000"))) {
        at = skip_address(mark + 1); /* 3  module 0x000055d0 name(int) + 39 */
    } else if (starts_with(at, "File \"") && (mark = strstr(at, "\", line "))) { /* File "x.py", line 3 in name */
        mark = skip(mark + strlen("\", line "), "0123456789");
        return starts_with(mark, " in ") ? mark + strlen(" in ") : NULL;
    } else if ((mark = strchr(at, '(')) && strstr(mark, "+0x") && strstr(mark, "[0x")) { /* module(name+0x1a)[0x55d0] */
        return mark[1] == '+' ? cut_at(at, ")") : cut_at(mark + 1, "+");
    } else {
        return NULL;
    }
    if (*at == '(' && !starts_with(at, "(anonymous"))
        return basename(cut_at(at + 1, ")"));
    cut_at(cut_at(cut_at(at, " ("), " /"), " + ");
    mark = strrchr(at, ' '); /* a file and line, which an edit may move within the function */
    if (mark && isdigit((unsigned char)mark[strlen(mark) - 1]) && strchr(mark, ':'))
        *mark = 0;
    return at;
}

/* Frames that report a crash, and are the same wherever it was. */
static bool is_messenger(const char *name) {
    static const char *const parts[] = {"PrintStackTrace",
                                        "SignalHandler",
                                        "CleanupOnSignal",
                                        "llvm_unreachable_internal",
                                        "report_fatal_error",
                                        "__sanitizer",
                                        "__asan",
                                        "__ubsan",
                                        "__interceptor_",
                                        "__assert",
                                        "__restore_rt",
                                        "pthread_kill",
                                        "__GI_",
                                        "libc.so",
                                        "libc-2",
                                        "libpthread",
                                        "linux-vdso"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return !*name || starts_with(name, "0x") || !strcmp(name, "raise") || !strcmp(name, "gsignal") ||
           !strcmp(name, "abort");
}

/* In a stripped LLVM the signal handler's frames have no names, but the C library's way back comes after them. */
static const char *skip_llvm_handler(const char *trace) {
    enum { HANDLER_FRAMES = 5 };
    const char *line = strstr(trace, "Stack dump");
    for (int frames = 0; line && frames < HANDLER_FRAMES; line = strchr(line + 1, '\n')) {
        char copy[LINE_BYTES];
        snprintf(copy, sizeof copy, "%.*s", (int)MIN(strcspn(line + 1, "\n"), sizeof copy - 1), line + 1);
        bool is_libc = strstr(copy, "libc.so") || strstr(copy, "libpthread") || strstr(copy, "__restore_rt");
        if (frame_in(copy) && ++frames && is_libc)
            return line + 1;
    }
    return trace;
}

static void read_frames(const char *text, Signature *signature) {
    int count = 0;
    for (size_t length; *text && count < TOP_FRAMES; text += length + (text[length] == '\n')) {
        char line[LINE_BYTES];
        length = strcspn(text, "\n");
        snprintf(line, sizeof line, "%.*s", (int)MIN(length, sizeof line - 1), text);
        const char *name = frame_in(cut_at(line, "\r"));
        if (!name && count && *skip(line, " ") == 0)
            return; /* another thread's trace, or an allocation's, may follow */
        if (name && !is_messenger(name))
            snprintf(signature->frames[count++], sizeof signature->frames[0], "%s", name);
    }
}

static void name_signal(Signature *signature, int signal) {
    const char *name = crash_signal_name(signal);
    snprintf(signature->cause, sizeof signature->cause, "%s", name ? name : strsignal(signal));
}

/* "==12==ERROR: AddressSanitizer: heap-use-after-free on address ..." */
static const char *find_sanitizer_report(const char *output) {
    for (const char *at = output; (at = strstr(at, "ERROR: "));) {
        at += strlen("ERROR: ");
        size_t length = strcspn(at, " \n"), suffix = strlen("Sanitizer:");
        if (length > suffix && at[length] == ' ' && starts_with(at + length - suffix, "Sanitizer:"))
            return at;
    }
    return NULL;
}

Signature signature_of(const Outcome *outcome) {
    Signature signature = {0};
    int status = outcome->status, code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    const char *trace = outcome->output, *report;
    if (outcome->timed_out || !status)
        return signature;
    if ((report = strstr(trace, CRASH_HEADING))) {
        trace = report + strlen(CRASH_HEADING);
        int length = (int)strcspn(trace, " ");
        bool overflowed = starts_with(trace + length, " (" CRASH_OVERFLOW);
        snprintf(signature.cause, sizeof signature.cause, "%.*s%s", length, trace,
                 overflowed ? ", " CRASH_OVERFLOW : "");
        trace = overflowed ? NULL : strstr(trace, "\nBacktrace");
    } else if ((report = find_sanitizer_report(trace))) {
        const char *kind = strchr(report, ' ') + 1;
        snprintf(signature.cause, sizeof signature.cause, "%.*s", (int)(kind - report + strcspn(kind, " \n")), report);
        trace = starts_with(kind, "stack-overflow") ? NULL : report;
    } else if (WIFSIGNALED(status) || crash_signal_name(code - SHELL_SIGNAL_BASE)) {
        name_signal(&signature, WIFSIGNALED(status) ? WTERMSIG(status) : code - SHELL_SIGNAL_BASE);
        report = strstr(trace, "Current thread 0x"); /* faulthandler lists the others first */
        trace = report ? report : skip_llvm_handler(trace);
    }
    /* Where a stack runs out is chance, so an overflow has no frames. */
    if (trace && *signature.cause)
        read_frames(trace, &signature);
    return signature;
}

bool signatures_agree(const Signature *a, const Signature *b, int frames) {
    for (int i = 0; i < frames; i++)
        if (strcmp(a->frames[i], b->frames[i]) != 0)
            return false;
    return !strcmp(a->cause, b->cause);
}
