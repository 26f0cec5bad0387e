/* cli.h: what the subcommands share. */
#ifndef CLI_CLI_H
#define CLI_CLI_H
#include "base/error.h"

enum { EXIT_OK, EXIT_BAD_INPUT, EXIT_BAD_USAGE, EXIT_BROKEN };

/* Each subcommand gets the words after its name, and returns the exit status. */
typedef int Command(int count, char **words);
#endif
