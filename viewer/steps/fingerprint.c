#include "viewer/steps/fingerprint.h"

#include <math.h>
#include <stdlib.h>

static bool is_finite(const struct traced_tensor *tensor) {
    return tensor->summary.nan_count == 0 && tensor->summary.inf_count == 0;
}

static bool is_real_scalar(const struct traced_tensor *tensor) {
    return tensor->hashed && tensor->form.count == 1 && dtype_kind(tensor->form.type) == KIND_FLOAT;
}

static double scalar_value(const struct traced_tensor *tensor) {
    return is_finite(tensor) ? tensor->summary.mean : INFINITY;
}

static void add_key(struct step_keys *keys, uint64_t name, const struct traced_tensor *tensor) {
    /* The padding of a block may hold anything. */
    uint64_t value = tensor->form.padded ? 0 : tensor->key;
    name = mix_key(mix_key(name, tensor->form.shape), tensor->hashed);
    keys->names += name;
    keys->values += mix_key(name, value);
}

/* The name turns the buckets, so that equal changes to two tensors cannot cancel. */
static void add_to_sketch(struct step_sketch *sketch, uint64_t name,
                          const struct traced_tensor *tensor) {
    if (!tensor->hashed || isnan(tensor->summary.l2)) {
        return;
    }
    uint64_t signs = mix_key(name, 1);
    sketch->l2 = (float)hypot(sketch->l2, tensor->summary.l2);
    for (unsigned bucket = 0; bucket < SKETCH_BUCKETS; bucket++) {
        float term = tensor->summary.sketch[bucket];
        sketch->buckets[(bucket + (signs >> 60)) % STEP_BUCKETS] +=
            signs >> (bucket + 24) & 1 ? -term : term;
    }
}

static void add_read(struct step_sums *sums, const struct traced_op *op,
                     const struct traced_tensor *tensor) {
    struct step_fingerprint *own = &sums->fingerprint;
    add_key(&own->reads, 0, tensor);
    add_to_sketch(&own->read_sketch, own->reads.names, tensor);
    if (!sums->first_read_site && is_real_scalar(tensor)) {
        sums->first_read_site = mix_key(op->site.module, (uint64_t)op->site.line);
        sums->first_read = scalar_value(tensor);
    }
    uint32_t key = (uint32_t)(tensor->key >> 32);
    uint32_t place = 0;
    while (place < own->read_count && place < MAX_STEP_READS && own->read_keys[place] != key) {
        place++;
    }
    if (place == own->read_count) {
        own->read_count++;
        if (place < MAX_STEP_READS) {
            own->read_keys[place] = key;
        }
    }
}

static void keep_named(struct step_sums *sums, struct traced_tensor *tensor, bool replaces) {
    /* A gradient may be made in pieces, and in another shape than its parameter has. */
    uint64_t size = tensor->is_gradient ? (uint64_t)tensor->form.count : 0;
    int64_t *place = key_map_at(&sums->places, mix_key(tensor->parameter, size));
    if (*place && !replaces) {
        return;
    }
    tensor->references++;
    /* In a snapshot, a name that comes again is that of another model. */
    if (*place && !(sums->traits & STEP_HAS_SNAPSHOT)) {
        traced_tensor_release(sums->named.items[*place - 1]);
        sums->named.items[*place - 1] = tensor;
    } else {
        *APPEND(sums->named) = tensor;
        *place = sums->named.count;
    }
}

/* A gradient counts as the backward pass left it, before it was clipped or zeroed. */
static void add_named(struct step_sums *sums, const struct traced_op *op) {
    bool makes_gradients = op->site.phase == PHASE_BACKWARD || op->traits & OP_SNAPSHOT;
    for (int64_t i = 0; i < op->output_count; i++) {
        struct traced_tensor *output = op->outputs[i];
        if (output->parameter && (makes_gradients || !output->is_gradient)) {
            keep_named(sums, output, true);
        }
    }
    for (int64_t i = 0; i < op->input_count && op->site.phase == PHASE_OPTIMIZER; i++) {
        struct traced_tensor *input =
            op->inputs[i].read ? op->inputs[i].read : op->inputs[i].tensor;
        if (input && input->is_gradient) {
            keep_named(sums, input, false);
        }
    }
}

/* The loss is the last number that the forward pass computes before a backward pass. A graph runs
 * its nodes in any order, and its metrics among them. */
static void follow_loss(struct step_sums *sums, const struct traced_op *op) {
    if (op->site.layer == LAYER_TENSORFLOW) {
        return;
    }
    if (op->site.phase == PHASE_BACKWARD && sums->has_scalar) {
        sums->has_scalar = false;
        sums->loss_sum += sums->last_scalar;
        sums->loss_count++;
    } else if (op->site.phase == PHASE_FORWARD && op->input_count > 0 && op->output_count > 0 &&
               is_real_scalar(op->outputs[0])) {
        sums->has_scalar = true;
        sums->last_scalar = scalar_value(op->outputs[0]);
    }
}

