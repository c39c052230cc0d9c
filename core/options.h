/* The record options, parsed once by the outermost process and shared with all the others. */
#ifndef OPSUM_CORE_OPTIONS_H
#define OPSUM_CORE_OPTIONS_H

#include "core/summary.h"

enum { GLOBS_BYTES = 4096, MAX_STEP_RANGES = 256 };

enum check_depth { CHECK_NONE, CHECK_SAMPLE, CHECK_ALL };

/* Patterns one after another, each with its NUL, and then an empty one. */
struct globs {
    char text[GLOBS_BYTES];
};

/* Rising, and apart from each other. An open range ends at INT64_MAX. */
struct step_ranges {
    int64_t count;
    struct {
        int64_t first, last;
    } items[MAX_STEP_RANGES];
};

struct record_options {
    struct digest_options digest;
    struct step_ranges steps; /* at least one */
    int64_t keep_steps;       /* 0 to keep all */
    int64_t max_size;         /* 0 for no limit */
    int64_t capture_limit;
    int64_t batch; /* the rows of the job's batches; 0 if not given */
    enum check_depth verify;
    uint8_t step_at_forward, all_inputs, inner, stacks;
    uint8_t touched_inputs; /* --inputs touched */
    uint8_t only_steps;     /* --detail steps */
    uint8_t capture_nan, against, stop;
    struct globs only, skip, capture;
};

#endif
