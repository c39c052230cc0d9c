#include "shim/record/numbers.h"

#include "kernels/digest/digest.h"

#include <string.h>

bool numbers_take(const struct tensor *tensor) {
    return tensor_count(tensor) == 1 && dtype_size(tensor->dtype) <= (int)sizeof(uint64_t) &&
           !tensor->negated && !tensor->conjugated;
}

const struct summary *numbers_digest(struct recent_numbers *recent, const struct tensor *tensor,
                                     const struct digest_options *options) {
    uint64_t bits = 0;
    memcpy(&bits, tensor->data, (size_t)dtype_size(tensor->dtype));
    for (int i = 0; i < RECENT_NUMBERS; i++) {
        const struct recent_number *number = &recent->items[i];
        if (number->is_known && number->bits == bits && number->dtype == tensor->dtype) {
            return &number->summary;
        }
    }
    struct recent_number *number = &recent->items[recent->added_count++ % RECENT_NUMBERS];
    number->dtype = tensor->dtype;
    number->bits = bits;
    /* Of the copy, as another thread may write to the tensor meanwhile. */
    struct tensor copy = {.data = &number->bits, .dtype = tensor->dtype};
    number->is_known = digest_tensor(&copy, options, NULL, &number->summary);
    return number->is_known ? &number->summary : NULL;
}
