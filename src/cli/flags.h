/* flags.h: a subcommand's flags, as a table that gives both the parser and the help. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H
#include "base/common.h"

typedef struct {
    const char *name;   /* "output" for --output=VALUE and --output VALUE */
    char letter;        /* 'o' for -o VALUE and -oVALUE; 0 for none */
    const char *takes;  /* what the help calls the value, in brackets if it is optional; NULL for a switch */
    const char **value; /* untouched if the flag is absent; a switch gets "" */
    bool is_list;       /* repeats are joined with commas, so start from NULL; otherwise the last one wins */
    const char *help;   /* NULL leaves the flag out of the help */
    const char *alias;  /* another name, which the help leaves out */
} Flag;

typedef struct {
    const char *command;  /* "gemm" */
    const char *operands; /* for the usage line: "A.npy B.npy" */
    const char *about;    /* the help's text */
    const Flag *flags;    /* ends with {0}; NULL for none */
    int fewest, most;     /* operands */
    bool ends_at_operand; /* all words from the first operand on are operands */
} Syntax;

/* Sets the flags' values, which last as long as the process, moves the operands to the front of words, and returns
 * their number. "-", a negative number and all words after "--" are operands. Exits after --help or bad usage. */
int flags_parse(const Syntax *syntax, int count, char **words);

/* The index of a flag's value among the choices, which end with NULL. Exits as bad usage if it is none of them. */
int flag_choice(const char *flag, const char *value, const char *const *choices);
int variable_choice(const char *variable, const char *value, const char *const *choices); /* of the environment */

/* Exits as bad usage unless the flag's value is a whole number in the range. */
int64_t whole_flag(const char *flag, const char *text, int64_t least, int64_t most);

enum { CHOICES_BYTES = 512 };
const char *list_choices(const char *const *choices, char list[CHOICES_BYTES]); /* "a, b or c" */

/* Prints the message and where to find help, and exits with EXIT_BAD_USAGE. */
_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1, 2);
#endif
