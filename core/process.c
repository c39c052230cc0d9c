#include "core/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct status {
    char state;
    int64_t threads, started, core;
};

/* Raw system calls: the libc wrappers are cancellation points, and the shim may hold its lock. */
static bool read_status(int64_t pid, struct status *status) {
    enum { STATE_FIELD = 3, THREADS_FIELD = 20, STARTED_FIELD = 22, CORE_FIELD = 39 };
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    long file = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    long length = syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);
    text[length > 0 ? length : 0] = '\0';
    const char *at = strrchr(text, ')');
    for (int field = STATE_FIELD; at && (at = strchr(at, ' ')); field++) {
        at++;
        if (field == STATE_FIELD) {
            status->state = *at;
        } else if (field == THREADS_FIELD) {
            status->threads = strtoll(at, NULL, 10);
        } else if (field == STARTED_FIELD) {
            status->started = strtoll(at, NULL, 10);
        } else if (field == CORE_FIELD) {
            status->core = strtoll(at, NULL, 10);
            return true;
        }
    }
    return false;
}

struct process_id process_identify(int64_t pid) {
    struct status status = {0};
    read_status(pid, &status);
    return (struct process_id){pid, status.started};
}

enum process_state process_state(struct process_id process) {
    struct status status = {0};
    if (process.pid <= 0 || process.pid > INT_MAX) {
        return PROCESS_GONE;
    }
    if (!read_status(process.pid, &status)) {
        return kill((pid_t)process.pid, 0) != 0 && errno == ESRCH ? PROCESS_GONE : PROCESS_RUNS;
    }
    /* A main thread that called pthread_exit is a zombie while the others work on. */
    bool ended = (status.state == 'Z' || status.state == 'X') && status.threads <= 1;
    if (ended || (process.started && status.started != process.started)) {
        return PROCESS_GONE;
    }
    return status.state == 'T' ? PROCESS_STOPPED : PROCESS_RUNS;
}

int process_core(int64_t pid) {
    struct status status = {0};
    return read_status(pid, &status) ? (int)status.core : -1;
}

int64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

void await_change(_Atomic uint32_t *word, uint32_t seen, int64_t timeout_ns) {
    struct timespec timeout = {timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND};
    syscall(SYS_futex, word, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

void announce_change(_Atomic uint32_t *word) {
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
