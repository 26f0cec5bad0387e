/* ptx.h: IR to PTX text. */
#ifndef PTX_PTX_H
#define PTX_PTX_H
#include "ir/ir.h"

/* Writes the kernels of a finished module, in the lowest PTX version that has their instructions. */
void ptx_emit(Text *out, const IrModule *module);
#endif
