#include "cli/cli.h"
#include <stdio.h>

int main(void) {
    puts("dirk " DIRK_VERSION);
    return EXIT_OK;
}
