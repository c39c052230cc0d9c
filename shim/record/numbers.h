/* The summaries of the last few tensors of one element. An optimizer keeps the count of its steps
 * in one for each parameter, and all are equal. For one thread at a time, and one precision. */
#ifndef OPSUM_SHIM_RECORD_NUMBERS_H
#define OPSUM_SHIM_RECORD_NUMBERS_H

#include "core/summary.h"
#include "core/tensor.h"

enum { RECENT_NUMBERS = 2 };

/* Starts zeroed. */
struct recent_numbers {
    struct recent_number {
        bool is_known;
        enum dtype dtype;
        uint64_t bits;
        struct summary summary;
    } items[RECENT_NUMBERS];
    unsigned added_count;
};

/* Whether numbers_digest takes it. */
bool numbers_take(const struct tensor *tensor);
/* As digest_tensor. NULL if memory is short; else valid until the next call. */
const struct summary *numbers_digest(struct recent_numbers *recent, const struct tensor *tensor,
                                     const struct digest_options *options);

#endif
