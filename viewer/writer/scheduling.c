#include "viewer/writer/scheduling.h"

#include <sched.h>

enum { BYTES_AT_A_TIME = 4 << 10 };

void scheduling_leave_job_core(const struct log_header *log) {
    int core = sched_getcpu();
    cpu_set_t allowed;
    if (core < 0 || process_core(log->process.pid) != core ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2) {
        return;
    }
    cpu_set_t others = allowed;
    CPU_CLR(core, &others);
    sched_setaffinity(0, sizeof others, &others);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

void scheduling_yield_to_job(const struct log_header *log, uint64_t position) {
    static uint64_t last_piece;
    if (position / BYTES_AT_A_TIME != last_piece) {
        last_piece = position / BYTES_AT_A_TIME;
        if (log->exit_status < 0 && log->head - log->tail < LOG_RING_BYTES / 2) {
            sched_yield();
        }
    }
}
