/* A mutex that is free when zeroed. An op takes the log's ten times, and glibc's is a call of 40
 * instructions each way. Keeps errno, and is no cancellation point. */
#ifndef OPSUM_SHIM_SUPPORT_LOCK_H
#define OPSUM_SHIM_SUPPORT_LOCK_H

#include <stdint.h>

struct lock {
    _Atomic uint32_t state;
};

void lock_take(struct lock *lock);
void lock_release(struct lock *lock);

#endif
