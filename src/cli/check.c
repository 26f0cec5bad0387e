#include "cli/script.h"

int command_check(int count, char **words) {
    static const char about[] =
        "Compiles and verifies a script. It is evaluated from its top with launches skipped, and stops\n"
        "with a note where it first needs a launch's result.";
    ScriptFlags flags = {0};
    flags_parse(&(Syntax){"check", "FILE", about, (Flag[]){SCRIPT_FLAGS(flags), {0}}, 1, 1, false}, count, words);
    return run_script(&flags, (Script){.path = words[0], .skips_launches = true});
}
