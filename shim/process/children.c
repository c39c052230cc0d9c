#include "shim/process/children.h"

#include "shim/record/log_writer.h"
#include "shim/support/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#define WRAPPED(X) X(execv) X(execve) X(execvp) X(execvpe) X(posix_spawn) X(posix_spawnp)

/* Found beforehand, because the child of a vfork may not call dlsym. */
static struct {
#define X(name) __typeof__(&(name)) name; /* NOLINT(bugprone-macro-parentheses) */
    WRAPPED(X)
#undef X
} next;

void children_start(void) {
#define X(name) next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name);
    WRAPPED(X)
#undef X
}

static void watch(const char *program, char *const *envp) {
    if (!next.posix_spawnp) { /* called before any constructor */
        children_start();
    }
    if (!recording ||
        (environment_find(envp, "LD_PRELOAD") && environment_find(envp, SPOOL_VARIABLE))) {
        return;
    }
    int saved_errno = errno;
    /* A caller that searches PATH itself tries each folder in turn. */
    if (!strchr(program, '/') || access(program, X_OK) == 0) {
        log_note_escape(basename(program));
    }
    errno = saved_errno;
}

#pragma GCC visibility push(default)

int execv(const char *path, char *const argv[]) {
    watch(path, environ);
    return next.execv(path, argv);
}

int execve(const char *path, char *const argv[], char *const envp[]) {
    watch(path, envp);
    return next.execve(path, argv, envp);
}

int execvp(const char *file, char *const argv[]) {
    watch(file, environ);
    return next.execvp(file, argv);
}

int execvpe(const char *file, char *const argv[], char *const envp[]) {
    watch(file, envp);
    return next.execvpe(file, argv, envp);
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    watch(path, envp);
    return next.posix_spawn(pid, path, file_actions, attrp, argv, envp);
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *file_actions,
                 const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    watch(file, envp);
    return next.posix_spawnp(pid, file, file_actions, attrp, argv, envp);
}

#pragma GCC visibility pop
