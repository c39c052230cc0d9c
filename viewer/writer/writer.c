#include "viewer/writer/writer.h"

#include "core/error.h"
#include "viewer/writer/ingest_loop.h"
#include "viewer/writer/unlogged_processes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define IDLE_NS (20 * NS_PER_MS)
/* Helpers, such as Python's resource tracker, end just after the process that started them. */
#define GRACE_NS (300 * NS_PER_MS)
#define READER_PATIENCE_NS (600 * NS_PER_SECOND)

static bool owner_is_done(const struct spool *spool) {
    return spool->control->finishing || !spool_process_runs(spool, spool->control->owner);
}

static bool job_goes_on(struct pump *pump) {
    if (pump_has_living(pump) || spool_has_straggler(pump->spool)) {
        return true;
    }
    /* A straggler may have made its log, and ended, since the last look. */
    pump_watch(pump, true);
    return pump_has_living(pump);
}

static bool is_evicted(const struct pump *pump) {
    return pump->spool->control->stopped == STOP_ENDED || access(pump->spool->folder, F_OK) != 0;
}

/* One turn of the loop: stores what there is, or sleeps until there may be more. */
static void turn(struct pump *pump, int64_t sleep_ns) {
    struct control *control = pump->spool->control;
    uint32_t rung = control->doorbell;
    pump_round(pump);
    pump_watch(pump, control->finishing);
    if (!pump_is_behind(pump)) {
        await_change(&control->doorbell, rung, sleep_ns);
        pump_watch(pump, control->finishing);
    }
}

static void redirect_to_null(int descriptor) {
    int null = open("/dev/null", O_RDWR);
    if (null >= 0 && null != descriptor) {
        dup2(null, descriptor);
        close(null);
    }
}

static void declare_settled(struct control *control) {
    redirect_to_null(STDERR_FILENO); /* whoever reads the job's output waits for its end */
    announce_change(&control->settled);
}

/* The trace stays closed for processes that outlive the command, unless they run ops. */
static void serve_stragglers(struct pump *pump) {
    bool reopened = false;
    while (job_goes_on(pump) && !is_evicted(pump)) {
        reopened |= pump_has_news(pump);
        if (reopened) {
            turn(pump, IDLE_NS);
        } else {
            await_change(&pump->spool->control->doorbell, pump->spool->control->doorbell, IDLE_NS);
            pump_watch(pump, false);
        }
    }
    if ((reopened || pump_has_news(pump)) && !is_evicted(pump)) {
        pump_close(pump);
    }
}

static void serve(struct spool *spool) {
    struct pump pump = {.spool = spool};
    while (!owner_is_done(spool)) {
        turn(&pump, IDLE_NS);
    }
    pump_watch(&pump, true);
    bool goes_on;
    for (int64_t began = monotonic_ns();
         (goes_on = job_goes_on(&pump)) && monotonic_ns() - began < GRACE_NS;) {
        turn(&pump, 2 * NS_PER_MS);
    }
    pump_close(&pump);
    if (goes_on) {
        declare_settled(spool->control);
        serve_stragglers(&pump);
    }
    bool evicted = is_evicted(&pump);
    spool->control->stopped = STOP_ENDED;
    if (!evicted) {
        spool_remove(spool);
    }
    pump_free(&pump);
    spool_unlock(spool);
    bool sealed = evicted || pump.sealed;
    declare_settled(spool->control);
    for (int64_t began = monotonic_ns(); !sealed && monotonic_ns() - began < READER_PATIENCE_NS;) {
        usleep(100000);
        sealed = access(spool->folder, F_OK) == 0 || trace_seal(spool->trace);
    }
}

static void close_between(unsigned first, unsigned last) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, last, 0) == 0) {
        return;
    }
#endif
    for (unsigned descriptor = first; descriptor <= last && descriptor < 4096; descriptor++) {
        close((int)descriptor);
    }
}

static void detach(const struct spool *spool) {
    static const int ignored[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                  SIGUSR1, SIGUSR2, SIGXFSZ, SIGTTOU};
    for (int i = 0; i < COUNT_OF(ignored); i++) {
        signal(ignored[i], SIG_IGN);
    }
    prctl(PR_SET_NAME, "opsum-writer");
    redirect_to_null(STDIN_FILENO);
    redirect_to_null(STDOUT_FILENO);
    /* A pipe that the job closes must not stay open here. */
    close_between(3, (unsigned)spool->lock_file - 1);
    close_between((unsigned)spool->lock_file + 1, UINT_MAX);
}

bool writer_start(struct spool *spool) {
    pid_t between = fork();
    if (between == 0) {
        setsid();
        pid_t writer = fork();
        if (writer == 0) {
            detach(spool);
            serve(spool);
            spool_close(spool);
            exit(0);
        }
        spool->control->writer = process_identify(writer);
        _exit(0);
    }
    int cause = errno;
    while (between > 0 && waitpid(between, NULL, 0) < 0 && errno == EINTR) {
    }
    spool_unlock(spool);
    if (spool->control->writer.pid > 0) {
        return true;
    }
    spool_remove(spool);
    unlink(spool->trace);
    return FAIL("cannot start the writer: %s; check the limit on processes",
                strerror(between < 0 ? cause : EAGAIN));
}

static void take_over(struct spool *spool) {
    struct pump pump = {.spool = spool, .adopts = true};
    void (*size_action)(int) = signal(SIGXFSZ, SIG_IGN);
    pump_watch(&pump, true);
    pump_close(&pump);
    if (!pump_has_living(&pump) && !pump.failed) {
        spool_remove(spool);
    }
    pump_free(&pump);
    signal(SIGXFSZ, size_action);
}

/* Whether the writer is about to finish, so that waiting for it gives the whole trace. */
static bool is_finishing(const struct spool *spool) {
    const struct control *control = spool->control;
    return !control->settled && spool_process_runs(spool, control->writer) &&
           process_state(control->writer) == PROCESS_RUNS &&
           (owner_is_done(spool) ||
            (control->root_pid &&
             process_state((struct process_id){control->root_pid, 0}) == PROCESS_GONE));
}

void writer_settle(const char *trace) {
    struct spool *spool = spool_open(trace);
    if (!spool) {
        return;
    }
    bool locked = spool_lock(spool);
    while (!locked && is_finishing(spool)) {
        await_change(&spool->control->settled, 0, IDLE_NS);
        locked = spool_lock(spool);
    }
    if (locked || spool_lock(spool)) {
        take_over(spool);
    }
    spool_close(spool);
}
