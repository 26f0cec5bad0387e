/* folder.c: the folder that a crash leaves: report.txt, doctor.txt, replay.sh, and the user's files under input/. */
#include "cli/cli.h"
#include "cli/crash/crash.h"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_COPY = 256 << 20, DOCTOR_SECONDS = 20 };

typedef struct {
    const char *path; /* as the command knew it */
    Piece content;    /* if empty, it is read from the path */
    const char *copy; /* its path from input/ */
} Input;

typedef struct {
    Unit *unit;
    const char *path;
    VECTOR(Input) inputs;
} Folder;

void add_shell_word(Text *text, const char *word) {
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=/.,:";
    if (*word && !word[strspn(word, plain)]) {
        text_add(text, word);
        return;
    }
    text_add(text, "'");
    for (; *word; word++)
        if (*word == '\'')
            text_add(text, "'\\''");
        else
            text_append(text, word, 1);
    text_add(text, "'");
}

/* The mapping lasts as long as the process, which is about to end. */
static Piece map_file(int file, size_t length) {
    void *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, file, 0);
    return bytes == MAP_FAILED ? (Piece){0} : (Piece){bytes, length};
}

static Input *find_input(Folder *folder, const char *path) {
    for (uint32_t i = 0; i < folder->inputs.count; i++)
        if (!strcmp(folder->inputs.items[i].path, path))
            return &folder->inputs.items[i];
    return NULL;
}

static void add_input(Folder *folder, const char *path, Piece content) {
    if (!find_input(folder, path))
        PUSH(folder->unit, folder->inputs, (Input){path, content, NULL});
}

/* The part of a word that may name a file. */
static const char *value_in(const char *word) {
    const char *equals = strchr(word, '=');
    return !strncmp(word, "--", 2) && equals ? equals + 1 : word;
}

static void gather_inputs(Folder *folder, const Crash *crash) {
    struct stat file;
    size_t length = fstat(crash->journal, &file) ? 0 : MIN(crash->record->journal_length, (size_t)file.st_size);
    Piece rest = map_file(crash->journal, length);
    for (JournalEntry entry; rest.length >= sizeof entry;) {
        const char *path = (const char *)rest.bytes + sizeof entry;
        size_t room = rest.length - sizeof entry;
        memcpy(&entry, rest.bytes, sizeof entry);
        if (!entry.path_bytes || entry.path_bytes > room || entry.length > room - entry.path_bytes)
            break;
        add_input(folder, unit_copy(folder->unit, path, entry.path_bytes),
                  (Piece){path + entry.path_bytes, entry.length});
        rest = (Piece){path + entry.path_bytes + entry.length, room - entry.path_bytes - entry.length};
    }
    /* The crash may have come before a file was read. */
    for (int i = 1; i < crash->count; i++) {
        const char *path = value_in(crash->words[i]);
        if (stat(path, &file) == 0 && S_ISREG(file.st_mode))
            add_input(folder, path, (Piece){0});
    }
}

static bool is_below_here(const char *path) {
    return *path != '/' && strncmp(path, "../", 3) != 0 && !strstr(path, "/../");
}

/* A file below the working folder keeps its path. Others move, together with the files beside and below them. */
static void place_inputs(Folder *folder) {
    Input *inputs = folder->inputs.items, *end = inputs + folder->inputs.count;
    int groups = 0;
    for (Input *input = inputs; input < end; input++)
        if (is_below_here(input->path)) {
            input->copy = strcmp(input->path, "-") ? input->path : "standard-input";
            groups = 1;
        }
    for (Input *input = inputs; input < end; input++) {
        if (input->copy)
            continue;
        size_t shared = (size_t)(basename(input->path) - input->path);
        const char *home = groups ? unit_format(folder->unit, "elsewhere-%d/", groups) : "./";
        groups++;
        for (Input *other = input; other < end; other++)
            if (!other->copy && !strncmp(other->path, input->path, shared) && is_below_here(other->path + shared))
                other->copy = unit_format(folder->unit, "%s%s", home, other->path + shared);
    }
}

