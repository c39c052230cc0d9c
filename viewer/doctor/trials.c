/* Finds out what is traced by recording something small. */
#include "core/embed.h"
#include "viewer/doctor/doctor.h"
#include "viewer/trace/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EMBED(doctor_sql, "viewer/doctor/doctor.sql");
EMBED(doctor_probe, "viewer/doctor/probe.py");

enum { NOT_INSTALLED = 3, NOT_FOUND = 127 };

struct trial {
    struct subprocess_result child;
    char *trace;
    struct run *run; /* NULL unless the command succeeded */
};

/* `command` has up to four words, and NULLs after them. */
static struct trial record(const char *folder, const char *const command[4]) {
    struct trial trial = {.trace = format_text("%s/trial.db", folder)};
    char *self = realpath("/proc/self/exe", NULL);
    trial.child =
        subprocess_capture((const char *[]){self ? self : "opsum", "record", "-o", trial.trace, "--",
                                   command[0], command[1], command[2], command[3], NULL});
    trial.run = trial.child.status == 0 ? run_open(trial.trace) : NULL;
    free(self);
    return trial;
}

static void finish(struct trial *trial) {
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
static const char *ask(const struct trial *trial, const char *question, const char *argument) {
    struct store *store = trial->run->stores.items[0];
    sqlite3_stmt *row = store_query(store, doctor_sql, question, "t", argument);
    return store_next(store, row) ? column_text(row, 0) : NULL;
}

static bool has_ops(const struct trial *trial, const char *layer) {
    const char *count = ask(trial, "ops", layer);
    return count && *count != '0';
}

void check_recording(struct findings *findings, const char *folder) {
    struct trial trial = record(folder, (const char *[4]){"/bin/sh", "-c", ":"});
    if (trial.run) {
        note_finding(findings, SUBJECT_RECORDING, HEALTH_WORKS,
                     copy_text("the library is preloaded, and traces are written"));
    } else {
        note_finding(findings, SUBJECT_RECORDING, HEALTH_BROKEN,
                     copy_text(last_line(trial.child.errors)));
    }
    finish(&trial);
}

static void judge_inner_layers(struct findings *findings, const struct trial *trial,
                               const char *framework) {
    const char *problem = ask(trial, "problem", "oneDNN");
    const char *version = ask(trial, "meta", "onednn.version");
    if (version && has_ops(trial, "onednn")) {
        note_finding(findings, SUBJECT_ONEDNN, HEALTH_WORKS,
                     format_text("%s, under %s", version, framework));
    } else if (problem) {
        note_finding(findings, SUBJECT_ONEDNN, HEALTH_BROKEN, copy_text(problem));
    }
    if (has_ops(trial, "cuda")) {
        note_finding(findings, SUBJECT_CUDA, HEALTH_UNPROVEN,
                     format_text("launches under %s were traced", framework));
    }
}

static const struct framework {
    const char *module, *title;
    enum subject subject;
    bool has_layer;
} frameworks[] = {
    {"torch", "PyTorch", SUBJECT_TORCH, true},
    {"paddle", "Paddle", SUBJECT_PADDLE, true},
    {"tensorflow", "TensorFlow", SUBJECT_TENSORFLOW, false},
    {"onnxruntime", "ONNX Runtime", SUBJECT_ONNXRUNTIME, false},
};

static void judge(struct findings *findings, const struct framework *framework,
                  struct trial *trial) {
    enum subject subject = framework->subject;
    if (!trial->run) {
        note_finding(
            findings, subject, HEALTH_BROKEN,
            format_text("a small job exited with status %d (%s); check that it imports without "
                        "opsum",
                        trial->child.status, last_line(trial->child.errors)));
    } else if (!framework->has_layer) {
        note_finding(
            findings, subject, HEALTH_ABSENT,
            copy_text("installed, but opsum has no layer for it; the diff of a job that loads it "
                      "is incomplete at best"));
    } else if (has_ops(trial, framework->module)) {
        note_finding(findings, subject, HEALTH_WORKS, copy_text(last_line(trial->child.output)));
    } else {
        const char *problem = ask(trial, "problem", framework->title);
        note_finding(findings, subject, HEALTH_BROKEN,
                     copy_text(problem ? problem : "its ops were not traced, for no known reason"));
    }
    if (trial->run) {
        judge_inner_layers(findings, trial, framework->title);
    }
}

void check_python(struct findings *findings, const char *folder, const char *interpreter) {
    for (int64_t i = 0; i < COUNT_OF(frameworks); i++) {
        const struct framework *framework = &frameworks[i];
        struct trial trial =
            record(folder, (const char *[4]){interpreter, "-c", doctor_probe, framework->module});
        if (trial.child.status != NOT_INSTALLED && trial.child.status != NOT_FOUND) {
            judge(findings, framework, &trial);
        } else if (framework->has_layer) {
            note_finding(findings, framework->subject, HEALTH_ABSENT,
                         format_text("not installed for %s", interpreter));
        }
        finish(&trial);
    }
}
