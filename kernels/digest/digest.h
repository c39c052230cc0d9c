/* The digest of a tensor in host memory, with its statistics and sketch from the same pass.
 *
 * Safe on any thread, and inside someone else's process: it needs only libc, uses little stack,
 * never aborts, and neither depends on nor changes the floating-point environment. */
#ifndef OPSUM_KERNELS_DIGEST_DIGEST_H
#define OPSUM_KERNELS_DIGEST_DIGEST_H

#include "core/summary.h"
#include "core/tensor.h"

#include <stddef.h>

/* Threads that the caller lends. `run` calls `task` on up to `count` threads at once, its own
 * among them, and returns when all have returned. No result depends on how many there were. */
struct digest_workers {
    int count;
    void (*run)(void (*task)(void *), void *argument, int count);
};

/* `workers` may be NULL. False only when there is no memory for a buffer. */
bool digest_tensor(const struct tensor *tensor, const struct digest_options *options,
                   const struct digest_workers *workers, struct summary *summary);

/* The same without statistics and sketch. */
bool digest_alone(const struct tensor *tensor, const struct digest_options *options,
                  const struct digest_workers *workers, uint8_t md5[MD5_BYTES]);

/* Plain MD5. */
void digest_md5(const void *bytes, size_t size, uint8_t md5[MD5_BYTES]);

/* Hands `sink` the tensor's exact elements, in row-major order and in pieces. False when there is
 * no memory for a buffer, or as soon as `sink` returns false. */
bool digest_stream(const struct tensor *tensor,
                   bool (*sink)(void *context, const void *bytes, int64_t size), void *context);

#endif
