/* Telling whether another process still runs, and waiting for one through shared memory.
 * Safe on any thread and in a signal handler. */
#ifndef OPSUM_CORE_PROCESS_H
#define OPSUM_CORE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

/* A pid may be reused, but not with the same start time. Both survive exec. */
struct process_id {
    int64_t pid, started;
};

enum process_state { PROCESS_RUNS, PROCESS_STOPPED, PROCESS_GONE };

struct process_id process_identify(int64_t pid);
enum process_state process_state(struct process_id process);
/* Where its main thread last ran, or -1. */
int process_core(int64_t pid);

int64_t monotonic_ns(void);

/* Sleeps while `word` holds `seen`, for at most `timeout_ns`. May return early. */
void await_change(_Atomic uint32_t *word, uint32_t seen, int64_t timeout_ns);
/* Adds one to `word`, and wakes all who wait on it. */
void announce_change(_Atomic uint32_t *word);

#endif
