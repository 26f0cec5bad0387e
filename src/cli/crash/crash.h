/* crash.h: a command works in a child process, which keeps a record that outlives it. If the child crashes, the parent
 * turns that record into a report. */
#ifndef CLI_CRASH_CRASH_H
#define CLI_CRASH_CRASH_H
#include "base/progress.h"
#include "base/text.h"
#include <limits.h>

enum { MOST_PLACES = 6, MOST_FRAMES = 64, MOST_MODULES = 12, PLACE_TEXT_BYTES = 200 };

typedef struct {
    char path[1024], function[80], text[PLACE_TEXT_BYTES];
    uint32_t line, column;
    bool is_library;
} Place;

/* The user's lines, innermost first, after the library's line if the work was inside the library. */
typedef struct {
    Place places[MOST_PLACES];
    uint32_t count;
} Trail;

typedef struct {
    uintptr_t address; /* as the module's symbols count it, and inside the instruction */
    uint32_t module;   /* from 1; 0 for none */
} NativeFrame;

/* In the journal, this is followed by the path with its NUL, and the file's bytes. */
typedef struct {
    size_t path_bytes, length;
} JournalEntry;

/* Memory that both processes share. A dying child may have scribbled on it, so the parent checks what it reads. */
typedef struct {
    _Atomic Stage stage;
    _Atomic size_t journal_length;
    _Atomic uint32_t newest_sample; /* the other one may be half written */
    Trail samples[2];               /* for a death that runs no handler */

    /* The signal handler's part. */
    int signal;
    Stage last_stage;
    bool was_sent, has_address, overflowed_stack, on_other_thread, has_trail;
    uintptr_t address;
    Trail trail;
    uint32_t frame_count, module_count;
    NativeFrame frames[MOST_FRAMES];
    char modules[MOST_MODULES][PATH_MAX]; /* "" is the program */
} Record;

typedef struct {
    int count;
    char **words; /* the command's name, and what follows */
    Record *record;
    int journal; /* a file in memory, with the inputs that the child has read; -1 if there is none */
    int signal;
} Crash;

/* supervise.c. Returns in the child, which is to do the work; the parent exits as the child does, or with EXIT_BROKEN
 * and a report. Where no child can be made, or DIRK_CRASH=off, it returns in the one process. */
void crash_supervise(int count, char **words);

/* Ends the process as the signal's default action does. */
_Noreturn void die_of(int signal);

/* The name of a signal that means a crash ("SIGSEGV"), or NULL for any other. */
const char *crash_signal_name(int signal);

/* recorder.c. Makes the child keep the record. */
void recorder_start(Record *record, int journal);

/* report.c. Prints the report on standard error. */
void crash_report(const Crash *crash, bool makes_folder);

/* symbols.c. The function of an ELF file that holds an address, or NULL. */
const char *symbol_at(Unit *unit, const char *path, uintptr_t address);

/* folder.c. Saves all that a bug report needs, and returns the folder. Fails the unit if it cannot. */
const char *crash_save_folder(Unit *unit, const Crash *crash, const char *report);

/* Adds a word as a POSIX shell needs it to stay one word of plain text. */
void add_shell_word(Text *text, const char *word);

/* How a report starts, and what marks a stack overflow there; dirk reduce looks for both. */
#define CRASH_HEADING "dirk: error: crashed with "
#define CRASH_OVERFLOW "a stack overflow"
#endif
