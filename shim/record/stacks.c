#include "shim/record/stacks.h"

#include "core/hints.h"
#include "shim/layer.h"
#include "shim/record/log_writer.h"
#include "shim/support/table.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FRAMES = 64 };

struct frame {
    uintptr_t offset;
    const char *path;
};

struct stack {
    int count;
    void *addresses[MAX_FRAMES];
    struct frame frames[MAX_FRAMES];
};

static int (*_Atomic backtrace_of)(void **addresses, int size);
static char program[PATH_MAX];

/* libunwind 1.6 opens a pipe to test addresses. If the job closes it and opens files under the same
 * numbers, libunwind would read and write those. */
static struct {
    int number;
    ino_t inode;
} pipe_ends[2];

static ino_t pipe_inode(int number) {
    struct stat status;
    return fstat(number, &status) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

static bool pipe_is_intact(void) {
    return !pipe_ends[0].inode || (pipe_inode(pipe_ends[0].number) == pipe_ends[0].inode &&
                                   pipe_inode(pipe_ends[1].number) == pipe_ends[1].inode);
}

static void load_unwinder(void) {
    /* Linked, or loaded globally, it would take over the job's exception handling. */
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    int (*function)(void **, int) = library ? dlsym(library, "unw_backtrace") : NULL;
    int next_free[2];
    if (!function || pipe2(next_free, O_CLOEXEC) != 0) {
        recorder.notice(NOTICE_INFO, "--stacks needs libunwind.so.8: install libunwind8");
        return;
    }
    close(next_free[0]);
    close(next_free[1]);
    function((void *[1]){0}, 1);
    for (int i = 0; i < 2; i++) {
        pipe_ends[i].number = next_free[i];
        pipe_ends[i].inode = pipe_inode(next_free[i]);
    }
    if (!realpath("/proc/self/exe", program)) {
        program[0] = '\0';
    }
    backtrace_of = function;
}

static int place_frames(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct stack *stack = context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        for (int j = 0; segment->p_type == PT_LOAD && segment->p_flags & PF_X && j < stack->count;
             j++) {
            uintptr_t offset = (uintptr_t)stack->addresses[j] - object->dlpi_addr;
            if (offset - segment->p_vaddr < segment->p_memsz) {
                stack->frames[j] =
                    (struct frame){offset, object->dlpi_name[0] ? object->dlpi_name : program};
            }
        }
    }
    return 0;
}

RARE const struct stack *stack_take(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unwinder);
    int (*function)(void **, int) = backtrace_of;
    if (function && !pipe_is_intact()) {
        backtrace_of = function = NULL;
        recorder.notice(NOTICE_INFO, "the job closed libunwind's pipe, so later ops have no stack");
    }
    struct stack *stack = function ? calloc(1, sizeof *stack) : NULL;
    if (stack) {
        stack->count = function(stack->addresses, MAX_FRAMES);
        dl_iterate_phdr(place_frames, stack);
    }
    return stack;
}

RARE int64_t stack_log(const struct stack *stack) {
    bool is_new;
    uint64_t hash = hash_bytes(0, stack->frames, sizeof stack->frames);
    struct text_record record = {log_intern(RECORD_STACK, hash, &is_new)};
    if (!is_new) {
        return record.id;
    }
    log_tail_bytes(&(char){TEXT_PRESENT}, 1);
    for (int i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        /* The first frame is always the shim's own. */
        if (frame->path && frame->path != stack->frames[0].path) {
            char line[1024];
            snprintf(line, sizeof line, "%lx %.1000s\n", (unsigned long)frame->offset, frame->path);
            log_tail_bytes(line, strlen(line));
        }
    }
    log_tail_bytes("", 1);
    log_write_with_tail(RECORD_STACK, &record, sizeof record);
    return record.id;
}

void stack_free(const struct stack *stack) { free((void *)stack); }
