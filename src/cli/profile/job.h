/* job.h: the parts of dirk profile, of which dirk tune and dirk compile --kernels use some. */
#ifndef CLI_PROFILE_JOB_H
#define CLI_PROFILE_JOB_H
#include "cli/cli.h"
#include "profile/reports/report.h"
#include "profile/select/selection.h"

/* One of the reports' files. */
typedef struct {
    const char *path;  /* NULL if it was not asked for */
    const char *draft; /* where it is written: the path, unless an older report is there */
    bool is_written;
} ReportFile;

enum {
    FILE_CSV,
    FILE_JUNIT = FILE_CSV + PROFILED_OPERATIONS,
    FILE_HTML = FILE_JUNIT + PROFILED_OPERATIONS,
    FILE_COUNT
};

typedef enum {
    ENDING_WELL,
    ENDING_WITH_FAULTS, /* every row was run, and some are wrong or failed */
    ENDING_EARLY,
    ENDING_EMPTY /* no row has a result */
} Ending;

typedef struct {
    Unit unit;
    ProblemRequest request;
    Selection selection;
    Method method;
    dirk_options options;
    const char *tuning;
    int capability; /* 0 for the device's */
    double timeout; /* seconds for one row; 0 for none, and below 0 for the usual */
    const char *csv_base, *junit_base, *html_path, *tags;
    bool shows_table, is_quiet, sorts, appends, announces, needs_every_problem, needs_verifier, lists_devices;

    Results results;
    Table *table;
    Text line; /* that is being written */
    ReportFile files[FILE_COUNT];
    int csv_files[PROFILED_OPERATIONS]; /* descriptors */
    int status;                         /* to exit with */
} Job;

/* flags.c. Each exits on bad usage. */
void read_profile_flags(Job *job, int count, char **words);

/* Parses a command that has the problems' flags as well as its own. */
void parse_with_problem_flags(Syntax syntax, ProblemRequest *request, int count, char **words);

/* Runs a step of the job in its unit, and gives the exit status. */
int run_step(Job *job, void (*step)(void *context), void *context);
void select_step(void *job);

/* reports.c. They fail the unit if they cannot write. */
void reports_begin(Job *job);
void reports_add(Job *job, const Outcome *outcome);
void reports_end(void *job);

/* files.c. Likewise. A run's reports replace older ones only once it has ended, and a run that went wrong loses none.
 */
void files_open(Job *job);
void files_add_rows(Job *job, const ProfiledOperation *operation, const Text *rows);
void files_write(Job *job, int index, const Text *text);
dirk_status files_close(Job *job, Ending ending);

/* sweep.c. Runs the problems in a worker process, and in another whenever one is lost. An interrupt's signal is left
 * in *interrupt. */
void run_sweep(Job *job, int *interrupt);

/* worker.c. What a worker tells its parent, in this order: READY, and then COMPILING, RUNNING and DONE. */
typedef struct {
    enum { MESSAGE_READY, MESSAGE_COMPILING, MESSAGE_RUNNING, MESSAGE_DONE } kind;
    bool is_spoilt; /* the worker ends after this row, since a fault has made the GPU unusable */
    union {
        Machine machine;
        uint32_t compiled_end;
        Outcome outcome;
    };
} Message;

/* Starts at problem `first`, and compiles none ahead before `plain_end`. */
_Noreturn void work(Job *job, int channel, uint32_t first, uint32_t plain_end);

/* Both processes then have the same problems. */
void keep_runnable_kernels(Job *job);

/* Fresh pages for each problem's matrices would cost more than checking them. */
void reuse_freed_memory(void);

/* compile.c. dirk compile --kernels. */
int compile_kernels(const char *patterns, bool assembles, const char *output);
#endif
