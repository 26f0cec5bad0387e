#include "base/text.h"
#include "cli/cli.h"
#include "profile/select/values.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *current_command;

/* Lists made from repeated flags, kept until the process ends. */
static struct Joined {
    struct Joined *older;
    char text[];
} * joined;

void usage_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("dirk: error: ", stderr);
    vfprintf(stderr, format, args);
    va_end(args);
    fprintf(stderr, "\nSee 'dirk%s%s --help'.\n", current_command ? " " : "", current_command ? current_command : "");
    exit(EXIT_BAD_USAGE);
}

static bool needs_value(const Flag *flag) { return flag->takes && *flag->takes != '['; }

static void print_flag(const Flag *flag) {
    enum { HELP_COLUMN = 26, HELP_WIDTH = 120 };
    int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
    width += printf("--%s%s%s", flag->name,
                    needs_value(flag) ? "="
                    : flag->takes     ? "[="
                                      : "",
                    flag->takes ? flag->takes + !needs_value(flag) : "");
    const char *rest = flag->help;
    for (int gap = MAX(HELP_COLUMN - width, 2); *rest; width = 0, gap = HELP_COLUMN) {
        int length = (int)strlen(rest), room = HELP_WIDTH - width - gap;
        if (length > room)
            length = (int)((const char *)memrchr(rest, ' ', (size_t)room + 1) - rest);
        printf("%*s%.*s\n", gap, "", length, rest);
        rest += length + (rest[length] == ' ');
    }
    if (!*flag->help)
        putchar('\n');
}

static _Noreturn void help(const Syntax *syntax) {
    printf("Usage: dirk %s [FLAGS]%s%s\n\n%s\n\nFlags:\n", syntax->command, syntax->operands ? " " : "",
           syntax->operands ? syntax->operands : "", syntax->about);
    for (const Flag *flag = syntax->flags; flag && flag->name; flag++)
        if (flag->help)
            print_flag(flag);
    print_flag(&(Flag){.name = "help", .letter = 'h', .help = "print this help"});
    exit(EXIT_OK);
}

/* Also points *value at the value within the word, or at NULL. */
static const Flag *find_flag(const Syntax *syntax, const char *word, const char **value) {
    bool is_long = word[1] == '-';
    const char *start = word + 1 + is_long;
    size_t length = strcspn(start, "=");
    char name[80];
    snprintf(name, sizeof name, "%.*s", (int)MIN(length, sizeof name - 1), start);
    Nearest nearest = {.word = name};
    nearest_consider(&nearest, "help");
    for (const Flag *flag = syntax->flags; flag && flag->name; flag++) {
        if (is_long && (!strcmp(name, flag->name) || (flag->alias && !strcmp(name, flag->alias)))) {
            *value = start[length] ? start + length + 1 : NULL;
            return flag;
        }
        /* "-output" is a slip for "--output", not a file called "utput". */
        if (!is_long && *start == flag->letter && (length == 1 || strcmp(name, flag->name) != 0)) {
            *value = start[1] ? start + 1 + (start[1] == '=') : NULL;
            return flag;
        }
        nearest_consider(&nearest, flag->name);
    }
    if (nearest.best)
        usage_error("unknown flag '%s%s'; did you mean '--%s'?", is_long ? "--" : "-", name, nearest.best);
    usage_error("unknown flag '%s%s'", is_long ? "--" : "-", name);
}

static const char *join(const char *list, const char *more) {
    size_t bytes = strlen(list) + strlen(more) + 2;
    struct Joined *fresh = malloc(sizeof *fresh + bytes);
    if (!fresh)
        exit(finish(error_set(DIRK_OUT_OF_MEMORY, "out of memory")));
    snprintf(fresh->text, bytes, "%s,%s", list, more);
    fresh->older = joined;
    joined = fresh;
    return fresh->text;
}

int flags_parse(const Syntax *syntax, int count, char **words) {
    current_command = syntax->command;
    int operands = 0;
    bool flags_ended = false;
    for (int i = 0; i < count; i++) {
        const char *word = words[i], *value;
        if (flags_ended || word[0] != '-' || !word[1] || isdigit((unsigned char)word[1])) {
            words[operands++] = words[i];
            flags_ended |= syntax->ends_at_operand;
            continue;
        }
        if (!strcmp(word, "--")) {
            flags_ended = true;
            continue;
        }
        if (!strcmp(word, "--help") || !strcmp(word, "-h"))
            help(syntax);
        const Flag *flag = find_flag(syntax, word, &value);
        if (!flag->takes && value)
            usage_error("--%s takes no value", flag->name);
        if (needs_value(flag) && !value && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
            value = words[++i];
        if (needs_value(flag) && (!value || !*value))
            usage_error("--%s needs a value: --%s=%s", flag->name, flag->name, flag->takes);
        value = value ? value : "";
        *flag->value = flag->is_list && *flag->value ? join(*flag->value, value) : value;
    }
    if (operands < syntax->fewest)
        usage_error("'dirk %s' needs %s", syntax->command, syntax->operands);
    if (operands > syntax->most)
        usage_error("unexpected argument '%s'", words[syntax->most]);
    return operands;
}

const char *list_choices(const char *const *choices, char list[CHOICES_BYTES]) {
    *list = 0;
    for (int i = 0; choices[i]; i++) {
        size_t used = strlen(list);
        snprintf(list + used, CHOICES_BYTES - used, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    return list;
}

static int choice(const char *dashes, const char *name, const char *value, const char *const *choices) {
    for (int i = 0; choices[i]; i++)
        if (!strcmp(value, choices[i]))
            return i;
    usage_error("%s%s must be %s, not '%s'", dashes, name, list_choices(choices, (char[CHOICES_BYTES]){0}), value);
}

int flag_choice(const char *flag, const char *value, const char *const *choices) {
    return choice("--", flag, value, choices);
}

int variable_choice(const char *variable, const char *value, const char *const *choices) {
    return choice("", variable, value, choices);
}

int64_t whole_flag(const char *flag, const char *text, int64_t least, int64_t most) {
    int64_t number;
    if (!parse_size(text, &number))
        usage_error("--%s must be a whole number, not '%s'", flag, text);
    if (number < least || number > most)
        usage_error("--%s must be from %lld to %lld, not %s", flag, (long long)least, (long long)most, text);
    return number;
}
