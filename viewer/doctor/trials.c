/* Finds out what is traced by recording something small. */
#include "core/embed.h"
#include "viewer/doctor/doctor.h"
#include "viewer/trace/run.h"
#include "viewer/util/subprocess.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EMBED(doctor_sql, "viewer/doctor/doctor.sql");
EMBED(doctor_probe, "viewer/doctor/probe.py");

/* Exit statuses, of probe.py and of `opsum record`. */
enum { NOT_INSTALLED = 3, NOT_FOUND = 127 };

struct trial_run {
    struct subprocess_result child;
    char *trace;
    struct run *run; /* NULL unless the command succeeded */
};

/* `command` has up to four words, and NULLs after them. */
static struct trial_run record(const char *folder, const char *const command[4]) {
    struct trial_run trial = {.trace = format_text("%s/trial.db", folder)};
    char *self = realpath("/proc/self/exe", NULL);
    trial.child = subprocess_capture((const char *[]){self ? self : "opsum", "record", "-o",
                                                      trial.trace, "--", command[0], command[1],
                                                      command[2], command[3], NULL});
    trial.run = trial.child.status == 0 ? run_open(trial.trace) : NULL;
    free(self);
    return trial;
}

static void finish(struct trial_run *trial) {
    run_close(trial->run);
    unlink(trial->trace);
    free(trial->trace);
    subprocess_result_free(&trial->child);
}

static const char *last_line(const char *text) {
    const char *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}

/* The first column of the first row, or NULL. Valid until the next question of that name. */
static const char *ask(const struct trial_run *trial, const char *question, const char *argument) {
    struct store *store = trial->run->stores.items[0];
    sqlite3_stmt *row = store_query(store, doctor_sql, question, "t", argument);
    return store_next(store, row) ? store_column_text(row, 0) : NULL;
}

static bool has_ops(const struct trial_run *trial, enum layer layer) {
    const char *count = ask(trial, "ops", layer_info(layer)->name);
    return count && *count != '0';
}

void doctor_check_recording(struct findings *findings, const char *folder) {
    struct trial_run trial = record(folder, (const char *[4]){"/bin/sh", "-c", ":"});
    if (trial.run) {
        findings_note(findings_of_recording(findings), HEALTH_WORKS,
                      copy_text("the library is preloaded, and traces are written"));
    } else {
        findings_note(findings_of_recording(findings), HEALTH_BROKEN,
                      copy_text(last_line(trial.child.errors)));
    }
    finish(&trial);
}

/* A library is tried through each framework that may use it. */
static void judge_library(struct subject *library, const struct trial_run *trial,
                          const char *framework) {
    const struct layer_info *info = layer_info(library->layer);
    bool traced = has_ops(trial, library->layer);
    if (info->is_device) {
        if (traced) {
            findings_note(library, HEALTH_UNPROVEN,
                          format_text("launches under %s were traced", framework));
        }
        return;
    }
    const char *problem = ask(trial, "problem", info->title);
    const char *version = ask(trial, "meta", info->version_key);
    if (version && traced) {
        findings_note(library, HEALTH_WORKS, format_text("%s, under %s", version, framework));
    } else if (problem) {
        findings_note(library, HEALTH_BROKEN, copy_text(problem));
    }
}

static void judge_framework(struct subject *framework, const struct trial_run *trial) {
    if (!trial->run) {
        findings_note(
            framework, HEALTH_BROKEN,
            format_text("a small job exited with status %d (%s); check that it imports without "
                        "opsum",
                        trial->child.status, last_line(trial->child.errors)));
    } else if (framework->layer == LAYER_COUNT) {
        findings_note(
            framework, HEALTH_ABSENT,
            copy_text("installed, but opsum has no layer for it; the diff of a job that loads it "
                      "is incomplete at best"));
    } else if (has_ops(trial, framework->layer)) {
        findings_note(framework, HEALTH_WORKS, copy_text(last_line(trial->child.output)));
    } else {
        const char *problem = ask(trial, "problem", framework->title);
        findings_note(
            framework, HEALTH_BROKEN,
            copy_text(problem ? problem : "its ops were not traced, for no known reason"));
    }
}

static void try_framework(struct findings *findings, struct subject *framework, const char *folder,
                          const char *interpreter) {
    struct trial_run trial = record(
        folder, (const char *[4]){interpreter, "-c", doctor_probe, framework->python_module});
    if (trial.child.status != NOT_INSTALLED && trial.child.status != NOT_FOUND) {
        judge_framework(framework, &trial);
    } else if (framework->layer != LAYER_COUNT) {
        findings_note(framework, HEALTH_ABSENT, format_text("not installed for %s", interpreter));
    }
    for (enum layer layer = 0; trial.run && layer < LAYER_COUNT; layer++) {
        if (layer_info(layer)->is_library) {
            judge_library(findings_of_layer(findings, layer), &trial, framework->title);
        }
    }
    finish(&trial);
}

void doctor_check_python(struct findings *findings, const char *folder, const char *interpreter) {
    for (int64_t i = 0; i < findings->subjects.count; i++) {
        struct subject *subject = &findings->subjects.items[i];
        if (subject->python_module) {
            try_framework(findings, subject, folder, interpreter);
        }
    }
}
