#include "shim/record/scopes.h"

#include "core/hints.h"
#include "shim/record/log_writer.h"
#include "shim/record/steps.h"
#include "shim/support/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A graph of more nodes than this loses the links of its oldest. */
enum { NODE_LINK_COUNT = 1 << 18, KEPT_TEXT_LIMIT = 1 << 18 };

struct node_link {
    uint64_t group, key;
    int64_t op;
    struct source_location place;
};

static _Atomic int64_t epoch, region;
static const struct interpreter *_Atomic interpreter;

static struct {
    struct node_link *node_links;
    struct table texts;
    struct source_location last_place;
    int64_t node_count;
} kept;

void scopes_forked(void) {
    memset(&kept, 0, sizeof kept);
    region = 0;
}

int64_t scope_epoch(void) { return epoch; }

int64_t scope_region(void) { return region; }

void scope_cross_region(int64_t op) {
    region = op;
    epoch++;
}

void scope_set_interpreter(const struct interpreter *given) { interpreter = given; }

struct source_location scope_locate(void) {
    struct source_location place = {0};
    if (interpreter) {
        interpreter->locate(&place);
    }
    return place;
}

struct callee scope_new_call(void) {
    return interpreter ? interpreter->new_call() : (struct callee){CALLEE_NONE, NULL};
}

RARE void scope_name_tensors(void) {
    if (interpreter) {
        interpreter->name_tensors();
    }
}

void scope_refine_place(struct source_location *place, const struct source_location *given) {
    struct thread *thread = thread_peek();
    if (given->module && place->module && place->module[0] && given->module[0]) {
        snprintf(thread->module_path, sizeof thread->module_path, "%s.%s", place->module,
                 given->module);
        place->module = thread->module_path;
    } else if (given->module && (!place->module || given->module[0])) {
        place->module = given->module;
    }
    if (given->file) {
        bool is_called_by_user = !given->user_file && source_is_installed(given->file);
        if (is_called_by_user && !place->user_file && place->file &&
            !source_is_installed(place->file)) {
            place->user_file = place->file;
            place->user_line = place->line;
        } else if (!is_called_by_user) {
            place->user_file = given->user_file;
            place->user_line = given->user_line;
        }
        place->file = given->file;
        place->line = given->line;
    }
    place->stack = hash_bytes(place->stack, &given->stack, sizeof given->stack);
}

/* One op's text is most often the same as the last one's. */
HOT static const char *keep_text(const char *text, const char *last_kept) {
    if (!text || text == last_kept || (last_kept && strcmp(text, last_kept) == 0)) {
        return text ? last_kept : NULL;
    }
    uint64_t hash = hash_text(0, text);
    struct table_entry *entry = kept.texts.count < KEPT_TEXT_LIMIT ? table_get(&kept.texts, hash)
                                                                   : table_find(&kept.texts, hash);
    if (entry && !entry->pointer) {
        entry->pointer = strndup(text, NAME_MAX_BYTES);
    }
    return entry ? entry->pointer : NULL;
}

void scope_keep_place(struct source_location *place) {
    place->module = kept.last_place.module = keep_text(place->module, kept.last_place.module);
    place->file = kept.last_place.file = keep_text(place->file, kept.last_place.file);
    place->user_file = kept.last_place.user_file =
        keep_text(place->user_file, kept.last_place.user_file);
}

HOT int64_t scope_site(struct site_record site, const struct counted_name *name,
                       const struct counted_name *api, const struct source_location *place) {
    site.line = place->line;
    site.user_line = place->user_line;
    const uint64_t facts[] = {name->hash,
                              api ? api->hash : 0,
                              (uintptr_t)place->module,
                              (uintptr_t)place->file,
                              (uintptr_t)place->user_file,
                              place->stack,
                              (uint64_t)site.fusion,
                              (uint64_t)site.thread << 32 | (uint32_t)site.line,
                              (uint64_t)site.layer << 32 | (uint32_t)site.phase};
    bool is_new;
    site.id = log_intern(RECORD_SITE, hash_bytes(0, facts, sizeof facts), &is_new);
    if (is_new) {
        const char *texts[] = {
            name->name,    name->stem,  api ? api->name : NULL, api ? api->stem : NULL,
            place->module, place->file, place->user_file};
        for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
            log_tail_text(texts[i], NAME_MAX_BYTES);
        }
        log_write_with_tail(RECORD_SITE, &site, sizeof site);
    }
    return site.id;
}

