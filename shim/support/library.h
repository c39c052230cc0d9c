/* What the layers are told of each library, and of the program, as it is about to initialise. Its
 * dependencies have initialised by then, and the loader's lock is held. */
#ifndef OPSUM_SHIM_SUPPORT_LIBRARY_H
#define OPSUM_SHIM_SUPPORT_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

/* Valid only during the call. */
struct library {
    const char *path;
    const char *name; /* the last part of the path */
    uintptr_t base;   /* what the loader added to the file's addresses */
    bool is_program;
};

#endif
