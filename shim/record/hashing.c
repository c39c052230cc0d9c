#include "shim/record/hashing.h"

#include "core/hints.h"
#include "shim/record/log_writer.h"
#include "shim/record/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Below this, waking other threads costs more than they save. */
enum { SHARED_WORK_BYTES = 1 << 18 };
enum { SPARED_BYTES = 1 << 20, MAX_PARTS = 8 };

static struct digest_workers (*_Atomic lender)(void);
static const struct device_class *_Atomic devices[DEVICE_OTHER + 1];
static int64_t tensor_count_logged;

void hashing_set_workers(struct digest_workers (*lend)(void)) { lender = lend; }

void hashing_set_device(enum device_kind kind, const struct device_class *device) {
    devices[kind] = device;
}

/* Neither a thread pool nor a device context survives a fork. */
void hashing_forked(void) {
    lender = NULL;
    tensor_count_logged = 0;
    for (int kind = 0; kind <= DEVICE_OTHER; kind++) {
        devices[kind] = NULL;
    }
}

void hashing_drain(void) {
    for (int kind = 0; kind <= DEVICE_OTHER; kind++) {
        const struct device_class *device = devices[kind];
        if (device) {
            device->drain();
        }
    }
}

static struct digest_workers workers_for(const struct tensor *tensor) {
    struct digest_workers (*lend)(void) = lender;
    return lend && tensor_bytes(tensor) >= SHARED_WORK_BYTES ? lend() : (struct digest_workers){0};
}

/* NULL for a tensor that is no single number. */
static const struct summary *digest_number(const struct tensor *tensor) {
    struct thread *thread = thread_peek();
    return thread && numbers_take(tensor)
               ? numbers_digest(&thread->numbers, tensor, &recording->options.digest)
               : NULL;
}

static bool digest_on_host(const struct tensor *tensor, struct summary *summary) {
    const struct summary *number = digest_number(tensor);
    if (number) {
        *summary = *number;
        return true;
    }
    struct digest_workers workers = workers_for(tensor);
    return digest_tensor(tensor, &recording->options.digest, &workers, summary);
}

RARE static bool digest_parts(const struct shim_operand *operand, struct summary *summary) {
    uint8_t digests[MAX_PARTS][MD5_BYTES];
    /* Backwards, so that the first part's statistics are the ones that remain. */
    for (int part = operand->part_count - 1; part >= 0; part--) {
        if (!digest_on_host(&operand->parts[part], summary)) {
            return false;
        }
        memcpy(digests[part], summary->md5, MD5_BYTES);
    }
    digest_md5(digests, (size_t)operand->part_count * MD5_BYTES, summary->md5);
    return true;
}

static const char *obstacle(const struct shim_operand *operand) {
    const struct tensor *tensor = &operand->tensor;
    if (operand->unhashed) {
        return operand->unhashed;
    }
    if (operand->flags & OPERAND_UNINITIALIZED) {
        return UNINITIALIZED_REASON;
    }
    if (tensor->ndim > TENSOR_MAX_DIMS) {
        return "it has more than 64 dimensions";
    }
    if (operand->part_count > MAX_PARTS) {
        return "it has more than 8 parts";
    }
    if (tensor->dtype == DTYPE_UNKNOWN && !operand->part_count) {
        return "its dtype is unknown";
    }
    if (tensor->device != DEVICE_CPU && operand->part_count) {
        recorder.notice(NOTICE_LOST,
                        "sparse, quantized and nested tensors are hashed only on a CPU");
        return "it is on a device that opsum cannot read";
    }
    if (tensor->device != DEVICE_CPU && !devices[tensor->device]) {
        recorder.notice(NOTICE_UNATTACHED,
                        tensor->device == DEVICE_CUDA
                            ? "GPU tensors are not hashed, as this opsum was built without CUDA; "
                              "build it with the CUDA toolkit"
                            : "tensors are not hashed on a device other than a CPU or a CUDA GPU");
        return "it is on a device that opsum cannot read";
    }
    return NULL;
}