HOT void scope_api_begin(const char *name) {
    REENTRANCY_GUARD(guard);
    struct thread *thread = guard.thread;
    if (thread && thread->api_depth++ == 0) {
        thread->api.name = name;
        thread->api.number = -1;
        if (!thread->op_depth) {
            step_enter(thread);
        }
    }
}

void scope_api_end(void) {
    struct thread *thread = thread_peek();
    if (thread && thread->api_depth > 0) {
        thread->api_depth--;
    }
}

static struct node_link *node_link_for(uint64_t group, uint64_t key) {
    if (!kept.node_links) {
        kept.node_links = calloc(NODE_LINK_COUNT, sizeof *kept.node_links);
    }
    return kept.node_links ? &kept.node_links[(key + group * 40503) % NODE_LINK_COUNT] : NULL;
}

HOT void scope_node_created(uint64_t group, uint64_t key) {
    REENTRANCY_GUARD(guard);
    struct thread *thread = guard.thread;
    if (!recording || !thread || !(thread->last_op || thread->last_place.file)) {
        return;
    }
    log_lock();
    struct node_link *node_link = node_link_for(group, key);
    if (node_link && (node_link->group != group || node_link->key != key ||
                      !(node_link->op || node_link->place.file))) {
        *node_link = (struct node_link){group, key, thread->last_op, thread->last_place};
    }
    log_unlock();
}

static void record_node(struct thread *thread, struct open_node *node, const char *name,
                        const struct node_link *node_link) {
    struct counted_name counted = thread_count_name(thread, "", name);
    struct node_record record = {.step = thread->step,
                                 .number = counted.number,
                                 .forward_op = node_link ? node_link->op : 0};
    record.id = node->id = ++kept.node_count;
    if (node_link) {
        node->place = node_link->place;
    }
    struct site_record site = {
        .thread = thread->uid_counters->ordinal, .layer = LAYER_COUNT, .phase = PHASE_BACKWARD};
    record.site = scope_site(site, &counted, NULL, &node->place);
    log_write(RECORD_NODE, &record, sizeof record, NULL, 0);
}

HOT void scope_node_begin(const char *name, uint64_t group, uint64_t key) {
    REENTRANCY_GUARD(guard);
    struct thread *thread = guard.thread;
    if (!recording || !thread || thread->node_depth++ >= MAX_OPEN_NODES) {
        return;
    }
    struct open_node *node = &thread->nodes[thread->node_depth - 1];
    *node = (struct open_node){0};
    thread->module_call = 0;
    if (!thread->op_depth && !thread->api_depth) {
        thread->step = step_current();
    }
    log_lock();
    thread_join_uid_counters(thread, true);
    if (step_is_chosen(thread->step) && !recording->options.only_steps && log_writable()) {
        const struct node_link *node_link = node_link_for(group, key);
        record_node(thread, node, name,
                    node_link && node_link->group == group && node_link->key == key ? node_link
                                                                                    : NULL);
    }
    log_unlock();
}

void scope_node_end(void) {
    struct thread *thread = thread_peek();
    if (thread && thread->node_depth > 0) {
        thread->node_depth--;
    }
}

const struct open_node *scope_node(const struct thread *thread) {
    int depth = thread->node_depth < MAX_OPEN_NODES ? thread->node_depth : MAX_OPEN_NODES;
    return depth ? &thread->nodes[depth - 1] : NULL;
}

void scope_optimizer_begin(void) {
    REENTRANCY_GUARD(guard);
    if (guard.thread) {
        guard.thread->optimizer_depth++;
    }
}
