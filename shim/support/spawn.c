#include "shim/support/spawn.h"

#include "shim/support/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

bool installed_path(const char *relative, char path[PATH_MAX]) {
    /* The first call is from the constructor, before the job can change its directory. */
    static char folder[PATH_MAX];
    Dl_info shim;
    if (!folder[0] && dladdr(folder, &shim) && realpath(shim.dli_fname, folder)) {
        *strrchr(folder, '/') = '\0';
    }
    return snprintf(path, PATH_MAX, "%s/%s", folder, relative) < PATH_MAX &&
           access(path, F_OK) == 0;
}

struct launch {
    const char *const *arguments;
    char **environment;
    char *stack;
    int output;
};

enum { STACK_BYTES = 1 << 16 };

/* glibc's own name for clone, which sanitizers do not intercept. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

/* These two share the job's memory, so they make raw system calls only. */
static int become_program(void *argument) {
    const struct launch *launch = argument;
    if (launch->output == STDOUT_FILENO) {
        syscall(SYS_fcntl, STDOUT_FILENO, F_SETFD, 0);
    } else {
        syscall(SYS_dup3, launch->output, STDOUT_FILENO, 0);
    }
    syscall(SYS_execve, launch->arguments[0], launch->arguments, launch->environment);
    return 127;
}

/* exec turns a child's exit signal back into SIGCHLD. So the job's own child is this one, which
 * never execs, and the program is its grandchild. */
static int wait_for_program(void *argument) {
    struct launch *launch = argument;
    const unsigned long default_action[8] = {0};
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, _NSIG / 8);
    int status = 1;
    int child = __clone(become_program, launch->stack + STACK_BYTES,
                        CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    return child < 0 || syscall(SYS_wait4, child, &status, 0, NULL) < 0 || status != 0;
}

static bool run_unnoticed(struct launch *launch) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = 1;
    int child =
        __clone(wait_for_program, launch->stack + 2 * STACK_BYTES, CLONE_VM | CLONE_VFORK, launch);
    while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR) {
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status == 0;
}

bool spawn_and_ask(const char *const *arguments, char *answer, size_t size) {
    int ends[2];
    answer[0] = '\0';
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        return false;
    }
    struct launch launch = {arguments, environment_without_preload(),
                            mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0),
                            ends[1]};
    bool succeeded = launch.environment && launch.stack != MAP_FAILED && run_unnoticed(&launch);
    ssize_t length = read(ends[0], answer, size - 1);
    if (length > 0 && answer[length - 1] == '\n') {
        length--;
    }
    answer[length > 0 ? length : 0] = '\0';
    if (launch.stack != MAP_FAILED) {
        munmap(launch.stack, 2 * STACK_BYTES);
    }
    free(launch.environment);
    close(ends[0]);
    close(ends[1]);
    return succeeded;
}
