#include "shim/record/capture.h"

#include "core/hints.h"
#include "shim/record/hashing.h"
#include "shim/record/log_writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 17, SIGNATURE_LIMIT = 1 << 18 };

static struct table signatures;

void capture_forked(void) { signatures = (struct table){0}; }

static int storable_dims(const struct tensor *tensor) {
    return tensor->ndim <= TENSOR_MAX_DIMS ? tensor->ndim : 0;
}

/* Puts it at the head of the list. NULL if memory is short, which ends the capture. */
RARE static struct kept_operand *keep(struct shim_op *op, struct kept_operand **list,
                                      const struct shim_operand *operand, bool readable) {
    const struct tensor *tensor = &operand->tensor;
    struct tensor storable = *tensor;
    storable.ndim = storable_dims(tensor);
    struct kept_operand *kept = malloc(sizeof *kept + tensor_dims_bytes(&storable));
    if (!kept) {
        op->capturing = op->is_watched = false;
        recorder.notice(NOTICE_LOST, "memory ran out, so an op was not captured");
        return NULL;
    }
    *kept = (struct kept_operand){.next = *list, .operand = *operand};
    kept->readable = readable && !operand->part_count && storable.ndim == tensor->ndim;
    snprintf(kept->name, sizeof kept->name, "%s", operand->name ? operand->name : "");
    kept->operand.tensor = tensor_with_own_dims(&storable, kept->dims);
    if (tensor->blocks) {
        kept->blocks = *tensor->blocks;
        kept->operand.tensor.blocks = &kept->blocks;
    }
    kept->operand.name = kept->name;
    return *list = kept;
}

/* So that it can still be read once the op has run. A copy from a device would cost too much. */
RARE static void hold_input(struct kept_operand *kept) {
    struct shim_operand *operand = &kept->operand;
    if (operand->flags & OPERAND_UNCHANGED || (operand->value && operand->value->parameter)) {
        const struct storage *storage = &operand->storage;
        kept->handle = storage->key ? storage->type->retain_weakly(storage->key) : NULL;
        return;
    }
    struct extent extent = tensor_extent(&operand->tensor);
    int64_t bytes = extent.end - extent.begin;
    if (bytes > 0 && bytes <= recording->capture_room && operand->tensor.device == DEVICE_CPU) {
        kept->copy = malloc((size_t)bytes);
    }
    if (kept->copy) {
        memcpy(kept->copy, (const char *)operand->tensor.data + extent.begin, (size_t)bytes);
        operand->tensor.data = kept->copy - extent.begin;
    }
    kept->is_gone = bytes > 0 && !kept->copy;
}

/* A part of an operand, as an operand of its own. */
struct part {
    struct shim_operand operand;
    char name[128];
};

/* False after the last, and for an operand whose parts cannot be captured. */
static bool describe_part(const struct shim_operand *whole, int number, struct part *part) {
    const char *name = whole->part_names ? whole->part_names[number] : NULL;
    if (!name || whole->unhashed || whole->tensor.device != DEVICE_CPU) {
        return false;
    }
    if (whole->index < 0) {
        snprintf(part->name, sizeof part->name, "%s.%s()", whole->name, name);
    } else {
        snprintf(part->name, sizeof part->name, "%s[%d].%s()", whole->name, whole->index, name);
    }
    part->operand =
        (struct shim_operand){.name = part->name, .index = -1, .tensor = whole->parts[number]};
    return true;
}

/* They are good only until the op runs: nothing holds them for a watch. */
RARE static void keep_parts(struct shim_op *op, const struct shim_operand *whole, bool readable) {
    struct part part;
    for (int number = 0; op->capturing && describe_part(whole, number, &part); number++) {
        struct kept_operand *kept = keep(op, &op->kept, &part.operand, readable);
        if (!kept) {
            return;
        }
        kept->is_gone = true;
        struct tensor *tensor = &kept->operand.tensor;
        if (kept->readable && tensor->ndim == 0 &&
            dtype_size(tensor->dtype) <= (int)sizeof kept->number) {
            tensor->data = memcpy(&kept->number, tensor->data, (size_t)dtype_size(tensor->dtype));
        }
    }
}

