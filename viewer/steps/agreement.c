#include "viewer/steps/agreement.h"

#include "kernels/digest/sketch.h"

#include <math.h>

/* Host reads that are no further apart than this many times the weights only follow those. */
static const double read_factor = 20;

static bool are_comparable(const struct step_keys *a, const struct step_keys *b) {
    return a->names != 0 && a->names == b->names;
}

static bool differ(const struct step_keys *a, const struct step_keys *b) {
    return are_comparable(a, b) && a->values != b->values;
}

static bool is_cut(const struct step_summary *summary) {
    return summary->may_be_cut && !(summary->traits & STEP_HAS_SNAPSHOT);
}

static bool reads_all_of(const struct step_fingerprint *own, const struct step_fingerprint *other) {
    if (other->read_count > MAX_STEP_READS) {
        return own->reads.values == other->reads.values;
    }
    for (uint32_t i = 0; i < other->read_count; i++) {
        bool is_found = false;
        for (uint32_t j = 0; j < own->read_count && j < MAX_STEP_READS; j++) {
            is_found = is_found || own->read_keys[j] == other->read_keys[i];
        }
        if (!is_found) {
            return false;
        }
    }
    return true;
}

static double distance_of(const struct step_sketch *a, const struct step_sketch *b) {
    double sum = 0;
    for (int i = 0; i < STEP_BUCKETS; i++) {
        double difference = (double)a->buckets[i] - b->buckets[i];
        sum += difference * difference;
    }
    double change = fmax(sqrt(sum), fabs((double)a->l2 - b->l2));
    if (isnan(sum)) {
        return INFINITY;
    }
    return change == 0 ? 0 : change / a->l2;
}

static void measure(const struct step_summary *a, const struct step_summary *b,
                    struct step_comparison *comparison) {
    const uint32_t bad = STEP_HAS_BAD_GRADIENT | STEP_HAS_BAD_WEIGHT;
    const struct step_fingerprint *x = &a->fingerprint;
    const struct step_fingerprint *y = &b->fingerprint;
    if (are_comparable(&x->weights, &y->weights)) {
        comparison->weight_distance = distance_of(&x->weight_sketch, &y->weight_sketch);
        /* A snapshot has its gradients as they were clipped. */
        if (!((a->traits ^ b->traits) & STEP_HAS_SNAPSHOT)) {
            comparison->gradient_distance = distance_of(&x->gradient_sketch, &y->gradient_sketch);
        }
    }
    if (are_comparable(&x->reads, &y->reads)) {
        comparison->read_distance = distance_of(&x->read_sketch, &y->read_sketch);
    }
    double greatest = fmax(comparison->gradient_distance,
                           fmax(comparison->weight_distance, comparison->read_distance));
    comparison->distance = isnan(greatest) ? NAN : fmax(greatest, SKETCH_FLOOR);
    /* What differs then is in no sketch. */
    if (comparison->part == PART_STATE || comparison->part == PART_OPS ||
        a->traits & b->traits & bad) {
        comparison->distance = NAN;
    }
    if ((a->traits ^ b->traits) & bad) {
        comparison->distance = INFINITY;
    }
}

static struct step_comparison unmeasured(enum step_agreement agreement, enum step_part part) {
    return (struct step_comparison){agreement, part, NAN, NAN, NAN, NAN, false};
}

struct step_comparison steps_compare(const struct step_summary *a, const struct step_summary *b) {
    const struct step_fingerprint *x = &a->fingerprint;
    const struct step_fingerprint *y = &b->fingerprint;
    struct step_comparison comparison = unmeasured(STEPS_DIFFER, PART_OPS);
    /* A snapshot has no optimizer's state, and a first step has the model's creation. */
    bool may_lack_state =
        (a->traits ^ b->traits) & STEP_HAS_SNAPSHOT || a->step == 0 || b->step == 0;
    bool has_state = are_comparable(&x->state, &y->state) ||
                     (may_lack_state && are_comparable(&x->weights, &y->weights));
    /* An optimizer that is stopped halfway has written every weight once, but not for the last
     * time.
     */
    if ((is_cut(a) || is_cut(b)) && x->all.names != y->all.names) {
        comparison.agreement = STEPS_UNKNOWN;
        return comparison;
    }
    if (differ(&x->weights, &y->weights)) {
        comparison.part = PART_WEIGHTS;
    } else if (differ(&x->state, &y->state)) {
        comparison.part = PART_STATE;
    } else if (differ(&x->reads, &y->reads)) {
        comparison.part = PART_READS;
    } else if (!differ(&x->all, &y->all)) {
        bool is_partly_unseen =
            (a->traits | b->traits) & (STEP_HAS_OTHER_THREADS | STEP_HAS_UNHASHED);
        bool only_reads = a->op_count == 0 || b->op_count == 0;
        if (x->all.names == y->all.names && !is_partly_unseen) {
            comparison.agreement = STEPS_EQUAL;
        } else if ((has_state || (only_reads && !is_partly_unseen)) &&
                   (reads_all_of(x, y) || reads_all_of(y, x))) {
            comparison.agreement = STEPS_AGREE;
        } else {
            comparison.agreement = STEPS_UNKNOWN;
        }
        return comparison;
    }
    measure(a, b, &comparison);
    return comparison;
}

struct step_comparison steps_compare_next(struct steps_past *past, const struct step_summary *a,
                                          const struct step_summary *b) {
    struct step_comparison comparison = steps_compare(a, b);
    double trained = fmax(comparison.gradient_distance, comparison.weight_distance);
    past->drift = fmax(past->drift, trained);
    bool may_be_total = (past->is_resumed || past->has_other_logs) &&
                        comparison.agreement == STEPS_DIFFER &&
                        !(past->drift > 0 && comparison.read_distance <= read_factor * past->drift);
    if (may_be_total && comparison.part == PART_READS) {
        comparison = unmeasured(STEPS_UNKNOWN, PART_READS);
    } else if (may_be_total && comparison.distance == comparison.read_distance) {
        comparison.distance = fmax(trained, SKETCH_FLOOR);
        comparison.has_unjudged_reads = true;
    }
    if (comparison.agreement == STEPS_EQUAL && a->fingerprint.numbers != b->fingerprint.numbers) {
        bool had_other_past = past->is_resumed || past->has_other_ops;
        comparison.agreement = had_other_past ? STEPS_AGREE : STEPS_DIFFER;
    }
    if (a->fingerprint.all.names != b->fingerprint.all.names) {
        past->has_other_ops = true;
    }
    if (a->fingerprint.reads.names != b->fingerprint.reads.names) {
        past->has_other_logs = true;
    }
    return comparison;
}
