#include "cli/run_ptx.h"
#include "cli/script.h"

int command_run(int count, char **words) {
    if (names_ptx(count, words))
        return command_run_ptx(count, words);
    ScriptFlags flags = {0};
    flags_parse(&(Syntax){"run", "FILE",
                          "Runs a .py script from its top. '-' reads standard input.\nFor a file of PTX, see 'dirk run "
                          "FILE.ptx --help'.",
                          (Flag[]){SCRIPT_FLAGS(flags), {0}}, 1, 1, false},
                count, words);
    return run_script(&flags, (Script){.path = words[0], .output = stdout, .save = output_write});
}