void capture_input(struct shim_op *op, const struct shim_operand *operand, bool readable) {
    struct kept_operand *kept =
        op->capturing || op->is_watched ? keep(op, &op->kept, operand, readable) : NULL;
    if (kept && op->is_watched && kept->readable) {
        hold_input(kept);
    }
    if (kept && op->capturing) {
        uint64_t form = hashing_form_key(operand);
        op->signature = hash_bytes(op->signature, &form, sizeof form);
        keep_parts(op, operand, readable);
    }
}

RARE void capture_unread_input(struct shim_op *op, const struct shim_operand *operand) {
    if (!(op->capturing || op->is_watched) || operand->unhashed || operand->part_count) {
        return;
    }
    char name[128];
    snprintf(name, sizeof name, UNREAD_PREFIX "%s", operand->name);
    struct shim_operand renamed = *operand;
    renamed.name = name;
    capture_input(op, &renamed, operand->flags & OPERAND_ATTACHED);
}

static bool log_data(void *context, const void *bytes, int64_t size) {
    const struct data_record *record = context;
    bool kept = true;
    for (int64_t done = 0; kept && done < size; done += CHUNK_BYTES) {
        size_t chunk = (size_t)(size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES);
        log_lock();
        log_write(RECORD_DATA, record, sizeof *record, (const char *)bytes + done, chunk);
        kept = log_writable();
        log_unlock();
    }
    return kept;
}

RARE static void log_operand(const struct shim_op *op, const struct shim_operand *operand,
                             bool is_output, bool readable) {
    const struct tensor *tensor = &operand->tensor;
    struct operand_record record = {op->id, is_output, operand->index, tensor->dtype,
                                    storable_dims(tensor)};
    log_lock();
    log_tail_bytes(tensor->shape, (size_t)record.ndim * sizeof *tensor->shape);
    log_tail_text(operand->name, NAME_MAX_BYTES);
    log_write_with_tail(RECORD_OPERAND, &record, sizeof record);
    log_unlock();
    /* The writer sees for itself when the bytes fall short. */
    if (readable) {
        hashing_stream(operand, log_data, &(struct data_record){op->id});
    }
}

RARE static void log_with_parts(const struct shim_op *op, const struct shim_operand *operand,
                                bool is_output, bool readable) {
    log_operand(op, operand, is_output, readable);
    struct part part;
    for (int number = 0; describe_part(operand, number, &part); number++) {
        log_operand(op, &part.operand, is_output, readable);
    }
}

RARE static enum check_depth depth_for(const struct shim_op *op, const char *attrs,
                                       const char *impl) {
    if (op->traits & OP_RANDOM) {
        return CHECK_NONE;
    }
    if (recording->options.verify != CHECK_SAMPLE) {
        return recording->options.verify;
    }
    if (signatures.count >= SIGNATURE_LIMIT) {
        table_clear(&signatures);
    }
    uint64_t signature = hash_text(hash_text(op->signature, op->name), attrs);
    if (!layer_info(op->layer)->impl_names_the_call) {
        signature = hash_text(signature, impl);
    }
    struct table_entry *seen = table_get(&signatures, signature);
    return seen && seen->number++ ? CHECK_NONE : CHECK_SAMPLE;
}

static void reverse(struct kept_operand **list) {
    struct kept_operand *reversed = NULL;
    for (struct kept_operand *kept = *list, *next; kept; kept = next) {
        next = kept->next;
        kept->next = reversed;
        reversed = kept;
    }
    *list = reversed;
}

RARE static bool inputs_fit(const struct shim_op *op) {
    int64_t bytes = 0;
    for (const struct kept_operand *kept = op->kept; kept; kept = kept->next) {
        if (kept->readable) {
            bytes += tensor_bytes(&kept->operand.tensor);
        }
    }
    return bytes <= recording->capture_room;
}

/* With the log's lock. */
RARE static void announce(const struct shim_op *op, const struct capture_record *record,
                          const char *attrs, const char *impl, bool fits) {
    log_tail_text(op->name, NAME_MAX_BYTES);
    log_tail_text(attrs, TEXT_MAX_BYTES);
    log_tail_text(impl, NAME_MAX_BYTES);
    log_tail_text(fits ? NULL : "it did not fit; raise --capture-limit", NAME_MAX_BYTES);
    log_write_with_tail(RECORD_CAPTURE, record, sizeof *record);
}

