/* report.c: what the user reads after a crash. */
#include "base/diagnostic.h"
#include "cli/cli.h"
#include "cli/crash/crash.h"
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

/* Arguments for "%.*s", for an array that may have lost its NUL. */
#define BOUNDED(array) (int)sizeof(array), (array)

typedef struct {
    Unit unit;
    const Crash *crash;
    bool makes_folder;
} Reporting;

static void add_heading(Text *text, const Crash *crash) {
#define AS_WORDS(name, words) words,
    static const char *const stages[] = {STAGES(AS_WORDS)};
    const Record *record = crash->record;
    Stage stage = record->signal ? record->last_stage : record->stage;
    text_format(text, CRASH_HEADING "%s (", crash_signal_name(crash->signal));
    if (record->overflowed_stack)
        text_add(text, CRASH_OVERFLOW);
    else if (record->has_address)
        text_format(text, "a bad access to 0x%" PRIxPTR, record->address);
    else if (crash->signal == SIGKILL)
        text_add(text, "often the system's answer to running out of memory");
    else
        text_add(text, record->was_sent ? "sent by another process" : strsignal(crash->signal));
    text_format(text, ") while %s\n", stages[(unsigned)stage < STAGE_COUNT ? stage : STAGE_COMMAND]);
}

static void add_place(Text *text, const Place *place, const char *role) {
    text_format(text, "%.*s:%u:%u: note: %s%s%.*s\n    ", BOUNDED(place->path), place->line, place->column, role,
                *place->function ? ", in " : "", BOUNDED(place->function));
    for (size_t i = 0; i < sizeof place->text && place->text[i]; i++)
        text_append(text, (unsigned char)place->text[i] < ' ' ? " " : &place->text[i], 1);
    text_add(text, "\n");
    if (place->column && place->column < PLACE_TEXT_BYTES)
        text_format(text, "    %*s^\n", (int)place->column - 1, "");
}

static void add_trail(Text *text, const Record *record) {
    const Trail *trail = record->has_trail ? &record->trail : &record->samples[record->newest_sample & 1];
    uint32_t count = MIN(trail->count, MOST_PLACES), user = count > 1 && trail->places[0].is_library;
    for (uint32_t i = user; i < count; i++) {
        const char *role = record->has_trail ? "the work had reached this line" : "the work was last seen at this line";
        add_place(text, &trail->places[i], i == user ? role : "called from here");
    }
    if (user)
        add_place(text, &trail->places[0], "the library was at this line");
}

static void add_backtrace(Text *text, const Record *record) {
    if (!record->frame_count) {
        text_add(text, "There is no backtrace: the process had no chance to take one.\n");
        return;
    }
    text_format(text, "Backtrace%s:\n", record->on_other_thread ? " of a worker thread" : "");
    for (uint32_t i = 0; i < MIN(record->frame_count, MOST_FRAMES); i++) {
        NativeFrame frame = record->frames[i];
        if (!frame.module || frame.module > MOST_MODULES) {
            text_format(text, "  #%-2u 0x%" PRIxPTR "\n", i, frame.address);
            continue;
        }
        const char *path = unit_format(text->unit, "%.*s", BOUNDED(record->modules[frame.module - 1]));
        const char *name = symbol_at(text->unit, *path ? path : "/proc/self/exe", frame.address);
        text_format(text, "  #%-2u %s%s(%s+0x%" PRIxPTR ")\n", i, name ? name : "", name ? " " : "",
                    *path ? basename(path) : "dirk", frame.address);
    }
}

static void report(void *context) {
    Reporting *reporting = context;
    const Crash *crash = reporting->crash;
    Text text = {.unit = &reporting->unit}, replay = text;
    add_heading(&text, crash);
    add_trail(&text, crash->record);
    add_backtrace(&text, crash->record);
    fputs(text_string(&text), stderr);
    if (!reporting->makes_folder)
        return;
    const char *folder = crash_save_folder(text.unit, crash, text_string(&text));
    add_shell_word(&replay, unit_format(text.unit, "%s/replay.sh", folder));
    fprintf(stderr,
            "No input should do this. For a bug report, the input, the options and a description of this machine are "
            "in\n    %s\nTo replay it:\n    sh %s\n'dirk reduce' can shrink the input to a small example.\n",
            folder, text_string(&replay));
}

void crash_report(const Crash *crash, bool makes_folder) {
    Reporting reporting = {.crash = crash, .makes_folder = makes_folder};
    signal(SIGPIPE, SIG_IGN); /* the folder and the exit status are due even if nobody reads */
    signal(SIGXFSZ, SIG_IGN);
    unit_init(&reporting.unit);
    if (unit_protect(&reporting.unit, report, &reporting) != DIRK_OK)
        finish(diagnostics_to_error(&reporting.unit));
    unit_free(&reporting.unit);
}
