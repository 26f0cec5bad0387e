/* ptxas.h: NVIDIA's assembler, for those who have it. */
#ifndef CLI_PTXAS_H
#define CLI_PTXAS_H
#include "runtime/program.h"

/* The program's cubin. What ptxas says becomes the unit's diagnostics, and an error fails the unit. */
Text ptxas_assemble(Unit *unit, const Program *program, Arch arch);
#endif
