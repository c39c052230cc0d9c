#include "shim/support/lock.h"

#include "core/hints.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FREE, HELD, HELD_AND_WANTED };

RARE static void futex(struct lock *lock, int operation, uint32_t value) {
    int saved_errno = errno;
    syscall(SYS_futex, &lock->state, operation, value, NULL, NULL, 0);
    errno = saved_errno;
}

/* A thread that has waited cannot know whether others still do, so it leaves the lock wanted. */
RARE static void wait_and_take(struct lock *lock) {
    while (atomic_exchange_explicit(&lock->state, HELD_AND_WANTED, memory_order_acquire) != FREE) {
        futex(lock, FUTEX_WAIT_PRIVATE, HELD_AND_WANTED);
    }
}

void lock_take(struct lock *lock) {
    uint32_t expected = FREE;
    if (!atomic_compare_exchange_strong_explicit(&lock->state, &expected, HELD,
                                                 memory_order_acquire, memory_order_relaxed)) {
        wait_and_take(lock);
    }
}

void lock_release(struct lock *lock) {
    if (atomic_exchange_explicit(&lock->state, FREE, memory_order_release) == HELD_AND_WANTED) {
        futex(lock, FUTEX_WAKE_PRIVATE, 1);
    }
}
