/* The shim's life in a process: joining or starting a recording, forks, and the exit. */
#ifndef OPSUM_SHIM_PROCESS_START_H
#define OPSUM_SHIM_PROCESS_START_H

#include <stdbool.h>

/* Whether this process is recorded. The first call, made while the process loads, sets it up: the
 * job's libraries initialise before a preload does, so the shim cannot wait for its own turn. */
bool shim_start(void);

#endif
