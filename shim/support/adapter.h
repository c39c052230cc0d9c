/* Adapters: thin pieces that must be compiled against the job's own headers, because what they
 * read has no stable ABI. Each is built on first use by its folder's build.sh, and cached. */
#ifndef OPSUM_SHIM_SUPPORT_ADAPTER_H
#define OPSUM_SHIM_SUPPORT_ADAPTER_H

#include <stddef.h>

enum { ADAPTER_REASON_BYTES = 1024 };

/* Builds the adapter in shim/FOLDER for `library`, loads it, and returns its symbol `entry`. Its
 * build.sh also gets `detail`, which may be NULL. On failure: NULL, and in `reason` the cause and
 * the remedy. Call it while the loader's lock is held, from a library listener. */
void *adapter_load(const char *folder, const char *library, const char *detail, const char *entry,
                   char reason[ADAPTER_REASON_BYTES]);

#endif
