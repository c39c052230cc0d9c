#include "shim/support/lock.h"

#include "core/memory.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>

enum { TURNS = 2000 };

static struct lock lock;
static int count, spoilt_errnos;

static void *keep_counting(void *unused) {
    for (int turn = 0; turn < TURNS; turn++) {
        errno = EDOM;
        lock_take(&lock);
        spoilt_errnos += errno != EDOM;
        int before = count;
        sched_yield(); /* so that the others come to wait */
        count = before + 1;
        lock_release(&lock);
    }
    return unused;
}

Test(lock, lets_one_thread_in_at_a_time_and_wakes_all_that_wait) {
    pthread_t threads[6];
    for (int i = 0; i < COUNT_OF(threads); i++) {
        cr_assert_eq(pthread_create(&threads[i], NULL, keep_counting, NULL), 0);
    }
    for (int i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    cr_assert_eq(count, COUNT_OF(threads) * TURNS);
    cr_assert_eq(spoilt_errnos, 0);
}
