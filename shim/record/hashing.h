/* Hashing an operand wherever it lives, and logging it as a tensor. Safe on any thread. */
#ifndef OPSUM_SHIM_RECORD_HASHING_H
#define OPSUM_SHIM_RECORD_HASHING_H

#include "kernels/digest/kept_tiles.h"
#include "shim/record/thread.h"

/* What came of an attempt to hash. With neither a summary nor a reason, it is still to come. */
struct outcome {
    bool known;
    const char *unhashed;
    struct summary summary;
};

static inline bool outcome_is_late(const struct outcome *outcome) {
    return !outcome->known && !outcome->unhashed;
}

void hashing_set_workers(struct digest_workers (*lend)(void));
void hashing_set_device(enum device_kind kind, const struct device_class *device);
void hashing_drain(void);
void hashing_forked(void);

/* These must not hold the log's lock. */
/* Hashes an operand in host memory. One on a device is left for hashing_later. */
void hashing_now(const struct shim_operand *operand, struct outcome *outcome);
/* These three fail unless the operand is one tensor that hashing_now would hash. */
bool hashing_md5_alone(const struct shim_operand *operand, uint8_t md5[MD5_BYTES]);
/* Of the bytes that it spans. It fails too unless that is far less work than its own digest. */
bool hashing_md5_of_memory(const struct shim_operand *operand, uint8_t md5[MD5_BYTES]);
struct kept_tiles *hashing_new_tiles(const struct shim_operand *operand);
/* As hashing_now, but it reads only the touched ones among the operand's tiles. */
void hashing_touched(const struct shim_operand *operand, struct kept_tiles *tiles,
                     struct outcome *outcome);
/* As device_class.digest. */
const char *hashing_later(const struct shim_operand *operand, uint64_t ticket);
/* Starts what the thread has left for later. */
void hashing_launch(struct thread *thread);
/* As device_class.written. */
void hashing_written(const struct shim_operand *operand, bool holds_uninitialized);
/* As digest_stream. Returns NULL, or why it could not. */
const char *hashing_stream(const struct shim_operand *operand,
                           bool (*sink)(void *context, const void *bytes, int64_t size),
                           void *context);

/* Whether --inputs touched applies to an operand that an op indexes. A small one is cheap anyway.
 */
bool hashing_spares(const struct shim_operand *operand);

/* Covers the name, dtype, shape, layout and device. */
uint64_t hashing_form_key(const struct shim_operand *operand);

/* These need the log's lock. The first two return an id. */
int64_t log_form(const struct shim_operand *operand);
int64_t log_tensor(struct tensor_record record, const struct outcome *outcome);
/* Completes a tensor that was logged without its outcome. */
void log_summary(int64_t tensor, const struct outcome *outcome);
/* Does nothing unless the outcome is known. */
void log_first_row(int64_t tensor, const struct outcome *outcome);

#endif
