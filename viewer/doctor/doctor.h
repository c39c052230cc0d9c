/* The checks of `opsum doctor`. They yield findings, and print nothing. One thread at a time. */
#ifndef OPSUM_VIEWER_DOCTOR_DOCTOR_H
#define OPSUM_VIEWER_DOCTOR_DOCTOR_H

#include "core/memory.h"
#include "viewer/util/subprocess.h"

#include <stdbool.h>

/* In rising order: a later finding of a subject replaces a lesser one. */
enum health { HEALTH_ABSENT, HEALTH_WORKS, HEALTH_UNPROVEN, HEALTH_BROKEN };

enum subject {
    SUBJECT_RECORDING,
    SUBJECT_TORCH,
    SUBJECT_PADDLE,
    SUBJECT_ONEDNN,
    SUBJECT_CUDA,
    SUBJECT_TENSORFLOW,
    SUBJECT_ONNXRUNTIME,
    SUBJECT_COUNT
};

/* Starts zeroed. Owns its texts, which are NULL for subjects that nothing was found of. */
struct findings {
    enum health health[SUBJECT_COUNT];
    char *text[SUBJECT_COUNT];
};

/* Takes `text`. */
void note_finding(struct findings *findings, enum subject subject, enum health health, char *text);

/* These keep their traces in `folder`, and remove them. */
void check_recording(struct findings *findings, const char *folder);
void check_python(struct findings *findings, const char *folder, const char *interpreter);

/* The file that the kernel would run for the command, through `env` and "#!" lines. NULL after a
 * report. The caller frees it. */
char *find_program(char *const *command);
bool is_python(const char *program);
void check_program(struct findings *findings, const char *program);

#endif
