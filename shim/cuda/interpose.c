#include "shim/cuda/interpose.h"

#include "shim/cuda/thunks.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct binding {
    struct binding *next;
    const void *caller;
    void *function;
};

struct search {
    const char *prefix;
    int to_skip;
    char *path;
};

static int match_library(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    if (strncmp(basename(object->dlpi_name), search->prefix, strlen(search->prefix)) != 0 ||
        search->to_skip-- > 0) {
        return 0;
    }
    snprintf(search->path, PATH_MAX, "%s", object->dlpi_name);
    return 1;
}

bool find_loaded_library(const char *prefix, char path[PATH_MAX]) {
    return dl_iterate_phdr(match_library, &(struct search){prefix, 0, path});
}

static const char *file_of(const void *address) {
    Dl_info info;
    return address && dladdr(address, &info) && info.dli_fname ? info.dli_fname : "";
}

/* In a library or its dependencies. The handle is kept, so that the function stays in place. */
static void *find_under(const char *path, const char *name) {
    void *handle = path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = handle ? thunk_unwrap(dlsym(handle, name)) : NULL;
    if (function && strcmp(file_of(function), file_of((void *)find_under)) != 0) {
        return function;
    }
    if (handle) {
        dlclose(handle);
    }
    return NULL;
}

/* Whatever their versions. */
static bool in_same_library(const void *a, const void *b) {
    const char *name = basename(file_of(a));
    return strncmp(name, basename(file_of(b)), strcspn(name, ".") + 1) == 0;
}

static void *look_up(const char *name, const void *caller) {
    void *next = thunk_unwrap(dlsym(RTLD_NEXT, name));
    /* Only to keep it in place too: the job may close its library, and load it again elsewhere. */
    find_under(file_of(next), name);
    void *own = find_under(file_of(caller), name);
    void *function = own && (!next || in_same_library(own, next)) ? own : next;
    /* A tail call or a foreign-function interface hides the true caller. */
    char path[PATH_MAX];
    for (int i = 0; !function && dl_iterate_phdr(match_library, &(struct search){"", i, path});
         i++) {
        function = find_under(path, name);
    }
    return function;
}

static void *look_up_beside(const char *name, const void *function) {
    void *own = find_under(file_of(function), name);
    return own ? own : look_up(name, function);
}

static void *find_once(struct binding *_Atomic *known, const char *name, const void *caller,
                       void *(*find)(const char *name, const void *caller)) {
    for (const struct binding *binding = *known; binding; binding = binding->next) {
        if (binding->caller == caller) {
            return binding->function;
        }
    }
    int saved_errno = errno;
    void *function = find(name, caller);
    dlerror(); /* the job must not find our failures */
    struct binding *binding = function ? malloc(sizeof *binding) : NULL;
    if (binding) {
        *binding = (struct binding){*known, caller, function};
        while (!atomic_compare_exchange_weak(known, &binding->next, binding)) {
        }
    }
    errno = saved_errno;
    return function;
}

void *interpose_find(struct binding *_Atomic *known, const char *name, const void *caller) {
    void *real = thunk_take_real();
    return real ? real : find_once(known, name, caller, look_up);
}

void *interpose_find_beside(struct binding *_Atomic *known, const char *name,
                            const void *function) {
    return find_once(known, name, function, look_up_beside);
}
