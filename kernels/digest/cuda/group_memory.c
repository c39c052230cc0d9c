#include "kernels/digest/cuda/group_memory.h"

#include <pthread.h>
#include <stdlib.h>

enum { BYTES = GROUPS_PER_LAUNCH * sizeof(struct gpu_group) };

_Static_assert(GROUP_COUNTERS == 2 * ARENA_PAGES, "each page of both arenas has a counter");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct group_memory *in_use;

struct stream_question {
    CUstream stream;
    unsigned long long id;
};

static CUresult ask_stream_id(void *argument) {
    struct stream_question *question = argument;
    return cuda.cuStreamGetId(question->stream, &question->id);
}

/* Pinned memory stands in where the device has none to spare. */
static struct group_memory *borrow(struct context_state *context_state,
                                   unsigned long long stream_id) {
    struct group_memory *memory = malloc(sizeof *memory);
    struct loan loan;
    if (!memory || !(arena_lend(&context_state->device, BYTES, &loan) ||
                     arena_lend(&context_state->pinned, BYTES, &loan))) {
        free(memory);
        return NULL;
    }
    int first_page = (int)(loan.offset / ARENA_PAGE_BYTES);
    int first_counter =
        loan.arena == &context_state->device ? first_page : ARENA_PAGES + first_page;
    *memory =
        (struct group_memory){in_use, context_state->context_id, stream_id, loan, first_counter, 0};
    in_use = memory;
    return memory;
}

/* By the stream's id: a handle is used again, and a default stream's means another in each thread
 * or context. */
struct group_memory *group_memory_take(struct context_state *context_state, CUstream stream) {
    struct stream_question question = {stream, 0};
    if (driver_task_run(
            &(struct driver_task){context_state->context, stream, ask_stream_id, &question})) {
        return NULL;
    }
    pthread_mutex_lock(&lock);
    struct group_memory *memory = in_use;
    while (memory &&
           (memory->context_id != context_state->context_id || memory->stream_id != question.id)) {
        memory = memory->next;
    }
    if (!memory) {
        memory = borrow(context_state, question.id);
    }
    if (memory) {
        memory->users++;
    }
    pthread_mutex_unlock(&lock);
    return memory;
}

struct group_memory *group_memory_share(struct group_memory *memory) {
    pthread_mutex_lock(&lock);
    memory->users++;
    pthread_mutex_unlock(&lock);
    return memory;
}

void group_memory_release(struct group_memory *memory) {
    if (!memory) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (--memory->users == 0) {
        struct group_memory **link = &in_use;
        while (*link != memory) {
            link = &(*link)->next;
        }
        *link = memory->next;
        arena_take_back(&memory->loan);
        free(memory);
    }
    pthread_mutex_unlock(&lock);
}
