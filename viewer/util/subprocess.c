#include "viewer/util/subprocess.h"

#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Closes the file. */
static char *read_back(int file) {
    off_t size = lseek(file, 0, SEEK_END);
    char *text = allocate(size > 0 ? size + 1 : 1, 1);
    if (size > 0 && pread(file, text, (size_t)size, 0) < 0) {
        text[0] = '\0';
    }
    close(file);
    return text;
}

struct child run_child(const char *const *words) {
    int output = memfd_create("output", MFD_CLOEXEC);
    int errors = memfd_create("errors", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    pid_t pid;
    int status = W_EXITCODE(127, 0);
    if (posix_spawnp(&pid, words[0], &actions, NULL, (char *const *)words, environ) == 0) {
        while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
        }
    }
    posix_spawn_file_actions_destroy(&actions);
    return (struct child){WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                          read_back(output), read_back(errors)};
}

const char *last_line(char *text) {
    for (size_t length = strlen(text); length > 0 && text[length - 1] == '\n';) {
        text[--length] = '\0';
    }
    const char *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}
