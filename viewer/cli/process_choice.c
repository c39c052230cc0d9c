#include "viewer/cli/process_choice.h"

#include "core/error.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>

bool process_choice_parse(const char *option, int64_t *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoll(optarg, &end, 10);
    return (isdigit((unsigned char)*optarg) && !*end && errno == 0) ||
           FAIL("%s takes a whole number, not '%s'; `opsum show RUN` lists the processes", option,
                optarg);
}

bool process_choice_apply(struct process_list *process_list, int64_t rank, int64_t id) {
    int64_t kept = 0;
    for (int64_t i = 0; i < process_list->processes.count; i++) {
        struct process *process = &process_list->processes.items[i];
        if ((rank == ANY_PROCESS || process->rank == rank) &&
            (id == ANY_PROCESS || process->id == id)) {
            process_list->processes.items[kept++] = *process;
        } else {
            free(process->role);
        }
    }
    process_list->processes.count = kept;
    return kept > 0 || (rank == ANY_PROCESS && id == ANY_PROCESS) ||
           FAIL("%s has no such process with ops; `opsum show` without --rank and --process lists "
                "them",
                process_list->run->path);
}