void capture_decide(struct shim_op *op, const char *attrs, const char *impl) {
    reverse(&op->kept);
    if (!op->capturing) {
        return;
    }
    log_lock();
    struct capture_record record = {op->id, op->layer, depth_for(op, attrs, impl),
                                    op->keep ? KEEP_ALWAYS : KEEP_IF_FAILED, 0};
    bool fits = record.depth || inputs_fit(op);
    if (record.depth || op->keep) {
        announce(op, &record, attrs, impl, fits);
    }
    log_unlock();
    op->capturing = (record.depth || op->keep) && fits;
    for (struct kept_operand *kept = op->kept; kept && op->capturing; kept = kept->next) {
        log_operand(op, &kept->operand, false, kept->readable);
    }
}

bool capture_is_on(const struct shim_op *op) { return op && op->capturing; }

void capture_attach(struct shim_op *op, const struct shim_operand *operand) {
    if (capture_is_on(op)) {
        REENTRANCY_GUARD(guard);
        log_with_parts(op, operand, false, true);
    }
}

RARE static void keep_text(char **kept, const char *text) {
    if (text) {
        free(*kept);
        *kept = strdup(text);
    }
}

void capture_describe(struct shim_op *op, const char *attrs, const char *impl) {
    if (op->is_watched) {
        keep_text(&op->attrs, attrs);
        keep_text(&op->impl, impl);
    }
}

void capture_output(struct shim_op *op, const struct shim_operand *operand, int64_t tensor) {
    if (op->capturing) {
        log_with_parts(op, operand, true, tensor != 0);
    }
    struct kept_operand *kept =
        op->is_watched ? keep(op, &op->kept_outputs, operand, tensor != 0) : NULL;
    if (kept) {
        kept->tensor = tensor;
    }
}

RARE void capture_attached_output(struct shim_op *op, const struct shim_operand *operand) {
    char name[128];
    snprintf(name, sizeof name, UNREAD_PREFIX "%s", operand->name);
    struct shim_operand renamed = *operand;
    renamed.name = name;
    if (op->capturing) {
        log_operand(op, &renamed, true, !operand->unhashed);
    }
    if (op->is_watched) {
        keep(op, &op->kept_outputs, &renamed, !operand->unhashed);
    }
}

/* An `out=` argument may share its memory with an input, and a caller may hand over its last
 * reference. */
static bool is_as_before(const struct shim_op *op, const struct kept_operand *input) {
    const struct storage *storage = &input->operand.storage;
    for (const struct kept_operand *output = op->kept_outputs; input->handle && output;
         output = output->next) {
        if (output->operand.storage.key == storage->key) {
            return false;
        }
    }
    return !input->is_gone && !(input->handle && storage->type->expired(input->handle));
}

RARE void capture_afterwards(struct shim_op *op, enum keeping keeping) {
    struct capture_record record = {op->id, op->layer, CHECK_SAMPLE, keeping, 0};
    bool fits = inputs_fit(op);
    if (op->keep && !op->capturing) {
        return; /* it has been reported as too large */
    }
    log_lock();
    announce(op, &record, op->attrs, op->impl, fits);
    log_unlock();
    if (op->capturing || !fits) {
        return;
    }
    for (const struct kept_operand *kept = op->kept; kept; kept = kept->next) {
        log_operand(op, &kept->operand, false, kept->readable && is_as_before(op, kept));
    }
    reverse(&op->kept_outputs);
    for (const struct kept_operand *kept = op->kept_outputs; kept; kept = kept->next) {
        log_operand(op, &kept->operand, true, kept->readable);
    }
}

static void free_operands(struct kept_operand **list) {
    for (struct kept_operand *kept; (kept = *list); free(kept)) {
        *list = kept->next;
        if (kept->handle) {
            kept->operand.storage.type->release(kept->handle);
        }
        free(kept->copy);
    }
}

RARE static void free_kept(struct shim_op *op) {
    free_operands(&op->kept);
    free_operands(&op->kept_outputs);
    free(op->attrs);
    free(op->impl);
}

void capture_forget(struct shim_op *op) {
    if (op->kept || op->kept_outputs || op->attrs || op->impl) {
        free_kept(op);
    }
}
