/* The rest of faulty_driver.c's functions, which do nothing. */
#include "device/driver.h"

CudaResult succeed(void) { return CUDA_SUCCESS; }

#define AS_IDLE(name, suffix, since, parameters) \
    CudaResult idle_##name(void) __asm__(#name suffix) __attribute__((weak, alias("succeed")));
DRIVER_FUNCTIONS(AS_IDLE)