static void add_outputs(struct step_sums *sums, struct thread_sums *thread,
                        const struct traced_op *op) {
    for (int64_t i = 0; i < op->output_count; i++) {
        const struct traced_tensor *output = op->outputs[i];
        /* Such a number may be a running total for a log. */
        if (output->form.count == 1 && op->site.phase == PHASE_OTHER) {
            thread->all.names += op->site.name;
            thread->numbers += mix_key(op->site.name, output->key);
        } else {
            add_key(&thread->all, op->site.name, output);
            thread->all.values += mix_key(output->key, (uint64_t)output->write_offset);
        }
        if (output->summary.nan_count > 0) {
            sums->traits |= STEP_HAS_NAN;
        }
        if (!output->hashed && !output->is_uninitialized) {
            sums->traits |= STEP_HAS_UNHASHED;
        }
    }
}

void step_sums_add(struct step_sums *sums, const struct traced_op *op) {
    if (op->traits & OP_ANY_THREAD || !(traced_op_is_compared(op) || op->traits & OP_LITERAL)) {
        return;
    }
    struct thread_sums *thread = &sums->threads[(unsigned)op->site.thread % THREAD_SLOTS];
    thread->op_count += op->traits & (OP_UNLISTED | OP_LITERAL) ? 0 : 1;
    if (op->site.phase == PHASE_BACKWARD || op->site.phase == PHASE_OPTIMIZER) {
        thread->trains = true;
    }
    if (op->site.phase == PHASE_OPTIMIZER) {
        sums->traits |= STEP_OPTIMIZES;
    }
    if (op->traits & OP_SNAPSHOT) {
        sums->traits |= STEP_HAS_SNAPSHOT;
    }
    if (op->traits & OP_OPAQUE) {
        sums->traits |= STEP_HAS_UNHASHED;
    }
    for (int64_t i = 0; i < op->input_count && op->traits & (OP_HOST_READ | OP_LITERAL); i++) {
        const struct traced_tensor *read = op->inputs[i].read;
        if (read) {
            add_key(&thread->all, op->site.name, read);
        }
        if (read && op->traits & OP_HOST_READ && op->site.phase != PHASE_OPTIMIZER &&
            op->site.thread == 0) {
            add_read(sums, op, read);
        }
    }
    add_outputs(sums, thread, op);
    add_named(sums, op);
    follow_loss(sums, op);
}

static void sum_threads(const struct step_sums *sums, struct step_summary *summary) {
    for (int i = 0; i < THREAD_SLOTS; i++) {
        const struct thread_sums *thread = &sums->threads[i];
        if (i == 0 || thread->trains) {
            summary->fingerprint.all.names += thread->all.names;
            summary->fingerprint.all.values += thread->all.values;
            summary->fingerprint.numbers += thread->numbers;
            summary->op_count += thread->op_count;
        } else if (thread->all.names) {
            summary->traits |= STEP_HAS_OTHER_THREADS;
        }
    }
}

static void sum_named(const struct step_sums *sums, struct step_summary *summary) {
    struct step_fingerprint *own = &summary->fingerprint;
    bool has_gradients = false;
    for (int64_t i = 0; i < sums->named.count; i++) {
        const struct traced_tensor *tensor = sums->named.items[i];
        if (tensor->is_gradient) {
            has_gradients = true;
            add_to_sketch(&own->gradient_sketch, tensor->parameter, tensor);
            summary->traits |= is_finite(tensor) ? 0 : STEP_HAS_BAD_GRADIENT;
            continue;
        }
        add_key(&own->state, tensor->parameter, tensor);
        uint64_t gradient =
            mix_key(traced_gradient_name(tensor->parameter), (uint64_t)tensor->form.count);
        if (!tensor->form.is_loose && key_map_get(&sums->places, gradient)) {
            add_key(&own->weights, tensor->parameter, tensor);
            add_to_sketch(&own->weight_sketch, tensor->parameter, tensor);
            summary->traits |= is_finite(tensor) ? 0 : STEP_HAS_BAD_WEIGHT;
        }
    }
    summary->gradient_norm = has_gradients ? own->gradient_sketch.l2 : NAN;
    summary->weight_norm = own->weights.names ? own->weight_sketch.l2 : NAN;
    if (summary->traits & STEP_HAS_BAD_GRADIENT) {
        summary->gradient_norm = INFINITY;
    }
    if (summary->traits & STEP_HAS_BAD_WEIGHT) {
        summary->weight_norm = INFINITY;
    }
}

uint64_t step_sums_finish(struct step_sums *sums, struct step_summary *summary) {
    summary->fingerprint = sums->fingerprint;
    summary->traits = sums->traits;
    sum_threads(sums, summary);
    sum_named(sums, summary);
    uint64_t loss_key = summary->fingerprint.weights.names;
    summary->loss = sums->loss_count ? sums->loss_sum / (double)sums->loss_count : NAN;
    if (summary->traits & STEP_HAS_SNAPSHOT && sums->first_read_site) {
        summary->loss = sums->first_read;
        loss_key = mix_key(loss_key, sums->first_read_site);
    }
    if (isinf(summary->loss)) {
        summary->traits |= STEP_HAS_BAD_GRADIENT;
    }
    for (int64_t i = 0; i < sums->named.count; i++) {
        traced_tensor_release(sums->named.items[i]);
    }
    free(sums->named.items);
    key_map_free(&sums->places);
    *sums = (struct step_sums){0};
    return loss_key;
}
