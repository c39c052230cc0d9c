#include "shim/cuda/parameters.h"

#include "shim/support/table.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table known;

static size_t used_bytes(const struct parameter_layout *layout) {
    return offsetof(struct parameter_layout, places) + layout->count * sizeof *layout->places;
}

static void ask(CUfunction kernel, bool is_library_kernel, struct parameter_layout *layout) {
    for (layout->count = 0; layout->count < MAX_PARAMETERS; layout->count++) {
        size_t position = (size_t)layout->count, offset, size;
        CUresult result =
            is_library_kernel
                ? cuda.cuKernelGetParamInfo((CUkernel)kernel, position, &offset, &size)
                : cuda.cuFuncGetParamInfo(kernel, position, &offset, &size);
        if (result != CUDA_SUCCESS) {
            return;
        }
        layout->places[position].offset = (uint16_t)offset;
        layout->places[position].size = (uint16_t)size;
    }
}

static bool recall(CUfunction kernel, struct parameter_layout *layout) {
    pthread_mutex_lock(&lock);
    const struct table_entry *entry = table_find(&known, (uintptr_t)kernel);
    bool is_known = entry && entry->pointer;
    if (is_known) {
        memcpy(layout, entry->pointer, used_bytes(entry->pointer));
    }
    pthread_mutex_unlock(&lock);
    return is_known;
}

static void remember(CUfunction kernel, const struct parameter_layout *layout) {
    pthread_mutex_lock(&lock);
    struct table_entry *entry = table_get(&known, (uintptr_t)kernel);
    if (entry && !entry->pointer && (entry->pointer = malloc(used_bytes(layout)))) {
        memcpy(entry->pointer, layout, used_bytes(layout));
    }
    pthread_mutex_unlock(&lock);
}

/* The driver does not say which error a handle of the other kind gets. */
void parameters_find(CUfunction kernel, struct parameter_layout *layout) {
    if (recall(kernel, layout)) {
        return;
    }
    ask(kernel, false, layout);
    if (layout->count == 0 && cuda.cuKernelGetParamInfo) {
        ask(kernel, true, layout);
    }
    remember(kernel, layout);
}

void parameters_forget(void) {
    pthread_mutex_lock(&lock);
    for (int64_t i = 0; i < known.capacity; i++) {
        free(known.entries[i].pointer);
    }
    table_clear(&known);
    pthread_mutex_unlock(&lock);
}
