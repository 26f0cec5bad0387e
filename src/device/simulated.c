/* simulated.c: a device that is the simulator. */
#include "device/backend.h"

dirk_status simulated_open(Device *device, const SimOptions *options, const Arch *arch) {
    (void)device, (void)options, (void)arch;
    return error_set(DIRK_NO_DEVICE, "this build has no simulator");
}
