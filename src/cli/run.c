#include "cli/run_ptx.h"
#include "cli/script.h"
#include <limits.h>

int command_run(int count, char **words) {
    if (names_ptx(count, words))
        return command_run_ptx(count, words);
    ScriptFlags flags = {0};
    count = flags_parse(
        &(Syntax){"run", "FILE [--] [ARGUMENT...]",
                  "Runs a .py script from its top. '-' reads standard input. The arguments are its sys.argv; put\n'--' "
                  "before the first that looks like a flag. For a file of PTX, see 'dirk run "
                  "FILE.ptx --help'.",
                  (Flag[]){SCRIPT_FLAGS(flags), {0}}, 1, INT_MAX, false},
        count, words);
    return run_script(
        &flags,
        (Script){
            .path = words[0], .arguments = words, .argument_count = count, .output = stdout, .save = output_write});
}
