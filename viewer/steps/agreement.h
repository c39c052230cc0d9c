/* Compares two runs' summaries of a step. One thread at a time. */
#ifndef OPSUM_VIEWER_STEPS_AGREEMENT_H
#define OPSUM_VIEWER_STEPS_AGREEMENT_H

#include "store/steps.h"

enum step_agreement {
    STEPS_EQUAL,
    STEPS_AGREE,   /* in their weights and in what both hand to the host; the rest is other work */
    STEPS_UNKNOWN, /* they did other work, and have too little in common */
    STEPS_DIFFER,
};

/* Where a step's difference shows. */
enum step_part { PART_WEIGHTS, PART_STATE, PART_READS, PART_OPS };

struct step_comparison {
    enum step_agreement agreement;
    enum step_part part;
    /* Each as one vector; NaN where it was not compared, and infinite where it is off the scale. */
    double gradient_distance, weight_distance, read_distance;
    double distance;         /* the greatest of those, or NaN */
    bool has_unjudged_reads; /* they differ by far more, and are left out of `distance` */
};

/* Of two processes, as their steps are compared in turn. Starts zeroed, but for `is_resumed`. */
struct steps_past {
    bool is_resumed; /* one began at a checkpoint of the other's */
    bool has_other_ops, has_other_logs;
    double drift; /* the greatest distance so far of the gradients or the weights */
};

struct step_comparison steps_compare(const struct step_summary *a, const struct step_summary *b);
/* The same, allowing for running totals, which a log or a resume sets back to zero. */
struct step_comparison steps_compare_next(struct steps_past *past, const struct step_summary *a,
                                          const struct step_summary *b);

#endif