static void save(Folder *folder, const char *name, Piece content) {
    char *path = (char *)unit_format(folder->unit, "%s/%s", folder->path, name);
    for (char *slash = path + strlen(folder->path); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0777);
        *slash = '/';
    }
    if (output_write_pieces(path, &content, 1) != DIRK_OK)
        say("warning", "%s", dirk_last_error());
}

static void save_input(Folder *folder, Input *input) {
    struct stat info;
    if (!input->content.length && strcmp(input->path, "-") != 0 && stat(input->path, &info) == 0 &&
        S_ISREG(info.st_mode)) {
        char whole[PATH_MAX];
        if (info.st_size > LARGEST_COPY && realpath(input->path, whole)) {
            say("note", "%s is too large to copy; the replay reads it where it is", input->path);
            input->copy = unit_format(folder->unit, "%s", whole);
            return;
        }
        int file = open(input->path, O_RDONLY | O_CLOEXEC);
        if (file >= 0) {
            input->content = map_file(file, (size_t)info.st_size);
            close(file);
        }
    }
    save(folder, unit_format(folder->unit, "input/%s", input->copy), input->content);
}

static const char *replay_script(Folder *folder, const Crash *crash) {
    Text text = {.unit = folder->unit};
    char program[PATH_MAX] = "";
    text_add(&text,
             "#!/bin/sh\n# Repeats the command that crashed, on the copies in input/. DIRK may name another build.\n"
             "built=");
    add_shell_word(&text, readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? program : "dirk");
    text_add(&text, "\n[ -x \"$built\" ] || built=dirk\ncd -- \"$(dirname -- \"$0\")/input\" || exit\n");
    for (char **setting = environ; *setting; setting++)
        if (is_dirk_setting(*setting)) {
            text_add(&text, "export ");
            add_shell_word(&text, *setting);
            text_add(&text, "\n");
        }
    text_add(&text, "exec \"${DIRK:-$built}\"");
    for (int i = 0; i < crash->count; i++) {
        const char *word = crash->words[i], *value = value_in(word);
        const Input *input = i && strcmp(value, "-") != 0 ? find_input(folder, value) : NULL;
        text_add(&text, " ");
        add_shell_word(&text, input ? unit_format(text.unit, "%.*s%s", (int)(value - word), word, input->copy) : word);
    }
    const Input *standard_input = find_input(folder, "-");
    text_format(&text, " <%s\n", standard_input ? standard_input->copy : "/dev/null");
    return text_string(&text);
}

/* In a process of its own: the driver that just crashed may do so again, or hang. */
static void save_doctor(const char *path) {
    FILE *file = fopen(path, "ae");
    if (!file)
        return;
    pid_t child = fork();
    if (child == 0) {
        for (int number = 1; number < NSIG; number++)
            if (number == SIGALRM || crash_signal_name(number))
                signal(number, SIG_DFL);
        alarm(DOCTOR_SECONDS);
        describe_machine(file);
        _exit(EXIT_OK);
    }
    int status = 0;
    if (child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status))
        fprintf(file, "The description stops here: %s\n",
                WTERMSIG(status) == SIGALRM ? "the driver does not answer" : strsignal(WTERMSIG(status)));
    fclose(file);
}

const char *crash_save_folder(Unit *unit, const Crash *crash, const char *report) {
    Folder folder = {.unit = unit, .path = make_temporary_folder(unit, "dirk-crash")};
    mkdir(unit_format(unit, "%s/input", folder.path), 0777);
    save(&folder, "report.txt", (Piece){report, strlen(report)});
    gather_inputs(&folder, crash);
    if (folder.inputs.count)
        place_inputs(&folder);
    for (uint32_t i = 0; i < folder.inputs.count; i++)
        save_input(&folder, &folder.inputs.items[i]);
    const char *replay = replay_script(&folder, crash);
    save(&folder, "replay.sh", (Piece){replay, strlen(replay)});
    chmod(unit_format(unit, "%s/replay.sh", folder.path), 0755);
    save_doctor(unit_format(unit, "%s/doctor.txt", folder.path));
    return folder.path;
}
