/* Threads of opsum's own, in the job's process. */
#ifndef OPSUM_CORE_THREAD_H
#define OPSUM_CORE_THREAD_H

#include <stdbool.h>

/* Starts a detached thread that takes no signals. */
bool start_quiet_thread(void *(*body)(void *), const char *name);

#endif
