/* The digest of a tensor in a GPU's memory, bit for bit the host's. Safe on any thread, and inside
 * a CUPTI callback. Not for the child of a fork, if its parent had used it.
 *
 * `stream` is the CUstream on which the tensor is, or will be, ready; NULL is the legacy default
 * stream. A function that returns text returns NULL, or why it could not read the tensor. */
#ifndef OPSUM_KERNELS_DIGEST_CUDA_GPU_DIGEST_H
#define OPSUM_KERNELS_DIGEST_CUDA_GPU_DIGEST_H

#include "kernels/digest/digest.h"

struct gpu_receiver {
    /* Gets a summary, or the reason why there is none. */
    void (*deliver)(const struct gpu_receiver *receiver, const struct summary *summary,
                    const char *reason);
    uint64_t ticket;
    bool md5_only; /* the rest of the summary may then be anything */
};

/* The one reason that is no failure: work on that stream does not run now. */
extern const char gpu_capturing[];

/* Adds the tensor to this thread's next launch, or digests it at once if the hash is HASH_MD5. If
 * it returns NULL, `receiver` is called once, on any thread. */
const char *gpu_digest(const struct tensor *tensor, void *stream,
                       const struct digest_options *options, struct gpu_receiver receiver);
/* Queues all that this thread has added, in as few launches as it can, and does not wait. Until
 * then those tensors must stay as they are, and their streams and context too. */
void gpu_launch(void);

/* As digest_stream. Waits for the stream. */
const char *gpu_stream(const struct tensor *tensor, void *stream,
                       bool (*sink)(void *context, const void *bytes, int64_t size), void *context);

/* How long to wait for a device that finishes nothing. */
void gpu_set_patience(int seconds);
/* Delivers all digests that are on their way now. Makes no driver call. */
void gpu_drain(void);
/* The same for one CUcontext that is about to be destroyed, which it then forgets. */
void gpu_forget_context(void *context);

#endif
