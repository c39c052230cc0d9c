#include "viewer/diff/values.h"

#include "kernels/digest/sketch.h"

#include <math.h>
#include <string.h>

double further(double a, double b) { return isnan(a) || isnan(b) ? NAN : fmax(a, b); }

static bool same_type(const struct form_keys *a, const struct form_keys *b) {
    return a->shape == b->shape && a->dtype == b->dtype;
}

/* With `a` and `b` seen in the given forms. */
static struct contrast contrast_as(const struct traced_tensor *a, const struct form_keys *form_a,
                                   const struct traced_tensor *b, const struct form_keys *form_b) {
    struct contrast contrast = {.agreement = VALUES_UNKNOWN, .a = a, .b = b};
    if (!a || !b || !a->hashed || !b->hashed) {
        return contrast;
    }
    if (same_type(form_a, form_b) && memcmp(a->summary.md5, b->summary.md5, MD5_BYTES) == 0) {
        contrast.agreement = VALUES_EQUAL;
        return contrast;
    }
    /* The padding may be all that differs. A traced op that reads the tensor will tell. */
    if (a->form.padded || b->form.padded) {
        return contrast;
    }
    double estimate =
        form_a->shape == form_b->shape ? sketch_distance(&a->summary, &b->summary) : NAN;
    contrast.agreement = VALUES_DIFFER;
    contrast.distance = isfinite(estimate) ? fmax(estimate, SKETCH_FLOOR) : NAN;
    return contrast;
}

struct contrast contrast_values(const struct traced_tensor *a, const struct traced_tensor *b) {
    return contrast_as(a, a ? &a->form : NULL, b, b ? &b->form : NULL);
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
static const struct traced_tensor *odd_piece(const struct traced_input *own,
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
static struct contrast contrast_pieces(const struct traced_input *a, const struct traced_input *b) {
    if (a->source_count != b->source_count || !all_hashed(a) || !all_hashed(b)) {
        return (struct contrast){.agreement = VALUES_UNKNOWN, .a = a->tensor, .b = b->tensor};
    }
    const struct traced_tensor *odd = a->source_count > 0 ? odd_piece(a, b, NULL) : a->tensor;
    if (!odd) {
        return (struct contrast){.agreement = VALUES_EQUAL, .a = a->tensor, .b = b->tensor};
    }
    return contrast_values(odd, a->source_count > 0 ? odd_piece(b, a, odd) : b->tensor);
}

static bool same_view(const struct traced_input *a, const struct traced_input *b) {
    return a->form.strides == b->form.strides && (a->source_count > 0 || a->offset == b->offset);
}

/* Neither view has a digest of its own, so the tensors beneath must speak for them. */
static enum agreement infer_views(const struct traced_input *a, const struct traced_input *b,
                                  const struct contrast *beneath) {
    if (beneath->agreement == VALUES_UNKNOWN || !beneath->a || !beneath->b ||
        beneath->a->form.shape != beneath->b->form.shape) {
        return VALUES_UNKNOWN;
    }
    bool laid_out_alike = beneath->a->form.strides == beneath->b->form.strides;
    if (beneath->agreement == VALUES_EQUAL) {
        return !laid_out_alike   ? VALUES_UNKNOWN
               : same_view(a, b) ? VALUES_EQUAL
                                 : VALUES_OTHER_VIEW;
    }
    bool covers = a->source_count == 0 && a->form.bytes == beneath->a->form.bytes;
    return covers && laid_out_alike && same_view(a, b) ? VALUES_DIFFER : VALUES_MAY_DIFFER;
}

struct contrast contrast_inputs(const struct traced_input *a, const struct traced_input *b) {
    if (!a || !b) {
        return (struct contrast){.agreement = VALUES_UNKNOWN};
    }
    struct contrast exact =
        contrast_as(input_exact_value(a), &a->form, input_exact_value(b), &b->form);
    if (exact.agreement == VALUES_EQUAL) {
        return exact;
    }
    struct contrast contrast = contrast_pieces(a, b);
    bool equal_beneath = contrast.agreement == VALUES_EQUAL;
    bool retyped = !same_type(&a->form, &b->form);
    if (exact.agreement == VALUES_DIFFER) {
        contrast.agreement = VALUES_DIFFER;
        contrast.distance = exact.distance;
    } else if (retyped && (exact.a || all_hashed(a)) && (exact.b || all_hashed(b))) {
        contrast.agreement = VALUES_DIFFER;
        contrast.distance =
            a->form.shape == b->form.shape && contrast.distance > 0 ? contrast.distance : NAN;
    } else {
        contrast.agreement = infer_views(a, b, &contrast);
        contrast.distance = contrast.agreement >= VALUES_MAY_DIFFER ? contrast.distance : 0;
    }
    contrast.by_view = equal_beneath && (retyped || !same_view(a, b));
    return contrast;
}
