/* Finds the function that one of the shim's wrappers stands in for. Safe on any thread. */
#ifndef OPSUM_SHIM_CUDA_INTERPOSE_H
#define OPSUM_SHIM_CUDA_INTERPOSE_H

#include <limits.h>
#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

struct binding;

/* The `name` that code at `caller` would have reached without the shim, or NULL. `known` remembers
 * it for each caller, because a process may hold two versions of a library. Keeps errno. */
void *interpose_find(struct binding *_Atomic *known, const char *name, const void *caller);
/* The same, but for the `name` of the library that holds `function`, whatever else is loaded. */
void *interpose_find_beside(struct binding *_Atomic *known, const char *name, const void *function);

#define FIND_WITH(find, name, address)                                                             \
    __extension__({                                                                                \
        static struct binding *_Atomic known;                                                      \
        (__typeof__(name) *)find(&known, #name, (const void *)(address));                          \
    })

/* Only in the wrapper itself, and before all else. */
#define REAL(name) FIND_WITH(interpose_find, name, __builtin_return_address(0))
#define REAL_FROM(name, function) FIND_WITH(interpose_find_beside, name, function)

/* The first loaded library whose file name starts with `prefix`. */
bool find_loaded_library(const char *prefix, char path[PATH_MAX]);

#endif
