#include "viewer/diff/values.h"

#include "kernels/digest/sketch.h"

#include <math.h>
#include <string.h>

double values_max_or_nan(double a, double b) { return isnan(a) || isnan(b) ? NAN : fmax(a, b); }

static bool same_type(const struct form_keys *a, const struct form_keys *b) {
    return a->shape == b->shape && a->dtype == b->dtype;
}

/* With `a` and `b` seen in the given forms. */
static struct value_comparison compare_as(const struct traced_tensor *a,
                                          const struct form_keys *form_a,
                                          const struct traced_tensor *b,
                                          const struct form_keys *form_b) {
    struct value_comparison values = {.agreement = VALUES_UNKNOWN, .a = a, .b = b};
    if (!a || !b || !a->hashed || !b->hashed) {
        return values;
    }
    if (same_type(form_a, form_b) && memcmp(a->summary.md5, b->summary.md5, MD5_BYTES) == 0) {
        values.agreement = VALUES_EQUAL;
        return values;
    }
    /* The padding may be all that differs. A traced op that reads the tensor will tell. */
    if (a->form.padded || b->form.padded) {
        return values;
    }
    double estimate =
        form_a->shape == form_b->shape ? sketch_distance(&a->summary, &b->summary) : NAN;
    values.agreement = VALUES_DIFFER;
    values.distance = isfinite(estimate) ? fmax(estimate, SKETCH_FLOOR) : NAN;
    return values;
}

struct value_comparison values_compare(const struct traced_tensor *a,
                                       const struct traced_tensor *b) {
    return compare_as(a, a ? &a->form : NULL, b, b ? &b->form : NULL);
}

/* The writes that an input reads: its tensor, then its sources. */
static const struct traced_tensor *piece(const struct traced_input *input, int64_t index) {
    return index == 0 ? input->tensor : input->sources[index - 1];
}

static bool all_hashed(const struct traced_input *input) {
    for (int64_t i = 0; i <= input->source_count; i++) {
        if (!piece(input, i) || !piece(input, i)->hashed) {
            return false;
        }
    }
    return true;
}

/* A piece of `own` with no equal in `other`, which has as many; of the shape of `like`, if given.
 */
static const struct traced_tensor *unequal_piece(const struct traced_input *own,
                                                 const struct traced_input *other,
                                                 const struct traced_tensor *like) {
    int64_t count = own->source_count + 1;
    for (int64_t i = 0; i < count; i++) {
        const struct traced_tensor *value = piece(own, i);
        int64_t j = 0;
        while (j < count && piece(other, (i + j) % count)->key != value->key) {
            j++;
        }
        if (j == count && (!like || like->form.shape == value->form.shape)) {
            return value;
        }
    }
    return NULL;
}

/* Pieces may have been written in any order. */
static struct value_comparison compare_pieces(const struct traced_input *a,
                                              const struct traced_input *b) {
    if (a->source_count != b->source_count || !all_hashed(a) || !all_hashed(b)) {
        return (struct value_comparison){
            .agreement = VALUES_UNKNOWN, .a = a->tensor, .b = b->tensor};
    }
    if (a->source_count == 0) {
        return values_compare(a->tensor, b->tensor);
    }
    const struct traced_tensor *unequal = unequal_piece(a, b, NULL);
    if (!unequal) {
        return (struct value_comparison){.agreement = VALUES_EQUAL, .a = a->tensor, .b = b->tensor};
    }
    return values_compare(unequal, unequal_piece(b, a, unequal));
}

static bool same_view(const struct traced_input *a, const struct traced_input *b) {
    return a->form.strides == b->form.strides && (a->source_count > 0 || a->offset == b->offset);
}

/* Neither view has a digest of its own, so it is inferred from the tensors beneath. */
static enum agreement infer_views(const struct traced_input *a, const struct traced_input *b,
                                  const struct value_comparison *beneath) {
    if (beneath->agreement == VALUES_UNKNOWN || !beneath->a || !beneath->b ||
        beneath->a->form.shape != beneath->b->form.shape) {
        return VALUES_UNKNOWN;
    }
    bool laid_out_alike = beneath->a->form.strides == beneath->b->form.strides;
    if (beneath->agreement == VALUES_EQUAL) {
        if (!laid_out_alike) {
            return VALUES_UNKNOWN;
        }
        return same_view(a, b) ? VALUES_EQUAL : VALUES_OTHER_VIEW;
    }
    bool covers = a->source_count == 0 && a->form.bytes == beneath->a->form.bytes;
    return covers && laid_out_alike && same_view(a, b) ? VALUES_DIFFER : VALUES_MAY_DIFFER;
}

struct value_comparison values_compare_inputs(const struct traced_input *a,
                                              const struct traced_input *b) {
    if (!a || !b) {
        return (struct value_comparison){.agreement = VALUES_UNKNOWN};
    }
    struct value_comparison exact =
        compare_as(traced_input_exact_tensor(a), &a->form, traced_input_exact_tensor(b), &b->form);
    if (exact.agreement == VALUES_EQUAL) {
        return exact;
    }
    struct value_comparison values = compare_pieces(a, b);
    bool equal_beneath = values.agreement == VALUES_EQUAL;
    /* The size of a padded block says nothing of the tensor in it. */
    bool retyped = !a->form.padded && !b->form.padded && !same_type(&a->form, &b->form);
    if (exact.agreement == VALUES_DIFFER) {
        values.agreement = VALUES_DIFFER;
        values.distance = exact.distance;
    } else if (retyped && (exact.a || all_hashed(a)) && (exact.b || all_hashed(b))) {
        values.agreement = VALUES_DIFFER;
        bool is_measured = a->form.shape == b->form.shape && values.distance > 0;
        if (!is_measured) {
            values.distance = NAN;
        }
    } else {
        values.agreement = infer_views(a, b, &values);
        if (values.agreement < VALUES_MAY_DIFFER) {
            values.distance = 0;
        }
    }
    values.by_view = equal_beneath && (retyped || !same_view(a, b));
    return values;
}
