/* Redirects a function that is not called through the dynamic linker, by rewriting its first
 * instructions. x86-64 only. No thread may be running the function meanwhile. */
#ifndef OPSUM_SHIM_SUPPORT_DETOUR_H
#define OPSUM_SHIM_SUPPORT_DETOUR_H

#include <stdint.h>

/* Makes the `size` bytes of code at `function` jump to `replacement`, for good. Returns NULL, with
 * `*original` set to code that does what the function did; or else why the function, which is then
 * untouched, cannot be redirected. */
const char *detour(void *function, uint64_t size, void *replacement, void **original);

#endif
