#include "viewer/trace/gaps.h"

#include "core/error.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SENTENCE = 4096 };

static bool same_option(const char *const paths[2], const char *key, const char *of_a,
                        const char *of_b, const char *remedy) {
    return strcmp(of_a ? of_a : "", of_b ? of_b : "") == 0 ||
           FAIL("%s has %s %s but %s has %s, so they cannot be compared; record both with %s",
                paths[0], key, of_a ? of_a : "none", paths[1], of_b ? of_b : "none", remedy);
}

/* Like the first file of `model`. */
static bool all_digest_like(const struct run *run, const struct run *model) {
    const struct file_facts *a = model->facts;
    for (int64_t i = 0; i < run->stores.count; i++) {
        const char *paths[2] = {store_path(model->stores.items[0]),
                                store_path(run->stores.items[i])};
        const struct file_facts *b = &run->facts[i];
        if (!same_option(paths, "hash", a->hash, b->hash, "the same --hash") ||
            !same_option(paths, "precision", a->precision, b->precision, "the same --precision") ||
            !same_option(paths, "sketch_version", a->sketch_version, b->sketch_version,
                         "the same version of opsum")) {
            return false;
        }
    }
    return true;
}

bool gaps_check_digests(const struct run *a, const struct run *b) {
    return all_digest_like(a, a) && all_digest_like(b, a);
}

bool has_ops(const struct process_list *process_list) {
    return process_list->processes.count > 0 ||
           FAIL("nothing to compare: %s holds no ops; `opsum show` lists its notices, and `opsum "
                "doctor` says what can be traced",
                process_list->run->path);
}

/* As a pool does with its processes, once it has their results. */
static bool is_dismissed(const struct process *process) {
    return process->is_helper &&
           (process->exit_status == 128 + SIGTERM || strcmp(process->ending, "vanished") == 0);
}

bool gaps_has_ended(const struct process *process) {
    return is_dismissed(process) || strcmp(process->ending, "exit") == 0 ||
           strcmp(process->ending, "exec") == 0;
}

bool gaps_same_choice_of_ops(const struct process *a, const struct process *b) {
    static const char *const keys[] = {"steps", "only", "skip"};
    bool is_same = true;
    for (int64_t i = 0; i < COUNT_OF(keys) && is_same; i++) {
        char *of_a = recording_option(a->store, keys[i]);
        char *of_b = recording_option(b->store, keys[i]);
        is_same = strcmp(of_a ? of_a : "", of_b ? of_b : "") == 0;
        free(of_a);
        free(of_b);
    }
    return is_same;
}

void add_sentence(json_t *sentences, const char *format, ...) {
    char text[MAX_SENTENCE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_t *sentence = json_from_text(text);
    bool known = false;
    FOR_ITEMS(other, sentences) { known = known || json_equal(other, sentence); }
    if (!known) {
        json_array_append(sentences, sentence);
    }
    json_decref(sentence);
}

void add_sentences(json_t *sentences, const json_t *more) {
    FOR_ITEMS(sentence, more) { add_sentence(sentences, "%s", json_string_value(sentence)); }
}

/* Returns whether there was one. A parent may stop its workers in any way, once it has what it
 * needs. */
static bool add_bad_ending(json_t *gaps, const struct process *process, const char *name) {
    if (process->is_worker || is_dismissed(process)) {
        return false;
    }
    if (strcmp(process->ending, "signal") == 0) {
        add_sentence(gaps, "%s (%s) died of signal %" PRId64, name, process->role,
                     process->exit_status - 128);
    } else if (strcmp(process->ending, "vanished") == 0) {
        add_sentence(gaps, "%s (%s) ended without an exit: it was killed, or it crashed", name,
                     process->role);
    } else if (!*process->ending) {
        add_sentence(gaps, "%s (%s) is still running", name, process->role);
    } else {
        return false;
    }
    return true;
}

void gaps_add(json_t *gaps, const struct process_list *process_list, const char *name) {
    bool ended_badly = false;
    for (int64_t i = 0; i < process_list->processes.count; i++) {
        if (add_bad_ending(gaps, &process_list->processes.items[i], name)) {
            ended_badly = true;
        }
    }
    for (int64_t i = 0; i < process_list->run->stores.count; i++) {
        const struct file_facts *facts = &process_list->run->facts[i];
        for (int64_t j = 0; j < facts->bad_roots.count && !ended_badly; j++) {
            add_sentence(gaps, "%s%s", name, facts->bad_roots.items[j]);
        }
        for (int64_t j = 0; j < facts->losses.count; j++) {
            add_sentence(gaps, "%s%s", name, facts->losses.items[j]);
        }
    }
}

/* Of the first process that failed, or else of the command; 0 if none did. */
static int64_t failure_status(const struct process_list *process_list) {
    for (int64_t i = 0; i < process_list->processes.count; i++) {
        const struct process *process = &process_list->processes.items[i];
        if (!process->is_worker && !is_dismissed(process) && process->exit_status > 0) {
            return process->exit_status;
        }
    }
    int64_t status = 0;
    for (int64_t i = 0; i < process_list->run->stores.count && status == 0; i++) {
        status = process_list->run->facts[i].failure_status;
    }
    return status;
}

void gaps_add_lone_failure(json_t *gaps, const struct process_list *a,
                           const struct process_list *b) {
    int64_t of_a = failure_status(a);
    int64_t of_b = failure_status(b);
    if (of_a != 0 && of_b == 0) {
        add_sentence(gaps, "A exited with status %" PRId64 ", and B with 0", of_a);
    } else if (of_b != 0 && of_a == 0) {
        add_sentence(gaps, "B exited with status %" PRId64 ", and A with 0", of_b);
    }
}

void gaps_add_caveats(json_t *caveats, const struct process_list *process_list) {
    for (int64_t i = 0; i < process_list->run->stores.count; i++) {
        const struct file_facts *facts = &process_list->run->facts[i];
        if (facts->precision && strcmp(facts->precision, "exact") != 0) {
            add_sentence(caveats, "The digests are of rounded values, so tensors that count as "
                                  "equal may differ a little.");
        }
        if (facts->spares_indexed) {
            add_sentence(caveats,
                         "Under --inputs touched, a stray write to a large tensor that ops "
                         "only index is seen only if they read it.");
        }
        if (facts->has_opaque_code) {
            add_sentence(caveats, "The job ran compiled code. Its values were compared only where "
                                  "traced ops read them.");
        }
        if (facts->has_unlisted_launches) {
            add_sentence(caveats,
                         "CUDA launches were not traced, so a kernel that the job launched "
                         "itself was not seen.");
        }
    }
    for (int64_t i = 0; i < process_list->processes.count; i++) {
        const struct process *process = &process_list->processes.items[i];
        if (process->filtered || process->steps_chosen) {
            add_sentence(caveats, "--steps, --only or --skip left ops out. What those wrote counts "
                                  "as coming from outside.");
        }
        if (!process->is_worker && process->exit_status > 0 &&
            strcmp(process->ending, "exit") == 0) {
            add_sentence(caveats,
                         "The job exited with status %" PRId64
                         ", so it may not have done all its work.",
                         process->exit_status);
        }
    }
}
