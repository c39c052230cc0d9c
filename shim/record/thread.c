#include "shim/record/thread.h"

#include "core/hints.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local struct thread *this_thread __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key;
static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static bool has_exit_key;

static struct uid_counters main_uid_counters;
static int last_ordinal;

static void free_thread(void *thread) {
    struct uid_counters *uid_counters = &((struct thread *)thread)->own_uid_counters;
    for (int64_t i = 0; i < uid_counters->by_stem.capacity; i++) {
        free(uid_counters->by_stem.entries[i].pointer);
    }
    table_clear(&uid_counters->by_stem);
    table_clear(&uid_counters->by_name);
    free(((struct thread *)thread)->writes);
    free(thread);
    this_thread = NULL;
}

static void create_exit_key(void) { has_exit_key = !pthread_key_create(&exit_key, free_thread); }

RARE struct thread *thread_create(void) {
    this_thread = calloc(1, sizeof *this_thread);
    pthread_once(&exit_key_once, create_exit_key);
    if (this_thread) {
        this_thread->owner = &this_thread;
    }
    if (this_thread && has_exit_key) {
        pthread_setspecific(exit_key, this_thread);
    }
    return this_thread;
}

struct open_region *thread_region(struct thread *thread) {
    if (!thread || thread->region_depth == 0) {
        return NULL;
    }
    int depth = thread->region_depth < MAX_OPEN_REGIONS ? thread->region_depth : MAX_OPEN_REGIONS;
    return &thread->regions[depth - 1];
}

bool thread_in_opaque_region(struct thread *thread) {
    const struct open_region *region = thread_region(thread);
    return region && !region->is_seen;
}

struct thread *thread_lend(void) {
    return this_thread;
}

struct thread *thread_use(struct thread *thread) {
    struct thread *previous = this_thread;
    this_thread = thread;
    return previous;
}

bool thread_is_borrowed(void) { return this_thread && this_thread->owner != &this_thread; }

void thread_forked(void) {
    struct thread *thread = this_thread;
    main_uid_counters = (struct uid_counters){0};
    last_ordinal = 0;
    if (!thread) {
        return;
    }
    thread->uid_counters = NULL;
    thread->last_op = thread->write_count = 0;
    thread->api.number = -1;
    for (int i = 0; i < MAX_OPEN_OPS; i++) {
        thread->ops[i].id = 0;
        thread->ops[i].hashed = thread->ops[i].capturing = false;
    }
    for (int i = 0; i < MAX_OPEN_NODES; i++) {
        thread->nodes[i].id = 0;
    }
    for (int i = 0; i < MAX_OPEN_REGIONS; i++) {
        thread->regions[i].op = thread->regions[i].first_write = 0;
    }
}

RARE bool thread_is_main(void) { return syscall(SYS_gettid) == getpid(); }

void thread_join_uid_counters(struct thread *thread, bool works_for_main) {
    if (thread->uid_counters) {
        return;
    }
    if (works_for_main || thread_is_main()) {
        thread->uid_counters = &main_uid_counters;
    } else {
        thread->own_uid_counters.ordinal = ++last_ordinal;
        thread->uid_counters = &thread->own_uid_counters;
    }
}

static bool is_word_character(unsigned char c) {
    return c == '_' || c >= 0x80 || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

static const char *without_prefix(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

/* "aten::addmm" gives "addmm", "c10d::send" "c10d.send", and "void ns::kernel<float>(int)"
 * "ns.kernel". */
static size_t append_short_name(char *stem, size_t length, const char *name) {
    static const char anonymous[] = "(anonymous namespace)::";
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        name = without_prefix(name, layer_info((enum layer)layer)->name_prefix);
    }
    name = without_prefix(without_prefix(name, "torch::autograd::"), "void ");
    for (const char *at = name; *at && length < STEM_BYTES - 1; at++) {
        if (*at == '(' && strncmp(at, anonymous, sizeof anonymous - 1) == 0) {
            at += sizeof anonymous - 2;
        } else if ((*at == '(' || *at == '<') && at > name) {
            break;
        } else if (*at == ':' || *at == '.') {
            stem[length++] = '.';
            if (at[1] == ':') {
                at++;
            }
        } else {
            stem[length++] = (char)(is_word_character((unsigned char)*at) ? *at : '_');
        }
    }
    stem[length] = '\0';
    return length;
}

RARE static struct counter *counter_for(struct uid_counters *uid_counters, const char *prefix,
                                        const char *name) {
    char stem[STEM_BYTES];
    char *end = uid_counters->ordinal
                    ? stem + snprintf(stem, STEM_BYTES, "t%d/", uid_counters->ordinal)
                    : stem;
    size_t length = append_short_name(stem, (size_t)(stpcpy(end, prefix) - stem), name);
    struct table_entry *entry = table_get(&uid_counters->by_stem, hash_bytes(0, stem, length));
    if (entry && !entry->pointer &&
        (entry->pointer = calloc(1, sizeof(struct counter) + length + 1))) {
        memcpy(((struct counter *)entry->pointer)->stem, stem, length);
    }
    return entry ? entry->pointer : NULL;
}

HOT struct counted_name thread_count_name(struct thread *thread, const char *prefix,
                                          const char *name) {
    struct counted_name counted = {name, "", hash_text(hash_text(0, prefix), name), 0};
    struct table_entry *entry = table_get(&thread->uid_counters->by_name, counted.hash);
    if (entry && !entry->pointer) {
        entry->pointer = counter_for(thread->uid_counters, prefix, name);
    }
    struct counter *counter = entry ? entry->pointer : NULL;
    if (counter) {
        counted.stem = counter->stem;
        counted.number = counter->step == thread->step ? counter->count : 0;
        counter->step = thread->step;
        counter->count = counted.number + 1;
    }
    return counted;
}

RARE struct counted_name thread_name_in_graph(const char *name,
                                              const struct graph_position *position) {
    uint64_t hash = hash_text(hash_text(0, position->prefix), name);
    struct table_entry *entry = table_get(&main_uid_counters.by_name, hash);
    if (entry && !entry->pointer) {
        entry->pointer = counter_for(&main_uid_counters, position->prefix, name);
    }
    const struct counter *counter = entry ? entry->pointer : NULL;
    return (struct counted_name){name, counter ? counter->stem : "", hash, position->number};
}
