/* signature.h: what makes two crashes the same one. */
#ifndef CLI_REDUCE_SIGNATURE_H
#define CLI_REDUCE_SIGNATURE_H
#include "cli/reduce/runner.h"

enum { TOP_FRAMES = 3 };

typedef struct {
    char cause[96];               /* "SIGSEGV" or "AddressSanitizer: heap-use-after-free"; "" if it did not crash */
    char frames[TOP_FRAMES][160]; /* function names, innermost first; "" after the last */
} Signature;

/* Reads the traces of Dirk, LLVM, the sanitizers, glibc and Python's faulthandler. */
Signature signature_of(const Outcome *outcome);

/* The first so many frames count. */
bool signatures_agree(const Signature *a, const Signature *b, int frames);
#endif
