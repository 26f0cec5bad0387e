#include "cli/script.h"

int command_run(int count, char **words) {
    ScriptFlags flags = {0};
    flags_parse(&(Syntax){"run", "FILE", "Runs a .py script from its top. '-' reads standard input.",
                          (Flag[]){SCRIPT_FLAGS(flags), {0}}, 1, 1, false},
                count, words);
    return run_script(&flags, (Script){.path = words[0], .output = stdout, .save = output_write});
}