/* Host memory has a device class only in tests. */
static bool is_hashed_late(const struct shim_operand *operand) {
    return devices[operand->tensor.device] && !operand->part_count && !operand->tensor.blocks;
}

HOT void hashing_now(const struct shim_operand *operand, struct outcome *outcome) {
    outcome->known = false;
    outcome->unhashed = obstacle(operand);
    if (!outcome->unhashed && !is_hashed_late(operand)) {
        outcome->known = operand->part_count ? digest_parts(operand, &outcome->summary)
                                             : digest_on_host(&operand->tensor, &outcome->summary);
        outcome->unhashed = outcome->known ? NULL : "memory ran out";
    }
}

static bool is_one_host_tensor(const struct shim_operand *operand) {
    return operand->tensor.device == DEVICE_CPU && !operand->part_count && !obstacle(operand) &&
           !is_hashed_late(operand);
}

bool hashing_md5_alone(const struct shim_operand *operand, uint8_t md5[MD5_BYTES]) {
    if (!is_one_host_tensor(operand)) {
        return false;
    }
    const struct summary *number = digest_number(&operand->tensor);
    if (number) {
        memcpy(md5, number->md5, MD5_BYTES);
        return true;
    }
    struct digest_workers workers = workers_for(&operand->tensor);
    return digest_alone(&operand->tensor, &recording->options.digest, &workers, md5);
}

bool hashing_md5_of_memory(const struct shim_operand *operand, uint8_t md5[MD5_BYTES]) {
    static const struct digest_options exact = {HASH_MD5_TREE, ROUND_EXACT, 0};
    if (!is_one_host_tensor(operand) || !tensor_repeats_memory(&operand->tensor)) {
        return false;
    }
    int64_t count;
    struct tensor memory = tensor_memory(&operand->tensor, &count);
    struct digest_workers workers = workers_for(&memory);
    return digest_alone(&memory, &exact, &workers, md5);
}

RARE struct kept_tiles *hashing_new_tiles(const struct shim_operand *operand) {
    return is_one_host_tensor(operand)
               ? kept_tiles_new(&operand->tensor, &recording->options.digest)
               : NULL;
}

RARE void hashing_touched(const struct shim_operand *operand, struct kept_tiles *tiles,
                          struct outcome *outcome) {
    struct digest_workers workers = workers_for(&operand->tensor);
    outcome->known = kept_tiles_digest(tiles, &operand->tensor, &recording->options.digest,
                                       &workers, &outcome->summary);
    outcome->unhashed = outcome->known ? NULL : "memory ran out";
}

RARE const char *hashing_later(const struct shim_operand *operand, uint64_t ticket) {
    thread_peek()->has_digests_to_launch = true;
    return devices[operand->tensor.device]->digest(operand, &recording->options.digest, ticket);
}

void hashing_launch(struct thread *thread) {
    for (int kind = 0; thread->has_digests_to_launch && kind <= DEVICE_OTHER; kind++) {
        const struct device_class *device = devices[kind];
        if (device) {
            device->launch();
        }
    }
    thread->has_digests_to_launch = false;
}

void hashing_written(const struct shim_operand *operand, bool holds_uninitialized) {
    const struct device_class *device = devices[operand->tensor.device];
    if (device && device->written && !operand->unhashed && !operand->part_count) {
        device->written(operand, holds_uninitialized);
    }
}

RARE const char *hashing_stream(const struct shim_operand *operand,
                                bool (*sink)(void *context, const void *bytes, int64_t size),
                                void *context) {
    const char *reason = operand->part_count ? "it is made of parts" : obstacle(operand);
    if (reason) {
        return reason;
    }
    if (operand->tensor.device != DEVICE_CPU) {
        return devices[operand->tensor.device]->stream(operand, sink, context);
    }
    return digest_stream(&operand->tensor, sink, context) ? NULL : "memory ran out";
}

