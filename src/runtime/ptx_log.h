/* ptx_log.h: what ptxas or the driver's JIT said about a program, as diagnostics at the user's lines. */
#ifndef RUNTIME_PTX_LOG_H
#define RUNTIME_PTX_LOG_H
#include "runtime/program.h"

/* The unit is the one that compiled the program. Returns whether the log held an error. */
bool ptx_log_report(Unit *unit, const Program *program, const char *log);

/* The same for the simulator's refusal to load it. False if that names no line of the PTX. */
bool ptx_log_report_simulator(Unit *unit, const Program *program, const char *report);

/* Warns of a spill if the kernel has more local memory than it declares. */
void ptx_log_check_local_bytes(Unit *unit, const Program *program, uint32_t kernel, int local_bytes);
#endif