bool hashing_spares(const struct shim_operand *operand) {
    return recording->options.touched_inputs && tensor_bytes(&operand->tensor) >= SPARED_BYTES;
}

static int64_t log_reason(const char *unhashed) {
    if (unhashed) {
        char message[512];
        snprintf(message, sizeof message, "a tensor has no digest: %s", unhashed);
        log_notice(NOTICE_UNHASHED, message);
    }
    return log_text(unhashed);
}

RARE void log_summary(int64_t tensor, const struct outcome *outcome) {
    struct summary_record record = {tensor, log_reason(outcome->unhashed)};
    if (outcome->known) {
        watch_summary(tensor, TENSOR_OUTPUT, &outcome->summary);
    }
    log_write(RECORD_SUMMARY, &record, sizeof record, &outcome->summary,
              outcome->known ? sizeof outcome->summary : 0);
}

RARE void log_first_row(int64_t tensor, const struct outcome *outcome) {
    if (outcome->known) {
        struct first_row_record record = {tensor};
        log_write(RECORD_FIRST_ROW, &record, sizeof record, &outcome->summary,
                  sizeof outcome->summary);
    }
}

int64_t log_tensor(struct tensor_record record, const struct outcome *outcome) {
    record.id = ++tensor_count_logged;
    record.unhashed = log_reason(outcome->unhashed);
    if (outcome->known) {
        watch_summary(record.id, record.kind, &outcome->summary);
    }
    log_write(RECORD_TENSOR, &record, sizeof record, &outcome->summary,
              outcome->known ? sizeof outcome->summary : 0);
    return record.id;
}

static struct form_record form_of(const struct shim_operand *operand) {
    const struct tensor *tensor = &operand->tensor;
    return (struct form_record){.index = operand->index,
                                .dtype = tensor->dtype,
                                .ndim = tensor->ndim <= TENSOR_MAX_DIMS ? tensor->ndim : -1,
                                .strided = tensor->strides != NULL,
                                .device = tensor->device,
                                .device_index = tensor->device_index};
}

static size_t dims_bytes(const struct form_record *form) {
    return form->ndim > 0 ? (size_t)form->ndim * sizeof(int64_t) : 0;
}

static const char *layout_of(const struct shim_operand *operand, char *text, size_t size) {
    const struct tensor_blocks *blocks = operand->tensor.blocks;
    if (operand->layout || !blocks || !blocks->count) {
        return operand->layout;
    }
    size_t length = (size_t)snprintf(text, size, "blocked ");
    for (int i = 0; i < blocks->count && length < size; i++) {
        length += (size_t)snprintf(text + length, size - length, "%" PRId64 "%c", blocks->sizes[i],
                                   'a' + blocks->dims[i]);
    }
    return text;
}

uint64_t hashing_form_key(const struct shim_operand *operand) {
    struct form_record form = form_of(operand);
    char layout[128];
    uint64_t hash = hash_bytes(0, &form, sizeof form);
    hash = hash_bytes(hash, operand->tensor.shape, dims_bytes(&form));
    hash = hash_bytes(hash, operand->tensor.strides, form.strided ? dims_bytes(&form) : 0);
    return hash_text(hash_text(hash, operand->name), layout_of(operand, layout, sizeof layout));
}

HOT int64_t log_form(const struct shim_operand *operand) {
    bool is_new;
    int64_t id = log_intern(RECORD_FORM, hashing_form_key(operand), &is_new);
    if (is_new) {
        struct form_record form = form_of(operand);
        char layout[128];
        form.id = id;
        log_tail_bytes(operand->tensor.shape, dims_bytes(&form));
        log_tail_bytes(operand->tensor.strides, form.strided ? dims_bytes(&form) : 0);
        log_tail_text(operand->name, NAME_MAX_BYTES);
        log_tail_text(layout_of(operand, layout, sizeof layout), NAME_MAX_BYTES);
        log_write_with_tail(RECORD_FORM, &form, sizeof form);
    }
    return id;
}
